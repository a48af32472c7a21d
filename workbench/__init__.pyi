from . import plot, widgets
from .io.ana import read_ana, write_ana
from .io.examples import fetch_example
from .io.movement import from_movement
from .io.reading import read, scan
from .io.writing import write
from .ktt.comparison import PrimitiveComparison, compare_primitives
from .ktt.curves import Curve
from .ktt.decomposition import decompose
from .ktt.features import stroke_features, trial_features
from .ktt.profiles import Profile
from .ktt.result import Decomposition
from .ktt.synthesis import synthesize
from .langevin.autocorrelation import describe_momentum, pacf
from .langevin.checks import compare_rates, compare_simulated, residual_pacf
from .langevin.fields import Drift, Polynomial, Spline
from .langevin.fitting import fit_langevin
from .langevin.model import LangevinModel
from .langevin.result import LangevinFit
from .langevin.selection import compare_models, cross_validate
from .langevin.shapes import Barrier, Drag, Gaussian, Gravity, Radial, Well, Zohdi
from .langevin.simulation import simulate
from .langevin.states.fitting import fit_states
from .langevin.states.result import StateFit
from .langevin.states.selection import compare_states
from .langevin.terms import Field, Potential
from .stats import compare_groups
from .storage import load, save
from .trajectories.checking import check
from .trajectories.cleaning import fill_gaps, mask_confidence, mask_jumps, smooth
from .trajectories.cropping import crop
from .trajectories.dataset import trial_labels
from .trajectories.features import feature_table, with_features
from .trajectories.frames import from_frame, to_frame
from .trajectories.measuring import measures
from .trajectories.resampling import resample
from .trajectories.selection import exclude, select
from .trajectories.transforms import align, mirror

__version__: str
__all__ = [
    "Barrier",
    "Curve",
    "Decomposition",
    "Drag",
    "Drift",
    "Field",
    "Gaussian",
    "Gravity",
    "LangevinFit",
    "LangevinModel",
    "Polynomial",
    "Potential",
    "PrimitiveComparison",
    "Profile",
    "Radial",
    "Spline",
    "StateFit",
    "Well",
    "Zohdi",
    "align",
    "check",
    "compare_groups",
    "compare_models",
    "compare_primitives",
    "compare_rates",
    "compare_simulated",
    "compare_states",
    "crop",
    "cross_validate",
    "decompose",
    "describe_momentum",
    "exclude",
    "feature_table",
    "fetch_example",
    "fill_gaps",
    "fit_langevin",
    "fit_states",
    "from_frame",
    "from_movement",
    "load",
    "mask_confidence",
    "mask_jumps",
    "measures",
    "mirror",
    "pacf",
    "plot",
    "read",
    "read_ana",
    "resample",
    "residual_pacf",
    "save",
    "scan",
    "select",
    "simulate",
    "smooth",
    "stroke_features",
    "synthesize",
    "to_frame",
    "trial_features",
    "trial_labels",
    "widgets",
    "with_features",
    "write",
    "write_ana",
]
