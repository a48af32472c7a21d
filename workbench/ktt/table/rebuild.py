"""Paths and speeds from a stroke table, by SciPy's own distributions (the paper's Eqs. 3 and 4).

This is what the table means, whichever method made it. The scores, the plots, `reconstruct` and
`synthesize` all draw through it.

A stroke's *unit curve* has length 1 and starts at 0 along the real axis of the complex plane. Its
profile's CDF says what share of that curve is done at each time. Its *frame*, from `geometry`, is
the complex vector f that puts a point w of the unit curve at Re(w f) in the data's space. A path is
its run's first target point plus that point for every stroke.

`profile` is the user's own, if any; `by_profile` yields each profile that the table names, with the
indices of its rows. A profile's `law` is SciPy's arguments for some rows. `quantiles` gives the
times at which the strokes have done some shares of their length, as (stroke, share).

`angles` gives the strokes' turns and bends, and ``curve.points(turn, bend, stroke, u)`` the points
of their unit curves at the shares u. `pick` takes some rows, and `run_slices` maps each (trial,
run) to its rows. `changes` flags the first element, and each that differs from the one before.
``slices_at(offsets_at(flags))`` gives a slice from each flag up to the next, or to the end.
``ranges([4, 10], [2, 3])`` is [4, 5, 10, 11, 12].
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arrays import changes, offsets_at, offsets_of, ranges
from workbench.ktt._types import Array, ByRun, Columns, Rows
from workbench.ktt.geometry import angles, frames, points
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.primitives.curves import PIECES
from workbench.ktt.recording.sampling import in_use
from workbench.ktt.runs import by_run, run_slices, slices_at
from workbench.ktt.table.columns import (
    OwnProfile,
    as_columns,
    by_profile,
    curve_of,
    pick,
    quantiles,
)
from workbench.trajectories.runs import located

TAIL = 1e-7
"""A stroke counts as not begun, or as over, when less than this share of it is done, or left."""
CHUNK = 1 << 15
"""About this many samples of strokes are held in memory at once."""
BELL_SAMPLES = 40
BELL_SHARES = (0.001, 0.997)
"""A bell is drawn between these quantiles. Beyond them its tails lie on the axis."""

Clocks = Sequence[Array]
"""For each of some runs, the sorted times at which it is drawn."""


class Steps(NamedTuple):
    """How far some strokes advance on their unit curves, for each sample in which they move."""

    stroke: Array  # the row of the table
    sample: Array  # counted through all the runs' times, end to end
    way: Array  # complex: the advance since the sample before


def rebuild(strokes: Rows, time: Array) -> Array:
    """The (sample, axis) path of one run's strokes, of built-in primitives, at sorted times."""
    rows = as_columns(strokes)
    steps = unit_steps(rows, [slice(None)], [time], None, curve_of(rows, None))
    (path,) = add_up(steps, frames(rows), points(rows, "start")[:1], [time])
    return path


def rebuild_positions(
    ds: xr.Dataset, rows: Columns, hover: bool, profile: Profile, curve: Curve
) -> Array:
    """The table's paths at a dataset's samples, as (sample, axis); NaN where one was not used."""
    recorded = ds.position.values
    time = ds.time.values
    used = np.flatnonzero(located(recorded) & in_use(ds, hover))
    runs = {key: used[places] for key, places in by_run(ds, used).items()}
    paths = rebuild_runs(rows, {key: time[run] for key, run in runs.items()}, profile, curve)
    position = np.full(recorded.shape, np.nan)
    for key, run in runs.items():  # a run without strokes stands still at its mean
        position[run] = paths[key] if key in paths else recorded[run].mean(axis=0)
    return position


def rebuild_runs(rows: Columns, times: ByRun, profile: OwnProfile, curve: Curve) -> ByRun:
    """The (sample, axis) path of each of the table's runs, at its sorted times if it has any."""
    slices = run_slices(rows)
    if not slices:
        return {}
    runs = slices.values()
    clocks = [times.get(key, np.empty(0)) for key in slices]
    origins = points(rows, "start")[[run.start for run in runs]]
    paths = add_up(unit_steps(rows, runs, clocks, profile, curve), frames(rows), origins, clocks)
    return dict(zip(slices, paths, strict=True))


