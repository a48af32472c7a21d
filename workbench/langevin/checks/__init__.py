"""Whether to believe a fit, and which model to choose."""

from workbench.langevin.checks.checking import FitChecks, check_fit
from workbench.langevin.checks.diagnostics import compare_rates, residual_pacf
from workbench.langevin.checks.selection import compare_models, cross_validate
from workbench.langevin.checks.simulated import (
    TwinComparison,
    compare_simulated,
    measure_in_words,
    twins,
)
from workbench.langevin.fit import Check

__all__ = [
    "Check",
    "FitChecks",
    "TwinComparison",
    "check_fit",
    "compare_models",
    "compare_rates",
    "compare_simulated",
    "cross_validate",
    "measure_in_words",
    "residual_pacf",
    "twins",
]
