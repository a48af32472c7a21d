"""Partial autocorrelation of positions: does the movement have momentum?

A mover with momentum has a negative partial autocorrelation at lag 2 (Morash and Brillinger).
`pacf` computes it for each *series*, which is one axis of one trial, and `describe_momentum` says
what it means. The checks of a fit use `stretch_pacf` on residuals.

Devices can fake that sign or hide it. So `pacf` also fits the corrected method's pilot model, which
allows for the device, and keeps its *inertia* in the result's attributes. That is the seconds for
which a velocity lasts: the mass plus the random force's memory.
"""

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
MOST = 0.5  # with momentum, more than this share of the series lie beyond the threshold
SOME = 0.15  # a share that is clearly more than chance, which gives 0.025 on each side
MEDIAN_ERROR = 1.25  # a median varies so many times as much as a mean: the root of pi / 2
PILOT_SAMPLES = 20_000  # of a larger study, a share of this size gives the inertia
# A camera that is open for a whole frame gives a mover without mass this value at lag 2.
BLURRED_LAG = -0.25
# An inertia is clear if it exceeds that of blur by so many standard errors, or by this factor.
CLEAR_ERRORS = 2.5
CLEAR_FACTOR = 2.5
RENAMED = {"pacf": "pacf_", "threshold": "threshold_", "lag": "lag_"}  # labels that would clash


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
    runs = even_runs(ds)  # the stretches of evenly spaced samples, end to end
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
    lags = whole("lags", lags, most=MAX_LAGS)
    lag = np.arange(1, lags + 1)
    n_trials = like.trial.size
    estimates = np.full((n_trials, like.space.size, lags), np.nan)
    firsts = np.searchsorted(trial, np.arange(n_trials + 1))  # each trial's first stretch
    estimate(np.ascontiguousarray(values, float), offsets, firsts, method == "burg", estimates)
    threshold = _wald_threshold(np.diff(offsets), trial, n_trials, lag)
    estimates = np.where(np.isnan(threshold)[:, None], np.nan, estimates)
    labels = {
        RENAMED.get(name, name): ("trial", column.to_numpy())
        for name, column in trial_labels(like).items()
    }
    return xr.Dataset(
        {
            "pacf": (("trial", "space", "lag"), estimates),
            "threshold": (("trial", "lag"), threshold),
        },
        {"trial": like.trial.values, "space": like.space.values, "lag": lag, **labels},
        {"method": method},
    )


def _wald_threshold(lengths: Ints, trial: Ints, n_trials: int, lag: Ints) -> Floats:
    """The (trial, lag) thresholds 1.96 / sqrt(n), given each stretch's length and trial.

    n is the length of the unbroken series that has as many pairs of samples at that lag. A trial
    that is too short for a lag has NaN there.
    """
    pairs = np.column_stack([np.bincount(trial, np.maximum(lengths - k, 0), n_trials) for k in lag])
    n = pairs + lag
    return np.where((pairs > 0) & (n[:, :1] >= MIN_SAMPLES), WALD / np.sqrt(n), np.nan)


def _inertia(ds: xr.Dataset) -> dict[str, float]:
    """The attributes for `describe_momentum`; none if the pilot model cannot be fitted.

    The inertia is 0 if camera blur could give as much. The numbers of trials and axes show later
    whether a result is still the whole one that this inertia belongs to.
    """
    runs = diagnose(subsample(ds, PILOT_SAMPLES)).runs
    if has_enough(runs):
        with suppress(Refusal):  # the movement has no random part
            # `thinned` is the seconds between the samples that the pilot kept to escape a device's
            # filter, or 0 if it kept all. `mass_error` is the standard error of the log mass.
            thinned, pilot = choose_step(runs, thin=True)
            margin = min(1 + CLEAR_ERRORS * pilot.mass_error, CLEAR_FACTOR)
            if thinned:  # what is left of a filter adds to the blur
                margin = CLEAR_FACTOR
            inertia = pilot.mass + pilot.memory
            # An open shutter gives a mover without mass an inertia of `BLURRED_INERTIA` steps.
            is_clear = inertia > margin * BLURRED_INERTIA * pilot.step
            return {
                "inertia": inertia if is_clear else 0.0,
                "inertia_trials": ds.trial.size,
                "inertia_axes": ds.space.size,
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
    negative = np.mean(ratio < -1)  # the shares of the series that are significant each way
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
        # The result is still that of the whole study, so the pilot model's verdict holds for it.
        has_momentum = result.attrs["inertia"]  # in seconds, and 0 unless it is clear
        if has_momentum and negative <= MOST:
            return (
                "The data show momentum, so the model needs its inertia term. That comes from a "
                "fit that allows for tracker noise, glitches, held samples and short trials. The "
                "plot does not allow for them, and here it cannot settle the question."
            )
    else:
        # By lag 2 alone, momentum needs a median that is clearly below what blur gives. Its absence
        # is left open by tracker noise, which makes the lag positive, and by Yule and Walker's
        # estimator, which is biased towards zero on series that wander as positions do.
        # `error` is the 95% margin of the median over the series.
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
