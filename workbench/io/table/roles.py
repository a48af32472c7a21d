"""Which column of a samples table plays which role. `samples.find_samples` calls `assign_roles`.

A *role* is what a column means to the dataset: "time", "frame", "x", "participant" and so on.
`column_names` says what the names suggest; here the user's choice and the values have their say.
A *marker* is a tracked point with a column for each axis, of which one is followed. Throughout,
``columns`` maps each role to the file's name for its column, as in ``{"x": "PosX"}``.

``options.roles`` is the user's choice: for each role a column's name, its number, a list of those,
or None to leave the role out. `KEYS` are the roles "participant" and "trial". `key` is a name
without case or punctuation. The variable ``frame`` is always the DataFrame, whereas the role
"frame" is a column that numbers a video's frames. The role "run" numbers the unbroken stretches of
a trial, such as the ink between two lifts of a pen.

What comes from the other modules:

- `role_of` gives the role that one name suggests, and `find_roles` the best name for each role.
- `split_unit("time_ms")` is ``("time", "ms")``, and `bare_key` is the `key` without the unit.
- `find_markers` gives each `Marker` with its `name` ("" for a plain x and y) and its `axes`, as in
  ``{"x": "nose_x", "y": "nose_y"}``.
- `holds_lists` says whether a column has a list of samples in each cell, such as "[1, 2, 3]".
- `advice` words an option of `wb.read` for an error message, so that the user can paste it.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any

import pandas as pd

from workbench._support.wording import listed
from workbench.io.recording import Names, Options, Spellings, advice
from workbench.io.table.column_names import (
    Marker,
    Roles,
    bare_key,
    choose_keypoint,
    find_markers,
    find_roles,
    key,
    length_unit,
    role_of,
    split_unit,
)
from workbench.io.table.lists import holds_lists
from workbench.io.table.values import joined_texts
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import KEYS

TRACKS = ("track", "particle", "traj")  # how the names of a tracker's own numbering begin
ROW_ORDER = "row order"  # as the column of the trial: a row's place among those of its time
LOOKED_AT = 100_000  # rows, which are enough to tell a file's layout
# The words in the names of a marker's other columns: nose.score, mouse.time, timestamps_mouse.
_MARKER_WORDS = {
    "time": ("time", "timestamp", "timestamps"),
    "confidence": ("confidence", "likelihood", "score", "conf"),
}
# The unit of a time column whose whole name states it.
_UNIT_AS_NAME = {
    **{"seconds": "s", "sec": "s", "secs": "s", "timems": "ms", "tms": "ms"},
    **{"milliseconds": "ms", "millis": "ms", "msec": "ms", "ms": "ms"},
}
# A clock that ticks at most this share as often as another is only a label; a convention.
_COARSE = 0.25


@dataclass
class SampleTable:
    """A table of samples under the roles' names, with what else is known of it."""

    frame: pd.DataFrame
    time_unit: str = ""  # as the file states it
    units: str = ""  # of position
    columns: Roles = field(default_factory=dict)  # as the file calls them
    usual_unit: str = ""  # of time in this format, where the file does not state one
    any_order: bool = False  # the format keeps its rows in no order
    from_lists: bool = False  # the file had a row for each trial
    # The decimal numbers in each label's column as they were typed, as in {"item": ["1.20"]}. They
    # tell item 1.20 from an item 1.2 in another file. `samples.find_samples` fills this in.
    fractions: Spellings = field(default_factory=dict)

    @property
    def keys(self) -> Names:
        """Those of "participant" and "trial" that the table has."""
        return [name for name in KEYS if name in self.frame]


