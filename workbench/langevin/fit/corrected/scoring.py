"""Fisher scoring: the quadratic that approximates each mover's deviance near its present values.

A step whose error of prediction u has the variance S adds u²/S + log(2 pi S) to the deviance. Let a
small move d of the values change the prediction by a·d, and log S by b·d. With the expected second
derivatives, the step then adds a constant plus

    (u - a·d)² / S  +  (u²/S - 1 - b·d)² / 2

So the best move is that of two regressions at once: of the errors on the slopes a, and of their
excess squares on the slopes b. Only the sums of products of those regressions' columns are kept.

The filter gives the slopes by the strengths exactly. Those by the other values are numerical.

A *mover* is one set of parameters, and its *values* are those as the optimiser sees them. Both
regressions have a column for each value, then one for the spring on each axis, then the response:

    | strengths | log noise factors | log mass | log noise | tracker | memory | springs | response |

The springs are the potential's mean curvature, which the filter solves exactly. They follow from
the strengths, so their columns are folded into the strengths' at the end.

A `BlockFilter` is the Kalman filter of a block of samples, along the axes of the rotation
`likelihood.frame`. Its `run` gives the (axis, sample) errors and their variances. It can first add
a change to its `settings`, which are (axis, mover, 4): the mass, the memory, the spring, and the
tracker's variance over the noise. The block also has:

- `movers`, their parameters, and `mover`, the index of each sample's mover.
- `columns`, (axis, view, sample, strength): the force of each term at a strength of 1.
- `drags`, which maps each `Drag`'s column to the share of each step that lies inside it.
- `noise`, `tracker_variance` and `unit_spring` for each mover, and `springs` as (mover, axis). The
  unit spring takes back about a whole displacement in one step.
- `whitener`, the matrix that makes the axes' errors independent and alike.
- `likelihood.stiffness`, (strength, axis): the spring that each term gives at a strength of 1.
- `likelihood.pilot`, a simple fit with the mean time `step` and each axis's `tracker_shares`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.fit.corrected.likelihood import BlockFilter
from workbench.langevin.fit.corrected.pilot import LEAST_TRACKER, step_variance
from workbench.langevin.fit.recording.samples import LEAD

NUDGE = 1e-4  # the relative step of a numerical derivative
# A memory changes the errors less, so its step is longer to rise above rounding.
MEMORY_NUDGE = 5e-4
SLACK_SPRING = 0.02  # of the unit spring. A weaker one changes no variance to speak of


class Quadratics(NamedTuple):
    """What a block of rows says of its movers."""

    # (mover, value + 1, value + 1): G, such that a move d gives the deviance (-d, 1) G (-d, 1).
    sums: Floats
    squared_errors: Floats  # (axis, axis): the sums of products of the standardised errors


class _Regressors(NamedTuple):
    """The regressions' columns that follow those of the strengths."""

    factors: range  # the logarithm of each drag's factor on the noise
    mass: int
    noise: int
    tracker: int
    memory: int
    springs: list[int]  # one for each axis
    response: int


class _Nudged(NamedTuple):
    """A run of the filter with one value changed a little."""

    column: int | list[int]  # that value's; a spring has another on each axis
    change: Floats | float  # of the value, for each sample or for all
    errors: Floats
    variance: Floats


