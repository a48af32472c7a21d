"""Intervals for a fit of hidden states, by the delete-a-group jackknife. `model` calls it.

The independent units (participants, or else trials) are dealt into groups. Each group is left out
in turn, and EM goes on from the fit's optimum, so that the states keep their numbers. Each such fit
is a *replicate*. How far the replicates' estimates move shows how the units differ.

The priors pull a sharp change in the log odds of switching towards a gradual one, whoever is left
out. So the replicates have wider priors, and an interval reaches around both their mean and the
fit's own estimate.

A *plain* regression is a state's regression on the last step alone, from which its mass and
strengths follow; see `plain`. A *row* of the study is a step or a pause. `log_odds` is (from, to,
covariate): the coefficients of the log odds of switching, which have normal priors about zero.

The `GriddedStudy` has the fit's `problem`: its rows, and the (pattern, covariate) matrix
`covariates`, with a row for each distinct set of their values. A problem's `expect` and `maximise`
are the two steps of EM, and `using_lags` keeps only so many earlier steps in its regressions.
`study.sampled_rows` are the same rows in the form that `plain_dynamics` needs, from which further
earlier steps can be made. `study.spacings` are times between recorded samples, with which it allows
for interpolation. ``rows.only(kept)`` selects some rows.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import one_blas_thread
from workbench.langevin.held_out import held_out_folds
from workbench.langevin.states.dynamics import StateDynamics
from workbench.langevin.states.em import MarkovParameters
from workbench.langevin.states.plain import plain_dynamics
from workbench.langevin.states.study import GriddedStudy
from workbench.langevin.states.switching import prior_variances
from workbench.stats import independent_units, t_test

GROUPS = 10  # with 9 degrees of freedom an interval is only 15% wider than with very many
# Every replicate gets as many iterations, so that whatever the fit had left to gain is common to
# all. EM closes a gap by the share of the information that the states do not hide, so even if they
# hide four fifths, an estimate covers 1 - 0.8^15 = 96% of its way.
ITERATIONS = 15
WIDER = 3.0  # times the priors' SD: it leaves a ninth of their pull, and the log odds finite


@one_blas_thread
def jackknife(
    ds: xr.Dataset,
    study: GriddedStudy,
    parameters: MarkovParameters,
    plain: StateDynamics,
    lags: int,
    quantities: Callable[[StateDynamics], pd.DataFrame],
) -> pd.DataFrame:
    """A row for each state and term, with its estimate, standard error and 95% interval.

    `parameters` and `plain` are the fit's, and it regresses on `lags` earlier steps. `quantities`
    makes a (state, term) table of what follows from plain regressions, such as the masses.
    """
    # The priors' SDs are fixed. With covariates WIDER times as large, the same model has
    # coefficients WIDER times as small, so on the original scale their priors are WIDER times as
    # wide. The coefficients are multiplied back afterwards.
    problem = replace(study.problem.using_lags(lags), covariates=study.problem.covariates * WIDER)
    start = replace(parameters, log_odds=parameters.log_odds / WIDER)
    group = _groups(ds, study)
    replicates = []
    for left_out in np.unique(group):
        kept = group != left_out
        others = replace(problem, rows=problem.rows.only(kept))
        moved = start
        for _ in range(ITERATIONS):
            found = others.expect(moved)
            moved = others.maximise(moved, found)
        rows = study.sampled_rows.only(kept)
        moved_plain = plain_dynamics(moved.dynamics, rows, found.probabilities, study.spacings)
        replicates.append(_in_order(quantities(moved_plain), moved.log_odds * WIDER))

    # Where a state is hardly seen, the priors alone hold its log odds still, and the replicates
    # agree for want of data. So the mean squared bias that the priors may cause is added to the
    # variance. It is taken from the last replicate, and is zero for all but the log odds.
    unknown = prior_variances(moved.log_odds, problem.covariates, found.switches) * WIDER**2
    fitted = quantities(plain)
    estimate = _in_order(fitted, parameters.log_odds)
    df = len(replicates) - 1
    # For g replicates this is (g - 1) / g times the sum of their squared deviations.
    jackknife_variance = np.var(replicates, axis=0) * df
    se = np.sqrt(jackknife_variance + _in_order(np.zeros(fitted.shape), unknown))
    # Two Student intervals for each term: one about the estimate, and one about the replicates'
    # mean.
    around_both = t_test([estimate, np.mean(replicates, axis=0)], se, df)
    table = _terms(fitted, study.covariates.names).assign(
        estimate=estimate,
        se=se,
        ci_low=around_both.ci_low.min(axis=0),
        ci_high=around_both.ci_high.max(axis=0),
    )
    table.loc[table.term == "mass", "ci_low"] = table.ci_low.clip(0)
    return table


def _in_order(quantities: ArrayLike, log_odds: Floats) -> Floats:
    """(state, term) quantities and (from, to, covariate) log odds, in the order of `_terms`."""
    states = len(log_odds)
    of_leaving = log_odds[~np.eye(states, dtype=bool)].reshape(states, -1)
    return np.hstack([quantities, of_leaving]).ravel()


def _terms(quantities: pd.DataFrame, covariates: list[str]) -> pd.DataFrame:
    """The table's "state" and "term": each state's quantities, then the log odds of leaving it."""
    rows: list[tuple] = []
    for state in quantities.index:
        exits = [f"to {b}: {name}" for b, name in product(quantities.index.drop(state), covariates)]
        rows += product([state], [*quantities, *exits])
    return pd.DataFrame(rows, columns=["state", "term"])


def _groups(ds: xr.Dataset, study: GriddedStudy) -> Ints:
    """The group of each sampled row: by participant, or else by trial, or else by time."""
    trial = study.sampled_rows.trial
    if not np.ptp(trial):  # a single trial is cut into consecutive parts of equal length
        return np.arange(trial.size) * GROUPS // trial.size
    # `unit` is "participant" or "trial". Cross-validation's folds serve as the groups, since they
    # keep each unit whole and share out the levels of `by` evenly.
    unit, _ = independent_units(study.survey.trials.iloc[np.unique(trial)])
    _, fold = held_out_folds(ds, unit, folds=GROUPS, seed=0, by=study.covariates.by)
    return fold[trial]
