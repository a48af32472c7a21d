"""Fitting hidden states to a study."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from workbench._support.arguments import Refusal, positive, whole
from workbench._support.arrays import Floats, Ints, ranges
from workbench._support.parallel import Executor, one_blas_thread
from workbench.langevin.fit import clean_runs, fit_langevin, level_codes
from workbench.langevin.model import Terms
from workbench.langevin.states.covariates import Covariates, Visits, distinct
from workbench.langevin.states.dynamics import Dynamics, Prior, Sums
from workbench.langevin.states.em import Parameters, Problem
from workbench.langevin.states.equations import some_points, trial_levels
from workbench.langevin.states.lags import (
    MAX_LAGS,
    enough_lags,
    sample_pairs,
    without_lags,
    without_tracker,
)
from workbench.langevin.states.model import Decoding
from workbench.langevin.states.restarts import search
from workbench.langevin.states.result import StateFit
from workbench.langevin.states.rows import LONGEST_STRETCH, Columns, Rows, gather
from workbench.langevin.states.samples import even_samples
from workbench.langevin.terms import Drag, FeatureTerm, Potential, Scene, VelocityTerm
from workbench.trajectories.approach import default_radius, known_kind
from workbench.trajectories.dataset import validate
from workbench.trajectories.features import feature_table, layouts, trial_stimuli
from workbench.trajectories.subsampling import subsample

Near = str | Sequence[str] | Mapping[str, float] | None

MAX_STATES = 8
MAX_RESTARTS = 1000
RESTARTS = 9
HELD_VALUES = 2**25  # of the rows' columns; beyond that the parameters come from a sample
MOST_SAMPLES = 1_000_000  # enough for a radius
STEPS_EACH = 50  # the fewest moving steps for each earlier one that is tried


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
    rate: float | None = None,
    restarts: int = RESTARTS,
    executor: Executor | None = None,
) -> StateFit:
    """Find hidden states, each with its own momentum, noise and strengths of the potential's terms.

    Args:
        near: the kinds of feature whose distance affects switching, by default those that the
            potential names. A mapping gives each its radius, and ``[]`` leaves distance out.
        time: let switching depend on the time in the trial.
        visited: let it depend on whether the nearest feature of each kind was visited before.
        by: let it differ between the levels of this trial label, and compare them.
        rate: steps a second; by default as many as the clock, tracker noise and filters allow.
        restarts: how many seeded starting points to try.

    Returns:
        The fit, with its states numbered from 0, slowest first.

    Example:
        >>> fit = wb.fit_states(study, wb.Well("target", radius=0.5), states=2)
        >>> fit.dynamics
    """
    states = whole("states", states, most=MAX_STATES)
    restarts = whole("restarts", restarts, most=MAX_RESTARTS)
    study = prepare(ds, potential, near, time, visited, by, momentum, rate, executor)
    one_state_bic = study.fit(1, 1, seed, executor).bic if states > 1 else None
    fit = replace(study.fit(states, restarts, seed, executor), one_state_bic=one_state_bic)
    if not fit.converged:
        warnings.warn(fit.notes[0], RuntimeWarning, stacklevel=2)
    return fit


@dataclass(frozen=True)
class Prepared:
    """A study that is ready to be fitted with any number of states."""

    ds: xr.Dataset
    columns: Columns
    dt: float
    spacings: Floats  # of some recorded samples, in steps
    covariates: Covariates
    situations: Ints
    rows: Rows
    problem: Problem  # the rows, or a sample of them, held in memory

    def fit(
        self, states: int, restarts: int, seed: int | None, executor: Executor | None
    ) -> StateFit:
        optimum, rows = search(self.problem, states, restarts, seed, executor), self.rows
        problem, parameters = replace(self.problem, rows=rows), optimum.parameters
        found, path = problem.expect(parameters), problem.likeliest(parameters)
        blind = self._blind_to_levels().likeliest(parameters) if self.covariates.by else path
        decoding = Decoding(
            source=self.columns.runs.source[ranges(self.columns.sample, rows.span)],
            moving=np.repeat(rows.moving, rows.span),
            path=np.repeat(path, rows.span),
            blind_path=np.repeat(blind, rows.span),
            probabilities=np.repeat(found.probabilities, rows.span, axis=1),
            pause_lengths=rows.span[~rows.moving],
            situations=self.situations,
            switches=found.switches,
            step_length=rows.mean_lengths(found.probabilities),
            correlation=_error_correlation(rows, parameters, found.probabilities),
            degenerate=problem.degenerate(parameters, found),
            log_likelihood=float(found.log_likelihoods.sum()),
            converged=optimum.converged,
        )
        model = self.columns.terms, self.columns.momentum, self.dt, self.covariates, parameters
        return StateFit(
            self.ds, *model, self._plain(parameters.dynamics, found.probabilities), decoding
        )

    def _plain(self, dynamics: Dynamics, probabilities: Floats) -> Dynamics:
        """Each state's regression on the last step alone that has the same mass and strengths."""
        plain = without_lags(dynamics, width := self.columns.shape[2] - self.columns.lags - 1)
        if not dynamics.beta[:, width:].any():
            return plain
        lags = max(self.columns.lags, MAX_LAGS // 2)
        rows = replace(self.rows, columns=replace(self.columns, lags=lags))
        sums = Sums.of(rows, probabilities * (self.columns.age >= lags))
        pairs = sample_pairs(self.spacings, lags)
        for k in np.flatnonzero(sums.moving > STEPS_EACH * lags):
            average = sums.products.sum(axis=0) / sums.moving.sum()  # for terms that it never felt
            if found := without_tracker(sums.products[k] + average, sums.moving[k], pairs):
                plain.beta[k], plain.covariance[k] = found
        return plain

    def _blind_to_levels(self) -> Problem:
        """The problem with every row at the average level of `by`.

        States that were decoded knowing their group would exaggerate a chance difference.
        """
        matrix, first = self.problem.covariates.copy(), 1 - len(self.covariates.levels)
        if first:
            counts = np.bincount(self.rows.situation)
            matrix[:, first:] = np.average(matrix[:, first:], axis=0, weights=counts)
        return Problem(self.rows, matrix, self.problem.prior)


def prepare(
    ds: xr.Dataset,
    potential: Terms,
    near: Near = None,
    time: bool = False,
    visited: bool = False,
    by: str | None = None,
    momentum: bool = True,
    rate: float | None = None,
    executor: Executor | None = None,
) -> Prepared:
    """Check the study, and make its rows and the situation of each."""
    terms, ends = _usable_terms(ds, potential, momentum, executor), validate(ds)[1:] - 1
    radii = _radii(near, terms, ds)
    if visited and not radii:
        raise ValueError('visited=True needs a kind of feature to visit, such as near="target".')
    runs, dt, spacings = even_samples(clean_runs(ds), rate)
    shown = layouts(feature_table(ds))
    columns, rows = gather(runs, shown, shown.codes(trial_stimuli(ds)))
    terms = terms.adapted(_scene(runs.position[ranges(columns.sample, rows.span)], momentum))
    columns = replace(columns, terms=terms, momentum=bool(momentum))

    used = np.unique(rows.trial[rows.offsets[:-1]])
    level, levels = trial_levels(ds, by, used)
    midtime = float(np.median(ds.time.values[ends[used]])) / 2 if time else None
    covariates = Covariates(radii, bool(visited), midtime, by, levels)
    situation, situations = _situations(columns, covariates, level_codes(levels, level))

    columns = replace(columns, lags=_lags(rows, columns) if momentum else 0)
    rows = replace(rows, columns=columns, situation=situation)
    held = _few(rows).held()
    try:
        problem = Problem(held, covariates.matrix(situations), Prior.of(held, columns.lags))
    except np.linalg.LinAlgError:
        fit_langevin(subsample(ds, MOST_SAMPLES), terms, momentum=momentum)  # names the cause
        raise Refusal("Along some direction the movement has no random part.") from None
    rows = held if len(held) == len(rows) else rows
    return Prepared(ds, columns, dt, spacings, covariates, situations, rows, problem)


def _usable_terms(
    ds: xr.Dataset, potential: Terms, momentum: bool, executor: Executor | None
) -> Potential:
    """The terms with any unknown size estimated, or a refusal of one that states cannot have."""
    terms = Potential.of(potential)
    for term in terms:
        if term.penalised:
            reason = f"{term}: hidden states cannot choose a smoothness for each state."
            raise Refusal(reason, "Use wb.Polynomial instead.", terms=(term,))
        if isinstance(term, Drag | VelocityTerm) and not momentum:
            reason = f"{term}: it acts on a mover that has momentum."
            raise Refusal(reason, "Drop it, or pass momentum=True.", terms=(term,))
    if any(isinstance(term, FeatureTerm) and np.isnan(term.size) for term in terms):
        sample = subsample(ds, MOST_SAMPLES)
        return fit_langevin(sample, terms, momentum=momentum, executor=executor).terms
    return terms


def _scene(points: Floats, momentum: bool) -> Scene:
    low, high, centre = (tuple(float(f(x)) for x in points.T) for f in (np.min, np.max, np.mean))
    return Scene(low, high, centre, momentum=momentum, visited=some_points(points))


def _radii(near: Near, terms: Potential, ds: xr.Dataset) -> dict[str, float]:
    """The kinds that affect switching, each with the least size among its terms."""
    featured = [term for term in terms if isinstance(term, FeatureTerm)]
    kinds = [term.kind for term in featured] if near is None else near
    radii = {}
    for name in [kinds] if isinstance(kinds, str) else kinds:
        kind = known_kind(ds, name)
        size = min((term.size for term in featured if term.kind == kind), default=np.inf)
        if isinstance(near, Mapping):
            size = positive(f'The radius of "{kind}"', near[name], "a length")
        radii[kind] = size if size < np.inf else default_radius(ds)
    return radii


def _situations(columns: Columns, covariates: Covariates, levels: Ints) -> tuple[Ints, Ints]:
    """Each row's index among the distinct situations, and those. `levels` are the trials'."""
    visits, indices = Visits(covariates.radii, len(levels), columns.layouts), []
    found: list[Ints] = []
    for start in range(0, columns.shape[0], LONGEST_STRETCH):
        block = columns[start : start + LONGEST_STRETCH]
        trial = block.trial()
        index, own = distinct(covariates.situations_at(block.place(), trial, levels[trial], visits))
        indices.append(index + sum(map(len, found)))
        found.append(own)
    index, situations = distinct(np.concatenate(found))
    return index[np.concatenate(indices)], situations


def _few(rows: Rows) -> Rows:
    """As many of the rows as may be held in memory."""
    most = HELD_VALUES // int(np.prod(rows.columns.shape[1:]))
    return rows.sample(int(most / 1.5 * rows.moving.mean()), np.random.default_rng(0))


def _lags(rows: Rows, columns: Columns) -> int:
    """How many earlier steps one state would need."""
    most = min(MAX_LAGS, int(rows.moving.sum()) // STEPS_EACH)
    rows = _few(replace(rows, columns=replace(columns, lags=most)))
    sums = Sums.of(rows)
    return enough_lags(sums.products, sums.moving, most)


def _error_correlation(rows: Rows, parameters: Parameters, probabilities: Floats) -> Floats:
    """In each state, the correlation of one error with the next, which the model takes as zero."""
    products, squares = np.zeros((2, len(probabilities)))
    for where, block in rows.blocks():
        weights = probabilities[:, where] * block.moving
        errors = parameters.dynamics.errors(block) * weights[:, None]
        pairs = np.einsum("kdn,kdn->kn", errors[:, :, 1:], errors[:, :, :-1])
        pairs[:, block.offsets[1:-1] - 1] = 0.0
        products += pairs.sum(axis=1)
        squares += np.einsum("kdn,kdn->k", errors, errors)
    return products / np.maximum(squares, 1e-300)
