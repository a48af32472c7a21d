"""A new, even sampling rate.

Each unbroken stretch of a trial is interpolated at the *ticks* of a new clock, which are the whole
multiples of 1 / rate. Each new sample is described by the old sample to its `left`, and by its
`share` of the way from that one to the next.
"""

import numpy as np
import xarray as xr

from workbench._support.arguments import positive
from workbench._support.arrays import Floats, Ints, offsets_of, ranges
from workbench.trajectories.dataset import channel_names, record, with_samples
from workbench.trajectories.runs import Runs, unbroken_runs, usual_steps

# Nothing is interpolated across a step of more than three usual steps and three new ones. The 0.01
# keeps a step of exactly three from being cut by rounding.
HOLE = 3.01
UPSAMPLED = 1.1  # a rate this many times a trial's own adds samples that were never measured
SAME_TIME = 1e-6  # seconds; a sample this near to a new time is taken as it is
ROUNDING = 0.02  # the share of a step by which a file's times may be rounded
ROUNDED_TIME = 5e-5  # seconds; as to four decimals
MAX_SAMPLES = 200_000_000
_NOT_INTERPOLATED = ("contact", "azimuth")  # a switch, and an angle that wraps


def resample(ds: xr.Dataset, rate: float) -> xr.Dataset:
    """The dataset at `rate` samples a second, at multiples of ``1 / rate`` on each trial's clock.

    Positions are interpolated linearly and never low-passed, which would bias the mass: from
    240 to 12 Hz gives every 20th sample. Nothing is interpolated between runs or across a hole.

    Example:
        >>> slower = wb.resample(study, 6)
    """
    from workbench.trajectories._kernels import bracket, interpolate

    hertz = positive("rate", rate, "samples a second")
    runs = unbroken_runs(ds)
    n_trials = ds.sizes["trial"]
    usual = usual_steps(runs, n_trials)
    longest = HOLE * np.fmax(usual, 1 / hertz)
    runs = runs.split(runs.steps() > runs.for_samples(longest))
    ticks, counts = _ticks(runs, hertz, np.fmin(ROUNDING * usual, ROUNDED_TIME)[runs.trial])
    time = ranges(ticks, counts) / hertz
    left, share = bracket(runs.time, runs.offsets, time, offsets_of(counts), SAME_TIME)

    kept = counts > 0
    trial = runs.trial[kept]
    counts = counts[kept]
    share = _snapped(share, trial, counts)
    left += share == 1  # a whole share is the next sample itself
    share %= 1
    run = np.arange(len(trial)) - np.searchsorted(trial, trial)  # from 0 in each trial
    samples: dict[str, np.ndarray] = {
        "time": time,
        "position": interpolate(runs.position, left, share),
        "run": np.repeat(run.astype(np.int32), counts),
    }
    for name in channel_names(ds):
        values = ds[name].values[runs.source]
        if values.dtype.kind == "f" and name not in _NOT_INTERPOLATED:
            samples[name] = interpolate(values.astype(float)[:, None], left, share)[:, 0]
        else:
            samples[name] = values[left + (share > 0.5)]
    result = _from_time_zero(ds, samples, np.bincount(trial, counts, n_trials).astype(np.int64))
    upsampled = {"upsampled": True} if np.any(usual * hertz > UPSAMPLED) else {}
    result = result.assign_attrs(smoothed=1) if upsampled else result
    return record(result, "resample", rate=rate, **upsampled)


def _ticks(runs: Runs, rate: float, slack: Floats) -> tuple[Ints, Ints]:
    """For each stretch, the first tick of the new clock that falls in it, and how many do.

    A tick may lie outside the stretch by its `slack` in seconds, for times that were rounded.
    """
    first = np.ceil((runs.time[runs.firsts] - slack) * rate).clip(0)
    counts = np.floor((runs.time[runs.lasts] + slack) * rate) - first + 1
    if counts.sum() > MAX_SAMPLES:
        raise ValueError(
            f"Resampling at {rate:g} Hz would give {counts.sum():.3g} samples; the limit is "
            f"{MAX_SAMPLES:,}. The rate is in samples a second: one a minute is 1 / 60."
        )
    return first.astype(np.int64), counts.astype(np.int64)


def _snapped(share: Floats, trial: Ints, counts: Ints) -> Floats:
    """The shares, rounded in each trial whose new times all meet a sample but for rounding.

    Such a trial is only being thinned, as from 240 to 12 Hz, and so keeps its recorded positions.
    `trial` and `counts` have each stretch's trial and its number of new samples.
    """
    whole = share.round()
    off = np.logical_or.reduceat(np.abs(share - whole) > ROUNDING, offsets_of(counts)[:-1])
    return np.where(np.repeat(np.isin(trial, trial[off]), counts), share, whole)


def _from_time_zero(ds: xr.Dataset, samples: dict[str, Floats], counts: Ints) -> xr.Dataset:
    """The dataset with new samples. A trial whose start was lost keeps a lost sample at time 0."""
    firsts = offsets_of(counts)[:-1]
    late = counts == 0
    late[~late] = samples["time"][firsts[~late]] > 0
    if late.any():
        blank = {"time": 0.0, "position": np.nan, "run": 0}
        for name, values in samples.items():
            first = blank.get(name, ds[name].values[ds.first_sample.values[late]])
            samples[name] = np.insert(values, firsts[late], first, axis=0)
    return with_samples(ds, samples, counts + late)
