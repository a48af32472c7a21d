"""From a table of samples, under whatever names its columns have, to timed trials.

A format that is such a table calls `find_samples`, mends what only that format knows, and calls
`recording`. Between the two, the table is a `SampleTable`, whose columns have the names of their
*roles* (time, x, participant, ...). Its *keys* are the columns "participant" and "trial", where it
has them. A *keypoint* is the body part that is followed. `options` are the arguments of `wb.read`.

``samples.frame`` is the DataFrame, whose index counts the file's rows from 0. Its column "frame",
if it has one, numbers the frames of a video. ``samples.columns`` maps each role to the file's name
for its column, as in ``{"x": "PosX"}``. ``samples.time_unit`` is the unit that the file states, and
``samples.usual_unit`` the one that its format normally has. `Trials` has the same samples as
arrays, trial after trial, and a `Recording` is `Trials` with their unit and orientation.

`key` is a name without case or punctuation, and ``key_of(columns, role)`` is that of a role's
column. `numbers` parses a column of text or refuses it. ``options.roles`` has the columns that the
user chose, and ``options.leaves_out(role)`` says that the user set a role to None. `advice` words
an option for an error message. A `Refusal` is an error with a `reason` and an `advice` in words,
and a `cause` for code to tell it by.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench.io.coordinates import direction
from workbench.io.recording import TIME_UNITS, Names, Options, Recording, advice
from workbench.io.table import lists, plausibility
from workbench.io.table.column_names import Roles, choose_keypoint, key, split_unit
from workbench.io.table.columns import Table
from workbench.io.table.roles import ROW_ORDER, SampleTable, assign_roles, key_of
from workbench.io.table.time import clock_values, in_seconds
from workbench.io.table.values import joined_texts, numbers
from workbench.trajectories.clock import LONG_GAP
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.frames import Trials, split_trials
from workbench.trajectories.labels import KEYS

# How the names of those key columns begin that a tracker leaves blank for a stray detection.
_TRACKED = ("track", "particle", "individuallocal")


def find_samples(table: Table, options: Options, **known: str) -> SampleTable:
    """A row for each sample of the chosen keypoint. `known` is the format's column for a role."""
    samples = assign_roles(table.frame, options, known)
    frame = samples.frame
    names = samples.columns
    # An axis of text holds either numbers to be parsed, or a list for each trial: "[1, 2, 3]".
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
            frame = frame[points == choose_keypoint(found, options.keypoint)]
    frame = _named_rows(frame, names)
    if "z" in names and frame.z.isna().all():  # an empty z counts as none
        frame = frame.drop(columns="z")
    # Several files were pasted end to end. With no clock to restart, they would pass for one trial.
    if table.joined and {"time", "frame", "trial"}.isdisjoint(frame):
        raise ValueError(
            'Its header comes again, but no "trial" column tells the parts apart. If another '
            f"does, name it, as in {advice(columns={'trial': 'session'})}; or split the file."
        )
    samples.frame = frame
    if samples.from_lists:
        _unpack(samples)
    # `fractions` has the labels' decimals as typed, so that the study can tell item 1.2 in one file
    # from item 1.20 in another. They follow their columns to the roles' names.
    roles = {name: role for role, name in names.items()}
    samples.fractions = {roles.get(name, name): typed for name, typed in table.fractions.items()}
    return samples


def recording(samples: SampleTable, options: Options, **known: Any) -> Recording:
    """The trials in a table, checked and in seconds. `known` are fields of the `Recording`."""
    clock = _set_clock(samples, options)
    unit = samples.time_unit
    if samples.frame.time.dtype.kind in "mM":  # dates and durations, which `_split` makes seconds
        unit = "s"
        options = replace(options, time_unit=None)
    _arrange_rows(samples, options)
    trials = _split(samples, clock)
    counts_frames = unit == "frames"
    plausibility.check_one_position_a_frame(trials, samples, counts_frames)
    trials.lose_placeholders()  # what a tracker wrote in place of a lost position becomes NaN
    if not options.leaves_out("keypoint"):  # by which the user vouches that there is one mover
        plausibility.check_one_mover(trials, samples)
    trials = in_seconds(trials, clock, unit, options, samples.usual_unit)

    names = samples.columns
    found = Recording(
        trials, samples.units, y_down=samples.units == "px", fractions=samples.fractions
    )
    if names and names.get("longitude") == names["x"]:  # x and y are longitude and latitude
        found.units = "m"  # once the study's degrees are projected
        found.direction = direction(trials.position)  # where on the globe, to centre the map
    else:
        found.up_is_assumed = plausibility.y_may_be_up(trials)
        if names and not (samples.units or options.units):
            plausibility.check_not_degrees(trials, names)
    # Several movers under "id" or "individual", frame by frame, look like a video tracker's output.
    # A tracker may count from 0 again in each file, which the study must then allow for.
    numbered = key_of(names, "participant") in ("id", "individual")
    found.tracked = numbered and counts_frames and found.n_trials > 1
    return replace(found, **known)


def _arrange_rows(samples: SampleTable, options: Options) -> None:
    """Sort the rows if the format keeps them in no order, and part the trials as the user asked."""
    frame = samples.frame
    moment = [*samples.keys, "time"]
    if samples.any_order:
        frame = frame.sort_values(moment, key=_by_appearance)
    if options.roles.get("trial") == ROW_ORDER:
        # Each time lists several unnamed movers in a fixed order, so its k-th row is mover k's.
        frame = _parted(frame, frame.groupby(moment, dropna=False).cumcount())
    samples.frame = frame
    if options.split_trials:
        samples.frame = _split_at_restarts(samples)


