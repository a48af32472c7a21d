from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import shapely

import workbench as wb
from workbench.langevin.simulate import batch

HOME = pd.DataFrame({"kind": ["home"], "x": [0.0], "y": [0.0]})


def at(ds, sample):
    return ds.position.values[ds.first_sample.values + sample]


def well(strength=2.0, radius=None, **options):
    options = {"mass": 0.2, "noise": 6.0, "features": HOME, "rate": 12} | options
    return wb.LangevinModel(wb.Well("home", radius), {"home well": strength}, **options)


@pytest.mark.parametrize(
    ("scheme", "mass", "substeps"),
    [("baoab", 0.2, None), ("euler", 0.2, 60), ("eq9", 0.2, 8), ("eq10", 0.2, 30), (None, 0, None)],
)
def test_every_scheme_reaches_the_boltzmann_distribution(scheme, mass, substeps):
    ds = wb.simulate(well(mass=mass), 8000, 2.5, seed=0, scheme=scheme, substeps=substeps)
    assert at(ds, 30).var() == pytest.approx(6 / 2 / (2 * 2.0), rel=0.05)


def test_a_free_mover_spreads_by_ornsteins_formula_with_correlated_noise():
    noise, mass, t = np.array([[4.0, 1.5], [1.5, 2.0]]), 0.3, 1.0
    ds = wb.simulate(wb.LangevinModel(None, mass=mass, noise=noise, rate=10), 20000, t, seed=1)
    decay = np.exp(-t / mass)
    spread = t - mass * (3 - 4 * decay + decay**2) / 2
    np.testing.assert_allclose(np.cov(at(ds, 10).T), noise * spread, rtol=0.05)


def bend_correlations(mass, memory, rate):
    """A free mover's second differences: their variance at a noise of 1, and two correlations."""
    t = np.arange(-2, 5) / rate
    times = [(own, other) for own, other in ((mass, memory), (memory, mass)) if own]
    spread = abs(t) + sum(a**3 * np.expm1(-abs(t) / a) / (a**2 - b**2) for a, b in times)
    covariances = np.diff(spread, 4) / -2
    return covariances[0], *(covariances[1:] / covariances[0])


@pytest.mark.parametrize("terms", [None, wb.Propulsion()], ids=["one draw", "one for each"])
@pytest.mark.parametrize(
    ("mass", "memory", "substeps"),
    [(0.2, 0, None), (0.2, 0.05, None), (0, 0.2, None), (0.01, 0.001, 1)],
)
def test_positions_are_exactly_as_rough_as_the_models(terms, mass, memory, substeps):
    model = wb.LangevinModel(terms, mass=mass, force_memory=memory, noise=1)
    paths = wb.simulate(model, 2000, 2, seed=0, substeps=substeps).position.values
    bends = np.diff(paths.reshape(2000, -1, 2)[:, 40:], 2, axis=1)
    variance, *correlations = bend_correlations(mass, memory, 60)
    found = [np.mean(bends[:, lag:] * bends[:, :-lag]) / bends.var() for lag in (1, 2)]
    assert bends.var() == pytest.approx(variance, rel=0.015)
    assert found == pytest.approx(correlations, abs=0.008)


def test_the_first_steps_from_rest_and_a_traps_variance_are_right():
    free = wb.simulate(wb.LangevinModel(None, mass=0.2, noise=1), 20000, 0.05, seed=0)
    decay = np.exp(-(t := np.arange(1, 4) / 60) / 0.2)
    spread = t - 0.2 * (3 - 4 * decay + decay**2) / 2
    assert [at(free, k).var() for k in (1, 2, 3)] == pytest.approx(spread, rel=0.025)
    trapped = wb.simulate(well(20.0, rate=60), 2000, 8, seed=0)
    assert trapped.position[trapped.time > 2].var() == pytest.approx(6 / 2 / 40, rel=0.02)


