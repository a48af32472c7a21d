"""SLEAP's analysis files: HDF5, and CSV with a row for each instance or for each point.

In SLEAP's words a *node* is a body part (our keypoint), an *instance* is one animal in one frame,
and a *track* is one animal's instances through the video (our participant).
"""

import json

import h5py
import numpy as np
import xarray as xr

from workbench.io.formats import poses
from workbench.io.limits import check_size
from workbench.io.recording import Names, Options, Recording
from workbench.io.table.column_names import choose_keypoint, key
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording

_ROLES = {"track": "participant", "node": "keypoint", "score": "confidence"}


def recognises(file: File) -> bool:
    """By the names of SLEAP's arrays or columns."""
    if file.holds_arrays:
        return file.contents >= {"tracks", "node_names"}
    keys = file.keys
    return keys >= {"track", "frameidx"} and not keys.isdisjoint({"instancescore", "node"})


def read(file: File) -> Recording:
    """A trial for each track."""
    if file.holds_arrays:
        with h5py.File(file.path, "r") as stored:
            return _from_hdf5(stored, file.options)
    names = {key(name): name for name in file.names}
    known = {role: name for usual, role in _ROLES.items() if (name := names.get(usual))}
    samples = find_samples(file.table, file.options, **known)
    frame = samples.frame
    if "participant" in frame and (score := names.get("instancescore")):
        by_hand = frame[score].isna()  # such an instance replaces the prediction for its frame
        corrected = by_hand.groupby([frame.participant, frame.frame]).transform("any")
        samples.frame = frame[by_hand | ~corrected]
    samples.units = "px"
    return recording(samples, file.options, tracked=True)


def _from_hdf5(file: h5py.File, options: Options) -> Recording:
    """Each track from the first to the last frame in which the keypoint was found."""
    nodes = _names(file["node_names"])
    node = nodes.index(choose_keypoint(nodes, options.keypoint))
    points = file["tracks"]
    dims = _dims(points, len(nodes))
    scores = file.get("point_scores")
    if scores is not None:
        scores = _of_node(scores, [dim for dim in dims if dim != "xy"], node)
    names = iter(_names(file.get("track_names", np.empty(0))))
    tracks = []
    for k, position in enumerate(_of_node(points, dims, node)):
        found = np.flatnonzero(np.isfinite(position[:, 0]))
        frames = np.arange(found.min(), found.max() + 1) if found.size else found
        track = dict(zip("xyz", position[frames].T, strict=False), time=frames)
        if scores is not None:
            track["confidence"] = scores[k, frames]
        tracks.append((next(names, ""), track))
    return poses.recording(tracks, options)


def _names(dataset: h5py.Dataset) -> Names:
    """An HDF5 array of text, as a list."""
    check_size(dataset.nbytes * 100)  # text takes more room than the pointers to it
    return [name.decode() if isinstance(name, bytes) else str(name) for name in dataset[()]]


def _dims(points: h5py.Dataset, n_nodes: int) -> Names:
    """The order of the axes of ``tracks``. Only newer files state it; else the shape tells."""
    if stated := points.attrs.get("dims"):
        return json.loads(stated)
    # With two nodes, the axes "node" and "xy" both have length 2, and the shape cannot tell.
    frames_first = n_nodes != 2 and points.shape[1:3] == (n_nodes, 2)
    if points.file.attrs.get("transpose", not frames_first):
        return ["track", "xy", "node", "frame"]  # for MATLAB, which is the default
    return ["frame", "node", "xy", "track"]


def _of_node(dataset: h5py.Dataset, dims: Names, node: int) -> np.ndarray:
    """One node's values, by track, frame and perhaps axis. No other node's are read."""
    axis = dims.index("node")
    check_size(dataset.nbytes / dataset.shape[axis])
    values = dataset[(slice(None),) * axis + (node,)]
    left = [dim for dim in dims if dim != "node"]
    return xr.Variable(left, values).transpose("track", "frame", ...).values
