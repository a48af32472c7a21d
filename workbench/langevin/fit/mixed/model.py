"""The likelihood of a linear mixed model, and the search for its maximum.

    y = X beta + Z u + e,    V = Z D Z' + I,    W = [X y]

Both methods of `fit_langevin` use it. beta are the fixed coefficients, and u the random ones of
units and cells, whose terms `structure` defines. The variances in D are ratios to that of e. At
given variances, a `Solution` finds beta by generalised least squares from W'V⁻¹W, which
`elimination` provides. `MixedModel.optimise` searches over the variances.

The *deviance* is -2 times the log-likelihood. REML is restricted maximum likelihood, which
integrates over beta and so does not underestimate the variances.

A *unit* is a participant, and a *cell* its trials in one condition. A *penalised* coefficient, such
as a spline's, is part of beta but has a normal prior, whose variance is estimated with the others.
Those come first in beta. Each coefficient multiplies one ``column`` of the data by one
``covariate``, and several may share one ``variance``. The `Structure` has arrays of those three
indices for each set of coefficients: ``fixed``, ``of_units`` and ``of_cells``. It also has:

    penalised               how many of the fixed coefficients are penalised
    with_variance           the penalised coefficients, then the units', and then the cells'
    n_values                how many values each of those takes: 1, or one for each unit or cell
    by_variance(numbers)    from a number for each of those, the sums over all that share a variance
    covariates              (group, covariate); a *group* is the cells with the same covariates
    cell_covariates(some)   (cell, coefficient): the value of each one's covariate in each cell
    cell_group, cell_unit   each cell's group and unit; ``firsts`` has each unit's first cell

The data are `CrossProducts`, the sums of products of their columns, of which y is the last. Its
``groups`` is (group, column, column). Its ``cells`` is (cell, random column, column), with rows for
only the columns that have random coefficients, which ``random`` lists.

An `Elimination` integrates out u. Its ``ww`` is W'V⁻¹W, and its ``log_det`` is log |V|. ``traces``
has trace(Z'V⁻¹Z) for each random coefficient. Given (column of W, k) weights, ``loadings`` returns
Z'V⁻¹W times them, as one (unit, coefficient, k) array and one (cell, coefficient, k), and
``in_columns`` returns the (group, column, k) weights that they put on the data's own columns.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import lsq_linear, minimize
from scipy.sparse import csr_array

from workbench._support.arrays import Floats
from workbench.langevin.fit.mixed.crossproducts import CrossProducts
from workbench.langevin.fit.mixed.elimination import Elimination, unit_summing_matrix
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.mixed.information import condensed, variance_information
from workbench.langevin.fit.mixed.structure import Structure

# These are in the search's coordinates, in which a variance's standard error is near 1.
LEVEL_ENOUGH = 0.1  # a slope of the deviance that leaves under a tenth of a standard error to go
LARGEST = 30  # the logarithm of a variance over its sampling variance: as good as infinite
LEAST_PENALTY = 1e-4  # the penalised coefficients' variance is divided by, so it cannot be 0
# The data tell only a spline's smoothest coefficients. This rough count only scales the search.
TOLD_PENALISED = 4
# L-BFGS-B is to stop on the gradient, and not because the deviance hardly changes.
SEARCH_OPTIONS = {"ftol": 1e-12, "maxiter": 200, "maxcor": 20}
LEAST_INFORMATION = 1e-6  # keeps the error of a variance finite where the data say nothing of it


@dataclass
class MixedModel:
    """The likelihood of one set of cross-products.

    With a number of `observations` the residual variance is profiled out. Without, it is 1, and
    the products are those of a deviance.
    """

    products: CrossProducts
    structure: Structure
    observations: int | None = None
    ridge: Floats | float = 0.0  # a precision about zero, for each fixed coefficient
    pinned: dict[int, float] = field(default_factory=dict)  # fixed coefficients held at a value

    def solve(self, variances: Floats, reml: bool) -> "Solution":
        """The generalised least squares fit at these variance ratios, with its deviance."""
        return Solution(self, variances, reml)

    @cached_property
    def sampling_variances(self) -> Floats:
        """For each variance, the value at which a coefficient varies as much as its estimate would.

        It is the reciprocal of the mean Z'Z of the variance's coefficients, in an average unit or
        cell. It gives the search a scale that does not depend on the data's units.
        """
        structure = self.structure
        random = structure.with_variance
        squares = self.products.groups[:, random.column, random.column]
        zz = np.sum(squares * structure.covariates[:, random.covariate] ** 2, axis=0)
        total = structure.by_variance(zz / structure.n_values)
        return np.bincount(random.variance) / np.maximum(total, 1e-300)

    @cached_property
    def _to_units(self) -> csr_array:
        """The matrix by which every `Elimination` adds up each unit's cells, at any variances."""
        return unit_summing_matrix(self.structure, self.products.groups.shape[1])

    def optimise(
        self, reml: bool, start: Floats | None, tolerance: float
    ) -> tuple["Solution", bool]:
        """The solution at the likeliest variances, and whether the search converged.

        The search is in x = sqrt(n) log(1 + variance / sampling variance), for a variance that n
        values share. In x the deviance is nearly round, and a variance can be exactly zero. It
        begins at the variances in `start`, and ends when no slope by x exceeds the `tolerance`.
        """
        structure = self.structure
        sampling = self.sampling_variances
        last = self.solve(sampling if start is None else start, reml)
        if not sampling.size:
            return last, True
        is_penalty = np.isin(range(sampling.size), structure.fixed.variance)
        counts = np.where(is_penalty, TOLD_PENALISED, structure.by_variance(structure.n_values))
        scale = np.sqrt(counts)
        limits = LEAST_PENALTY * is_penalty, LARGEST * scale
        first_deviance = last.deviance

        def objective(x: Floats) -> tuple[float, Floats]:
            """The deviance less the first, and its gradient by x. `last` keeps the solution."""
            nonlocal last
            variances = sampling * np.expm1(x / scale)
            if not np.allclose(variances, last.variances, rtol=1e-9, atol=0):
                last = self.solve(variances, reml)
            # By the chain rule: a variance's derivative by x is (variance + sampling) / scale.
            return last.deviance - first_deviance, last.gradient * (variances + sampling) / scale

        x = np.clip(np.log1p(last.variances / sampling) * scale, *limits)
        options = {**SEARCH_OPTIONS, "gtol": tolerance}
        x = minimize(objective, x, jac=True, bounds=np.transpose(limits), options=options).x
        _, slopes = objective(x)
        projected = x - np.clip(x - slopes, *limits)  # zero where a bound stops the descent
        return last, bool(abs(projected).max() < max(LEVEL_ENOUGH, 2 * tolerance))


