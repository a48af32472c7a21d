"""The summed force of many points that are felt from afar, as a cubic spline on a grid.

The points are spread onto the grid and convolved with the force of one, so the cost depends
neither on how many there are nor on how far they reach.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.terms.base import Term
from workbench.trajectories.features import Feature
from workbench.trajectories.place import Place

MANY = 24  # fewer features are summed one by one
MOST_GRIDS = 32  # as are those of more stimuli, which then have few samples each
MOST_NODES = 150_000
FINENESS = 5  # nodes to a term's radius or width


@dataclass(frozen=True)
class Grid:
    """B-spline coefficients of a term's forces."""

    low: Floats
    spacing: float
    coefficients: Floats

    def forces(self, points: Floats, rows: Ints, out: Floats) -> Ints:
        """Fill those of the rows whose points the grid covers, and return them."""
        from workbench.langevin.terms._kernels import interpolate

        return interpolate(points, rows, self.low, self.spacing, self.coefficients, out)


def grids(term: Term, kind: str, size: float, place: Place) -> Iterator[tuple[Ints, Grid]]:
    """For each stimulus with many fixed points of a kind, and nothing else, its rows and grid."""
    index, dims = place.layouts.index(kind), place.points.shape[1]
    if index.most < MANY or index.spans.any():
        return
    counts = np.diff(index.groups)
    crowded = np.flatnonzero(
        (counts > 0) & (counts + counts[0] * (np.arange(len(counts)) > 0) >= MANY)
    )
    stimulus = np.broadcast_to(place.stimulus * (counts[place.stimulus] > 0), len(place.points))
    for code in crowded if len(crowded) <= MOST_GRIDS else []:
        if len(rows := np.flatnonzero(stimulus == code)):
            own = [index.boxes[index.groups[g] : index.groups[g + 1], :dims] for g in {0, code}]
            if grid := _grid(term, kind, size, np.concatenate(own).tobytes(), dims):
                yield rows, grid


@lru_cache(maxsize=4 * MOST_GRIDS)
def _grid(term: Term, kind: str, size: float, positions: bytes, dims: int) -> Grid | None:
    from scipy import interpolate, ndimage, signal

    centres = np.frombuffer(positions).reshape(-1, dims)
    extent = np.ptp(centres, axis=0)
    spacing = min(size, extent.max() or 1.0) / FINENESS
    margin = max(extent.max() / 4, 12 * spacing)
    low, counts = centres.min(axis=0) - margin, np.ceil((extent + 2 * margin) / spacing)
    if not counts.prod() <= MOST_NODES:
        return None
    cubic = interpolate.BSpline.basis_element(np.arange(-2, 3))
    nodes = [
        np.arange(n) - at[:, None]
        for n, at in zip(counts, ((centres - low) / spacing).T, strict=True)
    ]
    shares = [cubic(np.clip(own, -2, 2)) for own in nodes]
    spread = np.einsum(
        *(x for a, own in enumerate(shares) for x in (own, [3, a])), range(dims), optimize=True
    )
    offsets = np.stack(np.meshgrid(*(np.arange(1 - n, n) for n in counts), indexing="ij"), axis=-1)
    one = term.forces(
        Place(spacing * offsets.reshape(-1, dims), [Feature(kind, np.zeros((1, dims)))])
    )
    one = one.reshape(*offsets.shape[:-1], -1)
    for axis in [*range(dims)] * 2:  # undoes the smoothing of spreading, and of interpolating
        one = ndimage.spline_filter1d(one, axis=axis)
    summed = signal.fftconvolve(one, spread[..., None], "valid", axes=range(dims))
    return Grid(low, spacing, np.ascontiguousarray(np.expand_dims(summed, tuple(range(3 - dims)))))
