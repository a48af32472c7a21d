"""The corrected fit's tests between groups: of pairs of levels, and of a formula's effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit import tables
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.mixed.inference import TEST, Estimates
from workbench.langevin.fit.mixed.model import Solution

SURFACE = "surface"
MOST_UNITS = 300  # from which the sphericity is judged


@dataclass(frozen=True)
class GroupTests:
    """`estimates` are those of the solution's fixed coefficients, after the shams."""

    estimation: Estimation
    solution: Solution
    estimates: Estimates

    def comparisons(self) -> pd.DataFrame:
        design, columns = self.estimation.study.design, self.estimation.columns
        pairs, contrasts = tables.level_pairs(design.levels if design.is_testable else ())
        slopes = self.estimation.slopes(design.level_rows)
        features: list[tables.Row] = []
        others: list[tables.Row] = []
        for column in self.estimation.tested if pairs else []:
            own, family = self.estimates.combined(slopes[:, column]), features
            tests = own.tests(contrasts)
            if column not in columns.compared:  # tested as a ratio, and given as a difference
                scale = self.estimation.mean_axis if column == columns.noise else 1.0
                values, family = scale * np.exp(own.values.clip(max=300)), others
                tests = tables.rescaled(tests, contrasts @ values)
            name = columns.names[column]
            family += [((name, *pair), test) for pair, test in zip(pairs, tests, strict=True)]
        for pair, contrast in zip(pairs if self._surface else [], contrasts, strict=False):
            others.append(
                ((SURFACE, *pair), self._surface_test(contrast[None] @ design.level_rows))
            )
        return tables.comparison_table(features, others)

    def effects(self) -> pd.DataFrame:
        design, names, rows = self.estimation.study.design, self.estimation.columns.names, []
        each = np.eye(design.covariates.shape[1])
        effects = list(design.effect_covariates.items())[1:] if design.is_testable else []
        changes = {effect: each[covariates] for effect, covariates in effects}
        for column in self.estimation.tested:
            for effect, own in changes.items():
                test = self.estimates.combined(self.estimation.slopes(own)[:, column]).joint_test()
                rows.append(((names[column], effect), test))
        if self._surface:
            rows += [((SURFACE, name), self._surface_test(own)) for name, own in changes.items()]
        return tables.table_of(rows, ["term", "effect"])

    @cached_property
    def _surface(self) -> list[int]:
        """The general surface's columns that differ between groups."""
        columns = self.estimation.columns
        return [k for k in columns.plain + columns.broad if k in self.estimation.varying]

    def _surface_test(self, changes: Floats) -> Floats:
        """Whether the general surface is the same after each of these changes of the covariates."""
        fixed = self.solution.structure.fixed
        picks = fixed.column == np.array(self._surface)[:, None]
        slopes = (picks * changes[:, None, fixed.covariate]).reshape(-1, len(fixed))
        test = self.estimates.combined(slopes).joint_test(self._sphericity)
        return np.where(np.isin(TEST, ["df", "p"]), test, np.nan)

    @cached_property
    def _sphericity(self) -> float:
        """How evenly people's surfaces differ in all their ways; the model takes that as 1."""
        structure, shares = self.solution.structure, [1.0]
        levels = structure.of_units, structure.of_cells
        for own, scores in zip(levels, self.solution.scores(), strict=True):
            for variance in set(own.variance[np.isin(own.column, self._surface)]):
                chosen = scores[:MOST_UNITS, own.variance == variance]
                products, apart = chosen @ chosen.T, 1 - np.eye(len(chosen))
                ways = (
                    products.diagonal() @ apart @ products.diagonal() / np.sum(apart * products**2)
                )
                shares.append(ways / chosen.shape[1])
        return float(np.nanmin(shares))