class Solution:
    """The fixed coefficients `beta`, the `residual` variance and the `deviance`, at `variances`."""

    def __init__(self, model: MixedModel, variances: Floats, reml: bool) -> None:
        self.model = model
        self.variances = variances
        self.structure = structure = model.structure
        self._eliminated = Elimination(model.products, structure, model._to_units, variances)
        ww = self._eliminated.ww

        # The normal equations, with the ridge and the penalised coefficients' prior.
        size = len(structure.fixed)
        self._prior = variances[structure.fixed.variance[: structure.penalised]]
        ww[np.diag_indices(size)] += model.ridge
        ww[np.diag_indices(structure.penalised)] += 1 / self._prior
        pinned = list(model.pinned)
        self.beta = np.zeros(size)
        self.beta[pinned] = list(model.pinned.values())
        self._free = free = np.delete(np.arange(size), pinned)
        rows = ww[free]
        self._cholesky = np.linalg.cholesky(rows[:, free])
        # The free coefficients are still 0, so this is X'V⁻¹ times y less the pinned ones' part.
        right_hand_side = rows @ self._residual_weights
        self.beta[free] = cho_solve((self._cholesky, True), right_hand_side, check_finite=False)

        # The likelihood integrates over the penalised coefficients, and for REML over all.
        # Either way they are the first `_integrated`, so the top of the Cholesky factor's diagonal
        # gives the log determinant of their X'V⁻¹X.
        self._integrated = len(free) if reml else structure.penalised
        log_det = self._eliminated.log_det + np.log(self._prior).sum()
        log_det += 2 * np.log(self._cholesky.diagonal()[: self._integrated]).sum()
        squares = self._residual_weights @ ww @ self._residual_weights
        self.residual: Any = 1.0
        if model.observations is not None:
            # The deviance has squares / s² + df log(2 pi s²), which is least at s² = squares / df.
            df = model.observations - (self._integrated - structure.penalised)
            self.residual = squares / df
            squares = df * (1 + np.log(2 * np.pi * self.residual))
        self.deviance = float(log_det + squares)

    @property
    def _residual_weights(self) -> Floats:
        """The combination of W's columns that is y - X beta."""
        return np.append(-self.beta, 1.0)

    @cached_property
    def _root(self) -> Floats:
        """R, with R R' the inverse of X'V⁻¹X, as (column of W, free coefficient).

        The rows of pinned coefficients and of y are zero. R is triangular, so its first n columns
        are the R of the first n free coefficients alone.
        """
        identity = np.eye(len(self._free))
        root = np.zeros_like(self._eliminated.ww[:, self._free])
        root[self._free] = solve_triangular(self._cholesky.T, identity, check_finite=False)
        return root

    @property
    def gradient(self) -> Floats:
        """The slope of the deviance by each variance: trace(Z'PZ) - |Z'Py|² / residual variance.

        P is V⁻¹ less its part along the coefficients that are integrated over. So the slope is
        trace(Z'V⁻¹Z), less the squares of Z'V⁻¹W times their root and times the scaled residuals.
        """
        eliminated = self._eliminated
        residuals = self._residual_weights / np.sqrt(self.residual)
        combinations = np.column_stack([self._root[:, : self._integrated], residuals])
        # For a penalised coefficient with the prior variance p, the slope is (1 - m / p) / p. Here
        # m is its posterior mean square over the residual variance: its row's squared length.
        rows = combinations[: self.structure.penalised]
        penalised = (1 - np.vecdot(rows, rows) / self._prior) / self._prior
        # For the units and for the cells: (unit or cell n, random coefficient q, combination k).
        loadings = eliminated.loadings(combinations)
        squares = [np.einsum("nqk,nqk->q", each, each) for each in loadings]
        random = eliminated.traces - np.concatenate(squares)
        return self.structure.by_variance(np.append(penalised, random))

    def standard_errors(self) -> Floats:
        """Those of the fixed coefficients, at a residual variance of 1; 0 where one is pinned."""
        return np.linalg.norm(self._root[:-1], axis=1)

    def bounds_reached(self, low: Floats, high: Floats) -> dict[int, float]:
        """The coefficients that lie on a bound in the likeliest solution within these bounds.

        Returns each one's bound by its index, as `MixedModel.pinned` takes them. At fixed variances
        the sum of squares is quadratic in beta, so this is a bounded least squares problem.
        """
        if np.all((low <= self.beta) & (self.beta <= high)):
            return {}
        bounded = self._free[np.isfinite(low[self._free])]
        bounds = np.array([low, high])[:, bounded]
        se = self.standard_errors()[bounded]
        # The deviance rises by the squared length of `weights` times a move, in standard errors.
        # The QR triangle T has T'T = these coefficients' correlations, and `weights` is inv(T)'.
        weights = np.linalg.inv(np.linalg.qr(self._root[bounded].T / se, mode="r")).T
        limits = (bounds - self.beta[bounded]) / se
        # -1 for a coefficient that ends on its lower bound, 1 on its upper, and 0 between them.
        sides = lsq_linear(weights, np.zeros_like(se), limits, method="bvls").active_mask
        reached = zip(bounded.tolist(), sides, *bounds, strict=True)
        return {k: upper if side > 0 else lower for k, side, lower, upper in reached if side}

    def cell_values(self) -> Floats:
        """Each cell's coefficient of each column, as (cell, column): its fixed and random parts.

        The random part is the best linear unbiased predictor, D Z'V⁻¹(y - X beta).
        """
        structure = self.structure
        residuals = self._residual_weights[:, None]
        # The fixed part. The weights of y - X beta are -beta, and the last column, y's, is dropped.
        values = -self._eliminated.in_columns(residuals)[structure.cell_group, :-1, 0]
        of_units, of_cells = self._eliminated.loadings(residuals)
        levels = (structure.of_units, of_units[structure.cell_unit]), (structure.of_cells, of_cells)
        for random, scores in levels:
            predicted = scores[:, :, 0] * self.variances[random.variance]
            np.add.at(values.T, random.column, (predicted * structure.cell_covariates(random)).T)
        return values

    def influences(self) -> Floats:
        """(unit, fixed coefficient): how far each unit's random columns move the estimates.

        It is the unit's score times the inverse of X'V⁻¹X. The sums of the influences' products are
        the sandwich estimate of the covariance.
        """
        structure = self.structure
        products = self.model.products
        values = self.cell_values()
        scores = np.zeros_like(values)  # (cell, column): each column times the cell's residuals
        # Each random column r times the fitted response of cell c, which sums over the columns p.
        fitted = np.einsum("crp,cp->cr", products.cells[:, :, :-1], values)
        # Only the random columns' products are kept for each cell, so the other scores stay 0.
        scores[:, products.random] = products.cells[:, :, -1] - fitted
        # From the data's columns to X's: (cell, fixed coefficient).
        scores = scores[:, structure.fixed.column] * structure.cell_covariates(structure.fixed)
        root = self._root[:-1]
        return np.add.reduceat(scores, structure.firsts) @ root @ root.T

    def estimates(self, residual_df: float, trust_zeros: bool) -> Estimates:
        """The fixed coefficients, with what Satterthwaite's degrees of freedom need.

        The variances' covariance is the inverse of their expected information, which is defined
        also where a variance is zero. Taking such a zero as known (`trust_zeros`), as lmerTest
        does, overstates the degrees of freedom of small studies.

        Beside beta and its covariance, the result says how that covariance depends on the variances
        and how uncertain those are. If one random coefficient's variance rose by 1, the covariance
        would rise by L'L, for its matrix L in ``loadings``. Each row of ``variance_errors`` is an
        independent error of those variances, of one standard deviation.
        """
        structure = self.structure
        # For each random coefficient, the index of its variance. The penalty is taken as known.
        variance = structure.with_variance.variance[structure.penalised :]
        uncertain = np.unique(variance[self.variances[variance] > 0] if trust_zeros else variance)
        # `members` is (uncertain variance, random coefficient), and is 0 unless the coefficient has
        # that variance. It adds up the information of coefficients that share one. Its entries are
        # the variances' sizes and not 1, so that the information is free of the data's units.
        sizes = (self.variances + self.model.sampling_variances)[variance]
        members = np.equal.outer(uncertain, variance) * sizes

        loadings = self._eliminated.loadings(self._root)
        integrated = (each[:, :, : self._integrated] for each in loadings)
        # `variance_information` is (random coefficient, random coefficient), as if none shared.
        information = members @ variance_information(self._eliminated, *integrated) @ members.T
        # Along the information's principal axes the variances' errors are independent.
        curvatures, axes = np.linalg.eigh(information)
        errors = axes / np.sqrt(np.maximum(curvatures, LEAST_INFORMATION))
        root = np.sqrt(self.residual) * self._root[:-1]
        return Estimates(
            values=self.beta,
            covariance=root @ root.T,
            # `condensed` gives each random coefficient a matrix of few rows with the same L'L.
            loadings=condensed(*loadings) @ root.T,
            variance_errors=errors.T @ members,
            residual_df=residual_df,
            influences=root.T[:0],  # of no units
        )