def assign_roles(frame: pd.DataFrame, options: Options, known: Roles) -> SampleTable:
    """The table under the roles' names.

    The user's choice of columns comes first, then those `known` to the format, then the usual
    names.
    """
    # The columns that the user or the format chose.
    chosen = {}
    stated_units = {}
    for role, choice in options.roles.items():
        if choice in (None, ROW_ORDER):
            continue
        base, unit = split_unit(role)
        if base in (*AXES, "time"):  # as in {"time_ms": "Clock"}
            role = base
            stated_units[role] = unit
        frame, chosen[role] = _chosen_column(frame, role, choice)
    # In each merge of dicts below, the later one wins. Here the user overrules the format, whose
    # choice lapses if the user has filled that role, or has given that column another.
    chosen = {role: name for role, name in known.items() if name not in chosen.values()} | chosen

    # The other roles, by the names of the columns that are still free. A choice beats a usual name.
    free = [name for name in frame.columns if name not in chosen.values()]
    columns = {**_usual_roles(frame, free), **chosen}
    other_markers: Names = []  # the columns of the markers that are not followed
    if "x" in chosen:
        # An axis that was not chosen can then only be a column called just "y" or "z".
        columns = {name.lower(): name for name in free if name.lower() in AXES} | columns
    elif not _is_geographic(columns, free):
        position, other_markers = _position(frame, free, options.keypoint, "keypoint" in columns)
        # The marker's own time or confidence beats the table's, and a choice beats both.
        columns = {**columns, **position, **chosen}
    for role in list(filter(options.leaves_out, columns)):  # those that the user set to None
        # `options.up` is the file's vertical axis, if the user named it.
        # With another axis up, leaving out z means leaving out the height. The file's z is then on
        # the floor and must stay; the height is dropped later, once the axes have been turned.
        if role != "z" or options.up in (None, "z"):
            del columns[role]
    if "x" not in columns:  # degrees serve as x and y, until the study is projected onto a map
        if not {"longitude", "latitude"}.issubset(columns):
            raise _no_position(frame)
        columns.update(x=columns["longitude"], y=columns["latitude"])
    if options.roles.keys().isdisjoint(KEYS):  # the user has not said who is who
        _check_one_numbering(frame, columns)

    if other_markers:
        frame = frame.drop(columns={*other_markers}.difference(columns.values()))
    frame = renamed(frame, columns, taken={*AXES, "time", *KEYS, *options.roles})
    time_unit, length = _units(columns, stated_units)
    return SampleTable(frame, time_unit, units=length, columns=columns)


def _units(columns: Roles, stated: dict) -> tuple[str, str]:
    """The units of time and of length, as the user `stated` them or the columns' names do."""
    *lengths, time_unit = (
        stated.get(role) or split_unit(columns.get(role, "")).unit for role in (*AXES, "time")
    )
    units = set(filter(None, map(length_unit, lengths)))
    if len(units) > 1:
        raise ValueError(
            f"Its axes have different units: {listed(sorted(units))}. Leave an axis out, "
            f"as in {advice(columns={'z': None})}, or convert it."
        )
    return time_unit or _UNIT_AS_NAME.get(key_of(columns, "time"), ""), "".join(units)


def key_of(columns: Roles, role: str) -> str:
    """What the file calls a role's column, without case or punctuation; "" if it has none."""
    return key(columns.get(role, ""))


def renamed(frame: pd.DataFrame, columns: Roles, taken: Collection = ()) -> pd.DataFrame:
    """The table under the roles' names.

    Any other column that has the name of a role, or one that is `taken`, gains an underscore.
    """
    roles = {name: role for role, name in columns.items()}
    taken = {*taken, *columns}
    names = frame.columns.tolist()
    new_names = [roles.get(name, f"{name}_" if name in taken else name) for name in names]
    table = frame if new_names == names else frame.set_axis(new_names, axis=1)
    # A column may have two roles, such as longitude and x.
    copies = {role: frame[name] for role, name in columns.items() if role not in new_names}
    return table.assign(**copies) if copies else table


def _chosen_column(frame: pd.DataFrame, role: str, choice: Any) -> tuple[pd.DataFrame, str]:
    """The table, and the name of the column that the user chose for a role.

    Several columns are joined in a new one, such as ``session/trial``, which the table gains.
    """
    if not isinstance(choice, (list, tuple)):
        return frame, _find(frame, role, choice)
    names = [_find(frame, role, one) for one in choice]
    joined = joined_texts(map(frame.get, names))
    name = "/".join(names)
    return frame.assign(**{name: pd.Categorical(joined)}), name


def _find(frame: pd.DataFrame, role: str, choice: Any) -> str:
    """The column with this position or name, or a name that differs only in case or unit."""
    names = frame.columns.tolist()
    if choice in names:
        return choice
    with suppress(TypeError, IndexError):  # unless it is a position
        return names[choice]
    for name in names:
        if key(str(choice)) in (key(name), bare_key(name)):
            return name
    raise ValueError(f'It has no column "{choice}" for {role}. {_listed(frame)}')


def _usual_roles(frame: pd.DataFrame, names: Names) -> Roles:
    """The roles that these columns' names suggest, where their values bear that out."""
    # An empty column has no role, and "kind" and "geometry" are roles only in a table of features.
    names = [
        name
        for name in names
        if role_of(name) not in ("", "kind", "geometry") and not frame[name].array.isna().all()
    ]
    roles = find_roles(names)
    # A column called "stroke" usually numbers a pen's runs. Unless it holds integers it means
    # something else, such as a swimmer's "butterfly", and stays an ordinary column.
    if key_of(roles, "run").startswith("stroke") and frame[roles["run"]].dtype.kind != "i":
        del roles["run"]
    if key_of(roles, "participant") == "id" and _numbers_rows(frame, roles):
        del roles["participant"]
    # Of several clocks the best-named one counts, unless another changes far more often.
    clock = roles.pop("time", "")
    clocks = [name for name in names if role_of(name) == "time"]
    if len(clocks) > 1:
        head = frame[clocks].head(10_000).astype("str").fillna("")
        ticks = (head != head.shift()).sum()  # how often each clock changes
        if ticks[clock] <= _COARSE * ticks.max():
            clock = ticks.idxmax()
    # A date that lasts for a hundred rows, or stands beside frames, says when the session was, and
    # is no clock. The + 2 allows even a short table two dates, as for a session across midnight.
    if key(clock) == "date" and ("frame" in roles or frame[clock].nunique() < len(frame) / 100 + 2):
        return roles
    return {**roles, "time": clock} if clock else roles


