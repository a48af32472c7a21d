"""A file's coordinates as the study's: z up, and longitude and latitude as metres."""

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.io.recording import ROTATIONS, Options, Recording, advice


def turn_upright(recording: Recording, options: Options) -> None:
    """Turn the axes so that the floor is x and y. A z that is left out becomes a channel."""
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
        trials.position = _turned(trials.position, recording.up)
    if recording.n_axes == 3 and options.leaves_out("z"):
        trials.channels["z_"] = trials.position[:, 2]
        trials.position = np.delete(trials.position, 2, axis=1)


def _turned(position: Floats, up: str) -> Floats:
    return np.inner(position, ROTATIONS[up])


def placed_features(features: pd.DataFrame, up: str, crs: str | None) -> pd.DataFrame:
    """Features that are given as the files give positions, in the study's coordinates."""
    if crs and {"longitude", "latitude"}.issubset(features):
        x, y = project(features[["longitude", "latitude"]].to_numpy(float), crs).T
        return features.assign(x=x, y=y)
    if up != "z" and {"x", "y", "z"}.issubset(features):
        x, y, z = _turned(features[["x", "y", "z"]].to_numpy(float), up).T
        return features.assign(x=x, y=y, z=z)
    return features


def direction(position: Floats) -> Floats:
    """The sum of the unit vectors to these places, which is not upset by the date line."""
    degrees = position[:, :2]
    beyond = (np.abs(degrees) > (360, 90)).any(axis=1)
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
    """Longitude and latitude as metres east and north; any height stays as it is."""
    from pyproj import Proj

    metres = degrees.copy()
    found = np.isfinite(degrees[:, 0])
    metres[found, :2] = np.column_stack(Proj(crs)(*degrees[found, :2].T.tolist()))
    return metres
