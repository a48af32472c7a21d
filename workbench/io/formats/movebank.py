"""Movebank's tables of fixes, whose rows may be in any order."""

import pandas as pd

from workbench.io.recording import Recording
from workbench.io.table.column_names import choose_keypoint, key
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording
from workbench.trajectories.dataset import texts
from workbench.trajectories.labels import KEYS

_OUTLIERS = ("manuallymarkedoutlier", "algorithmmarkedoutlier", "importmarkedoutlier")


def recognises(file: File) -> bool:
    return "locationlong" in file.keys


def read(file: File) -> Recording:
    """The fixes of one sensor for each animal. Outliers become lost positions."""
    names = {key(name): name for name in file.names}
    samples = find_samples(file.table, file.options, longitude=names["locationlong"])
    frame = samples.frame
    keys = [name for name in KEYS if name in frame]
    if sensor := names.get("sensortype") or names.get("sensortypeid"):
        used = frame.loc[frame["x"].notna(), [*keys, sensor]].drop_duplicates()
        sensors = list(dict.fromkeys(texts(used[sensor])))
        if file.options.keypoint or (used.duplicated(keys).any() if keys else len(sensors) > 1):
            sensors = [sensors[choose_keypoint(sensors, file.options.keypoint, "sensor")]]
        frame = frame[pd.Index(texts(frame[sensor])).isin(sensors)]

    def says(name: str, word: str) -> pd.Series:
        column = frame[names[name]] if name in names else pd.Series("", frame.index)
        return column.astype(str).str.lower() == word

    flagged = pd.concat([says(name, "true") for name in _OUTLIERS], axis=1).any(axis=1)
    flagged &= ~says("manuallymarkedvalid", "true") & ~says("visible", "true")
    frame = frame.assign(x=frame["x"].mask(flagged | says("visible", "false")))
    moments = frame.iloc[frame["x"].isna().argsort(kind="stable")][[*keys, "time"]]
    samples.frame = frame[frame["x"].notna() | ~moments.duplicated().reindex(frame.index)]
    samples.any_order = True
    return recording(samples, file.options)
