"""Fitting a Langevin equation to a study."""

import warnings
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import xarray as xr

from workbench._support.arguments import Refusal, one_of
from workbench._support.parallel import Executor, one_blas_thread
from workbench.langevin.fit import fallback, sizes
from workbench.langevin.fit.crossproducts import Study
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.estimation import Likelihood, estimate
from workbench.langevin.fit.random_effects import check_features, levels_of, structure_of
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.samples import Survey, survey
from workbench.langevin.terms import Drag, FeatureTerm, Intercept, Potential, Scene, Spring, Term
from workbench.trajectories.parts import Loader, Parts, loaders

Method = Literal["corrected", "paper"]

PART_SAMPLES = 60_000
STEADY = 0.6  # steps this correlated with the next are a fair guess at it


@one_blas_thread
def fit_langevin(
    ds: xr.Dataset | Parts,
    potential: Term | Potential | None = None,
    by: str | None = None,
    method: Method = "corrected",
    momentum: bool = True,
    reml: bool = True,
    *,
    strict: bool = True,
    executor: Executor | None = None,
) -> LangevinFit:
    """Estimate the mass, and the strength of each of the potential's terms.

    The feature terms differ by the levels of the trial label `by`. The ``"corrected"`` method
    allows for sampling, tracker noise and differences between people; ``"paper"`` is Morash and
    Brillinger's Eq. 9 as they fit it, or without `momentum` their Eq. 10.

    What the data cannot support is refused; with ``strict=False`` it is left out, and
    ``fit.left_out`` says what and why.
    """
    one_of("method", method, ("corrected", "paper"))
    terms, left_out = Potential.of(potential), {}
    while True:
        try:
            fit = _fit(ds, terms, by, method, momentum, reml, executor)
            return replace(fit, left_out=tuple(left_out.values()))
        except Refusal as refusal:
            if strict:
                raise
            if refusal.cause == fallback.LEVELS and by is not None:
                by, left_out["by"] = None, f"The comparison by {by}. {refusal.reason}"
            else:
                terms, what, sentence = fallback.reduced(terms, refusal)
                left_out[what] = sentence


def fit_what_works(
    ds: xr.Dataset, potential: Potential, by: str | None, **options: Any
) -> tuple[LangevinFit, list[str]]:
    fit = fit_langevin(ds, potential, by, strict=False, **options)
    return fit, list(fit.left_out)


def _fit(
    ds: xr.Dataset | Parts,
    terms: Potential,
    by: str | None,
    method: Method,
    momentum: bool,
    reml: bool,
    executor: Executor | None,
) -> LangevinFit:
    paper, parts = method == "paper", loaders(ds, PART_SAMPLES)
    found = summarise(parts, terms, by, executor)
    extent = float(np.max(found.high - found.low))
    unknown = sizes.unknown_sizes(terms)
    terms = sizes.resized(terms, dict.fromkeys(unknown, sizes.FIRST_SHARE * extent))
    design = design_for(found, terms, by, momentum, paper)

    structure, cells = structure_of(design, found.trials, paper)
    by_part = np.split(cells, np.cumsum(np.bincount(found.trials.part))[:-1])
    likelihood = Likelihood(Study(parts, by_part, found.longest, executor), design, structure)
    added = len(design.potential.terms) - len(terms.terms)
    estimated = sizes.estimate_sizes(likelihood, [k + added for k in unknown], extent, paper)
    regression = estimate(likelihood, paper, reml)
    fit = LangevinFit(method, reml, likelihood.design, found, regression, estimated)
    if not fit.converged:
        warnings.warn(fit.notes[0], RuntimeWarning, stacklevel=2)
    return fit


def summarise(
    parts: list[Loader], potential: Potential, by: str | None, executor: Executor | None
) -> Survey:
    """The survey that a fit of this potential needs."""
    kinds = sorted({term.kind for term in potential if isinstance(term, FeatureTerm)})
    return survey(parts, kinds, by, executor)


survey_for = summarise


def design_for(
    found: Survey, potential: Potential, by: str | None, momentum: bool, paper: bool = False
) -> Design:
    """The design for this study, or an error that says which term it cannot support."""
    if not momentum and any(isinstance(term, Drag) for term in potential):
        drag = next(term for term in potential if isinstance(term, Drag))
        raise Refusal(
            f"{drag}: Drag slows a mover that has momentum.",
            "Drop it, or pass momentum=True.",
            fallback.FEATURE,
            (drag,),
        )
    if paper:
        potential = Intercept() + (Spring() + potential if momentum else potential)
    corners = (tuple(corner.tolist()) for corner in (found.low, found.high, found.centre))
    low, high, centre = corners
    # Where steps are mostly tracker noise, the last one says little about the path around r[i].
    sweep = min(max(found.persistence / STEADY, 0.0), 1.0) if momentum and not paper else 0.0
    design = Design(
        potential.adapted(Scene(low, high, centre, paper, momentum)),
        dims=len(low),
        momentum=bool(momentum),
        by=by,
        levels=levels_of(found.trials[found.trials.rows > 0], by),
        sweep=sweep,
        step_length=found.step_length,
    )
    check_features(design.potential, by, found)
    return design
