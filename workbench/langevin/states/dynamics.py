"""How the mover steps within a state: the Langevin regression, with independent errors.

A pause has a probability of its own in each state, and takes no part in the regression. Were zero
steps scored by the normal density, a state could gain without bound by shrinking onto them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.fit.crossproducts import gram
from workbench.langevin.states.steps import STILL, Steps

PSEUDO_COUNT = 0.5
SWEEPS = 4  # between the coefficients and the covariance
FINEST_SHARE = 0.02  # the tracker's resolution is at most this quantile of its moves along an axis
FLOOR_RANGE = (1e-6, 0.1)  # of the one-state fit's least variance


@dataclass(frozen=True)
class Dynamics:
    """Each state's regression."""

    beta: Floats  # (state, p)
    covariance: Floats  # (state, d, d)
    pausing: Floats  # the probability that a pause begins

    def errors(self, steps: Steps) -> Floats:
        """Each state's errors, scaled to unit covariance: (state, d, row)."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.covariance))
        contrast = np.column_stack([-self.beta, np.ones(len(self.beta))])
        both = (whiten[..., None] * contrast[:, None, None]).reshape(-1, steps.columns[0].size)
        return (both @ steps.columns.reshape(len(steps), -1).T).reshape(len(whiten), -1, len(steps))

    def log_densities(self, steps: Steps) -> Floats:
        """(state, row)."""
        errors = self.errors(steps)
        logs = np.einsum("kdn,kdn->kn", errors, errors)
        logs += np.linalg.slogdet(2 * np.pi * self.covariance)[1][:, None]
        logs *= -0.5
        if not self.pausing.any():
            return logs
        pausing = self.pausing[:, None]
        return np.where(steps.moving, logs + steps.may_pause * np.log1p(-pausing), np.log(pausing))


@dataclass
class Sums:
    """All that an update needs of the rows, each weighted by the probability of each state."""

    products: Floats  # (state, d, p + 1, d, p + 1), of the moving steps
    moving: Floats
    pauses: Floats
    chances: Floats  # of pausing

    @classmethod
    def empty(cls, states: int, steps: Steps) -> "Sums":
        return cls(np.zeros((states, *steps.columns.shape[1:] * 2)), *np.zeros((3, states)))

    def add(self, steps: Steps, weights: Floats) -> None:
        self.products += [gram(steps.columns, own) for own in weights * steps.moving]
        self.moving += weights @ steps.moving
        self.pauses += weights @ ~steps.moving
        self.chances += weights @ steps.may_pause


@dataclass(frozen=True)
class Anchor:
    """What the one-state fit lends to every state, to keep its estimates finite."""

    beta: Floats
    covariance: Floats
    information: Floats  # about beta, in one average step: the weight of its prior
    floor: float  # the least variance along any direction
    pauses: bool  # whether any step is zero
    memory: int  # how many of the columns are earlier steps
    forgotten: int = 0  # how many of those, from the end, are held at zero

    @classmethod
    def of(cls, steps: Steps, memory: int) -> "Anchor":
        products, rows = pooled_products(steps), int(steps.moving.sum())
        beta, covariance = regress(products, rows)
        information = _normal_equations(products, covariance)[:-1, :-1] / rows
        bounds = np.multiply(FLOOR_RANGE, np.linalg.eigvalsh(covariance)[0])
        floor = float(np.clip(_resolution(steps) ** 2 / 6, *bounds))
        return cls(beta, covariance, information, floor, rows < len(steps), memory)

    def update(self, sums: Sums, covariances: Floats) -> Dynamics:
        """The likeliest dynamics for these sums, sought from these covariances."""
        found = map(self._regress, sums.products, sums.moving, covariances)
        beta, covariance = map(np.array, zip(*found, strict=True))
        pausing = (sums.pauses + PSEUDO_COUNT) / (sums.chances + 2 * PSEUDO_COUNT)
        return Dynamics(beta, covariance, pausing * self.pauses)

    def _regress(self, products: Floats, rows: float, covariance: Floats) -> tuple[Floats, Floats]:
        beta, free = np.zeros_like(self.beta), slice(len(self.beta) - self.forgotten)
        normal = _normal_equations(products, covariance)
        pull = normal[:-1, -1] + self.information @ self.beta
        beta[free] = _solve((normal[:-1, :-1] + self.information)[free, free], pull[free])
        variances, axes = np.linalg.eigh(_scatter(products, beta) / max(rows, 1e-300))
        return beta, (axes * np.maximum(variances, self.floor)) @ axes.T


def pooled_products(
    steps: Steps, columns: Callable[[Steps], Floats] = attrgetter("columns")
) -> Floats:
    """The cross-products of the moving steps' columns, or of others made from each block."""
    return reduce(
        np.add, (gram(columns(own), own.moving.astype(float)) for _, own in steps.blocks())
    )


def regress(products: Floats, rows: float) -> tuple[Floats, Floats]:
    """The likeliest coefficients and covariance; a LinAlgError if the rows do not settle them."""
    covariance = np.eye(len(products))
    for _ in range(SWEEPS):
        normal = _normal_equations(products, covariance)
        if not np.all(normal.diagonal() > 0):
            raise np.linalg.LinAlgError("A column is empty.")
        beta = _solve(normal[:-1, :-1], normal[:-1, -1])
        covariance = _scatter(products, beta) / rows
        if not np.linalg.eigvalsh(covariance)[0] > 1e-12 * products[:, -1, :, -1].trace() / rows:
            raise np.linalg.LinAlgError("Along some direction there is no noise.")
    return beta, covariance


def _normal_equations(products: Floats, covariance: Floats) -> Floats:
    return np.einsum("apbq,ab->pq", products, np.linalg.inv(covariance))


def _scatter(products: Floats, beta: Floats) -> Floats:
    contrast = np.append(-beta, 1.0)
    return np.einsum("apb,p->ab", products @ contrast, contrast)


def _solve(matrix: Floats, vector: Floats) -> Floats:
    scale = np.sqrt(matrix.diagonal())  # powers of position differ by many orders of magnitude
    return np.linalg.solve(matrix / np.outer(scale, scale), vector / scale) / scale


def _resolution(steps: Steps) -> float:
    """The tracker's finest move. Rounding both ends of a step to it adds a sixth of its square."""
    moves = abs(steps.columns[:, :, -1])
    return float(np.quantile(moves[moves > STILL * moves.mean()], FINEST_SHARE))
