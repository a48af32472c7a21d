"""Tests between groups, with the participant as the unit."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arguments import find_name
from workbench._support.arrays import Floats

COLUMNS = ["term", "level_a", "level_b", "estimate", "se", "df", "p", "p_adjusted", "test"]


def holm(p: ArrayLike) -> Floats:
    """Holm's adjusted p values. A missing one stays missing and does not count as a test."""
    # statsmodels' version runs the garbage collector, which takes far longer than the sums.
    adjusted = np.array(p, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def label_column(table: pd.DataFrame, name: str) -> str:
    """The column that holds a label: ``speed_`` where a measure has taken the name ``speed``."""
    found, renamed = find_name(name, table.columns), find_name(f"{name}_", table.columns)
    return renamed if renamed in table and found not in table.attrs.get("labels", []) else found


def compare_groups(
    table: pd.DataFrame, by: str, values: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Compare each pair of levels of `by` on participants' means of each column in `values`.

    The test is Welch's between participants and paired within them. ``estimate`` is
    ``level_b`` minus ``level_a``, and ``p_adjusted`` is Holm's, over all rows. By default every
    numeric column that is not a label is compared.
    """
    labels = table.attrs.get("labels", [])
    table = table.reset_index([n for n in table.index.names if n and n not in table])
    by = label_column(table, by)
    if values is None:
        others = {by, "participant", "trial", *labels}
        values = [name for name in table.select_dtypes("number").columns if name not in others]
    terms = [values] if isinstance(values, str) else list(values)
    means = _participant_means(table, by, terms)
    rows = [
        (term, a, b, *_difference(means[a][term].dropna(), means[b][term].dropna()))
        for term in terms
        for a, b in combinations(means, 2)
    ]
    tests = pd.DataFrame(rows, columns=[name for name in COLUMNS if name != "p_adjusted"])
    return tests.assign(p_adjusted=holm(tests.p))[COLUMNS]


def _participant_means(table: pd.DataFrame, by: str, terms: list[str]) -> dict[Any, pd.DataFrame]:
    """For each level, a table with a row for each participant."""
    if "participant" not in table:
        raise ValueError(
            'Groups are compared between participants, and there is no "participant" label. '
            "If each trial is another individual, give each trial its own participant."
        )
    if missing := [name for name in (by, *terms) if name not in table]:
        known = ", ".join(map(str, table.columns))
        raise ValueError(f'The table has no column "{missing[0]}". Its columns are: {known}.')
    if not terms or any(not pd.api.types.is_numeric_dtype(table[name]) for name in terms):
        raise ValueError("values must name columns of numbers to compare.")
    numbers = table[terms].astype(float).replace([np.inf, -np.inf], np.nan)
    numbers = numbers.set_axis(table.participant.to_numpy())
    levels = numbers.groupby(table[by].to_numpy())
    means = {level: rows.groupby(level=0).mean() for level, rows in levels if level != ""}
    if len(means) < 2:
        raise ValueError(f'"{by}" has fewer than two levels, so there is nothing to compare.')
    for level, rows in means.items():
        if len(rows) < 2:
            raise ValueError(
                f'{by} "{level}" has only one participant, so a difference between groups cannot '
                "be told from one between people. Each level needs at least two."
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
