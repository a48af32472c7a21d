"""Tests between groups, with the participant as the unit."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench.stats.tables import label_column, value_columns, with_participants

COLUMNS = ["term", "level_a", "level_b", "estimate", "se", "df", "p", "p_adjusted", "test"]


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
    numbers = value_columns(table, values, [column]).set_axis(table.participant.to_numpy())
    means = _participant_means(numbers, table[column].to_numpy(), by)
    rows = [
        (term, a, b, *_difference(means[a][term].dropna(), means[b][term].dropna()))
        for term in numbers
        for a, b in combinations(means, 2)
    ]
    tests = pd.DataFrame(rows, columns=[name for name in COLUMNS if name != "p_adjusted"])
    tests.attrs = {"units": table.attrs.get("units", {}), "by": by}
    return tests.assign(p_adjusted=holm(tests.p))[COLUMNS]


def _participant_means(
    numbers: pd.DataFrame, levels: np.ndarray, by: str
) -> dict[Any, pd.DataFrame]:
    """For each level, a table with a row for each participant."""
    grouped = numbers.groupby(levels)
    means = {level: rows.groupby(level=0).mean() for level, rows in grouped if level != ""}
    if len(means) < 2:
        raise Refusal(f'"{by}" has fewer than two levels, so there is nothing to compare.')
    for level, rows in means.items():
        if len(rows) < 2:
            raise Refusal(
                f'{by} "{level}" has only one participant, so a difference between groups cannot '
                "be told from one between people.",
                "Each level needs at least two.",
            )
    return means


def _difference(a: pd.Series, b: pd.Series) -> tuple[float, float, float, float, str]:
    """The estimate of b - a, its standard error, degrees of freedom and p, and the test's name.

    Where only some participants have both levels, the test uses whichever are more: those who
    have both, or those who have one.
    """
    from scipy import stats

    both = a.index.intersection(b.index)
    paired = len(both) > 0 and len(both) >= min(len(a), len(b)) - len(both)
    a, b = (a[both], b[both]) if paired else (a.drop(both), b.drop(both))
    estimate, name = b.mean() - a.mean(), "paired" if paired else "Welch"
    if min(len(a), len(b)) < 2:
        return estimate, np.nan, np.nan, np.nan, name
    parts = [b - a] if paired else [a, b]
    se = np.sqrt(sum(np.var(part.to_numpy(), ddof=1) / len(part) for part in parts))
    if not se > 1e-12 * max(abs(a.mean()), abs(b.mean())):  # all alike
        return estimate, se, np.nan, np.nan, name
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one group all alike
        test = stats.ttest_rel(b, a) if paired else stats.ttest_ind(b, a, equal_var=False)
    return estimate, se, float(test.df), float(test.pvalue), name
