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
from typing import Any, NamedTuple

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.primitives.profiles import MAX_REACH, NODES_PER_WIDTH

# The columns of params. ROLL turns a stroke's plane about its chord; it is a step, and stays 0.
ROLL, CENTRE, LOG_WIDTH, TURN, BEND, SHAPE_1, SHAPE_2 = range(7)
FITTED = 7  # so many columns, the ones above, can be fitted
TARGET = 7  # x, y and z
NORMAL = 10  # likewise
SPLIT_GAIN = 13  # what the search last saw here
MERGE_LOSS = 14
COLUMNS = 15

PIECES = 12  # a curve is cubic on so many pieces, which is exact to 1e-4 of its length
G, G_BY_TURN, G_BY_BEND = range(3)  # the columns of a curve's knots
SLOPE = 3  # and so many columns on, the slope of each
START, STOP, TRACE = range(3)  # the columns of `spans`
TURN_PER_CORNER = 1.5
"""An arc turns by about this many times the angle between the chords of its bell's two halves."""

Vector = tuple[float, float, float]


class Model(NamedTuple):
    """Everything that is fixed while a run is fitted."""

    cdf: Array  # the profile, from `Profile.lookup`
    reach: Array
    heading: Array  # the curve's h(u) at 2 PIECES + 1 points
    free: Array  # which of a stroke's FITTED columns are fitted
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
    """The way from target point j - 1 to point j."""
    x0, y0, z0 = vector(params, j - 1, TARGET)
    x1, y1, z1 = vector(params, j, TARGET)
    return x1 - x0, y1 - y0, z1 - z0


@subroutine
def cross(a: Vector, b: Vector) -> Vector:
    ax, ay, az = a
    bx, by, bz = b
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


@subroutine
def dot(a: Vector, b: Vector) -> float:
    ax, ay, az = a
    bx, by, bz = b
    return ax * bx + ay * by + az * bz


@subroutine
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@subroutine
def plane(params: Array, j: int) -> tuple[Vector, Vector]:
    """Stroke j's chord, and that turned by a right angle in its plane."""
    along = chord(params, j)
    return along, cross(vector(params, j, NORMAL), along)


@subroutine
def clamp(value: Any, low: Any, high: Any) -> Any:
    """The value within its bounds; `low` if those cross."""
    return max(min(value, high), low)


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
    index = clamp(int(position), 0, nodes - 2)
    return index, position - index


@subroutine
def shape_cells(stroke: Array, table: Array) -> tuple[int, float, int, float]:
    """The `cell` of each of a stroke's two shapes, in a table of `Profile.lookup`."""
    rows, columns, _ = table.shape
    return cell(stroke[SHAPE_1] * (rows - 1), rows) + cell(stroke[SHAPE_2] * (columns - 1), columns)


@subroutine
def spans(params: Array, reach: Array, first: int, samples: int) -> Array:
    """For each stroke: its first moving sample, one past its last, and where its trace is kept.

    Samples are counted from `first`, and stay within `samples`. The first row and an extra last
    one are the empty spans at either end.
    """
    out = np.empty((len(params) + 1, 3), np.int64)
    out[0, START] = out[0, STOP] = out[1, TRACE] = kept = 0
    out[-1, START] = out[-1, STOP] = samples
    for j in range(1, len(params)):
        stroke = params[j]
        a, _, b, _ = shape_cells(stroke, reach)
        centre = stroke[CENTRE] - first
        width = math.exp(stroke[LOG_WIDTH])
        # A whitened trace lasts a sample longer than the stroke, and one more allows for rounding.
        out[j, START] = start = clamp(int(centre + reach[a, b, 0] * width + 1), 0, samples)
        out[j, STOP] = stop = clamp(int(centre + reach[a, b, 1] * width + 3), start, samples)
        kept += stop - start
        out[j + 1, TRACE] = kept
    return out


