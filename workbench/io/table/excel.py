"""Excel workbooks, read by calamine. Each sheet is written out as CSV, and then read like any text.

An xlsx file is a zip archive of XML files. A small one can unpack to more than the memory holds,
so its sizes are checked first.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from workbench.io.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, check_size
from workbench.io.table.text import Sheet, sheet

_XLSX = b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"
SIGNATURES = (_XLSX, _XLS)  # the bytes with which a workbook starts


def sheets(path: Path, start: bytes) -> Iterator[Sheet]:
    """The sheets that are not empty, of a workbook whose first bytes are `start`."""
    packed = path.stat().st_size
    check_size(packed, MAX_WORKBOOK_BYTES)
    if start.startswith(_XLSX):
        _check_unpacked(path, packed)
    with path.open("rb") as file:
        try:
            workbook = CalamineWorkbook.from_filelike(file)
            for name in workbook.sheet_names:
                out = io.StringIO()
                rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
                csv.writer(out).writerows(map(_cell, row) for row in rows)
                if rows:
                    yield sheet(out.getvalue().encode(), ",", name)
        except CalamineError as error:
            raise ValueError(f"It is not a readable Excel workbook ({error}).") from None


def _cell(value: Any) -> Any:
    """A cell as people would type it. Excel holds 7 as 7.0, and a duration as days."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return value


def _check_unpacked(path: Path, packed: int) -> None:
    """Refuse what calamine would unpack to too much: it holds each sheet as a full grid."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("It is a zip archive, but not an xlsx workbook. Unpack it first.")
        size = sum(member.file_size for member in members)
        check_size(size, MAX_WORKBOOK_BYTES, packed)
        # A text is stored once, as an <si> in sharedStrings.xml, but is unpacked into each cell
        # that shows it (t="s"). The longest text times the number of such cells bounds their size.
        longest_text = 0
        text_cells = 0
        for member in members:
            xml = archive.read(member)
            if member.filename.lower().endswith("sharedstrings.xml"):
                longest_text = max(map(len, re.split(rb"</(?:\w+:)?si>", xml)))
            elif b"sheetData" in xml:
                text_cells += xml.count(b't="s"') + xml.count(b"t='s'")
                _check_grid(xml)
        check_size(longest_text * text_cells, MAX_WORKBOOK_BYTES)


def _check_grid(xml: bytes) -> None:
    """Refuse a sheet whose last column times its last row is too many cells, filled or not.

    Both are found from the cells' addresses, such as ``r="XFD9"`` for column XFD and row 9.
    """
    columns = set(re.findall(rb"""r=["']([A-Za-z]{1,8})[0-9]""", xml))
    rows = set(re.findall(rb"""r=["'][A-Za-z]*([0-9]{1,12})""", xml))
    width = max(map(_column_number, columns), default=1)
    if width * max(map(int, rows), default=1) > MAX_WORKBOOK_CELLS:
        raise ValueError(
            f"A sheet spans more than the limit of {MAX_WORKBOOK_CELLS:,} cells. Save it as CSV."
        )


def _column_number(letters: bytes) -> int:
    """1 for A, 26 for Z and 27 for AA."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("@")
    return number
