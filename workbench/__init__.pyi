from . import plot, widgets
from .io import fetch_example, from_movement, read, read_ana, scan, write, write_ana
from .ktt import (
    Curve,
    Decomposition,
    PrimitiveComparison,
    Profile,
    compare_primitives,
    decompose,
    stroke_features,
    synthesize,
    trial_features,
)
from .langevin.checks import (
    FitChecks,
    check_fit,
    compare_models,
    compare_rates,
    compare_simulated,
    cross_validate,
    residual_pacf,
)
from .langevin.fit import LangevinFit, fit_langevin
from .langevin.model import LangevinModel
from .langevin.pacf import describe_momentum, pacf
from .langevin.simulate import ArrivalTimes, arrival_times, simulate, simulate_twins
from .langevin.states import StateFit, compare_states, fit_states
from .langevin.terms import (
    Barrier,
    Drag,
    Drift,
    Field,
    Gaussian,
    Gravity,
    Polynomial,
    Potential,
    Propulsion,
    Radial,
    Spline,
    WallFriction,
    Well,
    Zohdi,
    default_potential,
)
from .preferences import Preference, preference
from .stats import compare_groups, describe_effects, effects, group_means
from .storage import load, save
from .trajectories.checking import check
from .trajectories.cleaning import fill_gaps, mask_confidence, mask_jumps, smooth
from .trajectories.cropping import crop, split
from .trajectories.dataset import trial_labels
from .trajectories.features import feature_table, with_features
from .trajectories.frames import from_frame, to_frame
from .trajectories.harmonising import harmonise
from .trajectories.measuring import measures
from .trajectories.resampling import resample
from .trajectories.selection import exclude, select
from .trajectories.subsampling import subsample
from .trajectories.transforms import align, mirror, scale

__version__: str
__all__ = [
    "ArrivalTimes",
    "Barrier",
    "Curve",
    "Decomposition",
    "Drag",
    "Drift",
    "Field",
    "FitChecks",
    "Gaussian",
    "Gravity",
    "LangevinFit",
    "LangevinModel",
    "Polynomial",
    "Potential",
    "Preference",
    "PrimitiveComparison",
    "Profile",
    "Propulsion",
    "Radial",
    "Spline",
    "StateFit",
    "WallFriction",
    "Well",
    "Zohdi",
    "align",
    "arrival_times",
    "check",
    "check_fit",
    "compare_groups",
    "compare_models",
    "compare_primitives",
    "compare_rates",
    "compare_simulated",
    "compare_states",
    "crop",
    "cross_validate",
    "decompose",
    "default_potential",
    "describe_effects",
    "describe_momentum",
    "effects",
    "exclude",
    "feature_table",
    "fetch_example",
    "fill_gaps",
    "fit_langevin",
    "fit_states",
    "from_frame",
    "from_movement",
    "group_means",
    "harmonise",
    "load",
    "mask_confidence",
    "mask_jumps",
    "measures",
    "mirror",
    "pacf",
    "plot",
    "preference",
    "read",
    "read_ana",
    "resample",
    "residual_pacf",
    "save",
    "scale",
    "scan",
    "select",
    "simulate",
    "simulate_twins",
    "smooth",
    "split",
    "stroke_features",
    "subsample",
    "synthesize",
    "to_frame",
    "trial_features",
    "trial_labels",
    "widgets",
    "with_features",
    "write",
    "write_ana",
]
