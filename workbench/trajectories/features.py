"""Stimulus features: points, lines and regions that a mover may be drawn to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from workbench._support.arrays import Floats
from workbench.trajectories.dataset import AXES, texts


def with_features(ds: xr.Dataset, features: pd.DataFrame | list[dict] | None) -> xr.Dataset:
    """The dataset with these features in place of its own.

    The table (or list of rows) has ``kind``, and ``x``, ``y`` (and ``z``) or a WKT ``geometry``.
    A row with a ``stimulus`` applies to that stimulus's trials, and any other row to all. Rows
    with a ``time`` are the track of a moving point; ``name`` tells apart tracks of one kind.
    """
    ds = ds.drop_dims("feature", errors="ignore")
    table = tidy_features(features, ds.sizes["space"])
    if table.empty:
        return ds
    _check_stimuli(ds, set(table.stimulus) - {""})
    axes = list(AXES[: ds.sizes["space"]])
    variables = {
        f"feature_{name}": ("feature", column.to_numpy(copy=True))
        for name, column in table.drop(columns=axes).items()
    }
    position = table[axes].to_numpy(copy=True)
    return ds.assign({**variables, "feature_position": (("feature", "space"), position)})


def tidy_features(features: pd.DataFrame | list[dict] | None, dims: int) -> pd.DataFrame:
    """A user's table of features, or a list of its rows, checked and in `feature_table`'s form."""
    axes = AXES[:dims]
    table = pd.DataFrame(features).rename(columns=lambda name: str(name).strip().lower())
    table = table.dropna(how="all")
    if table.empty:
        return pd.DataFrame(columns=["stimulus", "kind", *axes, "geometry"])
    blank = pd.Series("", index=table.index)
    kind, stimulus, wkt = (texts(table.get(n, blank)) for n in ("kind", "stimulus", "geometry"))
    if (kind == "").any():
        raise ValueError(f'Feature {np.argmax(kind == "") + 1} has no "kind", such as "target".')
    position = dict(zip(axes, _positions(table, wkt, axes).T, strict=True))
    tidy = pd.DataFrame({"stimulus": stimulus, "kind": kind, **position, "geometry": wkt})
    if "name" in table:
        tidy["name"] = texts(table["name"])
    if "time" in table:
        tidy["time"] = pd.to_numeric(table.time).to_numpy(float)
    return tidy


def feature_table(ds: xr.Dataset) -> pd.DataFrame:
    """The dataset's features, as the table that `with_features` takes."""
    axes = AXES[: ds.sizes["space"]]
    if "feature_kind" not in ds:
        return tidy_features(None, len(axes))
    columns = {name: ds[f"feature_{name}"].values for name in ("stimulus", "kind")}
    columns |= dict(zip(axes, ds.feature_position.values.T, strict=True))
    extras = [name for name in ("geometry", "name", "time") if f"feature_{name}" in ds]
    return pd.DataFrame(columns | {name: ds[f"feature_{name}"].values for name in extras})


def trial_stimuli(ds: xr.Dataset) -> np.ndarray:
    """Each trial's stimulus; "" where there is none."""
    named = "stimulus" in ds and ds.stimulus.dims == ("trial",)
    return texts(ds.stimulus.values) if named else np.full(ds.sizes["trial"], "", dtype=object)


@dataclass(frozen=True)
class Feature:
    """One feature. `track` has one position, or one for each of `times` if the point moves."""

    kind: str
    track: Floats
    times: Floats | None = None
    shape: shapely.Geometry | None = None

    def offset(self, points: Floats, time: Floats | float = 0.0) -> Floats:
        """The vector to each point from the feature's nearest part; zero inside a region.

        Lines and regions are planar: in 3D they extend along z.
        """
        if self.shape is not None:
            from workbench.trajectories._geometry import shape_offset

            return shape_offset(self.shape, points)
        if self.times is None:
            return points - self.track[0]
        return points - np.stack([np.interp(time, self.times, x) for x in self.track.T], axis=-1)


def layouts(table: pd.DataFrame) -> dict[str, list[Feature]]:
    """The features of each stimulus in a `feature_table`; "" has those common to all."""
    position = table[[axis for axis in AXES if axis in table]].to_numpy(float)
    time = table.time.to_numpy(float) if "time" in table else np.full(len(table), np.nan)
    names = table["name"] if "name" in table else [""] * len(table)
    rows: dict[tuple[str, str, str | int], list[int]] = {}
    for i, (stimulus, kind, name) in enumerate(zip(table.stimulus, table.kind, names, strict=True)):
        rows.setdefault((stimulus, kind, i if np.isnan(time[i]) else name), []).append(i)
    shapes = table.geometry.to_numpy()
    own: dict[str, list[Feature]] = {"": []}
    for (stimulus, kind, _), track in rows.items():
        track.sort(key=lambda i: time[i])
        shape = shapely.from_wkt(shapes[track[0]] or None)
        times = time[track] if len(track) > 1 else None
        shape = None if isinstance(shape, shapely.Point) else shape
        own.setdefault(stimulus, []).append(Feature(kind, position[track], times, shape))
    return {name: features + own[""] if name else features for name, features in own.items()}


def _positions(table: pd.DataFrame, wkt: np.ndarray, axes: tuple[str, ...]) -> Floats:
    """Where each feature is: its coordinates, or the centroid of its geometry."""
    numbers = table.reindex(columns=list(axes)).apply(pd.to_numeric, errors="coerce")
    position = numbers.to_numpy(float, copy=True)
    for i in np.flatnonzero(wkt != ""):
        shape = shapely.from_wkt(wkt[i], on_invalid="ignore")
        if shape is None or shape.is_empty:
            raise ValueError(
                f'Feature {i + 1}: "{wkt[i][:40]}" is not WKT, such as LINESTRING (0 0, 1 2).'
            )
        if isinstance(shape, shapely.Point):
            position[i, : len(shape.coords[0])] = shape.coords[0][: len(axes)]
        elif len(axes) < 2:
            raise ValueError(f"Feature {i + 1}: lines and regions need data with x and y.")
        else:
            position[i] = [*shape.centroid.coords[0][:2], 0.0][: len(axes)]
    missing = ~np.isfinite(position).all(axis=1)
    if missing.any():
        raise ValueError(
            f"Feature {np.argmax(missing) + 1} needs a number for each of {', '.join(axes)}, "
            'or a WKT "geometry".'
        )
    return position


def _check_stimuli(ds: xr.Dataset, named: set[str]) -> None:
    shown = set(trial_stimuli(ds))
    if named and not named & shown:
        found = ", ".join(sorted(shown)[:5])
        trials = f"the trials' stimuli are {found}" if found else 'no trial has a "stimulus" label'
        raise ValueError(
            f"The features are for the stimuli {', '.join(sorted(named)[:5])}, but {trials}. "
            'Give each trial a matching "stimulus", or drop that column from the features.'
        )
