"""Where a mover could have been: the arena's outline, or else the area that the data cover."""

from dataclasses import replace

import numpy as np
import shapely

from workbench._support.arrays import Floats
from workbench.trajectories.approach import default_radius
from workbench.trajectories.features import Feature, Layouts, enclosed
from workbench.trajectories.region import covered_region, covers

HULL_POINTS = 1500  # their hull misses about 1% of a square that they fill evenly
EVEN_POINTS = 2**15  # about 100 lie within half the default radius of a point
OUTLINE_SHARE = 0.9  # a region that holds this much of the covered area is the arena, not a zone
# Steps of Roberts's additive recurrence for 1 to 3 axes: powers of the root of x^(d+1) = x + 1.
# Any stretch of that sequence fills a box evenly.
_ROOTS = {1: 1.618033988749895, 2: 1.324717957244746, 3: 1.2207440846057596}


def even_places(visited: Floats, layouts: Layouts, wanted: Floats) -> Floats:
    """Points spread evenly over the arena, in an order in which every stretch is even too.

    Without an outline, a place that everybody shuns would not count as part of the arena. So the
    empty disc around each of the `wanted` points is added. Heights span those visited.
    """
    visited = _without_strays(visited)
    dims = visited.shape[1]
    low = visited.min(axis=0)
    high = visited.max(axis=0)
    area = _covered(visited)
    if outline := _outline(area, layouts):
        area = outline.shape
    else:
        centres = shapely.points(np.unique(np.pad(wanted, [(0, 0), (0, 1)])[:, :2], axis=0))
        gaps = shapely.distance(area, centres)
        area = shapely.union_all([area, *shapely.buffer(centres[gaps > 0], gaps[gaps > 0])])
    low[:2] = area.bounds[:2][:dims]
    high[:2] = area.bounds[2:][:dims]
    steps = _ROOTS[dims] ** -np.arange(1.0, dims + 1)
    points = low + (high - low) * ((0.5 + np.outer(np.arange(EVEN_POINTS), steps)) % 1)
    return points[covers(area, points)]


def outline_kind(visited: Floats, layouts: Layouts) -> str | None:
    """The kind of feature that is the arena's outline, if there is one."""
    outline = _outline(_covered(_without_strays(visited)), layouts)
    return outline.kind if outline else None


def _without_strays(visited: Floats) -> Floats:
    """Some of the positions, less the outermost on each axis and any far beyond the middle 98%.

    The extremes themselves would move the arena's edge with every sample.
    """
    least, low, high, most = np.percentile(visited, [0.25, 1, 99, 99.75], axis=0, method="nearest")
    margin = 2 * default_radius(visited)
    inside = (visited >= np.fmax(least, low - margin)) & (visited <= np.fmin(most, high + margin))
    kept = visited[inside.all(axis=1)]
    kept = kept[np.lexsort(kept.T)]  # so that the order of the trials does not choose them
    return kept[:: len(kept) // HULL_POINTS + 1]


def _covered(visited: Floats) -> shapely.Geometry:
    """The covered region, widened within its convex hull, since a sample leaves its edge ragged.

    The hull gets a thin margin, which makes up for the outermost positions, and gives an area to
    positions along one line.
    """
    region = covered_region(visited)
    radius = default_radius(visited)
    return region.buffer(radius / 2, quad_segs=2) & region.convex_hull.buffer(radius / 20)


def _outline(covered: shapely.Geometry, layouts: Layouts) -> Feature | None:
    """The largest region or closed line that holds nearly all of the covered area."""
    drawn = {f.shape: f for shown in layouts.values() for f in shown if f.shape is not None}
    least = OUTLINE_SHARE * covered.area
    regions = [enclosed(feature) for feature in drawn.values()]
    for region in sorted(regions, key=lambda feature: -shapely.area(feature.shape)):
        if shapely.area(region.shape) > least:
            shape = shapely.make_valid(region.shape)
            if (shape & covered).area > least:
                return replace(region, shape=shape)
    return None
