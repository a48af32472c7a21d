"""Which coefficients a mixed model has, and which of them share a variance.

Each method of `fit_langevin` builds a `Structure`, and `MixedModel` reads it.

A *unit* is a participant, or a trial if there is only one. A *group* is the trials that have the
same covariates, and a *cell* is one unit's trials in one group. Every coefficient multiplies one
column of the data by one covariate. It is either *fixed*, the same for all trials, or *random*,
with a value for each unit or each cell. A *penalised* coefficient, such as a spline's, is fixed but
has a normal prior, whose variance is estimated like those of the random ones.
"""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from workbench._support.arrays import Floats, Ints, changes


@dataclass(frozen=True)
class Coefficients:
    """Some coefficients, as three arrays with an index for each coefficient."""

    covariate: Ints
    column: Ints
    variance: Ints  # which of the model's variances it has; -1 if none

    @staticmethod
    def of(triples: list[tuple[int, int, int]]) -> "Coefficients":
        """From a (covariate, column, variance) for each coefficient."""
        return Coefficients(*np.array(triples, dtype=np.int64).reshape(-1, 3).T)

    def __len__(self) -> int:
        return len(self.column)


@dataclass(frozen=True)
class Structure:
    """A model's coefficients, and how its cells nest in units and groups."""

    covariates: Floats  # (group, covariate); the first covariate is 1
    cell_group: Ints
    cell_unit: Ints  # in ascending order
    fixed: Coefficients  # the penalised ones come first
    of_units: Coefficients
    of_cells: Coefficients

    @cached_property
    def random(self) -> Ints:
        """The columns that have random coefficients, in ascending order."""
        return np.union1d(self.of_units.column, self.of_cells.column)

    @cached_property
    def firsts(self) -> Ints:
        """Each unit's first cell."""
        return np.flatnonzero(changes(self.cell_unit))

    @cached_property
    def penalised(self) -> int:
        """How many of the fixed coefficients are penalised."""
        return int(np.sum(self.fixed.variance >= 0))

    @cached_property
    def with_variance(self) -> Coefficients:
        """The coefficients that have a variance: the penalised ones, the units' and the cells'."""
        every = np.hstack([astuple(each) for each in (self.fixed, self.of_units, self.of_cells)])
        _, _, variance = every
        return Coefficients(*every[:, variance >= 0])

    @cached_property
    def n_values(self) -> Ints:
        """How many values each of `with_variance` takes: one, or one for each unit or cell."""
        counts = self.penalised, len(self.of_units), len(self.of_cells)
        return np.repeat([1, len(self.firsts), len(self.cell_unit)], counts)

    @property
    def n_variances(self) -> int:
        return len(set(self.with_variance.variance))

    @cached_property
    def with_response(self) -> Coefficients:
        """The fixed coefficients, and then one for the response, which is the last column."""
        return Coefficients(*np.column_stack([astuple(self.fixed), (0, -1, -1)]))

    def cell_covariates(self, coefficients: Coefficients) -> Floats:
        """The covariate of each of these coefficients in each cell, as (cell, coefficient)."""
        return self.covariates[self.cell_group[:, None], coefficients.covariate]

    def by_variance(self, numbers: Floats | Ints) -> np.ndarray:
        """From a number for each of `with_variance`, the sum over those that share a variance."""
        return np.bincount(self.with_variance.variance, numbers)
