"""Telling a file's format from its contents, and reading it."""

from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from workbench.io.formats import deeplabcut, inkml, movement, netcdf, sleap, svc
from workbench.io.limits import MAX_XML_BYTES, check_size, naming, read_bytes
from workbench.io.paths import short_names
from workbench.io.recording import Options, Recording
from workbench.io.table import excel, parquet
from workbench.io.table import header as tables
from workbench.io.table import samples as tidy
from workbench.io.table.text import Sheet, decode, text_sheet
from workbench.trajectories.dataset import channel_names, label_names, units
from workbench.trajectories.features import feature_table
from workbench.trajectories.frames import Trials


def read_file(path: Path, options: Options) -> list[Recording]:
    """A file's recording, or one for each sheet of a workbook that has positions."""
    with naming(path):
        start = tables.signature(path)
        if start.startswith(excel.SIGNATURES):
            return _workbook(path, options)
        if start.startswith(parquet.SIGNATURE):
            frame, notes = parquet.read(path)
            if options.columns is not None and not isinstance(options.columns, Mapping):
                frame = frame.rename(columns=dict(zip(frame, options.columns, strict=False)))
            return [tidy.from_table(tables.Table(frame, notes=notes), options)]
        if start.startswith(netcdf.HDF5) or (
            start.startswith(netcdf.CLASSIC) and start[3:4] < b"\6"
        ):
            return [_arrays(path, start, options)]
        return [_text(path, options)]


def _text(path: Path, options: Options) -> Recording:
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if ".inkml" in suffixes or suffixes[-1:] == [".xml"]:
        return _ink(read_bytes(path, MAX_XML_BYTES), path, options)
    raw = read_bytes(path)
    data = decode(raw)
    if data[:200].lstrip().startswith((b"<?xml", b"<ink")):
        return _ink(raw, path, options)
    if options.columns is None and (suffixes[-1:] == [".svc"] or svc.recognises(data)):
        return svc.read(data, path, options)
    return _sheet(text_sheet(data), options)


def _ink(data: bytes, path: Path, options: Options) -> Recording:
    check_size(len(data), MAX_XML_BYTES)
    return inkml.read(data, options).label({"trial": short_names([path])[0]})


def _sheet(sheet: Sheet, options: Options) -> Recording:
    return (deeplabcut if deeplabcut.recognises(sheet) else tidy).from_sheet(sheet, options)


def _workbook(path: Path, options: Options) -> list[Recording]:
    sheets = list(excel.sheets(path))
    if not sheets:
        raise ValueError("The workbook is empty.")
    timed = [sheet for sheet in sheets if _has_samples(sheet, options)] or sheets[:1]
    if len(timed) == 1:
        return [_sheet(timed[0], options)]
    recordings = []
    for sheet in timed:
        with naming(f'sheet "{sheet.name}"'):
            recordings.append(_sheet(sheet, options))
        recordings[-1].sheet = sheet.name
    return recordings


def _has_samples(sheet: Sheet, options: Options) -> bool:
    if deeplabcut.recognises(sheet) or not isinstance(options.columns, Mapping | None):
        return True
    header = tables.find_header(sheet, lambda row: tidy.header_score(row, options))
    names = sheet.rows[header]
    features = "kind" in map(str.lower, names)
    return tidy.header_score(names, options) > 1 and not features and len(sheet.rows) > header + 2


def _arrays(path: Path, start: bytes, options: Options) -> Recording:
    """The recording in an HDF5 or netCDF file."""
    try:
        if start.startswith(netcdf.HDF5):
            with h5py.File(path, "r") as file:
                poses = sleap.from_hdf5(file, options) or deeplabcut.from_hdf5(file, options)
                if poses:
                    return poses
                if "position" not in file:
                    raise ValueError(
                        "It holds a result, not a recording. Open it with wb.load."
                        if netcdf.VERSION in file.attrs
                        else "It is not from DeepLabCut, movement or SLEAP's analysis export."
                    )
        with netcdf.opened(path) as stored:
            if not netcdf.is_trajectories(stored):
                return movement.recording(stored, options)
            return _stored(netcdf.restore_dataset(stored))
    except (KeyError, IndexError, TypeError, AttributeError, RuntimeError) as error:
        raise ValueError(f"Its arrays are damaged or not laid out as expected ({error}).") from None


def _stored(ds: xr.Dataset) -> Recording:
    labels = {name: ds[name].values for name in ["trial", *label_names(ds)]}
    channels = {name: ds[name].values for name in channel_names(ds)}
    start = ds["start_time"].values if "start_time" in ds else np.zeros(ds.sizes["trial"])
    arrays = ds.time.values, ds.position.values, ds.run.values, ds.n_samples.values
    trials = Trials(*arrays, start, labels, channels)
    return Recording(
        trials, units(ds), feature_table(ds) if "feature" in ds.dims else None, ds.attrs
    )
