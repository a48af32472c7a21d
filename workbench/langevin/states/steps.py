"""A study's regression rows, held in memory in the stretches along which the chain runs.

A pause, however many zero steps it lasts, is one row: its length says nothing about the state.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at, offsets_of, ranges
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.samples import Survey, by_stimulus
from workbench.langevin.states.cues import Cues
from workbench.langevin.terms import Place, squared_lengths
from workbench.trajectories.dataset import texts
from workbench.trajectories.features import layouts

MAX_VALUES = 500_000_000
BLOCK_VALUES = 2**17  # stretches are worked on in groups that fit the processor's cache
STILL = 1e-8  # a step under this share of a typical one is zero, but for rounding


@dataclass(frozen=True)
class Steps:
    """Rows in stretches; stretch ``k`` is ``offsets[k]:offsets[k + 1]``."""

    columns: Floats  # (n, d, p + 1), as in `Rows`
    moving: Bools  # False for a pause
    may_pause: Bools  # False for the step that ends one
    span: Ints  # how many steps the row stands for
    situation: Ints
    trial: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def lengths(self) -> Floats:
        """The length of each step."""
        return np.sqrt(squared_lengths(self.columns[:, :, -1]))

    def mean_lengths(self, probabilities: Floats) -> Floats:
        """Each state's mean length of step, zero steps included."""
        return probabilities @ self.lengths / (probabilities @ self.span)

    def pieces(self, starts: Ints, counts: Ints) -> "Steps":
        """These ranges of rows, each as a stretch."""
        return self._rows(ranges(starts, counts), offsets_of(counts))

    def of_trials(self, chosen: Bools) -> "Steps":
        """The rows of the flagged trials."""
        kept = chosen[self.trial[self.offsets[:-1]]]
        return self.pieces(self.offsets[:-1][kept], np.diff(self.offsets)[kept])

    def blocks(self) -> Iterator[tuple[slice, "Steps"]]:
        """Groups of whole stretches, and where each lies among the rows."""
        length = max(BLOCK_VALUES // self.columns[0].size, 2048)
        for first, last in pairwise(offsets_at(changes(self.offsets[:-1] // length))):
            rows = slice(self.offsets[first], self.offsets[last])
            yield rows, self._rows(rows, self.offsets[first : last + 1] - rows.start)

    def _rows(self, rows: Ints | slice, offsets: Ints) -> "Steps":
        taken = {own.name: getattr(self, own.name)[rows] for own in fields(self)[1:-1]}
        return Steps(_some(self.columns, rows), **taken, offsets=offsets)


def blank_columns(n: int, dims: int, width: int) -> Floats:
    """Zeros stored column by column, in which weighting the rows is fastest."""
    return np.zeros((dims, width, n)).transpose(2, 0, 1)


def _some(columns: Floats, rows: Ints | slice) -> Floats:
    if isinstance(rows, slice):
        return columns[rows]
    return columns.transpose(1, 2, 0).take(rows, axis=2).transpose(2, 0, 1)


def gather(ds: xr.Dataset, design: Design, found: Survey, cues: Cues) -> tuple[Steps, Ints, Ints]:
    """The study's rows, their distinct situations, and the sample from which each step is taken."""
    n, width = int(found.trials.rows.sum()), len(design.names) + 1
    if n * design.dims * width > MAX_VALUES:
        raise ValueError(
            f"{n:,} steps with {width - 1} coefficients are more than hidden states can hold in "
            f"memory: the limit is {MAX_VALUES // (design.dims * width):,} steps. Use fewer terms, "
            "a lower rate (wb.resample) or fewer trials (wb.select)."
        )
    columns, done = blank_columns(n, design.dims, width), 0
    age, trial, source = np.empty((3, n), dtype=np.int64)
    for rows in design.blocks(ds):
        new = slice(done, done := done + len(rows.age))
        columns[new], age[new] = rows.columns, rows.age
        trial[new], source[new] = rows.trial, rows.source
    moving = squared_lengths(columns[:, :, -1]) > (STILL * found.step_length) ** 2
    may_pause = np.roll(moving, 1) | (age == 0)
    kept = moving | may_pause
    own = slice(None) if kept.all() else np.flatnonzero(kept)
    situation, distinct = _distinct(_situations(ds, found, cues, trial, source)[own])
    taken = _some(columns, own), moving[own], may_pause[own], np.diff(offsets_at(kept))
    return Steps(*taken, situation, trial[own], offsets_at(age[own] == 0)), distinct, source


def _situations(ds: xr.Dataset, found: Survey, cues: Cues, trial: Ints, source: Ints) -> Ints:
    position, time = ds.position.values[source].astype(float, copy=False), ds.time.values[source]
    distance = np.empty((len(trial), len(cues.radii)))
    known = np.empty(distance.shape, dtype=bool)
    stimuli = found.trials.stimulus.to_numpy()
    for rows, features in by_stimulus(stimuli, trial, layouts(found.features)):

        def so_far(flags: Bools, _: str, own: Ints = trial[rows]) -> Bools:
            return np.maximum.accumulate(np.where(flags, own, -1)) == own

        distance[rows], known[rows] = cues.sense(
            Place(position[rows], features, time[rows]), so_far
        )
    levels = pd.Index(texts(cues.levels)).get_indexer(texts(found.trials.level))
    return cues.situations(distance, known, time, levels[trial])


def _distinct(rows: Ints) -> tuple[Ints, Ints]:
    """For each row its index among the distinct rows, and those. Hashing keeps the time linear."""
    index = np.zeros(len(rows), dtype=np.int64)
    for column in rows.T:
        if spread := np.ptp(column):
            index = pd.factorize(index * (spread + 1) + column)[0]
    distinct = np.empty((index.max() + 1, rows.shape[1]), dtype=np.int64)
    distinct[index] = rows
    return index, distinct
