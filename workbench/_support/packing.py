"""Several datasets, tables, arrays and settings in one flat Dataset, and out of it again.

Variables are numbered, and the ``contents`` attribute says in JSON what they are, so users'
names need not be legal netCDF names.
"""

import datetime
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def pack(kind: str, **parts: Any) -> xr.Dataset:
    """One Dataset from parts that are Datasets, DataFrames, arrays or anything JSON can hold."""
    packed = xr.Dataset(attrs={"kind": kind})
    contents = {name: _put(part, packed) for name, part in parts.items()}
    packed.attrs["contents"] = json.dumps(contents, default=_plain)
    return packed


def unpack(packed: xr.Dataset) -> dict[str, Any]:
    """The parts that were given to `pack`."""
    contents = json.loads(packed.attrs["contents"], object_hook=_meant)
    return {name: _get(entry, packed) for name, entry in contents.items()}


def _plain(value: Any) -> Any:
    """A NumPy value, a date or a duration as JSON can hold it."""
    if isinstance(value, datetime.datetime | np.datetime64):
        return {"$time": pd.Timestamp(value).isoformat()}
    if isinstance(value, datetime.date):
        return {"$date": value.isoformat()}
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return {"$duration": str(pd.Timedelta(value))}
    return list(value) if getattr(value, "ndim", 0) else value.tolist()


def _meant(entry: dict[str, Any]) -> Any:
    """The inverse of `_plain`, for each object in some JSON."""
    kinds = {"$time": pd.Timestamp, "$date": datetime.date.fromisoformat, "$duration": pd.Timedelta}
    return next((kind(entry[tag]) for tag, kind in kinds.items() if tag in entry), entry)


def _put(part: Any, packed: xr.Dataset) -> dict[str, Any]:
    if isinstance(part, xr.Dataset):
        variables = [
            [name, v.dims, _put(v.values, packed), v.attrs] for name, v in part.variables.items()
        ]
        return {"dataset": variables, "coords": list(part.coords), "attrs": part.attrs}
    if isinstance(part, pd.DataFrame):
        index = [part.index.get_level_values(i) for i in range(part.index.nlevels)]
        return {
            "table": [[name, _put(column.to_numpy(), packed)] for name, column in part.items()],
            "index": [[level.name, _put(level.to_numpy(), packed)] for level in index],
            "range": part.index.equals(pd.RangeIndex(len(part))) and part.index.name is None,
        }
    if isinstance(part, np.ndarray):
        return _put_array(part, packed)
    return {"value": part}


def _put_array(array: np.ndarray, packed: xr.Dataset) -> dict[str, Any]:
    name = f"v{len(packed.variables)}"
    entry: dict[str, Any] = {"array": name, "dtype": array.dtype.str}
    if array.dtype.kind in "OU":  # text, perhaps with blanks: codes into a list of levels
        codes, levels = pd.factorize(array.ravel())
        entry["levels"] = levels.tolist()
        array = codes.reshape(array.shape).astype(np.int32)
    elif array.dtype.kind in "mMb":
        array = array.astype(np.int8 if array.dtype.kind == "b" else np.int64)
    packed[name] = ([f"{name}_{axis}" for axis in range(array.ndim)], array)
    return entry


def _get(entry: dict[str, Any], packed: xr.Dataset) -> Any:
    if "dataset" in entry:
        variables = {n: (dims, _get(v, packed), attrs) for n, dims, v, attrs in entry["dataset"]}
        return xr.Dataset(variables, attrs=entry["attrs"]).set_coords(entry["coords"])
    if "table" in entry:
        table = pd.DataFrame(
            {tuple(n) if isinstance(n, list) else n: _get(v, packed) for n, v in entry["table"]}
        )
        levels = [pd.Index(_get(values, packed), name=name) for name, values in entry["index"]]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        return table if entry["range"] else table.set_axis(index)
    if "array" in entry:
        array = packed[entry["array"]].values
        if "levels" in entry:
            array = np.array([*entry["levels"], np.nan], dtype=object)[array]
        return array.astype(entry["dtype"], copy=False)
    return entry["value"]
