"""The path that a run's strokes draw, and its derivatives. Compiled, for `solver` and `search`.

*Params* have a row for each virtual target point. Row j > 0 also holds the stroke that leads to
its point, in the columns that `model` names. Time is counted in samples. With the chord d from
point j - 1 to point j, the normal n of its plane and the profile's CDF F, stroke j adds

    d Re g(F(t)) + (n x d) Im g(F(t))

to the path. Here g(u) is the curve in the complex plane, turned and scaled to run from 0 to 1.

- A stroke's *span* is the samples in which it moves. Before it adds nothing, and afterwards d.
- Its *trace* is a complex array (sample of the span, column). Column VALUE holds g(F(t)), and the
  columns CENTRE to SHAPE_2 hold the derivatives of that by the same columns of the params.
- A *whitened* path is r[i] - memory r[i-1], as (sample, axis). Its sum of squared errors is that
  of generalised least squares for AR(1) errors. `memory` is their correlation, the manual's rho.

The columns of params are, in order: ROLL (a rotation of the plane about the chord), the bell's
CENTRE and LOG_WIDTH, the curve's TURN and BEND, the profile's SHAPE_1 and SHAPE_2 (each from 0 to
1), and from TARGET on the point and the normal. So a trace has TARGET columns.

A `Model` holds what is fixed during a fit: the table `cdf` (see `fill_progress`), its `reach` (see
`spans`), the curve's `heading` (see `curve_knots`), the `memory`, and the number of axes `dim`. Of
a row of params, `bell` gives the centre and the width, `chord` gives d, and `plane` d and n x d.

`draw` shows the order of the work. For each stroke, `fill_progress` looks up F(t), `follow_curve`
turns it into g(F(t)), `whiten` whitens that, and `add_trace` adds it to the path.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.primitives.profiles import MAX_REACH, NODES_PER_WIDTH
from workbench.ktt.refined.model import (
    BEND,
    CENTRE,
    LOG_WIDTH,
    ROLL,
    SHAPE_1,
    SHAPE_2,
    TARGET,
    TURN,
    Model,
    Samples,
    Vector,
    bell,
    chord,
    clamp,
    plane,
    vector,
)

PIECES = 12
"""g is approximated by a cubic on each of this many pieces, to 1e-4 of the curve's length."""

VALUE = ROLL  # g does not depend on ROLL, so a trace has g itself in that column

# The second axis of `curve_knots`: a quantity's value, or its slope along the curve.
LEVEL = 0
SLOPE = 1
# The third axis names the quantity: g, or its derivative by the stroke's turn or bend.
G = 0
G_BY_TURN = 1
G_BY_BEND = 2

# The columns of `spans`.
START = 0  # the first sample in which a stroke moves
STOP = 1  # one past the last
TRACE = 2  # the first row of its trace


class Drawing(NamedTuple):
    """Some strokes, drawn on a stretch of samples."""

    path: Array  # whitened, as (sample, axis)
    spans: Array  # (row of params, START or STOP or TRACE), from the function `spans`
    traces: Array  # those of all strokes, end to end, and whitened likewise


@subroutine
def draw(params: Array, model: Model, first: int, samples: int) -> Drawing:
    """Draw the strokes on the run's samples from `first` up to `first + samples`."""
    where = spans(params, model.reach, first, samples)
    path = finished_chords(params, model, where, samples)
    traces = np.empty((where[-1, TRACE], TARGET), np.complex128)
    drawing = Drawing(path, where, traces)
    only_path = np.expand_dims(path, 0)  # a view, since `add_trace` writes into a stack of paths
    for j in range(1, len(params)):
        stroke = params[j]
        start = where[j, START]
        trace = traces[where[j, TRACE] : where[j + 1, TRACE]]
        fill_progress(trace, stroke, model.cdf, first + start)
        follow_curve(trace, curve_knots(stroke, model.heading))
        under_way = start == 0
        whiten(trace, model.memory, under_way)
        along, across = plane(params, j)
        add_trace(drawing, j, VALUE, along, across, only_path, 0)
    return drawing


