"""Plain tables in text, Excel or Parquet: finding the header, and reading what is below it."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.files import PathLike
from workbench.io.limits import naming, read_bytes
from workbench.io.table import excel, metadata, parquet
from workbench.io.table import values as cells
from workbench.io.table.column_names import find_markers, is_unit, role_of, split_unit
from workbench.io.table.text import Sheet, decode, text_sheet
from workbench.trajectories.labels import TEXT_LABELS

Score = Callable[[list[str]], int]  # how much a row looks like the header that is wanted

_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


@dataclass
class Table:
    """A table, the rows above its header, and what `wb.write` noted about it."""

    frame: pd.DataFrame
    preamble: list[list[str]] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    joined: bool = False  # its header came again, so it is several files end to end


def read_table(path: PathLike, score: Score = lambda row: 0) -> pd.DataFrame:
    """A CSV, TSV, Excel or Parquet table, with its columns as they are named.

    Of a workbook it reads the first sheet, or the one whose header has the best `score`.
    """
    with naming(path):
        if signature(Path(path)).startswith(parquet.SIGNATURE):
            frame = parquet.read(Path(path))[0]
        else:
            found = [(sheet, find_header(sheet, score)) for sheet in sheets(Path(path))]
            if not found:
                raise ValueError("The file is empty.")
            sheet, header = max(found, key=lambda pair: score(pair[0].rows[pair[1]]))
            frame = below_header(sheet, header, pad=True).frame
        blank = (frame.isna() | frame.isin(["-"])).all(axis=1)
        frame = frame[~blank].reset_index(drop=True).infer_objects()
        whole = [name for name, v in frame.select_dtypes(float).items() if _is_whole(v.to_numpy())]
        text = frame.select_dtypes("category").columns
        return frame.astype(dict.fromkeys(text, "str") | dict.fromkeys(whole, "int64"))


def _is_whole(values: np.ndarray) -> bool:
    return bool(np.all((values == np.rint(values)) & (np.abs(values) < 2**53)))


def signature(path: Path) -> bytes:
    """A file's first bytes, which tell the binary formats apart."""
    with path.open("rb") as file:
        return file.read(8)


def sheets(path: Path) -> Iterator[Sheet]:
    """A workbook's sheets, or the one that a text file is."""
    if signature(path).startswith(excel.SIGNATURES):
        yield from excel.sheets(path)
    else:
        yield text_sheet(decode(read_bytes(path)))


def find_header(sheet: Sheet, score: Score) -> int:
    """The best-scoring row without numbers; of equals, the first that is as full as any."""
    ranks = []
    for row in sheet.rows:
        words = [cell for cell in row if cell and not cells.is_number(cell)]
        wordy = len(words) == sum(map(bool, row))
        points = score(row) if words else 0
        ranks.append(
            (points > 0, wordy and points > 0, points, len(np.trim_zeros([*map(len, row)], "b")))
        )
        if wordy and points > 1 and len(words) > 2:
            break
    return ranks.index(max(ranks))


def below_header(sheet: Sheet, header: int, text: Collection[str] = (), pad: bool = False) -> Table:
    """The table under a header row. A row of units moves into the names, as ``x (cm)``."""
    names, first = list(sheet.rows[header]), header + 1
    if names[:1] in (["#"], ["%"]) and sheet.separator == " ":  # as NumPy and MATLAB write it
        del names[0]
    placed = {name for marker in find_markers(names) for name in marker.axes.values()}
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
    frame = body(whole, first, names, {*text, *notes.get("text", ())}, pad)
    if metadata.COLUMN in frame and frame.pop(metadata.COLUMN).nunique() > 1:
        raise ValueError("It joins files whose units or features differ. Read them as a list.")
    return Table(frame, sheet.rows[:header], notes, joined=whole is not sheet)


