"""Any table with a row for each sample, or with lists of samples in its cells."""

from workbench.io.recording import Recording
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording


def recognises(file: File) -> bool:
    return True


def read(file: File) -> Recording:
    samples = find_samples(file.table, file.options)
    in_video = {"y_down": True} if "imagenumber" in file.keys else {}  # FastTrack's
    return recording(samples, file.options, **in_video)
