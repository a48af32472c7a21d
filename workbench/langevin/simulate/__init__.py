"""New paths from a Langevin equation, and how long they take to arrive."""

from workbench.langevin.simulate.arrivals import ArrivalTimes, arrival_times
from workbench.langevin.simulate.simulation import model_of, simulate, simulate_paths
from workbench.langevin.simulate.twins import simulate_twins

__all__ = [
    "ArrivalTimes",
    "arrival_times",
    "model_of",
    "simulate",
    "simulate_paths",
    "simulate_twins",
]
