"""C3D, motion capture's binary format, read by ``ezc3d``. The format's guide is at c3d.org.

A file has a header, then *parameters* in named *groups* (written GROUP:NAME), then the frames. Its
*points* are the markers, and perhaps a model's results. Here a ``capture`` is ezc3d's whole file.
"""

import struct
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.io.formats import poses
from workbench.io.limits import MB, check_size
from workbench.io.recording import ROTATIONS, Recording
from workbench.io.table.column_names import choose_keypoint, length_unit
from workbench.io.table.file import File

_BLOCK = 512  # bytes; the header is the first block, and its first byte numbers the parameters'
_BIG_ENDIAN = 86  # the fourth byte of the parameters in files from MIPS processors
_MOST_FRAMES = 65_535  # that POINT:FRAMES can count; it then means "so many or more"
_TEXT = -1  # the types of parameters
_INTEGER = 2
_MOST_DIMENSIONS = 7  # of a parameter
# The lists in which a model names the "points" that are its results.
_NO_POSITIONS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
# ezc3d hands over the bytes of a name that is not UTF-8 as surrogates.
_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}


def recognises(file: File) -> bool:
    """The first byte is the block of the parameters, nearly always 2, and the second is 0x50."""
    return file.start.startswith(b"\x02\x50") or file.path.suffix.lower() == ".c3d"


def read(file: File) -> Recording:
    """One trial, of the point that the user chose as keypoint.

    C3D marks a frame in which the point was not seen by a negative *residual* (its fourth number),
    and the position is then lost.
    """
    from ezc3d import ezc3d  # the C++ classes, which can hand over a single point

    check_size(file.path.stat().st_size)
    stated = _stated_frames(file)
    capture = ezc3d.c3d(str(file.path))
    point = capture.parameters().group("POINT")
    header = capture.header()
    names = list(map(_tidy, capture.pointNames()[: header.nb3dPoints()]))
    name = choose_keypoint(names, file.options.keypoint)
    for kind in _NO_POSITIONS:
        if name in _texts(point, kind):
            raise ValueError(
                f'"{name}" is among its {kind.lower()}, and is no position. '
                "Choose a marker as keypoint."
            )
    x, y, z, _ = capture.get_points([names.index(name)])[:, 0]
    track = pd.DataFrame({"time": header.firstFrame() + np.arange(x.size), "x": x, "y": y, "z": z})
    track = track.head(_frame_count(stated, capture, x))

    # POINT:Y_SCREEN is the axis that a viewer should draw upwards: a hint, and not a promise.
    drawn_up = "".join(_texts(point, "Y_SCREEN")).lower().removeprefix("+")
    unit, *_ = _texts(point, "UNITS") or [""]
    found = poses.recording(
        [("", track)],  # one mover, without a name
        replace(file.options, rate=header.frameRate()),
        units=length_unit(unit),
    )
    found.up = drawn_up if drawn_up in ROTATIONS else "z"
    found.up_is_assumed = drawn_up != "z"
    return found


def _texts(group: Any, name: str) -> list:
    """The values of a parameter of text; none if it is absent or of another type."""
    if not group.isParameter(name) or group.parameter(name).type() != _TEXT:
        return []
    return list(map(_tidy, group.parameter(name).valuesAsString()))


def _tidy(text: str) -> str:
    """A name without padding, and with any bytes that are not UTF-8 as Latin-1."""
    return text.strip().translate(_AS_LATIN_1)


def _stated_frames(file: File) -> int:
    """The number of frames that the file states in POINT:FRAMES, or 0 if it states none.

    It is read from the bytes, because ezc3d silently lowers it to the frames that it found, which
    would hide that a file is cut short.

    The walk through the parameters also refuses those that are cut short or have an impossible
    shape, on which ezc3d would hang or crash the process.
    """
    with file.path.open("rb") as handle:
        start = handle.read(MB)
    # Blocks count from 1, and the first record follows four bytes that open the parameters.
    at = (start[0] - 1) * _BLOCK + 4
    order = ">" if start[at - 1] == _BIG_ENDIAN else "<"
    frames = 0
    while True:
        # A parameter's record has, with sizes in bytes: its name's length (1), its group (1), the
        # name, the distance from there to the next record (2), its type (1), its number of
        # dimensions (1), their sizes (1 each), and its values.
        length, group = struct.unpack_from("bb", start, at)
        if not length:
            return frames
        at += 2
        name = start[at : at + abs(length)]  # the length is negative if the record is locked
        at += len(name)
        distance, kind, n_dimensions = struct.unpack_from(f"{order}HbB", start, at)
        if group > 0:  # a parameter, and not the record of a group
            if n_dimensions > _MOST_DIMENSIONS or (kind == _TEXT and not n_dimensions):
                raise ValueError(
                    f"Its parameter {name.decode('latin-1')!a} is damaged, or of a shape that "
                    "ezc3d cannot read. Export it as TRC or CSV."
                )
            if name == b"FRAMES" and kind == _INTEGER and not frames:  # POINT's comes first
                (frames,) = struct.unpack_from(f"{order}H", start, at + 4 + n_dimensions)
        if not distance:
            return frames
        at += distance


def _frame_count(count: int, capture: Any, x: np.ndarray) -> int:
    """How many of the frames that ezc3d read are real; or an error if some are missing.

    `count` is from `_stated_frames`, and `x` has a value for each frame that was read. Where the
    count is 65,535, ezc3d reads to the file's end, through the zeros that fill the last block. The
    true count is then in another parameter, or else is found by trimming those zeros.
    """
    if count == _MOST_FRAMES:
        if x.size == count:
            raise ValueError(
                "It has more than 65,535 frames, and ezc3d stops there in a file with a group "
                "ROTATION. Export it as TRC or CSV, or in shorter parts."
            )
        count = max(count, _long_count(capture.parameters()) or np.trim_zeros(x, "b").size)
    if x.size < count:
        raise ValueError(f"It is cut short: it has {x.size:,} of {count:,} frames.")
    return count or x.size


def _long_count(parameters: Any) -> int:
    """The number of frames as C-Motion or Vicon state it beyond 65,535; 0 if neither does."""
    point = parameters.group("POINT")
    if point.isParameter("LONG_FRAMES"):
        return int(*point.parameter("LONG_FRAMES").valuesConvertedAsDouble())
    trial = parameters.isGroup("TRIAL") and parameters.group("TRIAL")
    if trial and trial.isParameter("ACTUAL_END_FIELD"):
        first, last = (  # each is a 32-bit frame number in two 16-bit halves, the low one first
            np.int16(trial.parameter(name).valuesAsInt()).view("<u4").item()
            for name in ("ACTUAL_START_FIELD", "ACTUAL_END_FIELD")
        )
        return last - first + 1
    return 0
