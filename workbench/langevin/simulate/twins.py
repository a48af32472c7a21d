"""Simulated twins of real trials, which start and stop as those did."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate.integrate import Goal
from workbench.langevin.simulate.simulation import model_of, simulate_paths
from workbench.langevin.terms import Place
from workbench.trajectories.dataset import validate
from workbench.trajectories.features import trial_stimuli
from workbench.trajectories.runs import unbroken_runs

LINGER = 0.3  # trials that end on arrival typically go on for less than this share of their time


def simulate_twins(
    fit: LangevinFit | LangevinModel,
    real: xr.Dataset,
    seed: int | np.random.Generator | None = 0,
    *,
    copies: int = 1,
    **options: Any,
) -> xr.Dataset:
    """A simulated path for each real trial, with its stimulus, level and start.

    A twin lasts as long as its trial. But where most trials ended on reaching a kind of feature,
    twins end on reaching it too, as soon after as those did, or else with the longest trial.

    Args:
        fit: a Langevin fit, or its model.
        real: some or all of the fitted trials.
        options: ``walls``, ``until``, ``participants``, ``scheme`` and ``substeps``, as for
            `simulate`. With ``until=None`` every twin lasts as long as its trial.

    Returns:
        The twins, in the trials' order and without tracker noise.

    Example:
        >>> twins = wb.simulate_twins(fit, study, seed=1)
    """
    model, ends = model_of(fit), validate(real)[1:] - 1
    if model.starts is None or not real.get_index("trial").isin(model.starts.index).all():
        raise Refusal("Only fitted trials have twins.", "Choose among fit.model.starts.index.")
    seconds = np.maximum(real.time.values[ends], 1 / model.rate)
    if "until" not in options and (found := _ending(model, real)):
        options["until"], arrived = found
        seconds = np.where(arrived, seconds.max(), seconds)
    paths = model.starts.loc[real.trial.values].assign(duration=seconds)
    paths = pd.concat([paths] * copies)
    return simulate_paths(model, paths, np.random.default_rng(seed), **options)


def _ending(model: LangevinModel, real: xr.Dataset) -> tuple[Goal, Bools] | None:
    """The goal at which most trials end soon after they first reach it, and which trials do."""
    runs, layouts = unbroken_runs(real), model.layouts
    trial, bounds = runs.sample_trials(), runs.trial_offsets(real.sizes["trial"])
    place = Place(runs.position, layouts, runs.time, layouts.codes(trial_stimuli(real))[trial])
    last = bounds[1:][np.diff(bounds) > 0] - 1
    for kind in model.kinds:
        final = place.take(last).distance(kind)
        there = last[near := final <= 1.5 * model.arrival_radius(kind)]
        if len(there) <= np.isfinite(final).sum() / 2:
            continue
        radius = float(np.quantile(final[near], 0.95, method="higher")) * (1 + 1e-9)
        first = np.full(real.sizes["trial"], np.inf)
        reached = place.within(kind, radius)
        np.minimum.at(first, trial[reached], runs.time[reached])
        stay = np.maximum(runs.time[there] - first[trial[there]], 0.0)
        if np.median(stay) < LINGER * np.median(runs.time[there]):
            arrived = np.isin(np.arange(len(first)), trial[there])
            return Goal(kind, radius, round(np.median(stay) * model.rate)), arrived
    return None
