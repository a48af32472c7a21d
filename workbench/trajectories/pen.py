"""Measures of writing and drawing, which tell the ink from the movement in the air.

`measures` adds them for data with a channel ``contact`` or ``pressure``. The *ink* is the samples
with the pen down on the surface.
"""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Bools, Floats, changes
from workbench.trajectories.dataset import channel_names, sample_trials
from workbench.trajectories.gaps import run_starts, time_steps
from workbench.trajectories.runs import Runs, located, quantiles

JERK_LAG = 0.03
"""Seconds between the positions that a jerk is taken from.

Between neighbouring samples a third difference is mostly the tablet's noise, and grows with the
cube of its rate. This lag keeps three quarters of a jerk at 8 Hz, where handwriting ends.
"""
PEN_UNITS = {
    "surface_time": "s",
    "air_time": "s",
    "ink_length": "{}",
    "ink_width": "{}",
    "ink_height": "{}",
    "surface_speed": "{}/s",
    "surface_jerk": "{}/s³",
}
"""The braces stand for the unit of position."""


def on_surface(ds: xr.Dataset) -> Bools:
    """Which samples have the pen down: by `contact`, or else by `pressure`, or else all."""
    channels = channel_names(ds)
    if "contact" in channels:
        return ds.contact.values != 0
    if "pressure" not in channels:
        return np.ones(ds.sizes["sample"], bool)
    trial = sample_trials(ds)
    ever_presses = np.bincount(trial, ds.pressure.values > 0) > 0  # a mouse never does
    return (ds.pressure.values != 0) | ~ever_presses[trial]


def pen_measures(ds: xr.Dataset, runs: Runs) -> dict[str, Floats]:
    """The columns that `measures` adds where there is a `contact` or a `pressure`.

    `runs` are the dataset's clean runs, in the air and on the surface.
    """
    if {"contact", "pressure"}.isdisjoint(channel_names(ds)):
        return {}
    down = on_surface(ds)
    touching = down[runs.source]
    ink = runs.split(changes(touching)).keeping(touching)
    columns = _times(ds, down).join(_ink(ink)).fillna({"ink_length": 0})
    return {str(name): values.to_numpy() for name, values in columns.items()}


def _times(ds: xr.Dataset, down: Bools) -> pd.DataFrame:
    """Each trial's time on the surface and off it, and how often the pen is lifted and put back.

    A new run is a lift too, for tablets that record nothing in the air; a lost position is none.
    """
    steps = time_steps(ds)
    after_lost = ~np.roll(located(ds.position.values), 1)
    stays_down = down & np.roll(down, 1) & (after_lost | ~run_starts(ds)) & ~np.isnan(steps)
    samples = {
        "surface_time": steps * stays_down,
        "air_time": steps * ~stays_down,
        "lifts": down & ~stays_down,
    }
    totals = pd.DataFrame(samples).groupby(sample_trials(ds)).sum()
    return totals.assign(lifts=np.maximum(totals.lifts - 1, 0))  # the first landing follows none


def _ink(ink: Runs) -> pd.DataFrame:
    """The length and size of each trial's ink, its mean speed and its root mean square jerk."""
    trial = ink.sample_trials()
    samples = {"move": ink.moves(), "step": ink.steps(), "squared_jerk": _squared_jerks(ink)}
    by_trial = pd.DataFrame(samples).groupby(trial)
    totals = by_trial.sum()
    places = pd.DataFrame(ink.position).groupby(trial)
    size = places.max() - places.min()
    columns = {
        "ink_length": totals.move,
        "ink_width": size.get(0),
        "ink_height": size.get(1, np.nan),
        "surface_speed": totals.move / totals.step,
        "surface_jerk": by_trial.squared_jerk.mean() ** 0.5,
    }
    return pd.DataFrame(columns)


def _squared_jerks(ink: Runs) -> Floats:
    """The squared jerk at each sample, from it and three earlier ones that are `JERK_LAG` apart.

    It is NaN near the start of a stretch.
    """
    steps = np.repeat(quantiles(ink.steps(), ink.offsets), ink.lengths)
    lag = np.fmax(np.rint(JERK_LAG / steps), 1).astype(int)
    # The four samples of each jerk, as (4, sample) indices.
    samples = np.maximum(np.arange(lag.size) - np.outer(range(4), lag), 0)
    time = np.where(ink.ages() < 3 * lag, np.nan, ink.time[samples])[..., None]
    derivative = ink.position[samples]
    for order in (1, 2, 3):  # divided differences, since the steps may be uneven
        derivative = order * np.diff(derivative, axis=0) / (time[order:] - time[:-order])
    return np.sum(derivative**2, axis=(0, 2))
