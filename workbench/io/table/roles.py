"""Which column of a samples table plays which role."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import pandas as pd

from workbench.io.formats import movebank
from workbench.io.recording import ColumnChoice, Options, choose_keypoint
from workbench.io.table.column_names import (
    LENGTH_UNITS,
    Marker,
    find_markers,
    find_roles,
    key,
    role_of,
    split_unit,
)
from workbench.io.table.lists import holds_lists
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.labels import KEYS

_OWN_COLUMNS = {  # a marker's own: nose.score, mouse.time, timestamps_mouse
    "time": ("time", "t", "timestamp", "timestamps"),
    "confidence": ("confidence", "likelihood", "score", "conf"),
}
_COARSE = 0.25


@dataclass
class Roles:
    """The file's column for each role, the units in their names, and other markers' columns."""

    columns: dict[str, str]
    time_unit: str = ""
    units: str = ""
    unused: list[str] = field(default_factory=list)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table under the roles' names. A column that had such a name gains an underscore."""
        taken = {*self.columns, *AXES, "time", "participant", "trial"}
        roles = {name: role for role, name in self.columns.items()}
        kept = frame.drop(columns=list({*self.unused} - {*roles})) if self.unused else frame
        kept = kept.set_axis([roles.get(n, f"{n}_" if n in taken else n) for n in kept], axis=1)
        for role, name in self.columns.items():
            if roles[name] != role:  # a column with two roles, such as longitude and x
                kept[role] = frame[name]
        return kept


def assign_roles(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Roles]:
    """The roles that the user gave, and for the others the columns with the usual names."""
    given = options.columns if isinstance(options.columns, Mapping) else {}
    chosen, stated = {}, {}
    for role, choice in given.items():
        if _find(frame, choice) is None and _find(frame, role) and isinstance(choice, str):
            role, choice = choice, role  # written the way of pandas' rename
        frame, name = _chosen_column(frame, role, choice)
        base, unit = split_unit(role)
        role = base if base in (*AXES, "time") else role
        chosen[role], stated[role] = name, unit
    free = [name for name in frame.columns if name not in chosen.values()]
    found = _usual_roles(frame, free)
    unused: list[str] = []
    if "x" in chosen:
        found |= {axis: name for axis in "yz" for name in free if name.lower() == axis}
    elif not _is_geographic(found | chosen, free):
        axes, unused = _position(frame, free, options.keypoint, "keypoint" in found | chosen)
        found |= axes
    columns = found | chosen
    if "x" not in columns:
        columns |= {"x": columns["longitude"], "y": columns["latitude"]}
    units = {r: stated.get(r) or split_unit(columns.get(r, ""))[1] for r in (*AXES, "time")}
    lengths = {LENGTH_UNITS.get(units[axis].casefold(), "") for axis in AXES} - {""}
    if len(lengths) > 1:
        raise ValueError(f"Its axes have different units: {' and '.join(sorted(lengths))}.")
    time_unit = units["time"] or _unit_as_name(columns.get("time", ""))
    return frame, Roles(columns, time_unit, "".join(lengths), unused)


def _unit_as_name(name: str) -> str:
    spelling = key(name)
    if spelling in ("seconds", "sec", "secs"):
        return "s"
    return "ms" if spelling in ("timems", "tms", "milliseconds", "millis", "msec", "ms") else ""


def _find(frame: pd.DataFrame, choice: object) -> str | None:
    """The column with this position or name, or a name that differs only in case or unit."""
    names = list(frame.columns)
    if isinstance(choice, int):
        return names[choice] if -len(names) <= choice < len(names) else None
    if not isinstance(choice, str):
        return None
    alike = (n for n in names if key(choice) in (key(n), key(split_unit(n)[0])))
    return choice if choice in names else next(alike, None)


def _chosen_column(
    frame: pd.DataFrame, role: str, choice: ColumnChoice
) -> tuple[pd.DataFrame, str]:
    """The name of the chosen column. Several are joined, as in ``session/trial``, in a new one."""
    names = []
    for one in [choice] if isinstance(choice, str | int) else choice:
        if (name := _find(frame, one)) is None:
            raise ValueError(f'It has no column "{one}" for {role}. {_listed(list(frame.columns))}')
        names.append(name)
    if len(names) == 1:
        return frame, names[0]
    joined = pd.Categorical(reduce(lambda a, b: a + "/" + b, (texts(frame[n]) for n in names)))
    return frame.assign(**{"/".join(names): joined}), "/".join(names)


def _usual_roles(frame: pd.DataFrame, names: list[str]) -> dict[str, str]:
    roles = find_roles(
        name for name in names if role_of(name) and not frame[name].array.isna().all()
    )
    if key(roles.get("run", "run")) != "run" and frame[roles["run"]].dtype.kind != "i":
        del roles["run"]  # not a pen's stroke, but a swimmer's
    if key(roles.get("participant", "")) == "id" and not _groups_rows(frame, roles):
        del roles["participant"]
    clocks = [name for name in names if "time" in find_roles([name])]
    if len(clocks) > 1 and "time" in roles:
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


def _is_geographic(roles: dict[str, str], names: list[str]) -> bool:
    if not {"longitude", "latitude"} <= set(roles):
        return False
    planar = any(not marker.name and "y" in marker.axes for marker in find_markers(names))
    return movebank.recognises(roles["longitude"]) or not planar


def _position(
    frame: pd.DataFrame, names: list[str], keypoint: str | None, long: bool
) -> tuple[dict[str, str], list[str]]:
    """The chosen marker's columns, and those of the markers that it was chosen from."""
    markers = find_markers(names)
    if not markers:
        raise no_position(list(frame.columns))
    markers = [m for m in markers if holds_lists(frame[m.axes["x"]])] or markers
    named = [marker for marker in markers if marker.name]
    plain = [marker for marker in markers if not marker.name]
    if plain and (keypoint is None or long or not named):
        return dict(plain[0].axes) | _own_columns(plain[0], names), []
    marker = named.pop(choose_keypoint([marker.name for marker in named], keypoint))
    unused = [n for other in named for n in (other.axes | _own_columns(other, names)).values()]
    return marker.axes | _own_columns(marker, names), unused


def _own_columns(marker: Marker, names: list[str]) -> dict[str, str]:
    point = key(marker.name)
    spelled = {key(split_unit(name)[0]): name for name in names} if point else {}
    return {
        role: spelled[spelling]
        for role, words in _OWN_COLUMNS.items()
        for word in reversed(words)
        for spelling in (point + word, word + point)
        if spelling in spelled
    }


def no_position(names: list[str]) -> ValueError:
    """The error for a table with these columns."""
    return ValueError(
        f"No column looks like a position. {_listed(names)} "
        'Name them, as in columns={"x": "PosX", "y": "PosY", "time": "Clock"}.'
    )


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:40])[1:-1] for name in names[:30])
    return f"Its columns are: {shown}{', ...' if len(names) > 30 else ''}."
