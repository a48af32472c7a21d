"""Estimating the paper's model: Eq. 9 with random intercepts for participant, trial and time index.

`fit_langevin(method="paper")` calls it. The likelihood needs only sums of products of the columns,
so the study is read once.

An intercept for the time index is one that the axes of a sample share. It only correlates their
errors, whose covariance becomes the residual variance times I + t 11', where t is the ratio of that
intercept's variance to the residual one. So it is taken out of the sums of products (they are
*whitened*), and the other two intercepts go to the general mixed model of `fit.mixed`. The search
is not over t but over `log_det` = log det(I + t 11') = log(1 + dims t).

The *columns* are each term's forces, the last step (with momentum) and the response, which is the
next step. A *unit* is a participant and a *cell* a trial; a *group* is the cells that have the same
covariates. A *part* is some of the study's trials, which are loaded together.

The *covariates* are a constant (number 0) and an indicator of each level of `by`. Every coefficient
multiplies one covariate times one column. A spline's coefficients are *penalised*: they have a
normal prior, whose variance is estimated with the others. All `variances` are ratios to the
residual one. `CrossProducts` has the (group, column, column) sums as `groups`. Its `cells` has each
cell's own sums, but only for the columns that have random coefficients, which `random` lists.

A `Structure` lists the coefficients: `fixed`, and the random ones `of_units` and `of_cells`. Given
that and the sums, a `MixedModel` can `solve` at given variances, or `optimise` them. Its `Solution`
has the `variances`, the `residual` variance and the `deviance`, -2 times the log-likelihood. The
`Design` maps trials to cells, cells to units and groups, and groups to levels, in arrays named as
`trial_cell` is. `data.trials` has each trial's `part`, and its number of fitted steps as `rows`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, PartProducts, added_up, sum_by
from workbench.langevin.fit.mixed.model import MixedModel, Solution
from workbench.langevin.fit.mixed.structure import Coefficients, Structure
from workbench.langevin.fit.paper.equation import paper_columns
from workbench.langevin.fit.paper.regression import PaperRegression, coefficient_index
from workbench.langevin.fit.recording.samples import LEAD, Treatment
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.fit.refusals import check_columns
from workbench.langevin.terms import Potential, Term
from workbench.trajectories.parts import Loader

MAX_TURNS = 40  # three are usual
TOLERANCE = 2e-3  # of the mixed model's search: enough to agree with lme4 to 0.001 standard errors
SETTLED = 1e-3  # the search for `log_det` ends at a step of this share of its standard error
EXACT = 1e-13  # columns whose correlations have a smaller eigenvalue add up to the response
EVEN = Treatment(even=True)  # the paper's method takes the evenly spaced samples, as recorded
# A random intercept's covariate and column: the constant, and the first column of the potential,
# which under the paper's method starts with an `Intercept` term.
INTERCEPT = (0, 0)


class _Sums(NamedTuple):
    """The two sets of cross-products from which those at any `log_det` follow."""

    each_axis: CrossProducts  # the products along each axis, added up
    all_axes: CrossProducts  # the products of the sum over the axes


@dataclass
class PaperEstimation:
    """The search for the model's variances, from one pass over the study.

    `run`, `resize`, `products` and `deviance` are shared with the corrected method's `Estimation`,
    so that `estimate_sizes` can profile a radius or width with either.
    """

    parts: Sequence[Loader]
    executor: Executor | None
    data: DataSummary
    design: Design
    potential: Potential
    momentum: bool
    log_det: float = 0.0  # how far the search for the time index's variance has come
    variances: Floats | None = None  # and the search for those of the mixed model

    def __post_init__(self) -> None:
        self.dims = len(self.data.low)
        self.steps = int(self.data.trials.rows.sum())
        self.observations = self.steps * self.dims
        self.structure = self._structure()

    def run(self, most: int = 0) -> None:
        """Sum the cross-products, refuse a degenerate regression, and maximise the likelihood.

        Sets `solution` and `converged`. `most` is the corrected method's limit on its passes over
        the study. It is ignored here, where one pass gives all that the likelihood needs.
        """
        self._sums = self._pass(self.potential, self.structure.random)
        groups = self._sums.each_axis.groups
        by_level = sum_by(self.design.group_level, groups, len(self.design.levels))
        n_unpenalised = len(self.structure.fixed) - self.structure.penalised
        check_columns(self.potential, self.dims, by_level, self.steps, n_unpenalised)
        pooled = groups.sum(axis=0)
        scale = np.sqrt(pooled.diagonal())
        least_eigenvalue = np.linalg.eigvalsh(pooled / np.outer(scale, scale)).min()
        if least_eigenvalue < EXACT and not self.structure.penalised:
            raise Refusal("Every step can be predicted exactly: the movement has no random part.")
        self.solution, self.converged = self._optimise(reml=False)

    def resize(self, potential: Potential) -> None:
        """Take the same terms with other radii or widths, for the `run` that must follow."""
        self.potential = potential

    def products(self, extra: Sequence[Term], random: Ints) -> CrossProducts:
        """Whitened cross-products from a new pass, with `extra` terms after the potential's.

        To estimate a radius, `estimate_sizes` passes the term at each radius that it tries as
        `extra`. It then swaps one radius's columns in for the term's own, which gives products of
        the usual width, and calls `deviance` on those. `random` lists the columns whose products
        are kept for each cell too.
        """
        sums = self._pass(self.potential + Potential(tuple(extra)), random)
        return self._whitened(sums, self.log_det)

    def deviance(self, products: CrossProducts) -> float:
        """The deviance of other columns at the fitted variances, to compare sizes by.

        It lacks the term in `log_det`, which is the same for all sizes.
        """
        model = MixedModel(products, self.structure, self.observations)
        return model.solve(self.solution.variances, reml=False).deviance

    def regression(self, reml: bool) -> PaperRegression:
        """The estimates. The log-likelihood is that of maximum likelihood, so that BICs compare."""
        deviance = self._deviance(self.log_det, self.solution.variances, reml=False)
        solution, converged = self._optimise(reml=True) if reml else (self.solution, self.converged)
        structure = self.structure
        n_fixed = len(structure.fixed)
        # The random intercepts' variances over the residual one; 0 where the model has none.
        variance_ratios = [
            [solution.variances[random.variance].sum()]
            for random in (structure.of_cells, structure.of_units)
        ]
        # I + t 11', for t = (exp(log_det) - 1) / dims.
        between_axes = np.eye(self.dims) + np.expm1(self.log_det) / self.dims
        return PaperRegression(
            self.potential,
            self.momentum,
            self.design.levels,
            self.data,
            # As in lmerTest, the degrees of freedom take a variance estimated as zero to be known.
            solution.estimates(residual_df=self.observations - n_fixed, trust_zeros=True),
            innovation=solution.residual * between_axes,
            random_sd=np.sqrt(np.multiply(solution.residual, variance_ratios)),
            steps=self.steps,
            log_likelihood=-deviance / 2,
            # The `min` counts the residual variance and, with several axes, the time index's.
            n_parameters=n_fixed - structure.penalised + min(self.dims, 2) + structure.n_variances,
            converged=converged,
        )

    def _structure(self) -> Structure:
        """Eq. 9's fixed coefficients and random intercepts, as the mixed model takes them.

        Each is a triple: the covariate and the column whose product it multiplies, and the number
        of its variance, or -1 for none. The variances are the spline's penalty, the units' and the
        cells', in that order and each only if it is needed.
        """
        design = self.design
        # (level, column): the number of the coefficient that multiplies each column at each level.
        index = coefficient_index(self.potential, self.dims, self.momentum, len(design.levels))
        terms = self.potential.columns(self.dims)
        penalised = {column for column, term in enumerate(terms) if term.penalised}
        fixed = {}
        for column, coefficients in enumerate(index.T):
            # A column has a coefficient on each level's indicator, or just one on the constant.
            differs_by_level = np.ptp(coefficients) > 0
            covariates = design.indicators if differs_by_level else [0]
            for coefficient, covariate in zip(coefficients, covariates, strict=False):
                fixed[coefficient] = covariate, column, 0 if column in penalised else -1
        n_penalties = min(len(penalised), 1)  # the penalised columns share the first variance
        of_units = [(*INTERCEPT, n_penalties)] if design.n_units > 1 else []
        # With one trial for each participant, the two intercepts could not be told apart.
        has_trials = len(design.cell_unit) > design.n_units
        of_cells = [(*INTERCEPT, n_penalties + len(of_units))] if has_trials else []
        return Structure(
            design.covariates,
            design.cell_group,
            design.cell_unit,
            fixed=Coefficients.of([fixed[k] for k in sorted(fixed)]),
            of_units=Coefficients.of(of_units),
            of_cells=Coefficients.of(of_cells),
        )

    def _pass(self, potential: Potential, random: Ints) -> _Sums:
        """Read every part of the study once, and add up its columns' cross-products."""
        cell_group = self.design.cell_group
        # For each part, the cell of each of its trials. The split leaves an empty piece at the end.
        part_cells = np.split(self.design.trial_cell, np.bincount(self.data.trials.part).cumsum())
        job = partial(_part_sums, potential, self.momentum, self.data.dt, cell_group, random)
        sums_by_part = run_all(
            job, list(zip(self.parts, part_cells, strict=False)), self.executor, "Fitting"
        )
        # Each block gave a pair. They are regrouped as all `each_axis`, and then all `all_axes`.
        blocks_by_kind = zip(*chain(*sums_by_part), strict=True)
        width = len(potential.names(self.dims)) + self.momentum + 1
        return _Sums(*(added_up(blocks, cell_group, random, width) for blocks in blocks_by_kind))

    def _whitened(self, sums: _Sums, log_det: float) -> CrossProducts:
        """The products under the inverse of I + t 11'.

        By Sherman and Morrison's formula that inverse is I - weight 11', where the weight is
        t / (1 + dims t) = (1 - exp(-log_det)) / dims.
        """
        weight = -np.expm1(-log_det) / self.dims
        return CrossProducts(
            sums.each_axis.groups - weight * sums.all_axes.groups,
            sums.each_axis.cells - weight * sums.all_axes.cells,
            sums.each_axis.random,
        )

    def _model(self, log_det: float) -> MixedModel:
        """The mixed model of the other two intercepts, at this variance of the time index's."""
        return MixedModel(self._whitened(self._sums, log_det), self.structure, self.observations)

    def _deviance(self, log_det: float, variances: Floats, reml: bool) -> float:
        """The whole deviance: that of the whitened model, plus `log_det` for each step."""
        return self._model(log_det).solve(variances, reml).deviance + self.steps * log_det

    def _optimise(self, reml: bool) -> tuple[Solution, bool]:
        """The solution at the likeliest variances, and whether the search converged.

        It improves the mixed model's variances and `log_det` in turn, since they hardly affect each
        other. `log_det` takes Newton's steps, with differences over about its standard error.
        """
        nudge = min(self.steps**-0.5, 0.01)
        for _ in range(MAX_TURNS):
            model = self._model(self.log_det)
            solution, converged = model.optimise(reml, self.variances, TOLERANCE)
            self.variances = solution.variances
            if self.dims == 1:  # one axis has no correlation
                return solution, converged
            down, here, up = (
                self._deviance(self.log_det + shift, self.variances, reml)
                for shift in (-nudge, 0.0, nudge)
            )
            step = nudge * (down - up) / 2 / max(up + down - 2 * here, 1e-9)  # always downhill
            step = np.clip(step, -min(self.log_det, 1.0), 1.0)  # never to a negative variance
            if abs(step) < SETTLED * nudge:
                return solution, converged
            self.log_det += step
        return solution, False


