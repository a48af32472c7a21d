"""Motion capture's text, where markers are named above their X, Y and Z: TRC, Vicon and Motive."""

import re
from dataclasses import replace

from workbench.io.recording import Recording
from workbench.io.table.column_names import choose_keypoint, length_unit
from workbench.io.table.file import File
from workbench.io.table.header import body
from workbench.io.table.samples import Samples, recording
from workbench.io.table.text import Sheet, sheet
from workbench.io.table.values import numbers

Rows = list[list[str]]
Layout = tuple[list[tuple[str, int]], str]  # each marker's name and column of X; their unit

_TRC, _MOTIVE, _VICON = ["PathFileType"], ["Format Version"], ["Frame", "Sub Frame"]
_SECTIONS = (b"Trajectories", b"Objects", b"Model Outputs")  # Vicon's with positions, best first
_TITLE = re.compile(rb'[\r\n]"?[A-Za-z][A-Za-z ]*"?[,;\t]*[\r\n]')


def recognises(file: File) -> bool:
    titled = any(row[:1] in (_TRC, _MOTIVE) or row[:2] == _VICON for row in file.sheet.rows)
    return titled and file.options.columns is None


def read(file: File) -> Recording:
    """One marker. The first column counts frames and, but in Vicon's, the second is in seconds."""
    vicon = any(row[:2] == _VICON for row in file.sheet.rows)
    table, options = _section(file.sheet) if vicon else file.sheet, file.options
    axes = next(i for i, row in enumerate(table.rows) if row[:1] == ["Frame"] or "X1" in row)
    first = axes + 2 if vicon else axes + 1
    rows = [row for row in table.rows[:first] if any(row)]
    layout = _vicon if vicon else _trc if any(row[:1] == _TRC for row in rows) else _motive
    markers, unit = layout(rows)
    x = markers[choose_keypoint([name for name, _ in markers], options.keypoint)][1]
    roles = {0: "frame"} | ({} if vicon else {1: "time"}) | dict(enumerate("xyz", start=x))
    width = max(markers[-1][1] + 3, *map(len, table.rows[first:]))
    names = [roles.get(i, f"column {i + 1}") for i in range(width)]
    frame = body(table, first, names, options, pad=True).frame[list(roles.values())].apply(numbers)
    if vicon:
        options = replace(options, rate=float(rows[-4][0].replace(",", ".")))
    return recording(Samples(frame, "s", length_unit(unit)), options)


def _trc(rows: Rows) -> Layout:
    settings, values, names, _ = rows[-4:]
    markers = [(name, 2 + 3 * k) for k, name in enumerate(filter(None, names[2:]))]
    return markers, values[settings.index("Units")]


def _motive(rows: Rows) -> Layout:
    """A rotation also has an X, Y and Z, and is skipped. A name that repeats gains its type."""
    top = next(i for i, row in enumerate(rows) if row[:1] == _MOTIVE)
    at = next((i for i, row in enumerate(rows) if "Name" in row[:2]), top + 2)
    settings, types, names, quantities, axes = (rows[i] for i in (top, at - 1, at, -2, -1))
    placed = {i: names[i] for i, a in enumerate(axes) if a == "X" and quantities[i] == "Position"}
    shown = list(placed.values())
    markers = [(n if shown.count(n) == 1 else f"{n} ({types[i]})", i) for i, n in placed.items()]
    unit = settings[settings.index("Length Units") + 1] if "Length Units" in settings else ""
    return markers, unit


def _vicon(rows: Rows) -> Layout:
    names, axes, units = rows[-3:]
    placed = [i for i, a in enumerate(axes) if a in ("X", "TX") and units[i] in ("mm", "cm", "m")]
    return [(next(filter(None, names[i::-1])), i) for i in placed], units[placed[0]]


def _section(whole: Sheet) -> Sheet:
    """Vicon's section of positions. Force plates and other devices have sections of their own."""
    for title in _SECTIONS:
        if start := re.search(rb'(?<![^\r\n])"?%s\b' % title, whole.data):
            rest = whole.data[start.start() :]
            end = _TITLE.search(rest, rest.index(b"Sub Frame"))
            return sheet(rest[: end.start()] + b"\n" if end else rest, whole.separator)
    raise ValueError('It has no section "Trajectories". Export that from Vicon too.')
