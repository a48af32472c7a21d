"""Maximising the corrected likelihood, by Lindstrom and Bates's alternation.

Each cell's deviance is approximated by a quadratic about its own values, which gives a linear
mixed model, whose solution gives each cell new values.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.likelihood import MASS, MEMORY, NOISE, TRACKER, Likelihood
from workbench.langevin.fit.corrected.random_effects import Columns, structure_of
from workbench.langevin.fit.corrected.stand_in import step_variance
from workbench.langevin.fit.corrected.study import Study
from workbench.langevin.fit.mixed.crossproducts import CrossProducts, sum_by
from workbench.langevin.fit.mixed.model import MixedModel, Solution
from workbench.langevin.fit.refusals import CROWDED, check_columns
from workbench.langevin.terms import FeatureTerm, Potential, Term

MAX_PASSES = 30
TOLERANCE = 0.04  # of the deviance, for what is left to gain
PATIENCE = 1.2  # the tolerance grows by this in each later pass, as a few cells may swing for ever
VARIANCE_TOLERANCE, FINAL_TOLERANCE = 0.03, 0.003
LONGEST_MOVE = 1.5  # of a logarithm, in one pass
CLEAR_MEMORY, CLEAR_TRACKER = 4.0, 2.6  # in standard errors
SURE_TRACKER = 8.0  # the quadratics can overstate the case for it, by a factor of two or three
SHORTEST = 0.05  # a mass or memory of this many steps is as good as none
LONGEST = 10.0  # and a mass of this many trials as good as no friction
FACTOR_SD = 2.0  # a prior on a drag's noise factor, for one that covers nearly everything
RIDGE = 1e-6  # keeps a surface finite where a group never went


class Estimation:
    """The search for the likeliest values, which can go on after the study's terms are resized."""

    def __init__(self, study: Study) -> None:
        stand_in, dims = study.stand_in, len(study.data.centre)
        self.study, self.columns = study, Columns.of(study.potential, study.data.visited)
        inertial, step = stand_in.mass > 0, stand_in.step
        self.structure = structure_of(study.design, self.columns, inertial)
        none = np.zeros((self.columns.strengths, dims))
        smooth = stand_in.memory > 0
        shapes = stand_in.axes, stand_in.tracker_shares
        self.likelihood = Likelihood(inertial, smooth, step, *shapes, np.eye(dims), none)

        mass = stand_in.mass or step
        one_step = stand_in.noise * float(step_variance(step, mass, stand_in.memory))
        self.masses = np.log([SHORTEST * step, LONGEST * study.data.trials.span.max()])
        self.floors = {TRACKER: 1e-9 * one_step, MEMORY: min((SHORTEST * step / mass) ** 2, 0.01)}
        self.least_noise = np.log(min(1e-6 * stand_in.noise, one_step / step))
        dynamics = [
            np.clip(np.log(mass), *self.masses),
            np.log(stand_in.noise),
            max(stand_in.parameters[3] * stand_in.noise, self.floors[TRACKER]),
            max((stand_in.memory / mass) ** 2, self.floors[MEMORY]),
        ]
        self.values = np.tile(
            [0.0] * self.columns.dynamic(MASS) + dynamics, (len(study.design.cell_unit), 1)
        )
        self.absent = set() if smooth else {MEMORY}  # the dynamics that are held at none
        self.variances: Floats | None = None
        self.solution: Solution
        self.steps, self.passes, self.converged, self.tracker_evidence = 0, 0, False, 0.0

    def run(self, most: int = MAX_PASSES) -> None:
        """Take passes over the study until the next would gain next to nothing."""
        rows = self.study.checked_rows
        curvatures = [own.curvature(self.potential) for own in rows]
        self.curvature = np.average(curvatures, 0, [len(own.age) for own in rows])
        last_move, last_distance = np.zeros_like(self.values), np.inf
        shares = np.ones((len(self.values), 1))
        for turn in range(most):
            typical = self.values.mean(axis=0)
            self.likelihood = self.likelihood.with_springs(self.curvature, typical, turn < 5)
            information, gain, settled = self._take_pass(first=turn == 0)
            move = self._move()
            distance = np.sum(move @ information * move) + gain
            left = distance * min(distance / last_distance, 1.0) if turn else np.inf
            allowed = TOLERANCE * (1 + len(move) / 20) * PATIENCE ** max(turn - 5, 0)
            self.converged = bool(settled and left < allowed)

            # Aitken's relaxation of each cell's moves, against swinging and crawling.
            change = last_move - move
            along, squared = (np.sum(own @ information * change, 1) for own in (last_move, change))
            ratios = (along / squared.clip(1e-300))[:, None]
            shares = np.where(ratios > 0, np.clip(shares * ratios, 0.1, 1.3), np.sqrt(shares))
            self.values = self._within_bounds(self.values + move * (self.converged or shares))
            last_move, last_distance = move, max(distance, 1e-12)
            if self.converged:
                return

    def finished(self) -> "Estimation":
        """Run to the end, and also without any tracker noise for which the case is weak."""
        self.run()
        if TRACKER in self.absent or self.tracker_evidence > SURE_TRACKER**2:
            return self
        without = copy(self)
        without.absent = self.absent | {TRACKER}
        without.run()
        gain = without.last_deviance - self.last_deviance - self._charge(TRACKER)
        return without if without.converged and gain <= CLEAR_TRACKER**2 else self

    def _take_pass(self, first: bool) -> tuple[Floats, float, bool]:
        """A typical cell's information, the gain by the axes, and whether the variances settled."""
        probing = self.passes == 1 and self.likelihood.inertial and not self.likelihood.smooth
        likelihood, random = replace(self.likelihood, probing=probing), self.structure.random
        products, axes, self.steps = self.study.products(likelihood, self.values, random)
        pooled = products.groups.sum(axis=0)
        if first:
            self._check(products)
            self.basis, self.aliased = self.columns.basis(pooled), self._aliased(products)
        try:
            model = self.model(products)
            if probing and self._evidence(model, MEMORY) > CLEAR_MEMORY**2:
                self.absent.remove(MEMORY)
                self.likelihood = replace(self.likelihood, smooth=True)
            if 1 <= self.passes <= 3 and TRACKER not in self.absent:
                self.tracker_evidence = self._evidence(model, TRACKER)
                if self.tracker_evidence <= CLEAR_TRACKER**2:
                    self.absent.add(TRACKER)
            bounded = self._bounded(model, self.absent).model
            self.solution, settled = bounded.optimise(False, self.variances, VARIANCE_TOLERANCE)
        except np.linalg.LinAlgError:
            reason = "The data cannot tell all the coefficients apart in every group."
            raise Refusal(reason, "Use fewer terms or fewer groups.", CROWDED) from None
        gain, self.variances = self._reshape(axes), self.solution.variances
        self.last_deviance, self.passes = self.solution.deviance - gain, self.passes + 1
        return pooled[:-1, :-1] / len(self.values), gain, settled

    @property
    def potential(self) -> Potential:
        return self.study.potential

    @property
    def tested(self) -> list[int]:
        """The columns that are compared between groups, one by one."""
        dynamics = [MASS] * self.likelihood.inertial + [NOISE]
        return self.columns.compared + [self.columns.dynamic(which) for which in dynamics]

    @property
    def varying(self) -> set[int]:
        """The columns that differ with the covariates."""
        return set(self.structure.fixed.column[self.structure.fixed.covariate > 0].tolist())

    @property
    def mean_axis(self) -> float:
        """From a cell's variances to their mean over the axes."""
        return float(self.likelihood.axes.diagonal().mean())

    @property
    def n_parameters(self) -> int:
        structure, dims = self.structure, len(self.likelihood.axes)
        memories = np.sum(structure.fixed.column == self.columns.dynamic(MEMORY))
        fixed = len(structure.fixed) - structure.penalised - (not self.likelihood.smooth) * memories
        return int(fixed) - len(self.aliased) + structure.n_variances + dims * (dims + 1) // 2 - 1

    def slopes(self, covariates: Floats) -> Floats:
        """From the fixed coefficients to a cell's values, at these (..., covariate)."""
        fixed = self.structure.fixed
        return self.basis[:-1, fixed.column] * covariates[..., None, fixed.covariate]

    def resize(self, potential: Potential) -> None:
        """Go on with terms of other sizes. One that changes much starts again from nothing."""
        for (old, own), new in zip(
            self.potential.slices(len(self.study.data.low)), potential, strict=True
        ):
            if isinstance(old, FeatureTerm) and abs(new.size - old.size) > 0.2 * old.size:  # type: ignore[attr-defined]
                self.values[:, own], self.variances = 0.0, None
        self.study = replace(self.study, potential=potential)

    def products(self, extra: Sequence[Term], random: Ints) -> CrossProducts:
        """With the columns of `extra` terms after the potential's."""
        return self.study.products(self.likelihood, self.values, random, extra)[0]

    def deviance(self, products: CrossProducts) -> float:
        return self._bounded(self.model(products), self.absent).deviance

    def final(self, reml: bool) -> Solution:
        """The last solution, or the same by restricted maximum likelihood."""
        model = self.solution.model
        return model.optimise(True, self.variances, FINAL_TOLERANCE)[0] if reml else self.solution

    def model(self, products: CrossProducts) -> MixedModel:
        """The linear mixed model of these products."""
        products, fixed = products.transformed(self.basis, products.random), self.structure.fixed
        squares = products.groups.sum(axis=0).diagonal()[fixed.column]
        scales = np.mean(self.structure.covariates[:, fixed.covariate] ** 2, axis=0)
        loose = (fixed.covariate > 0) & ~np.isin(fixed.column, self.columns.compared)
        ridge = np.where(loose, RIDGE, 1e-11) * squares * scales
        ridge += np.isin(fixed.column, self.columns.factors) / FACTOR_SD**2
        return MixedModel(products, self.structure, ridge=ridge)

    def _check(self, products: CrossProducts) -> None:
        design, study = self.study.design, self.study
        by_level = sum_by(design.group_level, products.groups, len(design.levels))
        size = len(self.structure.fixed) - self.structure.penalised
        check_columns(study.potential, len(study.data.centre), by_level, self.steps, size)

    def _aliased(self, products: CrossProducts) -> list[int]:
        """Effects that a term cannot have, as that of a label on which its feature depends."""
        fixed, aliased = self.structure.fixed, []
        for column in self.columns.compared + self.columns.factors:
            own = np.flatnonzero(fixed.column == column)
            felt = self.structure.covariates[products.groups[:, column, column] > 0]
            felt = felt[:, fixed.covariate[own]]
            if np.linalg.matrix_rank(felt) < len(own):
                ranks = [np.linalg.matrix_rank(felt[:, : k + 1]) for k in range(len(own))]
                aliased += own[np.diff(ranks, prepend=0) == 0].tolist()
        return aliased

    def _evidence(self, model: MixedModel, which: int) -> float:
        """What the quadratics gain by one of the dynamics that cannot be negative.

        Kept regardless, its estimate could only err upwards, and would bias the others.
        """
        free, none = (
            self._bounded(model, own) for own in (self.absent - {which}, self.absent | {which})
        )
        return none.deviance - free.deviance - self._charge(which)

    def _charge(self, which: int) -> int:
        """Akaike's, for each level after the first."""
        return 2 * (int(np.sum(self.structure.fixed.column == self.columns.dynamic(which))) - 1)

    def _bounded(self, model: MixedModel, absent: set[int]) -> Solution:
        """The solution at the last variances, with dynamics that would leave their range pinned."""
        fixed, dynamic = self.structure.fixed, self.columns.dynamic
        low, high = np.full((2, len(fixed)), [[-np.inf], [np.inf]])
        mass = (fixed.column == dynamic(MASS)) & (fixed.covariate == 0)
        low[mass], high[mass] = self.masses
        high[fixed.column == dynamic(MEMORY)] = 1.0
        for which, floor in self.floors.items():
            own = fixed.column == dynamic(which)
            low[own] = max(floor, self.values[:, which].min() / 100)
            if which in absent:
                low[own] = high[own] = floor
        low[self.aliased] = high[self.aliased] = 0.0
        held = {int(k): low[k] for k in np.flatnonzero(low == high)}
        variances = model.sampling_variances if self.variances is None else self.variances
        solution = replace(model, pinned=held).solve(variances, False)
        pinned = held | solution.bounds_reached(low, high)
        return solution if pinned == held else replace(model, pinned=pinned).solve(variances, False)

    def _move(self) -> Floats:
        """Towards the solution's values, as far as the quadratics can be trusted."""
        move = self.solution.cell_values() @ self.basis[:-1, :-1].T - self.values
        if not self.likelihood.inertial:
            move[:, [MASS, MEMORY]] = 0.0
        longest = abs(move[:, [*self.columns.factors, MASS, NOISE]]).max(axis=1, keepdims=True)
        move *= LONGEST_MOVE / np.maximum(longest, LONGEST_MOVE)
        # The data tell a force over the mass best, so it is that which moves in a straight line.
        own, heavier = slice(self.columns.strengths), move[:, [MASS]]
        strengths = self.values[:, own]
        move[:, own] = (strengths * (1 - heavier) + move[:, own]) * np.exp(heavier) - strengths
        return self._within_bounds(self.values + move) - self.values

    def _within_bounds(self, values: Floats) -> Floats:
        low = [self.masses[0], self.least_noise, self.floors[TRACKER], self.floors[MEMORY]]
        values[:, MASS:] = np.clip(values[:, MASS:], low, [self.masses[1], np.inf, np.inf, 1.0])
        return values

    def _reshape(self, covariance: Floats) -> float:
        """Take the errors' covariance for that between the axes, and say what deviance it gains."""
        sizes = np.linalg.eigvals(np.linalg.solve(self.likelihood.axes, covariance)).real
        axes = covariance / np.linalg.det(covariance) ** (1 / len(covariance))
        self.likelihood = replace(self.likelihood, axes=axes)
        return float(self.steps * np.log(sizes.mean() / sizes).sum())
