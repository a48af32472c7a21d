"""From a table of samples, under whatever names its columns have, to timed trials.

A format that is such a table calls `find_samples`, mends what is its own, and calls `recording`.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import offsets_of, owners
from workbench.io.projection import direction
from workbench.io.recording import TIME_UNITS, Options, Recording, advice
from workbench.io.table import lists
from workbench.io.table.column_names import choose_keypoint, key, split_unit
from workbench.io.table.header import Table
from workbench.io.table.repairs import lose_leaps_to_zero
from workbench.io.table.roles import ROW_ORDER, TRACKS, Samples, assign_roles
from workbench.io.table.time import clock_values, in_seconds
from workbench.io.table.values import numbers
from workbench.trajectories.clock import EPOCH, LONG_GAP
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.frames import Trials, split_trials
from workbench.trajectories.labels import KEYS

_SHARED_TIMES = 0.3  # with this share of repeated times, a trial may be several movers
_DATES = "dates"  # in place of a unit of time
_LOOKED_AT = 100_000  # samples, by the checks of a whole file's layout


def find_samples(table: Table, options: Options, **known: str) -> Samples:
    """A row for each sample of the chosen keypoint. `known` is the format's column for a role."""
    samples = assign_roles(table.frame, options, known)
    frame, names = samples.frame, samples.columns
    worded = [axis for axis in AXES if axis in names and frame[axis].dtype.kind == "O"]
    for axis in worded:
        if not lists.holds_lists(frame[axis]):
            frame = frame.assign(**{axis: numbers(frame[axis].rename(names[axis]))})
    if "keypoint" in names:
        points = texts(frame["keypoint"])
        if found := [name for name in pd.unique(points) if name]:
            frame = frame[points == found[choose_keypoint(found, options.keypoint)]]
    frame = _named_rows(frame, names)
    if "z" in names and frame["z"].isna().all():
        frame = frame.drop(columns="z")
    if table.joined and not {"time", "frame", "trial"} & set(frame.columns):
        raise ValueError(
            'Its header comes again, but no "trial" column tells the parts apart. If another '
            f"does, name it, as in {advice(columns={'trial': 'session'})}; or split the file."
        )
    if worded and lists.holds_lists(frame["x"]):
        if "time" in frame and not lists.holds_lists(frame["time"]):  # the row's, not the samples'
            frame, samples.time_unit = frame.rename(columns={"time": "time_"}), ""
        clocks = [n for n in frame if "time" in key(n) and lists.holds_lists(frame[n])]
        if "time" not in frame and len(clocks) == 1:
            frame, names["time"] = frame.rename(columns={clocks[0]: "time"}), clocks[0]
            samples.time_unit = split_unit(clocks[0])[1]
        frame, samples.from_lists = lists.unpacked(frame), True
    roles = {name: role for role, name in names.items()}
    samples.fractions = {roles.get(name, name): own for name, own in table.fractions.items()}
    samples.frame = frame
    return samples


def recording(samples: Samples, options: Options, **known: Any) -> Recording:
    """The trials in a table, checked and in seconds. `known` are fields of the `Recording`."""
    frame, name, unit = _with_clock(samples, options)
    if unit == _DATES:
        unit, options = "s", replace(options, time_unit=None)
    if samples.any_order:
        frame = frame.sort_values([*(k for k in KEYS if k in frame), "time"], key=_by_appearance)
    if options.roles.get("trial") == ROW_ORDER:
        moments = frame.groupby([*(k for k in KEYS if k in frame), "time"], dropna=False)
        frame = _parted(frame, moments.cumcount())
    trials = _split(_split_at_restarts(frame) if options.split_trials else frame, name)
    _check_one_mover(trials, counts_frames=unit == "frames")
    lose_leaps_to_zero(trials)
    trials = in_seconds(trials, name, unit, options, samples.usual_unit)
    names, y_down = samples.columns, samples.units == "px"
    found = Recording(trials, samples.units, y_down=y_down, fractions=samples.fractions)
    if "longitude" in names and names["longitude"] == names["x"]:
        found.units, found.direction = "m", direction(trials.position)
    elif names and not (samples.units or options.units):
        _check_not_degrees(trials, names)
    numbered = key(names.get("participant", "")) in ("id", "individual") and unit == "frames"
    found.tracked = numbered and found.n_trials > 1
    return replace(found, **known)


