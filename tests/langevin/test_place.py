"""The spatial index and the grid, against shapely and against summing feature by feature."""

import numpy as np
import pandas as pd
import pytest
import shapely

import workbench as wb
from workbench.langevin.terms import Layouts, Place
from workbench.trajectories.features import Feature, layouts, tidy_features


def star(rng, vertices):
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    radii = rng.uniform(0.5, 1.5) * (1 + 0.4 * np.sin(5 * angles) + 0.1 * rng.random(vertices))
    return shapely.Polygon(rng.uniform(-2, 2, 2) + (radii * [np.cos(angles), np.sin(angles)]).T)


def shapes(rng):
    walk = shapely.LineString(rng.normal(0, 0.2, (70, 2)).cumsum(axis=0))
    holed = shapely.box(-2, -2, 1, 1).difference(shapely.Point(0, 0).buffer(0.5))
    two = shapely.MultiPolygon([shapely.box(0, 0, 1, 1), shapely.box(2, 0, 3, 2)])
    mixed = shapely.GeometryCollection([two, walk, shapely.Point(-3, 3)])
    plain = [shapely.Point(rng.uniform(-3, 3, 2)) for _ in range(6)]
    straight = shapely.LineString([(0, 0), (1, 1), (2, 2), (2, 2), (1, 1)])
    return [star(rng, 500), star(rng, 7).boundary, walk, holed, two, mixed, straight, *plain]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("reach", [0, 0.4, np.inf])
def test_each_point_finds_the_features_of_its_own_stimulus(seed, reach):
    rng = np.random.default_rng(seed)
    drawn = np.array(shapes(rng) * 2)
    owners = rng.choice(["", "a", "b"], len(drawn))
    table = pd.DataFrame({"stimulus": owners, "kind": "k", "geometry": [s.wkt for s in drawn]})
    every = Layouts(layouts(tidy_features(table, 2)))
    points = np.vstack([rng.uniform(-4, 4, (3000, 2)), rng.integers(-6, 7, (90, 2)) / 2])
    stimuli = rng.choice(["a", "b", "other"], len(points))
    place = Place(points, every, stimulus=every.codes(stimuli))
    true = shapely.distance(shapely.points(points)[:, None], drawn)
    true[(owners != "") & (owners != stimuli[:, None]) | (true > reach)] = np.inf
    np.testing.assert_allclose(place.distance("k", reach + 1e-12), true.min(axis=1), atol=1e-9)
    total = np.zeros(len(points))
    for pairs in place.near("k", reach + 1e-12):
        np.add.at(total, pairs.point, 1 + np.hypot(*pairs.offset.T))
    np.testing.assert_allclose(total, np.where(true < np.inf, 1 + true, 0).sum(axis=1), atol=1e-9)


@pytest.mark.parametrize("inside", [True, False])
def test_a_barrier_follows_a_fine_outline(inside):
    rng = np.random.default_rng(0)
    region, points = star(rng, 2000), rng.uniform(-5, 5, (2000, 2))
    side = np.where(shapely.contains_xy(region, *points.T) == inside, -1, 1)
    excess = np.maximum(side * shapely.distance(shapely.points(points), region.boundary) + 0.2, 0)
    place = Place(points, [Feature("wall", points[:1], shape=region.boundary)])
    np.testing.assert_allclose(wb.Barrier("wall", 0.2, inside).heights(place)[:, 0], excess**2)


def test_moving_points_are_where_their_tracks_say():
    rng = np.random.default_rng(0)
    tracks = [Feature("k", rng.normal(size=(n, 3)), np.sort(rng.random(n))) for n in (2, 9, 30)]
    points, time = rng.normal(size=(500, 3)), rng.uniform(-0.2, 1.2, 500)
    places = [np.transpose([np.interp(time, f.times, x) for x in f.track.T]) for f in tracks]
    true = np.linalg.norm(points - places, axis=2).min(axis=0)
    np.testing.assert_allclose(Place(points, tracks, time).distance("k"), true)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize(
    "term",
    [wb.Well("k"), wb.Well("k", 2), wb.Gaussian("k", 2), wb.Gravity("k", 2), wb.Zohdi("k", 2)],
    ids=repr,
)
def test_many_features_pull_as_the_sum_of_each(term, dims):
    rng = np.random.default_rng(dims)
    features = [Feature("k", centre) for centre in rng.uniform(0, 6, (90, 1, dims))]
    scenes = {"": features[:30], "a": features[30:] + features[:30], "b": features[:30]}
    points, stimuli = rng.uniform(-15, 21, (2000, dims)), rng.choice(["a", "b"], 2000)
    each = np.array([term.forces(Place(points, [feature])) for feature in features])
    true = each[:30].sum(axis=0) + each[30:].sum(axis=0) * (stimuli == "a")[:, None, None]
    every = Layouts(scenes)
    found = term.forces(Place(points, every, stimulus=every.codes(stimuli)))
    error = abs(found - true).max(axis=(0, 1)) / abs(true).max(axis=(0, 1))
    assert np.all(error < 1e-3)


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_many_points_have_the_pairs_that_a_few_at_a_time_have(dims):
    rng = np.random.default_rng(dims)
    points = rng.integers(-30, 30, (1500, dims)) / 10  # some lie exactly at the reach
    centres = rng.integers(-30, 30, (3, 2, 1, dims)) / 10
    shared, *own = ([Feature("k", centre) for centre in group] for group in centres)
    every = Layouts({"": shared, "a": own[0] + shared, "b": own[1] + shared})
    place = Place(points, every, stimulus=np.arange(1500) // 7 % 3)
    parts = [place.take(rows).distance("k", 0.7) for rows in np.split(np.arange(1500), 5)]
    assert np.isfinite(parts).any()
    np.testing.assert_array_equal(place.distance("k", 0.7), np.concatenate(parts))
