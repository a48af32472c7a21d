"""Rests: the samples at which a mover stands still, but for the tracker's noise.

`Diagnosis.resting` calls `at_rest`. A limit on speed would take slow movement for rest, and would
need the tracker's noise. Instead each trial gets a hidden Markov model with two kinds of state:

- In a *moving* state, a displacement follows from the recent velocities (see `autoregression`).
- In a *resting* state, a sample scatters about the mean of the rest so far.

Each kind comes in several variances, so that neither the noise nor the vigour of the movement need
be known. The Viterbi algorithm finds the likeliest sequence of states. Its rests are believed only
if they explain the trial clearly better, and if their jitter can be a tracker's noise.

Terms:
    displacement: a sample's position less that of the sample before.
    age: how many samples precede a sample in its unbroken stretch. At age 0 there is no
        displacement, and at age 1 there is no velocity to predict it from.
    still: said of a displacement in a resting state. The samples at both of its ends are at rest.
    cost: minus a log-likelihood. The *penalty* is the cost of a change of state.
    grid: the unit to which a trial's positions are rounded, or 0.

Numbers that are not derived below were chosen so that simulated movers that never rest (at 2 to
800 Hz, on grids, under noise, in deep wells) show none. The stillest moments in a sticky well can
still pass.
"""

from typing import Any, NamedTuple

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel, subroutine
from workbench.trajectories.diagnosis.autoregression import autoregression
from workbench.trajectories.runs import Runs

FEWEST_SAMPLES = 12  # three for each of the autoregression's coefficients and for its variance

# The states' variances, as shares of the variance of the autoregression's errors. The quietest
# movement has an eighth of the usual error, so anything far stiller is a rest.
MOVING = (1.0, 8.0, 1 / 4, 1 / 16, 1 / 64)
RESTING = (1 / 2, 1 / 4, 1 / 10, 1 / 32, 1 / 128, 1 / 2048)  # from the noisiest to the quietest
FIRST_RESTING = len(MOVING)  # states are numbered through both lists
STATES = FIRST_RESTING + len(RESTING)

# The penalty is minus the logarithm of the chance of a change. That starts at one in 12 samples.
# In each further round it is as often as the round before found (Viterbi training).
FIRST_PENALTY = np.log(12)
ROUNDS = 3
BLUR = np.log(3)  # noise blurs each edge of a rest over about three samples, whose chances add up
DECISIVE = 10.0  # a trial has rests only if they lower its cost by this much

# Limits on the correlation of successive displacements, which is -1/2 for white noise about a
# fixed place, 0 for a random walk and 1 for smooth movement. Both lie halfway.
WHITE = -0.25
SMOOTH = 0.5
NOISE_ALLOWANCE = 1.2  # see `_is_tracker_noise`
DWARFED = 1 / 30**2  # of squares: jitter of a 30th of the movement, as an eye's is of its saccades

STRIDE = 4  # each further search takes every fourth sample of the one before


class _Trial(NamedTuple):
    """One trial's hidden Markov model and its data."""

    position: Floats  # (sample, axis)
    age: Ints
    squared_errors: Floats  # for each sample, of the autoregression, summed over the axes
    dims: float  # the effective number of axes, which is 1 for movement along any line
    variances: Floats  # for each state, on one axis


def at_rest(runs: Runs, step: Floats, grid: Floats, thinned: bool = False) -> Bools:
    """Which samples are at rest, given each trial's usual seconds between samples and its grid.

    Tracker errors that are filtered, drifting or rounded look like movement from one sample to the
    next. So the function calls itself on `thinned` samples, and each trial takes the result of the
    rate that finds the most rest.
    """
    bounds = runs.trial_offsets(len(step))
    age = runs.ages()
    resting, searched = _search(runs.time, runs.position, age, bounds, step, grid, thinned)
    if not searched.any():
        return resting
    trial = runs.sample_trials()
    kept = (age % STRIDE == 0) & searched[trial]
    fewer = runs.keeping(kept)
    coarse = at_rest(fewer, STRIDE * step, grid, thinned=True)

    # A sample is within a coarse rest if the kept samples before and after it both rest.
    next_rests = np.roll(coarse, -1)
    next_rests[fewer.joined().lasts] = True  # a trial's last has none after it
    within = (coarse & next_rests)[np.cumsum(kept) - 1]
    gain = np.bincount(trial, np.subtract(within, resting, dtype=float), len(step))
    return np.where((searched & (gain > 0))[trial], within, resting)