def test_a_fit_does_not_take_simulated_paths_for_filtered():
    bowl = wb.LangevinModel(wb.Polynomial(2), {"x^2": 1, "y^2": 1}, mass=0.2, noise=6)
    fit = wb.fit_langevin(wb.simulate(bowl, 40, 10, seed=0), wb.Polynomial(2))
    assert fit.step == pytest.approx(1 / 60) and fit.mass == pytest.approx(0.2, rel=0.05)


def test_without_noise_a_well_is_a_damped_oscillator():
    ds = wb.simulate(well(noise=0.0), 1, 3, start=(1, 0), substeps=20)
    t, frequency = ds.time.values, np.sqrt(4 / 0.2 - 2.5**2)
    expected = np.exp(-2.5 * t) * (np.cos(frequency * t) + 2.5 / frequency * np.sin(frequency * t))
    np.testing.assert_allclose(ds.position.values[:, 0], expected, atol=1e-4)


def test_the_papers_euler_scheme_needs_substeps_in_its_own_target_well():
    stiff = well(13.0, mass=0.1803)
    assert abs(wb.simulate(stiff, 20, 15, 0, scheme="euler", substeps=1).position).max() > 1e6
    assert abs(wb.simulate(stiff, 20, 15, 0, scheme="euler").position).max() < 3


def test_drag_sets_the_terminal_speed():
    terms, strengths = wb.Drift() + wb.Drag("home", 1e3), {"drift x": 6, "home drag": 2}
    ds = wb.simulate(wb.LangevinModel(terms, strengths, mass=0.1, noise=0, features=HOME), 1, 2)
    assert np.diff(ds.position.values[-2:, 0]) * 60 == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("mass", [0, 0.2])
def test_walls_keep_movers_in_and_evenly_spread(mass):
    free = wb.LangevinModel(None, mass=mass, noise=6)
    box = wb.simulate(free, 3000, 3, seed=2, walls=[(-1, -2), (1, 2)])
    assert np.all(abs(box.position.values) <= [1, 2])
    np.testing.assert_allclose(at(box, 180).var(axis=0), [1 / 3, 4 / 3], rtol=0.08)
    pool = shapely.Point(0, 0).buffer(2)
    round_ = wb.simulate(free, 1500, 3, seed=2, walls=pool.wkt)
    assert np.hypot(*round_.position.values.T).max() <= 2
    assert (at(round_, 180) ** 2).sum(axis=1).mean() == pytest.approx(2, rel=0.06)


def test_first_arrival_times_follow_the_inverse_gaussian():
    goal = pd.DataFrame({"kind": ["goal"], "x": [13.0]})
    drift = wb.LangevinModel(
        wb.Drift(), {"drift x": 2}, mass=0, noise=1, features=goal, dims=1, rate=200
    )
    ds = wb.simulate(drift, 3000, 10, seed=3, until=("goal", 10), substeps=5)
    times = (ds.n_samples.values - 1) / 200
    assert ds.arrived.all() and np.all(at(ds, ds.n_samples.values - 1) >= 3)
    assert (times.mean(), times.var()) == pytest.approx((3 / 2, 3 / 8), rel=0.08)
    assert wb.simulate(drift, 50, 0.1, seed=3, until=("goal", 10)).arrived.sum() == 0


def test_people_vary_as_the_model_says():
    varied = wb.LangevinModel(wb.Drift(), {"drift x": 5}, mass=0, noise=0, variation={"drift x": 2})
    ds = wb.simulate(varied, 2000, 1, seed=4, participants=1000)
    speeds = pd.Series(at(ds, 60)[:, 0]).groupby(ds.participant.values)
    assert speeds.ngroups == 1000 and speeds.std().max() < 1e-9
    assert (speeds.mean().mean(), speeds.mean().std()) == pytest.approx((5, 2), rel=0.07)


