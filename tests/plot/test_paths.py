import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from bokeh.models import ColumnDataSource, Legend, Plot

import workbench as wb

FEATURES = pd.DataFrame(
    [
        {"kind": "target", "x": 9, "y": 9, "stimulus": "a"},
        {"kind": "wall", "geometry": "MULTILINESTRING ((0 0, 1 0), (0 2, 1 2))"},
        {"kind": "zone", "geometry": "POLYGON ((2 2, 4 2, 4 4, 2 2))", "stimulus": "b"},
        {"kind": "prey", "x": -4, "y": 0, "time": 0},
        {"kind": "prey", "x": 0, "y": 4, "time": 5},
    ]
)


def walks(trials=4, samples=50, axes="xy", features=None, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"trial": np.repeat(np.arange(trials), samples)})
    frame["time"] = np.tile(np.arange(samples) / 10, trials)
    frame["stimulus"] = np.where(frame.trial % 2, "b", "a")
    for axis in axes:
        frame[axis] = rng.normal(size=(trials, samples)).cumsum(axis=1).ravel()
    return wb.from_frame(frame, features=features, units="cm")


def charts(figure):
    return sorted(hv.render(figure).select({"type": Plot}), key=lambda chart: chart.title.text)


def points_sent(figure):
    sources = hv.render(figure).select({"type": ColumnDataSource})
    return sum(len(next(iter(source.data.values()), [])) for source in sources)


def test_a_path_breaks_at_a_lost_position():
    frame = pd.DataFrame({"time": np.arange(5) / 10, "x": [0, 1, np.nan, 3, 4], "y": 1.0})
    curve = wb.plot.paths(wb.from_frame(frame)).traverse(specs=[hv.Curve])[0]
    np.testing.assert_array_equal(curve["x"], [0, 1, np.nan, 3, 4])


def test_each_stimulus_has_its_own_features_and_its_legend_names_them():
    figure = wb.plot.paths(walks(features=FEATURES))
    drawn = [{layer.label for layer in panel if len(layer)} - {"", "start"} for panel in figure]
    assert drawn == [{"target", "wall", "prey"}, {"zone", "wall", "prey"}]
    legends = [legend for legend in hv.render(figure).select({"type": Legend}) if legend.visible]
    named = {item.label.value for legend in legends for item in legend.items}
    assert named == {"start", "target", "wall", "zone", "prey"}
    assert "target (1)" in wb.plot.description(figure)


def test_simulated_paths_stand_beside_the_observed_at_the_same_scale():
    real, model = (walks(features=FEATURES, seed=seed) for seed in (0, 1))
    left, right = charts(wb.plot.paths(real, model, stimulus="b"))
    assert (left.title.text, right.title.text) == ("Observed, stimulus b", "Simulated, stimulus b")
    assert (left.x_range.start, left.y_range.end) == (right.x_range.start, right.y_range.end)


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ("x", {("time (s)", "x (cm)")}),
        ("xy", {("x (cm)", "y (cm)")}),
        ("xyz", {("x (cm)", "y (cm)"), ("x (cm)", "z (cm)")}),
    ],
)
def test_axes_follow_the_number_of_dimensions(axes, expected):
    features = pd.DataFrame([{"kind": "target", **dict.fromkeys(axes, 1.0)}])
    shown = charts(wb.plot.paths(walks(axes=axes, features=features)))
    assert {(chart.xaxis.axis_label, chart.yaxis.axis_label) for chart in shown} == expected


@pytest.mark.parametrize(("trials", "samples"), [(2, 200_000), (4000, 100)])
def test_large_studies_send_few_points(trials, samples):
    study = walks(trials, samples, features=FEATURES)
    for figure in (wb.plot.paths(study), wb.plot.speed(study), wb.plot.pacf(wb.pacf(study))):
        assert 0 < points_sent(figure) < 7000


