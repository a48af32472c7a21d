"""A study's time, cut into spells, over which `preference` averages.

A *spell* is a trial. Where a level has too few trials for a test, it is a *block* instead: an equal
part of a trial's time. A *level* is a value of the label whose groups are compared.

*Moments* are some thousands of samples, evenly spaced in time within each spell. Placebo layouts
are measured only there, since there are too many of them to measure at every sample.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.constants import golden_ratio

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints, changes
from workbench.stats import independent_units
from workbench.trajectories.runs import Runs, around_samples

FEWEST_UNITS = 5  # with fewer, a t test often misses even a tenfold preference
BLOCKS = 8  # of a trial: enough for a t test, and long enough to be nearly independent
# Placebos meet only so many moments of the study, and the real layout meets the same ones when it
# is ranked among them. A zone with 1% of the time then holds 60, to each of 199 placebos.
MOMENTS = 6000
MOMENTS_A_LEVEL = 1500  # the least, where there are many levels


class Moments(NamedTuple):
    """Samples at even intervals of time within each spell, as many in each."""

    sample: Ints  # for each moment, the index of its sample
    spell: Ints  # for each moment, the number of its spell
    each: int  # the number of moments in a spell


@dataclass(frozen=True)
class Spells:
    """A study's samples, and the spells that they belong to.

    Attributes:
        runs: The samples, in unbroken stretches. A *step* is the time from the sample before.
        trial: For each sample, the index of its trial.
        spell: For each sample, the number of its spell.
        seconds: For each sample, half of the step before it and half of the step after it.
        speed: For each sample, the mean speed over that time.
        table: For each spell, its ``trial``, ``level`` and ``seconds``, and its ``person``: the
            participant, or the trial where there are no two participants.
    """

    runs: Runs
    trial: Ints
    spell: Ints
    seconds: Floats
    speed: Floats
    table: pd.DataFrame

    @classmethod
    def of(cls, runs: Runs, labels: pd.DataFrame, level: Ints) -> "Spells":
        """The spells of the `runs`. `labels` has a row for each trial, and `level` a number."""
        runs = runs.only(runs.lengths > 1)
        if not len(runs.time):
            raise Refusal("No trial has two positions in a row, so no time is spent anywhere.")
        trial = runs.sample_trials()
        seconds = around_samples(runs.steps())

        _, person = independent_units(labels.reset_index(drop=True))
        block = np.zeros_like(trial)
        # If any level has too few trials with samples, the trials of every level are cut up.
        if np.unique_counts(level[np.unique(runs.trial)]).counts.min() < FEWEST_UNITS:
            # A sample's block goes by the share of its trial's time that has elapsed.
            elapsed = pd.Series(seconds).groupby(trial).cumsum().to_numpy() - seconds / 2
            block = (BLOCKS * elapsed / np.bincount(trial, seconds)[trial]).astype(np.int64)

        starts = changes(trial, block)
        spell = np.cumsum(starts) - 1
        of_spell = trial[starts]
        table = pd.DataFrame(
            {
                "trial": of_spell,
                "level": level[of_spell],
                "person": person[of_spell],
                "seconds": np.bincount(spell, seconds),
            }
        )
        speed = around_samples(runs.moves()) / seconds
        return cls(runs, trial, spell, seconds, speed, table)

    def durations(self, n_trials: int) -> Floats:
        """The time of each trial's last sample."""
        last = np.zeros(n_trials)
        np.maximum.at(last, self.trial, self.runs.time)
        return last

    def moments(self) -> Moments:
        """Some thousands of moments, and at least two of each spell.

        Moment j of a spell's n lies at the share (j + phase) / n of its time, for a phase between 0
        and 1, and is the sample that stands for that time. A sample may serve several moments.
        """
        seconds = self.table.seconds.to_numpy()
        wanted = max(MOMENTS, MOMENTS_A_LEVEL * self.table.level.nunique())
        # A small study gets no more than about two moments for each of its samples.
        each = max(min(wanted, 2 * len(self.spell)) // len(seconds), 2)
        # Each spell starts at another phase, so that no part of the trials is always missed. Steps
        # of the golden ratio spread the phases evenly. They are dealt by the rank of the spell's
        # mean x, which neither the order of the trials nor the unit changes.
        mean_x = np.bincount(self.spell, self.runs.position[:, 0]) / np.bincount(self.spell)
        phase = (0.5 + golden_ratio * mean_x.argsort().argsort()) % 1
        shares = (np.arange(each)[:, None] + phase) / each  # (moment, spell)
        # The times are on a clock that runs through all the spells, end to end.
        times = np.cumsum(seconds) - seconds * (1 - shares)
        sample = np.searchsorted(np.cumsum(self.seconds), times.T.ravel())
        spell = np.arange(len(seconds)).repeat(each)
        return Moments(np.minimum(sample, len(self.spell) - 1), spell, each)


def units_of(spells: pd.DataFrame) -> pd.Series:
    """What counts as independent among some spells: people or, of too few, trials or blocks."""
    for name in ("person", "trial"):
        if spells[name].nunique() >= FEWEST_UNITS:
            return spells[name]
    return spells.index.to_series()
