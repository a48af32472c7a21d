"""Many recordings as one study: naming their trials, and joining their samples.

`reading` calls four steps in turn:

1. `place` gives a file's recording its name in the study, and the labels from its path.
2. `outline` copies a recording without its samples, so that a large study need not be in memory.
3. `make_plan` settles, from the outlines, everything that depends on all the files.
4. `build` joins the samples of all recordings, or of some, under that `StudyPlan`.

So a part of a study, read alone, has the names and labels that it has in the whole. A *label* has a
value for each trial, and a *channel* one for each sample. The *keys* (`KEYS`) are the two labels
that identify a trial, "participant" and "trial". A *feature* is a point, line or region on a
stimulus, such as a target; one whose stimulus is "" is shared by all trials.

A `Recording` is what was read from one file or sheet. Its ``trials`` has these arrays::

    time, run            (samples,)        trial after trial; a run is an unbroken stretch
    position             (samples, axes)   NaN where the position is lost
    counts, start_time   (trials,)         each trial's number of samples, and its start
    labels, channels     dicts of arrays, (trials,) and (samples,)

A recording is ``written`` if `wb.write` made its file, and its ``up`` is the file's vertical axis.
`naming` puts a path before the message of any error in its block. `advice` words an option of
`wb.read` for an error message. `feature_table` lists a dataset's features, `with_features` replaces
them, and `trial_stimuli` gives each trial's stimulus.
"""

import posixpath
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import offsets_of
from workbench.io import coordinates, identity
from workbench.io.identity import Recordings
from workbench.io.limits import naming
from workbench.io.paths import Entry
from workbench.io.recording import Attrs, Names, Options, Recording, advice
from workbench.io.table.column_names import find_roles
from workbench.io.table.side_tables import SideTables
from workbench.io.table.values import joined_texts, would_merge
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.features import feature_table, trial_stimuli, with_features
from workbench.trajectories.frames import Trials
from workbench.trajectories.labels import KEYS, TEXT_LABELS, dataset_name, label_table

_NO_SAMPLES = np.empty(0)
# The ways out for files that do not belong together.
_READ_APART = "Read each kind apart, by a glob or a list."
_CONVERT = f"{_READ_APART} Then convert with wb.scale, use wb.write, and read those files."
_FLATTEN = f"To leave out z, pass {advice(columns={'z': None})}. A z that is empty counts as none."


@dataclass
class StudyPlan:
    """What holds for all of a study, and the labels of its trials, or of one part's."""

    labels: pd.DataFrame  # a row for each trial, indexed by its name
    channels: Names
    units: str
    crs: str | None  # the projection, if the files have degrees
    attrs: Attrs
    features: xr.Dataset | None = None  # the trials with their features, but without samples

    def of_trials(self, rows: slice) -> "StudyPlan":
        """The plan for the part of the study that has these `rows` of the labels.

        If the part shows none of the stimuli that have features, only the shared features stay.
        `with_features` takes a table whose stimuli match no trial for a mistake, so it would
        otherwise refuse the part's own table: ``with_features(part, feature_table(part))``.
        """
        features = self.features
        if features is not None:
            features = features.isel(trial=rows)
            table = feature_table(features)
            shared = table.stimulus == ""
            if set(table.stimulus[~shared]).isdisjoint(trial_stimuli(features)):
                features = with_features(features, table[shared])
        return replace(self, labels=self.labels.iloc[rows], features=features)


