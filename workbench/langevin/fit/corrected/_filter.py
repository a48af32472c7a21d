"""The Kalman filter of one axis, on any clock.

The state is the position r, the velocity v and a smooth random force eta, with

    mass dv = (force - spring (r - anchor) - friction v + eta) dt,   memory d(eta) = -eta dt + dB

for a B of unit variance over one second. Without memory, eta dt is dB itself; without mass, the
bracket is zero. The force and the anchor hold over a step, which is then solved exactly. Vectors
and matrices are tuples, which stay in registers.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import FIRST_FIT, kernel, subroutine

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]

ORDER = 11  # of the power series of a step
SERIES_REACH = 0.25  # in the system's shortest time; longer steps are halved, and doubled again
SAME_STEP = 1e-7  # steps that differ by this share differ by rounding alone


@kernel(fastmath={"contract"}, notice=FIRST_FIT)
def kalman(
    step: Floats,
    age: Ints,
    cell: Ints,
    parameters: Floats,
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

    Sample i ends a `step`, unless its `age` is 0, which starts a stretch. Its `cell` picks a row
    of `parameters`: mass, memory, spring, and the tracker's variance. `slopes` gets the change
    of the prediction if each of `columns` were added to the force.

    The force, the anchor and the columns have a first axis for two values: what was foreseen, for
    the prediction, and what is known in hindsight, for the state. With a length of 1 they agree.
    """
    width, foreseen, known = columns.shape[2], columns[0], columns[-1]
    mean, covariance = (0.0, 0.0, 0.0), _at_start(0.0, 0.0, 0.0)
    r, v, eta = np.zeros(width), np.zeros(width), np.zeros(width)
    series, summed = np.zeros((ORDER + 1, 24)), np.zeros(24)
    transition, push, noise = covariance, mean, covariance
    known_cell, known_friction, known_step, rate = -1, 0.0, 0.0, 0.0
    for i in range(len(step)):
        mass, memory = parameters[cell[i], 0], parameters[cell[i], 1]
        spring, tracker = parameters[cell[i], 2], parameters[cell[i], 3]
        if age[i] == 0:
            mean, covariance = (position[i], 0.0, 0.0), _at_start(mass, memory, tracker)
            predicted[i], variance[i] = position[i], 1.0
            for j in range(width):
                r[j] = v[j] = eta[j] = slopes[i, j] = 0.0
            continue
        if cell[i] != known_cell or friction[i] != known_friction:
            rate = _fill_series(mass, memory, spring, friction[i], series)
            known_cell, known_friction, known_step = cell[i], friction[i], 0.0
        if abs(step[i] - known_step) > SAME_STEP * known_step:
            transition, push, noise = _solve_step(series, rate, step[i], summed)
            known_step = step[i]

        free = _times(transition, mean)
        mean = _plus(free, push, force[-1, i] + spring * anchor[-1, i])
        covariance = _carried(transition, covariance, noise)
        predicted[i] = free[0] + push[0] * (force[0, i] + spring * anchor[0, i])
        variance[i] = covariance[0][0] + tracker
        if np.isnan(position[i]):
            continue
        first, precision = covariance[0], 1 / variance[i]
        gain = (first[0] * precision, first[1] * precision, first[2] * precision)
        mean = _plus(mean, gain, position[i] - mean[0])
        covariance = (
            (gain[0] * tracker, gain[1] * tracker, gain[2] * tracker),
            _plus(covariance[1], first, -gain[1]),
            _plus(covariance[2], first, -gain[2]),
        )
        for j in range(width):
            free = _times(transition, (r[j], v[j], eta[j]))
            slopes[i, j] = free[0] + push[0] * foreseen[i, j]
            moved = _plus(free, push, known[i, j])
            r[j], v[j], eta[j] = _plus(moved, gain, -moved[0])


@subroutine
def _at_start(mass: float, memory: float, tracker: float) -> Matrix:
    """The covariance given one position: the rest is as in a free mover's steady state."""
    speed = 0.5 / (mass + memory) if mass > 0 else 0.0
    shared, force = (speed, 0.5 / memory) if memory > 0 else (0.0, 0.0)
    return (tracker, 0.0, 0.0), (0.0, speed, shared), (0.0, shared, force)


