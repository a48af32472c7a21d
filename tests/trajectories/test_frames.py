import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb


def one_trial(time, x=None, **columns):
    x = np.arange(len(time)) if x is None else x
    return wb.from_frame(pd.DataFrame({"time": time, "x": x, **columns}))


def test_labels_channels_and_the_original_start():
    ds = one_trial(
        [5, 6, 7, 8], trial=[1, 1, 2, 2], day=[1, 1, 2, 2], pupil=[1, 1, 1, 2], pressure=0
    )
    assert list(ds.trial.values) == ["1", "2"]
    assert (ds.day.dims, ds.pupil.dims, ds.pressure.dims) == (("trial",), ("sample",), ("sample",))
    assert_array_equal(ds.time, [0, 1, 0, 1])
    assert_array_equal(ds.start_time, [5, 7])


def test_runs_start_after_a_lost_position_a_long_gap_or_a_lift():
    x = [np.nan, 0, 1, np.nan, 2, 3, 4, 5, 6]
    ds = one_trial([0, 1, 2, 3, 4, 5, 50, 51, 52], x, contact=[1] * 8 + [0])
    assert_array_equal(ds.run, [0, 0, 0, 0, 1, 1, 2, 2, 3])
    assert_array_equal(one_trial([0, 1, 2], [0, np.nan, 1], run=[4, 4, 4]).run, [4, 4, 4])


def test_jitter_is_sorted_and_steps_of_zero_are_kept():
    ds = one_trial([0, 10, 20, 19, 30, 30, 40])
    assert_array_equal(ds.time, [0, 10, 19, 20, 30, 30, 40])
    assert_array_equal(ds.position[:, 0], [0, 1, 3, 2, 4, 5, 6])


@pytest.mark.parametrize(
    "time", [[0, 1, 2, 0, 1, 2], [0, 1, 2, 0.5], [0, 1] * 5, [9, 10, 11, 0, 1]]
)
def test_a_clock_that_restarts_is_refused(time):
    with pytest.raises(ValueError, match='trial "a" the clock goes back'):
        one_trial(time, trial="a")


def test_dates_become_seconds():
    ds = one_trial(pd.date_range("2024-01-01", periods=3, freq="10ms", tz="Europe/Paris"))
    assert_allclose(ds.time, [0, 0.01, 0.02], rtol=1e-12)


def test_names_that_the_layout_uses_are_moved_aside():
    ds = one_trial([3, 4], position="left", sample=[1, 2], start_time=9)
    assert (ds.position_.item(), ds.start_time_.item(), ds.start_time.item()) == ("left", 9, 3)


def test_the_dataset_shares_no_memory_with_the_table():
    frame = pd.DataFrame({"time": [0.0, 1], "x": [0.0, np.inf], "pressure": [1.0, 2]})
    ds = wb.from_frame(frame)
    ds.pressure[0] = 9
    assert frame.to_dict("list") == {"time": [0, 1], "x": [0, np.inf], "pressure": [1, 2]}


@pytest.mark.parametrize(
    "table",
    [
        {"participant": [2, 1], "trial": [1.0, 1.0], "cue": ["b", "a"]},
        {"participant": ["1", "2", "2"], "cue": ["a", "b", "b"]},
        {"trial": ["2/1", "1/1"], "cue": ["b", "a"]},
    ],
)
def test_a_trials_table_joins_by_the_keys_that_it_has(table):
    samples = pd.DataFrame({"participant": [1, 2], "trial": 1, "time": 0.0, "x": 0.0})
    assert list(wb.from_frame(samples, pd.DataFrame(table)).cue.values) == ["a", "b"]


def test_a_trials_table_that_does_not_fit():
    samples = pd.DataFrame({"trial": [1, 2], "cue": "a", "time": 0.0, "x": 0.0})
    with pytest.raises(ValueError, match="two different rows"):
        wb.from_frame(samples, pd.DataFrame({"trial": [1, 1], "age": [3, 4]}))
    with pytest.raises(ValueError, match='one "cue" in the samples'):
        wb.from_frame(samples, pd.DataFrame({"trial": [1, 2], "cue": "b"}))
    with pytest.warns(UserWarning, match="not in the trials table"):
        ds = wb.from_frame(samples, pd.DataFrame({"trial": [1], "stimulus": [7]}))
    assert list(ds.stimulus.values) == ["7", ""]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32 - 1))
def test_shuffled_rows_group_as_pandas_does_and_survive_the_round_trip(seed):
    rng = np.random.default_rng(seed)
    keys = {name: rng.integers(3, size=200).astype(str) for name in ("participant", "trial")}
    x = np.where(rng.random(200) < 0.3, np.nan, rng.random(200))
    frame = pd.DataFrame({**keys, "time": rng.permutation(200) / 8, "x": x})
    ds = wb.from_frame(frame)
    groups = [rows.sort_values("time") for _, rows in frame.groupby(list(keys), sort=False)]
    assert_array_equal(ds.position[:, 0], pd.concat(groups).x)
    assert_array_equal(ds.n_samples, [len(rows) for rows in groups])
    xr.testing.assert_identical(wb.from_frame(wb.to_frame(ds)), ds)


def test_letter_case_loses_no_axis_or_trial():
    ds = wb.from_frame(pd.DataFrame({"Trial": [1, 2], "Time": [0, 1], "x": 1, "Y": 2}))
    assert (ds.sizes["trial"], ds.sizes["space"]) == (2, 2)


def test_a_path_is_sent_to_read():
    with pytest.raises(TypeError, match=r"wb\.read"):
        wb.from_frame(pd.DataFrame({"time": [0], "x": 1}), trials="trials.csv")
