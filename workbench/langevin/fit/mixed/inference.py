"""Estimates with their uncertainty, and tests of whatever is computed from them.

`model.Solution` gives the `Estimates` of a fit's fixed coefficients. The fit's tables combine them
into what is reported, such as one level's strength or a difference between levels, and test that.

A test is Student's, of a linear combination of the estimates. A combination's weights are called
its *slopes*. Its variance can be had in two ways:

- From the mixed model. That variance rests on the estimated variances of the random coefficients,
  and so is itself uncertain. Satterthwaite's degrees of freedom say how much: an estimated variance
  v has df = 2 v² / var(v).
- From how the independent *units* (participants, or else trials) really differ. A unit's
  *influence* is its share of an estimate's error, and the sum of the squared influences is the
  *sandwich* estimate of the variance. It has Welch's degrees of freedom.

The model takes a person's coefficients to vary independently, and alike in every group. Real people
need do neither, so the larger of the two variances is taken.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import fdtrc

from workbench._support.arrays import Floats, Ints
from workbench.stats import TTest, t_test, welch_df

CONFIDENCE = 0.95
INTERVAL = ["estimate", "ci_low", "ci_high"]
TEST = list(TTest._fields)  # estimate, se, df, p, ci_low and ci_high
NUDGE = 1e-3  # numerical slopes are taken over this share of a standard error
# The degrees of freedom pass from Satterthwaite's to Welch's as the sandwich grows from the model's
# variance to this share more. A sudden switch would let a small change of the data flip a result.
HANDOVER = 0.25
# Against a sandwich, the model's variance counts as so many effective units. Normal influences have
# a kurtosis of 3, so nine ordinary people make three effective units.
MODEL_WEIGHT = 3
TINY = 1e-300  # replaces a variance of zero, so that 0 / 0 is 0


@dataclass(frozen=True)
class Strata:
    """The groups of units that may each have a variance of their own, as in Welch's test."""

    members: Floats  # (stratum, unit): 1 where the unit belongs to the stratum
    df: Floats  # (stratum, 1): its units, less the coefficients that were estimated from them

    def welch_df(self, variances: Floats) -> Floats:
        """The degrees of freedom of each column's sum of (unit, column) parts of a variance."""
        return welch_df(self.members @ variances, self.df)


