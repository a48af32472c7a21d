"""The EM algorithm (Baum and Welch's) for the hidden Markov model, from given parameters.

`search` calls it from several starts, and `intervals` with some participants left out.

The observations are *rows*: a row is one step of the mover, or a whole *pause* (a run of steps of
length zero). A *stretch* is a run of rows in which the chain is unbroken. The model has two parts.

Within a state (`StateDynamics`), a pause begins with the probability `pausing`. Otherwise the step
follows a linear regression, with coefficients `beta` and normal errors whose `covariance` is
between the axes. Its *columns* are the potential's forces, the last step, and the *lags*, which are
differences between earlier steps that keep the errors independent.

Between states, the log odds of switching are linear in some *covariates*, such as the distance to a
target. A *pattern* is one distinct set of their values, and has its own matrix of transitions.

The `Prior` is on each state's regression. It draws `beta` towards that of a fit with one state, by
the weight of one step, and puts a `floor` under the errors' variance. So a state that has few rows
still has finite estimates.

For each row, `StepRows` says whether it is `moving` (not a pause), whether it `begins` a stretch,
and the index of its `pattern`. `Prior.update` is the M step of the regressions and of `pausing`,
and `improve_log_odds` takes one Newton step for the log odds.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench.langevin.states.dynamics import Prior, StateDynamics, cross_products, pooled_products
from workbench.langevin.states.rows import StepRows
from workbench.langevin.states.switching import improve_log_odds, log_transitions

TOLERANCE = 3e-6  # the gain in log-likelihood, for each row, at which the iteration stops
LEAST_INITIAL = 1e-6  # so that a held-out trial may start in any state
LEAST_LOG_DENSITY = -300.0  # against the likeliest state's; lower ones give slow subnormal numbers
AT_FLOOR = 1.001  # a variance under so many times the floor is the floor, but for rounding


@dataclass(frozen=True)
class MarkovParameters:
    """The parameters of a hidden Markov model."""

    dynamics: StateDynamics
    initial: Floats  # each state's probability at the start of a stretch
    log_odds: Floats  # (from, to, covariate): of switching against staying

    def count(self, covariates: Floats) -> int:
        """The number of free parameters, given the study's (pattern, covariate) matrix."""
        states, dims, _ = self.dynamics.covariance.shape
        coefficients = self.dynamics.beta.any(axis=0).sum()  # not those held at zero
        covariances = math.comb(dims + 1, 2)  # the distinct entries of a symmetric matrix
        # If the data have pauses, each state has one more parameter: its probability of pausing.
        has_pauses = self.dynamics.pausing.any()
        within_state = coefficients + covariances + has_pauses
        for_switch = np.linalg.matrix_rank(covariates)  # the log odds of one (from, to) pair
        # There are states - 1 free initial probabilities, and states (states - 1) such pairs.
        return int(states * within_state + (states - 1) * (1 + states * for_switch))

    def reordered(self, order: Ints) -> "MarkovParameters":
        """The same model, whose state k is the old state ``order[k]``."""
        old = self.dynamics
        dynamics = StateDynamics(old.beta[order], old.covariance[order], old.pausing[order])
        return MarkovParameters(dynamics, self.initial[order], self.log_odds[np.ix_(order, order)])


