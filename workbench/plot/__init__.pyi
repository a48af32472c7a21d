from .autocorrelation import pacf
from .checks import search_times, simulated
from .decomposition import MAX_STROKES, StrokeView, bells, strokes
from .estimates import coefficients, influence, rates, shams
from .hidden_states import states, switching
from .layout import description, numbers, panels
from .means import mean_paths, trend
from .occupancies import occupancy
from .people import groups
from .potentials import relief, surface
from .preferences import preference
from .primitive_comparison import p_values, primitives, ranking
from .saving import html, save
from .speeds import speed
from .trajectories import path_panel, paths

__all__ = [
    "MAX_STROKES",
    "StrokeView",
    "bells",
    "coefficients",
    "description",
    "groups",
    "html",
    "influence",
    "mean_paths",
    "numbers",
    "occupancy",
    "p_values",
    "pacf",
    "panels",
    "path_panel",
    "paths",
    "preference",
    "primitives",
    "ranking",
    "rates",
    "relief",
    "save",
    "search_times",
    "shams",
    "simulated",
    "speed",
    "states",
    "strokes",
    "surface",
    "switching",
    "trend",
]
