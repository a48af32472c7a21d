"""Which column of a samples table plays which role."""

from dataclasses import dataclass, field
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
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.labels import KEYS

TRACKS = ("track", "particle", "traj")  # how the names of a tracker's own numbering begin
ROW_ORDER = "row order"  # as the column of the trial: a row's place among those of its time
LOOKED_AT = 100_000  # rows, which are enough to tell a file's layout
# The words in the names of a marker's other columns: nose.score, mouse.time, timestamps_mouse.
_MARKER_WORDS = {
    "time": ("time", "timestamp", "timestamps"),
    "confidence": ("confidence", "likelihood", "score", "conf"),
}
_UNIT_AS_NAME = {
    **dict.fromkeys(("seconds", "sec", "secs"), "s"),
    **dict.fromkeys(("timems", "tms", "milliseconds", "millis", "msec", "ms"), "ms"),
}
_COARSE = (
    0.25  # a clock that ticks less often than this, against another, is a label such as a date
)


@dataclass
class Samples:
    """A table of samples under the roles' names, with what else is known of it."""

    frame: pd.DataFrame
    time_unit: str = ""
    units: str = ""
    columns: Roles = field(default_factory=dict)  # as the file calls them
    usual_unit: str = ""  # of time in this format, where the file does not state one
    any_order: bool = False  # the format keeps its rows in no order
    from_lists: bool = False  # the file had a row for each trial
    fractions: Spellings = field(default_factory=dict)


def assign_roles(frame: pd.DataFrame, options: Options, known: Roles) -> Samples:
    """The roles that the user gave, then those `known` to the format, then the usual names'."""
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
    chosen = {role: name for role, name in known.items() if name not in chosen.values()} | chosen

    free = [name for name in frame.columns.tolist() if name not in chosen.values()]
    columns = {**_usual_roles(frame, free), **chosen}
    other_markers: Names = []
    if "x" in chosen:
        columns = {name.lower(): name for name in free if name.lower() in AXES} | columns
    elif not _is_geographic(columns, free):
        position, other_markers = _position(frame, free, options.keypoint, "keypoint" in columns)
        columns = {**columns, **position, **chosen}
    for role in filter(options.leaves_out, list(columns)):
        if role != "z" or options.up in (None, "z"):  # else it is the height that is left out
            del columns[role]
    if "x" not in columns:
        if not {"longitude", "latitude"}.issubset(columns):
            raise _no_position(frame)
        columns.update(x=columns["longitude"], y=columns["latitude"])
    if options.roles.keys().isdisjoint(KEYS):
        _check_one_numbering(frame, columns)

    *lengths, time_unit = (
        stated_units.get(role) or split_unit(columns.get(role, ""))[1] for role in (*AXES, "time")
    )
    units = sorted(set(filter(None, map(length_unit, lengths))))
    if len(units) > 1:
        raise ValueError(
            f"Its axes have different units: {listed(units)}. Leave an axis out, "
            f"as in {advice(columns={'z': None})}, or convert it."
        )
    time_unit = time_unit or _UNIT_AS_NAME.get(key(columns.get("time", "")), "")
    if other_markers:
        frame = frame.drop(columns=list(set(other_markers).difference(columns.values())))
    return Samples(_renamed(frame, columns, options), time_unit, "".join(units), columns)


def _renamed(frame: pd.DataFrame, columns: Roles, options: Options) -> pd.DataFrame:
    """The table under the roles' names. Another column that had such a name gains a "_"."""
    roles = {name: role for role, name in columns.items()}
    taken = {*AXES, "time", *KEYS, *options.roles, *columns}
    names = frame.columns.tolist()
    new_names = [roles.get(name, f"{name}_" if name in taken else name) for name in names]
    renamed = frame if new_names == names else frame.set_axis(new_names, axis=1)
    # A column may have two roles, such as longitude and x.
    copies = {role: frame[name] for role, name in columns.items() if role not in new_names}
    return renamed.assign(**copies) if copies else renamed


def _chosen_column(frame: pd.DataFrame, role: str, choice: Any) -> tuple[pd.DataFrame, str]:
    """The name of the chosen column. Several are joined, as in ``session/trial``, in a new one."""
    if not isinstance(choice, (list, tuple)):
        return frame, _find(frame, role, choice)
    name, *others = (_find(frame, role, one) for one in choice)
    joined = texts(frame[name])
    for other in others:
        joined = joined + "/" + texts(frame[other])
        name = f"{name}/{other}"
    return frame.assign(**{name: pd.Categorical(joined)}), name


