"""The region that positions cover, and whether a wall bounds it."""

from functools import lru_cache

import numpy as np
import shapely

from workbench._support.arrays import Bools, Floats

# As shares of the data's extent:
EDGE = 0.03  # the width of the region's edge
INLET = 0.1  # the narrowest bay or hole that it leaves out
THIN = 0.25  # positions have met no wall if the edge has under this share of their mean density


def covered_region(points: Floats) -> shapely.Geometry:
    """The concave hull of a few thousand (n, d) positions in x and y; with one axis, a strip."""
    if points.shape[1] == 1:
        return shapely.box(points.min(), -99 * np.ptp(points), points.max(), 99 * np.ptp(points))
    return _concave_hull(points[:, :2].astype(float).tobytes())


def meets_wall(points: Floats) -> bool:
    """Whether a few thousand (n, d) positions end abruptly, and do not thin out."""
    region = covered_region(points)
    core = region.buffer(-EDGE * np.ptp(points, axis=0).max())
    return bool(np.mean(~covers(core, points)) * region.area > THIN * (region.area - core.area))


def covers(region: shapely.Geometry, points: Floats) -> Bools:
    """Whether each of (n, d) points is in the region or on its edge."""
    return shapely.intersects_xy(region, points[:, 0], points[:, 1] if points.shape[1] > 1 else 0)


@lru_cache(maxsize=8)
def _concave_hull(positions: bytes) -> shapely.Geometry:
    """The points' triangulation, less the triangles that bridge a gap."""
    points = np.frombuffer(positions).reshape(-1, 2)
    cloud = shapely.multipoints(points)
    edges = shapely.length(shapely.get_parts(shapely.delaunay_triangles(cloud, only_edges=True)))
    if not len(edges):
        return cloud
    gap = max(INLET * np.ptp(points, axis=0).max(), 4 * np.quantile(edges, 0.95))
    return shapely.concave_hull(cloud, min(gap / edges.max(), 1.0), allow_holes=True)
