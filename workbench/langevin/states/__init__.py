"""Hidden behavioural states, each with a Langevin equation of its own."""

from workbench.langevin.states.covariates import BENDS, GRADES, Visits
from workbench.langevin.states.fit import fit_states
from workbench.langevin.states.result import StateFit
from workbench.langevin.states.selection import compare_states
from workbench.langevin.states.switching import log_transitions

__all__ = [
    "BENDS",
    "GRADES",
    "StateFit",
    "Visits",
    "compare_states",
    "fit_states",
    "log_transitions",
]
