"""What a fitted equation says of each kind of feature: how deep it lies, and how fast movers are.

One term's strength trades against the general surface, and means little alone. So the corrected
fit reports these two, which `corrected.inference` works out with the help of this module:

- The *depth* is how far the whole surface at the feature lies under that at its placebos, over
  the `temperature`. By Boltzmann's law the surface makes a mover exp(depth) times as likely there.
- The *speed* is that inside the feature's `Drag`, as a ratio to that outside.

A *placebo* is the kind's layout put somewhere else. A *fixed* kind is at the same place in every
trial, and its placebos are other places in the arena. Any other kind *moves*, and its placebos are
its layouts at other times or in other trials. The *feet* of a layout are the points on its features
at which the surface's height is taken. They are found from *probes*, points spread over the data.

`Placebos.way` says how the copies were made: at other "places" for a fixed kind, and else at other
"times" or with other trials' "layouts". Its `present` says which trials have the kind, and its
`place` puts points among the features of the numbered placebos.

A `Place` is some (point, axis) `points` together with the features among which they lie. Its
`distance(kind)` is each point's from the nearest such feature, and `take` picks some points.
`potential.heights(place)` is (point, strength): the surface's height with each strength at 1.
`potential.columns` lists the term of each strength.

`data` is the summary of the study. `data.pilot_runs` are the samples in memory, as unbroken
stretches laid end to end: `time` and `position` have a value for each sample, `trial` has one for
each stretch, and `offsets` are the stretches' bounds. `data.pilot` is the same with the features,
`data.visited` some of the positions, and `data.extent` their range on the widest axis.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import exprel

from workbench._support.arrays import Bools, Floats, Ints
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.terms import Barrier, Place, Potential, Well, nearest_features
from workbench.stats import TTest
from workbench.trajectories.arena import outline_kind
from workbench.trajectories.placebos import Placebos, placebos

PLACEBOS = 200  # the real place can then stand out with a p of 0.005
PROBES = 500  # points spread over the arena, from which the feet are found
SAMPLES_A_PROBE = 4  # to choose the probes from. Sorting all the samples would take long
FEET = 16  # on each layout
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
        places must lie as deep (or as high), which is a rank test among the placebos, or the
        feature's own terms must clearly agree with the depth. A hill at the edge is never the
        feature's doing for certain, since the surface of any confined mover rises there.
        """
        if not self.rivals.size:
            return np.nan
        # The t tests of two weighted sums of the strengths: the whole drop, and its local part.
        depth, local = map(TTest._make, strengths.tests(np.array([self.drop, self.local])))
        if depth.estimate < 0 and self.is_at_edge:
            return 1.0
        # A placebo counts if it lies at least as deep as a pit, or at least as high as a hill.
        is_as_far = self.rivals @ strengths.values * depth.estimate >= 0
        rank_p = np.append(is_as_far, True).mean()  # the real place counts as one of them
        return np.fmin(rank_p, local.p) if depth.estimate * local.estimate > 0 else rank_p


def placebos_of(kind: str, data: DataSummary, count: int, to_places: bool = False) -> Placebos:
    """So many placebo layouts for a kind of feature in a study that is being fitted.

    With `to_places` they are put at other places in the arena, even for a kind that moves.
    """
    samples = data.pilot
    durations = np.zeros(len(data.trials))  # for each trial, the time of its last sample in memory
    np.maximum.at(durations, samples.runs.trial, samples.runs.time[samples.runs.offsets[1:] - 1])
    given = samples.layouts, samples.stimulus, durations, data.visited
    return placebos(kind, *given, count, to_places=to_places)


