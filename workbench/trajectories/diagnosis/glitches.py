"""Glitches and jumps: the tracker leaps to something else, and comes back or stays.

A step's *leap* is its least error of three predictions (standing still, moving as in the step
before, or as in the step after), less the length of the shorter of those two steps. So a turn, a
start or a stop has none, nor has the double step of a device that beats against its logger.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel, subroutine
from workbench.trajectories.runs import Runs, quantiles

# Leaps are measured against the trial's median move or, if that is more, this quantile of its
# leaps. So a mover that often leaps, as an eye does, keeps them.
TOP = 0.985
GLITCH = 2.0  # times that, away and back; the benchmark's movers never do so
JUMP = 4.0  # times that, for a leap with no return to confirm it
RETURN = 0.25  # a path has come back if skipping the excursion leaves this share of its leaps
LONGEST = 25  # samples in an excursion,
LARGEST_SHARE = 1 / 8  # which is also no more than this share of its trial
FEWEST_MOVES = 20  # with fewer, a trial does not show what is usual for it


def glitches_and_jumps(runs: Runs, step: Floats) -> tuple[Bools, Bools]:
    """Which samples are glitches, and at which the tracker leapt without coming back.

    `step` has each trial's usual time between samples.
    """
    bounds = runs.trial_offsets(len(step))
    trial = runs.sample_trials()
    moves = runs.moves()
    usual_move = quantiles(moves, bounds, fewest=FEWEST_MOVES)
    leaps = _leaps(runs.time, runs.position, runs.offsets, step[runs.trial])
    jumps = np.zeros(len(leaps), bool)
    if not np.any(leaps > GLITCH * usual_move[trial]):
        return jumps, jumps
    longest = np.minimum(LONGEST, LARGEST_SHARE * np.diff(bounds)).astype(np.int64)

    def excursions(usual: Floats) -> Bools:
        of_stretches = step[runs.trial], GLITCH * usual[runs.trial], longest[runs.trial]
        return _excursions(runs.time, runs.position, leaps, runs.offsets, *of_stretches)

    # Glitches must not set the limit by which they are judged, so suspects are left out of it.
    suspects = excursions(usual_move)
    others = (moves > 0) & ~suspects & ~np.roll(suspects, 1)
    top = quantiles(np.maximum(leaps, usual_move[trial]) * others, bounds, TOP)
    glitches = excursions(top)

    # Between the glitches, what a jump cuts off is a glitch too, if it is as brief as one.
    pieces = runs.split(np.roll(glitches, 1)).keeping(~glitches)
    leaps = _leaps(pieces.time, pieces.position, pieces.offsets, step[pieces.trial])
    stayed = leaps > JUMP * top[pieces.sample_trials()]
    pieces = pieces.split(stayed)
    at_jump = np.append(stayed, False)[pieces.offsets]
    brief = (at_jump[:-1] | at_jump[1:]) & (pieces.lengths <= longest[pieces.trial])
    jumps[~glitches] = stayed
    glitches[~glitches] = np.repeat(brief, pieces.lengths)
    return glitches, jumps


@subroutine
def _leap(
    time: Floats, position: Floats, start: int, end: int, first: int, last: int, step: float
) -> float:
    """The leap from one sample to another, within the stretch from `first` to `last`.

    Across missing samples it is scaled down: a mover with a mass strays as time to the power 1.5.
    """
    elapsed = time[end] - time[start]
    unexplained = shorter = np.inf  # both are squared lengths
    for begin, finish in ((max(start - 1, first), start), (end, min(end + 1, last))):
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
    if unexplained <= shorter:
        return 0.0
    longer = max(elapsed / (step * (end - start)), 1.0)
    return (np.sqrt(unexplained) - np.sqrt(shorter)) / (longer * np.sqrt(longer))


@kernel
def _leaps(time: Floats, position: Floats, offsets: Ints, step: Floats) -> Floats:
    """The leap of the step into each sample; 0 at the start of a stretch."""
    leaps = np.zeros(len(time))
    for k in range(len(step)):
        first = offsets[k]
        last = offsets[k + 1] - 1
        if last - first > 1:  # a lone step, such as a dash of a pen, has none to be judged by
            for i in range(first, last):
                leaps[i + 1] = _leap(time, position, i, i + 1, first, last, step[k])
    return leaps


@kernel
def _excursions(
    time: Floats,
    position: Floats,
    leaps: Floats,
    offsets: Ints,
    step: Floats,
    limit: Floats,
    longest: Ints,
) -> Bools:
    """The samples between a leap away and the leap that comes back best, both over the `limit`."""
    astray = np.zeros(len(time), np.bool_)
    for k in range(len(step)):
        first = offsets[k]
        last = offsets[k + 1] - 1
        for away in range(first + 1, last):
            if leaps[away] > limit[k] and not astray[away - 1]:
                total = leaps[away]
                least = np.inf
                for back in range(away + 1, min(away + longest[k], last) + 1):
                    if leaps[back] > limit[k]:
                        total += leaps[back]
                        skipping = _leap(time, position, away - 1, back, first, last, step[k])
                        if skipping < min(least, RETURN * total):
                            least = skipping
                            astray[away:back] = True
    return astray
