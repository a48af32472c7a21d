"""TrackMate's table of spots, whose rows are in no order."""

import warnings

import numpy as np

from workbench.io.recording import Recording
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording


def recognises(file: File) -> bool:
    return {"trackid", "positionx", "positiony"} <= file.keys


def read(file: File) -> Recording:
    """A trial for each track, which is lost while it is split. A flat image has no z."""
    samples = find_samples(file.table, file.options)
    frame = samples.frame
    when = [name for name in ("trial", "frame", "time") if name in frame]
    split = frame.duplicated(when, keep=False) & (len(when) > 1)
    if split.any():
        warnings.warn(
            f"{split.sum()} spots share their frame and track with another, and count as lost. "
            "To keep them, track without splitting and merging.",
            stacklevel=2,
        )
        frame = frame.assign(x=frame["x"].mask(split))
    if "z" in frame and not frame["z"].any():
        frame = frame.drop(columns="z")
    if len(when) == 3 and not file.options.time_unit and samples.time_unit in ("", "s", "sec"):
        uncalibrated = np.array_equal(frame["time"], frame["frame"])  # ImageJ's second a frame
        frame = frame.drop(columns="time") if uncalibrated else frame
    samples.frame, samples.any_order = frame, True
    return recording(samples, file.options, y_down="z" not in frame)