def _numbers_rows(frame: pd.DataFrame, roles: Roles) -> bool:
    """Whether a column called ID numbers the samples, rather than naming movers.

    A mover has many rows, so its ID repeats within a trial. The exception is a table with lists of
    samples in its cells, where each mover has only one row.
    """
    keys = frame.head(LOOKED_AT).filter(map(roles.get, KEYS)).dropna()
    return not keys.duplicated().any() and not any(holds_lists(frame[name]) for name in frame)


def _check_one_numbering(frame: pd.DataFrame, columns: Roles) -> None:
    """Refuse a table with two columns, such as "track" and "id", that disagree on who is who.

    A column could number the movers if none of its values has two rows at one time. Two such
    columns agree if one is nested in the other, as when an animal's path is cut into tracks.
    """
    names = [name for name in frame.columns if role_of(name) and key(name).startswith(TRACKS)]
    participant = columns.get("participant", "")
    if key(participant) == "id":
        names.append(participant)
    clock = columns.get("frame") or columns.get("time")
    if len(names) < 2 or not clock:
        return
    first, second, *_ = names
    rows = frame[[first, second, clock]].dropna()
    pairs = rows.drop_duplicates([first, second])
    if any(pairs[n].is_unique or rows.duplicated([n, clock]).any() for n in (first, second)):
        return  # one lies within the other, or does not follow a single mover
    way = {"trial": first, "participant": None} if second == participant else {"trial": first}
    raise ValueError(
        f'Both "{first}" and "{second}" could number the tracks, and they disagree. '
        f"Name the one that does, as in {advice(columns=way)}."
    )


def _is_geographic(columns: Roles, free: Names) -> bool:
    """Whether the position is in degrees: because they were chosen, or for want of x and y."""
    if not {"longitude", "latitude"}.issubset(columns):
        return False
    has_plane = any(not marker.name and "y" in marker.axes for marker in find_markers(free))
    was_chosen = columns["longitude"] not in free  # by the user or the format
    return was_chosen or not has_plane


def _position(
    frame: pd.DataFrame, names: Names, keypoint: Any, keypoints_in_rows: bool
) -> tuple[Roles, Names]:
    """The columns of the marker to follow, by role; and those of the markers that are passed over.

    A plain x and y win over named markers such as nose_x and nose_y, unless the user asks for a
    `keypoint` (a body part). Even then they win if `keypoints_in_rows`: the table then has a column
    that names each row's body part, by which the rows are picked later.
    """
    markers = find_markers(names)
    if not markers:
        raise _no_position(frame)
    # Beside lists of samples, single positions are those of the stimuli.
    markers = [marker for marker in markers if holds_lists(frame[marker.axes["x"]])] or markers
    named = [marker for marker in markers if marker.name]
    for marker in markers:
        if not marker.name and (keypoint is None or keypoints_in_rows or not named):
            return marker.axes, []
    by_key = {bare_key(name): name for name in names}
    columns = {marker.name: _marker_columns(marker, by_key) for marker in named}
    chosen = columns.pop(choose_keypoint(columns, keypoint))
    return chosen, [name for other in columns.values() for name in other.values()]


def _marker_columns(marker: Marker, by_key: Roles) -> Roles:
    """A marker's axes, and its time and confidence if it has such columns to itself.

    `by_key` maps each column's `bare_key` to its name, as in ``{"nosescore": "nose.score"}``.
    """
    columns = {**marker.axes}
    point = key(marker.name)
    for role, words in _MARKER_WORDS.items():
        for word in words:
            if name := by_key.get(f"{word}{point}") or by_key.get(f"{point}{word}"):
                columns.setdefault(role, name)
    return columns


def _no_position(frame: pd.DataFrame) -> ValueError:
    """The error for a table without a position, which shows how to name its columns."""
    way = advice(columns={"x": "Left", "y": "Up", "time": "Clock"})
    return ValueError(f"No column looks like a position. {_listed(frame)} Name them, as in {way}.")


def _listed(frame: pd.DataFrame) -> str:
    """A sentence that lists the first columns, with whatever cannot be printed escaped."""
    printable = (repr(name[:40])[1:-1] for name in frame.columns)
    return f"Its columns are: {shorten(', '.join(printable), 600, placeholder=' ...')}."
