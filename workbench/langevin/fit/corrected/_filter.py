"""The Kalman filter of one axis, on any clock.

Its state and its equation are those of `_exact_step`, with the spring tied to an anchor. The force
and the anchor hold over a step. The random force has unit variance, so the variances that the
filter takes and gives are shares of the real one's.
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
    """Predict each position from those before it. A NaN is predicted and not observed.

    Sample i ends a `step`, unless its `age` is 0, which starts a stretch. Its `mover` picks a row
    of `settings`: mass, memory, spring, and the tracker's variance. `slopes` gets the change
    of the prediction if each of `columns` were added to the force.

    The force, the anchor and the columns have a first axis for two values: what was foreseen, for
    the prediction, and what is known in hindsight, for the state. With a length of 1 they agree.
    """
    width = columns.shape[2]
    foreseen = columns[0]
    known = columns[-1]
    # How the state's mean would change with each column.
    r = np.zeros(width)
    v = np.zeros(width)
    eta = np.zeros(width)

    # A step is solved anew only when its mover, friction or length differs from the last one's.
    series = np.zeros((ORDER + 1, ENTRIES))
    scratch = np.zeros(ENTRIES)
    solved_mover = -1
    solved_friction = solved_step = rate = 0.0
    mean = push = (0.0, 0.0, 0.0)
    covariance = transition = noise = (mean, mean, mean)

    for i in range(len(step)):
        mass = settings[mover[i], 0]
        memory = settings[mover[i], 1]
        spring = settings[mover[i], 2]
        tracker = settings[mover[i], 3]
        if age[i] == 0:
            mean = (position[i], 0.0, 0.0)
            covariance = _at_start(mass, memory, tracker)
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

        coasted = times(transition, mean)
        mean = plus(coasted, push, force[-1, i] + spring * anchor[-1, i])
        covariance = carried(transition, covariance, noise)
        predicted[i] = coasted[0] + push[0] * (force[0, i] + spring * anchor[0, i])
        variance[i] = covariance[0][0] + tracker
        if np.isnan(position[i]):
            continue

        with_position = covariance[0]
        gain = plus((0.0, 0.0, 0.0), with_position, 1 / variance[i])
        mean = plus(mean, gain, position[i] - mean[0])
        covariance = (
            plus((0.0, 0.0, 0.0), gain, tracker),
            plus(covariance[1], with_position, -gain[1]),
            plus(covariance[2], with_position, -gain[2]),
        )
        for j in range(width):
            coasted = times(transition, (r[j], v[j], eta[j]))
            slopes[i, j] = coasted[0] + push[0] * foreseen[i, j]
            moved = plus(coasted, push, known[i, j])
            r[j], v[j], eta[j] = plus(moved, gain, -moved[0])


@subroutine
def _at_start(mass: float, memory: float, tracker: float) -> Matrix:
    """The covariance given one position: the rest is as in a free mover's steady state."""
    velocity = 0.5 / (mass + memory) if mass > 0 else 0.0
    if memory == 0:
        return (tracker, 0.0, 0.0), (0.0, velocity, 0.0), (0.0, 0.0, 0.0)
    return (tracker, 0.0, 0.0), (0.0, velocity, velocity), (0.0, velocity, 0.5 / memory)
