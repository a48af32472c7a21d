"""How the mover steps within a state: the Langevin regression, with independent errors.

A pause has a probability of its own in each state, and takes no part in the regression. Were zero
steps scored by the normal density, a state could gain without bound by shrinking onto them.
"""

from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.states.rows import STILL, Rows

PSEUDO_COUNT = 0.5
COLLINEAR = 1e-12
SWEEPS = 4  # between the coefficients and the covariance
FINEST_SHARE = 0.02  # the tracker's resolution is at most this quantile of its moves along an axis
FLOOR_RANGE = (1e-6, 0.1)  # of the one-state fit's least variance


@dataclass(frozen=True)
class Dynamics:
    """Each state's regression."""

    beta: Floats  # (state, p)
    covariance: Floats  # (state, d, d)
    pausing: Floats  # the probability that a pause begins

    def errors(self, rows: Rows) -> Floats:
        """Each state's errors, scaled to unit covariance: (state, d, row)."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.covariance))
        contrast = np.column_stack([-self.beta, np.ones(len(self.beta))])
        both = (whiten[..., None] * contrast[:, None, None]).reshape(-1, rows.values[0].size)
        return (both @ rows.values.reshape(len(rows), -1).T).reshape(len(whiten), -1, len(rows))

    def log_densities(self, rows: Rows) -> Floats:
        """(state, row)."""
        errors = self.errors(rows)
        logs = np.einsum("kdn,kdn->kn", errors, errors)
        logs += np.linalg.slogdet(2 * np.pi * self.covariance)[1][:, None]
        logs *= -0.5
        if not self.pausing.any():
            return logs
        pausing = self.pausing[:, None]
        return np.where(rows.moving, logs + rows.may_pause * np.log1p(-pausing), np.log(pausing))


@dataclass
class Sums:
    """All that an update needs of the rows, each weighted by the probability of each state."""

    products: Floats  # (state, d, p + 1, d, p + 1), of the moving steps
    moving: Floats
    pauses: Floats
    chances: Floats  # of pausing

    @classmethod
    def empty(cls, states: int, rows: Rows) -> "Sums":
        return cls(np.zeros((states, *rows.columns.shape[1:] * 2)), *np.zeros((3, states)))

    @classmethod
    def of(cls, rows: Rows, weights: Floats | None = None) -> "Sums":
        """With these (state, row) weights, or else for a single state."""
        weights = np.ones((1, len(rows))) if weights is None else weights
        sums = cls.empty(len(weights), rows)
        for where, block in rows.blocks():
            sums.add(block, weights[:, where])
        return sums

    def add(self, rows: Rows, weights: Floats) -> None:
        self.products += [_gram(rows.values, own) for own in weights * rows.moving]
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
    def of(cls, rows: Rows, lags: int) -> "Prior":
        products, count = Sums.of(rows).products[0], int(rows.moving.sum())
        beta, covariance = regress(products, count)
        information = _normal_equations(products, covariance)[:-1, :-1] / count
        bounds = np.multiply(FLOOR_RANGE, np.linalg.eigvalsh(covariance)[0])
        floor = float(np.clip(_resolution(rows) ** 2 / 6, *bounds))
        return cls(beta, covariance, information, floor, count < len(rows), lags)

    def update(self, sums: Sums, covariances: Floats) -> Dynamics:
        """The likeliest dynamics for these sums, sought from these covariances."""
        found = map(self._regress, sums.products, sums.moving, covariances)
        beta, covariance = map(np.array, zip(*found, strict=True))
        pausing = (sums.pauses + PSEUDO_COUNT) / (sums.chances + 2 * PSEUDO_COUNT)
        return Dynamics(beta, covariance, pausing * self.pauses)

    def _regress(self, products: Floats, rows: float, covariance: Floats) -> tuple[Floats, Floats]:
        beta, free = np.zeros_like(self.beta), slice(len(self.beta) - self.unused_lags)
        normal = _normal_equations(products, covariance)
        pull = normal[:-1, -1] + self.information @ self.beta
        beta[free] = _solve((normal[:-1, :-1] + self.information)[free, free], pull[free])
        variances, axes = np.linalg.eigh(_scatter(products, beta) / max(rows, 1e-300))
        return beta, (axes * np.maximum(variances, self.floor)) @ axes.T


def regress(products: Floats, rows: float) -> tuple[Floats, Floats]:
    """The likeliest coefficients and covariance; a LinAlgError if the rows do not settle them."""
    covariance, plain = np.eye(len(products)), np.einsum("apaq->pq", products)
    scale = np.sqrt(plain.diagonal())
    if not np.all(scale > 0) or np.linalg.eigvalsh(plain / np.outer(scale, scale))[0] < COLLINEAR:
        raise np.linalg.LinAlgError("A column is empty, or others add up to it.")
    for _ in range(SWEEPS):
        normal = _normal_equations(products, covariance)
        beta = _solve(normal[:-1, :-1], normal[:-1, -1])
        covariance = _scatter(products, beta) / rows
        if not np.linalg.eigvalsh(covariance)[0] > COLLINEAR * plain[-1, -1] / rows:
            raise np.linalg.LinAlgError("Along some direction there is no noise.")
    return beta, covariance


def _gram(values: Floats, weights: Floats) -> Floats:
    flat = values.reshape(len(values), -1) * np.sqrt(weights)[:, None]
    return (flat.T @ flat).reshape(values.shape[1:] * 2)


def _normal_equations(products: Floats, covariance: Floats) -> Floats:
    return np.einsum("apbq,ab->pq", products, np.linalg.inv(covariance))


def _scatter(products: Floats, beta: Floats) -> Floats:
    contrast = np.append(-beta, 1.0)
    return np.einsum("apb,p->ab", products @ contrast, contrast)


def _solve(matrix: Floats, vector: Floats) -> Floats:
    scale = np.sqrt(matrix.diagonal())  # powers of position differ by many orders of magnitude
    return np.linalg.solve(matrix / np.outer(scale, scale), vector / scale) / scale


def _resolution(rows: Rows) -> float:
    """The tracker's finest move. Rounding both ends of a step to it adds a sixth of its square."""
    moves = abs(rows.values[:, :, -1])
    return float(np.quantile(moves[moves > STILL * moves.mean()], FINEST_SHARE))
