"""Many recordings as one study: naming their trials, and joining their samples.

Everything that depends on all the files is settled in a `Plan`, from outlines without samples.
So a part of a study, read alone, has the names and labels that it has in the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats
from workbench.io.formats import movebank
from workbench.io.limits import naming
from workbench.io.recording import Options, Recording
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.features import with_features
from workbench.trajectories.frames import Trials
from workbench.trajectories.labels import KEYS, free_name, label_table


@dataclass
class Piece:
    """A recording, with its file's path within the study and the labels in that path."""

    name: str
    recording: Recording
    labels: dict[str, str] = field(default_factory=dict)
    path: str = ""


@dataclass
class Outline:
    """What the rest of a study needs to know of a recording."""

    name: str
    path: str
    labels: dict[str, np.ndarray]
    channels: list[str]
    n_trials: int
    n_samples: int
    axes: int
    located: bool
    direction: Floats | None
    units: str
    features: pd.DataFrame | None
    attrs: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """What holds for all of a study, and the labels of its trials, or of one part's."""

    labels: pd.DataFrame
    channels: list[str]
    units: str
    crs: str | None
    features: pd.DataFrame | None
    attrs: dict[str, Any]

    def of_trials(self, rows: slice) -> "Plan":
        """The plan for a part of the study, which may show none of the features' stimuli."""
        labels, features = self.labels.iloc[rows], self.features
        if features is not None and "stimulus" in features and "stimulus" in labels:
            named = pd.Series(texts(features["stimulus"]))
            if not named.isin(labels["stimulus"]).any():
                features = features[(named == "").to_numpy()]
        return replace(self, labels=labels, features=features)

    def check_features(self, axes: int) -> None:
        """Raise what `with_features` would, without the samples."""
        stimuli = {"stimulus": ("trial", self.labels.stimulus)} if "stimulus" in self.labels else {}
        with_features(
            xr.Dataset(
                stimuli, {"trial": self.labels.index.to_numpy(object), "space": list(AXES[:axes])}
            ),
            self.features,
        )


def join(pieces: Sequence[Piece], options: Options) -> xr.Dataset:
    """One dataset from recordings that are in memory."""
    return build(pieces, make_plan([outline(piece) for piece in pieces], options))


def outline(piece: Piece) -> Outline:
    """A recording without its samples."""
    recording, trials = piece.recording, piece.recording.trials
    if clash := [name for name in piece.labels if name in trials.channels]:
        raise ValueError(
            f'{piece.path}: "{clash[0]}" is both in the path and a column that varies.'
        )
    return Outline(
        name=f"{piece.name}/{recording.sheet}" if recording.sheet else piece.name,
        path=piece.path,
        labels=_with_path_labels(trials.labels, piece.labels, len(trials.counts)),
        channels=list(trials.channels),
        n_trials=len(trials.counts),
        n_samples=len(trials.time),
        axes=trials.position.shape[1],
        located=not np.isnan(trials.position[:, 0]).all(),
        direction=movebank.direction(trials.position) if recording.geographic else None,
        units="m" if recording.geographic else recording.units,
        features=recording.features,
        attrs=recording.attrs,
    )


def _with_path_labels(
    own: dict[str, np.ndarray], given: dict[str, str], count: int
) -> dict[str, np.ndarray]:
    """The path's labels replace the file's. Names that tell its trials apart are kept in them."""
    labels = own | {free_name(n): np.full(count, value, dtype=object) for n, value in given.items()}
    hidden = [own[name] for name in KEYS if name in given and len(set(own.get(name, ()))) > 1]
    if hidden:
        trial = [labels["trial"]] if "trial" in labels else []
        parts = [*trial, *hidden] if "trial" in given else [*hidden, *trial]
        labels["trial"] = np.array(["/".join(names) for names in zip(*parts, strict=True)], object)
    return labels


def make_plan(
    outlines: Sequence[Outline],
    options: Options,
    trials: pd.DataFrame | None = None,
    features: pd.DataFrame | None = None,
    trials_path: str = "trials",
) -> Plan:
    """Name the trials, join their labels, and check that the files belong together."""
    if not any(one.located for one in outlines):
        raise ValueError(f"{outlines[0].path}: It has no positions: every sample is lost.")
    _check_alike(outlines, options)
    channels = list(dict.fromkeys(name for one in outlines for name in one.channels))
    names = dict.fromkeys(name for one in outlines for name in one.labels if name not in channels)
    counts = [one.n_trials for one in outlines]
    own = {name: _joined([one.labels.get(name) for one in outlines], counts) for name in names}
    with naming(trials_path if trials is not None else outlines[0].path):
        labels = label_table(pd.DataFrame(own | _keys(outlines)), trials)
    labels = labels.rename(columns={name: f"{name}_" for name in channels})
    attrs = {
        k: v
        for k, v in outlines[0].attrs.items()
        if all(str(o.attrs.get(k)) == str(v) for o in outlines)
    }
    crs = None
    if directions := [one.direction for one in outlines if one.direction is not None]:
        crs = attrs["crs"] = movebank.projection(np.sum(directions, axis=0))
    units = options.units or next((one.units for one in outlines if one.units), "")
    features = _own_features(outlines) if features is None else _projected(features, crs)
    return Plan(labels, channels, units, crs, features, attrs)


