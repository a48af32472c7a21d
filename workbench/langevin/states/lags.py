"""Earlier steps as further regressors, and the way back to a regression on the last step alone.

Sampling and tracker noise correlate the errors of a regression on the last step. Spurious states
would feed on that, by remembering what the regression forgets. So the states regress on as many
earlier steps as it takes to leave independent errors. Their masses and strengths are then stated
by the *plain* regression: the paper's Eq. 9 with the same mass and answer to slow forces.

Here `beta` is (state, column): the coefficients of the forces, of the last step, and then of the
changes between earlier steps. Time is counted in steps of the even grid, and `spacings` are those
of the recorded samples from which the grid was interpolated.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.optimize import minimize

from workbench._support.arrays import Floats
from workbench.langevin.states.dynamics import Dynamics, Sums, regress
from workbench.langevin.states.rows import Columns, Rows

MAX_LAGS = 12
TRACKER_LAGS = 6  # the fewest that tell the tracker's noise from the mass
STEPS_EACH = 50  # the fewest moving steps for each earlier one that is tried
LEAST_INERTIA = 0.1  # keeps the plain regression finite where the earlier steps add up to 1
# The search for the logarithms of `_predictor`'s mass and roughness. Their limits span a mass of
# 0.2 to 1,000 steps, and anything from a strong filter to noise that swamps the steps.
LIMITS = ((-1.5, 7.0), (-3.0, 15.0))
SEARCH = {"initial_simplex": [[1, 0], [2, 0], [1, 2]], "xatol": 0.005, "fatol": 0.05}
TOLERANCE = 0.005  # the deviance in a step by which that model may fall short of free lags
FINE = 1024  # distances in time are told apart to this share of a step


def enough_lags(sums: Sums, most: int) -> int:
    """How many of the `most` earlier steps BIC keeps."""
    return int(_bics(sums.products, sums.moving, most).argmin())


def _bics(products: Floats, rows: Floats, most: int) -> Floats:
    """For each number of earlier steps, the BIC up to a constant, from each state's products.

    `products` is (state, axis, column, axis, column), with the `most` earlier steps and then the
    response as its last columns. `rows` is each state's number of moving steps.
    """
    states, dims, width, *_ = products.shape
    bics = np.full(most + 1, np.inf)
    with suppress(np.linalg.LinAlgError):  # the steps so far already predict the next exactly
        for lags in range(bics.size):
            used = [*range(width - 1 - most + lags), -1]
            _, covariances = zip(*map(regress, products[:, :, used][..., used], rows), strict=True)
            deviance = rows @ np.linalg.slogdet(covariances).logabsdet
            bics[lags] = deviance + states * lags * np.log(rows.sum() * dims)
    return bics


def plain_dynamics(
    dynamics: Dynamics, rows: Rows, probabilities: Floats, spacings: Floats
) -> Dynamics:
    """Each state's plain regression, given its probabilities at these rows, which are not held.

    A state with enough steps is converted by the model of a mass and a tracker, if that fits. Any
    other is converted `by_mean_delay`.
    """
    columns = rows.columns
    assert isinstance(columns, Columns)
    width = len(dynamics.beta.T) - columns.lags
    plain = by_mean_delay(dynamics, width)
    if not dynamics.beta[:, width:].any():
        return plain
    lags = max(columns.lags, TRACKER_LAGS)
    sums = Sums.of(rows.with_lags(lags), probabilities * (columns.age >= lags))
    average = sums.products.sum(axis=0) / sums.moving.sum()  # for terms that a state never felt
    pairs = _sample_pairs(spacings, lags)
    for k in np.flatnonzero(sums.moving > STEPS_EACH * lags):
        if found := _by_tracker_model(sums.products[k] + average, sums.moving[k], pairs):
            plain.beta[k], plain.covariance[k] = found
    return plain


def by_mean_delay(dynamics: Dynamics, width: int) -> Dynamics:
    """The regressions on the first `width` columns that answer slow forces in the same way.

    To first order in the time step, the changes between earlier steps only alter the inertia.
    """
    plain, earlier = np.hsplit(dynamics.beta, [width])
    inertia = np.maximum(1 - earlier.sum(axis=1, keepdims=True), LEAST_INERTIA)
    plain = plain / inertia
    plain[:, -1:] += 1 - 1 / inertia
    return Dynamics(plain, dynamics.covariance / inertia[:, None] ** 2, dynamics.pausing)


def _by_tracker_model(products: Floats, rows: float, pairs: Floats) -> tuple[Floats, Floats] | None:
    """One state's plain coefficients and covariance, if the device explains its earlier steps.

    Sampling and tracker noise shorten the mean delay. So here the weights of the earlier steps
    are those that a mass and a tracker would give, and those two are fitted.
    """
    lags = len(pairs) - 2
    width = products.shape[1]
    forces = width - lags - 2

    def fitted(logs: Floats) -> tuple[float, Floats, Floats]:
        """The deviance, and the plain regression."""
        mass, roughness = np.exp(logs)
        weights, variance = _predictor(mass, roughness, pairs)
        # The forces explain what is left of the step. Its columns are the last step and the
        # changes between earlier ones, so each has the weights of all steps from there back.
        from_there = np.flip(np.flip(weights).cumsum())
        kept = np.eye(width, forces + 1)
        kept[forces:, -1] = -from_there[0], *from_there[1:], 1.0
        beta, covariance = regress(np.einsum("apbs,pr->arbs", products @ kept, kept), rows)
        deviance = rows * np.linalg.slogdet(covariance).logabsdet if variance > 0 else 1e300
        # In Eq. 9 the mass is (1 + phi) / (2 (1 - phi)) steps. The forces' coefficients are scaled
        # to keep the steady step under a constant force, beta / (1 - sum of the weights).
        lost = 2 / (2 * mass + 1)  # 1 - phi
        plain = np.append(beta * lost / (1 - weights.sum()), 1 - lost)
        return deviance, plain, covariance / variance * 2 * mass * lost**2

    best = minimize(
        lambda logs: fitted(logs)[0], [1, 0], method="Nelder-Mead", bounds=LIMITS, options=SEARCH
    )
    # The two parameters must explain the steps about as well as a free weight for each lag.
    with_free_lags = _bics(products[None], np.array([rows]), lags).min()
    return fitted(best.x)[1:] if best.fun < with_free_lags + TOLERANCE * rows else None


def _sample_pairs(spacings: Floats, lags: int) -> Floats:
    """The weight in two steps' covariance of the recorded samples so far apart: (lag, distance).

    A step on the grid is a weighted sum of the two samples around each of its ends.
    """
    clock = np.cumsum(np.resize(spacings, max(len(spacings), int(100 / spacings.mean()))))
    grid = np.arange(clock[0], clock[-1] - 1)
    # The recorded times before and after each point of the grid, and their weights in it.
    neighbours = clock[np.add.outer(np.searchsorted(clock, grid, "right"), [-1, 0])]
    interpolation_weights = np.fliplr(abs(neighbours - grid[:, None])) / np.diff(neighbours)
    times = np.hstack([neighbours[1:], neighbours[:-1]])  # (step, its four samples)
    weights = np.hstack([interpolation_weights[1:], -interpolation_weights[:-1]])
    pairs = np.zeros((lags + 2, (lags + 7) * FINE))  # a gap adds up to two steps at either end
    for lag, histogram in enumerate(pairs):
        earlier = slice(len(times) - lag)
        apart = np.rint(FINE * abs(times[lag:, :, None] - times[earlier, None])).astype(np.int64)
        np.add.at(histogram, apart, weights[lag:, :, None] * weights[earlier, None] / len(apart))
    return pairs


def _predictor(mass: float, roughness: float, pairs: Floats) -> tuple[Floats, float]:
    """The weights of a free mover's latest steps in predicting the next, and the variance left.

    The mass is in steps, and the velocity has unit variance. Tracker noise multiplies the steps'
    spectrum at the highest frequency by `roughness`; a filter lowers it.
    """
    apart = np.arange(len(pairs.T)) / FINE
    variogram = mass * (
        apart + mass * np.expm1(-apart / mass)
    )  # of an integrated Ornstein-Uhlenbeck
    # The spectrum of the noiseless steps at the Nyquist frequency. White noise in the positions
    # adds four times its variance there, and enters only where a sample is paired with itself.
    nyquist_power = 2 * mass * (1 - 2 * mass * np.tanh(0.5 / mass))
    covariances = pairs[:, 0] * (roughness - 1) * nyquist_power / 4 - pairs @ variogram
    with_next = covariances[1:]
    # The Yule-Walker equations.
    weights = solve_toeplitz(covariances[:-1], with_next)
    return weights, covariances[0] - weights @ with_next
