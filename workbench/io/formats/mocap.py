"""Motion capture's text, where markers are named above their X, Y and Z: TRC, Vicon and Motive.

All three have some rows of description, one of which starts with "Frame", and then a row for each
frame. `_trc`, `_vicon` and `_motive` each turn the description into a `_Layout`, from which `read`
takes the three columns of one marker. Rows and columns are numbered from 0.

A `Sheet` has the whole text as ``data``, and its first ``rows`` as lists of cells.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from workbench.io.recording import Names, Recording, advice
from workbench.io.table.column_names import choose_keypoint, length_unit, role_of
from workbench.io.table.columns import numeric_columns
from workbench.io.table.file import File
from workbench.io.table.samples import SampleTable, recording
from workbench.io.table.text import Row, Rows, Sheet, sheet
from workbench.io.table.values import is_number

_TRC = "PathFileType"  # how each kind's first telling row begins
_MOTIVE = "Format Version"
_VICON = "Frame,Sub Frame"
_SECTIONS = (b"Trajectories", b"Objects", b"Model Outputs")  # Vicon's with positions, best first
# A line with nothing but a title, such as "Devices", which starts Vicon's next section.
_TITLE = re.compile(rb'[\r\n]"?[A-Za-z][A-Za-z ]*"?[,;\t]*[\r\n]')


@dataclass
class _Layout:
    """What the rows above the samples say."""

    markers: dict[int, str]  # their names, by the number of the column of X, which Y and Z follow
    unit: str
    up: str = "z"
    rate: float = 0  # of the frames in column 0; without one, column 1 has the seconds
    relative: Names | tuple = ()  # the markers whose positions are no places in the room


def recognises(file: File) -> bool:
    """By a row that only one of the three kinds has, unless the user names the columns."""
    return _find(file.sheet.rows, _TRC, _MOTIVE, _VICON) >= 0 and not file.options.picks_columns


def read(file: File) -> Recording:
    """One marker, in the file's unit."""
    options = file.options
    table = file.sheet
    is_trc = _find(table.rows, _TRC) >= 0
    if is_trc:
        describe = _trc
    elif _find(table.rows, _VICON) >= 0:
        table = _vicon_section(table)
        describe = _vicon
    else:
        describe = _motive
    frame_row = _find(table.rows, "Frame")
    if frame_row < 0 <= _find(table.rows, "MocapFrame"):
        way = advice(columns={"time_s": "MocapTime", "x": "Cx", "y": "Cy"})
        raise ValueError(
            "It is Motive's file of a force plate or another device, and has no markers. "
            f"To follow a plate's centre of pressure, pass {way}."
        )
    # Rows of axes or units may follow the one that starts with "Frame".
    first = frame_row + 1
    while first < len(table.rows) and not any(map(is_number, table.rows[first])):
        first += 1
    layout = describe(list(filter(any, table.rows[:first])))

    marker = choose_keypoint(layout.markers.values(), options.keypoint)
    x = min(column for column, name in layout.markers.items() if name == marker)
    if marker in layout.relative:
        raise ValueError(
            f'Its coordinate space is "Local", so "{marker}" is placed relative to its '
            'parent bone, and not in the room. Export it from Motive with "Use World Coordinates".'
        )
    names = {0: "frame", **dict(enumerate("xyz", start=x))}
    if layout.rate:
        options = replace(options, rate=layout.rate)
    elif role_of(table.rows[frame_row][1]) == "time":
        names[1] = "time"
    else:
        raise ValueError('Its second column is not "Time". Export it again, with all its columns.')
    frame = numeric_columns(table, first, names, options)
    samples = SampleTable(frame, time_unit="s", units=layout.unit)
    return recording(samples, options, up=layout.up, up_is_assumed=is_trc)


def _find(rows: Rows, *starts: str) -> int:
    """The number of the first row that starts in one of these ways; -1 if none does."""
    return next((i for i, row in enumerate(rows) if ",".join(row[:2]).startswith(starts)), -1)


def _unit(cells: Row) -> str:
    """The first unit of length in these cells, wherever padding has moved it."""
    return next(filter(None, map(length_unit, " ".join(cells).split())), "")


