"""When each trial is at a kind of feature."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from workbench._support.arguments import find_name, positive
from workbench._support.arrays import Bools, Floats, changes
from workbench.trajectories.features import feature_table, layouts, trial_stimuli
from workbench.trajectories.place import Place
from workbench.trajectories.runs import Runs, located

RADIUS_SHARE = 0.06  # Morash and Brillinger's half an inch on a sheet of nine
_ENOUGH_SAMPLES = 1_000_000  # for a percentile


def default_radius(data: xr.Dataset | Floats) -> float:
    """6% of the extent of a study or of some points: about 0.5 on a 9 by 9 sheet.

    The extent is the range from the 1st to the 99th percentile, on the axis where it is widest.
    It is not rounded, so that a change of units changes no result.
    """
    position = data.position.values if isinstance(data, xr.Dataset) else np.asarray(data)
    position = position[:: len(position) // _ENOUGH_SAMPLES + 1]
    position = position[located(position)]
    if not len(position):
        return 1.0
    low, high = np.percentile(position, [1, 99], axis=0, method="nearest")
    extent = np.max(high - low) or np.ptp(position, axis=0).max()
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
    """Where a study's runs are at a kind of feature."""

    inside: Bools  # for each sample
    visits: Floats  # for each trial; NaN if its stimulus has no such feature
    arrival: Floats  # for each trial; NaN if it never arrives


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

    def presence(self, kind: str) -> Presence:
        """Each entry to each feature is a visit, and a gap does not end one."""
        from workbench.trajectories._kernels import count_visits

        index = self._layouts.index(kind)
        trial = self._trial
        radius = self._region_radius if index.regions.all() else self.radius
        counts = np.diff(index.groups)  # of the shared features, and then of each stimulus's
        visits = np.where(counts[0] + counts[self._stimuli] > 0, 0.0, np.nan)
        inside = np.zeros(len(trial), dtype=bool)
        last_inside = np.full(index.most, -2)  # for each feature; no sample follows -2
        for pairs in self._place.near(kind, radius):
            inside[pairs.point] = True
            count_visits(pairs.point, pairs.feature, trial, last_inside, visits)
        there = np.flatnonzero(inside)
        first = there[changes(trial[there])]
        arrival = np.full(len(visits), np.nan)
        arrival[trial[first]] = self._time[first]
        return Presence(inside, visits, arrival)
