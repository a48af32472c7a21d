"""Fits of simulated searches, against the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import workbench as wb
from tests.langevin import truth
from tests.states import searches
from tests.states.searches import POTENTIAL, RADIUS, search


def assert_dynamics_within_a_tenth(fit):
    assert_allclose(fit.dynamics.momentum, searches.MOMENTUM, rtol=0.1)
    assert_allclose(fit.dynamics[["noise_x", "noise_y"]].T, [searches.NOISE] * 2, rtol=0.1)
    assert_allclose(fit.strengths, [searches.TARGET_WELL, searches.CENTRE_WELL], rtol=0.1)


@pytest.fixture(scope="module")
def large():
    ds, state = search(0, trials=400)
    return wb.fit_states(ds, POTENTIAL, near="target"), state


def test_states_and_parameters_are_recovered(large):
    fit, state = large
    assert np.mean(fit.state.values == state) > 0.95
    assert_dynamics_within_a_tenth(fit)
    near, far = fit.transitions({"target": [RADIUS / 2, 3 * RADIUS]})
    assert_allclose([near[1, 0], near[0, 1]], [searches.ENTER_NEAR, searches.LEAVE], rtol=0.1)
    assert far[1, 0] < 2 * searches.ENTER_FAR
    assert fit.memory == 0 and len(fit.notes) == 1


def test_probabilities_are_calibrated(large):
    fit, state = large
    chance = fit.probabilities.values[:, 0]
    for low in (0.1, 0.4, 0.7):
        band = (chance > low) & (chance < low + 0.2)
        assert abs(np.mean(state[band] == 0) - chance[band].mean()) < 0.06


def test_simulating_the_fit_and_fitting_again_gives_it_back(large):
    fit, _ = large
    paths = wb.simulate(fit, 400, 30, seed=1)
    again = wb.fit_states(paths, POTENTIAL, near="target")
    assert np.mean(again.state.values == paths.state.values) > 0.95
    assert_dynamics_within_a_tenth(again)
    assert_allclose(again.dynamics[["share", "dwell"]], fit.dynamics[["share", "dwell"]], rtol=0.1)


@pytest.mark.parametrize("dims", [1, 3])
def test_one_axis_and_three(dims):
    ds, state = search(3, trials=30, dims=dims)
    assert np.mean(wb.fit_states(ds, POTENTIAL).state.values == state) > 0.9


@pytest.mark.parametrize(("enter", "best"), [(searches.entering, 2), (None, 1)])
def test_bic_and_held_out_likelihood_count_the_states(enter, best):
    ds, _ = search(4, trials=20, enter=enter)
    table = wb.compare_states(ds, POTENTIAL, folds=2, near="target", restarts=3)
    assert table.bic.idxmin() == best
    assert list(table.gain > 3 * table.se) == [False, best == 2, False]
    per_step = table.log_likelihood[best] / (ds.sizes["sample"] - 40)
    assert per_step - 0.05 < table.held_out[best] < per_step


@pytest.mark.parametrize("tracker_noise", [0.0, 0.055])
def test_correlated_errors_are_not_taken_for_states(tracker_noise):
    ds = truth.study(1, rate=60, trials=16, noise=tracker_noise)
    potential = wb.Gaussian("target", truth.WIDTH) + wb.Polynomial(4, cross=False)
    one, two = (wb.fit_states(ds, potential, states, restarts=3) for states in (1, 2))
    assert one.bic < two.bic
    assert one.memory > 0
    assert_allclose(one.dynamics.mass, truth.MASS, rtol=0.2)


def test_time_visits_and_groups_move_the_switching_as_they_should():
    def enter(distance, time, visited):
        return expit(-1 - 4 * (distance > RADIUS) - 1.5 * visited + time / (time + 15))

    groups = np.where(np.arange(300) // 5 % 2, "b", "a")
    ds, _ = search(5, 300, enter=enter, leave=np.where(groups == "b", 0.1, 0.05), groups=groups)
    fit = wb.fit_states(ds, POTENTIAL, near="target", time=True, visited=True, by="group")
    cues = fit.switching.loc[["target visited", "time", "group b"]]
    assert_allclose(cues, [[0, -1.5], [0, 1], [np.log(19 / 9), 0]], atol=0.3)
    tests = fit.compare().set_index("term")
    assert tests.estimate["dwell_0"] < 0 and tests.p_adjusted["dwell_0"] < 1e-3
    assert tests.df.max() < 59

    paths = wb.simulate(fit, 400, 30, seed=0)
    again = wb.fit_states(paths, POTENTIAL, near="target", time=True, visited=True, by="group")
    assert_allclose(again.switching.loc[cues.index], cues, atol=0.3)


@pytest.mark.parametrize(("scale", "shift"), [([1e4, 1e4], 5e6), ([-1e-3, 1e-3], -2.0)])
def test_units_shifts_and_mirrors_change_nothing(scale, shift):
    ds, _ = search(6, trials=15)
    moved = {name: ds[name] * np.array(scale) + shift for name in ("position", "feature_position")}

    def fitted(data, size):
        potential = wb.Well("target", RADIUS * size) + wb.Polynomial(3)
        return wb.fit_states(data, potential, near=["target", "centre"], visited=True, time=True)

    fit, other = fitted(ds, 1), fitted(ds.assign(moved), scale[1])
    assert_allclose(other.probabilities, fit.probabilities, atol=1e-5)
    jacobian = 2 * len(fit._decoding.source) * np.log(scale[1])
    assert_allclose(other.log_likelihood + jacobian, fit.log_likelihood, atol=1e-3)
    assert_allclose(other.strengths.iloc[0], fit.strengths.iloc[0], rtol=1e-4)


def test_seeds_repeat_and_agree():
    ds, _ = search(7, trials=10)
    first, same, other = (wb.fit_states(ds, POTENTIAL, seed=seed) for seed in (1, 1, 2))
    assert first.log_likelihood == same.log_likelihood
    assert np.mean(first.state == other.state) > 0.995


def test_no_state_shrinks_onto_pauses():
    ds, state = search(8, trials=30)
    frame, rng = wb.to_frame(ds), np.random.default_rng(0)
    copies = np.where(rng.random(len(frame)) < 0.1, 15, 1)
    frame = frame.loc[frame.index.repeat(copies)]
    frame["time"] = frame.groupby("trial").cumcount() / searches.RATE
    fit = wb.fit_states(wb.from_frame(frame.round({"x": 3, "y": 3})))
    assert_allclose(fit.dynamics.noise_x, searches.NOISE, rtol=0.15)
    assert np.mean(fit.state.values == np.repeat(state, copies)) > 0.9
    steps = np.diff(wb.simulate(fit, 50, 60, seed=0).position.values[:, 0])
    assert_allclose(np.mean(steps == 0), 1 - 1 / copies.mean(), atol=0.05)


@pytest.mark.parametrize("name", searches.DEVICES)
def test_masses_hold_on_what_devices_deliver(name):
    fit = wb.fit_states(searches.switching(0, searches.DEVICES[name]), restarts=2)
    assert_allclose(fit.dynamics.mass, searches.MASSES, rtol=0.15)
    assert fit.rate < 61 and (fit.state >= 0).all()


def test_a_rate_that_is_asked_for_takes_every_so_many_samples():
    ds, _ = search(9, trials=4)
    asked, thinned = wb.fit_states(ds, states=1, rate=4.2), wb.resample(ds, 4)
    assert_allclose(asked.log_likelihood, wb.fit_states(thinned, states=1, rate=4).log_likelihood)


def test_a_study_too_large_to_hold_is_still_decoded_whole(monkeypatch):
    ds, _ = search(10, trials=40)
    whole = wb.fit_states(ds, POTENTIAL, visited=True, restarts=2)
    monkeypatch.setattr("workbench.langevin.states.study.HELD_VALUES", 80_000)
    monkeypatch.setattr("workbench.langevin.states.study.LONGEST_STRETCH", 1000)
    sampled = wb.fit_states(ds, POTENTIAL, visited=True, restarts=2)
    assert np.mean(sampled.state == whole.state) > 0.99
    assert 0 < whole.log_likelihood - sampled.log_likelihood < 0.005 * ds.sizes["sample"]


def test_intervals_allow_for_people_who_vary():
    fit = wb.fit_states(search(0, samples=200, vary=0.3)[0], POTENTIAL, near="target", restarts=3)
    assert searches.covered(fit).mean() >= 0.85
    table = fit.intervals.set_index(["state", "term"])
    assert_allclose(table.estimate[:, "mass"], fit.dynamics.mass)
    assert_allclose(table.estimate[:, "target well"], fit.strengths.loc["target well"])
    assert table.estimate[1, "to 0: baseline"] == fit.switching["1 to 0"].baseline
    # Twelve people whose masses vary by 30% give their mean to about 0.3 / sqrt(12) at best.
    assert (table.se[:, "mass"] / table.estimate[:, "mass"] > 0.05).all()


def test_the_size_of_the_blocks_changes_nothing(monkeypatch):
    ds, _ = search(11, trials=4)
    usual = wb.fit_states(ds, POTENTIAL, restarts=1)
    monkeypatch.setattr("workbench.langevin.states.rows.BLOCK_VALUES", 0)
    monkeypatch.setattr("workbench.langevin.states.rows.SHORTEST_BLOCK", 97)
    in_pieces = wb.fit_states(ds, POTENTIAL, restarts=1)
    assert_allclose(in_pieces.dynamics, usual.dynamics, rtol=1e-8)
    assert_allclose(in_pieces.probabilities, usual.probabilities, atol=1e-8)
