"""Whether to believe a Langevin fit: its residuals, other sampling rates, and simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, offsets_at
from workbench._support.parallel import Executor
from workbench.langevin.fit import (
    INTERVAL,
    RATE_TOLERANCE,
    LangevinFit,
    Rows,
    Whitener,
)
from workbench.langevin.pacf import stretch_pacf
from workbench.langevin.simulate import simulate
from workbench.trajectories.dataset import layout, sample_trials
from workbench.trajectories.measuring import default_radius, measures
from workbench.trajectories.resampling import resample
from workbench.trajectories.runs import even_runs
from workbench.trajectories.selection import take

THINNINGS = (1, 2, 4, 8)
FEWEST_STEPS = 8  # in a typical trial, for a lower rate to be worth fitting
SIMULATED_TRIALS = 300
SIMULATED_SAMPLES = 500_000
LONGEST_TWIN = 4000  # samples
OCCUPANCY_CELLS = {1: 30, 2: 10, 3: 5}


def innovations(fit: LangevinFit, ds: xr.Dataset) -> Iterator[tuple[Rows, Floats, Floats]]:
    """Blocks of rows, with the typical mover's whitened errors and their extra log variance."""
    _check_matches(fit, ds)
    whiten = Whitener(fit.regression.u, fit.survey.longest)
    beta, levels = fit.regression.beta[fit.physics.index], fit.design.trial_levels(ds)
    for rows in fit.design.blocks(ds):
        predicted = np.einsum("ndp,np->nd", rows.columns[:, :, :-1], beta[levels[rows.trial]])
        errors = whiten(replace(rows, columns=rows.columns[:, :, -1] - predicted))
        yield rows, errors, whiten.log_variances(rows.age)


def residual_pacf(fit: LangevinFit, ds: xr.Dataset, lags: int = 10) -> xr.Dataset:
    """The pACF of what the fit leaves unexplained, as `pacf` gives it for positions.

    If the model holds, about one value in twenty is beyond the threshold, at every lag.
    """
    blocks = [(rows.age, rows.trial, errors) for rows, errors, _ in innovations(fit, ds)]
    age, trial, errors = (np.concatenate(column) for column in zip(*blocks, strict=True))
    return stretch_pacf(errors, offsets_at(age == 0), trial[age == 0], like=ds, lags=lags)


