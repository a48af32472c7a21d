"""`fit_langevin`: fitting a Langevin equation to a study, by either method.

It takes a first look at the data, and then hands over to `corrected` or `paper`. If the data cannot
support a term or a comparison, those raise a `Refusal`. With ``strict=False`` the fit is then tried
again without what was refused.

The objects that pass between the steps are:

- The *parts*: functions that each load some of the trials, so that a study need not fit in memory.
- A `DataSummary`: the first look. It has a table of the `trials`, the positions' range (`low`,
  `high`, `extent`), the mean time step `dt`, and as `pilot_runs` the unbroken stretches of samples
  that stay in memory: all, or a share of a large study's. `pilot` is those with their features.
- A `Treatment`: which samples are fitted, and which are set aside or thinned away.
- A `Design`: which trials share their coefficients. A *level* is a value of `by`, and a *cell* is
  one participant's trials in one condition.
- The *search*: either method's fit in progress. At its end it gives `Results`, the tables.

The *sizes* are the radii and widths of terms, which the user may ask to have estimated.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, one_of
from workbench._support.parallel import Executor, one_blas_thread
from workbench.langevin.fit import cautions, refusals, sizes, verdict
from workbench.langevin.fit.corrected.choice import best_model
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.inference import infer
from workbench.langevin.fit.corrected.lower_rate import change_with_rate, squared_bias
from workbench.langevin.fit.corrected.pilot import fit_pilot
from workbench.langevin.fit.corrected.study import Study
from workbench.langevin.fit.corrected.tables import model_of, results_of
from workbench.langevin.fit.corrected.thinning import choose_step
from workbench.langevin.fit.design import Design, check_testable, design_of, level_codes
from workbench.langevin.fit.favoured import Favoured
from workbench.langevin.fit.paper.estimation import PaperEstimation
from workbench.langevin.fit.recording.samples import Treatment, share_of, thinned
from workbench.langevin.fit.recording.summary import DataSummary, summarise
from workbench.langevin.fit.residuals import filter_residuals, typical_residuals
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.tables import Results, feature_columns
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Intercept, Potential, Scene, Spring, Term, VelocityTerm
from workbench.trajectories.parts import Loader, Parts, loaders

Method = Literal["corrected", "paper"]

PART_SAMPLES = 60_000  # a study is summed in parts of this size, whose rows fit in about 50 MB
PAPER_CHECKED = 12_000  # samples, which give the residuals' autocorrelation to 0.01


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
    on_model: Callable[[LangevinModel], object] | None = None,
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
        on_model: The corrected method calls this with ``fit.model`` as soon as that is known, so
            that it can be drawn while its tests are made. It is not called if the fit fails.

    Returns:
        The fit, which prints what the mover favours, its verdict, its findings and its tables.

    Example:
        >>> fit = wb.fit_langevin(study, wb.default_potential(study), by="group")
        >>> findings = fit.findings
    """
    one_of("method", method, ("corrected", "paper"))
    for name, value in {"momentum": momentum, "reml": reml, "clean": clean}.items():
        if value not in (True, False):
            raise ValueError(f"{name} must be true or false, not {value!r}.")
    paper = method == "paper"
    parts = loaders(ds, PART_SAMPLES)
    terms = _once_each(Potential.of(potential))
    treatment = Treatment(even=paper, clean=bool(clean))
    data = summarise(parts, terms, by, executor, treatment, every_label=formula is not None)
    request = _Request(parts, executor, data, terms, by, formula, bool(momentum), bool(reml))
    left_out = {}
    while True:
        try:
            fit = _by_the_paper(request) if paper else _corrected(request, on_model)
            break
        except Refusal as refusal:
            if strict:
                raise
            request, what, sentence = request.without(refusal)
            left_out[what] = sentence
    if not fit.converged:
        warnings.warn(verdict.judge(False, fit.checks)[1], RuntimeWarning, stacklevel=3)
    # A copy, which shares the arrays: labels that the user sets later must not reach the findings.
    favoured = Favoured(ds.copy() if isinstance(ds, xr.Dataset) else None, fit.by, fit.formula)
    return replace(fit, left_out=tuple(left_out.values()), _favoured=favoured)


