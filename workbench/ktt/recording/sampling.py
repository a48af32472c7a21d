"""From a dataset to what the methods fit: each run's path on an even time grid.

A *run* is an unbroken stretch of a trial, such as the ink between two lifts of the pen. A `Track`
is a run after interpolation at even steps. Glitches, jumps and holds are those that
`trajectories.diagnosis` finds; a *hold* is a position that the device only repeats.

A diagnosis gives its samples as `Runs`: stretches that lie end to end at their `offsets`. Each
sample has a `time`, a `position` and a `source`, which is its index in the dataset. Each stretch
has a `trial` and a `run`. `changes` flags the first element, and each that differs from the last.

A diagnosis's `recorded` has every sample with a position, and `held` and `glitch` flag some of
those. For each trial it has the device's `period` and `grid`, as in `Track`. Of `Runs`, `steps` and
`moves` give the time and the distance from the sample before, and `keeping` selects samples.
`by_run` groups samples by (trial's name, run). `validate` returns the trials' offsets.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import changes
from workbench.ktt._types import Array, RunKey
from workbench.ktt.runs import by_run
from workbench.trajectories.dataset import channel_names, sample_trials, validate
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.gaps import run_starts
from workbench.trajectories.pen import on_surface

SCORED_SAMPLES = 5
"""A shorter run, such as a dash, gets a stroke that passes through it, and is not scored."""
MAX_GRID_GROWTH = 1000
"""A run is left out if gaps in its clock would make its grid this many times its length."""
STILL = 1e-12
"""A run that moves less than this share of its coordinates differs only by rounding."""
DRIFT = 0.5
"""In steps. Stamps that stray further from a regular clock, by their SD, do not belong to one."""


@dataclass(frozen=True)
class Track:
    """One run, at even steps."""

    run: int
    time: Array  # in seconds
    path: Array  # (sample, axis)
    grid: float = 0.0  # the unit that its positions were rounded to, if any
    period: int = 1  # the steps for which the device kept each position
    jitter: float = 0.0  # the variance of its stamps about a regular clock, in steps
    scored: bool = True  # see SCORED_SAMPLES
    pressure: Array | None = None
    in_air: bool = False
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # see `once`

    @property
    def samples(self) -> int:
        """The number of samples on the even grid."""
        return len(self.time)

    @property
    def duration(self) -> float:
        """The seconds from the first sample to the last."""
        return self.time[-1] - self.time[0]

    @property
    def step(self) -> float:
        """The seconds from one sample to the next."""
        return self.duration / (self.samples - 1)

    @cached_property
    def moves(self) -> bool:
        """Whether its positions differ by more than floating-point rounding."""
        return np.ptp(self.path, axis=0).max() > STILL * np.abs(self.path[0]).max()


Tracks = Sequence[Track]
"""Runs of one trial, which are fitted or scored together."""


@dataclass(frozen=True)
class Trial:
    """A trial's usable runs. `problems` lists the others by cause, as in {"too short": [2, 5]}."""

    name: str
    tracks: list[Track]
    rate: float = np.nan  # of the grid, in Hz
    problems: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    @property
    def samples(self) -> int:
        """The number of samples in all its usable runs."""
        return sum(track.samples for track in self.tracks)

    def backwards(self) -> "Trial":
        """The trial with each run played from its end to its start."""
        return replace(
            self, tracks=[replace(track, path=track.path[::-1]) for track in self.tracks]
        )


Trials = Sequence[Trial]
Result = TypeVar("Result")


def tracks_of(trials: Trials) -> dict[RunKey, Track]:
    """All the trials' runs, in order."""
    return {(trial.name, track.run): track for trial in trials for track in trial.tracks}


def once(function: Callable[[Tracks], Result]) -> Callable[[Tracks], Result]:
    """Compute a function of a trial's runs only once, since each primitive asks for it again.

    The result is kept on the first track. Tracks never change, and last only for one call of the
    library.
    """

    @wraps(function)
    def remembered(tracks: Tracks) -> Result:
        memo = tracks[0].memo
        key = (function, *(track.run for track in tracks))
        if key not in memo:
            memo[key] = function(tracks)
        return memo[key]

    return remembered


