"""Passes over a study for the corrected fit, in memory or a part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.fit.corrected.likelihood import Likelihood
from workbench.langevin.fit.corrected.rows import Rows, make_rows
from workbench.langevin.fit.corrected.stand_in import StandIn
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, PartProducts, added_up
from workbench.langevin.fit.recording.cleaning import thinned
from workbench.langevin.fit.recording.samples import LEAD, DataSummary, Samples, Treatment, share_of
from workbench.langevin.terms import Potential, Term
from workbench.trajectories.parts import Loader

CHECKED_SAMPLES = 36_000
CHECKED_STRETCHES = 500

Sums = tuple[PartProducts, Floats, int]  # with the standard errors' products, and the steps


@dataclass(frozen=True)
class Study:
    """A study's rows for one potential. Those of a small study are made once."""

    parts: Sequence[Loader]
    executor: Executor | None
    data: DataSummary
    treatment: Treatment
    design: Design
    stand_in: StandIn
    potential: Potential

    @cached_property
    def pilot(self) -> Samples:
        pilot = self.data.pilot
        return replace(pilot, runs=thinned(pilot.runs, self.treatment.least_step))

    @cached_property
    def pilot_rows(self) -> list[Rows]:
        return list(run_all(self.rows_of, list(self.pilot.blocks())))

    @cached_property
    def checked_rows(self) -> list[Rows]:
        """The rows that the shams and the checks see: all, or an even share of many."""
        runs = self.pilot.runs
        most = min(CHECKED_SAMPLES, CHECKED_STRETCHES * len(runs.time) // len(runs.lengths))
        if len(runs.time) <= 1.5 * most:
            return self.pilot_rows
        few = replace(self.pilot, runs=share_of(runs, most, most // 16))
        return list(run_all(self.rows_of, list(few.blocks())))

    @property
    def rows_of(self) -> Callable[[Samples], Rows]:
        return partial(make_rows, self.potential, self.stand_in, self.data.centre, self.data.extent)

    def products(
        self, likelihood: Likelihood, values: Floats, random: Ints, extra: Sequence[Term] = ()
    ) -> tuple[CrossProducts, Floats, int]:
        """The deviance near each cell's values, the errors' covariance, and the number of steps.

        `extra` terms get columns too, at a strength of zero.
        """
        design, dims = self.design, len(self.data.centre)
        job = partial(_block_sums, likelihood, values, design.cell_group, random, extra)
        sums: Iterator[Sums]
        if self.data.is_whole and self.executor is None:
            sums = run_all(partial(job, design.trial_cell), self.pilot_rows)
        else:
            cells = np.split(design.trial_cell, np.cumsum(np.bincount(self.data.trials.part))[:-1])
            each = partial(_part_sums, job, self.treatment, self.rows_of)
            items = list(zip(self.parts, cells, strict=True))
            sums = (own for part in run_all(each, items, self.executor, "Fitting") for own in part)
        squares, steps = np.zeros((dims, dims)), 0

        def counted() -> Iterator[PartProducts]:
            nonlocal squares, steps
            for products, own, n in sums:
                squares, steps = squares + own, steps + n
                yield products

        width = values.shape[1] + len(Potential(tuple(extra)).names(dims)) + 1
        total = added_up(counted(), design.cell_group, random, width)
        return total, squares / max(steps, 1), steps


def cells_of(rows: Rows, trial_cell: Ints) -> tuple[Ints, Ints]:
    """The cells in a block, and which of them each row is in."""
    runs = rows.samples.runs
    cells, cell = np.unique(trial_cell[runs.trial], return_inverse=True)
    return cells, np.repeat(cell, runs.lengths)


def _block_sums(
    likelihood: Likelihood,
    values: Floats,
    cell_group: Ints,
    random: Ints,
    extra: Sequence[Term],
    trial_cell: Ints,
    rows: Rows,
) -> Sums:
    cells, cell = cells_of(rows, trial_cell)
    rows = rows.adding([(term, 0.0) for term in extra]) if extra else rows
    sums, squares = likelihood.quadratic(rows, values[cells], cell, springs_follow=not extra)
    return PartProducts.of(cells, sums, cell_group, random), squares, int(np.sum(rows.age >= LEAD))


def _part_sums(
    job: Callable[[Ints, Rows], Sums],
    treatment: Treatment,
    rows_of: Callable[[Samples], Rows],
    part: tuple[Loader, Ints],
) -> list[Sums]:
    load, trial_cell = part
    return [job(trial_cell, rows_of(block)) for block in treatment.samples(load()).blocks()]
