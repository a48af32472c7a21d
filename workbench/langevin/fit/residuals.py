"""What a fit leaves unexplained, on its own data or on others."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import partial

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.likelihood import Likelihood
from workbench.langevin.fit.corrected.rows import Rows, make_rows
from workbench.langevin.fit.corrected.study import cells_of
from workbench.langevin.fit.paper.estimation import paper_columns
from workbench.langevin.fit.recording.samples import LEAD, Samples
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.tables import feature_columns
from workbench.langevin.fit.verdict import Residuals
from workbench.langevin.model import LangevinModel
from workbench.langevin.parameters import Parameters
from workbench.langevin.terms import Drag


def filter_residuals(
    blocks: Iterable[Rows], likelihood: Likelihood, movers: Parameters, trial_mover: Ints
) -> Residuals:
    """The errors of the state-space model. `trial_mover` says whose parameters each trial has."""

    def errors(rows: Rows) -> tuple[Samples, Floats, Floats]:
        present, mover = cells_of(rows, trial_mover)
        return rows.samples, *likelihood.errors(rows, movers.take(present), mover)

    return _joined(map(errors, blocks))


def typical_residuals(
    fit: LangevinFit, samples: Samples, trial_level: Ints, step: float = 0.0
) -> Residuals:
    """The errors of each level's typical mover."""
    model = fit.model
    if not np.any(samples.runs.lengths > LEAD):
        raise Refusal("No trial has three samples in a row.")
    if fit.likelihood is None or model.scheme != "baoab":
        return _joined(_paper_errors(model, samples, trial_level))
    if model.friction != 1:
        raise Refusal("This stored fit has no friction, and so no errors.", "Fit it again.")
    rows = partial(make_rows, model.terms, fit.likelihood.pilot, np.ptp(model.bounds, axis=0).max())
    blocks = map(rows, samples.blocks())
    return filter_residuals(blocks, fit.likelihood, model.parameters, trial_level)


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
        age = block.runs.ages()
        used = np.flatnonzero(age >= LEAD)
        part = Residuals(
            errors=errors.T[used],
            deviance=deviance[used],
            age=age[used] - LEAD,
            trial=block.runs.sample_trials()[used],
            position=block.runs.position[used - 1],
        )
        parts.append(part)
    names = [field.name for field in fields(Residuals)]
    return Residuals(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