def quadratics(block: BlockFilter) -> Quadratics:
    """The quadratic of each of a block's movers, in the values that `Columns` describes.

    If the rows have more columns than the movers have strengths, the others belong to terms that
    are only tried. They come after the strengths' columns, and are taken at a strength of zero.
    """
    from workbench.langevin.fit.mixed._kernels import add_products

    dims, _, samples, width = block.columns.shape  # `width` counts the strengths' columns
    first = width + len(block.drags)
    mass, noise, tracker, memory, *springs, response = range(first, first + 5 + dims)
    at = _Regressors(range(width, first), mass, noise, tracker, memory, springs, response)

    slopes = np.zeros((dims, samples, response + 1))  # of the predictions
    errors, variance = block.run(slopes=slopes)
    # A force changes no variance, so of the strengths the second regression has only the drags',
    # which are frictions. `widening` lists its columns, and `place` finds a column in that list.
    widening = np.array([*block.drags, *range(width, response + 1)])
    place = {column: k for k, column in enumerate(widening)}
    log_slopes = np.zeros((dims, samples, len(widening)))  # of the variances' logarithms
    for nudged in _nudged_runs(block, at):
        of_predictions = (errors - nudged.errors) / nudged.change
        of_variances = (nudged.variance / variance - 1) / nudged.change
        for axis, column in enumerate(np.broadcast_to(nudged.column, dims)):
            slopes[axis, :, column] = of_predictions[axis]
            log_slopes[axis, :, place[column]] = of_variances[axis]
    for column, inside in zip(at.factors, block.drags.values(), strict=True):
        log_slopes[:, :, place[column]] = inside
    # The noise needs no run of its own. It multiplies every variance, and the filter sees it only
    # in the ratio T / noise, for the tracker's variance T. So d / d log(noise) is -T d / dT, plus 1
    # for the logarithm of a variance.
    tracker_variance = block.tracker_variance[block.mover]
    slopes[:, :, noise] = -tracker_variance * slopes[:, :, tracker]
    log_slopes[:, :, place[noise]] = 1 - tracker_variance * log_slopes[:, :, place[tracker]]

    is_predicted = block.rows.age >= LEAD  # a stretch's first samples are taken as given
    weight = is_predicted / np.sqrt(variance)
    standardised = errors * weight
    # Summed over the axes, these are the squares of the errors once those are made independent.
    squares = standardised * (block.whitener.T @ block.whitener @ standardised)
    slopes[:, :, response] = errors
    log_slopes[:, :, place[response]] = squares - 1

    movers = len(block.noise)
    sums = np.zeros((movers, response + 1, response + 1))
    # `add_products` weights the rows, mixes their axes by a matrix, and sums X'X for each mover.
    add_products(slopes, weight, block.whitener, block.mover, sums)
    from_variances = np.zeros((movers, len(widening), len(widening)))
    half_weight = np.tile(is_predicted * np.sqrt(0.5), (dims, 1))
    add_products(log_slopes, half_weight, np.eye(dims), block.mover, from_variances)
    sums[:, widening[:, None], widening] += from_variances
    # The constant is set so that the quadratic, without a move, is the deviance itself.
    deviance = (squares + np.log(2 * np.pi * variance)).sum(axis=0)
    sums[:, response, response] = np.bincount(block.mover, deviance * is_predicted, movers)

    along_data_axes = block.likelihood.frame @ standardised
    return Quadratics(_without_springs(sums, block, at), along_data_axes @ along_data_axes.T)


def _nudged_runs(block: BlockFilter, at: _Regressors) -> Iterator[_Nudged]:
    """A run of the filter for each value that is no force, with that value a little larger."""
    movers = block.movers
    mover = block.mover
    pilot = block.likelihood.pilot
    # Unit vectors, each of which picks one of the filter's four settings.
    of_mass, of_memory, of_spring, of_tracker = np.eye(4)

    # The tracker's variance may be zero, so its nudge has a least size: a small share of the
    # variance of one step. Like the setting, `least` and `more` are ratios to the noise.
    least = LEAST_TRACKER * step_variance(pilot.step, movers.mass, movers.force_memory)
    more = NUDGE * (block.tracker_variance / block.noise + least)
    # The data's axes have fixed shares of that variance, which turn by the squared cosines.
    axis_shares = (block.likelihood.frame.T**2 * pilot.tracker_shares).sum(axis=1)
    run = block.run(np.multiply.outer(np.outer(axis_shares, more), of_tracker))
    yield _Nudged(at.tracker, (more * block.noise)[mover], *run)

    if movers.mass.any():  # the value is log(mass); the memory is a share of the mass, and follows
        run = block.run(NUDGE * block.settings * (of_mass + of_memory))
        yield _Nudged(at.mass, np.log1p(NUDGE), *run)
    if movers.force_memory.any():  # the value is (memory / mass)²
        change = ((1 + MEMORY_NUDGE) ** 2 - 1) * (movers.force_memory / movers.mass) ** 2
        run = block.run(MEMORY_NUDGE * block.settings * of_memory)
        yield _Nudged(at.memory, change[mover], *run)

    more_spring = NUDGE * block.unit_spring
    # The unit spring times the step is 1 + mass / step, the friction that matters within one step.
    more_friction = more_spring[mover] * pilot.step
    for column, inside in block.drags.items():
        yield _Nudged(column, more_friction, *block.run(more_friction=more_friction * inside))
    # In the search for a term's size, the rows have extra columns, whose curvature is not known.
    # To compare fairly with those, the fitted columns then get no slopes by the springs either.
    are_all_fitted = at.factors.start == len(block.likelihood.stiffness)
    if are_all_fitted and np.any(block.springs > SLACK_SPRING * block.unit_spring[:, None]):
        yield _Nudged(at.springs, more_spring[mover], *block.run(np.outer(more_spring, of_spring)))


def _without_springs(sums: Floats, block: BlockFilter, at: _Regressors) -> Floats:
    """The sums with the springs' columns folded into the strengths', by the chain rule.

    A spring is the sum of each strength times its stiffness, unless that is below zero.
    """
    stiffness = block.likelihood.stiffness
    kept = np.delete(np.eye(at.response + 1), at.springs, axis=1)
    chain = np.tile(kept, (len(sums), 1, 1))
    chain[:, at.springs, : len(stiffness)] = stiffness.T * (block.springs[:, :, None] > 0)
    return chain.mT @ sums @ chain
