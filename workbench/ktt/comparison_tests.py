"""The tests between primitives: the paper's own, and the paired ones that conclusions rest on."""

import warnings
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from workbench.ktt._types import Array
from workbench.stats import holm

ALL = "(all)"
PRIMITIVE = ["method", "profile", "curve"]
SCORES = {"snr_t": "SNR_t", "snr_v": "SNR_v"}
ALPHA = 0.05
DECIMALS = 6
"""Two SNRs that agree to this many decimals of a dB are tied."""
FAMILY = ["contrast", "score", "method"]
"""Tests that share these answer one question, and are corrected together."""

Primitive = tuple[str, str, str]


def jarque_bera(rows: pd.DataFrame) -> pd.DataFrame:
    """For each primitive and score, the p value of the paper's test of normality."""
    tables = {score: _by_primitive(rows, score) for score in SCORES}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # scores all alike
        p = {score: stats.jarque_bera(table, axis=0).pvalue for score, table in tables.items()}
    table = pd.DataFrame(p, index=tables["snr_t"].columns)
    return table if len(tables["snr_t"]) > 2 else table * np.nan


def paired_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """Both tests on both scores, for every two primitives that differ in one thing."""
    unit, units = _units(rows)
    tables = []
    for score in SCORES:
        trials = _by_primitive(rows, score)
        pairs = list(_pairs(trials.columns))
        a, b = (trials[[pair[side] for pair in pairs]].to_numpy() for side in (1, 2))
        gains = pd.DataFrame(b - a).groupby(units).mean().to_numpy().round(DECIMALS)
        named = pd.DataFrame([_named(*pair) for pair in pairs], columns=[*PRIMITIVE, "a", "b"])
        named.insert(0, "contrast", [contrast for contrast, _, _ in pairs])
        named.insert(1, "score", score)
        tables.append(
            named.assign(
                estimate=gains.mean(axis=0),
                p_mann_whitney=stats.mannwhitneyu(a, b).pvalue if len(a) > 1 and pairs else np.nan,
                unit=unit,
                n=len(gains),
                b_better=(gains > 0).sum(axis=0),
                p=_signed_rank(gains),
            )
        )
    table = pd.concat(tables, ignore_index=True)
    return table.assign(p_adjusted=table.groupby(FAMILY).p.transform(holm))


def units_needed(tests: int) -> int:
    """The fewest pairs with which one of so many signed-rank tests can pass Holm's correction."""
    return int(np.floor(np.log2(2 * tests / ALPHA))) + 1


def _by_primitive(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    """One score as (trial, primitive), both in the order in which they come."""
    primitives = pd.MultiIndex.from_frame(rows[PRIMITIVE].drop_duplicates())
    table = rows.pivot(index="trial", columns=PRIMITIVE, values=score)
    return table.reindex(index=rows.trial.unique(), columns=primitives)


def _units(rows: pd.DataFrame) -> tuple[str, Array]:
    """What counts as independent, and which of those each trial belongs to.

    One writer's trials are alike, so several writers are compared by their means. The trials
    that name no participant may all be one person's, and count as one.
    """
    trials = rows.drop_duplicates("trial")
    unit = "participant" if trials.participant.nunique() > 1 else "trial"
    return unit, trials[unit].to_numpy()


def _pairs(primitives: pd.Index) -> Iterator[tuple[str, Primitive, Primitive]]:
    for contrast in ("curve", "profile", "method"):
        for a, b in combinations(primitives, 2):
            if [name for name, x, y in zip(PRIMITIVE, a, b, strict=True) if x != y] == [contrast]:
                yield contrast, a, b


def _named(contrast: str, a: Primitive, b: Primitive) -> list[str]:
    """What two primitives share, with "" for the contrast, and then its two values."""
    k = PRIMITIVE.index(contrast)
    return [*a[:k], "", *a[k + 1 :], a[k], b[k]]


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
