import csv
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tests.trajectories.paths import messy, quick
from workbench._support import arrays, files, wording
from workbench._support.display import Summary
from workbench._support.packing import pack, unpack
from workbench._support.parallel import run_all


@quick
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 5)), min_size=1))
def test_segment_arithmetic_equals_loops(pairs):
    starts, counts = np.array(pairs).T
    assert list(arrays.ranges(starts, counts)) == [s + i for s, n in pairs for i in range(n)]
    owners = arrays.owners(arrays.offsets_of(counts))
    assert list(owners) == [k for k, n in enumerate(counts) for _ in range(n)]


def test_a_summary_keeps_labels_as_text():
    table = pd.DataFrame({"<i>": ["<b>x</b>"], "n": [12345.678]}, index=["<u>"])
    summary = Summary("<h1>", ["<script>"], {"<em>": table})
    html = summary._repr_html_()
    assert not any(tag in html for tag in ("<i>", "<b>", "<u>", "<h1>", "<script>", "<em>"))
    assert "<b>x</b> 12,346" in repr(summary)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "a.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), files.atomic(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@quick
@given(st.text("='+-@1a."))
def test_guarding_can_be_undone(text):
    assert files.unguard(files.guard(text)) == text


def test_no_cell_of_a_csv_is_a_formula(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", None], "n": [-1, 2]}, pd.Index(["@x", "-3"], name="id"))
    files.write_csv(table, tmp_path / "t.csv")
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert rows == [["id", "'=a", "n"], ["'@x", "'=1+1", "-1"], ["-3", "", "2"]]


def test_parts_come_back_from_a_netcdf_file(tmp_path):
    index = pd.MultiIndex.from_tuples([("a/b", 1), ("é", 2)], names=["who", "n"])
    table = pd.DataFrame({"x y": [1.5, np.nan], "ok": [True, False], "s": ["007", None]}, index)
    parts = {"ds": messy(1), "table": table, "array": np.eye(2), "settings": {"a": [1, None]}}
    pack("test", **parts).to_netcdf(tmp_path / "p.nc", engine="h5netcdf")
    back = unpack(xr.load_dataset(tmp_path / "p.nc", engine="h5netcdf"))
    xr.testing.assert_identical(back["ds"], parts["ds"])
    pd.testing.assert_frame_equal(back["table"], table)
    assert (back["array"].tolist(), back["settings"]) == ([[1, 0], [0, 1]], {"a": [1, None]})


def test_results_keep_their_order():
    def job(i):
        time.sleep(0.01 * (i == 0))
        return i

    with ThreadPoolExecutor(3) as pool:
        assert list(run_all(job, range(600), pool, "Counting")) == list(range(600))
    assert list(run_all(job, range(5))) == list(range(5))


def test_a_failure_stops_the_jobs_that_wait():
    started = []

    def job(i):
        started.append(i)
        time.sleep(0.01)
        return 1 / i

    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        list(run_all(job, range(200), pool))
    assert len(started) < 100


def test_a_long_list_names_its_first_items():
    assert wording.listed("abc", most=3) == "a, b and c"
    assert wording.listed(range(1236), most=2) == "0, 1 and 1,234 more"