def with_breaks(ds: xr.Dataset, hover: bool) -> xr.Dataset:
    """The dataset with a new run wherever the pen lifts or lands, and after each jump.

    No stroke then has to explain a jump. The runs after a new one move up by one number, within
    their trial: with a jump before the third sample, the runs 0 0 0 0 1 1 become 0 0 1 1 2 2.
    """
    first_samples = validate(ds)[:-1]  # of each trial
    runs = diagnose(ds, in_use(ds, hover)).runs  # cut at each jump
    after_jump = ~changes(runs.trial, runs.run)  # the pieces of a run share its number
    starts = changes(on_surface(ds))
    starts[runs.source[runs.offsets[:-1][after_jump]]] = True
    # The breaks so far that were not there before. Those of earlier trials are then taken off.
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
    names = ds.trial.values
    recorded = diagnosis.recorded
    owner = recorded.sample_trials()  # for each sample, the index of its trial
    median_steps = pd.Series(recorded.steps()).groupby(owner).median().reindex(range(len(names)))
    trials = [
        Trial(str(name), [], rate) for name, rate in zip(names, 1 / median_steps, strict=True)
    ]
    # Rounding is white noise like any other, unless the pen creeps at under a unit a sample. That
    # shows in moves of length 0, and only a trial with such moves is given its unit of rounding.
    creeps = np.bincount(owner, recorded.moves() == 0, len(names)) > 0
    grids = np.where(creeps, diagnosis.grid, 0.0)

    in_air = ~on_surface(ds)
    device_holds = diagnosis.held & ((diagnosis.period[owner] > 1) | in_air[recorded.source])
    kept = recorded.keeping(~device_holds & ~diagnosis.glitch)
    owner = kept.sample_trials()
    pressure = ds.pressure.values[kept.source] if "pressure" in channel_names(ds) else None
    for (_, run), samples in by_run(ds, kept.source).items():
        first = samples[0]
        number = owner[first]
        trial = trials[number]
        time = kept.time[samples]
        whole_steps = np.floor(np.ptp(time) * trial.rate + 1e-6)  # allowing for rounding
        if not whole_steps > 0:
            trial.problems["too short"].append(run)
        elif whole_steps > MAX_GRID_GROWTH * len(time):
            trial.problems["too uneven in time"].append(run)
        else:
            even = time[0] + np.arange(whole_steps + 1) / trial.rate
            track = Track(
                run,
                even,
                interpolate(even, time, kept.position[samples]),
                grid=grids[number],
                period=diagnosis.period[number],
                jitter=_jitter(time * trial.rate),
                scored=len(time) >= SCORED_SAMPLES,
                pressure=None if pressure is None else np.interp(even, time, pressure[samples]),
                in_air=bool(in_air[kept.source[first]]),
            )
            trial.tracks.append(track)
    return trials


def _jitter(stamps: Array) -> float:
    """The variance of stamps, in steps, about a regular clock; 0 if they drift away from any."""
    offsets_from_even = stamps - np.linspace(stamps[0], stamps[-1], len(stamps))
    if not offsets_from_even.std() < DRIFT:
        return 0.0
    # For Gaussian errors, the mean difference between neighbours is 2 / sqrt(pi) of their SD.
    return np.pi / 4 * np.abs(np.diff(offsets_from_even)).mean() ** 2


def path_and_steps(paths: Sequence[Array]) -> tuple[Array, Array]:
    """Some runs' paths end to end, and the steps from sample to sample within each."""
    return np.concatenate(paths), np.concatenate([np.diff(path, axis=0) for path in paths])


def interpolate(at: Array, known: Array, points: Array) -> Array:
    """`np.interp` for each axis."""
    return np.stack([np.interp(at, known, axis) for axis in points.T], axis=-1)
