"""When each trial is at a kind of feature, for `measures` and for cropping.

A sample is *at* a feature if it is within a radius of the feature's nearest part.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from workbench._support.arguments import find_name, positive
from workbench._support.arrays import Floats, changes
from workbench.trajectories.features import feature_table, layouts, trial_stimuli
from workbench.trajectories.place import Place
from workbench.trajectories.runs import Runs, around_samples, located

RADIUS_SHARE = 0.06  # Morash and Brillinger's half an inch on a sheet of nine
_ENOUGH_SAMPLES = 1_000_000  # for a percentile; of more, an even share is taken


def default_radius(data: xr.Dataset | Floats) -> float:
    """6% of the extent of a study or of some points: about 0.5 on a 9 by 9 sheet.

    The extent is the range from the 1st to the 99th percentile, on the axis where it is widest.
    It is not rounded, so that a change of units changes no result.
    """
    position = data.position.values if isinstance(data, xr.Dataset) else np.asarray(data)
    position = position[:: len(position) // _ENOUGH_SAMPLES + 1]
    by_axis = position.compress(located(position), axis=0).T.copy()
    by_axis.sort()  # quicker than `np.percentile`
    if not by_axis.size:
        return 1.0
    last = by_axis.shape[1] - 1
    low, high = (by_axis[:, round(share * last)] for share in (0.01, 0.99))
    extent = np.max(high - low) or np.ptp(by_axis, axis=1).max()
    return float(RADIUS_SHARE * extent) or 1.0


def known_kind(ds: xr.Dataset, kind: str) -> str:
    """A kind of feature as the data spell it, or an error that lists the kinds."""
    kinds = sorted(set(feature_table(ds).kind))
    if (found := find_name(kind, kinds)) not in kinds:
        known = (
            f"The kinds are: {', '.join(kinds)}." if kinds else "Add some with wb.with_features."
        )
        raise ValueError(f'The data have no feature of the kind "{kind}". {known}')
    return found


class Presence(NamedTuple):
    """Each trial's presence at a kind of feature."""

    dwell: np.ndarray  # the seconds spent there
    visits: Floats  # the number of entries; NaN if its stimulus has no such feature
    arrival: Floats  # the time of the first entry; NaN if it never arrives


class Approach:
    """A study's samples among its features. Regions count from their edge unless given a radius."""

    def __init__(self, ds: xr.Dataset, runs: Runs, radius: float | None) -> None:
        if radius is not None and radius != 0:
            positive("radius", radius, "a distance in the data's units")
        self.radius = default_radius(ds) if radius is None else float(radius)
        self._region_radius = 0.0 if radius is None else self.radius
        self._layouts = layouts(feature_table(ds))
        self._stimuli = self._layouts.codes(trial_stimuli(ds))
        self._trial = runs.sample_trials()
        self._place = Place(runs.position, self._layouts, runs.time, self._stimuli[self._trial])
        self._time = runs.time
        self._seconds = around_samples(runs.steps())  # the time that each sample stands for

    def presence(self, kind: str) -> Presence:
        """Presence at a kind. Each entry to each feature is a visit; a gap does not end one."""
        from workbench.trajectories._kernels import count_visits

        index = self._layouts.index(kind)
        trial = self._trial
        radius = self._region_radius if index.regions.all() else self.radius
        # The number of features that all stimuli share, and then each stimulus's own, by its code.
        counts = np.diff(index.groups)
        has_kind = counts[0] + counts[self._stimuli] > 0  # for each trial
        visits = np.where(has_kind, 0.0, np.nan)
        inside = np.zeros(trial.shape, dtype=bool)
        # For each feature that a trial can have, the latest sample that was at it. A sample is an
        # entry unless it directly follows that one, and no sample follows -2.
        last_inside = np.full(index.most, -2)
        for pairs in self._place.near(kind, radius):
            inside[pairs.point] = True
            count_visits(pairs.point, pairs.feature, trial, last_inside, visits)
        there = np.flatnonzero(inside)
        trial_there = trial[there]
        first = there[changes(trial_there)]
        arrival = np.full(visits.shape, np.nan)
        arrival[trial[first]] = self._time[first]
        dwell = np.bincount(trial_there, self._seconds[there], visits.size)
        return Presence(dwell, visits, arrival)
