"""What a fit claims about real movers, and about movement that breaks its model."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin import real, truth


@pytest.fixture(scope="module")
def rats(recordings):
    return real.rats(recordings)


def test_shams_widen_the_errors_where_friction_differs_from_place_to_place():
    model = wb.LangevinModel(
        wb.Drag("mud", 1.5) + wb.Polynomial(4),
        {"mud drag": 1.0, "x^4": 0.02, "y^4": 0.02},
        mass=0.3,
        noise=6,
        features=[{"kind": "mud", "x": x, "y": y} for x, y in [(-2, -2), (2, 0), (-1, 2.5)]],
        rate=20,
    )
    ds = wb.with_features(wb.simulate(model, 120, 20, seed=0), [{"kind": "spot", "x": 2, "y": 0}])
    fit = wb.fit_langevin(ds, wb.Drag("spot", 1) + wb.Polynomial(4))
    shams, own = (fit.shams.z_score[fit.shams.real == each] for each in (False, True))
    row, spread = fit.coefficients.loc["spot drag"], np.sqrt(np.mean(shams**2))
    assert own.item() > 5 and spread > 2
    assert row.estimate / row.se == pytest.approx(own.item() / spread, rel=0.3)


def test_shams_of_a_true_model_are_as_chance_has_them(bowl_fit):
    shams = bowl_fit.shams[~bowl_fit.shams.real]
    assert len(shams) >= 25 and 0.4 < np.sqrt(np.mean(shams.z_score**2)) < 1.4
    assert bowl_fit.support(shams[["x", "y"]]).min() == 1


def test_the_default_potential_finds_the_examples_wells(search):
    fit = wb.fit_langevin(search, wb.default_potential(search), by="group")
    assert fit.verdict == "holds"
    assert [sentence.split(",")[0] for sentence in fit.findings[:2]] == [
        "The mover is drawn to the target",
        "The mover is drawn to the distractor",
    ]
    words = " ".join(fit.findings)
    assert words.count("On contact") == 2
    assert not any(claim in words for claim in ("From afar", "slows down", "brakes", "drifts"))


def test_noise_that_differs_near_a_feature_is_no_drag():
    rng, velocity, paths = np.random.default_rng(0), np.zeros((100, 2)), [np.zeros((100, 2))]
    for _ in range(6000):
        near = np.linalg.norm(paths[-1] - [1, 0], axis=1, keepdims=True) < 1
        kick = np.where(near, 0.5, 1.0) * rng.standard_normal(velocity.shape)
        velocity = velocity + (-2 * paths[-1] - velocity) / 0.3 / 300 + 0.5 * kick
        paths.append(paths[-1] + velocity / 300)
    x, y = np.array(paths[:-1:5]).transpose(2, 1, 0).reshape(2, -1)
    frame = pd.DataFrame({"trial": np.repeat(np.arange(100), 1200), "x": x, "y": y})
    frame["time"] = np.tile(np.arange(1200) / 60, 100)
    ds = wb.from_frame(frame, features=[{"kind": "calm", "x": 1, "y": 0}])
    fit = wb.fit_langevin(ds, wb.Drag("calm", 1) + wb.Polynomial(2))
    assert abs(fit.coefficients.estimate["calm drag"]) < 0.15


def test_the_platform_is_a_pit_and_slows_the_rats_also_without_the_last_seconds(rats):
    for ds in (rats, wb.crop(rats, stop=-2)):
        fit = wb.fit_langevin(ds, wb.default_potential(rats))
        assert fit.findings[0].startswith("The mover is drawn to the target")
        assert fit.findings[1].startswith("The mover slows down at the target")


def test_features_in_empty_water_do_next_to_nothing(rats):
    tests = pd.concat(real.sham_tests(rats, place) for place in real.empty_places(rats, 3))
    assert len(tests) == 6 and (tests.p < 0.05).sum() <= 1


def test_larvae_are_drawn_and_slowed_more_by_food_than_by_water(recordings):
    ds = real.larvae(recordings, "after")
    fit = wb.fit_langevin(ds, wb.default_potential(ds), by="odour")
    depth, speed = fit.comparisons[:2].itertuples()  # water minus food
    assert depth.estimate < 0 < speed.estimate and max(depth.p_adjusted, speed.p_adjusted) < 0.05
    assert "keeps away" not in " ".join(fit.findings)


def test_the_beads_trap_is_a_pit(recordings):
    ds = real.bead(recordings)
    depth, speed, drift = wb.fit_langevin(ds, wb.default_potential(ds)).influence.itertuples()
    assert depth.estimate == pytest.approx(1.4, abs=0.3) and depth.p < 0.01
    assert min(speed.p, drift.p) > 0.05


def test_the_neutrophils_drift_is_stated_with_its_direction(recordings):
    ds = wb.read(recordings / "neutrophils.csv.gz")
    words = " ".join(wb.fit_langevin(ds, wb.default_potential(ds)).findings)
    assert "drifts towards higher x" in words and "drifts towards lower y" in words


def test_the_rats_surface_is_tested_by_day(rats):
    effects = wb.fit_langevin(rats, wb.default_potential(rats), formula="day").effects
    assert effects.set_index("term").p["surface"] < 0.01


@pytest.mark.parametrize(("noise", "waiting"), [(0, True), (1, True), (1, False)])
def test_planned_reaches_fail_and_state_no_effect(recordings, noise, waiting):
    few = wb.select(real.cursors(recordings), participant=range(1, 16))
    reaches = real.straight_reaches(few, noise, waiting)
    fit = wb.fit_langevin(reaches, wb.default_potential(reaches), strict=False)
    assert (fit.verdict, fit.findings) == ("fails", [])
    assert "attracts" not in repr(fit) and "repels" not in repr(fit)


def test_a_second_push_added_to_the_default_is_the_same_model():
    model = wb.LangevinModel(wb.Propulsion(), {"propulsion": 5}, mass=0.5, noise=2, rate=30)
    ds = wb.simulate(model, 30, 20, seed=0)
    potential = wb.default_potential(ds, degree=0)
    fit = wb.fit_langevin(ds, potential + wb.Propulsion())
    assert list(potential) == list(fit.terms) == [wb.Propulsion()]
    assert (fit.coefficients.estimate["propulsion"], fit.mass) == pytest.approx((5, 0.5), rel=0.1)
    assert wb.Propulsion() not in list(wb.default_potential(truth.study(0, 12, 10)))


@pytest.mark.parametrize(("spread", "rate"), [(7.0, 2.5), (3.0, 2.5), (3.0, 20)])
def test_a_steady_swimmer_is_recovered_on_short_and_long_steps(spread, rate):
    rng, noise = np.random.default_rng(0), 2 * spread**2
    (position, velocity), path = rng.normal(0, 30, (2, movers := round(1000 / rate), 2)), []
    for _ in range(8000):  # Euler's steps of 5 ms, with a mass of 1 s
        force = 27 * velocity / np.linalg.norm(velocity, axis=1, keepdims=True) - 0.1 * position
        velocity = (
            velocity + (force - velocity) / 200 + rng.normal(0, (noise / 200) ** 0.5, (movers, 2))
        )
        path.append(position := position + velocity / 200)
    x, y = np.array(path[1000 :: round(200 / rate)]).T
    trial, step = np.indices(x.shape).reshape(2, -1)
    frame = pd.DataFrame({"trial": trial, "time": step / rate, "x": x.ravel(), "y": y.ravel()})
    fit = wb.fit_langevin(wb.from_frame(frame), wb.Propulsion() + wb.Polynomial(2))
    found = fit.mass, fit.coefficients.estimate["propulsion"], fit.model.noise.trace() / 2
    assert fit.step == pytest.approx(1 / rate) and found == pytest.approx((1, 27, noise), rel=0.1)