@kernel
def _search(
    time: Floats,
    position: Floats,
    age: Ints,
    bounds: Ints,
    step: Floats,
    grid: Floats,
    thinned: bool,
) -> tuple[Bools, Bools]:
    """Which samples are at rest at this one rate, and which trials could be searched.

    Trial k is ``bounds[k]:bounds[k + 1]``. Once `thinned`, a trial is searched only if its movement
    is still smooth, since otherwise the rate is too low to tell movement from noise.
    """
    resting = np.zeros(time.size, np.bool_)
    searched = np.zeros(step.size, np.bool_)
    for k in range(step.size):
        rows = slice(bounds[k], bounds[k + 1])
        ages = age[rows]
        points = position[rows]
        if ages.size < FEWEST_SAMPLES:
            continue
        fit = autoregression(time[rows], points, ages, step[k])
        if np.isnan(fit.correlation):  # it never moves
            resting[rows] = not thinned
        elif not thinned or fit.correlation >= SMOOTH:
            searched[k] = True
            variances = _variances(fit.variance, grid[k])
            trial = _Trial(points, ages, fit.squared_errors, fit.dims, variances)
            for i, is_still in enumerate(_still(trial, fit.displacements), rows.start):
                if is_still:
                    resting[i - 1] = resting[i] = True
    return resting, searched


@subroutine
def _variances(usual: float, grid: float) -> Floats:
    """Each state's variance, given the `usual` variance of the autoregression's errors."""
    # At this variance the normal density at 0, times the grid, is 1: a repeated position is
    # certain, and none can be more so.
    least = grid**2 / (2 * np.pi) + 1e-300
    variances = np.empty(STATES)
    for state, share in enumerate(MOVING + RESTING):
        variance = share * usual
        if state < FIRST_RESTING and variance <= least:
            variance = usual  # movement too quiet for the grid to show would only mimic a rest
        variances[state] = max(variance, least)
    return variances


@subroutine
def _still(trial: _Trial, displacements: Floats) -> Bools:
    """Which of a trial's (sample, axis) displacements lie within a rest that can be believed."""
    n = trial.age.size
    penalty = FIRST_PENALTY
    noisiest = FIRST_RESTING  # the first resting state that is in use
    for rounds_left in range(ROUNDS - 1, -1, -1):
        found = _viterbi(trial, noisiest, penalty)
        if not found.changes and not found.still[-1]:
            return found.still  # there are no rests
        noisiest = found.commonest  # one tracker has one noise, so noisier states than that go
        if rounds_left:
            penalty = np.log(n / found.changes)

    still = found.still
    if _viterbi(trial, STATES, penalty).cost - found.cost < DECISIVE:
        still[:] = False
    elif _is_tracker_noise(displacements, still, trial.variances[FIRST_RESTING - 1]):
        return _viterbi(trial, noisiest, max(penalty - BLUR, FIRST_PENALTY)).still
    else:  # only exact repeats of a position can be trusted
        for (i, _), displacement in np.ndenumerate(displacements):
            still[i] &= displacement == 0
    return still


@subroutine
def _is_tracker_noise(displacements: Floats, still: Bools, negligible: float) -> bool:
    """Whether the `still` displacements can be a tracker's, and not a trapped mover's.

    Two things must hold. The jitter is white, or else its mean square is `negligible`. And the
    movement can be told from it, by being smooth or by dwarfing it.
    """
    noise, noise_lagged = _moments(displacements, still, True)
    movement, movement_lagged = _moments(displacements, still, False)
    white = noise_lagged < WHITE * noise
    # White noise adds `noise` to the movement's mean square, and -noise / 2 to its lagged product.
    # Without it, a correlation over 1/2 is this test with an allowance of 1. It is a fifth more,
    # because the rests are the quietest samples and so understate the noise.
    smooth = movement_lagged + NOISE_ALLOWANCE * noise > SMOOTH * movement
    return (white or noise < negligible) and (smooth or noise < DWARFED * movement)


