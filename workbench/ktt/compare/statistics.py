"""The tests between primitives: their ranking, the paper's tests, and paired ones beside those."""

import warnings
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import stats

from workbench._support.wording import SIGNIFICANT
from workbench.ktt._types import Array
from workbench.stats import holm

ALL = "(all)"
PRIMITIVE = ["method", "profile", "curve"]
SCORES = {"snr_t": "SNR_t", "snr_v": "SNR_v"}
DECIMALS = 6
"""Two SNRs that agree to this many decimals of a dB are tied."""
FAMILY = ["contrast", "score", "method"]
"""Tests that share these answer one question, and are corrected together."""

Primitive = tuple[str, str, str]


def ranking(rows: pd.DataFrame) -> pd.DataFrame:
    """The primitives by BIC, each against the first, by an analysis of variance within units.

    Each trial's BIC is scaled to the mean trial's length, so that long ones do not outvote others.
    """
    if rows.empty:
        return pd.DataFrame({"best": pd.Series(dtype=bool)})
    unit, pair = _units(rows)[0], ["profile", "curve"]
    scaled = rows.assign(bic=rows.bic * rows.coordinates.mean() / rows.coordinates)
    means = scaled.pivot_table("bic", unit, pair)
    means = means[means.mean().sort_values(kind="stable").index]
    losses, (n, k) = means.to_numpy() - means.to_numpy()[:, :1], means.shape
    behind, df = losses.mean(axis=0), (n - 1) * (k - 1) or np.nan
    residuals = losses - behind - (losses - behind).mean(axis=1, keepdims=True)
    se = np.sqrt(2 * np.sum(residuals**2) / df / n) + 1e-9
    p, margin = 2 * stats.t.sf(behind / se, df), stats.t.ppf(0.975, df) * se * (np.arange(k) > 0)
    table = rows.groupby(pair)[["strokes", "parameters", "snr_v"]].mean().loc[means.columns]
    table = table.assign(behind=behind, ci_low=behind - margin, ci_high=behind + margin)
    people = {"worse": (losses > 0).sum(axis=0), "n": n, "unit": unit}
    return table.assign(**people, p=p, best=~(p < SIGNIFICANT))


def jarque_bera(rows: pd.DataFrame) -> pd.DataFrame:
    """For each primitive and score, the p value of the paper's test of normality."""
    primitives, scores = _by_primitive(rows)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # scores all alike
        p = stats.jarque_bera(scores, axis=0).pvalue if len(scores) > 2 else np.nan
    return pd.DataFrame(p, pd.MultiIndex.from_tuples(primitives, names=PRIMITIVE), list(SCORES))


def paired_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """Both tests on both scores, for every two primitives that differ in one thing."""
    (primitives, scores), (unit, units) = _by_primitive(rows), _units(rows)
    table = pd.DataFrame(
        _pairs(primitives), columns=["contrast", "score", *PRIMITIVE, "a", "b", "i", "j", "k"]
    )
    i, j, k = (table.pop(name).to_numpy(int) for name in "ijk")
    a, b = scores[:, i, k], scores[:, j, k]
    gains = pd.DataFrame(b - a).groupby(units).mean().to_numpy().round(DECIMALS)
    table = table.assign(
        estimate=gains.mean(axis=0),
        p_mann_whitney=stats.mannwhitneyu(a, b).pvalue if len(a) > 1 and a.size else np.nan,
        unit=unit,
        n=len(gains),
        b_better=(gains > 0).sum(axis=0),
        p=_signed_rank(gains),
    )
    adjusted = np.empty(len(table))
    for family in table.groupby(FAMILY).indices.values():
        adjusted[family] = holm(table.p.to_numpy()[family])
    return table.assign(p_adjusted=adjusted)


def units_needed(tests: int) -> int:
    """The fewest pairs with which one of so many signed-rank tests can pass Holm's correction."""
    return int(np.floor(np.log2(2 * tests / SIGNIFICANT))) + 1


def _by_primitive(rows: pd.DataFrame) -> tuple[list[Primitive], Array]:
    """The primitives, and the scores as (trial, primitive, score), in the order that they come."""
    trial, trials = pd.factorize(rows.trial)
    primitive, primitives = pd.MultiIndex.from_frame(rows[PRIMITIVE]).factorize()
    scores = np.empty((len(trials), len(primitives), len(SCORES)))
    scores[trial, primitive] = rows[list(SCORES)].to_numpy()
    return list(primitives), scores


def _units(rows: pd.DataFrame) -> tuple[str, Array]:
    """What counts as independent, and which of those each trial belongs to.

    One writer's trials are alike, so several writers are compared by their means. The trials
    that name no participant may all be one person's, and count as one.
    """
    trials = rows.drop_duplicates("trial")
    unit = "participant" if trials.participant.nunique() > 1 else "trial"
    return unit, trials[unit].to_numpy()


def _pairs(primitives: list[Primitive]) -> Iterator[tuple[str | int, ...]]:
    """Each test's names, with "" under its contrast, and then where its scores are."""
    for contrast, (k, score) in product(("curve", "profile", "method"), enumerate(SCORES)):
        at = PRIMITIVE.index(contrast)
        shared = [(*names[:at], "", *names[at + 1 :]) for names in primitives]
        for i, j in combinations(range(len(primitives)), 2):
            if shared[i] == shared[j]:
                yield contrast, score, *shared[i], primitives[i][at], primitives[j][at], i, j, k


def _signed_rank(gains: Array) -> Array:
    """Wilcoxon's p for each column. SciPy picks one method for all that it is given at once."""
    p = np.full(gains.shape[1], 1.0 if len(gains) > 1 else np.nan)
    if len(gains) > 1:
        untied = (np.diff(np.sort(np.abs(gains), axis=0), axis=0, prepend=0) > 0).all(axis=0)
        if untied.any():
            p[untied] = stats.wilcoxon(gains[:, untied]).pvalue
        for column in np.flatnonzero(~untied & gains.any(axis=0)):
            p[column] = stats.wilcoxon(gains[:, column]).pvalue
    return p
