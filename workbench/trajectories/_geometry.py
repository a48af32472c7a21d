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
# A node's columns, after the chord's x0, y0, x1 and y1. A track's nodes are t, x, y and z instead.
STRAY, BELOW, RING = 4, 5, 6


class Index(NamedTuple):
    """Groups of features, each sorted by its lowest x. Those of group 0 apply to every point."""

    groups: Ints  # where each group starts
    boxes: Floats  # the lowest and highest corner in 3D, and the highest x so far in the group
    spans: Ints  # the form, the first node, and the node after the last
    nodes: Floats
    most: int  # features that apply to one point

    @property
    def regions(self) -> Bools:
        return self.spans[:, 0] == REGION


def build_index(groups: Sequence[Sequence[Any]], everywhere: bool = False) -> Index:
    """The index of groups of `Feature`. With `everywhere`, none is passed over as too far."""
    features, counts = [f for group in groups for f in group], np.array([len(g) for g in groups])
    boxes, spans = np.zeros((len(features), 7)), np.zeros((len(features), 3), np.int64)
    if features:
        first = np.array([feature.track[0] for feature in features])
        boxes[:, : first.shape[1]] = boxes[:, 3 : 3 + first.shape[1]] = first
    nodes = [np.zeros((0, 7))]
    if drawn := [k for k, feature in enumerate(features) if feature.shape is not None]:
        shapes = np.array([features[k].shape for k in drawn])
        _, once, which = np.unique(list(map(id, shapes)), return_index=True, return_inverse=True)
        nodes[0], starts = _shape_nodes(shapes[once])
        form = np.where(shapely.area(shapes[once]) > 0, REGION, LINE)
        spans[drawn] = np.column_stack([form, starts[:-1], starts[1:]])[which]
        boxes[np.ix_(drawn, [0, 1, 3, 4])] = shapely.bounds(shapes)
        boxes[drawn, 2], boxes[drawn, 5] = -np.inf, np.inf
    end = len(nodes[0])
    for k, feature in enumerate(features):
        if feature.shape is None and feature.times is not None:
            track = np.column_stack([feature.times, feature.track])
            nodes.append(track := np.pad(track, [(0, 0), (0, 7 - track.shape[1])]))
            boxes[k, :3], boxes[k, 3:6] = track[:, 1:4].min(axis=0), track[:, 1:4].max(axis=0)
            spans[k] = TRACK, end, (end := end + len(track))
    if everywhere:
        boxes[spans[:, 0] == REGION, :6] = np.repeat([-np.inf, np.inf], 3)
    group = np.repeat(np.arange(len(groups)), counts)
    order = np.lexsort([boxes[:, 0], group])
    boxes, spans = boxes[order], spans[order]
    boxes[:, 6] = pd.Series(boxes[:, 3]).groupby(group).cummax() if spans.any() else boxes[:, 3]
    most = int(counts[0] + counts[1:].max(initial=0))
    return Index(offsets_of(counts), boxes, spans, np.concatenate(nodes), most)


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
    """Each node is followed by the tree of its first half, and then by that of its second."""
    nodes, ends = np.zeros((roots[-1], 7)), np.empty((roots[-1], 2), np.int64)
    for line in range(len(lines) - 1):
        ends[roots[line], 0], ends[roots[line], 1] = lines[line], lines[line + 1] - 1
    for k in range(len(nodes)):
        a, b = ends[k, 0], ends[k, 1]
        for axis in range(2):
            nodes[k, axis], nodes[k, 2 + axis] = corners[a, axis], corners[b, axis]
        for c in range(a + 1, b):
            x, y = _from_chord(nodes, k, corners[c, 0], corners[c, 1])
            nodes[k, STRAY] = max(nodes[k, STRAY], np.sqrt(x * x + y * y))
        if b - a > 1:
            middle, nodes[k, BELOW] = (a + b) // 2, 2 * (b - a - 1)
            second = k + 2 * (middle - a)
            ends[k + 1, 0], ends[k + 1, 1], ends[second, 0], ends[second, 1] = a, middle, middle, b
    return nodes


@subroutine
def _from_chord(nodes: Floats, k: int, x: float, y: float) -> tuple[float, float]:
    x, y = x - nodes[k, 0], y - nodes[k, 1]
    u, v = nodes[k, 2] - nodes[k, 0], nodes[k, 3] - nodes[k, 1]
    share = min(max((x * u + y * v) / max(u * u + v * v, 1e-300), 0.0), 1.0)
    return x - share * u, y - share * v


