from dataclasses import replace

import holoviews as hv
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin.searches import FEATURES, TERMS, fit, study, true_model
from tests.plot.test_paths import charts
from workbench.langevin.simulate import ArrivalTimes
from workbench.plot.potentials import ARROW

LABELS = {"stimulus": "b", "group": "quick"}


def layer(figure, kind, index=0):
    return [each for each in figure if type(each) is kind][index]


def grid(image):
    return np.column_stack([image.dimension_values(0), image.dimension_values(1)])


def test_the_map_is_the_fits_potential_and_fades_where_there_are_no_data():
    figure = wb.plot.surface(fit(), **LABELS)
    image, veil = layer(figure, hv.Image), layer(figure, hv.RGB)
    gap = image.dimension_values(2) - fit().potential(grid(image), **LABELS)
    assert np.ptp(gap) < 1e-4
    support, opacity = fit().support(grid(veil)), veil.dimension_values("A") / 255
    assert opacity[support == 0].min() > 0.8 > 0.35 > opacity[support == 1].max()


def test_empty_corners_do_not_swamp_the_colours():
    image = layer(wb.plot.surface(fit(), extent=[(-30, -30), (30, 30)], **LABELS), hv.Image)
    low, high = image.opts.get("plot").kwargs["clim"]
    assert high - low < 20 < 1000 < np.ptp(image.dimension_values(2))


def shafts(figure):
    """The tail and the tip of each arrow, as x + iy. The arrows are the last line of a map."""
    points = layer(figure, hv.Curve, -1).array() @ [1, 1j]
    return points.reshape(-1, len(ARROW)).T[:2]


def test_arrows_point_along_the_force():
    tail, tip = shafts(wb.plot.surface(fit(), arrows=True, **LABELS))
    middle = (tail + tip) / 2
    force = fit().force(np.c_[middle.real, middle.imag], **LABELS) @ [1, 1j]
    assert len(force) > 30
    assert np.angle((tip - tail) / force) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("scale", [0.01, 100])
def test_arrows_fill_their_grid_in_any_unit(scale):
    scaled = wb.fit_langevin(wb.scale(study(), scale), wb.Polynomial(2))
    figure = wb.plot.surface(scaled, arrows=True, part="general")
    (chart,) = charts(figure)
    tail, tip = shafts(figure)
    assert 0.03 < abs(tip - tail).max() / (chart.x_range.end - chart.x_range.start) < 0.06


def test_open_labels_give_a_panel_for_each_level_and_name_the_stimulus():
    figure = wb.plot.surface(fit())
    titles = [chart.title.text for chart in charts(figure)]
    assert titles == ["stimulus a, group quick", "stimulus a, group slow"]
    assert "Of the 2 stimuli this is a" in wb.plot.description(figure)
    assert len(charts(wb.plot.surface(fit(), part="general"))) == 2
    assert len(charts(wb.plot.surface(true_model(), part="general"))) == 1
    with pytest.raises(ValueError, match='no stimulus "z"'):
        wb.plot.surface(fit(), stimulus="z")


def test_a_model_without_data_is_drawn_with_its_wells_at_their_depth():
    table = wb.plot.numbers(wb.plot.surface(true_model(), part="features", **LABELS))
    assert table.set_index("place").iloc[:, -1]["target"] == pytest.approx(-5)
    assert charts(wb.plot.relief(true_model()))


def test_one_axis_is_a_curve_with_its_interval_and_three_are_a_stated_slice():
    band = layer(wb.plot.surface(fit(1), **LABELS), hv.Area)
    expected = fit(1).potential_interval(band.dimension_values(0), **LABELS)
    assert band.dimension_values(2) == pytest.approx(expected.ci_high.to_numpy())
    assert charts(wb.plot.surface(fit(1)))
    with pytest.raises(ValueError, match="needs two axes"):
        wb.plot.relief(fit(1))

    figure = wb.plot.surface(fit(3), z=0.25, **LABELS)
    image = layer(figure, hv.Image)
    points = np.insert(grid(image), 2, 0.25, axis=1)
    assert np.ptp(image.dimension_values(2) - fit(3).potential(points, **LABELS)) < 1e-4
    assert charts(figure)[0].title.text.endswith("z = 0.25")
    assert "slice at z =" in wb.plot.description(wb.plot.relief(fit(3)))


@pytest.mark.parametrize(("azimuth", "side"), [(0, 1), (180, -1)])
def test_the_relief_has_its_dark_pit_on_the_side_of_the_well(azimuth, side):
    features = [{"kind": "pit", "x": 3, "y": 0}]
    model = wb.LangevinModel(
        wb.Gaussian("pit", 1), {"pit gaussian": 1}, mass=0, noise=1, features=features
    )
    figure = wb.plot.relief(model, azimuth=azimuth, elevation=80, extent=[(-5, -5), (5, 5)])
    red, _, blue = layer(figure, hv.RGB).data.astype(int).T
    assert side * (np.nonzero(blue > red + 40)[0].mean() / len(red) - 0.5) > 0.1