def _find(frame: pd.DataFrame, role: str, choice: Any) -> str:
    """The column with this position or name, or a name that differs only in case or unit."""
    names = frame.columns.tolist()
    if choice in names:
        return choice
    if choice in range(-len(names), len(names)):
        return names[choice]
    for name in names:
        if key(str(choice)) in (key(name), bare_key(name)):
            return name
    raise ValueError(f'It has no column "{choice}" for {role}. {_listed(frame)}')


def _usual_roles(frame: pd.DataFrame, names: Names) -> Roles:
    """The roles that these columns' names suggest, where their values bear that out."""
    names = [
        name
        for name in names
        if role_of(name) not in ("", "kind", "geometry") and not frame[name].array.isna().all()
    ]
    roles = find_roles(names)
    if key(run := roles.get("run", "run")) != "run" and frame[run].dtype.kind != "i":
        del roles["run"]  # not a pen's stroke, but a swimmer's
    if key(roles.get("participant", "")) == "id" and _numbers_rows(frame, roles):
        del roles["participant"]
    clocks = [name for name in names if role_of(name) == "time"]
    if len(clocks) > 1:
        head = frame[clocks].head(10_000).astype("str").fillna("")
        ticks = (head != head.shift()).sum()
        if ticks[roles["time"]] <= _COARSE * ticks.max():
            roles["time"] = ticks.idxmax()
    # A date that lasts for a hundred rows, or stands beside frames, says when the session was.
    is_date = key(clock := roles.get("time", "")) == "date"
    if is_date and ("frame" in roles or frame[clock].nunique() < len(frame) / 100 + 2):
        del roles["time"]
    return roles


def _numbers_rows(frame: pd.DataFrame, roles: Roles) -> bool:
    """Whether a column called ID numbers the samples, rather than naming movers."""
    keys = frame.head(LOOKED_AT).filter(map(roles.get, KEYS)).dropna()
    return not keys.duplicated().any() and not any(holds_lists(frame[name]) for name in frame)


def _check_one_numbering(frame: pd.DataFrame, columns: Roles) -> None:
    """Refuse two numberings that each follow movers through time, and cut across each other."""
    names = [n for n in frame.columns.tolist() if role_of(n) and key(n).startswith(TRACKS)]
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
    return columns["longitude"] not in free or not has_plane


def _position(
    frame: pd.DataFrame, names: Names, keypoint: Any, keypoints_in_rows: bool
) -> tuple[Roles, Names]:
    """The chosen marker's columns, and those of the markers that it was chosen from."""
    markers = find_markers(names)
    if not markers:
        raise _no_position(frame)
    if len(markers) > 1:  # beside lists of samples, single positions are those of the stimuli
        markers = [marker for marker in markers if holds_lists(frame[marker.axes["x"]])] or markers
    named = [marker for marker in markers if marker.name]
    for marker in markers:
        if not marker.name and (keypoint is None or keypoints_in_rows or not named):
            return marker.axes, []
    by_key = {bare_key(name): name for name in names}
    columns = [_marker_columns(marker, by_key) for marker in named]
    chosen = columns.pop(choose_keypoint([marker.name for marker in named], keypoint))
    return chosen, [name for other in columns for name in other.values()]


def _marker_columns(marker: Marker, by_key: Roles) -> Roles:
    """A marker's axes, and its time and confidence if it has such columns to itself."""
    columns = {**marker.axes}
    point = key(marker.name)
    for role, words in _MARKER_WORDS.items():
        for word in words:
            if name := by_key.get(f"{word}{point}") or by_key.get(f"{point}{word}"):
                columns.setdefault(role, name)
    return columns


def _no_position(frame: pd.DataFrame) -> ValueError:
    way = advice(columns={"x": "Left", "y": "Up", "time": "Clock"})
    return ValueError(f"No column looks like a position. {_listed(frame)} Name them, as in {way}.")


def _listed(frame: pd.DataFrame) -> str:
    printable = (repr(name[:40])[1:-1] for name in frame.columns[:30])
    return f"Its columns are: {', '.join(printable)}{', ...' if frame.shape[1] > 30 else ''}."
