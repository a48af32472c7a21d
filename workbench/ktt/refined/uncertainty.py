"""How well each stroke is known, by the curvature of the cost at its optimum."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from workbench.ktt._types import Array, Columns
from workbench.ktt.refined import model as k
from workbench.ktt.refined.solver import information

LOG_CHORD = k.ROLL
"""No column of the table depends on ROLL, so a covariance has the chord's length in its place."""
BLOCK, MARGIN = 12, 3
"""So many strokes are taken at a time, with so many more to either side that are free too."""
NUDGE = 1e-4


def covariances(params: Array, model: k.Model, samples: int) -> Array:
    """The covariance of each stroke's own columns in one run, for errors of variance 1."""
    size, dim, strokes = len(model.free) + model.dim, model.dim, len(params) - 1
    chords = np.diff(params[:, k.TARGET : k.TARGET + dim], axis=0)
    # From a stroke's unknowns (the point before it, its free columns, its point) to its columns.
    into = np.zeros((strokes, k.OWN, size + dim))
    into[:, model.free, dim + np.arange(len(model.free))] = model.free != k.ROLL
    into[:, LOG_CHORD, size:] = chords / (np.sum(chords**2, axis=1, keepdims=True) + 1e-12)
    into[:, LOG_CHORD, :dim] = -into[:, LOG_CHORD, size:]
    blocks = []
    for start in range(0, strokes, BLOCK):
        before, stop = min(start, MARGIN), min(start + BLOCK, strokes)
        window = params[start - before : stop + MARGIN + 1]
        centre, reach = window[1:, k.CENTRE], 6 * np.exp(window[1:, k.LOG_WIDTH])
        first = max(int(np.min(centre - reach)), 0) if start else 0
        last = min(int(np.max(centre + reach)) + 2, samples) if stop < strokes else samples
        matrix = information(window, model, first, last - first)[:-1, :-1]
        matrix.flat[:: len(matrix) + 1] += 1e-9 * matrix.diagonal() + 1e-12
        inverse = linalg.lapack.dpotri(linalg.lapack.dpotrf(matrix, lower=1)[0], lower=1)[0]
        at = size * np.arange(before, before + stop - start)[:, None] + np.arange(size + dim)
        rows, columns = at[:, :, None], at[:, None]
        blocks.append(inverse[np.maximum(rows, columns), np.minimum(rows, columns)])
    return np.asarray(into @ np.concatenate(blocks) @ into.transpose(0, 2, 1))


def with_errors(
    function: Callable[[Array], Columns], own: Array, covariance: Array, used: list[int]
) -> Columns:
    """A function of some columns of strokes' params, and standard errors by the delta method."""
    values, nudged = function(own), [function(own + NUDGE * np.eye(k.COLUMNS)[c]) for c in used]
    covariance, errors = covariance[:, used][:, :, used], {}
    for name, value in values.items():
        slope = np.array([other[name] - value for other in nudged]) / NUDGE
        errors[f"{name}_se"] = np.sqrt(np.abs(np.einsum("is,sij,js->s", slope, covariance, slope)))
    return values | errors
