"""Which features are near which points, without setting every point against every feature.

Features are sorted along x, so a search goes left and right from a point until none can be near.
A line is a tree of chords, each with how far the line strays from it, so a search opens only the
chords that could hide the nearest part.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from workbench._support.arrays import Bools, Floats, Ints, offsets_of
from workbench._support.compiled import kernel, subroutine

PAIRS = 2**15  # found at a time, so that memory stays flat
POINT, TRACK, LINE, REGION = range(4)
# A node of a line is a chord (x0, y0, x1, y1) and these. A node of a track is (t, x, y, z).
STRAY = 4  # how far the line strays from the chord; 0 where the chord is the line
BELOW = 5  # how many nodes its two halves take
RING = 6  # 1 if the line bounds a region
NODE_COLUMNS = 7
# A box is the lowest corner (x, y, z), the highest corner, and the highest x so far in its group.
HIGH = 3
HIGHEST_X = 6


class Index(NamedTuple):
    """Groups of features, each sorted by its lowest x. Those of group 0 apply to every point."""

    groups: Ints  # where each group starts
    boxes: Floats
    spans: Ints  # the form, the first node, and the node after the last
    nodes: Floats
    most: int  # features that apply to one point

    @property
    def regions(self) -> Bools:
        """Which features have an inside."""
        return self.spans[:, 0] == REGION


def build_index(groups: Sequence[Sequence[Any]], everywhere: bool = False) -> Index:
    """The index of groups of `Feature`. With `everywhere`, none is passed over as too far."""
    features = [feature for group in groups for feature in group]
    counts = np.array([len(group) for group in groups])
    boxes = np.zeros((len(features), HIGHEST_X + 1))
    spans = np.zeros((len(features), 3), np.int64)
    nodes = [np.zeros((0, NODE_COLUMNS))]

    if features:  # the box of a point is that point
        first = np.array([feature.track[0] for feature in features])
        boxes[:, : first.shape[1]] = boxes[:, HIGH : HIGH + first.shape[1]] = first

    if drawn := [k for k, feature in enumerate(features) if feature.shape is not None]:
        shapes = np.array([features[k].shape for k in drawn])
        _, once, which = np.unique(list(map(id, shapes)), return_index=True, return_inverse=True)
        nodes[0], starts = _shape_nodes(shapes[once])  # stimuli that share a shape share its tree
        form = np.where(shapely.area(shapes[once]) > 0, REGION, LINE)
        spans[drawn] = np.column_stack([form, starts[:-1], starts[1:]])[which]
        boxes[np.ix_(drawn, [0, 1, HIGH, HIGH + 1])] = shapely.bounds(shapes)
        boxes[np.ix_(drawn, [2, HIGH + 2])] = [-np.inf, np.inf]  # it stands at every height

    end = len(nodes[0])
    for k, feature in enumerate(features):
        if feature.shape is None and feature.times is not None:
            track = np.column_stack([feature.times, feature.track])
            track = np.pad(track, [(0, 0), (0, NODE_COLUMNS - track.shape[1])])
            nodes.append(track)
            boxes[k, :HIGH] = track[:, 1:4].min(axis=0)
            boxes[k, HIGH:HIGHEST_X] = track[:, 1:4].max(axis=0)
            spans[k] = TRACK, end, end + len(track)
            end += len(track)

    if everywhere:
        boxes[spans[:, 0] == REGION, :HIGHEST_X] = np.repeat([-np.inf, np.inf], 3)
    group = np.repeat(np.arange(len(groups)), counts)
    order = np.lexsort([boxes[:, 0], group])
    boxes = boxes[order]
    high_x = boxes[:, HIGH]  # of points alone, that is sorted already
    boxes[:, HIGHEST_X] = pd.Series(high_x).groupby(group).cummax() if spans.any() else high_x
    most = int(counts[0] + counts[1:].max(initial=0))
    return Index(offsets_of(counts), boxes, spans[order], np.concatenate(nodes), most)


def _shape_nodes(shapes: np.ndarray) -> tuple[Floats, Ints]:
    """The trees of every line and ring, and where each shape's begin."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    parts, part = shapely.get_parts(parts, return_index=True)  # a collection may hold multi-parts
    rings, polygon = shapely.get_rings(parts, return_index=True)
    plain = (shapely.get_type_id(parts) != shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    owner = owner[np.concatenate([part[plain], part[polygon]])]
    order = np.argsort(owner, kind="stable")
    lines = np.concatenate([parts[plain], rings])[order]
    corners = shapely.get_num_coordinates(lines)
    roots = offsets_of(2 * np.maximum(corners - 1, 1) - 1)
    nodes = _trees(shapely.get_coordinates(lines), offsets_of(corners), roots)
    nodes[:, RING] = np.repeat(order >= plain.sum(), np.diff(roots))
    return nodes, roots[np.searchsorted(owner[order], np.arange(len(shapes) + 1))]


@kernel
def _trees(corners: Floats, lines: Ints, roots: Ints) -> Floats:
    """The nodes of lines that start at these corners, and whose trees start at these `roots`.

    Each node is followed by the tree of its first half, and then by that of its second.
    """
    nodes = np.zeros((roots[-1], NODE_COLUMNS))
    first = np.empty(roots[-1], np.int64)  # each node's first and last corner
    last = np.empty(roots[-1], np.int64)
    for line in range(len(lines) - 1):
        first[roots[line]] = lines[line]
        last[roots[line]] = lines[line + 1] - 1
    for k in range(len(nodes)):
        for axis in range(2):
            nodes[k, axis] = corners[first[k], axis]
            nodes[k, 2 + axis] = corners[last[k], axis]
        for corner in range(first[k] + 1, last[k]):
            dx, dy = _from_chord(nodes, k, corners[corner, 0], corners[corner, 1])
            nodes[k, STRAY] = max(nodes[k, STRAY], np.sqrt(dx * dx + dy * dy))
        if last[k] - first[k] > 1:
            # A tree over n segments has 2 n - 1 nodes.
            nodes[k, BELOW] = 2 * (last[k] - first[k] - 1)
            middle = (first[k] + last[k]) // 2
            second = k + 2 * (middle - first[k])
            first[k + 1] = first[k]
            last[k + 1] = first[second] = middle
            last[second] = last[k]
    return nodes


@subroutine
def _from_chord(nodes: Floats, k: int, x: float, y: float) -> tuple[float, float]:
    """The vector to a point from the nearest part of a node's chord."""
    x -= nodes[k, 0]
    y -= nodes[k, 1]
    along_x = nodes[k, 2] - nodes[k, 0]
    along_y = nodes[k, 3] - nodes[k, 1]
    share = (x * along_x + y * along_y) / max(along_x * along_x + along_y * along_y, 1e-300)
    share = min(max(share, 0.0), 1.0)
    return x - share * along_x, y - share * along_y


@subroutine
def _from_edge(
    nodes: Floats, k: int, stop: int, x: float, y: float, reach: float
) -> tuple[float, float, bool]:
    """The vector from a shape's nearest edge, if one is within reach, and if the point is inside.

    It is inside if a ray from it along x crosses the rings an odd number of times. The ray crosses
    a chord that need not be opened as it crosses the line below it.
    """
    best = best_x = best_y = np.inf
    inside = False
    while k < stop:
        dx, dy = _from_chord(nodes, k, x, y)
        distance = np.sqrt(dx * dx + dy * dy)
        stray = nodes[k, STRAY]
        if stray > 0 and distance - stray <= reach * (1 + 1e-9):
            # Open the chord. A look at its second half may spare opening much of the first.
            k += 1
            second = k + 1 + int(nodes[k, BELOW])
            dx, dy = _from_chord(nodes, second, x, y)
            reach = min(reach, np.sqrt(dx * dx + dy * dy) + nodes[second, STRAY])
            continue
        if stray == 0 and distance < best:
            best = distance
            best_x = dx
            best_y = dy
            reach = min(reach, distance)
        x0, y0, x1, y1 = nodes[k, 0], nodes[k, 1], nodes[k, 2], nodes[k, 3]
        if nodes[k, RING] and (y0 > y) != (y1 > y):
            inside ^= x < x0 + (y - y0) * (x1 - x0) / (y1 - y0)
        k += 1 + int(nodes[k, BELOW])
    return best_x, best_y, inside


@subroutine
def _last_up_to(table: Floats, first: int, stop: int, value: float) -> int:
    """The last of some sorted rows that starts with at most this value, or else the first.

    It is a binary search without branches, and without the slice that `np.searchsorted` would take.
    """
    size = stop - first
    while size > 1:
        first += (size // 2) * (table[first + size // 2, 0] <= value)
        size -= size // 2
    return first


@subroutine
def _on_track(nodes: Floats, first: int, stop: int, time: float) -> tuple[float, float, float]:
    """Where a moving point is at a time. Before and after its track, it waits at the end."""
    k = _last_up_to(nodes, first, stop - 1, time)
    before = nodes[k]
    after = nodes[k + 1]
    share = min(max((time - before[0]) / max(after[0] - before[0], 1e-300), 0.0), 1.0)
    return (
        before[1] + share * (after[1] - before[1]),
        before[2] + share * (after[2] - before[2]),
        before[3] + share * (after[3] - before[3]),
    )


@kernel
def find_pairs(
    axes: Floats,
    time: Floats,
    group: Ints,
    start: int,
    reach: float,
    wall: int,
    nearest: bool,
    groups: Ints,
    boxes: Floats,
    spans: Ints,
    nodes: Floats,
    most: int,
    found: Ints,
    vectors: Floats,
) -> tuple[int, int]:
    """Features within reach of (d, n) points, from the point `start` on, among an `Index`'s.

    `time` and `group` have one value, or one for each point. With a `wall` of 1 (or -1) a point
    outside (or inside) a region is past its edge, and is paired however far. With `nearest` a point
    has at most one pair. It fills `found` with rows of point, feature and whether it is past, and
    `vectors` with rows of the vector from the feature in 3D, and its square. Returns the next point
    to search from, and the number of pairs.
    """
    dims, n = axes.shape
    count = 0
    for i in range(start, n):
        if count + most > found.shape[1]:
            return i, count
        x = axes[0, i]
        y = axes[1, i] if dims > 1 else 0.0
        z = axes[2, i] if dims > 2 else 0.0
        stimulus = group[min(i, len(group) - 1)]
        limit = reach
        first_pair = count
        for g in range(0, stimulus + 1, max(stimulus, 1)):  # the shared group, then the stimulus's
            first = groups[g]
            stop = groups[g + 1]
            middle = _last_up_to(boxes, first, stop, x)
            ahead = middle
            step = -1
            while first < stop:
                # Go left from the point until no feature can be near, and then right.
                if step < 0 and (ahead < first or x - boxes[ahead, HIGHEST_X] > limit):
                    ahead = middle + 1
                    step = 1
                if step > 0 and (ahead >= stop or boxes[ahead, 0] - x > limit):
                    break
                k = ahead
                ahead += step

                # The vector from the feature's box, which for a point is the answer.
                dx = x - min(max(x, boxes[k, 0]), boxes[k, HIGH])
                dy = y - min(max(y, boxes[k, 1]), boxes[k, HIGH + 1])
                dz = z - min(max(z, boxes[k, 2]), boxes[k, HIGH + 2])
                if not dx * dx + dy * dy + dz * dz <= limit * limit:
                    continue
                form, node, stop_node = spans[k, 0], spans[k, 1], spans[k, 2]
                past = False
                if form == TRACK:
                    at = _on_track(nodes, node, stop_node, time[min(i, len(time) - 1)])
                    dx = x - at[0]
                    dy = y - at[1]
                    dz = z - at[2]
                elif form != POINT:
                    # Whether a point is inside is quick to learn, and often all that is needed.
                    tried = 0.0 if form == REGION and limit == np.inf else limit
                    dx, dy, inside = _from_edge(nodes, node, stop_node, x, y, tried)
                    past = form == REGION and wall != 0 and inside == (wall < 0)
                    if inside and not wall:
                        dx = dy = 0.0
                    elif (past or tried < limit) and dx * dx + dy * dy > tried * tried:
                        dx, dy, _ = _from_edge(nodes, node, stop_node, x, y, np.inf)

                squared = dx * dx + dy * dy + dz * dz
                if past or squared <= limit * limit:
                    if nearest:  # this pair replaces the last, and only a nearer one can follow
                        count = first_pair
                        limit = np.sqrt(squared)
                    found[0, count] = i
                    found[1, count] = k - first + (groups[1] if g else 0)
                    found[2, count] = past
                    vectors[0, count] = dx
                    vectors[1, count] = dy
                    vectors[2, count] = dz
                    vectors[3, count] = squared
                    count += 1
    return n, count
