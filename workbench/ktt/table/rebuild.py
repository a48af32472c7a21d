"""Paths and velocities from a stroke table, by SciPy's own distributions (Eqs. 3 and 4)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arrays import changes, offsets_at, offsets_of, owners, ranges
from workbench.ktt._types import Array, Columns, Rows
from workbench.ktt.geometry import column, dimensions, frames, points, turns
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.primitives.curves import PIECES
from workbench.ktt.recording.sampling import in_use, slices_at
from workbench.ktt.table.columns import as_columns, by_profile, curve_of, pick, run_slices
from workbench.trajectories.dataset import record, sample_trials
from workbench.trajectories.runs import located

TAIL = 1e-7
"""A stroke counts as not begun, or as over, when less than this share of it is left."""
CHUNK = 1 << 15
"""About this many samples of strokes are held in memory at once."""
BELL_SAMPLES = 40
BELL_SHARES = (0.001, 0.997)
"""A bell is drawn between these quantiles. Beyond them its tails lie on the axis."""


def rebuild(strokes: Rows, time: Array) -> Array:
    """The (sample, axis) path of one run's strokes, of built-in primitives, at sorted times."""
    rows = as_columns(strokes)
    (path,) = rebuild_runs(rows, [slice(0, len(rows["D"]))], [time], None, curve_of(rows, None))
    return path


def stroke_curves(rows: Rows, curve: Curve, samples: int) -> Array:
    """Each stroke's curve from one virtual target point to the next, as (stroke, sample, axis)."""
    stroke = np.arange(len(rows["D"]))[:, None]
    unit = curve.points(turns(rows), column(rows, "bend"), stroke, np.linspace(0, 1, samples))
    way = (unit[..., None] * frames(rows)[:, None]).real
    return points(rows, "start")[:, None] + way


def stroke_bells(rows: Columns, profile: Profile, start: ArrayLike, stop: ArrayLike) -> Array:
    """Each stroke's own speed between two times, as (stroke, sample, time and speed)."""
    start, stop, _ = np.broadcast_arrays(start, stop, rows["D"])
    out = np.empty((len(start), BELL_SAMPLES, 2))
    for each, which in by_profile(rows, profile):
        bells = pick(rows, which)
        first, last = each.quantile(bells, BELL_SHARES).T.clip(start[which], stop[which])
        time = np.linspace(first, last, BELL_SAMPLES)
        speed = np.abs(bells["D"]) * each.distribution.pdf(time, *each.law(bells))
        out[which] = np.transpose([time, speed])
    return out


def rebuild_dataset(
    ds: xr.Dataset, table: Rows, hover: bool, profile: Profile, curve: Curve
) -> xr.Dataset:
    """The dataset with the table's paths as its positions; NaN where a sample was not used."""
    rows = as_columns(table)
    slices = run_slices(rows)
    seen = ds.position.values
    used = np.flatnonzero(located(seen) & in_use(ds, hover))
    keys = [ds.trial.values[sample_trials(ds)[used]], ds.run.values[used]]
    position = np.full(seen.shape, np.nan)
    drawn = {}
    for key, among_used in pd.Series(used).groupby(keys).indices.items():
        samples = used[among_used]
        # A run without strokes stands still at its mean.
        position[samples] = seen[samples].mean(axis=0)
        if key in slices:
            drawn[key] = samples
    time = ds.time.values
    times = [time[samples] for samples in drawn.values()]
    paths = rebuild_runs(rows, [slices[key] for key in drawn], times, profile, curve)
    for samples, path in zip(drawn.values(), paths, strict=True):
        position[samples] = path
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
    starts, stops = np.transpose([(run.start, run.stop) for run in runs])
    rows = pick(rows, ranges(starts, stops - starts))
    stroke_offsets = offsets_of(stops - starts)
    # The runs' times lie end to end. After each comes an endless one, at which all is done.
    clock = np.concatenate([part for time in times for part in (time, [np.inf])])
    sample_offsets = offsets_of(np.array([len(time) + 1 for time in times]))
    steps = np.zeros((len(clock), dimensions(rows)))
    for each, which in by_profile(rows, profile):
        alike = pick(rows, which)
        # (stroke, 2): when each begins and ends. `first` and `last` are those as rows of `clock`.
        start_and_end = each.quantile(alike, [TAIL, 1 - TAIL])
        of_each_run = zip(
            times, sample_offsets, slices_at(np.searchsorted(which, stroke_offsets)), strict=False
        )
        first, last = np.concatenate(
            [
                offset + np.searchsorted(time, start_and_end[run])
                for time, offset, run in of_each_run
            ]
        ).T
        sizes = last - first + 1
        for chunk in slices_at(offsets_at(changes(np.cumsum(sizes + PIECES) // CHUNK))):
            _add_steps(pick(alike, chunk), first[chunk], sizes[chunk], clock, each, curve, steps)
    origins = points(rows, "start")[stroke_offsets[:-1]]
    return [
        origin + np.cumsum(steps[run][:-1], axis=0)
        for origin, run in zip(origins, slices_at(sample_offsets), strict=True)
    ]


def _add_steps(
    rows: Columns,
    first: Array,
    sizes: Array,
    clock: Array,
    profile: Profile,
    curve: Curve,
    steps: Array,
) -> None:
    """Add what each stroke moves into each of its samples: so many, from its `first` on.

    `steps` is (row of `clock`, axis). The profile's CDF gives the share of the length that is done
    at each sample, and the curve the point at that share.
    """
    edges = offsets_of(sizes)
    stroke = owners(edges)
    sample = ranges(first, sizes)
    law = (values[stroke] for values in profile.law(rows))
    done = profile.distribution.cdf(clock[sample], *law)
    # The tail that was cut off goes into the last sample, so that each stroke reaches its target.
    done[edges[1:] - 1] = 1
    reached = curve.points(turns(rows), column(rows, "bend"), stroke, done)
    before = np.roll(reached, 1)
    before[edges[:-1]] = 0
    for total, frame in zip(steps.T, frames(rows).T, strict=True):
        np.add.at(total, sample, ((reached - before) * frame[stroke]).real)
