"""Writing a dataset so that `wb.read` gives it back.

CSV and Parquet hold the *tidy table*, with a row for each sample, as Arrow arrays by column name.
What the table cannot hold, such as units and features, goes in the *notes* (`table.metadata`).
"""

import codecs
import csv
import gzip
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
from workbench.io.table import metadata
from workbench.io.table.metadata import Notes
from workbench.io.table.values import typed
from workbench.trajectories.dataset import sample_trials, trial_labels, with_level_orders
from workbench.trajectories.frames import CHANNELS, tidy_columns
from workbench.trajectories.labels import TEXT_LABELS

_Columns = dict[str, pa.Array]

_HEADINGS = {"time": "time_s", "time_s": "time_s_"}  # a label called time_s makes way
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
    columns = _columns(ds)
    for variable, values in ds.drop_dims("feature", errors="ignore").variables.items():
        if variable not in ("position", "space") and values.dims not in (("sample",), ("trial",)):
            raise ValueError(f'{path}: A table cannot hold "{variable}". Drop it, or write .nc.')
    notes = metadata.notes_on(with_level_orders(ds, trial_labels(ds)))
    with atomic(path) as scratch, scratch.open("wb") as file:
        if name.endswith(".parquet"):
            return _write_parquet(pa.table(columns), notes, file)
        _note_for_csv(notes, columns, ds)
        if name.endswith(".csv"):
            return _write_csv(columns, notes, file)
        with gzip.GzipFile(fileobj=file, compresslevel=6, mode="wb", mtime=0) as packed:
            _write_csv(columns, notes, packed)


def _columns(ds: xr.Dataset) -> _Columns:
    """The tidy table. Text is dictionary-encoded: ``indices`` into a ``dictionary`` of levels."""
    trials = sample_trials(ds)  # for each sample, the index of its trial
    columns = {}
    # A label has a value for each trial, and is repeated for that trial's samples.
    for name, values, is_label in tidy_columns(ds):
        if values.dtype == np.float32:  # whose shortest digits would read back as another double
            values = values.astype(float)
        if values.dtype.kind in "OU" and pd.api.types.infer_dtype(values) not in _NOT_TEXT:
            column = pa.array(pd.array(values, dtype="str")).cast("string").dictionary_encode()
        else:
            column = pa.array(values, from_pandas=True)
        columns[_HEADINGS.get(name, name)] = column.take(trials) if is_label else column
    return columns


def _write_parquet(table: pa.Table, notes: Notes, file: Any) -> None:
    """Write Parquet without Arrow's schema, so that other programs see text and not categories."""
    with pq.ParquetWriter(file, table.schema, store_schema=False, write_page_checksum=True) as out:
        out.write_table(table)
        out.add_key_value_metadata({metadata.COLUMN: metadata.dumps(notes)})


def _note_for_csv(notes: Notes, columns: _Columns, ds: xr.Dataset) -> None:
    """Make the notes list only what a reader of CSV would mistake, so that most files need none.

    A reader takes a column that is constant within each trial for a label, so such channels
    (columns with a value for each sample) are listed. It takes text such as "12" for a number, so
    such text is listed too. It knows by their names that `CHANNELS`, such as pressure, are
    channels, and that `TEXT_LABELS` (participant, trial and stimulus) are text.
    """
    same_trial = np.diff(sample_trials(ds)) == 0
    notes.channels = [
        name
        for name in notes.channels
        if name not in CHANNELS and not np.diff(pd.factorize(ds[name].values)[0])[same_trial].any()
    ]
    # `typed` is the reader's own test: it gives an array for numbers or truth values, and a
    # Categorical for text.
    notes.text = [
        name
        for name, column in columns.items()
        if name not in TEXT_LABELS
        and isinstance(column, pa.DictionaryArray)
        and isinstance(typed(pa.chunked_array([column.dictionary])), np.ndarray)
    ]


def _write_csv(columns: _Columns, notes: Notes, file: Any) -> None:
    """Write CSV in which no text is a spreadsheet's formula, with any notes in its first row.

    `guard` puts an apostrophe before text such as "=1+1". Arrow quotes all text or none, so it is
    told to quote only if some text needs it. The notes are JSON, which always does, so the first
    row is written apart from the rest.
    """
    quoting = "none"
    for name, column in columns.items():
        if isinstance(column, pa.DictionaryArray):
            levels = list(map(guard, column.dictionary.to_pylist()))
            if any(map(_NEEDS_QUOTES.search, levels)):
                quoting = "needed"
            guarded = pa.array(levels, "string")
            columns[name] = pa.DictionaryArray.from_arrays(column.indices, guarded)
    table = pa.table(columns)
    parts = [(table, quoting)]
    if notes.stated:
        first_row = table[:1].append_column(metadata.COLUMN, [[metadata.dumps(notes)]])
        table = table.append_column(metadata.COLUMN, pa.nulls(table.num_rows))
        parts = [(first_row, "needed"), (table[1:], quoting)]
    as_utf8 = codecs.getwriter("utf-8")(file)
    csv.writer(as_utf8, lineterminator="\n").writerow(map(guard, table.column_names))
    for rows, style in parts:
        how = pyarrow.csv.WriteOptions(include_header=False, batch_size=65536, quoting_style=style)
        pyarrow.csv.write_csv(rows, file, how)
