"""Glitches and jumps: the tracker leaps to something else, and comes back or stays.

`samples.diagnose` calls `glitches_and_jumps`, with the holds already taken out.

Terms:
    move: the distance from the sample before.
    leap: the part of a move that the mover cannot have made. It is the least error of three
        predictions (standing still, going on as in the move before, or as in the move after), less
        the shorter of those two neighbouring moves. So a turn, a start or a stop has none, nor has
        the double move of a device whose rate differs a little from its logger's. No leap counts
        as less than the trial's median move.
    top: a trial's `TOP` quantile of leaps, or of moves. Limits are multiples of it, so a mover that
        often leaps, as an eye does, keeps its leaps.
    excursion: the samples between a leap away and a leap back.

`quantiles(values, bounds, share)` gives each trial's quantile, by default the median, of its
positive values alone. So multiplying the values by flags leaves out those that are not flagged.

`Runs` are unbroken *stretches* of samples, end to end. `firsts`, `lengths` and `trial` have a value
for each stretch. `split(flags)` starts a new stretch at each flagged sample, and `for_samples`
repeats each trial's value for its samples.

The limits are conventions, and the manual states them under "The rules".
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_propagation

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel, subroutine
from workbench.trajectories.runs import Runs, quantiles

TOP = 0.985
GLITCH = 2.0  # times the top leap, both away and back; and times the top move, to be too fast
JUMP = 4.0  # times the top leap; it is more, since no return confirms a jump
RETURN = 0.25  # a path has come back if skipping the excursion leaves this share of its leaps
LONGEST = 25  # samples in an excursion,
LARGEST_SHARE = 1 / 8  # which is also no more than this share of its trial
SCRAP = 3  # samples; by chance, a flailing tracker seldom keeps to one place for more
FEWEST_MOVES = 20  # with fewer, a trial does not show what is usual for it


class _Path(NamedTuple):
    """`Runs` as the kernels take them, with what is usual for each trial."""

    time: Floats  # for each sample
    position: Floats  # (sample, axis)
    starts: Bools  # whether the sample starts a stretch; one more True marks the end of the last
    trial: Ints  # for each sample
    step: Floats  # for each trial, the usual seconds between samples
    longest: Ints  # for each trial, the most samples in an excursion


def glitches_and_jumps(runs: Runs, step: Floats) -> tuple[Bools, Bools]:
    """Which samples are glitches, and which are the first after a jump.

    `step` has each trial's usual seconds between samples.
    """
    bounds = runs.trial_offsets(len(step))  # trial k is the samples bounds[k]:bounds[k + 1]
    moves = runs.moves()  # NaN at the start of each unbroken stretch
    median_move = quantiles(moves, bounds, fewest=FEWEST_MOVES)
    longest = np.minimum(LONGEST, LARGEST_SHARE * np.diff(bounds)).astype(np.int64)
    starts = np.append(np.isnan(moves), True)
    path = _Path(runs.time, runs.position, starts, runs.sample_trials(), step, longest)

    def over(values: Floats, limits: Floats) -> Bools:
        """Which samples' values are over their trial's limit."""
        return values > runs.for_samples(limits)

    # Only long moves are worked out, since the leap of any other is hardly over the median move.
    lowest_limit = GLITCH * median_move
    leaps = runs.for_samples(median_move)
    _raise_leaps(path, np.flatnonzero(over(moves, lowest_limit)), leaps)

    # Glitches must not set the limit by which they are judged. So a first search with the lowest
    # limit finds suspects, and the moves into and out of those count for no top.
    suspects = _excursions(path, leaps, np.flatnonzero(over(leaps, lowest_limit)))
    trusted = (moves > 0) & ~suspects & ~np.roll(suspects, 1)
    top_leap = quantiles(leaps * trusted, bounds, TOP)
    large = over(leaps, GLITCH * top_leap)
    if not large.any():
        return large, large  # neither glitches nor jumps

    top_move = quantiles(moves * trusted, bounds, TOP)
    too_fast = over(moves, GLITCH * top_move)
    # A tremor that is sampled a few times a period leaps to and fro, but no further than it moves.
    glitches = _excursions(path, leaps, np.flatnonzero(large & over(leaps, top_move)))
    jumps = over(leaps, JUMP * top_leap) & too_fast & ~glitches & ~np.roll(glitches, 1)
    glitches |= _cut_off(runs, jumps, longest)
    return _with_scraps(runs, glitches, too_fast), jumps


def _cut_off(runs: Runs, jumps: Bools, longest: Ints) -> Bools:
    """The samples of the pieces that start or end at a jump, and are as brief as a glitch."""
    pieces = runs.split(jumps)
    at_jump = jumps[pieces.firsts]  # the piece starts at a jump,
    at_jump |= np.roll(at_jump, -1)  # or the next one does
    return np.repeat(at_jump & (pieces.lengths <= longest[pieces.trial]), pieces.lengths)


def _with_scraps(runs: Runs, glitches: Bools, too_fast: Bools) -> Bools:
    """The glitches, spread over the *scraps* beside them: a few samples between moves too fast.

    A tracker that flails hides its leaps, since each move has long ones as its neighbours.
    """
    lengths = runs.split(too_fast).lengths
    scraps = np.repeat(lengths <= SCRAP, lengths)
    return binary_propagation(glitches, mask=glitches | scraps)


@subroutine
def _leap(path: _Path, start: int, end: int) -> float:
    """The leap from one sample to a later one of the same stretch.

    Across missing samples it is scaled down. A mover with a mass has a velocity that is a random
    walk over short times, so its position strays from a straight line as time to the power 1.5.
    """
    time, position, starts, trial, step, _ = path
    elapsed = time[end] - time[start]
    # The neighbouring moves. At the end of a stretch there is none, which predicts standing still.
    before = (start if starts[start] else start - 1), start
    after = end, (end if starts[end + 1] else end + 1)
    least_error = shorter = np.inf  # both are squared lengths, as are the three sums below
    for begin, finish in (before, after):
        # Going on at the neighbour's velocity would give this multiple of the neighbour.
        multiple = elapsed / (time[finish] - time[begin]) if begin < finish else 0.0
        error_if_still = error_if_going_on = length = 0.0
        for axis in range(position.shape[1]):
            move = position[end, axis] - position[start, axis]
            neighbour = position[finish, axis] - position[begin, axis]
            error_if_still += move**2
            error_if_going_on += (move - multiple * neighbour) ** 2
            length += neighbour**2
        least_error = min(least_error, error_if_still, error_if_going_on)
        shorter = min(shorter, length)
    times_longer = max(elapsed / (step[trial[start]] * (end - start)), 1.0)
    return (np.sqrt(least_error) - np.sqrt(shorter)) / times_longer**1.5


@kernel
def _raise_leaps(path: _Path, samples: Ints, leaps: Floats) -> None:
    """Raise the `leaps` of some `samples` to the leap into each, where that is more."""
    for i in samples:
        # A stretch of one move, such as a dash of a pen, has no other to be judged by.
        if not (path.starts[i - 1] and path.starts[i + 1]):
            leaps[i] = max(_leap(path, i - 1, i), leaps[i])


@kernel
def _excursions(path: _Path, leaps: Floats, large: Ints) -> Bools:
    """Flags for the samples between a large leap away and the large leap that comes back best.

    `large` lists the samples that such leaps lead to. The best way back is the one that leaves the
    least leap once the samples between are skipped.
    """
    astray = np.zeros(leaps.size, np.bool_)
    for k, away in enumerate(large):
        last_good = away - 1
        # A leap out of an excursion that was already found starts no new one.
        if astray[last_good]:
            continue
        last = away  # the latest sample at which the path may be back
        while last - away < path.longest[path.trial[away]] and not path.starts[last + 1]:
            last += 1
        total = leaps[away]  # of the large leaps from `away` to `back`
        best = np.inf
        for back in large[k + 1 :]:
            if back > last:
                break
            total += leaps[back]
            if_skipped = max(_leap(path, last_good, back), 0.0)
            if if_skipped < min(best, RETURN * total):
                best = if_skipped
                astray[away:back] = True
    return astray
