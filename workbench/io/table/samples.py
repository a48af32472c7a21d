"""From a table of samples, under whatever names its columns have, to timed trials.

A format that is such a table calls `find_samples`, mends what only it knows, and calls `recording`.
"""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench.io.coordinates import direction
from workbench.io.recording import TIME_UNITS, Options, Recording, advice
from workbench.io.table import lists, plausibility
from workbench.io.table.column_names import Roles, choose_keypoint, key, split_unit
from workbench.io.table.header import Table
from workbench.io.table.roles import ROW_ORDER, Samples, assign_roles
from workbench.io.table.time import clock_values, in_seconds
from workbench.io.table.values import numbers
from workbench.trajectories.clock import LONG_GAP
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.frames import Trials, split_trials
from workbench.trajectories.labels import KEYS

_DATES = "dates"  # in place of a unit of time
_TRACKED = ("track", "particle", "individuallocal")  # columns that are blank for stray detections


class _Clock(NamedTuple):
    """What a table's ``time`` was taken from."""

    name: str  # of the file's column
    unit: str


def find_samples(table: Table, options: Options, **known: str) -> Samples:
    """A row for each sample of the chosen keypoint. `known` is the format's column for a role."""
    samples = assign_roles(table.frame, options, known)
    frame = samples.frame
    names = samples.columns
    for axis in AXES:
        if axis not in names or (column := frame[axis]).dtype.kind != "O":
            continue
        if not lists.holds_lists(column):
            frame = frame.assign(**{axis: numbers(column.rename(names[axis]))})
        elif axis == "x":
            samples.from_lists = True
    if "keypoint" in names:
        points = texts(frame.keypoint)
        if found := list(filter(None, pd.unique(points))):
            frame = frame[points == found[choose_keypoint(found, options.keypoint)]]
    frame = _named_rows(frame, names)
    if "z" in names and frame.z.isna().all():
        frame = frame.drop(columns="z")
    if table.joined and {"time", "frame", "trial"}.isdisjoint(frame):
        raise ValueError(
            'Its header comes again, but no "trial" column tells the parts apart. If another '
            f"does, name it, as in {advice(columns={'trial': 'session'})}; or split the file."
        )
    samples.frame = frame
    if samples.from_lists:
        _unpack(samples)
    roles = {name: role for role, name in names.items()}
    samples.fractions = {roles.get(name, name): typed for name, typed in table.fractions.items()}
    return samples


def recording(samples: Samples, options: Options, **known: Any) -> Recording:
    """The trials in a table, checked and in seconds. `known` are fields of the `Recording`."""
    frame, (clock, unit) = _with_clock(samples, options)
    if unit == _DATES:
        unit = "s"
        options = replace(options, time_unit=None)
    keys = [name for name in KEYS if name in frame]
    if samples.any_order:
        frame = frame.sort_values([*keys, "time"], key=_by_appearance)
    if options.roles.get("trial") == ROW_ORDER:
        frame = _parted(frame, frame.groupby([*keys, "time"], dropna=False).cumcount())
    if options.split_trials:
        frame = _split_at_restarts(frame)
    samples.frame = frame
    trials = _split(samples, clock)
    counts_frames = unit == "frames"
    plausibility.check_one_position_a_frame(trials, samples, counts_frames)
    trials.lose_placeholders()
    if not options.leaves_out("keypoint"):
        plausibility.check_one_mover(trials, samples)
    trials = in_seconds(trials, clock, unit, options, samples.usual_unit)

    names = samples.columns
    found = Recording(
        trials,
        samples.units,
        y_down=samples.units == "px",
        up_is_assumed=plausibility.y_may_be_up(trials),
        fractions=samples.fractions,
    )
    if "longitude" in names and names["longitude"] == names["x"]:
        found.units = "m"
        found.direction = direction(trials.position)
        found.up_is_assumed = False
    elif names and not (samples.units or options.units):
        plausibility.check_not_degrees(trials, names)
    numbered = key(names.get("participant", "")) in ("id", "individual")
    found.tracked = numbered and counts_frames and found.n_trials > 1
    return replace(found, **known)


def _named_rows(frame: pd.DataFrame, columns: Roles) -> pd.DataFrame:
    """The table without empty rows, and without detections that a tracker gave to no track."""
    for role in KEYS:
        if role not in columns:
            continue
        tracked = key(columns[role]).startswith(_TRACKED)
        column = frame[role]
        blank = column.array.isna()
        if tracked:
            blank = blank | column.isin(["None", "NA", "NaN", "nan"])
        if blank.all():
            frame = frame.drop(columns=role)
        elif blank.any():
            if tracked and (stray := frame.x[blank].count()):
                warnings.warn(f"{stray} positions are in no track, and are left out.", stacklevel=2)
            frame = frame[~(blank & (tracked | frame.x.isna()))]
    return frame