@subroutine
def _fill_series(
    mass: float, memory: float, spring: float, friction: float, series: Floats
) -> float:
    """The power series of a step's transition, push and noise, and the system's fastest rate."""
    zero = (0.0, 0.0, 0.0)
    if mass == 0:
        system = (-spring / friction, 0.0, 0.0), zero, zero
        push = kick = (1 / friction, 0.0, 0.0)
        rate = spring / friction
    else:
        forgetting, felt = (1 / memory, 1 / mass) if memory > 0 else (0.0, 0.0)
        system = (0.0, 1.0, 0.0), (-spring / mass, -friction / mass, felt), (0.0, 0.0, -forgetting)
        push = (0.0, 1 / mass, 0.0)
        kick = (0.0, 0.0, forgetting) if memory > 0 else push
        rate = max(abs(friction) / mass, np.sqrt(spring / mass), forgetting)
    series[0, 0] = series[0, 4] = series[0, 8] = 1.0
    transition = system
    noise = _plus(zero, kick, kick[0]), _plus(zero, kick, kick[1]), _plus(zero, kick, kick[2])
    factor = 1.0
    for power in range(1, ORDER + 1):
        factor /= power
        flat = transition[0] + transition[1] + transition[2] + push + noise[0] + noise[1] + noise[2]
        for k in range(len(flat)):
            series[power, k] = factor * flat[k]
        transition, push = _product(system, transition), _times(system, push)
        half = _product(system, noise)
        noise = _sum(half, _transposed(half))
    return rate


@subroutine
def _solve_step(
    series: Floats, rate: float, step: float, summed: Floats
) -> tuple[Matrix, Vector, Matrix]:
    """The transition, the push of a unit force, and the noise, over one step."""
    halvings = 0
    while rate * step > SERIES_REACH:
        step, halvings = step / 2, halvings + 1
    for k in range(24):
        total = series[ORDER, k]
        for power in range(ORDER - 1, -1, -1):
            total = total * step + series[power, k]
        summed[k] = total
    transition, push = (_row(summed, 0), _row(summed, 3), _row(summed, 6)), _row(summed, 9)
    noise = _row(summed, 12), _row(summed, 15), _row(summed, 18)
    for _ in range(halvings):
        push, noise = _plus(_times(transition, push), push, 1.0), _carried(transition, noise, noise)
        transition = _product(transition, transition)
    return transition, push, noise


@subroutine
def _carried(transition: Matrix, covariance: Matrix, noise: Matrix) -> Matrix:
    """A P A' + Q, exactly symmetric."""
    a, b, c = (
        _times(covariance, transition[0]),
        _times(covariance, transition[1]),
        _times(covariance, transition[2]),
    )
    ab, ac, bc = _dot(a, transition[1]), _dot(a, transition[2]), _dot(b, transition[2])
    aa, bb, cc = _dot(a, transition[0]), _dot(b, transition[1]), _dot(c, transition[2])
    return _sum(((aa, ab, ac), (ab, bb, bc), (ac, bc, cc)), noise)


@subroutine
def _row(values: Floats, start: int) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@subroutine
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subroutine
def _plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@subroutine
def _times(a: Matrix, x: Vector) -> Vector:
    return _dot(a[0], x), _dot(a[1], x), _dot(a[2], x)


@subroutine
def _transposed(a: Matrix) -> Matrix:
    return (a[0][0], a[1][0], a[2][0]), (a[0][1], a[1][1], a[2][1]), (a[0][2], a[1][2], a[2][2])


@subroutine
def _product(a: Matrix, b: Matrix) -> Matrix:
    columns = _transposed(b)
    return _times(columns, a[0]), _times(columns, a[1]), _times(columns, a[2])


@subroutine
def _sum(a: Matrix, b: Matrix) -> Matrix:
    return _plus(a[0], b[0], 1.0), _plus(a[1], b[1], 1.0), _plus(a[2], b[2], 1.0)
