"""A study's design: which trials share their coefficients, and what those may depend on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.langevin.fit.recording.samples import DataSummary
from workbench.langevin.fit.refusals import FORMULA, LEVELS
from workbench.stats import MEAN, parse_formula
from workbench.trajectories.dataset import text, texts

MAX_LEVELS = 100


@dataclass(frozen=True)
class Design:
    """A unit is a participant, or a trial if there is only one; a cell, its trials of one group.

    The covariates are 1, the contrasts of the `effects`, and then an indicator of each level.
    """

    by: str | None
    levels: tuple[object, ...]
    unit: str
    trial_cell: Ints
    cell_group: Ints
    cell_unit: Ints  # in ascending order
    covariates: Floats  # (group, covariate)
    effects: list[str]  # of the covariates before the indicators

    @property
    def indicators(self) -> range:
        return range(len(self.effects), self.covariates.shape[1])

    @property
    def n_units(self) -> int:
        return int(self.cell_unit[-1]) + 1

    @property
    def group_level(self) -> Ints:
        return self.covariates[:, self.indicators].argmax(axis=1)

    @property
    def level_rows(self) -> Floats:
        """The covariates of each level's typical mover."""
        if len(self.levels) == 1:
            return np.eye(self.covariates.shape[1])[[0, -1]].sum(axis=0, keepdims=True)
        member = self.covariates[:, self.indicators]
        return member.T @ self.covariates / member.sum(axis=0)[:, None]

    @property
    def is_testable(self) -> bool:
        """Whether differences between groups can be told from those between units."""
        return len(self.cell_unit) > len(self.effects)

    @property
    def effect_covariates(self) -> dict[str, Ints]:
        """The covariates of the mean, and of each effect."""
        return {name: np.flatnonzero(np.array(self.effects) == name) for name in self.effects}

    @property
    def df_between_units(self) -> int:
        """The units, less the coefficients that only they can tell."""
        steps = np.diff(self.covariates[self.cell_group, : len(self.effects)], axis=0)
        return self.n_units - int(np.sum(~steps[np.diff(self.cell_unit) == 0].any(axis=0)))

    def told_apart_within_units(self, covariates: list[int]) -> bool:
        """Whether some unit's own cells give it a mean and a slope for each of these."""
        values = self.covariates[:, [0, *covariates]][self.cell_group]
        values /= abs(values).max(axis=0)
        products = sum_by(self.cell_unit, values[:, :, None] * values[:, None], self.n_units)
        return bool(np.linalg.matrix_rank(products, rtol=1e-10).max() > len(covariates))


def design_of(data: DataSummary, by: str | None, formula: str | None, paper: bool) -> Design:
    """The design. For the `paper`, units are participants and each trial is a cell."""
    used = data.trials.rows.to_numpy() > 0
    trials, levels = data.trials[used], levels_of(data.trials[used], by)
    indicators = np.eye(len(levels))[level_codes(levels, trials.level)]
    matrix, effects, labels = np.ones((len(trials), 1)), [MEAN], []
    if formula is not None:
        try:
            parsed = parse_formula(formula, data.labels[used])
        except Refusal as refusal:
            raise Refusal(refusal.reason, refusal.advice, FORMULA) from None
        matrix, effects = parsed.matrix(data.labels[used]), parsed.effects
        labels = [name.casefold() for name in parsed.labels]
    if by is not None and by.casefold() not in labels:
        matrix = np.hstack([matrix, indicators[:, 1:] - 1 / len(levels)])
        effects = effects + [by] * (len(levels) - 1)
        if np.linalg.matrix_rank(matrix) < len(effects):
            reason = f'The levels of "{by}" follow from the formula\'s labels.'
            raise Refusal(reason, "Leave out one or the other.", LEVELS)
    covariates, group = np.unique(np.hstack([matrix, indicators]), axis=0, return_inverse=True)
    by_person, own = paper or trials.participant.nunique() > 1, np.arange(len(trials))
    keys = pd.factorize(trials.participant)[0] if by_person else own, group, own * paper
    cells, cell = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
    trial_cell = np.zeros(len(used), dtype=np.int64)
    trial_cell[used] = cell
    unit = "participant" if by_person else "trial"
    return Design(by, levels, unit, trial_cell, cells[:, 1], cells[:, 0], covariates, effects)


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
    """The levels of `by`, sorted."""
    values = list({text(value): value for value in trials.level.tolist()}.values())
    if len(values) > MAX_LEVELS:
        raise ValueError(
            f'"{by}" has {len(values)} different values, and by= compares at most {MAX_LEVELS}. '
            "Name a label that sorts the trials into groups or conditions."
        )
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))


def level_codes(levels: tuple[object, ...] | list[str], values: object) -> Ints:
    """The index of each value among the levels; -1 if it is none of them."""
    return pd.Index([text(level) for level in levels]).get_indexer(texts(values))
