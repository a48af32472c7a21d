"""TrackMate's table of *spots* (a cell or particle in one frame), whose rows are in no order.

A track that splits, as when a cell divides, has several spots in a frame, and so no one position.
"""

import warnings

import numpy as np

from workbench.io.recording import Recording
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording


def recognises(file: File) -> bool:
    return file.keys >= {"trackid", "positionx", "positiony"}


def read(file: File) -> Recording:
    """A trial for each track, which is lost while it is split. A flat image has no z."""
    samples = find_samples(file.table, file.options)
    frame = samples.frame
    # TRACK_ID is now the column "trial". Two rows of one track at one moment are a split.
    moments = frame.filter(["trial", "frame", "time"])
    split = moments.duplicated(keep=False)
    if moments.shape[1] > 1 and split.any():
        warnings.warn(
            f"{split.sum()} spots share their frame and track with another, and count as lost. "
            "To keep them, track without splitting and merging.",
            stacklevel=2,
        )
        frame = frame.assign(x=frame.x.mask(split))
    if "z" in frame and not frame.z.any():
        frame = frame.drop(columns="z")
    in_seconds = not file.options.time_unit and samples.time_unit in ("", "s", "sec")
    if in_seconds and "frame" in frame and np.array_equal(frame.get("time"), frame.frame):
        # ImageJ counts a second for each frame of an uncalibrated video. Without that false clock,
        # the user is asked for the rate.
        frame = frame.drop(columns="time")
    samples.frame = frame
    samples.any_order = True
    return recording(samples, file.options, y_down="z" not in frame, up_is_assumed=False)
