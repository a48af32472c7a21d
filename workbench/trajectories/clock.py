"""Putting a trial's samples in order of time, and numbering its runs."""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.runs import median_steps

LONG_GAP = 10  # a step of more than this many median steps starts a new run
SHUFFLED = 0.25  # with more than this share of backward steps, the rows are in no order


def time_order(time: Floats, offsets: Ints, names: np.ndarray) -> Ints | None:
    """The order that sorts each trial by time; None if they are sorted already.

    Jitter and rows in no order are sorted. A clock that restarts is an error: sorting would
    weave two movements into one.
    """
    steps = steps_within(time, offsets)
    unsorted = np.unique(np.searchsorted(offsets, np.flatnonzero(steps < 0), side="right") - 1)
    if not len(unsorted):
        return None
    order = np.arange(len(time))
    for k in unsorted:
        own = slice(offsets[k], offsets[k + 1])
        usual = np.median(np.abs(steps[own][1:][steps[own][1:] != 0]))
        back = np.flatnonzero(steps[own] <= -usual)
        repeats = len(np.unique(time[own])) < (1 - SHUFFLED) * len(time[own])
        if len(back) and (repeats or np.mean(steps[own][1:] < 0) <= SHUFFLED):
            before, after = time[own][back[0] - 1 : back[0] + 1]
            raise ValueError(
                f'Trial "{names[k]}": the clock goes back from {before:g} s to {after:g} s at its '
                f'sample {back[0] + 1}. If a new movement starts there, add a "trial" column that '
                "says so; if the rows are only out of order, sort them by time."
            )
        order[own] = offsets[k] + np.argsort(time[own], kind="stable")
    return order


def steps_within(time: Floats, offsets: Ints) -> Floats:
    """The time from the sample before; NaN at each segment's start."""
    steps = np.diff(time, prepend=np.nan)
    steps[offsets[:-1]] = np.nan
    return steps


def breaks(time: Floats, found: Bools, contact: np.ndarray | None, offsets: Ints) -> Bools:
    """Which samples start a run: after a lost position or a long gap, or as contact changes."""
    steps = steps_within(time, offsets)
    starts = steps > np.repeat(LONG_GAP * median_steps(steps, offsets), np.diff(offsets))
    starts[1:] |= found[1:] & ~found[:-1]
    if contact is not None:
        starts[1:] |= (contact[1:] != 0) != (contact[:-1] != 0)
    return starts


def number_runs(starts: Bools, found: Bools, offsets: Ints) -> np.ndarray:
    """Runs counted from 0 in each trial. Lost samples join the run before them, or the first."""
    starts = starts & found
    first = np.flatnonzero(found)
    first = first[np.minimum(np.searchsorted(first, offsets[:-1]), len(first) - 1)]
    starts[first] = False
    count = np.cumsum(starts, dtype=np.int32)
    return count - np.repeat(count[offsets[:-1]], np.diff(offsets))
