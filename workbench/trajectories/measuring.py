"""Measures of each trial's path, and of its time near the stimulus features."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.fft import rfft

from workbench._support.arrays import Floats, Ints
from workbench.trajectories.approach import Approach, known_kind
from workbench.trajectories.cropping import movement
from workbench.trajectories.dataset import labelled, trial_labels, units, validate
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.features import feature_table, layouts, trial_stimuli
from workbench.trajectories.gaps import with_position
from workbench.trajectories.pen import PEN_UNITS, pen_measures
from workbench.trajectories.runs import Runs
from workbench.trajectories.transforms import end_points

# The spectral arc length of Balasubramanian and colleagues (2015), with their settings.
SPARC_CUTOFF = 10.0  # Hz
SPARC_THRESHOLD = 0.05  # of the spectrum's value at 0 Hz
SPARC_PADDING = 16  # times the length
# Speeds are taken over the finest step that is of use; in a long trial, over up to the coarsest
# that still resolves the cut-off.
FINEST_STEP = 0.01
COARSEST_STEP = 0.04
SPARC_LONGEST = 2**15  # steps; a longer trial is no single movement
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
    offsets = validate(ds)
    found = diagnose(ds)
    runs = found.observed
    if found.glitch.any():  # nor may a glitch be a trial's end point or its onset
        position = ds.position.values.astype(float)
        position[found.recorded.source[found.glitch]] = np.nan
        ds = with_position(ds, position)
    steps = runs.steps()
    bounds = runs.trial_offsets(len(offsets) - 1)
    columns = {"duration": ds.time.values[offsets[1:] - 1] - ds.time.values[offsets[:-1]]}
    columns |= _of_path(ds, runs, steps, bounds, found.step, toward)
    columns |= pen_measures(ds, runs)
    unit = {name: _UNITS.get(name, "").format(units(ds) or "units") for name in columns}
    if "feature_kind" in ds:
        approach = Approach(ds, runs, radius)
        trial = runs.sample_trials()
        halves = np.nan_to_num(steps) / 2
        radius = approach.radius
        halves[:-1] += halves[1:]  # a step that enters or leaves counts half
        for kind in pd.unique(ds.feature_kind.values):
            inside, visits, arrival = approach.presence(kind)
            presence = {
                "dwell": np.bincount(trial[inside], halves[inside], len(visits)),
                "visits": visits,
                "arrival": arrival,
                "latency": np.fmin(arrival, columns["duration"]),
            }
            measured = ~np.isnan(visits) & (np.diff(bounds) > 0)
            columns |= {
                f"{name}_{kind}": np.where(measured, presence[name], np.nan) for name in presence
            }
            unit |= {f"{name}_{kind}": _UNITS.get(name, "") for name in presence}
    table = labelled(trial_labels(ds), columns)
    table.attrs |= {"radius": radius, "units": unit}
    return table


def _of_path(
    ds: xr.Dataset, runs: Runs, steps: Floats, bounds: Ints, usual: Floats, toward: str | None
) -> dict[str, Floats]:
    """The measures that need no feature, and those of the side `toward` a kind of feature."""
    from workbench.trajectories._kernels import deviations, travel

    start, end = end_points(ds)
    travelled, totals = travel(runs.position, steps, bounds, usual)
    length, observed, skipped, peak = totals.T
    chord = np.linalg.norm(end - start, axis=1)
    heading = (end - start) / np.where(chord > 0, chord, 1.0)[:, None]
    side = 0 * start if toward is None else _sides(ds, known_kind(ds, toward), start, heading)
    largest, signed, area = deviations(runs.position, bounds, heading, side).T
    onset, _, moved = movement(ds, None)
    with np.errstate(invalid="ignore"):
        columns = {
            "length": length,
            "speed": length / observed,
            "straightness": np.minimum(chord / (length + skipped), 1),
            "largest_deviation": largest,
            "initiation_time": np.where(moved, ds.time.values[onset], np.nan),
            "peak_speed": peak,
        }
    columns["smoothness"] = _sparc(runs.time, travelled, bounds, np.fmax(usual, FINEST_STEP))
    return columns | ({} if toward is None else {"signed_deviation": signed, "signed_area": area})


def _sides(ds: xr.Dataset, kind: str, start: Floats, heading: Floats) -> Floats:
    """For each trial, the direction across its line to a kind; NaN if that lies on both sides."""
    shown = layouts(feature_table(ds))
    sides = np.full(start.shape, np.nan)
    for name, trials in pd.Series(range(len(start))).groupby(trial_stimuli(ds)).indices.items():
        if places := [f.track.mean(axis=0) for f in shown[str(name)] if f.kind == kind]:
            offsets = np.array(places)[:, None] - start[trials]
            ahead = heading[trials]
            across = offsets - ahead * np.vecdot(offsets, ahead)[..., None]
            mean = across.mean(axis=0)
            clear = np.all(np.vecdot(across, mean) > 1e-18 * np.vecdot(offsets, offsets), axis=0)
            sides[trials[clear & ahead.any(axis=1)]] = mean[clear & ahead.any(axis=1)]
    return sides / np.linalg.norm(sides, axis=1, keepdims=True)


def _sparc(time: Floats, travelled: Floats, bounds: Ints, steps: Floats) -> Floats:
    """Minus the arc length of the speed's spectrum: about -1.4 for one smooth reach, else lower."""
    from workbench.trajectories._kernels import arc_lengths, even_moves

    result = np.full(len(steps), np.nan)
    used = np.flatnonzero(np.diff(bounds) > 3)
    first = bounds[used]
    stop = bounds[used + 1]
    spans = time[stop - 1] - time[first]
    enough = 2 ** np.ceil(np.log2(np.maximum(spans / COARSEST_STEP, 512)))
    steps = np.maximum(steps[used], spans / enough)
    counts = np.rint(spans / steps)
    sizes = SPARC_PADDING * 2 ** np.ceil(np.log2(np.fmax(counts, 1)))
    # Trials whose padded length is the same are transformed together, 2^19 values at a time.
    for size in np.unique(sizes[(counts >= 3) & (counts <= SPARC_LONGEST)]).astype(int):
        alike = np.flatnonzero(sizes == size)
        for batch in np.array_split(alike, len(alike) * size // 2**19 + 1):
            speeds = np.zeros((len(batch), size), np.float32)
            even_moves(time, travelled, first[batch], stop[batch], steps[batch], speeds)
            highest = (SPARC_CUTOFF * steps[batch] * size).astype(np.int64)
            result[used[batch]] = -arc_lengths(rfft(speeds), highest, SPARC_THRESHOLD)
    return result
