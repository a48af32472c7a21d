"""Cutting trials short: to their movement, or to a window of time."""

from numbers import Real

import numpy as np
import xarray as xr

from workbench._support.arguments import positive
from workbench._support.arrays import Bools, Ints, ranges
from workbench.trajectories.dataset import (
    channel_names,
    record,
    sample_arrays,
    validate,
    with_samples,
)
from workbench.trajectories.gaps import run_starts, with_runs
from workbench.trajectories.runs import located
from workbench.trajectories.selection import take
from workbench.trajectories.transforms import delay_features

MOVED = 0.05  # the share of its extent by which a path must leave its resting place
SAME_TIME = 1e-9  # seconds


def crop(
    ds: xr.Dataset,
    distance: float | None = None,
    *,
    start: float | None = None,
    stop: float | None = None,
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

    Returns:
        The trials that have samples left. Clocks restart, and moving features follow.

    Example:
        >>> early = wb.crop(study, start=0.4, stop=0.8)
    """
    given = {"distance": distance, "start": start, "stop": stop}
    given = {name: value for name, value in given.items() if value is not None}
    if set(given) <= {"distance"}:
        first, last = movement(ds, distance)
        return record(cut(ds, first, last - first + 1), "crop", distance=distance)
    if distance is not None:
        raise ValueError("Crop to the movement or to a window; for both, call crop twice.")
    offsets = validate(ds)
    first = offsets[:-1] + (0 if start is None else _count_before(ds, "start", start, -SAME_TIME))
    end = offsets[1:] if stop is None else offsets[:-1] + _count_before(ds, "stop", stop, SAME_TIME)
    if not np.any(end > first):
        raise ValueError(
            f"No trial has a sample in this window. Times are in seconds from each trial's start, "
            f"and the longest trial lasts {ds.time.values.max():.4g} s."
        )
    return record(cut(ds, first, end - first), "crop", **given)


def cut(ds: xr.Dataset, first: Ints, counts: Ints) -> xr.Dataset:
    """Of each trial, `counts` samples from the sample `first`. A trial with none is left out."""
    left: Bools = counts > 0
    first, counts = first[left], counts[left]
    rows, onset = ranges(first, counts), ds.time.values[first]
    samples = {name: values.take(rows, axis=0) for name, values in sample_arrays(ds).items()}
    samples["time"] -= np.repeat(onset, counts)
    result = with_samples(take(ds, np.flatnonzero(left)), samples, counts)
    start = result.start_time.values if "start_time" in ds else 0.0
    result["start_time"] = ("trial", start + onset, {"units": "s"})
    return delay_features(with_runs(result, run_starts(result)), onset)


def _count_before(ds: xr.Dataset, name: str, seconds: float, slack: float) -> Ints:
    """How many of each trial's samples come before a time."""
    offsets, time = validate(ds), ds.time.values
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or np.isnan(seconds):
        raise ValueError(f"{name} must be a time in seconds, not {seconds!r}.")
    origin = np.repeat(time[offsets[1:] - 1], np.diff(offsets)) if seconds < 0 else 0.0
    return np.add.reduceat(time < origin + seconds + slack, offsets[:-1], dtype=np.int64)


def movement(ds: xr.Dataset, distance: float | None) -> tuple[Ints, Ints]:
    """Each trial's first and last sample of movement."""
    from workbench.trajectories._kernels import departures

    offsets, position = validate(ds), np.ascontiguousarray(ds.position.values, float)
    touching = located(position)
    if "contact" in channel_names(ds):
        touching &= ds.contact.values != 0
    source = np.flatnonzero(touching)
    if len(source) < len(position):
        position = position.take(source, axis=0)
    bounds = np.searchsorted(source, offsets)
    seen = np.flatnonzero(np.diff(bounds))
    starts, stops = bounds[seen], bounds[seen + 1] - 1
    if distance is None:
        spans = [
            np.maximum.reduceat(x, starts) - np.minimum.reduceat(x, starts) for x in position.T
        ]
        far = MOVED * np.linalg.norm(spans, axis=0)
    else:
        far = np.full(len(seen), positive("distance", distance, "in the data's units"))
    onset, end = departures(position, starts, stops, far), departures(position, stops, starts, far)
    first, last, moved = offsets[:-1].copy(), offsets[1:] - 1, onset < end
    first[seen[moved]], last[seen[moved]] = source[onset[moved]], source[end[moved]]
    return first, last
