"""Folders, globs, patterns and scanning."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import xarray as xr

import workbench as wb
from tests.io.helpers import advised
from workbench.io import reading
from workbench.io.paths import list_files

TRACK = "time,x\n0,1\n0.5,2\n"
TWO_TRIALS = "trial,time,x\n1,0,1\n1,0.5,2\n2,0,3\n2,0.5,4\n"


def names(ds):
    return list(ds.trial.values)


def test_a_folder_is_read_in_counting_order_without_its_clutter(file, tmp_path):
    for name in ("t10.csv", "t2.CSV", ".hidden.csv", "~$t2.xlsx", "README.txt", "photo.png"):
        file(TRACK, f"study [1]/{name}")
    assert names(wb.read(tmp_path / "study [1]")) == ["t2", "t10"]
    assert [path.name for path in list_files(tmp_path / "study [1]" / "t1*.csv")] == ["t10.csv"]


def test_a_pattern_turns_paths_into_labels(file, tmp_path):
    for name in ("007/blind_1.csv", "007/blind_2.csv", "008/sighted_1.csv"):
        file(TRACK, name)
    ds = wb.read(tmp_path / "{participant}/{group}_{trial}.csv")
    assert names(ds) == ["007/1", "007/2", "008/1"]
    assert list(ds.group.values) == ["blind", "blind", "sighted"]


def test_trials_of_different_files_stay_apart(file, tmp_path):
    file(TWO_TRIALS, "a.csv"), file(TWO_TRIALS, "b.csv")
    for source in ("*.csv", "{participant}.csv", "{trial}.csv"):
        assert names(wb.read(tmp_path / source)) == ["a/1", "a/2", "b/1", "b/2"]


def test_files_of_one_name_are_told_apart_by_their_folders(file, tmp_path):
    file(TRACK, "a/track.csv"), file(TRACK, "b/track.csv")
    assert names(wb.read(tmp_path)) == ["a/track", "b/track"]


def test_a_label_that_is_text_in_one_file_is_text_in_all(file):
    paths = [file(f"session,time,x\n{n},0.5,1\n", f"{n}.csv") for n in ("09", "10")]
    assert list(wb.read(paths).session.values) == ["09", "10"]


def test_tables_among_the_files_are_taken_as_such(file, tmp_path):
    file(TWO_TRIALS), file("trial,cue\n1,a\n2,b\n", "trials.csv")
    marks = file("kind,x\ntarget,3\n", "marks.csv")
    ds = wb.read(tmp_path, features=marks)
    assert (list(ds.cue.values), ds.feature_kind.item()) == (["a", "b"], "target")


@pytest.mark.parametrize(
    ("other", "cause"),
    [("time,x_mm\n0.5,1\n", "units"), ("time,x,y\n0.5,1,2\n", "numbers of axes")],
)
def test_files_that_do_not_belong_together_are_refused(file, other, cause):
    with pytest.raises(ValueError, match=f"a.csv and .*b.csv have different {cause}"):
        wb.read([file("time,x_cm\n0.5,1\n", "a.csv"), file(other, "b.csv")])


def test_an_empty_z_beside_a_constant_one_is_named(file):
    paths = [file(f"time,x,y,z\n0.5,1,2,{z}\n", f"z{z}.csv") for z in ("", "0")]
    assert advised(paths, "A z that is empty").sizes["space"] == 2


@pytest.mark.parametrize("source", ["absent.csv", "*.csv", "{trial}.csv", "."])
def test_nothing_to_read_is_an_error(tmp_path, source):
    with pytest.raises(FileNotFoundError):
        wb.read(tmp_path / source)


def test_scanned_parts_equal_the_whole(file, tmp_path, monkeypatch):
    file("participant,trial,cue,time,x\np,1,a,0,1\np,1,a,0.5,2\n", "study/1.csv")
    file("participant,trial,cue,time,x\np,2,a,0,1\np,2,b,0.5,2\n", "study/2.csv")
    file("participant,trial,age,time,x\nq,1,30,0,1\nq,1,30,0.5,2\n", "study/3.csv")
    trials = pd.DataFrame({"participant": ["p", "q"], "stimulus": ["s", "blank"]})
    features = pd.DataFrame({"stimulus": ["s"], "kind": ["target"], "x": [1.0]})
    whole = wb.read(tmp_path / "study", trials, features)
    assert len(wb.scan(tmp_path / "study", trials, features).loaders) == 1
    monkeypatch.setattr(reading, "PART_SAMPLES", 1)
    with ThreadPoolExecutor(2) as pool:
        parts = wb.scan(tmp_path / "study", trials, features, executor=pool)
    loaded = [load() for load in pickle.loads(pickle.dumps(parts)).loaders]
    assert [names(part) for part in loaded] == [["p/1"], ["p/2"], ["q/1"]]
    joined = pd.concat(map(wb.to_frame, loaded), ignore_index=True)
    assert joined.to_csv() == wb.to_frame(whole).to_csv()
    xr.testing.assert_identical(loaded[0].feature_position, whole.feature_position)
    assert "feature" not in loaded[2].dims  # whose stimulus has none


def test_scanned_parts_share_one_projection(file, tmp_path, monkeypatch):
    for k in (1, 2):
        file(f"time_s,lon,lat\n0,{k},50\n1,{k},51\n", f"{k}.csv")
    monkeypatch.setattr(reading, "PART_SAMPLES", 1)
    parts = [load().position for load in wb.scan(tmp_path).loaders]
    xr.testing.assert_identical(xr.concat(parts, "sample"), wb.read(tmp_path).position)


def test_a_folder_with_one_recording_in_two_formats_is_refused(file, tmp_path):
    wb.write(wb.read(file("time,x\n0.5,1\n", "rat.csv")), tmp_path / "rat.nc")
    with pytest.raises(ValueError, match="may be the same recording"):
        wb.read(tmp_path)
    assert wb.read(tmp_path / "*.nc").sizes["trial"] == 1


def test_a_subject_in_the_path_is_the_participant(file, tmp_path):
    for name in ("007/1.csv", "008/1.csv"):
        file("time,x\n0.5,1\n", name)
    ds = wb.read(tmp_path / "{subject}/{trial}.csv")
    assert list(ds.participant.values) == list(ds.subject.values) == ["007", "008"]
