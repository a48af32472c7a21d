"""Tables of samples, under whatever names their columns have."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import offsets_of, owners
from workbench.io.formats import ethovision, movebank, trackmate
from workbench.io.recording import Options, Recording, choose_keypoint
from workbench.io.table import header as tables
from workbench.io.table import lists, metadata
from workbench.io.table.column_names import TIME_UNITS, find_markers, find_roles, key, split_unit
from workbench.io.table.roles import Roles, assign_roles, no_position
from workbench.io.table.text import Sheet
from workbench.io.table.time import clock_values, in_seconds
from workbench.io.table.values import MISSING, is_number, numbers
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.frames import Trials, split_trials
from workbench.trajectories.labels import KEYS, TEXT_LABELS

_SHARED_TIMES = 0.3  # with this share of repeated times, a trial may be several movers


def header_score(row: list[str], options: Options) -> int:
    """How many of the columns that a samples table needs are named in this row."""
    row = [cell[:200] for cell in row if cell and not is_number(cell)]
    roles, given = find_roles(row), _given_names(options)
    named = sum(key(cell) in given or key(split_unit(cell)[0]) in given for cell in row)
    markers = find_markers(row)
    placed = len(markers[0].axes) if markers else 2 * ({"longitude", "latitude"} <= set(roles))
    return named + placed + ("time" in roles or "frame" in roles) if named or placed else 0


def from_sheet(sheet: Sheet, options: Options) -> Recording:
    """The recording in a sheet of text."""
    if options.columns is not None and not isinstance(options.columns, Mapping):
        return from_table(_under_names(sheet, [n or "" for n in options.columns]), options)
    header = tables.find_header(sheet, lambda row: header_score(row, options))
    names = sheet.rows[header]
    headed = header_score(names, options) or 2 * sum(map(is_number, names)) < len(names)
    if options.columns is None and not headed:
        raise ValueError(
            'It has no header. Name its columns in order, as in columns=["time_ms", "x", "y"].'
        )
    if options.columns is None and not header_score(names, options):
        raise no_position(names)
    if not header_score(names, options) and any(map(is_number, names)):
        numbered = [f"column {i + 1}" for i in range(len(names))]
        return from_table(_under_names(sheet, numbered), options)
    packed = any(lists.is_list(cell) for row in sheet.rows[header + 1 :][:9] for cell in row)
    text = _given_keys(names, options)
    return from_table(tables.below_header(sheet, header, text, pad=packed), options)


def from_table(table: tables.Table, options: Options) -> Recording:
    """The recording in a table."""
    if metadata.is_written(table.frame.columns) and options.columns is None:
        return from_written(table.frame, table.notes)
    frame, roles = assign_roles(table.frame, options)
    geographic = roles.columns["x"] == roles.columns.get("longitude")
    spots = trackmate.recognises(frame.columns)
    for axis in AXES:
        name = roles.columns.get(axis)
        if name and frame[name].dtype.kind == "O" and not lists.holds_lists(frame[name]):
            frame[name] = numbers(frame[name])
    frame = _named_rows(_one_keypoint(roles.apply(frame), options), roles)
    if "z" in frame and frame["z"].isna().all():
        frame = frame.drop(columns="z")
    if table.joined and not {"time", "frame", "trial"} & set(frame.columns):
        raise ValueError('Its header comes again, but no "trial" column tells the parts apart.')
    if spots:
        frame = trackmate.spots(frame)
    if geographic:
        frame = movebank.fixes(frame)
    any_order = spots or movebank.recognises(roles.columns.get("longitude", ""))
    trials = _timed(frame, roles, options, any_order)
    _check_one_mover(trials)
    recording = Recording(trials, roles.units, geographic=geographic)
    return recording.label(ethovision.labels(table.preamble))


def from_written(frame: pd.DataFrame, notes: dict[str, Any]) -> Recording:
    """The recording in a table that `wb.write` made, whose names are taken as they are."""
    checked = {name: numbers(frame[name]) for name in ("time_s", *AXES) if name in frame}
    for name in frame.columns.intersection(notes.get("dates", [])):
        checked[name] = pd.to_datetime(frame[name].astype(object), format="ISO8601")
    frame = frame.assign(**checked).rename(columns={"time": "time_", "time_s": "time"})
    trials = split_trials(frame, notes.get("channels", ()))
    features = metadata.features_in(notes)
    return Recording(trials, notes.get("units", ""), features, notes.get("attrs", {}))


def _given_names(options: Options) -> set[str]:
    if not isinstance(options.columns, Mapping):
        return set()
    choices = [[c] if isinstance(c, str | int) else c for c in options.columns.values()]
    names = [*options.columns, *(name for choice in choices for name in choice)]
    return {key(name) for name in names if isinstance(name, str)}


def _given_keys(names: list[str], options: Options) -> list[str]:
    """The columns that the user gave a role whose values are text."""
    given = options.columns if isinstance(options.columns, Mapping) else {}
    wanted = {key(str(given[role])) for role in TEXT_LABELS if role in given}
    return [name for name in names if key(name) in wanted]


def _under_names(sheet: Sheet, names: list[str]) -> tables.Table:
    """The table that starts at the first row of numbers that is wide enough for these names."""
    needed = [i for i, name in enumerate(names) if split_unit(name)[0] in AXES]
    for first, row in enumerate(sheet.rows):
        numeric = all(is_number(row[i]) or row[i] in MISSING for i in needed if row[i:])
        if len(row) >= len(names) and numeric and any(map(is_number, row)):
            frame = tables.body(sheet, first, [*names, *[""] * (len(row) - len(names))])
            return tables.Table(frame[[name for name in names if name]])
    raise ValueError(f"It has no row of numbers with the {len(names)} columns that were named.")


def _one_keypoint(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The rows of the chosen keypoint, where each has rows of its own."""
    if "keypoint" not in frame:
        return frame
    points = texts(frame["keypoint"])
    names = [name for name in pd.unique(points) if name]
    return frame[points == names[choose_keypoint(names, options.keypoint)]] if names else frame


