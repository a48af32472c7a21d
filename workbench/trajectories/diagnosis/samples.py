"""One diagnosis of a recording, from which every analysis takes its samples.

`diagnose` gives each sample a `Kind`. Holds are found first, then glitches and jumps among what is
left, and then rests; each has a module beside this one. Each trial is judged on its own, and by
ratios alone, so that neither the other trials nor the units matter.

A *jump* is a leap of the tracker from which it does not come back. The samples after it are good,
but the move to them is not the mover's. A *stretch* is an unbroken series of one trial's samples.
A `Runs` holds stretches end to end, with each sample's index in the dataset as its `source`. A
*step* is the seconds, and a *move* the distance, from the sample before.

`quantiles(values, bounds, share)` gives each trial's quantile, by default the median, of its
positive values alone. It is NaN for a trial with under the `fewest` of those.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench.trajectories.diagnosis.holds import find_holds
from workbench.trajectories.runs import (
    Runs,
    bridged_runs,
    cut_at_lost,
    located,
    quantiles,
    usual_steps,
)

SAME_MOVE = 1.02  # moves of one unit of a grid may differ by this factor in their printed digits
FEWEST_ON_GRID = 3  # equal moves; fewer may be chance
FEWEST_NOISY = 30  # differences, from which the noise is known to about a fifth
# The median size of a third difference of white noise with an SD of 1. The weights 1, -3, 3, -1
# multiply the SD by sqrt(20), and the median of |N(0, 1)| is 0.6745.
MEDIAN_THIRD_DIFFERENCE = 0.6745 * 20**0.5
UNLIKE = 8.0  # times the median trial's rate or size; the least slip of units is 10


class Kind(IntEnum):
    """What a sample is."""

    LOST = 0  # it has no position
    GLITCH = 1  # its position is not the mover's
    HOLD = 2  # it repeats a position, because the device had no new one
    REST = 3  # the mover stands still, but for the tracker's noise
    MOVING = 4


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Rests cost the most, and are sought only when they are asked for.

    Attributes:
        ds: The dataset.
        recorded: Every sample with a position, in stretches that go on across lost samples.
        held: Which samples of `recorded` are holds.
        glitch: Which samples of `recorded` are glitches, or holds of a glitch.
        jump: Which samples of `recorded` are the first after a jump.
        period: For each trial, the samples for which the device keeps a position; usually 1.
        step: For each trial, the median seconds between new positions.
    """

    ds: xr.Dataset
    recorded: Runs
    held: Bools
    glitch: Bools
    jump: Bools
    period: Ints
    step: Floats

    @cached_property
    def runs(self) -> Runs:
        """The samples that are neither holds nor glitches, cut at each jump."""
        return self.recorded.split(self.jump).keeping(~(self.held | self.glitch))

    @property
    def observed(self) -> Runs:
        """Like `runs`, but cut at lost positions too, and lasting to the end of a final hold.

        This is for measures of time and distance. A stretch keeps its last sample even if that is
        a hold, or else the time since the last new position would not count.
        """
        runs = cut_at_lost(self.ds, self.recorded.split(self.jump))
        held = self.held.copy()
        held[runs.lasts] = False
        return runs.keeping(~(held | self.glitch))

    @cached_property
    def resting(self) -> Bools:
        """Which samples of `runs` are at rest."""
        from workbench.trajectories.diagnosis.rests import at_rest

        return at_rest(self.runs, self.step, self.grid)

    @property
    def moving(self) -> Runs:
        """The stretches of `runs` between rests."""
        return self._spells(~self.resting)

    @property
    def rests(self) -> Runs:
        """A stretch for each rest."""
        return self._spells(self.resting)

    def _spells(self, flags: Bools) -> Runs:
        """A stretch for each unbroken series of flagged samples of `runs`."""
        return self.runs.split(changes(flags)).keeping(flags)

    @cached_property
    def kind(self) -> np.ndarray:
        """The `Kind` of each of the dataset's samples. Samples at one time share theirs."""
        found = located(self.ds.position.values)
        kind = np.zeros(found.shape, np.int8)
        kind[self.recorded.source] = np.where(self.glitch, Kind.GLITCH, Kind.HOLD)
        kind[self.runs.source] = np.where(self.resting, Kind.REST, Kind.MOVING)
        # A sample that was averaged into an earlier one has no kind yet, and takes that sample's.
        earlier = np.maximum.accumulate(np.where(kind, np.arange(kind.size), 0))
        return np.where(found, kind[earlier], Kind.LOST)

    @cached_property
    def grid(self) -> Floats:
        """The unit to which each trial's positions are rounded; 0 if none shows.

        It is the shortest move, if that is made several times. So it survives a rotation.
        """
        moves = self.runs.moves()
        shortest = quantiles(moves, self._bounds, 0.0)
        alike = moves < self.runs.for_samples(SAME_MOVE * shortest)
        return np.nan_to_num(quantiles(moves * alike, self._bounds, fewest=FEWEST_ON_GRID))

    @property
    def noise(self) -> Floats:
        """For each trial, the most that the SD of white tracker noise can be, on one axis.

        It is what the median third difference of the positions implies. Smooth movement has almost
        none, and rough movement adds to it.
        """
        position = self.runs.position
        third = np.zeros(position.shape)
        third[3:] = np.diff(position, 3, axis=0)
        third[np.flatnonzero(self.runs.ages() < 3)] = 0.0  # it would reach into another stretch
        bounds = self._bounds * position.shape[1]  # the axes are pooled
        median = quantiles(np.abs(third).ravel(), bounds, fewest=FEWEST_NOISY)
        return median / MEDIAN_THIRD_DIFFERENCE

    @property
    def _bounds(self) -> Ints:
        """Where each trial's samples start in `runs`, and then where the last trial's end."""
        return self.runs.trial_offsets(self.step.size)


def diagnose(ds: xr.Dataset, keep: Bools | None = None) -> Diagnosis:
    """Say what each sample is: lost, a glitch, a hold, at rest or moving.

    `keep` flags the samples to look at, such as those with the pen down.
    """
    from workbench.trajectories.diagnosis.glitches import glitches_and_jumps

    recorded = bridged_runs(ds, keep)
    n_trials = ds.sizes["trial"]
    held, period = find_holds(recorded, n_trials)
    fresh = recorded.keeping(~held)
    step = usual_steps(fresh, n_trials)
    glitch, jump = glitches_and_jumps(fresh, step)
    if held.any():  # a hold of a glitch is a glitch, but a jump happens only once
        latest = np.cumsum(~held) - 1  # for each recorded sample, its position's index in `fresh`
        glitch = glitch[latest]
        jump = jump[latest] & ~held
    return Diagnosis(ds, recorded, held, glitch, jump, period, step)


def unlike(values: Floats) -> Floats:
    """Each trial's value over the median one, if that is far from 1; and otherwise NaN.

    A value of 0 or NaN is no measurement, and gives NaN too.
    """
    ratio = values / quantiles(values, np.array([0, len(values)]))
    return np.where((ratio > UNLIKE) | (ratio < 1 / UNLIKE) & (ratio > 0), ratio, np.nan)
