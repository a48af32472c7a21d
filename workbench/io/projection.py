"""Longitude and latitude as metres, in one projection for a whole study."""

import numpy as np

from workbench._support.arrays import Floats
from workbench.io.recording import advice


def direction(degrees: Floats) -> Floats:
    """The sum of the unit vectors to these places, which is not upset by the date line."""
    if (wrong := (np.abs(degrees[:, :2]) > (360, 90)).any(axis=1)).any():
        east, north = degrees[wrong][0, :2]
        raise ValueError(
            f"The longitude {east:g} and latitude {north:g} are not in degrees. If they are "
            f"projected, name them as x and y, as in {advice(columns={'x': 'lon', 'y': 'lat'})}."
        )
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
