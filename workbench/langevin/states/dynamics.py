"""How the mover steps within a hidden state, and how `em` estimates that.

Each state is a linear regression. A *row* is one step of the mover, or a whole pause. On each axis
it has these *columns*, in order:

    forces       one for each strength of the potential, at the step's start
    last step    step[i-1], in a fit with momentum
    lags         step[i-1] - step[i-2], step[i-2] - step[i-3], ..., to keep the errors independent
    response     step[i]

The axes share the coefficients, `beta`. The errors are normal and independent in time, with a
covariance between the axes. So a fit is generalised least squares.

A pause (a run of zero steps) has a probability of its own in each state, and takes no part in the
regression. Were zero steps scored by the normal density, a state could gain without bound by
shrinking onto them. `rows.moving` is False for a pause. `rows.may_pause` is False for the row just
after one, which is certain to move and so says nothing about the probability.

Two kinds of array recur. `weights` are (state, row): each state's probability at each row.
`products` are the weighted sums, over the moving rows, of the product of each two values in a row.
They are (axis, column, axis, column) for one state. In an einsum, k is a state, a and b are axes,
p and q are columns, and n is a row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from workbench._support.arrays import Floats
from workbench.langevin.states.rows import STILL, StepRows

PSEUDO_COUNT = 0.5  # Jeffreys's prior on the chance of a pause
COLLINEAR = 1e-12  # an eigenvalue under this, on a scale of 1, is rounding error
SWEEPS = 4  # between the coefficients and the covariance, which hardly affect each other
FINEST_SHARE = 0.02  # the tracker's resolution is at most this quantile of its moves along an axis
# The floor under a state's variance stays between these shares of the one-state fit's least
# variance. So it is never zero, and a quiet state always has room above it.
FLOOR_RANGE = (1e-6, 0.1)


@dataclass(frozen=True)
class StateDynamics:
    """Each state's regression, and its chance of pausing."""

    beta: Floats  # (state, column), without the response's column
    covariance: Floats  # (state, axis, axis), of the errors
    pausing: Floats  # (state,): the probability that a pause begins; all 0 if the data have none

    @cached_property
    def _to_errors(self) -> Floats:
        """The linear map from a row's flattened values to its `errors`, for each state.

        For a row's (axis, column) values V, the errors on the axes are V @ contrast, and
        whiten @ V @ contrast has unit covariance. That equals kron(whiten, contrast) @ V.ravel(),
        so one matrix product does both steps. The shape is (state, axis, axes * columns).
        """
        whitens = np.linalg.inv(np.linalg.cholesky(self.covariance))
        of_states = zip(whitens, self.beta, strict=True)
        return np.array([np.kron(whiten, _contrast(beta)) for whiten, beta in of_states])

    def errors(self, values: Floats) -> Floats:
        """The (state, axis, row) errors of (axis, column, row) values, with unit covariance."""
        return self._to_errors @ values.reshape(-1, values.shape[-1])

    def log_densities(self, rows: StepRows) -> Floats:
        """The (state, row) log density of each step, or log probability of each pause."""
        logs = np.empty((len(self.beta), len(rows)))
        for where, values in rows.blocks():
            errors = self.errors(values)
            logs[:, where] = np.einsum("kan,kan->kn", errors, errors)
        logs += np.linalg.slogdet(2 * np.pi * self.covariance).logabsdet[:, None]
        logs *= -0.5
        if self.pausing.any():
            # A step that could have been a pause has the further factor 1 - pausing. A pause has
            # the probability `pausing`, in place of any density.
            pausing = self.pausing[:, None]
            np.add(logs, np.log1p(-pausing), out=logs, where=rows.may_pause)
            np.copyto(logs, np.log(pausing), where=~rows.moving)
        return logs


