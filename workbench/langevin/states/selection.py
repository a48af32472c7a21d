"""Choosing the number of states: by BIC, and by the likelihood of data held out of the fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, whole
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, one_blas_thread, run_all
from workbench.langevin.held_out import held_out_folds, per_step
from workbench.langevin.model import Terms
from workbench.langevin.states.em import Problem
from workbench.langevin.states.fit import MAX_RESTARTS, MAX_STATES, RESTARTS, prepare
from workbench.langevin.states.restarts import search
from workbench.trajectories.dataset import texts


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

    Args:
        hold_out: the label whose levels are left out whole: participants, or else trials.
        folds: with 0, or with a single trial, only BIC is given.
        **options: those of `fit_states`.

    Returns:
        ``held_out`` is the log-likelihood per step under a fit to the other folds, ``gain`` its
        rise from the row above, and ``se`` the standard error of that between the levels.

    Example:
        >>> wb.compare_states(study, wb.Well("target", radius=0.5), states=2, folds=3)
    """
    counts = sorted({whole("states", k, most=MAX_STATES) for k in np.ravel(states).tolist()})
    counts = counts if np.ndim(states) else list(range(1, counts[0] + 1))
    if not counts:
        raise ValueError("states must list at least one number of states.")
    restarts = whole("restarts", restarts, most=MAX_RESTARTS)
    study = prepare(ds, potential, executor=executor, **options)
    columns = ["n_parameters", "log_likelihood", "bic"]
    scores = [attrgetter(*columns)(study.fit(k, restarts, seed, executor)) for k in counts]
    table = pd.DataFrame(scores, pd.Index(counts, name="states"), columns)
    table["delta_bic"] = table.bic - table.bic.min()
    steps = np.bincount(study.problem.rows.trial, minlength=ds.sizes["trial"])
    if not folds or (hold_out is None and np.count_nonzero(steps) < 2):
        return table

    several = "participant" in ds and len(set(texts(ds.participant.values)[steps > 0])) > 1
    hold_out = hold_out or ("participant" if several else "trial")
    unit, fold = held_out_folds(ds, hold_out, folds, seed, study.covariates.by)
    jobs = [(k, held) for k in counts for held in np.unique(fold[steps > 0])]
    job = partial(_score_fold, problem=study.problem, fold=fold, restarts=restarts, seed=seed)
    by_fold = list(run_all(job, jobs, executor, "Holding out"))
    totals = np.reshape(by_fold, (len(counts), -1, len(fold))).sum(axis=1)
    gain, se = per_step(np.diff(totals, axis=0, prepend=np.nan), steps, unit)
    return table.assign(held_out=totals.sum(axis=1) / steps.sum(), gain=gain, se=se)


def _score_fold(
    job: tuple[int, int], problem: Problem, fold: Ints, restarts: int, seed: int | None
) -> Floats:
    """Each trial's log-likelihood under a fit to the other folds; zero unless it is held out."""
    states, held = job
    seen, unseen = (problem.rows.of_trials(chosen) for chosen in (fold != held, fold == held))
    try:
        optimum = search(replace(problem, rows=seen), states, restarts, seed, None)
    except Refusal as refusal:
        raise Refusal(f"With fold {held + 1} held out: {refusal.reason}", refusal.advice) from None
    found = replace(problem, rows=unseen).expect(optimum.parameters)
    trial = unseen.trial[unseen.offsets[:-1]]
    return np.bincount(trial, found.log_likelihoods, len(fold)).astype(float)
