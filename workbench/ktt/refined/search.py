"""Sweeps along a run that polish, split or merge its strokes, a few neighbours at a time.

Each trial fit sees only a window of strokes, so a sweep takes time in proportion to the run.
"""

import math

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.refined.model import (
    BEND,
    CENTRE,
    COLUMNS,
    LOG_WIDTH,
    MERGE_LOSS,
    NORMAL,
    PIECES,
    SPLIT_GAIN,
    TARGET,
    TURN,
    TURN_PER_CORNER,
    G,
    Model,
    add,
    chord,
    clamp,
    copy_rows,
    cross,
    curve_knots,
    dot,
    norm,
    plane,
    render,
    stretch,
    vector,
)
from workbench.ktt.refined.solver import cost, fit, settle

MERGE, POLISH, SPLIT = range(-1, 2)
"""The moves, named by the number of strokes that they add."""
WINDOW = 16
"""A polish fits this many strokes together."""
OVERLAP = 4
"""It shares this many with the next window, whose ends it could not move."""
TOLERANCE = 0.07
"""A fit stops when a step gains less than this share of a stroke's penalty."""
LEAST_SAMPLES = 3
"""No run is split into more strokes than one for this many samples."""
RETRY = 1.5
"""A move is tried again if it missed its penalty by less than this factor."""
PAUSE = 4.0
"""Bells do not touch if their centres lie this many times their combined width apart."""


@subroutine
def half_of(
    centre: float, width: float, turn: float, bend: float, side: int, mid_heading: float
) -> tuple[float, float, float, float]:
    """The centre, width, turn and bend of a stroke's first (`side` -1) or second half (1).

    As 0.6^2 + 0.8^2 = 1, the two bells together keep its centre and width. `mid_heading` is the
    curve's h(1/2). The halves of a clothoid follow it exactly.
    """
    return centre + side * 0.6 * width, 0.8 * width, turn / 2 - side * bend * mid_heading, bend / 4


