"""Shams: placebo copies of each feature at other places, against which its terms are judged.

No model is whole: friction, say, differs from place to place for every mover alike, so more movers
only make a false effect surer. Whatever the shams show beyond chance widens the real one's errors.

A sham is tested by a score test, in which the fit's errors of prediction are regressed on the force
that the sham would exert. That needs no new fit.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints, changes
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.study import cells_of
from workbench.langevin.fit.influence import placebos_of
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.recording.samples import LEAD
from workbench.langevin.fit.tables import feature_columns
from workbench.langevin.terms import Barrier, Drag, Term, Well
from workbench.stats import mean_test, t_test
from workbench.trajectories.dataset import AXES

SHAMS = 30  # their root mean square is then known to about 13%
FEWEST = 8  # that movers came near; fewer widen nothing
NORMAL_MARGIN = 1.959964  # a 95% interval, in standard errors that are known


@dataclass(frozen=True)
class _Steps:
    """The steps that the shams see. Each array has them along its last axis."""

    points: Floats  # (axis, step): where the force was foreseen to act
    time: Floats
    trial: Ints
    unit: Ints
    weight: Floats  # a force moves a standardised error in proportion to the root of the step
    velocity: Floats  # (axis, step), as foreseen
    forces: Floats  # (strength, axis, step): the model's own
    errors: Floats  # (axis, step): of the fit's predictions, standardised

    @staticmethod
    def of(optimum: Estimation) -> "_Steps":
        design = optimum.study.design
        cells = optimum.parameters(optimum.values)
        blocks = []
        for rows in optimum.study.checked_rows:
            present, cell = cells_of(rows, design.trial_cell)
            block = _Steps(
                points=rows.place.points.T,
                time=np.asarray(rows.place.time),
                trial=rows.trial,
                unit=design.cell_unit[present][cell],
                weight=np.sqrt(rows.step),
                velocity=rows.velocity[:, 0],
                forces=np.moveaxis(rows.columns[:, 0], -1, 0),
                errors=optimum.likelihood.errors(rows, cells.take(present), cell)[0],
            )
            blocks.append([array[..., rows.age >= LEAD] for array in vars(block).values()])
        return _Steps(*(np.concatenate(arrays, axis=-1) for arrays in zip(*blocks, strict=True)))


def with_shams(optimum: Estimation, estimates: Estimates) -> tuple[Estimates, pd.DataFrame]:
    """The estimates with wider errors where shams call for it, and the shams' z scores."""
    columns = optimum.columns
    dims = len(optimum.axes)
    table_columns = ["term", *AXES[:dims], "z_score", "real"]
    features = feature_columns(optimum.potential, dims)
    kinds = dict.fromkeys(term.kind for term in features.values() if _has_a_place(term))
    if not kinds:
        return estimates, pd.DataFrame(columns=table_columns)
    steps = _Steps.of(optimum)
    share = len(steps.time) / optimum.steps
    general = [k for k in range(columns.strengths) if k not in features]
    means = optimum.slopes(np.eye(optimum.study.design.covariates.shape[1])[0])  # of each column
    real = estimates.table(means)
    real_z = NORMAL_MARGIN * real.estimate / (real.ci_high - real.estimate)  # as significant as t
    drags = [k for k, term in features.items() if isinstance(term, Drag)]

    contrasts, factors, rows = [], [], []
    for kind in kinds:
        copies = placebos_of(kind, optimum.study.data, SHAMS, to_places=True)
        places = [
            copies.place(k, steps.points.T, steps.time, steps.trial) for k in range(len(copies))
        ]
        of_kind = [k for k, term in features.items() if term.kind == kind]
        model = (
            np.concatenate([steps.forces[general + of_kind], steps.velocity[None]]) * steps.weight
        )
        for term, span in optimum.potential.slices(dims):
            if span.start not in of_kind or not _has_a_place(term) or not places:
                continue
            if isinstance(term, Drag):
                inside = np.array([term.acts(place) for place in places])[:, None]
                forces = [-inside * steps.velocity]
                noise_factor = columns.factors[drags.index(span.start)]
                contrasts.append(_apart_from(means[span.start], means[noise_factor], estimates))
                factors.append(_widening(*_noise_scores(inside, span.start, steps), share))
            else:
                forces = list(np.stack([term.forces(place).T for place in places], axis=1))
            for column, force in enumerate(forces, span.start):
                scores, distinct = _z_scores(force * steps.weight, model, steps.errors, steps.unit)
                contrasts.append(means[column])
                factors.append(_widening(scores, distinct, share))
                name = columns.names[column]
                found = zip(copies.position, scores, strict=True)
                rows += [(name, *place, z, False) for place, z in found if np.isfinite(z)]
                rows.append((name, *[np.nan] * dims, real_z[column], True))
    widened = _widened(estimates, np.reshape(contrasts, (-1, means.shape[1])), np.array(factors))
    return widened, pd.DataFrame(rows, columns=table_columns)