def unit_steps(
    rows: Columns, runs: Iterable[slice], times: Clocks, profile: OwnProfile, curve: Curve
) -> Iterator[Steps]:
    """The strokes' `Steps`, a chunk at a time. `runs` are the rows of each run, which has `times`.

    A stroke is evaluated only while it moves, so the cost grows with a run's length and not with
    its square.
    """
    clock = np.concatenate(times)
    first, sizes = _moving_samples(quantiles(rows, profile, [TAIL, 1 - TAIL]), runs, times)
    for each, which, _ in by_profile(rows, profile):
        # A stroke takes memory for its moving samples, and for the pieces of its curve's spline.
        chunk_of_stroke = np.cumsum(sizes[which] + PIECES) // CHUNK
        for chunk in slices_at(offsets_at(changes(chunk_of_stroke))):
            strokes = which[chunk]
            some = pick(rows, strokes)
            counts = sizes[strokes]
            # The next arrays have an element for each moving sample of each stroke in turn.
            # `owner` is that stroke's place in the chunk, and `sample` the index into `clock`.
            owner = np.repeat(np.arange(len(strokes)), counts)
            sample = ranges(first[strokes], counts)
            law = (values.repeat(counts) for values in each.law(some))
            done = each.distribution.cdf(clock[sample], *law)
            done[done >= 1 - TAIL] = 1  # the last sample takes the tail, and reaches the target
            reached = curve.points(*angles(some), owner, done)
            # Before its first moving sample a stroke is at 0, so its first step is all of its way.
            way = np.where(changes(owner), reached, np.diff(reached, prepend=0))
            yield Steps(strokes[owner], sample, way)


def add_up(steps: Iterable[Steps], frames: Array, origins: Array, times: Clocks) -> list[Array]:
    """Each run's path: its origin, and the running sum of the steps in their strokes' frames."""
    offsets = _offsets(times)
    ways = np.zeros((frames.shape[1], offsets[-1]))
    for stroke, sample, way in steps:
        for of_axis, frame in zip(ways, frames.T, strict=True):
            np.add.at(of_axis, sample, (way * frame[stroke]).real)
    return [
        origin + ways.T[run].cumsum(axis=0)
        for origin, run in zip(origins, slices_at(offsets), strict=True)
    ]


def _moving_samples(moving: Array, runs: Iterable[slice], times: Clocks) -> Array:
    """Each stroke's first moving sample, and their number up to the first at which it is over.

    `moving` is (stroke, 2): the times at which each one begins and ends. The result is (2, stroke),
    and counts samples through all the runs' times, end to end.
    """
    bounds = [
        offset + np.minimum(time.searchsorted(moving[run]) + np.array([0, 1]), len(time))
        for run, time, offset in zip(runs, times, _offsets(times), strict=False)
    ]
    # Each row is a first sample and one past the last. The difference makes it (first, count).
    return np.diff(np.concatenate(bounds), prepend=0).T


def _offsets(times: Clocks) -> Array:
    """Where each run's times start when they lie end to end, and where the last run's end."""
    return offsets_of(np.fromiter(map(len, times), int))


def stroke_curves(rows: Rows, curve: Curve, samples: int) -> Array:
    """Each stroke's curve from one virtual target point to the next, as (stroke, sample, axis)."""
    start = points(rows, "start")[:, None]
    stroke = np.arange(len(start))[:, None]
    unit = curve.points(*angles(rows), stroke, np.linspace(0, 1, samples))
    return start + (unit[..., None] * frames(rows)[:, None]).real


def stroke_bells(rows: Columns, profile: Profile, start: ArrayLike, stop: ArrayLike) -> Array:
    """Each stroke's own speed between two times, as (stroke, sample, 2): a time and its speed."""
    first, last = quantiles(rows, profile, BELL_SHARES).T.clip(start, stop)
    time = np.linspace(first, last, BELL_SAMPLES)
    density = np.empty_like(time)
    for each, which, bells in by_profile(rows, profile):
        density[:, which] = each.distribution.pdf(time[:, which], *each.law(bells))
    return np.transpose([time, np.abs(rows["D"]) * density])
