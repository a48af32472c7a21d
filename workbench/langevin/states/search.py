"""The search for the likeliest hidden Markov model without starting values, for `fitting`.

EM finds only a local optimum, so it is started several times. Each start guesses the states from a
*clue*: a number for each row (a step or a pause) that might differ between states. The starts are
run for a while on the *pilot*, a random sample of the rows. The best few go on, and the best of
those is finished on all the rows.

Each state is a regression of the step on the potential's forces and on earlier steps. A
`MarkovProblem` has the `rows`, the (pattern, covariate) matrix `covariates` on which switching
depends, and a `prior`, which holds the regression of a fit with one state. `rows.values` is (axis,
column, row), with the step itself as the last column, and `rows.moving` is False for a pause.

A problem's `optimise` runs EM for at most so many iterations, and returns a `MarkovOptimum`: the
`parameters` with their `log_likelihood`. Its `expect` gives the (state, row) `probabilities`, and
`least_steps` is the fewest moving steps from which one state can be estimated. The *lags* are the
columns for steps before the last. `prior.lags` counts them, `enough_lags` says how many BIC keeps,
and `using_lags` holds the coefficients of the others at zero.
"""

from dataclasses import replace
from functools import partial
from itertools import cycle, islice, pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench._support.parallel import Executor, run_all
from workbench.langevin.states.dynamics import StateDynamics, cross_products
from workbench.langevin.states.em import MarkovOptimum, MarkovParameters, MarkovProblem
from workbench.langevin.states.lags import enough_lags

# The search's budget. These are conventions, which trade time against the risk of a poor optimum.
PILOT_ROWS = 16_000
FIRST_ITERATIONS = 15  # on the pilot, for every start
FINALISTS = 3
SECOND_ITERATIONS = 40  # on the pilot, for the finalists
LAST_ITERATIONS = 4  # on all the rows, to choose among the finalists
MAX_ITERATIONS = 400  # on all the rows, for the winner
SAME = 0.5  # log-likelihoods this close are taken for one optimum

WINDOWS = (3, 30)  # the least and most rows over which a start averages its clue
LEAST_WEIGHT = 1e-3  # of each row in each state of a start, so that no state starts empty


def search(
    problem: MarkovProblem, states: int, restarts: int, seed: int | None, executor: Executor | None
) -> MarkovOptimum:
    """The best model that `restarts` starts lead to, with its states in order of speed."""
    rows = problem.rows
    moving = rows.moving.sum()
    if moving < states * problem.least_steps:
        raise Refusal(
            f"The data have only {moving} steps of movement, and each state needs "
            f"{problem.least_steps}.",
            "Use fewer states or fewer terms.",
        )
    rng = np.random.default_rng(seed)
    pilot = replace(problem, rows=rows.sample(PILOT_ROWS, rng))
    clues = islice(cycle(_clues(pilot)), restarts if states > 1 else 1)
    starts = [_start(pilot, clue, states, rng) for clue in clues]
    starts = _best_first(pilot, starts, FIRST_ITERATIONS, executor)[:FINALISTS]
    starts = _best_first(pilot, starts, SECOND_ITERATIONS, executor)
    is_sampled = pilot.rows is not rows  # a small study is its own pilot
    if is_sampled and len(starts) > 1:
        starts = _best_first(problem, starts, LAST_ITERATIONS, executor)
    best = problem.optimise(starts[0], MAX_ITERATIONS)

    # The lags (earlier steps) were chosen for one state, and some only made up for the lack of
    # further states. Those are now dropped.
    weights = problem.expect(best.parameters).probabilities
    lags = enough_lags(rows, weights, problem.prior.lags)
    if lags < problem.prior.lags:
        best = problem.using_lags(lags).optimise(best.parameters, MAX_ITERATIONS)
        weights = problem.expect(best.parameters).probabilities
    slowest_first = np.argsort(rows.mean_lengths(weights))
    return replace(best, parameters=best.parameters.reordered(slowest_first))


def _best_first(
    problem: MarkovProblem,
    starts: list[MarkovParameters],
    iterations: int,
    executor: Executor | None,
) -> list[MarkovParameters]:
    """Run EM from each start, and rank the results by likelihood.

    Results with a degenerate state (too few steps, or no noise) come last, since such a state can
    have a high likelihood by overfitting. Of several at the same optimum only one is kept.
    """
    optima = run_all(partial(problem.optimise, iterations=iterations), starts, executor)
    ranked = sorted(optima, key=lambda optimum: (optimum.degenerate, -optimum.log_likelihood))
    lower = [b for a, b in pairwise(ranked) if abs(a.log_likelihood - b.log_likelihood) > SAME]
    return [optimum.parameters for optimum in (ranked[0], *lower)]


def _clues(problem: MarkovProblem) -> list[Floats]:
    """Three clues for each row: its log speed, its log error, and its straightness.

    The error is that of the one-state fit, and the straightness about the cosine of the turn. A
    tenth of the median is added to each length and error, so that zeros have a logarithm.
    """
    rows = problem.rows
    prior = problem.prior
    one_state = StateDynamics(prior.beta[None], prior.covariance[None], pausing=np.zeros(1))
    errors = np.linalg.norm(one_state.errors(rows.values), axis=(0, 1))
    errors += np.median(errors[rows.moving]) / 10 + 1e-6
    lengths = rows.length + np.median(rows.length[rows.moving]) / 10
    heading = rows.values[:, -1] / lengths
    straightness = np.einsum("an,an->n", heading, np.roll(heading, 1, axis=1))
    return [np.log(lengths), np.log(errors), straightness]


def _start(
    problem: MarkovProblem, clue: Floats, states: int, rng: np.random.Generator
) -> MarkovParameters:
    """Parameters to start from: the dynamics of guessed states, and stays of 6 to 11 steps."""
    rows = problem.rows
    weights = _guessed_states(clue, rows.moving, states, rng)
    covariances = np.array([problem.prior.covariance] * states)
    # EM's M step, which fits each state's regression to the rows by their weights.
    dynamics = problem.prior.update(rows, weights, cross_products(rows, weights), covariances)
    # `log_odds` is (from, to, covariate), and covariate 0 is the constant. Each switch has odds of
    # 1 to 5 * states against staying, so a stay lasts 1 + 5 * states / (states - 1) steps on
    # average.
    log_odds = np.zeros((states, states, len(problem.covariates.T)))
    log_odds[:, :, 0] = (np.eye(states) - 1) * np.log(5 * states)
    return MarkovParameters(dynamics, np.full(states, 1 / states), log_odds)


def _guessed_states(
    clue: Floats, moving: np.ndarray, states: int, rng: np.random.Generator
) -> Floats:
    """Rough (state, row) probabilities: each state takes the rows near one value of the clue.

    The clue is averaged over a random window. Its range is cut into as many bands of equal
    frequency as there are states, and each state's value is a random quantile inside its band.
    """
    window = round(np.exp(rng.uniform(*np.log(WINDOWS))))
    smooth = uniform_filter1d(clue, window)
    of_steps = smooth[moving]
    centres = np.quantile(of_steps, (np.arange(states) + rng.uniform(0.05, 0.95, states)) / states)
    # (state, row), in units of the clue's SD / states, so that more states get narrower bands.
    distances = np.subtract.outer(centres, smooth) * states / (of_steps.std() or 1.0)
    return softmax(-(distances**2), axis=0) + LEAST_WEIGHT
