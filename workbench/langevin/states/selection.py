"""Choosing the number of states: by BIC, and by the likelihood of data held out of the fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, one_blas_thread, run_all
from workbench.langevin.fit.random_effects import unit_name
from workbench.langevin.held_out import held_out_folds
from workbench.langevin.model import Terms
from workbench.langevin.states.em import Problem
from workbench.langevin.states.fitting import MAX_RESTARTS, MAX_STATES, RESTARTS, prepare, whole
from workbench.langevin.states.search import search


@one_blas_thread
def compare_states(
    ds: xr.Dataset,
    potential: Terms = None,
    states: int | Sequence[int] = 3,
    seed: int | None = 0,
    *,
    hold_out: str | None = None,
    folds: int = 5,
    restarts: int = RESTARTS,
    executor: Executor | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row for each number of states, up to `states` or among them, with BIC and held-out scores.

    ``held_out`` is the log-likelihood per step of whole levels of the label `hold_out` (by default
    participants, or else trials) under a fit to the others. ``gain`` is its rise from the row
    above, and ``se`` the standard error of that between the levels. With ``folds=0``, or with a
    single trial, only BIC is given. `options` are those of `fit_states`.
    """
    listed = states if np.ndim(states) else range(1, whole("states", states, MAX_STATES) + 1)  # type: ignore[arg-type]
    counts = sorted({whole("states", count, MAX_STATES) for count in np.ravel(listed).tolist()})
    if not counts:
        raise ValueError("states must list at least one number of states.")
    restarts = whole("restarts", restarts, MAX_RESTARTS)
    study = prepare(ds, potential, executor=executor, **options)
    fits = [study.fit(k, restarts, seed, executor) for k in counts]
    columns = ("n_parameters", "log_likelihood", "bic")
    table = pd.DataFrame(
        {name: [getattr(fit, name) for fit in fits] for name in columns},
        pd.Index(counts, name="states"),
    )
    table["delta_bic"] = table.bic - table.bic.min()
    trials = study.survey.trials
    if not folds or (hold_out is None and (trials.rows > 0).sum() < 2):
        return table

    unit, fold = held_out_folds(ds, hold_out or unit_name(trials), folds, seed, study.cues.by)
    scored = np.unique(fold[trials.rows > 0])
    job = partial(_score_fold, problem=study.problem, fold=fold, restarts=restarts, seed=seed)
    scores = run_all(job, [(k, held) for k in counts for held in scored], executor, "Holding out")
    by_trial = np.reshape(list(scores), (len(counts), len(scored), -1)).sum(axis=1)
    by_unit = pd.DataFrame(by_trial.T, columns=table.index).groupby(unit).sum()
    steps = pd.Series(np.bincount(unit[study.problem.steps.trial], minlength=len(by_unit)))
    return table.join(_held_out(by_unit, steps))


def _score_fold(
    job: tuple[int, int], problem: Problem, fold: Ints, restarts: int, seed: int | None
) -> Floats:
    """Each trial's log-likelihood under a fit to the other folds; zero unless it is held out."""
    states, held = job
    seen, unseen = (problem.steps.of_trials(chosen) for chosen in (fold != held, fold == held))
    try:
        summit = search(replace(problem, steps=seen), states, restarts, seed, None)
    except ValueError as error:
        raise ValueError(f"With fold {held + 1} held out: {error}") from None
    found = replace(problem, steps=unseen).expect(summit.parameters)
    trial = unseen.trial[unseen.offsets[:-1]]
    return np.bincount(trial, found.log_likelihoods, len(fold)).astype(float)


def _held_out(totals: pd.DataFrame, steps: pd.Series) -> pd.DataFrame:
    """The scores per step, from each unit's (rows) log-likelihood under each model (columns)."""
    totals, steps = totals[steps > 0], steps[steps > 0]
    held_out = totals.sum() / steps.sum()
    scatter = totals.diff(axis=1) - np.outer(steps, held_out.diff())
    se = scatter.sem() / steps.mean()
    return pd.DataFrame({"held_out": held_out, "gain": held_out.diff(), "se": se})
