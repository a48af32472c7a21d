"""DeepLabCut's predictions, for one animal or several, as CSV or as pandas' HDF5."""

import io
import pickle
from typing import NoReturn

import h5py
import numpy as np

from workbench.io.formats import poses
from workbench.io.limits import check_size
from workbench.io.recording import Recording
from workbench.io.table.column_names import choose_keypoint
from workbench.io.table.file import File
from workbench.io.table.header import body
from workbench.io.table.values import numbers

# The frames; each column's scorer, perhaps animal, body part and coordinate; and the values.
Predictions = tuple[np.ndarray, list[tuple[str, ...]], np.ndarray]

_COORDS = {"x": "x", "y": "y", "z": "z", "likelihood": "confidence"}


def recognises(file: File) -> bool:
    firsts = {row[0].lower() for row in file.sheet.rows[:12] if row}
    return "pandas_type" in file.contents or {"bodyparts", "coords"} <= firsts


def read(file: File) -> Recording:
    """A trial for each animal."""
    frames, names, values = _from_hdf5(file) if file.holds_arrays else _from_sheet(file)
    if frames.dtype.kind not in "iuf" or not all(len(name) in (3, 4) for name in names):
        raise ValueError("It is not DeepLabCut's table of a video's frames.")
    parts = list(dict.fromkeys(name[-2] for name in names if name[-2]))
    chosen = parts[choose_keypoint(parts, file.options.keypoint)]
    tracks: dict[str, dict[str, np.ndarray]] = {}
    for (_, *animal, part, coord), column in zip(names, values.T, strict=True):
        if part == chosen and coord.lower() in _COORDS:
            tracks.setdefault("".join(animal), {"time": frames})[_COORDS[coord.lower()]] = column
    if not tracks or not all({"x", "y"} <= set(track) for track in tracks.values()):
        raise ValueError(f'The body part "{chosen}" lacks an x or a y column.')
    for track in tracks.values():  # the PyTorch engine writes -1 for an animal that it missed
        track["x"] = np.where(track.get("confidence", 0) < 0, np.nan, track["x"])
    solid = any("z" in track for track in tracks.values())  # triangulated, so not in pixels
    return poses.recording(list(tracks.items()), file.options, units="" if solid else "px")


def _from_sheet(file: File) -> Predictions:
    """The table under three header rows, or four with ``individuals``."""
    first = [row[0].lower() if row else "" for row in file.sheet.rows].index("coords") + 1
    header = {row[0].lower(): row[1:] for row in file.sheet.rows[:first] if row}
    levels = [header[name] for name in ("individuals", "bodyparts", "coords") if name in header]
    if len(set(map(len, levels))) > 1:
        raise ValueError("Its header rows differ in length.")
    numbered = ["frame", *(f"{i + 2}" for i in range(len(levels[0])))]
    table = body(file.sheet, first, numbered, file.options).frame.dropna(how="all")
    values = np.column_stack([numbers(table[name]).to_numpy(float) for name in numbered[1:]])
    return np.asarray(table["frame"]), [("", *name) for name in zip(*levels, strict=True)], values


def _from_hdf5(file: File) -> Predictions:
    """The table in pandas' "table" or "fixed" layout."""
    with h5py.File(file.path, "r") as stored:
        group = next(node for node in stored.values() if "pandas_type" in node.attrs)
        check_size(sum(getattr(node, "nbytes", 0) for node in group.values()))
        return _table(group) if "table" in group else _fixed(group)


class _PlainValues(pickle.Unpickler):
    """pandas pickles its column names. This reads lists and text, and can load no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError("Its column names are not plain text. Export it as CSV.")


def _table(group: h5py.Group) -> Predictions:
    names = _PlainValues(io.BytesIO(bytes(group["table"].attrs["values_block_0_kind"]))).load()
    rows = group["table"][()]
    return rows["index"], [n if isinstance(n, tuple) else () for n in names], rows["values_block_0"]


def _fixed(group: h5py.Group) -> Predictions:
    levels = [
        np.char.decode(group[f"block0_items_level{i}"][()])[group[f"block0_items_label{i}"][()]]
        for i in range(group.attrs["block0_items_nlevels"])
    ]
    return group["axis1"][()], list(zip(*levels, strict=True)), group["block0_values"][()]
