"""Passes over a study for the corrected fit, in memory or a part at a time.

A *pass* runs the Kalman filter over every sample. For each *cell* (one individual's trials in one
group) it adds up a quadratic that approximates the deviance near the cell's present *values*, which
are its parameters as the optimiser sees them. A quadratic is kept as the sums of products of a
regression, which has a *column* for each value (the potential's strengths first) and then the
response.

A pass works on *blocks* of samples, which fit in a processor's cache and can be filtered side by
side. A small study's blocks are made once and kept. A large study is read again in each pass, and
only an even share of it is held in memory.

The samples come in three forms:

- `Runs` holds *stretches* (series of samples without a break) end to end. Its `time` has an entry
  for each sample, and its `lengths` and `trial` have one for each stretch.
- `Samples` are such `runs` together with the features among which they were recorded.
- `Rows` are one block's `samples`, ready for the filter: each has the step that ends at it, and the
  force that each term would exert in that step at a strength of 1. `rows.age` counts the samples
  before each in its stretch. The first `LEAD` (two) of a stretch are given, and not predicted.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.fit.corrected.likelihood import BlockFilter, Likelihood
from workbench.langevin.fit.corrected.pilot import PilotModel, step_variance
from workbench.langevin.fit.corrected.rows import Rows, make_rows
from workbench.langevin.fit.corrected.scoring import quadratics
from workbench.langevin.fit.design import Design, level_codes
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, PartProducts, added_up
from workbench.langevin.fit.recording.samples import LEAD, Samples, Treatment, share_of, thinned
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.parameters import Parameters
from workbench.langevin.terms import Potential, Term
from workbench.stats import independent_units, mean_test
from workbench.trajectories.parts import Loader
from workbench.trajectories.runs import Runs

# The checks and the placebo places see about this much, which gives an autocorrelation to 0.005.
CHECKED_SAMPLES = 36_000
CHECKED_STRETCHES = 500  # or so many stretches, if those are short
WORTH_SHARING = 1.5  # a share's rows are made anew, which does not pay unless it spares a third
LEAST_PIECES = 16  # a share is taken in so many pieces at least, to come from all over the study
CURVATURE_POINTS = 4000  # a spring need not be exact, as what it misses is a force
LEAST_NUDGE = 1e-3  # of the data's extent, for a mover that has hardly any noise


class Pass(NamedTuple):
    """What one pass over the study finds."""

    products: CrossProducts  # of the deviance near each cell's values
    error_covariance: Floats  # of the standardised errors, between the axes
    steps: int  # that were predicted


class _BlockSums(NamedTuple):
    """What one block adds to a `Pass`."""

    products: PartProducts
    squared_errors: Floats
    steps: int


@dataclass(frozen=True)
class Study:
    """A study's rows for one potential. Those of a small study are made once.

    Attributes:
        parts: Functions that each load one part of the study, a dataset of whole trials.
        executor: What shares the parts out among workers, if anything.
        data: What a first look through the parts found. `data.pilot_runs` are the stretches that it
            kept in memory, not yet thinned, and `data.pilot` is the same as `Samples`. The table
            `data.trials` has each trial's `part`, its number of predicted steps (`rows`), and its
            seconds in motion (`span`) and at `rest`. `data.extent` is the positions' widest range.
        treatment: The rule that picks the samples to fit from a loaded part. It sets aside rests
            and glitches, and thins the others to at least `least_step` seconds apart.
        design: Which cell each trial is in, which group each cell, and which level each group.
        pilot_model: A simple model, a mover on a spring, that was fitted to the samples in memory.
            It says where each step is expected to lead, and so where the forces are taken.
        potential: The terms whose strengths are fitted.
    """

    parts: Sequence[Loader]
    executor: Executor | None
    data: DataSummary
    treatment: Treatment
    design: Design
    pilot_model: PilotModel
    potential: Potential

    @cached_property
    def in_memory(self) -> Samples:
        """The samples that are held in memory: all, or an even share of a large study."""
        return replace(
            self.data.pilot, runs=thinned(self.data.pilot_runs, self.treatment.least_step)
        )

    @cached_property
    def rows_in_memory(self) -> list[Rows]:
        """The rows of those samples, in blocks."""
        return self.rows(self.in_memory.runs)

    @cached_property
    def checked_rows(self) -> list[Rows]:
        """The rows that the shams and the checks see: all, or an even share of many."""
        runs = self.in_memory.runs
        # Samples over stretches is a stretch's mean length. So the second limit is the number of
        # samples in `CHECKED_STRETCHES` stretches of that length.
        most = min(CHECKED_SAMPLES, CHECKED_STRETCHES * len(runs.time) // len(runs.lengths))
        if len(runs.time) <= WORTH_SHARING * most:
            return self.rows_in_memory
        return self.rows(share_of(runs, samples=most, longest=most // LEAST_PIECES))

    @cached_property
    def curvature(self) -> Floats:
        """(strength, axis, axis): each term's Hessian at a strength of 1, as a mean over time.

        Times the strengths and summed, it is the spring that the Kalman filter solves exactly. It
        is found by central differences of the force, at about `CURVATURE_POINTS` of the steps.
        """
        pilot = self.pilot_model
        # The standard deviation of one step's end. `step_variance` is for a noise of 1.
        one_step = np.sqrt(pilot.noise * step_variance(pilot.step, pilot.mass, pilot.memory))
        # The force is compared over that distance either way, since a sharper bend is not felt.
        nudge = max(float(one_step), LEAST_NUDGE * self.data.extent)
        every = sum(len(rows.age) for rows in self.checked_rows) // CURVATURE_POINTS + 1
        # Each block gives the sum of its Hessians times their steps' seconds, and of those seconds.
        each = (rows.curvatures(self.potential, every, nudge) for rows in self.checked_rows)
        sums, seconds = map(sum, zip(*each, strict=True))
        mean = np.asarray(sums / seconds)
        return np.nan_to_num(mean + mean.mT) / 2  # differences are not exactly symmetric

    @cached_property
    def trial_level(self) -> Ints:
        """Each trial's level of `by`."""
        design = self.design
        return design.group_level[design.cell_group[design.trial_cell]]

    @cached_property
    def rest_shares(self) -> pd.Series:
        """Each trial's share of time at rest. Its `span` is the seconds that are not rests."""
        trials = self.data.trials
        return trials.rest / (trials.rest + trials.span)

    @cached_property
    def resting(self) -> Floats:
        """(level, 3): the share of time at rest as a mean over the units, and its 95% limits."""
        trials = self.data.trials
        levels = self.design.levels
        _, unit = independent_units(trials)  # the number of each trial's unit
        # (level, unit): the mean of the trials' shares. It is NaN where a unit lacks a level.
        means = self.rest_shares.groupby([level_codes(levels, trials.level), unit]).mean().unstack()
        test = mean_test(means.loc[range(len(levels))].to_numpy())
        return np.column_stack([test.estimate, test.ci_low, test.ci_high]).clip(0, 1)

    def came_within(self, kind: str, reach: float) -> Bools:
        """For each level, whether any of its movers came so near to a feature of the kind.

        A level that did not has no estimate for that kind. Distances were measured only for the
        kinds that have a term. Any other kind's depth comes from the general surface, which acts
        everywhere, so its distance is taken as 0 and every fitted trial counts as near.
        """
        trials = self.data.trials
        # Each trial's least distance from the kind; infinite if the trial has no such feature.
        nearest = np.asarray(trials.get(f"nearest {kind}", 0.0))
        is_near = np.isfinite(nearest) & (nearest <= reach) & (trials.rows.to_numpy() > 0)
        return np.isin(range(len(self.design.levels)), self.trial_level[is_near])

    def rows(self, runs: Runs) -> list[Rows]:
        """The rows of some of the samples that are held in memory."""
        return list(run_all(self._rows_of, list(replace(self.in_memory, runs=runs).blocks())))

    @property
    def _rows_of(self) -> Callable[[Samples], Rows]:
        """The function that makes a block's rows, in a form that can be sent to a worker."""
        return partial(make_rows, self.potential, self.pilot_model, self.data.extent)

    def take_pass(
        self,
        likelihood: Likelihood,
        cells: Parameters,
        values: Floats,
        random: Ints,
        extra: Sequence[Term] = (),
    ) -> Pass:
        """The quadratics of the deviance near each cell's present values.

        Args:
            likelihood: What the filter needs besides the parameters.
            cells: Each cell's parameters.
            values: (cell, column): the same, as the optimiser sees them.
            random: The columns that have random coefficients, whose sums are kept for each cell.
                They are numbered as in the result, with the `extra` columns already in place.
            extra: Candidates in the search for a term's size. Their own strengths are zero, and the
                result's columns are | strengths | extra | the other values | response |.
        """
        design = self.design
        dims = len(self.data.low)  # `low` has the least position on each axis
        added = len(Potential(tuple(extra)).names(dims))  # the number of extra columns
        n_strengths = len(likelihood.stiffness)  # (strength, axis): a diagonal of `curvature`
        values = np.insert(values, [n_strengths] * added, 0.0, axis=1)
        job = partial(_block_sums, likelihood, cells, values, design.cell_group, random, extra)
        blocks: Iterator[_BlockSums]
        if self.data.is_whole and self.executor is None:  # every sample is already in memory
            blocks = run_all(partial(job, design.trial_cell), self.rows_in_memory)
        else:
            # Each part is loaded again, and is sent the cells of its own trials.
            ends = np.cumsum(np.bincount(self.data.trials.part))
            parts = list(zip(self.parts, np.split(design.trial_cell, ends[:-1]), strict=True))
            # `with_rests=True` means "leave any rests in", which spares the search for them. If the
            # first look found none, that gives the same samples sooner.
            has_no_rests = not self.data.trials.rest.any()
            treatment = replace(self.treatment, with_rests=has_no_rests)
            each_part = partial(_part_sums, job, treatment, self._rows_of)
            blocks = chain.from_iterable(run_all(each_part, parts, self.executor, "Fitting"))
        squared_errors = np.zeros((dims, dims))
        steps = 0

        def counted() -> Iterator[PartProducts]:
            """Each block's products as it arrives, so that they are never all in memory."""
            nonlocal squared_errors, steps
            for block in blocks:
                squared_errors += block.squared_errors
                steps += block.steps
                yield block.products

        products = added_up(counted(), design.cell_group, random, values.shape[1] + 1)
        return Pass(products, squared_errors / max(steps, 1), steps)


