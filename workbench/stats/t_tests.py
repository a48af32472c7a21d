"""Student's, Welch's and the paired t test, on arrays, and Holm's correction.

`compare_groups`, the preferences and the fits call them. A *unit* is what counts as independent,
such as a participant. Each array has a value for each unit along its last axis, and NaN where a
unit has none. The other axes hold as many separate tests.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from workbench._support.arrays import Bools, Floats
from workbench._support.wording import SIGNIFICANT

ROUNDING = 1e-12
"""A spread under this share of the values' size comes from rounding, and is not tested against."""


class TTest(NamedTuple):
    """Estimates with their two-sided p values and 95% intervals; NaN where there is no test."""

    estimate: Floats
    se: Floats
    df: Floats
    p: Floats
    ci_low: Floats
    ci_high: Floats


def t_test(estimate: ArrayLike, se: ArrayLike, df: ArrayLike) -> TTest:
    """The test of estimates against zero, given their standard errors and degrees of freedom."""
    estimate, se, df = np.broadcast_arrays(estimate, se, df)
    p = 2 * stdtr(df, -abs(estimate) / np.where(se > 0, se, np.nan))
    distinct, which = np.unique(df, return_inverse=True)  # the quantile is slow to find
    margin = se * stdtrit(distinct, 1 - SIGNIFICANT / 2)[which]
    return TTest(estimate, se, df, p, estimate - margin, estimate + margin)


NO_TEST = t_test(np.nan, np.nan, np.nan)


def mean_test(values: Floats) -> TTest:
    """Student's test of the units' mean against zero."""
    return t_test(*_mean(values))


def difference_test(a: Floats, b: Floats) -> tuple[TTest, Bools]:
    """The test of b minus a, and whether it is paired. If not, it is Welch's.

    The same place in `a` and `b` is the same unit. Where only some units have both values, the
    test uses whichever are more: those with both, or those on the smaller side with one.
    """
    change = _mean(b - a)  # of the units that have both values
    only_a = _mean(np.where(np.isnan(b), a, np.nan))
    only_b = _mean(np.where(np.isnan(a), b, np.nan))
    paired = (change.df >= 0) & (change.df >= np.minimum(only_a.df, only_b.df))
    variances = np.stack([only_a.se**2, only_b.se**2])
    unpaired = (
        only_b.estimate - only_a.estimate,
        np.sqrt(variances.sum(axis=0)),
        welch_df(variances, np.stack([only_a.df, only_b.df])),
    )
    estimate, se, df = np.where(paired, change, unpaired)
    varies = se > ROUNDING * np.fmax.reduce(abs(b), axis=-1)
    return t_test(estimate, se, np.where(varies, df, np.nan)), paired


@np.errstate(divide="ignore", invalid="ignore")
def welch_df(variances: Floats, df: ArrayLike) -> Floats:
    """Welch and Satterthwaite's degrees of freedom for a sum of variances along the first axis."""
    shares = variances / variances.sum(axis=0)
    return 1 / np.sum(shares**2 / df, axis=0)


def holm(p: ArrayLike) -> Floats:
    """Holm's adjusted p values. A missing one stays missing and does not count as a test."""
    # statsmodels' version runs the garbage collector, which takes far longer than the sums.
    adjusted = np.array(p, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


class _Mean(NamedTuple):
    """The mean of the units that have a value, and its standard error."""

    estimate: Floats
    se: Floats
    df: Floats  # one less than the number of units


@np.errstate(divide="ignore", invalid="ignore")
def _mean(values: Floats) -> _Mean:
    count = np.sum(~np.isnan(values), axis=-1)
    mean = np.nansum(values, axis=-1) / count
    squares = np.nansum((values - mean[..., None]) ** 2, axis=-1)
    return _Mean(mean, np.sqrt(squares / (count * (count - 1))), count - 1)
