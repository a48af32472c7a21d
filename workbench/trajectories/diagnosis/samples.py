"""One diagnosis of a recording, from which every analysis takes its samples.

Each trial is judged on its own, and by ratios alone, so that neither the other trials nor the
units matter. Holds are found first, then glitches among what is left, and then rests.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at
from workbench.trajectories.runs import MISSED_SAMPLE, Runs, bridged_runs, located, quantiles

# Off a whole number of ticks by this much, a step is uneven. Random times are so in 40% of steps,
# and a clock counts as even with up to half as many.
UNEVEN_STEP = 0.3
UNEVEN_SHARE = 0.2
# A device's period is this quantile of how long its positions last. Pauses only lengthen that.
PERIOD_QUANTILE = 0.2
GRID_MOVES = 2.5  # up to so many of the smallest moves, a position may repeat by rounding alone
UNLIKE = 8.0  # times the median trial's rate or size: under the 10 of the commonest slip of units
CATCH_UP = 2.0  # a move of this many times those around it ends a freeze


class Kind(IntEnum):
    """What a sample is."""

    LOST = 0  # it has no position
    GLITCH = 1  # its position is not the mover's
    HOLD = 2  # it repeats a position, because the device had no new one
    REST = 3  # the mover stands still, but for the tracker's noise
    MOVING = 4


@dataclass(frozen=True)
class Clock:
    """Each trial's clock."""

    step: Floats  # in seconds: the mean of the steps near the median
    uneven: Floats  # the share of steps that are no whole number of those

    @property
    def is_even(self) -> Bools:
        """Whether it ticks evenly, whatever it misses or rounds."""
        return self.uneven <= UNEVEN_SHARE


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Whatever is costly is worked out when it is first asked for.

    Attributes:
        recorded: Every sample with a position, in stretches that go on across lost samples.
        runs: The mover's samples: those without holds and glitches, and cut at each jump.
        held: Which of the `recorded` samples are holds.
        jumps: For each trial, how often the tracker leapt and did not come back.
        period: For each trial, the samples for which the device keeps a position; usually 1.
        step: For each trial, the median seconds between new positions.
    """

    ds: xr.Dataset
    recorded: Runs
    runs: Runs
    held: Bools
    jumps: Ints
    period: Ints
    step: Floats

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
        kind[self.recorded.source] = np.where(self.held, Kind.HOLD, Kind.GLITCH)
        kind[self.runs.source] = np.where(self.resting, Kind.REST, Kind.MOVING)
        latest = np.maximum.accumulate(np.where(kind == Kind.LOST, 0, np.arange(len(kind))))
        return np.where(located(self.ds.position.values), kind[latest], Kind.LOST)

    @cached_property
    def clock(self) -> Clock:
        return clock_of(self.recorded.steps(), self.recorded.trial_offsets(len(self.period)))

    @cached_property
    def grid(self) -> Floats:
        """The unit to which each trial's positions are rounded; 0 if none shows.

        It is the shortest move, if the mover keeps making it: that holds in any direction.
        """
        moves = self.runs.moves()
        bounds = self.runs.trial_offsets(len(self.period))
        shortest = quantiles(moves, bounds, 0.0)
        alike = moves < 1.02 * shortest[self.runs.sample_trials()]  # 2% allows for printed digits
        return np.nan_to_num(quantiles(moves * alike, bounds, fewest=3))

    @cached_property
    def noise(self) -> Floats:
        """For each trial, the most that the SD of white tracker noise can be, on one axis.

        It is what the median third difference implies. Rough movement adds to it.
        """
        runs = self.runs
        third = np.full(runs.position.shape, np.nan)
        third[3:] = np.diff(runs.position, 3, axis=0)
        third[runs.ages() < 3] = np.nan
        bounds = runs.trial_offsets(len(self.period)) * third.shape[1]
        # The weights 1, 3, 3, 1 multiply the SD by sqrt(20), and half of |N(0, 1)| is under 0.6745.
        return np.nan_to_num(quantiles(np.abs(third).ravel(), bounds)) / (0.6745 * np.sqrt(20))


def diagnose(ds: xr.Dataset, keep: Bools | None = None) -> Diagnosis:
    """Say what each sample is: lost, a glitch, a hold, at rest or moving.

    `keep` flags the samples to look at, such as those with the pen down; others count as lost.
    """
    from workbench.trajectories.diagnosis.glitches import without_glitches

    n_trials = ds.sizes["trial"]
    recorded = bridged_runs(ds, keep)
    held, period = _holds(recorded, n_trials)
    fresh = recorded.keeping(~held)
    step = quantiles(fresh.steps(), fresh.trial_offsets(n_trials))
    runs, jumps = without_glitches(fresh, step)
    return Diagnosis(ds, recorded, runs, held, jumps, period, step)


def unlike(values: Floats) -> Floats:
    """Each trial's value over the median one, if that is far from 1; and otherwise NaN."""
    ratio = values / quantiles(values, np.array([0, len(values)]))
    return np.where((ratio > UNLIKE) | (ratio < 1 / UNLIKE), ratio, np.nan)


def clock_of(steps: Floats, bounds: Ints) -> Clock:
    """The clocks of trials whose steps lie end to end."""
    trial = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    ratio = steps / quantiles(steps, bounds)[trial]
    usual = (ratio <= MISSED_SAMPLE) & (ratio >= 1 / MISSED_SAMPLE)

    def mean(values: np.ndarray, among: Bools) -> Floats:
        totals = np.bincount(trial[among], values[among], len(bounds) - 1)
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(trial[among], minlength=len(totals))

    step = mean(steps, usual)
    ticks = steps / step[trial]
    uneven = np.abs(ticks - np.maximum(ticks.round(), 1)) > UNEVEN_STEP
    return Clock(step, mean(uneven, steps > 0))


def _holds(runs: Runs, n_trials: int) -> tuple[Bools, Ints]:
    """Which samples repeat a position for want of a new one, and each trial's period.

    A hold lasts about one period of the device, or is a freeze, which ends with a leap that
    catches up. Of a real pause, a sample is kept for each period.
    """
    moves = runs.moves()
    repeats = moves == 0
    if not repeats.any():
        return repeats, np.ones(n_trials, np.int64)
    # From here on, an element is one position, with the samples for which it lasts.
    offsets = offsets_at(~repeats)
    lasts = np.diff(offsets)
    arrival = moves[offsets[:-1]]
    departure = np.roll(arrival, -1)
    bounds = np.searchsorted(offsets, runs.trial_offsets(n_trials))
    periods = np.fmax(quantiles(lasts, bounds, PERIOD_QUANTILE), 1).astype(np.int64)
    periods[np.diff(bounds) < 3] = 1
    period = np.repeat(periods, np.diff(bounds))
    rounding = np.repeat(GRID_MOVES * quantiles(arrival, bounds, 0.0), np.diff(bounds))

    brief = (lasts <= period + 1) & ((period > 1) | (departure > rounding))
    catches_up = departure > CATCH_UP * np.maximum(arrival, np.roll(arrival, -2))
    whole = brief | (catches_up & (arrival > rounding))

    at = np.flatnonzero(repeats)
    position = at - np.arange(1, len(at) + 1)
    age = at - offsets[position]
    on_tick = (age % period[position] == 0) & (age + period[position] <= lasts[position])
    repeats[at] = whole[position] | ~on_tick
    return repeats, periods
