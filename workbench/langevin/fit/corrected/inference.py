"""From the corrected fit's optimum to what it says: its errors, influences and tests."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from workbench._support.arrays import Bools, Floats
from workbench.langevin.fit.corrected.comparisons import (
    GroupTests,
    Quantity,
    average_table,
    level_table,
)
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.shams import with_shams
from workbench.langevin.fit.findings import (
    DRIFT,
    DYNAMICS,
    GENERAL,
    INFLUENCE,
    LOG_RATIO,
    RESTING,
    TERMS,
)
from workbench.langevin.fit.influence import (
    LEAST_FRICTION,
    felt_share,
    seen_faster,
    sites_of,
    squared_speed,
    temperature,
)
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.langevin.fit.mixed.inference import NUDGE, Estimates
from workbench.langevin.fit.mixed.model import Solution
from workbench.langevin.fit.tables import feature_columns
from workbench.langevin.terms import Drag, Drift, Field, Propulsion, Well, ordered_kinds
from workbench.stats import regress
from workbench.trajectories.dataset import AXES

# A drag takes up a little of any pit whose shape is not quite that of its terms. In the benchmark
# `steering_or_slowing`, movers that only steer seem this much slower. A speed's error has that.
SPEED_ERROR = 0.04
ROUNDING = 1e-18  # a variance or a weight that is as good as zero


@dataclass(frozen=True)
class Inference:
    """The fixed coefficients with their final errors, and the tables of `LangevinFit`."""

    estimates: Estimates
    shams: pd.DataFrame
    influence: pd.DataFrame
    averages: pd.DataFrame
    comparisons: pd.DataFrame
    effects: pd.DataFrame


def infer(optimum: Estimation, solution: Solution) -> Inference:
    """All that is tested, with errors that allow for the units' spread and for the shams."""
    design = optimum.study.design
    residual_df = optimum.steps * len(optimum.axes) - len(solution.beta)
    estimates = solution.estimates(residual_df, trust_zeros=False)
    if len(solution.structure.of_units):
        influences = solution.influences() * design.leverage_corrections[:, None]
        estimates = replace(estimates, influences=influences, strata=design.strata)
    estimates, shams = with_shams(optimum, estimates)

    influence = _depths_and_speeds(optimum, estimates) + _drifts(optimum)
    quantities = influence + _coefficients(optimum, estimates) + _resting(optimum)
    groups = GroupTests(optimum, estimates, [q for q in quantities if q.family != GENERAL])
    return Inference(
        estimates=estimates,
        shams=shams,
        influence=level_table(influence, design),
        averages=average_table(quantities, design),
        comparisons=groups.comparisons(),
        effects=groups.effects(),
    )


def _coefficients(optimum: Estimation, estimates: Estimates) -> list[Quantity]:
    """The strengths that mean something alone, and then the mass and the noise."""
    columns = optimum.columns
    design = optimum.study.design
    terms = optimum.potential.columns(len(optimum.axes))
    general = [k for k, term in enumerate(terms) if isinstance(term, Drift | Field)]
    chosen = general + optimum.tested
    slopes = optimum.slopes(np.eye(len(design.effects), design.covariates.shape[1]))
    each = estimates.each_combined(slopes[:, chosen].swapaxes(0, 1))
    features = feature_columns(optimum.potential, len(optimum.axes))
    quantities = []
    for column, regression in zip(chosen, each, strict=True):
        quantity = Quantity(columns.names[column], TERMS, regression, "strength")
        if column in features:
            term = features[column]
            present = _came_within(optimum, term.kind, term.reach)
            quantity = replace(quantity, kind=term.kind, present=present)
        elif column in general:
            quantity = replace(quantity, family=GENERAL)
        elif column not in columns.compared:
            quantity = replace(quantity, family=DYNAMICS, unit=LOG_RATIO)
        if column == columns.noise:  # the mean over the axes, as in `fit.dynamics`
            regression.values[0] += np.log(optimum.mean_axis)
        quantities.append(quantity)
    return quantities


