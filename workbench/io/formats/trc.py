"""TRC, the marker table of Motion Analysis and OpenSim."""

from workbench.io.formats import markers
from workbench.io.recording import Recording
from workbench.io.table.file import File


def recognises(file: File) -> bool:
    titled = any(row[:1] == ["PathFileType"] for row in file.sheet.rows[:5])
    return titled and file.options.columns is None


def read(file: File) -> Recording:
    """Below the title are rows of settings, their values, the markers' names and their axes."""
    rows = file.sheet.rows
    filled = [i for i, row in enumerate(rows) if any(row)]
    at = {rows[i][0]: k for k, i in enumerate(filled)}["DataRate"]
    settings, values, names = (rows[i] for i in filled[at : at + 3])
    named = [name for name in names[2:] if name]
    found = [(name, 2 + 3 * k) for k, name in enumerate(named)]
    units = dict(zip(settings, values, strict=False))["Units"]
    return markers.recording(file.sheet, filled[at + 4], found, units, file.options)
