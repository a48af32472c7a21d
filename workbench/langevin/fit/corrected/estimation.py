"""Maximising the corrected likelihood of one model, by Lindstrom and Bates's alternation.

A *cell* is one individual's trials in one group, and its *values* are its parameters as `columns`
lays them out. Each *pass* over the study approximates every cell's deviance by a quadratic about
its present values. Those quadratics are a linear mixed model, whose solution gives each cell new
values. That is repeated until the fixed coefficients stop changing.

The values are the strengths, the logarithms of the drags' noise factors, of the mass and of the
noise, the tracker's variance, and (memory / mass)². The mixed model's `structure.fixed` lists the
fixed coefficients: each adds itself, times one `covariate` of the design, to one `column` of the
values. Covariate 0 is the constant. A pass's *products* are the sums of products of the columns and
then of the response, so `[:-1]` on such an axis leaves the response out. `products.groups` has them
as (group, column, column).

The search leans on these objects:

- The `Study` takes the passes. Its `pilot_model` is a simple fit without a potential, with a
  `mass`, `memory`, `noise`, mean time `step`, and `tracker` variance as a ratio to the noise. Its
  `curvature` is each term's mean Hessian, which the filter in `Likelihood` solves as a spring.
- `study.design` maps each trial to its cell (`trial_cell`), and each cell to its *unit*, the
  individual (`cell_unit`). Its `covariates` are (group, covariate), and its `level_rows` the same
  for each level of `by`. `study.data.trials` has each trial's seconds (`span`) and steps (`rows`).
- `Columns` has the index of the `mass`, `noise`, `tracker` and `memory`, the number of `strengths`,
  and lists of the noise `factors` and of the strengths that are `compared` one by one.
- `structure.random` lists the columns that vary at random. `structure.penalised` counts a spline's
  coefficients, which have a prior and so do not count as free.
- A `MixedModel` can `solve` at given variances, or `optimise` them. Its `Solution` has the fixed
  coefficients `beta`, the `variances`, the `deviance`, and each cell's likeliest values.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.columns import Columns, structure_of, with_tracker_groups
from workbench.langevin.fit.corrected.likelihood import Likelihood
from workbench.langevin.fit.corrected.pilot import step_variance
from workbench.langevin.fit.corrected.study import Study
from workbench.langevin.fit.mixed.crossproducts import CrossProducts
from workbench.langevin.fit.mixed.model import MixedModel, Solution
from workbench.langevin.fit.refusals import CROWDED, check_columns
from workbench.langevin.parameters import Parameters
from workbench.langevin.terms import FeatureTerm, Potential, Term

MAX_PASSES = 50  # real studies take 3 to 20
TOLERANCE = 0.1  # converged: the next pass should move no coefficient by this many standard errors
VARIANCE_TOLERANCE = 0.03  # the deviance's slope by each variance, in the search
FINAL_TOLERANCE = 0.003  # and for the standard errors
LONGEST_MOVE = 1.5  # of a logarithm, in one pass: a quadratic is not trusted further
STEEPEST_FALL = 100  # nor for a greater fall of the tracker's variance or of the memory's square
SHORTEST = 0.05  # a mass or memory of this many steps is as good as none
LONGEST = 10.0  # and a mass of this many trials as good as no friction
FACTOR_SD = 2.0  # a prior on a noise factor's logarithm, for a drag that covers nearly everything
RIDGE = 1e-6  # of a coefficient's information: keeps a surface finite where a group never went
LEAST_RIDGE = 1e-11  # for all other coefficients, against rounding
LEAST_NOISE = 1e-6  # of the pilot's. The tracker's noise may explain nearly all, but never all
NEW_SIZE = 0.2  # a term whose size changes by this share no longer suits its old strength
RELAXATION = 0.1, 1.3  # the least and the most of its proposed move that a cell takes
# A unit with few steps could explain away its own errors, and then the mass and the noise collapse.
# So its quadratic is taken nearer to its group's values: halfway, with so many steps for each
# random coefficient. With 1, simulated tracks of 20 samples gave a mass that was a fifth too low.
TRUSTED_STEPS = 3


class Estimation:
    """The search for the likeliest values of one model. It starts from the study's pilot model.

    Attributes:
        values: (cell, column): where the search stands.
        absent: The columns that this model lacks, whose values are held at zero.
        lowest, highest: (column,): the range of the values.
        axes: The shape of the noise's covariance, which all cells share. Its determinant is 1.
        inertial: Whether the model has a mass.
        basis: The matrix from the mixed model's columns to those of the values. It is the identity,
            but for the general surface, whose columns the mixed model has in orthonormal form.
        aliased: The fixed coefficients that the data cannot show, which are held at zero.
        solution: That of the last pass's mixed model.
        steps: The number of steps that are predicted; 0 before the first pass.
    """

    def __init__(self, study: Study) -> None:
        pilot = study.pilot_model
        self.study = study
        self.inertial = pilot.mass > 0
        self.columns = columns = Columns.of(study.potential, study.data.visited)
        self.structure = structure_of(study.design, columns, self.inertial)
        self.likelihood = Likelihood.of(pilot, study.curvature)
        self.axes = pilot.axes
        self.dims = len(pilot.axes)
        self.absent = set() if pilot.memory else {columns.memory}

        mass = pilot.mass or pilot.step  # without a mass, any value will do: it is not used
        one_step = pilot.noise * float(step_variance(pilot.step, mass, pilot.memory))
        self.lowest = np.full(len(columns.names), -np.inf)
        self.highest = -self.lowest
        self.lowest[columns.mass] = np.log(SHORTEST * pilot.step)
        self.highest[columns.mass] = np.log(LONGEST * study.data.trials.span.max())
        # `one_step` is the variance of a step's end. The floor is never above the noise that would
        # give this variance by plain diffusion, without a mass to smooth it.
        self.lowest[columns.noise] = np.log(min(LEAST_NOISE * pilot.noise, one_step / pilot.step))
        self.lowest[columns.tracker] = 0.0
        # The least memory is `SHORTEST` steps, or a tenth of the mass if that is less.
        self.lowest[columns.memory] = min(SHORTEST * pilot.step / mass, 2 * SHORTEST) ** 2
        self.highest[columns.memory] = 1.0  # a longer memory would only swap with the mass

        start = np.zeros(len(columns.names))
        start[columns.mass] = np.log(mass)
        start[columns.noise] = np.log(pilot.noise)
        start[columns.tracker] = pilot.tracker * pilot.noise
        start[columns.memory] = (pilot.memory / mass) ** 2
        self.values = self._allowed(np.tile(start, (len(study.design.cell_unit), 1)))

        design = study.design
        unit_steps = np.bincount(design.cell_unit[design.trial_cell], study.data.trials.rows)
        trust = unit_steps / (unit_steps + TRUSTED_STEPS * len(self.structure.random))
        self._trust = trust[design.cell_unit, None]

        self.solution: Solution
        self.variances: Floats | None = None  # of the random coefficients
        self.steps = 0
        self.converged = False

    def run(self, most: int = MAX_PASSES) -> None:
        """Take passes over the study until the search has converged, and at most so many."""
        last_move = np.zeros_like(self.values)
        last_distance = 0.0
        shares = np.ones((len(self.values), 1))  # of its proposed move, that each cell takes
        for _ in range(most):
            before = self.solution.beta if self.steps else np.inf  # a first pass cannot converge
            # A search that had converged, such as a copy from `without`, first reuses the
            # quadratics of its last pass, which were taken at nearly these values.
            if not self.converged:
                self._take_pass()
            settled = self._solve()
            move = self._move()

            # The search has converged if the next pass should change nothing by `TOLERANCE`
            # standard errors. That change is foreseen as this pass's `largest` change, times the
            # factor (`shrinking`) by which the cells' moves have just shrunk. `distance` is the
            # squared length of those moves, in standard errors. `_gain_by_axes`, the fall in
            # deviance from the noise's new shape, is on that squared scale too.
            distance = np.sum(move @ self._information * move) + self._gain_by_axes
            shrinking = np.sqrt(distance / last_distance) if distance < last_distance else 1.0
            errors = self.solution.standard_errors()
            changes = abs(self.solution.beta - before)[errors > 0] / errors[errors > 0]
            largest = max(changes.max(), np.sqrt(abs(self._gain_by_axes)))
            self.converged = settled and bool(shrinking * largest < TOLERANCE)
            if self.converged:
                self.values = self.values + move
                return
            shares = _relaxed(shares, last_move, move, self._information)
            self.values = self._allowed(self.values + move * shares)
            last_move = move
            last_distance = distance

    def without(self, column: int) -> "Estimation":
        """The search for the model that lacks a column, from where this one stands."""
        simpler = copy(self)
        simpler.absent = self.absent | {column}
        return simpler

    def evidence(self, column: int) -> float:
        """By how much the last quadratics say that the deviance would rise without a column."""
        return self._bounded(self._model, self.absent | {column}).deviance - self.solution.deviance

    def parameters(self, values: Floats) -> Parameters:
        """The parameters that (mover, column) values stand for."""
        shares = self.study.pilot_model.tracker_shares
        return self.columns.parameters(self._allowed(values), self.inertial, self.axes, shares)

    def slopes(self, covariates: Floats) -> Floats:
        """The matrices that give a typical mover's values from the fixed coefficients.

        `covariates` is (..., covariate), and the result (..., column, fixed coefficient).
        """
        fixed = self.structure.fixed
        # The tracker's variance and the memory have covariates of their own: indicators of groups.
        covariates = with_tracker_groups(self.study.design, covariates)
        return self.basis[:-1, fixed.column] * covariates[..., None, fixed.covariate]

    @property
    def level_slopes(self) -> Floats:
        """The `slopes` of each level of `by`, and then those of the levels' average."""
        rows = self.study.design.level_rows
        return self.slopes(np.vstack([rows, rows.mean(axis=0)]))

    def final(self, reml: bool) -> Solution:
        """The last solution, or the same by restricted maximum likelihood."""
        if not reml:
            return self.solution
        return self.solution.model.optimise(reml, self.variances, FINAL_TOLERANCE)[0]

    @property
    def tested(self) -> list[int]:
        """The columns that are compared between groups, one by one."""
        return self.columns.tested(self.inertial)

    @property
    def varying(self) -> set[int]:
        """The columns that differ with the covariates."""
        return set(self.structure.fixed.column[self.structure.fixed.covariate > 0].tolist())

    @property
    def mean_axis(self) -> float:
        """The factor from the noise's size to its mean variance over the axes."""
        return float(self.axes.diagonal().mean())

    @property
    def n_parameters(self) -> int:
        """For the BIC: the free fixed coefficients, the variances, and the noise's shape."""
        structure = self.structure
        present = np.isin(structure.fixed.column, list(self.absent), invert=True).sum()
        fixed = int(present) - structure.penalised - len(self.aliased)
        return fixed + structure.n_variances + self.dims * (self.dims + 1) // 2 - 1

    # What the profile likelihood of a radius or width needs; the paper's method has the same.

    @property
    def potential(self) -> Potential:
        return self.study.potential

    def resize(self, potential: Potential) -> None:
        """Go on with terms of other sizes. One that changes much starts again from nothing."""
        for (old, span), new in zip(self.potential.slices(self.dims), potential, strict=True):
            if isinstance(old, FeatureTerm) and abs(new.size - old.size) > NEW_SIZE * old.size:  # type: ignore[attr-defined]
                self.values[:, span] = 0.0
                self.variances = None
        self.study = replace(self.study, potential=potential)
        self.likelihood = Likelihood.of(self.study.pilot_model, self.study.curvature)
        self.steps = 0
        self.converged = False

    def products(self, extra: Sequence[Term], random: Ints) -> CrossProducts:
        """One pass's sums of products, with the columns of `extra` terms after the potential's."""
        cells = self.parameters(self.values)
        return self.study.take_pass(self.likelihood, cells, self.values, random, extra).products

    def deviance(self, products: CrossProducts) -> float:
        """The least deviance of the mixed model of these products, at the last variances."""
        return self._bounded(self._mixed_model(products), self.absent).deviance

    # The steps of a pass.

    def _take_pass(self) -> None:
        """Approximate the deviance by quadratics at the values, and update the noise's axes."""
        cells = self.parameters(self.values)
        self.likelihood = self.likelihood.aligned(self.study.curvature, cells)
        found = self.study.take_pass(self.likelihood, cells, self.values, self.structure.random)
        pooled = found.products.groups.sum(axis=0)
        if not self.steps:  # the first pass also refuses terms that the data cannot estimate
            self.steps = found.steps
            size = len(self.structure.fixed) - self.structure.penalised
            check_columns(self.potential, self.dims, pooled[None], self.steps, size)
            self.basis = self.columns.basis(pooled)
            self.aliased = self._aliased(found.products)
        self._model = self._mixed_model(found.products)
        self._information = pooled[:-1, :-1] / len(self.values)  # a typical cell's

        # The errors' covariance is the new shape. The deviance gains by how far it is from the old
        # one: by the log of the arithmetic over the geometric mean of their relative eigenvalues.
        covariance = found.error_covariance
        sizes = np.linalg.eigvals(np.linalg.solve(self.axes, covariance)).real
        self._gain_by_axes = float(self.steps * np.log(sizes.mean() / sizes).sum())
        self.axes = covariance / np.linalg.det(covariance) ** (1 / len(covariance))

    def _solve(self) -> bool:
        """Solve the quadratics' mixed model, and say whether its variances settled."""
        try:
            bounded = self._bounded(self._model, self.absent).model
            reml = False  # only `final` uses it
            self.solution, settled = bounded.optimise(reml, self.variances, VARIANCE_TOLERANCE)
        except np.linalg.LinAlgError:
            reason = "The data cannot tell all the coefficients apart in every group."
            raise Refusal(reason, "Use fewer terms or fewer groups.", CROWDED) from None
        self.variances = self.solution.variances
        self.log_likelihood = (self._gain_by_axes - self.solution.deviance) / 2
        return settled

    def _mixed_model(self, products: CrossProducts) -> MixedModel:
        """The linear mixed model of a pass's quadratics, with weak priors that keep it finite."""
        fixed = self.structure.fixed
        products = products.transformed(self.basis, products.random)
        # The ridge is the precision of a normal prior about zero, for each fixed coefficient. It is
        # a share of the coefficient's information, which is about its column's sum of `squares`
        # times its covariate's mean square (`scales`).
        squares = products.groups.sum(axis=0).diagonal()[fixed.column]
        scales = np.mean(self.structure.covariates[:, fixed.covariate] ** 2, axis=0)
        # A difference between groups in the general surface may have no data at all.
        loose = (fixed.covariate > 0) & ~np.isin(fixed.column, self.columns.compared)
        ridge = np.where(loose, RIDGE, LEAST_RIDGE) * squares * scales
        ridge += np.isin(fixed.column, self.columns.factors) / FACTOR_SD**2
        return MixedModel(products, self.structure, ridge=ridge)

    def _aliased(self, products: CrossProducts) -> list[int]:
        """The fixed coefficients that the data cannot show, as lm() finds aliased ones.

        If only one group has a feature, say, then the feature's terms can have no effect of group.
        A coefficient is aliased if, in the groups that felt its term, it adds nothing to the rank.
        """
        fixed = self.structure.fixed
        aliased = []
        for column in self.columns.compared + self.columns.factors:
            coefficients = np.flatnonzero(fixed.column == column)
            felt = self.structure.covariates[products.groups[:, column, column] > 0]
            felt = felt[:, fixed.covariate[coefficients]]
            if np.linalg.matrix_rank(felt) < len(coefficients):
                ranks = [np.linalg.matrix_rank(felt[:, : k + 1]) for k in range(len(coefficients))]
                aliased += coefficients[np.diff(ranks, prepend=0) == 0].tolist()
        return aliased

    def _bounded(self, model: MixedModel, absent: set[int]) -> Solution:
        """The solution at the last variances, with what would leave its range pinned at the end.

        The coefficients of the `absent` columns, and the aliased ones, are pinned at zero.
        """
        fixed = self.structure.fixed
        columns = self.columns
        lowest = self.lowest.copy()
        by_level = [columns.tracker, columns.memory]
        lowest[by_level] = np.maximum(lowest, self.values.min(axis=0) / STEEPEST_FALL)[by_level]
        # Those two have a coefficient for each level. Of the mass only the mean has a range.
        ranged = np.isin(fixed.column, by_level)
        ranged |= (fixed.column == columns.mass) & (fixed.covariate == 0)
        low = np.where(ranged, lowest[fixed.column], -np.inf)
        high = np.where(ranged, self.highest[fixed.column], np.inf)
        zeros = [*np.flatnonzero(np.isin(fixed.column, list(absent))).tolist(), *self.aliased]
        low[zeros] = high[zeros] = 0.0

        # Before any variances have been estimated, the model's own rough scale for them serves.
        variances = model.sampling_variances if self.variances is None else self.variances
        held = dict.fromkeys(zeros, 0.0)
        solution = replace(model, pinned=held).solve(variances, reml=False)
        if reached := solution.bounds_reached(low, high):  # {coefficient: the bound that stops it}
            return replace(model, pinned=held | reached).solve(variances, reml=False)
        return solution

    def _move(self) -> Floats:
        """Each cell's move towards the solution, as far as the quadratics can be trusted."""
        columns = self.columns
        # A cell aims between its group's values and its own likeliest; see `TRUSTED_STEPS`.
        groups = self.slopes(self.study.design.covariates) @ self.solution.beta
        typical = groups[self.structure.cell_group]
        likeliest = self.solution.cell_values() @ self.basis[:-1, :-1].T
        move = typical + self._trust * (likeliest - typical) - self.values
        move[:, columns.mass] *= self.inertial  # without a mass, that value stays
        logarithms = [*columns.factors, columns.mass, columns.noise]
        longest = abs(move[:, logarithms]).max(axis=1, keepdims=True)
        move *= LONGEST_MOVE / np.maximum(longest, LONGEST_MOVE)
        # The data tell a force over the mass best, so it is that which moves in a straight line.
        # If a strength s moves by ds and log(mass) by h, then to first order s / mass becomes
        # (s (1 - h) + ds) / mass. The new strength is that times the new mass, mass exp(h).
        strengths = self.values[:, : columns.strengths]
        heavier = move[:, [columns.mass]]
        over_mass = strengths * (1 - heavier) + move[:, : columns.strengths]
        move[:, : columns.strengths] = over_mass * np.exp(heavier) - strengths
        return self._allowed(self.values + move) - self.values

    def _allowed(self, values: Floats) -> Floats:
        """The nearest values within their ranges."""
        values = np.clip(values, self.lowest, self.highest)
        values[:, list(self.absent)] = 0.0
        return values


def _relaxed(shares: Floats, last_move: Floats, move: Floats, information: Floats) -> Floats:
    """The share of its proposed move that each cell takes, by Aitken's relaxation.

    The last share is scaled by the secant's ratio, (last · change) / (change · change), in the
    metric of the `information`. That is under 1 where moves swing to and fro, and over 1 where they
    crawl. Where moves grow, it says nothing, and the share drifts back towards 1.
    """
    change = last_move - move
    along = np.sum(last_move @ information * change, axis=1, keepdims=True)
    squared = np.sum(change @ information * change, axis=1, keepdims=True)
    ratios = along / squared.clip(1e-300)
    return np.where(ratios > 0, np.clip(shares * ratios, *RELAXATION), np.sqrt(shares))
