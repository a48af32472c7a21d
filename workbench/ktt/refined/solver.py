"""Levenberg-Marquardt for a run's params, with a banded Jacobian.

The unknowns are in time order: the first target point, then each stroke's free columns and its
target point. A stroke's columns move only the samples in its span, and a target point only those
of its two strokes, so the normal matrix is banded. The error e rides along as a last row of the
Jacobian J, so that the last row of the normal matrix is the slope J'e.
"""

import math

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.refined.model import (
    CENTRE,
    COLUMNS,
    LOG_WIDTH,
    NORMAL,
    OWN,
    ROLL,
    TARGET,
    Model,
    add,
    add_trace,
    chord,
    clear,
    copy_rows,
    cross,
    dot,
    render,
    vector,
)

FIRST_DAMPING = 0.02
MAX_STEPS = 10
PATIENCE = 4
"""A trial fit is given up when this many more steps like its last would not make it pay."""
HELD = 1e40
"""On the diagonal, this keeps an unknown where it is."""


@subroutine
def inner(rows: Array, p: int, q: int, start: int, stop: int) -> float:
    """The product of two rows between two columns. Unsigned indices are quicker."""
    total = 0.0
    for i in range(np.uint64(start), np.uint64(max(start, stop))):
        total += rows[p, i] * rows[q, i]
    return total


@subroutine
def first_weight(memory: float) -> float:
    """Without this, an error that fades away from the first sample would cost next to nothing."""
    return math.sqrt((1 + memory) / (1 - memory))


@subroutine
def cost(params: Array, model: Model, goal: Array, path: Array) -> float:
    """The squared error of a whitened path, plus the prior's penalty."""
    penalty, error, weight = 0.0, 0.0, first_weight(model.memory)
    for j in range(1, len(params)):
        penalty += model.stiffness[OWN] * dot(chord(params, j), chord(params, j))
        for c in model.free:
            penalty += model.stiffness[c] * (params[j, c] - model.usual[c]) ** 2
    for i in range(len(goal)):
        error += ((goal[i] - path[i]) * (weight if i < model.dim else 1.0)) ** 2
    return model.prior * penalty + error


@subroutine
def by_own(
    params: Array, j: int, column: int, where: Array, traces: Array, dim: int, row: Array
) -> tuple[int, int]:
    """Write the path's derivative by a column of stroke j. Returns the samples that it moves."""
    start, stop = where[j, 0], where[j, 1]
    clear(row, start * dim, stop * dim)
    along, normal = chord(params, j), vector(params, j, NORMAL)
    across = cross(normal, along)
    if column == ROLL:
        size = math.sqrt(dot(along, along))
        along, across = (0.0, 0.0, 0.0), (size * normal[0], size * normal[1], size * normal[2])
    add_trace(traces[where[j, 2] : where[j + 1, 2]], column, along, across, start, dim, row)
    return start, stop


@subroutine
def by_target(
    params: Array, j: int, axis: int, where: Array, traces: Array, model: Model, row: Array
) -> tuple[int, int]:
    """Likewise by an axis of target point j, which ends one chord and starts the next."""
    dim, done, next_done = model.dim, where[j, 1], where[j + 1, 1]
    start, stop = min(where[j, 0], where[j + 1, 0]), max(done, next_done)
    clear(row, start * dim, stop * dim)
    for i in range(min(done, next_done), stop):  # one of the two strokes is over
        row[i * dim + axis] = (1 - model.memory) * (1 if done < next_done else -1)
    for k in range(max(j, 1), min(j + 2, len(params))):
        sign = 1.0 if k == j else -1.0
        pull = (sign * (axis == 0), sign * (axis == 1), sign * (axis == 2))
        across = cross(vector(params, k, NORMAL), pull)
        add_trace(traces[where[k, 2] : where[k + 1, 2]], ROLL, pull, across, where[k, 0], dim, row)
    return start, stop


