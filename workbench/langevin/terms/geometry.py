"""Lengths of vectors and the nearest points of features, for the terms, fits and simulations."""

import numpy as np

from workbench._support.arrays import Floats
from workbench.trajectories.place import Place


def squared_lengths(vectors: Floats) -> Floats:
    """The squared length of each row. For so few columns this is faster than a sum of squares."""
    return np.einsum("nd,nd->n", vectors, vectors)


def nearest_features(place: Place, kind: str) -> Floats:
    """For each point, the nearest point of a feature of this kind, or itself if there is none."""
    nearest = place.points.copy()
    for pairs in place.near(kind, nearest=True):
        nearest[pairs.point] -= pairs.offset
    return nearest
