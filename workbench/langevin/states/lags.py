"""How many earlier steps (*lags*) the hidden states regress on, chosen by BIC.

Sampling and tracker noise correlate the errors of a regression on the last step alone. Spurious
states would feed on that, by remembering what the regression forgets. So the states regress on as
many earlier steps as it takes to leave independent errors.

A *row* is one step, and the regression's *columns* are the potential's forces, the last step, the
lags (latest first), and the step itself as the response.

`study` chooses the number for one state, and `search` lowers it once the states are known.

`rows.moving` flags the rows that are not pauses. `cross_products` sums the product of each two
columns over those rows, weighted by each state's probability. From one state's sums,
`fit_regression` gives the coefficients and the errors' (axis, axis) covariance. It raises a
`LinAlgError` if the columns are collinear.
"""

from contextlib import suppress

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.states.dynamics import cross_products, fit_regression
from workbench.langevin.states.rows import StepRows

MAX_LAGS = 12  # a fit that needs them all has a note, which advises a lower rate
STEPS_EACH = 50  # by convention, the fewest moving steps for each lag that is tried


def enough_lags(rows: StepRows, weights: Floats, most: int) -> int:
    """How many of the rows' `most` lags BIC keeps, given the (state, row) probabilities."""
    if not most:
        return 0
    return int(lag_bics(cross_products(rows, weights), weights @ rows.moving, most).argmin())


def lag_bics(products: Floats, steps: Floats, most: int) -> Floats:
    """The BIC, up to a constant, with each number of lags from 0 to `most`.

    `products` has the sums of products of the columns, as (state, axis, column, axis, column). Its
    last columns are the `most` lags and then the response. `steps` has each state's number of
    moving steps.

    Once some lags predict the step exactly, that number and all greater ones get an infinite BIC.
    """
    states, dims, width, *_ = products.shape
    bics = np.full(most + 1, np.inf)
    with suppress(np.linalg.LinAlgError):
        for lags in range(bics.size):
            before_lags = width - 1 - most
            used = [*range(before_lags + lags), -1]  # the columns; -1 is the response
            fits = map(fit_regression, products[:, :, used][..., used], steps)
            _, covariances = zip(*fits, strict=True)  # of each state's errors, between the axes
            # Up to a constant, n normal errors with the fitted covariance S have the deviance n log
            # det S. Each lag costs one coefficient in each state.
            deviance = steps @ np.linalg.slogdet(covariances).logabsdet
            bics[lags] = deviance + states * lags * np.log(steps.sum() * dims)
    return bics