def body(
    sheet: Sheet, first: int, names: Sequence[str], text: Collection[str] = (), pad: bool = False
) -> pd.DataFrame:
    """The rows from `first` on, under these names. Text columns are categorical."""
    head = [row for row in sheet.rows[first:] if any(row)]
    if not head:
        raise ValueError("It has a header but no rows of data.")
    width = max(len(np.trim_zeros([*map(len, names)], "b")), min(len(head[0]), len(names)))
    if not any(head[0][width:]):
        width = max(width, len(head[0]))
    names = _unique([*names, *[""] * width][:width], head)
    exact = metadata.is_written(names)
    comma = not (exact and sheet.separator == ",") and cells.decimal_comma(
        (cell for row in head for cell in row[:50]), usual=sheet.separator == ";"
    )
    roles = names if exact else [_role(name) for name in names]
    worded = {i for i, name in enumerate(names) if name in text or roles[i] in TEXT_LABELS}
    careful = {i for i in range(width) if comma or not _measured(head[:20], i)}
    table = sheet.body(first, width, worded | careful, pad)
    columns = {}
    for i, name in enumerate(names):
        column = cells.typed(table.column(i), comma, text=i in worded)
        if isinstance(column, pd.Categorical) and not exact:
            column = cells.whole_names(column)
            cells.check_spelling(name, column)
        if name or not pd.isna(column).all():
            columns[name or f"column {i + 1}"] = column
    frame = pd.DataFrame(columns, copy=False)
    return frame if exact else _without_summary(frame)


def _role(name: str) -> str:
    return (role_of(name) or ("",))[0]


def _measured(head: list[list[str]], column: int) -> bool:
    """Whether a column starts with numbers that vary, which Arrow can parse unaided."""
    values = {row[column] for row in head if row[column:]}.difference(cells.MISSING)
    plain = all(re.fullmatch(cells.NUMBER, cell) and not cells.is_code(cell) for cell in values)
    return plain and (len(values) > 3 or any("." in cell for cell in values))


def _unique(names: list[str], head: list[list[str]]) -> list[str]:
    """Names that repeat gain their column's number, unless two columns differ on a role."""
    firsts: dict[str, int] = {}
    unique = []
    for i, name in enumerate(names):
        if name and (k := firsts.setdefault(name, i)) != i:
            differs = any(row[i] != row[k] for row in head if row[i:])
            if differs and (role_of(name) or find_markers([name])):
                raise ValueError(f'Two columns are called "{name}". Rename or remove one.')
            name = f"{name} ({i + 1})"
        unique.append(name)
    return unique


def _is_subheader(rows: list[list[str]], at: int) -> bool:
    """Whether a row holds the names again, or units above numbers."""
    row = rows[at]
    if any(map(cells.is_number, row)):
        return False
    below = [other for other in rows[at + 1 :] if len(other) >= len(row)]
    return any("y" in marker.axes for marker in find_markers(row)) or any(
        is_unit(cell) and any(cells.is_number(other[i]) for other in below)
        for i, cell in enumerate(row)
    )


def _has_row_names(sheet: Sheet, header: int, first: int) -> bool:
    """Whether R wrote the table: each row starts with a quoted name that has no heading."""
    rows = [row for row in sheet.rows[first:] if row]
    longer = all(len(row) == len(sheet.rows[header]) + 1 for row in rows)
    quoted = sheet.data.startswith(b'"', sheet.starts[first])
    return longer and quoted and any(row[-1] for row in rows)


def _without_summary(frame: pd.DataFrame) -> pd.DataFrame:
    """The table without a last row of totals."""
    first = frame[frame.columns[0]].array if not frame.empty else None
    if not isinstance(first, pd.Categorical):
        return frame
    last = first[-1]
    if pd.isna(last) or not _SUMMARY.fullmatch(last) or np.sum(first == last) > 1:
        return frame
    rest = frame.iloc[-1, 1:].dropna().astype(str)
    return frame.iloc[:-1] if all(map(cells.is_number, rest)) else frame
