"""Finding a sheet's header, and what its columns are called. `columns` then reads their values.

A sheet may look like this, where only the header and the samples are always there::

    Study of March          a title
    time, x,  y             the header
    s,    cm, cm            subheaders: units, or the names again
    0.0,  1,  2             the samples
    Total, 1, 2             a summary

`find_header` finds the header. `below_header` then gives the table under the file's names, or
`under_names` under the user's. Rows are numbered from 0 within ``sheet.rows``, the sheet's first
rows, and ``first`` is always the number of the first row of data. A `Row` is a list of cells as
text. A *role* is what a column means, such as "time" or "x". A *marker* is a tracked point with a
column for each axis, such as nose_x and nose_y.

``sheet.data`` is the whole text as bytes, in which row i begins at ``sheet.starts[i]``. `read_rows`
parses all rows of data into a `Table`, whose ``frame`` is a DataFrame. `filled_width` is a row's
length without its last, empty cells. `split_unit("x (cm)")` has the ``name`` "x" and the ``unit``
"cm", and `unit_in_cell` gives the unit in a cell such as "(cm)", or None.
"""

from collections.abc import Callable
from typing import NamedTuple

from workbench.io.recording import Options
from workbench.io.table import metadata
from workbench.io.table.column_names import (
    axis_columns,
    find_markers,
    role_of,
    split_unit,
    unit_in_cell,
)
from workbench.io.table.columns import Table, filled_width, read_rows
from workbench.io.table.text import Row, Rows, Sheet
from workbench.io.table.values import MISSING, is_number
from workbench.trajectories.dataset import AXES

Score = Callable[[Row], int]  # how many of the wanted columns the words of a row name


class _Likeness(NamedTuple):
    """How much a row is like a header. Each field only breaks ties of those before it."""

    names_a_column: bool
    has_only_names: bool  # and no numbers
    score: int
    width: int


def find_header(sheet: Sheet, score: Score) -> int:
    """The number of the row that is most like a header; of equals, the first."""
    if not sheet.rows:
        raise ValueError("It holds no table.")
    likenesses = []
    for row in sheet.rows:
        cells = list(filter(None, row))
        words = [cell for cell in cells if not is_number(cell)]
        points = score(words)
        names_a_column = points > 0
        has_only_names = names_a_column and words == cells
        likenesses.append(_Likeness(names_a_column, has_only_names, points, filled_width(row)))
        if has_only_names and points > 1 and len(words) > 2:
            break  # three or more words that name two roles are no title, so the search can end
    return likenesses.index(max(likenesses))


def below_header(sheet: Sheet, header: int, options: Options, of_trials: bool = False) -> Table:
    """The table under a header row. A unit below a name moves into the name, as in ``x (cm)``.

    In a table `of_trials` a row is a trial, so any column may be a label, and rows may be short.
    """
    names = sheet.rows[header]
    match names:
        case ["#" | "%", *rest] if sheet.separator == " ":  # as NumPy and MATLAB write a header
            names = rest
    first = header + 1
    for at, row in enumerate(sheet.rows[first:], start=first):
        if _is_subheader(row, sheet.rows[at:]):
            names = _with_units(names, row)
            first = at + 1
        elif any(row):
            break
    if _has_row_names(sheet, header, first):
        names = ["", *names]
    # A file from `wb.write` may have a last column with notes in JSON: its units and features, and
    # the columns that are text though they look like numbers (``notes.text``).
    notes = _notes(names, sheet.rows[first:])
    # Files that were pasted end to end repeat their header, and their notes.
    once = sheet.without_repeats(header, first)
    table = read_rows(once, first, names, options, notes.text, of_trials)
    if metadata.COLUMN in names and table.frame.pop(metadata.COLUMN).nunique() > 1:
        raise ValueError("It joins files whose units or features differ. Read them as a list.")
    table.notes = notes
    table.joined = once is not sheet
    return table


def under_names(sheet: Sheet, names: Row, options: Options) -> Table:
    """The table under the names that the user gave its columns, where "" skips a column.

    It starts at the first row that has some number, and only numbers or blanks under the axes.
    """
    axes = [i for i, name in enumerate(names) if split_unit(name).name in AXES]
    for first, row in enumerate(sheet.rows):
        unnamed = len(row) - len(names)
        if unnamed < 0 or not any(map(is_number, row)):
            continue
        if all(is_number(cell := row[i]) or cell in MISSING for i in axes):
            table = read_rows(sheet, first, names + [""] * unnamed, options)
            table.frame = table.frame[list(filter(None, names))]
            return table
    raise ValueError(f"It has no row of numbers with the {len(names)} columns that were named.")


def _is_subheader(row: Row, rows_below: Rows) -> bool:
    """Whether a row holds the names again, or units above numbers."""
    if any(map(is_number, row)):
        return False
    if any("y" in marker.axes for marker in find_markers(row)):
        return True
    return any(
        unit_in_cell(cell) is not None and is_number(below)
        for other in rows_below
        for cell, below in zip(row, other, strict=False)
    )


def _with_units(names: Row, subheader: Row) -> Row:
    """The names, where a time or an axis that states no unit gains the one in the subheader."""
    axes = axis_columns(names)
    names = list(names)
    for i, (name, cell) in enumerate(zip(names, subheader, strict=False)):
        unit = unit_in_cell(cell)
        if unit and (name in axes or role_of(name) == "time") and not split_unit(name).unit:
            names[i] = f"{name} ({unit})"
    return names


def _has_row_names(sheet: Sheet, header: int, first: int) -> bool:
    """Whether R wrote the table: each row starts with a quoted name that has no heading."""
    rows = list(filter(None, sheet.rows[first:]))
    return (
        sheet.data.startswith(b'"', sheet.starts[first])
        and set(map(len, rows)) == {len(sheet.rows[header]) + 1}
        and any(last for *_, last in rows)  # and not just a separator at the end of each line
    )


def _notes(names: Row, rows: Rows) -> metadata.Notes:
    """What `wb.write` noted in the first filled cell of its column of metadata, if anything."""
    cells = (dict(zip(names, row, strict=False)).get(metadata.COLUMN) for row in rows)
    return metadata.loads(next(filter(None, cells), ""))
