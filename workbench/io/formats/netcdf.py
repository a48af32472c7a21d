"""netCDF files with a format version and checksums, for saving, loading, writing and reading.

`write`, `opened` and `loaded` handle any Dataset that netCDF can hold. `write_dataset` and
`restore_dataset` handle a dataset of trajectories, which is stored as the CF conventions'
contiguous ragged array: the trials end to end along ``sample``. Names, values and attributes that
netCDF cannot hold are respelled, and an attribute says how. The *seal* is a CRC-32 of the whole
file at its end; HDF5's own checksums cover only the arrays of numbers.
"""

import json
import mmap
import re
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any
from urllib.parse import quote

import h5netcdf
import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends import H5NetCDFStore

from workbench._support.files import PathLike, atomic
from workbench.io.limits import check_size
from workbench.io.recording import Attrs
from workbench.io.table.file import HDF5
from workbench.io.table.metadata import FORMAT_VERSION, check_version, migrated, to_json
from workbench.trajectories.dataset import (
    CF_COORDINATES,
    sample_trials,
    trial_labels,
    validate,
    with_level_orders,
)

VERSION = "workbench_format_version"
_CF = {"Conventions": "CF-1.8", "featureType": "trajectory"}
# Attributes for what netCDF cannot hold as it is.
_NAME = "workbench_name"  # a variable's real name, if that is not legal
_VALUES = "workbench_values"  # how its objects were spelled as text: "json" or "blank is missing"
_ATTRS = "workbench_attrs"  # in JSON, all attributes that are not plain text
_LEGAL_NAME = re.compile(r"\w[^/\x00-\x1f]*(?<! )")
_CF_TIME = {"axis": "T", "standard_name": "time", "units": "seconds since 1970-01-01"}
_SEAL = b"workbench crc32 "  # with 8 digits, the file's last bytes; HDF5 ignores them
_SEAL_BYTES = 24  # those 16 and the digits


def write(ds: xr.Dataset, path: PathLike) -> None:
    """Write a dataset whose names and values netCDF can hold, with a version and checksums.

    It is built in memory, because HDF5 crashes the process when a disk fills up. That is done on
    a thread, which Ctrl-C does not reach: h5py's finalisers would swallow the interruption, or
    it would leave xarray's lock held.
    """
    encoding = {
        name: {"fletcher32": True}
        for name, variable in ds.variables.items()
        if variable.dtype.kind in "fiu" and variable.ndim and variable.size
    }
    versioned = ds.drop_encoding().assign_attrs({VERSION: FORMAT_VERSION})
    with ThreadPoolExecutor(1) as thread:
        data = thread.submit(versioned.to_netcdf, engine="h5netcdf", encoding=encoding).result()
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        file.write(_seal(data))


def _seal(data: memoryview) -> bytes:
    """The bytes that end a file with these contents: a fixed text, and their CRC-32 in hex."""
    return b"%s%08x" % (_SEAL, zlib.crc32(data))


@contextmanager
def opened(path: Path) -> Iterator[xr.Dataset]:
    """A netCDF file whose values are not read yet, unless it is damaged or of a later release."""
    with path.open("rb") as file:
        start = file.read(4)
        if not start.startswith((HDF5, b"CDF")):
            raise ValueError("It is not a netCDF file." if start else "The file is empty.")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = data[-_SEAL_BYTES:]
            if end.startswith(_SEAL) and end != _seal(memoryview(data)[:-_SEAL_BYTES]):
                raise ValueError("The file is damaged: its checksum is wrong. Use a backup.")
    source: Any = path
    engine = "scipy"
    if start == HDF5:  # given the path, xarray would look up its handle at every access
        source = H5NetCDFStore(h5netcdf.File(path, phony_dims="sort", decode_vlen_strings=True))
        engine = "store"
    # "cf_time" only repeats the clock for other programs: see `_cf_coordinates`.
    with xr.open_dataset(
        source, engine=engine, create_default_indexes=False, drop_variables="cf_time"
    ) as ds:
        check_version(ds.attrs.get(VERSION, FORMAT_VERSION))
        yield ds


def loaded(stored: xr.Dataset) -> xr.Dataset:
    """An opened file's contents, in memory."""
    check_size(stored.nbytes)
    stored = stored.load().drop_encoding()
    stored.attrs.pop(VERSION, None)
    return stored


def is_trajectories(ds: xr.Dataset) -> bool:
    """Whether a dataset has the ragged layout."""
    return "position" in ds and "n_samples" in ds and "sample" in ds.dims


