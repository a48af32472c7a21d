"""Between virtual target points and the table's lengths and angles, in a plane or in 3D.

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


def lengths(vectors: Array) -> Array:
    """The length along the last axis."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def column(rows: Rows, name: str) -> Array:
    """One of the table's columns as floats."""
    return np.asarray(rows[name], float)


def dimensions(rows: Rows) -> int:
    """The number of axes. Only a table in 3D has normals."""
    return 3 if "nz" in rows else 2


def points(rows: Rows, end: str) -> Array:
    """The strokes' "start" or "end" points, as (stroke, axis)."""
    return np.column_stack([column(rows, f"{axis}_{end}") for axis in AXES[: dimensions(rows)]])


def targets(rows: Rows) -> Array:
    """A run's virtual target points, one more than its strokes."""
    return np.concatenate([points(rows, "start")[:1], points(rows, "end")])


def point_columns(start: Array, end: Array) -> Columns:
    """The inverse of `points`."""
    pairs = (("start", start), ("end", end))
    return {f"{axis}_{name}": x for name, at in pairs for axis, x in zip(AXES, at.T, strict=False)}


def normals(rows: Rows) -> Array:
    """The unit normals of the strokes' planes."""
    if dimensions(rows) == 2:
        return np.tile(UP, (len(rows["D"]), 1))
    normal = np.column_stack([column(rows, name) for name in NORMALS])
    return normal / lengths(normal)[:, None]


def turns(rows: Rows) -> Array:
    return column(rows, "theta_e") - column(rows, "theta_s")


def spatial(vectors: Array) -> Array:
    """Planar vectors with a z of 0."""
    out = np.zeros((*vectors.shape[:-1], 3))
    out[..., : vectors.shape[-1]] = vectors
    return out


def plane_axes(normal: Array) -> Array:
    """Each plane's axes as one complex vector e1 - i e2.

    A point w of the complex plane is then Re(w axes) in space, and a vector v is conj(v . axes).
    """
    x, y, z = normal.T
    side = np.where(z < 0, -1.0, 1.0)
    tip = x / (1 + np.abs(z))
    # The x axis after the shortest rotation of the z axis onto the normal (Rodrigues's formula), or
    # onto its opposite if it points down.
    first = np.column_stack([1 - tip * x, -tip * y, -side * x])
    return first - 1j * np.cross(normal, first)


def in_plane(vectors: Array, axes: Array) -> Array:
    """Vectors (stroke, ..., axis) as complex numbers in their strokes' planes."""
    return np.einsum("s...a,sa->s...", spatial(vectors), axes.conj())


def square_to(chord: Array, wish: Array) -> Array:
    """The unit vectors at right angles to the chords that are nearest to `wish`.

    Both are (stroke, axis). Where `wish` is zero or lies along the chord, the z axis takes its
    place, or the x axis for a chord that is nearly vertical.
    """
    size = lengths(chord)[:, None]
    along = np.divide(chord, size, out=np.zeros_like(chord), where=size > 0)
    normal = wish - along * np.vecdot(wish, along)[:, None]
    undecided = lengths(normal) <= 1e-9 * lengths(wish)
    if undecided.any():
        aside = np.where(np.abs(along[undecided, 2:]) < 0.9, UP, UP[::-1])
        normal[undecided] = square_to(chord[undecided], aside)
    return normal / lengths(normal)[:, None]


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
    shape = {"D": np.abs(stroke), "theta_s": theta_s, "theta_e": theta_s + turn, "bend": bend + 0.0}
    return shape | point_columns(start, end) | plane


def frames(rows: Rows) -> Array:
    """For each stroke, the complex vector f that puts a point w of its unit curve at Re(w f)."""
    stroke = column(rows, "D") * np.exp(1j * column(rows, "theta_s"))
    return stroke[:, None] * plane_axes(normals(rows))[:, : dimensions(rows)]


def chords(rows: Rows, curve: Curve) -> Array:
    """How far each stroke leads, by its length and angles."""
    return (curve.chord(turns(rows), column(rows, "bend"))[:, None] * frames(rows)).real
