"""OptiTrack Motive's CSV: a row of settings, then rows of types, names, ids and quantities."""

from collections import Counter

from workbench.io.formats import markers
from workbench.io.recording import Recording
from workbench.io.table.file import File


def recognises(file: File) -> bool:
    titled = any(row[:1] == ["Format Version"] for row in file.sheet.rows[:5])
    return titled and file.options.columns is None


def read(file: File) -> Recording:
    """One marker, rigid body or bone. A rotation also has an X, Y and Z, and is skipped."""
    rows = file.sheet.rows
    settings = next(row for row in rows if row[:1] == ["Format Version"])
    header = next(i for i, row in enumerate(rows) if row[:1] == ["Frame"])
    above = [row for row in rows[rows.index(settings) + 1 : header] if any(row)]
    at = next((i for i, row in enumerate(above) if "Name" in row[:2]), 1)
    types, names, quantities = above[at - 1], above[at], above[-1]
    placed = [
        i for i, axis in enumerate(rows[header]) if axis == "X" and quantities[i] == "Position"
    ]
    counts = Counter(names[i] for i in placed)
    found = [(names[i] if counts[names[i]] == 1 else f"{names[i]} ({types[i]})", i) for i in placed]
    units = settings[settings.index("Length Units") + 1] if "Length Units" in settings else ""
    return markers.recording(file.sheet, header + 1, found, units, file.options)
