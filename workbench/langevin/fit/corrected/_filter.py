"""The Kalman filter of one axis, on any clock.

Its state is the position r, the velocity v and the smooth random force eta, which obey

    mass dv = (force - spring (r - anchor) - friction v + eta) dt,    memory d(eta) = -eta dt + dB

The force and the *anchor* hold over a step. The Brownian motion B has unit variance, so the
variances that the filter takes and gives are shares of the real one's. A *stretch* is a series of
samples without a break, and a *mover* is one set of parameters.

`_exact_step` solves one step. `fill_series` writes the power series of the solution in the step's
length, and returns the equation's fastest `rate`. `solve_step` sums that series for one length. The
new state is then `transition` times the old, plus `push` times (force + spring anchor), plus a
normal error of covariance `noise`. Vectors and matrices are tuples of three, for speed:

- `plus(a, b, c)` is a + c b, so `plus(zero, b, c)` is c b.
- `times(A, x)` is A x.
- `carried(A, P, Q)` is A P A' + Q.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import FIRST_FIT, kernel, subroutine
from workbench.langevin._exact_step import (
    ENTRIES,
    ORDER,
    Matrix,
    carried,
    fill_series,
    plus,
    solve_step,
    times,
)

SAME_STEP = 1e-7  # steps that differ by this share differ by rounding alone
# On an even clock the filter's variance soon stops changing (its steady state), and need not be
# worked out again. This relative change is far below what a numerical derivative can see.
STEADY = 1e-12


@kernel(fastmath={"contract"}, notice=FIRST_FIT)
def kalman(
    step: Floats,
    age: Ints,
    mover: Ints,
    settings: Floats,
    friction: Floats,
    force: Floats,
    anchor: Floats,
    position: Floats,
    columns: Floats,
    predicted: Floats,
    variance: Floats,
    slopes: Floats,
) -> None:
    """Predict each position from those before it, into `predicted`, `variance` and `slopes`.

    Args:
        step: (sample,): the seconds since the sample before.
        age: (sample,): how many samples precede it in its stretch. At 0 the filter starts again.
        mover: (sample,): its row of `settings`.
        settings: (mover, 4): the mass, the force's memory, the spring and the tracker's variance.
        friction: (sample,): that during the step.
        force: (view, sample). View 0 is what was foreseen before the step, and serves the
            prediction. The last view is what is known in hindsight, and serves the state.
        anchor: (view, sample): where the spring is tied.
        position: (sample,). A NaN is predicted, and not observed.
        columns: (view, sample, column): further forces, at a strength of 0.
        predicted: (sample,): gets the predictions.
        variance: (sample,): gets the variances of their errors.
        slopes: (sample, column): gets the predictions' derivatives by those strengths.
    """
    width = columns.shape[2]
    foreseen = columns[0]
    known = columns[-1]
    # The derivatives of the state's mean (position, velocity, random force) by each strength.
    # The filter is linear, so they follow the mean's own recursion.
    r = np.zeros(width)
    v = np.zeros(width)
    eta = np.zeros(width)

    # A step is solved anew only when its mover, friction or length differs from the last one's.
    series = np.zeros((ORDER + 1, ENTRIES))
    scratch = np.zeros(ENTRIES)
    solved_mover = -1
    solved_friction = solved_step = rate = 0.0
    mass = memory = spring = tracker = error_variance = 0.0
    mean = push = gain = zero = (0.0, 0.0, 0.0)
    covariance = transition = noise = (zero, zero, zero)
    is_steady = False

    for i in range(len(step)):
        if age[i] == 0:  # a stretch has one mover
            mass = settings[mover[i], 0]
            memory = settings[mover[i], 1]
            spring = settings[mover[i], 2]
            tracker = settings[mover[i], 3]
            mean = (position[i], 0.0, 0.0)
            covariance = _at_start(mass, memory, tracker)
            is_steady = False
            error_variance = 0.0
            predicted[i] = position[i]
            variance[i] = 1.0
            for j in range(width):
                r[j] = v[j] = eta[j] = slopes[i, j] = 0.0
            continue
        if mover[i] != solved_mover or friction[i] != solved_friction:
            rate = fill_series(mass, memory, spring, friction[i], series)
            solved_mover = mover[i]
            solved_friction = friction[i]
            solved_step = 0.0
        if abs(step[i] - solved_step) > SAME_STEP * solved_step:
            transition, push, noise = solve_step(series, rate, step[i], scratch)
            solved_step = step[i]
            is_steady = False

        # The covariance and the Kalman gain do not depend on the positions.
        is_lost = np.isnan(position[i])
        if is_lost or not is_steady:
            covariance = carried(transition, covariance, noise)
            with_position = covariance[0]
            last_variance = error_variance
            error_variance = with_position[0] + tracker
            gain = plus(zero, with_position, 1 / error_variance)
            is_steady = not is_lost and abs(error_variance - last_variance) < STEADY * last_variance
            if not is_lost:
                # The update P - gain P[0]. Its first row is P[0] (1 - gain[0]), which equals the
                # gain times the tracker's variance, and in that form loses no digits.
                covariance = (
                    plus(zero, gain, tracker),
                    plus(covariance[1], with_position, -gain[1]),
                    plus(covariance[2], with_position, -gain[2]),
                )

        coasted = times(transition, mean)  # where the state would go without the force
        mean = plus(coasted, push, force[-1, i] + spring * anchor[-1, i])
        predicted[i] = coasted[0] + push[0] * (force[0, i] + spring * anchor[0, i])
        variance[i] = error_variance
        if is_lost:
            continue
        mean = plus(mean, gain, position[i] - mean[0])
        # The same for each derivative. That of the recorded position is 0, so that of the error of
        # prediction is -moved[0].
        for j in range(width):
            coasted = times(transition, (r[j], v[j], eta[j]))
            slopes[i, j] = coasted[0] + push[0] * foreseen[i, j]
            moved = plus(coasted, push, known[i, j])
            r[j], v[j], eta[j] = plus(moved, gain, -moved[0])


@subroutine
def _at_start(mass: float, memory: float, tracker: float) -> Matrix:
    """The covariance given one position: the rest is as in a free mover's steady state.

    There eta has the variance 1 / (2 memory). The variance of v, and its covariance with eta, are
    both 1 / (2 (mass + memory)).
    """
    velocity = 0.5 / (mass + memory) if mass > 0 else 0.0
    if memory == 0:
        return (tracker, 0.0, 0.0), (0.0, velocity, 0.0), (0.0, 0.0, 0.0)
    return (tracker, 0.0, 0.0), (0.0, velocity, velocity), (0.0, velocity, 0.5 / memory)
