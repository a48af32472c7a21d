"""Sums of products of a model's columns, which are all that its likelihood needs.

A large study is summed in parts, perhaps on other machines. Each part gives its `PartProducts`, and
`added_up` joins those into the `CrossProducts` that `MixedModel` solves.

A *cell* is a set of trials that share all coefficients, and a *group* is the cells that have the
same covariates. A *random column* is one whose coefficient varies between cells at random.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats, Ints


@dataclass(frozen=True)
class CrossProducts:
    """The sums over a study's rows of each column times each other. The last is the response.

    Of a single cell only the products with the random columns are needed.
    """

    groups: Floats  # (group, column, column)
    cells: Floats  # (cell, random column, column)
    random: Ints  # the columns that have random coefficients

    def transformed(self, basis: Floats, random: Ints) -> "CrossProducts":
        """The products of new columns, whose (old column, new column) weights are in `basis`.

        `random` lists the new random columns. Each must be a sum of old random ones.
        """
        left = basis[np.ix_(self.random, random)].T
        return CrossProducts(basis.T @ self.groups @ basis, left @ self.cells @ basis, random)


@dataclass(frozen=True)
class PartProducts:
    """What some trials add to the `CrossProducts`, for the cells and groups that they are in."""

    cells: Ints
    rows: Floats  # (one of those cells, random column, column)
    groups: Ints
    sums: Floats  # (one of those groups, column, column)

    @staticmethod
    def of(cells: Ints, sums: Floats, cell_group: Ints, random: Ints) -> "PartProducts":
        """From the (cell, column, column) sums of some cells. `cell_group` is the whole study's."""
        groups, group = np.unique(cell_group[cells], return_inverse=True)
        return PartProducts(cells, sums[:, random], groups, sum_by(group, sums, len(groups)))


def added_up(
    parts: Iterable[PartProducts], cell_group: Ints, random: Ints, width: int
) -> CrossProducts:
    """The whole study's products, for `width` columns with the response."""
    groups = np.zeros((cell_group.max() + 1, width, width))
    cells = np.zeros((len(cell_group), len(random), width))
    for part in parts:
        groups[part.groups] += part.sums
        cells[part.cells] += part.rows
    return CrossProducts(groups, cells, random)


def sum_by(key: Ints, values: Floats, count: int) -> Floats:
    """The sum of the rows of `values` that have each key, from 0 to `count` - 1."""
    order = np.argsort(key, kind="stable")
    keys, starts = np.unique(key[order], return_index=True)
    sums = np.zeros((count, *values.shape[1:]))
    sums[keys] = np.add.reduceat(values[order], starts)
    return sums
