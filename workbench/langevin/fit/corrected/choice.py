"""Choosing whether the model has tracker noise, and whether its random force has a memory.

Neither can be negative. Kept regardless, an estimate of one that is not there could only err
upwards, and would bias the mass and the noise. So each is kept only if it lowers the BIC.
"""

import numpy as np

from workbench.langevin.fit.corrected.estimation import Estimation

# One pass's quadratics misjudge what a part gains by up to this factor, in the benchmark of traps.
# Within it, the other model is fitted too.
MISJUDGED = 3.0


def best_model(search: Estimation) -> Estimation:
    """The optimum of the best model, from a search that has the pilot model's parts."""
    search.run()
    if search.inertial:
        search = _with_or_without(search, search.columns.memory)
    return _with_or_without(search, search.columns.tracker)


def _with_or_without(current: Estimation, column: int) -> Estimation:
    """The better of two models: the current one, and the one that differs from it in a column."""
    rival = current.toggled(column)
    # The BIC's charge is for having the part at all. Its further levels cost only Akaike's.
    levels = np.sum(current.structure.fixed.column == column)
    charge = np.log(current.steps * len(current.axes)) + 2 * (levels - 1)
    if column in current.absent:
        rival.run(1)
        richer, simpler = rival, current
        has_a_chance = richer.evidence(column) > charge / MISJUDGED
    else:
        richer, simpler = current, rival
        has_a_chance = richer.evidence(column) < charge * MISJUDGED
    if not has_a_chance:
        return current
    rival.run()
    if richer.converged != simpler.converged:
        return richer if richer.converged else simpler
    return richer if 2 * (richer.log_likelihood - simpler.log_likelihood) > charge else simpler
