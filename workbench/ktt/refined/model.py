"""The path of a run's strokes, and its derivatives.

A run's *params* have a row for each virtual target point. Row 0 is only a point; row j also holds
the stroke that leads to its point. Time is counted in samples. With the chord d = tp[j] - tp[j-1],
the normal n of the stroke's plane and the profile's CDF F, stroke j adds

    d Re g(F(t)) + (n x d) Im g(F(t)),

where g(u) is the curve in the complex plane, moved and scaled to run from 0 to 1.

Paths are *whitened*: r[i] - memory r[i-1]. One sum of squares then weighs the errors of
position and of velocity together. They are flat: the axes of one sample, then those of the next.

No kernel here uses fastmath: with it, freshly compiled and cached code round differently. Nor do
they use `np.zeros`, `copy` or arithmetic on whole arrays, which are slow to compile.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.primitives.profiles import MAX_REACH, NODES_PER_WIDTH

# The columns of params. ROLL turns a stroke's plane about its chord; it is a step, and stays 0.
ROLL, CENTRE, LOG_WIDTH, TURN, BEND, SHAPE_1, SHAPE_2 = range(7)
OWN = 7
TARGET, NORMAL = 7, 10
SPLIT_GAIN, MERGE_LOSS = 13, 14  # what the search last saw here
COLUMNS = 15

PIECES = 12
G, G_BY_TURN, G_BY_BEND = range(3)

Vector = tuple[float, float, float]


class Model(NamedTuple):
    """Everything that is fixed while a run is fitted."""

    cdf: Array  # the profile, from `Profile.lookup`
    reach: Array
    heading: Array  # the curve's h(u) at 2 PIECES + 1 points
    free: Array  # which of a stroke's OWN columns are fitted
    low: Array  # their bounds
    high: Array
    usual: Array  # the prior's means
    stiffness: Array  # its inverse variances; the last is that of the chords
    prior: float  # and its weight against the squared error
    memory: float
    dim: int


@subroutine
def vector(params: Array, j: int, column: int) -> Vector:
    return params[j, column], params[j, column + 1], params[j, column + 2]


@subroutine
def chord(params: Array, j: int) -> Vector:
    a, b = vector(params, j - 1, TARGET), vector(params, j, TARGET)
    return b[0] - a[0], b[1] - a[1], b[2] - a[2]


@subroutine
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@subroutine
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subroutine
def clear(path: Array, start: int, stop: int) -> None:
    for i in range(start, stop):
        path[i] = 0


@subroutine
def copy_rows(source: Array, start: int, stop: int, out: Array, at: int) -> None:
    for j in range(stop - start):
        for c in range(COLUMNS):
            out[at + j, c] = source[start + j, c]


@subroutine
def add(a: Array, sign: float, b: Array, out: Array) -> None:
    """a + sign b, as far as b goes."""
    for i in range(len(b)):
        out[i] = a[i] + sign * b[i]


@subroutine
def cell(position: float, nodes: int) -> tuple[int, float]:
    """The grid cell that holds `position`, and how far into it that lies."""
    index = max(min(int(position), nodes - 2), 0)
    return index, position - index


@subroutine
def spans(params: Array, reach: Array, first: int, samples: int) -> Array:
    """For each stroke: its first moving sample, one past its last, and where its trace is kept.

    Samples are counted from `first`, and stay within `samples`. The first row and an extra last
    one are the empty spans at either end.
    """
    out = np.empty((len(params) + 1, 3), np.int64)
    out[0, 0] = out[0, 1] = out[1, 2] = 0
    out[len(params), 0] = out[len(params), 1] = samples
    for j in range(1, len(params)):
        a, _ = cell(params[j, SHAPE_1] * (reach.shape[0] - 1), reach.shape[0])
        b, _ = cell(params[j, SHAPE_2] * (reach.shape[1] - 1), reach.shape[1])
        early = late = 0.0
        for corner in range(4):
            early = min(early, reach[a + corner // 2, b + corner % 2, 0])
            late = max(late, reach[a + corner // 2, b + corner % 2, 1])
        centre, width = params[j, CENTRE] - first, math.exp(params[j, LOG_WIDTH])
        out[j, 0] = max(min(int(centre + early * width + 1), samples), 0)
        out[j, 1] = max(min(int(centre + late * width + 3), samples), out[j, 0])
        out[j + 1, 2] = out[j, 2] + out[j, 1] - out[j, 0]
    return out


@subroutine
def curve_knots(turn: float, bend: float, heading: Array) -> Array:
    """g and its derivatives by turn and bend where the curve's pieces meet; then their slopes."""
    knots = np.empty((PIECES + 1, 6), np.complex128)
    for k in range(6):
        knots[0, k] = 1.0 if k == 3 else 0.0
    for i in range(1, PIECES + 1):  # Simpson's rule, up to a factor that cancels below
        u1, u2, h1, h2 = (i - 0.5) / PIECES, i / PIECES, heading[2 * i - 1], heading[2 * i]
        half, whole = turn * u1 + bend * h1, turn * u2 + bend * h2
        middle = complex(4 * math.cos(half), 4 * math.sin(half))
        end = complex(math.cos(whole), math.sin(whole))
        knots[i, 3], knots[i, 4], knots[i, 5] = end, complex(0, u2) * end, complex(0, h2) * end
        for k, factor in enumerate((1 + 0j, complex(0, u1), complex(0, h1))):
            knots[i, k] = knots[i - 1, k] + knots[i - 1, k + 3] + factor * middle + knots[i, k + 3]
    end, by_turn, by_bend = knots[PIECES, 0], knots[PIECES, 1], knots[PIECES, 2]
    scale = times(1 / (end.real**2 + end.imag**2), end.conjugate())
    for i in range(PIECES + 1):  # divide by the end, with the quotient rule
        for k, factor in ((0, scale), (3, times(6.0, scale))):
            g = knots[i, k] * scale
            knots[i, k + 1] = (knots[i, k + 1] - g * by_turn) * factor
            knots[i, k + 2] = (knots[i, k + 2] - g * by_bend) * factor
            knots[i, k] *= factor
    return knots


