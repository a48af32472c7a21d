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
    FITTED,
    LOG_WIDTH,
    NORMAL,
    ROLL,
    START,
    STOP,
    TARGET,
    Model,
    add,
    add_trace,
    chord,
    clamp,
    clear,
    copy_rows,
    cross,
    dot,
    norm,
    plane,
    render,
    stretch,
    trace_of,
    vector,
)

FIRST_DAMPING = 0.02
"""It falls by 4 after a step that gains, and rises by 6 after one that does not, up to 6 times."""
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
    penalty = error = 0.0
    weight = first_weight(model.memory)
    for j in range(1, len(params)):
        along = chord(params, j)
        penalty += model.stiffness[FITTED] * dot(along, along)
        for c in model.free:
            penalty += model.stiffness[c] * (params[j, c] - model.usual[c]) ** 2
    for i in range(len(goal)):
        error += ((goal[i] - path[i]) * (weight if i < model.dim else 1.0)) ** 2
    return model.prior * penalty + error


@subroutine
def by_column(
    params: Array, j: int, column: int, where: Array, traces: Array, dim: int, row: Array
) -> tuple[int, int]:
    """Write the path's derivative by a column of stroke j. Returns the samples that it moves."""
    start = where[j, START]
    stop = where[j, STOP]
    clear(row, start * dim, stop * dim)
    along, across = plane(params, j)
    if column == ROLL:  # what lies across the chord moves along the normal
        size = norm(along)
        x, y, z = vector(params, j, NORMAL)
        along = (0.0, 0.0, 0.0)
        across = (size * x, size * y, size * z)
    add_trace(trace_of(traces, where, j), column, along, across, start, dim, row)
    return start, stop


@subroutine
def by_target(
    params: Array, j: int, axis: int, where: Array, traces: Array, model: Model, row: Array
) -> tuple[int, int]:
    """Likewise by an axis of target point j, which ends one chord and starts the next."""
    dim = model.dim
    done = where[j, STOP]
    next_done = where[j + 1, STOP]
    start = min(where[j, START], where[j + 1, START])
    stop = max(done, next_done)
    clear(row, start * dim, stop * dim)
    for i in range(min(done, next_done), stop):  # one of the two strokes is over
        row[i * dim + axis] = (1 - model.memory) * (1 if done < next_done else -1)
    for k, sign in ((j, 1.0), (j + 1, -1.0)):
        if 0 < k < len(params):
            pull = (sign * (axis == 0), sign * (axis == 1), sign * (axis == 2))
            across = cross(vector(params, k, NORMAL), pull)
            add_trace(trace_of(traces, where, k), ROLL, pull, across, where[k, START], dim, row)
    return start, stop


@subroutine
def jacobian(
    params: Array, model: Model, where: Array, traces: Array, goal: Array, path: Array
) -> tuple[Array, Array]:
    """A row for each unknown and one for the error, and the part of each row that is filled in."""
    dim = model.dim
    free = len(model.free)
    unknowns = len(params) * (free + dim) - free  # the first row of params is only a point
    rows = np.empty((unknowns + 1, len(goal)))
    filled = np.empty((len(rows), 2), np.int64)
    for p, row in enumerate(rows):
        j, k = divmod(p + free, free + dim)
        if p == unknowns:
            add(goal, -1.0, path, row)
            start = 0
            stop = len(goal) // dim
        elif k < free:
            start, stop = by_column(params, j, model.free[k], where, traces, dim, row)
        else:
            start, stop = by_target(params, j, k - free, where, traces, model, row)
        filled[p, START] = start * dim
        filled[p, STOP] = stop * dim
        for i in range(start * dim, min(stop, 1) * dim):
            row[i] *= first_weight(model.memory)
    return rows, filled


@subroutine
def normal_matrix(rows: Array, filled: Array) -> Array:
    """The rows' products with each other. Only the lower triangle is filled in."""
    matrix = np.empty((len(rows), len(rows)))
    for p in range(len(rows)):
        for q in range(p + 1):
            start = max(filled[p, START], filled[q, START])
            stop = min(filled[p, STOP], filled[q, STOP])
            matrix[p, q] = inner(rows, p, q, start, stop)
    return matrix


