"""Reading the rows below a header, as columns of numbers or of text.

Arrow parses numbers fast, but a label such as 007 or 1.20 would lose its zeros. So `read_rows`
first sorts the columns into three kinds, by their names and the *head* (the first rows of data):

- *keys* name the trials (participant, trial, stimulus), and are always text;
- *measurements* vary from sample to sample, and Arrow parses them;
- all others may be *labels*, and reach `values.typed` as they were typed.

`numeric_columns` serves the formats that know their columns by number. Columns count from 0.

A `Sheet` is delimited text: ``rows`` has its first rows as lists of cells, and ``parse`` has Arrow
read all of them. A *role* is what a column's name suggests (`role_of`), such as "time", or what the
user chose it for (``options.roles``). `TEXT_LABELS` are the roles of the keys. `key` is something
else: a name without case or punctuation.

`values.typed` turns one of Arrow's columns into numbers or truth values if all its cells are such,
and otherwise into a Categorical. It takes the decimal mark that the file shows, and the one that
the user stated (``options.decimal``). `values.fractions` lists a column's decimal numbers as they
were typed, such as "1.20". `advice` words an option of `wb.read` for an error message.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from workbench.io.recording import Attrs, Options, Spellings, advice
from workbench.io.table import metadata, values
from workbench.io.table.column_names import axis_columns, find_markers, key, role_of
from workbench.io.table.text import Row, Rows, Sheet
from workbench.trajectories.labels import TEXT_LABELS

_SUMMARY = re.compile(r"(?i)(?:grand )?(?:(?P<total>totals?)|sum|mean|average):?")
# Three conventions tell a measurement from a label.
_FIRST_ROWS = 20  # of the head, that are looked at
_LABEL_CHANGES = 8  # that a label may have in those rows, beyond the changes of the keys
_FOUR_DECIMALS = re.compile(r"\d[.,]\d{4}")  # more than people give a label


@dataclass
class Table:
    """A table whose text columns are categorical, and what else its file showed."""

    frame: pd.DataFrame
    notes: metadata.Notes = field(default_factory=metadata.Notes)  # from `wb.write`
    joined: bool = False  # its header came again, so it is several files end to end
    fractions: Spellings = field(default_factory=dict)  # of its labels, as they were typed


def read_rows(
    sheet: Sheet,
    first: int,
    names: Row,
    options: Options,
    text_names: Collection[str] = (),
    of_trials: bool = False,
) -> Table:
    """The sheet's rows from `first` on, under these names. The columns `text_names` stay text.

    In a table `of_trials` a row is a trial, so any column may be a label, and rows may be short.
    """
    head = _head(sheet, first)
    names = _distinct(_fitted(names, head[0]), head)
    written = metadata.is_written(names)  # by `wb.write`: names are exact, and there are no typos
    # The decimal mark, "." or ","; or "" where no number can have a comma.
    mark = "" if written and sheet.separator == "," else values.decimal_mark(head, sheet.separator)
    # The user chooses a column by its name or by its number. `keys` has the columns' numbers.
    chosen = {key(str(choice)) for role, choice in options.roles.items() if role in TEXT_LABELS}
    keys = {
        i
        for i, name in enumerate(names)
        if name in text_names
        or (name if written else role_of(name)) in TEXT_LABELS
        or not chosen.isdisjoint({key(name), str(i)})
    }
    measured = _measurements(names, [] if of_trials else head, keys)
    as_typed = set(range(len(names)))  # the columns that Arrow must leave as text
    if "," not in (mark, options.decimal):  # Arrow knows no decimal commas
        as_typed -= {i for i, cells in measured.items() if _are_plain_numbers(cells)}
    parsed = sheet.parse(first, len(names), as_typed, allow_short=of_trials)

    columns = {}
    fractions = {}
    for i, (name, cells) in enumerate(zip(names, parsed.columns, strict=True)):
        column = values.typed(cells, mark, options.decimal, text=i in keys)
        # A label that has both 1.2 and 1.20 goes back to text. Its spellings are kept in any case,
        # since the other one may be in another file.
        if i not in measured and column.dtype.kind == "f":
            fractions[name] = spellings = values.fractions(cells)
            if values.would_merge(name, spellings):
                column = values.typed(cells, text=True)
        if isinstance(column, pd.Categorical) and not written:
            column = values.whole_names(column)  # "12.0" becomes "12"
            if not options.match_case:
                values.check_spelling(name, column)  # "Blind" beside "blind"
        if name or not pd.isna(column).all():
            columns[name or f"column {i + 1}"] = column
    frame = as_frame(columns, parsed.num_rows)
    if columns and not written and _ends_in_summary(columns):
        frame = frame.iloc[:-1]
    return Table(frame, fractions=fractions)


def numeric_columns(sheet: Sheet, first: int, names: dict, options: Options) -> pd.DataFrame:
    """Some columns of numbers, from row `first` on. `names` maps their numbers to their names.

    Rows may be of any length, as some programs write cells only up to the last marker seen.
    """
    head = _head(sheet, first)
    mark = values.decimal_mark(head, sheet.separator)
    width = max(max(names) + 1, *map(len, head))
    as_typed = names if "," in (mark, options.decimal) else ()
    parsed = sheet.parse(first, width, as_typed, allow_short=True, allow_long=True)
    columns = {name: values.typed(parsed[i], mark, options.decimal) for i, name in names.items()}
    return pd.DataFrame(columns).apply(values.numbers)


def as_frame(columns: Attrs, n_rows: int) -> pd.DataFrame:
    """A DataFrame of the columns. Its constructor would take as long as parsing a small file."""
    # A block is a column's values (for NumPy, as one row of a 2D array) and its place in the frame.
    blocks: Any = [
        (column[None] if isinstance(column, np.ndarray) else column, np.array([i]))
        for i, column in enumerate(columns.values())
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(n_rows), pd.Index([*columns], object))


def filled_width(row: Row) -> int:
    """The length of a row without its last, empty cells."""
    return max((number for number, cell in enumerate(row, start=1) if cell), default=0)


def _head(sheet: Sheet, first: int) -> Rows:
    """The sheet's rows that have been split into cells, from `first` on, without blank ones."""
    if head := list(filter(any, sheet.rows[first:])):
        return head
    raise ValueError("It has a header but no rows of data.")


