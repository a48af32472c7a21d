"""Stretches of lost positions, and the run numbers around them.

These serve the steps that lose or fill positions. A *run* is the samples of a trial that share a
run number, and a *hole* is a series of lost (NaN) positions.

A run that starts just after a hole is there because of the hole, and filling the hole joins it to
the run before. A run that starts on a lost sample marks a real break, such as a pen lift. With
"x" for a position and "." for a lost one:

    samples   x x . . x x
    run       0 0 0 0 1 1    only a hole, which may be filled
    run       0 0 0 1 1 1    a real break, which must stay

`found` flags the samples that have a position. Trial k is ``offsets[k]:offsets[k + 1]``.
"""

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench.trajectories.dataset import validate
from workbench.trajectories.runs import located, segment_of, steps_within


def time_steps(ds: xr.Dataset) -> Floats:
    """The time from the sample before; NaN at each trial's start."""
    return steps_within(ds.time.values, validate(ds))


def run_starts(ds: xr.Dataset) -> Bools:
    """Which samples are the first of a run."""
    starts = changes(ds.run.values)
    starts[ds.first_sample.values] = True
    return starts


def with_runs(ds: xr.Dataset, starts: Bools) -> xr.Dataset:
    """The dataset with runs that start at the flagged samples, counted from 0 in each trial."""
    count = np.cumsum(starts, dtype=np.int32)
    count -= np.repeat(count[ds.first_sample.values], ds.n_samples.values)
    return ds.assign(run=("sample", count))


def with_position(ds: xr.Dataset, position: Floats) -> xr.Dataset:
    """The dataset with new positions in the same units."""
    return ds.assign(position=(("sample", "space"), position, ds.position.attrs))


def holes(found: Bools, offsets: Ints) -> tuple[Ints, Ints]:
    """For each hole inside a trial, the found samples just before and just after it."""
    # An edge is the last sample before a change between found and lost, so edges lead by turns into
    # a hole and out of it. If the data start lost, the first edge leads out, and is dropped.
    edges = np.flatnonzero(np.diff(found))[0 if found[0] else 1 :]
    after = edges[1::2] + 1
    before = edges[:-1:2]
    inside = segment_of(before, offsets) == segment_of(after, offsets)
    return before[inside], after[inside]


def any_between(flags: Bools, first: Ints, last: Ints) -> Bools:
    """Whether any sample from each `first` to its `last` is flagged."""
    flagged = np.flatnonzero(flags)
    return np.searchsorted(flagged, last, "right") > np.searchsorted(flagged, first)


def masked(ds: xr.Dataset, lose: Bools, breaks: Ints | None = None) -> xr.Dataset:
    """The dataset with these positions lost, and a new run after each hole and at `breaks`.

    `lose` has a flag for each sample. `breaks` are the indices of samples at which a new real break
    starts, such as the first after a jump of the tracker.
    """
    offsets = validate(ds)
    had = located(ds.position.values)
    found = had & ~lose
    if not found.any():
        raise ValueError("This would mask every position. Choose a more lenient limit.")
    # The real breaks are those that an earlier hole does not explain.
    after_old_hole = had & ~np.roll(had, 1)
    real = run_starts(ds) & ~after_old_hole
    if breaks is not None:
        real[breaks] = True
    before, after = holes(found, offsets)
    starts = real & found & np.roll(found, 1)  # the real breaks that no hole touches
    # A run starts after each hole or, where the hole covers a real break, on its last lost sample.
    covers_break = any_between(real, before + 1, after)
    starts[np.where(covers_break, after - 1, after)] = True
    position = ds.position.values.astype(float)
    position[np.flatnonzero(lose)] = np.nan
    return with_runs(with_position(ds, position), starts)
