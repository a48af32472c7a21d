"""Many recordings as one study: naming their trials, and joining their samples.

Everything that depends on all the files is settled in a `Plan`, from outlines without samples.
So a part of a study, read alone, has the names and labels that it has in the whole.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import offsets_of
from workbench.io import identity, projection
from workbench.io.limits import naming
from workbench.io.paths import Entry
from workbench.io.recording import Options, Recording
from workbench.io.table.side_tables import SideTable, read_features, read_trials
from workbench.io.table.values import would_merge
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.features import feature_table, trial_stimuli, with_features
from workbench.trajectories.frames import Trials
from workbench.trajectories.labels import KEYS, TEXT_LABELS, free_name, label_table


@dataclass(frozen=True)
class Plan:
    """What holds for all of a study, and the labels of its trials, or of one part's."""

    labels: pd.DataFrame
    channels: list[str]
    units: str
    crs: str | None
    features: pd.DataFrame | None
    attrs: dict[str, Any]
    stimuli: np.ndarray | None = None  # under which each trial's features are listed

    def of_trials(self, rows: slice) -> "Plan":
        """The plan for a part of the study, which may show none of the features' stimuli."""
        features = self.features
        if features is not None and self.stimuli is not None:
            shown = features.stimulus.isin({*self.stimuli[rows]} - {""}).any()
            features = features if shown else features[features.stimulus == ""]
        return replace(self, labels=self.labels.iloc[rows], features=features, stimuli=None)


def placed(recording: Recording, file: Entry) -> Recording:
    """A file's recording with its name in the study, and the labels in its path."""
    if clash := [name for name in file.labels if name in recording.trials.channels]:
        raise ValueError(
            f'{file.path}: "{clash[0]}" is both in the path and a column that varies. '
            "Give the pattern's field another name."
        )
    recording.trials.labels = _with_path_labels(recording.labels, file.labels, recording.n_trials)
    name = f"{file.name}/{recording.name}" if recording.name else file.name
    return replace(
        recording, name=name, path=str(file.path), in_path=[*map(free_name, file.labels)]
    )


def outline(recording: Recording) -> Recording:
    """What a study's plan needs of a recording: of each trial's samples, only one position."""
    trials, none = recording.trials, np.empty(0)
    starts = offsets_of(trials.counts)[:-1]
    middle = trials.position[starts + trials.counts // 2]
    if np.isnan(middle).all():
        middle = np.fmax.reduceat(trials.position, starts)
    channels = dict.fromkeys(trials.channels, none)
    few = replace(trials, time=none, position=middle, run=none, channels=channels)
    return replace(recording, trials=few)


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
    outlines: Sequence[Recording],
    options: Options,
    trials: SideTable = None,
    features: SideTable = None,
) -> Plan:
    """Name the trials, join their labels, and check that the files belong together."""
    if all(np.isnan(one.trials.position).all() for one in outlines):
        raise ValueError(f"{outlines[0].path}: It has no positions: every sample is lost.")
    units = _units(outlines, options)
    channels = list(dict.fromkeys(n for one in outlines for n in one.trials.channels))
    names = dict.fromkeys(name for one in outlines for name in one.labels if name not in channels)
    scope = identity.id_scope(outlines, options.ids_within)
    keys = identity.trial_keys(outlines, scope)
    _check_no_copies(outlines, keys)
    own = pd.DataFrame({name: _label(outlines, name) for name in names} | keys)
    numbered = all("trial" in one.labels and not one.written for one in outlines)
    table = _scoped(read_trials(trials, options), scope)
    with naming(_shown(trials, "trials") if trials is not None else outlines[0].path):
        labels = label_table(own, table, _label(outlines, "trial") if numbered else ())
    labels = labels.rename(columns={name: f"{name}_" for name in channels})
    attrs, crs = _attrs(outlines, options), None
    if directions := [one.direction for one in outlines if one.direction is not None]:
        crs = attrs["crs"] = projection.projection(np.sum(directions, axis=0))
    plan = Plan(labels, channels, units, crs, None, attrs)
    table = _scoped(read_features(features, options), scope)
    table = _own_features(outlines) if table is None else _projected(table, crs)
    with naming(_shown(features, "features")):
        axes = outlines[0].trials.position.shape[1]
        return plan if table is None else _with_features(plan, table, axes, features is not None)


def _shown(table: SideTable, role: str) -> str:
    return role if table is None or isinstance(table, pd.DataFrame) else str(table)


def _label(outlines: Sequence[Recording], name: str) -> np.ndarray:
    """One label of all trials. It is text if 1.2 in one file and 1.20 in another would merge."""
    own, sizes = [one.labels.get(name) for one in outlines], [one.n_trials for one in outlines]
    joined = _joined(own, sizes)
    typed = sorted({fraction for one in outlines for fraction in one.fractions.get(name, ())})
    if not typed or (joined.dtype.kind == "f" and not would_merge(name, typed)):
        return joined
    for k, one in enumerate(outlines):
        if name in one.labels:
            spelled = {float(fraction): fraction for fraction in one.fractions.get(name, ())}
            own[k] = np.array([spelled.get(value, value) for value in one.labels[name]], object)
    return _as_text(_joined(own, sizes))


