"""The position that a tracker writes when it has none: (0, 0), (-1, -1), 1e8 or any other."""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at
from workbench.trajectories.runs import located

# A leap is this many times the trial's long moves, or its median one if it comes back to the same
# position: to leap to one exact place twice is no accident.
LEAP = 5.0
LONG_MOVES = 0.9
FEWEST_MOVES = 3


def placeholders(position: Floats, offsets: Ints) -> Bools:
    """The samples at the one exact position that the paths leap to and from, if there is one.

    The candidates are the origin and the two ends of the longest step along x. A position that the
    mover really had is also reached by ordinary moves, so it has the smaller share of leaps.
    """
    x = position[:, 0].copy()
    steps = np.empty_like(x)  # from each sample to the next
    np.subtract(x[1:], x[:-1], out=steps[:-1])
    steps[offsets[1:] - 1] = 0.0
    longest = np.argmax(np.fmax(np.abs(steps, out=steps), 0.0, out=steps))
    best = np.zeros(len(x), bool)
    best_score = 0.0
    for candidate in ([0.0] * position.shape[1], *position[longest : longest + 2].tolist()):
        rows = np.flatnonzero(x == candidate[0])
        rows = rows[np.all(position[rows] == candidate, axis=1)]
        # Most placeholders are one number on every axis. Any other must be repeated, and be both
        # reached and left by steps like the longest.
        one_number = len(candidate) > 1 and len(set(candidate)) == 1
        if len(rows) < (1 if one_number else 2):
            continue
        if not one_number and LEAP * min(steps[rows].max(), steps[rows - 1].max()) < steps[longest]:
            continue
        there = np.zeros_like(best)
        there[rows] = True
        lost = np.zeros_like(best)
        for k in np.unique(np.searchsorted(offsets, rows, side="right") - 1):
            trial = slice(offsets[k], offsets[k + 1])
            lost[trial] = _leapt_to(position[trial], there[trial], one_number)
        leapt, visits = (np.count_nonzero(changes(flags) & flags) for flags in (lost, there))
        if leapt**2 / visits > best_score:
            best = there if 2 * leapt > visits else lost  # most of its visits speak for the others
            best_score = leapt**2 / visits
    return best


def _leapt_to(position: Floats, there: Bools, at_ends: bool) -> Bools:
    """Of a trial's samples that are `there`, those that are reached and left only by leaps.

    `at_ends` lets the trial's start or end stand for one of the two leaps.
    """
    found = located(position)
    lost = np.zeros_like(there)
    points = position[found]
    there = there[found]
    ordinary = np.linalg.norm(np.diff(points[~there], axis=0), axis=1)
    if np.count_nonzero(ordinary) < FEWEST_MOVES:
        return lost
    spells = offsets_at(changes(there))
    visits = there[spells[:-1]]
    between = np.linalg.norm(points[spells[1:-1]] - points[spells[1:-1] - 1], axis=1)
    between = np.pad(between, 1, constant_values=np.inf if at_ends else 0.0)
    share = 0.5 if np.count_nonzero(visits[1:-1]) > 1 else LONG_MOVES
    leaps = between > LEAP * np.quantile(ordinary[ordinary > 0], share, method="lower")
    lost[found] = np.repeat(visits & leaps[:-1] & leaps[1:], np.diff(spells))
    return lost