def cells_of(rows: Rows, trial_cell: Ints) -> tuple[Ints, Ints]:
    """The cells that have rows in a block, and for each row its cell's index among those."""
    runs = rows.samples.runs
    cells, cell = np.unique(trial_cell[runs.trial], return_inverse=True)
    return cells, np.repeat(cell, runs.lengths)


def _block_sums(
    likelihood: Likelihood,
    parameters: Parameters,
    values: Floats,
    cell_group: Ints,
    random: Ints,
    extra: Sequence[Term],
    trial_cell: Ints,
    rows: Rows,
) -> _BlockSums:
    """One block's sums. `take_pass` explains the arguments."""
    cells, cell = cells_of(rows, trial_cell)
    if extra:
        rows = rows.adding(extra)
    sums, squared_errors = quadratics(BlockFilter(likelihood, rows, parameters.take(cells), cell))
    # Each cell's sums G give the deviance (-d, 1) G (-d, 1) of a move d from its values. The mixed
    # model needs it in the new values x = values + d. So the response, which is the last row and
    # column, gains the other columns times the values: y - X d = (y + X values) - X x.
    sums[:, :, -1] += np.einsum("cij,cj->ci", sums[:, :, :-1], values[cells])
    sums[:, -1, :] += np.einsum("cij,ci->cj", sums[:, :-1, :], values[cells])
    products = PartProducts.of(cells, sums, cell_group, random)
    predicted_steps = int(np.sum(rows.age >= LEAD))
    return _BlockSums(products, squared_errors, predicted_steps)


def _part_sums(
    job: Callable[[Ints, Rows], _BlockSums],
    treatment: Treatment,
    rows_of: Callable[[Samples], Rows],
    part: tuple[Loader, Ints],
) -> list[_BlockSums]:
    """The sums of each block of one part of a study, which is loaded for that."""
    load, trial_cell = part
    return [job(trial_cell, rows_of(block)) for block in treatment.samples(load()).blocks()]
