"""From a dataset to clean arrays for the numerics: no lost positions and no repeated times.

Every analysis starts from the `Runs` that one of the functions here gives. They differ only in
where they cut a trial.

Terms:
    run: the samples of a trial that share a run number in the dataset. Reading starts a new run
        after lost positions, after a long gap in time, and where a pen is lifted or put down.
    stretch: consecutive samples of one trial that an analysis may treat as unbroken.
    step, move: the seconds, and the distance, from the sample before in the same stretch.
    offsets: where each of some segments that lie end to end starts, and then where the last ends.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at, offsets_of
from workbench.trajectories.dataset import channel_names, validate

MISSED_SAMPLE = 1.5  # usual steps: halfway to the double step that a missed sample leaves


@dataclass(frozen=True)
class Runs:
    """Stretches of samples, end to end; stretch ``k`` is ``offsets[k]:offsets[k + 1]``.

    No stretch is empty, and they are in the order of their trials. The arrays may be the
    dataset's own, and must not be changed.
    """

    time: Floats  # for each sample, the seconds on its trial's clock
    position: Floats  # (sample, axis)
    source: Ints  # for each sample, its index in the dataset (the first, of those averaged)
    offsets: Ints
    trial: Ints  # for each stretch, the index of its trial
    run: np.ndarray  # for each stretch, the dataset's run number

    @property
    def firsts(self) -> Ints:
        """The index of each stretch's first sample."""
        return self.offsets[:-1]

    @property
    def lasts(self) -> Ints:
        """The index of each stretch's last sample."""
        return self.offsets[1:] - 1

    @property
    def lengths(self) -> Ints:
        """The number of samples in each stretch."""
        return np.diff(self.offsets)

    @property
    def spans(self) -> Floats:
        """The seconds from each stretch's first sample to its last."""
        return self.time[self.lasts] - self.time[self.firsts]

    def steps(self) -> Floats:
        """The time from the sample before; NaN at the start of a stretch."""
        return steps_within(self.time, self.offsets)

    def moves(self) -> Floats:
        """The distance from the sample before; NaN at the start of a stretch."""
        squares = np.zeros(self.time.shape)
        for axis in self.position.T:
            squares += steps_within(axis, self.offsets) ** 2
        return np.sqrt(squares, out=squares)

    def ages(self) -> Ints:
        """How many samples precede each in its stretch."""
        return np.arange(self.time.size) - np.repeat(self.firsts, self.lengths)

    def split(self, starts: Bools) -> "Runs":
        """The same samples, with a new stretch from each flagged one."""
        if not starts.any():
            return self
        starts = starts.copy()
        starts[self.firsts] = True
        offsets = offsets_at(starts)
        parent = segment_of(offsets[:-1], self.offsets)
        return replace(self, offsets=offsets, trial=self.trial[parent], run=self.run[parent])

    def joined(self, continues: Bools | bool = True) -> "Runs":
        """The same samples, with each flagged stretch joined to the one before it in its trial.

        By default all are, which leaves one stretch for each trial that has samples.
        """
        starts = changes(self.trial) | np.logical_not(continues)
        offsets = self.offsets[np.append(starts, True)]
        return replace(self, offsets=offsets, trial=self.trial[starts], run=self.run[starts])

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

    def for_samples(self, by_trial: np.ndarray) -> np.ndarray:
        """For each sample, its trial's value, given a value for each trial."""
        return np.repeat(by_trial[self.trial], self.lengths)

    def trial_offsets(self, n_trials: int) -> Ints:
        """Where each trial's samples start, and after them where the last trial's end."""
        return self.offsets[np.searchsorted(self.trial, np.arange(n_trials + 1))]

    def seconds(self, n_trials: int) -> np.ndarray:
        """For each trial, the time that its stretches last in all."""
        return np.bincount(self.trial, self.spans, n_trials)

    def end_points(self, n_trials: int, missing: float = 0.0) -> tuple[Floats, Floats]:
        """The (trial, axis) first and last positions; `missing` for a trial without samples."""
        trials = self.joined()
        start, end = np.full((2, n_trials, self.position.shape[1]), missing)
        start[trials.trial] = self.position[trials.firsts]
        end[trials.trial] = self.position[trials.lasts]
        return start, end


def located(position: Floats) -> Bools:
    """Which rows of (sample, axis) positions are known. The others are *lost*."""
    first, *others = position.T  # an axis at a time is far quicker than `all(axis=1)`
    found = np.isfinite(first)
    for axis in others:
        found &= np.isfinite(axis)
    return found


def whole_trials(ds: xr.Dataset, keep: Bools | None = None) -> Runs:
    """One stretch for each trial, of the samples that have a position. Equal times stay.

    `keep` flags the samples to use, such as those with the pen down.
    """
    offsets = validate(ds)
    time = ds.time.values
    position = np.ascontiguousarray(ds.position.values, float)
    trial = np.arange(ds.sizes["trial"])
    every = Runs(time, position, np.arange(time.size), offsets, trial, run=np.zeros_like(trial))
    found = located(position)
    return every.keeping(found if keep is None else found & keep)


