"""Writing a dataset so that `wb.read` gives it back."""

import csv
import gzip
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xarray as xr

from workbench._support.files import PathLike, atomic, guard
from workbench.io.formats import netcdf
from workbench.io.table import metadata, parquet
from workbench.io.table import values as cells
from workbench.trajectories.dataset import sample_trials
from workbench.trajectories.frames import CHANNELS, tidy_columns
from workbench.trajectories.labels import TEXT_LABELS


def write(ds: xr.Dataset, path: PathLike) -> None:
    """Write a dataset as ``.csv``, ``.csv.gz``, ``.parquet`` or ``.nc``; all read back the same.

    The tables are `wb.to_frame`'s, with the header ``time_s``. Units, features and history go in
    Parquet's metadata, and in CSV in the first cell of a last column, ``workbench_metadata``.

    Example:
        >>> wb.write(study, "study.parquet")
    """
    name = Path(path).name.lower()
    if name.endswith(".nc"):
        return netcdf.write_dataset(ds, path)
    if not name.endswith((".csv", ".csv.gz", ".parquet")):
        raise ValueError(f"{path}: The name must end in .csv, .csv.gz, .parquet or .nc.")
    if lost := [str(n) for n, v in ds.variables.items() if not _fits_table(str(n), v.dims)]:
        raise ValueError(f'{path}: A table cannot hold "{lost[0]}". Drop it, or write .nc.')
    table, notes = _table(ds), metadata.notes_on(ds)
    with atomic(path) as scratch:
        if name.endswith(".parquet"):
            parquet.write(table, notes, scratch)
        else:
            with (
                gzip.GzipFile(scratch, "wb", 6, mtime=0)
                if name.endswith(".gz")
                else scratch.open("wb") as file
            ):
                _write_csv(table, _needed(notes, table, ds), file)


def _fits_table(name: str, dims: tuple[Any, ...]) -> bool:
    own = name in ("position", "space") or name.startswith("feature_")
    return own or dims in (("sample",), ("trial",))


def _table(ds: xr.Dataset) -> pa.Table:
    """The tidy table, with each text held once."""
    trial, columns = sample_trials(ds), {}
    for name, values, is_label in tidy_columns(ds):
        column = _arrow(values)
        heading = {"time": "time_s", "time_s": "time_s_"}.get(name, name)
        columns[heading] = column.take(trial) if is_label else column
    return pa.table(columns)


def _arrow(values: np.ndarray) -> pa.Array:
    if values.dtype.kind in "OU":
        kind = pd.api.types.infer_dtype(values)
        if kind not in ("boolean", "integer", "floating", "mixed-integer-float"):
            text = pa.array(pd.array(values, dtype="str")).cast(pa.string())
            return text.dictionary_encode()
    return pa.array(
        values.astype(float) if values.dtype == np.float32 else values, from_pandas=True
    )


def _needed(notes: dict[str, Any], table: pa.Table, ds: xr.Dataset) -> dict[str, Any]:
    """The notes that CSV needs: beyond the dataset's own, which columns are not what they seem."""
    within = np.ones(table.num_rows, dtype=bool)
    within[ds.first_sample.values] = False
    constant = [
        name
        for name in notes.get("channels", [])
        if name not in CHANNELS and not np.diff(pd.factorize(ds[name].values)[0])[within[1:]].any()
    ]
    text = [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_dictionary(column.type) and name not in TEXT_LABELS
        if not isinstance(
            cells.typed(pa.chunked_array([column.chunk(0).dictionary])), pd.Categorical
        )
    ]
    return {name: v for name, v in (notes | {"channels": constant, "text": text}).items() if v}


def _write_csv(table: pa.Table, notes: dict[str, Any], file: Any) -> None:
    quoted = False
    for i, name in enumerate(table.column_names):
        if pa.types.is_dictionary(table.field(i).type):
            column = table.column(i).chunk(0)
            levels = [guard(level) for level in column.dictionary.to_pylist()]
            quoted = quoted or any(re.search(r'[,;|"\t\r\n ]', level) for level in levels)
            safe = pa.DictionaryArray.from_arrays(column.indices, pa.array(levels, pa.string()))
            table = table.set_column(i, name, safe)
    header = io.StringIO()
    names = [*map(guard, table.column_names), *([metadata.COLUMN] if notes else [])]
    csv.writer(header, lineterminator="\n").writerow(names)
    file.write(header.getvalue().encode())
    if notes:
        first = table.slice(0, 1).append_column(metadata.COLUMN, [[metadata.dumps(notes)]])
        _write_rows(first, file, quoted=True)
        table = table.append_column(metadata.COLUMN, pa.nulls(len(table), pa.string())).slice(1)
    _write_rows(table, file, quoted)


def _write_rows(table: pa.Table, file: Any, quoted: bool) -> None:
    style = "needed" if quoted else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=65536, quoting_style=style)
    pyarrow.csv.write_csv(table, file, options)
