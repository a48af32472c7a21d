"""Masking bad positions, filling short gaps and smoothing.

Each public function returns a new dataset, with a line added to its history. A *step* is the time
from one sample to the next, and a trial's *usual* step is its median. A *run* is an unbroken
stretch of a trial, numbered by the dataset's variable ``run``. A *hole* is a series of lost (NaN)
positions. A run that starts just after a hole is there only because of it, whereas one that starts
on a lost sample marks a real break, such as a pen lift.
"""

import numpy as np
import xarray as xr

from workbench._support.arguments import positive, whole
from workbench._support.arrays import Floats, Ints, ranges
from workbench.trajectories.dataset import (
    channel_names,
    record,
    sample_arrays,
    sample_trials,
    validate,
    with_samples,
)
from workbench.trajectories.gaps import (
    any_between,
    holes,
    masked,
    run_starts,
    time_steps,
    with_position,
    with_runs,
)
from workbench.trajectories.pen import on_surface
from workbench.trajectories.removal import removed
from workbench.trajectories.runs import (
    MISSED_SAMPLE,
    located,
    quantiles,
    segment_of,
    unbroken_runs,
    usual_steps,
    whole_trials,
)

SHORT_GAP = 5  # missing samples, which are filled by default


def mask_confidence(ds: xr.Dataset, threshold: float = 0.9) -> xr.Dataset:
    """The dataset with positions lost wherever the ``confidence`` channel is under `threshold`.

    The history says how many were, and a warning comes if that is over 5%.

    Example:
        >>> sure = wb.mask_confidence(poses, 0.95)
    """
    validate(ds)
    if "confidence" not in channel_names(ds):
        known = ", ".join(channel_names(ds)) or "none"
        raise ValueError(f'The data have no "confidence" channel. Their channels are: {known}.')
    doubtful = ds.confidence.values < positive("threshold", threshold, "the lowest confidence")
    return removed(ds, record(masked(ds, doubtful), "mask_confidence", threshold=threshold))


def mask_jumps(ds: xr.Dataset, max_speed: float, longest: int = 10) -> xr.Dataset:
    """The dataset without the positions that could only be reached faster than `max_speed`.

    An excursion of up to `longest` samples is lost. After a jump that lasts longer the positions
    stay, in a new run, so that the jump is never taken for movement. The history says how much
    was lost, and a warning comes if that is over 5%.

    Example:
        >>> print(wb.mask_jumps(study, max_speed=100).history)
    """
    from workbench.trajectories._kernels import jumps

    speed = positive("max_speed", max_speed, "the data's units in a second")
    trials = whole_trials(ds)
    usual = np.nan_to_num(_usual_steps(ds))[trials.trial]
    # Flags for the samples that have a position; `trials.source` has their indices in `ds`.
    stray, after_jump = jumps(
        trials.time, trials.position, trials.offsets, usual, speed, whole("longest", longest)
    )
    lose = np.zeros(ds.sizes["sample"], dtype=bool)
    lose[trials.source] = stray
    result = masked(ds, lose, breaks=trials.source[after_jump])
    return removed(ds, record(result, "mask_jumps", max_speed=max_speed, longest=longest))


def fill_gaps(ds: xr.Dataset, max_gap: float | None = None) -> xr.Dataset:
    """The dataset with short gaps filled along a straight line, and their runs joined.

    `max_gap` is the longest missing time, in seconds; by default five samples. Lost positions are
    filled, as are rows left out within a run. A pen lift and a trial's ends never are.

    Example:
        >>> filled = wb.fill_gaps(study, max_gap=0.25)
    """
    usual = _usual_steps(ds)
    # The longest step to fill is one more than what is missing, and a little for jitter.
    if max_gap is None:
        reach = (SHORT_GAP + 1.5) * usual
    else:
        reach = positive("max_gap", max_gap, "seconds") + 1.01 * usual
    ds = _with_missed_rows(ds, usual, reach)

    offsets = validate(ds)
    time = ds.time.values
    starts = run_starts(ds)
    position = ds.position.values.astype(float)
    before, after = holes(located(position), offsets)  # the good samples on each side of each hole
    trial = segment_of(before, offsets)
    seconds = time[after] - time[before]
    # A hole is a real break if a run starts within it, if the pen is up, or if a run starts after
    # it and it lasts longer than its lost samples explain.
    real = any_between(starts, before + 1, after - 1)
    real |= any_between(~on_surface(ds), before, after)
    real |= starts[after] & (seconds > (after - before + 0.5) * usual[trial])
    short = ~real & (seconds <= reach[trial])
    after = after[short]
    _interpolate(time, position, before[short], after)
    starts[after] = False
    return record(with_runs(with_position(ds, position), starts), "fill_gaps", max_gap=max_gap)


