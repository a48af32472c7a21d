"""Expectation and maximisation: weigh each row by its states' probabilities, and fit again."""

from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.states.dynamics import Dynamics, Prior, Sums
from workbench.langevin.states.rows import Rows
from workbench.langevin.states.switching import improve_log_odds, log_transitions

TOLERANCE = 3e-6  # the gain in log-likelihood, for each row, at which the iteration stops
LEAST_INITIAL = 1e-6


@dataclass(frozen=True)
class Parameters:
    """A hidden Markov model."""

    dynamics: Dynamics
    initial: Floats  # each state's probability at the start of a stretch
    log_odds: Floats  # (from, to, covariate): of switching against staying

    def reordered(self, order: Ints) -> "Parameters":
        dynamics = Dynamics(*(values[order] for values in vars(self.dynamics).values()))
        return Parameters(dynamics, self.initial[order], self.log_odds[order][:, order])


@dataclass(frozen=True)
class Expectation:
    """What the data say of the states, under some parameters."""

    probabilities: Floats  # (state, row)
    switches: Floats  # (situation, from, to): the expected number of transitions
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
    """The rows to be explained, the covariates of their situations, and the one-state fit."""

    rows: Rows
    covariates: Floats
    prior: Prior

    def expect(self, parameters: Parameters) -> Expectation:
        from workbench.langevin.states._kernels import backward, forward

        states = len(parameters.initial)
        transitions = np.exp(log_transitions(parameters.log_odds, self.covariates))
        switches, sums = np.zeros_like(transitions), Sums.empty(states, self.rows)
        probabilities, totals = np.empty((states, len(self.rows))), []
        for where, block in self.rows.blocks():
            density = parameters.dynamics.log_densities(block)
            peak = density.max(axis=0)
            density -= peak
            np.exp(np.maximum(density, -300.0, out=density), out=density)  # no slow subnormals
            belief, scale = np.empty_like(density), np.empty(len(block))
            chain = block.situation, block.offsets, tuple(parameters.initial.tolist()), transitions
            forward(density, *chain, belief, scale)
            backward(*chain, belief, switches)
            totals.append(np.add.reduceat(np.log(scale) + peak, block.offsets[:-1]))
            sums.add(block, belief)
            probabilities[:, where] = belief
        return Expectation(probabilities, switches, np.concatenate(totals), sums)

    def maximise(self, parameters: Parameters, found: Expectation) -> Parameters:
        initial = found.probabilities[:, self.rows.offsets[:-1]].mean(axis=1) + LEAST_INITIAL
        return Parameters(
            self.prior.update(found.sums, parameters.dynamics.covariance),
            initial / initial.sum(),
            improve_log_odds(parameters.log_odds, self.covariates, found.switches),
        )

    def optimise(self, parameters: Parameters, iterations: int) -> Optimum:
        """Iterate until the likelihood stops changing."""
        likelihood = -np.inf
        for _ in range(iterations):
            found, before = self.expect(parameters), likelihood
            likelihood = float(found.log_likelihoods.sum())
            parameters = self.maximise(parameters, found)
            if converged := abs(likelihood - before) < TOLERANCE * len(self.rows):
                break
        sound = not self.degenerate(parameters, found).any()
        return Optimum(parameters, likelihood, converged, sound)

    def degenerate(self, parameters: Parameters, found: Expectation) -> np.ndarray:
        """Which states have too few steps to estimate, or no noise above the floor."""
        noise = np.linalg.eigvalsh(parameters.dynamics.covariance)[:, -1]
        return (found.sums.moving < self.least_steps) | (noise < 1.001 * self.prior.floor)

    @property
    def least_steps(self) -> int:
        """The fewest moving steps on which a state's regression can rest."""
        _, dims, width = self.rows.columns.shape
        return 2 * (width - self.prior.lags + dims) + self.prior.lags

    def likeliest(self, parameters: Parameters) -> np.ndarray:
        """The likeliest sequence of states."""
        from workbench.langevin.states._kernels import viterbi

        logs = np.log(parameters.initial), log_transitions(parameters.log_odds, self.covariates)
        path = np.zeros(len(self.rows), dtype=np.int8)
        for where, block in self.rows.blocks():
            score = parameters.dynamics.log_densities(block)
            viterbi(score, block.situation, block.offsets, *logs, path[where])
        return path
