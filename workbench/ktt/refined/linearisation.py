"""The cost of some strokes, and its Gauss-Newton normal equations. Compiled, for `solver`.

*Params* have a row for each virtual target point. Row j > 0 also holds the stroke that leads to
its point, in the columns that `model` names. The *goal* is the whitened path, (sample, axis), that
they should draw; `drawing` defines that, and a stroke's span and trace.

The *unknowns* are the `model.free` columns of each row in turn. Row 0 has no stroke, so only its
point has any effect. A stroke's columns move the path only in its span, and a point only in the
spans of the strokes to and from it. So the Jacobian J is filled in only there, and J'J is banded.

The *equations* are an array (unknown + 1, unknown): the lower triangle of J'J, and under it J'e for
the error e. The prior's terms are added to both. A Gauss-Newton step solves J'J step = J'e.

Of the columns, those before TARGET describe the stroke, and the three from TARGET on are its point.
A `Drawing` has the strokes' whitened `path`, and the `spans`: for each row, the START and the STOP
of the samples in which its stroke moves. *Whitened* means r[i] - memory r[i-1].

What comes from the other modules:

- `model.precision` is the prior's inverse variance for each column, and `model.chord_precision` for
  each axis of a *chord*, the vector between a stroke's two points. `model.prior_weight` weighs the
  prior against the squared error; it is the manual's alpha. `model.dim` is the number of axes.
- `add(a, sign, b, out)` writes a + sign b into `out`, and `squares` is a sum of squares.
  `inner(rows, p, q, a, b)` is the dot product of rows p and q over the columns from a up to b.
- `vector(params, j, NORMAL)` is the unit normal of stroke j's plane, as a tuple.
- `add_trace(drawing, j, column, a, b, rows, p)` adds a Re w + b Im w to `rows[p]`, for the vectors
  a and b. Here w is stroke j's whitened complex curve at each sample of its span (the column
  VALUE), or its derivative by that column of the params.
"""

import math

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.refined.drawing import (
    START,
    STOP,
    VALUE,
    Drawing,
    add_trace,
    draw,
    stretch,
)
from workbench.ktt.refined.model import (
    NORMAL,
    ROLL,
    TARGET,
    Model,
    add,
    chord,
    cross,
    dot,
    inner,
    norm,
    plane,
    squares,
    vector,
)


@subroutine
def cost(params: Array, model: Model, goal: Array, path: Array) -> float:
    """The squared error of the params' whitened path, plus the prior's penalty.

    The prior is Gaussian: on each free column about `model.mean`, and on each chord about 0.
    """
    penalty = 0.0
    for j in range(1, len(params)):
        along = chord(params, j)
        penalty += model.chord_precision * dot(along, along)
        for c in model.free:
            penalty += model.precision[c] * (params[j, c] - model.mean[c]) ** 2
    error = add(goal, -1.0, path, np.empty(path.shape))
    first = squares(error[:1]) * first_weight(model.memory) ** 2
    return model.prior_weight * penalty + first + squares(error[1:])


@subroutine
def linearised(params: Array, model: Model, drawing: Drawing, goal: Array) -> Array:
    """The equations of the cost at these params, whose drawing is given."""
    equations = normal_equations(*jacobian(params, model, drawing, goal))
    add_prior(params, model, equations)
    return equations


@kernel
def information(params: Array, model: Model, samples: int) -> Array:
    """The equations of some strokes in a run of `samples`, for the standard errors.

    Those need only J'J, which does not depend on the goal, so the strokes' own path serves as one.
    """
    first, last = stretch(params, model, samples, 1.0)  # the samples they move, with a margin
    drawing = draw(params, model, first, last - first)
    return linearised(params, model, drawing, drawing.path)


@subroutine
def first_weight(memory: float) -> float:
    """The Prais-Winsten weight of the first sample, which has none before it.

    Whitening has left (1 - memory) of its error, and the transform wants sqrt(1 - memory^2).
    Without it, an error that fades away from the first sample would cost next to nothing.
    """
    return math.sqrt((1 + memory) / (1 - memory))


@subroutine
def jacobian(params: Array, model: Model, drawing: Drawing, goal: Array) -> tuple[Array, Array]:
    """The path's derivative by each unknown, and then the error, all with the `first_weight`.

    Returns `rows`, (unknown + 1, sample, axis), and `filled`, (unknown + 1, 2): the START and STOP
    of the samples that are written in each row. The derivative is 0 at the other samples, whose
    memory is left as it was and must not be read.
    """
    size = len(model.free)
    count = len(params) * size + 1
    rows = np.empty((count, *goal.shape))
    filled = np.empty((count, 2), np.int64)
    for j in range(len(params)):
        by_stroke(params, j, model.free, drawing, rows, filled)
        first_axis = (j + 1) * size - model.dim  # a row's last unknowns are its point's axes
        by_point(params, j, first_axis, model.memory, drawing, rows, filled)
    begin_row(rows, filled, -1, 0, len(goal))
    add(goal, -1.0, drawing.path, rows[-1])
    for p in range(count):
        if filled[p, START] == 0 < filled[p, STOP]:
            for axis in range(model.dim):
                rows[p, 0, axis] *= first_weight(model.memory)
    return rows, filled


