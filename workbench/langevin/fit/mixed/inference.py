"""Estimates with their uncertainty, and tests of whatever is computed from them.

A test is Student's, of a linear combination of the estimates. Its variance can be had in two ways:

- From the mixed model. That variance rests on estimated variance components, and so is itself
  uncertain. Satterthwaite's degrees of freedom say how much.
- From how the independent units (participants, or else trials) really differ: the sandwich
  estimate, with Welch's degrees of freedom. The model takes a person's coefficients to vary
  independently, and alike in every group. Real people need do neither.

The larger variance is taken. So that a small change of the data cannot flip a result, the degrees
of freedom pass from the model's to the sandwich's gradually, as that grows larger.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.mixed.crossproducts import sum_by
from workbench.stats import TTest, t_test, welch_df

CONFIDENCE = 0.95
INTERVAL = ["estimate", "ci_low", "ci_high"]
TEST = list(TTest._fields)  # estimate, se, df, p, ci_low and ci_high
NUDGE = 1e-3  # numerical slopes are taken over this share of a standard error
HANDOVER = 0.25  # a sandwich that is larger by this share has its own degrees of freedom
MODEL_WEIGHT = 3  # in effective units, of which nine people who vary normally give three


@dataclass(frozen=True)
class Strata:
    """The groups of units that may each have a variance of their own."""

    of_unit: Ints
    df: Floats  # for each: its units, less the coefficients that were estimated from them

    def welch_df(self, variances: Floats) -> Floats:
        """The degrees of freedom of the sum over units of (unit, ...) parts of a variance."""
        return welch_df(sum_by(self.of_unit, variances, len(self.df)), self.df[:, None])


@dataclass(frozen=True)
class Estimates:
    """Values, and all that a test of any combination of them needs.

    Attributes:
        values: The estimates.
        covariance: Theirs, by the model.
        spread: (j, value, value): how the covariance moves with each of the independent errors
            of the variance components, by one standard deviation. So the variance of a
            combination w is uncertain by the norm of w' spread[j] w.
        residual_df: Those of the residual variance.
        influences: (unit, value): each unit's share of the estimates' error. Their sums of
            products are the sandwich.
        strata: The groups of those units; None if there is no sandwich.
    """

    values: Floats
    covariance: Floats
    spread: Floats
    residual_df: float
    influences: Floats | None = None
    strata: Strata | None = None

    def only(self, kept: Ints) -> "Estimates":
        """Some of the values."""
        return replace(
            self,
            values=self.values[kept],
            covariance=self.covariance[kept[:, None], kept],
            spread=self.spread[:, kept[:, None], kept],
            influences=None if self.influences is None else self.influences[:, kept],
        )

    def combined(self, slopes: Floats, values: Floats | None = None) -> "Estimates":
        """Linear combinations, a row of `slopes` for each; or other `values` with these slopes."""
        (combinations,) = self.each_combined(slopes[None])
        return combinations if values is None else replace(combinations, values=values)

    def each_combined(self, slopes: Floats) -> list["Estimates"]:
        """`combined` for each set of (set, row, value) slopes, without covariances between sets."""
        stacked = sparse.csr_array(slopes.reshape(-1, len(self.values)))  # most slopes are zero
        squares = [
            (stacked @ matrix).reshape(slopes.shape) @ slopes.mT
            for matrix in (self.covariance, *self.spread)
        ]
        return [
            replace(
                self,
                values=rows @ self.values,
                covariance=matrices[0],
                spread=matrices[1:],
                influences=None if self.influences is None else self.influences @ rows.T,
            )
            for rows, matrices in zip(slopes, np.stack(squares, axis=1), strict=True)
        ]

    def through(self, function: Callable[[Floats], Floats]) -> "Estimates":
        """A function of the values, by the delta method."""
        values = function(self.values)
        nudges = NUDGE * np.sqrt(self.covariance.diagonal())
        rises = [function(self.values + by) - function(self.values - by) for by in np.diag(nudges)]
        return self.combined(np.reshape(rises, (len(nudges), len(values))).T / (2 * nudges), values)

    def nearer_the_sandwich(self) -> "Estimates":
        """With the model's variances lowered towards the sandwich's, as far as that is well known.

        This is for values of which the model's variance is only a guess, as it is of the surface's
        height at one place. The sandwich weighs by its effective number of units, (Σu²)² / Σu⁴.

        Here u are the units' influences. Variances are never raised, and correlations are kept.
        """
        if self.influences is None or self.strata is None:
            return self
        squares = self.influences**2
        effective_units = squares.sum(axis=0) ** 2 / np.sum(squares**2, axis=0).clip(1e-300)
        weights = effective_units / (effective_units + MODEL_WEIGHT)
        sandwich_over_model = squares.sum(axis=0) / self.covariance.diagonal().clip(1e-300)
        se_factors = np.sqrt(1 - weights * (1 - sandwich_over_model).clip(0))
        scale = np.outer(se_factors, se_factors)
        df = self.strata.df.sum() / max(weights.max(), 0.01) ** 2
        return replace(
            self, covariance=self.covariance * scale, spread=self.spread * scale, residual_df=df
        )

    def storable(self) -> "Estimates":
        """Without the units, but widened by as much as their sandwich is larger on average."""
        ratio = 1.0
        if self.influences is not None and len(self.values):
            ratios = np.sum(self.influences**2, axis=0) / self.covariance.diagonal().clip(1e-300)
            ratio = max(ratios.mean(), ratio)
        return Estimates(
            self.values, self.covariance * ratio, self.spread * ratio, self.residual_df
        )

    @np.errstate(divide="ignore", invalid="ignore")  # a value that was held at zero has no test
    def tests(self, slopes: Floats | None = None, variance: Floats | float = 0.0) -> Floats:
        """A row of `TEST` for each value, or for each combination. `variance` is added.

        `slopes` is (combination, value). The variance is the larger of the model's and the
        sandwich's.
        """
        slopes = np.eye(len(self.values)) if slopes is None else slopes
        estimates = slopes @ self.values
        variances = np.sum(slopes @ self.covariance * slopes, axis=1) + variance
        variance_of_variance = np.sum(np.sum(slopes @ self.spread * slopes, axis=2) ** 2, axis=0)
        # Satterthwaite's df = 2 v^2 / var(v) for a variance v. The residual variance's error adds
        # to var(v), so the reciprocals of the two degrees of freedom add.
        df = np.fmax(1 / (variance_of_variance / variances**2 / 2 + 1 / self.residual_df), 1.0)
        if self.influences is not None and self.strata is not None:
            unit_variances = (self.influences @ slopes.T) ** 2
            inflation = np.fmax((unit_variances.sum(axis=0) + variance) / variances, 1.0)
            variances *= inflation
            # From 0 where the sandwich is no larger, to 1 where it is larger by HANDOVER. The
            # reciprocal of df moves by this share towards Welch's, and df never rises.
            welch_share = np.minimum((inflation - 1) / HANDOVER, 1.0)
            df = 1 / (
                (1 - welch_share) / df
                + welch_share / np.fmin(self.strata.welch_df(unit_variances), df)
            )
        return t_tests(estimates, np.sqrt(variances), df)

    def table(self, slopes: Floats | None = None, variance: float = 0.0) -> pd.DataFrame:
        """`tests`, with their columns named."""
        return pd.DataFrame(self.tests(slopes, variance), columns=TEST)

    def joint_test(self) -> Floats:
        """The row of `TEST` for whether all values are zero. Of several, it has only df and p.

        The p is the larger of Wald's F, on the model's covariance, and Box's approximation, on the
        sandwich. Values that were held fixed have no variance, and are left out.
        """
        free = self.only(np.flatnonzero(self.covariance.diagonal() > 0))
        count = len(free.values)
        if count < 2:
            return free.tests()[0] if count else np.full(len(TEST), np.nan)

        # Wald's F is the mean square of combinations that are independent, and of unit variance.
        se = np.sqrt(free.covariance.diagonal())
        variances, directions = np.linalg.eigh(free.covariance / np.outer(se, se))
        white = free.combined((directions / np.sqrt(variances)).T / se)
        wald = np.sum(white.values**2)
        # The denominator's degrees of freedom: the harmonic mean of the combinations' own.
        df = 1 / np.mean(1 / white.storable().table().df)
        p = special.fdtrc(count, df, wald / count)

        # Box's approximation: the same sum of squares against the sandwich's, in as many
        # dimensions as the units really differ in.
        if white.influences is not None and white.strata is not None:
            unit_variances = np.sum(white.influences**2, axis=1, keepdims=True)
            dimensions = _dimensions(white.influences)
            units_df = dimensions * white.strata.welch_df(unit_variances).item()
            p, df = max(
                (p, df),
                (special.fdtrc(dimensions, units_df, wald / unit_variances.sum()), units_df),
            )
        return np.array([np.nan, np.nan, df, p, np.nan, np.nan])


def _dimensions(influences: Floats) -> float:
    """In how many independent ways the units differ: trace(S)² / trace(S²) for their covariance S.

    Only products of two different units count, since a unit with itself would bias both traces.
    """
    covariance = influences.T @ influences
    with_itself = np.sum(np.sum(influences**2, axis=1) ** 2)
    return (np.trace(covariance) ** 2 - with_itself) / (np.sum(covariance**2) - with_itself)


def t_tests(estimate: Floats, se: Floats, df: Floats) -> Floats:
    """Rows of `TEST`. An interval leaves out zero just when its p is under 1 - `CONFIDENCE`."""
    return np.column_stack(t_test(estimate, se, df))
