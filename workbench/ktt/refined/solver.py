"""Levenberg-Marquardt for a run's params, with a banded Jacobian.

The unknowns are in time order: the first target point, then each stroke's free columns and its
target point. A stroke's columns move only the samples in its span, and a target point only those
of its two strokes, so the normal matrix is banded.
"""

import math

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.refined.model import (
    CENTRE,
    LOG_WIDTH,
    NORMAL,
    OWN,
    ROLL,
    TARGET,
    Model,
    chord,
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
def inner(a: Array, p: int, b: Array, q: int, start: int, stop: int) -> float:
    """The product of two rows between two columns. Unsigned indices let the loop vectorise."""
    total = 0.0
    for i in range(np.uint64(start), np.uint64(max(start, stop))):
        total += a[p, i] * b[q, i]
    return total


@subroutine
def weighted_error(goal: Array, path: Array, model: Model) -> Array:
    """goal - path as one row, with the first sample's weight."""
    error = np.empty((1, goal.size))
    for i in range(len(goal)):
        for axis in range(model.dim):
            error[0, i * model.dim + axis] = goal[i, axis] - path[i, axis]
    for axis in range(model.dim):
        error[0, axis] *= first_weight(model)
    return error


@subroutine
def first_weight(model: Model) -> float:
    """Without this, an error that fades away from the first sample would cost next to nothing."""
    return math.sqrt((1 + model.memory) / (1 - model.memory))


@subroutine
def cost(params: Array, model: Model, goal: Array, path: Array) -> float:
    """The squared error of a whitened path, plus the prior's penalty."""
    total = 0.0
    for j in range(1, len(params)):
        total += model.stiffness[OWN] * dot(chord(params, j), chord(params, j))
        for c in model.free:
            total += model.stiffness[c] * (params[j, c] - model.usual[c]) ** 2
    error = weighted_error(goal, path, model)
    return model.prior * total + inner(error, 0, error, 0, 0, goal.size)


@subroutine
def own_columns(
    params: Array, j: int, model: Model, trace: Array, start: int, out: Array, p: int
) -> None:
    """Write the derivatives of the path by stroke j's free columns, from row p of `out` on."""
    along, normal, dim = chord(params, j), vector(params, j, NORMAL), model.dim
    across = cross(normal, along)
    for k, c in enumerate(model.free):
        for axis in range(dim):
            x, y = along[axis], across[axis]
            if c == ROLL:
                x, y = 0.0, math.sqrt(dot(along, along)) * normal[axis]
            for i in range(len(trace)):
                at = np.uint64((start + i) * dim + axis)
                out[p + k, at] = x * trace[i, c].real + y * trace[i, c].imag


@subroutine
def add_target_column(
    normal: tuple[float, float, float],
    pull: tuple[float, float, float],
    trace: Array,
    start: int,
    dim: int,
    out: Array,
) -> None:
    """Add to `out` how a stroke's samples move when its chord changes by `pull`."""
    across = cross(normal, pull)
    for axis in range(dim):
        x, y = pull[axis], across[axis]
        for i in range(len(trace)):
            at = np.uint64((start + i) * dim + axis)
            out[at] += x * trace[i, ROLL].real + y * trace[i, ROLL].imag


@subroutine
def jacobian(
    params: Array, model: Model, where: Array, traces: Array, samples: int
) -> tuple[Array, Array]:
    """A row of derivatives for each unknown, and the part of each row that is filled in."""
    dim, own, last = model.dim, len(model.free), len(params) - 1
    rows = np.empty((last * (own + dim) + dim, samples * dim))
    filled = np.empty((len(rows), 2), np.int64)
    for j in range(last + 1):
        p = j * (own + dim)
        start, stop = where[j, 0], where[j, 1]
        next_start, next_stop = (
            (where[j + 1, 0], where[j + 1, 1]) if j < last else (samples, samples)
        )
        if j > 0:
            own_columns(
                params, j, model, traces[where[j, 2] : where[j + 1, 2]], start, rows, p - own
            )
            for q in range(p - own, p):
                filled[q, 0], filled[q, 1] = start * dim, stop * dim
        for axis in range(dim):
            row = rows[p + axis]
            filled[p + axis, 0] = min(start, next_start) * dim
            filled[p + axis, 1] = max(stop, next_stop) * dim
            for i in range(filled[p + axis, 0], filled[p + axis, 1]):
                row[i] = 0
            for i in range(min(stop, next_stop), max(stop, next_stop)):  # one of the two is over
                row[i * dim + axis] = (1 - model.memory) * (1 if stop < next_stop else -1)
            for k in range(max(j, 1), min(j + 1, last) + 1):
                sign = 1.0 if k == j else -1.0
                pull = (sign * (axis == 0), sign * (axis == 1), sign * (axis == 2))
                trace = traces[where[k, 2] : where[k + 1, 2]]
                add_target_column(vector(params, k, NORMAL), pull, trace, where[k, 0], dim, row)
    return rows, filled


@subroutine
def normal_equations(
    rows: Array, filled: Array, error: Array, block: int
) -> tuple[Array, Array, Array]:
    """The lower triangle of J'J, where each of its rows begins, and J'e."""
    n = len(rows)
    matrix, begins, slope = np.zeros((n, n)), np.empty(n, np.int64), np.empty(n)
    for p in range(n):
        start, stop, q = filled[p, 0], filled[p, 1], 0
        while q < p - block and (filled[q, 1] <= start or filled[q, 0] >= stop):
            q += 1
        begins[p] = q
        for q in range(begins[p], p + 1):
            matrix[p, q] = inner(
                rows, p, rows, q, max(start, filled[q, 0]), min(stop, filled[q, 1])
            )
        slope[p] = inner(rows, p, error, 0, start, stop)
    return matrix, begins, slope


@subroutine
def add_prior(params: Array, model: Model, matrix: Array, slope: Array) -> None:
    own, block, weight = (
        len(model.free),
        len(model.free) + model.dim,
        model.prior * model.stiffness[OWN],
    )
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
def damping_scales(
    params: Array, model: Model, matrix: Array, slope: Array, opens: bool, closes: bool
) -> Array:
    """How much to damp each unknown. The axes share one scale, so that rotation changes nothing.

    An unknown that pushes against its bound is held, and so are the end points of a window that
    is only a part of its run.
    """
    dim, own, last = model.dim, len(model.free), len(params) - 1
    scales = np.empty(len(slope))
    for j in range(last + 1):
        p, mean = j * (own + dim), 0.0
        for axis in range(dim):
            mean += matrix[p + axis, p + axis] / dim
        for axis in range(dim):
            held = (j == 0 and not opens) or (j == last and not closes)
            scales[p + axis] = HELD if held else mean
        for k in range(own if j else 0):
            c, q = model.free[k], p - own + k
            held = params[j, c] >= model.high[c] if slope[q] > 0 else params[j, c] <= model.low[c]
            unit = math.exp(-2 * params[j, LOG_WIDTH]) if c == CENTRE else 1.0
            scales[q] = HELD if held else matrix[q, q] + unit * model.prior
    return scales


@subroutine
def solve(matrix: Array, begins: Array, slope: Array, scales: Array, damping: float) -> Array:
    """Solve (matrix + damping diag(scales)) step = slope by Cholesky's method, within the band."""
    n = len(slope)
    factor, step = np.empty((n, n)), np.empty((1, n))  # the factor's diagonal is kept inverted
    for p in range(n):
        for q in range(begins[p], p):
            known = inner(factor, p, factor, q, max(begins[p], begins[q]), q)
            factor[p, q] = (matrix[p, q] - known) * factor[q, q]
        pivot = matrix[p, p] + damping * scales[p] - inner(factor, p, factor, p, begins[p], p)
        factor[p, p] = 1 / math.sqrt(pivot if pivot > 0 else HELD)
        step[0, p] = (slope[p] - inner(factor, p, step, 0, begins[p], p)) * factor[p, p]
    for p in range(n - 1, -1, -1):
        step[0, p] *= factor[p, p]
        for q in range(begins[p], p):
            step[0, q] -= factor[p, q] * step[0, p]
    return step[0]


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
    out, own = params.copy(), len(model.free)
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
) -> tuple[Array, Array, Array]:
    """The `normal_equations` of the cost, prior and all."""
    rows, filled = jacobian(params, model, where, traces, len(goal))
    for p in range(len(rows)):
        for i in range(filled[p, 0], min(model.dim, filled[p, 1])):
            rows[p, i] *= first_weight(model)
    error = weighted_error(goal, path, model)
    matrix, begins, slope = normal_equations(rows, filled, error, len(model.free) + model.dim)
    add_prior(params, model, matrix, slope)
    return matrix, begins, slope


@kernel
def information(params: Array, model: Model, first: int, samples: int) -> Array:
    """The lower triangle of the normal matrix, on some samples from `first` on."""
    path, where, traces = render(params, model, first, samples)
    return linearised(params, model, where, traces, path, path)[0]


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
    samples, damping = len(goal), FIRST_DAMPING
    path, where, traces = render(params, model, first, samples)
    now = cost(params, model, goal, path)
    for taken in range(MAX_STEPS):
        matrix, begins, slope = linearised(params, model, where, traces, goal, path)
        scales = damping_scales(params, model, matrix, slope, ends[0], ends[1])
        gain = 0.0
        for _ in range(6):
            trial = moved(params, model, solve(matrix, begins, slope, scales, damping))
            trial_path, where, traces = render(trial, model, first, samples)
            gain = now - cost(trial, model, goal, trial_path)
            if gain > 0:
                params, path, now, damping = trial, trial_path, now - gain, damping / 4
                break
            damping *= 6
        if not gain > 0 or (taken > 0 and (gain < tolerance or now - PATIENCE * gain > bar)):
            break
    return params, path, now
