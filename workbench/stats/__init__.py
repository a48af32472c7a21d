"""Every test between groups: its units, its order of levels, its correction and its wording."""

from workbench.stats.describing import describe_difference, describe_effects
from workbench.stats.effects import effects
from workbench.stats.formula import MEAN, Formula, parse_formula
from workbench.stats.groups import compare_groups, group_means
from workbench.stats.regression import regress
from workbench.stats.t_tests import TTest, difference_test, holm, mean_test, t_test, welch_df
from workbench.stats.tables import (
    flattened,
    independent_units,
    label_column,
    ordered_levels,
    value_columns,
)

__all__ = [
    "MEAN",
    "Formula",
    "TTest",
    "compare_groups",
    "describe_difference",
    "describe_effects",
    "difference_test",
    "effects",
    "flattened",
    "group_means",
    "holm",
    "independent_units",
    "label_column",
    "mean_test",
    "ordered_levels",
    "parse_formula",
    "regress",
    "t_test",
    "value_columns",
    "welch_df",
]
