"""How well each stroke is known, by the curvature of the cost at its optimum.

*Params* have a row for each virtual target point. Row j > 0 also holds the stroke that leads to
its point, in the columns that `model` names, and its *chord* is the way from the point before.
`fit` calls `covariances` for each run, and `parameters` takes those to the table's columns with
`standard_errors`.

The module `model` is imported as `k`. Its `COLUMNS` columns begin with ROLL, CENTRE, LOG_WIDTH,
TURN, BEND and two shapes, and go on with three for the point (from TARGET) and three for the normal
of the stroke's plane (from NORMAL). A `Model` lists the fitted columns as `free`, and has the
number of axes as `dim`. J is the Jacobian of the whitened path by those columns, and e its error.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from workbench.ktt._types import Array, Columns
from workbench.ktt.refined import model as k
from workbench.ktt.refined.linearisation import information

LOG_CHORD = k.ROLL
"""Where a covariance holds the logarithm of the chord's length.

It borrows the place of ROLL, the plane's rotation about the chord, whose error is never reported.
"""
BLOCK = 12
"""This many strokes are taken at a time, since inverting a matrix takes the cube of its size."""
MARGIN = 3
"""So many more to either side are free too. Strokes that lie further apart hardly overlap."""
NUDGE = 1e-4
"""The step of the forward differences that give the delta method its slopes."""


def covariances(params: Array, model: k.Model, samples: int) -> Array:
    """The covariance of each stroke's columns before NORMAL in one run, for errors of variance 1.

    Returns (stroke, column, column), from the inverse of the information matrix. Column `LOG_CHORD`
    is that of the logarithm of the chord's length.
    """
    dim = model.dim
    size = len(model.free)
    # The fit's unknowns are the `size` free columns of each row in turn, of which the last `dim`
    # are the row's point. A stroke also depends on the point before it, so counted from its row's
    # first unknown it has these:
    #     -dim ... -1   |   0 ... size - dim - 1   |   size - dim ... size - 1
    #     start point   |   bell and curve         |   end point
    unknowns = np.arange(-dim, size)
    blocks = []
    for start in range(0, len(params) - 1, BLOCK):
        left_margin = min(start, MARGIN)
        window = params[start - left_margin : start + BLOCK + MARGIN + 1]
        # The lower triangle of J'J plus the prior's precision. The row that is cut off is J'e.
        matrix = information(window, model, samples)[:-1]
        # A slight ridge lets it be inverted even if some unknown has no effect.
        np.fill_diagonal(matrix, (1 + 1e-9) * matrix.diagonal() + 1e-12)
        # Inversion by Cholesky's factor, which fills only the lower triangle.
        cholesky, _ = lapack.dpotrf(matrix, lower=True)
        inverse, _ = lapack.dpotri(cholesky, lower=True)
        # Each stroke's own square of the inverse, as (stroke, unknown, unknown), for the strokes
        # inside the margins. The larger index comes first, to read from the lower triangle.
        rows = size * np.arange(left_margin + 1, len(window))[:BLOCK, None, None] + unknowns
        columns = rows.swapaxes(1, 2)
        blocks.append(inverse[np.maximum(rows, columns), np.minimum(rows, columns)])

    # The delta method leads from the unknowns to the columns. `slopes` has the derivatives, as
    # (stroke, column, unknown): 1 where a free column is that unknown, and LOG_CHORD's gradient.
    chords = np.diff(params[:, k.TARGET : k.TARGET + dim], axis=0)
    # The gradient of log |chord| by the end point; by the start it is the opposite.
    by_end = chords / (np.vecdot(chords, chords)[:, None] + 1e-12)
    slopes = np.zeros((len(chords), k.NORMAL, len(unknowns)))
    # ROLL gets a 0 in place of its 1, since LOG_CHORD takes its place.
    slopes[:, model.free, range(dim, dim + size)] = model.free != k.ROLL
    slopes[:, LOG_CHORD, :dim] = -by_end
    slopes[:, LOG_CHORD, size:] = by_end
    return slopes @ np.concatenate(blocks) @ slopes.swapaxes(1, 2)


def standard_errors(
    function: Callable[[Array], Columns], strokes: Array, covariance: Array, used: list[int]
) -> Columns:
    """The standard errors of a function of the `used` columns of strokes' params, by the delta
    method.

    Each column that the function returns gets one named with "_se". The variance is g' C g for a
    stroke's gradient g and covariance C. `strokes` is (stroke, column), and `covariance` is
    (stroke, column, column). In the einsum, s is the stroke, and i and j are used columns.
    """
    nudged = [function(strokes + nudge) for nudge in NUDGE * np.eye(k.COLUMNS)[used]]
    covariance = covariance[:, used][:, :, used]
    errors = {}
    for name, value in function(strokes).items():
        slope = (np.array([other[name] for other in nudged]) - value) / NUDGE
        errors[f"{name}_se"] = np.sqrt(np.abs(np.einsum("is,sij,js->s", slope, covariance, slope)))
    return errors
