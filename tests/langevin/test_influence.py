"""Each feature's depth and speed, the drift, and their sentences, against simulated truth."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin import movers, searches, truth

BOWL = {"x^2": 0.5, "y^2": 0.5}


def influence(ds, potential=None, **options):
    fit = wb.fit_langevin(ds, potential or wb.default_potential(ds), **options)
    return fit.influence.set_index("term")


@pytest.fixture(scope="module")
def steering():
    return movers.study(0, depth=1.5, seconds=10)


def test_a_mover_that_only_steers_has_a_depth_alone(steering):
    potential = wb.Gaussian("spot", movers.RADIUS) + wb.Drag("spot", movers.RADIUS)
    table = influence(steering, potential + wb.Polynomial(4))
    assert table.ci_low["spot depth"] < 1.5 < table.ci_high["spot depth"]
    assert list(table.index[table.p < 0.05]) == ["spot depth"]


def test_a_mover_that_only_slows_down_has_a_speed_alone():
    table = influence(movers.study(0, speed=0.5, seconds=10))
    assert table.estimate["spot speed"] == pytest.approx(0.5, abs=0.07)
    assert list(table.index[table.p < 0.05]) == ["spot speed"]


@pytest.mark.parametrize("mass", [0.0, 0.1])
def test_the_speed_at_a_calm_spot_is_the_root_of_its_noise_factor(mass):
    terms = wb.Drag("calm", 1.5) + wb.Polynomial(2)
    given = {"noise_factors": {"calm drag": 0.25}, "features": [{"kind": "calm", "x": 1, "y": 0}]}
    model = wb.LangevinModel(terms, BOWL, mass=mass, noise=2, rate=60, **given)
    speed = influence(wb.simulate(model, 20, 15, seed=0), terms).loc["calm speed"]
    assert speed.estimate == pytest.approx(0.5, rel=0.1) and speed.p < 0.001


def test_the_speed_allows_for_a_well_and_a_force_with_a_memory():
    """Inside, the random force is stronger, but friction and the well cancel more of it."""
    terms = wb.Well("spot", 1.0) + wb.Drag("spot", 1.0) + wb.Polynomial(2)
    strengths = BOWL | {"spot well": 2.0, "spot drag": 1.5}
    given = {"noise_factors": {"spot drag": 3.0}, "features": [{"kind": "spot", "x": 0, "y": 0}]}
    model = wb.LangevinModel(terms, strengths, mass=0.2, force_memory=0.2, noise=4, **given)
    speed = influence(wb.simulate(model, 20, 20, seed=0), terms).loc["spot speed"]
    drift = [[0, 1, 0], [-4 / 0.2, -2.5 / 0.2, 1 / 0.2], [0, 0, -1 / 0.2]]
    inside = truth.steady(np.array(drift), np.array([0, 0, 1 / 0.2]))[1, 1]
    outside = truth.steady(*truth.system(0.2, 1e-6, memory=0.2))[1, 1]
    assert speed.estimate == pytest.approx(np.sqrt(3 * inside / outside), rel=0.15)
    assert speed.ci_high < 1


def test_units_change_no_p_value(steering):
    features = wb.feature_table(steering)
    scaled = steering.assign(position=steering.position / 2.54, time=steering.time * 60)
    scaled = wb.with_features(scaled, features.assign(x=features.x / 2.54, y=features.y / 2.54))
    first, second = influence(steering), influence(scaled)
    np.testing.assert_allclose(first.p, second.p, rtol=0.02)
    np.testing.assert_allclose(first.estimate[:2], second.estimate[:2], rtol=0.002)


@pytest.mark.parametrize("trials", [1, 20])
def test_a_drift_is_the_mean_velocity_and_gets_its_sentence(trials):
    model = wb.LangevinModel(wb.Drift(), {"drift y": -1.0}, mass=0.2, noise=2, rate=20, units="cm")
    fit = wb.fit_langevin(wb.simulate(model, trials, 200 / trials, seed=0), wb.Drift())
    _, along_y = fit.influence.itertuples()
    assert along_y.ci_low < -1 < along_y.ci_high and along_y.se == pytest.approx(0.1, rel=0.3)
    words = " ".join(fit.findings)
    assert "drifts towards lower y (down)" in words and "steady push" in words
    assert "towards lower x" not in words and "towards higher x" not in words


def test_trials_that_end_at_a_goal_make_no_drift():
    paths = np.random.default_rng(0).standard_normal((150, 200)).cumsum(axis=1)
    trial, step = np.nonzero(
        np.maximum.accumulate(np.roll(paths, 1, axis=1) * (np.arange(200) > 0), axis=1) < 5
    )
    frame = pd.DataFrame({"trial": trial, "time": step, "x": paths[trial, step]})
    (drift,) = wb.fit_langevin(wb.from_frame(frame), None).influence.itertuples()
    assert abs(drift.estimate) < 0.02 and drift.p > 0.05  # the mean over trials is about 0.3


def test_a_users_own_terms_get_their_sentences():
    funnel = wb.Radial("target", lambda d: -np.exp(-(d**2)), "funnel")
    ridge = wb.Field("ridge", lambda points: -(points**2).sum(axis=1))
    words = " ".join(wb.fit_langevin(searches.study(), funnel + ridge).findings)
    assert '"target funnel" draws the mover to where it is low' in words
    assert '"ridge" draws the mover to where it is high' in words


def test_a_group_that_never_came_near_is_a_result():
    frame = wb.to_frame(searches.study())
    frame.loc[frame.group == "slow", "x"] += 6
    ds = wb.from_frame(frame, features=[{"kind": "target", "x": 0, "y": 0}])
    fit = wb.fit_langevin(ds, wb.default_potential(ds, 0.5, 2), by="group")
    table = fit.influence.set_index(["term", "level"]).estimate
    assert table["target depth"].isna().to_dict() == {"quick": False, "slow": True}
    assert fit.comparisons.set_index("term").p[["target depth", "target well"]].isna().all()
    assert "For group slow, the mover never came near the target." in fit.findings


def test_rests_and_drifts_are_compared_as_any_measure_is():
    rest = {"resting": {"a": 0.1, "b": 0.3}, "rest_lengths": np.array([1.0])}
    model = wb.LangevinModel(wb.Polynomial(2), BOWL, mass=0.2, noise=4, rate=30, by="group", **rest)
    fit = wb.fit_langevin(wb.simulate(model, 24, 15, seed=0, participants=4), None, by="group")
    trials = fit._trials.assign(resting=fit._trials.rest / (fit._trials.rest + fit._trials.span))
    expected = wb.compare_groups(trials, "level", "resting").iloc[0]
    for table in (fit.comparisons, fit.effects):
        found = table.set_index("term").loc["resting"]
        assert (found.estimate, found.p) == pytest.approx((expected.estimate, expected.p), rel=1e-3)
    assert expected.p < 0.05 and "share of time at rest" in " ".join(fit.findings)


def test_a_saved_fit_says_the_same(search_fit, tmp_path):
    wb.save(search_fit, tmp_path / "fit.nc")
    loaded = wb.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.influence, search_fit.influence)
    assert loaded.findings == search_fit.findings
