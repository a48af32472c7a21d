"""Whether to believe a fit: the table of checks, and the three that every fit can afford.

In a large study every flaw is significant, and in a small one none is. So each statistic is the
size that a flaw *clearly* has: its estimate, less what chance could have added. `LIMITS` grades it.
`fit_langevin` calls `quick_checks`, and a fit's verdict is what `judge` makes of its checks. The
check of simulated trials needs the simulator, and is in `langevin.checks`.

The *errors* are the fit's standardised errors in predicting each step. A *stretch* is a part of a
trial without a break. A *stage* is a sixth of a trial's steps. *Twins* are simulated trials.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from workbench._support.arrays import Floats, Ints, changes, offsets_at, owners
from workbench._support.wording import duration, listed, number, sampling_rate
from workbench.langevin.terms import squared_lengths

Verdict = Literal["holds", "doubtful", "fails"]
# A check that "does not apply" has nothing to test in such data, which is no doubt. One that
# "cannot be judged" does apply but could not be made, which is. They are in order, the worst last.
Grade = Literal["passes", "does not apply", "cannot be judged", "is doubtful", "fails"]

# For each statistic, the size beyond which a fit is doubtful, and that beyond which it fails.
LIMITS = {
    # A correlation of 0.1 between errors widens true intervals by a tenth, and 0.2 by a fifth.
    "autocorrelation": (0.1, 0.2),
    # The paper's regression leaves up to 0.25 in true Langevin motion.
    "autocorrelation, paper's method": (0.1, 0.35),
    # Real searches by rats, larvae and cells stay under 2.
    "liveliness": (3.0, 8.0),
    # In standard deviations. Real cells on straight tracks have 0.01, and smooth reaches about 1.
    "push": (0.3, 0.3),
    # Those cells have 0.9, and real cursor reaches 1.4 to 1.9.
    "surge": (1.25, 1.25),
    # Drifting tracker errors clearly give up to 1.2, which the intervals allow for. Brief rests
    # that hide in the noise give 1.5, and forces that are a third of the true ones.
    "change with the rate": (1.35, 3.0),
    # Twins that are off by a quarter mislead about search times. At half or double the real speed,
    # or with half of the time spent elsewhere, the surface is not the one that the mover feels.
    "twins' speed": (1.25, 2.0),
    "twins' occupancy": (0.3, 0.5),
    # These also depend on what began and ended a trial, which is no part of the equation.
    "twins' other measures": (1.25, np.inf),
}

CLEARLY = 2.5  # standard errors: about one false alarm in a hundred for each value that is tested
NEAR_LAGS = 6  # each lag up to this is tested; of the later ones, only the largest
FAR_LAGS = 64  # a moving average in the device leaves a spike at its length, up to this lag
WINDOW_END = 0.15  # that spike is higher than this; the largest of many chance values is not
FEWEST_PAIRS = 10  # of successive errors; with fewer, no correlation could be clear
STAGES = 6  # of a trial: enough to tell a reach's start, middle and end
FEWEST_TRIALS = 3  # for a time course to be repeated
SURE = 0.99  # the confidence of the intervals of the time course
LIKELY = 0.8  # and the lower one at which a surge is a doubt: a few reaches show no more
STRAIGHT = 0.8  # chord over length. Real searches have about 0.3, and reaches 0.95


@dataclass(frozen=True)
class Check:
    """What one check found: its ``name``, its ``grade`` and a ``sentence``."""

    name: str
    grade: Grade
    reason: str
    # Of "simulated trials" alone: the real trials, and a simulated twin of each.
    twins: tuple[xr.Dataset, xr.Dataset] | None = field(default=None, repr=False, compare=False)
    _numbers: Callable[[], xr.Dataset | pd.DataFrame | None] | None = field(
        default=None, repr=False, compare=False
    )

    @cached_property
    def numbers(self) -> xr.Dataset | pd.DataFrame | None:
        """After `check_fit`, a closer look at what was checked. It is computed on first use."""
        return None if self._numbers is None else self._numbers()

    @property
    def sentence(self) -> str:
        """The check's name, grade and reason in one sentence."""
        return f"The check of {self.name} {self.grade}: {self.reason}."

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class Residuals:
    """The standardised errors of prediction (the innovations) of some steps, in order."""

    errors: Floats  # (step, axis)
    deviance: Floats  # -2 times each step's log-likelihood
    age: Ints  # how many steps precede each in its stretch
    trial: Ints
    position: Floats  # (step, axis): where each begins


class RateChange(NamedTuple):
    """One estimate, at the fitted rate and at a lower one."""

    inertial: bool  # if so it is the mass, and otherwise the noise
    step: float  # in seconds
    estimate: float
    longer_step: float
    lower_rate_estimate: float
    log_se: float  # the standard error of the logarithm of their ratio


class Autocorrelation(NamedTuple):
    """The autocorrelation of some errors at one lag."""

    clear_size: float  # its absolute value less `CLEARLY` standard errors
    se: float
    lag: int
    value: float