def recorded_runs(ds: xr.Dataset, keep: Bools | None = None) -> Runs:
    """The dataset's runs without lost positions, and with the positions at equal times averaged.

    `keep` flags the samples to use, such as those with the pen down.
    """
    trials = whole_trials(ds, keep)
    run = ds.run.values[trials.source]
    runs = trials.split(changes(run))
    return _averaged(replace(runs, run=run[runs.firsts]))


def _averaged(runs: Runs) -> Runs:
    """The runs with one sample, at the mean position, for those of a stretch that share a time."""
    repeated = runs.steps() == 0
    result = runs.keeping(~repeated)  # a copy, unless nothing is repeated
    if result is not runs:
        repeats, owner = flagged_with_owners(repeated)
        # Adding differences keeps a position that did not change exactly as it was.
        differences = runs.position[repeats] - result.position[owner]
        np.add.at(result.position, owner, differences / (np.bincount(owner)[owner, None] + 1))
    return result


def unbroken_runs(ds: xr.Dataset) -> Runs:
    """The runs, also broken at each lost position, whatever the dataset's run numbers say."""
    return cut_at_lost(ds, recorded_runs(ds))


def cut_at_lost(ds: xr.Dataset, runs: Runs) -> Runs:
    """Some of a dataset's samples, with a new stretch after each of its lost positions."""
    after = np.searchsorted(runs.source, np.flatnonzero(~located(ds.position.values)))
    starts = np.zeros(runs.time.size + 1, dtype=bool)
    starts[after] = True
    return runs.split(starts[:-1])


def bridged_runs(ds: xr.Dataset, keep: Bools | None = None) -> Runs:
    """The runs, joined wherever only lost positions part them.

    A lost position then only makes one step longer. Two runs stay apart at a real break: where the
    later one starts on a lost sample, which is how masking marks a break within a hole, or where
    the pen's ``contact`` differs between them. `keep` is as for `recorded_runs`.
    """
    runs = recorded_runs(ds, keep)
    # For each stretch, three of the dataset's samples:
    first = runs.source[runs.firsts]
    preceding = first - 1
    last_seen = np.roll(runs.source[runs.lasts], 1)  # the end of the stretch before
    time = ds.time.values
    bridged = ~located(ds.position.values[preceding])  # the stretch follows a lost sample,
    bridged &= ds.run.values[preceding] == np.roll(runs.run, 1)  # which is of the run before,
    bridged &= time[first] > time[last_seen]  # and joining them makes no step of zero
    if "contact" in channel_names(ds):
        touching = ds.contact.values > 0
        bridged &= touching[first] == touching[last_seen]
    return runs.joined(bridged)


def even_runs(ds: xr.Dataset) -> Runs:
    """The runs, also broken at each step far from its trial's median, such as a missed sample."""
    runs = recorded_runs(ds)
    ratio = runs.steps()
    ratio /= runs.for_samples(quantiles(ratio, runs.trial_offsets(ds.sizes["trial"])))
    return runs.split((ratio > MISSED_SAMPLE) | (ratio < 1 / MISSED_SAMPLE))


def usual_steps(runs: Runs, n_trials: int) -> Floats:
    """Each trial's median step, in seconds; NaN if it has none."""
    return quantiles(runs.steps(), runs.trial_offsets(n_trials))


def steps_within(values: Floats, offsets: Ints) -> Floats:
    """Each value less the one before; NaN at the start of each segment."""
    steps = np.empty(values.shape)
    np.subtract(values[1:], values[:-1], out=steps[1:])
    steps[offsets[:-1]] = np.nan
    return steps


def around_samples(steps: Floats) -> Floats:
    """For each sample, half of the step that leads to it and half of the one that leaves it.

    `steps` are the times or distances that lead to the samples, and are NaN where a run starts.
    """
    halves = np.fmax(steps, 0.0) / 2
    return halves + np.roll(halves, -1)


def segment_of(indices: Ints, offsets: Ints) -> Ints:
    """For each index, the number of the segment that it lies in."""
    return np.searchsorted(offsets, indices, side="right") - 1


def flagged_with_owners(flags: Bools) -> tuple[Ints, Ints]:
    """The indices of the flagged elements, and for each the last unflagged one before it.

    That *owner* is given as an index among the unflagged elements alone. The flags 0, 1, 1, 0, 1
    give the indices 1, 2, 4 and the owners 0, 0, 1.
    """
    flagged = np.flatnonzero(flags)
    return flagged, flagged - np.arange(flagged.size) - 1


def quantiles(values: np.ndarray, offsets: Ints, share: float = 0.5, fewest: int = 1) -> Floats:
    """A quantile of each segment's positive values; NaN where it has under the `fewest`.

    It is the lower of the two nearest values, never one between them.
    """
    ordered = np.fmax(values, 0.0)  # what is not positive becomes 0, and is sorted to the front
    # Each segment's number of positive values, which will be its last once it is sorted.
    counts = np.diff(offsets - np.searchsorted(np.flatnonzero(ordered == 0), offsets))
    for start, stop in pairwise(offsets.tolist()):
        ordered[start:stop].sort()
    chosen = offsets[1:] - counts + (share * (counts - 1)).astype(np.int64)
    enough = counts >= fewest
    found = np.full(counts.shape, np.nan)
    found[enough] = ordered[chosen[enough]]
    return found
