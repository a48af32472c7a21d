"""The rows of the regression that every hidden state fits: the paper's Eq. 9, with earlier steps.

`study` makes the rows with `rows_of`, and the rest of the package reads them. The terms:

- A *step* is the move from one sample of the even grid to the next.
- A *pause* is a run of steps of length zero.
- A *row* is a step that moves, or a whole pause. A pause's length says nothing about the state.
- A *stretch* is a run of rows without a gap. The Markov chain starts afresh in each stretch.
- The *columns* are, in order: each term's force, the last step (with momentum), the changes between
  earlier steps (the *lags*), and the step itself, which is the response. Their values are an
  (axis, column, row) array. It is either *held* in memory, or *lazy* and made a block at a time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at
from workbench.langevin.fit import Samples, regressors, steps_from
from workbench.langevin.terms import Potential

BLOCK_VALUES = 2**17  # a megabyte, so that a block stays in the processor's cache
SHORTEST_BLOCK = 2048  # rows; with fewer, Python's overhead would count
LONGEST_STRETCH = 2**16  # rows; a longer stretch is cut
PIECE = 250  # rows that stay together in a random sample, so that it shows how long states last
SPARE = 1.5  # a sample is not worth taking from fewer than so many times its rows
STILL = 1e-8  # a step under this share of a typical one is zero, but for rounding


@dataclass(frozen=True)
class LazyColumns:
    """All that is needed to make the (axis, column, row) array, which may not fit in memory.

    `shape` and `take` are those of the array, so that either can serve as `StepRows.columns`.
    """

    samples: Samples
    dt: float  # seconds in a step
    terms: Potential
    momentum: bool
    now: Ints  # for each row, the sample from which its step is taken
    age: np.ndarray  # for each row, how many precede it since a gap or a pause; a byte, so to 127
    lags: int = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        dims = len(self.samples.runs.position.T)
        width = len(self.terms.names(dims)) + self.momentum + self.lags + 1
        return dims, width, len(self.now)

    def take(self, rows: Ints | slice, axis: int = -1) -> "LazyColumns":
        """The columns of some rows. `axis` is always that of the rows."""
        return replace(self, now=self.now[rows], age=self.age[rows])

    def made(self) -> Floats:
        """The array. A lag that would reach back across a gap or a pause is zero."""
        forces_and_last = regressors(self.samples, self.now, self.terms, self.momentum, self.dt)
        step, *past = (steps_from(self.samples, self.now - back) for back in range(self.lags + 2))
        lagged = [
            (later - earlier) * (self.age > lag)
            for lag, (later, earlier) in enumerate(pairwise(past))
        ]
        return np.concatenate([*forces_and_last, *lagged, step], axis=1, out=np.empty(self.shape))


@dataclass(frozen=True)
class StepRows:
    """A study's rows, in order of time. Every field but `columns` has one value for each row."""

    columns: Floats | LazyColumns  # (axis, column, row)
    begins: Bools  # True for the first row of a stretch
    length: Floats  # of the step, in the data's units
    moving: Bools  # False for a pause
    may_pause: Bools  # False for the step that ends a pause, which cannot be one itself
    span: Ints  # how many steps the row stands for: 1, or a pause's length
    pattern: Ints  # which of the study's distinct patterns of covariates it has; see `switching`
    trial: Ints  # the index of its trial

    def __len__(self) -> int:
        return len(self.length)

    @property
    def row_shape(self) -> tuple[int, ...]:
        """The numbers of axes and of columns."""
        return self.columns.shape[:2]

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """A few thousand rows at a time: which they are, and their (axis, column, row) values."""
        length = max(BLOCK_VALUES // math.prod(self.row_shape), SHORTEST_BLOCK)
        for start in range(0, len(self), length):
            where = slice(start, start + length)
            if isinstance(self.columns, LazyColumns):
                yield where, self.columns.take(where).made()
            else:
                yield where, self.columns[..., where]

    @property
    def values(self) -> Floats:
        """The (axis, column, row) array of all the rows."""
        if isinstance(self.columns, np.ndarray):
            return self.columns
        values = np.empty(self.columns.shape)
        for where, block in self.blocks():
            values[..., where] = block
        return values

    def with_lags(self, lags: int) -> "StepRows":
        """The same rows with this many lags among their columns, which must be lazy."""
        assert isinstance(self.columns, LazyColumns)
        return replace(self, columns=replace(self.columns, lags=lags))

    def mean_lengths(self, probabilities: Floats) -> Floats:
        """Each state's mean length of step, zeros included, from (state, row) probabilities."""
        return probabilities @ self.length / (probabilities @ self.span)

    def only(self, kept: Bools) -> "StepRows":
        """The flagged rows. A new stretch begins after any that are left out."""
        rows = np.flatnonzero(kept)
        fields = {**vars(self), "begins": self.begins | changes(kept)}
        return StepRows(**{name: field.take(rows, axis=-1) for name, field in fields.items()})

    def sample(self, size: float, rng: np.random.Generator) -> "StepRows":
        """Random pieces with about `size` moving steps; or `self`, if it has not many more."""
        if self.moving.sum() <= SPARE * size:
            return self
        piece = np.arange(len(self)) // PIECE
        moving = np.bincount(piece, self.moving)
        order = rng.permutation(len(moving))
        return self.only(np.isin(piece, order[moving[order].cumsum() <= size]))


def rows_of(
    samples: Samples, dt: float, terms: Potential, momentum: bool
) -> tuple[LazyColumns, StepRows]:
    """The columns and rows of samples that are `dt` seconds apart, without lags and patterns."""
    runs = samples.runs
    ends = np.flatnonzero(runs.ages() >= 2)  # the samples that end a step with another before it
    if not ends.size:
        raise Refusal("At this rate no trial has three positions in a row.", "Pass a higher rate=.")
    length = runs.moves()[ends]
    moving = length > STILL * length.mean()
    after_gap = np.diff(ends, prepend=0) > 1
    may_pause = np.roll(moving, 1) | after_gap

    is_row = moving | may_pause  # a pause's first step stands for all of its steps
    ends = ends[is_row]
    after_gap = after_gap[is_row]
    may_pause = may_pause[is_row]
    age = _counts_since(after_gap | ~may_pause).clip(max=127).astype(np.int8)
    columns = LazyColumns(samples, dt, terms, momentum, ends - 1, age)
    return columns, StepRows(
        columns,
        begins=_counts_since(after_gap) % LONGEST_STRETCH == 0,
        length=length[is_row],
        moving=moving[is_row],
        may_pause=may_pause,
        span=np.diff(offsets_at(is_row)),
        pattern=np.zeros_like(ends),
        trial=runs.sample_trials()[ends],
    )


def _counts_since(starts: Bools) -> Ints:
    """For each element, how many places it lies after the latest flagged one."""
    index = np.arange(starts.size)
    return index - np.maximum.accumulate(index * starts)
