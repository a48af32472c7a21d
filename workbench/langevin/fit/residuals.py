"""What a fit leaves unexplained, on its own data or on others."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import partial

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.likelihood import MASS, MEMORY, NOISE, TRACKER, Likelihood
from workbench.langevin.fit.corrected.rows import Rows, make_rows
from workbench.langevin.fit.corrected.stand_in import StandIn
from workbench.langevin.fit.corrected.study import cells_of
from workbench.langevin.fit.paper.estimation import paper_columns
from workbench.langevin.fit.recording.samples import LEAD, Samples, ages
from workbench.langevin.fit.tables import Results, feature_columns
from workbench.langevin.fit.verdict import Residuals
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Drag


def filter_residuals(
    blocks: Iterable[Rows], likelihood: Likelihood, values: Floats, trial_cell: Ints
) -> Residuals:
    """The errors of the state-space model, at each cell's values."""

    def each(rows: Rows) -> tuple[Samples, Floats, Floats]:
        cells, cell = cells_of(rows, trial_cell)
        return rows.samples, *likelihood.errors(rows, values[cells], cell)

    return _joined(map(each, blocks))


def typical_residuals(fit: Results, samples: Samples, trial_level: Ints, step: float) -> Residuals:
    """The errors of each level's typical mover, whose usual `step` was this."""
    model = fit.model
    if not np.any(samples.runs.lengths > LEAD):
        raise Refusal("No trial has three samples in a row.")
    if model.scheme != "baoab":
        return _joined(_paper_errors(model, samples, trial_level))
    if model.friction != 1:
        raise Refusal("This stored fit has no friction, and so no errors.", "Fit it again.")
    values, axes = _values(fit)
    typical, (low, high) = values.mean(axis=0), model.bounds
    mass, noise = np.exp(typical[[MASS, NOISE]])
    inertial, smooth = model.dynamics(model.levels[0]).mass > 0, typical[MEMORY] > 0
    mass, tracker = mass * inertial, typical[TRACKER] / noise
    parameters = np.array([mass, mass * np.sqrt(typical[MEMORY]), 0.0, tracker])
    stand_in = StandIn(parameters, noise, axes, step)
    rows = partial(make_rows, model.terms, stand_in, (low + high) / 2, np.max(high - low))
    seen = fit.tracker_noise**2 if fit.tracker_noise.any() else axes.diagonal()
    shares = seen / seen.mean() / (axes.diagonal() / axes.diagonal().mean())
    likelihood = Likelihood(inertial, smooth, step, axes, shares, np.eye(model.dims), np.empty(0))
    likelihood = likelihood.with_springs(fit.curvature, typical)
    return filter_residuals(map(rows, samples.blocks()), likelihood, values, trial_level)


def _values(fit: Results) -> tuple[Floats, Floats]:
    """Each level's values, as the likelihood takes them, and the covariance between the axes."""
    model, values = fit.model, []
    trackers = fit.dynamics.estimate[fit.dynamics.term == "tracker noise"].tolist()
    factors = [0.0 for term in model.terms if isinstance(term, Drag)]
    for k, level in enumerate(model.levels):
        mass, covariance, memory = model.dynamics(level)
        noise = np.linalg.det(covariance) ** (1 / model.dims)
        tracker = trackers[k] ** 2 if trackers else np.mean(fit.tracker_noise**2)
        tracker *= noise / covariance.diagonal().mean()
        dynamics = [np.log(mass or 1.0), np.log(noise), tracker, (memory / (mass or 1.0)) ** 2]
        values.append([*model.strengths[level], *factors, *dynamics])
    return np.array(values), covariance / noise


def _paper_errors(
    model: LangevinModel, samples: Samples, trial_level: Ints
) -> Iterator[tuple[Samples, Floats, Floats]]:
    dt = 1 / model.rate
    inertia = model.mass + model.friction * dt / 2
    phi, gain = (1 - model.friction * dt / inertia, dt**2 / inertia) if model.mass else (0.0, dt)
    beta = model.strengths.to_numpy().T * gain
    terms = feature_columns(model.terms, model.dims)
    beta[:, [column for column, term in terms.items() if isinstance(term, Drag)]] /= dt
    contrasts = np.column_stack([-beta, np.tile([-phi, 1.0], (len(beta), 1))])
    root = np.linalg.cholesky(model.noise * gain**2 / dt)
    for block in samples.blocks():
        own = contrasts[trial_level[block.runs.sample_trials()]]
        errors = np.einsum("dnk,nk->dn", paper_columns(block, model.terms, True), own)
        white = np.linalg.inv(root) @ errors
        yield block, white, (white**2).sum(axis=0) + np.log(2 * np.pi * root.diagonal() ** 2).sum()


def _joined(blocks: Iterable[tuple[Samples, Floats, Floats]]) -> Residuals:
    parts = []
    for block, errors, deviance in blocks:
        runs, age = block.runs, ages(block.runs)
        used = np.flatnonzero(age >= LEAD)
        where = runs.sample_trials()[used], runs.time[used], runs.position[used - 1]
        parts.append(Residuals(errors.T[used], deviance[used], age[used] - LEAD, *where))
    return Residuals(
        *(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(Residuals))
    )
