"""Tables with a row for each trial and its samples as lists in cells."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench._support.arrays import Floats, Ints, offsets_of, owners
from workbench.io.table.values import MISSING, NUMBER
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import KEYS

_LIST = re.compile(rf"\[|,*(?:{NUMBER}[,; ]+){{3}}|,,")


def is_list(cell: object) -> bool:
    """Whether a cell holds a list."""
    return bool(_LIST.match(cell)) if isinstance(cell, str) else np.ndim(cell) == 1  # type: ignore[arg-type]


def holds_lists(column: pd.Series) -> bool:
    """Whether a column holds lists."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return any(map(is_list, column.cat.categories[:100]))
    return column.dtype == object and any(map(is_list, column.dropna().iloc[:100]))


def unpacked(frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each sample. Lists as long as those of ``x`` are channels; the rest are labels."""
    x, counts = _parse(frame["x"])
    if not len(x):
        raise ValueError("Every list of positions is empty.")
    frame, counts = _with_trials(frame[counts > 0]), counts[counts > 0]
    rows = owners(offsets_of(counts))
    columns = {}
    for name, column in frame.items():
        needed = name in (*AXES, "time")
        listed = name != "x" and (needed or holds_lists(column))
        values = _samples(column, counts, needed) if listed else x if name == "x" else None
        if values is None and column.dtype == object:
            column = column.map(str, na_action="ignore").astype("category")
        columns[name] = column.array.take(rows) if values is None else values
    return pd.DataFrame(columns, index=frame.index[rows], copy=False)


def _with_trials(frame: pd.DataFrame) -> pd.DataFrame:
    """Each row is a trial: unless a column names them apart, they are counted from 1."""
    keys = [name for name in KEYS if name in frame]
    if "trial" in keys and frame["trial"].notna().all() and not frame.duplicated(keys).any():
        return frame
    frame = frame.rename(columns={"trial": "trial_in_file"})
    person = frame["participant"] if "participant" in frame else np.zeros(len(frame))
    return frame.assign(trial=frame.groupby(person, dropna=False).cumcount() + 1)


def _samples(column: pd.Series, counts: Ints, needed: bool) -> Floats | None:
    try:
        values, lengths = _parse(column)
        if np.any(lengths != counts):
            row = int(np.argmax(lengths != counts))
            raise ValueError(
                f"Data row {column.index[row] + 1} lists {counts[row]} values of x, "
                f"but {lengths[row]} of {column.name}."
            )
    except ValueError:
        if needed:
            raise
        return None
    return values


def _parse(column: pd.Series) -> tuple[Floats, Ints]:
    """The numbers of all lists, end to end, and each list's length."""
    cells = [
        "" if np.ndim(cell) == 0 and pd.isna(cell) else str(np.asarray(cell).tolist())
        for cell in column
    ]
    for row, cell in zip(column.index, cells, strict=True):
        if cell.startswith("[") and not cell.endswith("]"):
            raise ValueError(f"The list of {column.name} in data row {row + 1} is cut short.")
    text = pa.array(["" if cell in MISSING else cell for cell in cells], pa.large_string())
    if any("np." in cell for cell in cells):  # NumPy 2 prints np.float64(0.5)
        text = pc.replace_substring_regex(text, r"np\.\w+\(|\)", "")
    text = pc.ascii_trim(text, "[] \t\r\n")
    text = pc.if_else(pc.equal(text, ""), None, text)
    mark = next((mark for mark in ";," if any(mark in cell for cell in cells)), None)
    pieces = pc.split_pattern(text, mark) if mark else pc.ascii_split_whitespace(text)
    items = pc.ascii_trim(pieces.flatten(), "'\" \t\r\n")
    items = pc.replace_substring(items, ",", ".") if mark == ";" else items
    try:
        values = pc.if_else(pc.is_in(items, pa.array(MISSING)), None, items).cast(pa.float64())
    except pa.ArrowInvalid as error:
        raise ValueError(f"The lists of {column.name} must hold numbers ({error}).") from None
    lengths = pc.list_value_length(pieces).fill_null(0).to_numpy().astype(np.int64)
    return values.to_numpy(zero_copy_only=False), lengths
