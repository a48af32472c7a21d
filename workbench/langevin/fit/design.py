"""A study's design: which trials share their coefficients, and what those may depend on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints, changes
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.langevin.fit.mixed.inference import Strata
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.fit.refusals import FORMULA, LEVELS
from workbench.stats import MEAN, Formula, independent_units, ordered_levels, parse_formula
from workbench.trajectories.dataset import text, texts

MAX_LEVELS = 100
EXACT = 1e-9  # a share of a variance under this is rounding


@dataclass(frozen=True)
class Design:
    """Who shares coefficients, and the covariates on which those depend.

    A *unit* is a participant, or a trial if there is only one. A *group* is the trials that have
    the same covariates, and a *cell* is one unit's trials in one group.

    Attributes:
        covariates: (group, covariate): 1, the contrasts of the `effects`, and then an indicator of
            each level.
        effects: For each covariate before the indicators, the term that it belongs to.
    """

    by: str | None
    formula: Formula | None
    levels: tuple[object, ...]
    unit: str
    trial_cell: Ints
    cell_group: Ints
    cell_unit: Ints  # in ascending order
    covariates: Floats
    effects: list[str]

    @property
    def indicators(self) -> range:
        return range(len(self.effects), self.covariates.shape[1])

    @property
    def n_units(self) -> int:
        return int(self.cell_unit[-1]) + 1

    @property
    def group_level(self) -> Ints:
        return self.covariates[:, self.indicators].argmax(axis=1)

    @cached_property
    def level_rows(self) -> Floats:
        """The covariates of each level's typical mover."""
        if len(self.levels) == 1:  # contrasts sum to zero, so the average mover has none
            return np.array([[1.0, *np.zeros(len(self.effects) - 1), 1.0]])
        member = self.covariates[:, self.indicators]
        return member.T @ self.covariates / member.sum(axis=0)[:, None]

    @property
    def level_effects(self) -> Floats:
        """`level_rows`, without the indicators."""
        return self.level_rows[:, : len(self.effects)]

    @property
    def is_testable(self) -> bool:
        """Whether differences between groups can be told from those between units."""
        return len(self.cell_unit) > len(self.effects)

    @property
    def tested_effects(self) -> dict[str, Ints]:
        """The covariates of each effect but the mean."""
        names = self.effects[1:] if self.is_testable else []
        return {name: np.flatnonzero(np.array(self.effects) == name) for name in names}

    def naming(self, effect: str) -> tuple[object, object, str]:
        """The levels a and b of an effect that is b minus a, and " per day" for a trend in days."""
        if self.formula is None or effect not in self.formula.effects:
            a, b = self.levels if len(self.levels) == 2 else (None, None)
            return a, b, ""
        trends = [name for name in effect.split(":") if name in self.formula.centres]
        return *self.formula.compared(effect), "".join(f" per {name}" for name in trends)

    @cached_property
    def _between_units(self) -> Floats:
        """(unit, covariate): those that are the same in all cells of a unit."""
        covariates = self.covariates[self.cell_group, : len(self.effects)]
        firsts = covariates[changes(self.cell_unit)]
        return firsts[:, np.all(covariates == firsts[self.cell_unit], axis=0)]

    @cached_property
    def _residual_shares(self) -> Floats:
        """For each unit, the share of its variance that is left in its residual: 1 - leverage."""
        return 1 - np.sum(np.linalg.qr(self._between_units).Q ** 2, axis=1)

    @property
    def leverage_corrections(self) -> Floats:
        """The factors that undo that shrinking; 0 for a unit that is fitted exactly."""
        return np.where(self._residual_shares > EXACT, self._residual_shares, np.inf) ** -0.5

    @cached_property
    def strata(self) -> Strata:
        """The groups into which factors sort the units. A factor's contrasts take two values."""
        is_factor = [len(set(column)) <= 2 for column in self._between_units.T]
        stratum = np.unique(self._between_units[:, is_factor], axis=0, return_inverse=True)[1]
        return Strata(stratum, np.bincount(stratum, self._residual_shares).clip(EXACT))

    def told_apart_within_units(self, covariates: list[int]) -> bool:
        """Whether some unit's own cells give it a mean and a slope for each of these."""
        values = self.covariates[:, [0, *covariates]][self.cell_group]
        values /= abs(values).max(axis=0)
        products = sum_by(self.cell_unit, values[:, :, None] * values[:, None], self.n_units)
        return bool(np.linalg.matrix_rank(products, rtol=1e-10).max() > len(covariates))


def design_of(data: DataSummary, by: str | None, formula: str | None, paper: bool) -> Design:
    """The design. For the `paper`, units are participants and each trial is a cell."""
    used = data.trials.rows.to_numpy() > 0
    trials = data.trials[used]
    levels = levels_of(trials, by)
    indicators = np.eye(len(levels))[level_codes(levels, trials.level)]
    matrix = np.ones((len(trials), 1))
    effects = [MEAN]
    parsed = None
    if formula is not None:
        try:
            parsed = parse_formula(formula, data.labels[used])
        except Refusal as refusal:
            raise Refusal(refusal.reason, refusal.advice, FORMULA) from None
        matrix = parsed.matrix(data.labels[used])
        effects = parsed.effects
    if by is not None and not (parsed and by.casefold() in map(str.casefold, parsed.labels)):
        matrix = np.hstack([matrix, indicators[:, 1:] - 1 / len(levels)])
        effects = effects + [by] * (len(levels) - 1)
        if np.linalg.matrix_rank(matrix) < len(effects):
            reason = f'The levels of "{by}" follow from the formula\'s labels.'
            raise Refusal(reason, "Leave out one or the other.", LEVELS)
    covariates, group = np.unique(np.hstack([matrix, indicators]), axis=0, return_inverse=True)

    unit_name, unit = independent_units(trials[["participant"]])
    keys = [unit, group]
    if paper:
        unit_name = "participant"
        keys = [pd.factorize(trials.participant)[0], group, np.arange(len(trials))]
    cells, cell = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
    cell_unit, cell_group, *_ = cells.T
    trial_cell = np.zeros(len(used), dtype=np.int64)
    trial_cell[used] = cell
    return Design(
        by, parsed, levels, unit_name, trial_cell, cell_group, cell_unit, covariates, effects
    )


def check_testable(design: Design, formula: str | None) -> None:
    """Refuse a design in which each group has one unit."""
    if design.is_testable or len(design.effects) == 1:
        return
    unit = design.unit
    if formula is not None:
        reason = (
            f'The formula "{formula}" has as many coefficients as there are {unit}s to test them.'
        )
        raise Refusal(reason, f"Add {unit}s, or use fewer terms.", FORMULA)
    reason = (
        f'Each level of "{design.by}" has only one {unit}, so a difference between levels cannot '
        f"be told from one between {unit}s."
    )
    raise Refusal(reason, f"Add {unit}s, or fit without by=.", LEVELS)


def levels_of(trials: pd.DataFrame, by: str | None) -> tuple[object, ...]:
    """The levels of `by`, in their order."""
    values = tuple({text(value): value for value in ordered_levels(trials.level)}.values())
    if len(values) > MAX_LEVELS:
        raise ValueError(
            f'"{by}" has {len(values)} different values, and by= compares at most {MAX_LEVELS}. '
            "Name a label that sorts the trials into groups or conditions."
        )
    return values


def level_codes(levels: tuple[object, ...] | list[str], values: object) -> Ints:
    """The index of each value among the levels; -1 if it is none of them."""
    return pd.Index([text(level) for level in levels]).get_indexer(texts(values))
