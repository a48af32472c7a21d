"""Stimulus features: points, lines and regions that a mover may be drawn to.

Features have three forms. A user gives a table, which `tidy_features` checks. A dataset holds that
table's columns as ``feature_*`` variables (`with_features` and `feature_table`). The numerics take
`Layouts` of `Feature` objects, which `layouts` makes from the table.

Terms:
    kind: a feature's name in the table, such as "target". Many features may be of one kind.
    stimulus: the label that says which features a trial has. Features with the stimulus "" are
        shared by all trials. A participant with features of their own has a stimulus of their own.
    layout: the features of one stimulus.
    WKT: well-known text, the usual notation for lines and polygons.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from workbench._support.arrays import Floats, Ints
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.labels import loosely

Features: TypeAlias = pd.DataFrame | list[dict] | None


def with_features(ds: xr.Dataset, features: Features) -> xr.Dataset:
    """The dataset with these features in place of its own.

    Args:
        ds: The dataset.
        features: A table or a list of rows, with ``kind``, and ``x``, ``y`` (and ``z``) or a WKT
            ``geometry``. A row with a ``stimulus`` or a ``participant`` applies only to their
            trials. Rows with a ``time`` are the track of a moving point; ``name`` tells apart
            tracks of one kind.

    Example:
        >>> study = wb.with_features(study, [{"kind": "target", "x": 3, "y": 4}])
    """
    ds = ds.drop_dims("feature", errors="ignore")
    table = tidy_features(features, ds.sizes["space"])
    if table.empty:
        return ds
    axes = list(AXES[: ds.sizes["space"]])
    variables = {
        f"feature_{name}": ("feature", column.to_numpy(copy=True))
        for name, column in table.drop(columns=axes).items()
    }
    position = table[axes].to_numpy(copy=True)
    ds = ds.assign({**variables, "feature_position": (("feature", "space"), position)})
    _check_matches(ds, set(ds.feature_stimulus.values) - {""})
    return ds


def tidy_features(features: Features, dims: int) -> pd.DataFrame:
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
    return _by_participant(tidy, texts(table.participant)) if "participant" in table else tidy


def _personal(stimulus: str, participant: str) -> str:
    """The name of a stimulus as one participant meets it."""
    return f"{stimulus}, participant {participant}".removeprefix(", ")


def _by_participant(table: pd.DataFrame, people: np.ndarray) -> pd.DataFrame:
    """The table with each row's participant folded into the name of its stimulus.

    A trial looks up its features under one name. So a participant with features of their own gets
    a new stimulus, with copies of all the rows that apply. `people` has each row's participant, and
    "" for a feature that is everybody's. For example:

        kind     stimulus   participant     is listed under
        wall     "maze"     ""              "maze" and "maze, participant p1"
        target   "maze"     "p1"            "maze, participant p1"
        home     ""         "p1"            "participant p1" and "maze, participant p1"
        edge     ""         ""              "" alone, since every trial has those anyway
    """
    # For each (stimulus, participant) that occurs, the numbers of its rows.
    rows = table.groupby([table.stimulus, people], sort=False).indices
    # For each stimulus of the result, its rows. First come those that are everybody's.
    members = {stimulus: list(rows[stimulus, ""]) for stimulus, person in rows if not person}
    shared_stimuli = [stimulus for stimulus in members if stimulus]
    for named, person in rows:
        if not person:
            continue
        # A participant's features for no stimulus in particular go with each of them.
        for stimulus in [named] if named else ["", *shared_stimuli]:
            # The person's rows for this stimulus and for any, and everybody's for this stimulus.
            applying = {(stimulus, person), ("", person), (stimulus, "")} - {("", "")}
            members[_personal(stimulus, person)] = sorted(
                row for key in applying for row in rows.get(key, ())
            )
    table = table.take([row for listed in members.values() for row in listed])
    names = [name for name, listed in members.items() for _ in listed]
    return table.reset_index(drop=True).assign(stimulus=names)


def feature_table(ds: xr.Dataset) -> pd.DataFrame:
    """The dataset's features, as the table that `with_features` takes.

    Example:
        >>> wb.feature_table(study).kind.value_counts()
    """
    axes = AXES[: ds.sizes["space"]]
    if "feature_kind" not in ds:
        return tidy_features(None, len(axes))
    columns = {name: ds[f"feature_{name}"].values for name in ("stimulus", "kind")}
    columns |= dict(zip(axes, ds.feature_position.values.T, strict=True))
    extras = [name for name in ("geometry", "name", "time") if f"feature_{name}" in ds]
    return pd.DataFrame(columns | {name: ds[f"feature_{name}"].values for name in extras})


def ordered_kinds(features: pd.DataFrame) -> list[str]:
    """The kinds in a `feature_table`, "target" first."""
    return sorted(set(features.kind), key=lambda kind: (kind.casefold() != "target", kind))


def trial_stimuli(ds: xr.Dataset) -> np.ndarray:
    """For each trial, the stimulus under which its features are listed; "" where it has none.

    That is its label ``stimulus``, unless its participant has features of their own.
    """
    stimuli = _label(ds, "stimulus")
    listed = set(ds.feature_stimulus.values) if "feature_stimulus" in ds else set()
    # Some listed stimulus is no trial's label, so it may be a participant's own.
    if listed - {"", *stimuli}:
        for k, person in enumerate(_label(ds, "participant")):
            names = _personal(stimuli[k], person), _personal("", person)
            stimuli[k] = next((name for name in names if name in listed), stimuli[k])
    return stimuli


def _label(ds: xr.Dataset, name: str) -> np.ndarray:
    """Each trial's value of a label, as text; "" if the data have no such label."""
    named = name in ds and ds[name].dims == ("trial",)
    return texts(ds[name].values) if named else np.full(ds.sizes["trial"], "", dtype=object)


