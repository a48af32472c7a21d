"""How well the data tell a mixed model's variances: their expected (Fisher) information.

`model.Solution.estimates` needs it for Satterthwaite's degrees of freedom. The symbols are those
of `elimination`. For the variances of two random coefficients a and b, the information is half the
sum of the squares of Za' P Zb, where P is V⁻¹ less its part along the fixed coefficients that the
likelihood integrates over. So

    Z'PZ = A - L L',    with A = Z'V⁻¹Z and the *loadings* L = Z'V⁻¹X R,

where R R' is the covariance of those fixed coefficients. Z'PZ has a row for each coefficient of
each unit and cell, and is too large to form. But L L' has a low rank, and A is zero between units.
So the squares are summed as (L L')² over all pairs, plus A (A - 2 L L') over pairs within a unit.

Here V is the covariance of the observations, X has the columns of the fixed coefficients, and Z
those of the random ones. A *unit* is a participant, and a *cell* its trials in one condition. Both
have random coefficients. In the shapes, k counts the columns of R. An `Elimination` has A's blocks:

    a unit with itself             unit_zz
    a cell with itself             cell_zz
    a cell with its unit           with_unit @ unexplained'
    cells a and b of one unit      -through_unit[a] @ with_unit[b]'

``unit_zz`` and ``unexplained`` are (unit, coefficient, coefficient), and ``cell_zz`` is the same
for cells. ``with_unit`` and ``through_unit`` are (cell, cell's coefficient, unit's coefficient).
The first is the product of a cell's Z with its unit's, and the second is that times the posterior
covariance of the unit's coefficients. Cells are sorted by unit: the `structure` has each cell's
unit as ``cell_unit``, and each unit's first cell as ``firsts``.
"""

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.fit.mixed.elimination import Elimination


def condensed(of_units: Floats, of_cells: Floats) -> Floats:
    """The units' and the cells' (unit or cell, coefficient, k) loadings as (coefficient, row, k).

    Only each coefficient's L'L is needed. The triangle of a QR decomposition has the same L'L, in
    at most k rows however many units there are.
    """
    # There may be fewer units than cells. Rows of zeros let the two be stacked, and add nothing.
    padded = np.pad(of_units, [(0, len(of_cells) - len(of_units)), (0, 0), (0, 0)])
    return np.linalg.qr(np.hstack([padded, of_cells]).swapaxes(0, 1), mode="r")  # type: ignore[return-value]


def variance_information(eliminated: Elimination, of_units: Floats, of_cells: Floats) -> Floats:
    """The (coefficient, coefficient) information, had each random coefficient its own variance.

    The units' coefficients come first. The loadings are (unit or cell, coefficient, k).
    """
    # Each coefficient's (k, k) L'L. The sum of the squares of La Lb' is that of the products of the
    # entries of La'La and Lb'Lb.
    squares = np.concatenate([_outer_sums(each, each) for each in (of_units, of_cells)])
    unit = eliminated.structure.cell_unit
    units = _within(eliminated.unit_zz, of_units, of_units)
    cell_with_unit = eliminated.with_unit @ eliminated.unexplained[unit].mT
    mixed = _within(cell_with_unit, of_cells, of_units[unit])
    cells = _within_cells(eliminated, of_cells)
    return (_inner_products(squares, squares) + np.block([[units, mixed.T], [mixed, cells]])) / 2


def _within(a: Floats, left: Floats, right: Floats) -> Floats:
    """A (A - 2 L L'), entry by entry, summed over the units or cells of one kind of block of A.

    `left` and `right` are the loadings of the block's rows and of its columns.
    """
    return np.sum(a * (a - 2 * left @ right.mT), axis=0)


def _within_cells(eliminated: Elimination, loadings: Floats) -> Floats:
    """`_within`, summed over all pairs of cells that share a unit.

    Between two cells A is minus the product of `through_unit` and `with_unit`. So the sum over
    pairs is a product of two sums over cells, and takes linear time. That sum also pairs each cell
    with itself, where A is `cell_zz` instead. The first two lines exchange the one for the other.
    """
    through = eliminated.through_unit
    with_unit = eliminated.with_unit
    total = _within(eliminated.cell_zz, loadings, loadings)
    total -= _within(-through @ with_unit.mT, loadings, loadings)
    if total.size:
        each_unit = (
            np.split(array, eliminated.structure.firsts[1:])
            for array in (through, with_unit, loadings)
        )
        # For one coefficient of cell a and one of cell b, A = -t·w and L L' = la·lb, where t and w
        # are their rows of `through_unit` and `with_unit`. So A (A - 2 L L') is
        # (t·w) (t·w + 2 la·lb): the inner product of the matrices t [t la]' and w [w 2lb]'. The
        # first depends on a alone and the second on b alone, so each is summed over the cells.
        for left, right, of_cells in zip(*each_unit, strict=True):
            total += _inner_products(
                _outer_sums(left, np.dstack([left, of_cells])),
                _outer_sums(right, np.dstack([right, 2 * of_cells])),
            )
    return total


def _outer_sums(left: Floats, right: Floats) -> Floats:
    """From (n, coefficient, i) and (n, coefficient, j), the (coefficient, i, j) sums over n."""
    return left.transpose(1, 2, 0) @ right.swapaxes(0, 1)


def _inner_products(left: Floats, right: Floats) -> Floats:
    """For each matrix in `left` and each in `right`, the sum of the products of their entries."""
    return np.tensordot(left, right, ((1, 2), (1, 2)))