def _depths_and_speeds(optimum: Estimation, estimates: Estimates) -> list[Quantity]:
    """Each kind's depth, and its speed if it has a `Drag`."""
    study = optimum.study
    columns = optimum.columns
    design = study.design
    dims = len(optimum.axes)
    terms = study.potential.columns(dims)
    sites = sites_of(study.potential, study.data)
    drops = np.reshape([site.drop for site in sites.values()], (len(sites), columns.strengths))
    features = feature_columns(study.potential, dims)
    drags = [k for k, term in features.items() if isinstance(term, Drag)]
    drag_kinds = pd.get_dummies([features[k].kind for k in drags], dtype=float)  # (drag, kind)
    springs = np.zeros((columns.strengths, drag_kinds.shape[1]))  # of each kind's wells
    for k, term in features.items():
        if isinstance(term, Well):
            springs[k] = (drag_kinds.columns == term.kind) * (2 / dims if term.per_axis else 2)
    pushes = [k for k, term in enumerate(terms) if isinstance(term, Propulsion)]
    step = optimum.likelihood.pilot.step

    def depths_and_log_speeds(values: Floats) -> Floats:
        noise = np.exp(values[..., [columns.noise]]) * optimum.mean_axis
        mass = np.exp(values[..., [columns.mass]]) * optimum.inertial
        push = values[..., pushes].sum(axis=-1, keepdims=True).clip(0)
        depths = values[..., : columns.strengths] @ drops.T / temperature(noise, mass, push, dims)
        friction = np.maximum(1 + values[..., drags] @ drag_kinds.to_numpy(), LEAST_FRICTION / 2)
        factor = np.exp(values[..., columns.factors] @ drag_kinds.to_numpy())
        memory = mass * np.sqrt(values[..., [columns.memory]].clip(0, 1))
        spring = np.maximum(values[..., : columns.strengths] @ springs, 0.0)
        factor *= felt_share(mass, memory, friction, spring)
        inside = squared_speed(dims * noise * factor, mass, push, friction, step)
        outside = squared_speed(
            dims * noise * felt_share(mass, memory, 1.0, 0.0), mass, push, 1.0, step
        )
        return np.concatenate([depths, np.log(inside / outside) / 2], axis=-1)

    values = optimum.slopes(design.covariates) @ estimates.values
    values[:, drags] = values[:, drags].clip(LEAST_FRICTION - 1)
    each = _regressions(depths_and_log_speeds, values, optimum, estimates)
    depths = dict(zip(sites, each, strict=False))
    speeds = dict(zip(drag_kinds, each[len(sites) :], strict=True))

    movers = np.vstack([design.level_rows, design.level_rows.mean(axis=0)])
    surfaces = estimates.each_combined(optimum.slopes(movers)[:, : columns.strengths])
    quantities = []
    for kind in ordered_kinds(study.data.features):
        sizes = [term.size for term in features.values() if term.kind == kind]
        present = _came_within(optimum, kind, min(sizes, default=np.inf))
        if kind in depths:
            place_p = np.array([sites[kind].place_p(surface) for surface in surfaces])
            unit = "log times as likely"
            depth = Quantity(f"{kind} depth", INFLUENCE, depths[kind], unit, kind, present, place_p)
            quantities.append(depth)
        if kind in speeds:
            radius = max(features[k].size for k in drags if features[k].kind == kind)
            quantities.append(_speed(optimum, kind, radius, speeds[kind], present))
    return quantities


def _speed(
    optimum: Estimation, kind: str, radius: float, logs: Estimates, present: Bools
) -> Quantity:
    """A kind's speed. It is never claimed in a direction that the recorded steps contradict."""
    design = optimum.study.design
    logs.covariance[0, 0] += SPEED_ERROR**2
    level = design.group_level[design.cell_group[design.trial_cell]]
    seen = np.bincount(level, seen_faster(kind, radius, optimum.study.data), len(present))
    fitted = design.level_effects @ logs.values
    is_contradicted = np.append(seen * fitted, seen.sum() * (fitted @ present)) < 0
    place_p = np.where(is_contradicted, 1.0, np.nan)
    return Quantity(f"{kind} speed", INFLUENCE, logs, LOG_RATIO, kind, present, place_p)


