"""Where simulated paths may go, and when twins stop."""

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import stats

import workbench as wb
from workbench.trajectories.region import meets_wall

DISC = shapely.Point(0, 0).buffer(5)
ARENAS = {
    "disc": DISC,
    "ring": DISC.difference(shapely.Point(0, 0).buffer(3)),
    "cross": shapely.box(-5, -0.5, 5, 0.5).union(shapely.box(-0.5, -5, 0.5, 5)),
}


def fitted(visited, features=None, terms=None):
    """A free mover, as if it had been fitted to these positions."""
    starts = pd.DataFrame(visited[:50], columns=list("xyz"[: visited.shape[1]]))
    return wb.LangevinModel(
        terms,
        mass=0.3,
        noise=10,
        rate=10,
        dims=visited.shape[1],
        features=features,
        starts=starts.assign(stimulus="", level="", duration=20.0),
        extent=np.array([visited.min(axis=0), visited.max(axis=0)]),
        visited=visited,
    )


def spread_over(region):
    points = np.random.default_rng(0).uniform(-5, 5, (30000, 2))
    return points[shapely.contains_xy(region, *points.T)][:4000]


def beyond(region, ds):
    return shapely.distance(region, shapely.points(ds.position.values[::3, :2]))


@pytest.mark.parametrize("arena", ARENAS)
def test_paths_fill_the_region_that_the_data_cover(arena):
    visited = spread_over(ARENAS[arena])
    ds = wb.simulate(fitted(visited), 150, seed=0)
    outside = beyond(ARENAS[arena], ds)
    assert outside.max() < (1e-6 if arena == "disc" else 0.4) and np.mean(outside > 0.02) < 0.04
    assert ds.position.values.var() == pytest.approx(visited.var(), rel=0.1)


@pytest.mark.parametrize("dims", [1, 3])
def test_walls_stand_along_every_axis(dims):
    visited = np.random.default_rng(0).uniform(-2, 2, (2000, dims))
    position = wb.simulate(fitted(visited), 50, seed=0).position.values
    assert abs(position).max() <= 2
    np.testing.assert_allclose(position.var(axis=0), 4 / 3, rtol=0.1)


def test_data_that_thin_out_have_walls_only_for_a_surface_that_ends_with_them():
    cloud = np.random.default_rng(0).normal(size=(4000, 2))
    assert abs(wb.simulate(fitted(cloud), 20, seed=0).position).max() > 15
    assert abs(wb.simulate(fitted(cloud, terms=wb.Polynomial(4)), 20, seed=0).position).max() < 5


def test_an_outline_that_held_the_data_is_the_wall_also_once_it_is_changed():
    zone, half = shapely.Point(0, 0).buffer(4.5), shapely.box(-5, -5, 5, 0)
    features = pd.DataFrame({"kind": ["zone", "pool"], "geometry": [zone.wkt, DISC.boundary.wkt]})
    model = fitted(spread_over(DISC.intersection(half)), features)
    ds = wb.simulate(model, 50, seed=0)
    assert not beyond(DISC, ds).any() and ds.position.values[:, 1].max() > 4.6
    larger = pd.DataFrame({"kind": ["pool"], "geometry": [DISC.buffer(2).wkt]})
    assert 1.9 < beyond(DISC, wb.simulate(model, 50, seed=0, features=larger)).max() <= 2
    assert not beyond(zone, wb.simulate(model, 50, seed=0, walls="zone", start=(0, 0))).any()


def test_each_stimulus_has_its_own_outline():
    boxes = [shapely.box(-size, -size, size, size).wkt for size in (1, 3)]
    features = pd.DataFrame({"stimulus": ["a", "b"], "kind": "box", "geometry": boxes})
    model = wb.LangevinModel(None, mass=0.2, noise=6, features=features)
    frame = wb.to_frame(wb.simulate(model, 20, 10, seed=0, walls="box"))
    assert frame.groupby("stimulus").x.max().tolist() == pytest.approx([1, 3], abs=0.02)


def test_a_start_or_a_goal_beyond_the_data_can_be_reached():
    model = fitted(spread_over(ARENAS["ring"]))
    for start in ([9, 0], [5.2, 0]):
        assert wb.simulate(model, 3, seed=0, start=start).position.values[0].tolist() == start
    middle = pd.DataFrame({"kind": ["goal"], "x": [0.0], "y": [0.0]})
    assert (
        wb.simulate(model, 50, seed=0, features=middle, until=("goal", 1)).arrived.values.mean()
        > 0.5
    )


@pytest.mark.parametrize("until", [None, ("home", 0.4)])
def test_twins_stop_as_the_real_trials_did(until):
    home = pd.DataFrame({"kind": ["home"], "x": [0.0], "y": [0.0]})
    truth = wb.LangevinModel(
        wb.Well("home"), {"home well": 0.3}, mass=0.2, noise=4, features=home, rate=20
    )
    real = wb.simulate(truth, 400, 10, seed=0, start=(4, 0), until=until)
    starts = pd.DataFrame({"stimulus": "", "level": "", "x": 4.0, "y": 0.0}, real.trial.values)
    model = truth.replace(starts=starts, extent=np.array([[-4.0, -4], [4, 4]]))
    twins = wb.simulate_twins(model, real, seed=1)
    if until is None:
        assert twins.n_samples.equals(real.n_samples)
    else:
        assert twins.arrived.values.mean() == pytest.approx(real.arrived.values.mean(), abs=0.07)
        assert twins.n_samples.values.mean() == pytest.approx(
            real.n_samples.values.mean(), rel=0.12
        )


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("trials", [1, 40])
def test_a_wall_is_told_from_the_end_of_a_free_walk(dims, trials):
    free = wb.LangevinModel(None, mass=0.2, noise=4, rate=5, dims=dims)
    for walls in (None, [[-3] * dims, [3] * dims]):
        ds = wb.simulate(free, trials, 800 / trials, seed=0, walls=walls)
        assert meets_wall(ds.position.values) == (walls is not None)


def test_simulated_rats_swim_like_the_real_ones(recordings):
    rats = wb.read(recordings / "watermaze")
    twins = wb.simulate_twins(wb.fit_langevin(rats, wb.default_potential(rats)), rats)
    pool = shapely.multipoints(rats.position.dropna("sample").values).convex_hull

    def speeds_and_distances(ds):
        frame = wb.to_frame(ds)
        steps = frame.groupby("trial")[["time", "x", "y"]].diff()
        distances = np.hypot(frame.x - pool.centroid.x, frame.y - pool.centroid.y)
        return (np.hypot(steps.x, steps.y) / steps.time).dropna(), distances.dropna()

    for real, made in zip(*map(speeds_and_distances, (rats, twins)), strict=True):
        assert stats.ks_2samp(real, made).statistic < 0.08
    assert shapely.intersects_xy(pool, *twins.position.values.T).all()
