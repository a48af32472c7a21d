"""What is written reads back the same."""

import csv

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb

SUFFIXES = ["csv", "csv.gz", "parquet", "nc"]


def study(**labels):
    samples = pd.DataFrame({"trial": ["1", "1", "2", "2"], "time": [5, 15, 0, 1 / 3], "x": 1 / 7})
    return wb.from_frame(samples, pd.DataFrame({"trial": ["1", "2"], **labels}))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_everything_survives(tmp_path, suffix):
    ds = study(
        participant=["007", "Total"],
        stimulus=["1.0", "2.0"],
        code=["1", "2"],
        answer=["true", "false"],
        note=['a, "b"\nc', np.nan],
        ok=[True, np.nan],
        ID=[4, 5],
        day=pd.to_datetime(["2024-01-31 00:00", "2024-02-01 10:30"]),
        **{"speed (m/s)": [0.5, np.nan], "=name": ["=1+1", "<b>x</b>"]},
    )
    shapes = pd.DataFrame({"kind": ["=goal", "well"], "stimulus": ["1.0", ""], "x": [0.1, 2]})
    ds = wb.with_features(ds, shapes).assign(state=("sample", [1, 1, 2, 2]))
    ds.position.attrs["units"] = "µm"
    ds.attrs = {"history": "resample(rate=12)\nsmooth()", "seed": None, "simulated": True}
    wb.write(ds, tmp_path / f"out.{suffix}")
    xr.testing.assert_identical(wb.read(tmp_path / f"out.{suffix}"), ds)


def test_a_plain_dataset_is_a_plain_table_with_no_formula(tmp_path):
    wb.write(study(cue=["=1+1", "@x"]), tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["trial", "run", "time_s", "x", "cue", "start_time"]
    assert {row[4] for row in rows} == {"'=1+1", "'@x"}


WORDS = st.text("ab01=+-'\",;|.# é\n", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(people=st.lists(WORDS, min_size=2, max_size=2), cues=st.lists(WORDS, min_size=2, max_size=2))
def test_any_label_survives_csv(tmp_path_factory, people, cues):
    ds, path = study(participant=people, cue=cues), tmp_path_factory.getbasetemp() / "any.csv"
    wb.write(ds, path)
    xr.testing.assert_identical(wb.read(path), ds)


def test_joined_names_are_not_joined_again(file, tmp_path):
    ds = wb.read(file("participant,trial,time,x\na,1,0.5,1\nb,1,0.5,1\n"))
    wb.write(ds, tmp_path / "out.csv")
    assert list(wb.read(tmp_path / "out.csv", time_unit="ms").trial.values) == ["a/1", "b/1"]


def test_what_cannot_be_written_whole_is_not_written(tmp_path):
    with pytest.raises(ValueError, match='cannot hold "velocity"'):
        wb.write(study().assign(velocity=lambda ds: ds.position), tmp_path / "out.csv")
    with pytest.raises(ValueError, match="must end in"):
        wb.write(study(), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.nc"])
def test_commas_in_labels_and_zoned_dates_read_back(tmp_path, name):
    day = pd.Timestamp("2024-01-31 10:00", tz="CET")
    table = pd.DataFrame({"time": [0, 1], "x": [1.125, 2.125], "keys": "1,5", "day": day})
    wb.write(ds := wb.from_frame(table), tmp_path / name)
    assert wb.read(tmp_path / name).equals(ds)
    assert ds.day.values[0] == np.datetime64("2024-01-31T09:00")


def test_a_written_file_needs_no_row_by_row_repair(tmp_path, monkeypatch):
    frame = pd.DataFrame({"time": [0, 0.1], "x": [1, 2], "note": 'one, "two"'})
    ds = wb.from_frame(frame, features=pd.DataFrame({"kind": ["a", "b"], "x": [0, 1]}))
    wb.write(ds, tmp_path / "study.csv")
    monkeypatch.delattr("workbench.io.table.text.Sheet._evened")
    assert wb.read(tmp_path / "study.csv").identical(ds)


def test_the_features_of_several_written_files_are_joined_if_they_agree(tmp_path):
    def written(name, stimulus, x):
        samples = pd.DataFrame({"trial": name, "stimulus": stimulus, "time": [0, 1], "x": 0})
        features = pd.DataFrame({"stimulus": [stimulus], "kind": "target", "x": x})
        wb.write(wb.from_frame(samples, features=features), tmp_path / f"{name}.csv")
        return tmp_path / f"{name}.csv"

    paths = [written("a", "left", 1), written("b", "left", 1), written("c", "right", 2)]
    assert wb.feature_table(wb.read(paths[:2])).x.tolist() == [1]
    assert wb.feature_table(wb.read(paths)).x.tolist() == [1, 2]
    with pytest.raises(ValueError, match="features differ"):
        wb.read([*paths, written("d", "left", 3)])