def sites_of(potential: Potential, data: DataSummary) -> dict[str, Site]:
    """The `Site` of each kind that has a depth. Walls and the arena's outline have none."""
    fitted = data.trials.stimulus.iloc[data.pilot_runs.trial]
    # A feature whose stimulus is "" is shown in every trial.
    kinds = set(data.features.kind[data.features.stimulus.isin(["", *fitted])])
    kinds -= {term.kind for term in potential if isinstance(term, Barrier)}
    if kinds:
        kinds -= {outline_kind(data.visited, data.pilot.layouts)}
    sites = {}
    for kind in sorted(kinds):
        copies = placebos_of(kind, data, PLACEBOS)
        site_of = _fixed_site if copies.way == "places" else _moving_site
        site = site_of(kind, potential, copies, data)
        if site and site.drop.any():
            sites[kind] = site
    return sites


def _moving_site(
    kind: str, potential: Potential, copies: Placebos, data: DataSummary
) -> Site | None:
    """Only the kind's own terms count: the rest add as much to its placebos. None without any."""
    is_local = _is_of_kind(potential, kind, data)
    if not is_local.any():
        return None
    local_terms = Potential(tuple(term for term in potential if term.belongs_to(kind)))
    drop = np.zeros(is_local.shape)
    drop[is_local] = _rises(local_terms, _feet(kind, copies, data)).mean(axis=0)
    return Site(drop, local=drop, rivals=drop[:0])


def _fixed_site(
    kind: str, potential: Potential, copies: Placebos, data: DataSummary
) -> Site | None:
    """The whole surface counts. None for a kind that lies away from all the data."""
    feet = _feet(kind, copies, data)
    # The general surface is known only where movers have been, so the feet are moved there.
    gaps, nearest = KDTree(data.visited).query(feet.points)
    if gaps[:FEET].min() > FAR * data.extent:
        return None
    feet.points = data.visited[nearest]
    rises = _rises(potential, feet)
    drop = rises.mean(axis=0)
    is_local = _is_of_kind(potential, kind, data)
    terms = potential.columns(data.low.size)
    is_bounded_well = [isinstance(term, Well) and term.radius is not None for term in terms]
    # A sample is beyond a foot if it lies further from the centre, in that foot's direction.
    outwards = feet.points[:FEET] - data.centre
    is_beyond = (data.visited - data.centre) @ outwards.T > np.vecdot(outwards, outwards)
    rivals = np.where(np.logical_and(is_local, is_bounded_well), 0.0, -rises)
    return Site(drop, drop * is_local, rivals, is_at_edge=is_beyond.mean() < EDGE)


def _is_of_kind(potential: Potential, kind: str, data: DataSummary) -> Bools:
    """For each strength, whether it is of one of the kind's own terms."""
    return np.array([term.belongs_to(kind) for term in potential.columns(data.low.size)], bool)


def _rises(potential: Potential, feet: Place) -> Floats:
    """(placebo, strength): the mean height at each placebo's feet, less that at the real ones."""
    heights = potential.heights(feet)
    means = np.add.reduceat(heights, range(0, len(heights), FEET)) / FEET
    return means[1:] - means[0]


def _feet(kind: str, copies: Placebos, data: DataSummary) -> Place:
    """`FEET` points on the real features, and then as many on each placebo's, on the real surface.

    Of the probes, those nearest to a layout's features are taken, and moved onto them. That serves
    points, lines, regions and moving features alike, and keeps to their parts within the arena.
    """
    probes, trial = _probes(copies, data)
    real = _nearest_probes(probes.distance(kind))
    others = _nearest_probes(_placebo_distances(kind, copies, probes, trial))
    places = probes.take(real), _among_placebos(copies, probes, trial, others)
    feet = probes.take(np.append(real, others))
    feet.points += np.vstack([nearest_features(place, kind) - place.points for place in places])
    return feet


def _nearest_probes(distances: Floats) -> Ints:
    """The `FEET` nearest probes of each layout in turn, from each layout's `PROBES` distances.

    Of equally near probes, such as those inside a region, the first are taken.
    """
    distances = distances.reshape(-1, PROBES)
    limit = np.partition(distances, FEET - 1)[:, [FEET - 1]]
    # 0 under the limit, 1 at it and 2 beyond. Such small integers sort quicker than the distances.
    rank = np.add(distances >= limit, distances > limit, dtype=np.int8)
    return np.argsort(rank, kind="stable")[:, :FEET].ravel()


