"""Tests of groups and designs, with the participant as the unit."""

from workbench.stats.describing import describe_effects, group_means
from workbench.stats.effects import effects
from workbench.stats.formula import MEAN, Formula, parse_formula
from workbench.stats.groups import compare_groups, holm
from workbench.stats.tables import label_column, value_columns

__all__ = [
    "MEAN",
    "Formula",
    "compare_groups",
    "describe_effects",
    "effects",
    "group_means",
    "holm",
    "label_column",
    "parse_formula",
    "value_columns",
]
