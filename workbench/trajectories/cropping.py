"""Cutting each trial to the time in which it moves."""

import numpy as np
import xarray as xr

from workbench._support.arguments import positive
from workbench._support.arrays import Ints, ranges
from workbench.trajectories.dataset import (
    channel_names,
    record,
    sample_arrays,
    validate,
    with_samples,
)
from workbench.trajectories.holes import run_starts, with_runs
from workbench.trajectories.runs import located
from workbench.trajectories.transforms import delay_features

MOVED = 0.05  # the share of its extent by which a path must leave its resting place


def crop(ds: xr.Dataset, distance: float | None = None) -> xr.Dataset:
    """Each trial from the onset of movement until it stops or the hand lifts, as the paper does.

    A path has moved once it is `distance` from where it began, by default 5% of the trial's
    extent; the onset is traced back from there to the last sample at rest, and the end likewise.
    A trial that never moves stays whole. Clocks restart at the onset, and moving features follow.
    """
    first, last = _movement(ds, distance)
    counts, onset = last - first + 1, ds.time.values[first]
    rows = ranges(first, counts)
    samples = {name: values.take(rows, axis=0) for name, values in sample_arrays(ds).items()}
    samples["time"] -= np.repeat(onset, counts)
    result = with_samples(ds, samples, counts)
    start = ds.start_time.values if "start_time" in ds else 0.0
    result["start_time"] = ("trial", start + onset, {"units": "s"})
    result = delay_features(with_runs(result, run_starts(result)), onset)
    return record(result, "crop", distance=distance)


def _movement(ds: xr.Dataset, distance: float | None) -> tuple[Ints, Ints]:
    """Each trial's first and last sample of movement."""
    from workbench.trajectories._walking import departures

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
