"""A file, or a sheet of a workbook, opened only as far as its reader asks.

`formats.registry` shows one `File` to each format in turn. Its properties are computed on first
use and then kept, each from the one before: ``text``, ``sheet``, ``header``, ``names``, ``table``.
So telling the format costs only the first rows, and the whole table is parsed once.

A `Sheet` is delimited text with its first ``rows`` split into cells. A `Table` has all rows, parsed
into a DataFrame ``frame``. A *role* is what a column means, such as "time" or "x".
``options.roles`` has the columns that the user chose for some roles, and ``options.names`` the
names that the user gave all columns in order; at most one of the two is filled.

What comes from the other modules:

- `key` is a name without case or punctuation, and `bare_key` is also without its unit.
- `find_roles` maps each role to the name that suggests it. `find_markers` gives the tracked points,
  each with its ``axes``, as in ``{"x": "nose_x", "y": "nose_y"}``.
- `below_header` parses the rows under a header row. `under_names` parses from the first row of
  numbers on, under the names that it is given.
- `advice` words an option of `wb.read` for an error message, as it is typed in Python, in a command
  and in a report. `check_size` refuses a number of bytes that is over the limit for one file.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import pyarrow.parquet as pq

from workbench.io.encoding import decode
from workbench.io.limits import check_size, read_bytes
from workbench.io.recording import Options, advice
from workbench.io.table import excel, metadata
from workbench.io.table.column_names import bare_key, find_markers, find_roles, key
from workbench.io.table.columns import Table
from workbench.io.table.header import below_header, find_header, under_names
from workbench.io.table.text import Row, Sheet, text_sheet
from workbench.io.table.values import is_list, is_number

HDF5 = b"\x89HDF"
_ARRAYS = (HDF5, b"CDF\1", b"CDF\2", b"CDF\5")  # how HDF5 and the kinds of classic netCDF begin
_PARQUET = b"PAR1"
_ROWS_FOR_LISTS = 10  # from the header, in which to look for lists; a convention
_JSON = re.compile(rb'[\s\[]*\{\s*"')  # how a JSON object, or a list of them, begins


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
        return self.start.startswith(_ARRAYS)

    @property
    def is_parquet(self) -> bool:
        """Whether it is Parquet, which has its own names and types, and so needs no `sheet`."""
        return self.start.startswith(_PARQUET)

    @cached_property
    def contents(self) -> set:
        """The names of an HDF5 file's arrays and attributes, and of its groups' attributes."""
        if not self.start.startswith(HDF5):
            return set()
        with h5py.File(self.path, "r") as file:
            groups = [node for node in file.values() if isinstance(node, h5py.Group)]
            return {*file, *(name for group in [file, *groups] for name in group.attrs)}

    @cached_property
    def text(self) -> bytes:
        """The contents as UTF-8; none if the file is of a binary kind."""
        if self.start.startswith((*_ARRAYS, _PARQUET, *excel.SIGNATURES)):
            return b""
        text = decode(read_bytes(self.path), self.options.encoding)
        if _JSON.match(text) and text.rstrip().endswith((b"}", b"]")):
            raise ValueError(
                "It is JSON, which cannot be read. Export it as CSV, with a row for each sample or "
                "trial; in jsPsych, save jsPsych.data.get().csv()."
            )
        return text

    @cached_property
    def sheet(self) -> Sheet:
        """The cells in rows: the workbook's sheet, or else the text split into cells."""
        return self.worksheet or text_sheet(self.text)

    @cached_property
    def header(self) -> int:
        """Which of the sheet's rows names the columns of a table of samples."""
        return find_header(self.sheet, self.score)

    @cached_property
    def names(self) -> Row:
        """The names of the table's columns."""
        if self.is_parquet:
            return list(self.table.frame)
        return self.options.names or self.sheet.rows[self.header]

    @cached_property
    def keys(self) -> set:
        """The names without case, punctuation or unit."""
        return set(map(bare_key, self.names))

    def score(self, words: Row) -> int:
        """How many columns these words name: those the user chose, the axes, and then a clock.

        The row of the header is chosen by this score. Longitude and latitude count as two axes, and
        a clock counts only beside some other column. So ``time, x, y`` scores 3, and a row of a
        preamble such as ``Time, 14:05`` scores 0.
        """
        chosen = {  # without case or punctuation
            key(name)
            for choice in self.options.roles.values()
            for name in (choice if isinstance(choice, (list, tuple)) else [choice])
            if isinstance(name, str)
        }
        points = sum(not chosen.isdisjoint({key(word), bare_key(word)}) for word in words)
        roles = find_roles(words)
        if markers := find_markers(words):  # tracked points, such as nose_x with nose_y
            points += len(markers[0].axes)
        elif {"longitude", "latitude"}.issubset(roles):
            points += 2
        if points and not {"time", "frame"}.isdisjoint(roles):
            points += 1
        return points

    @cached_property
    def table(self) -> Table:
        """The table of samples, under the user's names or else its header's."""
        options = self.options
        if self.is_parquet:
            return _parquet(self.path, options.names)
        if options.names:
            return under_names(self.sheet, options.names, options)
        # Numbers, and no known name: the supposed header is a row of data.
        if any(map(is_number, self.names)) and not self.score(self.names):
            if not options.roles:
                way = advice(columns=["time_ms", "x", "y"])
                raise ValueError(f"It has no header. Name its columns in order, as in {way}.")
            # The user's roles can still pick columns by number, so any distinct names will do.
            numbered = [f"column {number}" for number, _ in enumerate(self.names, start=1)]
            return under_names(self.sheet, numbered, options)
        # Cells that hold lists mean a row for each trial, not for each sample.
        first_rows = self.sheet.rows[self.header + 1 : self.header + _ROWS_FOR_LISTS]
        has_lists = any(is_list(cell) for row in first_rows for cell in row)
        return below_header(self.sheet, self.header, options, of_trials=has_lists)


def open_file(path: Path, options: Options) -> list[File]:
    """The file, or each sheet of a workbook."""
    with path.open("rb", buffering=0) as handle:
        start = handle.read(512)
    sheets: list = list(excel.sheets(path, start)) if start.startswith(excel.SIGNATURES) else [None]
    if not sheets:
        raise ValueError("The workbook is empty.")
    return [File(path, options, start, sheet) for sheet in sheets]


def _parquet(path: Path, names: Row) -> Table:
    """A Parquet table, whose first columns take these names, with text as categories."""
    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        about = file.metadata
    groups = list(map(about.row_group, range(about.num_row_groups)))
    n_values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    # Compression can hide a huge table, so its size is checked unread, at 8 bytes a value.
    check_size(max(8 * n_values, sum(group.total_byte_size for group in groups)))
    text = [field.name for field in schema if field.type in ("string", "large_string")]
    with pq.ParquetFile(path, read_dictionary=text, page_checksum_verification=True) as file:
        frame = file.read().to_pandas(split_blocks=True)
    frame = frame.reset_index(drop=not any(frame.index.names))  # a named index becomes columns
    given = iter(names)
    frame.columns = [next(given, str(name)) for name in frame.columns]
    # `wb.write` keeps what a table cannot hold, such as the unit of length, as JSON under this key.
    notes = (schema.metadata or {}).get(metadata.COLUMN.encode(), b"")
    return Table(frame, metadata.loads(notes))