@subroutine
def trace_of(traces: Array, where: Array, j: int) -> Array:
    """Stroke j's part of the `traces`, by the `spans`."""
    return traces[where[j, TRACE] : where[j + 1, TRACE]]


@subroutine
def curve_knots(turn: float, bend: float, heading: Array) -> Array:
    """g and its derivatives by turn and bend where the curve's pieces meet; then their slopes.

    The slopes are by the piece, and the curve's own is exp(i (turn u + bend h(u))).
    """
    knots = np.empty((PIECES + 1, 2 * SLOPE), np.complex128)
    for k in range(2 * SLOPE):
        knots[0, k] = k == SLOPE
    for i in range(1, PIECES + 1):  # Simpson's rule, up to a factor of 6 that cancels below
        middle = slopes(turn, bend, (i - 0.5) / PIECES, heading[2 * i - 1])
        end = slopes(turn, bend, i / PIECES, heading[2 * i])
        for k in range(SLOPE):
            knots[i, k + SLOPE] = end[k]
            knots[i, k] = knots[i - 1, k] + knots[i - 1, k + SLOPE] + times(4.0, middle[k]) + end[k]
    scale = 1 / knots[PIECES, G]
    by_turn = knots[PIECES, G_BY_TURN]
    by_bend = knots[PIECES, G_BY_BEND]
    for i in range(PIECES + 1):  # divide by the end, with the quotient rule
        for k, factor in ((0, scale), (SLOPE, times(6.0, scale))):
            g = knots[i, k] * scale
            knots[i, k + G_BY_TURN] = (knots[i, k + G_BY_TURN] - g * by_turn) * factor
            knots[i, k + G_BY_BEND] = (knots[i, k + G_BY_BEND] - g * by_bend) * factor
            knots[i, k] *= factor
    return knots


@subroutine
def slopes(turn: float, bend: float, u: float, h: float) -> tuple[complex, complex, complex]:
    """The curve's unit tangent at u, where its h is given, and its derivatives by turn and bend."""
    angle = turn * u + bend * h
    tangent = complex(math.cos(angle), math.sin(angle))
    return tangent, complex(0, u) * tangent, complex(0, h) * tangent


@subroutine
def between(knots: Array, i: int, r: float, k: int) -> tuple[complex, complex]:
    """Column k of the knots at the share r of piece i, by Hermite's cubic, and its slope there."""
    step = knots[i + 1, k] - knots[i, k]
    slope = knots[i, k + SLOPE]
    cubic = slope + knots[i + 1, k + SLOPE] - step - step
    square = step - slope - cubic
    value = knots[i, k] + times(r, slope + times(r, square + times(r, cubic)))
    return value, slope + times(r, square + square + times(3 * r, cubic))


@subroutine
def progress(
    cdf: Array, shapes: tuple[int, float, int, float], z: float
) -> tuple[float, float, float, float]:
    """F at z widths from the centre, and its derivatives by z and by the two shapes.

    The table is interpolated linearly along each of its three axes.
    """
    a, s, b, t = shapes
    rows, columns, nodes = cdf.shape
    i, r = cell(clamp(z + MAX_REACH, 0.0, 2.0 * MAX_REACH) * NODES_PER_WIDTH, nodes)
    done = by_z = by_first = by_second = 0.0
    for up in range(2):
        first_weight, first_sign = (s, 1.0) if up else (1 - s, -1.0)
        for right in range(2):
            second_weight, second_sign = (t, 1.0) if right else (1 - t, -1.0)
            below = cdf[a + up, b + right, i]
            rise = cdf[a + up, b + right, i + 1] - below
            value = below + r * rise
            done += first_weight * second_weight * value
            by_z += first_weight * second_weight * rise
            by_first += first_sign * second_weight * value
            by_second += first_weight * second_sign * value
    return done, by_z * NODES_PER_WIDTH, by_first * (rows - 1), by_second * (columns - 1)


@subroutine
def times(x: float, z: complex) -> complex:
    """x z, without the full complex product that `*` would compile to."""
    return complex(x * z.real, x * z.imag)


