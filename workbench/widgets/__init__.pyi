from .pacf_explorer import PacfExplorer
from .potential_fitter import PotentialFitter
from .recipe import given
from .simulator import Simulator
from .stroke_fitter import StrokeFitter
from .trial_browser import TrialBrowser

__all__ = ["PacfExplorer", "PotentialFitter", "Simulator", "StrokeFitter", "TrialBrowser", "given"]
