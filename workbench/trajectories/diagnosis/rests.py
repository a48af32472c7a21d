"""Rests: stretches in which a fixed place predicts the samples better than movement does.

Each step has two predictions. If the mover *moves*, the step follows from its recent velocities,
by the trial's autoregression. If it *rests*, the sample lies about the mean of the rest so far.
Either may have errors of several sizes, so that the tracker's noise need not be known, and slow
movement is no rest. The Viterbi algorithm finds the likeliest sequence of these states.
"""

from itertools import pairwise

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel
from workbench.trajectories.runs import Runs

LAGS = (1, 3, 9)  # the recent velocities are means over so many steps
# The states' variances, as shares of that of the autoregression's errors. The moving states come
# first. The quietest has an eighth of the usual error, so anything far stiller is a rest.
MOVING_STATES = 5
VARIANCES = np.array([1, 8, 1 / 4, 1 / 16, 1 / 64, 1 / 2, 1 / 4, 1 / 10, 1 / 32, 1 / 128, 1 / 2048])
# A change of state costs minus the logarithm of its chance. That is at first one in 20 steps, and
# then as often as the trial was found to change.
FIRST_PENALTY = 3.0
# A trial has rests only if they raise its log-likelihood by this much. Slow moments of the
# benchmark's movers, which never rest, stay under it.
DECISIVE = 10.0
# Filtered or drifting errors look like movement from one sample to the next. So the search is
# repeated on every fourth sample, as long as the steps between those still correlate by a half.
STRIDE = 4
SMOOTH = 0.5
FEWEST_SAMPLES = 12  # three for each coefficient and for the variance


def at_rest(runs: Runs, step: Floats, grid: Floats) -> Bools:
    """Which samples are at rest, given each trial's usual step and the unit of its positions."""
    resting = np.zeros(len(runs.time), bool)
    ages = runs.ages()
    for k, (start, stop) in enumerate(pairwise(runs.trial_offsets(len(step)))):
        rows = np.arange(start, stop)
        stride = 1
        while len(rows) >= FEWEST_SAMPLES:
            position = runs.position.take(rows, axis=0)
            age = ages[rows] // stride
            terms = _regression_terms(runs.time[rows], position, age, stride * step[k])
            moments = terms @ terms.T
            smooth = moments[0, 1] > SMOOTH * moments[0, 0]
            if smooth or stride == 1:
                weights = np.linalg.lstsq(moments[1:, 1:], moments[0, 1:])[0]
                errors = (terms[0] - weights @ terms[1:]).reshape(position.shape)
                found = np.zeros(stop - start, bool)
                for first, last in _rests(position, age, errors, grid[k]):
                    found[rows[first] - start : rows[last] + 1 - start] = True
                if found.sum() > resting[start:stop].sum():
                    resting[start:stop] = found
            if not smooth:
                break
            rows = rows[age % STRIDE == 0]
            stride *= STRIDE
    return resting


def _rests(position: Floats, age: Ints, errors: Floats, grid: float) -> list[tuple[int, int]]:
    """The first and last sample of each of a trial's rests, from the autoregression's errors."""
    # At a variance of grid^2 / 2 pi, a repeated position is certain, and none can be more so.
    variances = np.maximum(VARIANCES * np.mean(errors**2), grid**2 / (2 * np.pi) + 1e-300)
    _, rests = _likeliest(position, age, errors, variances, FIRST_PENALTY)
    if not rests:
        return []
    penalty = np.log(len(age) / (2 * len(rests)))
    with_rests, rests = _likeliest(position, age, errors, variances, penalty)
    without, _ = _likeliest(position, age, errors, variances[:MOVING_STATES], penalty)
    return rests if without - with_rests > DECISIVE else []


@kernel
def _regression_terms(time: Floats, position: Floats, age: Ints, step: float) -> Floats:
    """Each step along each axis, and under it the steps that the recent velocities would give.

    A step longer than the usual `step` is scaled down to that. A stretch's first step has no
    velocity before it, and is left at 0.
    """
    dims = position.shape[1]
    terms = np.zeros((len(LAGS) + 1, position.size))
    for i in range(len(time)):
        if age[i] > 1:
            elapsed = time[i] - time[i - 1]
            scaled = min(elapsed, step)
            end = i
            for row, lag in enumerate((0, *LAGS)):
                start = i - min(lag + 1, age[i])
                share = scaled / (time[end] - time[start])
                for axis in range(dims):
                    terms[row, i * dims + axis] = share * (
                        position[end, axis] - position[start, axis]
                    )
                end = i - 1
    return terms


@kernel
def _likeliest(
    position: Floats, age: Ints, errors: Floats, variances: Floats, penalty: float
) -> tuple[float, list[tuple[int, int]]]:
    """Minus the log-likelihood of the likeliest sequence of states, and its rests."""
    n, dims = position.shape
    normaliser = dims / 2 * np.log(variances)
    # For each state: the least cost of being in it now, since which step, and about what place.
    cost = np.full(len(variances), np.inf)
    since = np.zeros(len(variances), np.int64)
    place = np.zeros((len(variances), dims))
    best_state = np.zeros(n, np.int64)
    best_since = np.zeros(n, np.int64)
    least = 0.0
    for i in range(n):
        if age[i] == 0:  # no step leads here
            best_since[i] = i
            continue
        switch = least + penalty
        least = np.inf
        for state in range(len(variances)):
            if switch < cost[state] or age[i] == 1:
                cost[state] = switch
                since[state] = i
            squared = 0.0
            if state < MOVING_STATES:
                for axis in range(dims):
                    squared += errors[i, axis] ** 2
            else:
                # The mean of m samples has an error too, which widens the variance by 1 + 1 / m.
                gain = 1 / (i - since[state] + 2)
                for axis in range(dims):
                    if since[state] == i:
                        place[state, axis] = position[i - 1, axis]
                    error = position[i, axis] - place[state, axis]
                    place[state, axis] += gain * error
                    squared += (1 - gain) * error**2
                cost[state] += dims / 2 * gain * (1 + gain)  # nearly -log(1 - gain)
            cost[state] += normaliser[state] + squared / (2 * variances[state])
            if cost[state] < least:
                least = cost[state]
                best_state[i] = state
                best_since[i] = since[state]
    rests = []
    last = n - 1
    while last > 0:
        if best_state[last] >= MOVING_STATES:
            rests.append((best_since[last] - 1, last))
        last = best_since[last] - 1
    return least, rests
