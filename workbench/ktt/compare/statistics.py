"""The tests between primitives: their ranking, the paper's tests, and paired ones beside those.

`PrimitiveComparison` calls these with its tables. `criteria` has a row for each trial, profile and
curve, with its Bayesian information criterion (BIC); `scores` has one for each method too, with the
signal-to-noise ratios (SNRs). A *unit* is what a test takes as independent: the participant if
there are several, and otherwise the trial.
"""

import warnings
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import stats

from workbench._support.wording import SIGNIFICANT
from workbench.ktt._types import Array
from workbench.stats import difference_test, holm, independent_units, mean_test

ALL = "(all)"
PRIMITIVE = ["method", "profile", "curve"]
SCORES = {"snr_t": "SNR_t", "snr_v": "SNR_v"}
FAMILY = ["contrast", "score", "method"]
"""Tests that share these answer one question, and are corrected together."""
MOST_LOSS = 2
"""A trial's difference between two primitives counts for at most so many times the median one.

A search that ends in a poor local optimum can lose more than all other trials gain. From 1 to 3,
this limit gives the same winners on signatures that were rebuilt from known primitives.
"""


def ranking(criteria: pd.DataFrame) -> pd.DataFrame:
    """The primitives, each tested against the winner, which is first.

    The winner does best against its strongest rival, which is the minimax Condorcet rule. The
    tests are paired t tests of the units' losses of BIC, with Holm's correction.
    """
    if criteria.empty:
        return pd.DataFrame({"best": pd.Series(dtype=bool)})
    table = criteria.groupby(["profile", "curve"])[["strokes", "parameters", "snr_v"]].mean()
    unit_name, losses = bic_losses(criteria, ["profile", "curve"])
    worst_mean_loss = losses.mean(axis=-1).max(axis=1)  # of each primitive, to any rival
    winner = worst_mean_loss.argmin()
    losses = losses[:, winner]  # (primitive, unit)
    test = mean_test(losses)
    adjusted = holm(test.p)
    table = table.assign(
        behind=test.estimate,
        ci_low=test.ci_low,
        ci_high=test.ci_high,
        worse=np.sum(losses > 0, axis=-1),
        n=losses.shape[-1],
        unit=unit_name,
        p=test.p,
        p_adjusted=adjusted,
        best=~(adjusted < SIGNIFICANT),
    )
    # The winner comes first, and then the others by how far they are behind it.
    return table.iloc[np.lexsort((table.behind, np.arange(len(table)) != winner))]


def bic_losses(criteria: pd.DataFrame, rivals: str | list[str]) -> tuple[str, Array]:
    """The unit's name, and the BIC that each rival loses to each, as (loser, winner, unit).

    Element [a, b, u] is rival a's BIC less rival b's, averaged over the trials of unit u. It is
    positive where a fits worse. `rivals` names the columns of `criteria` that tell rivals apart.

    Each trial's BIC is scaled to the mean trial's length, so that long ones do not outvote others,
    and its differences are winsorised at `MOST_LOSS`. The rivals are in sorted order.
    """
    # `unit` has each trial's unit number. The trials are sorted, as the pivot's columns will be.
    unit_name, unit = independent_units(criteria.drop_duplicates("trial").sort_values("trial"))
    scaled = criteria.bic * criteria.coordinates.mean() / criteria.coordinates
    bic = criteria.assign(bic=scaled).pivot_table("bic", rivals, "trial").to_numpy()
    losses = bic[:, None] - bic  # from (rival, trial) to (rival, rival, trial)
    limit = MOST_LOSS * np.median(np.abs(losses), axis=-1, keepdims=True)
    return unit_name, _unit_means(losses.clip(-limit, limit), unit)


def jarque_bera(scores: pd.DataFrame) -> pd.DataFrame:
    """For each primitive and score, the p value of the paper's test of normality."""
    primitives, snr = _by_primitive(scores)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # scores all alike
        p = stats.jarque_bera(snr, axis=-1).pvalue if snr.shape[-1] > 2 else np.nan
    return pd.DataFrame(p, primitives, list(SCORES))


def paired_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """Mann-Whitney and paired t tests of both SNRs, for primitives that differ in one thing."""
    primitives, snr = _by_primitive(scores)
    unit_name, unit = independent_units(scores.drop_duplicates("trial"))
    table = _pairs(primitives)
    first, second, score = (table.pop(name).to_numpy(int) for name in ("first", "second", "at"))
    a = snr[first, score]  # (test, trial)
    b = snr[second, score]
    means_a = _unit_means(a, unit)
    means_b = _unit_means(b, unit)
    test, _ = difference_test(means_a, means_b)  # the paired t test of b minus a
    testable = len(unit) > 1 and len(table)
    table = table.assign(
        estimate=test.estimate,
        ci_low=test.ci_low,
        ci_high=test.ci_high,
        p_mann_whitney=stats.mannwhitneyu(a, b, axis=-1).pvalue if testable else np.nan,
        unit=unit_name,
        n=means_a.shape[-1],
        b_better=np.sum(means_b > means_a, axis=-1),
        p=test.p,
    )
    return table.assign(p_adjusted=table.groupby(FAMILY).p.transform(holm))


def _unit_means(values: Array, unit: Array) -> Array:
    """The means of each unit's trials, which lie along the last axis."""
    by_trial = pd.DataFrame(values.reshape(-1, len(unit)).T)
    return by_trial.groupby(unit).mean().to_numpy().T.reshape(*values.shape[:-1], unit.max() + 1)


def _by_primitive(scores: pd.DataFrame) -> tuple[pd.Index, Array]:
    """The primitives, and the SNRs as (primitive, score, trial). Each trial has every primitive."""
    primitives = pd.MultiIndex.from_frame(scores[PRIMITIVE].drop_duplicates())
    # Sorted by trial, the rows are one block for each trial, with the primitives in the same order.
    order = np.argsort(pd.factorize(scores.trial)[0], kind="stable")
    snr = scores[list(SCORES)].to_numpy()[order].reshape(-1, len(primitives), len(SCORES))
    return primitives, np.moveaxis(snr, 0, -1)


def _pairs(primitives: pd.Index) -> pd.DataFrame:
    """A row for each test: a score, and two primitives that differ only in the `contrast`.

    `a` and `b` are their values of the contrast, whose own column is left empty. `first` and
    `second` are their places in `primitives`, and `at` is the score's place in `SCORES`. One row:

        contrast  score  method   profile  curve  a    b
        curve     snr_v  refined  gamma           arc  clothoid
    """
    named = enumerate(primitives.to_frame().to_dict("records"))
    pairs = product(("curve", "profile", "method"), enumerate(SCORES), combinations(named, 2))
    rows = []
    for contrast, (at, score), ((first, a), (second, b)) in pairs:
        shared = a | {contrast: ""}
        if shared == b | {contrast: ""}:
            rows.append(
                [contrast, score, *shared.values(), a[contrast], b[contrast], first, second, at]
            )
    columns = ["contrast", "score", *PRIMITIVE, "a", "b", "first", "second", "at"]
    return pd.DataFrame(rows, columns=columns)
