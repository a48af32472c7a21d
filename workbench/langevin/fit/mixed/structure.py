"""Which coefficients a mixed model has, and which of them share a variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench._support.arrays import Floats, Ints, changes


@dataclass(frozen=True)
class Coefficients:
    """Each one's covariate and column, and which variance it has; -1 if none."""

    covariate: Ints
    column: Ints
    variance: Ints

    @staticmethod
    def of(triples: list[tuple[int, int, int]]) -> "Coefficients":
        return Coefficients(*np.array(triples, dtype=np.int64).reshape(-1, 3).T)

    def __len__(self) -> int:
        return len(self.column)


@dataclass(frozen=True)
class Structure:
    """A model's coefficients. Fixed ones with a variance are penalised, and come first."""

    covariates: Floats  # (group, covariate); the first is 1
    cell_group: Ints
    cell_unit: Ints  # in ascending order
    fixed: Coefficients
    of_units: Coefficients
    of_cells: Coefficients

    @cached_property
    def random(self) -> Ints:
        """The columns that have random coefficients."""
        return np.union1d(self.of_units.column, self.of_cells.column)

    @cached_property
    def firsts(self) -> Ints:
        """Each unit's first cell."""
        return np.flatnonzero(changes(self.cell_unit))

    @cached_property
    def n_variances(self) -> int:
        every = self.fixed, self.of_units, self.of_cells
        return max(int(each.variance.max(initial=-1)) for each in every) + 1

    @property
    def penalised(self) -> int:
        """How many of the fixed coefficients are."""
        return int(np.sum(self.fixed.variance >= 0))

    def by_variance(self, fixed: Floats, of_units: Floats, of_cells: Floats) -> Floats:
        """The sums, over the coefficients that share each variance, of a number for each."""
        keys = self.fixed.variance[: self.penalised], self.of_units.variance, self.of_cells.variance
        values = np.concatenate([fixed, of_units, of_cells])
        return np.bincount(np.concatenate(keys), values, self.n_variances).astype(float)
