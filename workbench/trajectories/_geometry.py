"""The shortest way from a line or region to many points, without making a geometry of each."""

from functools import lru_cache


import numpy as np
import shapely

from workbench._support.arrays import Floats
from workbench._support.compiled import kernel


def shape_offset(shape: shapely.Geometry, points: Floats) -> Floats:
    """The vector to each point from the nearest part of the shape; zero inside a region."""
    offset = _from_segments(np.ascontiguousarray(points, dtype=float), _segments(shape))
    if shapely.area(shape) > 0:
        offset[shapely.contains_xy(shape, points[:, 0], points[:, 1])] = 0.0
    return offset


@lru_cache(maxsize=1024)
def _segments(shape: shapely.Geometry) -> Floats:
    """Rows of (x0, y0, x1, y1); a point is a segment of no length."""
    if hasattr(shape, "geoms"):
        return np.concatenate([_segments(part) for part in shape.geoms])
    if isinstance(shape, shapely.Polygon):
        return _segments(shape.boundary)
    corners = shapely.get_coordinates(shape)
    return np.hstack([corners[:-1], corners[1:]] if len(corners) > 1 else [corners, corners])


@kernel
def _from_segments(points: Floats, segments: Floats) -> Floats:
    offset = np.zeros_like(points)
    for i in range(len(points)):
        best, best_x, best_y = np.inf, np.nan, np.nan
        for k in range(len(segments)):
            x, y = points[i, 0] - segments[k, 0], points[i, 1] - segments[k, 1]
            u, v = segments[k, 2] - segments[k, 0], segments[k, 3] - segments[k, 1]
            share = min(max((x * u + y * v) / max(u * u + v * v, 1e-300), 0.0), 1.0)
            x, y = x - share * u, y - share * v
            if x * x + y * y < best:
                best, best_x, best_y = x * x + y * y, x, y
        offset[i, 0], offset[i, 1] = best_x, best_y
    return offset
