import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.trajectories.paths import path, study
from workbench.trajectories.approach import default_radius


def test_a_half_circle():
    angle = np.linspace(0, np.pi, 1001)
    row = wb.measures(path(2 * np.cos(angle), 2 * np.sin(angle), rate=500)).iloc[0]
    expected = [2, 2 * np.pi, np.pi, 2 / np.pi, 2]
    names = ["duration", "length", "speed", "straightness", "largest_deviation"]
    assert list(row[names]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("given", [{}, {"run": 0}])
def test_a_gap_is_neither_distance_nor_standing_still(given):
    x = np.arange(21.0)
    x[5:15] = np.nan
    ds = path(x, features={"kind": ["a"], "x": [10], "y": [0]}, **given)
    row = wb.measures(ds, radius=50).iloc[0]
    assert [row.duration, row.length, row.speed, row.straightness] == pytest.approx([2, 9, 10, 1])
    assert [row.dwell_a, row.visits_a, row.arrival_a] == pytest.approx([0.9, 1, 0])


def test_unsigned_coordinates_and_steps_of_no_length():
    assert wb.measures(path(np.array([5, 5, 3, 3], np.uint8))).length.item() == 2
    still = wb.measures(path([1, 1, 1])).iloc[0]
    assert still.speed == 0
    assert np.isnan(still.straightness)


def test_time_near_points_lines_regions_and_moving_points():
    box = "POLYGON ((6 -1, 8 -1, 8 1, 6 1, 6 -1))"
    features = pd.DataFrame(
        [
            {"kind": "dot", "x": 2, "y": 0},
            {"kind": "dot", "x": 5, "y": 0},
            {"kind": "line", "geometry": "LINESTRING (4 -9, 4 9)"},
            {"kind": "box", "geometry": box},
            {"kind": "prey", "x": 10, "y": 0, "time": 0},
            {"kind": "prey", "x": 0, "y": 0, "time": 10},
            {"kind": "far", "x": 0, "y": 9},
        ]
    )
    ds = path(np.linspace(0, 10, 10001), rate=1000, features=features)
    row = wb.measures(ds, radius=0.5).iloc[0]
    expected = {
        "dot": [2, 2, 1.5],
        "line": [1, 1, 3.5],
        "box": [3, 1, 5.5],
        "prey": [0.5, 1, 4.75],
        "far": [0, 0, np.nan],
    }
    for kind, values in expected.items():
        found = [row[f"{name}_{kind}"] for name in ("dwell", "visits", "arrival")]
        assert found == pytest.approx(values, abs=0.003, nan_ok=True), kind
    assert wb.measures(ds, radius=0).dwell_box.item() == pytest.approx(2, abs=0.003)


def test_an_absent_feature_is_not_zero_dwell_and_labels_survive():
    features = {"stimulus": ["a"], "kind": ["target"], "x": [0], "y": [0]}
    ds = study(*[[[0, 0], [0, 0]]] * 2, features=features, stimulus="ab", speed=["low", "high"])
    table = wb.measures(ds, radius=1)
    np.testing.assert_allclose(table.dwell_target, [0.1, np.nan])
    assert list(table.speed_) == ["low", "high"]


def test_default_radius_ignores_shifts_and_outliers():
    x, y = np.random.default_rng(0).uniform(0, 9, (2, 5000))
    x[:10] = 1e4
    radius = default_radius(path(x, y))
    np.testing.assert_allclose(radius, 0.06 * 0.98 * 9, rtol=0.01)
    np.testing.assert_allclose(default_radius(path(x + 5e6, -y)), radius)
    np.testing.assert_allclose(default_radius(path(x / 2.54, y / 2.54)), radius / 2.54)


def test_check_counts_each_fault():
    ds = path([0, 1, 1, 1, np.nan, 5, 6, 7, 8], time=[0, 1, 2, 2, 3, 4, 7, 8, 9])
    assert wb.check(ds).iloc[0][:"lost"].to_dict() == {
        "samples": 9,
        "duration": 9,
        "rate": 1,
        "runs": 2,
        "gaps": 1,
        "longest_step": 3,
        "repeats": 1,
        "lost": 1,
    }
    assert wb.check(ds).still.item() == 0.2


def test_check_finds_the_faults_of_real_recordings(recordings):
    assert wb.check(wb.read(recordings / "watermaze/samples.csv")).lost.sum() == 1525
    assert wb.check(wb.read(recordings / "mouse/samples.csv.gz")).repeats.sum() == 134


def test_a_region_counts_from_its_edge_by_default():
    features = [{"kind": "box", "geometry": "POLYGON ((6 -1, 8 -1, 8 1, 6 1, 6 -1))"}]
    ds = path(np.linspace(0, 10, 10001), rate=1000, features=features)
    assert wb.measures(ds).dwell_box.item() == pytest.approx(2, abs=0.003)


@pytest.mark.parametrize(("y", "sign"), [(5, 1), (-5, -1), (0, np.nan)])
def test_deviation_and_area_are_positive_on_the_features_side(y, sign):
    angle = np.linspace(0, np.pi, 1001)
    ds = path(
        2 * np.cos(angle), 2 * np.sin(angle).round(9), features=[{"kind": "lure", "x": 9, "y": y}]
    )
    for own in (ds, wb.mirror(ds, "y"), wb.align(ds, heading=37)):
        row = wb.measures(own, toward="lure").iloc[0]
        expected = [2 * sign, 2 * np.pi * sign]
        assert [row.signed_deviation, row.signed_area] == pytest.approx(expected, 1e-5, nan_ok=True)
    with pytest.raises(ValueError, match="The kinds are: lure"):
        wb.measures(ds, toward="bait")


def minimum_jerk(time):
    share = np.clip(time, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


@pytest.mark.parametrize("rate", [100, 1000])
def test_the_onset_peak_speed_and_smoothness_of_reaches(rate):
    time = np.arange(0, 3, 1 / rate)
    one = wb.measures(path(8 * minimum_jerk(time - 0.4), rate=rate)).iloc[0]
    assert [one.initiation_time, one.peak_speed] == pytest.approx([0.4, 15], abs=0.011)
    frequency = np.linspace(1e-2, 10, 10_000)
    w = np.pi * frequency
    spectrum = abs(15 * ((3 - w**2) * np.sin(w) - 3 * w * np.cos(w)) / w**5)
    spectrum = spectrum[: np.flatnonzero(spectrum >= 0.05)[-1] + 1]
    assert one.smoothness == pytest.approx(
        -np.hypot(np.diff(spectrum), 1 / len(spectrum)).sum(), 0.01
    )
    two = path(minimum_jerk(time) + minimum_jerk(time - 1.2), rate=rate)
    assert wb.measures(two).smoothness.item() < one.smoothness - 0.5


def test_trials_that_never_arrive_count_in_tests():
    near, far = np.c_[[3, 2, 1, 0], [0] * 4], np.c_[[9] * 21, [0] * 21]
    target = [{"kind": "target", "x": 0, "y": 0}]
    ds = study(near, near, near, far, features=target, participant="abcd", group="xxyy")
    table = wb.measures(ds, radius=0.5)
    np.testing.assert_allclose(table.latency_target, [0.3, 0.3, 0.3, 2])
    assert wb.compare_groups(table, "group", "arrival_target").estimate[0] == pytest.approx(0.85)


def test_signed_deviations_of_the_cursors_are_the_published_ones(recordings):
    cursors = wb.select(wb.read(recordings / "mouse"), correct=1)
    table = wb.measures(cursors, toward="distractor")
    means = wb.group_means(table, "condition").loc["signed_deviation", "mean"]
    assert means.to_dict() == pytest.approx({"Atypical": 343.8, "Typical": 172.2}, abs=0.05)
    for test in (wb.compare_groups, wb.effects):
        found = test(table, "condition", "signed_deviation").iloc[0]
        assert [found.estimate / found.se, found.df] == pytest.approx([-6.73, 59], abs=0.005)
