"""The transitions: from each state, a multinomial logit of leaving for another against staying."""

import numpy as np

from workbench._support.arrays import Floats

# Normal priors on the baseline log odds and on what each cue adds. They keep the odds finite, and
# nearly level, in places where a state is seldom seen.
PRIOR_SDS = (5.0, 1.5)
MAX_LOG_ODDS = 60.0
HALVINGS = 12


def log_transitions(log_odds: Floats, covariates: Floats) -> Floats:
    """The (situation, from, to) log probabilities, from (from, to, covariate) coefficients."""
    logs = np.clip(log_odds @ covariates.T, -MAX_LOG_ODDS, MAX_LOG_ODDS)
    logs -= np.log(np.exp(logs).sum(axis=-2, keepdims=True))
    return np.ascontiguousarray(np.moveaxis(logs, -1, 0))


def improve_log_odds(log_odds: Floats, covariates: Floats, switches: Floats) -> Floats:
    """Coefficients that fit the (situation, from, to) counts better."""
    return np.array(
        [_newton_step(own, k, covariates, switches[:, k]) for k, own in enumerate(log_odds)]
    )


def _newton_step(log_odds: Floats, state: int, covariates: Floats, counts: Floats) -> Floats:
    """One step for the ways out of one state, halved until it is an improvement."""
    precision = np.repeat(PRIOR_SDS, [1, covariates.shape[1] - 1]) ** -2.0

    def merit(values: Floats) -> tuple[float, Floats]:
        logs = log_transitions(values, covariates)
        return np.vdot(counts, logs) - np.vdot(values, values * precision) / 2, logs

    others = np.delete(np.arange(len(log_odds)), state)
    before, logs = merit(log_odds)
    chance = np.exp(logs[:, others])
    expected = chance * counts.sum(axis=1, keepdims=True)
    slope = (counts[:, others] - expected).T @ covariates - log_odds[others] * precision
    curvature = np.empty(slope.shape * 2)
    for a, b in np.ndindex(len(others), len(others)):
        weights = expected[:, a] * ((a == b) - chance[:, b])
        curvature[a, :, b] = (covariates.T * weights) @ covariates
    curvature = curvature.reshape(slope.size, slope.size) + np.diag(np.tile(precision, len(others)))
    step = np.zeros_like(log_odds)
    step[others] = np.linalg.solve(curvature, slope.ravel()).reshape(slope.shape)
    for halving in range(HALVINGS):
        if merit(trial := log_odds + step / 2**halving)[0] >= before:
            return trial
    return log_odds
