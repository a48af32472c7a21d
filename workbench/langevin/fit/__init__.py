"""Fitting a Langevin equation to a study."""

from workbench.langevin.fit.cautions import LONG_STEP
from workbench.langevin.fit.corrected.thinning import choose_step, has_enough
from workbench.langevin.fit.design import MAX_LEVELS, level_codes, levels_of
from workbench.langevin.fit.findings import BLURRED_INERTIA
from workbench.langevin.fit.fitting import PART_SAMPLES, fit_langevin
from workbench.langevin.fit.mixed.inference import INTERVAL
from workbench.langevin.fit.paper.equation import Equation, place_of, regressors, steps_from
from workbench.langevin.fit.recording.samples import Samples, Treatment, share_of
from workbench.langevin.fit.recording.summary import DataSummary, summarise
from workbench.langevin.fit.refusals import check_columns, check_terms
from workbench.langevin.fit.residuals import typical_residuals
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.tables import surroundings
from workbench.langevin.fit.verdict import (
    Check,
    Grade,
    Residuals,
    Verdict,
    graded,
    judge,
)

__all__ = [
    "BLURRED_INERTIA",
    "INTERVAL",
    "LONG_STEP",
    "MAX_LEVELS",
    "PART_SAMPLES",
    "Check",
    "DataSummary",
    "Equation",
    "Grade",
    "LangevinFit",
    "Residuals",
    "Samples",
    "Treatment",
    "Verdict",
    "check_columns",
    "check_terms",
    "choose_step",
    "fit_langevin",
    "graded",
    "has_enough",
    "judge",
    "level_codes",
    "levels_of",
    "place_of",
    "regressors",
    "share_of",
    "steps_from",
    "summarise",
    "surroundings",
    "typical_residuals",
]
