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
    assert row.median == np.sort(seconds)[249]
    assert (row.limit, row.arrived) == (6, np.mean(seconds < 6))


def test_the_participant_is_the_unit():
    rng, people = np.random.default_rng(1), np.repeat(np.arange(5), 20)
    a, b = (rng.uniform(5, 15, 5)[people] + rng.random(100) for _ in range(2))
    found = times(people, a=arrivals(a, a > 0), b=arrivals(b, b > 0))
    means = [own.reshape(5, 20).mean(axis=1) for own in (b, a)]
    low, high = stats.ttest_ind(*means, equal_var=False).confidence_interval()
    assert f"{low:.2g} to {high:.2g} s" in repr(found)


def test_a_layout_that_few_solve_does_not_look_fast():
    rarely = arrivals([1] * 10 + [20] * 90, [True] * 10 + [False] * 90)
    found = times(easy=arrivals(np.linspace(4, 6, 100), [True] * 100), hard=rarely)
    assert found.table["mean"].tolist() == pytest.approx([5, 18.1])
    assert np.isnan(found.table["median"]["hard"])
    assert "13 s longer" in repr(found)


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
    found = wb.arrival_times(paths).trials
    assert 0 < found.arrived.mean() < 1
    assert found.time[~found.arrived].tolist() == pytest.approx([1] * (~found.arrived).sum())