@dataclass(frozen=True)
class _Request:
    """The arguments of `fit_langevin`, and a first look at the data."""

    parts: Sequence[Loader]
    executor: Executor | None
    data: DataSummary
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
        data = self.data
        unknown = sizes.unknown_sizes(terms)
        terms = sizes.resized(terms, dict.fromkeys(unknown, sizes.FIRST_SHARE * data.extent))
        refusals.check_terms(terms, self.by, self.momentum, data)
        low, high, centre = (tuple(point.tolist()) for point in (data.low, data.high, data.centre))
        return terms.adapted(Scene(low, high, centre, paper, self.momentum, data.visited)), unknown

    def finished(
        self, results: Results, sizes: pd.DataFrame, treatment: Treatment, design: Design
    ) -> LangevinFit:
        """The fit that has these results, before its checks.

        `treatment` says which samples were fitted. Its `least_step` is 0 unless they were thinned,
        and it is `even` (takes only even steps) just for the paper's method.
        """
        data = self.data
        runs = thinned(data.pilot_runs, treatment.least_step)
        # `moves` and `steps` are each sample's distance and time from the one before. A stretch's
        # first sample, whose age is 0, has neither.
        step_length = float(np.sqrt(np.mean(runs.moves()[runs.ages() > 0] ** 2)))
        step = float(np.nanmean(runs.steps())) if treatment.least_step else data.dt
        results = replace(
            results,
            n_parameters=results.n_parameters + len(sizes),
            _cautions=cautions.cautions(results, data, step_length, design.unit, treatment.even),
        )
        return LangevinFit(
            **{field.name: getattr(results, field.name) for field in fields(Results)},
            method="paper" if treatment.even else "corrected",
            reml=self.reml,
            momentum=self.momentum,
            formula=self.formula,
            sizes=sizes,
            _treatment=treatment,
            _trials=data.trials,
            step=step,
            _step_length=step_length,
            set_aside=cautions.treatment_in_words(data, step, treatment.least_step > 0),
        )


def _corrected(
    request: _Request, on_model: Callable[[LangevinModel], object] | None
) -> LangevinFit:
    """The state-space fit: choose the samples, find the best model, then test and check it."""
    data = request.data
    dims = len(data.low)
    design = design_of(data, request.by, request.formula, paper=False)
    terms, unknown = request.adapted(request.terms, paper=False)
    if request.formula is not None or feature_columns(terms, dims):
        check_testable(design, request.formula)
    # The pilot model knows no potential. It decides how many seconds apart the samples must be
    # (0 keeps them all), and whether there is a mass.
    least_step, pilot = choose_step(data.pilot_runs, thin=data.treatment.clean)
    treatment = replace(data.treatment, least_step=least_step)
    if pilot.mass > 0 and not request.momentum:
        pilot = fit_pilot(thinned(data.pilot_runs, least_step), momentum=False)
    refusals.check_heading(terms, pilot.mass > 0)

    study = Study(request.parts, request.executor, data, treatment, design, pilot, terms)
    search = Estimation(study)
    estimated_sizes = sizes.estimate_sizes(search, unknown, dims, data.extent)
    optimum = best_model(search)  # with a force's memory and tracker noise only if they are needed

    solution = optimum.final(request.reml)  # the mixed model's coefficients and variances
    model = model_of(optimum, solution)
    cells = optimum.parameters(optimum.values)  # each cell's own mass, noise and strengths
    rows = optimum.study.checked_rows  # the steps that the checks see: all, or a share of many
    residuals = filter_residuals(rows, optimum.likelihood, cells, design.trial_cell)
    change = change_with_rate(optimum)  # of the mass, or else the noise, on sparser samples
    checks = verdict.quick_checks(residuals, change)
    if on_model and verdict.judge(optimum.converged, checks)[0] != "fails":
        on_model(model)

    inference = infer(optimum, solution)  # the standard errors, and every test
    # A change with the rate is a sign of bias, whose square widens the intervals.
    rate_variance = squared_bias(change, is_thinned=least_step > 0)
    results = results_of(optimum, solution, model, inference, request.momentum, rate_variance)
    return replace(
        request.finished(results, estimated_sizes, treatment, design),
        shams=inference.shams,
        checks=checks,
        _likelihood=optimum.likelihood,
    )


def _by_the_paper(request: _Request) -> LangevinFit:
    """Eq. 9 or 10, whose intercept and whose coefficient on the position are two more terms."""
    data = request.data
    refusals.check_paper(request.terms, request.formula)
    design = design_of(data, request.by, None, paper=True)
    terms = Intercept() + (Spring() + request.terms if request.momentum else request.terms)
    terms, unknown = request.adapted(terms, paper=True)
    search = PaperEstimation(request.parts, request.executor, data, design, terms, request.momentum)
    estimated_sizes = sizes.estimate_sizes(search, unknown, len(data.low), data.extent)
    search.run()
    results = search.regression(request.reml).results(request.by)
    fit = request.finished(results, estimated_sizes, data.treatment, design)

    # The checks see about `PAPER_CHECKED` samples, in pieces of at most a sixth of that.
    few = replace(data.pilot, runs=share_of(data.pilot_runs, PAPER_CHECKED, PAPER_CHECKED // 6))
    residuals = typical_residuals(fit, few, level_codes(design.levels, data.trials.level))
    return replace(fit, checks=verdict.quick_checks(residuals, paper=True))


def _once_each(potential: Potential) -> Potential:
    """The potential with only the last term of each class that depends on the velocity.

    A user may have added a `Propulsion` or a `WallFriction` to a default that already has one.
    """
    terms = list(potential)
    for k, term in reversed(list(enumerate(terms))):
        if isinstance(term, VelocityTerm) and type(term) in map(type, terms[k + 1 :]):
            del terms[k]
    return Potential(tuple(terms))
