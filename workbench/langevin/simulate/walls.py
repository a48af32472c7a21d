"""Reflecting walls: given ones, an outline among the features, or the data's edge."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import ArrayLike

from workbench._support.arrays import Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Layouts, Place, enclosed, squared_lengths
from workbench.trajectories.features import Feature

# As shares of the data's extent:
SLACK = 0.03  # how far tracking may put a mover beyond an outline, and the width of the data's edge
INLET = 0.1  # the narrowest gap in the data that movers are kept out of
THIN = 0.25  # data whose edge is under this share of their mean density have met no wall


@dataclass(frozen=True)
class Walls:
    """The lowest and highest corner of a box, or the regions of a kind of feature, or both."""

    box: Floats | None = None
    layouts: Layouts | None = None
    kind: str = ""

    def overshoot(self, points: Floats, stimuli: Ints) -> Floats:
        """The vector to each point from the nearest allowed one."""
        allowed = points.copy(order="F") if self.box is None else points.clip(*self.box)
        if self.layouts is not None:
            for pairs in Place(points, self.layouts, stimulus=stimuli).near(self.kind, 0, wall=1):
                allowed[pairs.point, :2] = (points[pairs.point] - pairs.offset)[:, :2]
        return points - allowed

    def reflect(self, r: Floats, v: Floats, stimuli: Ints) -> None:
        """Mirror, in place, the movers that have crossed a wall."""
        overshoot = self.overshoot(r, stimuli)
        if len(out := np.flatnonzero(squared_lengths(overshoot))):
            overshoot = overshoot[out]
            share = (v[out] * overshoot).sum(axis=1) / squared_lengths(overshoot)
            v[out] -= 2 * np.maximum(share, 0.0)[:, None] * overshoot
            r[out] -= 2 * overshoot
            r[out] -= (1 + 1e-6) * self.overshoot(r[out], stimuli[out])  # across, or in a corner


def given_walls(model: LangevinModel, walls: ArrayLike | str) -> Walls:
    """A box, a WKT polygon, or a kind of feature that is one closed outline on each stimulus."""
    if isinstance(walls, str) and walls in _outlines(model):
        return Walls(None, Layouts(model.layouts), walls)
    if isinstance(walls, str | shapely.Geometry):
        region = shapely.from_wkt(str(walls), on_invalid="ignore")
        if region is not None and region.area > 0 and model.dims > 1:
            return _within(model, region)
    else:
        box = np.asarray(walls, dtype=float)
        if box.size == 2 * model.dims and len(box) == 2 and np.all(box[0] < box[1]):
            return Walls(box.reshape(2, -1))
    raise ValueError(
        "walls must be a box's lowest and highest corner, such as [(0, 0), (9, 9)], a WKT "
        "polygon, or a kind of feature of which each stimulus has one closed outline."
    )


def default_walls(fitted: LangevinModel, model: LangevinModel, needed: Floats) -> Walls | None:
    """What kept the fitted movers in. `model` may have a new layout, and `needed` new places."""
    if fitted.extent is None:
        return None
    seen, corners = fitted.visited, np.vstack([fitted.extent, needed])
    box = np.array([corners.min(axis=0), corners.max(axis=0)])
    trusted = all(term.extrapolates for term in model.terms)
    if seen is None:
        return None if trusted else Walls(box)
    slack, present = SLACK * np.ptp(fitted.extent, axis=0).max(), _outlines(model)
    for kind, region in [*_outlines(fitted).items(), *present.items()]:
        if kind in present and _inside(region.buffer(slack), seen).mean() > 0.995:
            return Walls(None, Layouts(model.layouts), kind)
    if model.dims == 1:
        edge = np.mean(abs(seen - fitted.extent.T).min(axis=1) < slack)
        return None if trusted and edge < THIN * 2 * SLACK else Walls(box)
    region = _covered(np.ascontiguousarray(seen[:, :2], dtype=float).tobytes())
    core = region.buffer(-slack)
    if trusted and np.mean(~_inside(core, seen)) < THIN * (1 - core.area / region.area):
        return None
    if not _inside(region.buffer(3 * slack), needed).all():
        region = shapely.multipoints(np.vstack([seen, needed])[:, :2]).convex_hull
    return _within(model, region, box if model.dims > 2 else None)


def _within(model: LangevinModel, region: shapely.Geometry, box: Floats | None = None) -> Walls:
    outline = [Feature("", np.zeros((1, model.dims)), shape=region)]
    return Walls(box, Layouts(dict.fromkeys(model.layouts, outline)))


def _outlines(model: LangevinModel) -> dict[str, shapely.Geometry]:
    """The kinds of which each stimulus has one closed outline, with their area; least first."""
    found, scenes = {}, [model.layouts.get(s, model.layouts[""]) for s in model.stimuli or [""]]
    for kind in dict.fromkeys(f.kind for f in scenes[0] if f.shape is not None):
        own = [[feature for feature in scene if feature.kind == kind] for scene in scenes]
        if all(len(features) == 1 for features in own):
            regions = [enclosed(f).shape for f in {id(f.shape): f for (f,) in own}.values()]
            if np.all(shapely.area(regions) > 0):
                found[kind] = shapely.union_all(shapely.make_valid(regions))
    return dict(sorted(found.items(), key=lambda item: item[1].area))


@lru_cache(maxsize=8)
def _covered(positions: bytes) -> shapely.Geometry:
    """The points' triangulation, less the triangles that bridge a gap."""
    points = np.frombuffer(positions).reshape(-1, 2)
    cloud = shapely.multipoints(points)
    edges = shapely.length(shapely.get_parts(shapely.delaunay_triangles(cloud, only_edges=True)))
    gap = max(INLET * np.ptp(points, axis=0).max(), 4 * np.quantile(edges, 0.95))
    return shapely.concave_hull(cloud, min(gap / edges.max(), 1.0), allow_holes=True)


def _inside(region: shapely.Geometry, points: Floats) -> np.ndarray:
    return shapely.contains_xy(region, points[:, 0], points[:, 1])
