"""Partial autocorrelation of positions: does the movement have momentum?"""

from numbers import Integral
from typing import Literal, get_args

import numpy as np
import xarray as xr

from workbench._support.arrays import Floats, Ints
from workbench.trajectories.dataset import trial_labels
from workbench.trajectories.runs import even_runs

Method = Literal["burg", "yule-walker"]

MAX_LAGS = 1000
MIN_SAMPLES = 4  # a shorter trial has no estimate at any lag
WALD = 1.959963984540054  # the normal quantile of a two-sided test at 5%
MOST, SOME = 0.5, 0.15  # shares of series beyond the threshold; chance gives 0.025 on each side


def pacf(ds: xr.Dataset, lags: int = 10, method: Method = "burg") -> xr.Dataset:
    """Partial autocorrelation of each trial and axis, with Wald thresholds at 5%.

    Momentum shows as a second lag below minus the threshold (Morash and Brillinger, Eq. 9).
    A trial's evenly sampled stretches are pooled. A lag that a trial is too short for is NaN,
    as is an axis with no movement. ``"yule-walker"`` is the estimator of R's ``pacf``.
    """
    runs = even_runs(ds)
    runs = runs.only(runs.lengths > 1)
    return stretch_pacf(runs.position, runs.offsets, runs.trial, like=ds, lags=lags, method=method)


def stretch_pacf(
    values: Floats,
    offsets: Ints,
    trial: Ints,
    *,
    like: xr.Dataset,
    lags: int = 10,
    method: Method = "burg",
) -> xr.Dataset:
    """`pacf` of any (sample, axis) array, such as residuals, labelled as the trials of `like`."""
    estimates, threshold = pacf_arrays(values, offsets, trial, like.sizes["trial"], lags, method)
    labels = trial_labels(like).rename(columns={n: f"{n}_" for n in ("pacf", "threshold", "lag")})
    coords = {name: ("trial", column.to_numpy()) for name, column in labels.items()}
    return xr.Dataset(
        {
            "pacf": (("trial", "space", "lag"), estimates),
            "threshold": (("trial", "lag"), threshold),
        },
        {"trial": like.trial.values, "space": like.space.values, "lag": np.arange(1, lags + 1)}
        | coords,
        {"method": method},
    )


def pacf_arrays(
    values: Floats, offsets: Ints, trial: Ints, n_trials: int, lags: int, method: Method = "burg"
) -> tuple[Floats, Floats]:
    """The pACF (trial, axis, lag) and its threshold (trial, lag).

    Stretch ``k`` is ``values[offsets[k]:offsets[k + 1]]`` and belongs to ``trial[k]``, which
    does not decrease.
    """
    if method not in get_args(Method):
        raise ValueError(f'method must be "burg" or "yule-walker", not {method!r}.')
    if not isinstance(lags, Integral) or not 1 <= lags <= MAX_LAGS:
        raise ValueError(f"lags must be a whole number from 1 to {MAX_LAGS}, not {lags!r}.")
    from workbench.langevin._partial_correlation import estimate

    estimates = np.full((n_trials, values.shape[1], lags), np.nan)
    firsts = np.searchsorted(trial, np.arange(n_trials + 1))
    estimate(np.ascontiguousarray(values, float), offsets, firsts, method == "burg", estimates)
    threshold = _wald_threshold(np.diff(offsets), trial, n_trials, lags)
    return np.where(np.isnan(threshold)[:, None], np.nan, estimates), threshold


def _wald_threshold(lengths: Ints, trial: Ints, n_trials: int, lags: int) -> Floats:
    """1.96 / sqrt(n), for the unbroken series that has as many pairs of samples at each lag."""
    lag = np.arange(1, lags + 1)
    pairs = np.column_stack([np.bincount(trial, np.maximum(lengths - k, 0), n_trials) for k in lag])
    n = pairs + lag
    return np.where((pairs > 0) & (n[:, :1] >= MIN_SAMPLES), WALD / np.sqrt(n), np.nan)


def describe_momentum(result: xr.Dataset) -> str:
    """A sentence on whether a `pacf` result shows momentum, judged by its second lag."""
    if 2 not in result.lag:
        return "Momentum shows at lag 2, so judging it needs at least 2 lags."
    second = result.pacf.sel(lag=2)
    ratio = (second / result.threshold.sel(lag=2)).values
    ratio = ratio[np.isfinite(ratio)]
    if not len(ratio):
        return "Momentum cannot be judged: no trial has enough evenly spaced samples with movement."
    below, above = np.mean(ratio < -1), np.mean(ratio > 1)
    evidence = (
        f"the partial autocorrelation at lag 2 is significantly negative in {below:.0%} of "
        f"{len(ratio):,} series (one for each trial and axis; median {float(second.median()):.2f})"
    )
    if below > MOST:
        return f"The data show momentum: {evidence}, so the model needs its inertia term."
    if above > max(below, SOME):
        return (
            f"Tracker noise may hide momentum at this rate: {evidence} but significantly positive "
            f"in {above:.0%}, so look again at a lower rate."
        )
    if result.attrs.get("method") == "yule-walker":
        return (
            f"Yule-Walker's estimate shows no clear momentum: {evidence}. It misses momentum in "
            "short or smooth trials, so judge by Burg's."
        )
    if below > SOME:
        return f"The data show some momentum: {evidence}, where chance would give 2.5%."
    return f"The data show no clear momentum: {evidence}, so a model without inertia may do."
