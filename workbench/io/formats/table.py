"""Any table with a row for each sample, or with lists of samples in its cells."""

import xarray as xr

from workbench.io.recording import Recording
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording
from workbench.trajectories.dataset import with_level_orders


def recognises(file: File) -> bool:
    """This format is asked last, and takes whatever is left."""
    return True


def read(file: File) -> Recording:
    """The trials in a table, whose columns are known by their usual names or the user's."""
    samples = find_samples(file.table, file.options)
    found = recording(samples, file.options)
    found.y_down |= "imagenumber" in file.keys  # FastTrack's tables are of video
    if file.is_parquet:  # which can give a label's levels an order
        found.attrs = with_level_orders(xr.Dataset(), samples.frame).attrs
    return found
