"""Fitting a Langevin equation to a study."""

from workbench.langevin.fit.design import Rows
from workbench.langevin.fit.device import clean_runs
from workbench.langevin.fit.findings import LONG_STEP, SIGNIFICANT
from workbench.langevin.fit.fitting import PART_SAMPLES, fit_langevin, fit_what_works, summarise
from workbench.langevin.fit.moving_average import Whitener
from workbench.langevin.fit.random_effects import MAX_LEVELS, check_features, levels_of
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.samples import RATE_TOLERANCE, Survey, by_stimulus
from workbench.langevin.fit.tables import INTERVAL

__all__ = [
    "INTERVAL",
    "LONG_STEP",
    "MAX_LEVELS",
    "PART_SAMPLES",
    "RATE_TOLERANCE",
    "SIGNIFICANT",
    "LangevinFit",
    "Rows",
    "Survey",
    "Whitener",
    "by_stimulus",
    "check_features",
    "clean_runs",
    "fit_langevin",
    "fit_what_works",
    "levels_of",
    "summarise",
]
