"""From a dataset to what the methods fit: each run's path on an even time grid."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import changes, offsets_at
from workbench.ktt._types import Array
from workbench.trajectories.dataset import channel_names, sample_trials, validate
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.gaps import run_starts
from workbench.trajectories.pen import on_surface
from workbench.trajectories.runs import Runs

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
    period: int = 1  # the steps for which the device kept each position
    jitter: float = 0.0  # the variance of its stamps about a regular clock, in steps
    scored: bool = True  # see SCORED_SAMPLES
    pressure: Array | None = None
    in_air: bool = False
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # see `once`

    @property
    def samples(self) -> int:
        return len(self.time)

    @property
    def duration(self) -> float:
        return self.time[-1] - self.time[0]

    @property
    def step(self) -> float:
        return self.duration / (self.samples - 1)

    @cached_property
    def moves(self) -> bool:
        return np.ptp(self.path, axis=0).max() > STILL * np.abs(self.path[0]).max()


@dataclass(frozen=True)
class Trial:
    """A trial's usable runs, and by what went wrong, the numbers of the others."""

    name: str
    tracks: list[Track]
    rate: float = np.nan
    problems: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    @property
    def samples(self) -> int:
        return sum(track.samples for track in self.tracks)

    def backwards(self) -> "Trial":
        """The trial with each run played from its end to its start."""
        return replace(
            self, tracks=[replace(track, path=track.path[::-1]) for track in self.tracks]
        )


Result = TypeVar("Result")


def once(function: Callable[[Sequence[Track]], Result]) -> Callable[[Sequence[Track]], Result]:
    """Remember a function of a trial's runs while they last, since each primitive asks again."""

    @wraps(function)
    def remembered(tracks: Sequence[Track]) -> Result:
        memo = tracks[0].memo
        key = (function, *(track.run for track in tracks))
        if key not in memo:
            memo[key] = function(tracks)
        return memo[key]

    return remembered


def with_breaks(ds: xr.Dataset, hover: bool) -> xr.Dataset:
    """The dataset with a new run wherever the pen lifts or lands, and after each jump.

    No stroke then has to explain a jump. The runs after a new one move up by one number.

    Jumps are those of `diagnose`. Runs are still counted within each trial.
    """
    first_samples = validate(ds)[:-1]
    runs = diagnose(ds, in_use(ds, hover)).runs
    after_jump = ~changes(runs.trial, runs.run)  # the pieces of a run share its number
    starts = changes(on_surface(ds))
    starts[runs.source[runs.offsets[:-1][after_jump]]] = True
    added = np.cumsum(starts & ~run_starts(ds), dtype=ds.run.dtype)
    return ds.assign(run=ds.run + added - added[first_samples][sample_trials(ds)])


def in_use(ds: xr.Dataset, hover: bool) -> Array:
    """Which samples are decomposed: those with the pen down, or with `hover` all of them."""
    return on_surface(ds) | hover


def even_trials(ds: xr.Dataset, hover: bool) -> list[Trial]:
    """Each trial with its runs interpolated at its median step.

    The interpolation passes over glitches, and over holds that are surely the device's: all those
    of one that is slower than its logger, and those of a tablet that has lost the hovering pen.
    Any other hold may be a real pause, and stays.
    """
    diagnosis = diagnose(ds, in_use(ds, hover))
    if ds.sizes["space"] < 2:
        raise Refusal("Strokes need x and y, and this dataset has only x.")
    recorded = diagnosis.recorded
    owner = recorded.sample_trials()
    median_steps = (
        pd.Series(recorded.steps()).groupby(owner).median().reindex(range(ds.sizes["trial"]))
    )
    pen_down = on_surface(ds)
    device_holds = diagnosis.held & ((diagnosis.period[owner] > 1) | ~pen_down[recorded.source])
    runs = by_run_number(ds, recorded.keeping(~device_holds & ~diagnosis.glitch))
    # Rounding is white noise like any other, unless the pen creeps at under a unit a sample.
    creeps = np.bincount(owner, recorded.moves() == 0, len(median_steps)) > 0
    pressure = ds.pressure.values if "pressure" in channel_names(ds) else None
    trials = [
        Trial(str(name), [], 1 / step)
        for name, step in zip(ds.trial.values, median_steps, strict=True)
    ]
    each_run = zip(runs.trial, runs.run.tolist(), slices_at(runs.offsets), strict=True)
    for number, run, samples in each_run:
        trial = trials[number]
        time = runs.time[samples]
        source = runs.source[samples]
        whole_steps = np.floor(np.ptp(time) * trial.rate + 1e-6)
        if not whole_steps > 0:
            trial.problems["too short"].append(run)
        elif whole_steps > MAX_GRID_GROWTH * len(time):
            trial.problems["too uneven in time"].append(run)
        else:
            grid_times = time[0] + np.arange(whole_steps + 1) / trial.rate
            track = Track(
                run,
                grid_times,
                interpolate(grid_times, time, runs.position[samples]),
                grid=diagnosis.grid[number] if creeps[number] else 0.0,
                period=diagnosis.period[number],
                jitter=_jitter(time * trial.rate),
                scored=len(time) >= SCORED_SAMPLES,
                pressure=None
                if pressure is None
                else np.interp(grid_times, time, pressure[source]),
                in_air=not pen_down[source[0]],
            )
            trial.tracks.append(track)
    return trials


def _jitter(stamps: Array) -> float:
    """The variance of stamps, in steps, about a regular clock; 0 if they drift away from any."""
    offsets_from_even = stamps - np.linspace(stamps[0], stamps[-1], len(stamps))
    # For Gaussian errors, the mean difference between neighbours is 2 / sqrt(pi) of their SD.
    return (
        np.pi / 4 * np.abs(np.diff(offsets_from_even)).mean() ** 2
        if offsets_from_even.std() < 0.5
        else 0.0
    )


def by_run_number(ds: xr.Dataset, runs: Runs) -> Runs:
    """The same samples, with one stretch for each of a trial's run numbers, in their order."""
    keys = np.array([ds.run.values[runs.source], runs.sample_trials()])
    order = np.lexsort(keys)
    starts = changes(*keys[:, order])
    run, trial = keys[:, order[starts]]
    return Runs(
        runs.time[order], runs.position[order], runs.source[order], offsets_at(starts), trial, run
    )


def slices_at(offsets: Array) -> list[slice]:
    """A slice for each of the segments that lie end to end at these offsets."""
    return [slice(start, stop) for start, stop in pairwise(offsets.tolist())]


def interpolate(at: Array, known: Array, points: Array) -> Array:
    """`np.interp` for each axis."""
    return np.stack([np.interp(at, known, axis) for axis in points.T], axis=-1)