@subroutine
def _from_edge(
    nodes: Floats, k: int, stop: int, x: float, y: float, reach: float
) -> tuple[float, float, bool]:
    """The vector from a shape's nearest edge, if one is within reach, and if the point is inside.

    A ray from the point crosses a chord that need not be opened as it crosses the line below it.
    """
    best, best_x, best_y, inside = np.inf, np.inf, np.inf, False
    while k < stop:
        u, v = _from_chord(nodes, k, x, y)
        distance, stray = np.sqrt(u * u + v * v), nodes[k, STRAY]
        if stray > 0 and distance - stray <= reach * (1 + 1e-9):
            k += 1
            second = k + 1 + int(nodes[k, BELOW])
            u, v = _from_chord(nodes, second, x, y)
            reach = min(reach, np.sqrt(u * u + v * v) + nodes[second, STRAY])
            continue
        if stray == 0 and distance < best:
            best, best_x, best_y, reach = distance, u, v, min(reach, distance)
        x0, y0, x1, y1 = nodes[k, 0], nodes[k, 1], nodes[k, 2], nodes[k, 3]
        if nodes[k, RING] and (y0 > y) != (y1 > y):
            inside ^= x < x0 + (y - y0) * (x1 - x0) / (y1 - y0)
        k += 1 + int(nodes[k, BELOW])
    return best_x, best_y, inside


@subroutine
def _last_up_to(table: Floats, first: int, stop: int, value: float) -> int:
    """The last of some sorted rows that starts with at most this value, or else the first."""
    size = stop - first
    while size > 1:
        first += (size // 2) * (table[first + size // 2, 0] <= value)
        size -= size // 2
    return first


@subroutine
def _on_track(nodes: Floats, first: int, stop: int, time: float) -> tuple[float, float, float]:
    a = _last_up_to(nodes, first, stop - 1, time)
    p, q = nodes[a], nodes[a + 1]
    share = min(max((time - p[0]) / max(q[0] - p[0], 1e-300), 0.0), 1.0)
    return p[1] + share * (q[1] - p[1]), p[2] + share * (q[2] - p[2]), p[3] + share * (q[3] - p[3])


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
    (dims, n), count = axes.shape, 0
    for i in range(start, n):
        if count + most > found.shape[1]:
            return i, count
        x, y, z = axes[0, i], axes[1, i] if dims > 1 else 0.0, axes[2, i] if dims > 2 else 0.0
        own, limit, before = group[min(i, len(group) - 1)], reach, count
        for g in range(0, own + 1, max(own, 1)):
            first, stop = groups[g], groups[g + 1]
            middle = _last_up_to(boxes, first, stop, x)
            f, step = middle, -1
            while first < stop:
                if step < 0 and (f < first or x - boxes[f, 6] > limit):
                    f, step = middle + 1, 1
                if step > 0 and (f >= stop or boxes[f, 0] - x > limit):
                    break
                k, f, past = f, f + step, False
                u = x - min(max(x, boxes[k, 0]), boxes[k, 3])
                v = y - min(max(y, boxes[k, 1]), boxes[k, 4])
                w = z - min(max(z, boxes[k, 2]), boxes[k, 5])
                if not u * u + v * v + w * w <= limit * limit:
                    continue
                form, a, b = spans[k, 0], spans[k, 1], spans[k, 2]
                if form == TRACK:
                    u, v, w = _on_track(nodes, a, b, time[min(i, len(time) - 1)])
                    u, v, w = x - u, y - v, z - w
                elif form != POINT:
                    tried = 0.0 if form == REGION and limit == np.inf else limit
                    u, v, inside = _from_edge(nodes, a, b, x, y, tried)
                    past = form == REGION and wall != 0 and inside == (wall < 0)
                    if inside and not wall:
                        u, v = 0.0, 0.0
                    elif (past or tried < limit) and u * u + v * v > tried * tried:
                        u, v, _ = _from_edge(nodes, a, b, x, y, np.inf)
                squared = u * u + v * v + w * w
                if past or squared <= limit * limit:
                    if nearest:
                        count, limit = before, np.sqrt(squared)
                    found[0, count], found[2, count] = i, past
                    found[1, count] = k - first + (groups[1] if g else 0)
                    vectors[0, count], vectors[1, count], vectors[2, count] = u, v, w
                    vectors[3, count] = squared
                    count += 1
    return n, count
