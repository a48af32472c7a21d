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
import pyarrow.parquet as pq
import xarray as xr

from workbench._support.files import PathLike, atomic, guard
from workbench.io.formats import netcdf
from workbench.io.recording import Attrs
from workbench.io.table import metadata
from workbench.io.table.values import typed
from workbench.trajectories.dataset import sample_trials, trial_labels, with_level_orders
from workbench.trajectories.frames import CHANNELS, tidy_columns
from workbench.trajectories.labels import TEXT_LABELS

_HEADINGS = {"time": "time_s", "time_s": "time_s_"}
_NOT_TEXT = ("boolean", "integer", "floating", "mixed-integer-float")  # as pandas calls them
_NEEDS_QUOTES = re.compile(r'[,;|"\t\r\n ]')  # whatever a reader might take for the separator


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
    table = _table(ds)
    for variable, values in ds.drop_dims("feature", errors="ignore").variables.items():
        if variable not in ("position", "space") and values.dims not in (("sample",), ("trial",)):
            raise ValueError(f'{path}: A table cannot hold "{variable}". Drop it, or write .nc.')
    notes = metadata.notes_on(with_level_orders(ds, trial_labels(ds)))
    with atomic(path) as scratch, scratch.open("wb") as file:
        if name.endswith(".parquet"):
            _write_parquet(table, notes, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile(fileobj=file, compresslevel=6, mode="wb", mtime=0) as packed:
                _write_csv(table, _csv_notes(notes, table, ds), packed)
        else:
            _write_csv(table, _csv_notes(notes, table, ds), file)


def _table(ds: xr.Dataset) -> pa.Table:
    """The tidy table, with each text held once."""
    trials = sample_trials(ds)
    columns = {}
    for name, values, is_label in tidy_columns(ds):
        if values.dtype.kind in "OU" and pd.api.types.infer_dtype(values) not in _NOT_TEXT:
            column = pa.array(pd.array(values, dtype="str")).cast(pa.string()).dictionary_encode()
        elif values.dtype == np.float32:  # whose shortest digits would read back as another double
            column = pa.array(values.astype(float), from_pandas=True)
        else:
            column = pa.array(values, from_pandas=True)
        columns[_HEADINGS.get(name, name)] = column.take(trials) if is_label else column
    return pa.table(columns)


def _write_parquet(table: pa.Table, notes: Attrs, file: Any) -> None:
    """Without Arrow's schema, other programs see text as text and not as categories."""
    with pq.ParquetWriter(file, table.schema, store_schema=False, write_page_checksum=True) as out:
        out.write_table(table)
        out.add_key_value_metadata({metadata.COLUMN: metadata.dumps(notes)})


def _text_columns(table: pa.Table) -> Attrs:
    """The columns of text, each with its ``indices`` into a ``dictionary`` of levels."""
    fields = (field for field in table.schema if pa.types.is_dictionary(field.type))
    return {field.name: table[field.name].chunk(0) for field in fields}


def _csv_notes(notes: Attrs, table: pa.Table, ds: xr.Dataset) -> Attrs:
    """The notes that CSV needs. Of the columns, it lists those that would be taken wrongly."""
    same_trial = np.diff(sample_trials(ds)) == 0
    like_labels = [
        name
        for name in notes.get("channels", [])
        if name not in CHANNELS and not np.diff(pd.factorize(ds[name].values)[0])[same_trial].any()
    ]
    like_numbers = [
        name
        for name, column in _text_columns(table).items()
        if name not in TEXT_LABELS
        and isinstance(typed(pa.chunked_array([column.dictionary])), np.ndarray)
    ]
    notes = {**notes, "channels": like_labels, "text": like_numbers}
    return {name: value for name, value in notes.items() if value}


def _write_csv(table: pa.Table, notes: Attrs, file: Any) -> None:
    """Arrow quotes all text or none, so it quotes only if some text needs it."""
    quoting = "none"
    for name, column in _text_columns(table).items():
        levels = list(map(guard, column.dictionary.to_pylist()))
        if any(map(_NEEDS_QUOTES.search, levels)):
            quoting = "needed"
        guarded = pa.DictionaryArray.from_arrays(column.indices, pa.array(levels, pa.string()))
        table = table.set_column(table.column_names.index(name), name, guarded)
    parts = [(table, quoting)]
    if notes:
        first_row = table[:1].append_column(metadata.COLUMN, [[metadata.dumps(notes)]])
        table = table.append_column(metadata.COLUMN, pa.nulls(table.num_rows))
        parts = [(first_row, "needed"), (table[1:], quoting)]
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(guard, table.column_names))
    file.write(header.getvalue().encode())
    for rows, style in parts:
        how = pyarrow.csv.WriteOptions(include_header=False, batch_size=65536, quoting_style=style)
        pyarrow.csv.write_csv(rows, file, how)
