"""Rests: stretches in which a fixed place predicts the samples better than movement does.

Each step has two predictions. If the mover *moves*, the step follows from its recent velocities,
by the trial's autoregression. If it *rests*, the sample lies about the mean of the rest so far.
Either may have errors of several sizes, so that the tracker's noise need not be known, and slow
movement is no rest. The Viterbi algorithm finds the likeliest sequence of these states.

The numbers here were chosen so that simulated movers that never rest (at 2 to 800 Hz, on grids,
under noise, in deep wells) show none. The stillest moments in a sticky well can still pass.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel
from workbench.trajectories.runs import Runs

LAGS = (1, 4, 16)  # the recent velocities are exponential means over so many steps
# The states' variances, as shares of that of the autoregression's errors. The quietest movement has
# an eighth of the usual error, so anything far stiller is a rest.
MOVING = np.array([1, 8, 1 / 4, 1 / 16, 1 / 64])
RESTING = np.array([1 / 2, 1 / 4, 1 / 10, 1 / 32, 1 / 128, 1 / 2048])
# A change of state costs minus the logarithm of its chance. That starts at one in 12 steps, and is
# then as often as the trial was found to change.
FIRST_CHANGES = 1 / 12
ROUNDS = 3
BLUR = np.log(3)
WHITE = -0.25  # the correlation of successive steps: halfway from a random walk's to white noise's
ALLOWANCE = 1.2  # exactly 1, and a fifth more because the quietest stretches were picked
DWARFED = 1 / 30**2  # jitter of a 30th of the movement, as an eye's is of its saccades
DECISIVE = 10.0  # a trial has rests only if they raise its log-likelihood by this much
# Filtered, drifting or rounded errors look like movement from one sample to the next. So the search
# is repeated on every fourth sample, as long as the steps between those correlate by a half.
STRIDE = 4
SMOOTH = 0.5
FEWEST_SAMPLES = 12  # three for each coefficient and for the variance


def at_rest(runs: Runs, step: Floats, grid: Floats) -> Bools:
    """Which samples are at rest, given each trial's usual step and the unit of its positions."""
    resting = np.zeros(len(runs.time), bool)
    ages = runs.ages()
    for k, (start, stop) in enumerate(pairwise(runs.trial_offsets(len(step)))):
        trial = slice(start, stop)
        resting[trial] = _search(
            runs.time[trial], runs.position[trial], ages[trial], step[k], grid[k]
        )
    return resting