def _regressions(
    function: Callable[[Floats], Floats], values: Floats, optimum: Estimation, estimates: Estimates
) -> list[Estimates]:
    """The regression on the design of each output of a function of a mover's values.

    The function is taken at each group's `values`, with its slopes for the delta method.
    """
    design = optimum.study.design
    to_values = optimum.slopes(design.covariates)  # (group, column, fixed coefficient)
    nudges = NUDGE * np.sqrt(to_values[0] ** 2 @ estimates.covariance.diagonal()).clip(1e-300)
    ahead, behind = (function(values[:, None] + way * np.diag(nudges)) for way in (1, -1))
    gradients = (ahead - behind).mT / (2 * nudges)  # (group, output, column)
    to_effects = np.linalg.pinv(design.covariates[:, : len(design.effects)])
    slopes = np.tensordot(to_effects, gradients @ to_values, 1).swapaxes(0, 1)
    found = zip(estimates.each_combined(slopes), (to_effects @ function(values)).T, strict=True)
    each = [replace(regression, values=coefficients) for regression, coefficients in found]
    if optimum.columns.penalised:  # the sandwich lacks a spline's fine waves, which do not vary
        return each
    return [regression.nearer_the_sandwich() for regression in each]


def _drifts(optimum: Estimation) -> list[Quantity]:
    """The mean velocity along each axis: all the net moves over all the time.

    A mean over trials would be biased where they end at a goal, since the lucky ones are short.
    The error is no less than diffusion alone would give. So a mover that merely ends somewhere
    else than it began has no drift.
    """
    design = optimum.study.design
    data = optimum.study.data
    runs = data.pilot_runs
    is_fitted = data.trials.rows.to_numpy()[runs.trial] > 0
    moves = runs.position[runs.offsets[1:] - 1] - runs.position[runs.offsets[:-1]]
    each_run = np.column_stack([runs.spans, moves])[is_fitted]
    sums = sum_by(design.trial_cell[runs.trial[is_fitted]], each_run, len(design.cell_unit))
    seconds = sums[:, 0].clip(ROUNDING)  # a cell of a large study may have no samples here
    noises = optimum.parameters(optimum.values).noise
    unit = f"{data.attrs['units'] or 'units'}/s"
    quantities = []
    for axis, name in enumerate(AXES[: len(optimum.axes)]):
        velocities = sums[:, axis + 1] / seconds
        drift = _of_cells(optimum, velocities, noises[:, axis, axis] / seconds, seconds)
        quantities.append(Quantity(f"drift {name}", DRIFT, drift, unit))
    return quantities


def _resting(optimum: Estimation) -> list[Quantity]:
    """The share of time at rest, if any mover rested: each cell's mean over its trials."""
    trials = optimum.study.data.trials
    if not trials.rest.any():
        return []
    used = trials.rows.to_numpy() > 0
    shares = (trials.rest / (trials.rest + trials.span))[used]
    means = shares.groupby(optimum.study.design.trial_cell[used]).mean().to_numpy()
    ones = np.ones(len(means))
    return [Quantity(RESTING, DYNAMICS, _of_cells(optimum, means, ROUNDING * ones, ones), "share")]


def _of_cells(optimum: Estimation, values: Floats, variances: Floats, weights: Floats) -> Estimates:
    """The regression on the design of a number for each cell, which has at least these variances.

    It is that of `stats`: Welch's test for groups, and the paired one for conditions.
    """
    design = optimum.study.design
    covariates = design.covariates[design.cell_group, : len(design.effects)]
    fit = regress(covariates, values, weights, design.cell_unit)
    slopes = fit.solution @ fit.basis.T * np.sqrt(weights)
    covariance = slopes * variances @ slopes.T
    no_spread = np.empty((0, *covariance.shape))
    return Estimates(
        fit.coefficients, covariance, no_spread, optimum.steps, fit.influence, design.strata
    )


def _came_within(optimum: Estimation, kind: str, reach: float) -> Bools:
    """For each level, whether any of its movers came so near to a feature of the kind."""
    trials = optimum.study.data.trials
    design = optimum.study.design
    nearest = np.asarray(trials.get(f"nearest {kind}", 0.0))  # not looked for without a term
    is_near = np.isfinite(nearest) & (nearest <= reach) & (trials.rows.to_numpy() > 0)
    levels = design.group_level[design.cell_group[design.trial_cell[is_near]]]
    return np.isin(range(len(design.levels)), levels)
