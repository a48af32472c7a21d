"""Choosing whether the model has tracker noise, and whether its random force has a memory.

Neither can be negative. Kept regardless, an estimate of one that is not there could only err
upwards, and would bias the mass and the noise. So each is kept only if it lowers the BIC.

An `Estimation` is the search for one model's maximum likelihood, and `run` takes it there. Each
parameter has an index, its *column*, and `absent` holds the columns that the model lacks. Each
*pass* of the search approximates the deviance by quadratics. From the last of those, `evidence`
foretells how far the deviance would rise without a column, with no new fit.
"""

import numpy as np

from workbench.langevin.fit.corrected.estimation import Estimation

# One pass's quadratics overstate what a part gains by up to this factor, in the benchmark of traps.
# Within it, the simpler model is fitted too.
OVERSTATED = 3.0


def best_model(search: Estimation) -> Estimation:
    """The optimum of the best model, by backward elimination from the search's own."""
    search.run()
    for column in (search.columns.memory, search.columns.tracker):
        if column not in search.absent:
            search = _with_or_without(search, column)
    return search


def _with_or_without(richer: Estimation, column: int) -> Estimation:
    """The better of a fitted model and the one that lacks a column.

    The `charge` is the deviance that the column must gain. Where the last pass already shows a far
    greater gain, the simpler model need not be fitted.
    """
    # The column has one fixed coefficient for each level of the design. Having it at all costs the
    # BIC's log N, for N = predicted steps times axes. Each further level costs only Akaike's 2.
    levels = np.sum(richer.structure.fixed.column == column)
    charge = np.log(richer.steps * richer.dims) + 2 * (levels - 1)
    if richer.evidence(column) > OVERSTATED * charge:
        return richer
    simpler = richer.without(column)
    simpler.run()
    if richer.converged != simpler.converged:
        return richer if richer.converged else simpler
    return richer if 2 * (richer.log_likelihood - simpler.log_likelihood) > charge else simpler
