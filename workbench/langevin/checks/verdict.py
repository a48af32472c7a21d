"""The grade of each of the thorough checks, from its numbers."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from workbench._support.wording import number, sampling_rate
from workbench.langevin.fit import DRIFT, LONG_STEP, RESIDUAL, Check, LangevinFit, graded
from workbench.langevin.terms import Drag, FeatureTerm

MISMATCH = (1.25, 2.0)  # a simulated mean that is off by these factors is doubtful, and fails
OCCUPANCY = (0.7, 0.5)  # and a share of time spent alike that is under these
FEWEST_TWINS = 10


def judge_residuals(result: xr.Dataset) -> Check:
    """From `residual_pacf`: is there a lag at which the typical trial still has a pattern?"""
    name, counts = "residuals", result.pacf.count("trial")
    if not counts.any():
        return Check(name, "cannot be judged", "the trials are too short")
    medians = result.pacf.median("trial")
    chance = 2 * result.threshold.median("trial") / np.sqrt(counts.where(counts > 0))
    sizes = abs(medians).where(abs(medians) > chance, 0.0).fillna(0.0)
    grade = graded(float(sizes.max()), RESIDUAL)
    if grade == "passes":
        largest = float(abs(medians).max())
        reason = (
            f"what the fit leaves has no pattern to speak of (median pACF within ±{largest:.2f})"
        )
        return Check(name, grade, reason, result)
    worst = medians.isel(sizes.argmax(...))
    reason = (
        f"what the fit leaves still has a pattern (median pACF {float(worst):.2f} at lag "
        f"{int(worst.lag)} in {worst.space.item()}), so the p values are only approximate"
    )
    return Check(name, grade, reason, result)


def judge_rates(table: pd.DataFrame, fit: LangevinFit) -> Check:
    """From `compare_rates`: does an estimate change at a rate that could still resolve it?

    A ratio to about zero means nothing. So a drag counts as the whole friction, 1 + drag, and
    any other strength only if it clearly differs from zero at the recorded rate.
    """
    name, changes = "sampling rates", []
    features = _feature_terms(fit)
    for part, rate in table.index[table.estimate.isna()]:
        if part == "mass" and _resolves(fit, None, rate):
            return Check(name, "is doubtful", f"there is no mass at {sampling_rate(rate)}", table)
    for (part, level), rows in table.dropna(subset="estimate").groupby(
        ["term", "level"], sort=False
    ):
        (top, first), *lower = rows.droplevel("term").sort_index(ascending=False).iterrows()
        term, quantity = features.get(part), f"{part} for {level}" if level else part
        base = float(isinstance(term, Drag))
        if term is not None and first.ci_low <= -base <= first.ci_high:
            continue
        for rate, row in (each for each in lower if _resolves(fit, term, each[0])):
            apart = row.ci_low > first.ci_high or row.ci_high < first.ci_low
            factor = _factor(base + first.estimate, base + row.estimate) if apart else 1.0
            words = (
                f"the {quantity} goes from {number(first.estimate, 3)} at {sampling_rate(top)} "
                f"to {number(row.estimate, 3)} at {sampling_rate(rate)}"
            )
            gravity = sum(factor > limit for limit in DRIFT)
            changes.append((gravity, term is None, factor, rate, words))
    if not changes:
        return Check(
            name, "cannot be judged", "no lower rate resolves the mass or a feature", table
        )
    *_, factor, _, words = max(changes)  # of the gravest changes, the mass's says most
    if (grade := graded(factor, DRIFT)) == "passes":
        lowest = min(rate for *_, rate, _ in changes)
        words = f"the estimates that a lower rate can resolve hold, down to {sampling_rate(lowest)}"
    return Check(name, grade, words, table)


def judge_twins(table: pd.DataFrame, trials: int) -> Check:
    """From `compare_simulated` on this many trials: do simulated ones behave as the real did?

    Only speed and occupancy can fail it. Time near a feature also depends on what ended a trial.
    """
    name = "simulated trials"
    if trials < FEWEST_TWINS:
        return Check(name, "cannot be judged", f"it needs {FEWEST_TWINS} trials or more", table)
    shared, speed = table.overlap["occupancy"], table.loc["speed"]
    chance = stats.kstwobign.isf(0.01) * np.sqrt(2 / trials)
    factors = {
        measure: _factor(row.real, row.simulated)
        for measure, row in table.drop("occupancy").iterrows()
        if 1 - row.overlap > max(chance, 1 - OCCUPANCY[0])
    }
    missed = [measure for measure, factor in factors.items() if factor > MISMATCH[0]]
    alike = f"the twins spend {shared:.0%} of their time where the real trials do"
    if not missed and shared >= OCCUPANCY[0]:
        pace = f"{speed.simulated / speed.real:.0%} of the real speed"
        return Check(name, "passes", f"{alike}, at {pace}", table)
    failed = shared < OCCUPANCY[1] or factors.get("speed", 1.0) > MISMATCH[1]
    gaps = [
        f"{measure_in_words(measure)} is {number(table.simulated[measure], 3)} where the real is "
        f"{number(table.real[measure], 3)}"
        for measure in missed[:2]
    ]
    reason = "; their mean ".join([alike, *gaps])
    return Check(name, "fails" if failed else "is doubtful", reason, table)


def measure_in_words(measure: str) -> str:
    """A column of `measures` as a phrase."""
    stem, _, kind = measure.partition("_")
    phrases = {"dwell": "time near the", "visits": "number of visits to the"}
    phrases |= {"arrival": "time to reach the"}
    return f"{phrases.get(stem, stem)} {kind}".strip()


def _feature_terms(fit: LangevinFit) -> dict[str, FeatureTerm]:
    """The feature term that each strength belongs to."""
    names = fit.terms.names(fit.model.dims)
    own = [each for each in fit.terms.slices(fit.model.dims) if isinstance(each[0], FeatureTerm)]
    return {name: term for term, columns in own for name in names[columns]}  # type: ignore[misc]


def _resolves(fit: LangevinFit, term: FeatureTerm | None, rate: float) -> bool:
    """Whether at this rate a step is short against the mass, or against the term's size."""
    if term is None:
        return bool(rate * fit.mass >= 1)
    return bool(fit.step_length / (fit.step * rate) <= LONG_STEP * term.size)


def _factor(a: float, b: float) -> float:
    """How many times the larger is the smaller; infinite if their signs differ."""
    return max(a / b, b / a) if a * b > 0 else np.inf