def _has_a_place(term: Term) -> bool:
    """A wall has no other place, and a well without a radius differs there by a mere drift."""
    return not isinstance(term, Barrier) and not (isinstance(term, Well) and term.radius is None)


def _noise_scores(inside: Floats, drag: int, steps: _Steps) -> tuple[Floats, float]:
    """`_z_scores` for a drag's noise factor: whether the errors are larger inside its shams."""
    excess = np.sum(steps.errors**2 - 1, axis=0) / np.sqrt(2 * len(steps.errors))
    model = np.stack([np.ones(len(excess)), steps.forces[drag].any(axis=0)])
    return _z_scores(inside, model[:, None], excess[None], steps.unit)


@np.errstate(divide="ignore", invalid="ignore")  # a sham that nobody came near has no score
def _z_scores(shams: Floats, model: Floats, errors: Floats, unit: Ints) -> tuple[Floats, float]:
    """The z score of each (sham, axis, step) regressor, for errors of unit variance.

    It is tested on what the `model`'s regressors do not explain. Wide shams overlap, so the
    effective number of distinct ones follows.
    """
    given = model.reshape(len(model), -1)
    alone = shams.reshape(len(shams), -1)
    alone = alone - alone @ given.T @ _inverse(given @ given.T) @ given
    products = alone @ alone.T
    sizes = np.sqrt(products.diagonal())
    overlaps = np.nan_to_num(products / np.outer(sizes, sizes))
    z = alone @ errors.ravel() / sizes

    # Units may differ by more than the errors say. The wider of the two intervals counts.
    alone = alone.reshape(shams.shape)
    starts = np.flatnonzero(changes(unit))
    units, unit = np.unique(unit[starts], return_inverse=True)
    each_step = np.einsum("san,an->sn", alone, errors), np.einsum("san,san->sn", alone, alone)
    scores, squares = (
        sum_by(unit, np.add.reduceat(sums, starts, axis=1).T, len(units)) for sums in each_step
    )
    departures = (scores - squares * z / sizes) / sizes
    margin = mean_test(len(units) * departures.T).ci_high
    return z / np.fmax(margin / NORMAL_MARGIN, 1.0), np.trace(overlaps) ** 2 / np.sum(overlaps**2)


def _inverse(products: Floats) -> Floats:
    """The pseudo-inverse of sums of products, whatever the units of their columns."""
    scale = np.sqrt(np.outer(products.diagonal(), products.diagonal())).clip(1e-300)
    return np.linalg.pinv(products / scale, 1e-10, hermitian=True) / scale


def _widening(scores: Floats, distinct: float, share: float) -> float:
    """The factor on a standard error: the root mean square of the shams' z, and at least 1.

    The shams saw only a `share` of the study, and what they clearly show there grows with the rest.
    """
    seen = np.isfinite(scores).sum()
    if seen < FEWEST:
        return 1.0
    excess = max(np.nanmean(scores**2) - 1, 0.0)
    clear = max(excess - 2 * np.sqrt(2 / seen), 0.0)  # by two standard errors of a mean square
    variance = 1 + excess + clear * (1 / share - 1)
    # From few distinct shams the excess is itself uncertain, as Satterthwaite's df say.
    df = distinct / max(1 - 1 / variance, 1e-6) ** 2
    return float(t_test(0.0, np.sqrt(variance), df).ci_high / NORMAL_MARGIN)


def _apart_from(other: Floats, contrast: Floats, estimates: Estimates) -> Floats:
    """The part of a contrast whose error is independent of another's.

    Without a mass, a drag and its noise factor trade against each other. A flaw in the noise moves
    the factor alone, and not the two together.
    """
    covariances = estimates.covariance @ other
    return contrast - other * (contrast @ covariances) / (other @ covariances)


def _widened(estimates: Estimates, contrasts: Floats, factors: Floats) -> Estimates:
    """With each contrast's error times its factor, and the other errors following as they covary.

    What trades against a widened term so keeps doing so, and their sum stays as well known.
    """
    covariances = estimates.covariance @ contrasts.T
    regression = covariances @ _inverse(contrasts @ covariances)
    stretch = np.eye(len(regression)) + regression * (factors - 1) @ contrasts
    return estimates.combined(stretch, estimates.values)
