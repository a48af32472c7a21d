"""The Kinematic Theory Transform: a movement as a sum of overlapping strokes."""

from workbench.ktt.bells import PROFILES
from workbench.ktt.comparison import PrimitiveComparison, compare_primitives
from workbench.ktt.comparison_tests import ALL, ALPHA, PRIMITIVE, SCORES
from workbench.ktt.curves import CURVES, Curve
from workbench.ktt.decomposition import METHODS, decompose
from workbench.ktt.features import require_strokes, stroke_features, trial_features
from workbench.ktt.geometry import points
from workbench.ktt.profiles import Profile
from workbench.ktt.rebuild import rebuild_runs, stroke_curves
from workbench.ktt.result import Decomposition
from workbench.ktt.sampling import Track, even_trials, lengths
from workbench.ktt.synthesis import synthesize
from workbench.ktt.table import as_columns, by_profile, pick, run_slices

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
