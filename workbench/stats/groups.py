"""Tests between groups, with the participant as the unit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats
from workbench.stats.tables import label_column, value_columns, with_participants


def holm(p: ArrayLike) -> Floats:
    """Holm's adjusted p values. A missing one stays missing and does not count as a test."""
    # statsmodels' version runs the garbage collector, which takes far longer than the sums.
    adjusted = np.array(p, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def compare_groups(
    table: pd.DataFrame, by: str, values: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Compare each pair of levels on participants' means: Welch's test, or a paired one.

    Args:
        table: measures or stroke features, with a ``participant``.
        by: the label whose levels are compared.
        values: the columns to compare; by default all numbers that are not labels.

    Returns:
        A row for each value (``term``) and pair of levels. ``estimate`` is ``level_b`` minus
        ``level_a``, and ``p_adjusted`` is Holm's, over all rows.

    Example:
        >>> wb.compare_groups(wb.measures(study), "group", ["duration", "speed"])
    """
    table = with_participants(table)
    column = label_column(table, by)
    numbers = value_columns(table, values, [column])
    levels, means = _participant_means(numbers, table[column], table.participant, by)
    each = [_differences(means[:, [a]], means[:, a + 1 :]) for a in range(len(levels) - 1)]
    estimate, se, df, paired = np.concatenate(each, axis=2).reshape(4, -1)
    p = 2 * stdtr(df, -abs(estimate / np.where(se > 0, se, np.nan)))
    a, b = np.tile(np.triu_indices(len(levels), 1), numbers.shape[1])
    tests = pd.DataFrame({"term": numbers.columns.repeat(len(p) // numbers.shape[1])})
    tests = tests.assign(level_a=levels[a], level_b=levels[b], estimate=estimate, se=se, df=df)
    tests.attrs = {"units": table.attrs.get("units", {}), "by": by}
    return tests.assign(p=p, p_adjusted=holm(p), test=np.where(paired, "paired", "Welch"))


def _participant_means(
    numbers: pd.DataFrame, level: pd.Series, participant: pd.Series, by: str
) -> tuple[pd.Index, Floats]:
    """The levels, and the means as (value, level, participant); NaN where there is none."""
    means = numbers.groupby([level.to_numpy(), participant.to_numpy()]).mean()
    means = means[means.index.get_level_values(0) != ""]
    people = means.groupby(level=0).size()
    if len(people) < 2:
        raise Refusal(f'"{by}" has fewer than two levels, so there is nothing to compare.')
    if people.min() < 2:
        raise Refusal(
            f'{by} "{people.idxmin()}" has only one participant, so a difference between groups '
            "cannot be told from one between people.",
            "Each level needs at least two.",
        )
    wide = means.unstack().to_numpy().reshape(len(people), numbers.shape[1], -1)
    return people.index, wide.transpose(1, 0, 2)


@np.errstate(divide="ignore", invalid="ignore")
def _differences(a: Floats, b: Floats) -> Floats:
    """The estimate of b - a, its standard error and degrees of freedom, and whether it is paired.

    Participants lie along the last axis. Where only some have both levels, the test uses whichever
    are more: those who have both, or those who have one.
    """
    in_a, in_b = ~np.isnan(a), ~np.isnan(b)
    shared, change, change_variance = _mean(b - a, in_a & in_b)
    n_a, mean_a, variance_a = _mean(a, in_a & ~in_b)
    n_b, mean_b, variance_b = _mean(b, in_b & ~in_a)
    paired, variance = (shared > 0) & (shared >= np.minimum(n_a, n_b)), variance_a + variance_b
    welch = variance**2 / (variance_a**2 / (n_a - 1) + variance_b**2 / (n_b - 1))
    estimate, variance, df = np.where(
        paired, [change, change_variance, shared - 1], [mean_b - mean_a, variance, welch]
    )
    size = np.maximum(abs(_mean(a, in_a)[1]), abs(_mean(b, in_b)[1]))
    varies = np.sqrt(variance) > 1e-12 * size  # and not by rounding alone
    return np.array([estimate, np.sqrt(variance), np.where(varies, df, np.nan), paired])


def _mean(values: Floats, used: Bools) -> tuple[Floats, Floats, Floats]:
    """How many are used along the last axis, their mean, and its variance."""
    n = used.sum(axis=-1)
    mean = np.where(used, values, 0.0).sum(axis=-1) / n
    squares = np.where(used, values - mean[..., None], 0.0) ** 2
    return n, mean, squares.sum(axis=-1) / (n * (n - 1))
