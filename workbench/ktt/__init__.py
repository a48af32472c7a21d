"""The Kinematic Theory Transform: a movement as a sum of overlapping strokes."""

from workbench.ktt.compare import PrimitiveComparison, compare_primitives
from workbench.ktt.compare.statistics import ALL, ALPHA, PRIMITIVE, SCORES
from workbench.ktt.decomposition import METHODS, decompose
from workbench.ktt.features import require_strokes, stroke_features, trial_features
from workbench.ktt.geometry import lengths, points
from workbench.ktt.primitives import CURVES, PROFILES, Curve, Profile
from workbench.ktt.recording.sampling import Track, even_trials
from workbench.ktt.result import Decomposition
from workbench.ktt.synthesis import synthesize
from workbench.ktt.table.columns import as_columns, by_profile, pick, run_slices
from workbench.ktt.table.rebuild import rebuild_runs, stroke_curves

__all__ = [
    "ALL",
    "ALPHA",
    "CURVES",
    "METHODS",
    "PRIMITIVE",
    "PROFILES",
    "SCORES",
    "Curve",
    "Decomposition",
    "PrimitiveComparison",
    "Profile",
    "Track",
    "as_columns",
    "by_profile",
    "compare_primitives",
    "decompose",
    "even_trials",
    "lengths",
    "pick",
    "points",
    "rebuild_runs",
    "require_strokes",
    "run_slices",
    "stroke_curves",
    "stroke_features",
    "synthesize",
    "trial_features",
]
