"""Cutting trials short: to their movement, to a window of time, or into parts.

`crop` and `split` are public, and both end in `cut`, which takes ranges of samples as trials.
`movement` also gives `measures` its time of initiation.
"""

from numbers import Real

import numpy as np
import xarray as xr

from workbench._support.arguments import positive
from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at, owners, ranges
from workbench.trajectories.approach import Approach, known_kind
from workbench.trajectories.dataset import (
    channel_names,
    layout,
    record,
    sample_arrays,
    validate,
)
from workbench.trajectories.gaps import run_starts, with_runs
from workbench.trajectories.removal import removed
from workbench.trajectories.runs import recorded_runs, segment_of, whole_trials
from workbench.trajectories.transforms import delay_features

MOVED = 0.05  # the share of its extent by which a path must leave its resting place
SAME_TIME = 1e-9  # seconds; times this near differ only by rounding


def crop(
    ds: xr.Dataset,
    distance: float | None = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    until: str | tuple[str, float] | None = None,
) -> xr.Dataset:
    """Each trial cut to its movement, or to a window of time.

    With no argument, a trial runs from the onset of movement until it stops or the hand lifts, as
    in the paper. A trial that never moves stays whole.

    Args:
        ds: the study.
        distance: how far a path must be from where it began to have moved; by default 5% of the
            trial's extent. The onset is traced back from there, and the end likewise.
        start: the first time to keep, in seconds. A negative time counts from the trial's end.
        stop: the last time to keep, likewise: ``stop=-2`` cuts the last 2 s.
        until: end on reaching a kind of feature, as `measures` judges it, or within a radius:
            ``("target", 0.5)``. A trial that never arrives keeps its end.

    Returns:
        The trials that have samples left. Clocks restart, and moving features follow.

    Example:
        >>> early = wb.crop(study, start=0.4, stop=0.8)
    """
    window = {"start": start, "stop": stop, "until": until}
    if not (window := {name: value for name, value in window.items() if value is not None}):
        first, last, _ = movement(ds, distance)
        result = record(cut(ds, first, last - first + 1), "crop", distance=distance)
        return removed(ds, result, intended=True)
    if distance is not None:
        raise ValueError("Crop to the movement or to a window; for both, call crop twice.")
    offsets = validate(ds)
    skipped = 0 if start is None else _count_before(ds, _moment(ds, "start", start) - SAME_TIME)
    ends = np.fmin(_moment(ds, "stop", np.inf if stop is None else stop), _arrival(ds, until))
    counts = _count_before(ds, ends + SAME_TIME) - skipped
    if not np.any(counts > 0):
        raise ValueError(
            "No trial has a sample in this window. Times are in seconds from each trial's start, "
            f"and the longest trial lasts {ds.time.values.max():.4g} s."
        )
    result = record(cut(ds, offsets[:-1] + skipped, counts), "crop", **window)
    return removed(ds, result, intended=True)


