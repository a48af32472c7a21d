"""GPX tracks, read by ``gpxpy``."""

import warnings
from xml.etree.ElementTree import tostring

import pandas as pd

from workbench._support.wording import count, listed
from workbench.io.formats import xml
from workbench.io.recording import Recording
from workbench.io.table.columns import Table
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording


def recognises(file: File) -> bool:
    return xml.has_root(file, "gpx", "gpx")


def read(file: File) -> Recording:
    """A trial for each track, with a new run for each of its segments and at no other gap."""
    import gpxpy

    try:
        tracks = gpxpy.parse(tostring(xml.parse(file, "gpx"), "unicode")).tracks
    except gpxpy.gpx.GPXException as error:
        raise ValueError(f"It is not valid GPX ({error}).") from None
    rows = [
        (number, track.name, run, point.time, point.longitude, point.latitude, point.elevation)
        for number, track in enumerate(tracks, start=1)
        for run, segment in enumerate(track.segments)
        for point in segment.points
    ]
    if not rows:
        raise ValueError("It has no track points. Routes and waypoints are no movement.")
    names = ["trial", "name", "run", "time", "longitude", "latitude", "elevation"]
    frame = pd.DataFrame(rows, columns=names)
    frame["time"] = pd.to_datetime(frame.time, utc=True)
    untimed = frame.time.isna()
    if untimed.any() and not untimed.all() and "time" not in file.options.roles:
        warnings.warn(
            f"{file.path}: Left out {count(untimed.sum(), 'point')} without a time, in track "
            f"{listed(frame.trial[untimed].unique(), most=5)}.",
            stacklevel=2,
        )
        frame = frame[~untimed]
    frame = frame.dropna(axis=1, how="all")  # a file may lack names, times or elevations
    frame = frame.drop(columns="trial") if len(tracks) == 1 else frame
    return recording(find_samples(Table(frame), file.options), file.options)
