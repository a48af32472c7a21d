"""Shams: placebo copies of each feature at other places, against which its terms are judged.

No model is whole: friction, say, differs from place to place for every mover alike, so more movers
only make a false effect surer. Whatever the shams show beyond chance widens the real one's errors.

A sham is tested by a score test, in which the fit's errors of prediction are regressed on the force
that the sham would exert. That needs no new fit. If the model were whole, the shams' z scores would
be standard normal.

A *unit* is an independent individual, such as a participant. A *contrast* is a row of weights on
the fit's fixed coefficients, whose `Estimates` carry their covariance. A *column* is the index of
one of a mover's parameters, of which the strengths come first.

The `optimum` is the converged fit. Its `values` are the parameters of each *cell* (one unit's
trials in one group), and `steps` counts the steps that it predicted. `potential.columns` gives the
term of each strength, and `potential.slices` each term with the slice of its strengths. A feature's
term has a `kind`, such as "target".

`study.checked_rows` are blocks of samples: all of them, or an even share of a large study. Each
sample has the `step` (in seconds) that ends at it, the `place` where the force acts in that step,
and the `velocity` and each strength's force (`columns`) there. Index 0 on their second axis takes
those as foreseen from the earlier samples. A sample is predicted only if its `age`, the number of
samples since the last break, is at least `LEAD`.
"""

from functools import partial
from itertools import chain
from typing import NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints, changes
from workbench._support.parallel import run_all
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.rows import felt_at
from workbench.langevin.fit.corrected.study import cells_of
from workbench.langevin.fit.influence import placebos_of
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.recording.samples import LEAD
from workbench.langevin.terms import Barrier, Drag, FeatureTerm, Potential, Term, Well
from workbench.stats import mean_test, t_test
from workbench.trajectories.dataset import AXES

SHAMS = 30  # their root mean square is then known to about 13%
FEWEST = 8  # that movers came near; fewer widen nothing
SINGLE = np.float32  # the shams' arrays are large, and their z scores need few digits
NORMAL_MARGIN = 1.959964  # a 95% interval, in standard errors that are known


class _Steps(NamedTuple):
    """The steps that the shams see, along the last axis of each array, sorted by unit."""

    points: Floats  # (axis, step): where the force was foreseen to act
    time: Floats
    trial: Ints
    unit: Ints
    weight: Floats  # a force moves a standardised error in proportion to the root of the step
    velocity: Floats  # (axis, step), as foreseen
    forces: Floats  # (strength, axis, step): the model's own
    errors: Floats  # (axis, step): of the fit's predictions, standardised


class _Scores(NamedTuple):
    """What the shams show on one regressor."""

    z: Floats  # for each sham; NaN if nobody came near it
    distinct: float  # the effective number of shams, of which wide ones overlap


class _Shams(NamedTuple):
    """The shams of one strength of the potential."""

    column: int  # the strength's
    position: Floats  # (sham, axis)
    scores: _Scores
    noise_scores: _Scores | None  # a drag's, for its factor on the noise


