import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import workbench as wb
from tests.langevin.searches import arrivals, true_model


def times(participant="", **searches):
    tables = [own.assign(search=name, participant=participant) for name, own in searches.items()]
    return wb.ArrivalTimes(pd.concat(tables))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=30))
def test_the_curve_is_kaplan_and_meiers(searches):
    found = arrivals(*zip(*searches, strict=True))
    time, share = times(a=found).curves["a"]
    peer = stats.ecdf(stats.CensoredData.right_censored(found.time, ~found.arrived)).cdf
    assert time[1:] == pytest.approx(peer.quantiles)
    assert share[1:] == pytest.approx(peer.probabilities)


def test_with_one_limit_for_all_the_mean_and_its_error_are_the_plain_ones():
    seconds = np.random.default_rng(0).exponential(4, 500)
    cut = np.minimum(seconds, 6)
    (row,) = times(a=arrivals(cut, seconds < 6)).table.itertuples()
    assert (row.mean, row.se, row.df) == pytest.approx((cut.mean(), stats.sem(cut), 499))
    assert row.median == np.median(seconds)
    assert (row.limit, row.arrived) == (6, np.mean(seconds < 6))


def test_the_participant_is_the_unit():
    rng, people = np.random.default_rng(1), np.repeat(np.arange(5), 20)
    a, b = (rng.uniform(5, 15, 5)[people] + rng.random(100) for _ in range(2))
    found = times(people, a=arrivals(a, a > 0), b=arrivals(b, b > 0))
    means = [own.reshape(5, 20).mean(axis=1) for own in (b, a)]
    interval = stats.ttest_rel(*means).confidence_interval()
    assert found.comparisons.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(interval)


@pytest.mark.parametrize("people", [np.arange(20) // 2, np.arange(20), [0] * 20])
def test_by_gives_the_test_of_compare_groups(people):
    """Ten people who each take about 0.5 s longer later; twenty in two groups; and one."""
    rng = np.random.default_rng(0)
    seconds = rng.uniform(2, 9, 10).repeat(2) + np.tile([0, 0.5], 10) + rng.normal(0, 0.05, 20)
    time = np.arange(200) / 20
    frame = {"trial": np.arange(20).repeat(200), "time": np.tile(time, 20), "y": 0.0}
    frame |= {"x": np.outer(1 / seconds, time).ravel(), "participant": np.repeat(people, 200)}
    frame["day"] = np.tile(["day 2", "day 10"], 10).repeat(200)
    target = pd.DataFrame([{"kind": "target", "x": 1.1, "y": 0}])
    ds = wb.from_frame(pd.DataFrame(frame), features=target)
    found = wb.arrival_times(ds, radius=0.1, by="day")
    expected = wb.compare_groups(wb.measures(ds, 0.1), "day", "arrival_target")
    pd.testing.assert_frame_equal(found.comparisons.iloc[:, 1:], expected.iloc[:, 1:])
    is_paired = len(set(people)) == 10
    assert ("higher for day 10 than for day 2" in found.findings[0]) == is_paired


def test_a_quartile_on_a_plateau_is_its_middle_as_in_r():
    # R's survival::quantile.survfit. The last plateau lasts until the last trial ends.
    found = times(a=arrivals([1, 2, 4, 8], [True] * 4), b=arrivals([1, 2, 5, 9], [1, 1, 0, 0]))
    quartiles = found.table[["q25", "median", "q75"]]
    np.testing.assert_allclose(quartiles, [[1.5, 3, 6], [1.5, 5.5, np.nan]])


def test_a_layout_that_few_solve_does_not_look_fast():
    rarely = arrivals([1] * 10 + [20] * 90, [True] * 10 + [False] * 90)
    found = times(easy=arrivals(np.linspace(4, 6, 100), [True] * 100), hard=rarely)
    assert found.table["mean"].tolist() == pytest.approx([5, 18.1])
    assert np.isnan(found.table["median"]["hard"])
    assert "13.1 s higher for hard than for easy" in repr(found)


def test_the_words_tell_the_share_that_arrived_from_the_share_that_would_have():
    found = times(a=arrivals([1, 1, 2, 3], [False, False, True, True]))
    assert "50% of 4 paths arrive before they end" in repr(found)
    assert "an estimated 100% would" in repr(found)


def test_recorded_trials_are_censored_at_their_end_and_need_the_feature():
    frame = {"trial": np.repeat(list("abc"), 5), "time": np.tile(np.arange(5.0), 3), "y": 0.0}
    frame |= {"x": [*range(5), *[0] * 5, *range(5)], "stimulus": np.repeat(list("ssn"), 5)}
    ds = wb.from_frame(
        pd.DataFrame(frame),
        features=pd.DataFrame([{"stimulus": "s", "kind": "target", "x": 3, "y": 0}]),
    )
    found = wb.arrival_times(ds, radius=0.01).trials
    assert found.arrived.to_dict() == {"a": True, "b": False}
    assert found.time.tolist() == pytest.approx([3, 4], abs=0.02)
    with pytest.raises(ValueError, match='no "exit"'):
        wb.arrival_times(ds, "exit")


def test_simulated_searches_say_when_they_arrived():
    paths = wb.simulate(true_model(), 50, 1, 0, until="target", stimulus="a", group="slow")
    assert wb.arrival_times(paths.assign_attrs(verdict="It fails.")).findings[-1] == "It fails."
    found = wb.arrival_times(paths).trials
    assert 0 < found.arrived.mean() < 1
    assert found.time[~found.arrived].tolist() == pytest.approx([1] * (~found.arrived).sum())
