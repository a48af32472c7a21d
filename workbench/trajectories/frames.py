"""From the tidy table, with a row for each sample, to the dataset and back.

`from_frame` and every file reader go through `split_trials`. A table's *keys* are its columns
``participant`` and ``trial``, which together say whose each row is. Of its other columns, a *label*
keeps its value within each trial, and a *channel* does not.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_of
from workbench.trajectories import clock
from workbench.trajectories.dataset import (
    AXES,
    assemble,
    channel_names,
    label_names,
    sample_trials,
    text,
    texts,
    with_level_orders,
)
from workbench.trajectories.diagnosis import placeholders
from workbench.trajectories.features import with_features
from workbench.trajectories.labels import KEYS, TEXT_LABELS, dataset_name, label_table
from workbench.trajectories.runs import located

CHANNELS = ("pressure", "confidence", "contact", "azimuth", "altitude")  # even where constant


@dataclass
class Trials:
    """A table's rows, grouped by trial and in order of time. Labels have a value for each trial."""

    time: Floats  # for each sample, the seconds since its trial's start
    position: Floats  # (sample, axis); NaN where it is lost
    run: np.ndarray  # for each sample, the number of its unbroken stretch
    counts: Ints  # for each trial, its number of samples
    start_time: Floats  # for each trial, on the table's own clock
    labels: dict[str, np.ndarray]
    channels: dict[str, np.ndarray]

    def lose_placeholders(self) -> None:
        """Lose the positions that a tracker wrote for none, and start a run after them."""
        offsets = offsets_of(self.counts)
        if (lost := placeholders(self.position, offsets)).any():
            self.position[lost] = np.nan
            starts = changes(self.run) | np.roll(lost, 1)
            self.run = clock.number_runs(starts, located(self.position), offsets)

    def dataset(self, labels: pd.DataFrame, units: str) -> xr.Dataset:
        """These trials as a dataset, under the names and labels of a `label_table`."""
        arrays = self.time, self.position, self.run, self.counts
        return assemble(
            *arrays, labels, channels=self.channels, start_time=self.start_time, units=units
        )


def from_frame(
    frame: pd.DataFrame,
    trials: pd.DataFrame | None = None,
    features: pd.DataFrame | None = None,
    *,
    units: str = "",
    y_down: bool = False,
) -> xr.Dataset:
    """A dataset from a table with a row for each sample.

    Only ``time`` (in seconds) and ``x`` are required; ``participant``, ``trial``, ``run``, ``y``
    and ``z`` are understood. Any other column becomes a label if it is constant within each trial,
    and otherwise a channel. `trials` adds labels, and `features` is as for `with_features`.
    `units` names the unit of position, and `y_down` says that y runs down, as in video.

    Example:
        >>> study = wb.from_frame(pd.DataFrame({"time": [0, 0.1], "x": [0, 1], "y": [0, 2]}))
    """
    if any(isinstance(table, str | os.PathLike) for table in (frame, trials, features)):
        raise TypeError("Expected DataFrames. For files, use wb.read.")
    frame = pd.DataFrame(frame)
    # Keys or times that are only in the index become columns.
    if set(frame.index.names) & {*KEYS, "time"} - set(frame.columns):
        frame = frame.reset_index()
    # Known columns are found in any letter case; of two spellings, the first counts.
    spelled = {str(name).strip().lower(): name for name in reversed(frame.columns)}
    spelled.setdefault("time", spelled.get("time_s"))
    roles = [role for role in (*KEYS, "run", "time", *AXES) if role not in frame]
    frame = frame.rename(columns={spelled[role]: role for role in roles if role in spelled})
    if "z" in frame and frame["z"].isna().all():
        frame = frame.drop(columns="z")
    split = split_trials(frame.reset_index(drop=True))
    if np.isnan(split.position[:, 0]).all():
        raise ValueError("The table has no positions: every sample is lost.")
    in_frame = pd.DataFrame(split.labels, index=range(len(split.counts)))
    # Trial numbers that repeat between participants become the label trial_number, if it is free.
    numbers = () if "trial_number" in frame else in_frame.get("trial", ())
    labels = label_table(in_frame, trials, numbers)
    ds = split.dataset(labels, units).assign_attrs({"y_down": 1} if y_down else {})
    return with_features(with_level_orders(ds, frame), features)


