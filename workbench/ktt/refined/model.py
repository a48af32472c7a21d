"""How the refined fit holds a run's strokes, and the compiled helpers that read them.

A run's *params* are an array (target point, column). Row 0 is only a virtual target point. Row j
also holds the stroke that leads from point j - 1 to point j; the vector between those two is the
stroke's *chord*. Time is counted in samples. Points have three axes, with z = 0 in a plane.

Vectors are tuples, because compiled code would have to allocate an array for each. A `subroutine`
is a function that Numba compiles for other compiled functions to call.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from workbench._support.compiled import subroutine
from workbench.ktt._types import Array

# The columns of params.
ROLL = 0  # a step that turns the stroke's plane about its chord; `solver.settle` resets it to 0
CENTRE = 1  # the bell's median, in samples
LOG_WIDTH = 2  # the logarithm of the bell's width in samples
TURN = 3  # theta_e - theta_s, in radians
BEND = 4  # the largest angle that the bend adds to the heading, in radians
SHAPE_1 = 5  # the profile's shapes, from 0 to 1 over their ranges
SHAPE_2 = 6
TARGET = 7  # x, y and z of the target point
NORMAL = 10  # x, y and z of the unit normal of the stroke's plane
SPLIT_GAIN = 13  # what the last attempt to split this stroke took off the cost
MERGE_LOSS = 14  # what the last attempt to merge it with the next added to the cost
COLUMNS = 15

TURN_PER_CORNER = 1.5
"""A first guess of an arc's turn, as a multiple of the angle between the chords of its halves.

For a lone arc the multiple is 2, and for a sharp corner between two straight halves the heading
changes by just that angle. This convention lies midway, and the fit corrects the guess.
"""

Vector = tuple[float, float, float]
Samples = tuple[int, int]
"""The first of some samples, and one past the last."""


class Model(NamedTuple):
    """Everything that is fixed while a run is fitted. `parameters.model` makes it."""

    # The profile's CDF, tabulated as (first shape, second shape, time since the centre in widths).
    cdf: Array
    # For each cell of that grid of shapes, the first and the last such time at which the CDF rises.
    reach: Array
    heading: Array  # the curve's h(u), at the ends and middles of its pieces, and at most 1 in size
    free: Array  # the columns that are fitted, in order. The target point's axes are the last
    # The next four have a value for each column before NORMAL.
    low: Array  # the lower bound
    high: Array  # the upper bound
    mean: Array  # the mean of the Gaussian prior
    precision: Array  # the inverse variance of that prior; 0 where there is none
    chord_precision: float  # the inverse variance of the prior on each axis of a chord
    prior_weight: float  # what one SD of a prior costs, in units of the squared error
    memory: float  # rho: errors e are whitened to e[i] - rho e[i-1]
    dim: int  # the number of axes


@subroutine
def vector(params: Array, j: int, column: int) -> Vector:
    """Row j's TARGET or NORMAL."""
    return params[j, column], params[j, column + 1], params[j, column + 2]


@subroutine
def bell(stroke: Array) -> tuple[float, float]:
    """The centre and the width of one row of params, in samples."""
    return stroke[CENTRE], math.exp(stroke[LOG_WIDTH])


@subroutine
def chord(params: Array, j: int) -> Vector:
    """The way from target point j - 1 to point j."""
    x0, y0, z0 = vector(params, j - 1, TARGET)
    x1, y1, z1 = vector(params, j, TARGET)
    return x1 - x0, y1 - y0, z1 - z0


@subroutine
def cross(a: Vector, b: Vector) -> Vector:
    """The cross product a x b."""
    ax, ay, az = a
    bx, by, bz = b
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


@subroutine
def dot(a: Vector, b: Vector) -> float:
    """The dot product."""
    ax, ay, az = a
    bx, by, bz = b
    return ax * bx + ay * by + az * bz


@subroutine
def norm(a: Vector) -> float:
    """The Euclidean length."""
    return math.sqrt(dot(a, a))


@subroutine
def plane(params: Array, j: int) -> tuple[Vector, Vector]:
    """Stroke j's chord, and the chord turned by a right angle in the stroke's plane."""
    along = chord(params, j)
    return along, cross(vector(params, j, NORMAL), along)


@subroutine
def clamp(value: Any, low: Any, high: Any) -> Any:
    """The value within its bounds; `low` if the bounds cross."""
    return max(min(value, high), low)


@subroutine
def paste(source: Array, out: Array, row: int, column: int) -> None:
    """Copy a matrix into `out`, with its first element at this row and column."""
    rows, columns = source.shape
    for i in range(rows):
        for j in range(columns):
            out[row + i, column + j] = source[i, j]


@subroutine
def add(a: Array, sign: float, b: Array, out: Array) -> Array:
    """Write a + sign b into `out` and return it. `a` and `out` may have more rows than `b`."""
    for i, value in enumerate(b.flat):
        out.flat[i] = a.flat[i] + sign * value
    return out


@subroutine
def squares(values: Array) -> float:
    """The sum of squares."""
    total = 0.0
    for value in values.flat:
        total += value**2
    return total


@subroutine
def inner(rows: Array, p: int, q: int, start: int, stop: int) -> float:
    """The dot product of rows[p, start:stop] and rows[q, start:stop].

    The index is unsigned so that Numba need not check whether it counts from the end.
    """
    total = 0.0
    for i in range(np.uint64(start), np.uint64(max(start, stop))):
        total += rows[p, i] * rows[q, i]
    return total
