import numpy as np
import pytest

import workbench as wb
from tests.trajectories.paths import path, study


@pytest.mark.parametrize("decimals", [4, 6, 15])
def test_240_to_12_hz_is_every_twentieth_sample(decimals):
    x = np.random.default_rng(0).normal(size=2421)
    ds = wb.resample(path(x, time=(np.arange(2421) / 240).round(decimals), pressure=x), 12)
    assert list(ds.position.values[:, 0]) == list(ds.pressure.values) == list(x[::20])
    assert ds.history == "resample(rate=12)"


def test_uneven_samples_become_even():
    time = np.append(0, np.cumsum(np.random.default_rng(0).uniform(0.005, 0.03, 300)))
    ds = wb.resample(path(3 * time, time=time), 50)
    np.testing.assert_allclose(np.diff(ds.time), 0.02)
    np.testing.assert_allclose(ds.position[:, 0], 3 * ds.time, atol=1e-5)
    assert not ds.run.any()


def test_a_hole_is_bridged_only_if_it_is_short_against_the_new_step():
    time = np.r_[0:100, 106:200] / 100
    fine, coarse = (wb.resample(path(time, time=time), rate) for rate in (100, 10))
    np.testing.assert_allclose(fine.time, time)
    assert list(np.bincount(fine.run)) == [100, 94]
    assert coarse.sizes["sample"] == 20
    assert not coarse.run.any()


def test_nothing_is_interpolated_between_runs_and_codes_are_not_averaged():
    ds = path([0, 0, 9, 9], run=[0, 0, 1, 1], zone=list("abcd"), button=[0, 4, 0, 4])
    fine = wb.resample(ds, 30)
    assert list(fine.position.values[:, 0]) == [0] * 4 + [9] * 4
    assert "".join(fine.zone.values) == "aabbccdd"
    assert set(fine.button.values) == {0, 4}
    assert "upsampled=True" in fine.history


def test_a_lost_start_keeps_its_place_on_the_clock():
    ds = wb.resample(study([[np.nan] * 2] * 3 + [[1, 1]] * 4, [[np.nan] * 2] * 2), 5)
    assert list(ds.time.values) == [0, 0.4, 0.6, 0]
    assert list(wb.check(ds).lost) == [1, 1]


@pytest.mark.parametrize("rate", [0, -1, np.nan, "12", 1e12])
def test_impossible_rates_are_refused(rate):
    with pytest.raises(ValueError, match="samples a second"):
        wb.resample(path([0, 1, 2]), rate)
