"""Earlier steps as further regressors, as many as it takes to leave independent errors.

Sampling and tracker noise correlate the errors of a regression on the last step alone. Spurious
states would feed on that, by remembering what the regression forgets.
"""

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.states.dynamics import regress

MAX_LAGS = 12
LEAST_INERTIA = 0.1


def enough_lags(products: Floats, rows: Floats, most: int) -> int:
    """How many of the `most` earlier steps BIC keeps, given each state's cross-products."""
    states, dims, width = products.shape[:3]
    scores = []
    for lags in range(most + 1):
        used = np.append(np.arange(width - 1 - most + lags), -1)
        try:
            fits = [
                regress(own[:, used][..., used], n) for own, n in zip(products, rows, strict=True)
            ]
        except np.linalg.LinAlgError:  # the steps so far already predict the next exactly
            break
        misfit = rows @ np.linalg.slogdet([covariance for _, covariance in fits])[1]
        scores.append(misfit + states * lags * np.log(rows.sum() * dims))
    return int(np.argmin(scores)) if scores else 0


def without_lags(beta: Floats, covariance: Floats, width: int) -> tuple[Floats, Floats]:
    """The regression on the first `width` columns that answers slow forces in the same way.

    To first order in the time step, the changes between earlier steps only alter the inertia.
    """
    inertia = max(1 - beta[width:].sum(), LEAST_INERTIA)
    plain = beta[:width] / inertia
    plain[width - 1 :] += 1 - 1 / inertia
    return plain, covariance / inertia**2