@subroutine
def between(knots: Array, i: int, r: float, k: int) -> tuple[complex, complex]:
    """Column k of the knots at the share r of piece i, by Hermite's cubic, and its slope there."""
    step, slope = knots[i + 1, k] - knots[i, k], knots[i, k + 3]
    cubic = slope + knots[i + 1, k + 3] - step - step
    square = step - slope - cubic
    value = knots[i, k] + times(r, slope + times(r, square + times(r, cubic)))
    return value, slope + times(r, square + square + times(3 * r, cubic))


@subroutine
def progress(
    cdf: Array, a: int, s: float, b: int, t: float, z: float
) -> tuple[float, float, float, float]:
    """F at z widths from the centre, and its derivatives by z and by the two shapes.

    The shapes lie at the shares s and t of the table's cell (a, b).
    """
    i, r = cell(min(max(z + MAX_REACH, 0.0), 2.0 * MAX_REACH) * NODES_PER_WIDTH, cdf.shape[2])
    d00, d01 = cdf[a, b, i + 1] - cdf[a, b, i], cdf[a, b + 1, i + 1] - cdf[a, b + 1, i]
    d10 = cdf[a + 1, b, i + 1] - cdf[a + 1, b, i]
    d11 = cdf[a + 1, b + 1, i + 1] - cdf[a + 1, b + 1, i]
    f00, f01 = cdf[a, b, i] + r * d00, cdf[a, b + 1, i] + r * d01
    f10, f11 = cdf[a + 1, b, i] + r * d10, cdf[a + 1, b + 1, i] + r * d11
    f0, f1 = f00 + t * (f01 - f00), f10 + t * (f11 - f10)
    by_z = (1 - s) * (d00 + t * (d01 - d00)) + s * (d10 + t * (d11 - d10))
    by_second = (1 - s) * (f01 - f00) + s * (f11 - f10)
    return (
        f0 + s * (f1 - f0),
        by_z * NODES_PER_WIDTH,
        (f1 - f0) * (cdf.shape[0] - 1),
        by_second * (cdf.shape[1] - 1),
    )


