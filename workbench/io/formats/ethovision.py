"""EthoVision's exports: an ordinary table below rows that describe the trial."""

from typing import Any

from workbench.io.table.column_names import find_roles, key
from workbench.trajectories.labels import TEXT_LABELS, free_name

_CLASSIC = ("trackfile", "object", "samples")  # what versions before XT put above the user's rows
_XT = ("numberofheaderlines", "headerlines")
_XT_NAMES = ("trialname", "arenaname", "subjectname")
_XT_USER_ROWS = "userdefinedindependentvariable"


def labels(preamble: list[list[str]]) -> dict[str, Any]:
    """The trial's independent variables; none if these rows are not EthoVision's."""
    rows = [(row[0], (row[1:] or [""])[0]) for row in preamble if row and row[0]]
    keys = [key(name) for name, _ in rows]
    if keys[:1] == [_CLASSIC[0]]:
        fixed, own = {}, {name: value for name, value in rows if key(name) not in _CLASSIC}
    elif keys and keys[0] in _XT:
        fixed = {name: value for name, value in rows if key(name) in _XT_NAMES}
        own = dict(rows[keys.index(_XT_USER_ROWS) + 1 :]) if _XT_USER_ROWS in keys else {}
    else:
        return {}
    own = {name: value for name, value in own.items() if value}
    roles = {
        name: role for role, name in find_roles(own).items() if role in (*TEXT_LABELS, "group")
    }
    return {roles.get(name, free_name(name)): v for name, v in (fixed | own).items() if v}
