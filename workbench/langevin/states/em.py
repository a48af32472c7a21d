"""Expectation and maximisation, and the search for the likeliest model without starting values.

Seeded starts are run for a while on a sample of the rows. The best few go on, and the best of
those is finished on all the rows.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.states.dynamics import Dynamics, Prior, Sums
from workbench.langevin.states.lags import enough_lags
from workbench.langevin.states.rows import Rows
from workbench.langevin.states.switching import improve_log_odds, log_transitions

TOLERANCE = 3e-6  # the gain in log-likelihood, for each row, at which the iteration stops
LEAST_INITIAL = 1e-6  # so that a held-out trial may start in any state
LEAST_LOG_DENSITY = -300.0  # against the likeliest state's; lower ones give slow subnormal numbers
PILOT_ROWS = 16_000
FIRST_ITERATIONS = 15  # for every start
FINALISTS = 3
SECOND_ITERATIONS = 40  # for those
LAST_ITERATIONS = 4  # on all the rows, to choose among them
MAX_ITERATIONS = 400
SAME = 0.5  # log-likelihoods this close are taken for one optimum
WINDOWS = (3, 30)  # the least and most rows over which a start averages


@dataclass(frozen=True)
class Parameters:
    """A hidden Markov model."""

    dynamics: Dynamics
    initial: Floats  # each state's probability at the start of a stretch
    log_odds: Floats  # (from, to, covariate): of switching against staying

    def count(self, covariates: Floats) -> int:
        """How many are free, where the patterns have these covariates."""
        states, dims, _ = self.dynamics.covariance.shape
        coefficients = self.dynamics.beta.any(axis=0).sum()
        each = coefficients + math.comb(dims + 1, 2) + self.dynamics.pausing.any()
        cues = np.linalg.matrix_rank(covariates)
        return int(states * each + (states - 1) * (1 + states * cues))

    def reordered(self, order: Ints) -> "Parameters":
        old = self.dynamics
        dynamics = Dynamics(old.beta[order], old.covariance[order], old.pausing[order])
        return Parameters(dynamics, self.initial[order], self.log_odds[np.ix_(order, order)])


@dataclass(frozen=True)
class Expectation:
    """What the data say of the states, under some parameters."""

    probabilities: Floats  # (state, row)
    switches: Floats  # (covariate pattern, from, to): the expected number of transitions
    log_likelihoods: Floats  # of each stretch
    sums: Sums


@dataclass(frozen=True)
class Optimum:
    """Where the iteration ended."""

    parameters: Parameters
    log_likelihood: float
    converged: bool
    sound: bool  # every state has enough steps, and more noise than the floor


@dataclass(frozen=True)
class Problem:
    """The rows to be explained, the covariates of their patterns, and the one-state fit."""

    rows: Rows
    covariates: Floats
    prior: Prior

    def expect(self, parameters: Parameters) -> Expectation:
        """The forward-backward algorithm, a block of rows at a time."""
        from workbench.langevin.states._kernels import backward, forward

        initial = tuple(parameters.initial.tolist())
        transitions = np.exp(log_transitions(parameters.log_odds, self.covariates))
        switches = np.zeros_like(transitions)
        sums = Sums.empty(len(initial), self.rows)
        probabilities = np.empty((len(initial), len(self.rows)))
        log_likelihoods = []
        for where, block in self.rows.blocks():
            density = parameters.dynamics.log_densities(block)
            peak = density.max(axis=0)
            density -= peak
            np.exp(np.maximum(density, LEAST_LOG_DENSITY, out=density), out=density)
            belief = np.empty_like(density)
            scale = np.empty_like(peak)
            forward(density, block.pattern, block.offsets, initial, transitions, belief, scale)
            backward(block.pattern, block.offsets, initial, transitions, belief, switches)
            log_likelihoods.append(np.add.reduceat(np.log(scale) + peak, block.firsts))
            sums.add(block, belief)
            probabilities[:, where] = belief
        return Expectation(probabilities, switches, np.concatenate(log_likelihoods), sums)

    def maximise(self, parameters: Parameters, found: Expectation) -> Parameters:
        initial = found.probabilities[:, self.rows.firsts].mean(axis=1) + LEAST_INITIAL
        return Parameters(
            self.prior.update(found.sums, parameters.dynamics.covariance),
            initial / initial.sum(),
            improve_log_odds(parameters.log_odds, self.covariates, found.switches),
        )

    def optimise(self, parameters: Parameters, iterations: int) -> Optimum:
        """Iterate until the likelihood stops changing."""
        likelihood = -np.inf
        for _ in range(iterations):
            before = likelihood
            found = self.expect(parameters)
            likelihood = found.log_likelihoods.sum().item()
            parameters = self.maximise(parameters, found)
            if converged := abs(likelihood - before) < TOLERANCE * len(self.rows):
                break
        sound = not self.degenerate(parameters, found).any()
        return Optimum(parameters, likelihood, converged, sound)

    def degenerate(self, parameters: Parameters, found: Expectation) -> Bools:
        """Which states have too few steps to estimate, or no noise above the floor."""
        noise = np.linalg.eigvalsh(parameters.dynamics.covariance).max(axis=1)
        return (found.sums.moving < self.least_steps) | (noise < 1.001 * self.prior.floor)

    @property
    def least_steps(self) -> int:
        """The fewest moving steps on which a state's regression can rest."""
        return 2 * sum(self.rows.row_shape) - self.prior.lags

    def using_lags(self, lags: int) -> "Problem":
        """The problem with the coefficients of any further earlier steps held at zero."""
        return replace(self, prior=replace(self.prior, unused_lags=self.prior.lags - lags))

    def likeliest(self, parameters: Parameters) -> np.ndarray:
        """The likeliest sequence of states."""
        from workbench.langevin.states._kernels import viterbi

        initial = np.log(parameters.initial)
        transitions = log_transitions(parameters.log_odds, self.covariates)
        path = np.zeros(len(self.rows), dtype=np.int8)
        for where, block in self.rows.blocks():
            score = parameters.dynamics.log_densities(block)
            viterbi(score, block.pattern, block.offsets, initial, transitions, path[where])
        return path


