"""Whether to believe a fit, by the checks that are quick enough for every one.

In a large study every flaw is significant, and in a small one none is. So a check counts against
a fit only where the flaw is both beyond chance and large enough to matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats, Ints, changes, offsets_at, owners
from workbench._support.wording import duration, listed, number, sampling_rate
from workbench.langevin.fit.corrected.stand_in import StandIn, autocorrelation
from workbench.langevin.fit.mixed.crossproducts import sum_by

Verdict = Literal["holds", "doubtful", "fails"]
Grade = Literal["passes", "is doubtful", "fails", "cannot be judged"]
GRADES = ("passes", "cannot be judged", "is doubtful", "fails")  # from the best to the worst

RESIDUAL = (0.1, 0.2)  # an autocorrelation clearly beyond these is doubtful, and fails
PAPER_RESIDUAL = (0.1, 0.35)  # the paper's regression leaves up to 0.25 in true Langevin motion
DRIFT = (1.25, 2.0)  # so is an estimate that changes with the rate by these factors
UNSTEADY = (3.0, 8.0)  # and a random force that is this many times greater at one stage
PUSHED = 0.3  # straight trials fail if a stage pushes them by this many standard deviations
STRAIGHT = 0.8  # a trial's chord over its length, from stage to stage
FEWEST_TRIALS = 3
STAGES = 6
FEWEST_STEPS = 100
RESOLVED = 1.5  # the longest step, in masses, that shows a mass


@dataclass(frozen=True)
class Check:
    """What one check found."""

    name: str
    grade: Grade
    reason: str
    numbers: xr.Dataset | pd.DataFrame | None = field(default=None, repr=False, compare=False)
    # Of "simulated trials" alone: the real trials, and their simulated twins.
    twins: tuple[xr.Dataset, xr.Dataset] | None = field(default=None, repr=False, compare=False)

    @property
    def sentence(self) -> str:
        return f"The check of {self.name} {self.grade}: {self.reason}."

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class Residuals:
    """The errors of prediction of some steps, made standard, in order."""

    errors: Floats  # (step, axis)
    deviance: Floats
    age: Ints  # how many steps precede each in its stretch
    trial: Ints
    time: Floats
    position: Floats  # (step, axis): where each begins


def judge(converged: bool, checks: Sequence[Check]) -> tuple[Verdict, str]:
    """Whether to believe a fit, in a word and in a sentence."""

    def named(grade: Grade) -> str:
        return listed(check.name for check in checks if check.grade == grade)

    instead = "Compare the paths' measures instead (wb.measures, wb.effects)."
    if not converged:
        return (
            "fails",
            "The fit fails: it did not converge, so it shows no effects. Try fewer terms.",
        )
    if failed := named("fails"):
        return "fails", f"The fit fails on {failed}, so it shows no effects. {instead}"
    if doubtful := named("is doubtful"):
        return "doubtful", f"The fit is doubtful on {doubtful}: take its effects as tentative."
    if not checks:
        return "doubtful", "The fit is doubtful: it was stored without checks. Fit it again."
    if unjudged := named("cannot be judged"):
        return "doubtful", f"The fit is doubtful: it could not be judged on {unjudged}."
    return "holds", "The fit holds: it passes every check."


def check_residuals(residuals: Residuals, limits: tuple[float, float] = RESIDUAL) -> Check:
    """Does one error foretell a later one?"""
    errors, name = residuals.errors, "residuals"
    if np.count_nonzero(residuals.age) < FEWEST_STEPS:
        return Check(name, "cannot be judged", "the steps are too few")
    clear, _, lag, value = autocorrelation(np.ascontiguousarray(errors.T), residuals.age)
    if (grade := graded(clear, limits)) == "passes":
        return Check(name, grade, "what the fit leaves has no pattern to speak of")
    reason = f"what the fit leaves has a pattern (autocorrelation {value:.2f} at lag {lag})"
    return Check(name, grade, reason)


def check_time_course(residuals: Residuals) -> Check:
    """Do the trials follow a plan in time, as a reach does? Langevin motion has none."""
    name, offsets = "the time course", offsets_at(changes(residuals.trial))
    trial, first, last = owners(offsets), offsets[:-1], offsets[1:] - 1
    elapsed = residuals.time - residuals.time[first][trial]
    stage = (STAGES * elapsed / (elapsed[last][trial] * (1 + 1e-9) + 1e-300)).astype(np.int64)
    outward = residuals.position - residuals.position[first][trial]
    pushes = (residuals.errors * outward).sum(axis=1) / np.linalg.norm(outward, axis=1).clip(1e-300)
    each = np.column_stack(
        [np.ones(len(trial)), (residuals.errors**2).mean(axis=1), pushes, outward]
    )
    sums = sum_by(trial * STAGES + stage, each, len(first) * STAGES).reshape(len(first), STAGES, -1)
    sums = sums[(sums[:, :, 0] > 0).all(axis=1) & (sums[:, :, 1].sum(axis=1) > 0)]
    if len(sums) < FEWEST_TRIALS:
        return Check(name, "passes", "no plan is repeated from trial to trial")
    counts, route = sums[:, :, 0], sums[:, :, 3:] / sums[:, :, :1]
    squares = sums[:, :, 1] / counts
    typical = squares.mean(axis=1, keepdims=True)
    low, high = _clearly(squares / typical)
    least, most = _clearly(sums[:, :, 2] / np.sqrt(counts * typical))
    lengths = np.linalg.norm(np.diff(route, axis=1), axis=2).sum(axis=1).clip(1e-300)
    straight = np.median(np.linalg.norm(route[:, -1] - route[:, 0], axis=1) / lengths) > STRAIGHT
    planned = "as in a planned movement and not in a search"
    if straight and max(least.max(), -most.min()) > PUSHED:
        return Check(
            name, "fails", f"the trials go straight and change pace at set stages, {planned}"
        )
    if (grade := graded(ratio := low.max() / high.min(), UNSTEADY)) == "passes":
        return Check(name, grade, "the movement is alike early and late in the trials")
    return Check(
        name,
        grade,
        f"one stage of the trials is {number(ratio, 2)} times livelier than another, {planned}",
    )


def check_rates(full: StandIn, half: StandIn | None, momentum: bool) -> Check:
    """Is the stand-in the same on every other sample?"""
    name, inertial = "sampling rates", full.mass > 0
    if half is None:
        return Check(name, "cannot be judged", "the trials are too short for a lower rate")
    before, after = (own.mass + own.memory if inertial else own.noise for own in (full, half))
    if inertial and half.step > RESOLVED * before:
        return Check(name, "cannot be judged", "a lower rate would not resolve the mass")
    chance = 2 * (half.mass_error if inertial else 3 * half.chance)
    grade = graded(np.exp(abs(np.log(after / before)) - chance), DRIFT)
    what, shown = ("time to forget a velocity", duration) if inertial else ("noise", number)
    lower = sampling_rate(1 / half.step)
    if grade != "passes":
        change = f"{shown(before)} at {sampling_rate(1 / full.step)} to {shown(after)} at {lower}"
        return Check(name, grade, f"the {what} goes from {change}")
    if momentum and not inertial:
        return Check(name, "cannot be judged", "no mass shows at this rate")
    return Check(name, grade, f"the {what} holds at {lower}")


def graded(size: float, limits: tuple[float, float]) -> Grade:
    return "fails" if size > limits[1] else "is doubtful" if size > limits[0] else "passes"


def _clearly(values: Floats) -> tuple[Floats, Floats]:
    """What each column's mean is clearly above, and clearly below."""
    margin = (2 + 10 / len(values)) * values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return values.mean(axis=0) - margin, values.mean(axis=0) + margin + 1e-12
