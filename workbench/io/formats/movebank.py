"""Movebank's tables, and any others in longitude and latitude."""

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.io.table.column_names import key


def recognises(longitude: str) -> bool:
    """Whether a column of longitudes is Movebank's, whose rows may be in any order."""
    return key(longitude) == "locationlong"


def fixes(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of sensors that give locations. Those marked as outliers become lost positions."""
    names = {key(name): name for name in frame.columns}
    if "sensortype" in names:
        sensor = frame[names["sensortype"]]
        frame = frame[sensor.isin(sensor[frame["x"].notna()].unique())]
    if "visible" in names:
        hidden = frame[names["visible"]].astype(str).str.lower() == "false"
        frame = frame.assign(x=frame["x"].mask(hidden))
    wrong = (frame["x"].abs() > 360) | (frame["y"].abs() > 90)
    if wrong.any():
        row = frame.index[wrong][0] + 1
        raise ValueError(f"Data row {row} has a longitude or latitude that is not in degrees.")
    return frame


def direction(degrees: Floats) -> Floats:
    """The sum of the unit vectors to these places, which is not upset by the date line."""
    east, north = np.radians(degrees[:, :2]).T
    vectors = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return np.nansum(vectors, axis=1)


def projection(towards: Floats) -> str:
    """An azimuthal equidistant projection in metres, centred in this `direction`."""
    x, y, z = towards
    east, north = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return f"+proj=aeqd +lon_0={east:.2f} +lat_0={north:.2f} +datum=WGS84 +units=m"


def project(degrees: Floats, crs: str) -> Floats:
    """Longitude and latitude as metres east and north; any height stays as it is."""
    from pyproj import Proj

    metres = degrees.copy()
    found = np.isfinite(degrees[:, 0])
    metres[found, :2] = np.column_stack(Proj(crs)(*degrees[found, :2].T.tolist()))
    return metres
