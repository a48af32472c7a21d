"""The depth and the speed of each kind of feature, as quantities that can be tested.

The *depth* is how far the surface at a kind's features lies under that at its *placebos* (the same
layout elsewhere), over the `temperature`: the height that makes a place e times less likely. The
*speed* is that inside the kind's `Drag`, over that outside. `fit/influence.py` has their formulas.

Both are functions of a mover's *values*: the strengths, the logarithms of the drags' noise factors,
of the mass and of the noise, the tracker's variance, and (memory / mass)². `optimum.columns` has
the index of each, and the number of `strengths`. Here the two are worked out for each group of the
design, with errors by the delta method, and regressed on the design's covariates.

The `optimum` is the converged fit, and `estimates` are its fixed coefficients with their
covariance. `optimum.slopes` gives the matrices that turn those into the values at given covariates,
and `level_slopes` has one for each level of `by` and then for their average. `each_combined`
applies each such matrix to the estimates. A `Quantity` is one regression with its name and unit,
the levels for which it is `present`, and `place_p`, a floor on each level's p value (NaN for none).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench._support.arrays import Bools, Floats
from workbench.langevin.fit.corrected.comparisons import Quantity
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.findings import INFLUENCE, LOG_RATIO
from workbench.langevin.fit.influence import (
    LEAST_FRICTION,
    felt_share,
    seen_faster,
    sites_of,
    squared_speed,
    temperature,
)
from workbench.langevin.fit.mixed.inference import NUDGE, Estimates
from workbench.langevin.fit.tables import feature_columns
from workbench.langevin.terms import Drag, Propulsion, Well, ordered_kinds

# A drag takes up a little of any pit whose shape is not quite that of its terms. In the benchmark
# `steering_or_slowing`, movers that only steer seem this much slower. A speed's error has that.
SPEED_ERROR = 0.04


class _Motion(NamedTuple):
    """What sets a mover's pace. Each has a last axis of length 1, to broadcast over the kinds."""

    noise: Floats  # the random force's variance, as a mean over the axes
    mass: Floats
    memory: Floats
    push: Floats  # the strength of `Propulsion`


def depths_and_speeds(optimum: Estimation, estimates: Estimates) -> list[Quantity]:
    """Each kind's depth, and its speed if it has a `Drag`, with the target first."""
    quantities = _depths(optimum, estimates) + _speeds(optimum, estimates)
    kinds = ordered_kinds(optimum.study.data.features)
    return sorted(quantities, key=lambda quantity: kinds.index(quantity.kind))


def _depths(optimum: Estimation, estimates: Estimates) -> list[Quantity]:
    """How far each kind lies under its placebos, over the mover's temperature."""
    study = optimum.study
    strengths = optimum.columns.strengths
    # Each kind's site has a `drop`: the placebos' mean height less the features', for each strength
    # at 1. Its `place_p` ranks a feature that never moves among its placebos, on a given surface.
    sites = sites_of(study.potential, study.data)
    if not sites:
        return []
    drops = np.array([site.drop for site in sites.values()])  # (kind, strength)

    def depths(values: Floats) -> Floats:
        noise, mass, _, push = _motion(optimum, values)
        return values[..., :strengths] @ drops.T / temperature(noise, mass, push, optimum.dims)

    surfaces = estimates.each_combined(optimum.level_slopes[:, :strengths])
    regressions = _regressions(depths, optimum, estimates)
    return [
        Quantity(
            f"{kind} depth",
            INFLUENCE,
            regression,
            study.design,
            unit="log times as likely",
            kind=kind,
            present=_came_near(optimum, kind),
            place_p=np.array([site.place_p(surface) for surface in surfaces]),
        )
        for (kind, site), regression in zip(sites.items(), regressions, strict=True)
    ]


def _speeds(optimum: Estimation, estimates: Estimates) -> list[Quantity]:
    """The logarithm of the speed inside each kind's drags, over the speed outside."""
    columns = optimum.columns
    dims = optimum.dims
    step = optimum.likelihood.pilot.step
    features = feature_columns(optimum.potential, dims)
    drags = {column: term for column, term in features.items() if isinstance(term, Drag)}
    if not drags:
        return []
    drag_kinds = pd.get_dummies([drag.kind for drag in drags.values()], dtype=float)
    to_kinds = drag_kinds.to_numpy()  # (drag, kind): sums the drags of each kind
    # A well of strength s has the stiffness 2 s. With a strength for each axis, their mean counts.
    to_springs = np.zeros((columns.strengths, drag_kinds.shape[1]))
    for column, term in features.items():
        if isinstance(term, Well):
            stiffness = 2 / dims if term.per_axis else 2
            to_springs[column] = (drag_kinds.columns == term.kind) * stiffness

    def log_speeds(values: Floats) -> Floats:
        noise, mass, memory, push = _motion(optimum, values)
        # Each drag is within its range already. Several together may not be.
        friction = np.maximum(1 + values[..., list(drags)] @ to_kinds, LEAST_FRICTION / 2)
        spring = np.maximum(values[..., : columns.strengths] @ to_springs, 0.0)
        # `squared_speed` is Fürth's formula, and takes the noise summed over the axes. `felt_share`
        # is the part of the velocity's variance that is left when the random force has a memory.
        # Outside the drags the friction is 1, and there is no spring.
        noise_inside = dims * noise * np.exp(values[..., columns.factors] @ to_kinds)
        noise_inside *= felt_share(mass, memory, friction, spring)
        noise_outside = dims * noise * felt_share(mass, memory, 1.0, 0.0)
        inside = squared_speed(noise_inside, mass, push, friction, step)
        outside = squared_speed(noise_outside, mass, push, 1.0, step)
        return np.log(inside / outside) / 2

    # The friction in a drag is 1 plus its strength. Near 0 the speed would be infinite.
    lowest = np.full(len(columns.names), -np.inf)
    lowest[list(drags)] = LEAST_FRICTION - 1
    regressions = _regressions(log_speeds, optimum, estimates, lowest)
    return [
        _speed(optimum, kind, max(d.size for d in drags.values() if d.kind == kind), regression)
        for kind, regression in zip(drag_kinds, regressions, strict=True)
    ]