@kernel
def whitened_path(params: Array, model: Model, samples: int) -> Array:
    """The whitened path of a whole run, for callers that are not compiled."""
    return draw(params, model, 0, samples).path


@subroutine
def spans(params: Array, reach: Array, first: int, samples: int) -> Array:
    """Each stroke's START, STOP and TRACE, on so many samples that are counted from `first`.

    Row j is stroke j's. Row 0 is an empty span at the beginning, and an extra last row is an empty
    span at the end, whose TRACE is the total length of the traces.

    For a bell whose shapes lie in cell (a, b) of their grid, `reach[a, b]` holds the times at which
    it starts and stops moving, in widths from its centre. The first is negative.
    """
    out = np.zeros((len(params) + 1, 3), np.int64)
    out[-1, START] = out[-1, STOP] = samples
    traced = 0
    for j in range(1, len(params)):
        stroke = params[j]
        a, _, b, _ = shape_cells(stroke, reach)
        centre, width = bell(stroke)
        centre -= first
        # Each end is rounded up to the next sample. The whitened path moves for one sample longer
        # than the stroke, and one more allows for rounding.
        out[j, START] = start = clamp(int(centre + reach[a, b, 0] * width + 1), 0, samples)
        out[j, STOP] = stop = clamp(int(centre + reach[a, b, 1] * width + 3), start, samples)
        traced += stop - start
        out[j + 1, TRACE] = traced
    return out


@subroutine
def stretch(params: Array, model: Model, samples: int, room: float) -> Samples:
    """The first sample that some strokes move, and one past the last, in a run of `samples`.

    `room` leaves space for the strokes to shift in a fit. Each may start room * (width + 2) samples
    earlier, and end later by twice that, since bells have their long tail at the end.
    """
    where = spans(params, model.reach, 0, samples)
    first = samples
    last = 0
    for j in range(1, len(params)):
        _, width = bell(params[j])
        margin = int(room * (width + 2))
        first = min(first, where[j, START] - margin)
        last = max(last, where[j, STOP] + 2 * margin)
    return max(first, 0), min(last, samples)


@subroutine
def finished_chords(params: Array, model: Model, where: Array, samples: int) -> Array:
    """The whitened path of the first target point plus the chords of the strokes that are over.

    `where` holds the `spans`. Each chord is put at its stroke's STOP, and a running sum follows.
    A finished stroke adds a constant d to the path, which whitening turns into (1 - memory) d.
    """
    dim = model.dim
    path = np.zeros((samples + 1, dim))
    for j in range(len(params)):
        step = chord(params, j) if j else vector(params, j, TARGET)
        for axis in range(dim):
            path[where[j, STOP], axis] += (1 - model.memory) * step[axis]
    for i in range(samples):
        for axis in range(dim):
            path[i + 1, axis] += path[i, axis]
    return path[:samples]


@subroutine
def add_trace(
    drawing: Drawing, j: int, column: int, along: Vector, across: Vector, out: Array, p: int
) -> None:
    """Add along Re w + across Im w to the path `out[p]`, for a column w of stroke j's trace.

    `out` is a stack of paths, (path, sample, axis). With the chord d as `along` and n x d as
    `across`, this adds the stroke itself (column VALUE) or its derivative by that column.
    """
    start = drawing.spans[j, START]
    stop = drawing.spans[j, STOP]
    offset = drawing.spans[j, TRACE] - start
    for axis in range(out.shape[2]):
        x = along[axis]
        y = across[axis]
        for i in range(start, stop):
            w = drawing.traces[np.uint64(offset + i), column]  # unsigned indices are quicker
            out[p, np.uint64(i), axis] += x * w.real + y * w.imag


