"""DeepLabCut's predictions, for one animal or several, as CSV or as pandas' HDF5."""

import io
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import h5py
import numpy as np

from workbench.io.formats import poses
from workbench.io.limits import check_size
from workbench.io.recording import Options, Recording
from workbench.io.table.column_names import choose_keypoint
from workbench.io.table.file import File
from workbench.io.table.header import body
from workbench.io.table.text import Sheet
from workbench.io.table.values import numbers

_COORDS = {"x": "x", "y": "y", "z": "z", "likelihood": "confidence"}


def recognises(file: File) -> bool:
    firsts = {row[0].lower() for row in file.sheet.rows[:12] if row}
    return "pandas_type" in file.contents or {"bodyparts", "coords"} <= firsts


def read(file: File) -> Recording:
    """A trial for each animal."""
    if not file.holds_arrays:
        return _from_sheet(file.sheet, file.options)
    with h5py.File(file.path, "r") as stored:  # in pandas' "table" or "fixed" layout
        group = next(node for node in stored.values() if "pandas_type" in node.attrs)
        check_size(sum(getattr(node, "nbytes", 0) for node in group.values()))
        frames, names, values = _table(group) if "table" in group else _fixed(group)
    if frames.dtype.kind not in "iu" or not all(len(name) in (3, 4) for name in names):
        raise ValueError("It is a pandas table, but not DeepLabCut's of a video.")
    columns = [(name[1] if len(name) == 4 else "", *name[-2:]) for name in names]
    return _recording(frames, columns, values.T.__getitem__, file.options)


def _from_sheet(sheet: Sheet, options: Options) -> Recording:
    """The recording under three header rows, or four with ``individuals``."""
    first = [row[0].lower() if row else "" for row in sheet.rows].index("coords") + 1
    header = {row[0].lower(): row[1:] for row in sheet.rows[:first] if row}
    coords = header["coords"]
    levels = header.get("individuals", [""] * len(coords)), header["bodyparts"], coords
    if len(set(map(len, levels))) > 1:
        raise ValueError("Its header rows differ in length.")
    names = ["frame", *(f"{i + 2}" for i in range(len(coords)))]
    frame = body(sheet, first, names, options).frame.dropna(how="all")
    if frame["frame"].dtype.kind not in "if":
        raise ValueError("Its rows are labelled images, not the frames of a video.")
    return _recording(
        numbers(frame["frame"]).to_numpy(),
        list(zip(*levels, strict=True)),
        lambda i: numbers(frame[f"{i + 2}"]).to_numpy(float),
        options,
    )


class _PlainValues(pickle.Unpickler):
    """pandas pickles its column names. This reads lists and text, and can load no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError("Its column names are not plain text. Export it as CSV.")


def _table(group: h5py.Group) -> tuple[np.ndarray, list[Any], np.ndarray]:
    table = group["table"]
    try:
        names = _PlainValues(io.BytesIO(bytes(table.attrs["values_block_0_kind"]))).load()
    except pickle.UnpicklingError:
        raise ValueError("Its column names are damaged.") from None
    rows = table[()]
    return rows["index"], [n if isinstance(n, tuple) else () for n in names], rows["values_block_0"]


def _fixed(group: h5py.Group) -> tuple[np.ndarray, list[Any], np.ndarray]:
    levels = [
        np.char.decode(group[f"block0_items_level{i}"][()])[group[f"block0_items_label{i}"][()]]
        for i in range(group.attrs["block0_items_nlevels"])
    ]
    return group["axis1"][()], list(zip(*levels, strict=True)), group["block0_values"][()]


def _recording(
    frames: np.ndarray,
    columns: Sequence[tuple[str, ...]],
    values: Callable[[int], np.ndarray],
    options: Options,
) -> Recording:
    parts = list(dict.fromkeys(part for _, part, _ in columns if part))
    chosen = parts[choose_keypoint(parts, options.keypoint)]
    tracks: dict[str, dict[str, np.ndarray]] = {}
    for i, (animal, part, coord) in enumerate(columns):
        if part == chosen and coord.lower() in _COORDS:
            tracks.setdefault(animal, {"time": frames})[_COORDS[coord.lower()]] = values(i)
    if not tracks or not all({"x", "y"} <= set(track) for track in tracks.values()):
        raise ValueError(f'The body part "{chosen}" lacks an x or a y column.')
    for track in tracks.values():  # the PyTorch engine writes -1 for an animal that it missed
        track["x"] = np.where(track.get("confidence", 0) < 0, np.nan, track["x"])
    solid = any("z" in track for track in tracks.values())  # triangulated, so not in pixels
    return poses.recording(list(tracks.items()), options, units="" if solid else "px")
