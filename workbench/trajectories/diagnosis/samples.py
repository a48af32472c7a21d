"""One diagnosis of a recording, from which every analysis takes its samples.

Each trial is judged on its own, and by ratios alone, so that neither the other trials nor the
units matter. Holds are found first, then glitches among what is left, and then rests.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at, owners
from workbench.trajectories.runs import Runs, bridged_runs, cut_at_lost, located, quantiles

# A device's period is this quantile of how long its positions last, since pauses only lengthen it.
PERIOD_QUANTILE = 0.2
FEWEST_POSITIONS = 10  # for that quantile to be more than the least
FEWEST_NOISY = 30  # differences, from which the noise is known to about a fifth
CATCH_UP = 1.5  # times the squared move; a missed update doubles that even in a random walk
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
        recorded: Every sample with a position, in stretches that go on across lost samples.
        held, glitch: Which of those are holds, and which glitches or holds of one.
        jump: At which of those the tracker leapt, and did not come back.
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
        """Like `runs`, but cut at lost positions too, and lasting to the end of a final hold."""
        runs = cut_at_lost(self.ds, self.recorded.split(self.jump))
        held = self.held.copy()
        held[runs.offsets[1:] - 1] = False
        return runs.keeping(~(held | self.glitch))

    @cached_property
    def resting(self) -> Bools:
        """Which samples of `runs` are at rest."""
        from workbench.trajectories.diagnosis.rests import at_rest

        return at_rest(self.runs, self.step, self.grid)

    @property
    def moving(self) -> Runs:
        """The stretches of `runs` between rests."""
        return self.runs.split(changes(self.resting)).keeping(~self.resting)

    @property
    def rests(self) -> Runs:
        """A stretch for each rest."""
        return self.runs.split(changes(self.resting)).keeping(self.resting)

    @cached_property
    def kind(self) -> np.ndarray:
        """The `Kind` of each of the dataset's samples. Those at one time share theirs."""
        kind = np.full(self.ds.sizes["sample"], Kind.LOST, np.int8)
        kind[self.recorded.source] = np.where(self.glitch, Kind.GLITCH, Kind.HOLD)
        kind[self.runs.source] = np.where(self.resting, Kind.REST, Kind.MOVING)
        latest = np.maximum.accumulate(np.where(kind == Kind.LOST, 0, np.arange(len(kind))))
        return np.where(located(self.ds.position.values), kind[latest], Kind.LOST)

    @cached_property
    def grid(self) -> Floats:
        """The unit to which each trial's positions are rounded; 0 if none shows.

        It is the shortest move, if that is made three times. So it survives a rotation.
        """
        moves = self.runs.moves()
        bounds = self.runs.trial_offsets(len(self.step))
        shortest = np.repeat(quantiles(moves, bounds, 0.0), np.diff(bounds))
        alike = moves < 1.02 * shortest  # printed digits may differ by 2%
        return np.nan_to_num(quantiles(moves * alike, bounds, fewest=3))

    @property
    def noise(self) -> Floats:
        """For each trial, the most that the SD of white tracker noise can be, on one axis.

        It is what the median third difference implies. Rough movement adds to it.
        """
        position = self.runs.position
        third = np.zeros(position.shape)
        third[3:] = np.diff(position, 3, axis=0)
        third[self.runs.ages() < 3] = 0.0
        bounds = self.runs.trial_offsets(len(self.step)) * position.shape[1]
        # The weights 1, 3, 3, 1 multiply the SD by sqrt(20), and the median |N(0, 1)| is 0.6745.
        return quantiles(np.abs(third).ravel(), bounds, fewest=FEWEST_NOISY) / (
            0.6745 * np.sqrt(20)
        )


def diagnose(ds: xr.Dataset, keep: Bools | None = None) -> Diagnosis:
    """Say what each sample is: lost, a glitch, a hold, at rest or moving.

    `keep` flags the samples to look at, such as those with the pen down.
    """
    from workbench.trajectories.diagnosis.glitches import glitches_and_jumps

    recorded = bridged_runs(ds, keep)
    held, period = _holds(recorded, ds.sizes["trial"])
    fresh = recorded.keeping(~held)
    step = quantiles(fresh.steps(), fresh.trial_offsets(len(period)))
    glitch, jump = glitches_and_jumps(fresh, step)
    if held.any():
        latest = np.cumsum(~held) - 1
        glitch = glitch[latest]
        jump = jump[latest] & ~held
    return Diagnosis(ds, recorded, held, glitch, jump, period, step)


def unlike(values: Floats) -> Floats:
    """Each trial's value over the median one, if that is far from 1; and otherwise NaN."""
    ratio = values / quantiles(values, np.array([0, len(values)]))
    return np.where((ratio > UNLIKE) | (ratio < 1 / UNLIKE) & (ratio > 0), ratio, np.nan)


def _holds(runs: Runs, n_trials: int) -> tuple[Bools, Ints]:
    """Which samples repeat a position for want of a new one, and each trial's period.

    A hold lasts about one period of the device, or is a freeze, which ends with a leap that
    catches up. Of a real pause, a sample is kept for each period.
    """
    moves = runs.moves()
    held = moves == 0
    if not held.any():
        return held, np.ones(n_trials, np.int64)
    # A stay is one position, with the samples that repeat it.
    stays = offsets_at(~held)
    lengths = np.diff(stays)
    arrivals = moves[stays[:-1]]
    bounds = np.searchsorted(stays, runs.trial_offsets(n_trials))
    periods = np.fmax(quantiles(lengths, bounds, PERIOD_QUANTILE, FEWEST_POSITIONS), 1)

    # From here on there is an element for each repeated sample.
    repeats = np.flatnonzero(held)
    stay = repeats - np.arange(1, len(repeats) + 1)
    trial = owners(bounds)[stay]
    period = periods[trial]
    length = lengths[stay]
    age = repeats - stays[stay]
    arrival, departure, onward = (arrivals.take(stay + k, mode="wrap") for k in range(3))

    # One brief stay cannot tell a missed update from chance, but all of a trial's together can.
    brief = length <= period + 1
    before, after = (
        np.bincount(trial, brief * np.nan_to_num(m) ** 2) for m in (arrival, departure)
    )
    stale = (period > 1) | (after > CATCH_UP * before)[trial]
    frozen = departure > np.sqrt(length) * np.maximum(arrival, onward)
    held[repeats] = np.where(brief, stale, frozen) | (age % period > 0) | (age + period > length)
    return held, periods.astype(np.int64)
