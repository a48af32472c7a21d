"""Pen tablets' SVC text: a count, then rows of x, y, time, button and perhaps three more."""

import io
import re

import numpy as np
import pandas as pd

from workbench.io.recording import Recording, advice
from workbench.io.table.file import File
from workbench.io.table.samples import Samples, recording

_LONGEST_SLIP = 60  # steps by which a tablet's clock may go back as the pen lands
_COLUMNS = ("x", "y", "time", "contact", "azimuth", "altitude", "pressure")
_START = re.compile(
    rb"\s*(\d{1,12})[ \t]*[\r\n]\s*((?:[-+.\deE]+[ \t]+){3,6}[-+.\deE]+)[ \t]*(?:[\r\n]|$)"
)


def recognises(file: File) -> bool:
    named = file.path.suffix.lower() == ".svc"
    return file.options.columns is None and (named or _starts_so(file.text))


def _starts_so(data: bytes) -> bool:
    start = _START.match(data[:1000])
    return start is not None and len(start[2].split()) in (4, 7)


def read(file: File) -> Recording:
    """One trial. In ``.svc`` files button 0 is a hovering pen; in SVC2004's, a run's start."""
    frame = _rows(file.text)
    name = re.match(r"(?i)(U(?:SER)?\d+)[S_](\d+)\.", file.path.name)
    up = frame["contact"].to_numpy() == 0
    hovers = np.sum(up[1:] & up[:-1]) > np.sum(up) / 2
    if ".svc" not in file.path.name.lower() and (name or not hovers):
        frame["run"] = np.cumsum(up) - up[0]
        del frame["contact"]
    else:
        frame["time"] = _without_slips(frame["time"].to_numpy(), up)
    found = recording(Samples(frame, usual_unit="ms"), file.options)
    if name:
        found.label({"participant": name[1], "trial": name[0][:-1], "signature": int(name[2])})
    return found


def _without_slips(time: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The rows are in order, so where the clock goes back at a touch or a lift, a step passed."""
    steps = np.diff(time)
    usual = np.median(steps[steps > 0]) if np.any(steps > 0) else 0
    near_change = np.convolve(np.diff(up, prepend=up[0]), np.ones(5))[3:-2] > 0
    slips = (steps < 0) & (steps > -_LONGEST_SLIP * usual) & near_change
    return time + np.append(0, np.cumsum(np.where(slips, usual - steps, 0)))


def _rows(data: bytes) -> pd.DataFrame:
    if not _starts_so(data):
        raise ValueError(
            "It does not start as SVC does: a count, then rows of 4 or 7 numbers. "
            f"If it is a table, pass {advice(format='table')}."
        )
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
