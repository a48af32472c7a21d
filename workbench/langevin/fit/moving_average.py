"""Errors that are a moving average in time: whitening them, and finding their coefficients.

The coefficients are searched as `u`, the inverse tanh of their partial autocorrelations. That
covers just the invertible ones, and spreads out those near a unit root, where tracker noise puts
them.

With momentum, a stretch's opening step shares its noise with the first two rows' errors. Ignoring
that biases the mass badly where samples are often missed, so the errors are taken given that step.
A third `u` is the inverse tanh of the momentum that the movement had before it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Generic, TypeVar

import numpy as np
from scipy.linalg import cholesky_banded

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.design import Rows

Found = TypeVar("Found")

LIMIT = 6.0
NUDGE = 3e-3
SETTLED = 2**14  # rows after which the Cholesky factor no longer changes
MAX_STEPS = 30
TOLERANCE = 0.02  # of the deviance
LEAST_CURVATURE = 0.5
OPENING_SD = 0.2


def coefficients(u: Floats) -> Floats:
    """theta1 and theta2 of e[i] = z[i] + theta1 z[i-1] + theta2 z[i-2]."""
    first, second = np.tanh(np.append(u, [0.0, 0.0])[:2])
    return np.array([first * (1 + second), second])


class Whitener:
    """Makes moving-average errors independent, for blocks of rows given in order."""

    def __init__(self, u: Floats, longest: int) -> None:
        one, two = coefficients(u)
        n = min(max(longest, 3), SETTLED)
        bands = np.tile([[1 + one**2 + two**2], [one * (1 + two)], [two]], n)
        shared, variance = _opening(u)
        bands[0, :2] -= shared**2 / variance
        bands[1, 0] -= shared.prod() / variance
        bands = cholesky_banded(bands, lower=True, check_finite=False)
        self._factor = np.zeros((n, 4))
        self._factor[:, 0], self._factor[:2, 3] = 1 / bands[0], shared / variance
        self._factor[1:, 1], self._factor[2:, 2] = bands[1, :-1], bands[2, :-2]
        self._log_variances = 2 * np.log(bands[0])
        self._idle = not len(u)
        self._carried: Floats | float = 0.0

    def __call__(self, rows: Rows, out: Floats | None = None) -> Floats:
        """The whitened columns, the last being the response. `out` has room for two more rows."""
        if self._idle:
            return rows.columns
        from workbench.langevin.fit._kernels import forward_substitute

        flat = np.ascontiguousarray(rows.columns).reshape(len(rows.age), -1)
        if out is None:
            out = np.empty((len(flat) + 2, flat.shape[1]))
        out[:2] = self._carried
        forward_substitute(flat, rows.age, rows.openings, self._factor, out)
        self._carried = out[-2:].copy()
        return out[2:].reshape(rows.columns.shape)

    def log_variances(self, age: Ints) -> Floats:
        """By how much each row's innovation varies more than a settled one's."""
        return self._log_variances.take(age, mode="clip")


def _opening(u: Floats) -> tuple[Floats, float]:
    """The opening step's covariances with the first two errors, and its variance."""
    if len(u) < 3:
        return np.zeros(2), 1.0
    (one, two), phi = coefficients(u), np.tanh(u[2])
    second = phi + one  # the step's weights on earlier innovations are 1, this, and then a series
    variance = 1 + second**2 + (phi * second + two) ** 2 / (1 - phi**2)
    return np.array([one + two * second, two]), variance


def steady_opening(u: Floats, beta: Floats) -> Floats:
    """`u` with the momentum before a stretch set to that within it, which is the last of `beta`."""
    if len(u) < 3:
        return u
    phi = beta[-1]  # its inverse tanh, made finite at 1 and beyond
    return np.append(u[:2], np.log(np.hypot(1 + phi, 0.01) / np.hypot(1 - phi, 0.01)) / 2)


def opening_penalty(u: Floats, beta: Floats) -> float:
    """A prior near `steady_opening`: a low momentum can mimic a high one in the opening steps."""
    return float(np.sum((u - steady_opening(u, beta)) ** 2)) / OPENING_SD**2


@dataclass(frozen=True)
class Optimum(Generic[Found]):
    """Where a search ended, with what the last `stencil`, taken next to it, showed."""

    u: Floats
    covariance: Floats
    found: Found
    converged: bool


def stencil(u: Floats) -> list[Floats]:
    """The centre, a nudge up each axis, a nudge down each, and one up each pair of axes."""
    nudges = NUDGE * np.eye(len(u))
    return [u, *(u + nudges), *(u - nudges), *(u + a + b for a, b in combinations(nudges, 2))]


def slopes(values: Floats, n: int) -> Floats:
    """The derivatives, one in each row, of what was evaluated on a `stencil` of n axes."""
    return (values[1 : n + 1] - values[n + 1 : 2 * n + 1]) / (2 * NUDGE)


def descend(
    evaluate: Callable[[list[Floats]], tuple[Floats, Found]], start: Floats
) -> Optimum[Found]:
    """Newton's method on a deviance that `evaluate` gives for a whole stencil at once.

    Each call is a pass over the study, perhaps from disk, so the calls are kept few.
    """
    u, radius = start, 1.0
    deviances, found = evaluate(stencil(u))
    for _ in range(MAX_STEPS):
        gradient, inverse = slopes(deviances, len(u)), _inverse_curvature(deviances, len(u))
        step = _newton_step(u, gradient, inverse)
        if -gradient @ step / 2 < TOLERANCE or radius < NUDGE / 100:
            return Optimum(u + step * (radius >= abs(step).max()), 2 * inverse, found, True)
        step *= min(1.0, radius / np.linalg.norm(step))
        tried, there = evaluate(stencil(u + step))
        if tried[0] < deviances[0]:
            u, deviances, found, radius = u + step, tried, there, min(2 * radius, 1.0)
        else:
            radius = float(np.linalg.norm(step)) / 4
    return Optimum(u, 2 * inverse, found, False)


def _newton_step(u: Floats, gradient: Floats, inverse: Floats) -> Floats:
    free = (abs(u) < LIMIT) | (u * gradient > 0)
    step = np.zeros(len(u))
    step[free] = -np.linalg.solve(np.linalg.inv(inverse)[np.ix_(free, free)], gradient[free])
    return np.clip(u + step, -LIMIT, LIMIT) - u


def _inverse_curvature(values: Floats, n: int) -> Floats:
    """The inverse Hessian, made positive definite."""
    up, down = values[1 : n + 1] - values[0], values[n + 1 : 2 * n + 1] - values[0]
    hessian = np.diag(up + down)
    for (a, b), both in zip(combinations(range(n), 2), values[2 * n + 1 :], strict=True):
        hessian[a, b] = hessian[b, a] = both - values[0] - up[a] - up[b]
    curvatures, axes = np.linalg.eigh(hessian / NUDGE**2)
    return (axes / np.maximum(abs(curvatures), LEAST_CURVATURE)) @ axes.T
