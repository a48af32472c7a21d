"""From a state's regression on several earlier steps to one on the last step alone.

Hidden states regress on earlier steps (*lags*), so that their errors are independent. Users want
masses and strengths, which are defined by the *plain* regression, the paper's Eq. 9:

    step[i] = phi step[i-1] + forces + error

`plain_dynamics` finds the plain regression with the same mass, and the same steady step under a
constant force. `fitting` and `intervals` call it. It has two ways:

- `by_mean_delay` takes the mass from the mean delay with which the regression answers a force. It
  needs only the coefficients, but sampling and tracker noise bias it.
- `_by_tracker_model` fits a model of a mass and a noisy tracker to the lags. It is preferred.

The states' own regression is

    step[i] = forces + phi step[i-1] + c1 (step[i-1] - step[i-2]) + c2 (...) + ... + error

`beta` is (state, column), and has its coefficients in that order. The c are those of the lags. A
*row* is one step. `products` are the sums over rows of the product of each two columns, with the
response step[i] as the last column, and are all that a least-squares fit needs.

Time is counted in steps of the even grid. `spacings` are the times between some of the recorded
samples from which that grid was interpolated.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.optimize import minimize

from workbench._support.arrays import Floats
from workbench.langevin.states.dynamics import StateDynamics, cross_products, fit_regression
from workbench.langevin.states.lags import STEPS_EACH, lag_bics
from workbench.langevin.states.rows import LazyColumns, StepRows

TRACKER_LAGS = 6  # the fewest that tell the tracker's noise from the mass
LEAST_INERTIA = 0.1  # keeps the plain regression finite where the earlier steps add up to 1
# The search for the logarithms of `_predictor`'s mass and roughness. Their limits span a mass of
# 0.2 to 1,000 steps, and anything from a strong filter to noise that swamps the steps.
LIMITS = ((-1.5, 7.0), (-3.0, 15.0))
SEARCH = {"initial_simplex": [[1, 0], [2, 0], [1, 2]], "xatol": 0.005, "fatol": 0.05}
TOLERANCE = 0.005  # the deviance in a step by which the tracker model may fall short of free lags
FINE = 1024  # times between samples are told apart to one part in so many of a step
LEAST_GRID = 100  # steps over which the weights of pairs of samples are averaged


class _TrackerFit(NamedTuple):
    """How well one mass and tracker explain a state's steps, and the plain regression they give."""

    deviance: float
    beta: Floats
    covariance: Floats


def plain_dynamics(
    dynamics: StateDynamics, rows: StepRows, probabilities: Floats, spacings: Floats
) -> StateDynamics:
    """Each state's plain regression, given the (state, row) probabilities of rows that are lazy.

    A state with enough steps is converted by the tracker model, if that fits. Any other is
    converted `by_mean_delay`.
    """
    columns = rows.columns
    assert isinstance(columns, LazyColumns)
    width = len(dynamics.beta.T) - columns.lags  # the plain regression's number of columns
    plain = by_mean_delay(dynamics, width)
    if not dynamics.beta[:, width:].any():  # no lags are used, so the regression is plain already
        return plain
    lags = max(columns.lags, TRACKER_LAGS)
    # Only rows that have all their lags count. Just after a gap or a pause, some are unknown.
    weights = probabilities * (columns.usable_lags >= lags)
    products = cross_products(rows.with_lags(lags), weights)
    steps = weights @ rows.moving
    # Each state is lent one average step, so that a force that it never felt is no empty column.
    products += products.sum(axis=0) / steps.sum()
    pairs = _sample_pairs(spacings, lags)
    for k in np.flatnonzero(steps > STEPS_EACH * lags):  # the states with enough steps for each lag
        if found := _by_tracker_model(products[k], steps[k], pairs):
            _, plain.beta[k], plain.covariance[k] = found
    return plain


def by_mean_delay(dynamics: StateDynamics, width: int) -> StateDynamics:
    """The regressions on the first `width` columns that answer slow forces as `dynamics` do.

    In slow movement every change between steps is about the newest one, step[i] - step[i-1]. So
    lags whose coefficients add up to c give, with an inertia of 1 - c,

        inertia (step[i] - step[i-1]) = (phi - 1) step[i-1] + forces + error

    and dividing by the inertia makes that a plain regression.
    """
    plain, lags = np.hsplit(dynamics.beta, [width])
    inertia = np.maximum(1 - lags.sum(axis=1, keepdims=True), LEAST_INERTIA)
    plain = plain / inertia
    plain[:, -1:] += 1 - 1 / inertia  # the new phi is 1 + (phi - 1) / inertia
    return StateDynamics(plain, dynamics.covariance / inertia[:, None] ** 2, dynamics.pausing)


