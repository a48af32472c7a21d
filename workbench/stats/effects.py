"""The effects of a design on a table of measures.

As in a repeated-measures analysis there are two regressions: within units, on each one's
departures from their own mean, and between units, on those means.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench.stats.formula import Formula, parse_formula
from workbench.stats.regression import regress
from workbench.stats.t_tests import ROUNDING, TTest, holm
from workbench.stats.tables import (
    flattened,
    independent_units,
    label_column,
    value_columns,
    wording_of,
)


def effects(
    table: pd.DataFrame, formula: str, values: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Test a design's factors, trends and interactions, with the participant as the unit.

    Without two participants, the trials are the unit.

    Args:
        table: measures or stroke features, with the formula's labels.
        formula: such as ``"group * day + cohort"``. A numeric label is a trend, and ``C(day)``
            makes levels of it. ``"1"`` tests the mean against zero.
        values: the columns to explain; by default all numbers that are not labels.

    Returns:
        A row for each value (``term``) and each term of the formula (``effect``). ``estimate`` is
        a trend's change for one unit, or ``level_b`` minus ``level_a``, with a 95% interval. An
        effect with more levels has only its joint test. ``p_adjusted`` is Holm's, over all rows.

    Example:
        >>> wb.effects(wb.measures(study), "group * target", values=["duration"])
    """
    rows = flattened(table)
    design = parse_formula(formula, rows.set_axis(table.index))
    numbers = value_columns(rows, values, [label_column(rows, name) for name in design.labels])
    unit_name, unit = independent_units(rows)
    # A cell is one unit's rows with the same labels. They come in the order of the units.
    cells = numbers.groupby([unit, *design.matrix(rows).T]).mean()
    keys = cells.index.to_frame().to_numpy(float)
    found = []
    for name, column in cells.items():
        seen = column.notna().to_numpy()
        tests = _tests(design, keys[seen, 1:], column.to_numpy()[seen], keys[seen, 0])
        for effect, test in tests.items():
            found.append((name, effect, *design.compared(effect), *map(float, test)))
    result = pd.DataFrame(found, columns=["term", "effect", "level_a", "level_b", *TTest._fields])
    if result.p.isna().all():
        raise Refusal(
            f'No effect of "{formula}" can be tested: the values do not vary between {unit_name}s, '
            f"or a level has fewer than two {unit_name}s."
        )
    result.attrs = wording_of(table)
    return result.assign(p_adjusted=holm(result.p))


def _tests(design: Formula, matrix: Floats, values: Floats, unit: Ints) -> dict[str, TTest]:
    """Each effect's test, from a row of the design matrix and a value for each cell."""
    effect = np.array(design.effects)
    names = list(dict.fromkeys(design.effects[1:] or design.effects))
    is_within = np.zeros(len(effect), dtype=bool)
    is_grouping = np.zeros(len(effect), dtype=bool)  # the factors that sort units into groups
    for variable in design.variables:
        if _is_within_units(matrix[:, effect == variable], unit):
            is_within |= design.columns_with(variable)
        elif variable in design.levels:
            is_grouping |= effect == variable
    in_one_group = ~np.isin(unit, unit[_differs_within_unit(matrix[:, is_grouping], unit)])
    rows = np.column_stack([matrix, values])[in_one_group]
    _, unit, counts = np.unique(unit[in_one_group], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return dict.fromkeys(names, TTest(*np.full(6, np.nan)))

    starts = np.flatnonzero(changes(unit))
    strata = np.unique(rows[starts, :-1] * is_grouping, axis=0, return_inverse=True)[1]
    size = abs(rows).max(axis=0)
    means = np.add.reduceat(rows, starts) / counts[:, None]
    departures = rows - means[unit]
    departures[abs(departures) < ROUNDING * size] = 0.0
    within = regress(departures[:, :-1], departures[:, -1], 1 / counts[unit], unit)

    # Effects within units move the means of units that lack some cells. That is taken out of
    # the means, and its error passes on to the effects between units.
    carried = means[:, :-1] * is_within
    corrected = means[:, -1] - carried @ within.coefficients
    between = regress(means[:, :-1] * ~is_within, corrected, np.ones(len(means)), unit[starts])
    passed_on = between.solution @ between.basis.T @ carried
    between = replace(between, influence=between.influence - within.influence @ passed_on.T)

    tests = {}
    for name in names:
        regression = within if is_within[effect == name].any() else between
        tests[name] = regression.test(effect == name, strata, size[-1])
    return tests


def _is_within_units(columns: Floats, unit: Ints) -> bool:
    """Whether a variable is told by changes within units, by the rule of `difference_test`.

    It is if as many units change in it as keep to a value other than the commonest.
    """
    changing = np.unique(unit[_differs_within_unit(columns, unit)])
    constant = columns[changes(unit) & ~np.isin(unit, changing)]
    counts = np.unique(constant, axis=0, return_counts=True)[1]
    return len(changing) >= max(len(constant) - counts.max(initial=0), 1)


def _differs_within_unit(columns: Floats, unit: Ints) -> Bools:
    """Which rows differ from their unit's first."""
    return np.any(columns != columns[np.searchsorted(unit, unit)], axis=1)
