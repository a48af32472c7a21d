"""The rows of the regression that every hidden state fits: the paper's Eq. 9, with earlier steps.

`study` makes the rows with `rows_of`, and the rest of the package reads them. With positions r on
an even grid of times and step[i] = r[i+1] - r[i], each state has its own coefficients b, phi, c in

    step[i] = b . forces(r[i]) + phi step[i-1]
              + c1 (step[i-1] - step[i-2]) + c2 (step[i-2] - step[i-3]) + ... + error

The first line is Eq. 9. Sampling and tracker noise correlate its errors, and the second line takes
that correlation up. Differences span the same space as the earlier steps themselves would, but they
vanish in steady motion. So phi remains the total weight of past steps, and a difference that is
unknown can be set to zero, which assumes only that the earlier movement was steady.

The terms:

- A *step* is the move from one sample of the even grid to the next.
- A *pause* is a run of steps of length zero.
- A *row* is a step that moves, or a whole pause. Only moving rows enter the regression. Each state
  has a probability of beginning a pause instead, and a pause's length is not modelled.
- A *stretch* is a run of rows without a gap (lost samples, or a new trial). The Markov chain starts
  afresh in each stretch. The first step after a gap is no row, since no last step precedes it.
- The *columns* are, in order: each term's force, the last step (with momentum), the changes between
  earlier steps (the *lags*), and the step itself, which is the response. Their values are an
  (axis, column, row) array. It is either *held* in memory, or *lazy* and made a block at a time.

For example, six steps after a gap make four rows:

    step          move   move   zero   zero   move   move
    row            -      0      1      -      2      3
    moving                True   False         True   True
    span                  1      2             1      1
    may_pause             True   True          False  True
    usable_lags           0      1             0      1

Row 2 starts from rest: its last step is zero, and so are its lags, which would otherwise depend on
the pause's length. It is certain to move, since one more zero would have been part of row 1.

The grid's positions come as `Samples`, whose `runs` hold them in unbroken pieces, end to end. For
each sample, `runs.ages()` counts those before it in its piece, and `runs.moves()` is its distance
from the one before. `steps_from` gives the steps that start at some samples, and `regressors` the
forces there and the last step. All such pieces of the array are (axis, column, row).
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
# The chain also starts afresh after so many rows without a gap. No computation needs that cut, but
# it is part of the documented likelihood. `study` takes the same number as a size of block.
LONGEST_STRETCH = 2**16
PIECE = 250  # rows that stay together in a random sample, so that it shows how long states last
SPARE = 1.5  # a sample is not worth taking from fewer than so many times its rows
STILL = 1e-8  # a step under this share of a typical one is zero, but for rounding


@dataclass(frozen=True)
class LazyColumns:
    """All that is needed to make the (axis, column, row) array, which may not fit in memory.

    `shape` and `take` are those of the array, so that either can serve as `StepRows.columns`.
    """

    samples: Samples  # the grid's positions (in `runs`), and the features around them
    dt: float  # seconds in a step
    terms: Potential
    momentum: bool
    now: Ints  # for each row, the sample from which its step is taken
    # For each row, how many lags are known: the number of rows before it since a gap or the end of
    # a pause. It is kept in one byte, so it stops at 127, far above the lags that are ever used.
    usable_lags: np.ndarray
    lags: int = 0  # how many columns of lags to make

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of axes, columns and rows. The last column is the response."""
        dims = len(self.samples.runs.position.T)
        width = len(self.terms.names(dims)) + self.momentum + self.lags + 1
        return dims, width, len(self.now)

    def take(self, rows: Ints | slice, axis: int = -1) -> "LazyColumns":
        """The columns of some rows. `axis` is always that of the rows."""
        return replace(self, now=self.now[rows], usable_lags=self.usable_lags[rows])

    def made(self) -> Floats:
        """The array. A lag that would reach back across a gap or a pause is zero."""
        # Each piece is (axis, column, row). `past` has step[i-1], step[i-2] and so on.
        forces_and_last = regressors(self.samples, self.now, self.terms, self.momentum, self.dt)
        step, *past = (steps_from(self.samples, self.now - back) for back in range(self.lags + 2))
        lagged = [
            (later - earlier) * (lag < self.usable_lags)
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
    may_pause: Bools  # whether a pause could begin here; False only for the row just after a pause
    span: Ints  # how many steps the row stands for: 1, or a pause's length
    # Switching between states depends on covariates, such as the distance to a target. This is the
    # index of the row's values among the study's distinct sets of them; see `switching`.
    pattern: Ints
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
    """The columns and rows of samples that are `dt` seconds apart.

    There are no lags yet, and `pattern` is all zeros as a placeholder. `study` fills in both, since
    it needs these rows to find them.
    """
    runs = samples.runs
    samples_since_gap = runs.ages()
    ends = np.flatnonzero(samples_since_gap >= 2)  # the samples that end a step with one before it
    if not ends.size:
        raise Refusal("At this rate no trial has three positions in a row.", "Pass a higher rate=.")
    length = runs.moves()[ends]  # each sample's distance from the one before
    moving = length > STILL * length.mean()
    after_gap = np.diff(ends, prepend=0) > 1
    after_move = np.roll(moving, 1)
    may_pause = after_move | after_gap

    is_row = moving | may_pause  # a pause's first step stands for all of its steps
    ends = ends[is_row]
    after_gap = after_gap[is_row]
    may_pause = may_pause[is_row]
    after_pause = ~may_pause
    usable_lags = _counts_since(after_gap | after_pause).clip(max=127).astype(np.int8)
    columns = LazyColumns(samples, dt, terms, momentum, now=ends - 1, usable_lags=usable_lags)
    return columns, StepRows(
        columns,
        begins=_counts_since(after_gap) % LONGEST_STRETCH == 0,
        length=length[is_row],
        moving=moving[is_row],
        may_pause=may_pause,
        span=np.diff(offsets_at(is_row)),  # the steps from each row to the next
        pattern=np.zeros_like(ends),
        trial=runs.sample_trials()[ends],
    )


def _counts_since(starts: Bools) -> Ints:
    """For each element, how many places it lies after the latest flagged one."""
    index = np.arange(starts.size)
    return index - np.maximum.accumulate(index * starts)