def compare_rates(
    fit: LangevinFit,
    ds: xr.Dataset,
    rates: Sequence[float] | None = None,
    *,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """The mass and the feature strengths, refitted at lower rates; by default 1/2, 1/4 and 1/8.

    True Langevin motion gives the same estimates at any rate that resolves the terms. A rate that
    cannot be fitted has blank estimates, and the reason in ``note``. The index is ``term`` and
    ``rate``, and ``level`` is that of the fit's `by`.
    """
    if rates is None:
        steps = fit.survey.trials.steps.median()
        rates = [fit.rate / k for k in THINNINGS if k == 1 or steps / k >= FEWEST_STEPS]
    tables = []
    for rate in rates:
        try:
            own = fit
            if not np.isclose(rate, fit.rate):
                own = fit.refit(resample(ds, rate), executor=executor)
            table = _headline(own).assign(note="" if own.mass >= 0 else "no mass")
        except Refusal as refusal:
            table = _headline(fit).assign(**dict.fromkeys(INTERVAL, np.nan), note=str(refusal))
        tables.append(table.assign(rate=rate))
    return pd.concat(tables).sort_index(kind="stable").set_index(["term", "rate"])


def _headline(fit: LangevinFit) -> pd.DataFrame:
    """The mass and the feature strengths with friction 1, which do not depend on the rate."""
    table = fit.feature_strengths[["term", "level", *INTERVAL]]
    if fit.physics.frictionless:
        table = table.assign(**dict.fromkeys(INTERVAL, np.nan))
    if fit.momentum:
        mass = pd.DataFrame([["mass", "", fit.mass, *fit.mass_interval]], columns=table.columns)
        table = pd.concat([mass, table])
    return table.reset_index(drop=True)


def twins(fit: LangevinFit, ds: xr.Dataset, seed: int | None = 0) -> tuple[xr.Dataset, xr.Dataset]:
    """Real trials, and a simulated twin of each: same stimulus, level, start and duration.

    The twins have the fitted tracker noise. Of a large study a random share is taken, and of
    a very long trial its start.
    """
    _check_matches(fit, ds)
    rng = np.random.default_rng(seed)
    usable = np.flatnonzero(ds.trial.isin(fit.survey.trials.index[fit.survey.trials.rows > 0]))
    if not len(usable):
        raise ValueError(
            "None of these trials was fitted. Pass the dataset that the fit was made on."
        )
    longest = min(ds.time.values.max() * fit.rate + 1, LONGEST_TWIN)
    most = min(int(SIMULATED_SAMPLES / longest), SIMULATED_TRIALS)
    real = take(ds, np.sort(rng.permutation(usable)[:most]))
    early = real.time.values < LONGEST_TWIN / fit.rate
    real = real.isel(sample=early).assign(layout(np.bincount(sample_trials(real)[early])))
    ends = real.time.values[real.first_sample.values + real.n_samples.values - 1]
    starts = fit.model.starts.loc[real.trial.values]  # type: ignore[union-attr]
    duration = np.maximum(ends, 1 / fit.rate)
    made = simulate(fit, len(ends), duration, int(rng.integers(2**32)), start=starts)
    jitter = fit.tracker_noise * rng.standard_normal(made.position.shape)
    return real, made.assign(position=made.position + jitter)


def compare_simulated(
    fit: LangevinFit, ds: xr.Dataset, radius: float | None = None, seed: int | None = 0
) -> pd.DataFrame:
    """Real trials against their simulated `twins`: speed, occupancy, dwell and time to arrive.

    Each measure has its mean and quartiles over trials, and ``overlap``: 1 where the real and
    the simulated values are distributed alike, and 0 where they share nothing.
    """
    return compare_twins(*twins(fit, ds, seed), radius or default_radius(ds))


def compare_twins(real: xr.Dataset, made: xr.Dataset, radius: float) -> pd.DataFrame:
    """The table of `compare_simulated`, for twins that are at hand."""
    tables = {"real": measures(real, radius), "simulated": measures(made, radius)}
    near = [c for c in tables["real"] if str(c).startswith(("dwell_", "visits_", "arrival_"))]
    rows = {}
    for name in ["speed", "straightness", *near]:
        values = {side: t.reindex(columns=[name])[name].dropna() for side, t in tables.items()}
        rows[name] = {
            f"{side}{suffix}": statistic
            for side, own in values.items()
            for suffix, statistic in zip(
                ("", "_q25", "_q75"), (own.mean(), *own.quantile([0.25, 0.75])), strict=True
            )
        }
        if all(map(len, values.values())):
            with np.errstate(divide="ignore"):  # in its p value, with one trial a side
                distance = stats.ks_2samp(*values.values(), method="asymp").statistic
            rows[name]["overlap"] = 1 - distance
    rows["occupancy"] = {"overlap": _shared_occupancy(real, made)}
    return pd.DataFrame(rows).T.rename_axis("measure")


def _shared_occupancy(real: xr.Dataset, made: xr.Dataset) -> float:
    """The share of time that the two spend alike, on a coarse grid over the real positions."""
    seen, simulated = (even_runs(ds).position for ds in (real, made))
    counts, edges = np.histogramdd(seen, OCCUPANCY_CELLS[seen.shape[1]])
    theirs, _ = np.histogramdd(simulated, edges)
    return float(np.minimum(counts / len(seen), theirs / len(simulated)).sum())


def _check_matches(fit: LangevinFit, ds: xr.Dataset) -> None:
    head = even_runs(take(ds, np.array([ds.n_samples.values.argmax()])))
    rate = 1 / np.nanmean(head.steps())
    if ds.sizes["space"] != fit.design.dims or abs(rate / fit.rate - 1) > 2 * RATE_TOLERANCE:
        raise ValueError(
            f"The fit is of {fit.design.dims} axes at {fit.rate:.3g} Hz, and these data have "
            f"{ds.sizes['space']} at {rate:.3g} Hz. Pass the data as they were fitted."
        )
