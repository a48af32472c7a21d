"""Sham copies of each feature at other visited places, against which its effects are judged.

No model is whole: friction, say, differs from place to place for every mover alike, so more movers
only make a false effect surer. Whatever the shams show beyond chance widens the real one's errors.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial import KDTree

from workbench._support.arrays import Floats, Ints
from workbench._support.wording import SIGNIFICANT
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.rows import Rows
from workbench.langevin.fit.corrected.study import cells_of
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.recording.samples import LEAD, DataSummary
from workbench.langevin.fit.tables import feature_columns
from workbench.langevin.terms import Barrier, FeatureTerm, Term, Well
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import layouts

SHAMS = 30
FEWEST = 8  # that movers came near
SPARSE = 0.95  # places where the data are thinner than at this quantile count as not visited


def with_shams(
    estimation: Estimation, estimates: Estimates, rows: list[Rows]
) -> tuple[Estimates, pd.DataFrame]:
    """The estimates with wider errors where shams call for it, and the shams' z scores."""
    study, fixed, design = estimation.study, estimation.structure.fixed, estimation.study.design
    axes, names = list(AXES[: len(study.data.low)]), estimation.columns.names
    features = feature_columns(study.potential, len(axes))
    features = {k: term for k, term in features.items() if _has_a_place(term)}
    if not features:
        return estimates, pd.DataFrame(columns=["term", *axes, "z_score", "real"])
    places, factors, doubts, tables = _places(study.data.visited), np.ones(len(fixed)), [], []
    trials = np.unique(np.concatenate([own.samples.runs.trial for own in rows]))
    share = sum(np.sum(own.age >= LEAD) for own in rows) / estimation.steps
    for kind in dict.fromkeys(term.kind for term in features.values()):
        columns = [k for k, term in features.items() if term.kind == kind]
        terms: list[Term] = [t for t in study.potential if any(t is features[k] for k in columns)]
        found = _z_scores(estimation, rows, terms, _shifts(study.data, trials, kind, places))
        for column, scores, distinct in zip(columns, *found, strict=True):
            for covariates in design.effect_covariates.values():
                chosen = (fixed.column == column) & np.isin(fixed.covariate, covariates)
                factors[chosen] = _inflation(scores[:, covariates], share)
            # A factor from few distinct shams is itself uncertain, which costs degrees of freedom.
            doubts.append((fixed.column == column) * (2 / distinct * (1 - factors**-2)) ** 0.25)
            mean = np.flatnonzero((fixed.column == column) & (fixed.covariate == 0))
            estimate, se, df = estimates.only(mean).tests()[0, :3]
            table = pd.DataFrame(places, columns=axes).assign(z_score=scores[:, 0], real=False)
            real = pd.DataFrame({"z_score": [estimate / se / _wider(df)], "real": True})
            tables.append(pd.concat([table.dropna(), real]).assign(term=names[column]))
    wider = estimates.widened(factors)
    spread = [*wider.spread, *(wider.covariance * np.outer(own, own) for own in doubts)]
    table = pd.concat(tables, ignore_index=True)[["term", *axes, "z_score", "real"]]
    return replace(wider, spread=np.array(spread)), table


def _has_a_place(term: FeatureTerm) -> bool:
    """A wall has no other place, and a well without a radius differs there by a mere drift."""
    return not isinstance(term, Barrier) and not (isinstance(term, Well) and term.radius is None)


def _places(visited: Floats) -> Floats:
    """Places spread evenly over the visited area: each the farthest from those before it."""
    gaps = KDTree(visited).query(visited, [min(8, len(visited))])[0][:, 0]
    candidates = visited[gaps <= np.quantile(gaps, SPARSE)]
    distances = np.linalg.norm(candidates - candidates.mean(axis=0), axis=1)
    chosen, nearest = [int(np.argmin(distances))], np.full(len(candidates), np.inf)
    while len(chosen) < SHAMS:
        nearest = np.minimum(nearest, np.linalg.norm(candidates - candidates[chosen[-1]], axis=1))
        chosen.append(int(np.argmax(nearest)))
    # The farthest points crowd the edge, so each moves to the middle of the places nearest to it.
    owner = KDTree(candidates[chosen]).query(candidates)[1]
    weights = gaps[gaps <= np.quantile(gaps, SPARSE)] ** visited.shape[1] + 1e-300
    totals = sum_by(
        owner, np.column_stack([candidates, np.ones(len(owner))]) * weights[:, None], SHAMS
    )
    totals = totals[totals[:, -1] > 0]
    return candidates[KDTree(candidates).query(totals[:, :-1] / totals[:, -1:])[1]]


