"""A linear mixed model, solved from cross-products.

Each coefficient multiplies a column by a covariate. Some are random, at two nested levels: cells,
within units. Eliminating the cells' coefficients and then the units' leaves W'V^-1 W for
W = [X y], from which the likelihood follows. Variances are ratios to the residual one.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear, minimize
from scipy.sparse import csr_array

from workbench._support.arrays import Floats
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, sum_by
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.mixed.structure import Coefficients, Structure

LEVEL_ENOUGH = 0.1  # a slope of the deviance, where the standard errors are near 1
CACHED = 50_000  # numbers in a block of cells, so that it stays in the processor's cache


@dataclass
class MixedModel:
    """The likelihood of one set of cross-products.

    With a number of `observations` the residual variance is profiled out. Without, it is 1, and
    the products are those of a deviance.
    """

    products: CrossProducts
    structure: Structure
    observations: int | None = None
    ridge: Floats | float = 0.0  # a precision about zero, for each fixed coefficient
    pinned: dict[int, float] = field(default_factory=dict)  # fixed coefficients held at a value

    def solve(self, variances: Floats, reml: bool) -> "Solution":
        return Solution(self, variances, reml)

    @cached_property
    def sampling_variances(self) -> Floats:
        """Those at which a random coefficient varies as much as its own estimate would."""
        structure, squares = self.structure, np.einsum("gpp->gp", self.products.groups)

        def totals(own: Coefficients) -> Floats:
            return (squares[:, own.column] * structure.covariates[:, own.covariate] ** 2).sum(
                axis=0
            )

        units, cells = structure.cell_unit[-1] + 1, len(structure.cell_unit)
        each = totals(structure.fixed)[: structure.penalised], totals(structure.of_units) / units
        information = structure.by_variance(*each, totals(structure.of_cells) / cells)
        return self._counts(1, 1) / np.maximum(information, 1e-300)

    @cached_property
    def unit_sums(self) -> csr_array:
        """From a number for each (cell, column), to each unit's sum for each column of W."""
        structure, columns = self.structure, self.products.groups.shape[1]
        column = np.append(structure.fixed.column, columns - 1)
        weights = structure.covariates[:, np.append(structure.fixed.covariate, 0)]
        cell, p = np.nonzero(weights := weights[structure.cell_group])
        at = structure.cell_unit[cell] * len(column) + p, cell * columns + column[p]
        shape = len(structure.firsts) * len(column), len(weights) * columns
        return csr_array((weights[cell, p], at), shape)

    def optimise(
        self, reml: bool, start: Floats | None, tolerance: float
    ) -> tuple["Solution", bool]:
        """The solution at the likeliest variances, and whether the search converged."""
        structure, floor = self.structure, self.sampling_variances
        last = self.solve(floor if start is None else start, reml)
        if not structure.n_variances:
            return last, True
        weights = np.sqrt(self._counts(structure.cell_unit[-1] + 1, len(structure.cell_unit)))
        penalised = np.isin(np.arange(len(floor)), structure.fixed.variance)
        weights[penalised] = 2.0
        low, high, base = 1e-4 * penalised, 30 * weights, last.deviance

        def objective(x: Floats) -> tuple[float, Floats]:  # in which the deviance is nearly round
            nonlocal last
            if not np.allclose(variances := floor * np.expm1(x / weights), last.variances, 1e-9, 0):
                last = self.solve(variances, reml)
            return last.deviance - base, last.gradient() * (variances + floor) / weights

        x = np.clip(np.log1p(last.variances / floor) * weights, low, high)
        options = {"ftol": 1e-12, "gtol": tolerance, "maxiter": 200, "maxcor": 20}
        found = minimize(objective, x, jac=True, bounds=np.transpose([low, high]), options=options)
        remaining = found.x - np.clip(found.x - objective(found.x)[1], low, high)
        return last, bool(abs(remaining).max() < max(LEVEL_ENOUGH, 2 * tolerance))

    def _counts(self, units: int, cells: int) -> Floats:
        """How many coefficients share each variance, with so many units and cells."""
        structure = self.structure
        each = np.full(len(structure.of_units), units), np.full(len(structure.of_cells), cells)
        return structure.by_variance(np.ones(structure.penalised), *each)


