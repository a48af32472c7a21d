"""A fit's tables: coefficients, comparisons between levels, mass, noise and variation."""

from itertools import combinations

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit.design import MOMENTUM
from workbench.langevin.fit.inference import t_table
from workbench.langevin.fit.physics import Physics
from workbench.langevin.terms import FeatureTerm, Intercept, Spring
from workbench.stats import holm
from workbench.trajectories.dataset import AXES, text

INTERVAL = ["estimate", "ci_low", "ci_high"]


def with_friction_one(physics: Physics) -> pd.DataFrame:
    """A row for each of the regression's coefficients: a strength, or the last step's as it is.

    The p values test the regression's coefficients, which are zero just when the strengths are.
    """
    regression = physics.regression

    def natural(values: Floats) -> Floats:
        scaled, strengths = values[: len(regression.beta)].copy(), physics.strengths(values)
        scaled[physics.index[:, : strengths.shape[1]]] = strengths
        return scaled

    table = regression.infer(natural(regression.values), regression.jacobian(natural))
    plain = regression.infer(regression.beta, np.eye(len(regression.beta)))
    return t_table(table.estimate, table.se, np.minimum(table.df, plain.df)).assign(p=plain.p)


def feature_strengths(physics: Physics) -> pd.DataFrame:
    """Each feature term's strength for each level, on one scale for both methods.

    ``shape`` is the term's class. Where the fit finds no friction, the scale is a unit mass.
    """
    design = physics.design
    rows = {
        row: (design.names[column], text(level), type(term).__name__)
        for term, own in design.slices
        if isinstance(term, FeatureTerm)
        for column in range(own.start, own.stop)
        for level, row in zip(design.levels, physics.index[:, column], strict=True)
    }
    names = pd.DataFrame(list(rows.values()), list(rows), ["term", "level", "shape"])
    return names.join(with_friction_one(physics)[INTERVAL]).reset_index(drop=True)


def corrected_coefficients(physics: Physics) -> pd.DataFrame:
    """The strengths with friction 1 by name, without a spline's."""
    design, index, table = physics.design, physics.index, with_friction_one(physics)
    hidden = design.penalised
    rows = {
        f"{name} [{level}]" if own[0] != own[-1] else name: row
        for column, (name, own) in enumerate(zip(design.names, index.T, strict=True))
        for level, row in zip(design.levels, own, strict=True)
        if column not in hidden
    }
    return table.iloc[list(rows.values())].set_axis(pd.Index(list(rows), name="term"))


def paper_coefficients(physics: Physics) -> pd.DataFrame:
    """Table II: the regression's coefficients, with each level as a difference from the first."""
    design, regression = physics.design, physics.regression
    picks = np.eye(len(regression.beta))[physics.index]
    rows: dict[str, Floats] = {}
    for term, own in design.slices:
        if isinstance(term, Spring):  # the step was regressed on r[i] and on r[i] - r[i-1]
            rows["r[i]"], rows["r[i-1]"] = picks[0, own.start] + picks[0, -1], -picks[0, -1]
        elif not term.penalised:
            for column in range(own.start, own.stop):
                name, (first, *others) = design.names[column], picks[:, column]
                rows[name] = first
                for level, other in zip(design.levels[1:], others, strict=True):
                    if isinstance(term, FeatureTerm | Intercept):
                        rows[f"{name} [{level} - {design.levels[0]}]"] = other - first
    slopes = np.array(list(rows.values()))
    estimates = slopes @ regression.beta + [name == "r[i]" for name in rows]
    return regression.infer(estimates, slopes).set_axis(pd.Index(list(rows), name="term"))


