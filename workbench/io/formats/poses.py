"""What the trackers' arrays share: one keypoint of several animals, frame by frame."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from workbench.io.recording import Options, Recording
from workbench.io.table import samples

Track = Mapping[str, np.ndarray]  # time, x, y and perhaps z and confidence


def recording(
    tracks: list[tuple[str, Track]], options: Options, unit: str = "frames", units: str = "px"
) -> Recording:
    """A trial for each animal whose keypoint was ever found. Unnamed ones are numbered."""
    names = [name for name, _ in tracks]
    if len(names) > 1:
        names = [
            n if n and names.count(n) == 1 else f"{n or 'track'}_{i}" for i, n in enumerate(names)
        ]
    seen = {n: t for n, (_, t) in zip(names, tracks, strict=True) if np.isfinite(t["x"]).any()}
    if not seen:
        raise ValueError("That keypoint was not found in any frame. Choose another as keypoint.")
    first = next(iter(seen.values()))
    frame = pd.DataFrame({c: np.concatenate([t[c] for t in seen.values()]) for c in first})
    if names != [""]:
        codes = np.repeat(np.arange(len(seen)), [len(track["x"]) for track in seen.values()])
        frame["participant"] = pd.Categorical.from_codes(codes, pd.Index(list(seen)))
    found = samples.Samples(frame, unit, units)
    return samples.recording(found, options, tracked=True, y_down="z" not in first)
