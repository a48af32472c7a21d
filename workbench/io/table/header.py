"""Finding a sheet's header, and reading the table below it."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from workbench.io.recording import ColumnChoice, Options, advice
from workbench.io.table import metadata, values
from workbench.io.table.column_names import find_markers, is_unit, key, role_of, split_unit
from workbench.io.table.text import Sheet
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import TEXT_LABELS

Score = Callable[[list[str]], int]  # how much a row looks like the header that is wanted

_SUMMARY = re.compile(r"(?i)(?:grand )?(?:(totals?)|sum|mean|average):?")
_PRECISE = re.compile(r"\d[.,]\d{4}")
_LABEL_CHANGES = 8  # among the first rows, where the keys do not yet tell the trials apart


@dataclass
class Table:
    """A table, and what `wb.write` noted about it."""

    frame: pd.DataFrame
    notes: dict[str, Any] = field(default_factory=dict)
    joined: bool = False  # its header came again, so it is several files end to end
    fractions: dict[str, list[str]] = field(default_factory=dict)  # of each label, as typed


def find_header(sheet: Sheet, score: Score) -> int:
    """The best-scoring row without numbers; of equals, the first that is as full as any."""
    ranks = []
    for row in sheet.rows:
        words = [cell for cell in row if cell and not values.is_number(cell)]
        wordy = len(words) == sum(map(bool, row))
        points = score(row) if words else 0
        ranks.append((points > 0, wordy and points > 0, points, _filled(row)))
        if wordy and points > 1 and len(words) > 2:
            break
    if not ranks:
        raise ValueError("It holds no table.")
    return ranks.index(max(ranks))


def below_header(sheet: Sheet, header: int, options: Options, of_trials: bool = False) -> Table:
    """The table under a header row. A row of units moves into the names, as ``x (cm)``.

    In a table `of_trials`, any column may be a label, and rows may be short.
    """
    names, first = list(sheet.rows[header]), header + 1
    if names[:1] in (["#"], ["%"]) and sheet.separator == " ":  # as NumPy and MATLAB write it
        del names[0]
    placed = _axes(names)
    while first < len(sheet.rows) and _is_subheader(sheet.rows, first):
        for i, unit in enumerate(sheet.rows[first][: len(names)]):
            measured = _role(names[i]) == "time" or names[i] in placed
            if is_unit(unit) and measured and not split_unit(names[i])[1] and unit.strip("()[] "):
                names[i] = f"{names[i]} ({unit.strip('()[] ')})"
        first += 1
    if _has_row_names(sheet, header, first):
        names.insert(0, "")
    notes = {}
    if metadata.COLUMN in names:
        at = names.index(metadata.COLUMN)
        notes = metadata.loads(next((r[at] for r in sheet.rows[first:] if any(r[at:][:1])), ""))
    whole = sheet.without_repeats(header, first)
    table = body(whole, first, names, options, notes.get("text", ()), of_trials)
    if metadata.COLUMN in table.frame and table.frame.pop(metadata.COLUMN).nunique() > 1:
        raise ValueError("It joins files whose units or features differ. Read them as a list.")
    table.notes, table.joined = notes, whole is not sheet
    return table


def under_names(sheet: Sheet, names: list[str], options: Options) -> Table:
    """The table that starts at the first row of numbers that is wide enough for these names."""
    needed = [i for i, name in enumerate(names) if split_unit(name)[0] in AXES]
    for first, row in enumerate(sheet.rows):
        numeric = all(
            values.is_number(row[i]) or row[i] in values.MISSING for i in needed if row[i:]
        )
        if len(row) >= len(names) and numeric and any(map(values.is_number, row)):
            table = body(sheet, first, [*names, *[""] * (len(row) - len(names))], options)
            table.frame = table.frame[[name for name in names if name]]
            return table
    raise ValueError(f"It has no row of numbers with the {len(names)} columns that were named.")


def body(
    sheet: Sheet,
    first: int,
    names: Sequence[str],
    options: Options,
    text: Collection[str] = (),
    of_trials: bool = False,
    pad: bool = False,
) -> Table:
    """The rows from `first` on, under these names. Text columns are categorical."""
    head = [row for row in sheet.rows[first:] if any(row)]
    if not head:
        raise ValueError("It has a header but no rows of data.")
    width = max(_filled(names), min(len(head[0]), len(names)))
    if not any(head[0][width:]):
        width = max(width, len(head[0]))
    names = _unique([*names, *[""] * width][:width], head)
    exact = metadata.is_written(names)
    mark = "" if exact and sheet.separator == "," else _mark(head, sheet.separator)
    chosen = [options.roles.get(role) for role in TEXT_LABELS]
    text = {*text, *(n for i, n in enumerate(names) if any(_is(c, i, n) for c in chosen))}
    roles = names if exact else [_role(name) for name in names]
    worded = {i for i, name in enumerate(names) if name in text or roles[i] in TEXT_LABELS}
    measured = _measured(names, [] if of_trials else head[:20], worded)
    careful = of_trials or "," in (mark, options.decimal)
    unparsed = {i for i in range(width) if careful or i not in measured or not _plain(head, i)}
    parsed = sheet.body(first, width, unparsed, pad or of_trials)
    columns, fractions = {}, {}
    for i, name in enumerate(names):
        column = values.typed(parsed.column(i), mark, options.decimal, text=i in worded)
        if i not in measured and column.dtype.kind == "f":
            fractions[name] = values.fractions(parsed.column(i))
            if values.would_merge(name, fractions[name]):
                column = values.typed(parsed.column(i), text=True)
        if isinstance(column, pd.Categorical) and not exact:
            column = values.whole_names(column)
            if not options.match_case:
                values.check_spelling(name, column)
        if name or not pd.isna(column).all():
            columns[name or f"column {i + 1}"] = column
    frame = _frame(columns, len(parsed))
    summed = not exact and _ends_in_summary(columns)
    return Table(frame.iloc[:-1] if summed else frame, fractions=fractions)


def _frame(columns: dict[str, Any], n_rows: int) -> pd.DataFrame:
    """A DataFrame of the columns. Its constructor would take as long as parsing a small file."""
    blocks = [
        (column[None] if isinstance(column, np.ndarray) else column, np.array([i]))
        for i, column in enumerate(columns.values())
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(n_rows), pd.Index([*columns], object))


def _filled(row: Sequence[str]) -> int:
    """The length of a row without its last, empty cells."""
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell), 0)


def _mark(head: list[list[str]], separator: str) -> str:
    cells = [cell for row in head for cell in row[:50]]
    return values.decimal_mark(cells, usual="," if separator == ";" else ".")


def _role(name: str) -> str:
    return (role_of(name) or ("",))[0]


def _axes(names: list[str]) -> set[str]:
    return {name for marker in find_markers(names) for name in marker.axes.values()}


def _is(choice: ColumnChoice, column: int, name: str) -> bool:
    """Whether the user's choice for a role is this column."""
    return key(choice) == key(name) if isinstance(choice, str) else choice == column


