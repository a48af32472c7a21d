"""A study's rows of the paper's regression, with earlier steps as further columns.

A pause, however many zero steps it lasts, is one row: its length says nothing about the state.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at
from workbench.langevin.fit import Samples, regressors, steps_from
from workbench.langevin.terms import Potential

BLOCK_VALUES = 2**17  # stretches are worked on in groups that fit the processor's cache
SHORTEST_BLOCK = 2048  # rows; with fewer, Python's overhead would count
LONGEST_STRETCH = 2**16  # rows; the chain starts afresh after so many, which bounds a block
PIECE = 250  # rows that stay together in a random sample
SPARE = 1.5  # a sample is not worth taking from fewer than so many times its rows
STILL = 1e-8  # a step under this share of a typical one is zero, but for rounding


@dataclass(frozen=True)
class Columns:
    """Stands in for the (axis, column, row) array, which is made only a block at a time.

    The columns are the terms' forces, the last step, its `lags` earlier changes, and the step.
    """

    samples: Samples
    dt: float
    terms: Potential
    momentum: bool
    now: Ints  # the sample from which each row's step is taken
    age: np.ndarray  # how many rows precede it since a gap or a pause, up to 127
    lags: int = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        dims = len(self.samples.runs.position.T)
        return dims, len(self.terms.names(dims)) + self.momentum + self.lags + 1, len(self.now)

    def take(self, rows: Ints, axis: int) -> "Columns":
        """Some rows, as from the array."""
        return replace(self, now=self.now[rows], age=self.age[rows])

    def made(self) -> Floats:
        values = np.empty(self.shape)
        for start in range(0, len(self.now), LONGEST_STRETCH):
            rows = slice(start, start + LONGEST_STRETCH)
            np.concatenate(self._parts(self.now[rows], self.age[rows]), 1, out=values[..., rows])
        return values

    def _parts(self, now: Ints, age: Ints) -> list[Floats]:
        parts = regressors(self.samples, now, self.terms, self.momentum, self.dt)
        later: Any = parts[-1] if self.lags else None  # the last step
        for lag in range(1, self.lags + 1):
            earlier = steps_from(self.samples, now - lag - 1)
            parts.append((later - earlier) * (age >= lag))
            later = earlier
        return [*parts, steps_from(self.samples, now)]


@dataclass(frozen=True)
class Rows:
    """Rows in stretches, along which the chain runs; ``k`` is ``offsets[k]:offsets[k + 1]``."""

    columns: Floats | Columns
    offsets: Ints
    length: Floats  # of the step
    moving: Bools  # False for a pause
    may_pause: Bools  # False for the step that ends one
    span: Ints  # how many steps the row stands for
    pattern: Ints  # of the covariates of switching
    trial: Ints

    def __len__(self) -> int:
        return len(self.length)

    @property
    def values(self) -> Floats:
        return self.columns.made() if isinstance(self.columns, Columns) else self.columns

    @property
    def row_shape(self) -> tuple[int, ...]:
        """The numbers of axes and of columns."""
        return self.columns.shape[:2]

    @property
    def firsts(self) -> Ints:
        """The first row of each stretch."""
        return self.offsets[:-1]

    def held(self) -> "Rows":
        """The rows with their columns in memory."""
        return replace(self, columns=self.values)

    def with_lags(self, lags: int) -> "Rows":
        """With so many earlier steps. The rows must not be held."""
        assert isinstance(self.columns, Columns)
        return replace(self, columns=replace(self.columns, lags=lags))

    def mean_lengths(self, probabilities: Floats) -> Floats:
        """Each state's mean length of step, zero steps included."""
        return probabilities @ self.length / (probabilities @ self.span)

    def only(self, kept: Bools) -> "Rows":
        """The flagged rows. The chain starts afresh after those that are left out."""
        starts = changes(kept)
        starts[self.firsts] = True
        return self._take(np.flatnonzero(kept), offsets_at(starts[kept]))

    def sample(self, size: int, rng: np.random.Generator) -> "Rows":
        """Random pieces with about so many moving steps; all the rows if they are not many more."""
        if self.moving.sum() <= SPARE * size:
            return self
        piece = np.arange(len(self)) // PIECE
        moving = np.bincount(piece, self.moving)
        order = rng.permutation(len(moving))
        return self.only(np.isin(piece, order[moving[order].cumsum() <= size]))

    def blocks(self) -> Iterator[tuple[slice, "Rows"]]:
        """Groups of whole stretches, held in memory, and where each lies among the rows."""
        length = max(BLOCK_VALUES // math.prod(self.row_shape), SHORTEST_BLOCK)
        for first, last in pairwise(offsets_at(changes(self.firsts // length))):
            offsets = self.offsets[first : last + 1]
            rows = slice(offsets[0], offsets[-1])
            yield rows, self._take(rows, offsets - rows.start).held()

    def _take(self, rows: Any, offsets: Ints) -> "Rows":
        """These rows: a slice, which shares their memory, or their indices."""
        is_view = isinstance(self.columns, np.ndarray) and isinstance(rows, slice)
        return Rows(
            self.values[..., rows] if is_view else self.columns.take(rows, axis=2),
            offsets,
            length=self.length[rows],
            moving=self.moving[rows],
            may_pause=self.may_pause[rows],
            span=self.span[rows],
            pattern=self.pattern[rows],
            trial=self.trial[rows],
        )


def rows_of(samples: Samples, dt: float, terms: Potential, momentum: bool) -> tuple[Columns, Rows]:
    """The rows of evenly spaced samples, as yet without earlier steps and covariate patterns."""
    runs = samples.runs
    ends = np.flatnonzero(runs.ages() >= 2)  # the steps that have one before them end at these
    if not ends.size:
        raise Refusal("At this rate no trial has three positions in a row.", "Pass a higher rate=.")
    length = runs.moves()[ends]
    moving = length > STILL * length.mean()
    after_gap = np.diff(ends, prepend=0) > 1
    may_pause = np.roll(moving, 1) | after_gap
    kept = moving | may_pause
    ends = ends[kept]
    after_gap = after_gap[kept]
    may_pause = may_pause[kept]
    age = _counts_since(after_gap | ~may_pause).clip(max=127).astype(np.int8)
    columns = Columns(samples, dt, terms, momentum, ends - 1, age)
    return columns, Rows(
        columns,
        offsets=offsets_at(_counts_since(after_gap) % LONGEST_STRETCH == 0),
        length=length[kept],
        moving=moving[kept],
        may_pause=may_pause,
        span=np.diff(offsets_at(kept)),
        pattern=np.zeros_like(ends),
        trial=runs.sample_trials()[ends],
    )


def _counts_since(starts: Bools) -> Ints:
    """How many elements each lies after the latest start."""
    index = np.arange(starts.size)
    return index - np.maximum.accumulate(index * starts)
