"""EthoVision's exports: an ordinary table below a *preamble*, whose rows describe the trial.

Each row of the preamble has a name and a value. The experimenter's *independent variables* follow a
title row in EthoVision XT, and the row "Track file" in the classic versions before it. For example:

    Trial name                          Trial 1     kept as a label
    Start time                          ...         ignored
    User-defined Independent Variable               the title row
    Animal ID                           rat 7       the label "participant"
    Dose                                5           kept as a label

A *label* is a value that describes a whole trial. A `File` has its cells in `sheet.rows`, and
`header` is the number of the row that names the table's columns. Names are compared by their `key`,
which is in lower case and has no spaces or punctuation.
"""

from workbench.io.formats import table
from workbench.io.recording import Recording
from workbench.io.table.column_names import find_roles, key
from workbench.io.table.file import File
from workbench.trajectories.labels import TEXT_LABELS, dataset_name

_CLASSIC = ("trackfile", "object", "samples")  # what versions before XT put above the user's rows
_XT_NAMES = ("trialname", "arenaname", "subjectname")
_XT_USER_ROWS = "userdefinedindependentvariable"  # the title above those rows


def recognises(file: File) -> bool:
    """Whether the file is an export of EthoVision.

    A classic export starts with the row "Track file". XT's first row is in the language of the
    computer, so XT is known by any of its own names or its title row, anywhere in the preamble.
    """
    keys = list(map(key, _preamble(file)))
    return keys[:1] == ["trackfile"] or not {_XT_USER_ROWS, *_XT_NAMES}.isdisjoint(keys)


def read(file: File) -> Recording:
    """One trial, with its independent variables as labels."""
    labels = {}  # the independent variables, and XT's names of the trial, arena and subject
    variables = {}  # the independent variables alone
    among_variables = False
    for name, value in _preamble(file).items():
        row = key(name)  # without case, spaces or punctuation
        if row in ("trackfile", _XT_USER_ROWS):
            among_variables = True
        elif value and among_variables and row not in _CLASSIC:
            variables[name] = labels[name] = value
        elif value and row in _XT_NAMES:
            labels[name] = value
    # A variable with a usual name for the participant, trial, stimulus or group takes that role:
    # "Animal ID" becomes "participant". XT's own names, such as "Subject name", never do. Other
    # labels keep their names, with an underscore added if the dataset itself uses the name.
    name_of_role = find_roles(variables)  # such as {"participant": "Animal ID"}
    # A role that no variable takes is put under None, which is no label's name.
    role_of_name = {name_of_role.get(role): role for role in (*TEXT_LABELS, "group")}
    labels = {role_of_name.get(name, dataset_name(name)): value for name, value in labels.items()}
    return table.read(file).label(labels)


def _preamble(file: File) -> dict:
    """The rows above the header, as {first cell: second cell}. A missing second cell is blank."""
    rows = file.sheet.rows[: file.header] if file.sheet.rows else []
    return {name: value for name, value, *_ in ([*row, "", ""] for row in rows) if name}
