"""Fitting a Langevin equation to a study."""

from workbench.langevin.fit.corrected.thinning import choose_step, has_enough
from workbench.langevin.fit.design import MAX_LEVELS, level_codes, levels_of
from workbench.langevin.fit.findings import LONG_STEP
from workbench.langevin.fit.fitting import PART_SAMPLES, fit_langevin
from workbench.langevin.fit.mixed.inference import INTERVAL
from workbench.langevin.fit.recording.cleaning import clean_runs
from workbench.langevin.fit.recording.samples import share_of
from workbench.langevin.fit.residuals import typical_residuals
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.verdict import (
    Check,
    Grade,
    Residuals,
    Verdict,
    graded,
    judge,
)

__all__ = [
    "INTERVAL",
    "LONG_STEP",
    "MAX_LEVELS",
    "PART_SAMPLES",
    "Check",
    "Grade",
    "LangevinFit",
    "Residuals",
    "Verdict",
    "choose_step",
    "clean_runs",
    "fit_langevin",
    "graded",
    "has_enough",
    "judge",
    "level_codes",
    "levels_of",
    "share_of",
    "typical_residuals",
]
