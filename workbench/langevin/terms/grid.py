"""The summed force of many points that are felt from afar, as a cubic spline on a grid.

This is the particle-mesh method. The points are spread onto the grid and convolved with the force
of one, so the cost depends neither on how many there are nor on how far they reach.

`FeatureTerm.forces` asks here first, and sums pair by pair wherever it gets NaN. In the shapes, n
counts the points at which the force is wanted, d the axes, and k the term's strengths.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.interpolate import BSpline, NdBSpline

from workbench._support.arrays import Floats
from workbench.trajectories.features import Feature
from workbench.trajectories.place import Place

MANY = 24  # fewer features are summed faster one by one
MOST_GRIDS = 32  # as are those of more stimuli, which then have few samples each
MOST_NODES = 150_000  # a few megabytes for each grid
FINENESS = 5  # nodes to a term's radius or width, which gives the force to a thousandth
BORDER = 12  # nodes, within which the edge of a grid disturbs a spline
# How far a grid reaches beyond the features, in their extents. The first is taken if it fits, as it
# also covers the points of a placebo layout, which is shifted by up to about one extent.
MARGINS = (1.2, 0.25)


def grid_forces(term: Any, place: Place) -> Floats | None:
    """A `FeatureTerm`'s forces (n, d, k) on stimuli with many fixed points, and NaN elsewhere.

    None if no stimulus has many, if a feature is not a fixed point, or if too many stimuli differ.
    """
    # The index lists the kind's features stimulus by stimulus. Those of the stimulus with code g
    # are rows groups[g] to groups[g + 1] of `low`, which has a fixed point's coordinates. `most` is
    # the largest number of features on one stimulus.
    index = place.layouts.index(term.kind)
    if index.most < MANY or not index.fixed_points:
        return None
    counts = np.diff(index.groups)  # of features, by the code of their stimulus
    codes = np.flatnonzero(counts).tolist()
    if len(codes) > MOST_GRIDS:
        return None
    n, dims = place.points.shape
    forces = np.full((n, dims, len(term.names(dims))), np.nan)
    # Code 0 has the features that all stimuli share. A stimulus with no others uses its grid.
    stimulus = np.full(n, np.where(counts[place.stimulus], place.stimulus, 0))
    for code in codes:
        groups = [index.low[index.groups[g] : index.groups[g + 1], :dims] for g in {0, code}]
        centres = np.concatenate(groups)
        rows = np.flatnonzero(stimulus == code)
        if len(centres) >= MANY and rows.size and (spline := _grid(term, centres.tobytes(), dims)):
            forces[rows] = spline(place.points[rows])
    return forces


@lru_cache(maxsize=4 * MOST_GRIDS)
def _grid(term: Any, positions: bytes, dims: int) -> NdBSpline | None:
    """The spline of the force of features at these points; None if it would be too large.

    `positions` are the bytes of a (feature, d) array, which as bytes can be a key of the cache.
    """
    from scipy.signal import fftconvolve

    centres = np.frombuffer(positions).reshape(-1, dims)
    extent = np.ptp(centres, axis=0)
    widest = extent.max()
    spacing = min(term.size, widest or 1.0) / FINENESS
    # The *inner* nodes cover the features, from the corner `low`. The whole grid has `margin` more
    # nodes on every side, so that it also covers movers that are away from the features.
    # The numbers of nodes along one axis are:
    #
    #     | margin | 2 | ceil(extent / spacing) + 1 | 2 | margin |
    #              |<------------- inner -------------->|
    #
    # The 2 are there because a cubic spreads a feature over two nodes on either side.
    low = centres.min(axis=0) - 2 * spacing
    inner = np.ceil(extent / spacing) + 5  # for each axis
    # No margin need reach beyond the term's cutoff, where its force is zero.
    margins = (min(share * widest, term.cutoff) // spacing + BORDER for share in MARGINS)
    margin = next((nodes for nodes in margins if np.prod(inner + 2 * nodes) <= MOST_NODES), None)
    if margin is None:
        return None

    # The force of one feature, at every difference between a node and an inner node. Those are up
    # to inner + margin - 1 nodes either way, which makes 2 (inner + margin) - 1 along an axis.
    lags = np.stack(np.meshgrid(*(np.arange(1 - n, n) for n in inner + margin), indexing="ij"), -1)
    alone = Place(spacing * lags.reshape(-1, dims), [Feature(term.kind, np.zeros((1, dims)))])
    force_of_one = term.forces(alone).reshape(*lags.shape, -1)
    axes = range(dims)
    # Spreading the features blurs the force by a cubic B-spline, and reading the grid as a spline
    # blurs it again. The filter is the inverse of one such blur, so it runs twice along each axis.
    for axis in [*axes, *axes]:
        force_of_one = ndimage.spline_filter1d(force_of_one, axis=axis)
    density = _spread((centres - low) / spacing, inner)
    # The sum over the features, as (nodes along each axis..., d, k). A "valid" convolution is
    # inner - 1 shorter than the differences, which leaves the whole grid's inner + 2 margin nodes.
    # With two more knots than nodes at either end, one cubic B-spline is centred on each node.
    coefficients = fftconvolve(force_of_one, density[..., None, None], "valid", axes)
    knots = [
        start + spacing * (np.arange(-2, nodes + 2) - margin)
        for start, nodes in zip(low, coefficients.shape, strict=False)
    ]
    return NdBSpline(tuple(knots), coefficients, 3, extrapolate=False)


def _spread(points: Floats, nodes: Floats) -> Floats:
    """Each node's share of (point, d) points in units of the spacing, by a cubic B-spline.

    `nodes` has their number along each axis, which is also the shape of the result.
    """
    cubic = BSpline.basis_element(np.arange(-2, 3))
    # A point's share of a node is the product of its shares along the axes. In two axes the einsum
    # is "pi,pj->ij". Its subscripts are given as numbers: 0 to 2 for the axes, and 3 for the point.
    operands: list[Any] = []
    for axis, count in enumerate(nodes):
        shares = cubic(np.clip(np.arange(count) - points[:, [axis]], -2, 2))  # (point, node)
        operands += [shares, [3, axis]]
    return np.einsum(*operands, range(len(nodes)), optimize=True)