@dataclass(frozen=True)
class Prior:
    """What the one-state fit lends to every state, to keep the state's estimates finite.

    A state's coefficients are drawn towards the one-state fit's, with the weight of one step.
    """

    beta: Floats  # (column,), of the one-state fit
    covariance: Floats  # (axis, axis), of its errors
    information: Floats  # (column, column): X'WX of one average step, the prior's precision
    floor: float  # the least variance that a state may have along any direction
    pauses: bool  # whether any step is zero
    lags: int  # how many of the columns are lags
    # How many of the oldest lags have their coefficients held at zero. Several states often need
    # fewer lags than one state did, and this drops them without making the rows again.
    unused_lags: int = 0

    @classmethod
    def of(cls, rows: StepRows, products: Floats, lags: int) -> "Prior":
        """The prior for these rows, whose `pooled_products` are given."""
        steps = rows.moving.sum()
        beta, covariance = fit_regression(products, steps)
        information, _ = _normal_equations(products, covariance)
        bounds = np.multiply(FLOOR_RANGE, np.linalg.eigvalsh(covariance).min())
        floor = np.clip(_rounding_variance(rows), *bounds)
        pauses = not rows.moving.all()
        return cls(beta, covariance, information / steps, floor, pauses, lags)

    def update(
        self, rows: StepRows, weights: Floats, products: Floats, covariances: Floats
    ) -> StateDynamics:
        """EM's new dynamics, from each state's weights, products and present covariance."""
        steps = weights @ rows.moving  # each state's expected number
        found = map(self._regression, products, steps, covariances)
        beta, covariance = map(np.array, zip(*found, strict=True))
        pauses = weights @ ~rows.moving + PSEUDO_COUNT
        chances = weights @ rows.may_pause + 2 * PSEUDO_COUNT
        pausing = pauses / chances if self.pauses else np.zeros_like(pauses)
        return StateDynamics(beta, covariance, pausing)

    def _regression(
        self, products: Floats, steps: float, covariance: Floats
    ) -> tuple[Floats, Floats]:
        """One state's coefficients given its covariance, and then its covariance given those."""
        information, target = _normal_equations(products, covariance)
        information += self.information
        target += self.information @ self.beta
        free = slice(0, self.beta.size - self.unused_lags)
        beta = np.zeros_like(self.beta)
        beta[free] = _solve(information[free, free], target[free])
        # The errors' covariance, with each eigenvalue raised to the floor.
        variances, directions = np.linalg.eigh(_scatter(products, beta) / max(steps, 1e-300))
        return beta, (directions * np.maximum(variances, self.floor)) @ directions.T


def cross_products(rows: StepRows, weights: Floats) -> Floats:
    """Each state's products: (state, axis, column, axis, column)."""
    products = np.zeros((len(weights), *rows.row_shape, *rows.row_shape))
    for where, values in rows.blocks():
        roots = np.sqrt(weights[:, where] * rows.moving[where])
        for total, root in zip(products, roots, strict=True):
            weighted = values * root
            total += np.tensordot(weighted, weighted, (2, 2))
    return products


def pooled_products(rows: StepRows) -> Floats:
    """The products of a single state that has all the rows: (axis, column, axis, column)."""
    return cross_products(rows, rows.moving[None].astype(float))[0]


def fit_regression(products: Floats, steps: float) -> tuple[Floats, Floats]:
    """The likeliest coefficients and covariance, from the products of so many steps.

    There is no prior. Raises a LinAlgError if the steps do not determine the estimates.
    """
    over_axes = np.einsum("apaq->pq", products)
    scale = np.sqrt(over_axes.diagonal())
    if not scale.all() or np.linalg.eigvalsh(over_axes / np.outer(scale, scale)).min() < COLLINEAR:
        raise np.linalg.LinAlgError("A column is empty, or others add up to it.")
    covariance = np.eye(len(products))
    for _ in range(SWEEPS):
        beta = _solve(*_normal_equations(products, covariance))
        covariance = _scatter(products, beta) / steps
        if not np.linalg.eigvalsh(covariance).min() > COLLINEAR * over_axes[-1, -1] / steps:
            raise np.linalg.LinAlgError("Along some direction there is no noise.")
    return beta, covariance


def _contrast(beta: Floats) -> Floats:
    """The weight of each column in the error, which is the step less its prediction."""
    return np.append(-beta, 1.0)


def _normal_equations(products: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """X'WX and X'Wy, where W is the inverse of the covariance between the axes."""
    weighted = np.einsum("apbq,ab->pq", products, np.linalg.inv(covariance))
    return weighted[:-1, :-1], weighted[:-1, -1]


def _scatter(products: Floats, beta: Floats) -> Floats:
    """The (axis, axis) sums of products of the errors that these coefficients leave."""
    contrast = _contrast(beta)
    return np.einsum("apb,p->ab", products @ contrast, contrast)


def _solve(matrix: Floats, vector: Floats) -> Floats:
    """Solve normal equations by Cholesky's method, which the columns' scales do not affect."""
    return cho_solve(cho_factor(matrix, check_finite=False), vector, check_finite=False)


def _rounding_variance(rows: StepRows) -> float:
    """The variance that rounding to the tracker's resolution q adds to a step along one axis.

    Each end of the step has a uniform error of variance q^2 / 12, so the step has q^2 / 6.
    """
    moves = abs(rows.values[:, -1])  # (axis, row): the response
    # The smallest moves that are not zero (`STILL` allows for rounding) are one unit of resolution.
    resolution = np.quantile(moves[moves > STILL * moves.mean()], FINEST_SHARE)
    return resolution**2 / 6
