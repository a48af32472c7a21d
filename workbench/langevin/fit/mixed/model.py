"""A linear mixed model, solved from sums of products of its columns.

    y = X beta + Z u + e,    V = Z D Z' + I

Each coefficient multiplies a column by a covariate. The random ones, u, lie at two nested levels:
cells, within units. Their variances D are ratios to that of e. With W = [X y], eliminating the
cells' coefficients and then the units' (by Woodbury's identity) leaves W'V⁻¹W, from which the
estimates and the likelihood follow. A name such as ``zw`` is the product Z'W, given whatever has
been eliminated so far.

Arrays of the random coefficients have a first axis for the unit or the cell. So ``zw`` is (unit or
cell, random coefficient, column), and ``zz`` has the random coefficients twice.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import lsq_linear, minimize
from scipy.sparse import csr_array

from workbench._support.arrays import Floats
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, sum_by
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.mixed.structure import Coefficients, Structure

LEVEL_ENOUGH = 0.1  # a slope of the deviance, where the standard errors are near 1
LARGEST = 30  # the logarithm of a variance over its sampling variance: as good as infinite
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
        """The generalised least squares fit at these variance ratios, with its deviance."""
        return Solution(self, variances, reml)

    @cached_property
    def sampling_variances(self) -> Floats:
        """Those at which a random coefficient varies as much as its own estimate would.

        For each variance it is the reciprocal of the mean Z'Z of its coefficients, in an average
        unit or cell. It gives the search a scale that does not depend on the data's units.
        """
        structure = self.structure
        squares = np.einsum("gpp->gp", self.products.groups)

        def information(of: Coefficients) -> Floats:
            return np.sum(squares[:, of.column] * structure.covariates[:, of.covariate] ** 2, 0)

        total = structure.by_variance(
            information(structure.fixed)[: structure.penalised],
            information(structure.of_units) / len(structure.firsts),
            information(structure.of_cells) / len(structure.cell_unit),
        )
        return self._counts(1, 1) / np.maximum(total, 1e-300)

    @cached_property
    def unit_sums(self) -> csr_array:
        """From a number for each (cell, column), to each unit's sum for each column of W.

        A sparse matrix with a row for each (unit, column of W), whose entries are the covariates.
        """
        structure = self.structure
        width = self.products.groups.shape[1]
        column = np.append(structure.fixed.column, width - 1)
        weights = structure.covariates[:, np.append(structure.fixed.covariate, 0)]
        weights = weights[structure.cell_group]
        cell, of_w = np.nonzero(weights)
        at = structure.cell_unit[cell] * len(column) + of_w, cell * width + column[of_w]
        shape = len(structure.firsts) * len(column), len(weights) * width
        return csr_array((weights[cell, of_w], at), shape)

    def optimise(
        self, reml: bool, start: Floats | None, tolerance: float
    ) -> tuple["Solution", bool]:
        """The solution at the likeliest variances, and whether the search converged.

        The search is in x = sqrt(n) log(1 + variance / sampling variance), for n coefficients that
        share a variance. In x the deviance is nearly round, and a variance can be exactly zero.
        """
        structure = self.structure
        sampling = self.sampling_variances
        last = self.solve(sampling if start is None else start, reml)
        if not structure.n_variances:
            return last, True
        scale = np.sqrt(self._counts(len(structure.firsts), len(structure.cell_unit)))
        # Few of a spline's coefficients are told by the data, and its variance must stay positive.
        is_penalty = np.isin(np.arange(len(sampling)), structure.fixed.variance)
        scale[is_penalty] = 2.0
        low = 1e-4 * is_penalty
        high = LARGEST * scale
        first_deviance = last.deviance

        def objective(x: Floats) -> tuple[float, Floats]:
            """The deviance less the first, and its gradient by x. `last` keeps the solution."""
            nonlocal last
            variances = sampling * np.expm1(x / scale)
            if not np.allclose(variances, last.variances, rtol=1e-9, atol=0):
                last = self.solve(variances, reml)
            return last.deviance - first_deviance, last.gradient() * (variances + sampling) / scale

        x = np.clip(np.log1p(last.variances / sampling) * scale, low, high)
        options = {"ftol": 1e-12, "gtol": tolerance, "maxiter": 200, "maxcor": 20}
        x = minimize(objective, x, jac=True, bounds=np.transpose([low, high]), options=options).x
        # The projected gradient, which is zero where a bound stops the descent.
        slopes_within_bounds = x - np.clip(x - objective(x)[1], low, high)
        return last, bool(abs(slopes_within_bounds).max() < max(LEVEL_ENOUGH, 2 * tolerance))

    def _counts(self, units: int, cells: int) -> Floats:
        """How many coefficients share each variance, with so many units and cells."""
        structure = self.structure
        return structure.by_variance(
            np.ones(structure.penalised),
            np.full(len(structure.of_units), units),
            np.full(len(structure.of_cells), cells),
        )


class Solution:
    """The fixed coefficients `beta`, the `residual` variance and the `deviance`, at `variances`."""

    def __init__(self, model: MixedModel, variances: Floats, reml: bool) -> None:
        """Eliminate the cells' and the units' coefficients, and solve what is left for beta."""
        self.model = model
        self.variances = variances
        self.structure = structure = model.structure
        # The column and the covariate of each column of W.
        self._column = np.append(structure.fixed.column, model.products.groups.shape[1] - 1)
        self._covariate = np.append(structure.fixed.covariate, 0)
        groups, cell_log_det = self._eliminate_cells(model.products)
        # W'W from the groups' products: each column of W is a column times a covariate.
        weighted = groups[:, :, self._column] * structure.covariates[:, None, self._covariate]
        ww = np.tensordot(structure.covariates.T, weighted, 1)[self._covariate, self._column]
        unit_log_det = self._eliminate_units(ww)

        # Penalised coefficients are random ones that all units share.
        size = len(structure.fixed)
        self._prior = variances[structure.fixed.variance[: structure.penalised]]
        ww[np.diag_indices(size)] += model.ridge
        ww[np.diag_indices(structure.penalised)] += 1 / self._prior
        self.beta = np.zeros(size)
        self.beta[list(model.pinned)] = list(model.pinned.values())
        self._free = free = np.delete(np.arange(size), list(model.pinned))
        self._cholesky = np.linalg.cholesky(ww[np.ix_(free, free)])
        right_hand_side = ww[free] @ self._residual_weights
        self.beta[free] = cho_solve((self._cholesky, True), right_hand_side, check_finite=False)

        # The likelihood integrates over the penalised coefficients, and for REML over all.
        self._integrated = len(free) if reml else structure.penalised
        log_det = cell_log_det + unit_log_det + np.log(self._prior).sum()
        log_det += 2 * np.log(self._cholesky.diagonal()[: self._integrated]).sum()
        squares = self._residual_weights @ ww @ self._residual_weights
        self.residual = 1.0
        if model.observations is not None:
            df = model.observations - (self._integrated - structure.penalised)
            self.residual = squares / df
            squares = df * (1 + np.log(2 * np.pi * self.residual))
        self.deviance = float(log_det + squares)

    def _eliminate_cells(self, products: CrossProducts) -> tuple[Floats, float]:
        """Integrate out the cells' random coefficients, by a Schur complement in each cell.

        Returns the (group, column, column) products that are left, and the sum over the cells of
        log |I + Z D Z'|. `_rows` gets what is left of the (cell, random column, column) products.
        """
        random = self.structure.of_cells
        self._rows = products.cells
        if not len(random):
            return products.groups, 0.0
        zw = self._rows[:, np.searchsorted(products.random, random.column)]
        covariance, log_det = _posterior(zw[:, :, random.column], self.variances[random.variance])
        regression = covariance @ zw
        self._rows = self._rows - self._rows[:, :, random.column] @ regression
        explained = sum_by(self.structure.cell_group, zw.mT @ regression, len(products.groups))
        return products.groups - explained, log_det

    def _eliminate_units(self, ww: Floats) -> float:
        """Integrate out the units' random coefficients, and return their log-determinant.

        `ww` becomes W'V⁻¹W in place. Kept for each unit are its coefficients' posterior covariance,
        their regression on W, Z'V⁻¹W and Z'V⁻¹Z, which the gradient and the tests need.
        """
        structure = self.structure
        random = structure.of_units
        self._unit_weights = structure.covariates[:, random.covariate][structure.cell_group]
        rows = self._rows[:, np.searchsorted(structure.random, random.column)]
        rows = rows * self._unit_weights[:, :, None]
        zw = self.model.unit_sums @ rows.mT.reshape(len(rows) * rows.shape[2], len(random))
        zw = zw.reshape(len(structure.firsts), len(ww), len(random)).mT.copy()
        zz = rows[:, :, random.column] * self._unit_weights[:, None]
        zz = np.add.reduceat(zz, structure.firsts)
        self._unit_covariance, log_det = _posterior(zz, self.variances[random.variance])
        self._unit_regression = self._unit_covariance @ zw
        ww -= zw.reshape(-1, len(ww)).T @ self._unit_regression.reshape(-1, len(ww))
        self._unexplained = np.eye(len(random)) - zz @ self._unit_covariance
        self._unit_zw = self._unexplained @ zw
        self._unit_zz = self._unexplained @ zz
        return log_det

    @property
    def _residual_weights(self) -> Floats:
        """The combination of W's columns that is y - X beta."""
        return np.append(-self.beta, 1.0)

    @cached_property
    def _root(self) -> Floats:
        """R, with R R' the inverse of X'V⁻¹X, and zero rows for pinned coefficients and for y.

        Its first n columns are the same for the first n free coefficients alone.
        """
        root = np.zeros((len(self._column), len(self._free)))
        identity = np.eye(len(self._free))
        root[self._free] = solve_triangular(self._cholesky.T, identity, check_finite=False)
        return root

    def standard_errors(self) -> Floats:
        """Those of the fixed coefficients, at a residual variance of 1; 0 where one is pinned."""
        return np.linalg.norm(self._root[:-1], axis=1)

    def bounds_reached(self, low: Floats, high: Floats) -> dict[int, float]:
        """The coefficients that lie on a bound in the likeliest solution within these bounds.

        Returns each one's bound by its index, as `MixedModel.pinned` takes them. At fixed variances
        the sum of squares is quadratic in beta, so this is a bounded least squares problem.
        """
        if np.all((low <= self.beta) & (self.beta <= high)):
            return {}
        bounded = np.intersect1d(np.flatnonzero(np.isfinite(low)), self._free)
        se = self.standard_errors()[bounded]
        # The deviance rises by the squared length of `weights` times a move, in standard errors.
        weights = np.linalg.inv(np.linalg.qr(self._root[bounded].T / se, mode="r")).T
        limits = tuple((bound - self.beta)[bounded] / se for bound in (low, high))
        sides = lsq_linear(weights, np.zeros(len(se)), limits, method="bvls").active_mask
        values = np.where(sides > 0, high[bounded], low[bounded])
        return dict(zip(bounded[sides != 0].tolist(), values[sides != 0], strict=True))

    def _in_columns(self, combinations: Floats) -> Floats:
        """Combinations of W's columns, as (group, column, combination)."""
        covariates = self.structure.covariates
        by_covariate = np.zeros((covariates.shape[1], self._rows.shape[2], combinations.shape[1]))
        by_covariate[self._covariate, self._column] = combinations
        return np.tensordot(covariates, by_covariate, 1)

    @cached_property
    def _cell_products(self) -> tuple[Floats, Floats]:
        """The cells' Z times every column, and times their unit's Z."""
        structure = self.structure
        rows = self._rows[:, np.searchsorted(structure.random, structure.of_cells.column)]
        return rows, rows[:, :, structure.of_units.column] * self._unit_weights[:, None]

    def _loadings(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Z'V⁻¹W times combinations of W's columns, for the units' Z and for the cells'.

        `combinations` is (column of W, combination). Each result is (unit or cell, random
        coefficient, combination).
        """
        structure = self.structure
        rows, with_unit = self._cell_products
        of_cells = np.empty((*rows.shape[:2], combinations.shape[1]))
        if of_cells.size:
            columns = self._in_columns(combinations)
            by_unit = self._unit_regression @ combinations
            step = max(CACHED // columns[0].size, 1)
            for block in (slice(k, k + step) for k in range(0, len(rows), step)):
                np.matmul(rows[block], columns[structure.cell_group[block]], out=of_cells[block])
                of_cells[block] -= with_unit[block] @ by_unit[structure.cell_unit[block]]
        return self._unit_zw @ combinations, of_cells

    def _scores(self) -> list[Floats]:
        """Z'V⁻¹ times the residuals: (unit, coefficient) and (cell, coefficient)."""
        return [each[:, :, 0] for each in self._loadings(self._residual_weights[:, None])]

    @cached_property
    def _cell_zz(self) -> Floats:
        """Z'V⁻¹Z within each cell."""
        rows, with_unit = self._cell_products
        through_unit = with_unit @ self._unit_covariance[self.structure.cell_unit] @ with_unit.mT
        return rows[:, :, self.structure.of_cells.column] - through_unit

    def gradient(self) -> Floats:
        """The slopes of the deviance by the variances: trace(Z'PZ) - |Z'Py|² for each.

        P is V⁻¹ less its part along the coefficients that are integrated over.
        """
        root = self._root[:, : self._integrated]
        count = len(self._prior)
        # First for the penalised coefficients, then for the units' and the cells'.
        slopes = [
            (1 - np.sum(root[:count] ** 2, axis=1) / self._prior) / self._prior
            - (self.beta[:count] / self._prior) ** 2 / self.residual
        ]
        levels = (self._unit_zz, self._cell_zz), self._loadings(root), self._scores()
        for zz, loadings, scores in zip(*levels, strict=True):
            trace = np.einsum("nqq->q", zz) - np.einsum("nqk,nqk->q", loadings, loadings)
            slopes.append(trace - np.sum(scores**2, axis=0) / self.residual)
        return self.structure.by_variance(*slopes)

    def cell_values(self) -> Floats:
        """Each cell's coefficient of each column: the fixed part, with the likeliest random one.

        The result is (cell, column). The random part is the best linear unbiased predictor, D
        Z'V⁻¹(y - X beta).
        """
        structure = self.structure
        of_units, of_cells = self._scores()
        values = self._in_columns(np.append(self.beta, 0.0)[:, None])[structure.cell_group, :-1, 0]
        each = of_units[structure.cell_unit] * self._unit_weights, of_cells
        for random, scores in zip((structure.of_units, structure.of_cells), each, strict=True):
            np.add.at(values.T, random.column, (scores * self.variances[random.variance]).T)
        return values

    def influences(self) -> Floats:
        """(unit, fixed coefficient): how far each unit's random columns move the estimates.

        It is the unit's score times the inverse of X'V⁻¹X. The sums of their products are the
        sandwich estimate of the covariance.
        """
        structure = self.structure
        products = self.model.products
        values = self.cell_values()
        scores = np.zeros_like(values)
        fitted = np.einsum("crp,cp->cr", products.cells[:, :, :-1], values)
        scores[:, products.random] = products.cells[:, :, -1] - fitted
        weights = structure.covariates[:, structure.fixed.covariate][structure.cell_group]
        of_units = np.add.reduceat(scores[:, structure.fixed.column] * weights, structure.firsts)
        return of_units @ self._root[:-1] @ self._root[:-1].T

    def estimates(self, residual_df: float, trust_zeros: bool) -> Estimates:
        """The fixed coefficients, with what Satterthwaite's degrees of freedom need.

        The variances' covariance is the inverse of their expected information, which is defined
        also where a variance is zero. Taking such a zero as known (`trust_zeros`), as lmerTest
        does, overstates the degrees of freedom of small studies.
        """
        structure = self.structure
        variance = np.append(structure.of_units.variance, structure.of_cells.variance)
        random = np.unique(variance[self.variances[variance] > 0] if trust_zeros else variance)
        # (variance, coefficient), in sizes that make the information of order 1.
        sizes = (self.variances + self.model.sampling_variances)[random]
        member = (variance == random[:, None]) * sizes[:, None]

        # A variance moves the coefficients' covariance by R L'L R', for its loadings L.
        of_units, of_cells = self._loadings(self._root)
        squares = np.concatenate([_products(each, each) for each in (of_units, of_cells)])
        squares = np.tensordot(member, squares, 1)
        used = slice(self._integrated)
        between = np.tensordot(squares[:, used, used], squares[:, used, used], ((1, 2), (1, 2)))
        within = self._within_units(of_units[:, :, used], of_cells[:, :, used])
        # The columns of `errors` are independent errors of the variances, of one SD each.
        curvatures, axes = np.linalg.eigh((between + member @ within @ member.T) / 2)
        errors = axes / np.sqrt(np.maximum(curvatures, 1e-6))
        root = np.sqrt(self.residual) * self._root[:-1]
        spread = root @ np.tensordot(errors.T, squares, 1) @ root.T
        return Estimates(self.beta, root @ root.T, spread, residual_df)

    def _within_units(self, of_units: Floats, of_cells: Floats) -> Floats:
        """For each two random coefficients, what pairs within a unit add to the squares of Z'PZ.

        Twice the variances' information is the sum of the squares of Z'PZ = A - LL', where
        A = Z'V⁻¹Z is zero between units. So it is that of LL', plus that of A (A - 2 LL').
        """
        structure = self.structure
        unit = structure.cell_unit
        _, with_unit = self._cell_products

        def added(a: Floats, left: Floats, right: Floats) -> Floats:
            """The sum over units or cells of A (A - 2 LL'), entry by entry, for a block of A."""
            return np.sum(a * (a - 2 * left @ right.mT), axis=0)

        units = added(self._unit_zz, of_units, of_units)
        mixed = added(with_unit @ self._unexplained[unit].mT, of_cells, of_units[unit])
        # Two cells of a unit are linked through it alone, by -through @ with_unit'. The sum over
        # all pairs has that for a cell with itself too, which is exchanged for the whole term.
        through = with_unit @ self._unit_covariance[unit]
        cells = added(self._cell_zz, of_cells, of_cells)
        cells -= added(-through @ with_unit.mT, of_cells, of_cells)
        for rows in np.split(np.arange(len(unit)), structure.firsts[1:]) if cells.size else []:
            left = _products(through[rows], np.dstack([through[rows], of_cells[rows]]))
            right = _products(with_unit[rows], np.dstack([with_unit[rows], 2 * of_cells[rows]]))
            cells += np.tensordot(left, right, ((1, 2), (1, 2)))
        return np.block([[units, mixed.T], [mixed, cells]])


def _products(left: Floats, right: Floats) -> Floats:
    """For (unit or cell, coefficient, ...) arrays, each coefficient's sums of outer products."""
    return left.transpose(1, 2, 0) @ right.swapaxes(0, 1)


def _posterior(zz: Floats, variances: Floats) -> tuple[Floats, float]:
    """The inverse of Z'Z + D⁻¹, and the logarithm of |I + Z D Z'|. Both hold where D has zeros."""
    scale = np.sqrt(np.outer(variances, variances))
    system = np.eye(len(variances)) + zz * scale
    if len(variances) <= 1:  # much faster for the paper's many single coefficients
        return scale / system, float(np.log(system).sum())
    return np.linalg.inv(system) * scale, float(np.linalg.slogdet(system)[1].sum())
