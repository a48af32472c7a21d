"""Clean arrays for the numerics: no lost positions, no repeated times, cut at every break."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at, offsets_of
from workbench.trajectories.dataset import channel_names, validate

MISSED_SAMPLE = 1.5  # a step this many times the usual one, or as many times shorter, is a break


@dataclass(frozen=True)
class Runs:
    """Stretches of samples, end to end; stretch ``k`` is ``offsets[k]:offsets[k + 1]``."""

    time: Floats
    position: Floats
    source: Ints  # for each sample, its index in the dataset (the first, of those averaged)
    offsets: Ints
    trial: Ints  # for each stretch, the index of its trial
    run: np.ndarray  # for each stretch, the dataset's run number

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def spans(self) -> Floats:
        """The seconds from each stretch's first sample to its last."""
        return self.time[self.offsets[1:] - 1] - self.time[self.offsets[:-1]]

    def steps(self) -> Floats:
        """The time from the sample before; NaN at the start of a stretch."""
        return steps_within(self.time, self.offsets)

    def moves(self) -> Floats:
        """The distance from the sample before; NaN at the start of a stretch."""
        squares = np.zeros(len(self.time))
        for axis in self.position.T:
            squares[1:] += np.diff(axis) ** 2
        squares[self.offsets[:-1]] = np.nan
        return np.sqrt(squares, out=squares)

    def ages(self) -> Ints:
        """How many samples precede each in its stretch."""
        return np.arange(len(self.time)) - np.repeat(self.offsets[:-1], self.lengths)

    def split(self, starts: Bools) -> "Runs":
        """The same samples, with a new stretch from each flagged one."""
        if not starts.any():
            return self
        starts = starts.copy()
        starts[self.offsets[:-1]] = True
        offsets = offsets_at(starts)
        parent = np.searchsorted(self.offsets, offsets[:-1], side="right") - 1
        return replace(self, offsets=offsets, trial=self.trial[parent], run=self.run[parent])

    def only(self, kept: Bools) -> "Runs":
        """The flagged stretches."""
        return self if kept.all() else self.keeping(np.repeat(kept, self.lengths))

    def keeping(self, kept: Bools) -> "Runs":
        """The flagged samples, in the same stretches. A stretch without any goes."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        counts = np.diff(np.searchsorted(rows, self.offsets))
        left = counts > 0
        return Runs(
            self.time[rows],
            self.position.take(rows, axis=0),
            self.source[rows],
            offsets_of(counts[left]),
            self.trial[left],
            self.run[left],
        )

    def sample_trials(self) -> Ints:
        """For each sample, the index of its trial."""
        return np.repeat(self.trial, self.lengths)

    def trial_offsets(self, n_trials: int) -> Ints:
        """Where each trial's samples start, and after them where the last trial's end."""
        return self.offsets[np.searchsorted(self.trial, np.arange(n_trials + 1))]


def located(position: Floats) -> Bools:
    """Which samples have a position."""
    found = np.isfinite(position[:, 0])
    for axis in position.T[1:]:
        found &= np.isfinite(axis)
    return found


def recorded_runs(ds: xr.Dataset, keep: Bools | None = None) -> Runs:
    """The dataset's runs without lost positions, and with equal times averaged.

    `keep` flags the samples to use, such as those with the pen down.
    """
    bounds = validate(ds)
    run = ds.run.values
    time = ds.time.values
    position = np.ascontiguousarray(ds.position.values, dtype=float)
    used = located(position) if keep is None else located(position) & keep
    source = np.flatnonzero(used)
    if len(source) < len(time):
        run = run[used]
        time = time[used]
        position = position.take(source, axis=0)
    starts = changes(run)
    firsts = np.searchsorted(source, bounds)
    starts[firsts[firsts < len(source)]] = True
    trial = np.searchsorted(bounds, source[starts], side="right") - 1
    run = run[starts]
    fresh = starts | changes(time)
    if not fresh.all():
        time = time[fresh]
        position = _averaged(position, fresh)
        source = source[fresh]
        starts = starts[fresh]
    return Runs(time, position, source, offsets_at(starts), trial, run)


def _averaged(position: Floats, fresh: Bools) -> Floats:
    """The mean of each fresh sample and the repeats that follow it."""
    means = position.compress(fresh, axis=0)
    repeats = np.flatnonzero(~fresh)
    owner = repeats - np.arange(1, len(repeats) + 1)
    groups = offsets_at(changes(owner))
    # Summing differences keeps a position that did not change exactly as it was.
    spread = np.add.reduceat(position.take(repeats, axis=0) - means[owner], groups[:-1])
    means[owner[groups[:-1]]] += spread / (np.diff(groups)[:, None] + 1)
    return means


def unbroken_runs(ds: xr.Dataset) -> Runs:
    """The runs, also broken at each lost position, whatever the dataset's run numbers say."""
    return cut_at_lost(ds, recorded_runs(ds))


