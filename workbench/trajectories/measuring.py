"""Measures of each trial's path, and of its time near the stimulus features."""

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from workbench._support.arguments import positive
from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.dataset import labelled, validate
from workbench.trajectories.features import Feature, feature_table, layouts, trial_stimuli
from workbench.trajectories.runs import Runs, located, unbroken_runs

RADIUS_SHARE = 0.06
_ENOUGH_SAMPLES = 1_000_000  # for a percentile


def default_radius(data: xr.Dataset | Floats) -> float:
    """6% of the extent of a study or of some points, to one digit: 0.5 on a 9 by 9 sheet.

    The extent is the range from the 1st to the 99th percentile, on the axis where it is widest.
    """
    position = data.position.values if isinstance(data, xr.Dataset) else np.asarray(data)
    position = position[:: len(position) // _ENOUGH_SAMPLES + 1]
    position = position[located(position)]
    if not len(position):
        return 1.0
    low, high = np.percentile(position, [1, 99], axis=0, method="nearest")
    extent = np.max(high - low) or np.ptp(position, axis=0).max()
    return float(f"{RADIUS_SHARE * extent:.1g}") or 1.0


def measures(ds: xr.Dataset, radius: float | None = None) -> pd.DataFrame:
    """A row for each trial: its labels, and measures of its path in the data's units and seconds.

    ``duration``, ``length``, ``speed``, ``straightness`` and ``largest_deviation`` describe the
    path. For each kind of feature, ``dwell_KIND``, ``visits_KIND`` and ``arrival_KIND`` describe
    the time within `radius` of one (by default `default_radius`). Gaps add neither distance nor
    time to length, speed and dwell, and what cannot be measured is NaN.
    """
    from workbench.trajectories._kernels import path_measures

    offsets, runs = validate(ds), unbroken_runs(ds)
    if radius is not None and radius != 0:
        positive("radius", radius, "a distance in the data's units")
    steps, bounds = runs.steps(), runs.trial_offsets(len(offsets) - 1)
    length, observed, skipped, chord, deviation = path_measures(runs.position, steps, bounds).T
    length[observed == 0] = np.nan
    with np.errstate(invalid="ignore"):
        columns = {
            "duration": ds.time.values[offsets[1:] - 1] - ds.time.values[offsets[:-1]],
            "length": length,
            "speed": length / observed,
            "straightness": np.minimum(chord / (length + skipped), 1),
            "largest_deviation": deviation,
        }
    if "feature_kind" in ds:
        radius = default_radius(ds) if radius is None else float(radius)
        columns |= _near_features(ds, runs, steps, bounds, radius)
    table = labelled(ds, columns)
    table.attrs["radius"] = radius
    return table


def _near_features(
    ds: xr.Dataset, runs: Runs, steps: Floats, bounds: Ints, radius: float
) -> dict[str, Floats]:
    from workbench.trajectories._kernels import stays

    table = feature_table(ds)
    shown = layouts(table)
    found = {kind: np.full((len(bounds) - 1, 3), np.nan) for kind in table.kind.unique()}
    for k, stimulus in enumerate(trial_stimuli(ds)):
        own = slice(bounds[k], bounds[k + 1])
        time, points = runs.time[own], runs.position[own]
        inside: dict[str, list[Bools]] = {}
        for feature in shown.get(stimulus, shown[""]) if len(time) else []:
            inside.setdefault(feature.kind, []).append(_near(feature, points, time, radius))
        for kind, flags in inside.items():
            found[kind][k] = stays(np.array(flags), time, steps[own])
    return {
        f"{name}_{kind}": column
        for kind, values in found.items()
        for name, column in zip(("dwell", "visits", "arrival"), values.T, strict=True)
    }


def _near(feature: Feature, points: Floats, time: Floats, radius: float) -> Bools:
    from workbench.trajectories._kernels import within

    origin = np.zeros(points.shape[1])
    if feature.times is not None:
        return within(feature.offset(points, time), origin, radius)
    if feature.shape is None:
        return within(points, feature.track[0], radius)
    low, high = np.reshape(shapely.bounds(feature.shape), (2, 2))
    near = within(points, (low + high) / 2, radius + 0.501 * np.hypot(*(high - low)))
    near[near] = within(feature.offset(points.compress(near, axis=0)), origin, radius)
    return near