@subroutine
def jacobian(
    params: Array, model: Model, where: Array, traces: Array, goal: Array, path: Array
) -> tuple[Array, Array]:
    """A row for each unknown and one for the error, and the part of each row that is filled in."""
    dim, own = model.dim, len(model.free)
    unknowns = len(params) * (own + dim) - own
    rows, filled = np.empty((unknowns + 1, len(goal))), np.empty((unknowns + 1, 2), np.int64)
    for p in range(unknowns + 1):
        j, k = (p + own) // (own + dim), (p + own) % (own + dim)
        if p == unknowns:
            add(goal, -1.0, path, rows[p])
            start, stop = 0, len(goal) // dim
        elif k < own:
            start, stop = by_own(params, j, model.free[k], where, traces, dim, rows[p])
        else:
            start, stop = by_target(params, j, k - own, where, traces, model, rows[p])
        filled[p, 0], filled[p, 1] = start * dim, stop * dim
        for i in range(start * dim, min(stop, 1) * dim):
            rows[p, i] *= first_weight(model.memory)
    return rows, filled


@subroutine
def normal_matrix(rows: Array, filled: Array) -> Array:
    """The rows' products with each other. Only the lower triangle is filled in."""
    matrix = np.empty((len(rows), len(rows)))
    for p in range(len(rows)):
        for q in range(p + 1):
            start, stop = max(filled[p, 0], filled[q, 0]), min(filled[p, 1], filled[q, 1])
            matrix[p, q] = inner(rows, p, q, start, stop)
    return matrix


@subroutine
def add_prior(params: Array, model: Model, matrix: Array) -> None:
    own, block = len(model.free), len(model.free) + model.dim
    slope, weight = matrix[len(matrix) - 1], model.prior * model.stiffness[OWN]
    for j in range(1, len(params)):
        for k, c in enumerate(model.free):
            p = j * block - own + k
            matrix[p, p] += model.prior * model.stiffness[c]
            slope[p] -= model.prior * model.stiffness[c] * (params[j, c] - model.usual[c])
        for axis in range(model.dim):
            p = j * block + axis
            matrix[p, p] += weight
            matrix[p - block, p - block] += weight
            matrix[p, p - block] -= weight
            slope[p] -= weight * chord(params, j)[axis]
            slope[p - block] += weight * chord(params, j)[axis]


@subroutine
def damping_scales(params: Array, model: Model, matrix: Array, ends: tuple[bool, bool]) -> Array:
    """How much to damp each unknown. The axes share one scale, so that rotation changes nothing.

    An unknown that pushes against its bound is held, and so are the end points of a window that
    is only a part of its run.
    """
    dim, own, last = model.dim, len(model.free), len(params) - 1
    slope, scales = matrix[len(matrix) - 1], np.empty(len(matrix) - 1)
    for j in range(last + 1):
        p, mean = j * (own + dim), 0.0
        for axis in range(dim):
            mean += matrix[p + axis, p + axis] / dim
        for axis in range(dim):
            held = (j == 0 and not ends[0]) or (j == last and not ends[1])
            scales[p + axis] = HELD if held else mean
        for k in range(own if j else 0):
            c, q = model.free[k], p - own + k
            held = params[j, c] >= model.high[c] if slope[q] > 0 else params[j, c] <= model.low[c]
            unit = math.exp(-2 * params[j, LOG_WIDTH]) if c == CENTRE else 1.0
            scales[q] = HELD if held else matrix[q, q] + unit * model.prior
    return scales