def _check_alike(outlines: Sequence[Outline], options: Options) -> None:
    aspects: dict[str, list[Any]] = {
        "numbers of axes": [one.axes for one in outlines],
        "units": [one.units for one in outlines],
        "kinds of coordinates": [
            one.attrs.get("crs", "plane" if one.direction is None else "degrees")
            for one in outlines
        ],
    }
    for aspect, values in aspects.items():
        seen = {value: one.path for value, one in zip(values, outlines, strict=True) if value}
        if len(seen) > 1:
            (a, first), (b, second) = list(seen.items())[:2]
            raise ValueError(f"{first} and {second} have different {aspect}: {a} and {b}.")
    stated = next((one for one in outlines if one.units), None)
    if options.units and stated and stated.units not in (options.units, "px"):
        raise ValueError(
            f'{stated.path}: Its positions are in {stated.units}, but units is "{options.units}". '
            "units= only names the unit; leave it out."
        )


def _keys(outlines: Sequence[Outline]) -> dict[str, list[str]]:
    """Participants and trials. A trial never spans files: if names repeat, they gain the file's."""
    stems = [PurePosixPath(one.name).name for one in outlines]
    people, trials, files = [], [], []
    for one, stem in zip(outlines, stems, strict=True):
        person = one.labels.get("participant")
        by_person = person is not None and (one.n_trials > 1 or len(outlines) == 1)
        trials += list(one.labels.get("trial", person if by_person else [stem]))  # type: ignore[arg-type]
        people += [None] * one.n_trials if person is None else list(person)
        files += [(one.name, stem)] * one.n_trials
    if len(set(zip(people, trials, strict=True))) < len(trials):
        trials = [
            name if trial == stem else f"{name}/{trial}"
            for trial, (name, stem) in zip(trials, files, strict=True)
        ]
    if not any(people):
        return {"trial": trials}
    everyone = [person or name for person, (name, _) in zip(people, files, strict=True)]
    return {"participant": everyone, "trial": trials}


def _own_features(outlines: Sequence[Outline]) -> pd.DataFrame | None:
    """The features that the files carry, if they agree on each stimulus's."""
    stimuli: dict[str, pd.DataFrame] = {}
    carried = [one for one in outlines if one.features is not None]
    for one in carried:
        for stimulus, rows in one.features.groupby("stimulus", sort=False):  # type: ignore[union-attr]
            rows = rows.reset_index(drop=True)
            if not stimuli.setdefault(str(stimulus), rows).equals(rows):
                raise ValueError(
                    f"{one.path}: Its features differ from those of the files before it. "
                    "Pass one table for all as features=."
                )
    if len(carried) < 2:
        return carried[0].features if carried else None
    return pd.concat(stimuli.values(), ignore_index=True)


def _projected(features: pd.DataFrame, crs: str | None) -> pd.DataFrame:
    """Features in longitude and latitude, in the samples' projection."""
    if crs is None or not {"longitude", "latitude"} <= set(features):
        return features
    x, y = movebank.project(features[["longitude", "latitude"]].to_numpy(float), crs).T
    return features.assign(x=x, y=y)


def build(pieces: Sequence[Piece], plan: Plan) -> xr.Dataset:
    """The dataset of the recordings whose trials are those of the plan."""
    parts = [piece.recording.trials for piece in pieces]
    sizes = [len(part.time) for part in parts]
    arrays = {
        name: _joined([getattr(part, name) for part in parts], sizes)
        for name in ("time", "position", "run", "counts", "start_time")
    }
    if len(arrays["counts"]) != len(plan.labels):
        raise ValueError(f"{pieces[0].path} or a file after it has changed since it was scanned.")
    channels = {n: _joined([_channel(part, n) for part in parts], sizes) for n in plan.channels}
    trials = Trials(**arrays, labels={}, channels=channels)
    if plan.crs:
        trials = replace(trials, position=movebank.project(trials.position, plan.crs))
    ds = trials.dataset(plan.labels, plan.units).assign_attrs(plan.attrs)
    return with_features(ds, plan.features)


def _channel(part: Trials, name: str) -> np.ndarray | None:
    if name in part.labels:  # constant here, though it varies in another file
        return np.repeat(part.labels[name], part.counts)
    return part.channels.get(name, np.ones(len(part.time)) if name == "contact" else None)


def _joined(arrays: Sequence[np.ndarray | None], sizes: Sequence[int]) -> np.ndarray:
    """Arrays end to end, with blanks for those that are absent."""
    filled = [np.full(n, np.nan) if a is None else a for a, n in zip(arrays, sizes, strict=True)]
    if len(filled) == 1:
        return filled[0]
    kinds = {array.dtype.kind for array in filled}
    if len(kinds) == 1 or kinds <= set("iuf"):
        return np.concatenate(filled)
    joined = np.concatenate([array.astype(object) for array in filled])
    if any(isinstance(level, str) for level in pd.unique(joined)):  # "09" here, 10 there
        joined = np.where(pd.isna(joined), joined, texts(joined))
    return joined