class Solution:
    """The coefficients and the deviance at given variances."""

    def __init__(self, model: MixedModel, variances: Floats, reml: bool) -> None:
        self.model, self.variances, self.reml = model, variances, reml
        structure = self.structure = model.structure
        groups, cell_log_det = self._eliminate_cells(model.products)
        self._column = np.append(structure.fixed.column, groups.shape[1] - 1)
        self._covariate = np.append(structure.fixed.covariate, 0)
        weights = structure.covariates[:, self._covariate]
        spread_out = np.tensordot(
            structure.covariates.T, groups[:, :, self._column] * weights[:, None], 1
        )
        ww = spread_out[self._covariate, self._column]
        unit_log_det = self._eliminate_units(ww)

        size, k = len(structure.fixed), structure.penalised
        prior = variances[structure.fixed.variance[:k]]
        ww[np.arange(size), np.arange(size)] += model.ridge
        ww[np.arange(k), np.arange(k)] += 1 / prior
        self.beta, free = np.zeros(size), np.delete(np.arange(size), list(model.pinned))
        self.beta[list(model.pinned)] = list(model.pinned.values())
        self._free, self._factor = free, np.linalg.cholesky(ww[np.ix_(free, free)])
        left = solve_triangular(
            self._factor, ww[free] @ self._contrast, lower=True, check_finite=False
        )
        self.beta[free] = solve_triangular(self._factor.T, left, check_finite=False)
        self.information = ww.diagonal()[:-1]

        self._integrated = len(free) if reml else k
        self.deviance = float(cell_log_det + unit_log_det + np.log(prior).sum())
        self.deviance += 2 * np.log(self._factor.diagonal()[: self._integrated]).sum()
        squares, self.residual = self._contrast @ ww @ self._contrast, 1.0
        if model.observations is not None:
            dof = model.observations - (self._integrated - k)
            self.residual = squares / dof
            squares = dof * (1 + np.log(2 * np.pi * self.residual))
        self.deviance += squares

    def _eliminate_cells(self, products: CrossProducts) -> tuple[Floats, float]:
        structure, self._rows = self.structure, products.cells
        if not len(own := structure.of_cells):
            return products.groups, 0.0
        zw = self._rows[:, np.searchsorted(products.random, own.column)]
        gain, log_det = _gain(zw[:, :, own.column], self.variances[own.variance])
        pull = gain @ zw
        self._rows = self._rows - self._rows[:, :, own.column] @ pull
        explained = sum_by(structure.cell_group, zw.mT @ pull, len(products.groups))
        return products.groups - explained, log_det

    def _eliminate_units(self, ww: Floats) -> float:
        """`ww` changes in place."""
        structure, own, firsts = self.structure, self.structure.of_units, self.structure.firsts
        self._unit_weights = structure.covariates[:, own.covariate][structure.cell_group]
        rows = self._rows[:, np.searchsorted(structure.random, own.column)]
        rows = rows * self._unit_weights[:, :, None]
        zw = self.model.unit_sums @ rows.mT.reshape(len(rows) * rows.shape[2], len(own))
        zw = zw.reshape(len(firsts), len(ww), len(own)).mT.copy()
        zz = np.add.reduceat(rows[:, :, own.column] * self._unit_weights[:, None], firsts)
        self._unit_gain, log_det = _gain(zz, self.variances[own.variance])
        self._pull = self._unit_gain @ zw
        ww -= zw.reshape(-1, len(ww)).T @ self._pull.reshape(-1, len(ww))
        self._unit_zw, self._unit_zz = zw - zz @ self._pull, zz - zz @ self._unit_gain @ zz
        return log_det

    @property
    def _contrast(self) -> Floats:
        return np.append(-self.beta, 1.0)

    def _root(self, count: int) -> Floats:
        """R, with R R' the inverse of X'V^-1 X for the first free coefficients, and a row for y."""
        root = np.zeros((len(self._column), count))
        inverse = solve_triangular(
            self._factor[:count, :count], np.eye(count), lower=True, check_finite=False
        )
        root[self._free[:count]] = inverse.T
        return root

    def standard_errors(self) -> Floats:
        """Those of the fixed coefficients, at a residual variance of 1; 0 where one is pinned."""
        return np.linalg.norm(self._root(len(self._free))[:-1], axis=1)

    def bounds_reached(self, low: Floats, high: Floats) -> dict[int, float]:
        """The coefficients that lie on a bound in the likeliest solution within these bounds."""
        if np.all((low <= self.beta) & (self.beta <= high)):
            return {}
        own = np.intersect1d(np.flatnonzero(np.isfinite(low)), self._free)
        root = self._root(len(self._free))[own]
        se = np.linalg.norm(root, axis=1)
        weights = np.linalg.inv(np.linalg.qr(root.T / se, mode="r")).T
        limits = tuple((bound[own] - self.beta[own]) / se for bound in (low, high))
        sides = lsq_linear(weights, np.zeros(len(own)), limits, method="bvls").active_mask
        return {
            int(k): (high if side > 0 else low)[k]
            for k, side in zip(own, sides, strict=True)
            if side
        }

    def _in_columns(self, combinations: Floats) -> Floats:
        """Combinations of the fixed coefficients' columns, as each group's own columns."""
        covariates = self.structure.covariates
        spread_out = np.zeros((covariates.shape[1], self._rows.shape[2], combinations.shape[1]))
        spread_out[self._covariate, self._column] = combinations
        return np.tensordot(covariates, spread_out, 1)

    @cached_property
    def _cell_rows(self) -> tuple[Floats, Floats]:
        """z'W for the cells' coefficients, and their products with their unit's."""
        structure = self.structure
        rows = self._rows[:, np.searchsorted(structure.random, structure.of_cells.column)]
        return rows, rows[:, :, structure.of_units.column] * self._unit_weights[:, None]

    def loadings(self, combinations: Floats) -> tuple[Floats, Floats]:
        """z'V^-1 W times (P + 1, k) combinations, for the units' z and for the cells'."""
        rows, shared = self._cell_rows
        structure, of_cells = self.structure, np.empty((*rows.shape[:2], combinations.shape[1]))
        if of_cells.size:
            own, pulled = self._in_columns(combinations), self._pull @ combinations
            step = max(CACHED // own[0].size, 1)
            for at in (slice(k, k + step) for k in range(0, len(rows), step)):
                np.matmul(rows[at], own[structure.cell_group[at]], out=of_cells[at])
                of_cells[at] -= shared[at] @ pulled[structure.cell_unit[at]]
        return self._unit_zw @ combinations, of_cells

    def scores(self) -> tuple[Floats, Floats]:
        """z'V^-1 times the residuals: (unit, coefficient) and (cell, coefficient)."""
        of_units, of_cells = self.loadings(self._contrast[:, None])
        return of_units[:, :, 0], of_cells[:, :, 0]

    def traces(self) -> Floats:
        """The slopes, by the variances, of the deviance's log-determinants."""
        structure, root, (rows, shared) = (
            self.structure,
            self._root(self._integrated),
            self._cell_rows,
        )
        of_units = np.einsum("uqq->q", self._unit_zz)
        of_cells = np.einsum("cqq->q", rows[:, :, structure.of_cells.column])
        of_cells = of_cells - ((shared @ self._unit_gain[structure.cell_unit]) * shared).sum(
            axis=(0, 2)
        )
        explained = [np.einsum("nqk,nqk->q", own, own) for own in self.loadings(root)]
        prior = self.variances[structure.fixed.variance[: structure.penalised]]
        fixed = (1 - (root[: len(prior)] ** 2).sum(axis=1) / prior) / prior
        return structure.by_variance(fixed, of_units - explained[0], of_cells - explained[1])

    def gradient(self) -> Floats:
        """The slopes of the deviance by the variances."""
        k = self.structure.penalised
        fixed = (self.beta[:k] / self.variances[self.structure.fixed.variance[:k]]) ** 2
        squares = self.structure.by_variance(
            fixed, *((own**2).sum(axis=0) for own in self.scores())
        )
        return self.traces() - squares / self.residual

    def cell_values(self) -> Floats:
        """Each cell's coefficient of each column: the fixed part, with the likeliest random one."""
        structure, (of_units, of_cells) = self.structure, self.scores()
        values = self._in_columns(np.append(self.beta, 0.0)[:, None])[structure.cell_group, :-1, 0]
        each = of_units[structure.cell_unit] * self._unit_weights, of_cells
        for own, scores in zip((structure.of_units, structure.of_cells), each, strict=True):
            np.add.at(values.T, own.column, (scores * self.variances[own.variance]).T)
        return values

    def influences(self) -> Floats:
        """(unit, fixed coefficient): how far each unit's random columns move the estimates."""
        structure, products, fixed = self.structure, self.model.products, self.structure.fixed
        values = self.cell_values()
        left = np.zeros_like(values)
        fitted = np.einsum("crp,cp->cr", products.cells[:, :, :-1], values)
        left[:, products.random] = products.cells[:, :, -1] - fitted
        weights = structure.covariates[:, fixed.covariate][structure.cell_group]
        root = self._root(len(self._free))[:-1]
        return np.add.reduceat(left[:, fixed.column] * weights, structure.firsts) @ root @ root.T

    def estimates(self, residual_df: float, trust_zeros: bool) -> Estimates:
        """The fixed coefficients, with what Satterthwaite's degrees of freedom need.

        The variances' covariance is the inverse of their expected information, which is minus half
        the Hessian of the log-determinants, and is defined also where a variance is zero. Taking
        such a zero as known, as lmerTest does, overstates the degrees of freedom of small studies.
        """
        structure, root = self.structure, self._root(len(self._free))
        random = np.union1d(structure.of_units.variance, structure.of_cells.variance)
        random = random[self.variances[random] > 0] if trust_zeros else random
        units = (self.variances + self.model.sampling_variances)[random]
        inverse, traces = root @ root[:-1].T, self.traces()
        pulls = self.loadings(inverse)
        information = np.empty((len(random), len(random)))
        slopes = np.empty((len(random), len(self.beta), len(self.beta)))
        for j, variance in enumerate(random):
            moved = self.variances + 1e-4 * units[j] * (np.arange(len(traces)) == variance)
            information[j] = (
                (traces - self.model.solve(moved, self.reml).traces())[random] * units / 2e-4
            )
            level = int(variance in structure.of_cells.variance)
            own = (structure.of_units, structure.of_cells)[level].variance == variance
            pull = pulls[level][:, own].reshape(-1, len(self.beta))
            slopes[j] = pull.T @ pull * units[j]
        curvatures, axes = np.linalg.eigh((information + information.T) / 2)
        spread = np.tensordot((axes / np.sqrt(np.maximum(curvatures, 1e-6))).T, slopes, axes=1)
        return Estimates(
            self.beta, self.residual * inverse[:-1], self.residual * spread, residual_df
        )


def _gain(zz: Floats, variances: Floats) -> tuple[Floats, float]:
    """The inverse of z'z + 1 / variances, and its share of the log-determinant (Woodbury)."""
    scale = np.sqrt(np.outer(variances, variances))
    system = np.eye(len(variances)) + zz * scale
    if len(variances) <= 1:
        return scale / system, float(np.log(system).sum())
    return np.linalg.inv(system) * scale, float(np.linalg.slogdet(system)[1].sum())
