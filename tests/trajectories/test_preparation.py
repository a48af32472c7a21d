import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from scipy.interpolate import make_smoothing_spline

import workbench as wb
from tests.trajectories.paths import messy_studies, path, quick, study
from workbench.trajectories.dataset import validate

STEPS = {
    "resample": {"rate": 7},
    "mask_confidence": {"threshold": 0.3},
    "mask_jumps": {"max_speed": 20},
    "fill_gaps": {},
    "smooth": {"cutoff": 1},
    "crop": {},
    "scale": {"factor": 2},
    "mirror": {"trial": "0"},
    "align": {"heading": 90},
}

pytestmark = pytest.mark.filterwarnings("ignore:mask_.* removed", "ignore:Unlike the rest")


def xs(ds):
    return ds.position.values[:, 0]


@quick
@given(messy_studies)
def test_each_step_gives_a_sound_dataset_and_leaves_its_input_alone(ds):
    original = ds.copy(deep=True)
    for name, arguments in STEPS.items():
        result = getattr(wb, name)(ds, **arguments)
        xr.testing.assert_identical(ds, original)
        assert result.history.startswith(f"{name}(")
        assert list(result.trial.values) == list(ds.trial.values)
        firsts = validate(result)[:-1]
        assert not result.time.values[firsts].any()
        assert not result.run.values[firsts].any()
        for _, trial in wb.to_frame(result).groupby("trial"):
            assert trial.time.is_monotonic_increasing
            assert set(np.diff(trial.run)) <= {0, 1}
        assert len(wb.measures(result)) == len(wb.check(result)) == len(firsts)


def test_masking_starts_a_run_and_filling_joins_it_again():
    ds = wb.mask_confidence(path([9, 1, 9, 9, 4, 5], confidence=[0, 1, 0.5, 0.2, 1, np.nan]))
    np.testing.assert_array_equal(xs(ds), [np.nan, 1, np.nan, np.nan, 4, 5])
    assert list(ds.run.values) == [0, 0, 0, 0, 1, 1]
    filled = wb.fill_gaps(ds, max_gap=0.2)
    np.testing.assert_allclose(xs(filled), [np.nan, 1, 2, 3, 4, 5])
    assert not filled.run.any()
    np.testing.assert_array_equal(xs(wb.fill_gaps(ds, max_gap=0.1)), xs(ds))


def test_masking_explains_itself():
    with pytest.raises(ValueError, match='no "confidence"'):
        wb.mask_confidence(path([0, 1]))
    with pytest.raises(ValueError, match="every position"):
        wb.mask_confidence(path([0, 1], confidence=0.5))


@pytest.mark.parametrize("strays", [[0], [39], [20], [20, 21, 22], [0, 1, 10, 12, 38]])
def test_only_the_samples_that_jumped_are_masked(strays):
    x = np.arange(40.0)
    x[strays] += 500
    assert list(np.flatnonzero(np.isnan(xs(wb.mask_jumps(path(x), max_speed=20))))) == strays


def test_a_lasting_jump_breaks_the_run_and_a_repeated_time_is_no_jump():
    x, time = np.r_[0:20, 500:515], np.r_[0:5, 4:34] / 10
    ds = wb.mask_jumps(path(x, time=time), max_speed=20)
    assert list(xs(ds)) == list(x)
    assert list(np.bincount(ds.run)) == [20, 15]


def test_frames_that_were_left_out_are_filled():
    frames = np.r_[0:5, 7:12, 20:25]
    ds = wb.fill_gaps(path(frames, time=frames / 10, zone=frames % 2))
    np.testing.assert_allclose(xs(ds), np.r_[0:12, 20:25])
    np.testing.assert_allclose(ds.time, xs(ds) / 10)


@pytest.mark.parametrize(
    "lift",
    [
        {"contact": [1, 1, 0, 1, 1, 1]},
        {"pressure": [5, 5, 0, 5, 5, 5]},
        {"run": [0, 0, 0, 1, 1, 1]},
        {"run": [0, 0, 1, 1, 1, 1]},
    ],
)
def test_a_pen_lift_is_never_filled_even_after_masking_beside_it(lift):
    ds = wb.mask_confidence(path(range(6), confidence=[1, 1, 0, 1, 1, 1], **lift))
    filled = wb.fill_gaps(wb.mask_confidence(ds), max_gap=10)
    assert np.isnan(xs(filled)[2])
    assert filled.run[1] != filled.run[3]


def test_smoothing_equals_scipys_spline_on_uneven_steps():
    rng = np.random.default_rng(0)
    time = np.append(0, np.cumsum(rng.uniform(0.005, 0.02, 200)))
    x, weights = rng.normal(size=201), np.convolve(np.diff(time), [0.5, 0.5])
    expected = make_smoothing_spline(time, x, weights, lam=(2 * np.pi * 5) ** -4)(time)
    np.testing.assert_allclose(xs(wb.smooth(path(x, time=time), 5)), expected, atol=1e-9)


