"""From a sheet to a table: which row is the header, what the columns are called, and their values.

A sheet may look like this, where only the header and the samples are always there::

    Study of March          a title
    time, x,  y             the header
    s,    cm, cm            subheaders: units, or the names again
    0.0,  1,  2             the samples
    Total, 1, 2             a summary

`find_header` finds the header. `below_header` then reads the table under the file's names, or
`under_names` under the user's. `numeric_columns` serves formats that know their columns by number.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from workbench.io.recording import Attrs, Options, Spellings, advice
from workbench.io.table import metadata, values
from workbench.io.table.column_names import (
    axis_columns,
    find_markers,
    key,
    role_of,
    split_unit,
    unit_in_cell,
)
from workbench.io.table.text import Row, Rows, Sheet
from workbench.io.table.values import is_number
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import TEXT_LABELS

Score = Callable[[Row], int]  # how many of the wanted columns the words of a row name

_SUMMARY = re.compile(r"(?i)(?:grand )?(?:(totals?)|sum|mean|average):?")
_FOUR_DECIMALS = re.compile(r"\d[.,]\d{4}")  # more than people give a label
_FIRST_ROWS = 20  # tell measurements from labels
_LABEL_CHANGES = 8  # that a label may have among those, where no column tells the trials apart


@dataclass
class Table:
    """A table whose text columns are categorical, and what `wb.write` noted about it."""

    frame: pd.DataFrame
    notes: Attrs = field(default_factory=dict)
    joined: bool = False  # its header came again, so it is several files end to end
    fractions: Spellings = field(default_factory=dict)


class _Likeness(NamedTuple):
    """How much a row is like a header. Each field only breaks ties of those before it."""

    names_a_column: bool
    has_only_names: bool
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
        points = score(words) if words else 0
        has_only_names = points > 0 and words == cells
        likenesses.append(_Likeness(points > 0, has_only_names, points, _filled_width(row)))
        if has_only_names and points > 1 and len(words) > 2:
            break  # no title names two roles among three columns
    return likenesses.index(max(likenesses))


def below_header(sheet: Sheet, header: int, options: Options, of_trials: bool = False) -> Table:
    """The table under a header row. Units below a name move into it, as in ``x (cm)``.

    In a table `of_trials` a row is a trial, so any column may be a label, and rows may be short.
    """
    names = list(sheet.rows[header])
    if sheet.separator == " " and names[:1] in (["#"], ["%"]):  # as NumPy and MATLAB write it
        del names[0]
    first = header + 1
    for at, row in enumerate(sheet.rows[first:], start=first):
        if _is_subheader(row, sheet.rows[at:]):
            names = _with_units(names, row)
            first = at + 1
        elif any(row):
            break
    if _has_row_names(sheet, header, first):
        names.insert(0, "")
    notes = _notes(names, sheet.rows[first:])
    once = sheet.without_repeats(header, first)
    table = _read_rows(once, first, names, options, notes.get("text", ()), of_trials)
    if metadata.COLUMN in names and table.frame.pop(metadata.COLUMN).nunique() > 1:
        raise ValueError("It joins files whose units or features differ. Read them as a list.")
    table.notes = notes
    table.joined = once is not sheet
    return table


def under_names(sheet: Sheet, names: Row, options: Options) -> Table:
    """The table that starts at the first row with numbers, or blanks, under the named axes."""
    for first, row in enumerate(sheet.rows):
        unnamed = len(row) - len(names)
        position = [
            cell for name, cell in zip(names, row, strict=False) if split_unit(name)[0] in AXES
        ]
        is_sample = all(is_number(cell) or cell in values.MISSING for cell in position)
        if unnamed >= 0 and is_sample and any(map(is_number, row)):
            table = _read_rows(sheet, first, names + [""] * unnamed, options)
            table.frame = table.frame[list(filter(None, names))]
            return table
    raise ValueError(f"It has no row of numbers with the {len(names)} columns that were named.")


def numeric_columns(sheet: Sheet, first: int, names: dict, options: Options) -> pd.DataFrame:
    """The columns whose numbers are the keys of `names`, from row `first` on.

    Rows may be of any length, as some programs write cells only up to the last marker seen.
    """
    head = _rows_of_data(sheet, first)
    mark = values.decimal_mark(head, sheet.separator)
    width = max(max(names) + 1, *map(len, head))
    as_text = names if "," in (mark, options.decimal) else ()
    parsed = sheet.parse(first, width, as_text, allow_short=True, allow_long=True)
    columns = {name: values.typed(parsed[i], mark, options.decimal) for i, name in names.items()}
    return pd.DataFrame(columns).apply(values.numbers)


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
    """The names of the time and the position with the units below them, unless they have one."""
    axes = axis_columns(names)
    names = list(names)
    for i, (name, cell) in enumerate(zip(names, subheader, strict=False)):
        unit = unit_in_cell(cell)
        if unit and (name in axes or role_of(name) == "time") and not split_unit(name)[1]:
            names[i] = f"{name} ({unit})"
    return names


def _has_row_names(sheet: Sheet, header: int, first: int) -> bool:
    """Whether R wrote the table: each row starts with a quoted name that has no heading."""
    rows = list(filter(None, sheet.rows[first:]))
    return (
        sheet.data.startswith(b'"', sheet.starts[first])
        and set(map(len, rows)) == {len(sheet.rows[header]) + 1}
        and any(row[-1] for row in rows)  # and not just a separator at the end of each line
    )


def _notes(names: Row, rows: Rows) -> Attrs:
    """What `wb.write` noted in the first cell of its last column."""
    if metadata.COLUMN not in names:
        return {}
    cells = (dict(zip(names, row, strict=False)).get(metadata.COLUMN) for row in rows)
    return metadata.loads(next(filter(None, cells), ""))


def _rows_of_data(sheet: Sheet, first: int) -> Rows:
    """Those of the sheet's first rows that hold data."""
    if head := list(filter(any, sheet.rows[first:])):
        return head
    raise ValueError("It has a header but no rows of data.")


