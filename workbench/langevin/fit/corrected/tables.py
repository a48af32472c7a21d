"""The corrected fit's results. `tests` have a row of `TEST` for each (level, value of a cell)."""

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit import tables
from workbench.langevin.fit.corrected.comparisons import GroupTests
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.likelihood import MASS, MEMORY, NOISE, TRACKER
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates
from workbench.langevin.fit.mixed.model import Solution
from workbench.langevin.model import LangevinModel
from workbench.trajectories.dataset import text

_INTERVAL = [TEST.index(name) for name in INTERVAL]
_SE = TEST.index("se")


def results_of(
    estimation: Estimation, solution: Solution, estimates: Estimates, momentum: bool
) -> tables.Results:
    """`estimates` are those of the solution's fixed coefficients, after the shams."""
    study, columns, axes = estimation.study, estimation.columns, estimation.likelihood.axes
    design, dims, steps = study.design, len(axes), estimation.steps
    rows = np.vstack([design.level_rows, design.level_rows.mean(axis=0)])
    *by_level, typical = estimates.each_combined(estimation.slopes(rows))
    tests, average = np.array([own.tests() for own in by_level]), typical.tests()
    mass = _masses(estimation, average[None], momentum)[0]
    tracker = _trackers(estimation, solution, average[None])[0, 0]
    tracker_axes = estimation.likelihood.tracker_axes
    noise = typical.only(np.array([columns.dynamic(NOISE)]))
    features = [
        ((columns.names[k],), average[k]) for k in tables.feature_columns(study.potential, dims)
    ]
    groups, variation = (
        GroupTests(estimation, solution, estimates),
        _variation(estimation, solution),
    )
    return tables.Results(
        model=_model(estimation, tests[:, :, 0], variation),
        mass=float(mass[0]),
        mass_interval=(float(mass[1]), float(mass[2])),
        coefficients=_coefficients(estimation, tests, typical, mass[0]),
        feature_strengths=tables.strength_table(study.potential, dims, design.levels, tests),
        averages=tables.table_of(features, ["term"]).set_index("term"),
        comparisons=groups.comparisons(),
        effects=groups.effects(),
        dynamics=_dynamics(estimation, solution, tests, momentum),
        noise=tables.noise_table(np.exp(noise.values) * axes, noise, (2 - 2 / dims) / steps, steps),
        tracker_noise=tracker * np.sqrt(tracker_axes / tracker_axes.mean()),
        variation=variation,
        surfaces=[own.only(np.arange(columns.strengths)) for own in by_level],
        curvature=estimation.curvature,
        log_likelihood=-float(estimation.last_deviance) / 2,
        n_parameters=estimation.n_parameters,
        steps=steps,
        converged=estimation.converged,
        cautions=_cautions(estimation, mass, average[MASS, 0]),
    )


def _masses(estimation: Estimation, tests: Floats, momentum: bool) -> Floats:
    """Each level's `INTERVAL`; NaN at the ends of its range, where the data support none."""
    if not estimation.likelihood.inertial:
        return np.full((len(tests), 3), np.nan if momentum else 0.0)
    logs, (low, high) = tests[:, MASS, _INTERVAL], estimation.masses
    within = (logs[:, :1] > low + 1e-6) & (logs[:, :1] < high - 1e-6)
    return np.where(within, np.exp(logs.clip(max=300)), np.nan)


def _trackers(estimation: Estimation, solution: Solution, tests: Floats) -> Floats:
    """Each level's `INTERVAL` of the standard deviation; 0 where it is not clearly more."""
    own = solution.structure.fixed.column == estimation.columns.dynamic(TRACKER)
    variances = tests[:, TRACKER, _INTERVAL]
    variances[tests[:, TRACKER, _SE] == 0] = [
        0.0,
        0.0,
        2 / np.sqrt(solution.information[own].mean()),
    ]
    variances[variances[:, 1] <= 0, :2] = 0.0
    return np.sqrt(variances.clip(0) * estimation.likelihood.tracker_axes.mean())


def _dynamics(
    estimation: Estimation, solution: Solution, tests: Floats, momentum: bool
) -> pd.DataFrame:
    mass, tracker = _masses(estimation, tests, momentum), _trackers(estimation, solution, tests)
    noise = np.exp(tests[:, NOISE, _INTERVAL].clip(max=300)) * estimation.mean_axis
    quantities = {"mass": mass, "noise": noise, "tracker_noise": tracker}
    if estimation.likelihood.smooth:
        memory = mass[:, :1] * np.sqrt(tests[:, MEMORY, _INTERVAL].clip(0, 1))
        memory[tests[:, MEMORY, _SE] == 0, 1:] = np.nan  # on a bound
        quantities["force_memory"] = memory
    return tables.dynamics_table(estimation.study.design.levels, **quantities)


def _coefficients(
    estimation: Estimation, tests: Floats, typical: Estimates, mass: float
) -> pd.DataFrame:
    study, columns = estimation.study, estimation.columns
    names = {k: columns.names[k] for k in sorted(columns.compared + columns.plain)}
    table = tables.coefficient_table(names, estimation.varying, study.design.levels, tests)
    if mass > 0:  # the share of a step that carries over
        steps = study.data.dt / mass
        slopes = np.eye(len(columns.names))[[MASS]] * steps * np.exp(-steps)
        table.loc["momentum"] = typical.combined(slopes, np.exp([-steps])).tests()[0]
    return table


def _variation(estimation: Estimation, solution: Solution) -> pd.DataFrame:
    """The standard deviations between units, and between their cells."""
    structure, design, sds = solution.structure, estimation.study.design, {}
    within = f"{design.by or 'condition'} within {design.unit}"
    for name, own in ((design.unit, structure.of_units), (within, structure.of_cells)):
        if len(own) or name == design.unit:
            variances = solution.variances[own.variance] * (own.covariate == 0)
            sds[name] = [np.sqrt(variances[own.column == k].sum()) for k in estimation.tested]
    names = [estimation.columns.names[k] for k in estimation.tested]
    return pd.DataFrame(sds, pd.Index(names, name="term"))


def _model(estimation: Estimation, values: Floats, variation: pd.DataFrame) -> LangevinModel:
    study, likelihood, columns = estimation.study, estimation.likelihood, estimation.columns
    levels = [text(level) for level in study.design.levels]
    masses = np.exp(values[:, MASS].clip(*estimation.masses)) * likelihood.inertial
    memories = masses * np.sqrt(values[:, MEMORY].clip(0, 1)) * likelihood.smooth
    noises = np.exp(values[:, NOISE])[:, None, None] * likelihood.axes
    return LangevinModel(
        study.potential,
        pd.DataFrame(values.T, columns.names, levels).iloc[: columns.strengths],
        variation=np.sqrt((variation**2).sum(axis=1)).to_dict(),
        mass=dict(zip(levels, masses, strict=True)),
        noise=dict(zip(levels, noises, strict=True)),
        force_memory=dict(zip(levels, memories, strict=True)),
        **tables.surroundings(study.data, study.design.by, study.data.usual_rate),
    )


def _cautions(estimation: Estimation, mass: Floats, log_mass: float) -> list[str]:
    if not np.isnan(mass[0]):
        return ["The mass is poorly known, and so is the forces' scale."] * int(
            mass[2] > 4 * mass[1]
        )
    if estimation.likelihood.inertial and log_mass > estimation.masses.mean():
        return [
            "The mover does not slow down by itself: there is no mass, and forces have no scale."
        ]
    return ["Steps do not carry over at this rate, so there is no mass. It is fitted without."]
