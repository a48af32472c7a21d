"""The corrected fit's tests: of each level, of pairs of levels, and of a formula's effects.

Whatever is tested is a `Quantity`, which is linear in the design's covariates. So a pair of levels
and the same design as a formula are one contrast, and get one p value.

A *level* is a value of the label `by`, and an *effect* a term of the formula, such as "group:day".
`TEST` names the numbers of one test: estimate, se, df, p, ci_low and ci_high. `INTERVAL` names the
estimate and its two limits. `tables.table_of` makes a table from pairs of keys and such a test.

`Estimates` are values with their covariance. Their `tests` give a row of `TEST` for each row of
weights, `only` and `combined` give a subset and linear combinations, and `joint_test` tests that
all are zero.

The `Design`'s covariates are the constant, the effects' contrasts, and an indicator of each level.
`level_rows` is (level, covariate), and `level_effects` is the same without the indicators.
`tested_effects` maps each effect to its covariates. A design `is_testable` if it has enough
individuals to tell the groups' differences from theirs.

The `optimum` is the converged fit. Each of its *fixed coefficients* adds itself, times one
`covariate`, to one `column` (a parameter, such as a strength). The *general surface* is the part of
the potential that belongs to no feature: the `plain` columns, and a spline's `broad` waves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from workbench._support.arrays import LARGEST_LOG, Bools, Floats
from workbench.langevin.fit import tables
from workbench.langevin.fit.corrected.columns import with_tracker_groups
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.findings import DYNAMICS, LOG_RATIO, SURFACE
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates
from workbench.stats import holm
from workbench.trajectories.dataset import text


@dataclass(frozen=True)
class Quantity:
    """Something that is estimated for every group.

    Attributes:
        name: Its ``term`` in the tables.
        family: The tests with which it shares Holm's correction.
        estimates: Its regression on the design's `effects`: the mean, and then the contrasts.
        design: The study's.
        unit: That of the estimates. A `LOG_RATIO` is tested as it is, and shown as the ratio.
        kind: The kind of feature that it belongs to, if any.
        present: For each level, whether its movers came where the quantity shows.
        place_p: For each level and then their average, a floor on the p value; NaN for none. For
            the depth of a feature that never moves, it comes from its rank among placebo places.
            For a speed it is 1 if the recorded steps point the other way.
    """

    name: str
    family: str
    estimates: Estimates
    design: Design
    unit: str
    kind: str = ""
    present: Bools | bool = True
    place_p: Floats | float = np.nan

    @cached_property
    def level_tests(self) -> Floats:
        """A row of `TEST` for each level, and then for the average of those that are present."""
        rows = self.design.level_effects
        present = np.broadcast_to(self.present, len(rows))
        tests = self.estimates.tests(np.vstack([rows, present @ rows / max(present.sum(), 1)]))
        tests[~np.append(present, present.any())] = np.nan
        if self.unit == LOG_RATIO:  # from the logarithm to the ratio, short of an overflow
            ends = np.isin(TEST, INTERVAL)
            tests[:, ends] = np.exp(tests[:, ends].clip(max=LARGEST_LOG))
            tests[:, TEST.index("se")] *= tests[:, 0]  # the delta method: times the ratio
        return tests


def level_table(quantities: list[Quantity]) -> pd.DataFrame:
    """Each quantity for each level. A fixed feature must also stand out among other places."""
    rows = []
    for quantity in quantities:
        tests = quantity.level_tests.copy()
        p = tests[:, TEST.index("p")]
        np.copyto(p, quantity.place_p, where=quantity.place_p > p)
        levels = zip(quantity.design.levels, tests, strict=False)  # without their average
        rows += [((quantity.name, text(level)), test) for level, test in levels]
    return tables.table_of(rows, ["term", "level"])


def average_table(quantities: list[Quantity]) -> pd.DataFrame:
    """Each quantity averaged over the levels, with what the findings need to word it."""
    rows = [
        ((q.name, q.family, q.kind, np.ravel(q.place_p)[-1]), q.level_tests[-1]) for q in quantities
    ]
    return tables.table_of(rows, ["term", "family", "kind", "place_p"]).set_index("term")


@dataclass(frozen=True)
class GroupTests:
    """The tests between groups: of the quantities, and of the general surface as a whole."""

    optimum: Estimation
    estimates: Estimates  # of the fixed coefficients
    quantities: list[Quantity]

    @np.errstate(invalid="ignore")  # a difference that the design cannot show is blank
    def comparisons(self) -> pd.DataFrame:
        """Level b minus level a. A ratio is tested as one, and given as a difference."""
        design = self.optimum.study.design
        pairs, contrasts = tables.level_pairs(design.levels if design.is_testable else ())
        keys = ["term", "family", "level_a", "level_b"]
        if not pairs:
            return _adjusted(tables.table_of([], keys))
        changes = contrasts @ design.level_effects  # `contrasts` is (pair, level): -1 at a, 1 at b
        a, b = np.triu_indices(len(design.levels), 1)  # in the order of the `pairs`
        rows: list[tables.Row] = []
        for quantity in self.quantities:
            values = quantity.level_tests[:, 0]
            # `rescaled` keeps df and p, and scales the estimate, se and interval to the difference
            # of the values as shown. That changes only a ratio, whose logarithm was tested.
            tests = tables.rescaled(quantity.estimates.tests(changes), values[b] - values[a])
            tests[np.isnan(tests[:, 0])] = np.nan
            rows += zip([(quantity.name, quantity.family, *p) for p in pairs], tests, strict=True)
        if self._surface:
            for pair, change in zip(pairs, contrasts @ design.level_rows, strict=True):
                rows.append(((SURFACE, DYNAMICS, *pair), self._surface_test(change[None])))
        return _adjusted(tables.table_of(rows, keys))

    def effects(self) -> pd.DataFrame:
        """A row for each quantity and each term of the formula, and for the label `by`."""
        design = self.optimum.study.design
        rows: list[tables.Row] = []
        for q in self.quantities:
            for effect, covariates in design.tested_effects.items():
                # The two levels that it compares, if any, and a trend's suffix, as in " per day".
                a, b, per = design.naming(effect)
                test = q.estimates.only(covariates).joint_test()
                rows.append(((q.name, q.family, q.kind, effect, a, b, q.unit + per), test))
        if self._surface:
            for effect, covariates in design.tested_effects.items():
                a, b, _ = design.naming(effect)
                test = self._surface_test(np.eye(design.covariates.shape[1])[covariates])
                rows.append(((SURFACE, DYNAMICS, "", effect, a, b, ""), test))
        keys = ["term", "family", "kind", "effect", "level_a", "level_b", "unit"]
        table = tables.table_of(rows, keys)
        # What one term of a feature cannot show, its depth and speed cannot show either.
        is_blank = table.p.isna().groupby([table.kind, table.effect]).transform("any")
        table.loc[is_blank & (table.kind != ""), TEST] = np.nan
        return _adjusted(table.drop(columns="kind"))

    @cached_property
    def _surface(self) -> list[int]:
        """The general surface's columns that differ between groups."""
        columns = self.optimum.columns
        return sorted(self.optimum.varying.intersection(columns.plain + columns.broad))

    def _surface_test(self, changes: Floats) -> Floats:
        """The joint test that the general surface is the same after each change of the covariates.

        `changes` is (change, covariate). A surface is no single number, so only df and p are given.
        """
        fixed = self.optimum.structure.fixed
        picks = fixed.column == np.array(self._surface)[:, None]  # (column, fixed coefficient)
        # `fixed.covariate` also counts the tracker noise's own covariates, so those are appended.
        changes = with_tracker_groups(self.optimum.study.design, changes)
        # A row of weights for each change and column: how far that change moves that column.
        slopes = (picks * changes[:, None, fixed.covariate]).reshape(-1, len(fixed))
        test = self.estimates.combined(slopes).joint_test()
        return np.where(np.isin(TEST, ["df", "p"]), test, np.nan)


def _adjusted(table: pd.DataFrame) -> pd.DataFrame:
    """The table with "p_adjusted", Holm's correction within each family, in place of "family"."""
    adjusted = table.p.groupby(table.pop("family")).transform(holm)
    table.insert(list(table).index("ci_low"), "p_adjusted", adjusted)
    return table