def _usual_steps(ds: xr.Dataset) -> Floats:
    """Each trial's median step in seconds, whether or not its positions were lost."""
    return quantiles(time_steps(ds), validate(ds))


def _with_missed_rows(ds: xr.Dataset, usual: Floats, reach: Floats) -> xr.Dataset:
    """The dataset with a lost sample for each row that was left out of a short step in a run.

    `usual` has each trial's usual step, and `reach` its longest step that is short.
    """
    trial = sample_trials(ds)
    steps = time_steps(ds)
    down = on_surface(ds)
    gaps = (steps > (MISSED_SAMPLE * usual)[trial]) & ~run_starts(ds) & down & np.roll(down, 1)
    after = np.flatnonzero(gaps)
    after = after[steps[after] <= reach[trial[after]]]
    if not after.size:
        return ds
    seconds = steps[after]
    parts = np.rint(seconds / usual[trial[after]]).astype(np.int64)
    missed = parts - 1
    # A gap of 3 usual steps has 3 parts and 2 missed rows. The new rows start as copies of the row
    # before their gap, and `new` has their indices among all the rows of the result.
    copies = np.ones_like(trial)
    copies[after - 1] = parts
    samples = {name: values.repeat(copies, axis=0) for name, values in sample_arrays(ds).items()}
    new = np.repeat(after, missed) + np.arange(missed.sum())
    nth = ranges(np.ones_like(missed), missed)  # 1, 2 and so on within each gap
    samples["time"][new] += nth * np.repeat(seconds / parts, missed)
    samples["position"][new] = np.nan
    return with_samples(ds, samples, np.add.reduceat(copies, ds.first_sample.values))


def _interpolate(time: Floats, position: Floats, before: Ints, after: Ints) -> None:
    """Fill the positions between each pair of samples along a straight line, in place."""
    first_lost = before + 1
    counts = after - first_lost
    lost = ranges(first_lost, counts)
    left, right = np.repeat([before, after], counts, axis=1)
    share = (time[lost] - time[left]) / np.maximum(time[right] - time[left], 1e-300)
    start = position[left]
    position[lost] = start + share[:, None] * (position[right] - start)


def smooth(ds: xr.Dataset, cutoff: float) -> xr.Dataset:
    """The dataset low-passed at `cutoff` Hz, with no lag, each run on its own.

    The filter is a cubic smoothing spline. Its gain, 1 / (1 + (f / cutoff)^4), is that of a
    second-order Butterworth filter run forwards and backwards, but it needs neither padding nor
    even steps. A Langevin fit has to thin smoothed data, so fit them as they were recorded.

    Example:
        >>> wb.measures(wb.smooth(study, cutoff=4)).peak_speed
    """
    from workbench.trajectories._spline import smooth_in_place

    hertz = positive("cutoff", cutoff, "a frequency in Hz")
    runs = unbroken_runs(ds)
    usual = usual_steps(runs, ds.sizes["trial"])
    if np.any(usual > 0) and hertz >= (highest := 0.5 / np.nanmin(usual)):
        raise ValueError(f"cutoff must be under half the sampling rate, {highest:.4g} Hz.")
    position = runs.position.copy()
    # A spline with the penalty p has the gain 1 / (1 + p w^4) at the angular frequency w.
    smooth_in_place(runs.time, position, runs.offsets, (2 * np.pi * hertz) ** -4)
    if position.size < ds.position.size:
        # Lost positions stay lost, and samples at one time share their mean's new position.
        found = np.flatnonzero(located(ds.position.values))
        copies = np.diff(np.searchsorted(found, runs.source), append=found.size)
        smoothed = np.repeat(position, copies, axis=0)
        position = np.full(ds.position.shape, np.nan)
        position[found] = smoothed
    return record(with_position(ds, position).assign_attrs(smoothed=1), "smooth", cutoff=cutoff)
