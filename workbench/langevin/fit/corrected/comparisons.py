"""The corrected fit's tests: of each level, of pairs of levels, and of a formula's effects.

Whatever is tested is a `Quantity`, which is linear in the design's covariates. So a pair of levels
and the same design as a formula are one contrast, and get one p value.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from workbench import stats
from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints
from workbench.langevin.fit import tables
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.findings import DYNAMICS, LOG_RATIO, RESTING, SURFACE
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates
from workbench.trajectories.dataset import text


@dataclass(frozen=True)
class Quantity:
    """Something that is estimated for every group.

    Attributes:
        name: Its ``term`` in the tables.
        family: The tests with which it shares Holm's correction.
        estimates: Its regression on the design's `effects`: the mean, and then the contrasts.
        unit: That of the estimates. A `LOG_RATIO` is tested as it is, and shown as the ratio.
        kind: The kind of feature that it belongs to, if any.
        present: For each level, whether its movers came where the quantity shows.
        place_p: For each level and then their average, the p of a fixed feature's rank among
            other places.
    """

    name: str
    family: str
    estimates: Estimates
    unit: str
    kind: str = ""
    present: Bools | bool = True
    place_p: Floats | float = np.nan

    def level_tests(self, design: Design) -> Floats:
        """A row of `TEST` for each level, and then for the average of those that are present."""
        rows = design.level_effects
        present = np.broadcast_to(self.present, len(rows))
        tests = self.estimates.tests(np.vstack([rows, present @ rows / max(present.sum(), 1)]))
        tests[~np.append(present, present.any())] = np.nan
        if self.unit == LOG_RATIO:
            ends = np.isin(TEST, INTERVAL)
            tests[:, ends] = np.exp(tests[:, ends].clip(max=300))
            tests[:, TEST.index("se")] *= tests[:, 0]
        return tests


def level_table(quantities: list[Quantity], design: Design) -> pd.DataFrame:
    """Each quantity for each level. A fixed feature must also stand out among other places."""
    rows = []
    for quantity in quantities:
        tests = quantity.level_tests(design)
        p = tests[:, TEST.index("p")]
        p[:] = np.where(quantity.place_p > p, quantity.place_p, p)
        rows += [((quantity.name, text(level)), tests[k]) for k, level in enumerate(design.levels)]
    return tables.table_of(rows, ["term", "level"])


def average_table(quantities: list[Quantity], design: Design) -> pd.DataFrame:
    """Each quantity averaged over the levels, with what the findings need to word it."""
    rows = [
        ((q.name, q.family, q.kind, np.ravel(q.place_p)[-1]), q.level_tests(design)[-1])
        for q in quantities
    ]
    return tables.table_of(rows, ["term", "family", "kind", "place_p"]).set_index("term")


@dataclass(frozen=True)
class GroupTests:
    """The tests between groups: of the quantities, the general surface and the time at rest."""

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
            return _adjusted([tables.table_of([], keys)])
        changes = contrasts @ design.level_effects
        a, b = np.triu_indices(len(design.levels), 1)
        rows: list[tables.Row] = []
        for quantity in self.quantities:
            values = quantity.level_tests(design)[:, 0]
            tests = tables.rescaled(quantity.estimates.tests(changes), values[b] - values[a])
            tests[np.isnan(tests[:, 0])] = np.nan
            rows += zip([(quantity.name, quantity.family, *p) for p in pairs], tests, strict=True)
        if self._surface:
            for pair, change in zip(pairs, changes, strict=True):
                rows.append(((SURFACE, DYNAMICS, *pair), self._surface_test(change[None])))
        found = [tables.table_of(rows, keys)]
        if self._resting is not None:
            with suppress(Refusal):  # too few units
                found.append(stats.compare_groups(self._resting, "level", RESTING))
        return _adjusted(found)

    def effects(self) -> pd.DataFrame:
        """A row for each quantity and each term of the formula, and for the label `by`."""
        design = self.optimum.study.design
        effects = design.tested_effects
        rows: list[tables.Row] = []
        for quantity in self.quantities:
            for effect, covariates in effects.items():
                key = quantity.name, quantity.family, quantity.kind, effect, quantity.unit
                rows.append((key, quantity.estimates.only(covariates).joint_test()))
        for effect, covariates in effects.items() if self._surface else []:
            changes = np.eye(len(design.effects))[covariates]
            rows.append(((SURFACE, DYNAMICS, "", effect, ""), self._surface_test(changes)))
        table = tables.table_of(rows, ["term", "family", "kind", "effect", "unit"])
        # What one term of a feature cannot show, its depth and speed cannot show either.
        is_blank = table.p.isna().groupby([table.kind, table.effect]).transform("any")
        table.loc[is_blank & (table.kind != ""), TEST] = np.nan

        table = _adjusted([table.drop(columns="kind"), *self._resting_effects(effects)])
        named = pd.DataFrame(
            map(design.naming, table.effect), columns=["level_a", "level_b", "per"]
        )
        table = table.assign(level_a=named.level_a, level_b=named.level_b)
        table["unit"] = table.unit.where(table.estimate.isna(), table.unit + named.per)
        return table[["term", "effect", "level_a", "level_b", *TEST, "p_adjusted", "unit"]]

    @cached_property
    def _resting(self) -> pd.DataFrame | None:
        """The fitted trials with their labels and their share of time at rest, if any rested."""
        data = self.optimum.study.data
        trials = data.trials[["participant", "level"]].reset_index(drop=True)
        trials = trials.combine_first(data.labels.reset_index(drop=True))
        trials[RESTING] = (data.trials.rest / (data.trials.rest + data.trials.span)).to_numpy()
        return trials if data.trials.rest.any() else None

    def _resting_effects(self, effects: dict[str, Ints]) -> list[pd.DataFrame]:
        design = self.optimum.study.design
        found = []
        if self._resting is not None and effects:
            parts = [design.formula.text] if design.formula else []
            if design.by in effects and design.by not in (
                design.formula.effects if design.formula else []
            ):
                parts.append("C(level)")
            with suppress(Refusal):  # too few units
                table = stats.effects(self._resting, " + ".join(parts).replace("~", ""), RESTING)
                found.append(
                    table.replace({"effect": {"C(level)": design.by}}).assign(unit="share")
                )
        return found

    @cached_property
    def _surface(self) -> list[int]:
        """The general surface's columns that differ between groups."""
        columns = self.optimum.columns
        return sorted(self.optimum.varying.intersection(columns.plain + columns.broad))

    def _surface_test(self, changes: Floats) -> Floats:
        """Whether the general surface is the same after each of these changes of the covariates."""
        fixed = self.optimum.structure.fixed
        changes = np.pad(changes, [(0, 0), (0, len(self.optimum.study.design.indicators))])
        picks = fixed.column == np.array(self._surface)[:, None]
        slopes = (picks * changes[:, None, fixed.covariate]).reshape(-1, len(fixed))
        test = self.estimates.combined(slopes).joint_test()
        return np.where(np.isin(TEST, ["df", "p"]), test, np.nan)


def _adjusted(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The first table and its like, with Holm's correction within each family."""
    table = pd.concat(parts, ignore_index=True)[parts[0].columns]
    families = table.pop("family").fillna(DYNAMICS)
    table.insert(
        table.columns.get_loc("ci_low"),
        "p_adjusted",
        table.p.groupby(families).transform(stats.holm),
    )
    return table
