"""New paths from a Langevin equation."""

from workbench.langevin.simulate.search_times import bounds, ordered_kinds, typical_stimulus
from workbench.langevin.simulate.simulation import model_of, simulate

__all__ = ["bounds", "model_of", "ordered_kinds", "simulate", "typical_stimulus"]
