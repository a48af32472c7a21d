"""The region that positions cover, and whether a wall bounds it.

The simulator keeps movers within `covered_region`, and the default potential asks `meets_wall`. At
a wall, positions are dense right up to the edge and the mover returns there again and again. At a
free edge they thin out, and each part of it is the work of one excursion.
"""

from functools import lru_cache

import numpy as np
import shapely

from workbench._support.arrays import Bools, Floats

INLET = 0.1  # the narrowest bay or hole that the region leaves out, as a share of its extent
NEIGHBOURS = 16  # a place on the edge is as large as holds this many positions, on average
PERIODS = 100  # into which the recording is cut
VISITS = 4  # periods in which a place at a wall is visited; a free edge is one excursion's
EDGE_PLACES = 200  # spread evenly along the edge, of which the median one decides
FEWEST = 300  # positions that can show a wall


def covered_region(points: Floats) -> shapely.Geometry:
    """The concave hull of a few thousand (n, d) positions in x and y; with one axis, a strip."""
    if points.shape[1] == 1:
        far = 99 * np.ptp(points)  # so that the nearest edge is always one of the two ends
        return shapely.box(points.min(), -far, points.max(), far)
    return _concave_hull(points[:, :2].astype(float).tobytes())


def meets_wall(points: Floats) -> bool:
    """Whether a few thousand (n, d) positions end abruptly along most of their region's edge.

    They are in the order of their recording, for a wall is met again and again.
    """
    from scipy.spatial import KDTree

    n, axes = points.shape
    if n < FEWEST or (region := covered_region(points)).area == 0:
        return False
    # `reach` is that of the half interval, or half disc, which holds NEIGHBOURS positions.
    if axes == 1:
        edge = np.array([points.min(axis=0), points.max(axis=0)])
        reach = NEIGHBOURS * np.ptp(points) / n
    else:
        shares = np.arange(EDGE_PLACES) / EDGE_PLACES
        edge = shapely.get_coordinates(region.boundary.interpolate(shares, normalized=True))
        reach = np.sqrt(2 * NEIGHBOURS * region.area / (np.pi * n))
    near = KDTree(points[:, :2]).query_ball_point(edge, reach)
    visits = [len({index * PERIODS // n for index in indices}) for indices in near]
    return bool(np.median(visits) >= VISITS)


def covers(region: shapely.Geometry, points: Floats) -> Bools:
    """Whether each of (n, d) points is in the region or on its edge."""
    return shapely.intersects_xy(region, points[:, 0], points[:, 1] if points.shape[1] > 1 else 0)


@lru_cache(maxsize=8)
def _concave_hull(positions: bytes) -> shapely.Geometry:
    """The points' triangulation, less the triangles that bridge a gap.

    It takes bytes so that it can be cached: a fit asks for the same hull several times.
    """
    points = np.frombuffer(positions).reshape(-1, 2)
    cloud = shapely.multipoints(points)
    edges = shapely.length(shapely.get_parts(shapely.delaunay_triangles(cloud, only_edges=True)))
    if not len(edges):
        return cloud
    # Sparse points have long edges everywhere, which are no gaps.
    gap = max(INLET * np.ptp(points, axis=0).max(), 4 * np.quantile(edges, 0.95))
    return shapely.concave_hull(cloud, min(gap / edges.max(), 1.0), allow_holes=True)
