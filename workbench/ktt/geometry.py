"""Between virtual target points and the table's lengths and angles, in a plane or in 3D.

A stroke's *chord* leads from one target point to the next. Its *turn* is theta_e - theta_s, and its
*unit curve* has length 1 and starts at 0 along the real axis of the complex plane. Angles are in
radians, and arrays of vectors are (stroke, axis). Both methods, the edits and `rebuild` use this.

Angles lie in the stroke's plane. In 3D they count from the direction that the x axis takes when
the z axis is tipped, by the shortest way, onto the stroke's normal. Fitted normals point up
(nz >= 0), so a flat drawing has the same angles in two dimensions and in three.
"""

import numpy as np

from workbench.ktt._types import Array, Columns, Rows
from workbench.ktt.primitives import Curve
from workbench.trajectories.dataset import AXES

NORMALS = ("nx", "ny", "nz")
UP = np.array([0.0, 0.0, 1.0])
VERTICAL = 0.9
"""A unit chord with this z, within 26 degrees of upright, is too near the z axis to give a plane.

Any limit well inside 0 to 1 would do: it only chooses among planes that fit equally well.
"""


def lengths(vectors: Array) -> Array:
    """The length along the last axis."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def unit(vectors: Array) -> Array:
    """Vectors (vector, axis) scaled to length 1. One of length 0 stays as it is."""
    size = lengths(vectors)[:, None]
    return vectors / np.where(size, size, 1)


def dimensions(rows: Rows) -> int:
    """The number of axes. Only a table in 3D has normals."""
    return 3 if "nz" in rows else 2


def numbers(rows: Rows, *names: str) -> Array:
    """Some of the table's columns as floats, (column, stroke)."""
    return np.array([rows[name] for name in names], float)


def points(rows: Rows, end: str) -> Array:
    """The strokes' "start" or "end" points, as (stroke, axis)."""
    return numbers(rows, *(f"{axis}_{end}" for axis in AXES[: dimensions(rows)])).T


def targets(rows: Rows) -> Array:
    """A run's virtual target points, one more than its strokes."""
    return np.concatenate([points(rows, "start")[:1], points(rows, "end")])


def point_columns(start: Array, end: Array) -> Columns:
    """The inverse of `points`: the columns x_start, y_start, x_end and so on."""
    pairs = (("start", start), ("end", end))
    return {f"{axis}_{name}": x for name, at in pairs for axis, x in zip(AXES, at.T, strict=False)}


def normals(rows: Rows) -> Array:
    """The unit normals of the strokes' planes."""
    if dimensions(rows) == 2:
        return np.tile(UP, (len(rows["D"]), 1))
    normal = numbers(rows, *NORMALS).T
    return unit(normal)


def angles(rows: Rows) -> tuple[Array, Array]:
    """Each stroke's turn and bend."""
    start, end, bend = numbers(rows, "theta_s", "theta_e", "bend")
    return end - start, bend


def spatial(vectors: Array) -> Array:
    """Planar vectors with a z of 0."""
    out = np.zeros((*vectors.shape[:-1], 3))
    out[..., : vectors.shape[-1]] = vectors
    return out


def plane_axes(normal: Array) -> Array:
    """Each plane's axes as one complex vector e1 - i e2.

    `normal` and the result are (stroke, 3). e1 and e2 are the unit vectors in the plane at the
    angles 0 and pi / 2. A point w = a + i b of the complex plane is then a e1 + b e2 = Re(w axes)
    in space, and a vector v in space is v . e1 + i v . e2 = conj(v . axes) in the plane.
    """
    x, y, z = normal.T
    side = np.where(z < 0, -1.0, 1.0)
    tip = x / (1 + np.abs(z))
    # The x axis after the shortest rotation of the z axis onto the normal (Rodrigues's formula), or
    # onto its opposite if it points down. For z >= 0 it is (1 - x^2 / (1 + z), -x y / (1 + z), -x).
    first = np.column_stack([1 - tip * x, -tip * y, -side * x])
    return first - 1j * np.cross(normal, first)


def in_plane(vectors: Array, axes: Array) -> Array:
    """Vectors (stroke, ..., axis) as complex numbers in the planes that have these `plane_axes`."""
    return np.einsum("s...a,sa->s...", spatial(vectors), axes.conj())


def square_to(chord: Array, wish: Array) -> Array:
    """The unit vectors at right angles to the chords that are nearest to `wish`.

    Both are (stroke, axis). Where `wish` is zero or lies along the chord, the z axis takes its
    place, or the x axis for a chord that is nearly vertical.
    """
    along = unit(chord)
    normal = wish - along * np.vecdot(wish, along)[:, None]
    undecided = lengths(normal) <= 1e-9 * lengths(wish)
    if undecided.any():
        x_axis = UP[::-1]
        aside = np.where(np.abs(along[undecided, 2:]) < VERTICAL, UP, x_axis)
        normal[undecided] = square_to(chord[undecided], aside)
    return unit(normal)


def link(
    start: Array, end: Array, normal: Array, turn: Array, bend: Array, curve: Curve
) -> Columns:
    """The table's geometry for strokes that lead from `start` to `end` with this turn and bend.

    `start`, `end` and `normal` are (stroke, axis). The result has `D`, the angles, the points and,
    in 3D, the normals.
    """
    chord = spatial(end - start)
    plane = {}
    if start.shape[1] == 3:
        normal = square_to(chord, normal)
        side = np.where(normal[:, 2] < 0, -1.0, 1.0)
        normal = normal * side[:, None]  # a plane seen from below turns the other way
        turn = turn * side
        bend = bend * side
        plane = dict(zip(NORMALS, normal.T, strict=True))
    # D exp(i theta_s): the factor that scales and turns the unit curve onto the chord.
    stroke = in_plane(chord, plane_axes(normal)) / curve.chord(turn, bend)
    theta_s = np.angle(stroke)
    # Adding 0 makes a bend of -0.0 print as 0.0.
    shape = {"D": np.abs(stroke), "theta_s": theta_s, "theta_e": theta_s + turn, "bend": bend + 0.0}
    return shape | point_columns(start, end) | plane


def relink(rows: Rows, start: Array, end: Array, curve: Curve) -> Columns:
    """`link` for a table's strokes, which keep their planes, turns and bends between new points."""
    return link(start, end, normals(rows), *angles(rows), curve)


def frames(rows: Rows) -> Array:
    """For each stroke, the complex vector f that puts a point w of its unit curve at Re(w f)."""
    length, heading = numbers(rows, "D", "theta_s")
    stroke = length * np.exp(1j * heading)
    return stroke[:, None] * plane_axes(normals(rows))[:, : dimensions(rows)]


def chords(rows: Rows, curve: Curve) -> Array:
    """How far each stroke leads, by its length and angles."""
    return (curve.chord(*angles(rows))[:, None] * frames(rows)).real
