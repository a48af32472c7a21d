"""The likeliest model without starting values: seeded restarts on a sample, and then all rows."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench._support.parallel import Executor, run_all
from workbench.langevin.states.dynamics import Dynamics, Sums
from workbench.langevin.states.em import Optimum, Parameters, Problem
from workbench.langevin.states.lags import enough_lags
from workbench.langevin.states.rows import Rows

PILOT_ROWS = 16_000
FIRST_ITERATIONS = 15  # for every start
FINALISTS = 3
SAME = 0.5  # log-likelihoods this close are taken for one optimum
SECOND_ITERATIONS = 40
LAST_ITERATIONS = 4  # on all the rows, to choose among the finalists
MAX_ITERATIONS = 400
WINDOWS = (3, 30)  # the least and most rows over which a start averages


def search(
    problem: Problem, states: int, restarts: int, seed: int | None, executor: Executor | None
) -> Optimum:
    """The best model found, with its states in order of speed."""
    moving = int(problem.rows.moving.sum())
    if moving < states * problem.least_steps:
        raise Refusal(
            f"The data have only {moving} steps of movement, and each state needs "
            f"{problem.least_steps}.",
            "Use fewer states or fewer terms.",
        )
    rng = np.random.default_rng(seed)
    pilot = replace(problem, rows=problem.rows.sample(PILOT_ROWS, rng))
    signs = _signs(pilot)
    starts = [
        _start(pilot, _guess(signs[k % len(signs)], pilot.rows, states, rng))
        for k in range(restarts if states > 1 else 1)
    ]
    starts = _best_first(pilot, starts, FIRST_ITERATIONS, executor)[:FINALISTS]
    starts = _best_first(pilot, starts, SECOND_ITERATIONS, executor)
    if pilot.rows is not problem.rows and len(starts) > 1:
        starts = _best_first(problem, starts, LAST_ITERATIONS, executor)
    best = _with_fewer_lags(problem, problem.optimise(starts[0], MAX_ITERATIONS))
    speeds = problem.rows.mean_lengths(problem.expect(best.parameters).probabilities)
    return replace(best, parameters=best.parameters.reordered(np.argsort(speeds)))


def _best_first(
    problem: Problem, starts: list[Parameters], iterations: int, executor: Executor | None
) -> list[Parameters]:
    """Where the starts lead: the sound ones first, by likelihood, and each optimum only once."""
    optima = run_all(partial(problem.optimise, iterations=iterations), starts, executor)
    ranked = sorted(optima, key=lambda own: (not own.sound, -own.log_likelihood))
    lower = [b for a, b in pairwise(ranked) if abs(a.log_likelihood - b.log_likelihood) > SAME]
    return [own.parameters for own in (ranked[0], *lower)]


def _with_fewer_lags(problem: Problem, optimum: Optimum) -> Optimum:
    """The model without the earlier steps that only stood in for its states."""
    if most := problem.prior.lags:
        sums = problem.expect(optimum.parameters).sums
        if unused := most - enough_lags(sums.products, sums.moving, most):
            simpler = replace(problem, prior=replace(problem.prior, unused_lags=unused))
            return simpler.optimise(optimum.parameters, MAX_ITERATIONS)
    return optimum


def _signs(problem: Problem) -> list[Floats]:
    """What might tell states apart at each row: its speed, its noise and its straightness."""
    rows, prior = problem.rows, problem.prior
    pooled = Dynamics(prior.beta[None], prior.covariance[None], np.zeros(1))
    errors, lengths = np.linalg.norm(pooled.errors(rows)[0], axis=0), rows.length
    step, small = rows.values[:, :, -1], np.median(lengths[rows.moving]) / 10
    heading = step / (lengths + small)[:, None]
    straightness = (heading * np.roll(heading, 1, axis=0)).sum(axis=1)
    noise = np.log(errors + np.median(errors[rows.moving]) / 10 + 1e-6)
    return [np.log(lengths + small), noise, straightness]


def _guess(sign: Floats, rows: Rows, states: int, rng: np.random.Generator) -> Floats:
    """Rough probabilities of the states: each takes the rows near a random quantile of the sign."""
    smooth = uniform_filter1d(sign, round(np.exp(rng.uniform(*np.log(WINDOWS)))))
    shares = (np.arange(states) + rng.uniform(0.05, 0.95, states)) / states
    centres, spread = np.quantile(smooth[rows.moving], shares), smooth[rows.moving].std()
    closeness = -(((smooth - centres[:, None]) * states / (spread or 1.0)) ** 2)
    return softmax(closeness, axis=0) + 1e-3


def _start(problem: Problem, weights: Floats) -> Parameters:
    """The dynamics that fit these probabilities, and states that last about ten steps."""
    states, sums = len(weights), Sums.of(problem.rows, weights)
    dynamics = problem.prior.update(sums, np.array([problem.prior.covariance] * states))
    log_odds = np.zeros((states, states, problem.covariates.shape[1]))
    log_odds[:, :, 0] = (np.eye(states) - 1) * np.log(5 * states)
    return Parameters(dynamics, np.full(states, 1 / states), log_odds)