@subroutine
def by_stroke(
    params: Array, j: int, free: Array, drawing: Drawing, rows: Array, filled: Array
) -> None:
    """Write the `jacobian`'s rows for stroke j's own free columns.

    The stroke adds along Re g + across Im g to the path: `along` is its chord, `across` the chord
    turned by a right angle in its plane, and g its complex curve. The drawing has g's derivative by
    each column, which `add_trace` puts in g's place. ROLL turns the plane about the chord, and so
    changes `across` and not g. For that column the drawing has g itself.
    """
    along, across = plane(params, j)
    for p, column in enumerate(free, j * len(free)):
        if column < TARGET:
            begin_row(rows, filled, p, drawing.spans[j, START], drawing.spans[j, STOP])
            by_real = along
            by_imaginary = across
            if column == ROLL:  # what lies across the chord moves along the normal
                size = norm(along)
                x, y, z = vector(params, j, NORMAL)
                by_real = (0.0, 0.0, 0.0)
                by_imaginary = (size * x, size * y, size * z)
            add_trace(drawing, j, column, by_real, by_imaginary, rows, p)


@subroutine
def by_point(
    params: Array, j: int, first: int, memory: float, drawing: Drawing, rows: Array, filled: Array
) -> None:
    """Write the `jacobian`'s rows for the axes of point j, from row `first` on.

    Moving the point by a unit vector adds that vector to stroke j's chord, and takes it off stroke
    j + 1's. The path is linear in the chords. So while either stroke moves, it adds its own curve
    drawn on that change of chord. Once over it adds the change itself, times 1 - memory for the
    whitening. When both are over, the two changes cancel.
    """
    where = drawing.spans
    after = j + 1
    start = min(where[j, START], where[after, START])
    arrived = where[j, STOP]  # the stroke to the point is over
    left = where[after, STOP]  # the stroke away from it is over
    stop = max(arrived, left)
    for axis in range(rows.shape[2]):
        p = first + axis
        begin_row(rows, filled, p, start, stop)
        for i in range(min(arrived, left), stop):  # one of the two strokes is over
            rows[p, i, axis] = (1 - memory) * (1 if arrived < left else -1)
        for stroke, sign in ((j, 1.0), (after, -1.0)):
            if 0 < stroke < len(params):
                shift = (sign * (axis == 0), sign * (axis == 1), sign * (axis == 2))  # of its chord
                across = cross(vector(params, stroke, NORMAL), shift)
                add_trace(drawing, stroke, VALUE, shift, across, rows, p)


@subroutine
def begin_row(rows: Array, filled: Array, p: int, start: int, stop: int) -> None:
    """Note which samples row p fills, and set those to 0."""
    filled[p, START] = start
    filled[p, STOP] = stop
    for axis in range(rows.shape[2]):
        for i in range(np.uint64(start), np.uint64(stop)):
            rows[p, i, axis] = 0


@subroutine
def normal_equations(rows: Array, filled: Array) -> Array:
    """The products of the `jacobian`'s rows with each other, over the samples that both fill."""
    count, _, dim = rows.shape
    unknowns = count - 1
    flat = rows.reshape(count, -1)
    equations = np.empty((count, unknowns))
    for p in range(count):
        for q in range(min(p + 1, unknowns)):
            start = max(filled[p, START], filled[q, START])
            stop = min(filled[p, STOP], filled[q, STOP])
            equations[p, q] = inner(flat, p, q, start * dim, stop * dim)
    return equations


@subroutine
def add_prior(params: Array, model: Model, equations: Array) -> None:
    """Add the prior's curvature to J'J, and its downhill slope to J'e."""
    size = len(model.free)
    downhill = equations[-1]
    for j in range(1, len(params)):
        for p, c in enumerate(model.free, j * size):
            weight = model.prior_weight * model.precision[c]
            departure = params[j, c] - model.mean[c]
            if c >= TARGET:  # this prior is on the chord, so it also pulls the point before
                before = p - size
                weight = model.prior_weight * model.chord_precision
                departure = params[j, c] - params[j - 1, c]
                equations[before, before] += weight
                equations[p, before] -= weight
                downhill[before] += weight * departure
            equations[p, p] += weight
            downhill[p] -= weight * departure