@subroutine
def split(params: Array, j: int, model: Model) -> Array:
    """The params with stroke j as its two halves."""
    out = np.empty((len(params) + 1, COLUMNS))
    copy_rows(params, 0, j + 1, out, 0)
    copy_rows(params, j, len(params), out, j + 1)
    stroke = params[j]
    middle = curve_knots(stroke[TURN], stroke[BEND], model.heading)[PIECES // 2, G]
    along, across = plane(params, j)
    for axis in range(3):
        reached = middle.real * along[axis] + middle.imag * across[axis]
        out[j, TARGET + axis] = params[j - 1, TARGET + axis] + reached
    whole = (stroke[CENTRE], math.exp(stroke[LOG_WIDTH]), stroke[TURN], stroke[BEND])
    for row, side in ((j, -1), (j + 1, 1)):
        half = out[row]
        half[CENTRE], width, half[TURN], half[BEND] = half_of(*whole, side, model.heading[PIECES])
        half[LOG_WIDTH] = math.log(width)
        settle(out, row, model)
    return out


@subroutine
def merge(params: Array, j: int, model: Model) -> Array:
    """Strokes j and j + 1 as one, most like the longer; across a pause, the shorter is dropped."""
    first = chord(params, j)
    second = chord(params, j + 1)
    apart = params[j + 1, CENTRE] - params[j, CENTRE]
    early_variance = math.exp(2 * params[j, LOG_WIDTH])
    late_variance = math.exp(2 * params[j + 1, LOG_WIDTH])
    share = norm(second) / (norm(first) + norm(second) + 1e-300)
    if apart**2 > PAUSE**2 * (early_variance + late_variance):
        share = round(share)
    longer = j + round(share)
    out = np.empty((len(params) - 1, COLUMNS))
    copy_rows(params, 0, j, out, 0)
    copy_rows(params, longer, longer + 1, out, j)
    copy_rows(params, j + 2, len(params), out, j + 1)
    merged = out[j]
    for c in range(TARGET, NORMAL):
        merged[c] = params[j + 1, c]

    # The bell has the mean and the variance of the two bells' mixture.
    evenness = 4 * share * (1 - share)
    within = early_variance + share * (late_variance - early_variance)
    merged[CENTRE] = params[j, CENTRE] + share * apart
    merged[LOG_WIDTH] = math.log(within + evenness * apart**2 / 4) / 2
    # Two strokes of equal length become an arc around their corner.
    corner = math.atan2(dot(cross(first, second), vector(out, j, NORMAL)), dot(first, second))
    merged[TURN] += evenness * (TURN_PER_CORNER * corner - merged[TURN])
    merged[BEND] *= 1 - evenness
    settle(out, j, model)
    return out


@subroutine
def put_in_order(params: Array) -> None:
    """Sort the strokes by their centres. Each keeps its chord, so the path stays the same."""
    for last in range(2, len(params)):
        for j in range(last, 1, -1):
            earlier = params[j - 1]
            later = params[j]
            if not later[CENTRE] < earlier[CENTRE]:
                break
            for c in range(COLUMNS):
                if TARGET <= c < NORMAL:
                    earlier[c] = params[j - 2, c] + later[c] - earlier[c]
                else:
                    earlier[c], later[c] = later[c], earlier[c]


@subroutine
def squares(error: Array, start: int, stop: int) -> float:
    total = 0.0
    for i in range(max(start, 0), min(stop, len(error))):
        total += error[i] ** 2
    return total


@subroutine
def worth_trying(params: Array, j: int, error: Array, dim: int, move: int, penalty: float) -> bool:
    """A split needs an error to remove; and what failed badly is not tried again unchanged."""
    if move == SPLIT:
        centre = params[j, CENTRE]
        reach = 2 * math.exp(params[j, LOG_WIDTH])
        near = squares(error, int(centre - reach) * dim, (int(centre + reach) + 2) * dim)
        return min(near, RETRY * params[j, SPLIT_GAIN]) > penalty
    return move == POLISH or params[j, MERGE_LOSS] < RETRY * penalty


@subroutine
def share_of(
    window: Array, model: Model, error: Array, first: int, last: int
) -> tuple[Array, float]:
    """What the other strokes leave for a window to explain, and the window's cost as it stands."""
    path, _, _ = render(window, model, first, last - first)
    goal = np.empty(len(path))
    add(error[first * model.dim :], 1.0, path, goal)
    return goal, cost(window, model, goal, path)


@subroutine
def attempt(
    window: Array,
    j: int,
    model: Model,
    error: Array,
    ends: tuple[bool, bool],
    move: int,
    penalty: float,
) -> Array:
    """The window after a move on its stroke j and a fit, if that pays; otherwise as it was.

    `error` is the whitened error of the whole run, and is kept up to date.
    """
    samples = len(error) // model.dim
    first, last = stretch(window, model, samples, 1.0)
    starts_run, ends_run = ends
    first = 0 if starts_run else first
    last = samples if ends_run else last
    goal, before = share_of(window, model, error, first, last)
    trial = window
    if move != POLISH:
        trial = split(window, j, model) if move == SPLIT else merge(window, j, model)
    bar = before - move * penalty
    trial, path, after = fit(trial, model, goal, first, ends, TOLERANCE * penalty, bar)
    earliest, latest = stretch(trial, model, samples, 0.0)
    if after < bar and (earliest < first or latest > last):
        # A stroke has outgrown the samples that it was fitted to: judge it on all that it moves.
        first = min(first, earliest)
        last = max(last, latest)
        goal, before = share_of(window, model, error, first, last)
        path, _, _ = render(trial, model, first, last - first)
        after = cost(trial, model, goal, path)
    if not after < before - move * penalty:
        if move != POLISH:
            window[j, SPLIT_GAIN if move == SPLIT else MERGE_LOSS] = move * (before - after)
        return window
    add(goal, -1.0, path, error[first * model.dim :])
    if move != POLISH:
        for other in range(1, len(trial)):
            trial[other, SPLIT_GAIN] = np.inf
            trial[other, MERGE_LOSS] = 0
        trial[j, MERGE_LOSS] = before - after if move == SPLIT else 0
    put_in_order(trial)
    return trial


@subroutine
def sweep(
    params: Array, model: Model, error: Array, move: int, penalties: Array, out: Array
) -> int:
    """Try a move on each stroke of a run in turn. Returns how many rows of `out` it has filled.

    Rows are copied to `out` only as the window reaches them, so the window is always its end.
    """
    ahead = WINDOW if move == POLISH else 3 if move == MERGE else 2
    samples = len(error) // model.dim
    size = 0  # the rows of `out` that are filled
    read = 0  # the rows of `params` that have been copied there
    j = 1  # the row of `out` whose turn it is
    while True:
        more = clamp(j + ahead - size, 0, len(params) - read)
        copy_rows(params, read, read + more, out, size)
        size += more
        read += more
        unread = len(params) - read
        if j + (move == MERGE) >= size:
            return size
        added = 0
        crowded = move == SPLIT and LEAST_SAMPLES * (size + unread) > samples
        penalty = penalties[clamp(int(out[j, CENTRE]), 0, samples - 1)]
        if not crowded and worth_trying(out, j, error, model.dim, move, penalty):
            base = max(j - 2, 0)  # the window has one stroke before j, and that one's start
            ends = (base == 0, unread == 0)
            window = attempt(out[base:size], j - base, model, error, ends, move, penalty)
            copy_rows(window, 0, len(window), out, base)
            added = base + len(window) - size
            size += added
        if move == POLISH and not unread:
            return size
        j += WINDOW - OVERLAP if move == POLISH else 1 + added


@kernel(notice="Compiling the stroke fit. This takes about 20 s, and only the first time.")
def sweep_runs(
    runs: Array, rows: Array, model: Model, goal: Array, samples: Array, move: int, penalty: Array
) -> tuple[Array, Array, float]:
    """`sweep` for runs that lie end to end, at the offsets `rows` and `samples`.

    `penalty` has a value for each sample. Returns the new params, their offsets and the squared
    error. To keep strokes' centres within their runs, their bound in `model` is overwritten.
    """
    out = np.empty((2 * len(runs), COLUMNS))
    new_rows = np.empty(len(rows), np.int64)
    errors = np.empty(len(goal))
    new_rows[0] = filled = 0
    for run in range(len(rows) - 1):
        params = runs[rows[run] : rows[run + 1]]
        first = samples[run]
        count = samples[run + 1] - first
        model.high[CENTRE] = count - 1
        path, _, _ = render(params, model, 0, count)
        start = first * model.dim
        error = errors[start : start + len(path)]
        add(goal[start:], -1.0, path, error)
        filled += sweep(params, model, error, move, penalty[first:], out[filled:])
        new_rows[run + 1] = filled
    return out[:filled], new_rows, squares(errors, 0, len(errors))
