"""Estimates with their uncertainty, and tests and intervals for whatever is computed from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from workbench._support.arrays import Floats, Ints

CONFIDENCE = 0.95
INTERVAL = ["estimate", "ci_low", "ci_high"]
TEST = ["estimate", "se", "df", "p", "ci_low", "ci_high"]


@dataclass(frozen=True)
class Estimates:
    """The variance l'Cl of a contrast is itself uncertain, by the norm of l'S[j]l for `spread`."""

    values: Floats
    covariance: Floats
    spread: Floats
    residual_df: float

    def only(self, kept: Ints) -> "Estimates":
        covariance, spread = (
            self.covariance[np.ix_(kept, kept)],
            self.spread[:, kept[:, None], kept],
        )
        return Estimates(self.values[kept], covariance, spread, self.residual_df)

    def combined(self, slopes: Floats, values: Floats | None = None) -> "Estimates":
        """Linear combinations, a row for each; or other `values` that have these slopes."""
        used = np.flatnonzero(slopes.any(axis=0))
        own, slopes = self.only(used), slopes[:, used]
        return Estimates(
            slopes @ own.values if values is None else values,
            slopes @ own.covariance @ slopes.T,
            slopes @ own.spread @ slopes.T,
            self.residual_df,
        )

    def widened(self, factors: Floats) -> "Estimates":
        """With each standard error times its factor."""
        scale = np.outer(factors, factors)
        return replace(self, covariance=self.covariance * scale, spread=self.spread * scale)

    def each_combined(self, slopes: Floats) -> list["Estimates"]:
        """`combined` for each of several (row, value) sets of slopes."""
        flat = sparse.csr_array(slopes.reshape(-1, len(self.values)))
        every = self.covariance, *self.spread
        squares = np.stack([(flat @ own).reshape(slopes.shape) @ slopes.mT for own in every], 1)
        products = zip(slopes @ self.values, squares, strict=True)
        return [Estimates(values, own[0], own[1:], self.residual_df) for values, own in products]

    def through(self, function: Callable[[Floats], Floats]) -> "Estimates":
        """A function of the values, by the delta method."""
        sizes, values = 1e-3 * np.sqrt(self.covariance.diagonal()), function(self.values)
        slopes = [
            (function(self.values + nudge) - function(self.values - nudge)) / (2 * size)
            for nudge, size in zip(np.diag(sizes), sizes, strict=True)
        ]
        return self.combined(np.reshape(slopes, (len(sizes), len(values))).T, values)

    def tests(self, slopes: Floats | None = None, variance: float = 0.0) -> Floats:
        """A row of `TEST` for each value, or for each combination. `variance` is added."""
        slopes = np.eye(len(self.values)) if slopes is None else slopes
        variances = ((slopes @ self.covariance) * slopes).sum(axis=1) + variance
        doubts = sum(((slopes @ own) * slopes).sum(axis=1) ** 2 for own in self.spread)
        with np.errstate(divide="ignore", invalid="ignore"):
            df = np.fmax(1 / (doubts / variances**2 / 2 + 1 / self.residual_df), 1.0)
        return t_tests(slopes @ self.values, np.sqrt(variances), df)

    def table(self, slopes: Floats | None = None, variance: float = 0.0) -> pd.DataFrame:
        return pd.DataFrame(self.tests(slopes, variance), columns=TEST)

    def joint_test(self, sphericity: float = 1.0) -> Floats:
        """The row of `TEST` for whether all values are zero: Wald's F, which has no one estimate.

        `sphericity` is Box's factor on the degrees of freedom.
        """
        known = np.flatnonzero(self.covariance.diagonal() > 0)  # the others were held at zero
        if len(known) < len(self.values):
            return self.only(known).joint_test(sphericity) if len(known) else np.full(6, np.nan)
        if len(self.values) == 1:
            return self.tests()[0]
        scale = np.sqrt(self.covariance.diagonal())
        _, directions = np.linalg.eigh(self.covariance / np.outer(scale, scale))
        estimate, se, df = self.tests(directions.T / scale).T[:3]
        ratio, df = np.mean((estimate / se) ** 2), 1 / np.mean(1 / df)
        p = special.fdtrc(max(len(se) * sphericity, 1), max(df * sphericity, 1), ratio)
        return np.array([np.nan, np.nan, df, p, np.nan, np.nan])


def t_tests(estimate: Floats, se: Floats, df: Floats) -> Floats:
    """Rows of `TEST`. An interval leaves out zero just when its p is under 1 - `CONFIDENCE`."""
    margin = se * special.stdtrit(df, (1 + CONFIDENCE) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * special.stdtr(df, -abs(estimate / se))
    return np.column_stack([estimate, se, df, p, estimate - margin, estimate + margin])
