"""Which column of a samples table plays which role."""

from dataclasses import dataclass, field
from functools import reduce

import pandas as pd

from workbench.io.recording import Options, advice
from workbench.io.table.column_names import (
    Marker,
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
_OWN_COLUMNS = {  # a marker's own: nose.score, mouse.time, timestamps_mouse
    "time": ("time", "timestamp", "timestamps"),
    "confidence": ("confidence", "likelihood", "score", "conf"),
}
_UNIT_AS_NAME = dict.fromkeys(("seconds", "sec", "secs"), "s") | dict.fromkeys(
    ("timems", "tms", "milliseconds", "millis", "msec", "ms"), "ms"
)
_COARSE = 0.25


@dataclass
class Samples:
    """A table of samples under the roles' names, with what else is known of it."""

    frame: pd.DataFrame
    time_unit: str = ""
    units: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # the file's name for each role
    usual_unit: str = ""  # of time in this format, where the file does not state one
    any_order: bool = False  # the format keeps its rows in no order
    from_lists: bool = False  # the file had a row for each trial
    fractions: dict[str, list[str]] = field(default_factory=dict)  # the `Table`'s


def assign_roles(frame: pd.DataFrame, options: Options, known: dict[str, str]) -> Samples:
    """The roles that the user gave, then those `known` to the format, then the usual names'."""
    chosen, stated = {}, {}
    for role, choice in options.roles.items():
        base, unit = split_unit(role)
        role = base if base in (*AXES, "time") else role
        if choice not in (None, ROW_ORDER):
            frame, chosen[role] = _chosen_column(frame, role, choice)
            stated[role] = unit
    chosen = {r: name for r, name in known.items() if name not in chosen.values()} | chosen
    free = [name for name in frame.columns.tolist() if name not in chosen.values()]
    found = _usual_roles(frame, free)
    unused: list[str] = []
    if "x" in chosen:
        found |= {axis: name for axis in "yz" for name in free if name.lower() == axis}
    elif not _is_geographic(found | chosen, free):
        axes, unused = _position(frame, free, options.keypoint, "keypoint" in found | chosen)
        found |= axes
    columns = {r: n for r, n in (found | chosen).items() if options.roles.get(r, n) is not None}
    if "x" not in columns:
        if "longitude" not in columns or "latitude" not in columns:
            raise _no_position(frame)
        columns |= {"x": columns["longitude"], "y": columns["latitude"]}
    if not options.roles.keys() & set(KEYS):
        _check_one_track(frame, columns)
    units = {r: stated.get(r) or split_unit(columns.get(r, ""))[1] for r in (*AXES, "time")}
    lengths = {length_unit(units[axis]) for axis in AXES} - {""}
    if len(lengths) > 1:
        raise ValueError(
            f"Its axes have different units: {' and '.join(sorted(lengths))}. Leave an axis out, "
            f"as in {advice(columns={'z': None})}, or convert it."
        )
    time_unit = units["time"] or _UNIT_AS_NAME.get(key(columns.get("time", "")), "")
    frame = _renamed(frame, columns, unused, {*AXES, "time", *KEYS, *options.roles})
    return Samples(frame, time_unit, "".join(lengths), columns)


def _renamed(
    frame: pd.DataFrame, columns: dict[str, str], unused: list[str], taken: set[str]
) -> pd.DataFrame:
    """The table under the roles' names. Another column that had such a name gains a "_"."""
    roles, taken = {name: role for role, name in columns.items()}, taken | set(columns)
    kept = frame.drop(columns=list({*unused} - {*roles})) if unused else frame
    names = kept.columns.tolist()
    if (new := [roles.get(n, f"{n}_" if n in taken else n) for n in names]) != names:
        kept = kept.set_axis(new, axis=1)
    twice = {role: frame[name] for role, name in columns.items() if roles[name] != role}
    return kept.assign(**twice) if twice else kept  # such as longitude and x


def _chosen_column(frame: pd.DataFrame, role: str, choice: object) -> tuple[pd.DataFrame, str]:
    """The name of the chosen column. Several are joined, as in ``session/trial``, in a new one."""
    names = [
        _find(frame, role, one)
        for one in (choice if isinstance(choice, list | tuple) else [choice])
    ]
    if len(names) == 1:
        return frame, names[0]
    joined = pd.Categorical(reduce(lambda a, b: a + "/" + b, (texts(frame[n]) for n in names)))
    return frame.assign(**{"/".join(names): joined}), "/".join(names)


def _find(frame: pd.DataFrame, role: str, choice: object) -> str:
    """The column with this position or name, or a name that differs only in case or unit."""
    names = frame.columns.tolist()
    if isinstance(choice, int) and -len(names) <= choice < len(names):
        return names[choice]
    alike = [n for n in names if key(str(choice)) in (key(n), key(split_unit(n)[0]))]
    if not alike:
        raise ValueError(f'It has no column "{choice}" for {role}. {_listed(frame)}')
    return str(choice) if choice in alike else alike[0]


def _usual_roles(frame: pd.DataFrame, names: list[str]) -> dict[str, str]:
    names = [name for name in names if role_of(name) and not frame[name].array.isna().all()]
    roles = find_roles(names)
    if key(roles.get("run", "run")) != "run" and frame[roles["run"]].dtype.kind != "i":
        del roles["run"]  # not a pen's stroke, but a swimmer's
    if key(roles.get("participant", "")) == "id" and not _groups_rows(frame, roles):
        del roles["participant"]
    clocks = [name for name in names if "time" in find_roles([name])]
    if len(clocks) > 1:
        roles["time"] = _finest(frame, roles["time"], clocks)
    dated = key(roles.get("time", "")) == "date"
    if dated and ("frame" in roles or frame[roles["time"]].nunique() < len(frame) / 100 + 2):
        del roles["time"]  # it says when the session was
    return {role: name for role, name in roles.items() if role not in ("kind", "geometry")}


def _finest(frame: pd.DataFrame, best: str, clocks: list[str]) -> str:
    """The best-named clock, unless it stands still for most rows while another one ticks."""
    head = frame[clocks].iloc[:10_000].astype("str").fillna("")
    ticks = (head != head.shift()).sum()
    return best if ticks[best] > _COARSE * ticks.max() else str(ticks.idxmax())


def _groups_rows(frame: pd.DataFrame, roles: dict[str, str]) -> bool:
    """Whether a column called ID names movers, rather than numbering the rows."""
    keys = frame[[roles[role] for role in KEYS if role in roles]].iloc[:100_000].dropna()
    return bool(keys.duplicated().any()) or any(holds_lists(frame[name]) for name in frame)


def _check_one_track(frame: pd.DataFrame, columns: dict[str, str]) -> None:
    """Refuse two numberings that each follow movers through time, and cut across each other."""
    names = [n for n in frame.columns.tolist() if role_of(n) and key(n).startswith(TRACKS)]
    names += [columns["participant"]] if key(columns.get("participant", "")) == "id" else []
    clock = columns.get("frame") or columns.get("time")
    if len(names) < 2 or not clock:
        return
    a, b = names[:2]
    rows = frame[[a, b, clock]].dropna()
    pairs = rows[[a, b]].drop_duplicates()
    crossed = not pairs[a].is_unique and not pairs[b].is_unique
    if crossed and not any(rows.duplicated([name, clock]).any() for name in (a, b)):
        way = {"trial": a} | ({"participant": None} if b == columns.get("participant") else {})
        raise ValueError(
            f'Both "{a}" and "{b}" could number the tracks, and they disagree. '
            f"Name the one that does, as in {advice(columns=way)}."
        )


def _is_geographic(roles: dict[str, str], names: list[str]) -> bool:
    if not {"longitude", "latitude"} <= set(roles):
        return False
    planar = any(not marker.name and "y" in marker.axes for marker in find_markers(names))
    return roles["longitude"] not in names or not planar


def _position(
    frame: pd.DataFrame, names: list[str], keypoint: str | None, long: bool
) -> tuple[dict[str, str], list[str]]:
    """The chosen marker's columns, and those of the markers that it was chosen from."""
    markers = find_markers(names)
    if not markers:
        raise _no_position(frame)
    if len(markers) > 1:
        markers = [m for m in markers if holds_lists(frame[m.axes["x"]])] or markers
    named = [marker for marker in markers if marker.name]
    plain = [marker for marker in markers if not marker.name]
    if plain and (keypoint is None or long or not named):
        return dict(plain[0].axes), []
    marker = named.pop(choose_keypoint([marker.name for marker in named], keypoint))
    spelled = {key(split_unit(name)[0]): name for name in names}
    unused = [n for other in named for n in (other.axes | _own_columns(other, spelled)).values()]
    return marker.axes | _own_columns(marker, spelled), unused


def _own_columns(marker: Marker, spelled: dict[str, str]) -> dict[str, str]:
    point = key(marker.name)
    return {
        role: spelled[spelling]
        for role, words in _OWN_COLUMNS.items()
        for word in reversed(words)
        for spelling in (point + word, word + point)
        if spelling in spelled
    }


def _no_position(frame: pd.DataFrame) -> ValueError:
    way = advice(columns={"x": "Left", "y": "Up", "time": "Clock"})
    return ValueError(f"No column looks like a position. {_listed(frame)} Name them, as in {way}.")


def _listed(frame: pd.DataFrame) -> str:
    shown = ", ".join(repr(name[:40])[1:-1] for name in frame.columns[:30])
    return f"Its columns are: {shown}{', ...' if frame.shape[1] > 30 else ''}."