def _scoped(table: pd.DataFrame | None, scope: str) -> pd.DataFrame | None:
    """A side table that has the label which ids are unique within, with the study's ids."""
    if table is None or not {scope, "participant"} <= set(table):
        return table
    pairs = zip(texts(table[scope]), texts(table["participant"]), strict=True)
    return table.assign(participant=[p and f"{s}/{p.removeprefix(f'{s}/')}" for s, p in pairs])


def _attrs(outlines: Sequence[Recording], options: Options) -> dict[str, Any]:
    """The attributes that all files share, and ``smoothed`` if any has it."""
    each = [one.attrs | ({"y_down": 1} if one.y_down else {}) for one in outlines]
    attrs = {k: v for k, v in each[0].items() if all(str(o.get(k)) == str(v) for o in each)}
    attrs |= {"smoothed": 1} if any(own.get("smoothed") for own in each) else {}
    if options.y_down is not None:
        attrs.pop("y_down", None)
    return attrs | ({"y_down": 1} if options.y_down else {})


def _units(outlines: Sequence[Recording], options: Options) -> str:
    """The unit of position, if the files agree in their coordinates."""
    aspects: dict[str, list[Any]] = {
        "numbers of axes": [one.trials.position.shape[1] for one in outlines],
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
            raise ValueError(
                f"{first} and {second} have different {aspect}: {a} and {b}. Read each kind apart, "
                "by a glob or a list. For other units, use wb.scale and wb.write, and read those."
            )
    stated = max(aspects["units"])
    if options.units and stated not in (options.units, "px", ""):
        raise ValueError(
            f"{outlines[aspects['units'].index(stated)].path}: Its positions are in {stated}, but "
            f'units is "{options.units}". That only names the unit: leave it out, and use wb.scale.'
        )
    return options.units or stated


def _check_no_copies(outlines: Sequence[Recording], keys: dict[str, list[str]]) -> None:
    """Refuse a file of `wb.write`'s that repeats a trial of another file."""
    if not any(one.written for one in outlines):
        return
    names = zip(*([n.rpartition("/")[2] for n in own] for own in keys.values()), strict=True)
    seen: dict[tuple, Recording] = {}
    for one in outlines:
        for count, middle in zip(one.trials.counts, one.trials.position, strict=True):
            other = seen.setdefault((next(names), count, middle.tobytes()), one)
            if other is not one and (one.written or other.written):
                raise ValueError(
                    f"{other.path} and {one.path} hold the same trial, so one is a copy. "
                    "Move it away, or name the files to read."
                )


def _with_features(plan: Plan, table: pd.DataFrame, axes: int, given: bool) -> Plan:
    """The plan with its features, which are checked on a dataset without samples."""
    labels = {n: ("trial", plan.labels[n].to_numpy()) for n in TEXT_LABELS if n in plan.labels}
    coords = {"trial": plan.labels.index.to_numpy(object), "space": list(AXES[:axes])}
    ds = with_features(xr.Dataset(labels, coords), table)
    table, stimuli = feature_table(ds), trial_stimuli(ds)
    listed = set(table.stimulus) - {""}
    if given and (unused := listed - set(stimuli)) and (bare := set(stimuli) - listed):
        warnings.warn(
            f'The features of "{min(unused)}" apply to no trial, and trials of "{min(bare)}" have '
            "none of their own. If one is meant for the other, spell them alike.",
            stacklevel=4,
        )
    return replace(plan, features=table, stimuli=stimuli)


def _own_features(outlines: Sequence[Recording]) -> pd.DataFrame | None:
    """The features that the files carry, if they agree on each stimulus's."""
    carried = {one.path: own for one in outlines if (own := one.features) is not None}
    first = next(iter(carried.values()), None)
    if all(table.equals(first) for table in carried.values()):
        return first
    stimuli: dict[str, pd.DataFrame] = {}
    for path, table in carried.items():
        for stimulus, rows in table.groupby("stimulus", sort=False):
            rows = rows.reset_index(drop=True)
            if not stimuli.setdefault(str(stimulus), rows).equals(rows):
                raise ValueError(
                    f"{path}: Its features differ from those of the files before it. "
                    "Pass one table for all as features (--features)."
                )
    return pd.concat(stimuli.values(), ignore_index=True)


def _projected(features: pd.DataFrame, crs: str | None) -> pd.DataFrame:
    """Features in longitude and latitude, in the samples' projection."""
    if crs is None or not {"longitude", "latitude"} <= set(features):
        return features
    x, y = projection.project(features[["longitude", "latitude"]].to_numpy(float), crs).T
    return features.assign(x=x, y=y)


def build(recordings: Sequence[Recording], plan: Plan) -> xr.Dataset:
    """The dataset of the recordings whose trials are those of the plan."""
    parts = [recording.trials for recording in recordings]
    sizes = [len(part.time) for part in parts]
    arrays = {
        name: _joined([getattr(part, name) for part in parts], sizes)
        for name in ("time", "position", "run", "counts", "start_time")
    }
    if len(arrays["counts"]) != len(plan.labels):
        raise ValueError(
            f"{recordings[0].path} or a file after it has changed since it was scanned."
        )
    channels = {n: _joined([_channel(part, n) for part in parts], sizes) for n in plan.channels}
    trials = Trials(**arrays, labels={}, channels=channels)
    if plan.crs:
        trials = replace(trials, position=projection.project(trials.position, plan.crs))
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
    mixed = any(isinstance(level, str) for level in pd.unique(joined))  # "09" here, 10 there
    return _as_text(joined) if mixed else joined


def _as_text(values: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(values), values, texts(values))
