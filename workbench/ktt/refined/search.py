"""Sweeps along a run that polish, split or merge its strokes. Compiled, and called by `fit`.

*Params* have a row for each virtual target point. Row j > 0 also holds the stroke that leads to
its point, in the columns that `model` names. Time is counted in samples.

- A *move* refits strokes as they are (POLISH), makes two of one (SPLIT), or one of two (MERGE).
- It is tried on a *window*: a few consecutive rows, which are refitted while the others stay. So
  a sweep takes time in proportion to the run.
- The *cost* is the squared whitened error plus the prior's penalty. A move is kept if it lowers
  the cost by more than the *penalty* for each stroke that it adds.
- `error` is always the whitened error of the whole run, as (sample, axis), and is kept up to date.

The *whitened* error of positions e is e[i] - rho e[i-1]. A stroke's *chord* is the vector between
its two target points, whose axes are the columns from TARGET up to NORMAL. Two further columns keep
*notes* of moves that failed: SPLIT_GAIN is what splitting the stroke took off the cost, and
MERGE_LOSS what merging it with the next added. They are infinite and 0 until a move is tried.

What comes from the other modules:

- A `Model` is all that is fixed during a fit: the profile, the curve, the bounds and the prior.
- `draw(params, model, first, count)` gives a `Drawing`, whose `path` is the whitened path of those
  strokes on `count` samples from `first`. `fit` moves the strokes to bring that path to a `goal`.
- `bell` gives a row's centre and width, and `squares` an array's sum of squares.
- `paste(a, out, row, 0)` copies a into `out` from that row on, and `add(a, sign, b, out)` writes
  a + sign b into `out`, for as many rows as b has.

The constants limit the work that is done. They are conventions, and none is part of the model.
"""

import math

import numpy as np

from workbench._support.compiled import kernel, subroutine
from workbench.ktt._types import Array
from workbench.ktt.refined.drawing import LEVEL, PIECES, Drawing, G, curve_knots, draw, mix, stretch
from workbench.ktt.refined.linearisation import cost
from workbench.ktt.refined.model import (
    BEND,
    CENTRE,
    COLUMNS,
    LOG_WIDTH,
    MERGE_LOSS,
    NORMAL,
    SPLIT_GAIN,
    TARGET,
    TURN,
    TURN_PER_CORNER,
    Model,
    add,
    bell,
    chord,
    clamp,
    cross,
    dot,
    norm,
    paste,
    plane,
    squares,
    vector,
)
from workbench.ktt.refined.solver import Ends, fit, settle

# The moves. Each one's value is the number of strokes that it adds.
MERGE = -1
POLISH = 0
SPLIT = 1

WINDOW = 16
"""A polish fits this many strokes together."""
OVERLAP = 4
"""A polish shares this many strokes with the next window, since it cannot move its last point."""
TOLERANCE = 0.07
"""A fit stops when a step gains less than this share of the penalty."""
LEAST_SAMPLES = 3
"""No run is split into more strokes than one for this many samples."""
RETRY = 1.5
"""A move that failed is tried again only if it missed the penalty by less than this factor."""
PAUSE = 4.0
"""Two bells do not touch if their centres lie this many times their combined width apart."""


@kernel(notice="Compiling the stroke fit. This takes about 20 s, and only the first time.")
def sweep_runs(
    runs: Array, rows: Array, model: Model, goal: Array, samples: Array, move: int, penalty: Array
) -> tuple[Array, Array, float]:
    """`sweep` each run of a trial.

    The runs' params lie end to end in `runs`, at the offsets `rows`. Their whitened recordings lie
    in `goal`, at the offsets `samples`, and `penalty` has a value for each sample. To keep centres
    within their runs, their upper bound in `model` is overwritten.

    Returns the new params, their offsets and the squared error.
    """
    out = np.empty((2 * len(runs), COLUMNS))  # room for every stroke to be split
    new_rows = np.zeros(len(rows), np.int64)
    errors = np.empty(goal.shape)
    filled = 0
    for run in range(len(rows) - 1):
        after = run + 1
        params = runs[rows[run] : rows[after]]
        of_run = slice(samples[run], samples[after])
        error = errors[of_run]
        count = len(error)
        model.high[CENTRE] = count - 1
        add(goal[of_run], -1.0, draw(params, model, 0, count).path, error)  # error = goal - path
        filled += sweep(params, model, error, move, penalty[of_run], out[filled:])
        new_rows[after] = filled
    return out[:filled], new_rows, squares(errors)


