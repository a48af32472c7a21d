"""Sums of products of a model's columns, which are all that its likelihood needs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats, Ints


@dataclass(frozen=True)
class CrossProducts:
    """A cell is a set of trials that share all coefficients; a group, cells of like covariates.

    The last column is the response.
    """

    groups: Floats  # (group, column, column)
    cells: Floats  # (cell, random column, column)
    random: Ints  # the columns that have random coefficients

    def transformed(self, basis: Floats, random: Ints) -> "CrossProducts":
        """For new columns, which `basis` has. The `random` ones are sums of random ones."""
        left = basis[np.ix_(self.random, random)].T
        return CrossProducts(basis.T @ self.groups @ basis, left @ self.cells @ basis, random)


@dataclass(frozen=True)
class PartProducts:
    """What some trials add to the `CrossProducts`, which is small enough to send."""

    cells: Ints
    rows: Floats
    groups: Ints
    sums: Floats

    @staticmethod
    def of(cells: Ints, sums: Floats, cell_group: Ints, random: Ints) -> "PartProducts":
        """From these cells' whole sums of products."""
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
    """The sum of the values' rows for each key from 0 to `count`."""
    order = np.argsort(key, kind="stable")
    keys, starts = np.unique(key[order], return_index=True)
    sums = np.zeros((count, *values.shape[1:]))
    sums[keys] = np.add.reduceat(values[order], starts)
    return sums
