"""DeepLabCut's predictions, for one animal or several, as CSV or as pandas' HDF5.

Either holds a row for each frame of the video, and a column for each coordinate (x, y, likelihood)
of each body part. HDF5 is read by h5py, because pandas would need PyTables and run pickled code.
"""

import io
import pickle
from collections import defaultdict
from typing import Any, NoReturn

import h5py
import numpy as np

from workbench.io.formats import poses
from workbench.io.limits import check_size
from workbench.io.recording import Names, Recording
from workbench.io.table.column_names import choose_keypoint
from workbench.io.table.columns import numeric_columns
from workbench.io.table.file import File

# Each column's values by its name: the scorer, perhaps the animal, the body part, the coordinate.
Columns = dict[tuple, Any]

_COORDS = {"x": "x", "y": "y", "z": "z", "likelihood": "confidence"}


def recognises(file: File) -> bool:
    """HDF5 that pandas wrote, or text with header rows that start with bodyparts and coords."""
    firsts = {row[0].lower() for row in file.sheet.rows[:12] if row}
    return "pandas_type" in file.contents or firsts.issuperset({"bodyparts", "coords"})


def read(file: File) -> Recording:
    """A trial for each animal."""
    frames, columns = _from_hdf5(file) if file.holds_arrays else _from_sheet(file)
    named_so = all(isinstance(name, tuple) and len(name) in (3, 4) for name in columns)
    if frames.dtype.kind not in "iuf" or not named_so:
        raise ValueError("It is not DeepLabCut's table of a video's frames.")
    parts = {part: None for *_, part, _ in columns if part}
    chosen = choose_keypoint(parts, file.options.keypoint)
    # For each animal, its arrays by name. A file of one animal does not name it, which gives "".
    tracks: dict[str, dict] = defaultdict(lambda: {"time": frames})
    for (_, *animal, part, coord), values in columns.items():
        if part == chosen and (role := _COORDS.get(coord.lower())):
            tracks["".join(animal)][role] = values
    for track in tracks.values():
        if "x" not in track or "y" not in track:
            raise ValueError(f'The body part "{chosen}" lacks an x or a y column.')
        # The PyTorch engine writes -1 for an animal that it missed.
        track["x"] = np.where(track.get("confidence", 0) < 0, np.nan, track["x"])
    triangulated = any("z" in track for track in tracks.values())
    return poses.recording(tracks.items(), file.options, units="" if triangulated else "px")


def _from_sheet(file: File) -> tuple[np.ndarray, Columns]:
    """The frames and the columns under three header rows, or four with ``individuals``."""
    header: dict[str, Names] = {}
    first = 0  # the row under the header
    while "coords" not in header:
        title, *cells = file.sheet.rows[first] or [""]
        header[title.lower()] = cells
        first += 1
    levels = [header[name] for name in ("individuals", "bodyparts", "coords") if name in header]
    if len(set(map(len, levels))) > 1:
        raise ValueError("Its header rows differ in length.")
    names = [("scorer", *name) for name in zip(*levels, strict=True)]
    shown = {i: f"column {i + 1}" for i, _ in enumerate(["frame", *names])}  # in messages
    table = numeric_columns(file.sheet, first, shown, file.options).dropna(how="all")
    frames, *values = table.to_numpy(float).T
    return frames, dict(zip(names, values, strict=True))


def _from_hdf5(file: File) -> tuple[np.ndarray, Columns]:
    """The frames and the columns. pandas keeps the columns of each type together, as a block.

    Its layout "table" is one record array, with the field "index" and a field for each block; a
    block's column names are pickled in an attribute. Its layout "fixed" has an array (frames,
    columns) for each block. Each level of the column names is then stored as its distinct words
    (``_level``) and each column's index into those (``_label``), and "axis1" has the frames.
    """
    columns: Columns = {}
    with h5py.File(file.path, "r") as stored:
        group = next(node for node in stored.values() if "pandas_type" in node.attrs)
        check_size(sum(getattr(node, "nbytes", 0) for node in group.values()))
        if table := group.get("table"):  # pandas' layout "table"
            rows = table[()]
            for block in rows.dtype.names[1:]:
                names = _PlainValues(io.BytesIO(table.attrs[f"{block}_kind"])).load()
                columns.update(zip(names, rows[block].T, strict=True))
            return rows["index"], columns
        for number in range(group.attrs["nblocks"]):  # its layout "fixed"
            items = f"block{number}_items"
            levels = [
                group[f"{items}_level{i}"].asstr("utf-8")[()][group[f"{items}_label{i}"]]
                for i in range(group.attrs[f"{items}_nlevels"])
            ]
            values = group[f"block{number}_values"][()]
            columns.update(zip(zip(*levels, strict=True), values.T, strict=True))
        return group["axis1"][()], columns


class _PlainValues(pickle.Unpickler):
    """pandas pickles its column names. This reads lists and text, and can load no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError("Its column names are not plain text. Export it as CSV.")
