"""Earlier steps as further regressors, as many as it takes to leave independent errors.

Sampling and tracker noise correlate the errors of a regression on the last step alone. Spurious
states would feed on that, by remembering what the regression forgets.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.optimize import minimize

from workbench._support.arrays import Floats
from workbench.langevin.states.dynamics import Dynamics, regress

MAX_LAGS = 12
LEAST_INERTIA = 0.1
LIMITS = ((-1.5, 7.0), (-3.0, 15.0))  # of the logarithms of `_predictor`'s mass and roughness
FINE = 1024  # distances in time are told apart to this share of a step
TOLERANCE = 0.005  # the deviance in a step by which that model may fall short


def enough_lags(products: Floats, rows: Floats, most: int) -> int:
    """How many of the `most` earlier steps BIC keeps, given each state's cross-products."""
    return int(np.argmin(_scores(products, rows, most)))


def _scores(products: Floats, rows: Floats, most: int) -> Floats:
    """For each number of earlier steps, the BIC up to a constant."""
    (states, dims, width), scores = products.shape[:3], np.full(most + 1, np.inf)
    with suppress(np.linalg.LinAlgError):  # the steps so far already predict the next exactly
        for lags in range(most + 1):
            used = np.append(np.arange(width - 1 - most + lags), -1)
            fits = map(regress, products[:, :, used][..., used], rows)
            misfit = rows @ np.linalg.slogdet([covariance for _, covariance in fits])[1]
            scores[lags] = misfit + states * lags * np.log(rows.sum() * dims)
    return scores


def without_lags(dynamics: Dynamics, width: int) -> Dynamics:
    """The regressions on the first `width` columns that answer slow forces in the same way.

    To first order in the time step, the changes between earlier steps only alter the inertia.
    """
    inertia = np.maximum(1 - dynamics.beta[:, width:].sum(axis=1, keepdims=True), LEAST_INERTIA)
    plain = dynamics.beta[:, :width] / inertia
    plain[:, width - 1 :] += 1 - 1 / inertia
    return Dynamics(plain, dynamics.covariance / inertia[:, None] ** 2, dynamics.pausing)


def without_tracker(products: Floats, rows: float, pairs: Floats) -> tuple[Floats, Floats] | None:
    """The same where sampling and tracker noise explain the earlier steps' part, or else None.

    They shorten the memory that `without_lags` measures, so here they are fitted with the mass.
    """
    lags = len(pairs) - 2
    scores, forces = _scores(products[None], np.array([rows]), lags), products.shape[1] - lags - 2

    def fitted(logs: Floats) -> tuple[float, Floats, Floats]:
        mass, roughness = np.exp(logs)
        weights, variance = _predictor(mass, roughness, pairs)
        error = np.eye(forces + lags + 2)[:, [*range(forces), -1]]
        error[forces:-1, -1] = np.append(-weights.sum(), np.cumsum(weights[:0:-1])[::-1])
        beta, covariance = regress(np.einsum("apbs,pr->arbs", products @ error, error), rows)
        lost = 2 / (2 * mass + 1)  # of the last step, in the paper's Eq. 9
        plain = np.append(beta * lost / (1 - weights.sum()), 1 - lost)
        misfit = rows * np.linalg.slogdet(covariance)[1]
        return misfit if variance > 0 else 1e300, plain, covariance / variance * 2 * mass * lost**2

    options = {"initial_simplex": [[1, 0], [2, 0], [1, 2]], "xatol": 0.005, "fatol": 0.05}
    best = minimize(
        lambda x: fitted(x)[0], [1, 0], method="Nelder-Mead", bounds=LIMITS, options=options
    )
    return fitted(best.x)[1:] if best.fun < scores.min() + TOLERANCE * rows else None


def sample_pairs(spacings: Floats, lags: int) -> Floats:
    """The weight in two steps' covariance of the recorded samples so far apart: (lag, distance).

    A step on the grid is a weighted sum of the two samples around each of its ends.
    """
    clock = np.cumsum(np.resize(spacings, max(len(spacings), int(100 / spacings.mean()))))
    grid = np.arange(clock[0], clock[-1] - 1)
    after = np.searchsorted(clock, grid, "right")
    around = clock[np.column_stack([after - 1, after])]
    shares = abs(around - grid[:, None])[:, ::-1] / np.diff(around)
    times = np.hstack([around[1:], around[:-1]])
    weights, pairs = np.hstack([shares[1:], -shares[:-1]]), np.zeros((lags + 2, (lags + 7) * FINE))
    for lag, own in enumerate(pairs):
        apart = np.rint(FINE * abs(times[lag:, :, None] - times[: -lag or None, None]))
        products = weights[lag:, :, None] * weights[: -lag or None, None] / len(apart)
        own += np.bincount(apart.astype(np.int64).ravel(), products.ravel(), len(own))
    return pairs


def _predictor(mass: float, roughness: float, pairs: Floats) -> tuple[Floats, float]:
    """The weights of a free mover's latest steps in predicting the next, and the variance left.

    The mass is in steps, and the velocity has unit variance. Tracker noise multiplies the steps'
    spectrum at the highest frequency by `roughness`; a filter lowers it.
    """
    apart = np.arange(pairs.shape[1]) / FINE
    variogram = mass * (apart + mass * np.expm1(-apart / mass))
    highest = 2 * mass * (1 - 2 * mass * np.tanh(1 / (2 * mass)))
    covariances = pairs[:, 0] * (roughness - 1) * highest / 4 - pairs @ variogram
    weights = solve_toeplitz(covariances[:-1], covariances[1:])
    return weights, covariances[0] - weights @ covariances[1:]
