import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.langevin.terms import Intercept, Place, Scene, Spring
from workbench.trajectories.features import layouts, tidy_features

SHAPES = ["POINT (0.2 0.1)", "LINESTRING (-1 1, 0 1.2, 1 0.4)", "POLYGON ((0 0, 1 0, 1 1, 0 0))"]
TERMS = [
    wb.Well("spot"),
    wb.Well("spot", 0.9),
    wb.Gaussian("spot", 0.7),
    wb.Gravity("spot", 0.3),
    wb.Zohdi("spot", 0.3, attraction=1.5, repulsion=2),
    wb.Barrier("spot", margin=0.4),
    wb.Barrier("spot", margin=0.4, inside=False),
    wb.Drag("spot", 0.5),
    wb.Radial("spot", lambda d: -np.exp(-d * d)),
    wb.Field("ridges", lambda p: np.cos(p[:, 0]) * p[:, -1]),
    wb.Drift(),
    wb.Propulsion(),
    wb.Polynomial(1),
    wb.Polynomial(5),
    wb.Polynomial(4, cross=False),
    wb.Spline(5),
    Intercept(),
    Spring(),
]


def model(term, strengths, features, dims=2, **options):
    features = pd.DataFrame(features)
    return wb.LangevinModel(
        term, strengths, mass=1, noise=1, features=features, dims=dims, **options
    )


@pytest.mark.parametrize("term", TERMS, ids=repr)
@pytest.mark.parametrize("dims", [1, 2, 3])
def test_the_force_is_minus_the_gradient_of_the_height(term, dims):
    rows = [
        {"kind": "spot", "geometry": shape, "z": 0.3} for shape in SHAPES[: 1 if dims == 1 else 3]
    ]
    features = layouts(tidy_features(pd.DataFrame(rows), dims))[""]
    term = term.adapted(Scene((-2.0,) * dims, (2.0,) * dims, (0.3,) * dims))
    rng = np.random.default_rng(dims)
    points = rng.uniform(-2, 2, (200, dims))
    drops = [
        term.heights(Place(points - nudge, features))
        - term.heights(Place(points + nudge, features))
        for nudge in 1e-6 * np.eye(dims)
    ]
    forces = term.forces(Place(points, features))
    assert forces.shape == (200, dims, len(term.names(dims)))
    np.testing.assert_allclose(forces, np.stack(drops, axis=1) / 2e-6, atol=1e-5, rtol=1e-5)
    nowhere = Place(points[:0], features)
    assert term.forces(nowhere).shape[0] == term.heights(nowhere).shape[0] == 0
    strengths = rng.normal(size=forces.shape[2])
    np.testing.assert_allclose(term.force(Place(points, features), strengths), forces @ strengths)


def test_closed_forms():
    spot = {"kind": ["spot"], "x": [1.0], "y": [2.0]}
    points = [[1.3, 2.4], [3.0, 2.0]]
    well = model(wb.Well("spot", 1), {"spot well": 3}, spot)
    np.testing.assert_allclose(well.potential(points), [3 * (0.25 - 1), 0])
    np.testing.assert_allclose(well.force(points), [[-1.8, -2.4], [0, 0]])
    axes = model(wb.Well("spot", 1, per_axis=True), {"spot well x": 1, "spot well y": 5}, spot)
    np.testing.assert_allclose(axes.force(points), [[-0.6, -4.0], [0, 0]])
    pit = model(wb.Gaussian("spot", 2), {"spot gaussian": 4}, spot)
    np.testing.assert_allclose(pit.potential(points)[1], -4 * np.exp(-0.5))
    powers = model(wb.Polynomial(3), {"x^2 y": 2, "y": 1}, spot)
    np.testing.assert_allclose(powers.force([[3, 5]]), [[-60, -19]])


def test_a_barrier_is_flat_on_the_movers_side():
    for shape in ("POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))", "LINESTRING (0 0, 4 0, 4 4, 0 4, 0 0)"):
        wall = model(
            wb.Barrier("pool"), {"pool barrier": 2}, {"kind": ["pool"], "geometry": [shape]}
        )
        np.testing.assert_allclose(wall.potential([[2, 2], [3.9, 1], [5.5, 1]]), [0, 0, 4.5])
    edge = {"kind": ["pool"], "geometry": ["LINESTRING (0 0, 4 0)"]}
    with pytest.raises(ValueError, match="no inside"):
        model(wb.Barrier("pool"), {}, edge).force([[1, 1]])


def test_a_moving_point_pulls_from_where_it_is():
    track = {"kind": "prey", "time": [0.0, 10.0], "x": [0.0, 20.0], "y": 0.0}
    chase = model(wb.Well("prey"), {"prey well": 0.5}, track)
    np.testing.assert_allclose(chase.force([[0, 1]], time=2.5), [[5, -1]])


def test_terms_add_and_show_themselves():
    potential = sum([wb.Well("a", 0.5), wb.Well("a", 2), wb.Polynomial(2, cross=False)])
    assert potential.names(2) == ["a well", "a well (2)", "x", "x^2", "y", "y^2"]
    assert (
        eval(repr(potential), vars(wb) | {"Well": wb.Well, "Polynomial": wb.Polynomial})
        == potential
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wb.Well("a", -1), "positive length"),
        (lambda: wb.Gaussian("a", "wide"), "positive length"),
        (lambda: wb.Gaussian("a", None), "positive length"),
        (lambda: wb.Polynomial(0), "from 1 to 10"),
        (lambda: wb.Polynomial(2.5), "whole number"),
        (lambda: model(wb.Drift(), {"drift": 1}, {}), "drift x, drift y"),
        (lambda: model(wb.Drift(), {"drift x": {"a": 1, "b": 2}}, {}), "need by="),
        (lambda: wb.LangevinModel(None, mass=1, noise=[[1, 2], [2, 1]]), "covariance"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_wall_friction_slows_only_the_motion_across_the_edge(dims, tmp_path):
    grid = np.stack(np.meshgrid(*[np.linspace(0, 10, 11)] * dims), axis=-1).reshape(-1, dims)
    term = wb.WallFriction(2).adapted(Scene((0,) * dims, (10,) * dims, (5,) * dims, visited=grid))
    wb.save(model(term, {}, None, dims), tmp_path / "model.nc")
    (term,) = wb.load(tmp_path / "model.nc").terms
    points = np.full((4, dims), 5.0)
    points[:, 0] = 5, 9, 0.5, 11
    expected = np.outer([0, -1.5, -2.25, -3], np.eye(dims)[0])
    forces = term.forces(Place(points, velocity=np.full((4, dims), 3.0)))
    np.testing.assert_allclose(forces[:, :, 0], expected, atol=1e-12)
