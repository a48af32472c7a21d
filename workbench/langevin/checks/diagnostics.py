"""A closer look at a fit: its residuals trial by trial, and its estimates at lower rates.

`residual_pacf` and `compare_rates` are public, and are also the ``numbers`` of two checks of
`check_fit`. They decide nothing about the verdict. The pACF is the partial autocorrelation.

A fit's ``_treatment`` is its rule for which samples to take: how they were cleaned and thinned. Its
``rate`` is the recording's, and its ``step`` the seconds between the samples that it took. A
*level* is a value of the fit's label `by`, and its *typical mover* has no random effects.

The treatment's `samples` and `runs` apply that rule to a dataset, and its `least_step` is the least
time between the samples that it keeps. `fit._trials.span` has each trial's fitted seconds.
`Residuals` has the standardised (step, axis) `errors` of prediction and, for each step, its `trial`
and its `age`: how many steps precede it in its unbroken stretch.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, instance, positive
from workbench._support.arrays import offsets_at
from workbench._support.parallel import Executor
from workbench._support.wording import sampling_rate
from workbench.langevin.fit import INTERVAL, LangevinFit, Residuals, level_codes, typical_residuals
from workbench.langevin.pacf import stretch_pacf
from workbench.trajectories.dataset import label, sample_arrays, sample_trials, with_samples
from workbench.trajectories.resampling import resample

THINNINGS = (1, 2, 4, 8)  # by default the rate is divided by each of these
FEWEST_STEPS = 8  # in a typical trial, for a lower rate to be worth fitting
OTHER_RATE = 0.2  # a mean step that is off by this share is no mere jitter
SAME_RATE = 0.99  # a rate over this share of the fitted one is that one, but for rounding
BLANK = dict.fromkeys(INTERVAL, np.nan)  # an estimate and its interval, all missing
AS_FITTED = "Pass the data as they were fitted."


def residuals_of(fit: LangevinFit, ds: xr.Dataset) -> Residuals:
    """The errors of each level's typical mover, on the samples that the fit would take."""
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    samples = fit._treatment.samples(ds)
    if ds.space.size != fit.model.dims:
        raise Refusal(f"The fit is of {fit.model.dims} axes.", AS_FITTED)
    # The paper's regression holds for one time step alone.
    if fit.method == "paper" and abs(np.nanmean(samples.runs.steps()) / fit.step - 1) > OTHER_RATE:
        raise Refusal(f"The fit holds only at {sampling_rate(fit.rate)}.", AS_FITTED)
    values = label(ds, fit.by) if fit.by else np.full(ds.trial.size, "")
    levels = level_codes(fit.model.levels, values)
    if levels.min() < 0:
        raise Refusal(f'The fit saw no trial with {fit.by} = "{values[levels.argmin()]}".')
    return typical_residuals(fit, samples, levels)


def residual_pacf(fit: LangevinFit, ds: xr.Dataset, lags: int = 10) -> xr.Dataset:
    """The pACF of what the fit leaves unexplained, as `pacf` gives it for positions.

    If the model holds, about one value in twenty is beyond the threshold, at every lag.

    Args:
        ds: the data that were fitted, or others like them.
        lags: the last lag.

    Example:
        >>> wb.residual_pacf(fit, study).pacf.median("trial")
    """
    found = residuals_of(fit, ds)
    starts = found.age == 0  # the first step of each unbroken stretch; no lag reaches across those
    return stretch_pacf(found.errors, offsets_at(starts), found.trial[starts], like=ds, lags=lags)


def compare_rates(
    fit: LangevinFit,
    ds: xr.Dataset,
    rates: Sequence[float] | None = None,
    *,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """The mass and the feature strengths, refitted at lower rates.

    True Langevin motion gives the same estimates at any rate that resolves the terms.

    Args:
        ds: the data that were fitted.
        rates: in samples a second; by default the fit's own, and 1/2, 1/4 and 1/8 of it.

    Returns:
        A row for each ``term`` and ``rate``, and ``level`` of the fit's `by`. A rate that cannot be
        fitted has blank estimates, and the reason in ``note``.

    Example:
        >>> wb.compare_rates(fit, study, [12, 6])
    """
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    if rates is None:
        steps = fit._trials.span.median() / fit.step  # in the median trial
        rates = [1 / (k * fit.step) for k in THINNINGS if k == 1 or steps / k >= FEWEST_STEPS]
    tables = []
    for rate in rates:
        try:
            lower = _at_rate(fit, ds, positive("rate", rate, "samples a second"), executor)
            table = _headline(lower).assign(note="no mass" if np.isnan(lower.mass) else "")
        except Refusal as refusal:
            table = _headline(fit).assign(note=str(refusal), **BLANK)
        tables.append(table.assign(rate=rate))
    return pd.concat(tables).sort_index(kind="stable").set_index(["term", "rate"])


def _at_rate(
    fit: LangevinFit, ds: xr.Dataset, rate: float, executor: Executor | None
) -> LangevinFit:
    """The same model fitted to some of the recorded samples. Interpolating would smooth them."""
    if rate * fit.step > SAME_RATE:
        return fit
    if fit.method == "paper":  # which needs even steps
        sparse = resample(ds, rate)
    else:
        # Half a recorded step is allowed for the clock's jitter. Every trial keeps a sample.
        treatment = replace(fit._treatment, least_step=1 / rate - 0.5 / fit.rate)
        # `source` has the dataset's index of each sample that the thinning keeps.
        kept = np.union1d(ds.first_sample, treatment.runs(ds).runs.source)
        samples = {name: values[kept] for name, values in sample_arrays(ds).items()}
        sparse = with_samples(ds, samples, np.bincount(sample_trials(ds)[kept]))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        lower = fit.refit(sparse, executor=executor)
    if not lower.converged:
        raise Refusal("The fit did not converge at this rate.")
    return lower


def _headline(fit: LangevinFit) -> pd.DataFrame:
    """A table of the mass and the feature strengths, with their intervals.

    Strengths are comparable between rates only on the scale where the friction is 1. A fit by the
    paper's method may find no friction, and its strengths are then left blank.
    """
    columns = ["term", "level", *INTERVAL]
    strengths = fit.feature_strengths[columns]
    if fit.model.friction != 1:
        strengths = strengths.assign(**BLANK)
    mass = [("mass", "", fit.mass, *fit.mass_interval)] if fit.momentum else []
    return pd.DataFrame([*mass, *strengths.itertuples(index=False)], columns=columns)
