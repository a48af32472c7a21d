"""The regression's rows: the step r[i+1] - r[i], against the step before and the terms' forces."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import exprel

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.samples import by_stimulus, row_samples
from workbench.langevin.terms import Drag, FeatureTerm, Place, Potential, Term, squared_lengths
from workbench.trajectories.dataset import label, text, texts
from workbench.trajectories.features import Feature, feature_table, layouts, trial_stimuli
from workbench.trajectories.runs import even_runs

MOMENTUM = "momentum"
BLOCK_VALUES = 2**19  # rows are made a block at a time, so the design matrix never exists whole
LEAST_PERSISTENCE = 0.02
SHORT_STEP = 0.1  # a term is not averaged along steps under this share of its size

# A step's change of velocity feels the force from a step before to a step after, with a
# triangular weight. These are the places at which that is sampled, in steps from r[i].
NODES = np.arange(-3, 4) / 4
WEIGHTS = (1 - abs(NODES)) / 4
NEAR = 3  # beyond this many of its sizes a term is too flat to need averaging


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of the regression."""

    columns: Floats  # (n, d, p + 1): a column for each of the design's names, and then the step
    age: Ints  # how many rows precede each in its unbroken stretch
    trial: Ints
    source: Ints  # the dataset's sample r[i]
    openings: Floats  # for each row of age 0 or 1, its stretch's first step


@dataclass(frozen=True, eq=False)
class Design:
    """How a dataset becomes rows.

    `sweep` is the share of the last step, back and forward, along which narrow terms are
    averaged. `damping` has, for each level, an earlier estimate of the columns' coefficients:
    where `Drag` adds friction, a force moves the mover less, and the rows allow for that.
    """

    potential: Potential
    dims: int
    momentum: bool = True
    by: str | None = None
    levels: tuple[object, ...] = ("",)
    sweep: float = 0.0
    step_length: float = 0.0
    damping: Floats | None = None

    @cached_property
    def names(self) -> list[str]:
        return self.potential.names(self.dims) + [MOMENTUM] * self.momentum

    @cached_property
    def slices(self) -> list[tuple[Term, slice]]:
        return self.potential.slices(self.dims)

    @property
    def penalised(self) -> set[int]:
        """The columns whose strengths are shrunk towards zero."""
        return {c for term, s in self.slices if term.penalised for c in range(s.start, s.stop)}

    def columns_of(self, kind: type | tuple[type, ...]) -> Ints:
        """The columns that belong to terms of this class."""
        owned = [range(s.start, s.stop) for term, s in self.slices if isinstance(term, kind)]
        return np.array([column for columns in owned for column in columns], dtype=np.int64)

    def trial_levels(self, ds: xr.Dataset) -> Ints:
        """For each trial, the index of its level of `by`."""
        if self.by is None:
            return np.zeros(ds.sizes["trial"], dtype=np.int64)
        values = texts(label(ds, self.by))
        codes = pd.Index([text(level) for level in self.levels]).get_indexer(values)
        if np.any(codes < 0):
            raise ValueError(f'The fit saw no trial with {self.by} = "{values[codes < 0][0]}".')
        return codes

    def blocks(self, ds: xr.Dataset) -> Iterator[Rows]:
        """The dataset's rows in order, a block at a time. None spans a gap."""
        runs = even_runs(ds)
        samples, ages = row_samples(runs)
        trials, levels = runs.sample_trials()[samples], self.trial_levels(ds)
        stimuli, scenes = trial_stimuli(ds), layouts(feature_table(ds))
        width = len(self.names) + 1
        length = max(BLOCK_VALUES // (self.dims * width), 256)
        for start in range(0, len(samples), length):
            now, age, trial = (a[start : start + length] for a in (samples, ages, trials))
            before, here, after = (runs.position.take(now + k, axis=0) for k in (-1, 0, 1))
            last = here - before
            columns = np.empty((len(now), self.dims, width))
            columns[:, :, -1] = after - here
            if self.momentum:
                columns[:, :, -2] = last
            everywhere = Place(here, time=runs.time[now])
            for term, own in self.slices:
                if not isinstance(term, FeatureTerm):
                    columns[:, :, own] = term.forces(everywhere)
            acting = np.zeros((len(now), width - 1))
            for rows, features in by_stimulus(stimuli, trial, scenes):
                times = runs.time[now[rows]]
                self._fill_features(columns, acting, rows, here[rows], last[rows], times, features)
            if self.damping is not None:
                self._damp(columns, acting, self.damping[levels[trial]])
            second = (now - age)[age < 2]
            openings = runs.position[second] - runs.position[second - 1]
            yield Rows(columns, age, trial, runs.source[now], openings)

    def _fill_features(
        self,
        columns: Floats,
        acting: Floats,
        rows: Ints | slice,
        here: Floats,
        last: Floats,
        time: Floats,
        features: list[Feature],
    ) -> None:
        place = Place(np.asfortranarray(here), features, time)
        sweep = self.sweep * last
        margin = np.sqrt(squared_lengths(sweep))
        for term, own in self.slices:
            if not isinstance(term, FeatureTerm):
                continue
            felt = term.acts if isinstance(term, Drag) else term.forces
            values = felt(place)
            if self.sweep * self.step_length > SHORT_STEP * term.size:
                reach = min(term.reach, NEAR * term.size) + margin
                near = np.flatnonzero(place.distance(term.kind) < reach)
                points = (here[near] + NODES[:, None, None] * sweep[near]).reshape(-1, self.dims)
                along = felt(
                    Place(np.asfortranarray(points), features, np.tile(time[near], len(NODES)))
                )
                values[near] = np.tensordot(
                    WEIGHTS, along.reshape(len(NODES), *values[near].shape), 1
                )
            if isinstance(term, Drag):
                acting[rows, own.start], values = values, -last[:, :, None] * values[:, None, None]
            columns[rows, :, own] = values

    def _damp(self, columns: Floats, acting: Floats, estimates: Floats) -> None:
        drags, free = self.columns_of(Drag), estimates[:, -1]
        local = free - np.einsum("nk,nk->n", acting[:, drags], estimates[:, drags])
        forces = np.setdiff1d(np.arange(len(self.names) - 1), drags)
        columns[:, :, forces] *= (response(local) / response(free))[:, None, None]


def response(phi: Floats) -> Floats:
    """How far a force moves the mover in a step, against no friction: (1 - phi) / -ln phi."""
    return exprel(np.log(np.maximum(phi, LEAST_PERSISTENCE)))