def _search(
    time: Floats, position: Floats, age: Ints, step: float, grid: float, thinned: bool = False
) -> Bools:
    """A trial's samples at rest, as found at this rate or at a lower one, whichever finds more."""
    if len(time) < FEWEST_SAMPLES:
        return np.zeros(len(time), bool)
    terms = _regression_terms(time, position, age, step)
    moments = terms @ terms.T
    if moments[0, 0] == 0 or (thinned and moments[0, 1] < SMOOTH * moments[0, 0]):
        return np.full(len(time), not thinned)  # it never moves, or this rate is too low to tell
    weights = np.linalg.lstsq(moments[1:, 1:], moments[0, 1:])[0]
    steps = terms[0].reshape(position.shape)
    errors = steps - (weights @ terms[1:]).reshape(position.shape)
    still = _still_steps(position, age, steps, errors, grid)
    resting = still | np.append(still[1:], False)

    few = age % STRIDE == 0
    coarse = _search(time[few], position[few], age[few] // STRIDE, STRIDE * step, grid, True)
    # The samples that were skipped rest if those on both sides of them do.
    between = (coarse & np.append(coarse[1:], True))[np.cumsum(few) - 1]
    return max(resting, between, key=np.count_nonzero)


def _still_steps(position: Floats, age: Ints, steps: Floats, errors: Floats, grid: float) -> Bools:
    """Which steps are within a rest, given their errors as predicted for movement."""
    # Movement along a line, or in a plane in space, has that many dimensions.
    covariance = errors.T @ errors / np.sum(age > 1) + 1e-100
    dims = covariance.trace() ** 2 / np.vdot(covariance, covariance)
    variance = covariance.trace() / dims
    # At a variance of grid^2 / 2 pi a repeated position is certain, and none can be more so.
    least = grid**2 / (2 * np.pi) + 1e-300
    moving = np.where(MOVING * variance > least, MOVING * variance, max(variance, least))
    resting = np.maximum(RESTING * variance, least)

    # A stretch's first step has no prediction. As a movement it counts with a usual error.
    squared_errors = np.where(age > 1, np.einsum("ia,ia->i", errors, errors), covariance.trace())
    likeliest = partial(_likeliest, position, age, squared_errors, dims, moving)

    changes = FIRST_CHANGES * len(age)
    for _ in range(ROUNDS):
        penalty = np.log(len(age) / changes)
        cost, state = likeliest(resting, penalty)
        still = state >= 0
        if not still.any():
            return still
        changes = np.diff(still).sum()
        # One tracker has one noise, so the states that are noisier than the commonest go.
        resting = resting[np.bincount(state[still]).argmax() :]

    without_rests, _ = likeliest(resting[:0], penalty)
    if without_rests - cost < DECISIVE:
        return np.zeros_like(still)
    if _is_tracker_noise(steps[still], steps[~still], moving[-1]):
        # Noise blurs each edge of a rest over about three samples, whose chances add up.
        _, state = likeliest(resting, max(penalty - BLUR, -np.log(FIRST_CHANGES)))
        return state >= 0
    return still & ~steps.any(axis=1)


def _is_tracker_noise(jitter: Floats, movement: Floats, negligible: float) -> bool:
    """Whether steps within rests can be the tracker's, and not those of a mover held in a place.

    Noise takes back each of its steps, unless it is `negligible`. And it can be told from movement
    only where that dwarfs it, or is smooth once the noise is allowed for.
    """
    noise, noise_lagged = _covariances(jitter)
    speed, speed_lagged = _covariances(movement)
    white = noise_lagged < WHITE * noise
    smooth = speed_lagged + ALLOWANCE * noise > SMOOTH * speed
    return (white or noise < negligible) and (smooth or noise < DWARFED * speed)


def _covariances(steps: Floats) -> Floats:
    """The mean square of some steps, and their mean product with the next."""
    return np.array([np.vdot(steps, steps), np.vdot(steps[1:], steps[:-1])]) / steps.size


@kernel
def _regression_terms(time: Floats, position: Floats, age: Ints, step: float) -> Floats:
    """Each step along each axis, and under it the steps that the recent velocities would give.

    A step longer than the usual `step` is scaled down to that. A stretch's first step has no
    velocity before it, and is left at 0.
    """
    dims = position.shape[1]
    terms = np.zeros((len(LAGS) + 1, position.size))
    for row, lag in enumerate(LAGS):
        memory = 1 - 1 / lag
        for axis in range(dims):
            span = distance = 0.0  # sums over the recent steps, of which older ones count less
            for i in range(1, len(time)):
                elapsed = time[i] - time[i - 1]
                move = position[i, axis] - position[i - 1, axis]
                if age[i] > 1:
                    terms[0, i * dims + axis] = min(elapsed, step) * move / elapsed
                    terms[row + 1, i * dims + axis] = min(elapsed, step) * distance / span
                else:
                    span = distance = 0.0
                span = memory * span + elapsed
                distance = memory * distance + move
    return terms


@kernel
def _likeliest(
    position: Floats,
    age: Ints,
    moved: Floats,
    dims: float,
    moving: Floats,
    resting: Floats,
    penalty: float,
) -> tuple[float, Ints]:
    """Minus the log-likelihood of the likeliest sequence of states, and that sequence.

    `moved` has each step's squared error as a movement, and `moving` and `resting` are the states'
    variances. A step's state is an index into `resting`, or negative if it moves.
    """
    n, axes = position.shape
    variances = np.concatenate((moving, resting))
    precision = 1 / (2 * variances)
    normaliser = dims / 2 * np.log(variances)
    # For each state: the least cost of being in it now, since which step, and about what place.
    cost = np.zeros(len(variances))
    since = np.zeros(len(variances), np.int64)
    place = np.zeros((len(variances), axes))
    best = np.full(n, -1)
    best_since = np.arange(n)
    least = 0.0
    for i in range(n):
        if age[i] == 0:
            continue
        switch = least + penalty
        least = np.inf
        for state in range(len(variances)):
            if switch < cost[state] or age[i] == 1:
                cost[state] = switch
                since[state] = i
            if age[i] == 1 and state >= len(moving):
                # A rest that fills a short stretch pays for its two edges like any other.
                cost[state] += 2 * penalty
            squared = moved[i]
            if state >= len(moving):
                # The mean of m samples has an error too, which widens the variance by 1 + 1 / m.
                gain = 1 / (i - since[state] + 2)
                cost[state] += dims / 2 * gain * (1 + gain)  # nearly the logarithm of that
                squared = 0.0
                for axis in range(axes):
                    mean = place[state, axis] if since[state] < i else position[i - 1, axis]
                    error = position[i, axis] - mean
                    place[state, axis] = mean + gain * error
                    squared += (1 - gain) * error**2
            cost[state] += normaliser[state] + precision[state] * squared
            if cost[state] < least:
                least = cost[state]
                best[i] = state - len(moving)
                best_since[i] = since[state]
    while n > 0:  # back from the end, a spell in one state at a time
        start = best_since[n - 1]
        best[start:n] = best[n - 1]
        n = start
    return least, best
