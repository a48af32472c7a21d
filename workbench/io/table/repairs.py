"""Undoing what recorders do to a movement: a rounded clock, and (0, 0) for a lost position."""

from itertools import pairwise

import numpy as np

from workbench._support.arrays import Floats, changes, offsets_at, offsets_of, ranges
from workbench.trajectories.frames import Trials
from workbench.trajectories.runs import steps_within

LEAP = 5  # times the trial's long steps
_TELLING = 200  # of a trial's last samples show whether its steps differ
_FEWEST = 3  # steps of a length, for it to be no accident
_DIGITS = 6  # of a second, to which steps are compared
_NOTICEABLE = 0.002  # of a step; finer rounding is left alone


def even_clock(trials: Trials) -> None:
    """Space samples evenly where their times are those of an even clock, rounded."""
    offsets = offsets_of(trials.counts)
    counts = np.minimum(trials.counts, _TELLING)
    ends = offsets_of(counts)
    steps = steps_within(trials.time[ranges(offsets[1:] - counts, counts)], ends)
    varies = np.abs(np.diff(steps, prepend=np.nan)) > _NOTICEABLE * steps
    for k in np.flatnonzero(np.add.reduceat(varies, ends[:-1], dtype=int) >= 2 * _FEWEST - 1):
        own = slice(offsets[k], offsets[k + 1])
        _even(trials.time[own], trials.position[own])


def _even(time: Floats, position: Floats) -> None:
    """Rounding to a tick makes steps of two lengths, and no time a tick from a straight line."""
    steps = np.diff(time).round(_DIGITS)
    lengths, counts = np.unique(steps, return_counts=True)
    usual = lengths[np.argmax(counts * (lengths > 0))]
    frequent = counts >= max(_FEWEST, len(steps) / 50)
    if frequent.sum() < 2:
        return
    frequent &= (lengths <= 1.5 * usual) | ((lengths == 2 * usual) & _is_tick(usual))
    covered, common = counts[frequent].sum() / len(steps), lengths[frequent]
    # There are four lengths where significant digits were kept, and the time gained a digit.
    if not 2 <= len(common) <= 4 or covered < 0.9 or not _is_tick(tick := common[-1] - common[0]):
        return
    if not np.isclose(common[0] / tick, np.rint(common[0] / tick), atol=0.01):
        return
    still = (position[1:] == position[:-1]).all(axis=1)[steps == 0]
    if tick < _NOTICEABLE * usual or (common[0] == 0 and still.mean() > 0.5):  # rows logged twice
        return
    needed = 10 if common[0] < 1.5 * tick else 1  # a few lost or repeated samples look the same
    bounds = offsets_at(np.append(True, (steps < common[0]) | (steps > common[-1])))
    lines = []
    for start, end in pairwise(bounds):
        line, own = np.linspace(time[start], time[end - 1], end - start), steps[start : end - 1]
        if len(own) and min(np.sum(own > own.min()), np.sum(own < own.max())) >= needed:
            if np.abs(time[start:end] - line).max() >= tick:
                return  # the clock itself is uneven
            lines.append((start, line))
    for start, line in lines:
        time[start : start + len(line)] = line


def _is_tick(seconds: float) -> bool:
    """Whether a time is a power of ten."""
    return seconds > 0 and bool(abs(np.log10(seconds) - np.rint(np.log10(seconds))) < 1e-3)


def lose_leaps_to_zero(trials: Trials) -> None:
    """Mark as lost each stretch at exactly the origin that is reached and left only by leaps."""
    position, offsets = trials.position, offsets_of(trials.counts)
    zeros = np.flatnonzero(position[:, 0] == 0)
    zeros = zeros[~position[zeros].any(axis=1)]
    if position.shape[1] < 2 or not len(zeros):
        return
    owners = np.unique(np.searchsorted(offsets, zeros, side="right") - 1)
    if sum([_lose_leaps(position[offsets[k] : offsets[k + 1]]) for k in owners]):
        trials.break_runs()


def _lose_leaps(position: Floats) -> bool:
    found = np.flatnonzero(np.isfinite(position[:, 0]))
    points = position[found]
    zero = np.count_nonzero(points, axis=1) == 0
    steps, ordinary = (np.linalg.norm(np.diff(p, axis=0), axis=1) for p in (points, points[~zero]))
    if np.count_nonzero(ordinary) < 3:
        return False
    longest = LEAP * np.quantile(ordinary[ordinary > 0], 0.9, method="lower")
    leaps = np.r_[True, steps > longest, True]  # before each point
    bounds = offsets_at(changes(zero))
    lost = zero & np.repeat(leaps[bounds[:-1]] & leaps[bounds[1:]], np.diff(bounds))
    position[found[lost]] = np.nan
    return bool(lost.any())
