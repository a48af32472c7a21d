"""Recordings on an even time grid."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import changes, offsets_at, offsets_of, ranges
from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths
from workbench.trajectories.dataset import channel_names, sample_trials, validate
from workbench.trajectories.gaps import run_starts, with_runs
from workbench.trajectories.runs import Runs, recorded_runs, usual_steps

SCORED_SAMPLES = 5
"""A shorter run, such as a dash, gets a stroke that passes through it, and is not scored."""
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
    grid: float = 0.0  # the unit that its positions were rounded to, if any
    jitter: float = 0.0  # the SD of its stamps about a regular clock, in steps
    scored: bool = True  # see SCORED_SAMPLES
    pressure: Array | None = None
    in_air: bool = False
    memo: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def step(self) -> float:
        return float(self.time[-1] - self.time[0]) / (len(self.time) - 1)

    @property
    def moves(self) -> bool:
        return bool(np.abs(self.path - self.path[0]).max() > STILL * np.abs(self.path[0]).max())

    def part(self, samples: slice) -> "Track":
        return Track(self.run, self.time[samples], self.path[samples], self.grid, self.jitter)


@dataclass(frozen=True)
class Trial:
    """A trial's usable runs, and by what went wrong, the numbers of the others."""

    name: str
    tracks: list[Track]
    problems: dict[str, list[int]] = field(default_factory=dict)

    @property
    def samples(self) -> int:
        return sum(len(track.time) for track in self.tracks)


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


def with_lifts(ds: xr.Dataset) -> xr.Dataset:
    """The dataset with `contact` and new runs, if only a `pressure` of 0 shows its pen lifts."""
    validate(ds)
    channels = channel_names(ds)
    if "contact" in channels or "pressure" not in channels:
        return ds
    trial, pressure = sample_trials(ds), ds.pressure.values
    up = (pressure == 0) & (np.bincount(trial, pressure > 0) > 0)[trial]  # a mouse never presses
    if not up.any():
        return ds
    return with_runs(ds.assign(contact=("sample", 1.0 - up)), run_starts(ds) | changes(up))


def in_use(ds: xr.Dataset, hover: bool) -> Array:
    """Which samples are decomposed: those with the pen down, or with `hover` all of them."""
    if hover or "contact" not in channel_names(ds):
        return np.ones(ds.sizes["sample"], bool)
    return np.asarray(ds.contact.values != 0)


def even_trials(ds: xr.Dataset, hover: bool) -> list[Trial]:
    """Each trial with its runs interpolated at its median step."""
    runs = whole_runs(ds, hover)
    if ds.sizes["space"] < 2:
        raise Refusal("Strokes need x and y, and this dataset has only x.")
    steps = usual_steps(runs, ds.sizes["trial"])
    moves = lengths(np.diff(runs.position, axis=0))
    grids = [grid_of(own) for own in np.split(moves, runs.trial_offsets(len(steps))[1:-1])]
    pressure = ds.pressure.values[runs.source] if "pressure" in channel_names(ds) else None
    in_air = ~in_use(ds, hover=False)[runs.source]
    trials = [Trial(str(name), [], defaultdict(list)) for name in ds.trial.values]
    for index, run, (a, b) in zip(
        runs.trial, runs.run.tolist(), pairwise(runs.offsets), strict=True
    ):
        trial, step, time = trials[index], steps[index], runs.time[a:b]
        if not time[-1] - time[0] > step * (1 - 1e-6):
            trial.problems["too short"].append(run)
        elif time[-1] - time[0] > MAX_GRID_GROWTH * (b - a) * step:
            trial.problems["too uneven in time"].append(run)
        else:
            even = np.arange(time[0], time[-1] + step * 1e-6, step)
            path = interpolate(even, time, runs.position[a:b])
            pressed = None if pressure is None else np.interp(even, time, pressure[a:b])
            known = grids[index], jitter_of(time / step), b - a >= SCORED_SAMPLES, pressed
            trial.tracks.append(Track(run, even, path, *known, bool(in_air[a])))
    return trials


def jitter_of(stamps: Array) -> float:
    """The SD of stamps, in steps, about a regular clock; 0 if they drift away from any."""
    off = stamps - np.linspace(stamps[0], stamps[-1], len(stamps))
    return float(np.abs(np.diff(off)).mean() * np.sqrt(np.pi) / 2 if off.std() < 0.5 else 0)


def grid_of(steps: Array) -> float:
    """The unit of rounded positions: their shortest step, if a pen that creeps keeps taking it."""
    moved = np.sort(steps[steps > 0])
    if len(moved) in (0, len(steps)):
        return 0.0
    unit = moved[len(moved) // 50]
    shorter, alike = np.searchsorted(moved, [0.98 * unit, 1.02 * unit])
    return float(unit) if alike - shorter > max(shorter, 2) else 0.0


def whole_runs(ds: xr.Dataset, hover: bool) -> Runs:
    """The samples in use, with any stretches of a trial that share a run number joined."""
    runs = recorded_runs(ds, in_use(ds, hover))
    order = np.lexsort((runs.run, runs.trial))
    starts = changes(runs.trial[order], runs.run[order])
    if starts.all():
        return runs
    rows = ranges(runs.offsets[order], runs.lengths[order])
    offsets = offsets_of(runs.lengths[order])[offsets_at(starts)]
    samples = runs.time[rows], runs.position[rows], runs.source[rows]
    return Runs(*samples, offsets, runs.trial[order][starts], runs.run[order][starts])


def interpolate(at: Array, known: Array, points: Array) -> Array:
    """`np.interp` for each axis."""
    out = np.empty((*at.shape, points.shape[1]))
    for axis in range(points.shape[1]):
        out[..., axis] = np.interp(at, known, points[:, axis])
    return out
