import numpy as np
import pytest
from hypothesis import given

import workbench as wb
from tests.trajectories.paths import messy_studies, path, quick, study


def lines(*lengths, **labels):
    return study(*(np.c_[np.arange(n), np.zeros(n)] for n in lengths), **labels)


def test_a_window_keeps_its_ends_and_restarts_the_clock():
    with pytest.warns(UserWarning, match="1 whole trial"):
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


def test_until_ends_on_arrival():
    ds = lines(20, 4, features=[{"kind": "target", "x": 8, "y": 0}])
    assert wb.crop(ds, until=("target", 2)).n_samples.values.tolist() == [7, 4]
    assert wb.crop(ds, start=0.1, until="target").n_samples.values.tolist() == [7, 3]


def test_split_gives_consecutive_parts_with_their_features_in_step():
    prey = [{"kind": "prey", "x": 10 * t, "y": 0, "time": t} for t in (0, 9)]
    parts = wb.split(lines(31, 8, group="ab", features=prey), 1)
    assert parts.trial.values.tolist() == ["0 part 1", "0 part 2", "0 part 3", "1"]
    assert parts.n_samples.values.tolist() == [10, 10, 11, 8]
    assert "".join(parts.group.values) == "aaab"
    table = wb.measures(parts, radius=1e-6)
    np.testing.assert_allclose(table.dwell_prey, table.duration)


def test_scale_takes_features_along():
    box = [{"kind": "box", "geometry": "POLYGON ((6 -1, 8 -1, 8 1, 6 1, 6 -1))"}]
    ds = lines(20, features=box)
    before, after = wb.measures(ds), wb.measures(scaled := wb.scale(ds, [0.5, 3], units="cm"))
    assert after.length.item() == 9.5 and after.dwell_box.item() == before.dwell_box.item()
    assert (scaled.position.units, ds.position.attrs) == ("cm", {})
    with pytest.raises(ValueError, match="above zero"):
        wb.scale(ds, 0)


def test_a_cleaning_step_says_what_it_removed():
    x = np.arange(100.0)
    x[[10, 30, 50]] = 1000
    assert wb.mask_jumps(path(x), 50).history.endswith("removed 3 of 100 positions (3.0%)")
    with pytest.warns(
        UserWarning, match=r"mask_confidence.* removed 40 of 100 positions \(40.0%\)"
    ):
        wb.mask_confidence(path(x, confidence=np.arange(100) / 100), 0.4)


@quick
@given(messy_studies)
def test_the_parts_of_a_split_add_up_to_the_study(ds):
    parts = wb.split(ds, 0.75)
    np.testing.assert_array_equal(parts.position, ds.position)
    clocks = [own.time + np.repeat(own.start_time.values, own.n_samples) for own in (parts, ds)]
    np.testing.assert_allclose(*clocks)
    assert parts.time.max() <= 0.75 + 1e-9
