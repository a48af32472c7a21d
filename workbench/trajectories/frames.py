"""From the tidy table, with a row for each sample, to the dataset and back."""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats, Ints, changes, offsets_of
from workbench.trajectories import clock
from workbench.trajectories.dataset import (
    AXES,
    assemble,
    channel_names,
    label_names,
    sample_trials,
    texts,
)
from workbench.trajectories.features import with_features
from workbench.trajectories.labelling import TEXT_LABELS, join_trials, trial_names
from workbench.trajectories.runs import located

CHANNELS = ("pressure", "confidence", "contact", "azimuth", "altitude")  # even where constant
_TAKEN = ("position", "sample", "space", "feature", "n_samples", "first_sample")


def from_frame(
    frame: pd.DataFrame,
    trials: pd.DataFrame | None = None,
    features: pd.DataFrame | None = None,
    *,
    units: str = "",
) -> xr.Dataset:
    """A dataset from a table with a row for each sample.

    Only ``time`` (in seconds) and ``x`` are required; ``participant``, ``trial``, ``run``, ``y``
    and ``z`` are understood. Any other column becomes a label if it is constant within each trial,
    and otherwise a channel. `trials` adds labels, and `features` is as for `with_features`.
    """
    frame = _checked(frame)
    codes, keys = _trial_codes(frame)
    names, counts = trial_names(keys), np.bincount(codes)
    offsets = offsets_of(counts)
    if np.any(codes[1:] < codes[:-1]):
        frame = frame.take(np.argsort(codes, kind="stable"))
    order = clock.time_order(_numbers(frame, "time"), offsets, names.to_numpy())
    if order is not None:
        frame = frame.take(order)

    time = _numbers(frame, "time")
    start = time[offsets[:-1]]
    position = np.column_stack([_numbers(frame, axis) for axis in AXES if axis in frame])
    labels, channels = _labels_and_channels(frame, offsets)
    labels = pd.concat([keys.drop(columns="trial", errors="ignore"), labels], axis=1)
    labels = labels.set_axis(names)
    if trials is not None:
        labels = join_trials(labels, trials)
    labels = labels.rename(columns={name: f"{name}_" for name in (*_TAKEN, "time", "run")})
    earlier = 0.0
    if "start_time" in labels and pd.api.types.is_numeric_dtype(labels.start_time):
        earlier = labels.pop("start_time").to_numpy(float)
    ds = assemble(
        time - np.repeat(start, counts),
        position,
        _runs(frame, time, position, offsets),
        counts,
        labels.rename(columns={"start_time": "start_time_"}),
        channels=channels,
        start_time=start + earlier,
        units=units,
    )
    return with_features(ds, features)


def to_frame(ds: xr.Dataset) -> pd.DataFrame:
    """The table with a row for each sample that `from_frame` takes."""
    trial = sample_trials(ds)
    labels = label_names(ds) + (["start_time"] if np.any(ds.get("start_time", 0)) else [])
    repeated = {name: pd.Series(ds[name].values).array.take(trial) for name in ["trial", *labels]}
    columns = {name: repeated.pop(name) for name in ("participant", "trial") if name in repeated}
    columns |= {"run": ds.run.values, "time": ds.time.values}
    columns |= dict(zip(ds.space.values.tolist(), ds.position.values.T, strict=True))
    return pd.DataFrame(columns | {name: ds[name].values for name in channel_names(ds)} | repeated)


def _checked(frame: pd.DataFrame) -> pd.DataFrame:
    if "time" not in frame:
        frame = frame.rename(columns={"time_s": "time"})
    needed = ["time", "x", *(["y"] if "z" in frame else [])]
    if missing := [name for name in needed if name not in frame]:
        found = ", ".join(map(str, frame.columns))
        raise ValueError(f'The table has no column "{missing[0]}". Its columns are: {found}.')
    if not frame.columns.is_unique:
        raise ValueError(
            f'Two columns are called "{frame.columns[frame.columns.duplicated()][0]}".'
        )
    timeless = ~np.isfinite(_numbers(frame, "time"))
    if timeless.any():
        stray = timeless & frame.x.notna().to_numpy()
        if stray.any():
            raise ValueError(f"Row {np.argmax(stray) + 1} has a position but no time.")
        frame = frame[~timeless]
    if frame.empty:
        raise ValueError("The table has no samples.")
    return frame.rename(columns={name: f"{name}_" for name in _TAKEN})


def _numbers(frame: pd.DataFrame, name: str) -> Floats:
    column = frame[name]
    if column.dtype.kind in "mM":
        since = column if column.dtype.kind == "m" else column - pd.Timestamp(0, tz=column.dt.tz)
        column = since.dt.total_seconds()
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f'Column "{name}" must hold numbers: {error}.') from None


def _trial_codes(frame: pd.DataFrame) -> tuple[Ints, pd.DataFrame]:
    """Each row's trial, numbered in order of appearance, and each trial's keys as text."""
    names = [name for name in ("participant", "trial") if name in frame]
    if not names:
        return np.zeros(len(frame), dtype=np.int64), pd.DataFrame(index=range(1))
    starts = np.flatnonzero(changes(*(pd.factorize(frame[name])[0] for name in names)))
    keys = pd.DataFrame({name: texts(frame[name].iloc[starts]) for name in names})
    for name in names:
        blank = (keys[name] == "").to_numpy()
        if blank.any():
            raise ValueError(f'Row {starts[blank][0] + 1} has no "{name}".')
    codes = keys.groupby(names, sort=False).ngroup().to_numpy()
    codes = np.repeat(codes, np.diff(starts, append=len(frame)))
    return codes, keys.drop_duplicates(ignore_index=True)


def _labels_and_channels(
    frame: pd.DataFrame, offsets: Ints
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    labels, channels = {}, {}
    for name in frame.columns.drop(["participant", "trial", "run", "time", *AXES], errors="ignore"):
        column = frame[name]
        if name in CHANNELS or not _constant(column, offsets):
            channels[str(name)] = column.to_numpy()
        else:
            first = column.iloc[offsets[:-1]]
            labels[str(name)] = texts(first) if name in TEXT_LABELS else first.to_numpy()
    return pd.DataFrame(labels, index=range(len(offsets) - 1)), channels


def _constant(column: pd.Series, offsets: Ints) -> bool:
    head = column.iloc[: min(offsets[1], 100)]
    if head.nunique(dropna=False) > 1:
        return False
    changed = changes(pd.factorize(column)[0])
    changed[offsets[:-1]] = False
    return not changed.any()


def _runs(frame: pd.DataFrame, time: Floats, position: Floats, offsets: Ints) -> np.ndarray:
    """The given runs, or new ones. A position that lacks an axis is blanked, in place."""
    found = located(position)
    if not found.any():
        raise ValueError("The table has no positions: every sample is lost.")
    position[~found] = np.nan
    if "run" in frame:
        run = pd.Series(_numbers(frame, "run")).ffill().fillna(0).to_numpy()
        if np.any(run != np.round(run)):
            raise ValueError('Column "run" must hold whole numbers.')
        return run.astype(np.int32)
    contact = _numbers(frame, "contact") if "contact" in frame else None
    return clock.number_runs(clock.breaks(time, found, contact, offsets), found, offsets)
