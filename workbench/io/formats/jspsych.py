"""jsPsych's trial tables: a plugin's lists, or an extension's JSON of ``{x, y, t}`` in cells."""

import json
from dataclasses import replace

import pandas as pd

from workbench.io.recording import Recording
from workbench.io.table.column_names import choose_keypoint
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording

_EXTENSIONS = ("mouse_tracking_data", "webgazer_data")


def recognises(file: File) -> bool:
    return "trial_index" in file.names or any(name in file.names for name in _EXTENSIONS)


def read(file: File) -> Recording:
    """A trial for each row that has samples."""
    table, options = file.table, file.options
    extensions = [name for name in _EXTENSIONS if name in file.names]
    if not extensions or "x" in options.roles:
        samples = find_samples(table, options)
        samples.usual_unit = "ms" if samples.from_lists and "trial_type" in file.names else ""
        return recording(samples, options, y_down=samples.from_lists or samples.units == "px")
    name = extensions[choose_keypoint(extensions, options.keypoint)]
    events = [_events(cell, row) for row, cell in enumerate(table.frame[name], start=1)]
    lists = {f"{name}.{k}": [str([e[k] for e in own]) for own in events] for k in "xyt"}
    frame = table.frame.drop(columns=[*extensions, "mouse_tracking_targets"], errors="ignore")
    table = replace(table, frame=frame.assign(**{n: pd.Categorical(v) for n, v in lists.items()}))
    samples = find_samples(table, options, **dict(zip(("x", "y", "time"), lists, strict=True)))
    samples.time_unit, samples.units = "ms", "px"
    return recording(samples, options)


def _events(cell: object, row: int) -> list[dict[str, float]]:
    try:
        return json.loads(cell) if isinstance(cell, str) and cell.startswith("[") else []
    except (json.JSONDecodeError, RecursionError):
        raise ValueError(f"The JSON in data row {row} is damaged or cut short.") from None