@subroutine
def add_prior(params: Array, model: Model, matrix: Array) -> None:
    """Add the prior's curvature and slope to the normal matrix."""
    slope = matrix[-1]
    chord_weight = model.prior * model.stiffness[FITTED]
    p = model.dim  # runs through the unknowns after the first point
    for j in range(1, len(params)):
        for c in model.free:
            weight = model.prior * model.stiffness[c]
            matrix[p, p] += weight
            slope[p] -= weight * (params[j, c] - model.usual[c])
            p += 1
        for axis in range(model.dim):
            q = p - len(model.free) - model.dim  # the same axis of the point before
            matrix[p, p] += chord_weight
            matrix[q, q] += chord_weight
            matrix[p, q] -= chord_weight
            pull = chord_weight * chord(params, j)[axis]
            slope[p] -= pull
            slope[q] += pull
            p += 1


@subroutine
def damping_scales(params: Array, model: Model, matrix: Array, ends: tuple[bool, bool]) -> Array:
    """How much to damp each unknown. The axes share one scale, so that rotation changes nothing.

    An unknown that pushes against its bound is held, and so are the end points of a window that
    is only a part of its run.
    """
    slope = matrix[-1]
    scales = np.empty(len(matrix) - 1)
    first_moves, last_moves = ends
    p = 0  # runs through the unknowns
    for j, stroke in enumerate(params):
        if j > 0:
            for c in model.free:
                held = stroke[c] >= model.high[c] if slope[p] > 0 else stroke[c] <= model.low[c]
                unit = math.exp(-2 * stroke[LOG_WIDTH]) if c == CENTRE else 1.0
                scales[p] = HELD if held else matrix[p, p] + unit * model.prior
                p += 1
        mean = 0.0
        for q in range(p, p + model.dim):
            mean += matrix[q, q] / model.dim
        held = (j == 0 and not first_moves) or (j == len(params) - 1 and not last_moves)
        for _ in range(model.dim):
            scales[p] = HELD if held else mean
            p += 1
    return scales


@subroutine
def solve(matrix: Array, scales: Array, damping: float) -> Array:
    """Solve (J'J + damping diag(scales)) step = J'e by Cholesky's method, within the band.

    SciPy's banded solver cannot be called from compiled code, and NumPy's ignores the band.
    """
    n = len(scales)
    factor = np.empty((n + 1, n))
    begins = np.empty(n, np.int64)  # each row's first column within the band
    for p in range(n + 1):  # in the last row, this is the forward substitution
        begin = 0
        while begin < p < n and matrix[p, begin] == 0:
            begin += 1
        for q in range(begin, p):
            known = inner(factor, p, q, max(begin, begins[q]), q)
            factor[p, q] = (matrix[p, q] - known) * factor[q, q]
        if p < n:  # the diagonal is kept inverted
            pivot = matrix[p, p] + damping * scales[p] - inner(factor, p, p, begin, p)
            factor[p, p] = 1 / math.sqrt(pivot if pivot > 0 else HELD)
            begins[p] = begin
    step = factor[n]
    for p in range(n - 1, -1, -1):
        step[p] *= factor[p, p]
        for q in range(begins[p], p):
            step[q] -= factor[p, q] * step[p]
    return step


@subroutine
def settle(params: Array, j: int, model: Model) -> None:
    """Put stroke j within its bounds, apply its ROLL, and set its normal square to its chord."""
    stroke = params[j]
    for c in range(FITTED):
        stroke[c] = clamp(stroke[c], model.low[c], model.high[c])
    along, across = plane(params, j)
    upright = cross(along, across)
    if model.dim == 3 and norm(upright) > 0:
        keep = math.cos(stroke[ROLL]) / norm(upright)
        tilt = math.sin(stroke[ROLL]) / norm(across)
        for axis in range(3):
            stroke[NORMAL + axis] = keep * upright[axis] - tilt * across[axis]
    stroke[ROLL] = 0


@subroutine
def moved(params: Array, model: Model, step: Array) -> Array:
    """The params after a step in the unknowns."""
    out = np.empty(params.shape)
    copy_rows(params, 0, len(params), out, 0)
    p = 0  # runs through the unknowns
    for j in range(len(params)):
        if j > 0:
            for c in model.free:
                out[j, c] += step[p]
                p += 1
        for c in range(TARGET, TARGET + model.dim):
            out[j, c] += step[p]
            p += 1
        if j > 0:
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
def information(params: Array, model: Model, samples: int) -> Array:
    """`linearised` without an error, on those of a run's samples that the strokes move."""
    first, last = stretch(params, model, samples, 1.0)
    path, where, traces = render(params, model, first, last - first)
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
    samples = len(goal) // model.dim
    damping = FIRST_DAMPING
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
                params = trial
                path = trial_path
                now -= gain
                damping /= 4
                break
            damping *= 6
        if not gain > 0 or (taken > 0 and (gain < tolerance or now - PATIENCE * gain > bar)):
            break
    return params, path, now