@pytest.mark.parametrize("radius", [None, 30])
def test_each_path_feels_its_own_stimulus_and_level(radius):
    features = pd.DataFrame({"stimulus": ["a", "b", "b"], "kind": "home", "x": [-5, 4, 6], "y": 0})
    model = well({"drawn": 2, "not": 0}, radius, noise=0, features=features, by="group")
    ds = wb.simulate(model, 8, 6)
    expected = np.where(ds.group == "drawn", np.where(ds.stimulus == "a", -5, 5), 0)
    np.testing.assert_allclose(at(ds, 72)[:, 0], expected, atol=1e-3)
    assert set(zip(ds.stimulus.values, ds.group.values, strict=True)) == {
        (s, g) for s in "ab" for g in ("drawn", "not")
    }


def test_a_seed_fixes_the_paths_whoever_integrates_them(search_fit, monkeypatch):
    monkeypatch.setattr(batch, "BATCH_PATHS", 8)
    first = wb.simulate(search_fit, 30, 2, seed=5)
    with ThreadPoolExecutor(3) as pool:
        assert first.identical(wb.simulate(search_fit, 30, 2, seed=5, executor=pool))
    assert not first.position.equals(wb.simulate(search_fit, 30, 2, seed=6).position)


def test_a_simulation_is_a_dataset_that_gives_its_fit_back(bowl_fit):
    paths = wb.simulate(bowl_fit, 300, 15, seed=6)
    again = wb.fit_langevin(paths, bowl_fit.terms)
    assert paths.attrs["source"] == "simulated"
    assert again.mass == pytest.approx(bowl_fit.mass, rel=0.05)
    depths = [fit.coefficients.estimate["target gaussian"] for fit in (again, bowl_fit)]
    assert depths[0] == pytest.approx(depths[1], rel=0.06)


