"""The preference of simulated walkers, whose share of time at each place is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from tests.preferences import movers
from workbench.trajectories.selection import take

LEFT = "POLYGON ((0 0, 0.5 0, 0.5 1, 0 1, 0 0))"
BOX = "POLYGON ((0 0, 1 0, 1 1, 0 1, 0 0))"


def row(ds, **options):
    return wb.preference(ds, **options).table.iloc[0]


def true_ratio(area, times):
    return times / (1 + area * (times - 1))


@pytest.fixture(scope="module")
def indifferent():
    return movers.walkers()


@pytest.fixture(scope="module")
def drawn():
    return movers.point(movers.walkers(movers.disc([0.3, 0.6], 0.1, 5)), 0.3, 0.6)


def test_the_ratio_is_the_true_one(drawn):
    found = row(drawn, radius=0.1)
    area = np.pi * 0.1**2
    assert found.chance == pytest.approx(area, rel=0.05)
    assert found.ci_low < true_ratio(area, 5) < found.ci_high
    assert found.ratio == pytest.approx(found.share / found.chance)
    assert found.ratio == pytest.approx(found.visits * found.stay)
    assert found.p < 0.01


def test_the_share_is_that_of_the_measures(drawn):
    measured = wb.measures(drawn, radius=0.1)
    assert row(drawn, radius=0.1).share == pytest.approx(
        (measured.dwell_target / measured.duration).mean()
    )


def test_it_finds_the_radius_and_says_so(drawn):
    liking = wb.preference(drawn)
    assert 0.05 < liking.table.radius.item() < 0.13
    assert liking.findings[0].startswith("The target is favoured")
    assert repr(liking).startswith(liking.findings[0])


def test_a_mover_that_only_slows_down_stays_longer_and_comes_no_more_often(indifferent):
    frame = wb.to_frame(indifferent).drop(columns="run")
    inside = np.hypot(frame.x - 0.5, frame.y - 0.5) < 0.1
    frame["time"] = pd.Series(np.where(inside, 0.3, 0.1)).groupby(frame.trial).cumsum()
    found = row(movers.point(wb.from_frame(frame), 0.5, 0.5), radius=0.1)
    assert found.visits == pytest.approx(1, abs=0.2)
    assert found.stay > 1.8
    assert found.speed < 0.6


@pytest.mark.parametrize(
    "geometry",
    [LEFT, "LINESTRING (0 0, 0 1)", "POINT (0 0)", "POLYGON ((-5 -5, 0.5 -5, 0.5 5, -5 5, -5 -5))"],
)
def test_a_zone_at_the_edge_gets_its_true_chance(indifferent, geometry):
    found = row(movers.shape(indifferent, zone=geometry))
    assert found.ci_low < 1 < found.ci_high
    assert found.p > 0.05


def test_half_an_arena_is_visited_as_often_and_as_long_as_by_chance(indifferent):
    found = row(movers.shape(indifferent, zone=LEFT))
    assert [found.visits, found.stay, found.speed] == pytest.approx([1, 1, 1], abs=0.15)


@pytest.mark.parametrize("people", [2, 3, 4, 5])
def test_a_few_people_are_enough_for_a_strong_preference(people):
    ds = movers.walkers(movers.disc([0.3, 0.6], 0.1, 8), people=people, trials=1)
    assert (
        wb.preference(movers.point(ds, 0.3, 0.6)).findings[0].startswith("The target is favoured")
    )


@pytest.mark.parametrize("times", [2, 30])
def test_half_an_arena_is_a_zone_and_its_outline_is_not(times):
    ds = movers.walkers(lambda points, time: np.where(points[:, 0] < 0.5, times, 1))
    found = wb.preference(movers.shape(ds, left=LEFT, arena=BOX)).table
    assert found.kind.tolist() == ["left"]
    assert found.radius.item() == 0
    assert found.chance.item() == pytest.approx(0.5, abs=0.005)
    assert found.ratio.item() == pytest.approx(true_ratio(0.5, times), rel=0.08)
    assert found.p.item() < 0.05


def test_a_wall_can_be_favoured():
    ds = movers.walkers(lambda points, time: np.where(abs(points - 0.5).max(axis=1) > 0.42, 4, 1))
    found = row(movers.shape(ds, wall="LINESTRING (0 0, 1 0, 1 1, 0 1, 0 0)"), radius=0.08)
    assert found.ratio == pytest.approx(true_ratio(1 - 0.84**2, 4), rel=0.05)
    assert found.p < 0.05


@pytest.mark.parametrize("x", [1.3, 50])
def test_a_landmark_outside_the_arena_is_not_avoided(indifferent, x):
    found = row(movers.point(indifferent, x, 0.5))
    assert found.share == 0
    assert found.p > 0.05


def test_a_place_that_nobody_enters_is_avoided():
    ds = movers.point(movers.walkers(movers.disc([0.5, 0.5], 0.25, 1e-9)), 0.5, 0.5)
    liking = wb.preference(ds)
    assert liking.table.ratio.item() < 0.1
    assert liking.findings[0].startswith("The target is avoided")


def test_a_neutral_feature_beside_a_favoured_one_is_not_called_avoided():
    targets = np.array([[0.25, 0.25], [0.75, 0.75]])[np.arange(24) % 2]
    ds = movers.points_by_trial(movers.walkers(movers.disc(targets, 0.1, 10)), targets)
    target = wb.feature_table(ds)
    stone = target.assign(kind="stone", x=1 - target.x, y=1 - target.y)
    findings = wb.preference(wb.with_features(ds, pd.concat([target, stone]))).findings
    assert findings[0].startswith("The target is favoured")
    assert "the time at the target may account for that" in findings[1]


def test_the_room_that_a_body_takes_is_no_avoidance():
    ds = movers.point(movers.walkers(movers.disc([0.5, 0.5], 0.035, 1e-9)), 0.5, 0.5)
    assert row(ds).p > 0.05


def test_a_group_that_never_came_near_is_a_result():
    in_b = np.arange(24) // 3 % 2 == 1
    ds = movers.walkers(movers.disc([0.5, 0.5], 0.2, np.where(in_b, 1e-9, 4)))
    liking = wb.preference(movers.point(ds, 0.5, 0.5), "group", radius=0.15)
    assert liking.table.share.iloc[1] == 0
    assert liking.comparisons.estimate.item() == pytest.approx(-liking.table.ratio.iloc[0])
    assert "higher for a than for b" in liking.findings[0]
    assert "no time is spent" in liking.findings[2]


def test_layouts_that_differ_allow_for_what_draws_in_every_trial():
    places = np.random.default_rng(1).uniform(0.2, 0.8, (24, 2))
    central = wb.preference(
        movers.points_by_trial(movers.walkers(movers.disc(0.5, 0.4, 20)), places)
    )
    assert central.placebos == {"target": "layouts"}
    assert central.table.ratio.item() == pytest.approx(1, abs=0.15)
    assert row(movers.points_by_trial(movers.walkers(movers.disc(places, 0.1, 4)), places)).p < 0.01


@pytest.mark.parametrize("layouts", [2, 3, 4])
def test_a_few_layouts_are_enough(layouts):
    corners = np.array([[0.25, 0.25], [0.75, 0.75], [0.25, 0.75], [0.75, 0.25]])
    places = corners[np.arange(24) % layouts]
    found = row(movers.points_by_trial(movers.walkers(movers.disc(places, 0.1, 5)), places))
    assert found.ratio > 1
    assert found.p < 0.05


def test_a_jitter_of_the_camera_does_not_count_as_another_layout(drawn):
    places = np.random.default_rng(0).normal([0.3, 0.6], 0.005, (24, 2))
    found = row(movers.points_by_trial(drawn, places), radius=0.1)
    assert found.ratio == pytest.approx(row(drawn, radius=0.1).ratio, rel=0.1)


def test_a_moving_feature_is_shifted_in_time():
    times = np.arange(0, 50, 0.25)
    track = times, movers.circling(times)
    follows = wb.preference(
        movers.track(movers.walkers(movers.disc(movers.circling, 0.15, 8)), *track)
    )
    assert follows.placebos == {"target": "times"}
    assert follows.findings[0].startswith("The target is favoured")

    def keeps_to_the_circle(points, time):
        return np.where(abs(np.linalg.norm(points - 0.5, axis=1) - 0.35) < 0.08, 10, 1)

    assert row(movers.track(movers.walkers(keeps_to_the_circle), *track)).p > 0.05


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_one_recording_is_cut_into_blocks(dims):
    ds = movers.walkers(movers.disc(0.4, 0.15, 6), people=1, trials=1, steps=6000, dims=dims)
    liking = wb.preference(movers.point(ds, *[0.4] * dims), radius=0.15)
    volume = [2 * 0.15, np.pi * 0.15**2, 4 / 3 * np.pi * 0.15**3][dims - 1]
    assert liking.table.chance.item() == pytest.approx(volume, rel=0.1)
    inside = np.linalg.norm(ds.position.values - 0.4, axis=1) < 0.15
    assert liking.table.share.item() == pytest.approx(inside.mean(), abs=0.001)
    assert liking.table.p.item() < 0.05


def test_groups_are_compared_as_scipy_compares_their_participants(drawn):
    measured = wb.measures(drawn, radius=0.1)
    shares = (measured.dwell_target / measured.duration).groupby(measured.participant).mean()
    welch = stats.ttest_ind(shares[::2], shares[1::2], equal_var=False)
    by_group = wb.preference(drawn, "group", radius=0.1)
    by_formula = wb.preference(drawn, formula="group * day", radius=0.1).comparisons
    assert by_group.comparisons.p.item() == pytest.approx(welch.pvalue)
    assert by_group.comparisons.estimate.item() == pytest.approx(by_group.table.ratio.diff()[1])
    assert by_formula.effect.tolist() == ["group", "day", "group:day"]
    assert by_formula.p[0] == pytest.approx(welch.pvalue)


def test_a_comparison_that_cannot_be_made_leaves_the_ratios(drawn):
    liking = wb.preference(drawn, "participant")
    assert len(liking.table) == 8
    assert liking.comparisons.empty
    assert "only one participant" in liking.left_out[0]


def test_units_and_the_origin_change_nothing(drawn):
    moved = drawn.assign(position=drawn.position * 25.4 + 1000, time=drawn.time * 60)
    found = wb.preference(movers.point(moved, 0.3 * 25.4 + 1000, 0.6 * 25.4 + 1000), "group").table
    expected = wb.preference(drawn, "group").table
    pd.testing.assert_frame_equal(found.assign(radius=found.radius / 25.4), expected, rtol=1e-6)


@pytest.mark.parametrize("differs", [False, True])
def test_the_order_of_the_trials_changes_nothing(drawn, differs):
    rng = np.random.default_rng(0)
    ds = movers.points_by_trial(drawn, rng.random((24, 2))) if differs else drawn
    shuffled = wb.preference(take(ds, rng.permutation(24)), "group")
    pd.testing.assert_frame_equal(shuffled.table, wb.preference(ds, "group").table)


def test_strays_do_not_widen_the_arena(drawn):
    position = drawn.position.copy()
    position[::500] = 1e4
    found = row(drawn.assign(position=position), radius=0.1)
    assert found.ratio == pytest.approx(row(drawn, radius=0.1).ratio, rel=0.03)


def test_bad_requests_name_their_cause(indifferent, drawn):
    with pytest.raises(ValueError, match="no feature"):
        wb.preference(indifferent)
    with pytest.raises(ValueError, match="radius must be"):
        wb.preference(drawn, radius=-1)
    with pytest.raises(ValueError, match='"grup" is not in the data'):
        wb.preference(drawn, "grup")


def test_the_plot_has_the_table_on_its_curve(drawn):
    liking = wb.preference(drawn, "group")
    curve = wb.plot.numbers(wb.plot.preference(liking))
    at_radius = curve[curve.distance == liking.table.radius[0]]
    np.testing.assert_allclose(at_radius.ratio, liking.table.ratio)
    assert (at_radius.ratio > at_radius.chance_high).all()


def test_a_saved_preference_comes_back_whole(drawn, tmp_path):
    liking = wb.preference(drawn, "group", formula="day")
    wb.save(liking, tmp_path / "liking.nc")
    assert repr(wb.load(tmp_path / "liking.nc")) == repr(liking)
