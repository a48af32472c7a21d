"""The likelihood, the probabilities and the likeliest sequence, against independent answers."""

from functools import cache
from itertools import product
from math import prod

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import GaussianHMM
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal
from statsmodels.api import MNLogit

import workbench as wb
from tests.states.searches import POTENTIAL, RADIUS, TARGETS, search
from workbench.langevin.states import switching
from workbench.langevin.states.dynamics import StateDynamics
from workbench.langevin.states.em import MarkovParameters, MarkovProblem
from workbench.langevin.states.fitting import prepare
from workbench.langevin.states.rows import StepRows


@pytest.mark.parametrize("seed", range(12))
def test_tiny_cases_equal_a_sum_over_all_sequences(seed):
    rng = np.random.default_rng(seed)
    k, d, offsets = 1 + seed % 3, 1 + seed // 4, np.array([0, 4, 5, 7])
    columns, pattern = rng.normal(size=(7, d, 3)), rng.integers(3, size=7)
    moving = np.array([1, 0, 1, 1, 1, 1, 0], bool) | (seed % 2 == 0)
    may_pause = np.roll(moving, 1) | np.isin(np.arange(7), offsets)
    roots = rng.normal(size=(k, d, d + 2))
    beta, covariance = rng.normal(size=(k, 2)), roots @ roots.transpose(0, 2, 1)
    pausing = rng.uniform(0.1, 0.5, k) * (seed % 2)
    initial, log_odds = rng.dirichlet(np.ones(k)), rng.normal(size=(k, k, 2))
    covariates = rng.normal(size=(3, 2))

    @cache
    def factor(i, before, s):
        entry = initial if i in offsets else softmax(log_odds[before] @ covariates[pattern[i]])
        error = columns[i, :, -1] - columns[i, :, :-1] @ beta[s]
        density = multivariate_normal(cov=covariance[s]).pdf(error)
        return entry[s] * (density * (1 - pausing[s] * may_pause[i]) if moving[i] else pausing[s])

    paths = np.array(list(product(range(k), repeat=7)))
    chances = np.array([prod(factor(i, p[i - 1], p[i]) for i in range(7)) for p in paths.tolist()])
    ones = np.ones(7, dtype=int)
    begins = np.isin(np.arange(7), offsets)
    steps = StepRows(
        columns.transpose(1, 2, 0), begins, ones, moving, may_pause, ones, pattern, ones
    )
    problem = MarkovProblem(steps, covariates, None)
    parameters = MarkovParameters(StateDynamics(beta, covariance, pausing), initial, log_odds)
    found, weights = problem.expect(parameters), chances / chances.sum()

    assert_allclose(found.log_likelihoods.sum(), np.log(chances.sum()), rtol=1e-12)
    assert_allclose(found.probabilities, [weights @ (paths == s) for s in range(k)], atol=1e-12)
    assert_array_equal(problem.likeliest(parameters), paths[chances.argmax()])
    switches = np.zeros((3, k, k))
    for i in set(range(7)) - set(offsets):
        np.add.at(switches[pattern[i]], (paths[:, i - 1], paths[:, i]), weights)
    assert_allclose(found.switches, switches, atol=1e-12)


def test_it_is_hmmlearns_model_where_steps_depend_on_nothing_but_the_state():
    ds, _ = search(1, trials=12)
    fit = wb.fit_states(ds, wb.Drift(), momentum=False)
    steps = [
        np.diff(own, axis=0)[1:] for own in np.split(ds.position.values, ds.first_sample.values[1:])
    ]
    data = np.concatenate(steps), [len(own) for own in steps]
    peer = GaussianHMM(2, "full", init_params="", n_iter=100, tol=1e-4, covars_prior=0)
    peer.startprob_, peer.transmat_ = fit._parameters.initial, fit.transitions()
    peer.means_, peer.covars_ = fit._parameters.dynamics.beta, fit._parameters.dynamics.covariance

    assert_allclose(fit.log_likelihood, peer.score(*data), rtol=1e-10)
    assert_allclose(fit.probabilities[fit._decoding.source], peer.predict_proba(*data), atol=1e-8)
    assert_array_equal(fit.state[fit._decoding.source], peer.predict(*data))
    assert 0 <= peer.fit(*data).score(*data) - fit.log_likelihood < 0.05


def test_the_transitions_are_statsmodels_multinomial_logit(monkeypatch):
    monkeypatch.setattr(switching, "PRIOR_SDS", (1e6, 1e6))
    rng = np.random.default_rng(0)
    covariates = np.column_stack([np.ones(500), rng.normal(size=500)])
    outcome = (covariates @ rng.normal(size=(2, 3)) + rng.gumbel(size=(500, 3))).argmax(axis=1)
    counts, log_odds = np.repeat(np.eye(3)[outcome][:, None], 3, axis=1), np.zeros((3, 3, 2))
    for _ in range(10):
        log_odds = switching.improve_log_odds(log_odds, covariates, counts)
    assert_allclose(log_odds[0, 1:], MNLogit(outcome, covariates).fit(disp=0).params.T, atol=1e-6)


def test_one_state_on_one_axis_is_least_squares():
    ds, _ = search(2, trials=5, dims=1, enter=None)
    fit = wb.fit_states(ds, POTENTIAL, states=1)
    x = ds.position.values[:, 0][fit._decoding.source + np.array([[-1], [0], [1]])]
    offsets = x[1][:, None] - TARGETS[:, 0]
    columns = [-2 * (offsets * (abs(offsets) <= RADIUS)).sum(axis=1), -2 * x[1], x[1] - x[0]]
    beta, (squares,), *_ = np.linalg.lstsq(np.column_stack(columns), x[2] - x[1])
    n = x.shape[1]
    assert_allclose(fit._parameters.dynamics.beta[0], beta, rtol=1e-8)
    assert_allclose(fit.log_likelihood, -n / 2 * (np.log(2 * np.pi * squares / n) + 1))
    assert_allclose(fit.bic, 4 * np.log(n) - 2 * fit.log_likelihood)


def test_a_feature_counts_as_visited_once_it_has_been_left():
    rng = np.random.default_rng(0)
    x = np.interp(np.arange(401), [0, 100, 200, 300, 400], [-5, 0, 10, 0, -5])
    frame = pd.DataFrame({"time": np.arange(401), "x": x + rng.normal(0, 1e-3, 401)})
    frames = pd.concat([frame.assign(trial=1), frame.assign(trial=2)])
    ds = wb.from_frame(frames, features=pd.DataFrame({"kind": "dot", "x": [0.0, 10.0]}))
    study = prepare(ds, None, near={"dot": 1.0}, visited=True)
    known = np.zeros(802, dtype=bool)
    known[study.columns.now] = study.patterns[study.rows.pattern, 1]
    for trial in known.reshape(2, 401):
        assert not trial[:119].any() and not trial[152:219].any()
        assert trial[122:149].all() and trial[222:400].all()