@dataclass(frozen=True, slots=True)
class Feature:
    """One feature. `track` has one position, or one for each of `times` if the point moves."""

    kind: str
    track: Floats  # (time, axis); of a line or a region, its centroid
    times: Floats | None = None  # in seconds, if it moves
    shape: shapely.Geometry | None = None  # if it is a line or a region

    def at(self, time: Floats | float) -> Floats:
        """Where it is at each time."""
        times = [0.0] if self.times is None else self.times
        return np.stack([np.interp(time, times, axis) for axis in self.track.T], axis=-1)


def enclosed(feature: Feature) -> Feature:
    """A closed line as the region within it, and any other feature as it is."""
    if feature.shape is None or feature.shape.area > 0:
        return feature
    region = shapely.build_area(feature.shape)
    return feature if region.is_empty else replace(feature, shape=region)


class Layouts(dict[str, list[Feature]]):
    """The features of each stimulus: its own, and then those that all share.

    The shared ones are listed under "", and are all that any other name has.
    """

    def __init__(self, features: Mapping[str, list[Feature]]) -> None:
        super().__init__(features)
        self._names = [name for name in self if name]
        self._indexes: dict[tuple[str, int], Any] = {}

    def __missing__(self, stimulus: str) -> list[Feature]:
        return self.get("", [])

    def codes(self, stimuli: Any) -> Ints:
        """The number of each stimulus; 0 if it has only the features that all share."""
        return pd.Index(self._names, dtype=object).get_indexer(stimuli) + 1

    def of_kind(self, kind: str, code: int) -> list[Feature]:
        """The features of one kind on the stimulus that has this number."""
        name = self._names[code - 1] if code else ""
        return [feature for feature in self[name] if feature.kind == kind]

    def index(self, kind: str, wall: int = 0) -> Any:
        """The kind's spatial index, built on first use. For a `wall`, closed lines are regions.

        `wall` is 1 if the features keep a mover inside, -1 if they keep it out, and otherwise 0.
        """
        if (kind, wall) not in self._indexes:
            from workbench.trajectories._geometry import build_index

            shared = self[""]
            # A stimulus's list ends with the shared features, which the index holds only once.
            # They are cut off here. If there are none, [:None] keeps all, where [:-0] would not.
            unshared = (self[name][: -len(shared) or None] for name in self._names)
            groups = [
                [enclosed(f) if wall else f for f in group if f.kind == kind]
                for group in (shared, *unshared)
            ]
            # A wall that keeps a mover inside acts however far outside it the mover is. With
            # `everywhere`, no search skips a region for being far away.
            self._indexes[kind, wall] = build_index(groups, everywhere=wall > 0)
        return self._indexes[kind, wall]


def layouts(table: pd.DataFrame) -> Layouts:
    """The features of each stimulus in a `feature_table`.

    Equal tables share one result, which must not be changed.
    """
    position = np.column_stack([table[axis].to_numpy(float) for axis in AXES if axis in table])
    time = table.time.to_numpy(float) if "time" in table else np.full(len(table), np.nan)
    # Where an optional column is missing, the kind stands in. As a name it tells no tracks apart,
    # and as a geometry it is no WKT, and so gives no shape.
    words = [table.get(name, table.kind) for name in ("stimulus", "kind", "name", "geometry")]
    numbers = np.column_stack([time, position])
    return _layouts(numbers.tobytes(), numbers.shape, *(tuple(w.to_numpy()) for w in words))


