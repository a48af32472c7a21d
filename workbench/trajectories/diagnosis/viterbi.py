"""The hidden Markov model of moving and resting, and its likeliest sequence of states.

`rests` calls this for each trial. A state belongs to a *displacement*, which is a sample's position
less that of the sample before. Errors are normal, and the states differ in what they predict:

- In a *moving* state the displacement is the one that the trial's `autoregression` predicts.
- In a *resting* state the sample lies at the mean of the rest so far. The displacement is *still*.

Each kind comes in several variances, so that neither the tracker's noise nor the vigour of the
movement need be known. A *cost* is minus a log-likelihood, and the *penalty* is the cost of any
change of state.
"""

from typing import Any, NamedTuple

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import subroutine

# The states' variances, as shares of the variance of the autoregression's errors. The quietest
# movement has an eighth of the usual error, so anything far stiller is a rest.
MOVING = (1.0, 8.0, 1 / 4, 1 / 16, 1 / 64)
RESTING = (1 / 2, 1 / 4, 1 / 10, 1 / 32, 1 / 128, 1 / 2048)  # from the noisiest to the quietest
FIRST_RESTING = len(MOVING)  # states are numbered through both lists
STATES = FIRST_RESTING + len(RESTING)


class TrialModel(NamedTuple):
    """One trial's hidden Markov model and its data."""

    position: Floats  # (sample, axis)
    age: Ints  # for each sample, how many precede it in its unbroken stretch
    squared_errors: Floats  # for each sample, of the autoregression, summed over the axes
    dims: float  # the effective number of axes, which is 1 for movement along any line
    variances: Floats  # for each state, on one axis


@subroutine
def state_variances(usual: float, grid: float) -> Floats:
    """Each state's variance, given the `usual` variance of the autoregression's errors.

    `grid` is the unit to which the positions are rounded, or 0.
    """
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


class Likeliest(NamedTuple):
    """The likeliest sequence of a trial's states."""

    cost: float
    still: Bools  # for each sample, whether the displacement into it is in a resting state
    changes: int  # from moving to resting or back
    commonest: Any  # the resting state that has the most samples


@subroutine
def viterbi(trial: TrialModel, noisiest: int, penalty: float) -> Likeliest:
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
    # For each sample: the cheapest state there, and the sample at which that state was entered.
    cheapest = np.zeros(n, np.int64)
    entered = np.zeros(n, np.int64)
    least = 0.0  # the cost of the cheapest state at the sample before
    for i in range(n):
        entered[i] = i
        if age[i] == 0:  # it has no displacement, and is left as moving
            continue
        restart = age[i] == 1  # no state lasts across a break
        entry = least + penalty
        # Stay in each state, or enter it afresh if that is cheaper.
        for state in range(STATES):
            enters = restart | (entry < cost[state])
            cost[state] = entry if enters else cost[state]
            since[state] = i if enters else since[state]
            squared[state] = squared_errors[i] if state < FIRST_RESTING else 0.0

        for state in range(FIRST_RESTING, STATES):
            # The rest so far is the m samples from since - 1 to i - 1, so this is 1 / (m + 1).
            gain[state] = share = 1 / (i - since[state] + 2)
            # Their mean has an error too, which widens the variance by 1 + 1 / m = 1 / (1 - gain).
            # That costs dims / 2 times its logarithm, for which gain (1 + gain) stands in: 0.75 for
            # 0.69 at m = 1, and nearer after. A rest that opens a stretch is charged for two edges
            # at once, so that one which fills a short stretch pays as any other does.
            cost[state] += dims / 2 * share * (1 + share) + 2 * penalty * restart
        # Set the sample against each rest's mean, and take it into that mean. A new rest's mean is
        # the sample before. The squared error is divided by the same widening of the variance.
        for axis in range(axes):
            before = position[i - 1, axis]
            now = position[i, axis]
            for state in range(FIRST_RESTING, STATES):
                centre = mean[axis, state] if since[state] < i else before
                error = now - centre
                mean[axis, state] = centre + gain[state] * error
                squared[state] += (1 - gain[state]) * error**2

        # Pay for the errors, and note the cheapest state.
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
def _traced_back(cost: float, cheapest: Ints, entered: Ints) -> Likeliest:
    """Follow `viterbi`'s notes back from the last sample, one spell in a state at a time."""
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
    return Likeliest(cost, still, changes, samples.argmax())
