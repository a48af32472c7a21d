"""C3D, motion capture's binary format, read by the package ``c3d``."""

import warnings
from dataclasses import replace

import numpy as np

from workbench.io.formats import poses
from workbench.io.limits import check_size
from workbench.io.recording import Recording
from workbench.io.table.column_names import choose_keypoint, length_unit
from workbench.io.table.file import File


def recognises(file: File) -> bool:
    """The first byte is the block of the parameters, nearly always 2, and the second is 0x50."""
    return file.start[:2] == b"\x02\x50" or file.path.suffix.lower() == ".c3d"


def read(file: File) -> Recording:
    """One point, which is lost where its residual is negative."""
    from c3d import Reader

    check_size(file.path.stat().st_size)
    with file.path.open("rb") as handle, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about analog channels and padding
        reader = Reader(handle)
        names = [name.strip() for name in reader.point_labels[: reader.point_used]]
        k = choose_keypoint(names, file.options.keypoint)
        rows = [(frame, *points[k, :4]) for frame, points, _ in reader.read_frames(copy=False)]
    if len(rows) < reader.frame_count:
        raise ValueError(f"It is cut short: it has {len(rows)} of {reader.frame_count} frames.")
    frame, x, y, z, residual = np.array(rows, dtype=float).T
    track = {"time": frame - 1, "x": np.where(residual < 0, np.nan, x), "y": y, "z": z}
    units = reader.get("POINT:UNITS")
    units = length_unit(units.string_value) if units else ""
    options = replace(file.options, rate=float(reader.point_rate))
    return poses.recording([("", track)], options, units=units)
