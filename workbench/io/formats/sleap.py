"""SLEAP's analysis files: HDF5, and CSV with a row for each instance or for each point."""

import json

import h5py
import numpy as np

from workbench.io.formats import poses
from workbench.io.limits import check_size
from workbench.io.recording import Options, Recording
from workbench.io.table.column_names import choose_keypoint, key
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording


def recognises(file: File) -> bool:
    if file.holds_arrays:
        return {"tracks", "node_names"} <= file.contents
    return {"track", "frameidx"} <= file.keys and bool({"instancescore", "node"} & file.keys)


def read(file: File) -> Recording:
    """A trial for each track."""
    if file.holds_arrays:
        with h5py.File(file.path, "r") as stored:
            return _from_hdf5(stored, file.options)
    names = {key(name): name for name in file.names}
    usual = {"participant": "track", "keypoint": "node", "confidence": "score"}
    known = {role: names[name] for role, name in usual.items() if name in names}
    samples = find_samples(file.table, file.options, **known)
    frame = samples.frame
    if "participant" in frame and (score := names.get("instancescore")):
        by_hand = frame[score].isna()  # such an instance replaces the prediction for its frame
        corrected = by_hand.groupby([frame["participant"], frame["frame"]]).transform("any")
        samples.frame = frame[by_hand | ~corrected]
    samples.units = "px"
    return recording(samples, file.options, tracked=True)


def _from_hdf5(file: h5py.File, options: Options) -> Recording:
    """Each track from the first to the last frame in which the keypoint was found."""
    nodes = _names(file["node_names"])
    node, dims = choose_keypoint(nodes, options.keypoint), _dims(file)
    points = _of_node(file["tracks"], dims, node)
    scores = None
    if "point_scores" in file:
        scores = _of_node(file["point_scores"], [dim for dim in dims if dim != "xy"], node)
    names = _names(file["track_names"]) if "track_names" in file else []
    tracks: list[tuple[str, poses.Track]] = []
    for k, own in enumerate(points):
        found = np.flatnonzero(np.isfinite(own[:, 0]))
        frames = np.arange(found[0], found[-1] + 1) if len(found) else found
        track = {"time": frames, **dict(zip("xyz", own[frames].T, strict=False))}
        if scores is not None:
            track["confidence"] = scores[k, frames]
        tracks.append((names[k] if k < len(names) else "", track))
    return poses.recording(tracks, options)


def _names(dataset: h5py.Dataset) -> list[str]:
    check_size(dataset.nbytes * 100)
    return [name.decode() if isinstance(name, bytes) else str(name) for name in dataset[()]]


def _dims(file: h5py.File) -> list[str]:
    """The order of the axes of ``tracks``. Only newer files state it."""
    if "dims" in file["tracks"].attrs:
        return json.loads(file["tracks"].attrs["dims"])
    dims = ["track", "xy", "node", "frame"]
    shape, nodes = file["tracks"].shape, len(file["node_names"])
    backwards = shape[1:3] != (2, nodes) and shape[1:3] == (nodes, 2)
    return dims if file.attrs.get("transpose", not backwards) else ["frame", "node", "xy", "track"]


def _of_node(dataset: h5py.Dataset, dims: list[str], node: int) -> np.ndarray:
    """One node's values, by track, frame and perhaps axis."""
    check_size(dataset.nbytes / max(dataset.shape[dims.index("node")], 1))
    values = dataset[tuple(node if dim == "node" else slice(None) for dim in dims)]
    left = [dim for dim in dims if dim != "node"]
    return values.transpose([left.index(dim) for dim in ("track", "frame", "xy") if dim in left])
