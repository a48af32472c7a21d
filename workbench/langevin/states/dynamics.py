"""How the mover steps within a state: the paper's regression, with independent errors.

A pause has a probability of its own in each state, and takes no part in the regression. Were zero
steps scored by the normal density, a state could gain without bound by shrinking onto them.

Sums of products are (axis, column, axis, column), and their last column is the step itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from workbench._support.arrays import Floats
from workbench.langevin.states.rows import STILL, Rows

PSEUDO_COUNT = 0.5  # Jeffreys's prior on the chance of a pause
COLLINEAR = 1e-12  # an eigenvalue under this, on a scale of 1, is rounding error
SWEEPS = 4  # between the coefficients and the covariance, which hardly affect each other
FINEST_SHARE = 0.02  # the tracker's resolution is at most this quantile of its moves along an axis
FLOOR_RANGE = (1e-6, 0.1)  # of the one-state fit's least variance


@dataclass(frozen=True)
class Dynamics:
    """Each state's regression."""

    beta: Floats  # (state, column)
    covariance: Floats  # (state, axis, axis)
    pausing: Floats  # the probability that a pause begins

    def errors(self, rows: Rows) -> Floats:
        """Each state's errors, scaled to unit covariance: (state, axis, row)."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.covariance))
        contrast = np.insert(-self.beta, self.beta.shape[1], 1.0, axis=1)
        values = rows.values.reshape(-1, len(rows))
        both = np.einsum("kab,kp->kabp", whiten, contrast).reshape(-1, len(values))
        return (both @ values).reshape(len(whiten), -1, len(rows))

    def log_densities(self, rows: Rows) -> Floats:
        """(state, row)."""
        errors = self.errors(rows)
        logs = np.einsum("kan,kan->kn", errors, errors)
        logs += np.linalg.slogdet(2 * np.pi * self.covariance).logabsdet[:, None]
        logs *= -0.5
        if not self.pausing.any():
            return logs
        pausing = self.pausing[:, None]
        return np.where(rows.moving, logs + rows.may_pause * np.log1p(-pausing), np.log(pausing))


@dataclass
class Sums:
    """All that an update needs of the rows, each weighted by the probability of each state."""

    products: Floats  # of the moving steps, for each state
    moving: Floats
    pauses: Floats
    chances: Floats  # of pausing

    @classmethod
    def empty(cls, states: int, rows: Rows) -> "Sums":
        return cls(np.zeros((states, *rows.row_shape, *rows.row_shape)), *np.zeros((3, states)))

    @classmethod
    def of(cls, rows: Rows, weights: Floats | None = None) -> "Sums":
        """With these (state, row) weights, or else for a single state."""
        weights = np.ones((1, len(rows))) if weights is None else weights
        sums = cls.empty(len(weights), rows)
        for where, block in rows.blocks():
            sums.add(block, weights[:, where])
        return sums

    def add(self, rows: Rows, weights: Floats) -> None:
        values = rows.values.reshape(-1, len(rows))
        for products, root in zip(self.products, np.sqrt(weights * rows.moving), strict=True):
            weighted = values * root
            products += (weighted @ weighted.T).reshape(products.shape)
        self.moving += weights @ rows.moving
        self.pauses += weights @ ~rows.moving
        self.chances += weights @ rows.may_pause


@dataclass(frozen=True)
class Prior:
    """What the one-state fit lends to every state, to keep its estimates finite."""

    beta: Floats
    covariance: Floats
    information: Floats  # about beta, in one average step: the weight of its prior
    floor: float  # the least variance along any direction
    pauses: bool  # whether any step is zero
    lags: int  # how many of the columns are earlier steps
    unused_lags: int = 0  # how many of those, from the end, are held at zero

    @classmethod
    def of(cls, rows: Rows, sums: Sums, lags: int) -> "Prior":
        """From the rows' sums for a single state."""
        (products,) = sums.products
        (steps,) = sums.moving
        beta, covariance = regress(products, steps)
        information, _ = _normal_equations(products, covariance)
        bounds = np.multiply(FLOOR_RANGE, np.linalg.eigvalsh(covariance).min())
        floor = np.clip(_rounding_variance(rows), *bounds)
        return cls(beta, covariance, information / steps, floor, not rows.moving.all(), lags)

    def update(self, sums: Sums, covariances: Floats) -> Dynamics:
        """The likeliest dynamics for these sums, sought from these covariances."""
        found = map(self._regress, sums.products, sums.moving, covariances)
        beta, covariance = map(np.array, zip(*found, strict=True))
        pausing = (sums.pauses + PSEUDO_COUNT) / (sums.chances + 2 * PSEUDO_COUNT)
        return Dynamics(beta, covariance, pausing * self.pauses)

    def _regress(self, products: Floats, rows: float, covariance: Floats) -> tuple[Floats, Floats]:
        information, pull = _normal_equations(products, covariance)
        information += self.information
        pull += self.information @ self.beta
        free = slice(len(self.beta) - self.unused_lags)
        beta = np.zeros_like(self.beta)
        beta[free] = _solve(information[free, free], pull[free])
        variances, axes = np.linalg.eigh(_scatter(products, beta) / max(rows, 1e-300))
        return beta, (axes * np.maximum(variances, self.floor)) @ axes.T


def regress(products: Floats, rows: float) -> tuple[Floats, Floats]:
    """The likeliest coefficients and covariance; a LinAlgError if the rows do not settle them."""
    pooled = np.einsum("apaq->pq", products)
    scale = np.sqrt(pooled.diagonal())
    if not scale.all() or np.linalg.eigvalsh(pooled / np.outer(scale, scale)).min() < COLLINEAR:
        raise np.linalg.LinAlgError("A column is empty, or others add up to it.")
    covariance = np.eye(len(products))
    for _ in range(SWEEPS):
        beta = _solve(*_normal_equations(products, covariance))
        covariance = _scatter(products, beta) / rows
        if not np.linalg.eigvalsh(covariance).min() > COLLINEAR * pooled[-1, -1] / rows:
            raise np.linalg.LinAlgError("Along some direction there is no noise.")
    return beta, covariance


def _normal_equations(products: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """X'WX and X'Wy, where W is the inverse of the covariance between the axes."""
    weighted = np.einsum("apbq,ab->pq", products, np.linalg.inv(covariance))
    return weighted[:-1, :-1], weighted[:-1, -1]


def _scatter(products: Floats, beta: Floats) -> Floats:
    """The errors' sums of products between the axes."""
    contrast = np.append(-beta, 1.0)
    return np.einsum("apb,p->ab", products @ contrast, contrast)


def _solve(matrix: Floats, vector: Floats) -> Floats:
    """By Cholesky's method, to which it is nothing that powers of position differ in size."""
    return cho_solve(cho_factor(matrix, check_finite=False), vector, check_finite=False)


def _rounding_variance(rows: Rows) -> float:
    """Rounding both ends of a step to the tracker's finest move adds a sixth of its square."""
    moves = abs(rows.values[:, -1])
    return np.quantile(moves[moves > STILL * moves.mean()], FINEST_SHARE) ** 2 / 6
