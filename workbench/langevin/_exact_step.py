"""One step of a linear Langevin equation on one axis, solved exactly.

The state is the position r, the velocity v and a smooth random force eta, with

    mass dv = (force - spring r - friction v + eta) dt,      memory d(eta) = -eta dt + dB

for a B of unit variance over one second. Without memory, eta dt is dB itself; without mass, the
bracket is zero. Over a step the new state is `transition` times the old, plus `push` times the
force, plus a normal vector of covariance `noise`. All three are matrix exponentials, found by
scaling and squaring their power series. Vectors and matrices are tuples, which stay in registers.
"""

import numpy as np

from workbench._support.arrays import Floats
from workbench._support.compiled import subroutine

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]

# The series is cut where its next term is below rounding, for steps of up to SERIES_REACH times
# the system's shortest time. Longer steps are halved until they are that short.
ORDER = 11
SERIES_REACH = 0.25
ENTRIES = 24  # 9 of the transition, 3 of the push and 9 of the noise, padded for vector arithmetic


@subroutine
def fill_series(
    mass: float, memory: float, spring: float, friction: float, series: Floats
) -> float:
    """Write the coefficient of each power of the step, and return the system's fastest rate."""
    zero = (0.0, 0.0, 0.0)
    if mass == 0:
        system = (-spring / friction, 0.0, 0.0), zero, zero
        push = (1 / friction, 0.0, 0.0)
        kick = push  # where dB enters
        rate = spring / friction
    elif memory == 0:
        system = (0.0, 1.0, 0.0), (-spring / mass, -friction / mass, 0.0), zero
        push = (0.0, 1 / mass, 0.0)
        kick = push
        rate = max(abs(friction) / mass, np.sqrt(spring / mass))
    else:
        acceleration = (-spring / mass, -friction / mass, 1 / mass)
        system = (0.0, 1.0, 0.0), acceleration, (0.0, 0.0, -1 / memory)
        push = (0.0, 1 / mass, 0.0)
        kick = (0.0, 0.0, 1 / memory)
        rate = max(abs(friction) / mass, np.sqrt(spring / mass), 1 / memory)

    series[0, 0] = series[0, 4] = series[0, 8] = 1.0  # a step of no length changes nothing
    transition = system
    noise = plus(zero, kick, kick[0]), plus(zero, kick, kick[1]), plus(zero, kick, kick[2])
    factorial = 1.0
    for power in range(1, ORDER + 1):
        factorial *= power
        flat = transition[0] + transition[1] + transition[2] + push + noise[0] + noise[1] + noise[2]
        for k in range(len(flat)):
            series[power, k] = flat[k] / factorial
        transition = _product(system, transition)
        push = times(system, push)
        half = _product(system, noise)  # Lyapunov's equation: the derivative of Q is A Q + Q A'
        noise = _sum(half, _transposed(half))
    return rate


@subroutine
def solve_step(
    series: Floats, rate: float, step: float, scratch: Floats
) -> tuple[Matrix, Vector, Matrix]:
    """The transition, the push of a unit force, and the noise, over one step."""
    halvings = 0
    while rate * step > SERIES_REACH:
        step /= 2
        halvings += 1
    for k in range(ENTRIES):
        total = series[ORDER, k]
        for power in range(ORDER - 1, -1, -1):
            total = total * step + series[power, k]
        scratch[k] = total
    transition = _vector(scratch, 0), _vector(scratch, 3), _vector(scratch, 6)
    push = _vector(scratch, 9)
    noise = _vector(scratch, 12), _vector(scratch, 15), _vector(scratch, 18)
    for _ in range(halvings):
        push = plus(times(transition, push), push, 1.0)
        noise = carried(transition, noise, noise)
        transition = _product(transition, transition)
    return transition, push, noise


@subroutine
def carried(transition: Matrix, covariance: Matrix, noise: Matrix) -> Matrix:
    """A covariance P one step later: A P A' + Q, exactly symmetric."""
    a = times(covariance, transition[0])
    b = times(covariance, transition[1])
    c = times(covariance, transition[2])
    first = times(transition, a)
    across = _dot(b, transition[2])
    second = first[1], _dot(b, transition[1]), across
    third = first[2], across, _dot(c, transition[2])
    return _sum((first, second, third), noise)


@subroutine
def plus(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@subroutine
def times(matrix: Matrix, x: Vector) -> Vector:
    """The product of a matrix and a vector."""
    return _dot(matrix[0], x), _dot(matrix[1], x), _dot(matrix[2], x)


@subroutine
def _vector(values: Floats, start: int) -> Vector:
    """Three successive values, from `start` on."""
    return values[start], values[start + 1], values[start + 2]


@subroutine
def _dot(a: Vector, b: Vector) -> float:
    """The dot product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subroutine
def _transposed(a: Matrix) -> Matrix:
    """The transpose of a matrix, which is a tuple of its rows."""
    return (a[0][0], a[1][0], a[2][0]), (a[0][1], a[1][1], a[2][1]), (a[0][2], a[1][2], a[2][2])


@subroutine
def _product(a: Matrix, b: Matrix) -> Matrix:
    """The matrix product a b."""
    columns = _transposed(b)
    return times(columns, a[0]), times(columns, a[1]), times(columns, a[2])


@subroutine
def _sum(a: Matrix, b: Matrix) -> Matrix:
    """The matrix sum a + b."""
    return plus(a[0], b[0], 1.0), plus(a[1], b[1], 1.0), plus(a[2], b[2], 1.0)
