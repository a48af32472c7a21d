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
from workbench.langevin.fit.corrected import stand_in
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.shams import with_shams
from workbench.langevin.fit.corrected.study import Study
from workbench.langevin.fit.corrected.tables import CorrectedTables
from workbench.langevin.fit.design import Design, check_testable, design_of, level_codes
from workbench.langevin.fit.paper.estimation import PaperEstimation
from workbench.langevin.fit.recording.samples import (
    DataSummary,
    Treatment,
    ages,
    share_of,
    summarise,
)
from workbench.langevin.fit.residuals import filter_residuals, typical_residuals
from workbench.langevin.fit.result import LangevinFit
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
    parts, terms, left_out = loaders(ds, PART_SAMPLES), _once_each(Potential.of(potential)), {}
    request = _Request(parts, by, formula, method == "paper", bool(momentum), bool(reml), executor)
    treatment = Treatment(even=request.paper, clean=bool(clean))
    data = summarise(parts, terms, by, executor, treatment, every_label=formula is not None)
    while True:
        try:
            fit = request.fit(terms, data, treatment)
            break
        except Refusal as refusal:
            if strict:
                raise
            if refusal.cause == refusals.LEVELS:
                left_out["by"], request = (
                    f"The comparison by {by}. {refusal.reason}",
                    replace(request, by=None),
                )
                data = replace(data, trials=data.trials.assign(level=""))
            elif refusal.cause == refusals.FORMULA:
                left_out["formula"], request = (
                    f"The formula. {refusal.reason}",
                    replace(request, formula=None),
                )
            else:
                terms, what, left_out_sentence = refusals.reduced(terms, refusal)
                left_out[what] = left_out_sentence
    if not fit.converged:
        warnings.warn(fit.summary().title, RuntimeWarning, stacklevel=2)
    return replace(fit, left_out=tuple(left_out.values()))


@dataclass(frozen=True)
class _Request:
    """The arguments of `fit_langevin`, checked."""

    parts: Sequence[Loader]
    by: str | None
    formula: str | None
    paper: bool
    momentum: bool
    reml: bool
    executor: Executor | None

    def fit(self, terms: Potential, data: DataSummary, treatment: Treatment) -> LangevinFit:
        if self.paper:
            refusals.check_paper(terms, self.formula)
            terms = Intercept() + (Spring() + terms if self.momentum else terms)
        design = design_of(data, self.by, self.formula, self.paper)
        unknown = sizes.unknown_sizes(terms)
        terms = sizes.resized(terms, dict.fromkeys(unknown, sizes.FIRST_SHARE * data.extent))
        refusals.check_terms(terms, self.by, self.momentum, data)
        low, high, centre = (tuple(own.tolist()) for own in (data.low, data.high, data.centre))
        terms = terms.adapted(Scene(low, high, centre, self.paper, self.momentum, data.visited))
        method = self._by_the_paper if self.paper else self._corrected
        results, runs, found = method(terms, unknown, data, design, treatment)
        moves = np.diff(runs.position, axis=0)[ages(runs)[1:] > 0]
        step, step_length = (
            float(np.nanmean(runs.steps())),
            float(np.sqrt(np.sum(moves**2) / len(moves))),
        )
        results = replace(
            results,
            n_parameters=results.n_parameters + len(unknown),
            cautions=findings.cautions(results, data, step_length, design.unit, self.paper),
        )
        thinned = found["treatment"].least_step > 0
        return LangevinFit(
            **vars(results),
            **found,
            method="paper" if self.paper else "corrected",
            reml=self.reml,
            momentum=self.momentum,
            formula=self.formula,
            trials=data.trials,
            step=step if thinned else data.dt,
            step_length=step_length,
            set_aside=findings.treatment_in_words(data, step, thinned),
        )

    def _corrected(
        self,
        terms: Potential,
        unknown: list[int],
        data: DataSummary,
        design: Design,
        treatment: Treatment,
    ) -> tuple[Any, Runs, dict[str, Any]]:
        if self.formula is not None or len(findings.feature_columns(terms, len(data.low))):
            check_testable(design, self.formula)
        least_step, quick = stand_in.choose_step(data.pilot_runs, thin=treatment.clean)
        treatment = replace(treatment, least_step=least_step)
        study = Study(self.parts, self.executor, data, treatment, design, quick, terms)
        few = stand_in.pilot_share(study.pilot.runs)
        if quick.mass > 0 and not self.momentum:
            study = replace(study, stand_in=stand_in.fit_stand_in(few, 2))
        refusals.check_heading(terms, study.stand_in.mass > 0)
        estimation = Estimation(study)
        estimated = sizes.estimate_sizes(estimation, unknown, len(data.low), data.extent)
        estimation.run()
        solution = estimation.final(self.reml)
        estimates = solution.estimates(
            estimation.steps * len(data.low) - len(solution.beta), trust_zeros=False
        )
        rows = estimation.study.checked_rows
        estimates, shams = with_shams(estimation, estimates, rows)
        residuals = filter_residuals(
            rows, estimation.likelihood, estimation.values, design.trial_cell
        )
        half = stand_in.at_half_rate(few, study.stand_in)
        checks = (
            verdict.check_residuals(residuals),
            verdict.check_time_course(residuals),
            verdict.check_rates(study.stand_in, half, self.momentum),
        )
        results = CorrectedTables(estimation, solution, estimates, self.momentum).results()
        found = {"sizes": estimated, "shams": shams, "checks": checks, "treatment": treatment}
        return results, study.pilot.runs, found

    def _by_the_paper(
        self,
        terms: Potential,
        unknown: list[int],
        data: DataSummary,
        design: Design,
        treatment: Treatment,
    ) -> tuple[Any, Runs, dict[str, Any]]:
        estimation = PaperEstimation(self.parts, self.executor, data, design, terms, self.momentum)
        estimated = sizes.estimate_sizes(estimation, unknown, len(data.low), data.extent)
        estimation.run()
        results = estimation.regression(self.reml).results(self.by)
        few = replace(data.pilot, runs=share_of(data.pilot_runs, PAPER_CHECKED, 2000))
        residuals = typical_residuals(
            results, few, level_codes(design.levels, data.trials.level), data.dt
        )
        checks = (
            verdict.check_residuals(residuals, verdict.PAPER_RESIDUAL),
            verdict.check_time_course(residuals),
            verdict.Check(
                "sampling rates", "cannot be judged", "the paper's method is biased at any rate"
            ),
        )
        return (
            results,
            data.pilot_runs,
            {"sizes": estimated, "checks": checks, "treatment": treatment},
        )


def _once_each(potential: Potential) -> Potential:
    """Without a second push or wall, which may have been added to a default that has one."""
    last: dict[type, int] = {
        type(term): k for k, term in enumerate(potential) if isinstance(term, VelocityTerm)
    }
    return Potential(
        tuple(term for k, term in enumerate(potential) if last.get(type(term), k) == k)
    )
