"""The Kinematic Theory Transform: a movement as a sum of overlapping strokes."""

from workbench.ktt.compare.comparison import PrimitiveComparison, compare_primitives
from workbench.ktt.compare.statistics import ALL, PRIMITIVE, SCORES
from workbench.ktt.decomposition import METHODS, decompose
from workbench.ktt.features import stroke_features, trial_features
from workbench.ktt.primitives import CURVES, PROFILES, Curve, Profile
from workbench.ktt.recording.sampling import with_breaks
from workbench.ktt.result import Decomposition
from workbench.ktt.synthesis import synthesize

__all__ = [
    "ALL",
    "CURVES",
    "METHODS",
    "PRIMITIVE",
    "PROFILES",
    "SCORES",
    "Curve",
    "Decomposition",
    "PrimitiveComparison",
    "Profile",
    "compare_primitives",
    "decompose",
    "stroke_features",
    "synthesize",
    "trial_features",
    "with_breaks",
]
