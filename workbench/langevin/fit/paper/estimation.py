"""The paper's regression: each step on the step before it and on the terms' forces (Eq. 9)."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, PartProducts, added_up, sum_by
from workbench.langevin.fit.mixed.model import MixedModel, Solution
from workbench.langevin.fit.mixed.structure import Coefficients, Structure
from workbench.langevin.fit.paper.regression import Regression, coefficient_index
from workbench.langevin.fit.recording.samples import LEAD, DataSummary, Samples, Treatment, ages
from workbench.langevin.fit.refusals import check_columns
from workbench.langevin.terms import Drag, Potential, Term
from workbench.trajectories.parts import Loader

MAX_TURNS = 40
TOLERANCE = 2e-3
EVEN = Treatment(even=True)


def paper_columns(block: Samples, potential: Potential, momentum: bool) -> Floats:
    """(axis, sample, column): the forces at the sample before, the step before, and the step."""
    position = np.ascontiguousarray(block.runs.position.T)
    steps = np.diff(position, prepend=position[:, :1])
    last = np.roll(steps, 1, axis=1)
    place = block.place(np.roll(position, 1, axis=1).T)
    place = replace(place, time=np.roll(block.runs.time, 1), velocity=last.T)
    columns = [
        -(term.acts(place) * last)[None] if isinstance(term, Drag) else term.forces(place).T
        for term in potential
    ]
    columns += [last[None]] * momentum + [steps[None]]
    return np.ascontiguousarray(np.moveaxis(np.concatenate(columns), 0, -1))


@dataclass
class PaperEstimation:
    """Random intercepts for participant, trial and time index. The last correlates the axes."""

    parts: Sequence[Loader]
    executor: Executor | None
    data: DataSummary
    design: Design
    potential: Potential
    momentum: bool
    shared: float = 0.0  # the time index's variance, over the residual one
    variances: Floats | None = None

    def __post_init__(self) -> None:
        design, self.dims = self.design, len(self.data.low)
        self.steps, slices = int(self.data.trials.rows.sum()), self.potential.slices(self.dims)
        index = coefficient_index(self.potential, self.dims, self.momentum, len(design.levels))
        penalised = [
            k for term, own in slices if term.penalised for k in range(own.start, own.stop)
        ]
        fixed = {
            index[level, column]: (indicator if own[0] != own[-1] else 0, column, -1)
            for column, own in enumerate(index.T)
            for level, indicator in enumerate(design.indicators)
        }
        fixed |= {index[0, column]: (0, column, 0) for column in penalised}
        variance = itertools.count(int(bool(penalised)))  # the intercept is the first column
        of_units = [(0, 0, next(variance))] if design.n_units > 1 else []
        of_cells = [(0, 0, next(variance))] if len(design.cell_unit) > design.n_units else []
        own = map(Coefficients.of, ([fixed[k] for k in sorted(fixed)], of_units, of_cells))
        self.structure = Structure(design.covariates, design.cell_group, design.cell_unit, *own)

    def run(self, most: int = 0) -> None:
        """One pass over the study gives all that the likelihood needs."""
        self._sums = self._pass(self.potential, self.structure.random)
        by_level = sum_by(self.design.group_level, self._sums[0].groups, len(self.design.levels))
        size = len(self.structure.fixed) - self.structure.penalised
        check_columns(self.potential, self.dims, by_level, self.steps, size)
        pooled = by_level.sum(axis=0)
        scale = np.sqrt(pooled.diagonal())
        if (
            not self.structure.penalised
            and np.linalg.eigvalsh(pooled / np.outer(scale, scale))[0] < 1e-13
        ):
            raise Refusal("Every step can be predicted exactly: the movement has no random part.")
        self.solution, self.converged = self._optimise(reml=False)

    def resize(self, potential: Potential) -> None:
        self.potential = potential

    def products(self, extra: Sequence[Term], random: Ints) -> CrossProducts:
        """With the columns of `extra` terms after the potential's."""
        return self._combined(
            self._pass(self.potential + Potential(tuple(extra)), random), self.shared
        )

    def deviance(self, products: CrossProducts) -> float:
        model = MixedModel(products, self.structure, self.steps * self.dims)
        return model.solve(self.solution.variances, False).deviance

    def regression(self, reml: bool) -> Regression:
        deviance = self._deviance(self.shared, self.solution.variances, False)
        solution, converged = self._optimise(True) if reml else (self.solution, self.converged)
        structure, size = self.structure, len(self.structure.fixed)
        levels = structure.of_cells, structure.of_units
        return Regression(
            self.potential,
            self.momentum,
            self.design.levels,
            self.data,
            solution.estimates(self.steps * self.dims - size, trust_zeros=True),
            innovation=solution.residual * (np.eye(self.dims) + self.shared),
            random_sd=np.sqrt(
                [[solution.residual * solution.variances[own.variance].sum()] for own in levels]
            ),
            steps=self.steps,
            log_likelihood=-deviance / 2,
            n_parameters=size - structure.penalised + min(self.dims, 2) + structure.n_variances,
            converged=converged,
        )

    def _pass(self, potential: Potential, random: Ints) -> list[CrossProducts]:
        """The products summed over the axes, and those of the axes' sum."""
        design, width = self.design, len(potential.names(self.dims)) + self.momentum + 1
        cells = np.split(design.trial_cell, np.cumsum(np.bincount(self.data.trials.part))[:-1])
        job = partial(_part_sums, potential, self.momentum, design.cell_group, random)
        items = list(zip(self.parts, cells, strict=True))
        sums = [own for part in run_all(job, items, self.executor, "Fitting") for own in part]
        return [added_up(sums[k::2], design.cell_group, random, width) for k in (0, 1)]

    def _combined(self, sums: list[CrossProducts], shared: float) -> CrossProducts:
        (each, together), weight = sums, shared / (1 + self.dims * shared)
        groups, cells = each.groups - weight * together.groups, each.cells - weight * together.cells
        return CrossProducts(groups, cells, each.random)

    def _model(self, shared: float) -> MixedModel:
        return MixedModel(
            self._combined(self._sums, shared), self.structure, self.steps * self.dims
        )

    def _deviance(self, shared: float, variances: Floats, reml: bool) -> float:
        return self._model(shared).solve(variances, reml).deviance + self.steps * np.log1p(
            self.dims * shared
        )

    def _optimise(self, reml: bool) -> tuple[Solution, bool]:
        """The variances and the axes' correlation in turn, which hardly affect each other."""
        nudge = min(self.steps**-0.5, 0.01)
        for _ in range(MAX_TURNS):
            solution, converged = self._model(self.shared).optimise(reml, self.variances, TOLERANCE)
            self.variances, x = solution.variances, np.log1p(self.dims * self.shared)
            tried = np.expm1(x + nudge * np.array([-1, 0, 1])) / self.dims
            down, here, up = (self._deviance(own, self.variances, reml) for own in tried)
            step = -nudge * (up - down) / 2 / max(up + down - 2 * here, 1e-9) * (self.dims > 1)
            step = np.clip(step, -min(x, 1.0), 1.0)  # Newton's, and never to a negative variance
            if abs(step) < 1e-3 * nudge:
                return solution, converged
            self.shared = float(np.expm1(x + step) / self.dims)
        return solution, False


def _part_sums(
    potential: Potential, momentum: bool, cell_group: Ints, random: Ints, part: tuple[Loader, Ints]
) -> list[PartProducts]:
    from workbench.langevin.fit.mixed._kernels import add_products

    (load, trial_cell), found = part, []
    for block in EVEN.samples(load()).blocks():
        columns, runs = paper_columns(block, potential, momentum), block.runs
        cells, cell = np.unique(trial_cell[runs.trial], return_inverse=True)
        weight = np.tile((ages(runs) >= LEAD).astype(float), (len(columns), 1))
        for mixing in (np.eye(len(columns)), np.ones((1, len(columns)))):
            sums = np.zeros((len(cells), *columns.shape[2:] * 2))
            add_products(columns, weight, mixing, np.repeat(cell, runs.lengths), sums)
            found.append(PartProducts.of(cells, sums, cell_group, random))
    return found