@subroutine
def whiten(trace: Array, memory: float, under_way: bool) -> None:
    """Replace trace[i] by trace[i] - memory trace[i - 1], from the last row back to the first.

    The first row has none before it. A stroke that begins within the drawing was 0 until then, so
    that row stays. For one that is already `under_way`, the row serves as its own predecessor.
    """
    for i in range(len(trace) - 1, -1 if under_way else 0, -1):
        for column in range(TARGET):
            trace[i, column] -= times(memory, trace[max(i - 1, 0), column])


@subroutine
def fill_progress(trace: Array, stroke: Array, cdf: Array, start: int) -> None:
    """Start the trace of one row of params with F(t) in place of g(F(t)), from sample `start` on.

    F is interpolated linearly in the table `cdf`, (shape, shape, z), along each of its three axes.
    Here z = (time - centre) / width, so dz / d centre = -1 / width and dz / d log width = -z. The
    table has `NODES_PER_WIDTH` nodes to a unit of z, from -`MAX_REACH` to `MAX_REACH`.

    The two shapes lie the fractions s and t into the cells a and b, and z lies the fraction r into
    the cell `node`. A shape runs from 0 to 1 over all its cells, so the derivative by it is that by
    s or t, times the number of cells.
    """
    rows, columns, nodes = cdf.shape
    a, s, b, t = shape_cells(stroke, cdf)
    centre, width = bell(stroke)
    rate = 1 / width
    for i in range(len(trace)):
        z = (start + i - centre) * rate
        node, r = cell(clamp(z + MAX_REACH, 0.0, 2.0 * MAX_REACH) * NODES_PER_WIDTH, nodes)
        early, early_by_s, early_by_t = bilinear(cdf, a, s, b, t, node)
        late, late_by_s, late_by_t = bilinear(cdf, a, s, b, t, node + 1)
        by_z = (late - early) * NODES_PER_WIDTH
        trace[i, VALUE] = mix(early, late, r)
        trace[i, CENTRE] = -by_z * rate
        trace[i, LOG_WIDTH] = -by_z * z
        trace[i, SHAPE_1] = mix(early_by_s, late_by_s, r) * (rows - 1)
        trace[i, SHAPE_2] = mix(early_by_t, late_by_t, r) * (columns - 1)


@subroutine
def follow_curve(trace: Array, knots: Array) -> None:
    """Finish a trace: go from u = F(t) to g(u), and change its derivatives by the chain rule."""
    for i in range(len(trace)):
        piece, r = cell(trace[i, VALUE].real * PIECES, PIECES + 1)
        trace[i, VALUE], slope = hermite(knots, piece, r, G)
        trace[i, TURN], _ = hermite(knots, piece, r, G_BY_TURN)
        trace[i, BEND], _ = hermite(knots, piece, r, G_BY_BEND)
        # `slope` is by the piece, so dg/du is PIECES times that. F's derivatives are real.
        for column in (CENTRE, LOG_WIDTH, SHAPE_1, SHAPE_2):
            trace[i, column] = times(trace[i, column].real * PIECES, slope)


