"""The corrected fit's model, and its tables of estimates with their intervals.

Arrays called `tests` are (level, column, `TEST`). For each level of `by`, and sometimes last for
their average, they have each value's estimate, se, df, p and interval. Values are as `columns` lays
them out, so the mass and the noise are logarithms there. `INTERVAL` is estimate, low and high.
The tracker's column holds its variance, and the memory's holds (memory / mass)².

The `optimum` is the converged fit, which is `inertial` if it has a mass. Its `columns` have the
index of each value and the number of `strengths`, and `lowest` and `highest` are the values' range.
The noise's value is the size of a covariance whose shape is `axes`, and `mean_axis` turns that size
into the mean variance of an axis. `parameters` turns rows of values into plain `Parameters`.

The `solution` is that of the mixed model: its fixed coefficients `beta`, and the `variances` of the
random ones between *units* (individuals) and *cells* (a unit's trials in one group). The matrices
of `optimum.slopes` and `level_slopes` turn the fixed coefficients into each level's values.
`Estimates` are values with their covariance, which can be `combined` linearly and give `tests`.
The imported `tables` lays out the tables that this method shares with the paper's.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from workbench._support.arrays import LARGEST_LOG, Floats
from workbench.langevin.fit import tables
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.inference import Inference
from workbench.langevin.fit.findings import BLURRED_INERTIA
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates
from workbench.langevin.fit.mixed.model import Solution
from workbench.langevin.model import LangevinModel
from workbench.langevin.parameters import Parameters
from workbench.trajectories.dataset import text

_INTERVAL = [TEST.index(name) for name in INTERVAL]
_SE = TEST.index("se")
POORLY_KNOWN = 2  # a mass whose interval spans this factor


def model_of(optimum: Estimation, solution: Solution) -> LangevinModel:
    """The fitted equation, with each level's typical mover."""
    study = optimum.study
    levels = optimum.parameters(optimum.slopes(study.design.level_rows) @ solution.beta)
    return LangevinModel._of(
        study.potential,
        replace(levels, resting=study.resting[:, 0]),
        [text(level) for level in study.design.levels],
        rest_lengths=study.data.rest_lengths,
        # The model has one standard deviation for each term, so the units' and cells' are joined.
        variation=np.sqrt((_variation(optimum, solution) ** 2).sum(axis=1)).to_dict(),
        **tables.surroundings(study.data, study.design.by, study.data.usual_rate),
    )


def results_of(
    optimum: Estimation,
    solution: Solution,
    model: LangevinModel,
    inference: Inference,
    momentum: bool,
    rate_variance: float,
) -> tables.Results:
    """The model's tables, with the errors of the `inference`.

    `rate_variance` is the squared relative bias that a lower sampling rate shows. It is added to
    the variances of the mass, and of the noise and the strengths, whose scale is the mass's.
    """
    study = optimum.study
    columns = optimum.columns
    design = study.design
    dims = optimum.dims
    each = inference.estimates.each_combined(optimum.level_slopes)
    *by_level, typical = each  # the values of each level, and of the levels' average
    added = np.zeros(len(columns.names))  # to each value's variance
    added[: columns.strengths] = rate_variance * typical.values[: columns.strengths] ** 2
    added[[columns.mass, columns.noise]] = rate_variance
    tests = np.array([mover.tests(variance=added) for mover in each])
    average = optimum.parameters(typical.values[None])
    masses = _masses(optimum, tests, momentum)
    mass, mass_low, mass_high = masses[-1].tolist()

    # The logarithm of one axis's variance has the sampling variance 2 / steps. The error of the
    # noise's size, which pools the axes, already holds 1 / dims of that, so the rest is added.
    log_noise = typical.only(np.array([columns.noise]))
    one_axis = (2 - 2 / dims) / optimum.steps + added[columns.noise]
    return tables.Results(
        model=model,
        mass=mass,
        mass_interval=(mass_low, mass_high),
        coefficients=_coefficients(optimum, tests[:-1], typical, mass),
        feature_strengths=tables.strength_table(study.potential, dims, design.levels, tests[:-1]),
        _averages=inference.averages,
        influence=inference.influence,
        comparisons=inference.comparisons,
        effects=inference.effects,
        dynamics=_dynamics(optimum, model.parameters, tests[:-1], masses[:-1]),
        noise=tables.noise_table(average.noise[0], log_noise, one_axis, optimum.steps),
        tracker_noise=average.tracker_noise[0],
        variation=_variation(optimum, solution),
        # Each level's strengths with their errors, in the compact form that a saved fit keeps.
        _surfaces=[level.only(np.arange(columns.strengths)).storable() for level in by_level],
        log_likelihood=float(optimum.log_likelihood),
        n_parameters=optimum.n_parameters,
        steps=optimum.steps,
        converged=optimum.converged,
        _cautions=_cautions(optimum, masses[-1], tests[-1, columns.mass, 0]),
    )