def judge(converged: bool, checks: Sequence[Check]) -> tuple[Verdict, str]:
    """Whether to believe a fit, in a word and in a sentence that names the checks behind it."""

    def named(grade: Grade) -> str:
        """The names of the checks that have this grade, as a phrase."""
        return listed(check.name for check in checks if check.grade == grade)

    if not converged:
        return (
            "fails",
            "The fit fails: it did not converge, so it shows no effects. Try fewer terms.",
        )
    if failed := named("fails"):
        instead = "Compare the paths themselves instead (wb.preference, wb.measures)."
        return "fails", f"The fit fails on {failed}, so it shows no effects. {instead}"
    if doubtful := named("is doubtful"):
        return "doubtful", f"The fit is doubtful on {doubtful}: take its effects as tentative."
    if unjudged := named("cannot be judged"):
        return "doubtful", f"The fit is doubtful: it could not be judged on {unjudged}."
    if passed := named("passes"):
        return "holds", f"The fit holds on {passed}."
    if checks:
        return "doubtful", "The fit is doubtful: the data are too few for any check."
    return "doubtful", "The fit is doubtful: it was stored without checks. Fit it again."


def graded(statistic: str, size: float) -> Grade:
    """The grade of a statistic in `LIMITS`."""
    doubtful, failing = LIMITS[statistic]
    if size > failing:
        return "fails"
    return "is doubtful" if size > doubtful else "passes"


def quick_checks(
    residuals: Residuals, change: RateChange | None = None, *, paper: bool = False
) -> tuple[Check, ...]:
    """The checks that every fit carries. `change` is None if no lower rate could be fitted."""
    if paper:
        statistic = "autocorrelation, paper's method"
        rates = Check("sampling rates", "is doubtful", "this method is biased at any rate")
    else:
        statistic = "autocorrelation"
        rates = _check_rates(change)
    return _check_residuals(residuals, statistic), _check_time_course(residuals), rates


def autocorrelation(errors: Floats, age: Ints) -> Autocorrelation:
    """The clearest autocorrelation of (axis, step) errors, over all their stretches together.

    The errors are taken about zero, their mean under the model. Taking out each track's own mean
    would bias a track of n steps by -1/n. The standard error is from the squares of the products,
    and so allows for heavy tails. The axes are taken together and apart, as one may cancel another.
    `age` is as in `Residuals`, and keeps a pair of errors within one stretch.
    """
    # The one far lag to test is picked roughly, without regard to the ends of stretches or axes.
    flat = errors.ravel()
    far = max(range(NEAR_LAGS + 1, FAR_LAGS), key=lambda lag: abs(flat[lag:] @ flat[:-lag]))
    totals = np.vecdot(errors, errors)
    found = []
    for lag in (*range(1, NEAR_LAGS + 1), far):
        products = errors[:, lag:] * errors[:, :-lag] * (age[lag:] >= lag)
        # For each axis: the sum of the products, of their squares, and of the squared errors.
        by_axis = np.transpose([products.sum(axis=1), np.vecdot(products, products), totals])
        for summed, squared, total in (by_axis.sum(axis=0), *by_axis[totals > 0]):
            value = summed / total
            se = np.sqrt(squared) / total
            clear_size = abs(value) - CLEARLY * se
            if lag != far or clear_size > WINDOW_END:
                found.append(Autocorrelation(clear_size, se, lag, value))
    return max(found)  # by the first field, `clear_size`


def _check_residuals(residuals: Residuals, statistic: str) -> Check:
    """Does one error foretell a later one?"""
    name = "residuals"
    if np.count_nonzero(residuals.age) < FEWEST_PAIRS:
        return Check(name, "does not apply", "the steps are too few")
    worst = autocorrelation(residuals.errors.T.copy(), residuals.age)
    grade = graded(statistic, worst.clear_size)
    if grade == "passes":
        return Check(name, grade, "what the fit leaves has no pattern to speak of")
    pattern = f"autocorrelation {worst.value:.2f} at lag {worst.lag}"
    return Check(name, grade, f"what the fit leaves has a pattern ({pattern})")


def _check_time_course(residuals: Residuals) -> Check:
    """Do the trials follow a plan, as a reach does? Langevin motion has none.

    Liveliness is the errors' variance at one stage of the trials, over that at another. Straight
    trials are first searched for other signs of a plan.
    """
    name = "the time course"
    stages = _Stages(residuals)
    if len(stages.steps) < FEWEST_TRIALS:
        return Check(name, "does not apply", "too few trials are long enough to show one")
    if stages.are_straight():
        push = stages.clear_push()
        if "fails" in (graded("push", push), graded("surge", stages.clear_surge(SURE))):
            reason = "the trials go straight and change pace as planned movements do, not searches"
            return Check(name, "fails", reason)
        if graded("surge", stages.clear_surge(LIKELY)) != "passes":
            return Check(name, "is doubtful", "the trials go straight, and may well be planned")

    at_least, at_most = _clear_bounds(stages.variance / stages.trial_variance, SURE)
    liveliness = at_least.max() / at_most.min()
    grade = graded("liveliness", liveliness)
    if grade == "passes":
        return Check(name, grade, "the movement is alike early and late in the trials")
    reason = f"one stage of the trials is {number(liveliness, 2)} times livelier than another"
    return Check(name, grade, reason)


