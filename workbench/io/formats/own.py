"""What the workbench wrote: datasets as netCDF or tables, whose names are exact, and results."""

import numpy as np
import pandas as pd

from workbench.io.formats import netcdf
from workbench.io.recording import NotARecording, Recording
from workbench.io.table import metadata
from workbench.io.table.file import File
from workbench.io.table.values import numbers
from workbench.trajectories.dataset import AXES, channel_names, label_names, texts, units
from workbench.trajectories.features import feature_table
from workbench.trajectories.frames import Trials, split_trials
from workbench.trajectories.labels import KEYS

_STROKES = {"trial", "run", "stroke", "profile"}


def recognises(file: File) -> bool:
    if file.holds_arrays:
        return netcdf.VERSION in file.contents or {"position", "n_samples"} <= file.contents
    written = metadata.is_written(file.names) or _STROKES.issubset(file.names)
    return written and file.options.columns is None


def read(file: File) -> Recording:
    if file.holds_arrays:
        return _from_netcdf(file)
    if not metadata.is_written(file.names):
        raise NotARecording("It is a table of strokes, not a recording.")
    frame, notes = file.table.frame, file.table.notes
    checked = {name: numbers(frame[name]) for name in ("time_s", *AXES) if name in frame}
    for name in frame.columns.intersection(notes.get("dates", [])):
        checked[name] = pd.to_datetime(frame[name].astype(object), format="ISO8601")
    frame = frame.assign(**checked).rename(columns={"time": "time_", "time_s": "time"})
    trials = split_trials(frame, notes.get("channels", ()))
    features = pd.DataFrame(notes["features"]) if "features" in notes else None
    return Recording(trials, notes.get("units", ""), features, notes.get("attrs", {}), written=True)


def _from_netcdf(file: File) -> Recording:
    with netcdf.opened(file.path) as stored:
        if not netcdf.is_trajectories(stored):
            raise NotARecording("It holds a result, not a recording. Open it with wb.load.")
        ds = netcdf.restore_dataset(stored)
    labels = {name: ds[name].values for name in ["trial", *label_names(ds)]}
    labels |= {name: texts(labels[name]) for name in KEYS if name in labels}
    channels = {name: ds[name].values for name in channel_names(ds)}
    start = ds["start_time"].values if "start_time" in ds else np.zeros(ds.sizes["trial"])
    arrays = ds.time.values, ds.position.values, ds.run.values, ds.n_samples.values
    features = feature_table(ds) if "feature" in ds.dims else None
    trials = Trials(*arrays, start, labels, channels)
    return Recording(trials, units(ds), features, ds.attrs, written=True)
