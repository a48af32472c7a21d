"""Vicon's CSV: sections with a title, a rate, and rows of names, axes and units."""

import re

from workbench.io.formats import markers
from workbench.io.recording import Recording
from workbench.io.table.file import File
from workbench.io.table.text import sheet

_TITLES = (b"Trajectories", b"Objects", b"Model Outputs")  # the sections with positions, best first
_END = re.compile(rb"[\r\n]\"?[A-Za-z]")  # the next title
_LENGTHS = ("mm", "cm", "m")


def recognises(file: File) -> bool:
    framed = any(row[:2] == ["Frame", "Sub Frame"] for row in file.sheet.rows)
    return framed and file.options.columns is None


def read(file: File) -> Recording:
    """One marker. Force plates and other devices have sections of their own, which are skipped."""
    data, separator = file.sheet.data, file.sheet.separator
    titles = (re.search(rb'(?<![^\r\n])"?%s\b' % title, data) for title in _TITLES)
    if not (title := next(filter(None, titles), None)):
        raise ValueError('It has no section "Trajectories". Export that from Vicon too.')
    head = sheet(data[title.start() :], separator)
    at = next(i for i, row in enumerate(head.rows) if row[:1] == ["Frame"])
    end = _END.search(head.data, head.starts[at + 2])
    section = sheet(head.data[: end.start()] + b"\n", separator) if end else head
    rate, names, axes, units = section.rows[at - 2 : at + 2]
    placed = [i for i, axis in enumerate(axes) if axis in ("X", "TX") and units[i] in _LENGTHS]
    found = [(next(filter(None, names[i::-1])), i) for i in placed]
    unit = units[placed[0]] if placed else ""
    return markers.recording(
        section, at + 2, found, unit, file.options, float(rate[0].replace(",", "."))
    )
