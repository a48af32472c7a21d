"""Recordings on an even time grid."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from workbench._support.arrays import changes, offsets_at, ranges
from workbench.ktt._types import Array
from workbench.trajectories.dataset import validate
from workbench.trajectories.runs import Runs, recorded_runs, usual_steps

MIN_RUN_SAMPLES = 5
MAX_GRID_GROWTH = 1000
"""A run is left out if gaps in its clock would make its grid this many times its length."""
STILL = 1e-12
"""A run that moves less than this share of its coordinates differs only by rounding."""


@dataclass(frozen=True)
class Track:
    """One run, at even steps."""

    run: int
    time: Array
    path: Array
    memo: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def step(self) -> float:
        return float(self.time[-1] - self.time[0]) / (len(self.time) - 1)

    @property
    def moves(self) -> bool:
        return bool(np.abs(self.path - self.path[0]).max() > STILL * np.abs(self.path[0]).max())


@dataclass(frozen=True)
class Trial:
    """A trial's usable runs, and by what went wrong, the numbers of the others."""

    name: str
    tracks: list[Track]
    problems: dict[str, list[int]]


Result = TypeVar("Result")


def once(function: Callable[[Sequence[Track]], Result]) -> Callable[[Sequence[Track]], Result]:
    """Remember a function of a trial's runs while they last, since each primitive asks again."""

    @wraps(function)
    def remembered(tracks: Sequence[Track]) -> Result:
        memo, key = tracks[0].memo, (function, *(track.run for track in tracks))
        if key not in memo:
            memo[key] = function(tracks)
        return memo[key]

    return remembered


def in_use(ds: xr.Dataset, hover: bool) -> Array:
    """Which samples are decomposed: those with the pen down, or with `hover` all of them."""
    if hover or "contact" not in ds or ds.contact.dims != ("sample",):
        return np.ones(ds.sizes["sample"], bool)
    return np.asarray(ds.contact.values != 0)


def even_trials(ds: xr.Dataset, hover: bool) -> list[Trial]:
    """Each trial with its runs interpolated at its median step."""
    runs = whole_runs(ds, hover)
    if ds.sizes["space"] < 2:
        raise ValueError("Strokes need x and y, and this dataset has only x.")
    steps = usual_steps(runs, ds.sizes["trial"])
    trials = [Trial(str(name), [], defaultdict(list)) for name in ds.trial.values]
    for index, run, (a, b) in zip(
        runs.trial, runs.run.tolist(), pairwise(runs.offsets), strict=True
    ):
        trial, step, time = trials[index], steps[index], runs.time[a:b]
        if b - a < MIN_RUN_SAMPLES or time[-1] - time[0] < step:
            trial.problems["too short"].append(run)
        elif time[-1] - time[0] > MAX_GRID_GROWTH * (b - a) * step:
            trial.problems["too uneven in time"].append(run)
        else:
            grid = np.arange(time[0], time[-1] + step * 1e-6, step)
            trial.tracks.append(Track(run, grid, interpolate(grid, time, runs.position[a:b])))
    return trials


def whole_runs(ds: xr.Dataset, hover: bool) -> Runs:
    """The samples in use, with any stretches of a trial that share a run number joined."""
    validate(ds)
    runs = recorded_runs(ds, in_use(ds, hover))
    order = np.lexsort((runs.run, runs.trial))
    starts = changes(runs.trial[order], runs.run[order])
    if starts.all():
        return runs
    rows = ranges(runs.offsets[order], runs.lengths[order])
    offsets = np.append(0, np.cumsum(runs.lengths[order]))[offsets_at(starts)]
    samples = runs.time[rows], runs.position[rows], runs.source[rows]
    return Runs(*samples, offsets, runs.trial[order][starts], runs.run[order][starts])


def interpolate(at: Array, known: Array, points: Array) -> Array:
    """`np.interp` for each axis."""
    out = np.empty((*at.shape, points.shape[1]))
    for axis in range(points.shape[1]):
        out[..., axis] = np.interp(at, known, points[:, axis])
    return out
