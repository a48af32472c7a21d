"""The nearest point on a line or on a region's edge, without a look at every segment.

`_geometry` calls this for features that are lines or regions. Each line, and each ring of a region,
is stored as a binary tree (a strip tree). A *node* stands for a piece of the line. It has the
*chord* from that piece's first corner to its last, and how far the piece *strays* from the chord.
Its two children are the halves of the piece, and a leaf is one segment. No part of a piece is
nearer to a point than its chord less its stray, so a search opens only a few nodes.

Nodes lie in one array in pre-order: each is followed by the tree of its first half, and then by
that of its second. All of this is in the x-y plane.
"""

from typing import Any

import numpy as np
import shapely

from workbench._support.arrays import Floats, Ints, offsets_of
from workbench._support.compiled import kernel, subroutine

NODE = np.dtype(
    [
        ("first", int),  # the indices of the piece's first and last corner
        ("last", int),
        ("x0", float),  # the chord, from (x0, y0) to (x1, y1)
        ("y0", float),
        ("x1", float),
        ("y1", float),
        ("stray", float),  # 0 where the chord is the line
        ("size", int),  # the number of nodes in its tree, with itself
        ("ring", bool),  # whether the line bounds a region
    ],
    align=True,
)
ROUNDING = 1 + 1e-9  # times a reach, so that rounding alone rules nothing out


def outline_trees(shapes: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The `NODE`s of all the shapes' lines and rings, and the offsets of each shape's nodes."""
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    parts, parent = shapely.get_parts(parts, return_index=True)  # a collection may hold multi-parts
    rings, polygon = shapely.get_rings(parts, return_index=True)
    plain = (shapely.get_type_id(parts) != shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    # The plain lines and then the rings, which are sorted by the shape that they belong to.
    shape_of_line = shape_of_part[np.append(parent[plain], parent[polygon])]
    order = np.argsort(shape_of_line, kind="stable")
    lines = np.append(parts[plain], rings)[order]

    corners = shapely.get_num_coordinates(lines)
    sizes = np.maximum(2 * corners - 3, 1)  # a tree over n segments has 2 n - 1 nodes
    roots = offsets_of(sizes)
    nodes = np.zeros(roots[-1], NODE)
    # The rings were appended after the plain lines, so they have the higher places in `order`.
    nodes["ring"] = np.repeat(order >= plain.sum(), sizes)
    _grow(nodes, shapely.get_coordinates(lines), corners)
    return nodes, roots[np.searchsorted(shape_of_line[order], np.arange(len(shapes) + 1))]


@kernel
def _grow(nodes: np.ndarray, corners: Floats, counts: Ints) -> None:
    """Fill in the trees of lines whose (corner, 2) `corners` lie end to end, `counts` to each."""
    line = next_corner = 0
    for k, node in enumerate(nodes):
        if not node.last:  # no parent has given it a piece, so it is the next line's root
            node.first = next_corner
            next_corner += counts[line]
            node.last = next_corner - 1
            line += 1
        node.x0, node.y0 = corners[node.first]
        node.x1, node.y1 = corners[node.last]
        for x, y in corners[node.first + 1 : node.last]:
            node.stray = max(node.stray, _from_chord(node, x, y)[2])
        segments = node.last - node.first
        node.size = max(2 * segments - 1, 1)
        if segments > 1:
            half = segments // 2
            first_half = nodes[k + 1]
            second_half = nodes[k + 2 * half]  # after the first half's 2 half - 1 nodes
            first_half.first = node.first
            first_half.last = second_half.first = node.first + half
            second_half.last = node.last


@subroutine
def _from_chord(node: Any, x: float, y: float) -> tuple[float, float, float]:
    """The vector to a point from the nearest part of a node's chord, and its length."""
    x -= node.x0
    y -= node.y0
    along_x = node.x1 - node.x0
    along_y = node.y1 - node.y0
    share = (x * along_x + y * along_y) / max(along_x**2 + along_y**2, 1e-300)
    share = min(max(share, 0.0), 1.0)
    x -= share * along_x
    y -= share * along_y
    return x, y, np.sqrt(x**2 + y**2)


@subroutine
def from_outline(
    nodes: np.ndarray, k: int, stop: int, x: float, y: float, reach: float
) -> tuple[float, float, bool]:
    """The vector to a point from the outline in ``nodes[k:stop]``, and whether it is inside.

    If the outline is beyond `reach`, the vector is only known to be longer than that, and may be
    infinite. A point is inside if a ray from it along x crosses the rings an odd number of times.
    A piece that need not be opened is clear of the point, so its chord gives the same parity.
    """
    best = best_x = best_y = np.inf
    inside = False
    while k < stop:
        node = nodes[k]
        dx, dy, distance = _from_chord(node, x, y)
        if node.stray and distance - node.stray <= reach * ROUNDING:
            # Open the node. A look at its second half may spare opening much of the first.
            k += 1
            second_half = nodes[k + nodes[k].size]
            reach = min(reach, _from_chord(second_half, x, y)[2] + second_half.stray)
            continue
        if not node.stray and distance < best:
            best = distance
            best_x = dx
            best_y = dy
            reach = min(reach, distance)
        if node.ring and (node.y0 > y) != (node.y1 > y):
            inside ^= x < node.x0 + (y - node.y0) * (node.x1 - node.x0) / (node.y1 - node.y0)
        k += node.size
    return best_x, best_y, inside
