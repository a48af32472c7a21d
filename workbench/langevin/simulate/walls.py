"""Reflecting walls: given ones, an outline among the features, or the data's edge."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from workbench._support.arrays import Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Layouts, Place, squared_lengths
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import Feature, enclosed
from workbench.trajectories.region import covered_region, covers, meets_wall

SLACK = 0.03  # how far tracking may put a mover beyond an outline, as a share of the extent


@dataclass(frozen=True)
class Walls:
    """A box's lowest and highest corner, and a kind of feature's regions. Either may be None."""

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

    def reflect(self, r: Floats, v: Floats, stimuli: Ints, rebound: bool) -> None:
        """Mirror, in place, the movers that have crossed a wall. They rebound, or follow it."""
        if self.box is None and self.layouts is None:
            return
        overshoot = self.overshoot(r, stimuli)
        if len(out := np.flatnonzero(squared_lengths(overshoot))):
            overshoot = overshoot[out]
            share = (v[out] * overshoot).sum(axis=1) / squared_lengths(overshoot)
            v[out] -= (1 + rebound) * np.maximum(share, 0.0)[:, None] * overshoot
            r[out] -= 2 * overshoot
            r[out] -= (1 + 1e-6) * self.overshoot(r[out], stimuli[out])  # across, or in a corner


def choose_walls(
    walls: ArrayLike | str | None,
    fitted: LangevinModel,
    model: LangevinModel,
    place: Place,
    goal: str | None,
) -> tuple[Walls, Floats]:
    """The walls, and the starts in `place`. Those beyond a default outline are moved in.

    `fitted` is the model before it was given a new layout.
    """
    starts, stimuli = place.points, np.asarray(place.stimulus)
    if isinstance(walls, str) and walls == "auto":
        goals = place.near(goal, nearest=True) if goal else []
        needed = np.vstack([starts, *(starts[pairs.point] - pairs.offset for pairs in goals)])
        made = _default(fitted, model, needed)
        return made, starts - (1 + 1e-6) * made.overshoot(starts, stimuli)
    made = Walls() if walls is None else _given(model, walls)
    if np.any(outside := made.overshoot(starts, stimuli).any(axis=1)):
        raise ValueError(
            f"A path would start outside the walls, at {starts[outside][0]}. Pass start=."
        )
    return made, starts


def _given(model: LangevinModel, walls: ArrayLike | str) -> Walls:
    """A box, a WKT polygon, or a kind of feature that is one closed outline on each stimulus."""
    if isinstance(walls, str) and walls in _outlines(model):
        return Walls(None, model.layouts, walls)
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


def _default(fitted: LangevinModel, model: LangevinModel, needed: Floats) -> Walls:
    """What kept the fitted movers in, with room for the places that are `needed`."""
    if fitted.extent is None:
        return Walls()
    seen, corners = fitted.visited, np.vstack([fitted.extent, needed])
    box = np.array([corners.min(axis=0), corners.max(axis=0)])
    trusted = all(term.extrapolates for term in model.terms)
    if seen is None:
        return Walls(None if trusted else box)
    slack, present = SLACK * np.ptp(fitted.extent, axis=0).max(), _outlines(model)
    for kind, region in [*_outlines(fitted).items(), *present.items()]:
        if kind in present and covers(region.buffer(slack), seen).mean() > 0.995:
            return Walls(None, model.layouts, kind)
    if trusted and not meets_wall(seen):
        return Walls()
    if fitted.starts is not None:
        seen = np.vstack([seen, fitted.starts[list(AXES[: model.dims])].dropna().drop_duplicates()])
    region = covered_region(seen)
    if len(missed := needed[~covers(region, needed)]):
        close = covers(region.buffer(3 * slack), missed).all()
        region = covered_region(np.vstack([seen, missed]))
        region = region if close else region.convex_hull
    return _within(model, region, box if model.dims > 2 else None)


def _within(model: LangevinModel, region: shapely.Geometry, box: Floats | None = None) -> Walls:
    outline = [Feature("", np.zeros((1, model.dims)), shape=region)]
    return Walls(box, Layouts(dict.fromkeys(model.layouts, outline)))


def _outlines(model: LangevinModel) -> dict[str, shapely.Geometry]:
    """The kinds of which each stimulus has one closed outline, with their area; least first."""
    found, scenes = {}, [model.layouts[s] for s in model.stimuli or [""]]
    for kind in dict.fromkeys(f.kind for f in scenes[0] if f.shape is not None):
        own = [[feature for feature in scene if feature.kind == kind] for scene in scenes]
        if all(len(features) == 1 for features in own):
            regions = [enclosed(f).shape for f in {id(f.shape): f for (f,) in own}.values()]
            if np.all(shapely.area(regions) > 0):
                found[kind] = shapely.union_all(shapely.make_valid(regions))
    return dict(sorted(found.items(), key=lambda item: item[1].area))
