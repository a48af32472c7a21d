"""EthoVision's exports: an ordinary table below rows that describe the trial."""

from workbench.io.formats import table
from workbench.io.recording import Recording
from workbench.io.table.column_names import find_roles, key
from workbench.io.table.file import File
from workbench.trajectories.labels import TEXT_LABELS, free_name

_CLASSIC = ("trackfile", "object", "samples")  # what versions before XT put above the user's rows
_XT_NAMES = ("trialname", "arenaname", "subjectname")
_XT_USER_ROWS = "userdefinedindependentvariable"


def recognises(file: File) -> bool:
    """XT's first row is in the language of the computer, so the rows below it tell."""
    keys = [key(name) for name, _ in _preamble(file)]
    return keys[:1] == [_CLASSIC[0]] or bool({_XT_USER_ROWS, *_XT_NAMES} & set(keys))


def read(file: File) -> Recording:
    """One trial, with its independent variables as labels."""
    rows = _preamble(file)
    keys = [key(name) for name, _ in rows]
    fixed = {name: value for name, value in rows if key(name) in _XT_NAMES}
    if keys[:1] == [_CLASSIC[0]]:
        rows = [row for row in rows if key(row[0]) not in _CLASSIC]
    else:
        rows = rows[keys.index(_XT_USER_ROWS) + 1 :] if _XT_USER_ROWS in keys else []
    own = {name: value for name, value in rows if value}
    roles = {n: role for role, n in find_roles(own).items() if role in (*TEXT_LABELS, "group")}
    labels = {roles.get(name, free_name(name)): v for name, v in (fixed | own).items() if v}
    return table.read(file).label(labels)


def _preamble(file: File) -> list[tuple[str, str]]:
    rows = file.sheet.rows[: file.header] if file.sheet.rows else []
    return [(row[0], (row[1:] or [""])[0]) for row in rows if row and row[0]]
