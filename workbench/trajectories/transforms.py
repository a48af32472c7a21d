"""Mirroring and aligning trials, with their stimulus features.

`mirror`, `align` and `scale` each give every trial k an affine map, r -> turn[k] (r - origin[k]),
where `turn` is (trial, axis, axis) and `origin` is (trial, axis). `_moved` applies the maps. If
trials of one stimulus get different maps, each map needs its own copy of the stimulus's features.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from workbench._support.arguments import Labels, positive
from workbench._support.arrays import Floats, Ints
from workbench.trajectories.dataset import AXES, record, sample_trials, validate
from workbench.trajectories.features import (
    feature_table,
    layouts,
    outlines,
    trial_stimuli,
    with_features,
)
from workbench.trajectories.gaps import with_position
from workbench.trajectories.runs import whole_trials
from workbench.trajectories.selection import matching, shown_labels


def mirror(
    ds: xr.Dataset, axis: str = "x", about: float = 0.0, labels: Labels | None = None, **named: Any
) -> xr.Dataset:
    """The dataset with `axis` reflected about a value, features included.

    Labels choose the trials, as in `select`; without any, all are mirrored.

    Example:
        >>> mirrored = wb.mirror(study, "x", about=-4.5, group="blind")
    """
    labels = {**(labels or {}), **named}
    chosen = matching(ds, labels)
    axes = list(ds.space.values)
    if axis not in axes:
        raise ValueError(f'axis must be one of {", ".join(axes)}, not "{axis}".')
    turn, origin = _unmoved(ds)
    flipped = axes.index(axis)
    turn[chosen, flipped, flipped] = -1
    origin[chosen, flipped] = 2 * about  # -(x - 2 about) is x reflected about that value
    shown = {"labels": shown_labels(labels)} if labels else {}
    result = _moved(ds, turn, origin, np.where(chosen, " (mirrored)", ""))
    return record(result, "mirror", axis=axis, about=about, **shown)


def align(ds: xr.Dataset, on: str = "start", heading: float | None = None) -> xr.Dataset:
    """Each trial moved so that its ``"start"``, its ``"end"`` or a kind of feature is the origin.

    With a `heading`, each is also turned in the x-y plane, so that it ends in that direction from
    where it starts: in degrees, with 0 along x and 90 along y. Distances do not change.

    Example:
        >>> upward = wb.align(study, on="start", heading=90)
    """
    start, end = whole_trials(ds).end_points(ds.sizes["trial"])
    turn, _ = _unmoved(ds)
    origin = {"start": start, "end": end}[on] if on in ("start", "end") else _places(ds, on)
    if heading is not None:
        if ds.sizes["space"] < 2:
            raise ValueError("A heading needs data with x and y.")
        dx, dy, *_ = (end - start).T
        angle = np.radians(heading) - np.arctan2(dy, dx)
        angle[np.hypot(dx, dy) == 0] = 0  # a trial that ends where it began has no direction
        cos = np.cos(angle)
        sin = np.sin(angle)
        turn[:, :2, :2] = np.transpose([[cos, -sin], [sin, cos]], (2, 0, 1))
    return record(_moved(ds, turn, origin, _trial_tags(ds)), "align", on=on, heading=heading)


def scale(ds: xr.Dataset, factor: float | Sequence[float], units: str = "") -> xr.Dataset:
    """The dataset with its positions and features multiplied by a factor, or one for each axis.

    `units` names the new unit of length.

    Example:
        >>> millimetres = wb.scale(study, 25.4, units="mm")
    """
    validate(ds)
    factors = [
        positive("factor", each, "new units in an old one") for each in np.ravel(factor).tolist()
    ]
    if len(factors) not in (1, ds.sizes["space"]):
        raise ValueError(f"factor must be one number, or one for each of {ds.sizes['space']} axes.")
    turn, origin = _unmoved(ds)
    result = _moved(ds, turn * factors, origin, _trial_tags(ds))
    result.position.attrs = {"units": str(units)} if units else {}
    return record(result, "scale", factor=factor, units=units)


def delay_features(ds: xr.Dataset, delay: Floats) -> xr.Dataset:
    """The dataset with its moving features on clocks that start `delay` later in each trial."""
    if "feature_time" not in ds or ds.feature_time.isnull().all() or not delay.any():
        return ds
    ds, table, trial = _copied_features(ds, delay[:, None], _trial_tags(ds))
    return with_features(ds, table.assign(time=table.time - delay[trial]))


def _unmoved(ds: xr.Dataset) -> tuple[Floats, Floats]:
    """For each trial, the matrix and the origin with which `_moved` changes nothing."""
    n = ds.sizes["trial"]
    d = ds.sizes["space"]
    return np.tile(np.eye(d), (n, 1, 1)), np.zeros((n, d))


def _trial_tags(ds: xr.Dataset) -> np.ndarray:
    """For each trial, what is added to the name of its own copy of a stimulus."""
    return np.array([f" (trial {name})" for name in ds.trial.values])


def _places(ds: xr.Dataset, kind: str) -> Floats:
    """For each trial, where its one feature of this kind is (at first, if it moves)."""
    shown = layouts(feature_table(ds))
    places = []
    for name, stimulus in zip(ds.trial.values, trial_stimuli(ds), strict=True):
        features = [f.track[0] for f in shown[stimulus] if f.kind == kind]
        if len(features) != 1:
            raise ValueError(
                f'Trial "{name}" has {len(features)} features of the kind "{kind}". Align on '
                '"start", on "end", or on a kind that each trial has one of.'
            )
        places += features
    return np.array(places)


def _moved(ds: xr.Dataset, turn: Floats, origin: Floats, tags: np.ndarray) -> xr.Dataset:
    """The dataset with each point r of trial k, and of its features, at turn[k] (r - origin[k])."""
    from workbench.trajectories._kernels import transform

    def move(points: Floats, trial: Ints) -> Floats:
        # Always a writeable copy in one order, so that the kernel is compiled only once.
        return transform(np.array(points, float, order="C"), trial, turn, origin)

    ds = with_position(ds, move(ds.position.values, sample_trials(ds)))
    if "feature_kind" not in ds:
        return ds
    ds, table, trial = _copied_features(ds, np.hstack([turn.reshape(len(turn), -1), origin]), tags)
    axes = list(AXES[: ds.sizes["space"]])
    table[axes] = move(table[axes].to_numpy(), trial)
    shapes = outlines(table.geometry.to_numpy(object))
    corners, row = shapely.get_coordinates(shapes, return_index=True)
    if corners.size:
        corners = move(np.pad(corners, [(0, 0), (0, len(axes) - 2)]), trial[row])[:, :2]
        shapes = shapely.set_coordinates(shapes, corners)
    return with_features(ds, table.assign(geometry=shapely.to_wkt(shapes, rounding_precision=-1)))


def _copied_features(
    ds: xr.Dataset, moves: Floats, tags: np.ndarray
) -> tuple[xr.Dataset, pd.DataFrame, Ints]:
    """The features, copied for each way that their trials move, and a trial for each copy.

    `moves` has a row of numbers for each trial, and trials with equal rows move in one *way*.
    A stimulus whose trials move in several ways becomes several, told apart by `tags`; the label
    ``original_stimulus`` keeps its name. `tags` has a suffix for each trial. If only some trials of
    "maze" are mirrored, for example, it becomes "maze" and "maze (mirrored)".

    Returns:
        The dataset with those new labels; the table of the copied features, not yet moved; and for
        each of its rows, the index of a trial whose move applies to that row.
    """
    table = feature_table(ds)
    stimulus = trial_stimuli(ds)
    way = np.unique(moves, axis=0, return_inverse=True)[1].ravel()
    if not way.any():  # all trials move alike, so the first stands for them
        return ds, table, np.zeros(len(table), dtype=np.int64)
    # A copy is named by its stimulus and, where there are several, by its first trial's tag.
    trials = pd.DataFrame({"stimulus": stimulus, "way": way, "tag": tags, "of": range(way.size)})
    # Trials with the stimulus "" always need a name, since features under "" go to every trial.
    split = (trials.groupby("stimulus").way.transform("nunique") > 1) | (stimulus == "")
    tag = trials.groupby(["stimulus", "way"]).tag.transform("first")
    names = (trials.stimulus.replace("", "all") + tag.where(split, "")).to_numpy(object)
    kept = trials.assign(renamed=names).drop_duplicates("renamed")[["stimulus", "renamed", "of"]]
    # Each copy has its stimulus's own features, and those that all stimuli share.
    shared = table.stimulus == ""
    common = table[shared].drop(columns="stimulus")
    copies = [kept.merge(table[~shared], on="stimulus"), kept.merge(common, "cross")]
    table = pd.concat(copies, ignore_index=True)
    if "stimulus" in ds and "original_stimulus" not in ds and any(ds.stimulus.values != names):
        ds = ds.assign(original_stimulus=ds.stimulus)
    table["stimulus"] = table.pop("renamed")
    trial = table.pop("of").to_numpy(np.int64, copy=True)
    return ds.assign(stimulus=("trial", names)), table, trial