@subroutine
def sweep(
    params: Array, model: Model, error: Array, move: int, penalties: Array, out: Array
) -> int:
    """Try a move on each stroke of a run in turn. Returns how many rows of `out` it has filled.

    Rows are copied to `out` only as the window reaches them. So the window is always the end of
    `out`, and can grow or shrink without moving the rest of the run. To split stroke j:

        row of `out`:   ...   j - 2         j - 1       j        j + 1     | still `unread`
        in the window:        start point   neighbour   halved   neighbour |
    """
    # `involved` strokes are changed by the move, and the window has `ahead` strokes from j on.
    polishing = move == POLISH
    involved = 2 if move == MERGE else 1
    ahead = WINDOW if polishing else involved + 1
    samples = len(error)
    unread = params  # the rows that have not been copied yet
    size = 0  # the rows of `out` that are filled
    j = 1  # the row of `out` whose turn it is
    while True:
        more = unread[: max(j + ahead - size, 0)]
        paste(more, out, size, 0)
        size += len(more)
        unread = unread[len(more) :]
        at_end = not len(unread)
        if j + involved > size:
            return size
        added = 0
        # A run has one more row than strokes, so its rows are the strokes that a split would give.
        crowded = move == SPLIT and LEAST_SAMPLES * (size + len(unread)) > samples
        penalty = penalties[clamp(int(out[j, CENTRE]), 0, samples - 1)]
        if not crowded and worth_trying(out[j], error, move, penalty):
            base = max(j - 2, 0)
            ends = Ends(base == 0, at_end)  # an outer point may move only if it ends the run
            window = attempt(out[base:size], j - base, model, error, ends, move, penalty)
            paste(window, out, base, 0)
            added = base + len(window) - size
            size += added
        if polishing and at_end:
            return size
        # After a split, both halves are passed over. A merged stroke is tried with the next one.
        j += WINDOW - OVERLAP if polishing else 1 + added


@subroutine
def worth_trying(stroke: Array, error: Array, move: int, penalty: float) -> bool:
    """Whether a move on this row of params could pay.

    A move is not tried again while the stroke's note says that it missed the penalty by more than
    the factor `RETRY`. A split or a merge nearby clears the note. A split also needs more squared
    error than the penalty to remove, within two widths of the stroke's centre.
    """
    if move == SPLIT:
        centre, width = bell(stroke)
        reach = 2 * width
        near = error[max(int(centre - reach), 0) : max(int(centre + reach) + 2, 0)]
        return min(squares(near), RETRY * stroke[SPLIT_GAIN]) > penalty
    return move == POLISH or stroke[MERGE_LOSS] < RETRY * penalty


@subroutine
def attempt(
    window: Array, j: int, model: Model, error: Array, ends: Ends, move: int, penalty: float
) -> Array:
    """The window after a move on its stroke j and a fit, if that pays; otherwise as it was.

    `ends` says whether the window's first and last points are the run's, and so may move. If the
    move is kept, `error` is updated in place.
    """
    samples = len(error)
    # The samples that the window's strokes move, with a margin into which the fit may shift them.
    first, last = stretch(window, model, samples, 1.0)
    first = 0 if ends.first else first  # a run's end point moves all the samples beyond it
    last = samples if ends.last else last
    drawing, goal, before = window_goal(window, model, error, first, last)
    recounts = move != POLISH  # whether the move changes the number of strokes
    splits = move == SPLIT
    tried = window
    if recounts:
        tried = split(window, j, model) if splits else merge(window, j, model)
        drawing = draw(tried, model, first, len(goal))
    # `before` and `after` are costs, and the move is kept if `after` is under `bar`. A split must
    # lower the cost by the penalty. A merge has a negative charge, and may raise it by as much.
    charge = move * penalty
    bar = before - charge
    tried, path, after = fit(tried, drawing, model, goal, first, ends, TOLERANCE * penalty, bar)

    earliest, latest = stretch(tried, model, samples, 0.0)  # without a margin
    if after < bar and (earliest < first or latest > last):
        # A stroke has outgrown the samples that it was fitted to: judge it on all that it moves.
        first = min(first, earliest)
        _, goal, before = window_goal(window, model, error, first, max(last, latest))
        path = draw(tried, model, first, len(goal)).path
        after = cost(tried, model, goal, path)

    gain = before - after
    if not gain > charge:
        if recounts:  # note the outcome, for `worth_trying`
            window[j, SPLIT_GAIN if splits else MERGE_LOSS] = move * gain
        return window
    add(goal, -1.0, path, error[first:])  # error = goal - path, on the goal's samples
    if recounts:  # the notes on these strokes are out of date
        tried[1:, SPLIT_GAIN] = np.inf
        tried[1:, MERGE_LOSS] = 0.0
        tried[j, MERGE_LOSS] = gain if splits else 0  # a merge would only undo the split
    put_in_order(tried)
    return tried


@subroutine
def window_goal(
    window: Array, model: Model, error: Array, first: int, last: int
) -> tuple[Drawing, Array, float]:
    """Between two samples: a window's drawing, the whitened path that it should draw, and its cost.

    That path is what the other strokes leave unexplained: the window's own path plus the error.
    """
    drawing = draw(window, model, first, last - first)
    goal = add(error[first:], 1.0, drawing.path, np.empty(drawing.path.shape))
    return drawing, goal, cost(window, model, goal, drawing.path)


