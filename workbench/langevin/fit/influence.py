"""What a fitted equation says of each kind of feature: how deep it lies, and how fast movers are.

One term's strength trades against the general surface, and means little alone. These two do not.

- The *depth* is how far the whole surface at the feature lies under that at placebo places, over
  the diffusion. By Boltzmann's law the surface makes a mover exp(depth) times as likely there.
- The *speed* is that inside the feature's `Drag`, as a ratio to that outside.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import exprel

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.recording.samples import DataSummary
from workbench.langevin.terms import Barrier, Drag, Place, Potential, Well
from workbench.trajectories.placebos import Placebos, placebos

PLACEBOS = 200  # the real place can then stand out with a p of 0.005
PROBES = 500  # points spread over the arena, from which those on a feature are found
FEET = 16  # the points on each layout at which the surface is taken
LEAST_FRICTION = 0.1  # of the usual. Under that, chance in the drag would make the speed infinite


@dataclass(frozen=True)
class Site:
    """How far a kind's features lie under its placebos, for each strength at 1.

    Attributes:
        drop: (strength,): the placebos' mean height less the features'.
        local: (strength,): the part of that which the kind's own terms give.
        rivals: (placebo, strength): how far each placebo lies under the features, leaving aside
            the kind's bounded wells, which placebos lack. There are none for a kind that moves
            between trials: the general surface then adds as much to its placebos as to it.
    """

    drop: Floats
    local: Floats
    rivals: Floats

    def place_p(self, strengths: Estimates) -> float:
        """The p that a fixed feature is the cause of its depth; NaN for one that moves.

        Nearly any place differs from the average, for every mover alike. So either few other
        places must lie as deep, or the feature's own terms, which are judged among shams, must
        agree with the depth. A hill counts only in the second way, since the surface of any
        confined mover rises towards its edge.
        """
        if not len(self.rivals):
            return np.nan
        deeper = np.sum(self.rivals @ strengths.values > 0)
        rank_p = (deeper + 1) / (len(self.rivals) + 1)
        (depth, local), _, _, (_, local_p), *_ = strengths.tests(
            np.stack([self.drop, self.local])
        ).T
        return float(np.fmin(rank_p, local_p if depth * local > 0 else 1.0))


def placebos_of(kind: str, data: DataSummary, count: int, to_places: bool = False) -> Placebos:
    """Placebo layouts for a kind of feature in a study that is being fitted."""
    samples = data.pilot
    durations = np.zeros(len(data.trials))
    np.maximum.at(durations, samples.runs.trial, samples.runs.time[samples.runs.offsets[1:] - 1])
    given = samples.layouts, samples.stimulus, durations, data.visited
    return placebos(kind, *given, count, to_places=to_places)


def sites_of(potential: Potential, data: DataSummary) -> dict[str, Site]:
    """Where each kind lies on the surface, but for walls and the arena's outline."""
    shown = set(data.features.kind[data.features.stimulus.isin(["", *data.trials.stimulus])])
    walls = {term.kind for term in potential if isinstance(term, Barrier)}
    kinds = sorted(shown - walls)
    found = {kind: _site(kind, potential, data) for kind in kinds}
    return {kind: site for kind, site in found.items() if site}


def _site(kind: str, potential: Potential, data: DataSummary) -> Site | None:
    """None if the kind fills the arena, or if no term could tell it from its placebos."""
    copies = placebos_of(kind, data, PLACEBOS)
    is_fixed = copies.way == "places"
    counted = [term for term in potential if is_fixed or getattr(term, "kind", None) == kind]
    runs = data.pilot_runs
    trials = runs.sample_trials()
    shown = np.flatnonzero(copies.present[trials])
    if not (len(copies) and len(shown)):
        return None
    probes = shown[np.linspace(0, len(shown) - 1, PROBES).astype(int)]
    points = np.resize(copies.arena, (PROBES, len(data.low))) if is_fixed else runs.position[probes]
    real = Place(points, copies.layouts, runs.time[probes], data.pilot.stimulus[trials[probes]])

    number, probe = np.divmod(np.arange(len(copies) * PROBES), PROBES)
    moved = copies.place(number, points[probe], real.time[probe], trials[probes][probe])
    feet = _feet(kind, real.take(np.append(np.arange(PROBES), probe)), [real, moved])
    if is_fixed:  # the general surface is known only where movers have been
        feet.points = data.visited[KDTree(data.visited).query(feet.points)[1]]
    heights = _mean_heights(potential, counted, feet)
    drop = heights[1:].mean(axis=0) - heights[0]
    terms = potential.columns(len(data.low))
    is_local = np.array([getattr(term, "kind", None) == kind for term in terms], dtype=bool)
    is_well = is_local & [isinstance(term, Well) and term.radius is not None for term in terms]
    rivals = (heights[0] - heights[1:]) * ~is_well
    return Site(drop, drop * is_local, rivals if is_fixed else rivals[:0]) if drop.any() else None


def _feet(kind: str, real: Place, seen: list[Place]) -> Place:
    """Points on the features: for each set of `PROBES`, the nearest part to the nearest `FEET`.

    This serves points, lines, regions and moving features alike, and keeps to their parts within
    the arena. `seen` has the probes among the features that are meant, which may be placebos.
    """
    feet = real.points.copy()
    squared = np.full(len(feet), np.inf)
    for start, place in zip((0, PROBES), seen, strict=True):
        for pairs in place.near(kind, nearest=True):
            feet[start + pairs.point] -= pairs.offset
            squared[start + pairs.point] = pairs.squared
    nearest: Ints = np.argsort(squared.reshape(-1, PROBES), kind="stable")[:, :FEET]
    rows = nearest + np.arange(0, len(feet), PROBES)[:, None]
    return replace(real, points=feet).take(rows.ravel())


def _mean_heights(potential: Potential, counted: list, feet: Place) -> Floats:
    """(layout, strength): each strength's mean height on each layout; 0 if it is not counted."""
    count, dims = feet.points.shape
    heights = np.zeros((count // FEET, len(potential.names(dims))))
    for term, columns in potential.slices(dims):
        if term in counted and not isinstance(term, Drag):
            heights[:, columns] = term.heights(feet).reshape(len(heights), FEET, -1).mean(axis=1)
    return heights


def temperature(noise: Floats, mass: Floats, push: Floats, dims: int) -> Floats:
    """The height of surface that makes a place e times less likely.

    It is the diffusion, half the noise. A mover that is pushed along its heading climbs with that
    momentum too: at a steady speed v alone the height would be m v² / (dims - 1).
    """
    return noise / 2 + mass * push**2 / max(dims - 1, 1)


@np.errstate(divide="ignore")
def squared_speed(
    noise: Floats, mass: Floats, push: Floats, friction: Floats | float, step: float
) -> Floats:
    """The mean squared speed over a step, far from any force. `noise` is summed over the axes.

    This is Fürth's formula, which holds with a mass and without, plus the speed of the push.
    """
    forgotten = 1 - exprel(-friction * step / mass)
    return (noise * forgotten / step + push**2) / friction**2
