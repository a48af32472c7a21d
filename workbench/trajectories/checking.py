"""How well each trial was recorded."""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Bools, Ints
from workbench.trajectories.dataset import trial_labels, validate
from workbench.trajectories.gaps import run_starts, time_steps
from workbench.trajectories.runs import MISSED_SAMPLE, located, median_steps


def check(ds: xr.Dataset) -> pd.DataFrame:
    """A row for each trial that says how it was sampled.

    ``gaps`` counts steps over 1.5 times the median, and ``longest_step`` is in seconds. ``rate`` is
    in Hz, from the mean of the steps near the median.
    ``repeats`` counts samples with the time of the one before, and
    ``lost`` those without a position. ``still`` is the share of steps that have no length.

    Example:
        >>> wb.check(study).describe()
    """
    offsets, time, position = validate(ds), ds.time.values, ds.position.values
    steps, found = time_steps(ds), located(position)
    ratio = steps / np.repeat(median_steps(steps, offsets), np.diff(offsets))
    usual = (ratio <= MISSED_SAMPLE) & (ratio >= 1 / MISSED_SAMPLE)
    measured = (steps > 0) & found & np.roll(found, 1)
    still = measured.copy()
    for axis in position.T:
        still[1:] &= axis[1:] == axis[:-1]
    with np.errstate(invalid="ignore"):
        columns = {
            "samples": np.diff(offsets),
            "duration": time[offsets[1:] - 1] - time[offsets[:-1]],
            "rate": _count(usual, offsets)
            / np.add.reduceat(np.where(usual, steps, 0), offsets[:-1]),
            "runs": _count(run_starts(ds), offsets),
            "gaps": _count(ratio > MISSED_SAMPLE, offsets),
            "longest_step": np.fmax.reduceat(steps, offsets[:-1]),
            "repeats": _count(steps == 0, offsets),
            "lost": _count(~found, offsets),
            "still": _count(still, offsets) / _count(measured, offsets),
        }
    return pd.DataFrame(columns, index=trial_labels(ds).index)


def _count(flags: Bools, offsets: Ints) -> Ints:
    return np.add.reduceat(flags, offsets[:-1], dtype=np.int64)