@dataclass(frozen=True)
class Expectation:
    """What the data say of the states, under some parameters."""

    probabilities: Floats  # (state, row)
    switches: Floats  # (pattern, from, to): the expected number of transitions
    log_likelihoods: Floats  # of each row, given the rows before it

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of all the rows together."""
        return float(self.log_likelihoods.sum())


@dataclass(frozen=True)
class MarkovOptimum:
    """Where the iteration ended."""

    parameters: MarkovParameters
    log_likelihood: float
    converged: bool
    degenerate: bool  # whether any state is; see `MarkovProblem.degenerate`


@dataclass(frozen=True)
class MarkovProblem:
    """The data that EM is to explain, and the prior that the one-state fit gives."""

    rows: StepRows
    covariates: Floats  # (pattern, covariate)
    prior: Prior

    def expect(self, parameters: MarkovParameters) -> Expectation:
        """The E step: the forward-backward algorithm."""
        from workbench.langevin.states._kernels import backward, forward

        # To save memory, one (state, row) array is overwritten at each stage. It starts with each
        # row's density in each state, relative to the row's greatest so that it does not underflow.
        log_densities = parameters.dynamics.log_densities(self.rows)
        peak = log_densities.max(axis=0)
        log_densities -= peak
        np.maximum(log_densities, LEAST_LOG_DENSITY, out=log_densities)
        belief = np.exp(log_densities, out=log_densities)

        transitions = np.exp(log_transitions(parameters.log_odds, self.covariates))
        chain = self.rows.pattern, self.rows.begins, tuple(parameters.initial), transitions
        # `forward` leaves in `belief` each state's probability given the rows so far. It returns
        # each row's density given the earlier rows, still relative to the peak.
        log_likelihoods = np.log(forward(belief, *chain)) + peak
        # `backward` leaves in `belief` each state's probability given all the rows.
        switches = backward(belief, *chain)
        return Expectation(probabilities=belief, switches=switches, log_likelihoods=log_likelihoods)

    def maximise(self, parameters: MarkovParameters, found: Expectation) -> MarkovParameters:
        """The M step: parameters that explain the expected states better than the present ones."""
        weights = found.probabilities
        products = self._state_products(weights)
        initial = weights[:, self.rows.begins].mean(axis=1) + LEAST_INITIAL
        return MarkovParameters(
            self.prior.update(self.rows, weights, products, parameters.dynamics.covariance),
            initial / initial.sum(),
            improve_log_odds(parameters.log_odds, self.covariates, found.switches),
        )

    def optimise(self, parameters: MarkovParameters, iterations: int) -> MarkovOptimum:
        """Alternate the two steps until the likelihood stops changing, or `iterations` times."""
        likelihood = -np.inf
        for _ in range(iterations):
            before = likelihood
            found = self.expect(parameters)
            likelihood = found.log_likelihood
            parameters = self.maximise(parameters, found)
            if converged := abs(likelihood - before) < TOLERANCE * len(self.rows):
                break
        degenerate = any(self.degenerate(parameters, found))
        return MarkovOptimum(parameters, likelihood, converged, degenerate)

    def degenerate(self, parameters: MarkovParameters, found: Expectation) -> Bools:
        """Which states have too few steps to estimate, or no noise above the prior's floor."""
        steps = found.probabilities @ self.rows.moving
        noise = np.linalg.eigvalsh(parameters.dynamics.covariance).max(axis=1)
        return (steps < self.least_steps) | (noise < AT_FLOOR * self.prior.floor)

    @property
    def least_steps(self) -> int:
        """The fewest moving steps that a state needs.

        A regression with about as many coefficients as steps fits them exactly, and its likelihood
        means nothing. The margin is a convention: one step for each lag, and two for each other
        column and each axis.
        """
        dims, columns = self.rows.row_shape  # the columns include the lags and the response
        lags = self.prior.lags
        return lags + 2 * (columns - lags + dims)

    def using_lags(self, lags: int) -> "MarkovProblem":
        """The same problem with only the first `lags` lags.

        The lags are first chosen for one state, and several states often need fewer. The spare
        coefficients are held at zero rather than removed, so that all arrays keep their shapes and
        EM can go on from the parameters that it has.
        """
        return replace(self, prior=replace(self.prior, unused_lags=self.prior.lags - lags))

    def likeliest(self, parameters: MarkovParameters) -> np.ndarray:
        """Each row's state in the likeliest sequence (the Viterbi path)."""
        from workbench.langevin.states._kernels import viterbi

        return viterbi(
            parameters.dynamics.log_densities(self.rows),
            self.rows.pattern,
            self.rows.begins,
            np.log(parameters.initial),
            log_transitions(parameters.log_odds, self.covariates),
        )

    @cached_property
    def _pooled_products(self) -> Floats:
        """The sums of products of the columns over all moving rows, which no iteration changes."""
        return pooled_products(self.rows)

    def _state_products(self, weights: Floats) -> Floats:
        """Each state's sums of products of the columns, weighted by (state, row) probabilities.

        They are all that its regression needs, and most of EM's work. A row's probabilities add up
        to 1, so one state's products are the pooled (unweighted) ones less the others'. That is
        done for the commonest state, which loses least to rounding.
        """
        commonest = np.argmax(weights @ self.rows.moving)
        others = cross_products(self.rows, np.delete(weights, commonest, axis=0))
        return np.insert(others, commonest, self._pooled_products - others.sum(axis=0), axis=0)


def bic(log_likelihood: float, n_parameters: int, rows: int, dims: int) -> float:
    """The Bayesian information criterion. Each axis of each row counts as an observation."""
    return n_parameters * math.log(rows * dims) - 2 * log_likelihood
