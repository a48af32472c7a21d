"""Shams: placebo copies of each feature at other places, against which its terms are judged.

No model is whole: friction, say, differs from place to place for every mover alike, so more movers
only make a false effect surer. Whatever the shams show beyond chance widens the real one's errors.

A sham is tested by a score test, in which the fit's errors of prediction are regressed on the force
that the sham would exert. That needs no new fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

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
from workbench.langevin.terms import Barrier, Drag, Potential, Term, Well
from workbench.stats import mean_test, t_test
from workbench.trajectories.dataset import AXES
from workbench.trajectories.placebos import Placebos

SHAMS = 30  # their root mean square is then known to about 13%
FEWEST = 8  # that movers came near; fewer widen nothing
SINGLE = np.float32  # the shams' arrays are large, and their z scores need few digits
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
                weight=np.sqrt(rows.step, dtype=SINGLE),
                velocity=rows.velocity[:, 0],
                forces=np.moveaxis(rows.columns[:, 0], -1, 0),
                errors=optimum.likelihood.errors(rows, cells.take(present), cell)[0],
            )
            blocks.append([array[..., rows.age >= LEAD] for array in vars(block).values()])
        return _Steps(*(np.concatenate(arrays, axis=-1) for arrays in zip(*blocks, strict=True)))


class _Scores(NamedTuple):
    """What the shams of one column show."""

    z: Floats
    distinct: float  # the effective number of shams, of which wide ones overlap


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
    means = optimum.slopes(np.eye(optimum.study.design.covariates.shape[1])[0])  # of each column
    real = estimates.table(means)
    real_z = NORMAL_MARGIN * real.estimate / (real.ci_high - real.estimate)  # as significant as t
    drags = [column for column, term in features.items() if isinstance(term, Drag)]

    judged = []  # contrasts of the estimates, each with its shams
    rows = []
    for kind in kinds:
        copies = placebos_of(kind, optimum.study.data, SHAMS, to_places=True)
        for column, scores, noise_scores in _scores(optimum.potential, kind, copies, steps):
            judged.append((means[column], scores))
            if noise_scores is not None:
                noise_factor = means[columns.factors[drags.index(column)]]
                judged.append((_apart_from(means[column], noise_factor, estimates), noise_scores))
            name = columns.names[column]
            found = zip(copies.position, scores.z, strict=True)
            rows += [(name, *place, z, False) for place, z in found if np.isfinite(z)]
            rows.append((name, *[np.nan] * dims, real_z[column], True))
    contrasts = np.array([contrast for contrast, _ in judged])
    factors = np.array([_widening(scores, len(steps.time) / optimum.steps) for _, scores in judged])
    return _widened(estimates, contrasts, factors), pd.DataFrame(rows, columns=table_columns)


def _has_a_place(term: Term) -> bool:
    """A wall has no other place, and a well without a radius differs there by a mere drift."""
    return not isinstance(term, Barrier) and not (isinstance(term, Well) and term.radius is None)


def _scores(
    potential: Potential, kind: str, copies: Placebos, steps: _Steps
) -> Iterator[tuple[int, _Scores, _Scores | None]]:
    """Each of the kind's columns with its shams' scores, and for a drag those of its noise factor.

    They are tested beside the general surface, the kind's real terms and the friction.
    """
    dims = len(steps.errors)
    places = [copies.place(k, steps.points.T, steps.time, steps.trial) for k in range(len(copies))]
    beside = [getattr(term, "kind", kind) == kind for term in potential.columns(dims)]
    model = _basis(np.concatenate([steps.forces[beside], steps.velocity[None]]) * steps.weight)
    for term, span in potential.slices(dims):
        if getattr(term, "kind", None) != kind or not _has_a_place(term):
            continue
        noise_scores = None
        if isinstance(term, Drag):
            inside = np.array([term.acts(place) for place in places], SINGLE)[:, None]
            forces = inside[None] * -steps.velocity.astype(SINGLE)
            # Whether the errors are larger inside, beside how large they are inside the real one.
            excess = np.sum(steps.errors**2 - 1, axis=0) / np.sqrt(2 * dims)
            sizes = _basis(np.stack([np.ones(len(excess)), steps.forces[span.start].any(axis=0)]))
            noise_scores = _z_scores(inside, sizes, excess[None], steps.unit)
        else:
            forces = np.stack([term.forces(place).T for place in places], axis=1, dtype=SINGLE)
        forces *= steps.weight
        for column, force in enumerate(forces, span.start):
            yield column, _z_scores(force, model, steps.errors, steps.unit), noise_scores


@np.errstate(divide="ignore", invalid="ignore")  # a sham that nobody came near has no score
def _z_scores(shams: np.ndarray, model: Floats, errors: Floats, unit: Ints) -> _Scores:
    """The z score of each (sham, axis, step) regressor, for errors of unit variance.

    It is tested on what the `model`'s `_basis` does not explain, which replaces it in place.
    """
    shams = np.ascontiguousarray(shams)
    alone = shams.reshape(len(shams), -1)  # the same numbers
    alone -= alone @ model.T @ model
    errors = errors.astype(SINGLE)
    products = alone @ alone.T
    sizes = np.sqrt(products.diagonal())
    overlaps = np.nan_to_num(products / np.outer(sizes, sizes))
    z = alone @ errors.ravel() / sizes

    # Units may differ by more than the errors say. The wider of the two intervals counts.
    starts = np.flatnonzero(changes(unit))
    units, unit = np.unique(unit[starts], return_inverse=True)
    each_step = np.einsum("san,an->sn", shams, errors), np.einsum("san,san->sn", shams, shams)
    scores, squares = (
        sum_by(unit, np.add.reduceat(sums, starts, axis=1).T, len(units)) for sums in each_step
    )
    departures = (scores - squares * z / sizes) / sizes
    margin = mean_test(len(units) * departures.T).ci_high
    distinct = np.trace(overlaps) ** 2 / np.sum(overlaps**2)
    return _Scores(z / np.fmax(margin / NORMAL_MARGIN, 1.0), distinct)


def _basis(regressors: Floats) -> Floats:
    """Orthonormal rows that span the regressors, whatever their units."""
    rows = regressors.reshape(len(regressors), -1)
    products = rows @ rows.T
    sizes = np.sqrt(products.diagonal()).clip(1e-150)
    values, vectors = np.linalg.eigh(products / np.outer(sizes, sizes))
    return ((vectors / np.sqrt(values.clip(1e-10))).T / sizes @ rows).astype(SINGLE)


def _widening(scores: _Scores, share: float) -> float:
    """The factor on a standard error: the root mean square of the shams' z, and at least 1.

    The shams saw only a `share` of the study, and what they clearly show there grows with the rest.
    """
    seen = np.isfinite(scores.z).sum()
    if seen < FEWEST:
        return 1.0
    excess = max(np.nanmean(scores.z**2) - 1, 0.0)
    clear = max(excess - 2 * np.sqrt(2 / seen), 0.0)  # by two standard errors of a mean square
    variance = 1 + excess + clear * (1 / share - 1)
    # From few distinct shams the excess is itself uncertain, as Satterthwaite's df say.
    df = scores.distinct / max(1 - 1 / variance, 1e-6) ** 2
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
    regression = np.linalg.solve(contrasts @ covariances, covariances.T).T
    stretch = np.eye(len(regression)) + regression * (factors - 1) @ contrasts
    return estimates.combined(stretch, estimates.values)
