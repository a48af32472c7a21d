"""Shams: placebo copies of each feature at other places, against which its terms are judged.

No model is whole: friction, say, differs from place to place for every mover alike, so more movers
only make a false effect surer. Whatever the shams show beyond chance widens the real one's errors.

A sham is tested by a score test, in which the fit's errors of prediction are regressed on the force
that the sham would exert. That needs no new fit.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.study import cells_of
from workbench.langevin.fit.influence import placebos_of
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.recording.samples import LEAD
from workbench.langevin.fit.tables import feature_columns
from workbench.langevin.terms import Barrier, Drag, FeatureTerm, Place, Well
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
    study = optimum.study
    columns = optimum.columns
    axes = list(AXES[: len(optimum.axes)])
    features = feature_columns(study.potential, len(axes))
    placed = {column: term for column, term in features.items() if _has_a_place(term)}
    tables = [pd.DataFrame(columns=["term", *axes, "z_score", "real"])]
    if not placed:
        return estimates, tables[0]
    steps = _Steps.of(optimum)
    share = len(steps.time) / optimum.steps
    drags = [column for column, term in features.items() if isinstance(term, Drag)]
    noise_factors = dict(zip(drags, columns.factors, strict=True))
    means = optimum.slopes(np.eye(study.design.covariates.shape[1])[0])  # each column's mean
    real_tests = estimates.tests(means)

    contrasts, factors, tables = [], [], []
    for kind in dict.fromkeys(term.kind for term in placed.values()):
        terms = {column: term for column, term in placed.items() if term.kind == kind}
        copies = placebos_of(kind, study.data, SHAMS, to_places=True)
        places = [
            copies.place(k, steps.points.T, steps.time, steps.trial) for k in range(len(copies))
        ]
        forces, inside = _sham_columns(list(dict.fromkeys(terms.values())), places, steps)
        general = [k for k in range(columns.strengths) if k not in features]
        given = np.concatenate([steps.forces[[*general, *terms]], steps.velocity[None]])
        unit = np.tile(steps.unit, len(axes))
        scores, distinct = _z_scores(forces, given * steps.weight, steps.errors.ravel(), unit)
        for k, column in enumerate(terms):
            contrasts.append(means[column])
            factors.append(_widening(scores[:, k], distinct[k], share))
            estimate, *_, high = real_tests[column]
            table = pd.DataFrame(copies.position, columns=axes).assign(
                z_score=scores[:, k], real=False
            )
            real = pd.DataFrame({"z_score": [_z_score(estimate, high)], "real": True})
            tables.append(pd.concat([table.dropna(), real]).assign(term=columns.names[column]))

        # A drag's noise factor has shams too: whether the errors are larger or smaller inside.
        excess = np.sum(steps.errors**2 - 1, axis=0) / np.sqrt(2 * len(axes))
        for drag, felt in zip((column for column in terms if column in drags), inside, strict=True):
            given = np.stack([np.ones(len(excess)), steps.forces[drag, 0] != 0])
            scores, distinct = _z_scores(felt[:, None], given, excess, steps.unit)
            contrasts.append(_apart_from(means[drag], means[noise_factors[drag]], estimates))
            factors.append(_widening(scores[:, 0], distinct[0], share))
    table = pd.concat(tables, ignore_index=True)[["term", *axes, "z_score", "real"]]
    return _widened(estimates, np.array(contrasts), np.array(factors)), table


def _has_a_place(term: FeatureTerm) -> bool:
    """A wall has no other place, and a well without a radius differs there by a mere drift."""
    return not isinstance(term, Barrier) and not (isinstance(term, Well) and term.radius is None)


def _sham_columns(
    terms: list[FeatureTerm], places: list[Place], steps: _Steps
) -> tuple[Floats, list[Floats]]:
    """The terms' weighted forces (sham, strength, axis, step), and where each drag acts."""
    forces, inside = [], []
    for term in terms:
        if isinstance(term, Drag):
            inside.append(np.array([term.acts(place) for place in places]))
            forces.append(-inside[-1][:, None, None] * steps.velocity)
        else:
            forces.append(np.array([term.forces(place).T for place in places]))
    return np.concatenate(forces, axis=1) * steps.weight, inside


@np.errstate(divide="ignore", invalid="ignore")  # a sham that nobody came near has no score
def _z_scores(shams: Floats, given: Floats, errors: Floats, unit: Ints) -> tuple[Floats, Floats]:
    """The z score of each of the (sham, column, ...) regressors, for errors of unit variance.

    Each is tested on what neither the `given` regressors nor the sham's others explain. Wide shams
    overlap, so for each column the effective number of distinct ones follows.
    """
    shams = shams.reshape(*shams.shape[:2], -1)
    given = given.reshape(len(given), -1)
    flat = shams.reshape(-1, len(errors))
    flat -= flat @ given.T @ _inverse(given @ given.T) @ given
    alone = _inverse(shams @ shams.mT) @ shams
    alone /= np.sqrt(np.einsum("scn,scn->sc", alone, alone))[..., None].clip(1e-300)

    # Units may differ by more than the errors say. The wider of the two intervals counts.
    units, unit = np.unique(unit, return_inverse=True)
    scores = sum_by(unit, (alone * errors).T, len(units)).T
    shares = sum_by(unit, (alone**2).T, len(units)).T
    z = scores.sum(axis=-1) / shares.sum(axis=-1)
    between = mean_test(len(units) * (scores - shares * z[..., None])).ci_high
    overlaps = alone.swapaxes(0, 1) @ alone.transpose(1, 2, 0)
    distinct = np.einsum("css->c", overlaps) ** 2 / np.sum(overlaps**2, axis=(1, 2))
    return z / np.fmax(between / NORMAL_MARGIN, 1.0), distinct


def _inverse(products: Floats) -> Floats:
    """The pseudo-inverse of sums of products, whatever the units of their columns."""
    sizes = np.sqrt(np.einsum("...ii->...i", products)).clip(1e-150)
    scale = sizes[..., None] * sizes[..., None, :]
    return np.linalg.pinv(products / scale, 1e-10, hermitian=True) / scale


def _z_score(estimate: float, high: float) -> float:
    """The z that is significant just when a t test whose interval ends at `high` is."""
    return NORMAL_MARGIN * estimate / (high - estimate)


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
