"""Masking bad positions, filling short gaps and smoothing."""

import numpy as np
import xarray as xr

from workbench._support.arguments import positive, whole
from workbench._support.arrays import Floats, Ints, ranges
from workbench.trajectories.dataset import (
    channel_names,
    record,
    sample_arrays,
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
    unbroken_runs,
    usual_steps,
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
    offsets = validate(ds)
    position = np.asarray(ds.position.values, float)
    source = np.flatnonzero(located(position))
    stray, leap = jumps(
        ds.time.values[source],
        position.take(source, axis=0),
        np.searchsorted(source, offsets),
        np.nan_to_num(quantiles(time_steps(ds), offsets)),
        speed,
        whole("longest", longest),
    )
    lose = np.zeros(offsets[-1], dtype=bool)
    lose[source[stray]] = True
    result = masked(ds, lose, breaks=source[leap])
    return removed(ds, record(result, "mask_jumps", max_speed=max_speed, longest=longest))


def fill_gaps(ds: xr.Dataset, max_gap: float | None = None) -> xr.Dataset:
    """The dataset with short gaps filled along a straight line, and their runs joined.

    `max_gap` is the longest missing time, in seconds; by default five samples. Lost positions are
    filled, as are rows left out within a run. A pen lift and a trial's ends never are.

    Example:
        >>> filled = wb.fill_gaps(study, max_gap=0.25)
    """
    offsets = validate(ds)
    usual = quantiles(time_steps(ds), offsets)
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
    before, after = holes(located(position), offsets)
    trial = np.searchsorted(offsets, before, "right") - 1
    lifted = any_between(starts, before + 1, after - 1) | any_between(
        ~on_surface(ds), before, after
    )
    lifted |= starts[after] & (time[after] - time[before] > (after - before + 0.5) * usual[trial])
    short = ~lifted & (time[after] - time[before] <= reach[trial])
    _interpolate(time, position, before[short], after[short])
    starts[after[short]] = False
    return record(with_runs(with_position(ds, position), starts), "fill_gaps", max_gap=max_gap)


def _with_missed_rows(ds: xr.Dataset, usual: Floats, reach: Floats) -> xr.Dataset:
    """The dataset with a lost sample for each row that was left out of a short step in a run."""
    offsets = validate(ds)
    steps = time_steps(ds)
    after = np.flatnonzero(steps > np.repeat(MISSED_SAMPLE * usual, np.diff(offsets)))
    trial = np.searchsorted(offsets, after, "right") - 1
    lifted = ~on_surface(ds)
    short = (steps[after] <= reach[trial]) & (ds.run.values[after] == ds.run.values[after - 1])
    short &= ~lifted[after] & ~lifted[after - 1]
    after = after[short]
    trial = trial[short]
    if not len(after):
        return ds
    missed = np.rint(steps[after] / usual[trial]).astype(np.int64) - 1
    copies = np.ones(offsets[-1], dtype=np.int64)
    copies[after - 1] += missed
    samples = {name: values.repeat(copies, axis=0) for name, values in sample_arrays(ds).items()}
    new = np.repeat(after, missed) + np.arange(missed.sum())
    nth = ranges(np.ones_like(missed), missed)
    samples["time"][new] += nth * np.repeat(steps[after] / (missed + 1), missed)
    samples["position"][new] = np.nan
    return with_samples(ds, samples, np.add.reduceat(copies, offsets[:-1]))


def _interpolate(time: Floats, position: Floats, before: Ints, after: Ints) -> None:
    """Fill the positions between each pair of samples along a straight line, in place."""
    counts = after - before - 1
    lost = ranges(before + 1, counts)
    left = before.repeat(counts)
    right = after.repeat(counts)
    share = (time[lost] - time[left]) / np.maximum(time[right] - time[left], 1e-300)
    position[lost] = position[left] + share[:, None] * (position[right] - position[left])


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
    smooth_in_place(runs.time, position, runs.offsets, (2 * np.pi * hertz) ** -4)
    if len(position) < ds.sizes["sample"]:  # repeated times share their mean's new position
        copies = np.diff(runs.source, append=ds.sizes["sample"])
        copies[:1] += runs.source[:1]
        position = np.repeat(position, copies, axis=0) if len(copies) else ds.position.values.copy()
        position[np.flatnonzero(~located(ds.position.values))] = np.nan
    return record(with_position(ds, position).assign_attrs(smoothed=1), "smooth", cutoff=cutoff)
