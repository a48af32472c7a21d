"""Paths and velocities from a stroke table, by SciPy's own distributions (Eqs. 3 and 4)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arrays import changes, offsets_at, offsets_of, ranges
from workbench.ktt._types import Array, Columns, Rows
from workbench.ktt.geometry import column, dimensions, frames, points, turns
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.sampling import in_use
from workbench.ktt.table.columns import as_columns, by_profile, curve_of, pick, run_slices
from workbench.trajectories.dataset import record, sample_trials
from workbench.trajectories.runs import located

TAIL = 1e-7
"""A stroke counts as not begun, or as over, when less than this share of it is left."""
CHUNK = 1 << 15
"""About this many samples of strokes are held in memory at once."""
BELL_SAMPLES = 40


def rebuild(strokes: Rows, time: Array) -> Array:
    """The path of one run's strokes, of built-in primitives, at sorted times."""
    rows = as_columns(strokes)
    return rebuild_runs(rows, [slice(0, len(rows["D"]))], [time], None, curve_of(rows, None))[0]


def stroke_curves(rows: Rows, curve: Curve, samples: int) -> Array:
    """Each stroke's curve from one virtual target point to the next, as (stroke, sample, axis)."""
    stroke, u = np.meshgrid(np.arange(len(rows["D"])), np.linspace(0, 1, samples), indexing="ij")
    unit = curve.points(turns(rows), column(rows, "bend"), stroke, u)
    way = (unit[..., None] * frames(rows)[:, None]).real
    return np.asarray(points(rows, "start")[:, None] + way)


def stroke_bells(rows: Columns, profile: Profile, start: ArrayLike, stop: ArrayLike) -> Array:
    """Each stroke's own speed between two times, as (stroke, sample, time and speed)."""
    within = np.column_stack(np.broadcast_arrays(start, stop, rows["D"])[:2])
    out = np.empty((len(within), BELL_SAMPLES, 2))
    for each, which in by_profile(rows, profile):
        own = pick(rows, which)
        ends = np.clip(each.quantile(own, [1e-3, 0.997]), *within[which].T[..., None])
        time = np.linspace(ends[:, 0], ends[:, 1], BELL_SAMPLES, axis=1)
        density = each.distribution.pdf(time, *(x[:, None] for x in each.law(own)))
        out[which] = np.stack([time, np.abs(own["D"])[:, None] * density], axis=-1)
    return out


def rebuild_dataset(
    ds: xr.Dataset, table: Rows, hover: bool, profile: Profile, curve: Curve
) -> xr.Dataset:
    """The dataset with the table's paths as its positions; NaN where a sample was not used."""
    rows, trial, run, seen = as_columns(table), sample_trials(ds), ds.run.values, ds.position.values
    used = np.flatnonzero(located(seen) & in_use(ds, hover))
    used = used[np.lexsort((run[used], trial[used]))]
    cuts = offsets_at(changes(trial[used], run[used]))
    position, slices, drawn = np.full(seen.shape, np.nan), run_slices(rows), {}
    names, time = ds.trial.values, ds.time.values
    for own in (used[a:b] for a, b in pairwise(cuts)):
        if (key := (names[trial[own[0]]], run[own[0]])) in slices:
            drawn[key] = own
        else:
            position[own] = seen[own].mean(axis=0)
    times = [time[own] for own in drawn.values()]
    paths = rebuild_runs(rows, [slices[key] for key in drawn], times, profile, curve)
    for own, path in zip(drawn.values(), paths, strict=True):
        position[own] = path
    return record(ds.assign(position=ds.position.copy(data=position)), "reconstruct")


def rebuild_runs(
    rows: Columns,
    runs: Sequence[slice],
    times: Sequence[Array],
    profile: Profile | None,
    curve: Curve,
) -> list[Array]:
    """The path of each slice of the rows at its own sorted times.

    A stroke is evaluated only while it moves, and leaves the change from each sample to the next
    in `steps`; so the cost grows with the run's length, not with its square.
    """
    if not runs:
        return []
    counts = np.array([run.stop - run.start for run in runs])
    rows = pick(rows, ranges(np.array([run.start for run in runs]), counts))
    strokes, samples = offsets_of(counts), offsets_of(np.array([len(time) + 1 for time in times]))
    clock = np.concatenate([part for time in times for part in (time, [np.inf])])
    steps = np.zeros((len(clock), dimensions(rows)))
    for each, which in by_profile(rows, profile):
        own = pick(rows, which)
        moving = each.quantile(own, [TAIL, 1 - TAIL])
        span = np.empty(moving.shape, np.int64)
        cuts = np.searchsorted(which, strokes)
        for time, offset, a, b in zip(times, samples, cuts, cuts[1:], strict=False):
            span[a:b] = offset + np.searchsorted(time, moving[a:b])
        chunks = offsets_at(changes(np.cumsum(span[:, 1] - span[:, 0] + 32) // CHUNK))
        for a, b in pairwise(chunks):
            _add_steps(pick(own, slice(a, b)), span[a:b], clock, each, curve, steps)
    origins = points(rows, "start")[strokes[:-1]]
    return [
        origin + np.cumsum(steps[a : b - 1], axis=0)
        for origin, a, b in zip(origins, samples, samples[1:], strict=False)
    ]


def _add_steps(
    rows: Columns, span: Array, clock: Array, profile: Profile, curve: Curve, steps: Array
) -> None:
    counts = span[:, 1] - span[:, 0] + 1
    stroke, sample = np.repeat(np.arange(len(span)), counts), ranges(span[:, 0], counts)
    done = profile.distribution.cdf(clock[sample], *(x[stroke] for x in profile.law(rows)))
    edges = offsets_of(counts)
    done[edges[1:] - 1] = 1
    unit = curve.points(turns(rows), column(rows, "bend"), stroke, done)
    change = np.diff(unit, prepend=0)
    change[edges[:-1]] = unit[edges[:-1]]
    first = sample.min()
    for axis, frame in enumerate(frames(rows).T):
        total = np.bincount(sample - first, (change * frame[stroke]).real)
        steps[first : first + len(total), axis] += total
