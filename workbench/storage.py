"""Saving datasets and results as netCDF, and loading them. No file can make code run."""

from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from workbench._support.files import PathLike
from workbench._support.packing import pack, unpack
from workbench.io import naming, netcdf

# The only classes that a file can name. Each is public, as ``workbench.NAME``.
RESULTS = ("LangevinFit", "LangevinModel", "StateFit", "Decomposition", "PrimitiveComparison")


def save(obj: Any, path: PathLike) -> None:
    """Store a dataset, a fit, a decomposition, a comparison or a table in one netCDF file.

    An earlier file at `path` is replaced only once the new one is whole.

    Example:
        >>> wb.save(wb.pacf(study), "pacf.nc")
    """
    if isinstance(obj, xr.Dataset) and netcdf.is_trajectories(obj):
        netcdf.write_dataset(obj, path)
    else:
        netcdf.write(_packed(obj), path)


def load(path: PathLike, **own: Any) -> Any:
    """What `save` stored. Pass a result's own ``terms=``, ``profile=`` or ``curve=`` again.

    Example:
        >>> wb.save(study, "study.nc")
        >>> study = wb.load("study.nc")
    """
    with naming(path), netcdf.opened(Path(path)) as stored:
        if netcdf.VERSION not in stored.attrs:
            raise ValueError("It was not written by wb.save. For a recording, use wb.read.")
        try:
            if "contents" not in stored.attrs or netcdf.is_trajectories(stored):
                return netcdf.restore_dataset(stored)
            return _unpacked(netcdf.loaded(stored), own)
        except (KeyError, IndexError) as error:
            raise ValueError(f"The file is damaged: a part is missing ({error}).") from None


def _packed(obj: Any) -> xr.Dataset:
    if isinstance(obj, xr.Dataset):
        return pack("Dataset", dataset=obj)
    if isinstance(obj, xr.DataArray):
        return pack("DataArray", dataset=obj.to_dataset(name="values_"), name=obj.name)
    if isinstance(obj, pd.DataFrame):
        return pack("DataFrame", table=obj, attrs=obj.attrs, **_pandas_types(obj))
    if any(kind.__name__ in RESULTS for kind in type(obj).__mro__):
        return obj.to_dataset()
    raise TypeError(
        f"A {type(obj).__name__} cannot be saved. wb.save takes an xarray Dataset or DataArray, "
        f"a DataFrame, or one of: {', '.join(RESULTS)}."
    )


def _pandas_types(table: pd.DataFrame) -> dict[str, Any]:
    """What a table has beyond its arrays: the names of its headings, and its categories."""
    categories = [
        [i, dtype.categories.tolist(), dtype.ordered]
        for i, dtype in enumerate(table.dtypes)
        if isinstance(dtype, pd.CategoricalDtype)
    ]
    return {"headings": list(table.columns.names), "categories": categories}


def _unpacked(packed: xr.Dataset, own: dict[str, Any]) -> Any:
    kind = str(packed.attrs["kind"])
    if kind in RESULTS:
        return getattr(import_module("workbench"), kind).from_dataset(packed, **own)
    if kind not in ("Dataset", "DataArray", "DataFrame"):
        raise ValueError(f'It holds a "{kind[:40]}", which this release does not know.')
    parts = unpack(packed)
    if kind == "Dataset":
        return parts["dataset"]
    if kind == "DataArray":
        return parts["dataset"]["values_"].rename(parts["name"])
    table = parts["table"]
    for i, categories, ordered in parts["categories"]:
        table.isetitem(i, pd.Categorical(table.iloc[:, i], categories, ordered))
    table.columns.names, table.attrs = parts["headings"], parts["attrs"]
    return table