def test_a_new_layout_moves_the_search(search_fit):
    def arrivals(x):
        layout = pd.DataFrame({"kind": ["target"], "x": [x], "y": [-4.0]})
        paths = wb.simulate(search_fit, 200, 5, 7, features=layout, until="target", group="blind")
        return paths.arrived.mean()

    assert arrivals(-3.5) > 0.6 > 0.3 > arrivals(-8.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be a whole number"),
        ({"n": 10**7, "duration": 1e4}, "limit"),
        ({"duration": -1}, "duration"),
        ({"duration": [1, 2]}, "duration"),
        ({"scheme": "rk4"}, "baoab"),
        ({"walls": [(1, 1), (2, 2)]}, "outside the walls"),
        ({"walls": "LINESTRING (0 0, 1 1)"}, "polygon"),
        ({"until": "home"}, "how near"),
        ({"until": "away"}, "The kinds are: home"),
        ({"group": "blind"}, 'does not depend on "group"'),
        ({"start": (1, 2, 3)}, "2 numbers"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        wb.simulate(well(), **{"n": 3, "duration": 1} | options)


def test_a_surface_that_falls_away_is_reported():
    hill = wb.LangevinModel(wb.Polynomial(4), {"x^4": -1}, mass=0.2, noise=6)
    with pytest.raises(ValueError, match="infinity"):
        wb.simulate(hill, 10, 20, seed=0)


def test_a_start_on_a_rim_or_a_cusp_needs_no_great_number_of_substeps():
    rim = wb.simulate(well(radius=1), 200, 1, seed=0, start=(1, 0), scheme="euler")
    funnel = wb.Radial("home", lambda d: -np.exp(-d))
    cusp = wb.LangevinModel(funnel, {"home radial": 5}, mass=0.2, noise=6, features=HOME, rate=12)
    assert abs(rim.position).max() < 15
    assert abs(wb.simulate(cusp, 200, 1, seed=0, scheme="euler").position).max() < 15


def test_paths_integrated_a_step_for_each_sample_give_their_model_back():
    fit = wb.fit_langevin(wb.simulate(well(rate=60), 80, 15, seed=0, substeps=1), wb.Well("home"))
    assert fit.mass == pytest.approx(0.2, rel=0.05)
    assert fit.coefficients.estimate["home well"] == pytest.approx(2, rel=0.08)
    assert fit.notes == []


@pytest.mark.parametrize("name", ["n", "seed", "start", "time", "duration"])
def test_a_label_may_have_an_arguments_name(name):
    model = wb.LangevinModel(wb.Drift(), {"drift x": {1: 2, 5: 7}}, mass=0, noise=0, by=name)
    ds = wb.simulate(model, 2, 1, labels={name: 5})
    assert at(ds, 60)[:, 0] == pytest.approx([7, 7])
    assert model.force([[0, 0]], labels={name: 1})[0, 0] == 2
    assert model.potential([[1, 0]], labels={name: 5}) == -7


def test_each_level_has_its_own_mass_noise_and_force_memory(tmp_path):
    masses, noises = {"a": 0.3, "b": 0.1, "c": 0}, {"a": 4, "b": [1, 9], "c": 2}
    memories = {"a": 0, "b": 0.25, "c": 0.5}
    model = wb.LangevinModel(
        None, mass=masses, noise=noises, force_memory=memories, by="k", rate=10, y_down=True
    )
    wb.save(model, tmp_path / "model.nc")
    ds = wb.simulate(wb.load(tmp_path / "model.nc"), 18000, 1, seed=0)
    t = np.linspace(0, 1, 2001)[1:]
    for level, mass in masses.items():  # the position's response to an impulse, t later
        tau = memories[level]
        lag = sum(own * np.exp(-t / own) * s for own, s in ((mass, 1), (tau, -1)) if own)
        expected = np.multiply(noises[level], np.mean((1 - lag / (mass - tau)) ** 2))
        np.testing.assert_allclose(at(ds, 10)[ds.k == level].var(axis=0), expected, rtol=0.05)
    assert ds.attrs["y_down"] == 1
    assert model.replace(mass=0.3).mass == 0.3
    with pytest.raises(
        ValueError, match='mass needs a value for every level, and has none for "b"'
    ):
        model.replace(mass={"a": 1})


@pytest.mark.parametrize("mass", [0, 1e-5])
def test_without_mass_a_trap_is_right_at_a_step_for_each_relaxation_time(mass):
    ds = wb.simulate(well(0.5, mass=mass, noise=2, rate=1), 4000, 30, seed=0)
    x = ds.position.values.reshape(4000, 31, 2)[:, 5:]
    assert x.var() == pytest.approx(1, rel=0.015)
    assert np.mean(x[:, 1:] * x[:, :-1]) / x.var() == pytest.approx(np.exp(-1), rel=0.015)


def test_without_mass_less_friction_gets_more_substeps():
    slippery = well(1.0, mass=0, noise=4, rate=2, friction=0.1)
    assert at(wb.simulate(slippery, 4000, 0.5, seed=0), 1).var() == pytest.approx(10, rel=0.04)


def test_propulsion_gives_speeds_their_stationary_distribution():
    model = wb.LangevinModel(wb.Propulsion(), {"propulsion": 3}, mass=0.5, noise=1.5, rate=50)
    ds = wb.simulate(model, 5000, 4, seed=0)
    speeds = np.hypot(*(at(ds, 200) - at(ds, 199)).T) * 50
    grid = np.linspace(0, 12, 1000)
    density = grid * np.exp(-((grid - 3) ** 2) * 0.5 / 1.5)
    mean = np.average(grid, weights=density)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=density))
    assert (speeds.mean(), speeds.std()) == pytest.approx((mean, sd), rel=0.03)
    assert not model.potential([[1, 2]]).any() and not model.force([[1, 2]]).any()


def test_a_layout_can_be_moved_with_its_shapes():
    shapes = {"kind": ["home", "wall"], "geometry": ["LINESTRING (0 0, 2 0)", "POINT (9 9)"]}
    moved = well(features=pd.DataFrame(shapes)).moved("home", (5, 5))
    assert moved.geometry.tolist() == ["LINESTRING (4 5, 6 5)", "POINT (9 9)"]
    assert moved.x.tolist() == [5, 9]


