"""Measures of each trial's path, and of its time near the stimulus features.

`measures` works on the diagnosis's observed runs: the samples without holds and glitches, cut at
each lost position and jump. A cut within a trial is a *gap*. The pen's measures are in `pen`, and
the smoothness in `smoothness`.
"""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats
from workbench.trajectories.approach import Approach, known_kind
from workbench.trajectories.cropping import movement
from workbench.trajectories.dataset import durations, labelled, trial_labels, units
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.features import feature_table, layouts, trial_stimuli
from workbench.trajectories.gaps import with_position
from workbench.trajectories.pen import PEN_UNITS, pen_measures
from workbench.trajectories.runs import Runs, whole_trials
from workbench.trajectories.smoothness import sparc

ON_LINE = 1e-9  # a feature this near to a trial's line, as a share of its distance, has no side
# The braces stand for the unit of position.
_UNITS = {
    **dict.fromkeys(["duration", "initiation_time", "dwell", "arrival", "latency"], "s"),
    **dict.fromkeys(["length", "largest_deviation", "signed_deviation"], "{}"),
    **{"speed": "{}/s", "peak_speed": "{}/s", "signed_area": "{}²"},
    **PEN_UNITS,
}


def measures(
    ds: xr.Dataset, radius: float | None = None, *, toward: str | None = None
) -> pd.DataFrame:
    """A row for each trial: its labels, and measures of its path in the data's units and seconds.

    Args:
        ds: the study.
        radius: how near to a feature counts as at it. By default a region counts from its edge,
            and a point or line within 6% of the data's extent.
        toward: a kind of feature; adds ``signed_deviation`` and ``signed_area``, which are
            positive on its side of the line from start to end.

    Returns:
        ``duration``, ``length``, ``speed``, ``straightness``, ``largest_deviation``,
        ``initiation_time``, ``peak_speed`` and ``smoothness`` (SPARC). For each kind of feature,
        ``dwell_KIND``, ``visits_KIND``, ``arrival_KIND`` and ``latency_KIND``, which is the
        trial's duration where it never arrives. Where there is a ``contact`` or a ``pressure``,
        the pen's time, ink and speed on the surface. What cannot be measured is NaN.

    Example:
        >>> wb.measures(study, toward="distractor").groupby("group").signed_area.mean()
    """
    found = diagnose(ds)
    runs = found.observed
    if found.glitch.any():  # nor may a glitch be a trial's end point or its onset
        position = ds.position.values.astype(float)
        position[found.recorded.source[found.glitch]] = np.nan
        ds = with_position(ds, position)
    duration = durations(ds)
    columns = {
        "duration": duration,
        **_of_path(ds, runs, found.step, toward),
        **pen_measures(ds, runs),
    }
    length_unit = units(ds) or "units"
    unit = {name: _UNITS.get(name, "").format(length_unit) for name in columns}
    if "feature_kind" in ds:
        approach = Approach(ds, runs, radius)
        radius = approach.radius
        for kind in pd.unique(ds.feature_kind.values):
            for name, values in _at_kind(approach, kind, runs, duration).items():
                columns[f"{name}_{kind}"] = values
                unit[f"{name}_{kind}"] = _UNITS.get(name, "")
    table = labelled(trial_labels(ds), columns)
    table.attrs |= {"radius": radius, "units": unit}
    return table


def _at_kind(approach: Approach, kind: str, runs: Runs, duration: Floats) -> dict[str, Floats]:
    """Each trial's measures at a kind of feature; NaN if it has no such feature or no samples."""
    dwell, visits, arrival = approach.presence(kind)
    columns = {
        "dwell": dwell,
        "visits": visits,
        "arrival": arrival,
        "latency": np.fmin(arrival, duration),
    }
    measured = np.isfinite(visits) & np.isin(np.arange(visits.size), runs.trial)
    return {name: np.where(measured, values, np.nan) for name, values in columns.items()}


def _of_path(ds: xr.Dataset, runs: Runs, usual: Floats, toward: str | None) -> dict[str, Floats]:
    """The measures that need no feature, and those of the side `toward` a kind of feature.

    `usual` has each trial's usual seconds between samples.
    """
    from workbench.trajectories._kernels import deviations, travel

    bounds = runs.trial_offsets(usual.size)
    travelled, totals = travel(runs.position, runs.steps(), bounds, usual)
    length, seconds, across_gaps, peak = totals.T
    start, end = whole_trials(ds).end_points(usual.size)
    chord = np.linalg.norm(end - start, axis=1)
    heading = (end - start) / np.where(chord, chord, 1.0)[:, None]
    side = 0 * start if toward is None else _sides(ds, known_kind(ds, toward), start, heading)
    largest, signed, area = deviations(runs.position, bounds, heading, side).T
    onset, _, moved = movement(ds, None)
    with np.errstate(invalid="ignore"):
        columns = {
            "length": length,
            "speed": length / seconds,
            "straightness": np.minimum(chord / (length + across_gaps), 1),
            "largest_deviation": largest,
            "initiation_time": np.where(moved, ds.time.values[onset], np.nan),
            "peak_speed": peak,
            "smoothness": sparc(runs.joined(), travelled, usual),
        }
    if toward is not None:
        columns |= {"signed_deviation": signed, "signed_area": area}
    return columns


def _sides(ds: xr.Dataset, kind: str, start: Floats, heading: Floats) -> Floats:
    """For each trial, the unit vector across its line towards the features of a kind.

    The line leaves `start` along the unit vector `heading`; all three are (trial, axis). The result
    is NaN where the features lie on the line or on both sides of it, or where there is no line.
    """
    shown = layouts(feature_table(ds))
    stimuli = trial_stimuli(ds)
    sides = np.full(start.shape, np.nan)
    for stimulus, trials in pd.Series(stimuli).groupby(stimuli).indices.items():
        if places := [f.track.mean(axis=0) for f in shown[str(stimulus)] if f.kind == kind]:
            offsets = np.array(places)[:, None] - start[trials]  # (feature, trial, axis)
            ahead = heading[trials]
            across = offsets - ahead * np.vecdot(offsets, ahead)[..., None]
            mean = across.mean(axis=0)
            agree = np.vecdot(across, mean) > ON_LINE**2 * np.vecdot(offsets, offsets)
            clear = agree.all(axis=0) & ahead.any(axis=1)
            sides[trials[clear]] = mean[clear]
    return sides / np.linalg.norm(sides, axis=1, keepdims=True)
