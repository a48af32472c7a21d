import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.duration.survfunc import SurvfuncRight

import workbench as wb
from tests.langevin.searches import arrivals, true_model
from workbench.langevin.simulate import search_times as searching


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=30))
def test_the_curve_is_kaplan_and_meiers(searches):
    found = arrivals(*zip((5, True), *searches, strict=True))
    time, share = searching.arrived_by(found)
    peer = SurvfuncRight(found.time, found.arrived)
    ours = share[np.searchsorted(time, peer.surv_times, side="right") - 1]
    assert ours == pytest.approx(1 - peer.surv_prob)


def test_with_one_limit_for_all_the_mean_and_its_error_are_the_plain_ones():
    times = np.random.default_rng(0).exponential(4, 500)
    cut = np.minimum(times, 6)
    (row,) = searching.search_table({"a": arrivals(cut, times < 6)}).itertuples()
    assert (row.mean, row.se) == pytest.approx((cut.mean(), cut.std() / np.sqrt(500)))
    assert row.median == np.sort(times)[249]
    assert (row.limit, row.arrived) == (6, np.mean(times < 6))


def test_a_layout_that_few_solve_does_not_look_fast():
    rarely = arrivals([1] * 10 + [20] * 90, [True] * 10 + [False] * 90)
    table = searching.search_table(
        {"easy": arrivals(np.linspace(4, 6, 100), [True] * 100), "hard": rarely}
    )
    assert table["mean"].tolist() == pytest.approx([5, 18.1])
    assert np.isnan(table["median"]["hard"])
    assert "13 s longer" in searching.describe_searches(table)


def test_recorded_trials_are_censored_at_their_end_and_need_the_feature():
    frame = {"trial": np.repeat(list("abc"), 5), "time": np.tile(np.arange(5.0), 3), "y": 0.0}
    frame |= {"x": [*range(5), *[0] * 5, *range(5)], "stimulus": np.repeat(list("ssn"), 5)}
    ds = wb.from_frame(
        pd.DataFrame(frame),
        features=pd.DataFrame([{"stimulus": "s", "kind": "target", "x": 3, "y": 0}]),
    )
    found = searching.arrivals(ds, radius=0.01)
    assert found.arrived.to_dict() == {"a": True, "b": False}
    assert found.time.tolist() == pytest.approx([3, 4], abs=0.02)
    with pytest.raises(ValueError, match='no "exit"'):
        searching.arrivals(ds, "exit")


def test_simulated_searches_say_when_they_arrived():
    model = true_model()
    paths = wb.simulate(model, 50, 1, 0, **searching.search_options(model, "a", "slow", "target"))
    found = searching.arrivals(paths)
    assert 0 < found.arrived.mean() < 1
    assert found.time[~found.arrived].tolist() == pytest.approx([1] * (~found.arrived).sum())
