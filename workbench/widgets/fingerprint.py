"""Recognising the study on which a widget's saved edits were made.

`editing.py` saves a *fingerprint* of the data with the edits, and refuses to load the edits onto
other data. The right study may since have gained or lost trials, or been cleaned. It may even be
the result of these very edits. So a fingerprint is no checksum: it is three *landmarks* of each
trial, each a time and a position, which are matched within a tolerance. The stimulus's features are
matched by their *outlines*, which are one string for each feature.

In a dataset the trials lie end to end: `ds.time` is (sample,), `ds.position` is (sample, axis), and
each trial has `n_samples` rows from its `first_sample` on.
"""

from typing import Any

import numpy as np
import xarray as xr

from workbench._support.arrays import Floats
from workbench.trajectories.runs import located
from workbench.trajectories.selection import select

Landmarks = dict[str, list[list[float]]]  # by the trial: rows of a time and two coordinates

LANDMARKS = (0.25, 0.5, 0.75)  # shares of a trial's samples; trials often start and end alike
# The first and the last axis are two coordinates whatever the number of axes: x twice for a line,
# x and y for a plane, and x and z for space. Saved files hold landmarks in this form.
TWO_AXES = [0, -1]
# A landmark is met within this share of the study's size. Resampling or light smoothing moves a
# path by less, and another path is seldom as close at the same time.
SAME_PLACE = 0.005
ENOUGH_TRIALS = 20  # to tell one study from another
ENOUGH_SAMPLES = 200_000  # to find a study's corners


def overview(ds: xr.Dataset) -> Floats:
    """The study's bounding box, as (2, axis): its lowest corner, and then its highest.

    The corners are the 0.1% and 99.9% quantiles, so that a few stray positions do not stretch the
    box. It is all zeros if no position is known.
    """
    stride = ds.sizes["sample"] // ENOUGH_SAMPLES + 1
    position = ds.position.values[::stride]
    position = position[located(position)]  # without the lost ones, which are NaN
    if not len(position):
        return np.zeros((2, position.shape[1]))
    return np.percentile(position, [0.1, 99.9], axis=0)


def landmarks(ds: xr.Dataset) -> Landmarks:
    """Each trial's time and place at a quarter, a half and three quarters of its samples."""
    within_trial = np.outer(LANDMARKS, ds.n_samples).astype(int)
    samples = (ds.first_sample.values + within_trial).T  # (trial, landmark)
    places = ds.position.values[samples][..., TWO_AXES]
    rows = np.dstack([ds.time.values[samples], places])  # (trial, landmark, 3)
    return dict(zip(ds.trial.values, rows.tolist(), strict=True))


def same_trials(saved: Landmarks, ds: xr.Dataset) -> bool:
    """Whether the data have some of the `saved` trials, and pass at least half of their landmarks.

    Trials are paired by name, and each path is interpolated at the times of its saved landmarks.
    A landmark at a lost position has a distance of NaN, and counts neither way.
    """
    shared = [name for name in ds.trial.values if name in saved]
    tolerance = SAME_PLACE * np.ptp(overview(ds), axis=0).max()
    met = missed = 0
    for name in shared[:ENOUGH_TRIALS]:
        trial = select(ds, trial=name)
        times, *places = np.transpose(saved[name])
        found = [np.interp(times, trial.time, axis) for axis in trial.position.values.T[TWO_AXES]]
        distances = np.hypot(*np.subtract(found, places))
        met += np.sum(distances <= tolerance)
        missed += np.sum(distances > tolerance)
    return bool(shared) and met >= missed


def outlines(features: list[dict[str, Any]]) -> set[str]:
    """A string that identifies each feature, given the rows of a feature table without blanks.

    A line or a region has a "geometry", and gives "s03 wall LINESTRING (0 0, 1 2)". Its x and y are
    left out: they are its centroid, whose last digits can change when it is computed again. A row
    without a geometry is written whole, with its coordinates. "None" stands for every stimulus.
    """
    return {f"{row.get('stimulus')} {row['kind']} {row.get('geometry', row)}" for row in features}
