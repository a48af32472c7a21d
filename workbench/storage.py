"""Saving datasets and results as netCDF, and loading them. No file can make code run.

A dataset of trajectories keeps its own layout, so that plain xarray opens it. Anything else is
*packed* into one flat Dataset (`_support.packing`), whose attribute ``kind`` says what it was.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from workbench._support.files import PathLike
from workbench._support.packing import pack, restore_categories, unpack
from workbench.io import naming, netcdf

# The only classes that a file can name. Each is public, as ``workbench.NAME``. They are listed
# by name, so that a class and its numerics are imported only when such a result is loaded.
RESULTS = (
    *("LangevinFit", "LangevinModel", "StateFit", "Preference"),
    *("Decomposition", "PrimitiveComparison"),
)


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


def load(path: PathLike, **custom: Any) -> Any:
    """What `save` stored.

    A file holds no code. So if a result was made with terms, a profile or a curve that you defined
    yourself, pass them again as ``terms=``, ``profile=`` or ``curve=``.

    Example:
        >>> wb.save(study, "study.nc")
        >>> study = wb.load("study.nc")
    """
    # `naming` puts the path before each error's message, so "It" in those messages is the file.
    with naming(path), netcdf.opened(Path(path)) as stored:
        if netcdf.VERSION not in stored.attrs:
            raise ValueError("It was not written by wb.save. For a recording, use wb.read.")
        try:
            # A packed file has the attribute "contents", which lists its parts. But a user may have
            # given trajectories an attribute of that name too, so the layout is checked as well.
            if "contents" not in stored.attrs or netcdf.is_trajectories(stored):
                return netcdf.restore_dataset(stored)
            return _unpacked(netcdf.loaded(stored), custom)
        except LookupError as error:
            raise ValueError(f"The file is damaged: a part is missing ({error}).") from None


def _packed(obj: Any) -> xr.Dataset:
    """Anything but a dataset of trajectories, as one flat Dataset. A result packs itself."""
    if isinstance(obj, xr.Dataset):
        return pack("Dataset", dataset=obj)
    if isinstance(obj, xr.DataArray):
        return pack("DataArray", dataset=obj.to_dataset(name="values_"), name=obj.name)
    if isinstance(obj, pd.DataFrame):
        return pack("DataFrame", table=obj, attrs=obj.attrs, headings=list(obj.columns.names))
    if any(kind.__name__ in RESULTS for kind in type(obj).__mro__):
        return obj.to_dataset()
    raise TypeError(
        f"A {type(obj).__name__} cannot be saved. wb.save takes an xarray Dataset or DataArray, "
        f"a DataFrame, or one of: {', '.join(RESULTS)}."
    )


def _unpacked(packed: xr.Dataset, custom: dict[str, Any]) -> Any:
    """The inverse of `_packed`. `custom` is the user's own terms, profile or curve."""
    kind = str(packed.attrs["kind"])
    if kind in RESULTS:
        return getattr(import_module("workbench"), kind).from_dataset(packed, **custom)
    parts = unpack(packed)
    if kind == "Dataset":
        return parts["dataset"]
    if kind == "DataArray":
        return parts["dataset"].values_.rename(parts["name"])
    if kind == "DataFrame":
        table = parts["table"]
        # Files of format versions 1 and 2 list the categorical columns as a part of their own.
        restore_categories(table, parts)
        table.columns.names = parts["headings"]
        table.attrs = parts["attrs"]
        return table
    raise ValueError(f'It holds a "{kind:.40}", which this release does not know.')
