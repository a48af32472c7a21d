"""What a fitted equation says of each kind of feature: how deep it lies, and how fast movers are.

One term's strength trades against the general surface, and means little alone. These two do not.

- The *depth* is how far the whole surface at the feature lies under that at placebo places, over
  the diffusion. By Boltzmann's law the surface makes a mover exp(depth) times as likely there.
- The *speed* is that inside the feature's `Drag`, as a ratio to that outside.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import exprel

from workbench._support.arrays import Floats
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.terms import Barrier, Place, Potential, Well, squared_lengths
from workbench.stats import TTest
from workbench.trajectories.arena import outline_kind
from workbench.trajectories.placebos import Placebos, placebos

PLACEBOS = 200  # the real place can then stand out with a p of 0.005
PROBES = 500  # points spread over the arena, from which those on a feature are found
FEET = 16  # the points on each layout at which the surface is taken
FAR = 0.2  # of the data's extent. The surface says nothing of a feature further from every sample
EDGE = 0.05  # a feature with a smaller share of the samples beyond it lies at the edge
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
        is_at_edge: Whether hardly any samples lie beyond the features.
    """

    drop: Floats
    local: Floats
    rivals: Floats
    is_at_edge: bool = False

    def place_p(self, strengths: Estimates) -> float:
        """The p that a fixed feature is the cause of its depth; NaN for one that moves.

        Nearly any place differs from the average, for every mover alike. So either few other
        places must lie as deep (or as high), or the feature's own terms, which are judged among
        shams, must agree with the depth. A hill at the edge is never the feature's doing for
        certain, since the surface of any confined mover rises there.
        """
        if not len(self.rivals):
            return np.nan
        depth, local = map(TTest._make, strengths.tests(np.stack([self.drop, self.local])))
        if depth.estimate < 0 and self.is_at_edge:
            return 1.0
        as_far = np.sum(self.rivals @ strengths.values * depth.estimate >= 0)
        rank_p = (as_far + 1) / (len(self.rivals) + 1)
        return float(np.fmin(rank_p, local.p) if depth.estimate * local.estimate > 0 else rank_p)


def placebos_of(kind: str, data: DataSummary, count: int, to_places: bool = False) -> Placebos:
    """Placebo layouts for a kind of feature in a study that is being fitted."""
    samples = data.pilot
    durations = np.zeros(len(data.trials))
    np.maximum.at(durations, samples.runs.trial, samples.runs.time[samples.runs.offsets[1:] - 1])
    given = samples.layouts, samples.stimulus, durations, data.visited
    return placebos(kind, *given, count, to_places=to_places)


def sites_of(potential: Potential, data: DataSummary) -> dict[str, Site]:
    """Where each kind lies on the surface, but for walls and those that nothing tells apart."""
    fitted = data.trials.stimulus.iloc[data.pilot_runs.trial]
    kinds = set(data.features.kind[data.features.stimulus.isin(["", *set(fitted)])])
    kinds -= {term.kind for term in potential if isinstance(term, Barrier)}
    if kinds:
        kinds -= {outline_kind(data.visited, data.pilot.layouts)}
    sites = {kind: _site(kind, potential, data) for kind in kinds}
    return {kind: site for kind, site in sorted(sites.items()) if site and site.drop.any()}