@subroutine
def solve(matrix: Array, scales: Array, damping: float) -> Array:
    """Solve (J'J + damping diag(scales)) step = J'e by Cholesky's method, within the band."""
    n = len(scales)
    factor, begins = np.empty((n + 1, n)), np.empty(n, np.int64)
    for p in range(n + 1):  # in the last row, this is the forward substitution
        begin = 0
        while begin < p < n and matrix[p, begin] == 0:
            begin += 1
        for q in range(begin, p):
            known = inner(factor, p, q, max(begin, begins[q]), q)
            factor[p, q] = (matrix[p, q] - known) * factor[q, q]
        if p < n:  # the diagonal is kept inverted
            pivot = matrix[p, p] + damping * scales[p] - inner(factor, p, p, begin, p)
            factor[p, p], begins[p] = 1 / math.sqrt(pivot if pivot > 0 else HELD), begin
    step = factor[n]
    for p in range(n - 1, -1, -1):
        step[p] *= factor[p, p]
        for q in range(begins[p], p):
            step[q] -= factor[p, q] * step[p]
    return step


@subroutine
def settle(params: Array, j: int, model: Model) -> None:
    """Put stroke j within its bounds, apply its ROLL, and set its normal square to its chord."""
    for c in range(OWN):
        params[j, c] = min(max(params[j, c], model.low[c]), model.high[c])
    along, normal = chord(params, j), vector(params, j, NORMAL)
    across = cross(normal, along)
    upright = cross(along, across)
    if model.dim == 3 and dot(upright, upright) > 0:
        keep = math.cos(params[j, ROLL]) / math.sqrt(dot(upright, upright))
        tilt = math.sin(params[j, ROLL]) / math.sqrt(dot(across, across))
        for axis in range(3):
            params[j, NORMAL + axis] = keep * upright[axis] - tilt * across[axis]
    params[j, ROLL] = 0


@subroutine
def moved(params: Array, model: Model, step: Array) -> Array:
    out, own = np.empty((len(params), COLUMNS)), len(model.free)
    copy_rows(params, 0, len(params), out, 0)
    for j in range(len(params)):
        p = j * (own + model.dim)
        for axis in range(model.dim):
            out[j, TARGET + axis] += step[p + axis]
        if j > 0:
            for k, c in enumerate(model.free):
                out[j, c] += step[p - own + k]
            settle(out, j, model)
    return out


@subroutine
def linearised(
    params: Array, model: Model, where: Array, traces: Array, goal: Array, path: Array
) -> Array:
    """The `normal_matrix` of the cost, prior and all."""
    rows, filled = jacobian(params, model, where, traces, goal, path)
    matrix = normal_matrix(rows, filled)
    add_prior(params, model, matrix)
    return matrix


@kernel
def information(params: Array, model: Model, first: int, samples: int) -> Array:
    """`linearised` without an error, on some samples from `first` on."""
    path, where, traces = render(params, model, first, samples)
    return linearised(params, model, where, traces, path, path)


@subroutine
def fit(
    params: Array,
    model: Model,
    goal: Array,
    first: int,
    ends: tuple[bool, bool],
    tolerance: float,
    bar: float,
) -> tuple[Array, Array, float]:
    """Fit params to the whitened path `goal`, which starts at sample `first`.

    `ends` says whether the first and the last point may move. The fit stops when a step gains
    less than `tolerance`, or when the cost is too far above `bar` for the steps to bring it there.
    Returns the params, their whitened path and their cost.
    """
    samples, damping = len(goal) // model.dim, FIRST_DAMPING
    path, where, traces = render(params, model, first, samples)
    now = cost(params, model, goal, path)
    for taken in range(MAX_STEPS):
        matrix = linearised(params, model, where, traces, goal, path)
        scales = damping_scales(params, model, matrix, ends)
        gain = 0.0
        for _ in range(6):
            trial = moved(params, model, solve(matrix, scales, damping))
            trial_path, where, traces = render(trial, model, first, samples)
            gain = now - cost(trial, model, goal, trial_path)
            if gain > 0:
                params, path, now, damping = trial, trial_path, now - gain, damping / 4
                break
            damping *= 6
        if not gain > 0 or (taken > 0 and (gain < tolerance or now - PATIENCE * gain > bar)):
            break
    return params, path, now
