"""Integrating the random coefficients out of a linear mixed model, at given variances.

    y = X beta + Z u + e,    V = Z D Z' + I,    W = [X y]

The random coefficients u lie at two nested levels: each *unit* (a participant) has some, and so has
each of its *cells* (its trials in one condition). D holds their variances, as ratios to that of e.
V itself, with a row for each observation, is never formed. By Woodbury's identity, for one unit or
cell,

    V⁻¹ = I - Z C Z',    where C = (Z'Z + D⁻¹)⁻¹ is the posterior covariance of its u.

That is applied first in each cell, and then in each unit. A name such as ``zw`` is the product
Z'W, given whatever has been eliminated so far, with a first axis for the unit or the cell.

The user of this module is `model.Solution`, which needs:

    for the likelihood                 `ww` and `log_det`
    for its gradient by the variances  `traces` and `loadings`
    for the cells' predicted values    `in_columns` and `loadings`
    for the variances' information     `loadings`, and the blocks of Z'V⁻¹Z: `unit_zz`, `cell_zz`,
                                       `with_unit`, `through_unit` and `unexplained`

The input is sums of products of the *data's columns* (each force, say, and last the response), for
each cell and for each *group* of cells with the same covariates. In a shape, "column" alone means
one of those. A column of W or Z is one of them times one covariate, such as a well's force times
the indicator of a condition. A set of `Coefficients` has an array of each index, ``column`` and
``covariate``, and in ``variance`` the index of each one's variance. The `Structure` has:

    with_response           the `Coefficients` of W
    of_units, of_cells      those of Z, for one unit and for one cell
    random                  the *random columns*: the sorted indices of the columns that Z uses
    covariates              (group, covariate): their values
    cell_covariates(some)   (cell, coefficient): the value of each one's covariate in each cell
    cell_group, cell_unit   each cell's group and unit; the cells are sorted by unit
    firsts                  each unit's first cell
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
        unexplained: (unit, coefficient, coefficient): I - Z'Z C for each unit. It turns the unit's
            products Z'a into Z'V⁻¹a.
    """

    def __init__(
        self, products: CrossProducts, structure: Structure, to_units: csr_array, variances: Floats
    ) -> None:
        """`to_units` is the model's `unit_summing_matrix`, which serves for all variances."""
        self.structure = structure
        self._variances = variances
        # (cell, random column, column). At first these are the plain products a'b of two columns.
        # `_eliminate_cells` replaces them with a'(I - Z C Z')b, for each cell's own Z and C. They
        # then stay so: the units' elimination is kept apart, and applied where it is needed.
        self._cells = products.cells
        self.log_det = 0.0
        groups = products.groups  # (group, column, column)
        if structure.of_cells:
            groups = groups - self._eliminate_cells()
        # Entry (i, j) of W'W is a sum over the groups: the covariate of i, times that of j, times
        # the group's product of their two columns. `weighted` is (group, column, column of W). Its
        # sum with each covariate is (covariate, column, column of W), from which each i is picked.
        w = structure.with_response
        weighted = groups[:, :, w.column] * structure.covariates[:, None, w.covariate]
        self.ww = np.tensordot(structure.covariates.T, weighted, 1)[w.covariate, w.column]
        self.ww -= self._eliminate_units(to_units)

    def _eliminate_cells(self) -> Floats:
        """Integrate the cells' coefficients out of `_cells`.

        Returns the (group, column, column) products that they explain, which the groups lose too.
        """
        structure = self.structure
        of_cells = structure.of_cells
        # (cell, cell's coefficient, column): Z' times the data's columns. A cell's coefficients are
        # on the constant covariate, so its Z is just some of those columns.
        zw = self._rows_of(of_cells)
        zz = zw[:, :, of_cells.column]  # (cell, coefficient, coefficient)
        # By Woodbury's identity each product a'b becomes a'b - (Z'a)' C (Z'b).
        regression = self._posterior(zz, of_cells) @ zw  # C Z'b, in the shape of `zw`
        self._cells = self._cells - self._cells[:, :, of_cells.column] @ regression
        explained = zw.mT @ regression  # (cell, column, column)
        return sum_by(structure.cell_group, explained, len(structure.covariates))

    def _eliminate_units(self, to_units: csr_array) -> Floats:
        """Integrate out the units' coefficients. Returns what they explain of `ww`, in its shape.

        That is the sum over the units of (Z'W)' C (Z'W).
        """
        structure = self.structure
        of_units = structure.of_units
        width = len(self.ww)  # the number of W's columns
        size = len(of_units)  # the number of one unit's coefficients
        self._unit_covariates = structure.cell_covariates(of_units)[:, None]  # (cell, 1, size)
        # (cell, size, column): each cell's part of its unit's Z' times the columns.
        rows = self._rows_of(of_units) * self._unit_covariates.mT
        # `to_units` applies W's covariates and sums over each unit's cells, which gives Z'W. It
        # takes (cell * column, size) to (unit * width, size), which is made (unit, size, width).
        zw = to_units @ rows.mT.reshape(to_units.shape[1], size)
        self._zw = zw = zw.reshape(len(structure.firsts), width, size).mT.copy()
        # Z'Z, summed over each unit's cells, and C are both (unit, size, size).
        self._zz = zz = np.add.reduceat(self._times_unit_z(rows), structure.firsts)
        self._unit_covariance = self._posterior(zz, of_units)
        # C Z'W, as (unit, size, width): the unit's predicted u, were each column of W the response.
        self._unit_regression = self._unit_covariance @ zw
        self.unexplained = np.eye(size) - zz @ self._unit_covariance
        return zw.reshape(-1, width).T @ self._unit_regression.reshape(-1, width)

    def _posterior(self, zz: Floats, coefficients: Coefficients) -> Floats:
        """C for each unit or cell, whose log |I + Z D Z'| is added to `log_det`.

        `zz` and the result are (unit or cell, coefficient, coefficient). C is taken as
        S (I + S Z'Z S)⁻¹ S for S = sqrt(D), which also holds where a variance is 0. By Sylvester's
        identity, that small system has the same determinant as I + Z D Z'.
        """
        deviations = np.sqrt(self._variances[coefficients.variance])
        scale = np.outer(deviations, deviations)
        size = len(coefficients)
        system = np.eye(size) + zz * scale
        if size <= 1:  # much faster for the paper's one intercept in each of many trials
            self.log_det += np.log(system).sum()
            return scale / system
        self.log_det += np.linalg.slogdet(system).logabsdet.sum()
        return np.linalg.inv(system) * scale

    def _rows_of(self, coefficients: Coefficients) -> Floats:
        """(cell, coefficient, column): the present rows of `_cells` for these coefficients.

        `_cells` has rows for the random columns alone. If those are [2, 5], column 5 is its row 1.
        """
        return self._cells[:, np.searchsorted(self.structure.random, coefficients.column)]

    def _times_unit_z(self, rows: Floats) -> Floats:
        """From (cell, row, column) products, the (cell, row, unit's coefficient) ones with Z."""
        return rows[:, :, self.structure.of_units.column] * self._unit_covariates

    @cached_property
    def _cell_rows(self) -> Floats:
        """(cell, cell's coefficient, column): Z' times the columns, with only cells eliminated."""
        return self._rows_of(self.structure.of_cells)

    @cached_property
    def with_unit(self) -> Floats:
        """(cell, cell's coefficient, unit's coefficient): each cell's Z' times its unit's Z.

        The cells' coefficients are eliminated from this product, and the unit's are not.
        """
        return self._times_unit_z(self._cell_rows)

    @cached_property
    def through_unit(self) -> Floats:
        """`with_unit` times the unit's C, in the same shape: one factor of the links between cells.

        Two cells a and b of a unit are linked only through the unit's coefficients. By Woodbury's
        identity their block of Z'V⁻¹Z is ``-through_unit[a] @ with_unit[b].T``. The variances'
        information sums the squares of those blocks. From the two factors, `information` can do so
        without forming a block for every pair of cells.
        """
        return self.with_unit @ self._unit_covariance[self.structure.cell_unit]

    @property
    def unit_zz(self) -> Floats:
        """(unit, coefficient, coefficient): each unit's own block of Z'V⁻¹Z."""
        return self.unexplained @ self._zz

    @property
    def traces(self) -> Floats:
        """The slope of log |V| by each random coefficient's variance, the units' coming first.

        It is the first term of the deviance's gradient, and equals trace(Z'V⁻¹Z) for that
        coefficient's columns of Z: its diagonal entry, summed over the units or the cells.
        """
        # n is the unit or cell, and q and r are coefficients. As Z'Z is symmetric, the first sum is
        # that of the diagonals of `unit_zz`.
        of_units = np.einsum("nqr,nqr->q", self.unexplained, self._zz)
        return np.append(of_units, np.einsum("nqq->q", self.cell_zz))

    @cached_property
    def cell_zz(self) -> Floats:
        """(cell, coefficient, coefficient): each cell's own block of Z'V⁻¹Z."""
        alone = self._cell_rows[:, :, self.structure.of_cells.column]  # were there no unit's u
        return alone - self.through_unit @ self.with_unit.mT

    def in_columns(self, combinations: Floats) -> Floats:
        """(column of W, combination) weights, as each group's weights on the columns of the data.

        A cell has products with the data's columns and not with W's, so `loadings` needs the
        weights in this form. Given beta, they are also each group's fixed coefficient of each
        column. The result is (group, column, combination).

        For example, let W be [force, force * is_old, y], with the weights [2, 3, 1]. Then the
        columns [force, y] have the weights [2, 1] in the young group, and [5, 1] in the old one.
        """
        covariates = self.structure.covariates
        w = self.structure.with_response
        # (covariate, column, combination), with 0 for a pair that is no column of W.
        by_covariate = np.zeros((covariates.shape[1], self._cells.shape[2], combinations.shape[1]))
        by_covariate[w.covariate, w.column] = combinations
        return np.tensordot(covariates, by_covariate, 1)

    def loadings(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Z'V⁻¹W times (column of W, combination) weights, for the units' Z and for the cells'.

        Each result is (unit or cell, random coefficient, combination). `Solution` asks for two
        kinds of combination:

        - The weights [-beta, 1] give Z'V⁻¹(y - X beta). D times that is the predicted u. Its sum of
          squares is how fast the residuals' part of the deviance falls as a variance rises.
        - A root R of beta's covariance R R' gives Z'V⁻¹X R. Its products are what integrating over
          beta takes from Z'V⁻¹Z, both in the gradient and in the variances' information.
        """
        structure = self.structure
        rows = self._cell_rows
        of_cells = np.empty((*rows.shape[:2], combinations.shape[1]))
        if of_cells.size:
            columns = self.in_columns(combinations)  # (group, column, combination)
            by_unit = self._unit_regression @ combinations  # (unit, its coefficient, combination)
            step = CACHED // columns[0].size + 1  # the number of cells in a block
            for start in range(0, len(rows), step):
                block = slice(start, start + step)
                # A cell's own products, less what its unit's coefficients explain of them.
                of_cells[block] = rows[block] @ columns[structure.cell_group[block]]
                of_cells[block] -= self.with_unit[block] @ by_unit[structure.cell_unit[block]]
        return self.unexplained @ (self._zw @ combinations), of_cells


def unit_summing_matrix(structure: Structure, n_columns: int) -> csr_array:
    """The matrix that takes a number for each (cell, column) to a sum for each (unit, column of W).

    Both pairs of indices are flattened. A column of W is a column of the data times a covariate, so
    the entries are the covariates. With many conditions most of those are indicators at zero, which
    is why the matrix is sparse. `n_columns` counts the data's columns, with the response.
    """
    w = structure.with_response
    covariates = structure.cell_covariates(w)
    n_cells, width = covariates.shape
    cell, of_w = np.nonzero(covariates)
    target = structure.cell_unit[cell] * width + of_w
    source = cell * n_columns + w.column[of_w] % n_columns  # the response's column is given as -1
    shape = len(structure.firsts) * width, n_cells * n_columns
    return csr_array((covariates[cell, of_w], (target, source)), shape)