def _by_tracker_model(products: Floats, steps: float, pairs: Floats) -> _TrackerFit | None:
    """The likeliest mass and tracker for one state; None if they do not explain its lags.

    `products` has the (axis, column, axis, column) sums of products of the state's `steps` steps,
    and `pairs` comes from `_sample_pairs`.

    A mass and a *roughness* (the tracker's noise) fix the weights of all the past steps, by
    `_predictor`. Only the forces' coefficients are then left to least squares. The search is for
    the mass and roughness whose regression has the least deviance.
    """
    lags = len(pairs) - 2
    width = products.shape[1]
    forces = width - lags - 2  # the other two columns are the last step and the response

    def fitted(logs: Floats) -> _TrackerFit:
        """The regression whose weights of past steps are those of this log mass and roughness."""
        mass, roughness = np.exp(logs)
        weights, variance = _predictor(mass, roughness, pairs)
        # The forces explain what the past steps s1, s2, ... (latest first) leave of the step. In
        # terms of the columns, with three weights for example, that remainder is
        #     step - (w1 + w2 + w3) s1 + (w2 + w3) (s1 - s2) + w3 (s2 - s3).
        # `basis` is (old column, new column). It keeps the forces, and makes that the response.
        total, *further_back = np.flip(np.flip(weights).cumsum())
        basis = np.eye(width, forces + 1)
        basis[forces:, -1] = -total, *further_back, 1.0
        remaining = np.einsum("apbs,pr->arbs", products @ basis, basis)
        beta, covariance = fit_regression(remaining, steps)
        # A filter too strong to be possible gives no positive variance, and is ruled out.
        deviance = steps * np.linalg.slogdet(covariance).logabsdet if variance > 0 else 1e300

        # In Eq. 9 the mass is (1 + phi) / (2 (1 - phi)) steps, which is solved here for 1 - phi.
        lost = 1 / (mass + 0.5)
        # A constant force gives a steady step of beta / (1 - total) here, and in Eq. 9 of its
        # coefficient / (1 - phi). The two are made equal.
        plain = np.append(beta * lost / (1 - total), 1 - lost)
        # So is the diffusion, the variance that the position gains in a step in the long run. In
        # Eq. 9 it is the errors' covariance / (1 - phi)^2.
        velocity_covariance = covariance / variance  # `variance` is for a velocity of variance 1
        diffusion = velocity_covariance * 2 * mass
        return _TrackerFit(deviance, plain, diffusion * lost**2)

    best = minimize(
        lambda logs: fitted(logs).deviance,
        [1, 0],
        method="Nelder-Mead",
        bounds=LIMITS,
        options=SEARCH,
    )
    # The two parameters must explain the steps about as well as a free weight for each lag.
    # `lag_bics` gives that regression's deviance plus BIC's penalty, for each number of lags.
    with_free_lags = lag_bics(products[None], np.array([steps]), lags).min()
    return fitted(best.x) if best.fun < with_free_lags + TOLERANCE * steps else None


def _sample_pairs(spacings: Floats, lags: int) -> Floats:
    """How the covariance of two steps of the grid is made of pairs of recorded samples.

    A step is a weighted sum of four samples: the two around each of its ends. So the covariance of
    two steps is a weighted sum over 16 pairs of samples. Element [k, t] of the result is the mean
    weight of the pairs that lie t / `FINE` apart in time, for steps that lie k apart.
    """
    # A specimen of the recording's clock, with the spacings repeated if they are too few.
    clock = np.cumsum(np.resize(spacings, max(spacings.size, int(LEAST_GRID / spacings.mean()))))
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

    The mass is in steps, and the velocity is an Ornstein-Uhlenbeck process of unit variance.
    Tracker noise multiplies the steps' spectrum at the highest frequency by `roughness`, which is
    under 1 for a filter. `pairs` comes from `_sample_pairs`.
    """
    apart = np.arange(len(pairs.T)) / FINE
    # Half the mean squared displacement over each time (Fürth's formula).
    variogram = mass * (apart + mass * np.expm1(-apart / mass))
    # The spectrum of the noiseless steps at the Nyquist frequency. White noise in the positions
    # adds four times its variance there, and enters only where a sample is paired with itself.
    nyquist_power = 2 * mass * (1 - 2 * mass * np.tanh(0.5 / mass))
    tracker_variance = (roughness - 1) * nyquist_power / 4
    # The covariance of two steps at each lag. The weights of a step's samples add up to zero, so
    # the movement's part is minus the weighted sum of the variogram over the pairs of samples.
    covariances = pairs[:, 0] * tracker_variance - pairs @ variogram
    with_next = covariances[1:]
    weights = solve_toeplitz(covariances[:-1], with_next)  # the Yule-Walker equations
    return weights, covariances[0] - weights @ with_next