@subroutine
def times(x: float, z: complex) -> complex:
    """x z, without the full complex product that `*` would compile to."""
    return complex(x * z.real, x * z.imag)


@subroutine
def trace(stroke: Array, cdf: Array, knots: Array, start: int, out: Array) -> None:
    """Fill in g(F(t)) from sample `start` on, in column ROLL, and its derivatives in the rest."""
    a, s = cell(stroke[SHAPE_1] * (cdf.shape[0] - 1), cdf.shape[0])
    b, t = cell(stroke[SHAPE_2] * (cdf.shape[1] - 1), cdf.shape[1])
    rate = math.exp(-stroke[LOG_WIDTH])
    for i in range(len(out)):
        z = (start + i - stroke[CENTRE]) * rate
        done, by_z, by_first, by_second = progress(cdf, a, s, b, t, z)
        k, r = cell(done * PIECES, PIECES + 1)
        out[i, ROLL], slope = between(knots, k, r, G)
        by_u = times(1.0 * PIECES, slope)
        out[i, CENTRE] = times(-by_z * rate, by_u)
        out[i, LOG_WIDTH] = times(-by_z * z, by_u)
        out[i, TURN] = between(knots, k, r, G_BY_TURN)[0]
        out[i, BEND] = between(knots, k, r, G_BY_BEND)[0]
        out[i, SHAPE_1] = times(by_first, by_u)
        out[i, SHAPE_2] = times(by_second, by_u)


@subroutine
def whiten(traces: Array, memory: float, under_way: bool) -> None:
    """Whiten in place. Before its first sample a trace is 0, unless the stroke is `under_way`."""
    for i in range(len(traces) - 1, -1 if under_way else 0, -1):
        for column in range(OWN):
            traces[i, column] -= times(memory, traces[max(i - 1, 0), column])


@subroutine
def add_trace(
    trace: Array, column: int, along: Vector, across: Vector, start: int, dim: int, path: Array
) -> None:
    """Add a column of a trace to a path from sample `start` on, with these axes for its plane."""
    for axis in range(dim):
        x, y = along[axis], across[axis]
        for i in range(len(trace)):
            at = np.uint64((start + i) * dim + axis)
            path[at] += x * trace[i, column].real + y * trace[i, column].imag


@subroutine
def render(params: Array, model: Model, first: int, samples: int) -> tuple[Array, Array, Array]:
    """The whitened path from sample `first` on, with each stroke's span and whitened trace."""
    where, dim = spans(params, model.reach, first, samples), model.dim
    traces = np.empty((where[len(params), 2], OWN), np.complex128)
    path = np.empty(samples * dim)
    clear(path, 0, len(path))
    for j in range(len(params)):  # finished strokes add their chords, by a running sum
        step = chord(params, j) if j else vector(params, j, TARGET)
        for axis in range(dim if where[j, 1] < samples else 0):
            path[where[j, 1] * dim + axis] += (1 - model.memory) * step[axis]
    for i in range(dim, len(path)):
        path[i] += path[i - dim]
    for j in range(1, len(params)):
        start, own = where[j, 0], traces[where[j, 2] : where[j + 1, 2]]
        knots = curve_knots(params[j, TURN], params[j, BEND], model.heading)
        trace(params[j], model.cdf, knots, first + start, own)
        whiten(own, model.memory, start == 0)
        along = chord(params, j)
        add_trace(own, ROLL, along, cross(vector(params, j, NORMAL), along), start, dim, path)
    return path, where, traces


@kernel
def whitened_path(params: Array, model: Model, samples: int) -> Array:
    return render(params, model, 0, samples)[0]
