"""TrackMate's table of spots."""

from collections.abc import Iterable

import pandas as pd

from workbench.io.columns import key, split_unit


def recognises(names: Iterable[str]) -> bool:
    """Whether these are the columns of a table of spots, whose rows are in no order."""
    return {"trackid", "positionx", "positiony"} <= {key(split_unit(name)[0]) for name in names}


def spots(frame: pd.DataFrame) -> pd.DataFrame:
    """The table without the z of zeros that TrackMate writes for flat images."""
    return frame.drop(columns="z") if "z" in frame and not frame["z"].any() else frame