def with_shams(optimum: Estimation, estimates: Estimates) -> tuple[Estimates, pd.DataFrame]:
    """The estimates with wider errors where shams call for it, and the table `fit.shams`."""
    columns = optimum.columns
    dims = optimum.dims
    table_columns = ["term", *AXES[:dims], "z_score", "real"]
    kinds = list(dict.fromkeys(term.kind for term in optimum.potential if _has_a_place(term)))
    if not kinds:
        return estimates, pd.DataFrame(columns=table_columns)
    steps = _steps_of(optimum)
    # For each column, the contrast that gives its average over the design. That is its value where
    # the first covariate, the constant, is 1 and all the others are 0.
    averages = optimum.slopes(np.eye(optimum.study.design.covariates.shape[1])[0])
    real = estimates.table(averages)
    # Student's t as a z score, scaled so that it is 1.96 just where the interval ends at zero.
    real_z = NORMAL_MARGIN * real.estimate / (real.ci_high - real.estimate)

    contrasts = []
    scores = []
    rows = []
    for shams in chain.from_iterable(run_all(partial(_shams_of, optimum, steps), kinds)):
        name = columns.names[shams.column]
        average = averages[shams.column]
        contrasts.append(average)
        scores.append(shams.scores)
        if shams.noise_scores is not None:
            noise_factor = averages[columns.names.index(f"{name} noise")]
            contrasts.append(_apart_from(average, noise_factor, estimates))
            scores.append(shams.noise_scores)
        found = zip(shams.position, shams.scores.z, strict=True)
        rows += [(name, *place, z, False) for place, z in found if np.isfinite(z)]
        rows.append((name, *[np.nan] * dims, real_z[shams.column], True))
    share_seen = len(steps.time) / optimum.steps
    factors = np.array([_widening(each, share_seen) for each in scores])
    widened = _widened(estimates, np.array(contrasts), factors)
    return widened, pd.DataFrame(rows, columns=table_columns)


def _has_a_place(term: Term) -> TypeGuard[FeatureTerm]:
    """Whether a term gets shams: whether it belongs to a feature that could lie elsewhere.

    A wall could not. Nor does a well without a radius count, since moving an endless quadratic only
    adds a constant force.
    """
    is_endless_well = isinstance(term, Well) and term.radius is None
    return isinstance(term, FeatureTerm) and not isinstance(term, Barrier) and not is_endless_well


def _steps_of(optimum: Estimation) -> _Steps:
    """The predicted steps of the study's checked rows, with the fit's errors."""
    design = optimum.study.design
    cells = optimum.parameters(optimum.values)
    blocks = []
    predicted = []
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
        blocks.append(block)
        predicted.append(rows.age >= LEAD)
    joined = _Steps._make(np.concatenate(arrays, axis=-1) for arrays in zip(*blocks, strict=True))
    kept = np.flatnonzero(np.concatenate(predicted))
    kept = kept[np.argsort(joined.unit[kept], kind="stable")]
    return _Steps._make(array.take(kept, axis=-1) for array in joined)


def _shams_of(optimum: Estimation, steps: _Steps, kind: str) -> list[_Shams]:
    """The shams of each strength of one kind of feature.

    They are tested beside the general surface, the kind's real terms and the friction.
    """
    dims = optimum.dims
    # The kind's layout, moved to each of `SHAMS` places (`copies.position`). `copies.place` puts
    # points among one copy's features, so that a term exerts that sham's force on them.
    copies = placebos_of(kind, optimum.study.data, SHAMS, to_places=True)
    terms = optimum.potential.columns(dims)
    # For each strength, whether it is a covariate of the test: that of this kind, or of no kind.
    is_beside = [getattr(term, "kind", kind) == kind for term in terms]
    model = _basis(np.concatenate([steps.forces[is_beside], steps.velocity[None]]) * steps.weight)
    tested = [k for k, term in enumerate(terms) if is_beside[k] and _has_a_place(term)]
    tested_terms = Potential(
        tuple(t for t in optimum.potential if _has_a_place(t) and t.kind == kind)
    )

    # (strength, sham, axis, step): each sham's force or, for a drag, 1 where it acts.
    felt = np.empty((len(tested), len(copies), *steps.errors.shape), SINGLE)
    slices = tested_terms.slices(dims)
    for sham in range(len(copies)):
        place = copies.place(sham, steps.points.T, steps.time, steps.trial)
        for term, span in slices:
            felt[span, sham] = felt_at(term, place)

    found = []
    for column, forces in zip(tested, felt, strict=True):
        noise_scores = None
        if isinstance(terms[column], Drag):
            noise_scores = _noise_scores(forces[:, :1].copy(), steps.forces[column], steps)
            forces *= -steps.velocity.astype(SINGLE)  # friction, where the drag acts
        forces *= steps.weight
        scores = _z_scores(forces, model, steps.errors, steps.unit)
        found.append(_Shams(column, copies.position, scores, noise_scores))
    return found


