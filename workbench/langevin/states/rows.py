"""A study's regression rows: the step r[i+1] - r[i], against the terms' forces and earlier steps.

A pause, however many zero steps it lasts, is one row: its length says nothing about the state.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at, offsets_of, ranges
from workbench.langevin.terms import Drag, Layouts, Place, Potential, squared_lengths
from workbench.trajectories.runs import Runs

BLOCK_VALUES = 2**17  # stretches are worked on in groups that fit the processor's cache
LONGEST_STRETCH = 2**16  # rows; the chain starts afresh after so many, which bounds a block
PIECE = 250  # rows that stay together in a random sample
STILL = 1e-8  # a step under this share of a typical one is zero, but for rounding


@dataclass(frozen=True)
class Columns:
    """Stands in for the (row, axis, column) array, which is made only a block at a time.

    The columns are the terms' forces, the last step, its `lags` earlier changes, and the step.
    """

    runs: Runs
    layouts: Layouts
    stimuli: Ints  # of each trial
    sample: Ints  # each row's r[i], among the runs
    age: np.ndarray  # how many rows precede it since a gap or a pause, up to 127
    terms: Potential
    momentum: bool
    lags: int = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        dims = self.runs.position.shape[1]
        return len(self.sample), dims, len(self.terms.names(dims)) + self.momentum + self.lags + 1

    def __getitem__(self, rows: Ints | slice) -> "Columns":
        return replace(self, sample=self.sample[rows], age=self.age[rows])

    def step(self, lag: int = 0) -> Floats:
        """Each row's step, or the one so many before it."""
        ends = (self.runs.position.take(self.sample - lag + k, 0, mode="clip") for k in (1, 0))
        return np.subtract(*ends)

    def trial(self) -> Ints:
        return self.runs.trial[np.searchsorted(self.runs.offsets, self.sample, "right") - 1]

    def place(self) -> Place:
        points, time = self.runs.position.take(self.sample, axis=0), self.runs.time[self.sample]
        velocity = self.step(1) / (time - self.runs.time[self.sample - 1])[:, None]
        return Place(points, self.layouts, time, self.stimuli[self.trial()], velocity)

    def made(self) -> Floats:
        """The array, stored column by column, in which weighting the rows is fastest."""
        n, dims, width = self.shape
        values = np.empty((dims, width, n)).transpose(2, 0, 1)
        for start in range(0, n, LONGEST_STRETCH):
            rows = slice(start, start + LONGEST_STRETCH)
            self[rows]._fill(values[rows])
        return values

    def _fill(self, values: Floats) -> None:
        place, last = self.place(), self.step(1)
        for term, own in self.terms.slices(values.shape[1]):
            if isinstance(term, Drag):
                values[:, :, own.start] = -last * term.acts(place)[:, None]
            else:
                values[:, :, own] = term.forces(place)
        values[:, :, -1] = self.step()
        if self.momentum:
            values[:, :, -2 - self.lags] = last
        for lag in range(1, self.lags + 1):
            later, last = last, self.step(lag + 1)
            values[:, :, lag - self.lags - 2] = (later - last) * (self.age >= lag)[:, None]


@dataclass(frozen=True)
class Rows:
    """Rows in stretches, along which the chain runs; ``k`` is ``offsets[k]:offsets[k + 1]``."""

    columns: Floats | Columns
    length: Floats  # of the step
    moving: Bools  # False for a pause
    may_pause: Bools  # False for the step that ends one
    span: Ints  # how many steps the row stands for
    situation: Ints
    trial: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.length)

    @property
    def values(self) -> Floats:
        return self.columns.made() if isinstance(self.columns, Columns) else self.columns

    def held(self) -> "Rows":
        """The rows with their columns in memory."""
        return replace(self, columns=self.values)

    def mean_lengths(self, probabilities: Floats) -> Floats:
        """Each state's mean length of step, zero steps included."""
        return probabilities @ self.length / (probabilities @ self.span)

    def of_trials(self, chosen: Bools) -> "Rows":
        """The rows of the flagged trials."""
        kept = chosen[self.trial[self.offsets[:-1]]]
        return self._pieces(self.offsets[:-1][kept], np.diff(self.offsets)[kept])

    def sample(self, size: int, rng: np.random.Generator) -> "Rows":
        """Random pieces with about so many moving steps; all the rows if they are not many more."""
        if self.moving.sum() <= 1.5 * size:
            return self
        cuts = np.union1d(self.offsets, np.arange(0, len(self), PIECE))
        order = rng.permutation(len(cuts) - 1)
        moving = np.add.reduceat(self.moving, cuts[:-1], dtype=np.int64)[order]
        chosen = np.sort(order[np.cumsum(moving) <= size])
        return self._pieces(cuts[chosen], np.diff(cuts)[chosen])

    def blocks(self) -> Iterator[tuple[slice, "Rows"]]:
        """Groups of whole stretches, held in memory, and where each lies among the rows."""
        length = max(BLOCK_VALUES // int(np.prod(self.columns.shape[1:])), 2048)
        for first, last in pairwise(offsets_at(changes(self.offsets[:-1] // length))):
            rows = slice(self.offsets[first], self.offsets[last])
            yield rows, self._take(rows, self.offsets[first : last + 1] - rows.start).held()

    def _pieces(self, starts: Ints, counts: Ints) -> "Rows":
        return self._take(ranges(starts, counts), offsets_of(counts))

    def _take(self, rows: Ints | slice, offsets: Ints) -> "Rows":
        taken = {own.name: getattr(self, own.name)[rows] for own in fields(self)[1:-1]}
        if isinstance(self.columns, Columns) or isinstance(rows, slice):
            return Rows(self.columns[rows], **taken, offsets=offsets)
        columns = self.columns.transpose(1, 2, 0).take(rows, axis=2).transpose(2, 0, 1)
        return Rows(columns, **taken, offsets=offsets)


def gather(runs: Runs, layouts: Layouts, stimuli: Ints) -> tuple[Columns, Rows]:
    """The rows of evenly spaced runs, as yet without terms, and all in one situation."""
    counts = np.maximum(runs.lengths - 2, 0)
    sample = ranges(runs.offsets[:-1] + 1, counts)
    if not len(sample):
        raise Refusal("At this rate no trial has three positions in a row.", "Pass a higher rate=.")
    opens = np.diff(sample, prepend=-1) > 1
    length = np.sqrt(squared_lengths(np.diff(runs.position, axis=0)))[sample]
    moving = length > STILL * length.mean()
    may_pause = np.roll(moving, 1) | opens
    kept = moving | may_pause
    sample, opens, length, moving, may_pause = (
        values[kept] for values in (sample, opens, length, moving, may_pause)
    )
    ages = np.diff(offsets_at(opens | ~may_pause))
    age = np.minimum(ranges(0 * ages, ages), 127).astype(np.int8)
    columns = Columns(runs, layouts, stimuli, sample, age, Potential(), momentum=True)
    lengths = np.diff(offsets_at(opens))
    offsets = offsets_at(ranges(0 * lengths, lengths) % LONGEST_STRETCH == 0)
    span, situation = np.diff(offsets_at(kept)), np.zeros(len(sample), dtype=np.int64)
    return columns, Rows(
        columns, length, moving, may_pause, span, situation, columns.trial(), offsets
    )