def _site(kind: str, potential: Potential, data: DataSummary) -> Site | None:
    """None for a fixed kind that lies away from all the data."""
    copies = placebos_of(kind, data, PLACEBOS)
    is_fixed = copies.way == "places"
    feet = _feet(kind, copies, data)
    if is_fixed:  # the general surface is known only where movers have been
        gaps, nearest = KDTree(data.visited).query(feet.points)
        if gaps[:FEET].min() > FAR * data.extent:
            return None
        feet.points = data.visited[nearest]
    terms = potential.columns(len(data.low))
    is_local = np.array([getattr(term, "kind", None) == kind for term in terms], dtype=bool)
    # The other terms add as much to a moving kind's placebos as to it, and are not worked out.
    counted = Potential(tuple(t for t in potential if is_fixed or getattr(t, "kind", None) == kind))
    heights = np.zeros((len(feet.points), len(terms)))
    heights[:, is_local | is_fixed] = counted.heights(feet)
    heights = heights.reshape(len(copies) + 1, FEET, len(terms)).mean(axis=1)
    lower = heights[0] - heights[1:]  # each placebo than the real layout
    drop = -lower.mean(axis=0)
    if not is_fixed:
        return Site(drop, drop, rivals=lower[:0])
    is_well = np.array([isinstance(term, Well) and bool(term.radius) for term in terms], dtype=bool)
    outwards = feet.points[:FEET] - data.centre
    is_beyond = (data.visited - data.centre) @ outwards.T > squared_lengths(outwards)
    return Site(drop, drop * is_local, lower * ~(is_local & is_well), is_beyond.mean() < EDGE)


def _feet(kind: str, copies: Placebos, data: DataSummary) -> Place:
    """`FEET` points on the real features, and then as many on each placebo's, on the real surface.

    They are the features' nearest points to the probes that are nearest to them. That serves
    points, lines, regions and moving features alike, and keeps to their parts within the arena.
    """
    runs = data.pilot_runs
    trials = runs.sample_trials()
    # Samples of trials that have the kind, chosen in a way that the order of the trials keeps.
    every = len(trials) // (4 * PROBES) + 1
    shown = np.flatnonzero(copies.present[trials] & (runs.ages() % every == 0))
    shown = shown[np.argsort(runs.position[shown, 0])]
    probes = shown[np.linspace(0, len(shown) - 1, PROBES).astype(int)]
    real = data.pilot.place(runs.position).take(probes)
    if copies.way == "places":
        real.points = np.resize(copies.arena, real.points.shape)
    number, probe = np.divmod(np.arange(len(copies) * PROBES), PROBES)
    moved = copies.place(
        number, real.points[probe], runs.time[probes[probe]], trials[probes[probe]]
    )

    feet = real.take(np.append(np.arange(PROBES), probe))
    squared = np.full(len(feet.points), np.inf)
    for start, place in ((0, real), (PROBES, moved)):
        for pairs in place.near(kind, nearest=True):
            feet.points[start + pairs.point] -= pairs.offset
            squared[start + pairs.point] = pairs.squared
    nearest = np.argsort(squared.reshape(-1, PROBES), kind="stable")[:, :FEET]
    return feet.take(np.ravel(nearest + np.arange(0, len(squared), PROBES)[:, None]))


def seen_faster(kind: str, radius: float, data: DataSummary) -> Floats:
    """For each trial, how much faster its steps are that start within a radius of the kind.

    It is a sum of squared speeds over their trial's mean, less 1. Only its sign is of use.
    """
    runs = data.pilot_runs
    trial = runs.sample_trials()
    squares = pd.Series(runs.moves() / runs.steps()) ** 2
    excess = (squares / squares.groupby(trial).transform("mean") - 1).fillna(0.0)
    starts_inside = np.roll(data.pilot.place(runs.position).within(kind, radius), 1)
    return np.bincount(trial, excess * starts_inside, len(data.trials)).astype(float)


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
    """The mean squared speed over a step. `noise` is summed over the axes.

    This is Fürth's formula, which holds with a mass and without, plus the speed of the push.
    """
    forgotten = 1 - exprel(-friction * step / mass)
    return (noise * forgotten / step + push**2) / friction**2


def felt_share(
    mass: Floats, memory: Floats, friction: Floats | float, spring: Floats | float
) -> Floats:
    """The share of the velocity's variance that is left where the random force has a memory.

    Friction and a well's spring then balance much of the force before it has changed.
    """
    return 1 / (1 + (friction * memory + spring * memory**2) / mass.clip(1e-300))
