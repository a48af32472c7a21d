"""From a file's coordinates to the study's: z up, and longitude and latitude as metres.

Positions are arrays of (samples, axes), with NaN where a position is lost. Each file is turned
upright as it is read. Degrees are projected only once all files are known: each file gives its
`direction` from the Earth's centre, their sum sets one `projection`, and `project` applies that.
A ``crs`` (coordinate reference system) is such a projection, as a PROJ string.
"""

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.io.recording import ROTATIONS, Options, Recording, advice


def turn_upright(recording: Recording, options: Options) -> None:
    """Turn a recording's axes in place, so that the floor is x and y.

    If the user left z out, the height is kept as the channel ``z_``.
    """
    trials = recording.trials
    if options.up:
        recording.up = options.up
        recording.up_is_assumed = False
    if recording.up != "z":
        if recording.n_axes < 3:
            raise ValueError(
                f"up turns three axes, and it has {recording.n_axes}. Leave up out; to draw y "
                f"downwards, pass {advice(y_down=True)}."
            )
        trials.position = np.inner(trials.position, ROTATIONS[recording.up])
    if recording.n_axes == 3 and options.leaves_out("z"):
        trials.channels["z_"] = trials.position[:, 2]
        trials.position = np.delete(trials.position, 2, axis=1)


def placed_features(features: pd.DataFrame, up: str, crs: str | None) -> pd.DataFrame:
    """A user's table of features, projected or turned upright as the samples were."""
    if crs and {"longitude", "latitude"}.issubset(features):
        x, y = project(features[["longitude", "latitude"]].to_numpy(float), crs).T
        return features.assign(x=x, y=y)
    if up != "z" and {"x", "y", "z"}.issubset(features):
        x, y, z = np.inner(ROTATIONS[up], features[["x", "y", "z"]])
        return features.assign(x=x, y=y, z=z)
    return features


def direction(position: Floats) -> Floats:
    """The sum of the unit vectors from the Earth's centre to positions in degrees.

    The sum points to their middle even across the date line, where a mean longitude would not.
    """
    degrees = position[:, :2]
    beyond = (np.abs(degrees) > (360, 90)).any(axis=1)  # some files count longitude from 0 to 360
    if beyond.any():
        east, north = degrees[beyond.argmax()]
        raise ValueError(
            f"The longitude {east:g} and latitude {north:g} are not in degrees. If they are "
            f"projected, name them as x and y, as in {advice(columns={'x': 'lon', 'y': 'lat'})}."
        )
    east, north = np.radians(degrees).T
    parallel = np.cos(north)  # the radius of the circle of latitude
    return np.nansum([parallel * np.cos(east), parallel * np.sin(east), np.sin(north)], axis=1)


def projection(towards: Floats) -> str:
    """An azimuthal equidistant projection in metres, centred in this `direction`."""
    x, y, z = towards
    east, north = np.degrees(np.arctan2([y, z], [x, np.hypot(x, y)]))
    return f"+proj=aeqd +lon_0={east:.2f} +lat_0={north:.2f} +datum=WGS84 +units=m"


def project(degrees: Floats, crs: str) -> Floats:
    """Longitude and latitude as metres east and north. A third axis, the height, stays as it is."""
    from pyproj import Proj

    longitude, latitude, *height = degrees.T
    return np.column_stack([*Proj(crs)(longitude, latitude), *height])
