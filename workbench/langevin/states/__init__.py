"""Hidden behavioural states, each with a Langevin equation of its own."""

from workbench.langevin.states.fitting import compare_states, fit_states
from workbench.langevin.states.result import StateFit
from workbench.langevin.states.switching import BENDS, GRADES, Patterns, Visits, log_transitions

__all__ = [
    "BENDS",
    "GRADES",
    "Patterns",
    "StateFit",
    "Visits",
    "compare_states",
    "fit_states",
    "log_transitions",
]
