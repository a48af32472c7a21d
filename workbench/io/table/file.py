"""A file, or a sheet of a workbook, opened only as far as its reader asks."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py

from workbench.io.limits import read_bytes
from workbench.io.recording import Options, advice
from workbench.io.table import excel, parquet
from workbench.io.table.column_names import find_markers, find_roles, key, split_unit
from workbench.io.table.header import Table, below_header, find_header, under_names
from workbench.io.table.lists import is_list
from workbench.io.table.text import Sheet, decode, text_sheet
from workbench.io.table.values import is_number

HDF5 = b"\x89HDF"


@dataclass
class File:
    """What each format's `recognises` and `read` are given."""

    path: Path
    options: Options
    start: bytes  # the first bytes, which tell the binary formats apart
    worksheet: Sheet | None = None

    @property
    def holds_arrays(self) -> bool:
        """Whether it is HDF5 or classic netCDF."""
        return self.start.startswith((HDF5, b"CDF\1", b"CDF\2", b"CDF\5"))

    @cached_property
    def contents(self) -> set[str]:
        """The names of an HDF5 file's arrays and attributes, and of its groups' attributes."""
        if not self.start.startswith(HDF5):
            return set()
        with h5py.File(self.path, "r") as file:
            groups = [node for node in file.values() if isinstance(node, h5py.Group)]
            return {*file, *(name for group in [file, *groups] for name in group.attrs)}

    @cached_property
    def text(self) -> bytes:
        """The contents as UTF-8; none if the file is of a binary kind."""
        if self.holds_arrays or self.start.startswith((parquet.SIGNATURE, *excel.SIGNATURES)):
            return b""
        return decode(read_bytes(self.path), self.options.encoding)

    @cached_property
    def sheet(self) -> Sheet:
        return self.worksheet or text_sheet(self.text)

    @cached_property
    def header(self) -> int:
        """Which of the sheet's rows names the columns of a table of samples."""
        return find_header(self.sheet, self.score)

    @cached_property
    def names(self) -> list[str]:
        """The names of the table's columns."""
        if self.start.startswith(parquet.SIGNATURE):
            return list(self.table.frame.columns)
        return self.options.names or self.sheet.rows[self.header]

    @cached_property
    def keys(self) -> set[str]:
        """The names without case, punctuation or unit."""
        return {key(split_unit(name[:200])[0]) for name in self.names}

    def score(self, row: list[str]) -> int:
        """How many of the columns that a table of samples needs are named in this row."""
        row = [cell[:200] for cell in row if cell and not is_number(cell)]
        choices = [c if isinstance(c, list | tuple) else [c] for c in self.options.roles.values()]
        given = {key(name) for choice in choices for name in choice if isinstance(name, str)}
        named = sum(key(cell) in given or key(split_unit(cell)[0]) in given for cell in row)
        roles, markers = find_roles(row), find_markers(row)
        placed = len(markers[0].axes) if markers else 2 * ({"longitude", "latitude"} <= set(roles))
        return named + placed + ("time" in roles or "frame" in roles) if named or placed else 0

    @cached_property
    def table(self) -> Table:
        """The table of samples, under its own names or the user's."""
        options = self.options
        if self.start.startswith(parquet.SIGNATURE):
            frame, notes = parquet.read(self.path)
            return Table(frame.rename(columns=dict(zip(frame, options.names, strict=False))), notes)
        if options.names:
            return under_names(self.sheet, options.names, options)
        numeric = sum(map(is_number, self.names))
        if numeric and not self.score(self.names):
            if options.roles:
                numbered = [f"column {i + 1}" for i in range(len(self.names))]
                return under_names(self.sheet, numbered, options)
            way = advice(columns=["time_ms", "x", "y"])
            raise ValueError(f"It has no header. Name its columns in order, as in {way}.")
        packed = any(is_list(c) for row in self.sheet.rows[self.header + 1 :][:9] for c in row)
        return below_header(self.sheet, self.header, options, of_trials=packed)


def open_file(path: Path, options: Options) -> list[File]:
    """The file, or each sheet of a workbook."""
    with path.open("rb", buffering=0) as handle:
        start = handle.read(512)
    if not start.startswith(excel.SIGNATURES):
        return [File(path, options, start)]
    if not (sheets := [File(path, options, start, sheet) for sheet in excel.sheets(path)]):
        raise ValueError("The workbook is empty.")
    return sheets
