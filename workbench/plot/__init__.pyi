from .autocorrelation import pacf
from .checks import rates, search_times, simulated
from .decomposition import bells, strokes
from .hidden_states import states, switching
from .potentials import coefficients, relief, surface
from .primitive_comparison import p_values, primitives
from .trajectories import paths, speed

__all__ = [
    "bells",
    "coefficients",
    "p_values",
    "pacf",
    "paths",
    "primitives",
    "rates",
    "relief",
    "search_times",
    "simulated",
    "speed",
    "states",
    "strokes",
    "surface",
    "switching",
]
