"""Reading a study from its files."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from workbench._support.files import PathLike
from workbench.io.paths import Source, list_files
from workbench.io.tables import read_table
from workbench.trajectories.frames import from_frame

Table = PathLike | pd.DataFrame | None


def read(
    source: Source, trials: Table = None, features: Table = None, **options: Any
) -> xr.Dataset:
    """A dataset from a file, folder, glob or list of files."""
    frame = pd.concat([_samples(path, options) for path in list_files(source)], ignore_index=True)
    return from_frame(frame, _table(trials), _table(features), units=options.get("units", ""))


def _table(table: Table) -> pd.DataFrame | None:
    return table if table is None or isinstance(table, pd.DataFrame) else read_table(table)


def _samples(path: Path, options: dict[str, Any]) -> pd.DataFrame:
    if name := re.fullmatch(r"(U\d+)S(\d+)", path.stem):
        names = ["x", "y", "time", "button", "azimuth", "altitude", "pressure"]
        frame = pd.read_csv(path, sep=r"\s+", skiprows=1, names=names)
        run = (frame.pop("button") == 0).cumsum()
        labels = {"participant": name[1], "trial": name[0], "signature": int(name[2])}
        return frame.assign(time=frame.time / 1000, run=run - run[0], **labels)
    frame = read_table(path).rename(columns={"ID": "participant", "Easting": "x", "Northing": "y"})
    if "rate" in options and "time" not in frame:
        frame["time"] = frame.groupby("participant").cumcount() / options["rate"]
    return frame
