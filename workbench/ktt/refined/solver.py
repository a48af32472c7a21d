"""Levenberg-Marquardt within bounds, for a few neighbouring strokes. Compiled, for `search`.

*Params* have a row for each virtual target point. Row j > 0 also holds the stroke that leads to
its point, in the columns that `model` names. The *unknowns* are the `model.free` columns of each
row in turn. The *equations*, from `linearisation`, are an array (unknown + 1, unknown): the lower
triangle of the banded J'J, and under it J'e, for the Jacobian J and the error e. J'e points
*downhill*, the way in which the cost falls.

The columns before TARGET describe the stroke's bell and curve, and have the bounds `model.low` and
`model.high`. Then come the three axes of its point, and from NORMAL on the normal of its plane. A
*drawing* holds the strokes' whitened path, r[i] - rho r[i-1], and what its derivatives are made of.

The *cost* is the squared error of that path, plus a Gaussian prior's penalty times
`model.prior_weight`. A stroke's *chord* is the vector between its two points, and `model.dim` the
number of axes. `bell` gives a row's centre and width, in samples. In loops, j is a row of params,
c is a column of params, and p and q are unknowns.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench._support.compiled import subroutine
from workbench.ktt._types import Array
from workbench.ktt.refined.drawing import Drawing, draw
from workbench.ktt.refined.linearisation import cost, linearised
from workbench.ktt.refined.model import (
    CENTRE,
    NORMAL,
    ROLL,
    TARGET,
    Model,
    bell,
    clamp,
    cross,
    inner,
    norm,
    plane,
)

# Marquardt's schedule of the damping. Its values are conventions, which affect only how soon a fit
# gets near its optimum.
FIRST_DAMPING = 0.02
DAMPING_FALL = 4  # after a step that lowers the cost
DAMPING_RISE = 6  # after one that does not
MAX_TRIES = 6  # for each step
MAX_STEPS = 10
PATIENCE = 4
"""A fit is given up when this many more steps like its last would not bring it under its bar."""
HELD = 1e40
"""A huge damping. Added to the diagonal of J'J, it makes an unknown's step next to 0."""


class Ends(NamedTuple):
    """Whether the first and the last point may move. They may not if other strokes share them."""

    first: bool
    last: bool


@subroutine
def fit(
    params: Array,
    drawing: Drawing,
    model: Model,
    goal: Array,
    first: int,
    ends: Ends,
    tolerance: float,
    bar: float,
) -> tuple[Array, Array, float]:
    """Fit the params, whose drawing is given, to the whitened path `goal` from sample `first` on.

    The fit stops if no damping gives a step that lowers the cost. From the second step on, it also
    stops when a step gains less than `tolerance`, or when the cost is too far above `bar`, the cost
    that the caller would accept.

    Returns the new params, their whitened path and their cost.
    """
    damping = FIRST_DAMPING
    now = cost(params, model, goal, drawing.path)
    for taken in range(MAX_STEPS):
        equations = linearised(params, model, drawing, goal)
        scales = damping_scales(params, model, equations, ends)
        gain = 0.0
        for _ in range(MAX_TRIES):
            tried = moved(params, model, solve(equations, scales, damping))
            redrawn = draw(tried, model, first, len(goal))
            gain = now - cost(tried, model, goal, redrawn.path)
            if gain > 0:
                params = tried
                drawing = redrawn
                now -= gain
                damping /= DAMPING_FALL
                break
            damping *= DAMPING_RISE
        if not gain > 0 or (taken and (gain < tolerance or now - PATIENCE * gain > bar)):
            break
    return params, drawing.path, now


@subroutine
def damping_scales(params: Array, model: Model, equations: Array, ends: Ends) -> Array:
    """How much to damp each unknown: by its diagonal of J'J, as Marquardt does, or else `HELD`.

    An unknown is held if it pushes against its bound, or belongs to an end that may not move.
    """
    size = len(model.free)
    downhill = equations[-1]
    scales = np.empty(len(downhill))
    for j, stroke in enumerate(params):
        pinned = (j == 0 and not ends.first) or (j == len(params) - 1 and not ends.last)
        # A point's axes share their mean diagonal, so that turning the recording changes nothing.
        after = (j + 1) * size
        of_point = 0.0
        for p in range(after - model.dim, after):
            of_point += equations[p, p] / model.dim
        _, width = bell(stroke)
        for p, c in enumerate(model.free, j * size):
            if c >= TARGET:
                held = pinned
                scale = of_point
            else:
                value = stroke[c]
                held = value >= model.high[c] if downhill[p] > 0 else value <= model.low[c]
                # The least damping is that of a prior whose SD is 1, or for a centre one width.
                scale = equations[p, p] + model.prior_weight / (width**2 if c == CENTRE else 1.0)
            scales[p] = HELD if held else scale
    return scales


@subroutine
def solve(equations: Array, scales: Array, damping: float) -> Array:
    """Solve (J'J + damping diag(scales)) step = J'e by Cholesky's method, within the band.

    SciPy's banded solver cannot be called from compiled code, and NumPy's ignores the band.

    The first n rows of `factor` become the lower triangular L for which L L' is the damped matrix,
    but with 1 / L[p, p] on the diagonal. Zeros that begin a row of the matrix are zeros of L too,
    and are skipped. The same recurrence, applied to the row J'e, solves L y = J'e and leaves y in
    row n. Then L' step = y is solved in place. `inner(factor, p, q, a, b)` is the dot product of
    rows p and q over the columns from a up to b.
    """
    n = len(scales)
    factor = np.empty(equations.shape)
    begins = np.empty(n, np.int64)  # each row's first column within the band
    for p in range(n + 1):  # in the last row, this is the forward substitution
        begin = 0
        while begin < p < n and equations[p, begin] == 0:
            begin += 1
        for q in range(begin, p):
            known = inner(factor, p, q, max(begin, begins[q]), q)
            factor[p, q] = (equations[p, q] - known) * factor[q, q]
        if p < n:  # the diagonal is kept inverted
            pivot = equations[p, p] + damping * scales[p] - inner(factor, p, p, begin, p)
            # An unknown whose pivot is not positive cannot be solved for, and is held.
            factor[p, p] = 1 / math.sqrt(pivot if pivot > 0 else HELD)
            begins[p] = begin
    step = factor[n]
    for p in range(n - 1, -1, -1):  # the back substitution
        step[p] *= factor[p, p]
        for q in range(begins[p], p):
            step[q] -= factor[p, q] * step[p]
    return step


@subroutine
def moved(params: Array, model: Model, step: Array) -> Array:
    """The params after a step in the unknowns."""
    out = params.copy()
    for j in range(len(params)):
        for p, c in enumerate(model.free, j * len(model.free)):
            out[j, c] += step[p]
        if j:
            settle(out, j, model)
    return out


@subroutine
def settle(params: Array, j: int, model: Model) -> None:
    """Make stroke j valid after a change: within its bounds, and with a true normal.

    In 3D the normal is set at right angles to the chord again, and turned about it by the ROLL.
    That column holds only the angle of the latest step, so it is then reset to 0.
    """
    stroke = params[j]
    for c in range(TARGET):
        stroke[c] = clamp(stroke[c], model.low[c], model.high[c])
    along, across = plane(params, j)  # the chord, and normal x chord
    # This points along the part of the old normal that is at right angles to the chord. Turned
    # about the chord, the unit normal is cos(roll) upright - sin(roll) across, each of length 1.
    upright = cross(along, across)
    size = norm(upright)
    if model.dim == 3 and size > 0:
        roll = stroke[ROLL]
        keep = math.cos(roll) / size
        tilt = math.sin(roll) / norm(across)
        for axis in range(3):
            stroke[NORMAL + axis] = keep * upright[axis] - tilt * across[axis]
    stroke[ROLL] = 0