def _trc(rows: Rows) -> _Layout:
    """A TRC file's layout. After the frame and the time, each marker is named above its X::

        100     100   500   2     mm            the settings, among them the unit
        Frame#  Time  Head              Toe
                      X1    Y1    Z1    X2    Y2    Z2

    A name may be blank. Some programs leave no cells between the names, which is safe only if
    there are as many as markers. TRC does not say which way is up: OpenSim has y, Cortex z.
    """
    at = _find(rows, "Frame")
    cells = rows[at][2:]
    n_markers = sum(cell.upper().startswith("X") for row in rows[at + 1 :] for cell in row)
    names = cells[::3]
    written = list(filter(None, cells))
    # Names off every third cell are misplaced, unless all three of a marker's columns are named.
    if written != list(filter(None, names)) and len(written) != 3 * len(names):
        if len(written) != n_markers:
            raise ValueError(
                f"It names {len(written)} of {n_markers} markers, and not above their columns of "
                "X, so it is unclear which is which. Put each name above its X."
            )
        names = written
    names += [""] * (n_markers - len(names))
    markers = {
        2 + 3 * k: name or f"unnamed {k + 1}"
        for k, name in enumerate(names)
        if name or k < n_markers
    }
    return _Layout(markers, _unit(rows[at - 1]))


def _motive(rows: Rows) -> _Layout:
    """A Motive file's layout. Its rows give each column's type, name, quantity and axis::

        Format Version  1.23  Length Units  Meters    ...         the settings
                        Type  Bone          Bone      Bone
                        Name  Hip           Hip       Hip
                              Position      Position  Position
        Frame           Time  X             Y         Z

    A rotation also has an X, Y and Z, and is skipped. A name that repeats gains its type.
    """
    top = _find(rows, _MOTIVE)
    # The row of names. Where it has no heading, it is the second below the settings.
    at = next((i for i, row in enumerate(rows) if "Name" in row[:2]), top + 2)
    settings, types, names, quantities, axes = (rows[i] for i in (top, at - 1, at, -2, -1))
    placed = {
        i: names[i] for i, axis in enumerate(axes) if axis == "X" and quantities[i] == "Position"
    }
    counts = Counter(placed.values())
    markers = {
        i: name if counts[name] == 1 else f"{name} ({types[i]})" for i, name in placed.items()
    }
    setting = dict(pairwise(settings))  # names and values alternate
    layout = _Layout(markers, length_unit(setting.get("Length Units", "")), up="y")
    if setting.get("Coordinate Space") == "Local":
        # Each bone is then placed relative to its parent, except the first (the hip), with none.
        layout.relative = [name for i, name in markers.items() if types[i] == "Bone"][1:]
    return layout


def _vicon(rows: Rows) -> _Layout:
    """A Vicon section's layout. Its last rows give the rate, the names, the axes and the units.

    A model's angles and forces also have an X, Y and Z, but no unit of length.
    """
    (rate, *_), names, axes, units = rows[-4:]
    # A marker has the axes X, Y, Z. A rigid object has RX, RY, RZ, TX, TY, TZ and is named above
    # the first, so a column's name is the nearest one at or to the left of it.
    markers = {
        i: next(filter(None, names[i::-1]))
        for i, (axis, unit) in enumerate(zip(axes, units, strict=False))
        if axis in ("X", "TX") and unit in ("mm", "cm", "m")
    }
    return _Layout(markers, _unit([units[i] for i in markers]), rate=float(rate.replace(",", ".")))


def _vicon_section(whole: Sheet) -> Sheet:
    """Vicon's section of positions. Force plates and other devices have sections of their own."""
    for title in _SECTIONS:
        if start := re.search(rb'(?<![^\r\n])"?%s\b' % title, whole.data):
            rest = whole.data[start.start() :]
            end = _TITLE.search(rest, rest.index(b"Sub Frame"))
            return sheet(rest[: end.start()] + b"\n" if end else rest, whole.separator)
    raise ValueError('It has no section "Trajectories". Export that from Vicon too.')
