"""The summed force of many points that are felt from afar, as a cubic spline on a grid.

The points are spread onto the grid and convolved with the force of one, so the cost depends
neither on how many there are nor on how far they reach.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft, ndimage
from scipy.interpolate import BSpline

from workbench._support.arrays import Floats, Ints
from workbench.langevin.terms.base import Term
from workbench.trajectories.features import Feature
from workbench.trajectories.place import Place

MANY = 24  # fewer features are summed one by one
MOST_GRIDS = 32  # as are those of more stimuli, which then have few samples each
MOST_NODES = 150_000
FINENESS = 5  # nodes to a term's radius or width
BORDER = 12  # nodes, within which the edge of a grid disturbs a spline
MARGINS = (1.2, 0.25)  # of the features' extent; the first covers sham copies too

Grid = tuple[Floats, float, Floats]  # the first node, the spacing and the B-spline coefficients


def fill_from_grids(
    term: Term, kind: str, size: float, reach: float, place: Place, out: Floats
) -> list[Ints]:
    """Fill in forces on each stimulus with many of a kind, all fixed points; give their rows."""
    index, dims = place.layouts.index(kind), place.points.shape[1]
    if index.most < MANY or index.spans.any():
        return []
    from workbench.langevin.terms._kernels import interpolate

    counts, done = np.diff(index.groups), []
    crowded = np.flatnonzero((counts > 0) & (np.append(0, counts[1:]) + counts[0] >= MANY))
    stimulus = np.broadcast_to(place.stimulus * (counts[place.stimulus] > 0), len(place.points))
    for code in crowded if len(crowded) <= MOST_GRIDS else []:
        if len(rows := np.flatnonzero(stimulus == code)):
            own = [
                index.boxes[index.groups[g] : index.groups[g + 1], :dims] for g in {0, int(code)}
            ]
            if grid := _grid(term, kind, size, reach, np.concatenate(own).tobytes(), dims):
                done.append(interpolate(place.points, rows, *grid, out))
    return done


@lru_cache(maxsize=4 * MOST_GRIDS)
def _grid(
    term: Term, kind: str, size: float, reach: float, positions: bytes, dims: int
) -> Grid | None:
    centres, axes = np.frombuffer(positions).reshape(-1, dims), tuple(range(dims))
    extent = np.ptp(centres, axis=0)
    spacing = min(size, extent.max() or 1.0) / FINENESS
    low, inner = centres.min(axis=0) - 2 * spacing, np.ceil(extent / spacing) + 5
    margins = (min(share * extent.max(), reach) // spacing + BORDER for share in MARGINS)
    margin = next((own for own in margins if np.prod(inner + 2 * own) <= MOST_NODES), None)
    if margin is None:
        return None
    lags = np.stack(np.meshgrid(*(np.arange(1 - n, n) for n in inner + margin), indexing="ij"), -1)
    alone = Place(spacing * lags.reshape(-1, dims), [Feature(kind, np.zeros((1, dims)))])
    one = term.forces(alone).reshape(*lags.shape[:-1], -1)
    for axis in axes * 2:  # undoes the smoothing of spreading, and of interpolating
        one = ndimage.spline_filter1d(one, axis=axis)
    lengths = [fft.next_fast_len(n, real=True) for n in one.shape[:-1]]
    spread = fft.rfftn(_spread((centres - low) / spacing, inner), lengths)[..., None]
    summed = fft.irfftn(fft.rfftn(one, lengths, axes) * spread, lengths, axes)
    whole = summed[tuple(slice(int(n) - 1, m) for n, m in zip(inner, one.shape, strict=False))]
    return low - margin * spacing, spacing, np.expand_dims(whole, tuple(range(3 - dims))).copy()


def _spread(points: Floats, nodes: Floats) -> Floats:
    """Each node's share of the points, which are in units of the spacing."""
    cubic, operands = BSpline.basis_element(np.arange(-2, 3)), list[Any]()
    for axis, n in enumerate(nodes):
        operands += [cubic(np.clip(np.arange(n) - points[:, [axis]], -2, 2)), [3, axis]]
    return np.einsum(*operands, range(len(nodes)), optimize=True)