@subroutine
def _moments(displacements: Floats, still: Bools, wanted: bool) -> tuple[float, float]:
    """The mean square and mean lag-1 product of the still displacements, or of the others."""
    square = lagged = count = 0.0
    for along_axis in displacements.T:
        previous = 0.0
        for i, displacement in enumerate(along_axis):
            if still[i] == wanted:
                square += displacement**2
                lagged += displacement * previous
                count += 1
                previous = displacement
    return square / count, lagged / count


class _Sequence(NamedTuple):
    """The likeliest sequence of a trial's states."""

    cost: float
    still: Bools  # for each sample, whether the displacement into it is in a resting state
    changes: int  # from moving to resting or back
    commonest: Any  # the resting state that has the most samples


@subroutine
def _viterbi(trial: _Trial, noisiest: int, penalty: float) -> _Sequence:
    """The likeliest sequence of the moving states, and of the resting ones from the `noisiest` on.

    All changes have one penalty, so a state is best entered from whichever is cheapest. Then it is
    enough to remember, for each sample, the cheapest state and the sample at which it was entered.
    """
    position, age, squared_errors, dims, variances = trial
    n, axes = position.shape
    # In each state, a squared error e costs `normaliser + precision * e`, as in a normal density.
    precision = 0.5 / variances
    normaliser = dims / 2 * np.log(variances)
    normaliser[FIRST_RESTING:noisiest] = np.inf  # these states are never the cheapest
    # For each state: the least cost of being in it now, and since which sample.
    cost = np.zeros(STATES)
    since = np.zeros(STATES, np.int64)
    squared = np.zeros(STATES)  # its squared error at this sample
    # For each resting state: the mean of its m samples so far, and 1 / (m + 1).
    mean = np.zeros((axes, STATES))
    gain = np.zeros(STATES)
    cheapest = np.zeros(n, np.int64)
    entered = np.zeros(n, np.int64)
    least = 0.0
    for i in range(n):
        entered[i] = i
        if age[i] == 0:
            continue
        restart = age[i] == 1  # no state lasts across a break
        entry = least + penalty
        for state in range(STATES):
            enters = restart | (entry < cost[state])
            cost[state] = entry if enters else cost[state]
            since[state] = i if enters else since[state]
            squared[state] = squared_errors[i] if state < FIRST_RESTING else 0.0

        for state in range(FIRST_RESTING, STATES):
            gain[state] = share = 1 / (i - since[state] + 2)
            # A mean has an error too, which widens the variance by 1 + 1 / m. This is nearly half
            # the logarithm of that. A rest that fills a short stretch also pays for its two edges.
            cost[state] += dims / 2 * share * (1 + share) + 2 * penalty * restart
        for axis in range(axes):
            before = position[i - 1, axis]
            now = position[i, axis]
            for state in range(FIRST_RESTING, STATES):
                centre = mean[axis, state] if since[state] < i else before
                error = now - centre
                mean[axis, state] = centre + gain[state] * error
                squared[state] += (1 - gain[state]) * error**2

        least = np.inf
        best = 0
        for state in range(STATES):
            cost[state] += normaliser[state] + precision[state] * squared[state]
            if cost[state] < least:
                least = cost[state]
                best = state
        cheapest[i] = best
        entered[i] = since[best]
    return _traced_back(least, cheapest, entered)


@subroutine
def _traced_back(cost: float, cheapest: Ints, entered: Ints) -> _Sequence:
    """Follow `_viterbi`'s notes back from the last sample, one spell in a state at a time."""
    stop = cheapest.size
    still = np.zeros(stop, np.bool_)
    samples = np.zeros(STATES, np.int64)  # in each resting state
    changes = 0
    while stop > 0:
        state = cheapest[stop - 1]
        start = entered[stop - 1]
        if state >= FIRST_RESTING:
            still[start:stop] = True
            samples[state] += stop - start
        changes += stop < still.size and still[start] != still[stop]
        stop = start
    return _Sequence(cost, still, changes, samples.argmax())
