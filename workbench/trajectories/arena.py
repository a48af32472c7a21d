"""Where a mover could have been: the arena's outline, or else the area that the data cover.

The *outline* is a feature, a region or a closed line, that holds nearly all of the covered area.
Placebo layouts are put at the arena's `even_places`. Fits and preferences ask for the
`outline_kind`, since the arena itself is no feature that a mover could favour.

`visited` is always (n, d): an even sample of the positions, a few thousand of them. The *covered
area* is their concave hull, and the *default radius* is 6% of their extent.
"""

from dataclasses import replace
from functools import cache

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
    """(point, axis): points spread evenly over the arena. Any stretch of them is even too.

    Without an outline, a place that everybody shuns would not count as part of the arena. So the
    empty disc around each of the `wanted` points is added. Those are (point, axis) places on the
    real features, and each disc reaches to the covered area. The arena is found in x and y; along
    z, the points span the heights that were visited.
    """
    visited = _without_strays(visited)
    dims = visited.shape[1]
    low = visited.min(axis=0)
    high = visited.max(axis=0)
    area = _covered(visited)
    if outline := _outline(area, _regions(layouts)):
        area = outline.shape
    else:
        planar = np.pad(wanted, [(0, 0), (0, 1)])[:, :2]  # on a single axis, y is 0
        centres = shapely.points(np.unique(planar[~covers(area, wanted)], axis=0))
        area = shapely.union_all([area, *shapely.buffer(centres, area.distance(centres))])
    low[:2], high[:2] = np.reshape(area.bounds, (2, 2))[:, :dims]
    points = low + (high - low) * _even_in_unit_box(dims).T
    return points.compress(covers(area, points), axis=0)


def outline_kind(visited: Floats, layouts: Layouts) -> str | None:
    """The kind of feature that is the arena's outline, if there is one."""
    regions = _regions(layouts)
    outline = _outline(_covered(_without_strays(visited)), regions) if regions else None
    return outline.kind if outline else None


@cache
def _even_in_unit_box(dims: int) -> np.ndarray:
    """(axis, point): the first `EVEN_POINTS` of Roberts's sequence."""
    steps = _ROOTS[dims] ** -np.arange(1.0, dims + 1)
    return (0.5 + np.outer(steps, np.arange(EVEN_POINTS))) % 1


def _without_strays(visited: Floats) -> Floats:
    """At most `HULL_POINTS` of the positions, without those that stray from the rest.

    A position strays if it is among the outermost 0.25% on an axis, since the very extremes would
    move the arena's edge with every sample, or if it lies far beyond the middle 98%.
    """
    least, low, high, most = np.percentile(visited, [0.25, 1, 99, 99.75], axis=0, method="nearest")
    margin = 2 * default_radius(visited)
    inside = (visited >= np.fmax(least, low - margin)) & (visited <= np.fmin(most, high + margin))
    kept = visited.compress(inside.all(axis=1), axis=0)
    order = np.lexsort(kept.T)  # so that the order of the trials does not choose among them
    return kept[order[:: len(kept) // HULL_POINTS + 1]]


def _covered(visited: Floats) -> shapely.Geometry:
    """The covered region, widened within its convex hull, since a sample leaves its edge ragged.

    The hull gets a thin margin, which makes up for the outermost positions, and gives an area to
    positions along one line.
    """
    region = covered_region(visited)
    radius = default_radius(visited)
    return region.buffer(radius / 2, quad_segs=2) & region.convex_hull.buffer(radius / 20)


def _regions(layouts: Layouts) -> list[Feature]:
    """The distinct regions among the features, and those within closed lines, the largest first."""
    drawn = {f.shape: f for shown in layouts.values() for f in shown if f.shape}
    regions = [region for region in map(enclosed, drawn.values()) if shapely.area(region.shape)]
    return sorted(regions, key=lambda region: -shapely.area(region.shape))


def _outline(covered: shapely.Geometry, regions: list[Feature]) -> Feature | None:
    """The first of the regions that holds nearly all of the covered area."""
    least = OUTLINE_SHARE * covered.area
    for region in regions:
        if shapely.area(region.shape) > least:
            shape = shapely.make_valid(region.shape)
            if (shape & covered).area > least:
                return replace(region, shape=shape)
    return None