def _named_rows(frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The table without empty rows, and without detections that a tracker gave to no track."""
    for role in KEYS:
        if role not in frame:
            continue
        source = key(roles.columns[role])
        tracked = source.startswith(("track", "particle", "individuallocal"))
        blank = frame[role].array.isna()
        if tracked:
            blank = blank | frame[role].isin(["None", "NA", "NaN", "nan"])
        if blank.all():
            frame = frame.drop(columns=role)
        elif blank.any():
            if tracked and (stray := int(frame["x"][blank].count())):
                warnings.warn(f"{stray} positions are in no track, and are left out.", stacklevel=2)
            frame = frame[~(blank & (tracked | frame["x"].isna()))]
    return frame


def _timed(frame: pd.DataFrame, roles: Roles, options: Options, any_order: bool) -> Trials:
    """The trials, by the time column, the frame numbers or the order of the rows."""
    name, unit, usual = roles.columns.get("time", ""), roles.time_unit, ""
    if key(name).startswith("timestamps") and key(roles.columns["x"]).startswith("xpos"):
        usual = "ms"  # mousetrap's
    if lists.holds_lists(frame["x"]):
        usual = "s" if name.endswith(".time") else usual  # PsychoPy's
        if "time" in frame and not lists.holds_lists(frame["time"]):
            frame = frame.rename(columns={"time": "time_"})
        frame = lists.unpacked(frame)
    elif name.endswith(".time"):
        lists.check_every_frame(frame)
    if "frame" in frame and ("time" not in frame or _goes_by_frames(frame, unit or usual, options)):
        frame = frame.assign(time=numbers(frame["frame"])).drop(columns="frame")
        name, unit = roles.columns["frame"], "frames"
    elif "time" in frame:
        if frame["time"].dtype.kind == "O":
            dates = next((frame[other] for other in frame.columns if key(other) == "date"), None)
            frame = frame.assign(time=clock_values(frame["time"].rename(name), dates))
        if frame["time"].dtype.kind in "mM":
            unit, options = "s", replace(options, time_unit=None)
    elif options.rate:
        frame, unit = _counted(frame), "frames"
    else:
        raise ValueError(
            "It has no time column. Pass the rate of its rows in Hz as rate= (--rate), "
            'or name the column, as in columns={"time": "Clock"}.'
        )
    if any_order:
        frame = frame.sort_values([*(k for k in KEYS if k in frame), "time"], key=_by_appearance)
    return in_seconds(split_trials(frame), name, unit, options, usual)


def _goes_by_frames(frame: pd.DataFrame, unit: str, options: Options) -> bool:
    """Whether a given rate and the frame numbers say more than the time column does."""
    time = frame["time"].dropna()
    if not options.rate or options.time_unit or time.dtype.kind not in "iuf":
        return False
    uncalibrated = np.array_equal(frame["time"], frame["frame"])  # ImageJ's second a frame
    return bool(uncalibrated or (unit.casefold() not in TIME_UNITS and (time % 1 == 0).all()))


def _by_appearance(column: pd.Series) -> Any:
    return column if column.name == "time" else pd.Series(pd.factorize(column)[0], column.index)


def _counted(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with each trial's rows counted as its time."""
    keys = [name for name in KEYS if name in frame]
    if keys:
        return frame.assign(time=frame.groupby(keys, dropna=False, sort=False).cumcount())
    frame = frame.loc[: frame.last_valid_index()]
    return frame.assign(time=np.arange(len(frame)))


def _check_one_mover(trials: Trials) -> None:
    """Refuse trials whose rows share their times because a column tells several movers apart."""
    time = trials.time[:100_000]
    if np.mean(np.diff(time, prepend=-1) == 0) < _SHARED_TIMES:
        return
    trial = owners(offsets_of(trials.counts))[: len(time)]
    crowd = pd.DataFrame({"trial": trial, "time": time}).value_counts().max()
    for name, values in trials.channels.items():
        rows = pd.DataFrame({"trial": trial, "time": time, "mover": values[: len(time)]})
        few = rows.groupby("trial")["mover"].nunique().max() <= 2 * crowd
        if few and len(time) > 2 * crowd and not rows.duplicated().any():
            raise ValueError(
                f'Several rows have each time, and column "{name}" tells them apart. If it names '
                f'the movers, pass columns={{"participant": "{name}"}}.'
            )
