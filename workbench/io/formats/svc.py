"""Pen tablets' SVC text: a count, then rows of x, y, time, button and perhaps three more."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.io.recording import Options, Recording
from workbench.io.table.time import in_seconds
from workbench.trajectories.frames import split_trials

_COLUMNS = ("x", "y", "time", "contact", "azimuth", "altitude", "pressure")
_START = re.compile(
    rb"\s*(\d{1,12})[ \t]*[\r\n]\s*((?:[-+.\deE]+[ \t]+){3,6}[-+.\deE]+)[ \t]*(?:[\r\n]|$)"
)


def recognises(data: bytes) -> bool:
    """Whether some text starts with a count and a row of four or seven numbers."""
    start = _START.match(data[:1000])
    return start is not None and len(start[2].split()) in (4, 7)


def read(data: bytes, path: Path, options: Options) -> Recording:
    """One trial. In ``.svc`` files button 0 is a hovering pen; in SVC2004's, a run's start."""
    frame = _rows(data)
    name = re.match(r"(?i)(U(?:SER)?\d+)[S_](\d+)\.", path.name)
    up = frame["contact"].to_numpy() == 0
    hovers = np.sum(up[1:] & up[:-1]) > np.sum(up) / 2
    if ".svc" not in path.name.lower() and (name or not hovers):
        frame["run"] = np.cumsum(up) - up[0]
        del frame["contact"]
    recording = Recording(in_seconds(split_trials(frame), "time", "", options, usual="ms"))
    if name:
        recording.label({"participant": name[1], "trial": name[0][:-1], "signature": int(name[2])})
    return recording


def _rows(data: bytes) -> pd.DataFrame:
    if not recognises(data):
        raise ValueError("It does not start as SVC does: a count, then rows of 4 or 7 numbers.")
    count, _, rest = data.lstrip().replace(b"\r", b"\n").partition(b"\n")
    try:
        values = np.loadtxt(io.BytesIO(rest), ndmin=2)
    except ValueError as error:
        cause = str(error).partition(";")[0].rstrip(".")
        raise ValueError(f"The file is damaged or cut short: {cause}.") from None
    if len(values) < int(count) - 1:  # some programs count one too many or too few
        raise ValueError(
            f"It is cut short: it announces {int(count)} samples and has {len(values)}."
        )
    return pd.DataFrame(values, columns=list(_COLUMNS[: values.shape[1]]))
