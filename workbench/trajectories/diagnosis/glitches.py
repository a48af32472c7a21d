"""Glitches and jumps: the tracker leaps to something else, and comes back or stays.

A step's *leap* is its least error of three predictions (standing still, moving as in the step
before, or as in the step after), less the length of the shorter of those two steps. So a turn, a
start or a stop has none, nor has the double step of a device that beats against its logger.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_propagation

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel, subroutine
from workbench.trajectories.runs import Runs, quantiles

# Leaps are measured against the trial's median move or, if that is more, this quantile of its
# leaps. So a mover that often leaps, as an eye does, keeps them.
TOP = 0.985
GLITCH = 2.0  # times that, away and back, or times the same quantile of moves to be too fast
JUMP = 4.0  # times that, for a leap with no return to confirm it
RETURN = 0.25  # a path has come back if skipping the excursion leaves this share of its leaps
LONGEST = 25  # samples in an excursion,
LARGEST_SHARE = 1 / 8  # which is also no more than this share of its trial
SCRAP = 3  # samples; by chance, a flailing tracker seldom keeps to one place for more
FEWEST_MOVES = 20  # with fewer, a trial does not show what is usual for it


class _Path(NamedTuple):
    """`Runs` as a kernel takes them, with each stretch's usual step."""

    time: Floats
    position: Floats
    offsets: Ints
    step: Floats


def glitches_and_jumps(runs: Runs, step: Floats) -> tuple[Bools, Bools]:
    """Which samples are glitches, and at which the tracker leapt without coming back.

    `step` has each trial's usual time between samples.
    """
    bounds = runs.trial_offsets(len(step))
    counts = np.diff(bounds)
    moves = runs.moves()
    usual_move = quantiles(moves, bounds, fewest=FEWEST_MOVES)
    longest = np.minimum(LONGEST, LARGEST_SHARE * counts).astype(np.int64)
    path = _Path(runs.time, runs.position, runs.offsets, step[runs.trial])
    leaps = _leaps(path, moves, usual_move[runs.trial])

    # Glitches must not set the limit by which they are judged, so suspects are left out of it.
    suspects = _excursions(path, leaps, GLITCH * usual_move[runs.trial], longest[runs.trial])
    others = (moves > 0) & ~suspects & ~np.roll(suspects, 1)
    top = quantiles(leaps * others, bounds, TOP)
    if not np.any(leaps > np.repeat(GLITCH * top, counts)):
        return np.zeros(len(leaps), bool), np.zeros(len(leaps), bool)

    top_move = quantiles(moves * others, bounds, TOP)
    too_fast = moves > np.repeat(GLITCH * top_move, counts)
    # A tremor that is sampled a few times a period leaps to and fro, but no further than it moves.
    limit = np.maximum(GLITCH * top, top_move)
    glitches = _excursions(path, leaps, limit[runs.trial], longest[runs.trial])
    jumps = (leaps > np.repeat(JUMP * top, counts)) & too_fast
    jumps &= ~glitches & ~np.roll(glitches, 1)

    # What a jump cuts off is a glitch too, if it is as brief as one.
    pieces = runs.split(jumps)
    at_jump = np.append(jumps, False)[pieces.offsets]
    brief = (at_jump[:-1] | at_jump[1:]) & (pieces.lengths <= longest[pieces.trial])
    glitches |= np.repeat(brief, pieces.lengths)

    # A tracker that flails hides its leaps among one another. So a glitch spreads to the scraps
    # beside it that are reached and left far faster than the mover goes.
    pieces = runs.split(too_fast)
    scraps = np.repeat(pieces.lengths <= SCRAP, pieces.lengths)
    return binary_propagation(glitches, mask=glitches | scraps), jumps


@subroutine
def _leap(path: _Path, k: int, start: int, end: int) -> float:
    """The leap from one sample to a later one, in the stretch `k`.

    Across missing samples it is scaled down: a mover with a mass strays as time to the power 1.5.
    """
    time, position, offsets, step = path
    elapsed = time[end] - time[start]
    unexplained = shorter = np.inf  # both are squared lengths
    before = max(start - 1, offsets[k]), start
    after = end, min(end + 1, offsets[k + 1] - 1)
    for begin, finish in (before, after):
        multiple = elapsed / (time[finish] - time[begin]) if begin < finish else 0.0
        length = error = beside = 0.0
        for axis in range(position.shape[1]):
            move = position[end, axis] - position[start, axis]
            neighbour = position[finish, axis] - position[begin, axis]
            length += move**2
            error += (move - multiple * neighbour) ** 2
            beside += neighbour**2
        unexplained = min(unexplained, length, error)
        shorter = min(shorter, beside)
    longer = max(elapsed / (step[k] * (end - start)), 1.0)
    return (np.sqrt(unexplained) - np.sqrt(shorter)) / longer**1.5


@kernel
def _leaps(path: _Path, moves: Floats, least: Floats) -> Floats:
    """The leap of the step into each sample, or its stretch's `least` if that is more."""
    leaps = np.empty(len(moves))
    for k in range(len(least)):
        first = path.offsets[k]
        stop = path.offsets[k + 1]
        leaps[first:stop] = least[k]
        if stop - first > 2:  # a lone step, such as a dash of a pen, has none to be judged by
            for i in range(first + 1, stop):
                if moves[i] > GLITCH * least[k]:  # a shorter one is hardly over the least
                    leaps[i] = max(_leap(path, k, i - 1, i), least[k])
    return leaps


@kernel
def _excursions(path: _Path, leaps: Floats, limit: Floats, longest: Ints) -> Bools:
    """The samples between a leap away and the leap that comes back best, both over the `limit`."""
    astray = np.zeros(len(leaps), np.bool_)
    for k in range(len(limit)):
        stop = path.offsets[k + 1]
        for away in range(path.offsets[k] + 1, stop):
            if leaps[away] > limit[k] and not astray[away - 1]:
                total = leaps[away]
                best = np.inf
                for back in range(away + 1, min(away + longest[k] + 1, stop)):
                    if leaps[back] > limit[k]:
                        total += leaps[back]
                        skipping = max(_leap(path, k, away - 1, back), 0.0)
                        if skipping < min(best, RETURN * total):
                            best = skipping
                            astray[away:back] = True
    return astray
