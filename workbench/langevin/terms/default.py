"""The potential that reports and `PotentialFitter` start from, chosen by a look at the data.

A feature acts *on contact*, within one radius, or *from afar*, within `AFAR` radii. Its *pulls* are
its terms of the surface, as opposed to its `Drag`. A kind of feature *moves* if it changes place
within or between trials. The *heading terms* act on the velocity, whatever the features.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import bdtrc

from workbench._support.arguments import positive, whole
from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench.langevin.terms.base import Potential, Term
from workbench.langevin.terms.features import Barrier, Drag, FeatureTerm, Gaussian, Size, Well
from workbench.langevin.terms.geometry import squared_lengths
from workbench.langevin.terms.heading import Propulsion, WallFriction
from workbench.langevin.terms.serialise import from_entries
from workbench.langevin.terms.surfaces import MAX_DEGREE, Polynomial
from workbench.trajectories.approach import default_radius
from workbench.trajectories.arena import outline_kind
from workbench.trajectories.features import feature_table, layouts, ordered_kinds, trial_stimuli
from workbench.trajectories.place import Place
from workbench.trajectories.placebos import placebos
from workbench.trajectories.region import meets_wall
from workbench.trajectories.runs import Runs, recorded_runs
from workbench.trajectories.subsampling import subsample

SAMPLES = 60_000  # of a larger study, a share of this size decides
OUTLINE_POINTS = 5000  # enough to show where the positions end
AFAR = 3  # the far pull's width, in radii of contact
CARRIES_OVER = 0.5  # the correlation of one step with the next, below which there is no heading
# The median speed over its 90th percentile, for a Gaussian velocity of 1 to 3 axes.
RANDOM_SPEEDS = {1: 0.410, 2: 0.549, 3: 0.615}
STEADIER = 0.05  # the ratio must exceed that by at least this for a push to be worth its term
CHANCE_MARGIN = 1.2  # 2.5 standard errors of the ratio are this over the root of the sample size
SETTLED = 10  # correlation times of the velocity, after which a trial's own pace counts for half
FEWEST_INSIDE = 20  # distinct samples within a term's reach, so that thinning leaves some
ENDING = 1.5  # radii within which a trial ends at a feature
ENDS_THERE = 0.3  # of the trials may end there without the feature being what ends them
ENDS_CLEARLY = 0.01  # the p at which more than that end there; it takes four trials
FEW_PLACEBOS = 10  # they are drawn only to learn whether a kind moves


def default_potential(
    ds: xr.Dataset,
    radius: Size | None = None,
    degree: int | None = 4,
    *,
    terms: Sequence[dict[str, Any]] | None = None,
    drag: bool = True,
) -> Potential:
    """What each kind of feature does from afar and on contact, and a general surface.

    On contact it is a `Well` and a `Drag`. A kind that moves, or differs between trials, also gets
    a wide `Gaussian` for its pull from afar. One that never moves gets a wide `Well` instead, which
    trades less against the general surface. A feature at which the trials end gets no `Well` of
    contact, which would measure only how they were ended, and the arena's outline gets no term.
    Movers that keep up a speed also get `Propulsion`, and those that meet a wall `WallFriction`.

    Args:
        ds: The study, which gives the kinds and the reaches.
        radius: What counts as contact, or ``"estimate"``. None is 6% of the data's extent.
        degree: That of the general surface's `Polynomial`; 0 is none.
        terms: Built-in terms in place of the pulls: ``[{"term": "Gaussian", "kind": "target"}]``.
            One without a size gets `radius`. A `Polynomial` or `Spline` replaces the polynomial.
        drag: Whether to add the terms that need momentum.

    Returns:
        A potential, to which more terms can be added with ``+``.

    Example:
        >>> fit = wb.fit_langevin(study, wb.default_potential(study, radius=0.5))
    """
    if drag not in (True, False):
        raise ValueError(f"drag must be true or false, not {drag!r}.")
    if radius not in (None, "estimate"):
        positive("radius", radius, 'a distance in the data\'s units, or "estimate"')
    degree = whole("degree", 0 if degree is None else degree, 0, MAX_DEGREE)
    usual_radius = default_radius(ds)
    radius = radius or usual_radius
    few = subsample(ds, SAMPLES)
    runs = recorded_runs(few)
    visited = runs.position[:: runs.time.size // OUTLINE_POINTS + 1]
    if terms is None:
        made, kinds = _pulls(few, runs, visited, radius, usual_radius)
    else:
        given = from_entries(terms, radius)
        made = list(given)
        kinds = _named_kinds(given, ordered_kinds(feature_table(ds)))
    if drag:
        braked = {term.kind for term in made if isinstance(term, Drag)}
        made += [Drag(kind, radius) for kind in kinds if kind not in braked]
        if terms is None:
            made += _heading_terms(runs, visited)
    if degree and not any(isinstance(term, Polynomial) or term.penalised for term in made):
        made.append(Polynomial(degree))
    return Potential(tuple(made))


def _pulls(
    ds: xr.Dataset, runs: Runs, visited: Floats, radius: Size, usual_radius: float
) -> tuple[list[Term], list[str]]:
    """The pulls that enough samples come within reach of, and the kinds that movers touch.

    `visited` is an even sample of the positions. `usual_radius` is the default one, which stands in
    for a `radius` that is still to be estimated.
    """
    features = feature_table(ds)
    if features.empty or not runs.time.size:
        return [], []
    shown = layouts(features)  # the features of every stimulus
    stimulus = shown.codes(trial_stimuli(ds))  # for each trial, the number of its stimulus
    trial = runs.sample_trials()
    place = Place(runs.position, shown, runs.time, stimulus[trial])
    last = np.flatnonzero(np.roll(changes(trial), -1))  # each trial's last sample
    durations = np.zeros(stimulus.size)
    durations[trial[last]] = runs.time[last]
    contact = usual_radius if radius == "estimate" else radius
    afar = AFAR * max(usual_radius, contact)
    arena = outline_kind(visited, shown)
    made: list[Term] = []
    touched = []
    for kind in ordered_kinds(features):
        if kind == arena:
            continue
        distance = place.distance(kind)
        closest = distance.min()
        if np.isinf(closest):  # no trial has it
            continue
        # A kind far outside the data keeps its terms, whose refusal points to its coordinates.
        is_astray = closest > np.ptp(visited, axis=0).max()
        # A term is fitted only if its reach exceeds `nearest`, the distance within which
        # `FEWEST_INSIDE` distinct samples lie (or all of them, if there are fewer).
        nearest = 0.0 if is_astray else np.unique(distance)[:FEWEST_INSIDE][-1]
        # Placebos are copies of the layout for comparison. They are shifted to other "places" only
        # if another time, or the layout of another trial, would too seldom move the kind.
        moves = placebos(kind, shown, stimulus, durations, visited, FEW_PLACEBOS).way != "places"
        pull = Gaussian(kind, afar)
        if moves and nearest < pull.reach:
            made.append(pull)
        if nearest < contact:
            touched.append(kind)
            if not _trials_end_there(distance <= ENDING * contact, last):
                made.append(Well(kind, radius))
        # This is for a pit that is too wide for contact, and too narrow for the polynomial.
        if not moves and nearest < afar:
            made.append(Well(kind, afar))
    return made, touched


def _trials_end_there(is_there: Bools, last: Ints) -> bool:
    """Whether clearly more of the `last` samples are at a kind than its share of time explains.

    It is a binomial test, so that a few trials cannot decide it by chance. The share that is put
    down to chance is `ENDS_THERE`, or twice the share of all samples if that is more.
    """
    chance = np.clip(2 * is_there.mean(), ENDS_THERE, 1.0)
    # bdtrc(k - 1, n, p) is the probability of k or more successes in n tries.
    return bdtrc(is_there[last].sum() - 1, last.size, chance) < ENDS_CLEARLY


def _named_kinds(terms: Potential, known: list[str]) -> list[str]:
    """The kinds that these terms name, but for those of walls. An unknown kind is an error."""
    features = terms.only(FeatureTerm)
    for term in features:
        if known and term.kind not in known:
            raise ValueError(f'terms: no feature is a "{term.kind}". They are: {", ".join(known)}.')
    return list(dict.fromkeys(term.kind for term in features if not isinstance(term, Barrier)))


def _heading_terms(runs: Runs, visited: Floats) -> list[Term]:
    """`Propulsion` and `WallFriction`, where the data show them.

    Both act along or against the velocity, so neither is added unless successive velocities are
    correlated by more than `CARRIES_OVER`.
    """
    velocity = np.diff(runs.position, axis=0) / runs.steps()[1:, None]  # NaN across a break
    products = velocity[1:] * velocity[:-1]
    squares = velocity**2
    if not np.nansum(products) > CARRIES_OVER * np.nansum(squares):
        return []
    correlation: Any = np.nanmean(products) / np.nanmean(squares)
    terms: list[Term] = []
    if _keeps_up_a_speed(velocity, runs.sample_trials()[1:], correlation):
        terms.append(Propulsion())
    if meets_wall(visited):
        terms.append(WallFriction())
    return terms


def _keeps_up_a_speed(velocity: Floats, trial: Ints, correlation: float) -> bool:
    """Whether speeds are clearly steadier than a Gaussian velocity's, by two quantiles.

    Movers differ in pace, so each speed is divided by its trial's mean. That alone would make a
    short trial look steady, so its mean is shrunk towards that of all. `velocity` is (step,
    axis), and `correlation` is that of one step with the next.
    """
    memory = 1 / max(1 - correlation, 1e-3)  # the correlation time, in steps; 1,000 at most
    speeds = pd.Series(np.sqrt(squared_lengths(velocity)))
    by_trial = speeds.groupby(trial)
    prior = SETTLED * memory
    pace = (by_trial.transform("sum") + prior * speeds.mean()) / (
        by_trial.transform("count") + prior
    )
    usual, fast = (speeds / pace).quantile([0.5, 0.9])
    independent = speeds.count() / memory
    margin = max(STEADIER, CHANCE_MARGIN / np.sqrt(independent))
    return usual > (RANDOM_SPEEDS[velocity.shape[1]] + margin) * fast
