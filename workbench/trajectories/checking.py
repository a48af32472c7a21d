"""How well each trial was recorded."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.wording import listed
from workbench.trajectories.dataset import sample_trials, validate
from workbench.trajectories.diagnosis import Kind, clock_of, diagnose, unlike
from workbench.trajectories.gaps import run_starts, time_steps
from workbench.trajectories.runs import MISSED_SAMPLE


def check(ds: xr.Dataset) -> pd.DataFrame:
    """A row for each trial that says how it was sampled, and what its samples are.

    ``rate`` is in Hz, ``gaps`` counts steps over 1.5 usual ones, and ``longest_step`` is in
    seconds. ``repeats``, ``lost``, ``held``, ``glitches`` and ``jumps`` are counts. ``still`` is
    the share of steps that have no length, and ``resting`` the share of time at rest. ``grid`` is
    the unit that positions are rounded to, and ``noise`` the most that the tracker's SD can be.
    ``unlike`` says if the trial's "rate" or "scale" is far from the others', and so does a warning.

    Example:
        >>> wb.check(study).describe()
    """
    offsets = validate(ds)
    steps = time_steps(ds)
    usual = clock_of(steps, offsets).step
    found = diagnose(ds)
    recorded = found.recorded
    n_trials = len(usual)

    def counted(flags: np.ndarray) -> np.ndarray:
        return np.add.reduceat(flags, offsets[:-1], dtype=np.int64)

    observed = found.observed
    moves = pd.Series(observed.moves())
    places = pd.DataFrame(observed.position).groupby(observed.sample_trials())
    rests = found.rests
    columns = {
        "samples": np.diff(offsets),
        "duration": ds.time.values[offsets[1:] - 1] - ds.time.values[offsets[:-1]],
        "rate": 1 / usual,
        "runs": counted(run_starts(ds)),
        "gaps": counted(steps > MISSED_SAMPLE * usual[sample_trials(ds)]),
        "longest_step": np.fmax.reduceat(steps, offsets[:-1]),
        "repeats": counted(steps == 0),
        "lost": counted(found.kind == Kind.LOST),
        "held": counted(found.kind == Kind.HOLD),
        "glitches": counted(found.kind == Kind.GLITCH),
        "jumps": np.bincount(recorded.sample_trials()[found.jump], minlength=n_trials),
        "still": (1 - np.sign(moves)).groupby(observed.sample_trials()).mean(),
        "resting": pd.Series(np.bincount(rests.trial, rests.spans, n_trials))
        / np.bincount(found.runs.trial, found.runs.spans, n_trials),
        "grid": found.grid,
        "noise": found.noise,
        "scale": (places.max() - places.min()).max(axis=1),
    }
    table = pd.DataFrame(columns, index=range(n_trials))
    table.index = pd.Index(ds.trial.values, name="trial", dtype=str)
    return table.assign(unlike=_unlike(table))


def _unlike(table: pd.DataFrame) -> pd.Series:
    """For each trial, whether its rate or its scale is far from the others'; with a warning."""
    words = pd.Series("", table.index)
    for name in ("rate", "scale"):
        odd = np.isfinite(unlike(table[name].to_numpy()))
        words[odd] += f", {name}"
        if odd.any():
            warnings.warn(
                f"The {name} is unlike the rest in trial {listed(table.index[odd], most=5)}. "
                "Check that their units are those of the others.",
                stacklevel=3,
            )
    return words.str.removeprefix(", ")
