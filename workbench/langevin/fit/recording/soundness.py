"""Whether a study's recording can be fitted at all, whatever the potential.

`summary.summarise` calls these. `trials` is the table that `summary.DataSummary` describes: it has
each trial's `span` in seconds, its numbers of `steps` and of `rows`, and its median `move`.
A *step* is the time from one sample to the next, a *move* is the distance, and a *row* is a sample
that the fit predicts.
"""

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench._support.wording import duration, sampling_rate
from workbench.trajectories.clock import UNEVEN_SHARE, UNEVEN_STEP
from workbench.trajectories.dataset import AXES
from workbench.trajectories.diagnosis import unlike

RATE_TOLERANCE = 0.1  # the paper's method takes one step for all trials, to within this share
# Moves grow as a power of the time step: at least 1/2, which is a random walk's, and 0 if only the
# unit of time is wrong. The limit lies halfway.
LEAST_GROWTH = 1 / 4
COLLINEAR = 1e-9  # a correlation matrix with a smaller eigenvalue is singular but for rounding


def wrong_clocks(trials: pd.DataFrame) -> tuple[str, ...]:
    """The trials whose rate is unlike the rest, although they move as far from sample to sample.

    A trial whose milliseconds were read as seconds has steps 1000 times the others', but moves like
    theirs. With steps that really were so long, its moves would be longer too. `growth` is the
    power in ``move_ratio = step_ratio ** growth``, where both ratios are to the median trial.
    """
    # `unlike` gives the ratio to the median where it is over 8 or under 1/8, and NaN elsewhere.
    step_ratio = unlike(trials.span.to_numpy() / np.fmax(trials.steps.to_numpy(), 1))
    move_ratio = trials.move.to_numpy() / trials.move.median()
    growth = np.log(move_ratio) / np.log(step_ratio)  # NaN for a trial at the usual rate
    return tuple(trials.index[growth < LEAST_GROWTH])


def check_even(trials: pd.DataFrame) -> None:
    """Refuse time steps that differ within or between trials, as the paper's method must.

    `trials` also has the share of each trial's steps that are `uneven`: further than `UNEVEN_STEP`,
    which is a share of a step, from a whole number of the trial's usual steps.
    """
    used = trials[trials.rows > 0]
    mean_steps = used.span / used.steps
    usual = used.span.sum() / used.steps.sum()
    advice = "The corrected method takes any times; for this one use wb.resample(ds, {:.3g})."
    if (uneven := np.average(used.uneven, weights=used.steps)) > UNEVEN_SHARE:
        raise Refusal(
            f"The time steps are too uneven for the paper's method: {uneven:.0%} are far from the "
            f"usual {duration(usual)}.",
            advice.format(1 / usual),
        )
    # A short trial's mean step may stray by the rounding of its times.
    if np.any(abs(mean_steps / usual - 1) > RATE_TOLERANCE + UNEVEN_STEP / np.sqrt(used.steps)):
        rates = 1 / mean_steps
        lowest = rates.min()
        raise Refusal(
            f'The time steps are uneven between trials: "{rates.idxmax()}" has '
            f'{sampling_rate(rates.max())} and "{rates.idxmin()}" {sampling_rate(lowest)}.',
            advice.format(lowest),
        )


def check_movement(products: Floats) -> None:
    """Refuse an axis along which nothing moves, or which only repeats the others.

    `products` is the (axis, axis) matrix of the sums of products of the displacements.
    """
    scale = np.sqrt(products.diagonal())
    if not scale.all():
        axis = AXES[np.argmin(scale)]
        advice = "Leave that axis out of the data."
        if len(scale) == len(AXES):
            advice = f'To leave it out, read with up="{axis}" and columns={{"z": None}}.'
        raise Refusal(f"Nothing moves along {axis}.", advice)
    if np.linalg.eigvalsh(products / np.outer(scale, scale))[0] < COLLINEAR:
        raise Refusal(
            "The movement keeps to a straight line or a plane, so one axis repeats the others.",
            "Leave one out of the data.",
        )
