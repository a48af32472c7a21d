"""`fit_states` and `compare_states`: fitting hidden states, and choosing their number.

Both check their arguments and make a `GriddedStudy` with `prepare`, and run `search` on it. The
study puts the samples on a grid of even times, and a *step* is the move from one grid point to the
next. `search` runs EM from several starts, and returns the best `MarkovOptimum`. To *decode* is to
find each step's state under the fitted model. docs/states.md describes the method.

A *row* is one observation of the model: a step that moves, or a whole pause (a run of zero steps).
For each row, `StepRows` says whether it is `moving`, its `span` in steps, its `trial`, its
`pattern` (see below), and whether it `begins` an unbroken stretch.

The model is a hidden Markov model. Each state regresses the step on the potential's forces and on
earlier steps. The log odds of switching are linear in some *covariates*, such as the distance to a
target, and a *pattern* is one distinct set of their values.

The regression's values are an (axis, column, row) array, which may not fit in memory. So a study
has three sets of rows, and a recipe for that array:

    rows           every row; the values are made a block at a time, when they are needed
    sampled_rows   as many of those as fit in memory: usually all, or else a random sample
    problem.rows   the sampled rows with their values in memory; the parameters are fitted to these
    columns        the recipe for every row's values: the grid's `samples`, the potential's `terms`,
                   the seconds `dt` in a step, and the grid point `now` at which each row starts

A `MarkovProblem` is some rows with the (pattern, covariate) matrix `covariates`. The study's
`problem` is that of the sampled rows, and its `whole` that of every row. A problem's `likeliest` is
the Viterbi path. Its `expect` is the forward-backward algorithm, which gives the (state, row)
`probabilities`, the expected (pattern, from, to) numbers of `switches`, and each row's
log-likelihood given the rows before it.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, positive, whole
from workbench._support.arrays import Floats, Ints, ranges
from workbench._support.parallel import Executor, one_blas_thread, run_all
from workbench.langevin.fit import check_terms, fit_langevin, levels_of
from workbench.langevin.held_out import held_out_folds, per_step
from workbench.langevin.model import Terms
from workbench.langevin.states.dynamics import StateDynamics
from workbench.langevin.states.em import MarkovOptimum, MarkovProblem, bic
from workbench.langevin.states.model import Decoding
from workbench.langevin.states.plain import plain_dynamics
from workbench.langevin.states.result import NOT_CONVERGED, StateFit
from workbench.langevin.states.rows import StepRows
from workbench.langevin.states.search import search
from workbench.langevin.states.study import GriddedStudy, survey_of
from workbench.langevin.states.switching import Covariates
from workbench.langevin.terms import FeatureTerm, Potential, Scene
from workbench.stats import independent_units
from workbench.trajectories.approach import default_radius, known_kind
from workbench.trajectories.dataset import validate
from workbench.trajectories.subsampling import subsample

Near = str | Sequence[str] | Mapping[str, float] | None

MAX_STATES = 8
MAX_RESTARTS = 1000
RESTARTS = 9  # three for each of the clues that `search` starts from
MOST_SAMPLES = 1_000_000  # from which an unknown radius or width is estimated


@one_blas_thread
def fit_states(
    ds: xr.Dataset,
    potential: Terms = None,
    states: int = 2,
    seed: int | None = 0,
    *,
    near: Near = None,
    time: bool = False,
    visited: bool = False,
    by: str | None = None,
    momentum: bool = True,
    rate: float | None = None,
    restarts: int = RESTARTS,
    executor: Executor | None = None,
) -> StateFit:
    """Find hidden states, each with its own momentum, noise and strengths of the potential's terms.

    Args:
        near: the kinds of feature whose distance affects switching, by default those that the
            potential names. A mapping gives each its radius, and ``[]`` leaves distance out.
        time: let switching depend on the time in the trial.
        visited: let it depend on whether the nearest feature of each kind was visited before.
        by: let it differ between the levels of this trial label, and compare them.
        rate: steps a second; by default as many as the clock, tracker noise and filters allow.
        restarts: how many seeded starting points to try.

    Returns:
        The fit, with its states numbered from 0, slowest first.

    Example:
        >>> fit = wb.fit_states(study, wb.Well("target", radius=0.5), states=2)
        >>> fit.dynamics
    """
    states = whole("states", states, most=MAX_STATES)
    restarts = whole("restarts", restarts, most=MAX_RESTARTS)
    study = prepare(ds, potential, near, time, visited, by, momentum, rate, executor)
    # The fit's findings say whether BIC prefers these states to a single one, so that model is
    # scored too. With one state there is nothing to guess, and one start is enough.
    one_state_bic = None
    if states > 1:
        one_state_bic = _scores(study, states=1, restarts=1, seed=seed, executor=executor)["bic"]
    optimum = search(study.problem, states, restarts, seed, executor)
    fit = _decoded(ds, study, optimum, one_state_bic)
    if not fit.converged:
        warnings.warn(NOT_CONVERGED, RuntimeWarning, stacklevel=2)
    return fit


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
    if not counts:
        raise ValueError("states must list at least one number of states.")
    if not np.ndim(states):  # a single number means every number up to it
        counts = [*range(1, *counts), *counts]
    restarts = whole("restarts", restarts, most=MAX_RESTARTS)
    study = prepare(ds, potential, executor=executor, **options)
    scores = [_scores(study, k, restarts, seed, executor) for k in counts]
    table = pd.DataFrame(scores, pd.Index(counts, name="states"))
    table["delta_bic"] = table.bic - table.bic.min()

    # Cross-validation: each trial's log-likelihood under a fit to the folds that it is not in.
    steps = np.bincount(study.sampled_rows.trial, minlength=ds.trial.size)  # each trial's rows
    used = np.flatnonzero(steps)
    if not folds or (not hold_out and used.size < 2):
        return table
    usual, _ = independent_units(study.survey.trials.iloc[used])  # "participant" or "trial"
    # For each trial: the number of its level of the held-out label, and its fold.
    unit, fold = held_out_folds(ds, hold_out or usual, folds, seed, study.covariates.by)
    jobs = list(product(counts, np.unique(fold[used])))
    job = partial(_score_fold, problem=study.problem, fold=fold, restarts=restarts, seed=seed)
    by_fold = list(run_all(job, jobs, executor, "Holding out"))
    totals = np.reshape(by_fold, (len(counts), -1, fold.size)).sum(axis=1)  # (states, trial)
    # The first number of states has no row above it, so its gain is NaN.
    gain, se = per_step(np.diff(totals, axis=0, prepend=np.nan), steps, unit)
    return table.assign(held_out=totals.sum(axis=1) / steps.sum(), gain=gain, se=se)


def prepare(
    ds: xr.Dataset,
    potential: Terms,
    near: Near = None,
    time: bool = False,
    visited: bool = False,
    by: str | None = None,
    momentum: bool = True,
    rate: float | None = None,
    executor: Executor | None = None,
) -> GriddedStudy:
    """Check the arguments of `fit_states` against the data, and make the rows to be fitted."""
    # The trials' samples lie end to end. `validate` checks the dataset and returns their offsets,
    # such as [0, 50, 80] for trials of 50 and 30 samples. Their last samples are then 49 and 79,
    # and the time of a trial's last sample is its duration.
    durations = ds.time.values[validate(ds)[1:] - 1]
    if rate is not None:
        positive("rate", rate, "samples a second")
    terms = _sized_terms(ds, Potential.of(potential), momentum, executor)
    radii = _radii(near, terms, ds)
    if visited and not radii:
        raise ValueError('visited=True needs a kind of feature to visit, such as near="target".')
    # `survey.trials` has each trial's `level` of `by`, and its number of `rows` that can be fitted.
    # The survey also has the positions' `low` and `high` corners, their `centre`, and an even
    # sample of them, `visited`.
    survey = survey_of(ds, terms, by)
    # `check_terms` refuses a term whose feature is missing or was never come near. The levels share
    # their strengths here, so all trials are checked as one level.
    pooled = replace(survey, trials=survey.trials.assign(level=""))
    check_terms(terms, None, momentum, pooled)
    used = survey.trials.rows > 0
    # Switching sees a time t as t / (t + midtime). That rises from 0, is 1/2 in the middle of the
    # median trial, and stays under 1 however long a trial lasts.
    midtime = np.median(durations[used]).item() / 2 if time else None
    covariates = Covariates(radii, bool(visited), midtime, by, levels_of(survey.trials[used], by))
    low, high, centre = map(tuple, np.array([survey.low, survey.high, survey.centre]).tolist())
    # Terms such as a polynomial or a spline take their origin and range from the data.
    terms = terms.adapted(Scene(low, high, centre, momentum=momentum, visited=survey.visited))
    return GriddedStudy.of(ds, survey, terms, bool(momentum), covariates, rate)


def _sized_terms(
    ds: xr.Dataset, terms: Potential, momentum: bool, executor: Executor | None
) -> Potential:
    """The terms with any unknown size estimated, or a refusal of a penalised term (a spline).

    A term's *size* is its radius or width, and is NaN if the user asked to estimate it. The search
    over states keeps sizes fixed, so an ordinary Langevin fit estimates them first.
    """
    for term in terms:
        if term.penalised:
            reason = f"{term}: hidden states cannot choose a smoothness for each state."
            raise Refusal(reason, "Use wb.Polynomial instead.", terms=(term,))
    if any(isinstance(term, FeatureTerm) and np.isnan(term.size) for term in terms):
        sample = subsample(ds, MOST_SAMPLES)
        return fit_langevin(sample, terms, momentum=momentum, executor=executor).terms
    return terms


def _radii(near: Near, terms: Potential, ds: xr.Dataset) -> dict[str, float]:
    """The radius of each kind of feature that affects switching.

    It is the one in `near`, or else the least size among the kind's terms, or else the default.
    """
    featured = [term for term in terms if isinstance(term, FeatureTerm)]
    kinds = [term.kind for term in featured] if near is None else near
    radii = {}
    for name in [kinds] if isinstance(kinds, str) else kinds:
        kind = known_kind(ds, name)
        size = min((term.size for term in featured if term.kind == kind), default=np.inf)
        if isinstance(near, Mapping):
            size = positive(f'The radius of "{kind}"', near[name], "a length")
        radii[kind] = size if size < np.inf else default_radius(ds)
    return radii


def _scores(
    study: GriddedStudy, states: int, restarts: int, seed: int | None, executor: Executor | None
) -> dict[str, Any]:
    """The size, log-likelihood and BIC of the best model with so many states, on all the rows."""
    parameters = search(study.problem, states, restarts, seed, executor).parameters
    count = parameters.count(study.problem.covariates)
    likelihood = study.whole.expect(parameters).log_likelihood
    dims, _, rows = study.columns.shape
    score = bic(likelihood, count, rows, dims)
    return {"n_parameters": count, "log_likelihood": likelihood, "bic": score}


def _decoded(
    ds: xr.Dataset, study: GriddedStudy, optimum: MarkovOptimum, one_state_bic: float | None
) -> StateFit:
    """The fit at this optimum. Every row is decoded, and a pause is spread over its steps."""
    parameters = optimum.parameters
    problem = study.whole
    rows = problem.rows
    columns = study.columns
    # What needs large temporary arrays comes first, while the fewest results are in memory.
    # A row starts at the grid point `now`, and stands for `span` steps (over 1 only for a pause).
    # `ranges` lists the grid points of all those steps, and `source` their indices in the dataset.
    source = columns.samples.runs.source[ranges(columns.now, rows.span)]
    found = problem.expect(parameters)
    step_length = rows.mean_lengths(found.probabilities)
    # For each state: whether it has too few steps, or too little noise, to be trusted.
    degenerate = problem.degenerate(parameters, found)
    path = blind_path = problem.likeliest(parameters)
    if (levels := len(study.covariates.levels)) > 1:
        blind_path = _blind_to_levels(problem, levels).likeliest(parameters)
    decoding = Decoding(
        source=source,
        moving=rows.moving.repeat(rows.span),
        path=path.repeat(rows.span),
        blind_path=blind_path.repeat(rows.span),
        probabilities=found.probabilities.repeat(rows.span, axis=1),
        pause_lengths=rows.span[~rows.moving],
        patterns=study.patterns,
        switches=found.switches,
        step_length=step_length,
        correlation=_error_correlation(rows, parameters.dynamics, found.probabilities),
        degenerate=degenerate,
        log_likelihood=found.log_likelihood,
        converged=optimum.converged,
    )
    # Masses and strengths are defined by the *plain* regression, on the last step alone.
    # `plain_dynamics` converts each state's regression on several earlier steps to that. To allow
    # for the grid's interpolation it takes `spacings`, the times between some recorded samples.
    return StateFit(
        ds,
        columns.terms,
        columns.momentum,
        columns.dt,
        _survey=study.survey,
        _covariates=study.covariates,
        _parameters=parameters,
        _plain=plain_dynamics(parameters.dynamics, study.rows, found.probabilities, study.spacings),
        _decoding=decoding,
        one_state_bic=one_state_bic,
    )


def _blind_to_levels(problem: MarkovProblem, levels: int) -> MarkovProblem:
    """The same problem with every row at the average of the `levels` levels of `by`.

    States that were decoded knowing their group would exaggerate a chance difference between
    groups. The last covariates are the indicators of each level but the first.
    """
    covariates = problem.covariates.copy()
    of_levels = covariates[:, -(levels - 1) :]  # (pattern, indicator), a view
    of_levels[:] = np.average(of_levels, axis=0, weights=np.bincount(problem.rows.pattern))
    return replace(problem, covariates=covariates)


def _error_correlation(rows: StepRows, dynamics: StateDynamics, probabilities: Floats) -> Floats:
    """In each state, the correlation of one error with the next, which the model takes as zero.

    Each error is weighted by its (state, row) probability, and a pause has none. The errors are
    (state k, axis a, row n). A row that `begins` a stretch after a gap is not paired with the last.
    """
    products, squares = np.zeros((2, len(probabilities)))
    carried: Any = 0.0  # the last errors of the block before
    # `where` is a slice of the rows. `dynamics.errors` gives each state's residuals there, scaled
    # to unit covariance.
    for where, values in rows.blocks():
        errors = dynamics.errors(values) * (probabilities[:, None, where] * rows.moving[where])
        before = np.insert(errors[..., :-1], 0, carried, axis=2)
        carried = errors[..., -1]
        products += np.einsum("kan,kan,n->k", errors, before, ~rows.begins[where])
        squares += np.einsum("kan,kan->k", errors, errors)
    return products / np.maximum(squares, 1e-300)


def _score_fold(
    job: tuple[int, int], problem: MarkovProblem, fold: Ints, restarts: int, seed: int | None
) -> np.ndarray:
    """Each trial's log-likelihood under a fit to the other folds; zero unless it is held out.

    `job` is the number of states and the fold to hold out, and `fold` has each trial's fold.
    """
    states, held = job
    is_held = fold[problem.rows.trial] == held
    others = replace(problem, rows=problem.rows.only(~is_held))
    try:
        optimum = search(others, states, restarts, seed, None)
    except Refusal as refusal:
        raise Refusal(f"With fold {held + 1} held out: {refusal.reason}", refusal.advice) from None
    unseen = problem.rows.only(is_held)
    found = replace(problem, rows=unseen).expect(optimum.parameters)
    return np.bincount(unseen.trial, found.log_likelihoods, fold.size)
