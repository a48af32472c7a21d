"""From the corrected fit's optimum to what it says: its errors, influences and tests.

The mixed model's fixed coefficients get their final errors here. Everything that the user may ask
about then becomes a `Quantity`: the depths and speeds, the drifts, the strengths, the mass, the
noise and the time at rest. `comparisons` makes the tables of their tests.

A *unit* is an independent individual, and a *cell* one unit's trials in one group. A *column* is
the index of one of a mover's parameters. `Estimates` hold values with their covariance and, for the
sandwich estimate of that, each unit's *influence* (its share of their error). The table `influence`
is another thing: the features' depths and speeds, and the drifts.

The `optimum` is the converged fit, and the `solution` that of its mixed model, whose fixed
coefficients are `beta`. `optimum.slopes` gives the matrices that turn those into a mover's
parameters at given covariates. The design's first covariates, one for each of `design.effects`, are
the constant and the contrasts. In `data.trials`, `rows` counts a trial's fitted steps and `rest`
its seconds at rest.

A `Quantity` takes a name, a *family* (the tests that share Holm's correction, such as `TERMS` or
`DYNAMICS`), its regression on those covariates, the design, and its unit of measurement. *Shams*
are placebo copies of the features, and effects that show there widen the real terms' errors.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit.corrected.comparisons import (
    GroupTests,
    Quantity,
    average_table,
    level_table,
)
from workbench.langevin.fit.corrected.depths import depths_and_speeds
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.shams import with_shams
from workbench.langevin.fit.findings import DRIFT, DYNAMICS, GENERAL, LOG_RATIO, RESTING, TERMS
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.mixed.model import Solution
from workbench.langevin.fit.tables import feature_columns
from workbench.langevin.terms import Drift, Field
from workbench.stats import regress
from workbench.trajectories.dataset import AXES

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
    residual_df = optimum.steps * optimum.dims - len(solution.beta)
    # A variance that was estimated as zero still counts as uncertain, in the degrees of freedom.
    estimates = solution.estimates(residual_df, trust_zeros=False)
    if len(solution.structure.of_units):  # units have random effects, so add the sandwich estimate
        # The corrections are 1 / sqrt(1 - leverage). The strata are the sets of units that each
        # have a variance of their own, as in Welch's test.
        influences = solution.influences() * design.leverage_corrections[:, None]
        estimates = replace(estimates, influences=influences, strata=design.strata)
    estimates, shams = with_shams(optimum, estimates)

    influence = depths_and_speeds(optimum, estimates) + _drifts(optimum)
    quantities = influence + _coefficients(optimum, estimates) + _resting(optimum)
    # The `GENERAL` strengths are part of the general surface, which groups compare as a whole.
    groups = GroupTests(optimum, estimates, [q for q in quantities if q.family != GENERAL])
    return Inference(
        estimates=estimates,
        shams=shams,
        influence=level_table(influence),
        averages=average_table(quantities),
        comparisons=groups.comparisons(),
        effects=groups.effects(),
    )


def _coefficients(optimum: Estimation, estimates: Estimates) -> list[Quantity]:
    """The strengths that mean something alone, and then the mass and the noise.

    Those are the strengths of a uniform drift or field, of the features' terms and of the terms
    that depend on the velocity. A polynomial's or a spline's coefficients are left out.
    """
    columns = optimum.columns
    design = optimum.study.design
    terms = optimum.potential.columns(optimum.dims)
    general = [k for k, term in enumerate(terms) if isinstance(term, Drift | Field)]
    chosen = general + optimum.tested
    # (effect, column, fixed coefficient): each column's mean, and its contrasts.
    slopes = optimum.slopes(np.eye(len(design.effects), design.covariates.shape[1]))
    each = estimates.each_combined(slopes[:, chosen].swapaxes(0, 1))
    features = feature_columns(optimum.potential, optimum.dims)
    quantities = []
    for column, regression in zip(chosen, each, strict=True):
        quantity = Quantity(columns.names[column], TERMS, regression, design, "strength")
        if column in features:
            term = features[column]
            present = optimum.study.came_within(term.kind, term.reach)
            quantity = replace(quantity, kind=term.kind, present=present)
        elif column in general:
            quantity = replace(quantity, family=GENERAL)
        elif column not in columns.compared:  # the mass or the noise
            quantity = replace(quantity, family=DYNAMICS, unit=LOG_RATIO)
        if column == columns.noise:
            # The fitted noise is the size of a covariance. Shifting the constant of its logarithm
            # makes it the mean variance over the axes, as in `fit.dynamics`.
            regression.values[0] += np.log(optimum.mean_axis)
        quantities.append(quantity)
    return quantities


def _drifts(optimum: Estimation) -> list[Quantity]:
    """The mean velocity along each axis: all the net moves over all the time.

    A mean over trials would be biased where they end at a goal, since the lucky ones are short.
    The error is no less than diffusion alone would give. So a mover that merely ends somewhere
    else than it began has no drift.
    """
    design = optimum.study.design
    data = optimum.study.data
    # The unbroken stretches of samples that are in memory: all, or a share of a large study's.
    # Stretch k is `offsets[k]:offsets[k + 1]`, lasts `spans[k]` seconds and is in `trial[k]`.
    runs = data.pilot_runs
    is_fitted = data.trials.rows.to_numpy()[runs.trial] > 0
    moves = runs.position[runs.offsets[1:] - 1] - runs.position[runs.offsets[:-1]]
    each_run = np.column_stack([runs.spans, moves])[is_fitted]  # seconds, then each axis's net move
    sums = sum_by(design.trial_cell[runs.trial[is_fitted]], each_run, len(design.cell_unit))
    seconds = sums[:, 0].clip(ROUNDING)  # a cell of a large study may have no samples here
    noises = optimum.parameters(optimum.values).noise
    unit = f"{data.attrs['units'] or 'units'}/s"
    quantities = []
    for axis, name in enumerate(AXES[: optimum.dims]):
        velocities = sums[:, axis + 1] / seconds
        by_diffusion = noises[:, axis, axis] / seconds  # the variance of each cell's mean velocity
        drift = _of_cells(optimum, velocities, variances=by_diffusion, weights=seconds)
        quantities.append(Quantity(f"drift {name}", DRIFT, drift, design, unit))
    return quantities


def _resting(optimum: Estimation) -> list[Quantity]:
    """The share of time at rest, if any mover rested: each cell's mean over its trials."""
    trials = optimum.study.data.trials
    if not trials.rest.any():
        return []
    design = optimum.study.design
    used = trials.rows.to_numpy() > 0
    means = optimum.study.rest_shares[used].groupby(design.trial_cell[used]).mean().to_numpy()
    ones = np.ones(len(means))
    regression = _of_cells(optimum, means, ROUNDING * ones, ones)
    return [Quantity(RESTING, DYNAMICS, regression, design, "share")]


def _of_cells(optimum: Estimation, values: Floats, variances: Floats, weights: Floats) -> Estimates:
    """The weighted regression on the design of a number for each cell.

    Its errors are the sandwich's, as in `stats`: that is Welch's test for groups, and the paired
    test for conditions. They are no less than the cells' known `variances` would give.
    """
    design = optimum.study.design
    covariates = design.covariates[design.cell_group, : len(design.effects)]
    fit = regress(covariates, values, weights, design.cell_unit)
    # `fit.basis` is an orthonormal basis of the weighted covariates, and `fit.solution` leads from
    # it to the coefficients.
    slopes = fit.solution @ fit.basis.T * np.sqrt(weights)  # (X'WX)^-1 X'W: (coefficient, cell)
    covariance = slopes * variances @ slopes.T
    # A *spread* says how the errors of estimated variances would move the covariance. Here the
    # variances are known, so there is none, and the degrees of freedom are the number of steps.
    no_spread = np.empty((0, *covariance.shape))
    estimates = Estimates.from_spread(fit.coefficients, covariance, no_spread, optimum.steps)
    return replace(estimates, influences=fit.influence, strata=design.strata)
