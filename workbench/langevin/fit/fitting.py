"""Fitting a Langevin equation to a study."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import xarray as xr

from workbench._support.arguments import Refusal, one_of
from workbench._support.parallel import Executor, one_blas_thread
from workbench.langevin.fit import findings, refusals, sizes, verdict
from workbench.langevin.fit.corrected.choice import best_model
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.inference import infer
from workbench.langevin.fit.corrected.lower_rate import change_with_rate, unexplained_variance
from workbench.langevin.fit.corrected.pilot import fit_pilot
from workbench.langevin.fit.corrected.study import Study
from workbench.langevin.fit.corrected.tables import results_of
from workbench.langevin.fit.corrected.thinning import choose_step
from workbench.langevin.fit.design import Design, check_testable, design_of, level_codes
from workbench.langevin.fit.paper.estimation import PaperEstimation
from workbench.langevin.fit.recording.cleaning import thinned
from workbench.langevin.fit.recording.samples import (
    DataSummary,
    Treatment,
    share_of,
    summarise,
)
from workbench.langevin.fit.residuals import filter_residuals, typical_residuals
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.tables import Results, feature_columns
from workbench.langevin.terms import Intercept, Potential, Scene, Spring, Term, VelocityTerm
from workbench.trajectories.parts import Loader, Parts, loaders
from workbench.trajectories.runs import Runs

Method = Literal["corrected", "paper"]

PART_SAMPLES = 60_000
PAPER_CHECKED = 12_000  # samples


@one_blas_thread
def fit_langevin(
    ds: xr.Dataset | Parts,
    potential: Term | Potential | None = None,
    by: str | None = None,
    method: Method = "corrected",
    momentum: bool = True,
    reml: bool = True,
    *,
    formula: str | None = None,
    clean: bool = True,
    strict: bool = True,
    executor: Executor | None = None,
) -> LangevinFit:
    """Estimate the mass, the noise, and the strength of each of the potential's terms.

    Args:
        ds: The study, as it was recorded and on any clock; or `scan`'s parts.
        potential: A sum of terms, such as `default_potential` gives.
        by: A trial label whose levels each get their own equation, and are compared.
        method: ``"corrected"`` allows for sampling, the device and differences between people.
            ``"paper"`` is Morash and Brillinger's Eq. 9 as they fit it.
        momentum: False for a mover without inertia, as in their Eq. 10.
        reml: Whether the variation between people is estimated by REML.
        formula: Labels whose effects are tested, such as ``"group * day"``.
        clean: Whether to set aside held samples and glitches, and to thin filtered data.
        strict: With False, what the data cannot support is left out and not refused.
        executor: Where the parts of a large study are summed.

    Returns:
        The fit, which prints its verdict, findings and tables.

    Example:
        >>> fit = wb.fit_langevin(study, wb.default_potential(study), by="group")
        >>> findings = fit.findings
    """
    one_of("method", method, ("corrected", "paper"))
    for name, value in {"momentum": momentum, "reml": reml, "clean": clean}.items():
        if value not in (True, False):
            raise ValueError(f"{name} must be true or false, not {value!r}.")
    paper, parts, terms = method == "paper", loaders(ds, PART_SAMPLES), Potential.of(potential)
    treatment = Treatment(even=paper, clean=bool(clean))
    data = summarise(parts, terms, by, executor, treatment, every_label=formula is not None)
    treatment = data.treatment
    given = by, formula, bool(momentum), bool(reml)
    request, left_out = _Request(parts, executor, data, treatment, _once_each(terms), *given), {}
    while True:
        try:
            fit = _by_the_paper(request) if paper else _corrected(request)
            break
        except Refusal as refusal:
            if strict:
                raise
            request, what, sentence = request.without(refusal)
            left_out[what] = sentence
    if not fit.converged:
        warnings.warn(fit.summary().title, RuntimeWarning, stacklevel=3)
    return replace(fit, left_out=tuple(left_out.values()))


@dataclass(frozen=True)
class _Request:
    """The arguments of `fit_langevin`, and a first look at the data."""

    parts: Sequence[Loader]
    executor: Executor | None
    data: DataSummary
    treatment: Treatment
    terms: Potential
    by: str | None
    formula: str | None
    momentum: bool
    reml: bool

    def without(self, refusal: Refusal) -> tuple["_Request", str, str]:
        """The request without what was refused, what that was, and a sentence on it."""
        if refusal.cause == refusals.LEVELS:
            data = replace(self.data, trials=self.data.trials.assign(level=""))
            sentence = f"The comparison by {self.by}. {refusal.reason}"
            return replace(self, by=None, data=data), "by", sentence
        if refusal.cause == refusals.FORMULA:
            return replace(self, formula=None), "formula", f"The formula. {refusal.reason}"
        terms, what, sentence = refusals.reduced(self.terms, refusal)
        return replace(self, terms=terms), what, sentence

    def adapted(self, terms: Potential, paper: bool) -> tuple[Potential, list[int]]:
        """The terms with what they take from the data, and which sizes are only a first guess."""
        data, unknown = self.data, sizes.unknown_sizes(terms)
        terms = sizes.resized(terms, dict.fromkeys(unknown, sizes.FIRST_SHARE * data.extent))
        refusals.check_terms(terms, self.by, self.momentum, data)
        low, high, centre = (tuple(own.tolist()) for own in (data.low, data.high, data.centre))
        return terms.adapted(Scene(low, high, centre, paper, self.momentum, data.visited)), unknown

    def finished(self, results: Results, runs: Runs, design: Design, **found: Any) -> LangevinFit:
        """The fit, of which `runs` are a fair share of the samples."""
        data, treatment = self.data, self.treatment
        moves = np.diff(runs.position, axis=0)[runs.ages()[1:] > 0]
        step_length = float(np.sqrt(np.sum(moves**2) / len(moves)))
        step = float(np.nanmean(runs.steps())) if treatment.least_step else data.dt
        cautions = findings.cautions(results, data, step_length, design.unit, treatment.even)
        count = results.n_parameters + len(found["sizes"])
        return LangevinFit(
            **vars(replace(results, n_parameters=count, cautions=cautions)),
            **found,
            method="paper" if treatment.even else "corrected",
            reml=self.reml,
            momentum=self.momentum,
            formula=self.formula,
            treatment=treatment,
            trials=data.trials,
            step=step,
            step_length=step_length,
            set_aside=findings.treatment_in_words(data, step, treatment.least_step > 0),
        )


def _corrected(request: _Request) -> LangevinFit:
    data, dims = request.data, len(request.data.low)
    design = design_of(data, request.by, request.formula, paper=False)
    terms, unknown = request.adapted(request.terms, paper=False)
    if request.formula is not None or feature_columns(terms, dims):
        check_testable(design, request.formula)
    least_step, pilot = choose_step(data.pilot_runs, thin=request.treatment.clean)
    request = replace(request, treatment=replace(request.treatment, least_step=least_step))
    if pilot.mass > 0 and not request.momentum:
        pilot = fit_pilot(thinned(data.pilot_runs, least_step), momentum=False)
    refusals.check_heading(terms, pilot.mass > 0)

    study = Study(request.parts, request.executor, data, request.treatment, design, pilot, terms)
    search = Estimation(study)
    estimated = sizes.estimate_sizes(search, unknown, dims, data.extent)
    optimum = best_model(search)
    solution = optimum.final(request.reml)
    rows = optimum.study.checked_rows
    inference = infer(optimum, solution)

    cells = optimum.parameters(optimum.values)
    residuals = filter_residuals(rows, optimum.likelihood, cells, design.trial_cell)
    change = change_with_rate(optimum)
    return request.finished(
        results_of(optimum, solution, inference, request.momentum, unexplained_variance(change)),
        optimum.study.in_memory.runs,
        design,
        sizes=estimated,
        shams=inference.shams,
        checks=verdict.quick_checks(residuals, change),
        likelihood=optimum.likelihood,
    )


def _by_the_paper(request: _Request) -> LangevinFit:
    data, momentum = request.data, request.momentum
    refusals.check_paper(request.terms, request.formula)
    design = design_of(data, request.by, None, paper=True)
    terms = Intercept() + (Spring() + request.terms if momentum else request.terms)
    terms, unknown = request.adapted(terms, paper=True)
    search = PaperEstimation(request.parts, request.executor, data, design, terms, momentum)
    estimated = sizes.estimate_sizes(search, unknown, len(data.low), data.extent)
    search.run()
    results = search.regression(request.reml).results(request.by)

    few = replace(data.pilot, runs=share_of(data.pilot_runs, PAPER_CHECKED, 2000))
    levels = level_codes(design.levels, data.trials.level)
    fit = request.finished(results, data.pilot_runs, design, sizes=estimated)
    return replace(
        fit, checks=verdict.quick_checks(typical_residuals(fit, few, levels), paper=True)
    )


def _once_each(potential: Potential) -> Potential:
    """Without a second push or wall, which may have been added to a default that has one."""
    terms = list(potential)
    for k, term in reversed(list(enumerate(terms))):
        if isinstance(term, VelocityTerm) and type(term) in map(type, terms[k + 1 :]):
            del terms[k]
    return Potential(tuple(terms))