def to_frame(ds: xr.Dataset) -> pd.DataFrame:
    """The table with a row for each sample that `from_frame` takes.

    Example:
        >>> wb.to_frame(study).head()
    """
    trial = sample_trials(ds)
    return pd.DataFrame(
        {
            name: pd.Series(values).array.take(trial) if is_label else values
            for name, values, is_label in tidy_columns(ds)
        }
    )


def tidy_columns(ds: xr.Dataset) -> Iterator[tuple[str, np.ndarray, bool]]:
    """The tidy table's columns in order: the name, the values, and whether they are by trial."""
    labels = [
        "trial",
        *label_names(ds),
        *(["start_time"] if np.any(ds.get("start_time", 0)) else []),
    ]
    yield from ((name, ds[name].values, True) for name in KEYS if name in labels)
    yield from ((name, ds[name].values, False) for name in ("run", "time"))
    for axis, values in zip(ds.space.values.tolist(), ds.position.values.T, strict=True):
        yield axis, values, False
    yield from ((name, ds[name].values, False) for name in channel_names(ds))
    yield from ((name, ds[name].values, True) for name in labels if name not in KEYS)


def split_trials(frame: pd.DataFrame, channels: Collection[str] = ()) -> Trials:
    """Sort a tidy table's rows into trials, and its other columns into labels and channels.

    The table's index must count its rows from 0, so that errors can name a row. The columns named
    in `channels` stay channels even if they are constant.
    """
    frame, time = _timed(frame)

    # Put the rows in order, by trial and then by time. An order of None means that they are so.
    order, counts, labels = _group(frame)
    offsets = offsets_of(counts)
    names = ["/".join(key) for key in zip(*labels.values(), strict=True)] or [""]
    rows = slice(None) if order is None else order
    # A numeric column of video frame numbers helps to tell a restarted clock from shuffled rows.
    counted = "frame" in frame and frame["frame"].dtype.kind in "iuf"
    frames = _numbers(frame["frame"])[rows] if counted else None
    by_time = clock.time_order(time[rows], offsets, names, frames)
    if by_time is not None:
        order = by_time if order is None else order[by_time]
    if order is not None:
        frame = frame.take(order)
        time = time[order]

    position = np.column_stack([_numbers(frame[axis]) for axis in AXES if axis in frame])
    found = located(position)
    if not found.all():
        position[~found] = np.nan
    firsts = offsets[:-1]
    start = time[firsts]

    # Each other column is a channel if it varies within a trial, and otherwise a label.
    varying = {}
    for name in [name for name in frame if name not in (*KEYS, *AXES, "run", "time")]:
        column = frame[name]
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            column = column.dt.tz_convert(None)
        if name in (*CHANNELS, *channels) or not _constant(column, firsts):
            varying[dataset_name(name)] = np.array(column)
            continue
        first = np.asarray(column.array.take(firsts))
        # A table that `to_frame` wrote has clocks from 0, and the real starts in a column.
        if name == "start_time" and first.dtype.kind in "if" and not start.any():
            start = first.astype(float)
        else:
            labels[dataset_name(name)] = texts(first) if name in TEXT_LABELS else first
    run = _runs(frame, time, found, offsets)
    return Trials(clock.since_start(time, offsets), position, run, counts, start, labels, varying)


def _timed(frame: pd.DataFrame) -> tuple[pd.DataFrame, Floats]:
    """The rows that have a time, and those times, of a table that has the columns it needs."""
    needed = ["time", "x", *(["y"] if "z" in frame else [])]
    if missing := [name for name in needed if name not in frame]:
        found = ", ".join(map(str, frame.columns))
        raise ValueError(f'The table has no column "{missing[0]}". Its columns are: {found}.')
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f'Two columns are called "{twice}".')
    time = _numbers(frame["time"])
    timed = np.isfinite(time)
    if not timed.all():
        stray = ~timed & frame["x"].notna().to_numpy()
        if stray.any():
            row = frame.index[stray][0] + 1
            raise Refusal(f"Data row {row} has a position but no time.", "Fill it in.", "time")
        frame = frame[timed]
        time = time[timed]
    if frame.empty:
        raise ValueError("The table has no samples.")
    return frame, time