def _read_rows(
    sheet: Sheet,
    first: int,
    names: Row,
    options: Options,
    text_names: Collection[str] = (),
    of_trials: bool = False,
) -> Table:
    """The rows from `first` on, under these names.

    Arrow parses the measurements, which is fast. The other columns reach `values.typed` as they
    were typed, because a label such as 007 or 1.20 would lose its zeros.
    """
    head = _rows_of_data(sheet, first)
    names = _distinct(_fitted(names, head[0]), head)
    written = metadata.is_written(names)  # then names are exact, and nothing was typed by hand
    plain = written and sheet.separator == ","
    mark = "" if plain else values.decimal_mark(head, sheet.separator)
    chosen = {key(str(options.roles[role])) for role in TEXT_LABELS if role in options.roles}
    always_text = {
        i
        for i, name in enumerate(names)
        if name in text_names
        or (name if written else role_of(name)) in TEXT_LABELS
        or not chosen.isdisjoint({key(name), str(i)})
    }
    measured = _measurements(names, [] if of_trials else head, always_text)
    as_text = set(range(len(names)))
    if not of_trials and "," not in (mark, options.decimal):
        as_text -= {i for i in measured if _starts_with_numbers(head, i)}
    parsed = sheet.parse(first, len(names), as_text, allow_short=of_trials)

    columns = {}
    fractions = {}
    for i, (name, cells) in enumerate(zip(names, parsed.columns, strict=True)):
        column = values.typed(cells, mark, options.decimal, text=i in always_text)
        if i not in measured and column.dtype.kind == "f":
            fractions[name] = spellings = values.fractions(cells)
            if values.would_merge(name, spellings):
                column = values.typed(cells, text=True)
        if isinstance(column, pd.Categorical) and not written:
            column = values.whole_names(column)
            if not options.match_case:
                values.check_spelling(name, column)
        if name or not pd.isna(column).all():
            columns[name or f"column {i + 1}"] = column
    frame = as_frame(columns)
    if columns and not written and _ends_in_summary(columns):
        frame = frame.iloc[:-1]
    return Table(frame, fractions=fractions)


def _fitted(names: Row, first_row: Row) -> Row:
    """A name for each cell of the first row, where either may end in more empty cells."""
    width = len(first_row)
    if _filled_width(first_row) > len(names):
        return names  # the row is too long, which parsing will report
    return [*names, *[""] * width][: max(width, _filled_width(names))]


def _filled_width(row: Row) -> int:
    """The length of a row without its last, empty cells."""
    return max((number for number, cell in enumerate(row, start=1) if cell), default=0)


def _distinct(names: Row, head: Rows) -> Row:
    """Names that repeat gain their column's number, unless two columns differ on a role."""
    first_columns: dict[str, int] = {}
    distinct = []
    for i, name in enumerate(names):
        first = first_columns.setdefault(name, i)
        if name and first != i:
            has_role = role_of(name) or find_markers([name])
            if has_role and any(row[i] != row[first] for row in head if row[i:]):
                way = advice(columns=["time_s", "x", "y"])
                raise ValueError(
                    f'Two columns are called "{name}". Name the columns in order, as in {way}.'
                )
            name = f"{name} ({i + 1})"
        distinct.append(name)
    return distinct


def _measurements(names: Row, head: Rows, keys: set) -> set:
    """The numbers of the columns that are no labels: by their names, decimals or changes.

    `keys` are the columns that name trials, within each of which a label has one value.
    """
    axes = axis_columns(names)
    rows = [row for row in head[:_FIRST_ROWS] if len(row) >= len(names)]
    trials = [tuple(row[i] for i in keys) for row in rows]
    most_values = len(set(trials)) + _LABEL_CHANGES

    def is_measurement(i: int, name: str) -> bool:
        if name in axes or role_of(name) not in ("", "group"):
            return True
        cells = [row[i] for row in rows]
        varies = len(set(zip(trials, cells, strict=True))) > most_values
        return varies or any(map(_FOUR_DECIMALS.search, cells))

    return {i for i, name in enumerate(names) if i not in keys and is_measurement(i, name)}


def _starts_with_numbers(head: Rows, column: int) -> bool:
    """Whether a column starts with numbers that Arrow can parse unaided."""
    cells = {row[column] for row in head[:_FIRST_ROWS] if row[column:]}.difference(values.MISSING)
    return any(cells) and all(map(values.PLAIN_NUMBER.fullmatch, cells))


def as_frame(columns: Attrs) -> pd.DataFrame:
    """A DataFrame of the columns. Its constructor would take as long as parsing a small file."""
    blocks: Any = [
        (column[None] if isinstance(column, np.ndarray) else column, np.array([i]))
        for i, column in enumerate(columns.values())
    ]
    rows = pd.RangeIndex(max(map(len, columns.values()), default=0))
    return create_dataframe_from_blocks(blocks, rows, pd.Index(list(columns), object))


def _ends_in_summary(columns: Attrs) -> bool:
    """Whether the last row starts with a word such as "Total", and goes on only with numbers."""
    name, *_ = columns
    first, *others = columns.values()
    word = _SUMMARY.fullmatch(str(first[-1]))
    if not word or np.sum(first == word[0]) > 1:
        return False
    if role_of(name) == "kind" and not word[1]:  # a feature may be called "mean"
        return False
    last_cells = [column[-1] for column in others]
    return all(pd.isna(cell) or is_number(str(cell)) for cell in last_cells)