def _among_placebos(copies: Placebos, probes: Place, trial: Ints, chosen: Ints) -> Place:
    """The chosen probes, an equal number for each placebo in turn, among that one's features."""
    count = len(copies)
    number = np.arange(count).repeat(chosen.size // count)
    at = probes.take(chosen)
    return copies.place(number, at.points, at.time, trial[chosen])  # type: ignore[arg-type]


def _placebo_distances(kind: str, copies: Placebos, probes: Place, trial: Ints) -> Floats:
    """Every probe's distance from the features of each placebo in turn."""
    every = np.arange(PROBES)
    count = len(copies)
    if copies.way != "layouts":
        return _among_placebos(copies, probes, trial, np.tile(every, count)).distance(kind)
    # These placebos only give a probe another stimulus. Most such pairs recur, and are done once.
    # `change` is (placebo, trial): the stimulus given. A pair's code is stimulus * PROBES + probe.
    which, pairs = pd.factorize(np.ravel(copies.change[:, trial] * PROBES + every))
    stimulus, probe = np.divmod(pairs, PROBES)
    return replace(probes.take(probe), stimulus=stimulus).distance(kind)[which]


def _probes(copies: Placebos, data: DataSummary) -> tuple[Place, Ints]:
    """`PROBES` points, each at a time in a trial that has the kind; and the trial of each.

    They are samples, spread evenly along x so that the order of the trials does not matter. For a
    fixed kind their positions are spread evenly over the arena instead.
    """
    runs = data.pilot_runs
    trials = runs.sample_trials()
    every = trials.size // (SAMPLES_A_PROBE * PROBES) + 1
    # `ages` numbers the samples from the start of each stretch.
    shown = np.flatnonzero(copies.present[trials] & (runs.ages() % every == 0))
    shown = shown[np.argsort(runs.position[shown, 0])]
    chosen = shown[np.linspace(0, shown.size - 1, PROBES, dtype=int)]
    probes = data.pilot.place(runs.position).take(chosen)
    if copies.way == "places":
        probes.points = np.resize(copies.arena, probes.points.shape)
    return probes, trials[chosen]


def seen_faster(kind: str, radius: float, data: DataSummary) -> np.ndarray:
    """For each trial, how much faster its steps are that start within a radius of the kind.

    Each such step adds its squared speed over its trial's mean, less 1. Only the sign of the
    sum is used: a fitted change of speed is not claimed against it.
    """
    runs = data.pilot_runs
    trial = runs.sample_trials()
    # The distance over the time from the sample before; NaN at the start of a stretch. A step thus
    # belongs to the sample at its end, which is why `within` is rolled on by one.
    squares = pd.Series(runs.moves() / runs.steps()) ** 2
    excess = (squares / squares.groupby(trial).transform("mean") - 1).fillna(0.0)
    starts_inside = np.roll(data.pilot.place(runs.position).within(kind, radius), 1)
    return np.bincount(trial, excess * starts_inside, len(data.trials))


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

    This is Fürth's formula, which holds with a mass and without, plus the speed of the push. For
    x = friction step / mass, a free mover's mean squared step is noise step (1 - (1 - exp(-x)) / x)
    over the squared friction.
    """
    forgotten = 1 - exprel(-friction * step / mass)
    return (noise * forgotten / step + push**2) / friction**2


def felt_share(
    mass: Floats, memory: Floats, friction: Floats | float, spring: Floats | float
) -> Floats:
    """The share of the velocity's variance that is left where the random force has a memory.

    Friction and a well's spring then balance much of the force before it has changed. The formula
    is the stationary variance of a damped oscillator under an exponentially correlated force, over
    that under white noise. `memory` is the correlation time, in seconds.
    """
    return 1 / (1 + (friction * memory + spring * memory**2) / mass.clip(1e-300))