def _measured(names: list[str], head: list[list[str]], keys: set[int]) -> set[int]:
    """The columns that are no labels: by their names, their decimals or their changes."""
    axes, rows = _axes(names), [row for row in head if len(row) >= len(names)]
    trials = [tuple(row[i] for i in keys) for row in rows]

    def is_measured(i: int, name: str) -> bool:
        if name in axes or _role(name) not in ("", "group"):
            return True
        cells = {(trial, row[i]) for trial, row in zip(trials, rows, strict=True)}
        precise = any(_PRECISE.search(cell) for _, cell in cells)
        return precise or len(cells) > len(set(trials)) + _LABEL_CHANGES

    return {i for i, name in enumerate(names) if i not in keys and is_measured(i, name)}


def _plain(head: list[list[str]], column: int) -> bool:
    """Whether a column starts with numbers that Arrow can parse unaided."""
    cells = {row[column] for row in head[:20] if row[column:]}.difference(values.MISSING)
    return bool(cells) and all(map(values.PLAIN_NUMBER.fullmatch, cells))


def _unique(names: list[str], head: list[list[str]]) -> list[str]:
    """Names that repeat gain their column's number, unless two columns differ on a role."""
    firsts: dict[str, int] = {}
    unique = []
    for i, name in enumerate(names):
        if name and (k := firsts.setdefault(name, i)) != i:
            differs = any(row[i] != row[k] for row in head if row[i:])
            if differs and (role_of(name) or find_markers([name])):
                way = advice(columns=["time_s", "x", "y"])
                raise ValueError(
                    f'Two columns are called "{name}". Name the columns in order, as in {way}.'
                )
            name = f"{name} ({i + 1})"
        unique.append(name)
    return unique


def _is_subheader(rows: list[list[str]], at: int) -> bool:
    """Whether a row holds the names again, or units above numbers."""
    row = rows[at]
    if not any(row):
        return at + 1 < len(rows) and _is_subheader(rows, at + 1)
    if any(map(values.is_number, row)):
        return False
    below = [other for other in rows[at + 1 :] if len(other) >= len(row)]
    return any("y" in marker.axes for marker in find_markers(row)) or any(
        is_unit(cell) and any(values.is_number(other[i]) for other in below)
        for i, cell in enumerate(row)
    )


def _has_row_names(sheet: Sheet, header: int, first: int) -> bool:
    """Whether R wrote the table: each row starts with a quoted name that has no heading."""
    rows = [row for row in sheet.rows[first:] if row]
    longer = all(len(row) == len(sheet.rows[header]) + 1 for row in rows)
    quoted = sheet.data.startswith(b'"', sheet.starts[first])
    return longer and quoted and any(row[-1] for row in rows)


def _ends_in_summary(columns: dict[str, Any]) -> bool:
    """Whether the last row holds totals or means."""
    name, first = next(iter(columns.items()), ("", None))
    summary = isinstance(first, pd.Categorical) and _SUMMARY.fullmatch(str(first[-1]))
    if not summary or np.sum(first == summary[0]) > 1:
        return False
    if _role(name) == "kind" and not summary[1]:  # a feature may be called "mean"
        return False
    rest = [column[-1] for column in columns.values() if column is not first]
    return all(pd.isna(cell) or values.is_number(str(cell)) for cell in rest)