def test_the_influence_is_drawn_as_ratios():
    figure = wb.plot.influence(fit())
    depths = fit().influence.query("term == 'target depth'")
    np.testing.assert_allclose(layer(figure, hv.Points)["x"], np.exp(depths.estimate))
    assert "times as likely" in wb.plot.description(figure)
    with pytest.raises(ValueError, match="no feature's depth"):
        wb.plot.influence(wb.fit_langevin(study()))


def test_coefficients_show_each_level_of_each_fit():
    paper = replace(wb.fit_langevin(study(), TERMS, "group", "paper"), checks=())  # else it fails
    figure = wb.plot.coefficients({"corrected": fit(), "paper": paper})
    drawn = {y: x for each in figure.traverse(specs=[hv.Points]) for x, y in each.array([0, 1])}
    ticks = {name: drawn[y] for y, name in figure.opts.get("plot").kwargs["yticks"]}
    assert len(ticks) == 4
    assert (
        ticks["target well, slow, corrected"] == fit().coefficients.estimate["target well [slow]"]
    )
    with pytest.raises(ValueError, match="no feature term"):
        wb.plot.coefficients(wb.fit_langevin(study()))


def test_rates_have_a_panel_for_each_term_and_bear_a_rate_that_failed():
    table = wb.compare_rates(fit(), study(), [20, 10, 0.01])
    figure = wb.plot.rates(table)
    assert [chart.title.text for chart in charts(figure)] == ["mass", "target well"]
    assert len(wb.plot.numbers(figure)) == len(table) == 9
    with pytest.raises(ValueError, match="compare_rates"):
        wb.plot.rates(fit())


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_simulated_carries_the_numbers_of_the_check(dims):
    figure = wb.plot.simulated(fit(dims), study(dims), radius=1.0)
    assert wb.plot.numbers(figure).equals(wb.compare_simulated(fit(dims), study(dims), 1.0))
    assert len(charts(figure)) == (6)


def test_search_times_keep_the_paths_that_never_arrive():
    def search(x):
        layout = [{"kind": "target", "x": x, "y": 0}]
        return wb.simulate(true_model(), 60, 2, 0, features=layout, until="target")

    paths = {"near": search(1.2), "far": search(3.0)}
    figure = wb.plot.search_times(paths)
    for index, ds in enumerate(paths.values()):
        assert layer(figure, hv.Curve, index).array()[-1, 1] == pytest.approx(ds.arrived.mean())
    assert wb.plot.numbers(figure).paths.tolist() == [60, 60]
    assert "higher for far than for near" in wb.plot.description(figure)
    by_group = wb.plot.numbers(wb.plot.search_times(study(), radius=0.5, by="group"))
    assert by_group.paths.to_dict() == {"quick": 12, "slow": 12}


def test_the_words_give_the_share_at_which_an_arrival_curve_ends():
    trials = {"search": "all", "participant": "", "time": [1.0, 2, 3, 4, 5]}
    times = ArrivalTimes(pd.DataFrame(trials | {"arrived": [False, False, False, True, False]}))
    figure = wb.plot.search_times(times)
    assert layer(figure, hv.Curve).array()[-1, 1] == 0.5  # one of the two that were left
    assert "20%" in wb.plot.description(figure) and "50%" in wb.plot.description(figure)


def test_a_surface_whose_y_runs_down_is_its_mirror_image():
    up, down = true_model(), true_model(y_down=True)
    (chart,) = charts(wb.plot.surface(down, **LABELS))
    assert chart.y_range.start > chart.y_range.end
    assert wb.plot.numbers(wb.plot.surface(down)).equals(wb.plot.numbers(wb.plot.surface(up)))
    flipped = true_model(features=FEATURES.assign(y=-FEATURES.y))
    seen, mirrored = (
        layer(wb.plot.relief(each), hv.RGB).data.T.astype(int) for each in (down, flipped)
    )
    pins = [
        np.argwhere((red > 200) & (green < 110) & (blue < 30)).mean(axis=0)
        for red, green, blue in (seen, mirrored)
    ]
    np.testing.assert_allclose(*pins, atol=3)


def test_the_real_feature_stands_among_its_shams():
    figure, table = wb.plot.shams(fit()), fit().shams
    copies, real = (layer(figure, hv.Points, index)["x"] for index in (0, 1))
    assert real.tolist() == table.z_score[table.real].tolist()
    assert copies.tolist() == table.z_score[~table.real].tolist()
    assert f"0 of its {len(copies)} shams" in wb.plot.description(figure)


@pytest.mark.parametrize("dims", [1, 2])
def test_a_fit_that_fails_shows_no_effect(dims):
    failing = replace(fit(dims), converged=False)
    plots = [
        wb.plot.surface,
        wb.plot.coefficients,
        wb.plot.shams,
        wb.plot.influence,
        *[wb.plot.relief][: dims - 1],
    ]
    for figure in (plot(failing) for plot in plots):
        assert "fails its checks" in wb.plot.description(figure)
        assert wb.plot.numbers(figure) is None
        assert all(
            each.label == "target" or type(each) is hv.Labels for each in figure if len(each)
        )
        assert "<img" in wb.plot.html(figure)
    both = wb.plot.coefficients({"sound": fit(dims), "other": failing})
    assert set(wb.plot.numbers(both).fit) == {"sound"}
    assert '"other" fails its checks' in wb.plot.description(both)
