"""Movebank's tables of *fixes* (an animal's located positions), whose rows may be in any order.

An animal may carry several sensors, such as GPS and Argos; the user chooses one as ``keypoint``.
"""

import numpy as np
import pandas as pd

from workbench.io.recording import Recording
from workbench.io.table.column_names import choose_keypoint, key
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording
from workbench.trajectories.dataset import texts

_OUTLIERS = ["manuallymarkedoutlier", "algorithmmarkedoutlier", "importmarkedoutlier"]
_VOUCHERS = ["manuallymarkedvalid", "visible"]  # which overrule a mark as an outlier


def recognises(file: File) -> bool:
    return "locationlong" in file.keys


def read(file: File) -> Recording:
    """The fixes of one sensor for each animal. Outliers become lost positions."""
    names = {key(name): name for name in file.names}  # "locationlong" for "location-long"
    # In `frame`, x is the longitude. `keys` are its columns that say whose each row is.
    samples = find_samples(file.table, file.options, longitude=names["locationlong"])
    frame = samples.frame
    keys = samples.keys
    if sensor := names.get("sensortype") or names.get("sensortypeid"):
        used = frame.loc[frame.x.notna(), [*keys, sensor]].drop_duplicates()
        sensors = list(pd.unique(texts(used[sensor])))
        # The user must choose only if some animal has positions from more than one sensor.
        several_on_one = used.duplicated(keys).any() if keys else len(sensors) > 1
        if file.options.keypoint or several_on_one:
            sensors = [choose_keypoint(sensors, file.options.keypoint, "sensor")]
        frame = frame[np.isin(texts(frame[sensor]), sensors)]

    def says(columns: list, word: str) -> pd.Series:
        """For each row, whether any of these columns has the word "true" or "false"."""
        cells = frame.filter(map(names.get, columns))
        return cells.isin([word == "true", word, word.upper(), word.title()]).any(axis=1)

    lost = says(["visible"], "false") | (says(_OUTLIERS, "true") & ~says(_VOUCHERS, "true"))
    frame = frame.assign(x=frame.x.mask(lost))
    # A lost fix is kept only if no other row has its moment.
    fixes_first = frame.sort_values("x", key=pd.isna, kind="stable")
    repeated = fixes_first.duplicated([*keys, "time"]).sort_index()
    samples.frame = frame[frame.x.notna() | ~repeated]
    samples.any_order = True
    return recording(samples, file.options)
