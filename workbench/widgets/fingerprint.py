"""What edits were made on, so that `editing.py` never repeats them on anything else.

The data may since have gained or lost trials, or been cleaned. They may even be the result of
these very edits. So a fingerprint is no checksum: it is a few *landmarks* of each trial, a time and
a position, which are matched within a tolerance. Features are matched by their *outlines*, as text.
"""

from typing import Any

import numpy as np
import xarray as xr

from workbench._support.arrays import Floats
from workbench.trajectories.runs import located
from workbench.trajectories.selection import select

Landmarks = dict[str, list[list[float]]]  # by the trial: rows of a time and two coordinates

LANDMARKS = (0.25, 0.5, 0.75)  # shares of a trial's samples; trials often start and end alike
# A landmark is met within this share of the study's size. Resampling or light smoothing moves a
# path by less, and another path is seldom as close at the same time.
SAME_PLACE = 0.005
ENOUGH_TRIALS = 20  # to tell one study from another
ENOUGH_SAMPLES = 200_000  # to find a study's corners


def overview(ds: xr.Dataset) -> Floats:
    """The (2, d) lowest and highest corner of the study, without 0.1% of strays on each side."""
    position = ds.position.values[:: ds.sizes["sample"] // ENOUGH_SAMPLES + 1]
    position = position[located(position)]
    if not len(position):
        return np.zeros((2, position.shape[1]))
    return np.percentile(position, [0.1, 99.9], axis=0)


def landmarks(ds: xr.Dataset) -> Landmarks:
    """Where each trial was at a few moments, on its first and its last axis."""
    samples = (ds.first_sample.values + np.outer(LANDMARKS, ds.n_samples).astype(int)).T
    rows = np.dstack([ds.time.values[samples], ds.position.values[samples][..., [0, -1]]])
    return dict(zip(ds.trial.values, rows.tolist(), strict=True))


def same_trials(saved: Landmarks, ds: xr.Dataset) -> bool:
    """Whether the data have some of the `saved` trials, and pass at least half of their landmarks.

    A landmark at a lost position has a distance of NaN, and counts neither way.
    """
    shared = [name for name in ds.trial.values if name in saved]
    tolerance = SAME_PLACE * np.ptp(overview(ds), axis=0).max()
    met = missed = 0
    for name in shared[:ENOUGH_TRIALS]:
        trial = select(ds, trial=name)
        times, *places = np.transpose(saved[name])
        found = [np.interp(times, trial.time, axis) for axis in trial.position.values.T[[0, -1]]]
        distances = np.hypot(*np.subtract(found, places))
        met += np.sum(distances <= tolerance)
        missed += np.sum(distances > tolerance)
    return bool(shared) and met >= missed


def outlines(features: list[dict[str, Any]]) -> set[str]:
    """Each feature as text. A line's place follows from its geometry, though not to every digit."""
    return {f"{row.get('stimulus')} {row['kind']} {row.get('geometry', row)}" for row in features}