def _shifts(data: DataSummary, trials: Ints, kind: str, places: Floats) -> Floats:
    """(sham, trial, axis): for these trials, the move that puts a feature on each place.

    Features that move between stimuli meet other flaws of the model on each, and so do their shams.
    """
    shown, turns, seen = layouts(data.features), np.arange(len(places)), {}  # type: ignore[var-annotated]
    shifts = np.zeros((len(places), len(data.trials), places.shape[1]))
    for stimulus, own in pd.Series(trials).groupby(data.trials.stimulus.to_numpy()[trials]):
        features = [each for each in shown[str(stimulus)] if each.kind == kind]
        if features:
            anchors = np.array([each.track.mean(axis=0) for each in features[: len(places)]])
            first = seen.setdefault(anchors.tobytes(), 7 * len(seen))
            moves = places[(first + turns) % len(places)] - anchors[turns % len(anchors)]
            shifts[:, own] = moves[:, None]
    return shifts


def _z_scores(
    estimation: Estimation, blocks: list[Rows], terms: list[Term], shifts: Floats
) -> tuple[Floats, Floats]:
    """(column, sham, covariate): score tests, given the model and the sham's other terms.

    Wide shams overlap, so for each column the number of distinct ones follows.
    """
    design, values, count = estimation.study.design, estimation.values, estimation.columns.strengths
    present = np.unique(design.trial_cell[np.concatenate([b.samples.runs.trial for b in blocks])])
    own = sum(len(term.names(shifts.shape[2])) for term in terms)
    sums = np.zeros((len(present), *[values.shape[1] + own * len(shifts) + 1] * 2))
    for rows in blocks:
        cells, cell = cells_of(rows, design.trial_cell)
        wide = rows.adding([(term, by[rows.trial]) for by in shifts for term in terms], rough=True)
        found, _ = estimation.likelihood.quadratic(wide, estimation.parameters(values[cells]), cell)
        sums[np.searchsorted(present, cells)] += found
    residuals = sums[:, :, -1]

    pooled = sums.sum(axis=0)
    scale = np.sqrt(pooled.diagonal().clip(1e-300))
    correlation = pooled / np.outer(scale, scale) + 1e-9 * np.eye(len(scale))
    model = np.append(np.arange(count), len(pooled) - 1 + np.array([-4, -3]))
    alone = np.zeros((own, len(shifts), len(scale)))  # the part that the others do not explain
    scores = np.full((own, len(shifts), len(design.effects)), np.nan)
    for sham in range(len(shifts)):
        kept = np.append(count + sham * own + np.arange(own), model)
        inverse = np.linalg.inv(correlation[np.ix_(kept, kept)])
        for column in np.flatnonzero(inverse.diagonal()[:own] < 1e7):
            part = inverse[column] / scale[kept] / np.sqrt(inverse[column, column])
            alone[column, sham, kept], information = (
                part,
                sums[:, kept[:, None], kept] @ part @ part,
            )
            scores[column, sham] = _design_tests(
                design, present, residuals[:, kept] @ part, information
            )
    overlaps = alone @ pooled @ alone.mT
    distinct = np.einsum("css->c", overlaps) ** 2 / (overlaps**2).sum(axis=(1, 2)).clip(1e-300)
    return scores, distinct.clip(1)


def _design_tests(design: Design, cells: Ints, scores: Floats, information: Floats) -> Floats:
    """The z of each covariate, with the spread between units where that is the greater."""
    covariates = design.covariates[design.cell_group[cells], : len(design.effects)]
    units = np.unique(design.cell_unit[cells], return_inverse=True)[1]
    weights = covariates @ np.linalg.pinv(covariates.T * information @ covariates, hermitian=True)
    estimates, variances = scores @ weights, information @ weights**2
    count = units[-1] + 1
    if (df := count - min(covariates.shape[1], 2)) >= 1:
        left = weights * (scores - information * (covariates @ estimates))[:, None]
        between = (sum_by(units, left, count) ** 2).sum(axis=0) * count / df
        variances = np.maximum(variances, between * _wider(df) ** 2)
    return estimates / np.sqrt(variances + 1e-300)


def _wider(df: float) -> float:
    """How much larger a t must be than a z, to be significant."""
    return float(special.stdtrit(df, 1 - SIGNIFICANT / 2) / special.ndtri(1 - SIGNIFICANT / 2))


def _inflation(scores: Floats, share: float) -> float:
    """The root mean square of the shams' z, at least 1, as it would be in the whole study."""
    seen = np.isfinite(scores).any(axis=1).sum()
    if seen < FEWEST:
        return 1.0
    excess = max(float(np.nanmean(scores**2)) - 1, 0.0)
    clear = max(excess - 2 * np.sqrt(2 / seen), 0.0)
    return float(np.sqrt(1 + excess + clear * (1 / share - 1)))
