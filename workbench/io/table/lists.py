"""Tables with a row for each trial and its samples as lists in cells, as mouse trackers write them.

A cell may be text such as ``[1, 2, 3]``, ``1 2 3`` or ``1,5; 2,5``, or an array from Parquet.
`samples` calls `unpacked` once the columns have their roles' names (x, y, time, ...).
"""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench._support.arrays import Floats, Ints
from workbench.io.table.values import MISSING, is_list
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import KEYS


def holds_lists(column: pd.Series) -> bool:
    """Whether a column holds lists, to judge by its first hundred values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return any(map(is_list, column.cat.categories[:100]))
    return column.dtype == object and any(map(is_list, column.dropna().head(100)))


def unpacked(frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each sample. Lists as long as those of ``x`` are channels; the rest are labels."""
    x, counts = _parse(frame["x"])
    if not x.size:
        raise ValueError("Every list of positions is empty.")
    has_samples = counts > 0
    frame = _with_trials(frame[has_samples])
    counts = counts[has_samples]
    rows = np.repeat(np.arange(len(frame)), counts)  # for each sample, the row that it came from

    def per_sample(name: str, column: pd.Series) -> object:
        """A column with a value for each sample: its lists end to end, or its label repeated."""
        if name == "x":
            return x
        if name in (*AXES, "time"):
            return _as_long_as(column, counts)
        if holds_lists(column):
            with suppress(ValueError):  # such as a list of the keys that were pressed
                return _as_long_as(column, counts)
        if column.dtype == object:
            column = column.map(str, na_action="ignore").astype("category")
        return column.array.take(rows)

    columns = {name: per_sample(name, column) for name, column in frame.items()}
    return pd.DataFrame(columns, index=frame.index[rows], copy=False)


def _with_trials(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with a ``trial`` for each row: the file's if all differ, or else 1, 2, 3, ..."""
    keys = frame.filter(KEYS)  # the columns "participant" and "trial", where it has them
    if "trial" in keys and not keys.trial.hasnans and not keys.duplicated().any():
        return frame
    person = frame.get("participant", np.zeros(len(frame)))
    numbers = frame.groupby(person, dropna=False).cumcount() + 1
    return frame.rename(columns={"trial": "trial_in_file"}).assign(trial=numbers)


def _as_long_as(column: pd.Series, counts: Ints) -> Floats:
    """The numbers of a column's lists, which must be as long as those of x."""
    values, lengths = _parse(column)
    differs = lengths != counts
    if differs.any():
        row = differs.argmax()
        raise ValueError(
            f"Data row {column.index[row] + 1} lists {counts[row]} values of x, "
            f"but {lengths[row]} of {column.name}."
        )
    return values


def _parse(column: pd.Series) -> tuple[Floats, Ints]:
    """The numbers of all lists, end to end, and each list's length."""
    cells = []
    for row, value in column.items():
        cell = str(np.asarray(value).tolist())  # Parquet has arrays where CSV has text
        if cell.startswith("[") and not cell.endswith("]"):
            raise ValueError(f"The list of {column.name} in data row {row + 1} is cut short.")
        cells.append("" if cell in MISSING else cell)
    text = pa.array(cells, "large_string")
    everything = "".join(cells)
    if "np." in everything:  # NumPy 2 prints np.float64(0.5)
        text = pc.replace_substring_regex(text, r"np\.\w+\(|\)", "")
    text = pc.ascii_trim(text, "[] \t\r\n")
    text = pc.if_else(pc.equal(text, ""), None, text)  # else an empty list would have one item
    if ";" in everything:  # so that commas can be decimal
        lists = pc.split_pattern(pc.replace_substring(text, ",", "."), ";")
    elif "," in everything:
        lists = pc.split_pattern(text, ",")
    else:
        lists = pc.ascii_split_whitespace(text)
    items = pc.ascii_trim(lists.flatten(), "'\" \t\r\n")
    try:
        values = pc.if_else(pc.is_in(items, pa.array(MISSING)), None, items).cast("float64")
    except pa.ArrowInvalid as error:
        raise ValueError(f"The lists of {column.name} must hold numbers ({error}).") from None
    return np.asarray(values), np.diff(lists.offsets)
