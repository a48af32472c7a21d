"""Intervals for a fit of hidden states, by the delete-a-group jackknife.

The units are dealt into groups. Each group is left out in turn, and EM goes on from the optimum,
so that the states keep their numbers. How far the estimates move shows how the units differ.

The priors pull a sharp change in the log odds towards a gradual one, whoever is left out. So these
fits have wider priors, and an interval reaches around both their mean and the fit's own estimate.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import xarray as xr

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
# Every group gets as many iterations, so that whatever the fit itself had left to gain is common to
# all. An estimate covers 96% of its way if the states hide four fifths of what is known about it.
ITERATIONS = 15
WIDER = 3.0  # which leaves a ninth of the priors' pull, and still keeps the log odds finite


@one_blas_thread
def jackknife(
    ds: xr.Dataset,
    study: GriddedStudy,
    parameters: MarkovParameters,
    plain: StateDynamics,
    lags: int,
    quantities: Callable[[Floats], dict[str, float]],
) -> pd.DataFrame:
    """A row for each state and term.

    The fit uses so many `lags`, and `quantities` names what follows from one state's plain
    coefficients.
    """

    def estimates(plain: StateDynamics, log_odds: Floats) -> dict[tuple[int, str], float]:
        found = {
            (state, term): value
            for state, beta in enumerate(plain.beta)
            for term, value in quantities(beta).items()
        }
        return found | _by_cue(log_odds, study.covariates.names)

    # To multiply the covariates is to widen the priors on what they add.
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
        replicates.append(estimates(moved_plain, moved.log_odds * WIDER))

    spread = pd.DataFrame(replicates)
    df = len(spread) - 1
    variance = spread.var(ddof=0, skipna=False) * df
    # Where a state is hardly seen, the priors alone hold its log odds still.
    of_priors = prior_variances(moved.log_odds, problem.covariates, found.switches) * WIDER**2
    for key, value in _by_cue(of_priors, study.covariates.names).items():
        variance[key] += value
    fitted = estimates(plain, parameters.log_odds)
    estimate = np.array([*fitted.values()])
    se = np.sqrt(variance.to_numpy(float))
    around_both = t_test([estimate, spread.mean().to_numpy(float)], se, df)
    table = pd.DataFrame([*fitted], columns=["state", "term"]).assign(
        estimate=estimate,
        se=se,
        ci_low=around_both.ci_low.min(axis=0),
        ci_high=around_both.ci_high.max(axis=0),
    )
    table.loc[table.term == "mass", "ci_low"] = table.ci_low.clip(0)
    return table.sort_values("state", kind="stable", ignore_index=True)


def _by_cue(log_odds: Floats, cues: list[str]) -> dict[tuple[int, str], float]:
    """(from, to, cue) values, keyed by the state that is left and a name for the rest."""
    return {
        (a, f"to {b}: {cue}"): value
        for a, b in permutations(range(len(log_odds)), 2)
        for cue, value in zip(cues, log_odds[a, b], strict=True)
    }


def _groups(ds: xr.Dataset, study: GriddedStudy) -> Ints:
    """Each row's group: of participants, or else of trials, or else a block of time."""
    trial = study.sampled_rows.trial
    if not np.ptp(trial):
        return np.arange(trial.size) * GROUPS // trial.size
    unit, _ = independent_units(study.survey.trials.iloc[np.unique(trial)])
    _, fold = held_out_folds(ds, unit, GROUPS, 0, study.covariates.by)
    return fold[trial]
