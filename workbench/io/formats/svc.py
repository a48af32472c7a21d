"""Pen tablets' SVC text: a count, then rows of x, y, time, button and perhaps three more.

Two dialects share that layout. In ``.svc`` files button 0 means that the pen hovers. In those of
the SVC2004 signature competition it marks the first sample of a pen-down run, and nothing hovers. A
*slip* is a step back of the tablet's clock as the pen lands or lifts. The button is read as the
column "contact". A *run* is an unbroken stretch of samples, here one pen-down trace.
"""

import io
import re

import numpy as np

from workbench.io.recording import Arrays, Recording, advice
from workbench.io.table.columns import as_frame
from workbench.io.table.file import File
from workbench.io.table.samples import SampleTable, recording
from workbench.io.table.time import median_step

_LONGEST_SLIP = 60  # steps by which a tablet's clock may go back as the pen lands
_NEAR = np.ones(5)  # a slip comes within two samples of a touch or a lift
_COLUMNS = ["x", "y", "time", "contact", "azimuth", "altitude", "pressure"]
# A line with the count, and one with four or seven numbers.
_START = re.compile(
    rb"\s*\d{1,12}[ \t]*[\r\n]\s*(?:(?:[-+.\deE]+[ \t]+){3}){1,2}[-+.\deE]+[ \t]*(?:[\r\n]|$)"
)
_SIGNATURE = re.compile(r"(?i)((U(?:SER)?\d+)[S_](\d+))\.")  # SVC2004's names: U10S21.TXT


def recognises(file: File) -> bool:
    """By the suffix or the first two lines, unless the user names the columns."""
    named = file.path.suffix.lower() == ".svc"
    return not file.options.picks_columns and bool(named or _START.match(file.text, endpos=1000))


def read(file: File) -> Recording:
    """One trial. The dialect is told by the file's name, or else by stretches of button 0.

    A hovering pen gives many zeros in a row, whereas in SVC2004 each zero stands alone.
    """
    columns = _columns(file.text)
    signature = _SIGNATURE.match(file.path.name)
    up = columns["contact"] == 0
    hovers = 2 * np.sum(up[1:] & up[:-1]) > up.sum()  # most zeros then follow another
    if ".svc" in file.path.name.lower() or (hovers and not signature):
        columns["time"] = _without_slips(columns["time"], up)
    else:
        columns["run"] = np.cumsum(up) - up[0]  # each zero starts a run, and runs count from 0
        del columns["contact"]
    found = recording(SampleTable(as_frame(columns, up.size), usual_unit="ms"), file.options)
    if signature:
        trial, writer, number = signature.groups()
        found.label({"participant": writer, "trial": trial, "signature": int(number)})
    return found


def _without_slips(time: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The clock with each slip made one usual step forwards, since the rows are in order.

    `up` says for each sample whether the pen is off the tablet.
    """
    steps = np.diff(time, prepend=time[0])
    usual = median_step(time)
    # The convolution spreads each change of the button over two samples to either side.
    near_change = np.convolve(np.diff(up, prepend=up[0]), _NEAR)[2:-2] > 0
    slips = (steps < 0) & (steps > -_LONGEST_SLIP * usual) & near_change
    return time + np.cumsum(np.where(slips, usual - steps, 0))


def _columns(data: bytes) -> Arrays:
    """The file's columns by their roles, or an error if it is not whole."""
    if not _START.match(data, endpos=1000):
        raise ValueError(
            "It does not start as SVC does: a count, then rows of 4 or 7 numbers. "
            f"If it is a table, pass {advice(format='table')}."
        )
    first_line, rest = data.replace(b"\r", b"\n").split(maxsplit=1)
    count = int(first_line)
    try:
        values = np.loadtxt(io.BytesIO(rest), ndmin=2)
    except ValueError as error:
        cause, *_ = str(error).rstrip(".").split(";")  # without NumPy's advice
        raise ValueError(f"The file is damaged or cut short: {cause}.") from None
    n_samples = len(values)
    if n_samples < count - 1:  # some programs count one too many or too few
        raise ValueError(f"It is cut short: it announces {count} samples and has {n_samples}.")
    return dict(zip(_COLUMNS, values.T, strict=False))
