"""What the trackers' arrays share: one keypoint of several animals, frame by frame."""

import numpy as np
import pandas as pd

from workbench.io.recording import Arrays, Options, Recording
from workbench.io.table import samples

Tracks = list[tuple[str, Arrays]]  # an animal's name; its time, x, y and perhaps z and confidence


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
            found[name] = track
    if not found:
        raise ValueError("That keypoint was not found in any frame. Choose another as keypoint.")
    first, *_ = found.values()
    frame = pd.DataFrame({c: np.concatenate([track[c] for track in found.values()]) for c in first})
    if names != [""]:
        counts = [track["x"].size for track in found.values()]
        frame["participant"] = pd.Categorical(list(found)).repeat(counts)
    table = samples.Samples(frame, time_unit, units)
    return samples.recording(table, options, tracked=True, y_down="z" not in first)