def _noise_scores(inside: np.ndarray, real_drag: Floats, steps: _Steps) -> _Scores:
    """Whether the errors are larger inside each sham drag, beside their size in the real one.

    `inside` is (sham, 1, step), and `real_drag` the (axis, step) force of the real drag, which
    is zero outside it. A sum of d squared standard normal errors has the mean d and the variance
    2 d, so the `excess` has the mean 0 and the variance 1.
    """
    excess = np.sum(steps.errors**2 - 1, axis=0, keepdims=True) / np.sqrt(2 * len(steps.errors))
    sizes = _basis(np.stack([np.ones(len(steps.time)), real_drag.any(axis=0)]))
    return _z_scores(inside, sizes, excess, steps.unit)


@np.errstate(divide="ignore", invalid="ignore")  # a sham that nobody came near has no score
def _z_scores(shams: np.ndarray, model: Floats, errors: Floats, unit: Ints) -> _Scores:
    """The z score of each (sham, axis, step) regressor, for (axis, step) errors of unit variance.

    `model` has the orthonormal rows of the covariates, from `_basis`. What they explain is first
    taken out of `shams`, in place. For what is left, x, the score is z = x · errors / |x|. `unit`
    has each step's unit, in sorted order.
    """
    alone = shams.reshape(len(shams), -1)  # a view, so that `shams` changes with it
    alone -= alone @ model.T @ model
    products = alone @ alone.T
    sizes = np.sqrt(products.diagonal())
    overlaps = np.nan_to_num(products / np.outer(sizes, sizes))
    # (Σλ)² / Σλ² of the correlations' eigenvalues: all the shams if none overlap, and 1 if all do.
    distinct = np.trace(overlaps) ** 2 / np.sum(overlaps**2)

    # (unit, sham): each unit's part of x · errors, and of x · x.
    starts = np.flatnonzero(changes(unit))
    unit_scores, unit_squares = (
        np.add.reduceat(shams * other, starts, axis=2).sum(axis=1).T
        for other in (errors.astype(SINGLE), shams)
    )
    z = unit_scores.sum(axis=0) / sizes
    # Units may differ by more than the errors say. So z also gets an interval from how far each
    # unit's score lies from its share of the whole, and the wider of the two intervals counts.
    departures = (unit_scores - unit_squares * z / sizes) / sizes
    # Half of Student's 95% interval for the departures' sum, which is their number times the mean.
    margin = mean_test(len(starts) * departures.T).ci_high
    return _Scores(z / np.fmax(margin / NORMAL_MARGIN, 1.0), distinct)


def _basis(regressors: Floats) -> Floats:
    """Orthonormal rows that span the regressors, whatever their units.

    They come from the eigenvectors of the regressors' correlations, which is quicker than QR for
    so few, so long ones. A regressor that repeats others gets a row of about zero.
    """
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
    # The mean of z² is 1 by chance alone, with a standard error of sqrt(2 / shams).
    excess = max(np.nanmean(scores.z**2) - 1, 0.0)
    clear = max(excess - 2 * np.sqrt(2 / seen), 0.0)  # what exceeds two such errors
    variance = 1 + excess + clear * (1 / share - 1)
    # From few distinct shams the excess is itself uncertain. It is the share 1 - 1 / variance of
    # the whole, so Satterthwaite's df are the distinct shams over that share squared. The factor is
    # then half of Student's 95% interval, over half of the normal one.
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

    What trades against a widened term so keeps doing so, and their sum stays as well known. For
    contrasts C, the coefficients' error e becomes e + R (factors - 1) C e, where R is the
    regression of e on C e. Since C R = I, that multiplies C e by the factors.
    """
    covariances = estimates.covariance @ contrasts.T
    regression = np.linalg.solve(contrasts @ covariances, covariances.T).T
    stretch = np.eye(len(regression)) + regression * (factors - 1) @ contrasts
    return estimates.combined(stretch, values=estimates.values)  # only the errors change