def test_speed_is_that_of_the_motion_and_spans_no_break():
    time = np.arange(20) / 10
    frame = pd.DataFrame({"time": time, "x": 3 * time, "y": 4 * time, "run": time >= 1})
    frame.loc[frame.run, "x"] += 100
    figure = wb.plot.speed(wb.from_frame(frame.astype({"run": int})))
    speeds = figure.traverse(specs=[hv.Curve])[0]["speed"]
    np.testing.assert_allclose(speeds, [5] * 9 + [np.nan] + [5] * 9)


def test_trials_with_one_sample_or_no_position_still_plot():
    frame = pd.DataFrame(
        {"trial": [1, 2, 2], "time": [0, 0, 0.1], "x": [1, np.nan, np.nan], "y": [1.0, 1, 1]}
    )
    study = wb.from_frame(frame)
    for figure in (wb.plot.paths(study), wb.plot.speed(study), wb.plot.pacf(wb.pacf(study))):
        assert charts(figure)
        assert "nan" not in wb.plot.description(figure)


def test_the_boxes_are_the_quartiles_across_trials():
    result = wb.pacf(walks(trials=30), lags=3)
    figure = wb.plot.pacf(result)
    boxes = next(layer for layer in figure if layer.label == "y")
    low, high = np.quantile(result.pacf.sel(space="y"), [0.25, 0.75], axis=0)
    np.testing.assert_allclose([boxes["y0"], boxes["y1"]], [low, high])
    table = wb.plot.numbers(figure).query("axis == 'y'")
    np.testing.assert_allclose(table["median"], np.median(result.pacf.sel(space="y"), axis=0))


def test_a_dataset_in_place_of_a_pacf_is_explained():
    with pytest.raises(ValueError, match=r"wb\.pacf\(study\)"):
        wb.plot.pacf(walks())


def test_y_that_runs_down_is_drawn_downwards_with_its_numbers_unchanged():
    up = walks(axes="xyz")
    for plot in (wb.plot.paths, wb.plot.path_panel, wb.plot.occupancy, wb.plot.mean_paths):
        figure = plot(up.assign_attrs(y_down=1))
        for chart in charts(figure):
            assert (chart.y_range.start > chart.y_range.end) == (chart.yaxis.axis_label == "y (cm)")
        assert wb.plot.numbers(figure).equals(wb.plot.numbers(plot(up)))


def test_a_map_takes_its_size_and_holds_what_it_is_asked_to():
    (chart,) = charts(wb.plot.path_panel(walks(), extent=[(0, 0), (90, 9)], panel_size=(300, 100)))
    x, y = chart.x_range, chart.y_range
    assert (chart.frame_width, chart.frame_height) == (300, 100)
    assert x.end > 90 and (x.end - x.start) / (y.end - y.start) == pytest.approx(3)
    with pytest.raises(ValueError, match=r"\(width, height\)"):
        wb.plot.speed(walks(), panel_size=300)


def test_a_label_may_have_the_name_of_an_argument():
    study = walks().assign(colour=("trial", ["red", "red", "red", "blue"]))
    assert wb.plot.numbers(wb.plot.paths(study, labels={"colour": "blue"})).trial.tolist() == ["3"]


def test_named_datasets_have_a_panel_each_on_one_scale():
    far, near = charts(wb.plot.paths({"near": walks(), "far": walks(seed=1, features=FEATURES)}))
    assert (far.title.text, near.title.text) == ("far", "near")
    assert far.x_range.end == near.x_range.end


def test_a_pen_in_the_air_is_drawn_unlike_ink():
    frame = pd.DataFrame({"time": np.arange(9) / 10, "x": np.arange(9.0) ** 2, "y": 1.0})
    pen = wb.from_frame(frame.assign(contact=[1, 1, 1, 0, 0, 0, 1, 1, 1]))
    for figure, axis, expected in (
        (wb.plot.paths(pen), "x", [9, 16, 25]),
        (wb.plot.speed(pen), "speed", [70, 90]),
    ):
        curves = {curve.label: curve for curve in figure.traverse(specs=[hv.Curve])}
        assert curves["in the air"].dframe()[axis].dropna().tolist() == pytest.approx(expected)
        assert not np.isin(curves[""][axis].round(), expected).any()
        hv.render(figure)
