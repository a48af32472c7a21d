"""Measures of writing and drawing, which tell the ink from the movement in the air."""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Bools, Floats, changes, owners
from workbench.trajectories.dataset import channel_names, sample_trials
from workbench.trajectories.gaps import run_starts, time_steps
from workbench.trajectories.runs import Runs, located, usual_steps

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
    runs = runs.split(changes(down[runs.source]))
    ink = runs.only(down[runs.source[runs.offsets[:-1]]])
    columns = pd.concat([_times(ds, down), _ink(ink, ds.sizes["trial"])], axis=1)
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


def _ink(ink: Runs, n_trials: int) -> pd.DataFrame:
    """The length and size of each trial's ink, its mean speed and its root mean square jerk."""
    trial = ink.sample_trials()
    steps = ink.steps()
    moves = np.linalg.norm(ink.position - np.roll(ink.position, 1, axis=0), axis=1)
    length = np.bincount(trial, np.where(np.isnan(steps), 0, moves), n_trials)
    places = pd.DataFrame(ink.position).groupby(trial)
    size = (places.max() - places.min()).reindex(columns=[0, 1])
    columns = {
        "ink_length": pd.Series(length),
        "ink_width": size[0],
        "ink_height": size[1],
        "surface_speed": pd.Series(length) / pd.Series(steps).groupby(trial).sum(),
        "surface_jerk": _squared_jerks(ink, n_trials).mean() ** 0.5,
    }
    return pd.DataFrame(columns)


def _squared_jerks(ink: Runs, n_trials: int) -> "pd.api.typing.SeriesGroupBy":
    """By trial, the squared jerk of each four samples of a run that lie `JERK_LAG` apart."""
    trial = ink.sample_trials()
    lags = np.fmax(np.rint(JERK_LAG / usual_steps(ink, n_trials)), 1).astype(int)
    samples = np.arange(len(trial)) + np.outer(range(4), lags[trial])
    within_run = samples[-1] < ink.offsets[owners(ink.offsets) + 1]
    samples = samples[:, within_run]
    time = ink.time[samples, None]
    derivative = ink.position[samples]
    for order in (1, 2, 3):  # divided differences, since the steps may be uneven
        derivative = order * np.diff(derivative, axis=0) / (time[order:] - time[:-order])
    return pd.Series(np.sum(derivative[0] ** 2, axis=1)).groupby(trial[within_run])
