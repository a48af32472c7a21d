"""The levels of one label in a table of measures: their means, and the difference between each two.

A *level* is a value of the label, such as "blind". A *unit* is what counts as independent: the
participant, or else the trial. Each unit's rows are averaged within a level before anything else.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench.stats.t_tests import TTest, difference_test, holm
from workbench.stats.tables import (
    flattened,
    independent_units,
    label_column,
    ordered_levels,
    value_columns,
    wording_of,
)


def compare_groups(
    table: pd.DataFrame, by: str, values: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Compare each pair of levels on participants' means: Welch's test, or a paired one.

    Without two participants, the trials are the unit.

    Args:
        table: measures or stroke features.
        by: the label whose levels are compared.
        values: the columns to compare; by default all numbers that are not labels.

    Returns:
        A row for each value (``term``) and pair of levels. ``estimate`` is ``level_b`` minus
        ``level_a``, with a 95% interval, and ``p_adjusted`` is Holm's, over all rows.

    Example:
        >>> wb.compare_groups(wb.measures(study), "group", ["duration", "speed"])
    """
    table = flattened(table)
    column = label_column(table, by)
    numbers = value_columns(table, values, [column])
    levels = pd.Index([level for level in ordered_levels(table[column]) if level != ""])
    if levels.size < 2:
        raise Refusal(f'"{by}" has fewer than two levels, so there is nothing to compare.')
    unit_name, unit = independent_units(table)
    # A row for each level and unit. Rows without a level have the index -1, and are dropped.
    means = numbers.groupby([levels.get_indexer(table[column]), unit]).mean().loc[0:]
    sizes = means.groupby(level=0).size()
    if sizes.min() < 2:
        raise Refusal(
            f'{by} "{levels[sizes.idxmin()]}" has only one {unit_name}, so a difference between '
            f"levels cannot be told from one between {unit_name}s.",
            "Each level needs at least two.",
        )
    result = _pairs(means, levels)
    result.attrs = {**wording_of(table), "by": by}
    return result


def _pairs(means: pd.DataFrame, levels: pd.Index) -> pd.DataFrame:
    """The table of `compare_groups`, from the means that are indexed by level number and unit."""
    names = means.columns
    wide = means.unstack().to_numpy().reshape(levels.size, names.size, -1)  # (level, value, unit)
    # Each level is tested against all later ones at once. All pairs at once could fill the memory.
    found = (difference_test(level, wide[later:]) for later, level in enumerate(wide, start=1))
    tests, paired = zip(*found, strict=True)  # for each level, arrays of (later level, value)
    fields = np.hstack(tests)  # (field of `TTest`, pair, value), with pairs in the order of a and b
    test = TTest(*map(np.ravel, fields.mT))  # each field in order of value, then of pair
    a, b = np.triu_indices(levels.size, 1)
    return pd.DataFrame(
        {
            "term": names.repeat(a.size),
            "level_a": levels[np.tile(a, names.size)],
            "level_b": levels[np.tile(b, names.size)],
            **test._asdict(),
            "p_adjusted": holm(test.p),
            "test": np.where(np.vstack(paired).T.flat, "paired", "Welch"),
        }
    )


def group_means(table: pd.DataFrame, by: str | list[str] | None = None) -> pd.DataFrame:
    """Each measure's mean and standard error between participants, for each level of `by`.

    Without two participants the trials are the unit, as the last column's name says.

    Example:
        >>> wb.group_means(wb.measures(study), "group").loc["duration"]
    """
    table = flattened(table)
    names = [by] if isinstance(by, str) else by or []
    columns = {name: label_column(table, name) for name in names}
    keys = [
        pd.CategoricalIndex(table[column].to_numpy(), ordered_levels(table[column]), name=name)
        for name, column in columns.items()
    ] or [np.zeros(len(table))]  # without a label, all rows are one level
    unit_name, unit = independent_units(table)
    means = value_columns(table, None, columns.values()).groupby([*keys, unit]).mean()
    levels = means.groupby(level=[*range(len(keys))])
    found = {"mean": levels.mean(), "se": levels.sem(), f"{unit_name}s": levels.count()}
    result = pd.DataFrame(
        {name: pd.concat(dict(wide.items()), names=["measure"]) for name, wide in found.items()}
    )
    return result if names else result.droplevel(1)