def write_dataset(ds: xr.Dataset, path: PathLike) -> None:
    """Write a dataset of trajectories so that plain xarray opens it in the same layout."""
    validate(ds)
    # netCDF has no ordered categories, so the order of a label's levels goes into an attribute.
    ds = _without_cf_coordinates(with_level_orders(ds, trial_labels(ds)))
    variables = dict(starmap(_storable, ds.variables.items()))
    variables["trial"].attrs["cf_role"] = "trajectory_id"
    write(xr.Dataset(variables, _cf_coordinates(ds), _storable_attrs(ds.attrs) | _CF), path)


def restore_dataset(stored: xr.Dataset) -> xr.Dataset:
    """The dataset that `write_dataset` was given, in memory, from the `opened` file."""
    stored = _without_cf_coordinates(stored)
    check_size(stored.nbytes)
    variables = dict(starmap(_restored, stored.variables.items()))
    attrs = {name: value for name, value in stored.attrs.items() if name not in _CF}
    version = attrs.pop(VERSION, FORMAT_VERSION)
    ds = xr.Dataset(variables, attrs=migrated(_restored_attrs(attrs), version))
    validate(ds)
    return ds


def _cf_coordinates(ds: xr.Dataset) -> Attrs:
    """The clock and each axis again, as the variables in which CF's tools look for them."""
    clock, *axes = CF_COORDINATES  # "cf_time", "x", "y" and "z"
    # The dataset's time counts from each trial's start, and CF's from one origin for all.
    start = ds.start_time.values[sample_trials(ds)] if "start_time" in ds else 0
    coordinates = {clock: ("sample", start + ds.time.values, _CF_TIME)}
    for axis, values in zip(axes, ds.position.values.T, strict=False):
        about = {"axis": axis.upper(), "long_name": axis, **_storable_attrs(ds.position.attrs)}
        coordinates[axis] = ("sample", values, about)
    return {name: variable for name, variable in coordinates.items() if name not in ds}


def _without_cf_coordinates(ds: xr.Dataset) -> xr.Dataset:
    """The dataset without the variables that `_cf_coordinates` adds.

    Those have the attribute ``axis``. A user's variable of the same name has none, and stays.
    """
    return ds.drop_vars(
        [name for name in CF_COORDINATES if name in ds and "axis" in ds.variables[name].attrs]
    )


def _storable(name: Any, variable: xr.Variable) -> tuple[str, xr.Variable]:
    """A variable with a name and values that netCDF can hold.

    An array of objects becomes text, with "" for a missing value. If it has anything but text, or
    has both missing values and a real "", each value is written as JSON so that it can be restored.
    """
    name = str(name)
    values = variable.values
    attrs = _storable_attrs(variable.attrs)
    if values.dtype == object:
        codes, levels = pd.factorize(values.ravel())
        has_missing = -1 in codes
        if not all(isinstance(level, str) for level in levels) or (has_missing and "" in levels):
            attrs[_VALUES] = "json"
            levels = map(to_json, levels)
        elif has_missing:
            attrs[_VALUES] = "blank is missing"
        # A missing value has the code -1, which picks the "" at the end.
        values = np.array([*levels, ""], dtype=object)[codes].reshape(values.shape)
    if not _LEGAL_NAME.fullmatch(name):
        attrs[_NAME] = name
        name = f"_{quote(name, safe='')}"
    return name, xr.Variable(variable.dims, values, attrs)


def _restored(name: Any, variable: xr.Variable) -> tuple[str, xr.Variable]:
    """The inverse of `_storable`."""
    values = variable.values
    attrs = {**variable.attrs}
    attrs.pop("cf_role", None)
    if values.dtype.kind == "U" and name != "space":
        values = values.astype(object)
    if spelling := attrs.pop(_VALUES, None):
        parse = json.loads if spelling == "json" else str
        codes, levels = pd.factorize(values.ravel())
        meant = (parse(level) if level else np.nan for level in levels)
        values = np.fromiter(meant, dtype=object)[codes].reshape(values.shape)
    return attrs.pop(_NAME, name), xr.Variable(variable.dims, values, _restored_attrs(attrs))


def _storable_attrs(attrs: dict) -> Attrs:
    """Attributes of text as they are, and all others together as JSON."""
    plain = {name: value for name, value in attrs.items() if isinstance(value, str) and value}
    others = {name: value for name, value in attrs.items() if name not in plain}
    return {**plain, _ATTRS: to_json(others)} if others else plain


def _restored_attrs(attrs: dict) -> Attrs:
    """The inverse of `_storable_attrs`."""
    others = json.loads(attrs.pop(_ATTRS, "{}"))
    return attrs | others
