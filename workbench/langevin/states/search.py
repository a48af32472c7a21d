"""The likeliest model without starting values: seeded restarts on a sample, and then all rows."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from workbench._support.arrays import Floats
from workbench._support.parallel import Executor, run_all
from workbench.langevin.states.dynamics import Dynamics, Sums
from workbench.langevin.states.em import Parameters, Problem, Summit
from workbench.langevin.states.memory import enough_memory
from workbench.langevin.states.steps import Steps

PILOT_ROWS = 16_000
PILOT_PIECE = 250
FIRST_ITERATIONS = 15  # for every start
FINALISTS = 3
SAME = 0.5  # log-likelihoods this close are taken for one summit
SECOND_ITERATIONS = 40
LAST_ITERATIONS = 4  # on all the rows, to choose among the finalists
MAX_ITERATIONS = 400
WINDOWS = (3, 30)  # the least and most rows over which a start averages


def search(
    problem: Problem, states: int, restarts: int, seed: int | None, executor: Executor | None
) -> Summit:
    """The best model found, with its states in order of speed."""
    moving = int(problem.steps.moving.sum())
    if moving < states * problem.least_steps:
        raise ValueError(
            f"The data have only {moving} steps of movement, and each state needs "
            f"{problem.least_steps}. Use fewer states or fewer terms."
        )
    rng = np.random.default_rng(seed)
    pilot = replace(problem, steps=_sample(problem.steps, rng))
    signs = _signs(pilot)
    starts = [
        _start(pilot, _guess(signs[k % len(signs)], pilot.steps, states, rng))
        for k in range(restarts if states > 1 else 1)
    ]

    def race(course: Problem, runners: list[Parameters], iterations: int) -> list[Summit]:
        return _ranked(
            list(run_all(partial(course.climb, iterations=iterations), runners, executor))
        )

    ranked = race(pilot, starts, FIRST_ITERATIONS)
    ranked = race(pilot, [own.parameters for own in ranked[:FINALISTS]], SECOND_ITERATIONS)
    if pilot.steps is not problem.steps and len(ranked) > 1:
        ranked = race(problem, [own.parameters for own in ranked], LAST_ITERATIONS)
    best = _forgetting(problem, problem.climb(ranked[0].parameters, MAX_ITERATIONS))
    speeds = problem.steps.mean_lengths(problem.expect(best.parameters).probabilities)
    return replace(best, parameters=best.parameters.reordered(np.argsort(speeds)))


def _forgetting(problem: Problem, summit: Summit) -> Summit:
    """The model without the earlier steps that only stood in for its states."""
    most = problem.anchor.memory
    if most:
        sums = problem.expect(summit.parameters).sums
        if forgotten := most - enough_memory(sums.products, sums.moving, most):
            simpler = replace(problem, anchor=replace(problem.anchor, forgotten=forgotten))
            return simpler.climb(summit.parameters, MAX_ITERATIONS)
    return summit


def _ranked(summits: list[Summit]) -> list[Summit]:
    """The sound ones first, by likelihood, and each height only once."""
    ranked = sorted(summits, key=lambda own: (not own.sound, -own.log_likelihood))
    lower = [b for a, b in pairwise(ranked) if abs(a.log_likelihood - b.log_likelihood) > SAME]
    return [ranked[0], *lower]


def _sample(steps: Steps, rng: np.random.Generator) -> Steps:
    """Random pieces of a large study, with about `PILOT_ROWS` moving steps."""
    if steps.moving.sum() <= 1.5 * PILOT_ROWS:
        return steps
    cuts = np.union1d(steps.offsets, np.arange(0, len(steps), PILOT_PIECE))
    order = rng.permutation(len(cuts) - 1)
    moving = np.add.reduceat(steps.moving, cuts[:-1], dtype=np.int64)[order]
    chosen = np.sort(order[np.cumsum(moving) <= PILOT_ROWS])
    return steps.pieces(cuts[chosen], np.diff(cuts)[chosen])


def _signs(problem: Problem) -> list[Floats]:
    """What might tell states apart at each row: its speed, its noise and its straightness."""
    steps, anchor = problem.steps, problem.anchor
    pooled = Dynamics(anchor.beta[None], anchor.covariance[None], np.zeros(1))
    errors, lengths = np.linalg.norm(pooled.errors(steps)[0], axis=0), steps.lengths
    step, small = steps.columns[:, :, -1], np.median(lengths[steps.moving]) / 10
    heading = step / (lengths + small)[:, None]
    straightness = (heading * np.roll(heading, 1, axis=0)).sum(axis=1)
    noise = np.log(errors + np.median(errors[steps.moving]) / 10 + 1e-6)
    return [np.log(lengths + small), noise, straightness]


def _guess(sign: Floats, steps: Steps, states: int, rng: np.random.Generator) -> Floats:
    """Rough probabilities of the states: each takes the rows near a random quantile of the sign."""
    smooth = uniform_filter1d(sign, round(np.exp(rng.uniform(*np.log(WINDOWS)))))
    shares = (np.arange(states) + rng.uniform(0.05, 0.95, states)) / states
    centres, spread = np.quantile(smooth[steps.moving], shares), smooth[steps.moving].std()
    closeness = -(((smooth - centres[:, None]) * states / (spread or 1.0)) ** 2)
    return softmax(closeness, axis=0) + 1e-3


def _start(problem: Problem, weights: Floats) -> Parameters:
    """The dynamics that fit these probabilities, and states that last about ten steps."""
    states, sums = len(weights), Sums.empty(len(weights), problem.steps)
    sums.add(problem.steps, weights)
    dynamics = problem.anchor.update(sums, np.array([problem.anchor.covariance] * states))
    log_odds = np.zeros((states, states, problem.covariates.shape[1]))
    log_odds[:, :, 0] = (np.eye(states) - 1) * np.log(5 * states)
    return Parameters(dynamics, np.full(states, 1 / states), log_odds)