class _Stages:
    """The errors at each stage of the trials. A trial that lacks some stage is left out.

    A straight trial passes each place once, so a plan in time looks just like a force in space, and
    only the errors can tell the two apart. Push and surge are two signs of a plan. Both take the
    errors along a direction that is known before the step, which under the model they ignore.

    Attributes:
        steps: (trial, stage): how many steps there are.
        variance: (trial, stage): the mean square of the errors.
        trial_variance: (trial, 1): its mean over the stages.
    """

    def __init__(self, residuals: Residuals) -> None:
        self.residuals = residuals
        # Where each trial's steps start, and where the last end: trials [4, 4, 7] give [0, 2, 3].
        offsets = offsets_at(changes(residuals.trial))
        trial = owners(offsets)  # for each step, its trial's number among these, from 0
        self._first = offsets[trial]  # for each step, its trial's first
        stage = STAGES * (np.arange(trial.size) - self._first) // np.diff(offsets)[trial]
        self._bin = trial * STAGES + stage
        self._n_bins = (trial[-1] + 1) * STAGES
        squares = self._sums(squared_lengths(residuals.errors))
        self._is_whole = squares.all(axis=1)
        self.steps = self._sums(None)[self._is_whole]
        self.variance = squares[self._is_whole] / self.steps / residuals.errors.shape[1]
        self.trial_variance = self.variance.mean(axis=1, keepdims=True)

    def _sums(self, values: Floats | None) -> np.ndarray:
        """The sum of a value for each step, as (any trial, stage); with None, the count."""
        return np.bincount(self._bin, values, self._n_bins).reshape(-1, STAGES)

    def _means(self, values: Floats) -> Floats:
        """The mean of a value for each step, as (trial, stage)."""
        return self._sums(values)[self._is_whole] / self.steps

    def are_straight(self) -> bool:
        """Whether most trials are `STRAIGHT`, on a line through their stages' mean positions."""
        # (axis, trial, leg): the moves from one stage's mean position to the next's.
        legs = np.diff([self._means(axis) for axis in self.residuals.position.T])
        length = np.linalg.norm(legs, axis=0).sum(axis=1)
        chord = np.linalg.norm(legs.sum(axis=2), axis=0)
        return np.mean(chord > STRAIGHT * length) > 0.5

    def clear_push(self) -> float:
        """The most that a stage's summed error away from the start clearly differs from zero.

        It is in standard deviations of that sum.
        """
        position = self.residuals.position
        outward = position - position[self._first]
        distance = np.linalg.norm(outward, axis=1).clip(1e-300)
        push = self._means(np.vecdot(self.residuals.errors, outward) / distance)
        at_least, at_most = _clear_bounds(push * np.sqrt(self.steps / self.trial_variance), SURE)
        return np.max([at_least, -at_most])

    def clear_surge(self, confidence: float) -> float:
        """The least that the errors' variance along the heading can be, over that of all errors.

        Steps are weighted by their squared speed, since a reach's noise grows with its speed.
        """
        move = np.diff(self.residuals.position, axis=0, prepend=0.0)
        move[self.residuals.age == 0] = 0.0  # no step leads up to a stretch's first
        along = self._means(np.vecdot(self.residuals.errors, move) ** 2).sum(axis=1)
        weights = self._means(squared_lengths(move)).sum(axis=1).clip(1e-300)
        at_least, _ = _clear_bounds(along / weights / self.trial_variance.ravel(), confidence)
        return at_least  # type: ignore[return-value]


def _clear_bounds(values: Floats, confidence: float) -> tuple[Floats, Floats]:
    """The ends of Student's interval for the mean of each column of (trial, ...) values."""
    df = len(values) - 1
    margin = stdtrit(df, (1 + confidence) / 2) * values.std(axis=0) / np.sqrt(df)
    mean = values.mean(axis=0)
    return mean - margin, mean + margin


def _check_rates(change: RateChange | None) -> Check:
    """Is the estimate the same at a lower rate? In Langevin motion it is, if both resolve it."""
    name = "sampling rates"
    if change is None:
        return Check(
            name, "does not apply", "the trials or the mass are too short for a lower rate"
        )
    log_ratio = np.log(change.lower_rate_estimate / change.estimate)
    grade = graded("change with the rate", np.exp(abs(log_ratio) - CLEARLY * change.log_se))
    what, shown = ("mass", duration) if change.inertial else ("noise", number)
    reason = (
        f"the {what} is {shown(change.estimate)} at {sampling_rate(1 / change.step)} "
        f"and {shown(change.lower_rate_estimate)} at {sampling_rate(1 / change.longer_step)}"
    )
    return Check(name, grade, reason)
