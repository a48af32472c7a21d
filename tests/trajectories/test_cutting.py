import numpy as np
import pytest

import workbench as wb
from tests.trajectories.paths import study


def lines(*lengths, **labels):
    return study(*(np.c_[np.arange(n), np.zeros(n)] for n in lengths), **labels)


def test_a_window_keeps_its_ends_and_restarts_the_clock():
    cut = wb.crop(lines(20, 7, 3), start=0.4, stop=0.8)
    assert cut.position.values[:, 0].tolist() == [4, 5, 6, 7, 8, 4, 5, 6]
    assert cut.trial.values.tolist() == ["0", "1"]
    np.testing.assert_allclose(cut.time[:5], np.arange(5) / 10, atol=1e-12)
    np.testing.assert_allclose(cut.start_time, 0.4)


def test_a_negative_time_counts_from_the_end():
    assert wb.crop(lines(31, 26), stop=-2).n_samples.values.tolist() == [11, 6]
    assert wb.crop(lines(31, 26), start=-0.2).position.values[:3, 0].tolist() == [28, 29, 30]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": 400}, "in seconds"),
        ({"stop": "1"}, "stop must"),
        ({"stop": 1, "distance": 1}, "twice"),
    ],
)
def test_a_bad_window_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        wb.crop(lines(20), **options)


def test_a_subsample_spreads_over_people_and_levels():
    ds = lines(*[10] * 40, participant=np.arange(40) // 4, n=["a"] * 36 + ["b"] * 4)
    few = wb.subsample(ds, 130, by="n")
    assert few.sizes["sample"] == 130
    assert set(few.participant.values) == set(ds.participant.values)
    assert set(wb.subsample(ds, trials=2, by="n").n.values) == {"a", "b"}
    assert few.identical(wb.subsample(ds, 130, by="n"))
    assert not few.trial.equals(wb.subsample(ds, 130, by="n", seed=1).trial)
    assert wb.subsample(ds, 400) is ds


def test_a_subsample_cuts_long_trials_but_not_those_to_keep():
    assert wb.subsample(lines(500, 20, 500), 150).n_samples.values.tolist() == [50, 20, 50]
    assert wb.subsample(lines(500, 20, 500), 150, keep=[2]).n_samples.values.tolist() == [500]
