"""What a Langevin fit shows, and what should make a reader careful, in words."""

from typing import TYPE_CHECKING

import numpy as np

from workbench._support.display import Summary
from workbench._support.wording import number
from workbench.langevin.fit import moving_average
from workbench.langevin.fit.design import MOMENTUM
from workbench.langevin.fit.random_effects import unit_name
from workbench.langevin.terms import Barrier, Drag, FeatureTerm, Radial, Zohdi

if TYPE_CHECKING:
    from workbench.langevin.fit.result import LangevinFit

SIGNIFICANT = 0.05
LONG_STEP = 0.5  # of a term's radius or width
SMOOTH_ERRORS = 0.6  # theta1 is 0.27 for sampled Langevin motion, and 0.43 for block means of it
BROKEN_SHARE = 0.25


def summary(fit: "LangevinFit") -> Summary:
    """The fit's size, findings and cautions, and its tables."""
    trials = fit.survey.trials[fit.survey.trials.rows > 0]
    people = trials.participant.nunique()
    whose = f" of {people} participants" if people > 1 else ""
    size = (
        f"{fit.terms}{f', by {fit.by}' if fit.by else ''}. {fit.regression.rows:,} steps at "
        f"{fit.rate:.4g} Hz in {len(trials):,} trial{'s' * (len(trials) > 1)}{whose}; "
        f"log-likelihood {fit.log_likelihood:,.1f}, BIC {fit.bic:,.1f}."
    )
    scale = "with friction 1" if not fit.physics.frictionless else "for a unit mass"
    scale = "on the regression's scale" if fit.method == "paper" else scale
    tables = {
        f"Coefficients {scale}, with 95% intervals": fit.coefficients,
        f"Differences by {fit.by}: level b minus level a": fit.comparisons,
        "Estimated radii and widths": fit.sizes,
        "Covariance of the random force over one second": fit.noise,
    }
    sentences = [size, *findings(fit), *(f"Note: {note}" for note in cautions(fit))]
    title = f"Langevin fit, {fit.method} method{'' if fit.design.momentum else ', no momentum'}"
    return Summary(title, sentences, {k: table for k, table in tables.items() if len(table)})


def findings(fit: "LangevinFit") -> list[str]:
    """The mass, what each feature does, and which levels differ."""
    sentences = []
    if fit.mass > 0:
        low, high = map(number, fit.mass_interval)
        sentences.append(f"The mass is {number(fit.mass)} s (95% interval {low} to {high}).")
    sentences += _features(fit)
    if len(fit.comparisons):
        differing = fit.comparisons[fit.comparisons.p_adjusted < SIGNIFICANT]
        sentences += [
            f"The {row.term} is {'higher' if row.estimate > 0 else 'lower'} for {fit.by} "
            f"{row.level_b} than for {row.level_a} (adjusted p = {row.p_adjusted:.2g})."
            for row in differing.nsmallest(6, "p").itertuples()
        ] or [f"No feature term differs by {fit.by} (every adjusted p is 0.05 or more)."]
    return sentences


def _features(fit: "LangevinFit") -> list[str]:
    regression, sentences = fit.regression, []
    for term, own in fit.design.slices:
        if not isinstance(term, FeatureTerm) or isinstance(term, Radial | Zohdi):
            continue
        verbs = {Drag: ("brakes", "speeds up"), Barrier: ("holds back", "does not hold back")}
        positive, negative = verbs.get(type(term), ("attracts", "repels"))
        for column in range(own.start, own.stop):
            mean = np.eye(len(regression.beta))[fit.physics.index[:, column]].mean(axis=0)[None]
            test = regression.infer(mean @ regression.beta, mean).iloc[0]
            effect = f"{positive if test.estimate > 0 else negative} the mover"
            effect = effect if test.p < SIGNIFICANT else "has no clear effect"
            pooled = f", averaged over {fit.by}" if len(fit.design.levels) > 1 else ""
            chance = "p < 0.001" if test.p < 0.001 else f"p = {test.p:.2g}"
            sentences.append(f"The {fit.design.names[column]} {effect} ({chance}{pooled}).")
    return sentences


def cautions(fit: "LangevinFit") -> list[str]:
    """Whatever about the data or the search should lower a reader's trust."""
    notes = [*_about_mass(fit), *_about_recording(fit), *_about_comparisons(fit)]
    if not fit.converged:
        notes.insert(0, "The fit did not converge, so its estimates may be wrong. Try fewer terms.")
    if halting := fit.physics.halting_drags():
        notes.append(
            f"The {' and the '.join(halting)} can stop the mover within one step, so the size is "
            "only a rough figure. A higher sampling rate would help."
        )
    if len(fit.sizes):
        notes.append("The strengths' intervals take each estimated radius or width as known.")
    return notes


def _about_mass(fit: "LangevinFit") -> list[str]:
    phi = fit.physics.phi(fit.regression.values)
    carried = f"The coefficient of the last step is {phi:.3f}"
    if fit.physics.frictionless:
        return [
            f"{carried}, which is 1 or more: away from any drag the mover does not slow down, so "
            "there is no mass. Forces are given for a unit mass, and Drag as a rate."
        ]
    if fit.design.momentum and not fit.physics.inertial:
        return [f"{carried}: steps do not carry over, so there is no mass. Try momentum=False."]
    if fit.mass > 0 and fit.method != "paper" and fit.coefficients.p[MOMENTUM] >= SIGNIFICANT:
        return ["The data show no clear momentum at this rate. Try momentum=False."]
    if np.isinf(fit.mass_interval[1]):
        return [f"{carried}, not clearly under 1: the mass and the forces' scale are uncertain."]
    return []


def _about_recording(fit: "LangevinFit") -> list[str]:
    found, notes = fit.survey, []
    recorded = not any(step.startswith("simulate(") for step in found.history)
    theta1 = moving_average.coefficients(fit.regression.u)[0]
    if found.smoothed:
        notes.append(
            "The data were smoothed or upsampled, which biases the mass and the forces. "
            "Fit the raw recording."
        )
    elif recorded and fit.design.momentum and theta1 > SMOOTH_ERRORS:
        notes.append(
            "The path is smoother from step to step than Langevin motion is. If it was smoothed, "
            "the mass is biased: fit the raw recording, or compare rates with wb.compare_rates."
        )
    narrow = [term for term in fit.terms if isinstance(term, FeatureTerm)]
    if narrow := [term for term in narrow if found.step_length > LONG_STEP * term.size]:
        names = [f"the {term.names(1)[0].removesuffix(' x')}" for term in narrow]
        notes.append(
            f"A typical step ({number(found.step_length)}) is long against the radius or width of "
            f"{', '.join(names)}, whose strength may be underestimated. "
            "A higher sampling rate would help."
        )
    broken = 1 - found.trials.steps.sum() / found.trials.recorded.sum()
    if broken > BROKEN_SHARE:
        notes.append(f"{broken:.0%} of the steps span missed samples, and were left out.")
    return notes


def _about_comparisons(fit: "LangevinFit") -> list[str]:
    if fit.by is None:
        return []
    if not len(fit.comparisons):
        return [f'Nothing is compared: that needs a feature term and two levels of "{fit.by}".']
    if fit.method == "paper":
        return [
            "The paper's method counts every sample as independent evidence about a group, so "
            "its p values for differences are too small."
        ]
    if unit_name(fit.survey.trials) == "trial":
        return ["The data name only one participant, or none, so trials are the unit of the tests."]
    return []
