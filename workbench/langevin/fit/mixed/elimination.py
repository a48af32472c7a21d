"""Integrating the random coefficients out of a linear mixed model, at given variances.

    y = X beta + Z u + e,    V = Z D Z' + I,    W = [X y]

The random coefficients u lie at two nested levels: cells, within units (see `structure`). D holds
their variances, as ratios to that of e. `model.Solution` needs W'V⁻¹W and log |V| for the
likelihood, and Z'V⁻¹W and Z'V⁻¹Z for its gradient. V itself, with a row for each observation, is
never formed. By Woodbury's identity, for one unit or cell,

    V⁻¹ = I - Z C Z',    where C = (Z'Z + D⁻¹)⁻¹ is the posterior covariance of its u.

That is applied first in each cell, and then in each unit. A name such as ``zw`` is the product
Z'W, given whatever has been eliminated so far. Such arrays have a first axis for the unit or the
cell: ``zw`` is (unit or cell, random coefficient, column), and ``zz`` has the coefficients twice.

The input is sums of products of the *data's columns*, for each cell and for each *group* of cells
with the same covariates. A column of W or Z is one of those columns times one covariate, such as a
well's force times the indicator of a condition. A set of `Coefficients` has the indices of both, in
``column`` and ``covariate``. The `Structure` has three such sets: ``with_response`` for W, and
``of_units`` and ``of_cells`` for Z. Cells are sorted by unit, and ``firsts`` has each unit's first.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from workbench._support.arrays import Floats
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, sum_by
from workbench.langevin.fit.mixed.structure import Coefficients, Structure

CACHED = 50_000  # numbers in a block of cells: 400 kB, which stay in the processor's cache


class Elimination:
    """What is left of a model's sums of products once its random coefficients are integrated out.

    Attributes:
        ww: W'V⁻¹W, with a row for each fixed coefficient and a last one for the response.
        log_det: log |V|.
        unexplained: I - Z'Z C for each unit. It turns the unit's Z' into Z'V⁻¹.
    """

    def __init__(
        self, products: CrossProducts, structure: Structure, to_units: csr_array, variances: Floats
    ) -> None:
        """`to_units` is the model's `unit_summing_matrix`, which serves for all variances."""
        self.structure = structure
        self._variances = variances
        self._cells = products.cells  # (cell, random column, column)
        self.log_det = 0.0
        groups = products.groups
        if structure.of_cells:
            groups = groups - self._eliminate_cells()
        # Entry (i, j) of W'W is a sum over the groups: the covariate of i, times that of j, times
        # the group's product of their two columns. `weighted` is (group, column, column of W).
        w = structure.with_response
        weighted = groups[:, :, w.column] * structure.covariates[:, None, w.covariate]
        self.ww = np.tensordot(structure.covariates.T, weighted, 1)[w.covariate, w.column]
        self.ww -= self._eliminate_units(to_units)

    def _eliminate_cells(self) -> Floats:
        """Integrate out the cells' coefficients. Returns what they explain of each group's sums."""
        structure = self.structure
        random = structure.of_cells
        zw = self._rows_of(random)
        # By Woodbury's identity each product a'b becomes a'b - (Z'a)' C (Z'b). Here `zw` is Z'
        # times the data's columns, and `regression` is C times that.
        regression = self._posterior(zw[:, :, random.column], random) @ zw
        self._cells = self._cells - self._cells[:, :, random.column] @ regression
        return sum_by(structure.cell_group, zw.mT @ regression, len(structure.covariates))

    def _eliminate_units(self, to_units: csr_array) -> Floats:
        """Integrate out the units' coefficients. Returns what they explain of `ww`."""
        structure = self.structure
        random = structure.of_units
        width = len(self.ww)
        size = len(random)
        self._unit_covariates = structure.cell_covariates(random)[:, None]
        # (cell, unit's coefficient, column): each cell's part of its unit's Z' times the columns.
        rows = self._rows_of(random) * self._unit_covariates.mT
        # `to_units` applies W's covariates and sums over each unit's cells, which gives Z'W.
        zw = to_units @ rows.mT.reshape(to_units.shape[1], size)
        self._zw = zw = zw.reshape(len(structure.firsts), width, size).mT.copy()
        self._zz = zz = np.add.reduceat(self._times_unit_z(rows), structure.firsts)
        self._unit_covariance = self._posterior(zz, random)
        self._unit_regression = self._unit_covariance @ zw  # of the unit's u on the columns of W
        self.unexplained = np.eye(size) - zz @ self._unit_covariance
        return zw.reshape(-1, width).T @ self._unit_regression.reshape(-1, width)

    def _posterior(self, zz: Floats, random: Coefficients) -> Floats:
        """C for each unit or cell, whose log |I + Z D Z'| is added to `log_det`.

        C is taken as S (I + S Z'Z S)⁻¹ S for S = sqrt(D), which also holds where a variance is 0.
        """
        deviations = np.sqrt(self._variances[random.variance])
        scale = np.outer(deviations, deviations)
        size = len(random)
        system = np.eye(size) + zz * scale
        if size <= 1:  # much faster for the paper's one intercept in each of many trials
            self.log_det += np.log(system).sum()
            return scale / system
        self.log_det += np.linalg.slogdet(system).logabsdet.sum()
        return np.linalg.inv(system) * scale

    def _rows_of(self, random: Coefficients) -> Floats:
        """Each cell's products of these coefficients' columns with every column."""
        return self._cells[:, np.searchsorted(self.structure.random, random.column)]

    def _times_unit_z(self, rows: Floats) -> Floats:
        """From a cell's products with every column, its products with its unit's Z."""
        return rows[:, :, self.structure.of_units.column] * self._unit_covariates

    @cached_property
    def _cell_rows(self) -> Floats:
        """(cell, coefficient, column): each cell's Z' times the columns, after elimination."""
        return self._rows_of(self.structure.of_cells)

    @cached_property
    def with_unit(self) -> Floats:
        """Each cell's Z' times its unit's Z, before the unit's coefficients were eliminated."""
        return self._times_unit_z(self._cell_rows)

    @cached_property
    def through_unit(self) -> Floats:
        """`with_unit` times the unit's C.

        Two cells a and b of a unit are linked only through the unit's coefficients. Their block of
        Z'V⁻¹Z is ``-through_unit[a] @ with_unit[b].T``.
        """
        return self.with_unit @ self._unit_covariance[self.structure.cell_unit]

    @property
    def unit_zz(self) -> Floats:
        """Z'V⁻¹Z of each unit's coefficients."""
        return self.unexplained @ self._zz

    @property
    def traces(self) -> Floats:
        """For each random coefficient, its diagonal entry of Z'V⁻¹Z, summed over units or cells."""
        of_units = np.einsum("nqr,nqr->q", self.unexplained, self._zz)  # Z'Z is symmetric
        return np.append(of_units, np.einsum("nqq->q", self.cell_zz))

    @cached_property
    def cell_zz(self) -> Floats:
        """Z'V⁻¹Z of each cell's coefficients."""
        alone = self._cell_rows[:, :, self.structure.of_cells.column]
        return alone - self.through_unit @ self.with_unit.mT

    def in_columns(self, combinations: Floats) -> Floats:
        """(column of W, combination) weights, as each group's weights on the columns of the data.

        The result is (group, column, combination).
        """
        covariates = self.structure.covariates
        w = self.structure.with_response
        by_covariate = np.zeros((covariates.shape[1], self._cells.shape[2], combinations.shape[1]))
        by_covariate[w.covariate, w.column] = combinations
        return np.tensordot(covariates, by_covariate, 1)

    def loadings(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Z'V⁻¹W times (column of W, combination) weights, for the units' Z and for the cells'.

        Each result is (unit or cell, random coefficient, combination).
        """
        structure = self.structure
        rows = self._cell_rows
        of_cells = np.empty((*rows.shape[:2], combinations.shape[1]))
        if of_cells.size:
            columns = self.in_columns(combinations)
            by_unit = self._unit_regression @ combinations
            # A cell's own products, less what its unit's coefficients explain of them.
            step = CACHED // columns[0].size + 1
            for start in range(0, len(rows), step):
                block = slice(start, start + step)
                of_cells[block] = rows[block] @ columns[structure.cell_group[block]]
                of_cells[block] -= self.with_unit[block] @ by_unit[structure.cell_unit[block]]
        return self.unexplained @ (self._zw @ combinations), of_cells


def unit_summing_matrix(structure: Structure, n_columns: int) -> csr_array:
    """The matrix that takes a number for each (cell, column) to a sum for each (unit, column of W).

    A column of W is a column of the data times a covariate, so the entries are the covariates.
    With many levels most of those are zero.
    """
    w = structure.with_response
    covariates = structure.cell_covariates(w)
    n_cells, width = covariates.shape
    cell, of_w = np.nonzero(covariates)
    target = structure.cell_unit[cell] * width + of_w
    source = cell * n_columns + w.column[of_w] % n_columns  # the response's column is given as -1
    shape = len(structure.firsts) * width, n_cells * n_columns
    return csr_array((covariates[cell, of_w], (target, source)), shape)
