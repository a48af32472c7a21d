"""The potential that reports and `PotentialFitter` start from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import positive, whole
from workbench._support.arrays import changes
from workbench.langevin.terms.base import Potential, Term, squared_lengths
from workbench.langevin.terms.features import Barrier, Drag, FeatureTerm, Gaussian, Size, Well
from workbench.langevin.terms.heading import Propulsion, WallFriction
from workbench.langevin.terms.serialise import from_entries
from workbench.langevin.terms.surfaces import MAX_DEGREE, Polynomial
from workbench.trajectories.approach import default_radius
from workbench.trajectories.features import feature_table, layouts, trial_stimuli
from workbench.trajectories.place import Place
from workbench.trajectories.region import meets_wall
from workbench.trajectories.runs import Runs, recorded_runs
from workbench.trajectories.subsampling import subsample

SAMPLES = 60_000
WALL_POINTS = 5000
AFAR = 3  # the far pull's width, in radii of contact
ARENA = 0.9  # of the samples
CARRIES_OVER = 0.5  # the correlation of one step with the next
# The median speed over its 90th percentile, for a Gaussian velocity of 1 to 3 axes.
RANDOM_SPEEDS = {1: 0.410, 2: 0.549, 3: 0.615}
STEADIER = 0.05
ENDING = 1.5  # radii within which a trial ends at a feature
ENDS_THERE = 0.4  # of the trials


def default_potential(
    ds: xr.Dataset,
    radius: Size | None = None,
    degree: int | None = 4,
    *,
    terms: Sequence[dict[str, Any]] | None = None,
    drag: bool = True,
) -> Potential:
    """What each kind of feature does from afar and on contact, and a general surface.

    From afar it is a wide `Gaussian`, and on contact a `Well` and a `Drag`. Movers that keep up a
    speed also get `Propulsion`, and those that meet a wall `WallFriction`. A region that nearly
    all samples lie in is the arena, and gets no term. A feature at which the trials end gets no
    `Well`, which would measure only how they were ended.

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
    usual = default_radius(ds)
    if radius is None:
        radius = usual
    elif radius != "estimate":
        positive("radius", radius, 'a distance in the data\'s units, or "estimate"')
    features, few = feature_table(ds), subsample(ds, SAMPLES)
    kinds, runs = ordered_kinds(features), recorded_runs(few)
    made: list[Term] = []
    if terms is None:
        shown, contact = layouts(features), usual if radius == "estimate" else radius
        codes = shown.codes(trial_stimuli(few))[runs.sample_trials()]
        place = Place(runs.position, shown, runs.time, codes)
        width = float(f"{AFAR * max(usual, contact):.6g}")
        for kind in kinds:
            distance = place.distance(kind, ENDING * contact)
            ends = np.isfinite(distance[np.roll(changes(runs.sample_trials()), -1)]).mean()
            stops = ends > max(ENDS_THERE, 2 * np.isfinite(distance).mean())
            if np.mean(distance == 0) < ARENA:
                made += [Gaussian(kind, width)] + [Well(kind, radius)] * (not stops)
    else:
        made = list(from_entries(terms, radius))
    own = [term for term in made if isinstance(term, FeatureTerm)]
    for term in own:
        if kinds and term.kind not in kinds:
            raise ValueError(f'terms: no feature is a "{term.kind}". They are: {", ".join(kinds)}.')
    if drag:
        braked = {term.kind for term in own if isinstance(term, Drag)}
        felt = dict.fromkeys(term.kind for term in own if not isinstance(term, Barrier))
        made += [Drag(kind, radius) for kind in felt if kind not in braked]
        made += _heading_terms(runs) if terms is None else []
    degree = whole("degree", 0 if degree is None else degree, 0, MAX_DEGREE)
    if degree and not any(isinstance(term, Polynomial) or term.penalised for term in made):
        made.append(Polynomial(degree))
    return Potential(tuple(made))


def _heading_terms(runs: Runs) -> list[Term]:
    """The push and the wall, for a mover whose steps carry over and that shows them."""
    velocity = np.diff(runs.position, axis=0) / runs.steps()[1:, None]
    squares, carried = squared_lengths(velocity), (velocity[1:] * velocity[:-1]).sum(axis=1)
    if not np.nansum(carried) > CARRIES_OVER * np.nansum(squares):
        return []
    speeds = pd.Series(np.sqrt(squares))
    speeds /= speeds.groupby(runs.sample_trials()[1:]).transform("mean")
    usual, fast = speeds.quantile([0.5, 0.9])
    push = usual > (RANDOM_SPEEDS[velocity.shape[1]] + STEADIER) * fast
    wall = meets_wall(runs.position[:: len(runs.time) // WALL_POINTS + 1])
    return [Propulsion()] * bool(push) + [WallFriction()] * wall


def ordered_kinds(features: pd.DataFrame) -> list[str]:
    """The kinds of feature, "target" first."""
    return sorted(set(features.kind), key=lambda kind: (kind.casefold() != "target", kind))