def _named_rows(frame: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    """The table without empty rows, and without detections that a tracker gave to no track."""
    for role in (role for role in KEYS if role in columns):
        tracked = key(columns[role]).startswith((*TRACKS[:2], "individuallocal"))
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


def _with_clock(samples: Samples, options: Options) -> tuple[pd.DataFrame, str, str]:
    """The table with a ``time`` from its clock, frames or rows; and that one's name and unit."""
    frame, name = samples.frame, samples.columns.get("time", "time")
    if "frame" in frame and ("time" not in frame or _goes_by_frames(samples, options)):
        frame = frame.assign(time=numbers(frame["frame"])).drop(columns="frame")
        return frame, samples.columns.get("frame", "frame"), "frames"
    if "time" in frame:
        if (time := frame["time"]).dtype.kind == "O":
            dates = next((frame[other] for other in frame.columns if key(other) == "date"), None)
            frame = frame.assign(time=(time := clock_values(time.rename(name), dates, options)))
        return frame, name, _DATES if time.dtype.kind in "mM" else samples.time_unit
    if not options.rate:
        raise ValueError(
            f"It has no time column. Pass the rate of its rows in Hz, as in {advice(rate=30)}, "
            f"or name the column, as in {advice(columns={'time': 'Clock'})}."
        )
    if keys := [name for name in KEYS if name in frame]:
        count = frame.groupby(keys, dropna=False, sort=False).cumcount()
        return frame.assign(time=count), "", "frames"
    frame = frame.loc[: frame.last_valid_index()]
    return frame.assign(time=np.arange(len(frame))), "", "frames"


def _goes_by_frames(samples: Samples, options: Options) -> bool:
    """Whether a given rate and the frame numbers say more than bare whole times do."""
    time, unit = samples.frame["time"], samples.time_unit or samples.usual_unit
    if not options.rate or options.time_unit or time.dtype.kind not in "iuf":
        return False
    uncalibrated = np.array_equal(time, samples.frame["frame"])
    return uncalibrated or bool(
        unit.casefold() not in TIME_UNITS and (time.dropna() % 1 == 0).all()
    )


def _by_appearance(column: pd.Series) -> Any:
    return column if column.name == "time" else pd.Series(pd.factorize(column)[0], column.index)


def _split(frame: pd.DataFrame, clock: str) -> Trials:
    try:
        return split_trials(frame)
    except Refusal as refusal:
        raise ValueError(f"{refusal.reason} {_way_out(refusal, clock)}") from None


def _way_out(refusal: Refusal, clock: str) -> str:
    """The options that get past a refusal of the clock's order, or of the column of a role."""
    counted = advice(columns={"time": None}, rate=30)
    if refusal.cause == "frames":
        return (
            f'Column "{clock}" is damaged, or is not the clock. To count the frames, pass their '
            f"rate, as in {counted}."
        )
    if refusal.cause == "restart":
        joined = advice(columns={"trial": ["session", "trial"]})
        return (
            f"To start a trial wherever it does, pass {advice(split_trials=True)}. If other "
            f"columns tell the trials apart, name them, as in {joined}. If the rows are only out "
            "of order, sort them by time."
        )
    if refusal.cause == "time":
        return f"{refusal.advice} If the rows are evenly spaced, pass their rate, as in {counted}."
    unused = advice(columns={refusal.cause: None})
    return f"{refusal.advice} If that column means something else, pass {unused}."


def _split_at_restarts(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with a new trial wherever the clock goes back, or a row of zeros parts two."""
    frame = frame[frame["time"].notna() | frame["x"].notna()]
    keys = [texts(frame[name]) for name in KEYS if name in frame] or np.zeros(len(frame))
    steps = frame["time"].groupby(keys).diff()
    usual = steps[frame["time"].groupby(keys).shift() != frame["time"]].abs().median()
    restarts = steps <= -usual
    zeros = (frame[[name for name in ("time", *AXES) if name in frame]] == 0).all(axis=1)
    after = steps.groupby(keys).shift(-1)
    spacers = zeros & ~(after.abs() <= LONG_GAP * usual)
    return _parted(frame, restarts.groupby(keys).cumsum())[~spacers]


def _parted(frame: pd.DataFrame, part: pd.Series) -> pd.DataFrame:
    """The table with a trial for each part of a trial. Parts count from 0, and names from 1."""
    prefix = texts(frame["trial"]) + "/" if "trial" in frame else ""
    return frame.assign(trial=prefix + texts(part + 1))


def _check_one_mover(trials: Trials, counts_frames: bool) -> None:
    """Refuse trials in which several movers share the frames or the times."""
    time, position = trials.time, trials.position
    shared = np.flatnonzero(time[1:] == time[:-1])
    if not len(shared):
        return
    offsets = offsets_of(trials.counts)
    shared = shared[~np.isin(shared + 1, offsets)]
    shared = shared[np.abs(position[shared] - position[shared + 1]).sum(axis=1) > 0]
    frames = trials.channels.get("frame")
    framed = frames is not None and bool(np.any(frames[shared] == frames[shared + 1]))
    if not len(shared) or not (counts_frames or framed or len(shared) >= _SHARED_TIMES * len(time)):
        return
    rows = pd.DataFrame({"trial": owners(offsets), "time": time}).iloc[:_LOOKED_AT]
    crowd = int(rows.value_counts().max())
    for name, values in trials.channels.items():
        rows["mover"] = values[:_LOOKED_AT]
        few = rows.groupby("trial")["mover"].nunique().max() <= 2 * crowd
        if few and len(rows) > 2 * crowd > 2 and not rows.duplicated().any():
            raise ValueError(
                f'Several rows have each time, and column "{name}" tells them apart. If it names '
                f"the movers, pass {advice(columns={'participant': name})}."
            )
    if counts_frames or framed or _moved(position, crowd) < _moved(position, 1) / 2:
        anyway = f" To average them, pass {advice(columns={'frame': None})}." if framed else ""
        raise ValueError(
            f"{len(shared):,} rows have the frame or time of another, but a different position, as "
            "if several movers were in one track. Track them apart or, if each frame lists them in "
            f"the same order, pass {advice(columns={'trial': ROW_ORDER})}.{anyway}"
        )


def _moved(position: np.ndarray, lag: int) -> float:
    """The usual distance between samples that are `lag` rows apart."""
    distances = np.abs(position[lag:_LOOKED_AT] - position[:_LOOKED_AT][:-lag]).sum(axis=1)
    return float(pd.Series(distances).median())


def _check_not_degrees(trials: Trials, columns: dict[str, str]) -> None:
    """Ask about an x and y that creep about one place on the globe."""
    position = trials.position[:_LOOKED_AT]
    if position.shape[1] < 2 or len(position) < 5:
        return
    low, high = (np.array([f.reduce(position[:, i]) for i in (0, 1)]) for f in (np.fmin, np.fmax))
    far = np.maximum(high, -low)
    extent, step = (0.2, 0.05) if trials.start_time.max() > EPOCH else (0.005, 0.001)
    small = far.max() > 3 and np.all(far <= (180, 90)) and np.all(high - low < extent * far.max())
    if small and 0 < _moved(position[:, :2], 1) < step:
        way = advice(columns={"longitude": columns["x"], "latitude": columns["y"]})
        raise ValueError(
            f"Its positions look like degrees of longitude and latitude. If they are, pass {way}. "
            f"If not, name their unit, as in {advice(units='m')}."
        )
