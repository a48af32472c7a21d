"""What the readers of trackers' arrays share: one keypoint of several animals, frame by frame.

DeepLabCut, SLEAP, movement and C3D each pick the keypoint (the body part to follow), and hand over
a *track* for each animal: arrays by their names, with a value for each frame.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from workbench.io.recording import Options, Recording
from workbench.io.table import samples

# An animal's name, and its track with the columns time, x, y and perhaps z and confidence.
Tracks = Collection[tuple[str, Any]]


def recording(
    tracks: Tracks, options: Options, time_unit: str = "frames", units: str = "px"
) -> Recording:
    """A trial for each animal whose keypoint was ever found. Unnamed ones are numbered."""
    names = [name for name, _ in tracks]
    found = {}
    for i, (name, track) in enumerate(tracks):
        if len(names) > 1 and (not name or names.count(name) > 1):
            name = f"{name or 'track'}_{i}"
        if np.isfinite(track["x"]).any():
            found[name] = pd.DataFrame(track)
    if not found:
        raise ValueError("That keypoint was not found in any frame. Choose another as keypoint.")
    frame = pd.concat(found, ignore_index=True)
    if names != [""]:
        counts = [len(track) for track in found.values()]
        frame["participant"] = pd.Categorical(list(found)).repeat(counts)
    table = samples.SampleTable(frame, time_unit, units)
    return samples.recording(table, options, tracked=True, y_down="z" not in frame)