@lru_cache(maxsize=4)
def _layouts(numbers: bytes, size: tuple[int, int], *words: tuple[str, ...]) -> Layouts:
    """`layouts` of the table's columns, in forms that a cache can compare.

    `numbers` are the rows of time and position. `words` are the four columns of text.
    """
    values = np.frombuffer(numbers).reshape(size)
    time = values[:, 0]
    position = values[:, 1:].copy()
    stimuli, kinds, names, wkt = words
    shapes = outlines(np.array(wkt, dtype=object))
    # At first each row is a fixed feature, listed under its row's number.
    features = dict(enumerate(map(Feature, kinds, position[:, None], repeat(None), shapes)))

    # Rows with a time and the same words are one moving feature, in the place of their first.
    tracks: dict[tuple[str, str, str], list[int]] = {}
    for i in np.flatnonzero(~np.isnan(time)).tolist():
        tracks.setdefault((stimuli[i], kinds[i], names[i]), []).append(i)
    for first, *later in tracks.values():
        rows = sorted([first, *later], key=time.item)
        times = time[rows] if later else None
        features[first] = Feature(kinds[first], position[rows], times, shapes[rows[0]])
        for i in later:
            del features[i]

    # Each stimulus lists its own features, and then the shared ones.
    listed: dict[str, list[Feature]] = {"": []}
    for i, feature in features.items():
        listed.setdefault(stimuli[i], []).append(feature)
    return Layouts({name: some + listed[""] if name else some for name, some in listed.items()})


def outlines(wkt: np.ndarray) -> np.ndarray:
    """The line or region in each WKT text; None for a blank, or a point, which x and y describe."""
    shapes = _shapes(wkt)
    shapes[shapely.get_type_id(shapes) == shapely.GeometryType.POINT] = None
    return shapes


def _shapes(wkt: np.ndarray) -> np.ndarray:
    """The geometry in each text, of which equal ones are parsed once; None where there is none."""
    codes, levels = pd.factorize(np.where(wkt == "", np.nan, wkt))
    # A blank has the code -1, which picks the None at the end.
    return shapely.from_wkt(np.append(levels, [None]), on_invalid="ignore")[codes]


def _positions(table: pd.DataFrame, wkt: np.ndarray, axes: tuple[str, ...]) -> Floats:
    """Where each feature is: its coordinates, or the centroid of its geometry.

    The result is (feature, axis). `wkt` has each row's geometry, or "".
    """
    numbers = table.reindex(columns=list(axes)).apply(pd.to_numeric, errors="coerce")
    position = numbers.to_numpy(float, copy=True)
    shapes = _shapes(wkt)
    drawn = wkt != ""
    if (bad := drawn & (shapely.is_missing(shapes) | shapely.is_empty(shapes))).any():
        raise ValueError(
            f'Feature {bad.argmax() + 1}: "{wkt[bad][0][:40]}" is not WKT, such as '
            "LINESTRING (0 0, 1 2)."
        )
    line_or_region = drawn & (shapely.get_type_id(shapes) != shapely.GeometryType.POINT)
    if line_or_region.any() and len(axes) < 2:
        raise ValueError(
            f"Feature {line_or_region.argmax() + 1}: lines and regions need data with x and y."
        )
    shapes[line_or_region] = shapely.centroid(shapes[line_or_region])
    position[line_or_region] = 0.0  # it stands at every height, so it needs no z
    # Every geometry is now a point, and overrides the columns. Its z is NaN if it has none.
    at = shapely.get_coordinates(shapes[drawn], include_z=True)[:, : len(axes)]
    position[drawn] = np.where(np.isnan(at), position[drawn], at)
    missing = ~np.isfinite(position).all(axis=1)
    if missing.any():
        first = np.argmax(missing)
        advice = 'or a WKT "geometry".'
        if np.isfinite(position[first, :2]).all():
            advice = (
                "since the samples have a z. To work on the floor alone, read them with "
                'columns={"z": None}.'
            )
        raise ValueError(
            f"Feature {first + 1} needs a number for each of {', '.join(axes)}, {advice}"
        )
    return position


def _check_matches(ds: xr.Dataset, named: set[str]) -> None:
    """Refuse features that no trial would meet: all of them, or some through their spelling.

    `named` are the stimuli that the table of features names.
    """
    shown = set(trial_stimuli(ds))
    if named <= shown:
        return
    possible = set()
    for stimulus, person in zip(_label(ds, "stimulus"), _label(ds, "participant"), strict=True):
        possible |= {stimulus, _personal(stimulus, person), _personal("", person)}
    spelled = {loosely(name): name for name in possible - named}
    for name in sorted(named - possible):
        if meant := spelled.get(loosely(name)):
            raise ValueError(
                f'The features have "{name}" where the trials have "{meant}". Spell them alike.'
            )
    if not named & shown:
        found = ", ".join(sorted(shown - {""})[:5])
        trials = f"the trials' stimuli are {found}" if found else "no trial has such a label"
        raise ValueError(
            f"The features are for {', '.join(sorted(named)[:5])}, but {trials}. Give the trials "
            'a matching "stimulus" or "participant", or drop that column from the features.'
        )
