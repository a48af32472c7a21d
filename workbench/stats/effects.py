"""`effects`: the tests of a design's factors, trends and interactions on a table of measures.

A *unit* is what counts as independent: the participant, or else the trial. A *cell* is one unit's
rows with the same labels, which are averaged. An *effect* is a term of the formula, and has one or
more columns of the design matrix.

As in a repeated-measures analysis there are two regressions. The one *within* units is on each
cell's departure from its unit's mean, and tests the effects whose labels change within units. The
one *between* units is on those means, and tests the rest. A *stratum* is the units that have the
same levels of the factors between units; each may have a variance of its own.

`regress` is weighted least squares with cluster-robust (sandwich) errors. Its `influence` is (unit,
column): each unit's share of the error in each coefficient, from which the tests are made. Of a
`Formula`, `effects` names each column's effect, `variables` lists the labels as it writes them, and
`levels` has the levels of those that are factors rather than numeric trends.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench.stats.formula import Formula, parse_formula
from workbench.stats.regression import ClusteredFit, regress
from workbench.stats.t_tests import NO_TEST, ROUNDING, TTest, holm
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
    cells = numbers.groupby([unit, *design.matrix(rows).T]).mean()  # in the order of the units
    keys = cells.index.to_frame().to_numpy(float)  # each cell's unit, and its row of the matrix
    found = []
    for name, column in cells.items():
        seen = np.column_stack([keys, column])[column.notna()]  # unit, design's columns, value
        tests = _tests(design, cells=seen[:, 1:], unit=seen[:, 0])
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


def _tests(design: Formula, cells: Floats, unit: Ints) -> dict[str, TTest]:
    """Each effect's test of one measure.

    `cells` has a row for each cell: its row of the design matrix, and then its value. `unit` has
    each cell's unit, in ascending order.
    """
    effect = np.array(design.effects)  # of each column
    names = dict.fromkeys(design.effects[1:] or design.effects)  # the mean only if it is alone
    is_within = np.zeros(effect.size, dtype=bool)
    is_grouping = np.zeros(effect.size, dtype=bool)  # the columns that sort units into strata
    matrix = cells[:, :-1]
    for variable in design.variables:
        columns = effect == variable
        if _is_within_units(matrix[:, columns], unit):
            is_within |= design.columns_with(variable)  # its interactions too
        elif variable in design.levels:
            is_grouping |= columns

    # A unit that is in several strata would be compared with itself, and is left out.
    kept = ~_in_changing_unit(matrix[:, is_grouping], unit)
    cells = cells[kept]
    _, starts, unit = np.unique(unit[kept], return_index=True, return_inverse=True)
    if starts.size < 2:
        return dict.fromkeys(names, NO_TEST)
    _, strata = np.unique(cells[starts, :-1] * is_grouping, axis=0, return_inverse=True)
    size = abs(cells).max(axis=0)  # of each column, to tell rounding error from real variation
    within, between = _regressions(cells, unit, starts, is_within, size)

    tests = {}
    for name in names:
        columns = effect == name
        regression = within if is_within[columns].any() else between
        tests[name] = regression.test(columns, strata, size[-1])
    return tests


def _regressions(
    cells: Floats, unit: Ints, starts: Ints, is_within: Bools, size: Floats
) -> tuple[ClusteredFit, ClusteredFit]:
    """The regressions within and between units, in which every unit weighs the same.

    The units are numbered from 0, and `starts` has each one's first cell. `is_within` flags the
    design's columns that are tested within units. `size` is each column's largest absolute value.
    """
    counts = np.bincount(unit)
    means = np.add.reduceat(cells, starts) / counts[:, None]
    departures = cells - means[unit]
    departures[abs(departures) < ROUNDING * size] = 0.0
    within = regress(departures[:, :-1], departures[:, -1], 1 / counts[unit], unit)

    # Effects within units move the means of units that lack some cells. That is taken out of
    # the means, and its error passes on to the effects between units.
    mean_design = means[:, :-1]
    carried = mean_design * is_within
    corrected = means[:, -1] - carried @ within.coefficients
    between = regress(mean_design * ~is_within, corrected, np.ones(starts.size), unit[starts])
    # `solution @ basis.T` is the design's pseudo-inverse, which turns values into coefficients. So
    # an error e in the coefficients within units moves those between units by -passed_on @ e.
    passed_on = between.solution @ between.basis.T @ carried
    return within, replace(between, influence=between.influence - within.influence @ passed_on.T)


def _is_within_units(columns: Floats, unit: Ints) -> bool:
    """Whether a variable, which has these (cell, column) values, is tested within units.

    A test within units rests on the units in which the variable changes. A test between units is
    limited by the units that keep to one value, other than the commonest value. The test with more
    such units is chosen, and a tie goes to the one within. For example, if 5 people did both A and
    B, 10 only A and 3 only B, the 5 outnumber the 3 and the test is within. For two levels that is
    the rule by which `difference_test` chooses the paired test.
    """
    firsts = changes(unit)  # True at each unit's first cell
    constant = columns[firsts & ~_in_changing_unit(columns, unit)]  # a row for each such unit
    n_constant = len(constant)
    _, counts = np.unique(constant, axis=0, return_counts=True)
    n_changing = firsts.sum() - n_constant
    n_in_minority = n_constant - counts.max(initial=0)
    return n_changing >= max(n_in_minority, 1)


def _in_changing_unit(columns: Floats, unit: Ints) -> Bools:
    """Which cells belong to a unit whose cells differ in these columns."""
    differs_from_first = np.any(columns != columns[np.searchsorted(unit, unit)], axis=1)
    return np.isin(unit, unit[differs_from_first])
