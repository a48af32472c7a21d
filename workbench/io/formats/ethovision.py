"""EthoVision's exports: an ordinary table below rows that describe the trial."""

from workbench.io.formats import table
from workbench.io.recording import Recording
from workbench.io.table.column_names import find_roles, key
from workbench.io.table.file import File
from workbench.trajectories.labels import TEXT_LABELS, free_name

_CLASSIC = ("trackfile", "object", "samples")  # what versions before XT put above the user's rows
_XT_NAMES = ("trialname", "arenaname", "subjectname")
_XT_USER_ROWS = "userdefinedindependentvariable"  # the title above those rows


def recognises(file: File) -> bool:
    """XT's first row is in the language of the computer, so the rows below it tell."""
    keys = list(map(key, _preamble(file)))
    return keys[:1] == ["trackfile"] or not {_XT_USER_ROWS, *_XT_NAMES}.isdisjoint(keys)


def read(file: File) -> Recording:
    """One trial, with its independent variables as labels."""
    labels = {}
    variables = {}
    among_variables = False
    for name, value in _preamble(file).items():
        if key(name) in ("trackfile", _XT_USER_ROWS):
            among_variables = True
        elif value and among_variables and key(name) not in _CLASSIC:
            variables[name] = labels[name] = value
        elif value and key(name) in _XT_NAMES:
            labels[name] = value
    roles = {
        n: role for role, n in find_roles(variables).items() if role in (*TEXT_LABELS, "group")
    }
    return table.read(file).label({roles.get(n, free_name(n)): v for n, v in labels.items()})


def _preamble(file: File) -> dict:
    """The second cell of each row above the header, by the first."""
    rows = file.sheet.rows[: file.header] if file.sheet.rows else []
    return {name: value for name, value, *_ in ([*row, "", ""] for row in rows) if name}