def _part_sums(
    potential: Potential,
    momentum: bool,
    dt: float,
    cell_group: Ints,
    random: Ints,
    part: tuple[Loader, Ints],
) -> list[list[PartProducts]]:
    """For each block of a part's samples, its share of the two `_Sums`.

    `part` is the part's loader and the cell of each of its trials.
    """
    from workbench.langevin.fit.mixed._kernels import add_products

    load, trial_cell = part
    found = []
    for block in EVEN.samples(load()).blocks():
        # (axis, sample, column). The first LEAD (two) samples of an unbroken stretch lack a step
        # or a last step, and get a weight of 0. `ages` counts the samples from a stretch's start.
        columns = np.ascontiguousarray(paper_columns(block, potential, momentum, dt).mT)
        dims, _, width = columns.shape
        cells, cell = np.unique(trial_cell[block.runs.trial], return_inverse=True)
        weight = np.tile(np.where(block.runs.ages() >= LEAD, 1.0, 0.0), (dims, 1))
        both = np.zeros((2, len(cells), width, width))
        # The identity keeps the axes apart (`each_axis`); a row of ones adds them (`all_axes`).
        for mixing, sums in zip((np.eye(dims), np.ones((1, dims))), both, strict=True):
            add_products(columns, weight, mixing, cell.repeat(block.runs.lengths), sums)
        found.append([PartProducts.of(cells, sums, cell_group, random) for sums in both])
    return found
