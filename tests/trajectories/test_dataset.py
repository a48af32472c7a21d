import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given

import workbench as wb
from tests.trajectories.paths import messy_studies, path, quick, study
from workbench.trajectories import parts, runs
from workbench.trajectories.dataset import history, validate
from workbench.trajectories.features import layouts


@pytest.fixture
def ds():
    walks = [np.full((n, 2), n) for n in (2, 3, 4)]
    return study(*walks, participant=["007", "7", "7"], correct=[1, 0, 1], day=[1.0, 2.0, np.nan])


@pytest.mark.parametrize(
    ("labels", "trials"),
    [
        ({"correct": 1}, ["0", "2"]),
        ({"correct": True}, ["0", "2"]),
        ({"Correct": 1}, ["0", "2"]),
        ({"correct": "1"}, ["0", "2"]),
        ({"participant": "007"}, ["0"]),
        ({"participant": 7, "correct": 1}, ["2"]),
        ({"trial": np.array([2, 1])}, ["1", "2"]),
        ({"day": lambda day: day > 1}, ["1"]),
        ({"day": ""}, ["2"]),
    ],
)
def test_select_takes_the_samples_with_the_trials(ds, labels, trials):
    chosen = wb.select(ds, **labels)
    assert list(chosen.trial.values) == trials
    sizes = np.diff(validate(chosen))
    assert list(chosen.position.values[:, 0]) == list(np.repeat(sizes, sizes))
    assert wb.exclude(ds, **labels).sizes["trial"] == 3 - len(trials)


def test_selection_records_itself_on_one_line(ds):
    chosen = wb.exclude(wb.select(ds, trial=ds.trial[:2]), correct=np.int64(0))
    assert history(chosen) == ["select(trial=['0', '1'])", "exclude(correct=0)"]
    assert history(ds) == []


def test_selection_errors_say_what_there_is(ds):
    with pytest.raises(ValueError, match="participant, correct, day"):
        wb.select(ds, group="blind")
    with pytest.raises(ValueError, match="007, 7"):
        wb.select(ds, participant="8")
    with pytest.raises(ValueError, match="no trials"):
        wb.exclude(ds, correct=[0, 1])


@pytest.mark.parametrize(
    "call",
    [
        wb.measures,
        wb.check,
        wb.pacf,
        wb.crop,
        wb.mirror,
        wb.align,
        wb.fill_gaps,
        wb.mask_confidence,
        wb.select,
        lambda ds: wb.mask_jumps(ds, 1),
        lambda ds: wb.smooth(ds, 1),
        lambda ds: wb.resample(ds, 1),
    ],
)
def test_every_entry_point_notices_trials_moved_without_their_samples(ds, call):
    for broken in (ds.isel(trial=[0]), ds.sortby("trial", ascending=False)):
        with pytest.raises(ValueError, match=r"wb\.select"):
            call(broken)
    with pytest.raises(TypeError, match=r"wb\.from_frame"):
        call(wb.to_frame(ds))


@quick
@given(messy_studies)
def test_recorded_runs_equal_a_group_by(ds):
    keys = ["trial", "run", "time"]
    expected = wb.to_frame(ds).dropna().groupby(keys, sort=False)[["x", "y"]].mean().reset_index()
    clean = runs.recorded_runs(ds)
    np.testing.assert_allclose(clean.position, expected[["x", "y"]])
    assert list(ds.time.values[clean.source]) == list(clean.time) == list(expected.time)
    assert list(ds.trial.values[clean.sample_trials()]) == list(expected.trial)
    assert list(np.repeat(clean.run, clean.lengths)) == list(expected.run)


def test_runs_that_were_given_still_break_at_lost_and_missed_samples():
    ds = path([0, 1, np.nan, 3, 4, 6, 7], time=[0, 1, 2, 3, 4, 6, 7], run=0)
    assert list(runs.recorded_runs(ds).lengths) == [6]
    assert list(runs.unbroken_runs(ds).lengths) == [2, 4]
    assert list(runs.even_runs(ds).lengths) == [2, 2, 2]


def test_parts_hold_every_trial_once(ds):
    loaded = [load() for load in parts.loaders(ds, samples=2)]
    assert len(loaded) == 3
    frame = pd.concat(map(wb.to_frame, loaded), ignore_index=True)
    pd.testing.assert_frame_equal(frame, wb.to_frame(ds))


FEATURES = {
    "kind": ["dot", "line", "box", "prey", "prey"],
    "x": [1, None, None, 4, 0],
    "y": [1, None, None, 0, 0],
    "geometry": [None, "LINESTRING (0 3, 9 3)", "POLYGON ((1 0, 3 0, 3 2, 1 2, 1 0))", None, None],
    "time": [None, None, None, 4, 0],
}


def test_features_are_placed_and_read_back():
    ds = path([0, 1], features=FEATURES)
    places = {f.kind: f.at(1).tolist() for f in layouts(wb.feature_table(ds))[""]}
    assert places == {"dot": [1, 1], "line": [4.5, 3], "box": [2, 1], "prey": [1, 0]}
    xr.testing.assert_identical(wb.with_features(ds, wb.feature_table(ds)), ds)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"x": [1], "y": [1]}, "kind"),
        ({"kind": ["a"], "x": [1]}, "x, y"),
        ({"kind": ["a"], "geometry": ["LINE (0 0)"]}, "not WKT"),
        ({"kind": ["a"], "x": [1], "y": [1], "stimulus": ["s"]}, "no trial has"),
    ],
)
def test_bad_features_are_explained(features, message):
    with pytest.raises(ValueError, match=message):
        path([0, 1], features=features)
