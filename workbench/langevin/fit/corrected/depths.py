"""The depth and the speed of each kind of feature, as quantities that can be tested.

`fit/influence.py` defines both. They are functions of a mover's values (see `columns`). Here they
are worked out for each group of the design, with errors by the delta method, and regressed on the
design's covariates.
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
        noise_inside = dims * noise * np.exp(values[..., columns.factors] @ to_kinds)
        noise_inside *= felt_share(mass, memory, friction, spring)
        noise_outside = dims * noise * felt_share(mass, memory, 1.0, 0.0)
        inside = squared_speed(noise_inside, mass, push, friction, step)
        outside = squared_speed(noise_outside, mass, push, 1.0, step)
        return np.log(inside / outside) / 2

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
    each_trial = seen_faster(kind, radius, optimum.study.data)
    seen = np.bincount(optimum.study.trial_level, each_trial, len(present))
    fitted = design.level_effects @ logs.values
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
    nudges = NUDGE * np.sqrt(to_values[0] ** 2 @ estimates.covariance.diagonal()).clip(1e-300)
    ahead, behind = (function(values[:, None] + way * np.diag(nudges)) for way in (1, -1))
    gradients = (ahead - behind).mT / (2 * nudges)  # (group, output, column)
    to_effects = np.linalg.pinv(design.covariates[:, : len(design.effects)])  # least squares
    slopes = np.tensordot(to_effects, gradients @ to_values, 1).swapaxes(0, 1)
    found = zip(estimates.each_combined(slopes), (to_effects @ function(values)).T, strict=True)
    each = [replace(regression, values=coefficients) for regression, coefficients in found]
    if optimum.columns.penalised:  # the sandwich lacks a spline's fine waves, which do not vary
        return each
    return [regression.nearer_the_sandwich() for regression in each]


def _came_near(optimum: Estimation, kind: str) -> Bools:
    """For each level, whether any of its movers came within the size of the kind's least term."""
    features = feature_columns(optimum.potential, optimum.dims).values()
    size = min((term.size for term in features if term.kind == kind), default=np.inf)
    return optimum.study.came_within(kind, size)