def comparisons(physics: Physics) -> pd.DataFrame:
    """Level b minus level a for each feature term, with Holm's correction over the whole table."""
    design, regression, index = physics.design, physics.regression, physics.index
    pairs = list(combinations(range(len(design.levels)), 2))
    rows = [(column, *pair) for column in design.columns_of(FeatureTerm) for pair in pairs]
    column, a, b = np.array(rows, dtype=int).reshape(-1, 3).T
    picks = np.eye(len(regression.beta))
    slopes = picks[index[b, column]] - picks[index[a, column]]
    table = regression.infer(slopes @ regression.beta, slopes)
    if not physics.paper:
        strengths = physics.strengths(regression.values)
        scale = (strengths[b, column] - strengths[a, column]) / table.estimate
        for name in ("estimate", "se", "ci_low", "ci_high"):
            table[name] *= scale
    keys = {
        "term": pd.array([design.names[k] for k in column], dtype=str),
        "level_a": [design.levels[k] for k in a],
        "level_b": [design.levels[k] for k in b],
    }
    table.insert(4, "p_adjusted", holm(table.p))
    return pd.concat([pd.DataFrame(keys), table], axis=1)


def mass(physics: Physics) -> pd.Series:
    """The mass with friction 1, and its interval, which is that of phi transformed."""
    regression, values = physics.regression, physics.regression.values
    if not physics.inertial or physics.frictionless:
        return pd.Series(np.nan if physics.design.momentum else 0.0, INTERVAL)
    row = physics.index[0, -1:]
    phis = regression.infer(values[row], np.eye(len(values))[row])[INTERVAL].iloc[0]
    least = -1 if physics.paper else 0
    masses = phis.map(lambda p: np.inf if p >= 1 else 1 / physics.damping(p) if p > least else 0.0)
    if physics.paper:  # its formula has gamma1 in the place of 1 + phi
        spring = values[physics.index[0, physics.design.columns_of(Spring)[0]]]
        masses *= 1 + spring / (1 + phis.estimate)
    return masses


def noise(physics: Physics) -> pd.DataFrame:
    """The random force's variance along each axis, and its covariance for each pair."""
    regression = physics.regression
    covariance = physics.noise_factor(regression.values) * regression.innovation
    slopes = regression.jacobian(lambda values: np.log([physics.noise_factor(values)]))
    spread = np.exp(regression.infer(np.zeros(1), slopes, 2 / regression.rows)[INTERVAL].iloc[0])
    rows = {AXES[a]: covariance[a, a] * spread for a in range(len(covariance))}
    for a, b in combinations(range(len(covariance)), 2):
        sampling = (covariance[a, a] * covariance[b, b] + covariance[a, b] ** 2) / regression.rows
        own = regression.infer(covariance[a, b : b + 1], covariance[a, b] * slopes, sampling)
        rows[f"{AXES[a]} {AXES[b]}"] = own[INTERVAL].iloc[0]
    return pd.DataFrame(rows).T.rename_axis("axes")


def variation(physics: Physics, unit: str) -> pd.DataFrame:
    """The standard deviations of the random coefficients, on the scale of `coefficients`."""
    design, regression = physics.design, physics.regression
    if physics.paper:
        axes = regression.innovation
        shared = axes[0, 1] if len(axes) > 1 else 0.0
        within, between = regression.random_sd[:, 0]
        sds = {"participant": between, "trial": within, "time index": np.sqrt(shared)}
        sds["residual"] = np.sqrt(axes[0, 0] - shared)
        return pd.DataFrame(sds, index=pd.Index(["intercept"], name="term"))
    columns = design.columns_of(FeatureTerm)
    slopes = regression.jacobian(lambda values: physics.strengths(values)[0, columns])
    scale = np.append(slopes[np.arange(len(columns)), physics.index[0, columns]], [1.0])
    names = [design.names[column] for column in columns] + [MOMENTUM] * design.momentum
    within, between = regression.random_sd * scale[: len(names)]
    sds = {unit: between} | ({f"{design.by} within {unit}": within} if within.any() else {})
    return pd.DataFrame(sds, index=pd.Index(names, name="term"))
