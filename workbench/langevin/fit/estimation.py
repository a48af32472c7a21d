"""Maximising the likelihood: the mixed model inside, the moving average around it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from workbench._support.arrays import Floats
from workbench._support.parallel import run_all
from workbench.langevin.fit import moving_average
from workbench.langevin.fit.crossproducts import Study, gram
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.inference import Regression
from workbench.langevin.fit.mixed import MixedModel, Solution, Structure, Variances
from workbench.langevin.fit.moving_average import (
    Optimum,
    Whitener,
    descend,
    opening_penalty,
    steady_opening,
)
from workbench.langevin.fit.random_effects import check_columns, coefficient_index
from workbench.langevin.terms import Drag, Potential, Spring
from workbench.trajectories.parts import Loader

PILOT_ROWS = 12_000
PILOT_PARTS = 3
# No tracker noise, some, and so much that the errors are near a unit root.
STARTS = np.array([[0.25, 0.0, 0.8], [-0.7, 0.2, 1.3], [-2.5, 1.5, 2.2]])


@dataclass
class Likelihood:
    """A study's deviance, by maximum likelihood, as a function of the moving average."""

    study: Study
    design: Design
    structure: Structure
    variances: Variances | None = None  # the last found, from which the next search starts
    checked: bool = False

    def models(self, points: list[Floats]) -> list[MixedModel]:
        """The mixed model at each point. The first pass also checks the unwhitened columns."""
        extra = [] if self.checked or not len(points[-1]) else [np.zeros(0)]
        products = self.study.cross_products(self.design, self.structure.random, points + extra)
        models = [MixedModel(own, self.structure) for own in products]
        if not self.checked:
            check_columns(self.design, models[-1].pooled(), models[-1].rows)
            self.checked = True
        return models[: len(points)]

    def deviance(self, model: MixedModel) -> float:
        """The least deviance over the variances."""
        self.variances, _ = model.optimise(False, self.variances)
        return model.solve(self.variances, False).deviance

    def on_stencil(self, points: list[Floats]) -> tuple[Floats, Floats]:
        """Deviances and coefficients, at the variances that are best for the first point."""
        models = self.models(points)
        self.variances, _ = models[0].optimise(False, self.variances)
        solutions = [model.solve(self.variances, False) for model in models]
        return _penalised(points, solutions), np.array([s.beta for s in solutions])

    def search(self) -> Optimum[Floats]:
        """The likeliest moving average, from the best of the pilot's optima."""
        starts = pilot_optima(self.study, self.design)
        if len(starts) > 1:
            solutions = [model.solve(model.first_guess(), False) for model in self.models(starts)]
            starts = [starts[int(np.argmin(_penalised(starts, solutions)))]]
        optimum = descend(self.on_stencil, starts[0])
        if len(self.design.columns_of(Drag)):
            damping = optimum.found[0][coefficient_index(self.design)]
            self.design = replace(self.design, damping=damping)
            optimum = descend(self.on_stencil, optimum.u)
        return optimum


def estimate(likelihood: Likelihood, paper: bool, reml: bool) -> Regression:
    """The regression's coefficients, and their covariance with the moving average's."""
    size = likelihood.structure.expansion.shape[-1] - 1
    white = Optimum(np.zeros(0), np.zeros((0, 0)), np.zeros((1, size)), True)
    optimum = white if paper else likelihood.search()
    (model,) = likelihood.models([optimum.u])
    variances, converged = model.optimise(False, likelihood.variances)
    likeliest = model.solve(variances, False)
    if reml:
        variances, converged = model.optimise(True, variances)
    solution = model.solve(variances, reml)

    # The coefficients follow the moving average, and so inherit its uncertainty.
    order = len(optimum.u)
    follow = np.vstack([moving_average.slopes(optimum.found, order).T, np.eye(order)])
    covariance = block_diag(solution.covariance, np.zeros((order, order)))
    return Regression(
        beta=solution.beta,
        u=optimum.u,
        covariance=covariance + follow @ optimum.covariance @ follow.T,
        spread=model.satterthwaite(variances, reml, trust_zeros=paper),
        innovation=solution.residual * variances.axes,
        random_sd=np.sqrt(solution.residual * variances.ratios),
        rows=model.rows,
        log_likelihood=-likeliest.deviance / 2,
        parameters=_count_parameters(likelihood.structure, model.dims) + order,
        converged=converged and optimum.converged,
    )


def pilot_optima(study: Study, design: Design) -> list[Floats]:
    """The distinct optima of a quick stand-in: some of the rows, and a spring for the potential."""
    chosen = np.unique(np.linspace(0, len(study.parts) - 1, PILOT_PARTS).astype(int))
    job = partial(_pilot, design=Design(Potential.of(Spring()), design.dims, design.momentum))
    found = run_all(job, [study.parts[k] for k in chosen], study.executor)
    return _distinct([u for own in found for u in own]) or [STARTS[0, : 1 + 2 * design.momentum]]


def _distinct(optima: list[Floats]) -> list[Floats]:
    """Those whose moving average is not close to an earlier one's."""
    close = [[np.linalg.norm((u - other)[:2]) < 0.3 for other in optima] for u in optima]
    return [u for k, u in enumerate(optima) if not any(close[k][:k])]


def _pilot(load: Loader, design: Design) -> list[Floats]:
    rows = next(design.blocks(load()), None)
    if rows is None:
        return []
    columns, age = rows.columns[:PILOT_ROWS].copy(), rows.age[:PILOT_ROWS]
    columns[:, :, 0] -= columns[:, :, 0].mean(axis=0)
    scale = np.maximum(abs(columns[:, :, -1]).mean(axis=0), 1e-100)
    rows = replace(rows, columns=columns / scale[:, None], age=age, openings=rows.openings / scale)

    def regress(u: Floats) -> tuple[float, Floats]:
        whiten = Whitener(u, age.max() + 1)
        factor = np.linalg.cholesky(np.einsum("apaq->pq", gram(whiten(rows))))
        beta = np.linalg.solve(factor[:-1, :-1].T, factor[-1, :-1])
        each_axis = 2 * len(age) * np.log(factor[-1, -1]) + whiten.log_variances(age).sum()
        return design.dims * each_axis + opening_penalty(u, beta), beta

    def on_stencil(points: list[Floats]) -> tuple[Floats, None]:
        return np.array([regress(u)[0] for u in points]), None

    try:
        rough = _distinct([descend(on_stencil, u[: 1 + 2 * design.momentum]).u for u in STARTS])
        return [descend(on_stencil, steady_opening(u, regress(u)[1])).u for u in rough]
    except np.linalg.LinAlgError:  # these rows stand still, or are too few; others may do
        return []


def _penalised(points: list[Floats], solutions: list[Solution]) -> Floats:
    pairs = zip(points, solutions, strict=True)
    return np.array(
        [solution.deviance + opening_penalty(u, solution.beta) for u, solution in pairs]
    )


def _count_parameters(structure: Structure, dims: int) -> int:
    fixed = structure.expansion.shape[-1] - 1 - structure.penalised
    noise = min(dims, 2) if structure.equicorrelated else dims * (dims + 1) // 2
    return int(fixed + noise + structure.active.sum() + (structure.penalised > 0))