def bic(log_likelihood: float, n_parameters: int, rows: int, dims: int) -> float:
    """Each axis of each step or pause counts as an observation."""
    return n_parameters * math.log(rows * dims) - 2 * log_likelihood


def search(
    problem: Problem, states: int, restarts: int, seed: int | None, executor: Executor | None
) -> Optimum:
    """The best model found, with its states in order of speed."""
    moving = problem.rows.moving.sum()
    if moving < states * problem.least_steps:
        raise Refusal(
            f"The data have only {moving} steps of movement, and each state needs "
            f"{problem.least_steps}.",
            "Use fewer states or fewer terms.",
        )
    rng = np.random.default_rng(seed)
    pilot = replace(problem, rows=problem.rows.sample(PILOT_ROWS, rng))
    signs = islice(cycle(_signs(pilot)), restarts if states > 1 else 1)
    starts = [_start(pilot, sign, states, rng) for sign in signs]
    starts = _best_first(pilot, starts, FIRST_ITERATIONS, executor)[:FINALISTS]
    starts = _best_first(pilot, starts, SECOND_ITERATIONS, executor)
    if pilot.rows is not problem.rows and len(starts) > 1:
        starts = _best_first(problem, starts, LAST_ITERATIONS, executor)
    best = problem.optimise(starts[0], MAX_ITERATIONS)

    # Some earlier steps only stood in for the states, when there was one.
    found = problem.expect(best.parameters)
    if (lags := enough_lags(found.sums, problem.prior.lags)) < problem.prior.lags:
        best = problem.using_lags(lags).optimise(best.parameters, MAX_ITERATIONS)
        found = problem.expect(best.parameters)
    order = np.argsort(problem.rows.mean_lengths(found.probabilities))
    return replace(best, parameters=best.parameters.reordered(order))


def _best_first(
    problem: Problem, starts: list[Parameters], iterations: int, executor: Executor | None
) -> list[Parameters]:
    """Where the starts lead: the sound ones first, by likelihood, and each optimum only once."""
    optima = run_all(partial(problem.optimise, iterations=iterations), starts, executor)
    ranked = sorted(optima, key=lambda optimum: (not optimum.sound, -optimum.log_likelihood))
    lower = [b for a, b in pairwise(ranked) if abs(a.log_likelihood - b.log_likelihood) > SAME]
    return [optimum.parameters for optimum in (ranked[0], *lower)]


def _signs(problem: Problem) -> list[Floats]:
    """What might tell states apart at each row: its speed, its noise and its straightness.

    A tenth of the usual size is added to each size, so that pauses have a logarithm.
    """
    rows = problem.rows
    pooled = Dynamics(problem.prior.beta[None], problem.prior.covariance[None], np.zeros(1))
    errors = np.linalg.norm(pooled.errors(rows), axis=(0, 1))
    errors += np.median(errors[rows.moving]) / 10 + 1e-6
    lengths = rows.length + np.median(rows.length[rows.moving]) / 10
    heading = rows.values[:, -1] / lengths
    straightness = np.einsum("an,an->n", heading, np.roll(heading, 1, axis=1))
    return [np.log(lengths), np.log(errors), straightness]


def _start(problem: Problem, sign: Floats, states: int, rng: np.random.Generator) -> Parameters:
    """States that last about ten steps, each fitted near a random quantile of a sign."""
    smooth = uniform_filter1d(sign, round(np.exp(rng.uniform(*np.log(WINDOWS)))))
    moving = smooth[problem.rows.moving]
    centres = np.quantile(moving, (np.arange(states) + rng.uniform(0.05, 0.95, states)) / states)
    distances = np.subtract.outer(centres, smooth) * states / (moving.std() or 1.0)
    sums = Sums.of(problem.rows, softmax(-(distances**2), axis=0) + 1e-3)
    dynamics = problem.prior.update(sums, np.array([problem.prior.covariance] * states))
    log_odds = np.zeros((states, states, len(problem.covariates.T)))
    log_odds[:, :, 0] = (np.eye(states) - 1) * np.log(5 * states)
    return Parameters(dynamics, np.full(states, 1 / states), log_odds)