@dataclass(frozen=True)
class Estimates:
    """Values, and all that a test of any combination of them needs.

    Attributes:
        values: The estimates.
        covariance: The model's (value, value) covariance of the estimates.
        loadings: (random coefficient, row, value). If a random coefficient's variance rose by 1,
            the covariance would rise by L'L, for that coefficient's (row, value) matrix L.
        variance_errors: (error, random coefficient): the uncertainty of those variances, as
            independent errors of one standard deviation each.
        residual_df: The degrees of freedom of the residual variance.
        influences: (unit, value). It has no rows if there is no sandwich.
        strata: The groups of those units; None if there is no sandwich.
    """

    values: Floats
    covariance: Floats
    loadings: Floats
    variance_errors: Floats
    residual_df: float
    influences: Floats
    strata: Strata | None = None

    # The form in which estimates are stored. A saved fit keeps `spread` in place of the loadings
    # and the variances' errors, since Satterthwaite's degrees of freedom need only that product.

    @property
    def spread(self) -> Floats:
        """(error, value, value): how far each of the `variance_errors` moves the covariance."""
        return np.tensordot(self.variance_errors, self.loadings.mT @ self.loadings, 1)

    @staticmethod
    def from_spread(
        values: Floats, covariance: Floats, spread: Floats, residual_df: float
    ) -> "Estimates":
        """Estimates that have this `spread`, and no sandwich.

        A symmetric matrix is A'A - B'B, for roots A and B of its positive and its negative part.
        Those roots are the loadings. They are found in standard errors, whatever the values' units.
        """
        se = np.sqrt(covariance.diagonal().clip(TINY))
        scaled = np.nan_to_num(spread / np.outer(se, se))
        sizes, axes = np.linalg.eigh(np.vstack([scaled, -scaled]))
        loadings = np.sqrt(sizes.clip(0))[:, :, None] * axes.mT * se
        # The loadings are all the A and then all the B, so error e adds its A'A and takes its B'B.
        signs: np.ndarray = np.kron([1.0, -1.0], np.eye(len(spread)))
        return Estimates(values, covariance, loadings, signs, residual_df, covariance[:0])

    def storable(self) -> "Estimates":
        """These estimates in a form that a saved fit can hold, which has no units' influences.

        So that the intervals do not shrink for lack of the sandwich, the model's covariance is
        multiplied by the mean ratio of the sandwich's variances to its own, if that is over 1.
        """
        ratio = self._sandwich_over_model().mean().clip(1.0) if self.influences.size else 1.0
        return replace(
            self,
            covariance=self.covariance * ratio,
            variance_errors=self.variance_errors * ratio,
            influences=self.influences[:0],
            strata=None,
        )

    # Other estimates from these.

    def only(self, kept: Ints) -> "Estimates":
        """The values at these indices."""
        return replace(
            self,
            values=self.values[kept],
            covariance=self.covariance[kept[:, None], kept],
            loadings=self.loadings[:, :, kept],
            influences=self.influences[:, kept],
        )

    def combined(self, slopes: Floats, values: Floats | None = None) -> "Estimates":
        """The linear combinations that have these (combination, value) slopes.

        For a function that is not linear, `values` are its results and `slopes` its derivatives.
        """
        combinations = self._with_loadings(slopes, np.tensordot(self.loadings, slopes.T, 1))
        return combinations if values is None else replace(combinations, values=values)

    def each_combined(self, slopes: Floats) -> list["Estimates"]:
        """`combined` for each set of (set, combination, value) slopes.

        There may be a set for each of 100 levels. Most of their slopes are zero, which sparse
        products skip. And only L'L matters of each matrix L of loadings. So L is replaced by the R
        of its QR decomposition, which has the same product and no more rows than a set has.
        """
        by_value = self.loadings.reshape(-1, len(self.values)).T.copy()
        shape = (*self.loadings.shape[:2], slopes.shape[1])
        each = []
        for rows in slopes:
            loadings = (csr_array(rows) @ by_value).T.reshape(shape)
            reduced = np.asarray(np.linalg.qr(loadings, mode="r"))
            each.append(self._with_loadings(rows, reduced))
        return each

    def _with_loadings(self, slopes: Floats, loadings: Floats) -> "Estimates":
        """The combinations that have these slopes, given the loadings that they have."""
        return replace(
            self,
            values=slopes @ self.values,
            covariance=slopes @ self.covariance @ slopes.T,
            loadings=loadings,
            influences=self.influences @ slopes.T,
        )

    def through(self, function: Callable[[Floats], Floats]) -> "Estimates":
        """A function of the values, by the delta method with central differences."""
        values = function(self.values)
        nudges = NUDGE * np.sqrt(self.covariance.diagonal())
        rises = [function(self.values + by) - function(self.values - by) for by in np.diag(nudges)]
        slopes = np.reshape(rises, nudges.shape + values.shape).T / (2 * nudges)
        return self.combined(slopes, values)

    def nearer_the_sandwich(self) -> "Estimates":
        """With the model's variances lowered towards the sandwich's, as far as that is well known.

        This is for values of which the model's variance is only a guess, as it is of the surface's
        height at one place. For influences u, the sandwich weighs by its effective number of units,
        (Σu²)² / Σu⁴. Variances are never raised, and correlations are kept.
        """
        if self.strata is None:
            return self
        squares = self.influences**2
        effective_units = squares.sum(axis=0) ** 2 / np.vecdot(squares.T, squares.T).clip(TINY)
        weights = effective_units / (effective_units + MODEL_WEIGHT)
        se_factors = np.sqrt(1 - weights * (1 - self._sandwich_over_model()).clip(0))
        return replace(
            self,
            covariance=self.covariance * np.outer(se_factors, se_factors),
            loadings=self.loadings * se_factors,
            # The variance takes on the sandwich's error, times its weight w. As df = 2 v² / var(v),
            # that divides the sandwich's df by w². The floor on w keeps the result finite.
            residual_df=self.strata.df.sum() / weights.max(initial=0.01) ** 2,
        )

    def _sandwich_over_model(self) -> Floats:
        """The ratio of each value's two variances."""
        sandwich = np.vecdot(self.influences.T, self.influences.T)
        return sandwich / self.covariance.diagonal().clip(TINY)

    # Tests.

    @np.errstate(divide="ignore", invalid="ignore")  # a value that was held at zero has no test
    def tests(self, slopes: Floats | None = None, variance: Floats | float = 0.0) -> Floats:
        """A row of `TEST` for each value, or for each row of (combination, value) `slopes`.

        `variance` is a known one from another source, which is added to the model's and to the
        sandwich's.
        """
        slopes = np.eye(self.values.size) if slopes is None else slopes
        variances = np.vecdot(slopes @ self.covariance, slopes) + variance
        df = self._satterthwaite_df(slopes, variances)
        if self.strata is not None:
            of_units = (self.influences @ slopes.T) ** 2
            inflation = np.fmax((of_units.sum(axis=0) + variance) / variances, 1.0)
            variances *= inflation
            # The reciprocal of df moves by this share towards Welch's, if those are fewer.
            share = np.minimum((inflation - 1) / HANDOVER, 1.0)
            df = 1 / ((1 - share) / df + share / np.fmin(self.strata.welch_df(of_units), df))
        return t_tests(slopes @ self.values, np.sqrt(variances), df)

    def table(self, slopes: Floats | None = None, variance: float = 0.0) -> pd.DataFrame:
        """`tests`, with their columns named."""
        return pd.DataFrame(self.tests(slopes, variance), columns=TEST)

    def _satterthwaite_df(self, slopes: Floats, variances: Floats | float) -> Floats:
        """The degrees of freedom of combinations that have these variances; at least 1.

        The error of the residual variance is independent of the others. So the two add in var(v),
        and the reciprocals of their degrees of freedom add too. The others' part of var(v) / v² is
        the sum of the squared relative changes of v under each of the `variance_errors`.
        """
        loadings = self.loadings @ slopes.T  # (random coefficient c, row r, combination k)
        derivatives = np.einsum("crk,crk->ck", loadings, loadings)  # by each random variance
        errors = self.variance_errors @ derivatives / variances  # relative: (error, combination)
        return np.fmax(1 / (np.vecdot(errors.T, errors.T) / 2 + 1 / self.residual_df), 1.0)

    def joint_test(self) -> Floats:
        """The row of `TEST` for whether all values are zero. Of several, it has only df and p.

        The p is the larger of Wald's F, on the model's covariance, and Box's approximation, on the
        sandwich. Values that were held fixed have no variance, and are left out.
        """
        free = self.only(np.flatnonzero(self.covariance.diagonal() > 0))
        count = free.values.size
        if count < 2:
            return free.tests()[0] if count else np.full(len(TEST), np.nan)

        # Wald's F is the mean square of combinations that are independent, and of unit variance.
        # Its denominator's degrees of freedom are the harmonic mean of theirs.
        se = np.sqrt(free.covariance.diagonal())
        variances, directions = np.linalg.eigh(free.covariance / np.outer(se, se))
        whitening = (directions / np.sqrt(variances)).T / se
        squares = np.sum((whitening @ free.values) ** 2)
        df = 1 / np.mean(1 / free._satterthwaite_df(whitening, 1.0))
        p = fdtrc(count, df, squares / count)
        if self.strata is not None:
            p, df = max((p, df), _box_test(squares, free.influences @ whitening.T, self.strata))
        return np.array(TTest(np.nan, np.nan, df, p, np.nan, np.nan))  # type: ignore[arg-type]


def _box_test(squares: float, influences: Floats, strata: Strata) -> tuple[float, float]:
    """Box's approximation: the p and the denominator's df of a sum of squared values.

    The sum, over the trace of the sandwich S, has about an F distribution. Its numerator has
    trace(S)² / trace(S²) degrees of freedom: the number of independent ways in which the units
    differ. Only products of two different units count, as a unit with itself biases both traces.
    The denominator has that number times Welch's degrees of freedom of the trace. `influences` is
    (unit, value), for the values whose `squares` were summed.
    """
    sandwich = influences.T @ influences
    of_units = np.vecdot(influences, influences)
    trace = of_units.sum()
    with_itself = of_units @ of_units
    dimensions = (trace**2 - with_itself) / (np.vdot(sandwich, sandwich) - with_itself)
    df = dimensions * strata.welch_df(of_units[:, None]).item()
    return fdtrc(dimensions, df, squares / trace), df


def t_tests(estimate: Floats, se: Floats, df: Floats) -> Floats:
    """Rows of `TEST`. An interval leaves out zero just when its p is under 1 - `CONFIDENCE`."""
    return np.column_stack(t_test(estimate, se, df))
