"""A fitted regression, and intervals for anything computed from its coefficients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from workbench._support.arrays import Floats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Regression:
    """The estimates on the regression's own scale."""

    beta: Floats
    u: Floats  # the moving average, as `moving_average` codes it
    covariance: Floats  # of beta and then u
    spread: Floats  # see `MixedModel.satterthwaite`
    innovation: Floats  # the covariance between the axes
    random_sd: Floats  # (2, q): between cells, and between units
    rows: int
    log_likelihood: float
    parameters: int
    converged: bool

    @property
    def values(self) -> Floats:
        return np.append(self.beta, self.u)

    def jacobian(self, function: Callable[[Floats], Floats]) -> Floats:
        """The slopes of a function of `values`, with a row for each of its results."""
        sizes = 1e-3 * np.sqrt(self.covariance.diagonal())
        slopes = [
            (function(self.values + nudge) - function(self.values - nudge)) / (2 * size)
            for nudge, size in zip(np.diag(sizes), sizes, strict=True)
        ]
        return np.reshape(slopes, (len(sizes), np.size(function(self.values)))).T

    def infer(self, estimate: Floats, slopes: Floats, variance: float = 0.0) -> pd.DataFrame:
        """Standard errors by the delta method, Satterthwaite's degrees of freedom, and t tests.

        `slopes` has a row for each estimate, by `values` or by `beta`; `variance` is added.
        """
        n, p = slopes.shape[1], len(self.beta)
        variances = ((slopes @ self.covariance[:n, :n]) * slopes).sum(axis=1) + variance
        doubts = ((slopes[:, :p] @ self.spread) * slopes[:, :p]).sum(axis=2)
        residual_df = self.rows * len(self.innovation) - p
        with np.errstate(divide="ignore", invalid="ignore"):
            df = np.fmax(1 / (((doubts / variances) ** 2).sum(axis=0) / 2 + 1 / residual_df), 1.0)
            return t_table(estimate, np.sqrt(variances), df)


def t_table(estimate: Floats, se: Floats, df: Floats) -> pd.DataFrame:
    """Estimates with their t tests and intervals."""
    margin = se * stats.t.isf((1 - CONFIDENCE) / 2, df)
    columns = {
        "estimate": estimate,
        "se": se,
        "df": df,
        "p": 2 * stats.t.sf(abs(estimate / se), df),
    }
    return pd.DataFrame(columns | {"ci_low": estimate - margin, "ci_high": estimate + margin})