def _numbers(column: pd.Series) -> Floats:
    """A column as floats; durations as seconds, and dates as seconds since 1970."""
    if column.dtype == np.float64:
        return column.to_numpy()
    if column.dtype.kind in "mM":
        since = column if column.dtype.kind == "m" else column - pd.Timestamp(0, tz=column.dt.tz)
        column = since.dt.total_seconds()
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f'Column "{column.name}" must hold numbers: {error}.') from None


def _changes(column: pd.Series) -> Bools:
    """Where a column differs from the row before; one blank equals another.

    The last line does for any column. The others are quicker ways for the common types.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return changes(column.array.codes)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iubf":
        values = column.to_numpy()
        changed = changes(values)
        if column.dtype.kind == "f":
            blank = np.isnan(values)
            changed[1:] &= ~(blank[1:] & blank[:-1])
        return changed
    if isinstance(column.dtype, pd.StringDtype) and not column.hasnans:
        return np.append(True, np.asarray(column.array[1:] != column.array[:-1], dtype=bool))
    return changes(pd.factorize(column)[0])


def _group(frame: pd.DataFrame) -> tuple[Ints | None, Ints, dict[str, np.ndarray]]:
    """Find a table's trials by their keys.

    Returns:
        The order that brings each trial's rows together, or None if they are together already;
        each trial's number of rows; and for each key, each trial's value as text.
    """
    names = [name for name in KEYS if name in frame]
    if not names:
        return None, np.array([len(frame)]), {}
    columns = {name: frame[name] for name in names}
    # A block is consecutive rows with equal keys. Only its first row need be looked at.
    starts = np.flatnonzero(np.logical_or.reduce([*map(_changes, columns.values())]))
    only = {name: np.array([text(column.array[0])], object) for name, column in columns.items()}
    if len(starts) == 1 and all(only.values()):  # as in each of a study's many small files
        return None, np.array([len(frame)]), only

    # Give each block the number of its trial, in order of appearance, taking in a key at a time.
    codes = np.zeros(len(starts), dtype=np.int64)
    keys = {}
    for name in names:
        typed, levels = columns[name].array.take(starts).factorize(use_na_sentinel=False)
        merged, spellings = pd.factorize(np.array([text(level) for level in levels], dtype=object))
        level = merged[typed]  # 7, 7.0 and "7" are one level
        keys[name] = spellings[level]
        if "" in spellings:
            row = frame.index[starts[keys[name] == ""][0]]
            raise Refusal(f'Data row {row + 1} has no "{name}".', "Fill it in.", name)
        # One number for each combination of the keys so far with this one.
        codes = pd.factorize(codes * len(spellings) + level)[0]
    _, first = np.unique(codes, return_index=True)
    labels = {name: values[first] for name, values in keys.items()}
    lengths = np.diff(starts, append=len(frame))
    counts = np.bincount(codes, lengths).astype(np.int64)
    if np.all(codes[1:] >= codes[:-1]):
        return None, counts, labels
    narrow = codes.astype(np.min_scalar_type(len(counts)))  # small integers sort by radix
    return np.argsort(np.repeat(narrow, lengths), kind="stable"), counts, labels


def _constant(column: pd.Series, firsts: Ints) -> bool:
    """Whether a column keeps its value within every trial, given the trials' first rows."""
    changed = _changes(column)
    changed[firsts] = False
    return not changed.any()


def _runs(frame: pd.DataFrame, time: Floats, found: Bools, offsets: Ints) -> np.ndarray:
    """Each sample's run number, as the table gives it or else from `clock.breaks`."""
    if "run" not in frame:
        contact = _numbers(frame["contact"]) if "contact" in frame else None
        return clock.number_runs(clock.breaks(time, found, contact, offsets), found, offsets)
    run = frame["run"].to_numpy()
    if run.dtype.kind not in "iu":
        given = frame["run"].astype(object).ffill().fillna(0)
        run = pd.to_numeric(given, errors="coerce").to_numpy(float)
    if not np.abs(run).max() < 2**31 or np.any(run.astype(np.int32) != run):
        reason = 'Column "run" does not number the unbroken stretches.'
        raise Refusal(reason, "Count them 0, 1, 2 and so on.", "run")
    return run.astype(np.int32)
