"""Partial autocorrelation of positions: does the movement have momentum?"""

from contextlib import suppress
from typing import Literal, get_args

import numpy as np
import xarray as xr

from workbench._support.arguments import Refusal, one_of, whole
from workbench._support.arrays import Floats, Ints
from workbench._support.wording import listed
from workbench.langevin.fit import BLURRED_INERTIA, choose_step, has_enough
from workbench.trajectories.dataset import trial_labels
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.runs import even_runs
from workbench.trajectories.subsampling import subsample

Method = Literal["burg", "yule-walker"]

MAX_LAGS = 1000
MIN_SAMPLES = 4  # a shorter trial has no estimate at any lag
WALD = 1.959963984540054  # the normal quantile of a two-sided test at 5%
MOST = 0.5  # of the series lie beyond the threshold if there is momentum
SOME = 0.15  # is more than chance, which gives 0.025 on each side
MEDIAN_ERROR = 1.25  # a median varies so many times as much as a mean: the root of pi / 2
PILOT_SAMPLES = 20_000
# A camera that is open for a whole frame gives a mover without mass this value at lag 2.
BLURRED_LAG = -0.25
MOST_DOUBT = 2.5  # an inertia of this many times a blur's is clear in any case


def pacf(ds: xr.Dataset, lags: int = 10, method: Method = "burg") -> xr.Dataset:
    """Partial autocorrelation of each trial and axis, with Wald thresholds at 5%.

    Momentum shows as a second lag below minus the threshold (Morash and Brillinger, Eq. 9), unless
    the device fakes or hides it. `describe_momentum` allows for that.

    Args:
        ds: the study. Each trial's evenly sampled stretches are pooled.
        lags: the last lag.
        method: ``"burg"``, or ``"yule-walker"``, the estimator of R's ``pacf``.

    Returns:
        ``pacf(trial, space, lag)`` and ``threshold(trial, lag)``. A lag that a trial is too short
        for is NaN, as is an axis with no movement.

    Example:
        >>> wb.pacf(study, lags=3).pacf.median("trial")
    """
    runs = even_runs(ds)
    runs = runs.only(runs.lengths > 1)
    found = stretch_pacf(runs.position, runs.offsets, runs.trial, like=ds, lags=lags, method=method)
    return found.assign_attrs(_inertia(ds))


def stretch_pacf(
    values: Floats,
    offsets: Ints,
    trial: Ints,
    *,
    like: xr.Dataset,
    lags: int = 10,
    method: Method = "burg",
) -> xr.Dataset:
    """`pacf` of any (sample, axis) array, such as residuals, labelled as the trials of `like`.

    Stretch ``k`` is ``values[offsets[k]:offsets[k + 1]]`` and belongs to ``trial[k]``, which
    does not decrease.
    """
    from workbench.langevin._partial_correlation import estimate

    one_of("method", method, get_args(Method))
    lags, n_trials = whole("lags", lags, most=MAX_LAGS), like.sizes["trial"]
    estimates = np.full((n_trials, values.shape[1], lags), np.nan)
    firsts = np.searchsorted(trial, np.arange(n_trials + 1))
    estimate(np.ascontiguousarray(values, float), offsets, firsts, method == "burg", estimates)
    threshold = _wald_threshold(np.diff(offsets), trial, n_trials, lags)
    estimates = np.where(np.isnan(threshold)[:, None], np.nan, estimates)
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


def _wald_threshold(lengths: Ints, trial: Ints, n_trials: int, lags: int) -> Floats:
    """1.96 / sqrt(n), for the unbroken series that has as many pairs of samples at each lag."""
    lag = np.arange(1, lags + 1)
    pairs = np.column_stack([np.bincount(trial, np.maximum(lengths - k, 0), n_trials) for k in lag])
    n = pairs + lag
    return np.where((pairs > 0) & (n[:, :1] >= MIN_SAMPLES), WALD / np.sqrt(n), np.nan)


def _inertia(ds: xr.Dataset) -> dict[str, float]:
    """How long a velocity lasts once the device is allowed for; 0 if blur could do as much."""
    runs = diagnose(subsample(ds, PILOT_SAMPLES)).runs
    if has_enough(runs):
        with suppress(Refusal):  # the movement has no random part
            thinned, found = choose_step(runs, thin=True)  # what a filter leaves is more blur
            doubt = MOST_DOUBT if thinned else min(1 + 2.5 * found.mass_error, MOST_DOUBT)
            inertia = found.mass + found.memory
            clear = inertia > doubt * BLURRED_INERTIA * found.step
            return {
                "inertia": float(inertia * clear),
                "inertia_trials": ds.sizes["trial"],
                "inertia_axes": ds.sizes["space"],
            }
    return {}


def describe_momentum(result: xr.Dataset) -> str:
    """Say whether a model of these data needs its inertia term.

    Camera blur makes the second lag negative without momentum, and tracker noise, glitches and
    held samples hide it. So the answer comes from a quick fit that allows for them, which `pacf`
    makes. Without one, as for a few samples, some of the trials or one axis, it comes from the
    second lag.

    Args:
        result: that of `pacf`.

    Returns:
        The advice and its evidence, in a sentence or two.

    Example:
        >>> print(wb.describe_momentum(wb.pacf(study)))
    """
    if 2 not in result.lag:
        return "Momentum shows at lag 2, so judging it needs at least 2 lags."
    second = result.sel(lag=2)
    ratio = (second.pacf / second.threshold).to_numpy()
    ratio = ratio[np.isfinite(ratio)]
    if not ratio.size:
        return "Momentum cannot be judged: no trial has enough evenly spaced samples with movement."
    negative = np.mean(ratio < -1)
    positive = np.mean(ratio > 1)
    median = float(second.pacf.median())
    evidence = (
        f"the partial autocorrelation at lag 2 is significantly negative in "
        f"{round(negative * ratio.size):,} of {ratio.size:,} series (one for each trial and axis; "
        f"median {median:.2f})"
    )
    axes = np.ravel(result.space)
    has_all_axes = result.attrs.get("inertia_axes", axes.size) == axes.size
    data = "The data" if has_all_axes else f"Along {listed(axes)}, the data"

    if has_all_axes and result.attrs.get("inertia_trials") == result.trial.size:
        inertia = result.attrs["inertia"]
        if inertia and negative <= MOST:
            return (
                "The data show momentum, so the model needs its inertia term. That comes from a "
                "fit that allows for tracker noise, glitches, held samples and short trials. The "
                "plot does not allow for them, and here it cannot settle the question."
            )
        has_momentum = bool(inertia)
    else:
        error = MEDIAN_ERROR * float(second.threshold.median()) / np.sqrt(ratio.size)
        has_momentum = negative > MOST and median < BLURRED_LAG - error
        is_open = negative > MOST or positive > SOME or result.attrs.get("method") != "burg"
        if is_open and not has_momentum:
            return f"Momentum cannot be judged by lag 2 alone: {evidence}, which settles nothing."

    if has_momentum:
        return f"{data} show momentum: {evidence}, so the model needs its inertia term."
    advice = f"{data} show no clear momentum: {evidence}, so a model without inertia may do."
    if positive > max(negative, SOME):
        return f"{advice} Tracker noise may hide a brief one: {positive:.0%} are positive."
    if negative > SOME:
        return f"{advice} Camera blur or a filter gives such values without any mass."
    return advice
