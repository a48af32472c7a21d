"""A closer look at a fit: its residuals trial by trial, and its estimates at lower rates."""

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

THINNINGS = (1, 2, 4, 8)
FEWEST_STEPS = 8  # in a typical trial, for a lower rate to be worth fitting


def residuals_of(fit: LangevinFit, ds: xr.Dataset) -> Residuals:
    """The errors of each level's typical mover, on the samples that the fit would take."""
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    samples = fit.treatment.samples(ds)
    step = np.nanmean(samples.runs.steps()) if np.any(samples.runs.lengths > 1) else fit.step
    if ds.sizes["space"] != fit.model.dims or (
        fit.method == "paper" and abs(step / fit.step - 1) > 0.2
    ):
        raise Refusal(
            f"The fit is of {fit.model.dims} axes at {sampling_rate(fit.rate)}, and these data "
            f"have {ds.sizes['space']} at {sampling_rate(1 / step)}.",
            "Pass the data as they were fitted.",
        )
    values = [""] * ds.sizes["trial"] if fit.by is None else label(ds, fit.by)
    if np.any((levels := level_codes(fit.model.levels, values)) < 0):
        raise Refusal(f'The fit saw no trial with {fit.by} = "{values[np.argmin(levels)]}".')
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
    own = residuals_of(fit, ds)
    starts = own.age == 0
    return stretch_pacf(own.errors, offsets_at(starts), own.trial[starts], like=ds, lags=lags)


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
        steps = fit.trials.span.median() / fit.step
        rates = [1 / (k * fit.step) for k in THINNINGS if k == 1 or steps / k >= FEWEST_STEPS]
    tables = []
    for rate in rates:
        try:
            own, every = fit, fit.rate / positive("rate", rate, "samples a second")
            if rate * fit.step < 0.99:
                with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                    own = fit.refit(_thinned(fit, ds, every), executor=executor)
                if not own.converged:
                    raise Refusal("The fit did not converge at this rate.")
            table = _headline(own).assign(note="" if own.mass >= 0 else "no mass")
        except Refusal as refusal:
            table = _headline(fit).assign(**dict.fromkeys(INTERVAL, np.nan), note=str(refusal))
        tables.append(table.assign(rate=rate))
    return pd.concat(tables).sort_index(kind="stable").set_index(["term", "rate"])


def _thinned(fit: LangevinFit, ds: xr.Dataset, every: float) -> xr.Dataset:
    """About one in so many of the recorded samples. Interpolating new ones would smooth them."""
    if fit.method == "paper":
        return resample(ds, fit.rate / every)
    kept = np.zeros(ds.sizes["sample"], dtype=bool)
    kept[ds.first_sample.values] = True
    kept[replace(fit.treatment, least_step=(every - 0.5) / fit.rate).runs(ds)[0].source] = True
    samples = {name: values[kept] for name, values in sample_arrays(ds).items()}
    return with_samples(ds, samples, np.bincount(sample_trials(ds)[kept]))


def _headline(fit: LangevinFit) -> pd.DataFrame:
    """The mass and the feature strengths with friction 1, which do not depend on the rate."""
    table = fit.feature_strengths[["term", "level", *INTERVAL]]
    if fit.model.friction != 1:
        table = table.assign(**dict.fromkeys(INTERVAL, np.nan))
    if fit.momentum:
        mass = pd.DataFrame([["mass", "", fit.mass, *fit.mass_interval]], columns=table.columns)
        table = pd.concat([mass, table])
    return table.reset_index(drop=True)
