"""Clean arrays for the numerics: no lost positions, no repeated times, cut at every break."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at, owners, ranges
from workbench.trajectories.dataset import sample_trials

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

    def steps(self) -> Floats:
        """The time from the sample before; NaN at the start of a stretch."""
        steps = np.diff(self.time, prepend=np.nan)
        steps[self.offsets[:-1]] = np.nan
        return steps

    def split(self, starts: Bools) -> "Runs":
        """The same samples, with a new stretch from each flagged one."""
        starts = starts.copy()
        starts[self.offsets[:-1]] = True
        offsets = offsets_at(starts)
        parent = np.searchsorted(self.offsets, offsets[:-1], side="right") - 1
        return replace(self, offsets=offsets, trial=self.trial[parent], run=self.run[parent])

    def only(self, kept: Bools) -> "Runs":
        """The flagged stretches."""
        if kept.all():
            return self
        rows = ranges(self.offsets[:-1][kept], self.lengths[kept])
        offsets = np.append(0, np.cumsum(self.lengths[kept]))
        samples = self.time[rows], self.position[rows], self.source[rows]
        return Runs(*samples, offsets, self.trial[kept], self.run[kept])

    def sample_trials(self) -> Ints:
        """For each sample, the index of its trial."""
        return self.trial[owners(self.offsets)]


def located(position: Floats) -> Bools:
    """Which samples have a position."""
    return np.isfinite(position @ np.ones(position.shape[1]))


def recorded_runs(ds: xr.Dataset, keep: Bools | None = None) -> Runs:
    """The dataset's runs without lost positions, and with equal times averaged.

    `keep` flags the samples to use, such as those with the pen down.
    """
    trial, run = sample_trials(ds), ds.run.values
    time, position = ds.time.values, np.ascontiguousarray(ds.position.values, dtype=float)
    source = np.flatnonzero(located(position) if keep is None else located(position) & keep)
    if len(source) < len(time):
        trial, run, time, position = trial[source], run[source], time[source], position[source]
    starts = changes(trial, run)
    fresh = starts | changes(time)
    if not fresh.all():
        groups = offsets_at(fresh)
        position = np.add.reduceat(position, groups[:-1]) / np.diff(groups)[:, None]
        trial, run, time, source, starts = (a[fresh] for a in (trial, run, time, source, starts))
    return Runs(time, position, source, offsets_at(starts), trial[starts], run[starts])


def median_steps(steps: Floats, offsets: Ints) -> Floats:
    """Each segment's median positive step; NaN where it has none."""
    medians = np.full(len(offsets) - 1, np.nan)
    for k in range(len(medians)):
        own = steps[offsets[k] : offsets[k + 1]]
        own = np.sort(own[own > 0])
        if len(own):
            medians[k] = (own[len(own) // 2] + own[(len(own) - 1) // 2]) / 2
    return medians


def usual_steps(runs: Runs, n_trials: int) -> Floats:
    """Each trial's median step."""
    bounds = runs.offsets[np.searchsorted(runs.trial, np.arange(n_trials + 1))]
    return median_steps(runs.steps(), bounds)


def even_runs(ds: xr.Dataset) -> Runs:
    """The runs, also broken at each step far from its trial's median, such as a missed sample."""
    runs = recorded_runs(ds)
    usual = np.repeat(usual_steps(runs, ds.sizes["trial"])[runs.trial], runs.lengths)
    ratio = runs.steps() / usual
    return runs.split((ratio > MISSED_SAMPLE) | (ratio < 1 / MISSED_SAMPLE))
