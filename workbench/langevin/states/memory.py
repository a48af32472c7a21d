"""Earlier steps as further regressors, as many as it takes to leave independent errors.

Sampling and tracker noise correlate the errors of a regression on the last step alone. Spurious
states would feed on that, by remembering what the regression forgets.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.states.dynamics import pooled_products, regress
from workbench.langevin.states.steps import Steps, blank_columns

MAX_MEMORY = 12
STEPS_EACH = 50  # the fewest moving steps for each earlier one that is tried
LEAST_INERTIA = 0.1


def remembering(steps: Steps) -> tuple[Steps, int]:
    """The rows with as many earlier steps as one state would need, and how many that is."""
    most = min(MAX_MEMORY, int(steps.moving.sum()) // STEPS_EACH)
    products = pooled_products(steps, partial(_columns, lags=most))
    lags = enough_memory(np.array([products]), np.array([steps.moving.sum()]), most)
    return (replace(steps, columns=_columns(steps, lags)) if lags else steps), lags


def enough_memory(products: Floats, rows: Floats, most: int) -> int:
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


def without_memory(beta: Floats, covariance: Floats, width: int) -> tuple[Floats, Floats]:
    """The regression on the first `width` columns that answers slow forces in the same way.

    To first order in the time step, the changes between earlier steps only alter the inertia.
    """
    inertia = max(1 - beta[width:].sum(), LEAST_INERTIA)
    plain = beta[:width] / inertia
    plain[width - 1 :] += 1 - 1 / inertia
    return plain, covariance / inertia**2


def _columns(steps: Steps, lags: int) -> Floats:
    """After the last step's column come its changes so far; zero across a gap or a pause."""
    n, dims, width = steps.columns.shape
    fresh = ~steps.may_pause
    fresh[steps.offsets[:-1]] = True
    age = np.arange(n) - np.maximum.accumulate(np.arange(n) * fresh)
    changes = np.diff(steps.columns[:, :, -2], axis=0)
    columns = blank_columns(n, dims, width + lags)
    columns[:, :, : width - 1], columns[:, :, -1] = (
        steps.columns[:, :, :-1],
        steps.columns[:, :, -1],
    )
    for lag in range(1, min(lags + 1, n)):
        columns[lag:, :, width - 2 + lag] = changes[: n - lag] * (age[lag:, None] >= lag)
    return columns
