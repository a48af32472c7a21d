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

_STROKES = {"trial", "run", "stroke", "profile"}  # the columns of a decomposition's table


def recognises(file: File) -> bool:
    """netCDF with our version or layout, or a table of `wb.write`'s or the strokes' columns."""
    if file.holds_arrays:
        return netcdf.VERSION in file.contents or file.contents >= {"position", "n_samples"}
    written = metadata.is_written(file.names) or _STROKES.issubset(file.names)
    return written and not file.options.picks_columns


def read(file: File) -> Recording:
    return _from_netcdf(file) if file.holds_arrays else _from_table(file)


def _from_table(file: File) -> Recording:
    """The recording in a CSV or Parquet table of `wb.write`'s, with what its notes add."""
    if not metadata.is_written(file.names):
        raise NotARecording("It is a table of strokes, not a recording.")
    frame = file.table.frame
    notes = file.table.notes
    checked = {name: numbers(frame[name]) for name in ("time_s", *AXES) if name in frame}
    for name in frame.filter(notes.dates):
        checked[name] = pd.to_datetime(frame[name].astype(object), format="ISO8601")
    frame = frame.assign(**checked).rename(columns={"time": "time_", "time_s": "time"})
    return Recording(
        split_trials(frame, notes.channels),
        units=notes.units,
        features=pd.DataFrame(notes.features) if notes.features else None,
        attrs=notes.attrs,
        written=True,
    )


def _from_netcdf(file: File) -> Recording:
    """The recording in a saved dataset, taken apart so that it can be joined with other files'."""
    with netcdf.opened(file.path) as stored:
        if not netcdf.is_trajectories(stored):
            raise NotARecording("It holds a result, not a recording. Open it with wb.load.")
        ds = netcdf.restore_dataset(stored)

    trials = Trials(
        time=ds.time.values,
        position=ds.position.values,
        run=ds.run.values,
        counts=ds.n_samples.values,
        start_time=ds.start_time.values if "start_time" in ds else np.zeros(ds.trial.shape),
        labels={
            name: texts(ds[name].values) if name in KEYS else ds[name].values
            for name in ["trial", *label_names(ds)]
        },
        channels={name: ds[name].values for name in channel_names(ds)},
    )
    features = feature_table(ds) if "feature" in ds.dims else None
    return Recording(trials, units(ds), features, ds.attrs, written=True)