@subroutine
def half_of(
    centre: float, width: float, turn: float, bend: float, side: int, mid_heading: float
) -> tuple[float, float, float, float]:
    """The centre, width, turn and bend of a stroke's first (`side` -1) or second half (1).

    The halves lie 0.6 widths to either side and are 0.8 as wide. As 0.6^2 + 0.8^2 = 1, together
    they keep the bell's variance.

    `mid_heading` is the curve's h(1/2). By its middle the stroke has turned by turn / 2 +
    bend h(1/2), and the second half turns by the rest. The halves of a clothoid follow it exactly,
    since h is quadratic and so has a quarter of its size on half of the length.
    """
    return centre + side * 0.6 * width, 0.8 * width, turn / 2 - side * bend * mid_heading, bend / 4


@subroutine
def split(params: Array, j: int, model: Model) -> Array:
    """The params with stroke j as its two halves, which meet at the middle of its curve."""
    out = np.empty((len(params) + 1, COLUMNS))
    paste(params, out, 0, 0)
    after = j + 1
    paste(params[j:], out, after, 0)
    stroke = params[j]
    # The curve's midpoint, as a complex number: its real part is in units of the chord, `along`,
    # and its imaginary part in units of the chord turned by a right angle, `across`.
    # `curve_knots` tabulates the curve at PIECES + 1 knots. LEVEL and G pick the point itself,
    # rather than one of its derivatives.
    middle = curve_knots(stroke, model.heading)[PIECES // 2, LEVEL, G]
    along, across = plane(params, j)
    for axis, c in enumerate(range(TARGET, NORMAL)):
        out[j, c] = params[j - 1, c] + (middle.real * along[axis] + middle.imag * across[axis])
    whole = (*bell(stroke), stroke[TURN], stroke[BEND])
    for row, side in ((j, -1), (after, 1)):
        half = out[row]
        mid_heading = model.heading[PIECES]  # the middle one of its 2 PIECES + 1 values
        half[CENTRE], width, half[TURN], half[BEND] = half_of(*whole, side, mid_heading)
        half[LOG_WIDTH] = math.log(width)
        settle(out, row, model)  # back within its bounds, with a normal square to its new chord
    return out


@subroutine
def merge(params: Array, j: int, model: Model) -> Array:
    """The params with strokes j and j + 1 as one, in which each counts by its chord's length.

    The longer one gives the shapes and the plane. Across a pause, it gives everything.
    """
    after = j + 1
    early = params[j]
    late = params[after]
    first = chord(params, j)
    second = chord(params, after)
    early_centre, early_width = bell(early)
    late_centre, late_width = bell(late)
    apart = late_centre - early_centre
    late_length = norm(second)
    late_share = late_length / (norm(first) + late_length + 1e-300)  # both may have no length
    late_is_longer = late_share > 0.5
    if abs(apart) > PAUSE * math.hypot(early_width, late_width):
        late_share = late_is_longer

    out = params[:-1].copy()
    paste(params[after:], out, j, 0)
    merged = out[j]
    longer = late if late_is_longer else early
    for c in range(COLUMNS):
        merged[c] = late[c] if TARGET <= c < NORMAL else longer[c]

    # The bell has the mean and the variance of the two bells' mixture. With p for `late_share`,
    # that variance is `within` + p (1 - p) apart^2. `mix(a, b, p)` is (1 - p) a + p b.
    evenness = 4 * late_share * (1 - late_share)  # 1 for equal lengths, and 0 if one has none
    within = mix(early_width**2, late_width**2, late_share)
    merged[CENTRE] = mix(early_centre, late_centre, late_share)
    merged[LOG_WIDTH] = math.log(within + evenness * apart**2 / 4) / 2
    # Two strokes of equal length become an arc around their corner, which is the signed angle
    # between their chords. The less even they are, the more the longer keeps its turn and bend.
    corner = math.atan2(dot(cross(first, second), vector(out, j, NORMAL)), dot(first, second))
    # An arc turns by twice the angle between the chords of its halves, and a sharp corner by just
    # that angle. TURN_PER_CORNER, 1.5, is a first guess midway between the two.
    merged[TURN] = mix(merged[TURN], TURN_PER_CORNER * corner, evenness)
    merged[BEND] *= 1 - evenness
    settle(out, j, model)
    return out


@subroutine
def put_in_order(params: Array) -> None:
    """Sort the strokes by their centres, by insertion. Each keeps its chord, and so its way."""
    for last in range(2, len(params)):
        for j in range(last, 1, -1):
            earlier = params[j - 1]
            later = params[j]
            if not later[CENTRE] < earlier[CENTRE]:
                break
            for c in range(COLUMNS):
                one = earlier[c]
                other = later[c]
                if TARGET <= c < NORMAL:  # the point between the two is reached by the other chord
                    earlier[c] = params[j - 2, c] + other - one
                else:
                    earlier[c] = other
                    later[c] = one
