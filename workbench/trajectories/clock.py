"""Putting a trial's samples in order of time, and numbering its runs."""

from collections.abc import Sequence

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.runs import median_steps, steps_within

LONG_GAP = 10  # a step of more than this many median steps starts a new run
SHUFFLED = 0.25  # with more than this share of backward steps, the rows are in no order
EPOCH = 1e8  # a double holds later times to a microsecond, and noise beyond that


def time_order(
    time: Floats, offsets: Ints, names: Sequence[str], frames: np.ndarray | None = None
) -> Ints | None:
    """The order that sorts each trial by time; None if they are sorted already.

    Jitter is sorted, and so are rows in no order, unless their `frames` count up. A clock that
    restarts is refused: sorting would weave two movements into one.
    """
    backward = time[1:] < time[:-1]
    backward[offsets[1:-1] - 1] = False
    if not backward.any():
        return None
    all_shuffled = _shuffled(int(backward.sum()), len(time) - len(names))
    order = np.arange(len(time))
    for k in np.unique(np.searchsorted(offsets, np.flatnonzero(backward), side="right") - 1):
        rows = slice(offsets[k], offsets[k + 1])
        own, steps = time[rows], np.diff(time[rows])
        back = np.flatnonzero(steps <= -np.median(np.abs(steps[steps != 0])))
        rises = np.zeros(1) if frames is None else np.diff(frames[rows])
        counted = bool(np.all(rises >= 0) and rises.any())
        repeats = len(np.unique(own)) < (1 - SHUFFLED) * len(own)
        shuffled = all_shuffled or _shuffled(int(np.sum(steps < 0)), len(steps))
        if len(back) and (counted or repeats or not shuffled):
            trial, row = f'In trial "{names[k]}" the' if names[k] else "The", back[0] + 1
            raise Refusal(
                f"{trial} clock goes back from {own[row - 1]:.12g} to {own[row]:.12g} at sample "
                f"{row + 1}{', though the frames count up' if counted else ''}.",
                'If it restarts for a new movement, give that its own "trial"; if the rows are '
                "only out of order, sort them by time.",
                cause="frames" if counted and len(back) > 1 else "restart",
            )
        order[rows] = offsets[k] + np.argsort(own, kind="stable")
    return order


def _shuffled(backward: int, steps: int) -> bool:
    return backward > max(1, SHUFFLED * steps)


def since_start(time: Floats, offsets: Ints) -> Floats:
    """The time since each trial's first sample."""
    start = time[offsets[:-1]]
    elapsed = np.repeat(start, np.diff(offsets))
    np.subtract(time, elapsed, out=elapsed)
    return elapsed.round(6) if np.abs(start).max() > EPOCH else elapsed


def breaks(time: Floats, found: Bools, contact: np.ndarray | None, offsets: Ints) -> Bools:
    """Which samples start a run: after a lost position or a long gap, or as contact changes."""
    starts = _after_gaps(steps_within(time, offsets), offsets)
    starts[1:] |= found[1:] & ~found[:-1]
    if contact is not None:
        starts[1:] |= (contact[1:] > 0) != (contact[:-1] > 0)
    return starts


def _after_gaps(steps: Floats, offsets: Ints) -> Bools:
    """Steps far longer than the trial's and than the five around, so not a logger slowing down."""
    longest, shortest = (extreme.reduceat(steps, offsets[:-1]) for extreme in (np.fmax, np.fmin))
    if not np.any(longest > LONG_GAP * shortest):  # spares even clocks the medians
        return np.zeros(len(steps), dtype=bool)
    gaps = steps > np.repeat(LONG_GAP * median_steps(steps, offsets), np.diff(offsets))
    around = steps.take(np.flatnonzero(gaps)[:, None] + np.arange(-2, 3), mode="wrap")
    gaps[gaps] = steps[gaps] > LONG_GAP * np.median(np.nan_to_num(around), axis=1)
    return gaps


def number_runs(starts: Bools, found: Bools, offsets: Ints) -> np.ndarray:
    """Runs counted from 0 in each trial. Lost samples join the run before them, or the first."""
    starts = starts & found
    starts[offsets[:-1]] = False
    for k in np.flatnonzero(~found[offsets[:-1]]):
        starts[offsets[k] + np.argmax(found[offsets[k] : offsets[k + 1]])] = False
    edges = np.union1d(np.flatnonzero(starts), offsets)
    trial = np.searchsorted(offsets, edges[:-1], side="right") - 1
    numbers = np.arange(len(trial)) - np.searchsorted(edges, offsets[trial])
    return np.repeat(numbers.astype(np.int32), np.diff(edges))
