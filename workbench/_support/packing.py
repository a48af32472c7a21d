"""Several datasets, tables, arrays and settings in one flat Dataset, and out of it again.

Each result's ``to_dataset`` calls `pack` with its named *parts*, and `wb.save` writes the outcome.
Every array becomes a numbered variable (``v0``, ``v1``, ...), so users' names need not be legal
netCDF names. The attribute ``contents`` has, in JSON, an *entry* for each part, which says what
kind of part it is and which variables hold it. Stored files depend on the keys of that JSON.
"""

import datetime
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

Entry = dict[str, Any]  # what the JSON says of one part
Variables = dict[str, tuple[list[str], np.ndarray]]  # by name, each array with its dimensions

_TAGGED = {"$time": pd.Timestamp, "$date": datetime.date.fromisoformat, "$duration": pd.Timedelta}


def pack(kind: str, **parts: Any) -> xr.Dataset:
    """One Dataset from parts that are Datasets, DataFrames, arrays or anything JSON can hold."""
    stored: Variables = {}
    contents = {name: _put(part, stored) for name, part in parts.items()}
    attrs = {"kind": kind, "contents": json.dumps(contents, default=_to_json)}
    return xr.Dataset(stored, attrs=attrs)


def unpack(packed: xr.Dataset) -> dict[str, Any]:
    """The parts that were given to `pack`."""
    contents = json.loads(packed.attrs["contents"], object_hook=_from_json)
    return {name: _get(entry, packed) for name, entry in contents.items()}


def restore_categories(table: pd.DataFrame, entry: Entry) -> None:
    """Make those of a table's columns categorical that an entry lists as such."""
    for column, categories, ordered in entry.get("categories", ()):
        table.isetitem(column, pd.Categorical(table.iloc[:, column], categories, ordered))


def _to_json(value: Any) -> Any:
    """A NumPy value, a date or a duration as JSON can hold it."""
    if isinstance(value, (datetime.datetime, np.datetime64)):
        return {"$time": pd.Timestamp(value).isoformat()}
    if isinstance(value, datetime.date):
        return {"$date": value.isoformat()}
    if isinstance(value, (datetime.timedelta, np.timedelta64)):
        return {"$duration": str(pd.Timedelta(value))}
    return list(value) if getattr(value, "ndim", 0) else value.tolist()


def _from_json(entry: Entry) -> Any:
    """The inverse of `_to_json`, for each object in some JSON."""
    for tag, parse in _TAGGED.items():
        if tag in entry:
            return parse(entry[tag])
    return entry


def _put(part: Any, stored: Variables) -> Entry:
    """Add a part's arrays to `stored`, and give the entry from which `_get` rebuilds it."""
    if isinstance(part, xr.Dataset):
        variables = [
            [name, variable.dims, _put_array(variable.values, stored), variable.attrs]
            for name, variable in part.variables.items()
        ]
        return {"dataset": variables, "coords": list(part.coords), "attrs": part.attrs}
    if isinstance(part, pd.DataFrame):
        return _put_table(part, stored)
    if isinstance(part, np.ndarray):
        return _put_array(part, stored)
    return {"value": part}


def _put_table(table: pd.DataFrame, stored: Variables) -> Entry:
    """Add a table's columns and index levels to `stored`; ``range`` marks a default index."""
    index = table.index
    levels = map(index.get_level_values, range(index.nlevels))
    return {
        "table": [[name, _put_array(column, stored)] for name, column in table.items()],
        "index": [[level.name, _put_array(level, stored)] for level in levels],
        "range": index.equals(pd.RangeIndex(len(table))) and index.name is None,
        "categories": [
            [column, dtype.categories.tolist(), dtype.ordered]
            for column, dtype in enumerate(table.dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        ],
    }


def _put_array(values: Any, stored: Variables) -> Entry:
    """Add an array to `stored` as numbers, on dimensions that no other variable shares."""
    array = np.asarray(values)
    name = f"v{len(stored)}"
    entry: Entry = {"array": name, "dtype": array.dtype.str}
    if array.dtype.kind in "OU":  # text, perhaps with blanks: codes into a list of levels
        codes, levels = pd.factorize(array.ravel())
        entry["levels"] = levels.tolist()
        array = codes.reshape(array.shape).astype(np.int32)
    elif array.dtype.kind in "mMb":  # netCDF has no times and no truth values
        array = array.astype(f"i{array.itemsize}")
    stored[name] = ([f"{name}_{axis}" for axis in range(array.ndim)], array)
    return entry


def _get(entry: Entry, packed: xr.Dataset) -> Any:
    """The part that an entry describes: the inverse of `_put`."""
    match entry:
        case {"dataset": variables, "coords": coords, "attrs": attrs}:
            restored = {
                name: (dims, _get(values, packed), about) for name, dims, values, about in variables
            }
            return xr.Dataset(restored, attrs=attrs).set_coords(coords)
        case {"table": columns, "index": levels, "range": is_range}:
            table = pd.DataFrame({_heading(name): _get(values, packed) for name, values in columns})
            restore_categories(table, entry)
            if is_range:
                return table
            index = [pd.Index(_get(values, packed), name=name) for name, values in levels]
            return table.set_axis(pd.MultiIndex.from_arrays(index) if index[1:] else index[0])
        case {"array": name, "dtype": dtype}:
            array = packed[name].values
            if "levels" in entry:  # the code of a blank is -1
                array = np.array([*entry["levels"], np.nan], dtype=object)[array]
            return array.astype(dtype, copy=False)
    return entry["value"]


def _heading(name: Any) -> Any:
    """A column's name. JSON has turned one of several levels into a list."""
    return tuple(name) if isinstance(name, list) else name