@subroutine
def curve_knots(stroke: Array, heading: Array) -> Array:
    """The curve of one row of params where its pieces meet, as a complex array (knot, 2, 3).

    It has the LEVEL and the SLOPE of g and of its derivatives by turn and bend. A slope is the
    derivative along the curve, with one piece as the unit of length.

    Let I(u) be the integral from 0 to u of the tangent exp(i (turn u + bend h(u))). Then
    g(u) = I(u) / I(1). `heading` holds h at the ends and middles of the pieces, so knot i is its
    node 2 i.
    """
    turn = stroke[TURN]
    bend = stroke[BEND]
    nodes = PIECES + 1
    knots = np.zeros((nodes, 2, 3), np.complex128)
    # First each SLOPE gets the tangent, and each LEVEL gets 6 I: Simpson's rule adds
    # (start + 4 middle + end) / 6 for a piece, and the division is left out.
    knots[0, SLOPE, G] = 1  # the tangent at u = 0, where h is 0
    for i in range(PIECES):
        after = i + 1
        middle = tangent(turn, bend, 2 * i + 1, heading)
        end = tangent(turn, bend, 2 * after, heading)
        for k in range(3):
            start = knots[i, LEVEL, k] + knots[i, SLOPE, k]
            knots[after, SLOPE, k] = last = end[k]
            knots[after, LEVEL, k] = start + times(4, middle[k]) + last

    # Divide by the last level, 6 I(1), so that g ends at 1. The slopes lack that 6, and get it
    # here. A derivative by turn or bend follows the quotient rule, g' = (I' - g I'(1)) / I(1). All
    # of them read I'(1) from the last knot's level, so that is the last to be overwritten.
    scale = 1 / knots[PIECES, LEVEL, G]
    for i in range(nodes):
        for part, factor in ((SLOPE, times(6, scale)), (LEVEL, scale)):
            g = knots[i, part, G] * scale
            knots[i, part, G] *= factor
            for k in (G_BY_TURN, G_BY_BEND):
                knots[i, part, k] = (knots[i, part, k] - g * knots[PIECES, LEVEL, k]) * factor
    return knots


@subroutine
def tangent(turn: float, bend: float, node: int, heading: Array) -> tuple[complex, ...]:
    """The curve's unit tangent at a node of `heading`, and its derivatives by turn and bend."""
    u = node * (0.5 / PIECES)
    h = heading[node]
    angle = turn * u + bend * h
    cos = math.cos(angle)
    sin = math.sin(angle)
    by_angle = complex(-sin, cos)
    return complex(cos, sin), times(u, by_angle), times(h, by_angle)


@subroutine
def hermite(knots: Array, i: int, r: float, k: int) -> tuple[complex, complex]:
    """Quantity k of the knots at the share r of piece i, by Hermite's cubic, and its slope.

    The cubic is start + linear r + square r^2 + cubic r^3. Its coefficients are those that give it
    the knots' levels and slopes at both ends of the piece, r = 0 and r = 1.
    """
    after = i + 1
    start = knots[i, LEVEL, k]
    step = knots[after, LEVEL, k] - start
    linear = knots[i, SLOPE, k]
    cubic = linear + knots[after, SLOPE, k] - times(2, step)
    square = step - linear - cubic
    value = start + times(r, linear + times(r, square + times(r, cubic)))
    return value, linear + times(r, times(2, square) + times(3 * r, cubic))


@subroutine
def bilinear(table: Array, a: int, s: float, b: int, t: float, node: int) -> Vector:
    """table[a + s, b + t, node] for the fractions s and t, and its derivatives by s and by t."""
    next_a = a + 1
    next_b = b + 1
    corner = table[a, b, node]
    by_t = table[a, next_b, node] - corner
    next_corner = table[next_a, b, node]
    next_by_t = table[next_a, next_b, node] - next_corner
    value = corner + t * by_t
    by_s = next_corner + t * next_by_t - value
    return value + s * by_s, by_s, mix(by_t, next_by_t, s)


@subroutine
def cell(position: float, nodes: int) -> tuple[int, float]:
    """The cell of a grid that holds `position`, and how far into the cell that lies."""
    index = clamp(int(position), 0, nodes - 2)
    return index, position - index


@subroutine
def shape_cells(stroke: Array, table: Array) -> tuple[int, float, int, float]:
    """The `cell` of each of a stroke's two shapes, in a table (first shape, second shape, ...).

    Returns the first shape's index and fraction, and then the second's.
    """
    rows, columns, _ = table.shape
    return cell(stroke[SHAPE_1] * (rows - 1), rows) + cell(stroke[SHAPE_2] * (columns - 1), columns)


@subroutine
def mix(a: float, b: float, share: float) -> float:
    """The value that lies this share of the way from a to b."""
    return a + share * (b - a)


@subroutine
def times(x: float, z: complex) -> complex:
    """x z, without the full complex product that `*` would compile to."""
    return complex(x * z.real, x * z.imag)