def _from_logarithms(tests: Floats) -> Floats:
    """From rows of `TEST` for a logarithm, the `INTERVAL` of the quantity, short of an overflow."""
    return np.exp(tests[:, _INTERVAL].clip(max=LARGEST_LOG))


def _masses(optimum: Estimation, tests: Floats, momentum: bool) -> Floats:
    """Each level's `INTERVAL` of the mass.

    It is 0 if the user asked for no `momentum`. It is NaN where the data support no mass: if the
    pilot model found none, or the estimate lies at an end of its range.
    """
    if not optimum.inertial:
        return np.full((len(tests), 3), np.nan if momentum else 0.0)
    column = optimum.columns.mass
    logs = tests[:, column, :1]
    margin = np.minimum(logs - optimum.lowest[column], optimum.highest[column] - logs)
    return np.where(margin > 1e-6, _from_logarithms(tests[:, column]), np.nan)


def _dynamics(
    optimum: Estimation, levels: Parameters, tests: Floats, masses: Floats
) -> pd.DataFrame:
    """The table `fit.dynamics`. What was left out, or lies on a bound, has no interval."""
    columns = optimum.columns

    def roots(column: int) -> Floats:
        """The intervals of a quantity whose square is the value in this column."""
        intervals = np.sqrt(tests[:, column, _INTERVAL].clip(0, optimum.highest[column]))
        intervals[tests[:, column, _SE] == 0, 1:] = np.nan
        return intervals

    # The tracker's variance on each axis is its value times this.
    tracker_axes = optimum.axes.diagonal() * optimum.likelihood.pilot.tracker_shares
    quantities = {
        "mass": masses,
        "noise": _from_logarithms(tests[:, columns.noise]) * optimum.mean_axis,
        "tracker_noise": roots(columns.tracker) * np.sqrt(tracker_axes.mean()),
        "resting": optimum.study.resting,
    }
    if levels.force_memory.any():
        quantities["force_memory"] = roots(columns.memory) * levels.mass[:, None]
    return tables.dynamics_table(optimum.study.design.levels, **quantities)


def _coefficients(
    optimum: Estimation, tests: Floats, typical: Estimates, mass: float
) -> pd.DataFrame:
    """The table `fit.coefficients`: all strengths but a spline's, and then "momentum"."""
    columns = optimum.columns
    names = {k: columns.names[k] for k in sorted(columns.compared + columns.plain)}
    table = tables.coefficient_table(names, optimum.varying, optimum.study.design.levels, tests)
    if mass > 0:  # the share of the velocity that lasts a step, exp(-step / mass)
        masses_in_a_step = optimum.study.data.dt / mass
        share = np.exp([-masses_in_a_step])
        # Its derivative by log(mass), for the delta method.
        slopes = np.eye(len(columns.names))[[columns.mass]] * masses_in_a_step * share
        table.loc["momentum"] = typical.combined(slopes, share).tests()[0]
    return table


def _variation(optimum: Estimation, solution: Solution) -> pd.DataFrame:
    """The table `fit.variation`: standard deviations between units, and between their cells."""
    design = optimum.study.design
    layers = {design.unit: solution.structure.of_units}
    if len(solution.structure.of_cells):
        layers[f"{design.by or 'condition'} within {design.unit}"] = solution.structure.of_cells
    deviations = {}
    for name, random in layers.items():
        # `random` has three indices for each coefficient: its `variance`, `covariate` and `column`.
        # Only the random intercepts count, which have covariate 0, and not the random slopes.
        variances = solution.variances[random.variance] * (random.covariate == 0)
        deviations[name] = [np.sqrt(variances[random.column == k].sum()) for k in optimum.tested]
    names = [optimum.columns.names[k] for k in optimum.tested]
    return pd.DataFrame(deviations, pd.Index(names, name="term"))


def _cautions(optimum: Estimation, mass: Floats, log_mass: float) -> list[str]:
    """The notes on the average mover's mass, from its `INTERVAL` and its fitted logarithm."""
    estimate, low, high = mass
    if high > POORLY_KNOWN * low:
        return ["The mass is poorly known, and so is the forces' scale."]
    # An open shutter gives a massless mover an apparent mass of `BLURRED_INERTIA` mean time steps.
    if 0 < estimate < BLURRED_INERTIA * optimum.likelihood.pilot.step:
        return ["The mass is so short against a step that a camera's blur could give as much."]
    if not np.isnan(estimate):
        return []
    # The mass is blank. If it was fitted and is longer than a step, it ran to the top of its range.
    if optimum.inertial and log_mass > np.log(optimum.likelihood.pilot.step):
        return [
            "The mover does not slow down by itself: there is no mass, and forces have no scale."
        ]
    return ["Steps do not carry over at this rate, so there is no mass. It is fitted without."]