@subroutine
def trace(stroke: Array, cdf: Array, knots: Array, start: int, out: Array) -> None:
    """Fill in g(F(t)) from sample `start` on, in column ROLL, and its derivatives in the rest."""
    shapes = shape_cells(stroke, cdf)
    rate = math.exp(-stroke[LOG_WIDTH])
    for i in range(len(out)):
        z = (start + i - stroke[CENTRE]) * rate
        done, by_z, by_first, by_second = progress(cdf, shapes, z)
        k, r = cell(done * PIECES, PIECES + 1)
        out[i, ROLL], slope = between(knots, k, r, G)
        by_u = times(1.0 * PIECES, slope)
        out[i, CENTRE] = times(-by_z * rate, by_u)
        out[i, LOG_WIDTH] = times(-by_z * z, by_u)
        out[i, TURN], _ = between(knots, k, r, G_BY_TURN)
        out[i, BEND], _ = between(knots, k, r, G_BY_BEND)
        out[i, SHAPE_1] = times(by_first, by_u)
        out[i, SHAPE_2] = times(by_second, by_u)


@subroutine
def whiten(traces: Array, memory: float, under_way: bool) -> None:
    """Whiten in place. Before its first sample a trace is 0, unless the stroke is `under_way`."""
    for i in range(len(traces) - 1, -1 if under_way else 0, -1):
        for column in range(FITTED):
            traces[i, column] -= times(memory, traces[max(i - 1, 0), column])


@subroutine
def add_trace(
    trace: Array, column: int, along: Vector, across: Vector, start: int, dim: int, path: Array
) -> None:
    """Add a column of a trace to a path from sample `start` on, with these axes for its plane."""
    for axis in range(dim):
        x = along[axis]
        y = across[axis]
        for i in range(len(trace)):
            g = trace[i, column]
            path[np.uint64((start + i) * dim + axis)] += (
                x * g.real + y * g.imag
            )  # unsigned is quicker


@subroutine
def render(params: Array, model: Model, first: int, samples: int) -> tuple[Array, Array, Array]:
    """The whitened path from sample `first` on, with each stroke's span and whitened trace."""
    dim = model.dim
    where = spans(params, model.reach, first, samples)
    traces = np.empty((where[-1, TRACE], FITTED), np.complex128)
    path = np.empty(samples * dim)
    clear(path, 0, len(path))
    for j in range(len(params)):  # finished strokes add their chords, by a running sum
        step = chord(params, j) if j else vector(params, j, TARGET)
        stop = where[j, STOP]
        for axis in range(dim if stop < samples else 0):
            path[stop * dim + axis] += (1 - model.memory) * step[axis]
    for i in range(dim, len(path)):
        path[i] += path[i - dim]
    for j in range(1, len(params)):  # and each one adds its trace while it moves
        stroke = params[j]
        start = where[j, START]
        moving = trace_of(traces, where, j)
        knots = curve_knots(stroke[TURN], stroke[BEND], model.heading)
        trace(stroke, model.cdf, knots, first + start, moving)
        whiten(moving, model.memory, start == 0)
        along, across = plane(params, j)
        add_trace(moving, ROLL, along, across, start, dim, path)
    return path, where, traces


@subroutine
def stretch(window: Array, model: Model, samples: int, room: float) -> tuple[int, int]:
    """The samples that some strokes move, with `room` for them to shift by so many widths."""
    where = spans(window, model.reach, 0, samples)
    first = samples
    last = 0
    for j in range(1, len(window)):
        margin = int(room * (math.exp(window[j, LOG_WIDTH]) + 2))
        first = min(first, where[j, START] - margin)
        last = max(last, where[j, STOP] + 2 * margin)  # bells are skewed that way
    return max(first, 0), min(last, samples)


@kernel
def whitened_path(params: Array, model: Model, samples: int) -> Array:
    path, _, _ = render(params, model, 0, samples)
    return path