def _named_rows(frame: pd.DataFrame, columns: Roles) -> pd.DataFrame:
    """The table without empty rows, and without detections that a tracker gave to no track.

    A key that is blank in every row is dropped. Other rows without a key stay, to be refused.
    """
    for role in KEYS:
        if role not in columns:
            continue
        tracked = key_of(columns, role).startswith(_TRACKED)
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


def _unpack(samples: SampleTable) -> None:
    """Turn a row for each trial into one for each sample, timed by a list if there is one."""
    frame = samples.frame
    if "time" in frame and not lists.holds_lists(frame.time):  # it says when the trial was
        frame = frame.rename(columns={"time": "time_"})
        samples.time_unit = ""
    # Failing a "time", the clock is the only column of lists that has that word in its name.
    match [name for name in frame if "time" in key(name) and lists.holds_lists(frame[name])]:
        case [clock] if "time" not in frame:
            frame = frame.rename(columns={clock: "time"})
            samples.columns["time"] = clock
            samples.time_unit = split_unit(clock).unit
    samples.frame = lists.unpacked(frame)


def _set_clock(samples: SampleTable, options: Options) -> str:
    """Give the table a ``time`` from its clock, or else its frame numbers, or else its rows.

    The result is the file's name for that column, for messages.
    """
    frame = samples.frame
    if "frame" in frame and ("time" not in frame or _goes_by_frames(samples, options)):
        samples.frame = frame.assign(time=numbers(frame.frame)).drop(columns="frame")
        samples.time_unit = "frames"
        return samples.columns.get("frame", "frame")
    if "time" in frame:
        name = samples.columns.get("time", "time")
        if frame.time.dtype.kind == "O":
            dates = next((frame[other] for other in frame if key(other) == "date"), None)
            samples.frame = frame.assign(time=clock_values(frame.time.rename(name), dates, options))
        return name
    if not options.rate:
        raise ValueError(
            f"It has no time column. Pass the rate of its rows in Hz, as in {advice(rate=30)}, "
            f"or name the column, as in {advice(columns={'time': 'Clock'})}."
        )
    frame = frame.loc[: frame.last_valid_index()]  # blank rows are lost samples, except at the end
    samples.frame = frame.assign(time=_by_trial(frame, samples.keys).cumcount())
    samples.time_unit = "frames"
    return ""


def _goes_by_frames(samples: SampleTable, options: Options) -> bool:
    """Whether to time a table that has both by its frame numbers, and not by its time column.

    The user must have given a rate, and the time column must be of no better use: it either repeats
    the frame numbers, or has whole numbers in an unknown unit.
    """
    time = samples.frame.time
    if not options.rate or options.time_unit or time.dtype.kind not in "iuf":
        return False
    has_unit = (samples.time_unit or samples.usual_unit).casefold() in TIME_UNITS
    is_whole = not (time % 1).any()
    return np.array_equal(time, samples.frame.frame) or (is_whole and not has_unit)


def _by_trial(frame: pd.DataFrame, keys: Names) -> Any:
    """The rows grouped by trial. A table without keys is one trial."""
    return frame.groupby(keys or np.zeros(len(frame)), dropna=False, sort=False)


def _by_appearance(column: pd.Series) -> Any:
    """A key that sorts times by value, and participants and trials as they first appear."""
    return column if column.name == "time" else pd.factorize(column)[0]


def _split(samples: SampleTable, clock: str) -> Trials:
    """The table's trials. A refusal gains the options of `wb.read` that get past it."""
    try:
        return split_trials(samples.frame)
    except Refusal as refusal:
        raise ValueError(f"{refusal.reason} {_way_out(refusal, samples, clock)}") from None


def _way_out(refusal: Refusal, samples: SampleTable, clock: str) -> str:
    """What to advise when `split_trials` refuses a table, by the refusal's cause.

    The causes are "frames" (the clock goes back repeatedly while the frame numbers count up),
    "restart" (it goes back otherwise), "time" (a position has no time), or the role of a column
    with a blank or unusable value.
    """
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


def _split_at_restarts(samples: SampleTable) -> pd.DataFrame:
    """The table with a new trial wherever the clock goes back by a usual step or more.

    Some programs write a row of zeros between two trials. Such a row is dropped, unless the clock
    goes on from it as from any sample.
    """
    frame = samples.frame.dropna(subset=["time", "x"], how="all")
    by_trial = _by_trial(frame, samples.keys)
    steps = by_trial.time.diff()
    usual_step = steps[steps != 0].abs().median()
    restarts = steps <= -usual_step
    zeros = frame.filter(["time", *AXES]).eq(0).all(axis=1)
    # The next row follows without a gap, which is a step of more than `LONG_GAP` usual ones.
    goes_on = by_trial.time.diff(-1).abs() <= LONG_GAP * usual_step
    restarts_so_far = restarts.groupby(by_trial.ngroup()).cumsum()  # within each trial
    return _parted(frame, restarts_so_far)[goes_on | ~zeros]


def _parted(frame: pd.DataFrame, part: pd.Series) -> pd.DataFrame:
    """The table with its trials divided. `part` numbers each row's part of its trial, from 0.

    Parts 0 and 1 of trial "a" become the trials "a/1" and "a/2"; without trials, "1" and "2".
    """
    prefix = [frame.trial] if "trial" in frame else []
    return frame.assign(trial=joined_texts([*prefix, part + 1]))