def test_people_vary_in_mass_and_noise():
    pushed = wb.LangevinModel(
        wb.Drift(), {"drift x": 1}, mass=0.1, noise=0, variation={"mass": 0.3}
    )
    lags = 3 - at(wb.simulate(pushed, 2000, 3, seed=0, participants=2000, substeps=9), 180)[:, 0]
    assert (np.median(lags), np.log(lags).std()) == pytest.approx((0.1, 0.3), rel=0.05)
    shaken = wb.LangevinModel(None, mass=0, noise=2, rate=1, variation={"noise": 0.5})
    paths = wb.simulate(shaken, 1000, 400, seed=0, participants=1000).position.values
    noises = np.diff(paths.reshape(1000, -1, 2), axis=1).var(axis=(1, 2))
    assert (np.median(noises), np.log(noises).std()) == pytest.approx((2, 0.5), rel=0.07)


@pytest.mark.parametrize("mass", [0, 0.05])
def test_a_drags_noise_factor_scales_the_steps_inside_it_alone(mass):
    calm = wb.LangevinModel(
        wb.Drag("home", 50), mass=mass, noise=2, features=HOME, noise_factors={"home drag": 0.25}
    )
    starts = np.repeat([[0, 0], [100, 0]], 400, axis=0)
    paths = wb.simulate(calm, 800, 1, seed=0, start=starts).position.values.reshape(2, 400, -1, 2)
    inside, outside = np.diff(paths[:, :, 15:], axis=2).var(axis=(1, 2, 3))
    free = 2 * (1 / 60 + mass * np.expm1(-1 / 60 / (mass or 1)))  # Ornstein's formula
    assert (inside, outside) == pytest.approx((0.25 * free, free), rel=0.04)


def test_rests_take_their_share_of_the_time_and_their_real_lengths():
    resting = {"busy": 0, "idle": 0.4}
    model = wb.LangevinModel(
        None, mass=0.1, noise=1, rate=20, by="kind", resting=resting, rest_lengths=[0.5, 1.5]
    )
    ds = wb.simulate(model, 200, 40, seed=0)
    still = np.diff(ds.position.values[:, 0].reshape(200, -1)) == 0
    assert not still[ds.kind == "busy"].any()
    assert still[ds.kind == "idle"].mean() == pytest.approx(0.4, abs=0.02)
    edges = np.flatnonzero(np.diff(np.pad(still, ((0, 0), (1, 1))).ravel()))
    lengths = edges[1::2] - edges[::2]
    assert [np.mean(lengths == 10), np.mean(lengths == 30)] == pytest.approx([0.5, 0.5], abs=0.07)


def test_resting_half_of_the_time_doubles_a_search():
    goal = pd.DataFrame({"kind": ["goal"], "x": [13.0]})
    given = {"mass": 0, "noise": 1, "features": goal, "dims": 1, "rest_lengths": [0.2]}
    model = wb.LangevinModel(wb.Drift(), {"drift x": 2}, resting=0.5, **given)
    ds = wb.simulate(model, 1500, 15, seed=0, until=("goal", 10), substeps=3)
    assert (ds.n_samples.values.mean() - 1) / 60 == pytest.approx(2 * 3 / 2, rel=0.07)


def test_a_calm_spot_and_rests_come_back_from_their_simulation():
    terms = wb.Well("home") + wb.Drag("home", 1.0)
    given = {"mass": 0.2, "noise": 6, "features": HOME, "resting": 0.25, "rest_lengths": [0.5, 1]}
    model = wb.LangevinModel(terms, {"home well": 1}, noise_factors={"home drag": 0.3}, **given)
    paths = wb.simulate(model, 30, 15, seed=0)
    fit = wb.fit_langevin(paths, terms)
    again = fit.model
    assert fit.mass_interval[0] < 0.2 < fit.mass_interval[1]
    assert again.noise.diagonal() / again.mass**2 == pytest.approx(6 / 0.2**2, rel=0.05)
    assert again.noise_factors["home drag"] == pytest.approx(0.3, rel=0.1)
    assert again.resting == pytest.approx(0.25, abs=0.04)
    table = wb.compare_simulated(fit, paths, 1.0)
    np.testing.assert_allclose(
        *table.loc[["speed", "dwell_home"], ["real", "simulated"]].T.values, 0.1
    )
