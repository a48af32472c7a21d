"""jsPsych's tables, with a row for each trial and the samples in its cells.

A *plugin* writes lists of x, y and time, which any table may have. An *extension* (mouse tracking
or WebGazer) writes one cell of JSON, a list of ``{x, y, t}``. Times are in milliseconds.

`find_samples` turns a table into one with a row for each sample, and notes in ``from_lists``
whether its cells held lists. `recording` then divides that into trials, timed in seconds.
"""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, ranges
from workbench.io.limits import check_size
from workbench.io.recording import Recording
from workbench.io.table.column_names import choose_keypoint
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording
from workbench.trajectories.runs import quantiles

SLOWEST_STEP = 50.0  # ms; a browser reports a moving mouse more often than this
SAMPLE_BYTES = 24  # x, y and t as doubles
_EXTENSIONS = ("mouse_tracking_data", "webgazer_data")


def recognises(file: File) -> bool:
    """jsPsych numbers its rows in ``trial_index``, and each extension has a column of its own."""
    return any(name in file.names for name in ("trial_index", *_EXTENSIONS))


def read(file: File) -> Recording:
    """A trial for each row that has samples."""
    table = file.table
    options = file.options
    extensions = [name for name in _EXTENSIONS if name in file.names]
    if not extensions or "x" in options.roles:  # a plugin's lists, or columns that the user chose
        # Only jsPsych's own output, with lists and a "trial_type", is known to be in milliseconds.
        samples = find_samples(table, options)
        samples.usual_unit = "ms" if samples.from_lists and "trial_type" in file.names else ""
        return recording(samples, options, y_down=samples.from_lists or samples.units == "px")
    name = choose_keypoint(extensions, options.keypoint)  # with both, the user must choose
    # "rt" is each trial's response time; it is all NaN if the file has no such column.
    responses = pd.to_numeric(table.frame.reindex(columns=["rt"]).rt, errors="coerce")
    rows = enumerate(zip(table.frame[name], responses, strict=True), start=1)
    trials = [_samples(cell, response, row, responses.size) for row, (cell, response) in rows]
    # The JSON becomes three columns of lists, as a plugin would have written them.
    columns = {"x": f"{name}.x", "y": f"{name}.y", "time": f"{name}.t"}
    lists = pd.DataFrame([samples.T.tolist() for samples in trials], columns=[*columns.values()])
    frame = table.frame.drop(columns=[*extensions, "mouse_tracking_targets"], errors="ignore")
    samples = find_samples(replace(table, frame=frame.assign(**lists)), options, **columns)
    samples.time_unit = "ms"
    samples.units = "px"
    return recording(samples, options)


def _samples(cell: object, response: float, row: int, rows: int) -> Floats:
    """A cell's events as rows of x, y and t, for a trial whose `response` came after so many ms.

    The mouse is logged only when it moves. So from the trial's start to its response, the time
    between events is filled with the last position, at their usual step: with a step of 10, events
    at 0, 10 and 40 give samples at 0, 10, 20, 30 and 40. Gaze is left as it is.

    `row` is the cell's number, for messages. `rows` is the number of rows in the file: a trial may
    fill only its share of the limit on a file's size.
    """
    try:
        events = json.loads(cell) if isinstance(cell, str) and cell.startswith("[") else []
    except (json.JSONDecodeError, RecursionError):
        raise ValueError(f"The JSON in data row {row} is damaged or cut short.") from None
    samples = np.array([(event["x"], event["y"], event["t"]) for event in events], float)
    if not any(event.get("event") == "mousemove" for event in events):
        return samples.reshape(-1, 3)
    x, y, time = samples[0]
    if time > 0:
        samples = np.vstack([[x, y, 0], samples])
    x, y, time = samples[-1]
    if response > time:
        samples = np.vstack([samples, [x, y, response]])
    steps = np.append(np.diff(samples[:, 2]), 0)
    # The median of the positive steps. `quantiles` takes segments' bounds; here there is just one.
    usual = np.fmin(quantiles(steps, np.array([0, steps.size])), SLOWEST_STEP)
    copies = np.maximum(np.rint(steps / usual), 1)
    check_size(copies.sum() * SAMPLE_BYTES * rows)
    copies = copies.astype(np.int64)
    samples = samples.repeat(copies, axis=0)
    # Copy number k of an event comes k equal parts of its step later.
    copy_numbers = ranges(np.zeros_like(copies), copies)  # copies of 1 and 3 give 0, 0, 1, 2
    samples[:, 2] += copy_numbers * np.repeat(steps / copies, copies)
    return samples
