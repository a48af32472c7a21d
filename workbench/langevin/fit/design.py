"""A study's design: which trials share their coefficients, and what those may depend on.

`fit_langevin` builds a `Design` from its arguments `by` and `formula`, and both methods make their
mixed model from it. The terms are:

- A *level* is one value of the label `by`. Without `by` there is one level.
- A *covariate* is a column of the design matrix, and an *effect* is a term of the formula, or `by`.
  An effect has one covariate or, if it is a factor of many values, several contrasts.
- A *unit* is a participant, or a trial if there is only one. Units are independent.
- A *group* is the trials that have the same covariates.
- A *cell* is one unit's trials in one group.

The `DataSummary` has two tables with a row for each trial: ``labels``, and ``trials``, with the
trial's ``participant``, its ``level`` and its number of fitted steps, ``rows``. A parsed `Formula`
makes the design ``matrix`` from the labels, and names each column's effect in ``effects``; the
first is the constant, `MEAN`. A *trend* is a label that it takes as a number, and centres.

A `Refusal` is the error for what the data cannot support. Its third argument, `FORMULA` or
`LEVELS`, tells a fit with ``strict=False`` whether to try again without the formula or `by`.
"""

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

MAX_LEVELS = 100  # a label with more values names trials or people, rather than groups
EXACT = 1e-9  # a share of a variance under this is rounding


@dataclass(frozen=True)
class Design:
    """Who shares coefficients, and the covariates on which those depend.

    Attributes:
        unit: What a unit is: "participant" or "trial".
        trial_cell: Each trial's cell; 0 for a trial that is too short to be fitted.
        covariates: (group, covariate): 1, the contrasts of the `effects`, and then an indicator of
            each level.
        effects: For each covariate before the indicators, the effect that it belongs to.
        cell_group, cell_unit: The index of each cell's group, and of its unit.

    With ``by="age"`` of two levels and no formula, the `effects` are `MEAN` and "age". The first
    level's group has the covariates [1, -0.5, 1, 0], and the second's [1, 0.5, 0, 1].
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
        """The covariates that are indicators of the levels."""
        return range(len(self.effects), self.covariates.shape[1])

    @property
    def n_units(self) -> int:
        """The number of units. The cells are in order of unit, so the last has the highest."""
        return int(self.cell_unit[-1]) + 1

    @property
    def group_level(self) -> Ints:
        """Each group's level."""
        return self._in_level.argmax(axis=1)

    @cached_property
    def _in_level(self) -> Floats:
        """(group, level): the indicators."""
        return self.covariates[:, self.indicators]

    @cached_property
    def level_rows(self) -> Floats:
        """(level, covariate): each level's typical mover, which is the mean of its groups."""
        if len(self.levels) == 1:  # contrasts sum to zero, so the average mover has none
            return np.array([[1.0, *np.zeros(len(self.effects) - 1), 1.0]])
        return (self._in_level / self._in_level.sum(axis=0)).T @ self.covariates

    @cached_property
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
        """How to name an effect in a table: its levels a and b, and the end of its unit.

        An effect of two levels is b minus a. The unit of a trend in days ends in " per day".
        """
        if self.formula is None or effect not in self.formula.effects:
            a, b = self.levels if len(self.levels) == 2 else (None, None)
            return a, b, ""
        # `centres` has each trend's mean. `compared` gives a and b, or two None without a pair.
        trends = [name for name in effect.split(":") if name in self.formula.centres]
        return *self.formula.compared(effect), "".join(f" per {name}" for name in trends)

    @cached_property
    def _between_units(self) -> Floats:
        """(unit, covariate): the covariates that never change within a unit."""
        covariates = self.covariates[self.cell_group, : len(self.effects)]
        firsts = covariates[changes(self.cell_unit)]  # those of each unit's first cell
        return firsts[:, np.all(covariates == firsts[self.cell_unit], axis=0)]

    @cached_property
    def _residual_shares(self) -> Floats:
        """For each unit, the share of its variance that is left in its residual: 1 - leverage."""
        return 1 - np.sum(np.linalg.qr(self._between_units).Q ** 2, axis=1)

    @property
    def leverage_corrections(self) -> Floats:
        """For each unit, 1 / sqrt(1 - leverage), which restores its residual's variance (HC2).

        It is 0 for a unit that is fitted exactly.
        """
        return np.where(self._residual_shares > EXACT, self._residual_shares, np.inf) ** -0.5

    @cached_property
    def strata(self) -> Strata:
        """The sets of units that agree in every factor, for Welch's degrees of freedom.

        A covariate with at most two values is taken for a factor's contrast, and any other for a
        trend. A set's degrees of freedom are the sum of its units' 1 - leverage.
        """
        factors = [column for column in self._between_units.T if len(set(column)) <= 2]
        kinds, stratum = np.unique(factors, axis=1, return_inverse=True)
        members = np.eye(kinds.shape[1])[:, stratum]
        return Strata(members, np.maximum(members @ self._residual_shares[:, None], EXACT))

    def told_apart_within_units(self, covariates: list[int]) -> bool:
        """Whether some unit's cells alone give it a mean and a slope for each of these covariates.

        They do if the unit's X'X has full rank. The covariates are first brought to one scale.
        """
        values = self.covariates[self.cell_group[:, None], [0, *covariates]]
        values /= abs(values).max(axis=0)
        products = sum_by(self.cell_unit, np.einsum("ci,cj->cij", values, values), self.n_units)
        return bool(np.linalg.matrix_rank(products, rtol=1e-10).max() > len(covariates))


def design_of(data: DataSummary, by: str | None, formula: str | None, paper: bool) -> Design:
    """The design of the trials that have steps to fit.

    In the `paper`'s method the units are always participants, and each trial is a cell.
    """
    used = data.trials.rows.to_numpy() > 0
    trials = data.trials[used]
    levels = levels_of(trials, by)
    n_levels = len(levels)
    indicators = np.eye(n_levels)[level_codes(levels, trials.level)]
    matrix = np.ones((len(trials), 1))
    effects = [MEAN]
    parsed = None
    if formula is not None:
        labels = data.labels[used]
        try:
            parsed = parse_formula(formula, labels)
        except Refusal as refusal:
            raise Refusal(refusal.reason, refusal.advice, FORMULA) from None
        matrix = parsed.matrix(labels)
        effects = parsed.effects
    # Unless the formula names `by`, it gets centred contrasts of each level against the first.
    if by is not None and not (parsed and by.casefold() in map(str.casefold, parsed.labels)):
        matrix = np.hstack([matrix, indicators[:, 1:] - 1 / n_levels])
        effects = effects + [by] * (n_levels - 1)
        if np.linalg.matrix_rank(matrix) < len(effects):
            reason = f'The levels of "{by}" follow from the formula\'s labels.'
            raise Refusal(reason, "Leave out one or the other.", LEVELS)
    covariates, group = np.unique(np.hstack([matrix, indicators]), axis=0, return_inverse=True)

    unit_name, unit = independent_units(trials[["participant"]])
    keys = [unit, group]
    if paper:
        unit_name = "participant"
        keys = [pd.factorize(trials.participant)[0], group, np.arange(group.size)]
    (cell_unit, cell_group, *_), cell = np.unique(keys, axis=1, return_inverse=True)
    trial_cell = np.zeros(used.size, dtype=np.int64)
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
    """The levels of `by`, in their order. Values that read alike as text are one level."""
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
