"""Fitting hidden states to a study."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from workbench._support.arguments import positive
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, one_blas_thread
from workbench.langevin.fit import sizes
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.fitting import design_for, fit_langevin, survey_for
from workbench.langevin.fit.random_effects import check_columns, levels_of
from workbench.langevin.fit.samples import Survey
from workbench.langevin.model import Terms
from workbench.langevin.states.cues import Cues
from workbench.langevin.states.dynamics import Anchor, pooled_products
from workbench.langevin.states.em import Parameters, Problem
from workbench.langevin.states.memory import remembering
from workbench.langevin.states.result import Decoding, StateFit
from workbench.langevin.states.search import search
from workbench.langevin.states.steps import Steps, gather
from workbench.langevin.terms import FeatureTerm, Potential
from workbench.trajectories.dataset import validate
from workbench.trajectories.parts import loaders

Near = str | Sequence[str] | Mapping[str, float] | None

MAX_STATES = 8
MAX_RESTARTS = 1000
RESTARTS = 9
RADIUS_SHARE = 0.1  # of the data's extent, for a kind of feature whose terms have no size


@one_blas_thread
def fit_states(
    ds: xr.Dataset,
    potential: Terms = None,
    states: int = 2,
    seed: int | None = 0,
    *,
    near: Near = None,
    time: bool = False,
    visited: bool = False,
    by: str | None = None,
    momentum: bool = True,
    restarts: int = RESTARTS,
    executor: Executor | None = None,
) -> StateFit:
    """Find hidden states, each with its own momentum, noise and strengths of the potential's terms.

    States are numbered from 0, slowest first. Within a state the errors are taken as independent.

    Args:
        near: the kinds of feature whose distance affects switching, by default those that the
            potential names. A mapping gives each its radius, and ``[]`` leaves distance out.
        time: let switching depend on the time in the trial.
        visited: let it depend on whether the nearest feature of each kind was visited before.
        by: let it differ between the levels of this trial label, and compare them.
        restarts: how many seeded starting points to try.
    """
    states = whole("states", states, MAX_STATES)
    restarts = whole("restarts", restarts, MAX_RESTARTS)
    study = prepare(ds, potential, near, time, visited, by, momentum, executor)
    fit = study.fit(states, restarts, seed, executor)
    if states > 1:
        fit = replace(fit, one_state_bic=study.fit(1, 1, seed, executor).bic)
    if not fit.converged:
        warnings.warn(fit.notes[0], RuntimeWarning, stacklevel=2)
    return fit


@dataclass(frozen=True)
class Prepared:
    """A study that is ready to be fitted with any number of states."""

    ds: xr.Dataset
    design: Design
    survey: Survey
    cues: Cues
    situations: Ints
    source: Ints
    problem: Problem

    def fit(
        self, states: int, restarts: int, seed: int | None, executor: Executor | None
    ) -> StateFit:
        summit = search(self.problem, states, restarts, seed, executor)
        problem, parameters, steps = self.problem, summit.parameters, self.problem.steps
        found = problem.expect(parameters)
        path = problem.likeliest(parameters)
        blind = self._blind_to_levels().likeliest(parameters) if self.cues.by else path
        decoding = Decoding(
            source=self.source,
            moving=np.repeat(steps.moving, steps.span),
            path=np.repeat(path.astype(np.int8), steps.span),
            blind_path=np.repeat(blind.astype(np.int8), steps.span),
            probabilities=np.repeat(found.probabilities, steps.span, axis=1),
            pause_lengths=steps.span[~steps.moving],
            situations=self.situations,
            switches=found.switches,
            step_length=steps.mean_lengths(found.probabilities),
            correlation=_error_correlation(steps, parameters, found.probabilities),
            degenerate=problem.degenerate(parameters, found),
            log_likelihood=float(found.log_likelihoods.sum()),
            converged=summit.converged,
        )
        return StateFit(self.ds, self.design, self.survey.dt, self.cues, parameters, decoding)

    def _blind_to_levels(self) -> Problem:
        """The problem with every row at the average level of `by`.

        States that were decoded knowing their group would exaggerate a chance difference.
        """
        covariates, first = self.problem.covariates.copy(), 1 - len(self.cues.levels)
        if first:
            rows = np.bincount(self.problem.steps.situation)
            covariates[:, first:] = np.average(covariates[:, first:], axis=0, weights=rows)
        return replace(self.problem, covariates=covariates)


def prepare(
    ds: xr.Dataset,
    potential: Terms,
    near: Near = None,
    time: bool = False,
    visited: bool = False,
    by: str | None = None,
    momentum: bool = True,
    executor: Executor | None = None,
) -> Prepared:
    """Check the study, and make its rows and the situation of each."""
    terms = Potential.of(potential)
    validate(ds)
    if smoothed := [term for term in terms if term.penalised]:
        raise ValueError(
            f"{smoothed[0]}: hidden states cannot choose a smoothness for each state. "
            "Use wb.Polynomial instead."
        )
    if sizes.unknown_sizes(terms):
        terms = fit_langevin(ds, terms, momentum=momentum, executor=executor).terms
    found = survey_for(loaders(ds, ds.sizes["sample"] + 1), terms, by, executor)
    pooled = replace(found, trials=found.trials.assign(level=""))
    design = replace(design_for(pooled, terms, None, momentum), sweep=0.0)
    radii = _radii(near, terms, found)
    if visited and not radii:
        raise ValueError('visited=True needs a kind of feature to visit, such as near="target".')
    used = found.trials[found.trials.rows > 0]
    midtime = float(used.span.median()) / 2 if time else None
    cues = Cues(radii, bool(visited), midtime, by, levels_of(used, by))
    steps, situations, source = gather(ds, design, found, cues)
    check_columns(design, np.einsum("apaq->pq", pooled_products(steps)), int(steps.moving.sum()))
    steps, memory = remembering(steps) if momentum else (steps, 0)
    try:
        problem = Problem(steps, cues.covariates(situations), Anchor.of(steps, memory))
    except np.linalg.LinAlgError:
        raise ValueError(
            "Along some direction the movement has no random part, as when it keeps to a line or "
            "a plane. Leave out an axis."
        ) from None
    return Prepared(ds, design, found, cues, situations, source, problem)


def whole(name: str, value: int, most: int) -> int:
    """An argument as a count from 1 to `most`."""
    if isinstance(value, bool) or value not in range(1, most + 1):
        raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
    return int(value)


def _radii(near: Near, terms: Potential, found: Survey) -> dict[str, float]:
    """The kinds that affect switching, each with the least size among its terms."""
    featured = [term for term in terms if isinstance(term, FeatureTerm)]
    kinds = [term.kind for term in featured] if near is None else near
    radii, known = {}, sorted(set(found.features.kind))
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        if kind not in known:
            raise ValueError(
                f'near: no feature is of the kind "{kind}". The kinds are: '
                f"{', '.join(known) or 'none'}."
            )
        size = min((term.size for term in featured if term.kind == kind), default=np.inf)
        if isinstance(near, Mapping):
            size = positive(f'The radius of "{kind}"', near[kind], "a length")
        radii[kind] = size if size < np.inf else RADIUS_SHARE * float(max(found.high - found.low))
    return radii


def _error_correlation(steps: Steps, parameters: Parameters, probabilities: Floats) -> Floats:
    """In each state, the correlation of one error with the next, which the model takes as zero."""
    products, squares = np.zeros((2, len(probabilities)))
    for rows, block in steps.blocks():
        errors = (
            parameters.dynamics.errors(block) * (probabilities[:, rows] * block.moving)[:, None]
        )
        pairs = np.einsum("kdn,kdn->kn", errors[:, :, 1:], errors[:, :, :-1])
        pairs[:, block.offsets[1:-1] - 1] = 0.0
        products += pairs.sum(axis=1)
        squares += np.einsum("kdn,kdn->k", errors, errors)
    return products / np.maximum(squares, 1e-300)