def _fitted(names: Row, first_row: Row) -> Row:
    """The names, padded with "" or cut to the width of the first row of data.

    The header or the rows may end in spare separators. Only empty names are ever cut off.
    """
    width = len(first_row)
    if filled_width(first_row) > len(names):
        return names  # the row is too long, which parsing will report
    return [*names, *[""] * width][: max(width, filled_width(names))]


def _distinct(names: Row, head: Rows) -> Row:
    """The names, where one that repeats gains its column's number.

    Two columns that share a role's name must have the same values: which is meant is not known.
    """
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


def _measurements(names: Row, head: Rows, keys: set) -> dict:
    """The first cells of each column of measurements, by the column's number.

    A measurement has a role's name, or four decimals, or changes too often to be a label.
    """
    axes = axis_columns(names)
    rows = [row for row in head[:_FIRST_ROWS] if len(row) >= len(names)]
    trials = [tuple(row[i] for i in keys) for row in rows]  # for each row, whose it is
    # A label has one value in each trial, so as many distinct (trial, value) pairs as trials.
    # `_LABEL_CHANGES` more are allowed before a column counts as a measurement.
    most_values = len(set(trials)) + _LABEL_CHANGES
    return {
        i: cells
        for i, (name, *cells) in enumerate(zip(names, *rows, strict=False))
        if i not in keys
        and (
            name in axes
            or role_of(name) not in ("", "group")
            or len(set(zip(trials, cells, strict=True))) > most_values
            or any(map(_FOUR_DECIMALS.search, cells))
        )
    }


def _are_plain_numbers(cells: Row) -> bool:
    """Whether there are numbers in these cells, and Arrow can parse all of them unaided."""
    present = set(cells).difference(values.MISSING)
    return any(present) and all(map(values.PLAIN_NUMBER.fullmatch, present))


def _ends_in_summary(columns: Attrs) -> bool:
    """Whether the last row starts with a word such as "Total", and goes on only with numbers."""
    (name, first), *others = columns.items()
    last = str(first[-1])
    word = _SUMMARY.fullmatch(last)
    if not word or np.sum(first == last) > 1:
        return False
    if role_of(name) == "kind" and not word["total"]:  # a feature may be called "mean"
        return False
    last_cells = [column[-1] for _, column in others]
    return all(pd.isna(cell) or values.is_number(str(cell)) for cell in last_cells)