def _unpack(samples: Samples) -> None:
    """Turn a row for each trial into one for each sample, timed by a list if there is one."""
    frame = samples.frame
    if "time" in frame and not lists.holds_lists(frame.time):  # it says when the trial was
        frame = frame.rename(columns={"time": "time_"})
        samples.time_unit = ""
    match [name for name in frame if "time" in key(name) and lists.holds_lists(frame[name])]:
        case [clock] if "time" not in frame:
            frame = frame.rename(columns={clock: "time"})
            samples.columns["time"] = clock
            samples.time_unit = split_unit(clock)[1]
    samples.frame = lists.unpacked(frame)


def _with_clock(samples: Samples, options: Options) -> tuple[pd.DataFrame, _Clock]:
    """The table with a ``time`` from its clock, or else its frame numbers, or else its rows."""
    frame = samples.frame
    if "frame" in frame and ("time" not in frame or _goes_by_frames(samples, options)):
        frame = frame.assign(time=numbers(frame.frame)).drop(columns="frame")
        return frame, _Clock(samples.columns.get("frame", "frame"), "frames")
    if "time" in frame:
        name = samples.columns.get("time", "time")
        time = frame["time"]
        if time.dtype.kind == "O":
            dates = next((frame[other] for other in frame if key(other) == "date"), None)
            time = clock_values(time.rename(name), dates, options)
            frame = frame.assign(time=time)
        return frame, _Clock(name, _DATES if time.dtype.kind in "mM" else samples.time_unit)
    if not options.rate:
        raise ValueError(
            f"It has no time column. Pass the rate of its rows in Hz, as in {advice(rate=30)}, "
            f"or name the column, as in {advice(columns={'time': 'Clock'})}."
        )
    frame = frame.loc[: frame.last_valid_index()]
    rows = frame.groupby(_trial_codes(frame), sort=False).cumcount()
    return frame.assign(time=rows), _Clock("", "frames")


def _goes_by_frames(samples: Samples, options: Options) -> bool:
    """Whether a given rate and the frame numbers say more than bare whole times do."""
    time = samples.frame.time
    if not options.rate or options.time_unit or time.dtype.kind not in "iuf":
        return False
    has_unit = (samples.time_unit or samples.usual_unit).casefold() in TIME_UNITS
    is_whole = not (time % 1).any()
    return np.array_equal(time, samples.frame.frame) or (is_whole and not has_unit)


def _trial_codes(frame: pd.DataFrame) -> Any:
    """A number for each row that tells its trial."""
    if keys := [name for name in KEYS if name in frame]:
        return frame.groupby(keys, dropna=False, sort=False).ngroup()
    return np.zeros(len(frame), dtype=int)


def _by_appearance(column: pd.Series) -> Any:
    """A key that sorts times by value, and participants and trials as they first appear."""
    return column if column.name == "time" else pd.Series(pd.factorize(column)[0], column.index)


def _split(samples: Samples, clock: str) -> Trials:
    """The table's trials. A refusal gains the options of `wb.read` that get past it."""
    try:
        return split_trials(samples.frame)
    except Refusal as refusal:
        raise ValueError(f"{refusal.reason} {_way_out(refusal, samples, clock)}") from None


def _way_out(refusal: Refusal, samples: Samples, clock: str) -> str:
    by_rate = f"pass their rate, as in {advice(columns={'time': None}, rate=30)}"
    match refusal.cause:
        case "frames":
            return (
                f'Column "{clock}" is damaged, or is not the clock. To count the frames, {by_rate}.'
            )
        case "restart":
            at_restarts = advice(split_trials=True)
            if parting := plausibility.parting_advice(samples):
                return f"{parting} Or, to start a trial wherever it goes back, pass {at_restarts}."
            return (
                f"To start a trial wherever it does, pass {at_restarts}. If other columns tell the "
                f"trials apart, name them, as in {advice(columns={'trial': ['session', 'trial']})}"
                ". If the rows are only out of order, sort them by time."
            )
        case "time":
            return f"{refusal.advice} If the rows are evenly spaced, {by_rate}."
        case role:
            unused = advice(columns={role: None})
            return f"{refusal.advice} If that column means something else, pass {unused}."


def _split_at_restarts(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with a new trial wherever the clock goes back, or a row of zeros parts two."""
    frame = frame.dropna(subset=["time", "x"], how="all")
    trial = _trial_codes(frame)
    steps = frame.time.groupby(trial).diff()
    usual_step = steps[steps != 0].abs().median()
    restarts = steps <= -usual_step
    zeros = frame.filter(["time", *AXES]).eq(0).all(axis=1)
    goes_on = steps.groupby(trial).shift(-1).abs() <= LONG_GAP * usual_step
    return _parted(frame, restarts.groupby(trial).cumsum())[goes_on | ~zeros]


def _parted(frame: pd.DataFrame, part: pd.Series) -> pd.DataFrame:
    """The table with a trial for each part of a trial. Parts count from 0, and names from 1."""
    prefix = texts(frame.trial) + "/" if "trial" in frame else ""
    return frame.assign(trial=prefix + texts(part + 1))
