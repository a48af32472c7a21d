"""How well each trial was recorded: `check` puts the diagnosis, and the clock, in a table.

A dataset's samples lie end to end, and `validate` gives the `offsets` at which its trials start and
the last one ends. A *step* is the seconds, and a *move* the distance, from the sample before.
`clock_of(...).step` is each trial's usual step: the mean of those that are near its median.

`diagnose` gives each sample's `kind`, each trial's `grid` and `noise`, and three sets of samples:

    recorded    all that have a position. `jump` flags those of them that follow a jump
    runs        those that are neither held nor glitches
    rests       those of `runs` at which the mover stands still

Each set is cut into unbroken stretches. Its `source` has each sample's index in the dataset, and
`seconds` gives the time that each trial's stretches last.
"""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.wording import listed
from workbench.trajectories.dataset import durations, validate
from workbench.trajectories.diagnosis import Kind, clock_of, diagnose, unlike
from workbench.trajectories.gaps import run_starts, time_steps
from workbench.trajectories.runs import MISSED_SAMPLE, cut_at_lost


def usual_rate(ds: xr.Dataset) -> float:
    """The median of the trials' rates in Hz, at far less cost than `check`; NaN if none has one."""
    return pd.Series(1 / clock_of(time_steps(ds), validate(ds)).step).median()


def check(ds: xr.Dataset) -> pd.DataFrame:
    """A row for each trial that says how it was sampled, and what its samples are.

    ``rate`` is in Hz, ``gaps`` counts steps over 1.5 usual ones, and ``longest_step`` is in
    seconds. These are counts too:

    - ``runs``: the parts between breaks, such as lost positions, long gaps or lifts of a pen.
    - ``repeats``: samples with the same time as the one before.
    - ``lost``: samples without a position.
    - ``held``: samples that repeat a position because the device had no new one.
    - ``glitches``: samples at which the tracker briefly leapt to something else.
    - ``jumps``: leaps of the tracker from which it did not come back.

    ``still`` is the share of steps that have no length, and ``resting`` the share of time at rest.
    ``grid`` is the unit of rounding, and ``noise`` the most that the tracker's SD can be.
    ``unlike`` says if the trial's "rate" or "scale" is far from the others', and so does a warning.

    Example:
        >>> wb.check(study).describe()
    """
    offsets = validate(ds)
    starts = offsets[:-1]
    steps = time_steps(ds)
    usual = clock_of(steps, offsets).step
    found = diagnose(ds)
    samples = np.diff(offsets)

    def counted(flags: Bools) -> Ints:
        """For each trial, how many of its samples are flagged."""
        return np.add.reduceat(flags, starts, dtype=np.int64)

    # Each sample's move. It is NaN, and so not counted, at a lost sample and just after any break.
    observed = cut_at_lost(ds, found.recorded)
    moves = np.full(offsets[-1], np.nan)
    moves[observed.source] = observed.moves()
    with np.errstate(invalid="ignore"):
        columns = {
            "samples": samples,
            "duration": durations(ds),
            "rate": 1 / usual,
            "runs": counted(run_starts(ds)),
            "gaps": counted(steps > np.repeat(MISSED_SAMPLE * usual, samples)),
            "longest_step": np.fmax.reduceat(steps, starts),
            "repeats": counted(steps == 0),
            "lost": counted(found.kind == Kind.LOST),
            "held": counted(found.kind == Kind.HOLD),
            "glitches": counted(found.kind == Kind.GLITCH),
            # How many of the jumps' indices in the dataset fall between each two offsets.
            "jumps": np.diff(np.searchsorted(found.recorded.source[found.jump], offsets)),
            "still": counted(moves == 0) / counted(moves >= 0),
            "resting": found.rests.seconds(samples.size) / found.runs.seconds(samples.size),
            "grid": found.grid,
            "noise": found.noise,
        }
    position = ds.position.values
    extent = np.fmax.reduceat(position, starts) - np.fmin.reduceat(position, starts)
    columns["unlike"] = _unlike(usual, extent.max(axis=1), columns["noise"])
    table = pd.DataFrame(columns, pd.Index(ds.trial.values, name="trial", dtype=str))
    for what in sorted(set(columns["unlike"]) - {""}):
        names = listed(table.index[table.unlike == what], most=5)
        warnings.warn(
            f"Unlike the rest in {what}: trial {names}. "
            "Check that the units are those of the others.",
            stacklevel=2,
        )
    return table


def _unlike(step: Floats, extent: Floats, noise: Floats) -> np.ndarray:
    """For each trial, the words for how it is unlike the others; "" if it is not."""
    # `unlike` gives the ratio to the median trial where it is over 8 or under 1/8, and else NaN.
    odd_rate = unlike(step) > 0
    # Other units show in every length, so extent and noise are then both too large or both too
    # small. A mover that only keeps still has the usual noise. The product is positive if both
    # ratios are on the same side of 1, and NaN if either is ordinary.
    odd_scale = (unlike(extent) - 1) * (unlike(noise) - 1) > 0
    words = ["rate and scale", "rate", "scale"]
    return np.select([odd_rate & odd_scale, odd_rate, odd_scale], words, "")
