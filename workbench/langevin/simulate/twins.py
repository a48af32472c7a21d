"""Simulated twins of real trials, which start and stop as those did.

A *twin* is a simulated path with one real trial's stimulus, level, start and first velocity. The
checks of a fit compare the two, so whatever began and ended the real trials is copied too.

`Runs` are the real samples in unbroken stretches, end to end. `trial`, `lengths` and `offsets` (the
first sample) describe each stretch, and `steps()` gives each sample's seconds since the one before.
A `Place` sets samples among their trials' features, and gives the `distance` to a kind's nearest.

Of the model, `starts` has a row for each fitted trial, `rate` is the samples in a second, and
`kinds` lists the kinds of feature. `arrival_radius` is the size of a kind's narrowest term. Its
`parameters` have a row for each level: the `mass`, the random force's (axis, axis) covariance
`noise`, and the SD of the `tracker_noise` on each axis.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, whole
from workbench._support.arrays import Floats
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate.integrate import Goal
from workbench.langevin.simulate.simulation import model_of, simulate_paths, with_verdict
from workbench.langevin.terms import Place
from workbench.trajectories.features import trial_stimuli
from workbench.trajectories.runs import Runs, recorded_runs

NEAR_GOAL = 1.5  # radii within which a trial ends at a feature: a tracker follows the body's centre
LINGER = 0.3  # trials that end on arrival typically go on for less than this share of their time
COVERED = 0.95  # the goal's radius is that within which this share of those trials end


def simulate_twins(
    fit: LangevinFit | LangevinModel,
    real: xr.Dataset,
    seed: int | np.random.Generator | None = 0,
    *,
    copies: int = 1,
    **options: Any,
) -> xr.Dataset:
    """A simulated path for each real trial, with its stimulus, level, start and first velocity.

    A twin lasts as long as its trial. But where most trials ended on reaching a kind of feature,
    twins end on reaching it too, as soon after as those did, or else with the longest trial.

    Args:
        fit: a Langevin fit, or its model.
        real: some or all of the fitted trials.
        copies: how many twins each trial gets.
        options: ``walls``, ``until``, ``participants``, ``scheme`` and ``substeps``, as for
            `simulate`. With ``until=None`` every twin lasts as long as its trial.

    Returns:
        The twins, in the trials' order, copy after copy, and without tracker noise.

    Example:
        >>> twins = wb.simulate_twins(fit, study, seed=1)
    """
    model = model_of(fit)
    runs = recorded_runs(real)
    if model.starts is None or not real.get_index("trial").isin(model.starts.index).all():
        raise Refusal("Only fitted trials have twins.", "Choose among fit.model.starts.index.")
    plan = model.starts.loc[real.trial.values]  # each trial's stimulus, level and start
    # The trials' samples lie end to end. A twin lasts to its trial's last, and at least one step.
    seconds = real.time.values[real.n_samples.values.cumsum() - 1].clip(min=1 / model.rate)
    if "until" not in options and (ending := _ending(model, real, runs)):
        # A trial that ended at the goal does not tell how long it could have gone on. Its twin may
        # need longer to get there, and so is allowed the time of the longest trial.
        options["until"], ended_at_goal = ending
        seconds[ended_at_goal] = seconds.max()
    rows = np.tile(np.arange(seconds.size), whole("copies", copies))
    paths = simulate_paths(
        model,
        plan.assign(duration=seconds).iloc[rows],
        np.random.default_rng(seed),
        velocity=_first_velocities(model, runs, seconds.size)[rows],
        **options,
    )
    # If the fit's checks leave a doubt, it goes into ``attrs["verdict"]``. A failed fit also warns.
    return with_verdict(paths, fit)


def _first_velocities(model: LangevinModel, runs: Runs, trials: int) -> Floats:
    """Each trial's expected velocity, given its first step and the tracker's noise.

    A short track is over before a twin that starts at rest could get up to its speed.
    Over a short step the true move has the variance noise step² / (2 mass), and the tracker adds
    twice its own variance. The recorded move is shrunk by the first over their sum. The result is
    (trial, axis), and zero for a trial without a step.
    """
    runs = runs.only(runs.lengths > 1)
    # The trials that have a step, the first unbroken stretch of each, and its first two samples.
    moved, stretch = np.unique(runs.trial, return_index=True)
    first = runs.offsets[stretch]
    second = first + 1
    step = runs.steps()[second, None]
    typical = model.parameters
    signal = typical.noise.diagonal(axis1=1, axis2=2).mean(axis=0) * step**2
    error = 4 * typical.mass.mean() * typical.tracker_noise.mean(axis=0) ** 2
    gain = 1 - error / (signal + error + 1e-300)  # both variances are here times twice the mass
    velocity = np.zeros((trials, model.dims))
    velocity[moved] = gain * (runs.position[second] - runs.position[first]) / step
    return velocity


def _ending(model: LangevinModel, real: xr.Dataset, runs: Runs) -> tuple[Goal, pd.Index] | None:
    """The goal at which most trials end soon after they first reach it, and which trials do.

    A kind of feature is the goal if over half of the trials that have it end near it, and if the
    median time from first reaching it to the end is under `LINGER` of their median duration. The
    first such kind is taken. None if there is none.

    A `Goal` has the kind, the radius that counts as reaching it, and the number of samples for
    which a path then goes on. The trials are given by their positions in `real`.
    """
    trial = runs.sample_trials()
    stimuli = model.layouts.codes(trial_stimuli(real))[trial]
    place = Place(runs.position, model.layouts, runs.time, stimuli)
    for kind in model.kinds:
        samples = pd.DataFrame({"time": runs.time, "distance": place.distance(kind)}, trial)
        last = samples.groupby(level=0).last()
        there = last[last.distance <= NEAR_GOAL * model.arrival_radius(kind)]
        if len(there) <= np.isfinite(last.distance).sum() / 2:  # inf: the trial lacks the kind
            continue
        # The radius is one trial's own distance, so it is widened against rounding.
        radius = there.distance.quantile(COVERED, interpolation="higher") * (1 + 1e-9)
        first = samples.time[samples.distance <= radius].groupby(level=0).first()
        stay = (there.time - first).median()
        if stay < LINGER * there.time.median():
            return Goal(kind, radius, round(stay * model.rate)), there.index
    return None
