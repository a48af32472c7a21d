"""Writing a dataset as a tidy table."""

from pathlib import Path

import xarray as xr

from workbench._support.files import PathLike, atomic, write_csv
from workbench.trajectories.frames import to_frame


def write(ds: xr.Dataset, path: PathLike) -> None:
    """Write a dataset as ``.csv`` or ``.parquet``."""
    frame = to_frame(ds).rename(columns={"time": "time_s"})
    if Path(path).suffix == ".parquet":
        with atomic(path) as scratch:
            frame.to_parquet(scratch)
    else:
        write_csv(frame, path)