def _speed(optimum: Estimation, kind: str, radius: float, logs: Estimates) -> Quantity:
    """A kind's speed. It is never claimed in a direction that the recorded steps contradict."""
    design = optimum.study.design
    present = _came_near(optimum, kind)
    logs.covariance[0, 0] += SPEED_ERROR**2  # the first coefficient is the mean over the design
    # This is positive for a trial whose recorded steps are faster inside the radius than its mean.
    each_trial = seen_faster(kind, radius, optimum.study.data)
    seen = np.bincount(optimum.study.trial_level, each_trial, len(present))  # summed by level
    fitted = design.level_effects @ logs.values  # each level's logarithm of the speed's ratio
    # For each level, and then for their average, whether the two have opposite signs.
    is_contradicted = np.append(seen * fitted, seen.sum() * (fitted @ present)) < 0
    place_p = np.where(is_contradicted, 1.0, np.nan)
    return Quantity(f"{kind} speed", INFLUENCE, logs, design, LOG_RATIO, kind, present, place_p)


def _motion(optimum: Estimation, values: Floats) -> _Motion:
    """The numbers that (..., column) values stand for."""
    columns = optimum.columns
    is_push = [isinstance(term, Propulsion) for term in optimum.potential.columns(optimum.dims)]
    mass = np.exp(values[..., [columns.mass]]) * optimum.inertial
    return _Motion(
        noise=np.exp(values[..., [columns.noise]]) * optimum.mean_axis,
        mass=mass,
        memory=mass * np.sqrt(values[..., [columns.memory]].clip(0, 1)),
        push=values[..., np.flatnonzero(is_push)].sum(axis=-1, keepdims=True).clip(0),
    )


def _regressions(
    function: Callable[[Floats], Floats],
    optimum: Estimation,
    estimates: Estimates,
    lowest: Floats | float = -np.inf,
) -> list[Estimates]:
    """For each output of a function of a mover's values, its regression on the design.

    The function is taken at each group's values, raised to `lowest`. Its gradient there, by central
    differences, carries the `estimates`' errors over to it (the delta method).
    """
    design = optimum.study.design
    to_values = optimum.slopes(design.covariates)  # (group, column, fixed coefficient)
    values = np.maximum(to_values @ estimates.values, lowest)
    # Each value is nudged by a small share of its rough standard error in the first group.
    nudges = NUDGE * np.sqrt(to_values[0] ** 2 @ estimates.covariance.diagonal()).clip(1e-300)
    ahead, behind = (function(values[:, None] + way * np.diag(nudges)) for way in (1, -1))
    gradients = (ahead - behind).mT / (2 * nudges)  # (group, output, column)
    # (effect, group): least squares on the first covariates, which are the constant and contrasts.
    to_effects = np.linalg.pinv(design.covariates[:, : len(design.effects)])
    # By the chain rule, (output, effect, fixed coefficient). These slopes give only the errors. The
    # function is not linear, so the coefficients come from its own results.
    slopes = np.tensordot(to_effects, gradients @ to_values, 1).swapaxes(0, 1)
    found = zip(estimates.each_combined(slopes), (to_effects @ function(values)).T, strict=True)
    each = [replace(regression, values=coefficients) for regression, coefficients in found]
    # The model's variances are lowered towards the sandwich estimate, from how individuals really
    # differ. With a spline they are not: its fine waves are the same for everyone, so the sandwich
    # lacks their error.
    if optimum.columns.penalised:
        return each
    return [regression.nearer_the_sandwich() for regression in each]


def _came_near(optimum: Estimation, kind: str) -> Bools:
    """For each level, whether any of its movers came within the size of the kind's least term."""
    features = feature_columns(optimum.potential, optimum.dims).values()
    size = min((term.size for term in features if term.kind == kind), default=np.inf)
    return optimum.study.came_within(kind, size)
