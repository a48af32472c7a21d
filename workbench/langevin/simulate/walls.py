"""Reflecting walls: given ones, an outline among the features, or the data's edge.

`simulate_paths` calls `choose_walls` once, and `Integrator` calls `Walls.reflect` after every
substep. Points r and velocities v are (mover, axis). An *outline* is a kind of feature that is one
closed shape on each stimulus, such as the rim of a pool.

A model's `layouts` map each stimulus to its features, each with a `kind` and perhaps a Shapely
`shape`; `stimuli` arrays have each mover's code among them. A `Place` is some `points` among those
features. A term `extrapolates` if its fitted shape can be trusted beyond the data. A fitted model
also has its data's lowest and highest corner (`extent`), and a table of the trials' `starts`.

`covered_region` is the concave hull of points in x and y, and `covers` flags the points within a
region. `meets_wall` says whether the positions end abruptly along most of their region's edge, and
`enclosed` turns a closed line into the region within it.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from workbench._support.arrays import Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Layouts, Place, nearest_features, squared_lengths
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import Feature, enclosed
from workbench.trajectories.region import covered_region, covers, meets_wall

SLACK = 0.03  # how far tracking may put a mover beyond an outline, as a share of the extent
HELD = 0.995  # an outline that holds this share of the positions is a wall; the rest are glitches
CLOSE = 3  # slacks: a start or goal within so many of the data's edge is only just beyond it
JUST_INSIDE = 1 + 1e-6  # a mover is moved in by a little more than it overshot, against rounding


@dataclass(frozen=True)
class Walls:
    """A box's lowest and highest corner, and a kind of feature's regions. Either may be None."""

    box: Floats | None = None
    layouts: Layouts | None = None
    kind: str = ""  # that of the regions among the `layouts`

    def overshoot(self, points: Floats, stimuli: Ints) -> Floats:
        """The vector to each point from the nearest allowed one. Regions bound only x and y."""
        overshoot = np.zeros_like(points) if self.box is None else points - points.clip(*self.box)
        if self.layouts is not None:
            # With a reach of 0 and wall=1, `near` gives just the points outside their region, each
            # with its offset from the nearest part of the edge.
            for pairs in Place(points, self.layouts, stimulus=stimuli).near(self.kind, 0, wall=1):
                overshoot[pairs.point, :2] = pairs.offset[:, :2]
        return overshoot

    def reflect(self, r: Floats, v: Floats, stimuli: Ints, rebound: bool) -> None:
        """Mirror, in place, the movers that have crossed a wall.

        Their velocity across the wall is reversed if they `rebound`, and otherwise lost.
        """
        if self.box is None and self.layouts is None:
            return
        overshoot = self.overshoot(r, stimuli)
        squares = squared_lengths(overshoot)
        out = np.flatnonzero(squares)
        if out.size:
            overshoot = overshoot[out]
            # `outward` times the overshoot is the part of the velocity that leads further out.
            outward = np.vecdot(v[out], overshoot).clip(min=0) / squares[out]
            v[out] -= (2 if rebound else 1) * outward[:, None] * overshoot
            mirrored = r[out] - 2 * overshoot
            # In a corner or a narrow lane, the mirror image may lie beyond another wall.
            r[out] = mirrored - JUST_INSIDE * self.overshoot(mirrored, stimuli[out])


def choose_walls(
    walls: ArrayLike | str | None,
    fitted: LangevinModel,
    model: LangevinModel,
    starts: Place,
    goal: str | None,
) -> tuple[Walls, Floats]:
    """The walls, and the starting points. Those beyond a default outline are moved in.

    `walls` is the argument of `simulate`. `fitted` is the model before it was given a new layout.
    `goal` is the kind of feature at which the paths end, which default walls must leave in reach.
    """
    points = starts.points
    by_default = isinstance(walls, str) and walls == "auto"
    if by_default:
        needed = points if goal is None else np.vstack([points, nearest_features(starts, goal)])
        chosen = _default(fitted, model, needed)
    else:
        chosen = _given(model, walls)
    overshoot = chosen.overshoot(points, starts.stimulus)  # type: ignore[arg-type]
    if overshoot.any() and not by_default:
        outside = points[overshoot.any(axis=1)]
        raise ValueError(f"A path would start outside the walls, at {outside[0]}. Pass start=.")
    return chosen, points - JUST_INSIDE * overshoot


def _given(model: LangevinModel, walls: ArrayLike | str | None) -> Walls:
    """A box, a WKT polygon, or a kind of feature that is one closed outline on each stimulus."""
    if walls is None:
        return Walls()
    if isinstance(walls, str | shapely.Geometry):
        if walls in _outlines(model):
            return Walls(None, model.layouts, str(walls))
        region = shapely.from_wkt(str(walls), on_invalid="ignore")
        if shapely.area(region) > 0 and model.dims > 1:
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
    """What kept the fitted movers in, with room for the (point, axis) places that are `needed`.

    That is an outline that held them, if there is one. There are no walls if the data show none and
    the surface can be trusted beyond them. Otherwise it is the region that the data cover.
    """
    if fitted.extent is None:  # a model from the user's numbers
        return Walls()
    # The lowest and highest corner of a box around the data and the needed places.
    box = np.sort(np.vstack([fitted.extent, needed]), axis=0)[[0, -1]]
    holds_beyond_data = all(term.extrapolates for term in model.terms)
    visited = fitted.visited  # an even sample of the fitted positions
    if visited is None:  # the first release stored only the extent
        return Walls(None if holds_beyond_data else box)

    slack = SLACK * np.ptp(fitted.extent, axis=0).max()
    # A kind is the wall if its outline, in the fitted layout or the new one, holds the fitted
    # positions. It must be an outline in the new layout, which is where the paths will run.
    outlines = _outlines(model)
    for kind, region in [*_outlines(fitted).items(), *outlines.items()]:
        if kind in outlines and covers(region.buffer(slack), visited).mean() > HELD:
            return Walls(None, model.layouts, kind)
    if holds_beyond_data and not meets_wall(visited):
        return Walls()

    if fitted.starts is not None:  # so that the walls do not depend on which of them are drawn
        visited = np.vstack([visited, fitted.starts.filter(AXES).dropna().drop_duplicates()])
    region = covered_region(visited)
    if len(missed := needed[~covers(region, needed)]):
        # A place just beyond the edge gets a bulge. One far from it must be easy to leave or reach.
        close = covers(region.buffer(CLOSE * slack), missed).all()
        region = covered_region(np.vstack([visited, missed]))
        region = region if close else region.convex_hull
    return _within(model, region, box if model.dims > 2 else None)


def _within(model: LangevinModel, region: shapely.Geometry, box: Floats | None = None) -> Walls:
    """Walls that are the same planar region on every stimulus. In 3D a `box` bounds z."""
    outline = [Feature("", np.zeros((1, model.dims)), shape=region)]
    return Walls(box, Layouts(dict.fromkeys(model.layouts, outline)))


def _outlines(model: LangevinModel) -> dict[str, shapely.Geometry]:
    """The kinds of which each stimulus has one closed outline, with their union; smallest first."""
    layouts = [model.layouts[stimulus] for stimulus in model.stimuli or [""]]
    found = {}
    for kind in dict.fromkeys(f.kind for f in layouts[0] if f.shape is not None):
        of_kind = [[f for f in layout if f.kind == kind] for layout in layouts]
        if set(map(len, of_kind)) == {1}:
            distinct = {id(f.shape): f for (f,) in of_kind}  # stimuli often share one shape
            regions = [enclosed(f).shape for f in distinct.values()]
            if np.all(shapely.area(regions) > 0):
                found[kind] = shapely.union_all(shapely.make_valid(regions))
    return dict(sorted(found.items(), key=lambda item: item[1].area))
