"""Glitches and jumps: the tracker leaps to something else, and comes back or stays.

A step's *leap* is its least error of three predictions: that the mover stands still, goes on as in
the step before, or already moves as in the step after. A turn or a start has a small one.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel, subroutine
from workbench.trajectories.runs import Runs, quantiles

# Leaps are measured against this quantile of the trial's others, which for Gaussian steps in a
# plane is 2.9 SD. So a mover that often leaps, as an eye does, keeps its leaps.
TOP = 0.985
GLITCH = 2.0  # times that, away and back: 5.8 SD, which chance reaches once in 20 million steps
JUMP = 4.0  # times that, for a leap without a return to confirm it
RETURN = 0.25  # a path has come back if skipping the excursion leaves this share of its leaps
LONGEST = 25  # samples in an excursion
FEWEST_MOVES = 20  # with fewer, a trial does not show what is usual for it


def without_glitches(runs: Runs, step: Floats) -> tuple[Runs, Ints]:
    """The runs without glitches and cut at jumps, and how many jumps each trial has.

    `step` has each trial's usual time between samples.
    """
    bounds = runs.trial_offsets(len(step))
    usual_move = quantiles(runs.moves(), bounds, fewest=FEWEST_MOVES)

    def leaps_of(runs: Runs) -> Floats:
        return _leaps(runs.time, runs.position, runs.offsets, step[runs.trial])

    def excursions(least: Floats) -> Bools:
        limits = GLITCH * least[runs.trial]
        return _excursions(runs.time, runs.position, runs.offsets, step[runs.trial], leaps, limits)

    # Glitches must not set the limit by which they are judged, so suspects are left out of it.
    leaps = leaps_of(runs)
    suspects = excursions(usual_move)
    others = np.where(suspects | np.roll(suspects, 1), np.nan, leaps)
    top = np.maximum(usual_move, np.nan_to_num(quantiles(others, bounds, TOP)))
    if (glitches := excursions(top)).any():
        runs = runs.keeping(~glitches)
        leaps = leaps_of(runs)

    trial = runs.sample_trials()
    jumps = leaps > JUMP * top[trial]
    runs = runs.split(jumps)
    # What a jump cuts off is a glitch too, if it is as brief as one.
    beside_jump = np.append(jumps, False)[runs.offsets]
    brief = (beside_jump[:-1] | beside_jump[1:]) & (runs.lengths <= LONGEST)
    return runs.only(~brief), np.bincount(trial[jumps], minlength=len(step))


@subroutine
def _leap(
    time: Floats, position: Floats, start: int, end: int, first: int, last: int, step: float
) -> float:
    """The leap from one sample to another, within the stretch from `first` to `last`.

    It is scaled to one usual `step`: a mover with a mass strays by the time to the power 1.5.
    """
    elapsed = time[end] - time[start]
    earlier = max(start - 1, first)
    later = min(end + 1, last)
    from_before = elapsed / (time[start] - time[earlier]) if earlier < start else 0.0
    from_after = elapsed / (time[later] - time[end]) if later > end else 0.0
    still = forward = backward = 0.0
    for axis in range(position.shape[1]):
        move = position[end, axis] - position[start, axis]
        still += move**2
        forward += (move - from_before * (position[start, axis] - position[earlier, axis])) ** 2
        backward += (move - from_after * (position[later, axis] - position[end, axis])) ** 2
    longer = max(elapsed / (step * (end - start)), 1.0)
    return np.sqrt(min(still, forward, backward) / longer**3)


@kernel
def _leaps(time: Floats, position: Floats, offsets: Ints, step: Floats) -> Floats:
    """The leap of the step into each sample; 0 at the start of a stretch."""
    leaps = np.zeros(len(time))
    for k in range(len(step)):
        first = offsets[k]
        last = offsets[k + 1] - 1
        for i in range(first, last):
            leaps[i + 1] = _leap(time, position, i, i + 1, first, last, step[k])
    return leaps


@kernel
def _excursions(
    time: Floats, position: Floats, offsets: Ints, step: Floats, leaps: Floats, limit: Floats
) -> Bools:
    """The samples between a leap away and a leap back, both over their stretch's `limit`."""
    astray = np.zeros(len(time), np.bool_)
    for k in range(len(step)):
        first = offsets[k]
        last = offsets[k + 1] - 1
        for away in range(first + 1, last):
            if not leaps[away] > limit[k] or astray[away - 1]:
                continue
            total = leaps[away]
            for back in range(away + 1, min(away + LONGEST, last) + 1):
                if leaps[back] > limit[k]:
                    total += leaps[back]
                    stays = back == last or leaps[back + 1] <= limit[k]
                    skipping = _leap(time, position, away - 1, back, first, last, step[k])
                    if stays and skipping < RETURN * total:
                        astray[away:back] = True
                        break
    return astray