def place(recording: Recording, file: Entry) -> Recording:
    """A file's recording with its name in the study, and with the labels in its path.

    ``file.labels`` has what stood in the path for each field of the user's pattern: the pattern
    ``{subject}.csv`` and the file ``p1.csv`` give ``{"subject": "p1"}``.

    The path's labels replace the file's. If a replaced key told the file's trials apart, they would
    merge, so its old values go into the label "trial"::

        pattern            file      (participant, trial) in the file   afterwards
        {participant}.csv  p1.csv    (a, 1), (b, 1)                     (p1, a/1), (p1, b/1)
        {trial}.csv        day1.csv  (a, 1), (a, 2)                     (a, day1/1), (a, day1/2)
    """
    # `find_roles` knows the usual synonyms, so that {subject} also sets the participant. It would
    # take "id" for one too, but {id} does not say what it numbers, and stays an ordinary label.
    fields = find_roles(name for name in file.labels if name.lower() != "id")
    path_keys = {role: file.labels[field] for role, field in fields.items() if role in KEYS}
    in_path = {**file.labels, **path_keys}
    labels = recording.labels
    # The old values, one for each trial, of the keys that vary in the file and will be overwritten.
    old_keys = [
        labels[key] for key in KEYS if key in path_keys and len(set(labels.get(key, ()))) > 1
    ]
    for name, value in in_path.items():
        if name in recording.trials.channels:
            raise ValueError(
                f'{file.path}: "{name}" is both in the path and a column that varies. '
                "Give the pattern's field another name."
            )
        # `dataset_name` adds an underscore to a name that the dataset itself uses: {run} is "run_".
        labels[dataset_name(name)] = np.full(recording.n_trials, value, dtype=object)
    if old_keys:
        if "trial" in in_path:
            name_parts = [labels["trial"], *old_keys]  # the path's trial first: day1/1
        elif "trial" in labels:
            name_parts = [*old_keys, labels["trial"]]  # the file's participant first: a/1
        else:
            name_parts = old_keys
        labels["trial"] = joined_texts(name_parts)
    name = f"{file.name}/{recording.name}" if recording.name else file.name
    return replace(
        recording, name=name, path=str(file.path), in_path=list(map(dataset_name, in_path))
    )