def cut_at_lost(ds: xr.Dataset, runs: Runs) -> Runs:
    """Some of a dataset's samples, with a new stretch after each of its lost positions."""
    after = np.searchsorted(runs.source, np.flatnonzero(~located(ds.position.values)))
    starts = np.zeros(len(runs.time) + 1, dtype=bool)
    starts[after] = True
    return runs.split(starts[:-1])


def bridged_runs(ds: xr.Dataset, keep: Bools | None = None) -> Runs:
    """The runs, joined wherever only lost positions part them.

    A run that starts on a lost sample marks a real break, and so does a change of ``contact``.
    """
    runs = recorded_runs(ds, keep)
    firsts = runs.source[runs.offsets[:-1]]
    lasts = np.roll(runs.source[runs.offsets[1:] - 1], 1)
    bridged = ~located(ds.position.values[firsts - 1])
    bridged &= ds.run.values[firsts - 1] == np.roll(runs.run, 1)
    bridged &= ds.time.values[firsts] > ds.time.values[lasts]
    if "contact" in channel_names(ds):
        bridged &= (ds.contact.values[firsts] > 0) == (ds.contact.values[lasts] > 0)
    starts = changes(runs.trial) | ~bridged
    offsets = runs.offsets[np.append(starts, True)]
    return replace(runs, offsets=offsets, trial=runs.trial[starts], run=runs.run[starts])


def steps_within(time: Floats, offsets: Ints) -> Floats:
    """The time from the sample before; NaN at each segment's start."""
    steps = np.empty(len(time))
    np.subtract(time[1:], time[:-1], out=steps[1:])
    steps[offsets[:-1]] = np.nan
    return steps


def quantiles(values: np.ndarray, offsets: Ints, share: float = 0.5, fewest: int = 1) -> Floats:
    """A quantile of each segment's positive values; NaN where it has under the `fewest`."""
    found = np.full(len(offsets) - 1, np.nan)
    for k, (start, stop) in enumerate(pairwise(offsets.tolist())):
        segment = values[start:stop]
        positive = segment[segment > 0]
        if len(positive) >= fewest:
            positive.sort()
            found[k] = positive[int(share * (len(positive) - 1))]
    return found


def usual_steps(runs: Runs, n_trials: int) -> Floats:
    """Each trial's median step."""
    return quantiles(runs.steps(), runs.trial_offsets(n_trials))


def even_runs(ds: xr.Dataset) -> Runs:
    """The runs, also broken at each step far from its trial's median, such as a missed sample."""
    runs = recorded_runs(ds)
    steps = runs.steps()
    bounds = runs.trial_offsets(ds.sizes["trial"])
    steps /= np.repeat(quantiles(steps, bounds), np.diff(bounds))
    return runs.split((steps > MISSED_SAMPLE) | (steps < 1 / MISSED_SAMPLE))