def split(ds: xr.Dataset, seconds: float) -> xr.Dataset:
    """Each long trial as consecutive trials of so many `seconds`, named "NAME part 1" and so on.

    The parts keep their trial's labels, and each one's clock starts at 0.

    Example:
        >>> epochs = wb.split(study, 5)
    """
    trial = owners(validate(ds))
    length = positive("seconds", seconds, "the length of a part")
    # A last sample that falls on a boundary stays in the part before, and is no part of its own.
    # So times are capped just short of each trial's end, which a negative moment counts from.
    ends = np.maximum(_moment(ds, "end", -SAME_TIME) - SAME_TIME, 0.0)
    part = (np.minimum(ds.time.values + SAME_TIME, ends[trial]) // length).astype(np.int64)
    bounds = offsets_at(changes(trial, part))
    first = bounds[:-1]
    trial = trial[first]
    part = part[first]
    names = ds.trial.values[trial].astype(object)
    divided = np.bincount(trial)[trial] > 1
    names[divided] += np.array([f" part {k + 1}" for k in part[divided]], dtype=object)
    if len(set(names)) < len(names):
        raise ValueError('A part would have the name of another trial, which ends in "part" too.')
    return record(cut(ds, first, np.diff(bounds), names), "split", seconds=seconds)


def cut(ds: xr.Dataset, first: Ints, counts: Ints, names: np.ndarray | None = None) -> xr.Dataset:
    """A trial for each range of `counts` samples from the sample `first`, unless it is empty.

    Each keeps the labels of the trial that it is from, and its name unless given `names`.
    """
    kept = counts > 0
    first = first[kept]
    counts = counts[kept]
    rows = ranges(first, counts)
    onset = ds.time.values[first]
    samples = {name: values.take(rows, axis=0) for name, values in sample_arrays(ds).items()}
    samples["time"] -= np.repeat(onset, counts)
    result = ds.drop_dims("sample").isel(trial=segment_of(first, validate(ds)))
    if names is not None:
        result = result.assign_coords(trial=names)
    start = result.start_time.values if "start_time" in ds else 0.0
    variables = {name: (ds[name].dims, values, ds[name].attrs) for name, values in samples.items()}
    variables["start_time"] = (("trial",), start + onset, {"units": "s"})
    result = result.assign(variables | layout(counts))
    return delay_features(with_runs(result, run_starts(result)), onset)


def _moment(ds: xr.Dataset, name: str, seconds: float) -> Floats:
    """A time on each trial's clock; a negative one counts from its end. `name` is for errors."""
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or np.isnan(seconds):
        raise ValueError(f"{name} must be a time in seconds, not {seconds!r}.")
    last_times = ds.time.values[validate(ds)[1:] - 1]
    counted_from = last_times if seconds < 0 else np.zeros_like(last_times)
    return counted_from + seconds


def _arrival(ds: xr.Dataset, until: str | tuple[str, float] | None) -> Floats | float:
    """When each trial reaches the kind of feature that ends it; NaN if it never does."""
    if until is None:
        return np.nan
    kind, radius = until if isinstance(until, tuple | list) and len(until) == 2 else (until, None)
    kind = known_kind(ds, str(kind))
    return Approach(ds, recorded_runs(ds), radius).presence(kind).arrival


def _count_before(ds: xr.Dataset, moments: Floats) -> Ints:
    """How many samples each trial has before its moment."""
    before = ds.time.values < np.repeat(moments, ds.n_samples.values)
    return np.add.reduceat(before, ds.first_sample.values, dtype=np.int64)


def movement(ds: xr.Dataset, distance: float | None) -> tuple[Ints, Ints, Bools]:
    """Each trial's first and last sample of movement, and whether it moves at all.

    Samples are the dataset's indices. `distance` is as in `crop`.
    """
    from workbench.trajectories._kernels import departures

    offsets = validate(ds)
    trials = whole_trials(ds, ds.contact.values != 0 if "contact" in channel_names(ds) else None)
    if distance is None:
        highest, lowest = (
            np.array([extreme.reduceat(axis, trials.firsts) for axis in trials.position.T])
            for extreme in (np.maximum, np.minimum)
        )
        far = MOVED * np.linalg.norm(highest - lowest, axis=0)
    else:
        far = np.full(trials.trial.shape, positive("distance", distance, "in the data's units"))
    # `departures` walks from one end of each trial towards the other, and gives the last sample
    # before the path sets off to go `far`. Walking backwards, that is where the movement ends.
    onset = departures(trials.position, trials.firsts, trials.lasts, far)
    end = departures(trials.position, trials.lasts, trials.firsts, far)
    moves = onset < end
    moving = trials.trial[moves]
    first, last = np.array([offsets[:-1], offsets[1:] - 1])
    first[moving] = trials.source[onset[moves]]
    last[moving] = trials.source[end[moves]]
    return first, last, np.bincount(moving, minlength=first.size) > 0