def outline(recording: Recording) -> Recording:
    """What a study's plan needs of a recording: of each trial's samples, only one position.

    That shows how many axes there are, whether all is lost, and whether two trials are copies.
    """
    trials = recording.trials

    starts = offsets_of(trials.counts)[:-1]  # each trial's first sample
    position = trials.position[starts + trials.counts // 2]
    if np.isnan(position).all():
        # Every middle sample is lost. A trial's maximum is NaN only if all its samples are.
        position = np.fmax.reduceat(trials.position, starts)
    channels = dict.fromkeys(trials.channels, _NO_SAMPLES)
    few = replace(trials, time=_NO_SAMPLES, position=position, run=_NO_SAMPLES, channels=channels)
    return replace(recording, trials=few)


def make_plan(outlines: Recordings, options: Options, tables: SideTables) -> StudyPlan:
    """Check that the files belong together, and settle their labels, projection and features.

    `options` are the arguments of `wb.read`. `tables` has the user's table of trials (more labels)
    and table of features, each a DataFrame or None, and their names for error messages.
    """
    first = outlines[0]
    if all(np.isnan(one.trials.position).all() for one in outlines):
        raise ValueError(f"{first.path}: It has no positions: every sample is lost.")
    _check_alike(outlines)
    _tell_assumed_up(outlines)
    units = _units(outlines, options)

    # A column that varies within a trial of any file is a channel in all of them.
    channels = list({name: None for one in outlines for name in one.trials.channels})
    names = {name: None for one in outlines for name in one.labels if name not in channels}
    # The scope is what a participant's id is unique within: "study", "file" or a label such as
    # "cohort". In the last two cases ids gain a prefix, as in "video1/track_0" or "cohort2/7", and
    # `with_study_ids` gives the ids in the user's tables the same prefix.
    scope = identity.id_scope(outlines, options.ids_within)
    keys = identity.trial_keys(outlines, scope)  # for each key, a list of every trial's value
    _check_no_copies(outlines, keys)
    labels = {name: _label(outlines, name) for name in names}
    # Where all participants have a trial "3", those become "p1/3", "p2/3" and so on. `label_table`
    # then keeps the 3 as the label "trial_number". Files from `wb.write` have been through that.
    raw_trial_names = all("trial" in one.labels and not one.written for one in outlines)
    with naming(tables.trials_name or first.path):
        table = label_table(
            recorded=pd.DataFrame({**labels, **keys}),
            trials=identity.with_study_ids(tables.trials, scope),
            numbers=labels["trial"] if raw_trial_names else (),
        )
    # A column of the user's trials table may have a channel's name, and then makes way.
    table = table.rename(columns={name: f"{name}_" for name in channels})

    plan = StudyPlan(table, channels, units, crs=None, attrs=_shared_attrs(outlines, options))
    if first.direction is not None:
        # The positions are longitude and latitude. A file's `direction` is the sum of the unit
        # vectors from the Earth's centre to its samples, so the total points to the study's middle.
        # One map projection, centred there, turns all files into metres.
        towards = np.array([one.direction for one in outlines]).sum(axis=0)
        plan.crs = plan.attrs["crs"] = coordinates.projection(towards)
    if tables.features is None:
        features = _stored_features(outlines)
    else:
        features = coordinates.placed_features(tables.features, first.up, plan.crs)
    if features is not None:
        with naming(tables.features_name):
            features = identity.with_study_ids(features, scope)
            plan.features = with_features(_without_samples(table, first.n_axes), features)
        if tables.features is not None:
            _warn_of_unused_features(plan.features)
    return plan


def _check_alike(outlines: Recordings) -> None:
    """Refuse files whose positions are not in one kind of space."""
    seen: dict[str, tuple] = {}  # for each aspect, its first stated value and that file's path
    for one in outlines:
        kind = one.attrs.get("crs", "plane" if one.direction is None else "degrees")
        for aspect, value, way_out in (
            ("numbers of axes", one.n_axes, _FLATTEN),
            ("units", one.units, _CONVERT),
            ("kinds of coordinates", kind, _READ_APART),
        ):
            if not value:
                continue
            expected, path = seen.setdefault(aspect, (value, one.path))
            if value != expected:
                raise ValueError(
                    f"{path} and {one.path} have different {aspect}: {expected} and {value}. "
                    f"{way_out}"
                )


def _tell_assumed_up(outlines: Recordings) -> None:
    """Say once which axis was taken to be up, where a file leaves that open."""
    for one in outlines:
        if one.up_is_assumed:
            warnings.warn(
                f"{one.path or 'The data'}: {one.up} was taken to be up, and the other two axes "
                "to be the floor. If y is up, as in OpenSim, Motive and Unity, pass "
                f'{advice(up="y")}; if z is, up="z".',
                stacklevel=7,
            )
            return


def _units(outlines: Recordings, options: Options) -> str:
    """The unit of position. The user's `units` may replace "px" or no unit, but no other."""
    stating = max(outlines, key=lambda one: one.units)  # a file that states a unit, if any does
    if options.units and stating.units not in (options.units, "px", ""):
        raise ValueError(
            f"{stating.path}: Its positions are in {stating.units}, but units is "
            f'"{options.units}". That only names the unit: leave it out, and use wb.scale.'
        )
    return options.units or stating.units


def _check_no_copies(outlines: Recordings, keys: dict) -> None:
    """Refuse a file of `wb.write`'s that repeats a trial of another file.

    Two trials are the same if they agree in their `keys` (the names of participant and trial,
    without a file's name before them), their number of samples and their outlined position.
    """
    if not any(one.written for one in outlines):
        return
    names = zip(*keys.values(), strict=True)
    seen: dict[tuple, Recording] = {}
    for one in outlines:
        for count, position in zip(one.trials.counts, one.trials.position, strict=True):
            without_file = map(posixpath.basename, next(names))
            other = seen.setdefault((*without_file, count, position.tobytes()), one)
            if other is not one and (one.written or other.written):
                raise ValueError(
                    f"{other.path} and {one.path} hold the same trial, so one is a copy. "
                    "Move it away, or name the files to read."
                )


def _label(outlines: Recordings, name: str) -> np.ndarray:
    """The label `name` for all the study's trials; NaN for those of a file that lacks it.

    Items "1.2" in one file and "1.20" in another are different items, but each file alone was read
    as the number 1.2. So a recording's ``fractions`` keeps, for each label, its decimal numbers as
    the file spelled them. If two spellings are one number, or another file has text for this label,
    the whole label becomes text in the files' own spelling.
    """
    parts = [one.labels.get(name, np.full(one.n_trials, np.nan)) for one in outlines]
    joined = _joined(parts)
    spellings = sorted({fraction for one in outlines for fraction in one.fractions.get(name, ())})
    if not spellings or (joined.dtype.kind == "f" and not would_merge(name, spellings)):
        return joined
    as_typed = []
    for one, values in zip(outlines, parts, strict=True):
        spelling = {float(fraction): fraction for fraction in one.fractions.get(name, ())}
        as_typed += [spelling.get(value, value) for value in values]
    return _as_text(np.array(as_typed, dtype=object))


def _shared_attrs(outlines: Recordings, options: Options) -> Attrs:
    """The dataset's attributes: those on which all files agree, and two flags.

    ``smoothed`` is set if any file's positions were smoothed. ``y_down`` (y runs down, as in video)
    is set as the user says, or else if it holds for every file.
    """
    attrs = {
        name: value
        for name, value in outlines[0].attrs.items()
        if name != "y_down" and all(str(one.attrs.get(name)) == str(value) for one in outlines)
    }
    if any(one.attrs.get("smoothed") for one in outlines):
        attrs["smoothed"] = 1
    y_down = options.y_down
    if y_down is None:
        y_down = all(one.y_down or one.attrs.get("y_down") for one in outlines)
    if y_down:
        attrs["y_down"] = 1
    return attrs


def _stored_features(outlines: Recordings) -> pd.DataFrame | None:
    """The features that the files carry. Files that list the same stimulus must agree on it."""
    first, *others = outlines
    if not others:
        return first.features
    stimuli: dict[str, pd.DataFrame] = {}  # each one's features, from the first file that has it
    tables = []
    for one in outlines:
        if one.features is None:
            continue
        tables.append(one.features[~one.features.stimulus.isin(stimuli)])
        for stimulus, rows in one.features.groupby("stimulus"):
            rows = rows.reset_index(drop=True)
            if not stimuli.setdefault(stimulus, rows).equals(rows):
                raise ValueError(
                    f"{one.path}: Its features differ from those of the files before it. "
                    "Pass one table for all as features (--features)."
                )
    return pd.concat(tables, ignore_index=True) if tables else None


def _without_samples(table: pd.DataFrame, n_axes: int) -> xr.Dataset:
    """A dataset with just enough of the trials' labels for features to be matched to them."""
    labels = {name: ("trial", table[name].to_numpy()) for name in TEXT_LABELS if name in table}
    return xr.Dataset(labels, {"trial": table.index.to_numpy(object), "space": [*AXES[:n_axes]]})


def _warn_of_unused_features(ds: xr.Dataset) -> None:
    """Warn if one stimulus has features but no trials, and another trials but no features."""
    listed = set(feature_table(ds).stimulus) - {""}
    shown = set(trial_stimuli(ds))
    unused = listed - shown
    bare = shown - listed
    if unused and bare:
        warnings.warn(
            f'The features of "{min(unused)}" apply to no trial, and trials of "{min(bare)}" have '
            "none of their own. If one is meant for the other, spell them alike.",
            stacklevel=7,
        )


def build(recordings: Recordings, plan: StudyPlan) -> xr.Dataset:
    """The dataset of the recordings whose trials are those of the plan."""
    parts = [recording.trials for recording in recordings]
    arrays = {
        name: _joined([getattr(part, name) for part in parts])
        for name in ("time", "position", "run", "counts", "start_time")
    }
    channels = {name: _joined([_channel(part, name) for part in parts]) for name in plan.channels}
    trials = Trials(**arrays, labels={}, channels=channels)
    if len(trials.counts) != len(plan.labels):
        raise ValueError(
            f"{recordings[0].path} or a file after it has changed since it was scanned."
        )
    if plan.crs:
        trials.position = coordinates.project(trials.position, plan.crs)
    ds = trials.dataset(plan.labels, plan.units).assign_attrs(plan.attrs)
    if plan.features is None:
        return ds
    variables = plan.features.variables.items()
    return ds.assign({name: values for name, values in variables if "feature" in values.dims})


def _channel(part: Trials, name: str) -> np.ndarray:
    """A channel of the study in one file, which may lack it or hold it constant.

    The channel "contact" is 1 while a pen touches the surface, as it is taken to do throughout a
    file that does not say.
    """
    if name in part.channels:
        return part.channels[name]
    if name in part.labels:
        return np.repeat(part.labels[name], part.counts)
    return np.full(part.time.shape, 1.0 if name == "contact" else np.nan)


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    """Arrays end to end. If some hold text, such as "09" beside 10, all become text."""
    if len(arrays) == 1:
        return arrays[0]
    kinds = {array.dtype.kind for array in arrays}
    if len(kinds) == 1 or kinds.issubset("iuf"):
        return np.concatenate(arrays)
    joined = np.concatenate(arrays, dtype=object)
    has_text = any(isinstance(level, str) for level in pd.unique(joined))
    return _as_text(joined) if has_text else joined


def _as_text(values: np.ndarray) -> np.ndarray:
    """The values as text, except that missing ones stay missing."""
    return np.where(pd.isna(values), values, texts(values))
