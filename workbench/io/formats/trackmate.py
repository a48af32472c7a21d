"""TrackMate's table of spots."""

import warnings
from collections.abc import Iterable

import pandas as pd

from workbench.io.table.column_names import key, split_unit


def recognises(names: Iterable[str]) -> bool:
    """Whether these are the columns of a table of spots, whose rows are in no order."""
    return {"trackid", "positionx", "positiony"} <= {key(split_unit(name)[0]) for name in names}


def spots(frame: pd.DataFrame) -> pd.DataFrame:
    """The table without the z of zeros of flat images, and with a track lost where it is split."""
    when = [name for name in ("trial", "frame", "time") if name in frame]
    split = frame.duplicated(when, keep=False) & (len(when) > 1)
    if split.any():
        warnings.warn(
            f"{split.sum()} spots share their frame and track with another, and count as lost. "
            "To keep them, track without splitting and merging.",
            stacklevel=2,
        )
        frame = frame.assign(x=frame["x"].mask(split))
    return frame.drop(columns="z") if "z" in frame and not frame["z"].any() else frame
