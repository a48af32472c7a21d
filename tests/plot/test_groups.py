import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from tests.plot.test_paths import FEATURES, charts, walks


def reaches():
    """x = speed * share², on clocks of different lengths; p0 has five trials and the others one."""
    frames = []
    for trial, person in enumerate([0, 0, 0, 0, 0, 1, 2]):
        share = np.linspace(0, 1, 201 + 100 * trial)
        columns = {"trial": trial, "participant": f"p{person}", "time": share * (1 + trial)}
        frames.append(pd.DataFrame(columns | {"x": (1 + person) * share**2, "y": share}))
    return wb.from_frame(pd.concat(frames))


def test_a_mean_path_weighs_participants_alike_in_normalised_time():
    table = wb.plot.numbers(wb.plot.mean_paths(reaches())).loc[("", "x")]
    np.testing.assert_allclose(table.estimate, 2 * table.index**2, atol=1e-4)
    expected = stats.ttest_1samp([1, 2, 3], 0).confidence_interval()
    assert table.loc[1.0, ["ci_low", "ci_high"]].tolist() == pytest.approx(expected)


def test_one_participants_band_is_of_their_trials():
    table = wb.plot.numbers(wb.plot.mean_paths(reaches(), "participant")).loc[("p0", "x")]
    assert table.loc[1.0, ["ci_low", "ci_high", "trials"]].tolist() == pytest.approx([1, 1, 5])


def test_places_far_from_zero_keep_the_digits_that_tell_them_apart():
    frame = pd.DataFrame({"time": np.arange(4.0), "x": [73.8901, *[73.8988] * 3], "y": 4_992_847.0})
    study = wb.from_frame(frame, units="m")
    assert "x from 73.8901 to 73.8988" in wb.plot.description(wb.plot.paths(study))
    assert "x = 73.8988, y = 4,992,847" in wb.plot.description(wb.plot.occupancy(study))


def test_a_mean_over_different_layouts_says_so():
    study = walks(features=FEATURES)
    assert "mirror or align" in wb.plot.description(wb.plot.mean_paths(study))
    alike = wb.select(study, stimulus="a")
    assert "mirror" not in wb.plot.description(wb.plot.mean_paths(alike))


def test_occupancy_counts_time_and_not_samples():
    slow = pd.DataFrame({"trial": 1, "time": np.arange(31.0), "x": 0.0, "y": 0.0})
    quick = pd.DataFrame({"trial": 2, "time": np.arange(1001) / 100, "x": 4.0, "y": 2.0})
    table = wb.plot.numbers(wb.plot.occupancy(wb.from_frame(pd.concat([slow, quick])), cells=5))
    np.testing.assert_allclose(table[["x", "y", "time (%)"]], [[0, 0, 75], [4, 2, 25]])


def test_a_trend_is_of_participants_means_in_the_order_of_its_numbers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"participant": rng.integers(6, size=200), "time": rng.normal(size=200)})
    table = table.assign(day=rng.choice([10, 2, 1], 200), group=table.participant % 2)
    table.loc[:2, "time"] = np.nan
    figure = wb.plot.trend(table, "time", over="day", by="group")
    found = wb.plot.numbers(figure).loc["1"]
    means = table.query("group == 1 and day == 10").groupby("participant").time.mean()
    assert found.index.tolist() == ["1", "2", "10"]
    expected = [means.mean(), *stats.ttest_1samp(means, 0).confidence_interval(), 3]
    assert found.loc["10"].tolist() == pytest.approx(expected)
    assert "want of a value: 3 trials" in wb.plot.description(figure)
    with pytest.raises(ValueError, match='no column "week"'):
        wb.plot.trend(table, "time", over="week")


@pytest.mark.parametrize(
    "over", [["day 10", "day 2"], pd.to_datetime(["2020-02-01", "2020-01-01"]), [1, 1]]
)
def test_a_trend_runs_over_words_dates_or_one_value(over):
    figure = wb.plot.trend(pd.DataFrame({"over": over, "value": [2.0, 1.0]}), "value", "over")
    assert wb.plot.numbers(figure).estimate.tolist() in ([1, 2], [1.5])
    assert charts(figure)


def test_a_trend_of_arrival_counts_trials_that_never_arrive_and_names_its_unit():
    table = wb.measures(wb.with_features(reaches(), [{"kind": "target", "x": 1, "y": 1}]), 0.01)
    figure = wb.plot.trend(table, "arrival_target", "participant")
    assert wb.plot.numbers(figure).estimate[["p1", "p2"]].tolist() == [6, 7]
    assert charts(figure)[0].yaxis.axis_label == "arrival_target (s)"


def test_a_figure_of_some_levels_says_how_many_it_leaves_out():
    study = walks(20)
    for figure in (
        wb.plot.occupancy(study, "trial"),
        wb.plot.mean_paths(study, "trial"),
        wb.plot.trend(wb.measures(study), "speed", "stimulus", "trial"),
    ):
        assert "8 of the 20 levels" in wb.plot.description(figure)
