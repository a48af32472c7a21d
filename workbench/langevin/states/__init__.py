"""Hidden behavioural states, each with a Langevin equation of its own.

The model is an autoregressive hidden Markov model; docs/states.md describes it. A fit flows through
these modules:

    fitting     checks the arguments, and runs the rest
    study       puts the samples on an even grid
    rows        makes a row of the regression for each step
    search      tries several starts of `em`, which alternates between `dynamics` (the steps within
                a state) and `switching` (the transitions between states)
    lags        chooses how many earlier steps the states regress on
    plain       converts each state's regression to a mass and strengths
    model       holds the fit and makes its tables, with `intervals`
    result      adds the fit's summary in words, and its storage
"""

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