def test_smoothing_halves_the_cutoff_frequency_with_no_lag():
    x = np.sin(2 * np.pi * 5 * np.arange(2000) / 500)
    smoothed = xs(wb.smooth(path(x, rate=500), 5))
    np.testing.assert_allclose(smoothed[500:1500], x[500:1500] / 2, atol=1e-3)
    with pytest.raises(ValueError, match="250 Hz"):
        wb.smooth(path(x, rate=500), 300)


def test_smoothing_spreads_neither_lost_ends_nor_another_run():
    x = np.r_[np.nan, np.nan, 5e6 + np.arange(20), np.nan, 0:20, np.nan]
    np.testing.assert_allclose(xs(wb.smooth(path(x, run=0), 1)), x, rtol=0, atol=1e-6)


def reach(rest):
    u = np.linspace(0, 1, 241)
    return np.pad(9 * (10 * u**3 - 15 * u**4 + 6 * u**5), rest, mode="edge")


@pytest.mark.parametrize("rest", [0, 240])
def test_crop_finds_the_onset_and_the_end(rest):
    ds = wb.crop(path(reach(rest), rate=240))
    np.testing.assert_array_equal(xs(ds), reach(0))
    assert ds.start_time.item() == rest / 240


def test_crop_is_not_misled_by_tracker_noise():
    noise = np.random.default_rng(0).normal(0, 0.055, (2, 721))
    ds = wb.crop(path(reach(240) + noise[0], noise[1], rate=240))
    assert 0.95 < ds.start_time.item() < 1.2
    assert 1.8 < ds.start_time.item() + ds.time.values[-1] < 2.05


def test_crop_ends_as_the_hand_lifts_and_keeps_a_motionless_trial():
    assert list(xs(wb.crop(path(range(6), contact=[0, 1, 1, 1, 0, 0])))) == [1, 2, 3]
    assert list(xs(wb.crop(path([1, 1, 1])))) == [1, 1, 1]


def test_crop_keeps_a_moving_feature_in_step():
    prey = {"kind": "prey", "x": [9, 0], "y": 0, "time": [0, 3]}
    walks = [[[max(i - wait, 0), 0] for i in range(20)] for wait in (2, 8)]
    ds = study(*walks, features=prey)
    cropped = wb.crop(ds)
    np.testing.assert_allclose(
        wb.measures(cropped, 1).arrival_prey + np.array([0.2, 0.8]), wb.measures(ds, 1).arrival_prey
    )


@pytest.mark.parametrize("stimuli", [{}, {"stimulus": "aabb"}])
@pytest.mark.parametrize(
    "move",
    [
        lambda ds: wb.mirror(ds, "y", about=3),
        lambda ds: wb.mirror(ds, trial=["0", "2", "3"]),
        lambda ds: wb.align(wb.mirror(ds, trial="1"), "end", heading=30),
        lambda ds: wb.align(ds, "dot"),
    ],
)
def test_features_go_with_their_trials(move, stimuli):
    rows = [
        {"kind": "dot", "x": 1, "y": 2},
        {"kind": "pin", "geometry": "POINT (2 1)", "stimulus": "a" if stimuli else ""},
        {"kind": "box", "geometry": "POLYGON ((-3 0, -1 0, -1 4, -3 0))"},
        {"kind": "prey", "x": 3, "y": 0, "time": 0},
        {"kind": "prey", "x": -3, "y": 1, "time": 9},
    ]
    ds = study(*np.random.default_rng(0).normal(0, 2, (4, 90, 2)), features=rows, **stimuli)
    moved, before = move(ds), wb.measures(ds, 1).select_dtypes("number")
    assert not np.allclose(moved.position, ds.position)
    pd.testing.assert_frame_equal(wb.measures(moved, 1)[before.columns], before)


def test_only_a_stimulus_that_is_split_is_renamed():
    ds = study(*[[[1, 2]]] * 3, features={"kind": ["t"], "x": [1], "y": [2]}, stimulus="aab")
    mirrored = wb.mirror(ds, about=5, trial=[1, 2])
    assert list(xs(mirrored)) == [1, 9, 9]
    assert list(mirrored.stimulus.values) == ["a", "a (mirrored)", "b"]
    assert list(mirrored.original_stimulus.values) == list("aab")


def test_align_puts_the_start_at_the_origin_and_the_end_on_the_heading():
    ds = wb.align(path([np.nan, 1, 4], [np.nan, 1, 5]), heading=90)
    np.testing.assert_allclose(ds.position[1:], [[0, 0], [0, 5]], atol=1e-12)
    with pytest.raises(ValueError, match='0 features of the kind "target"'):
        wb.align(ds, "target")
