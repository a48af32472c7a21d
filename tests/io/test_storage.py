"""Saving and loading."""

import contextlib
import json
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import cf_xarray
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench.io.formats import netcdf
from workbench.io.table import metadata
from workbench.io.table.metadata import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"
SAMPLES = runpy.run_path(str(STORED / "make.py"))
walks, numbers = SAMPLES["walks"], SAMPLES["numbers"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.nc"


@pytest.mark.parametrize("stored", sorted(STORED.glob("*.nc")), ids=lambda stored: stored.name)
def test_what_was_stored_once_opens_and_saves_again(stored, path):
    kind, expected = stored.name.split(".")[0], json.loads(stored.with_suffix(".json").read_text())
    obj = wb.load(stored)
    assert_allclose(numbers(kind, obj), expected, rtol=1e-6, atol=1e-9)
    wb.save(obj, path)
    assert repr(wb.load(path)) == repr(obj)


def test_every_kind_has_a_sample_of_this_version():
    assert all((STORED / f"{kind}.v{FORMAT_VERSION}.nc").exists() for kind in SAMPLES["KINDS"])


def test_participants_may_be_numbers(path):
    wb.save(walks().assign(participant=("trial", np.arange(8) // 2)), path)
    assert wb.read(path).sizes["trial"] == 8


@pytest.mark.parametrize("suffix", ["nc", "csv", "parquet"])
@pytest.mark.parametrize(
    ("history", "smoothed"),
    [
        ("crop(distance=1)\nsmooth(cutoff=3)", 1),
        ("resample(rate=90, upsampled=True)", 1),
        ("resample(rate=5)\nselect(source='smooth(not upsampled=True)')", None),
    ],
)
def test_version_1_told_of_smoothing_in_its_history(tmp_path, suffix, history, smoothed):
    path = tmp_path / f"old.{suffix}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metadata, "FORMAT_VERSION", 1)
        patch.setattr(netcdf, "FORMAT_VERSION", 1)
        wb.write(walks().assign_attrs(history=history), path)
    wb.write(wb.read(path), path)
    assert wb.read(path).attrs.get("smoothed") == smoothed


def test_a_dataset_is_cf_to_plain_xarray(path):
    ds = walks()
    wb.save(ds, path)
    plain = xr.load_dataset(path, engine="h5netcdf")
    assert (plain.featureType, plain.n_samples.sample_dimension) == ("trajectory", "sample")
    assert_array_equal(plain.position, ds.position)
    assert_array_equal(plain.time, ds.time)
    assert list(plain.participant.values[:1]) == ["000"]
    for again in (wb.load(path), wb.read(path)):
        xr.testing.assert_identical(again, ds)


def test_tables_and_arrays_come_back_as_they_were(path):
    table = pd.DataFrame(
        {
            "a/b": [1.5, np.nan],
            "text": ["=1+1", None],
            "ok": [True, False],
            "dose": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
            "day": pd.to_datetime(["2024-01-31", None]),
        },
        pd.MultiIndex.from_tuples([("007", 1), ("007", 2)], names=["participant", "block"]),
    ).rename_axis(columns="measure")
    table.attrs["radius"] = 0.5
    wb.save(table, path)
    pd.testing.assert_frame_equal(wb.load(path), table)
    assert wb.load(path).attrs == table.attrs
    result = wb.pacf(walks(), lags=2)
    for obj in (result, result.pacf):
        wb.save(obj, path)
        xr.testing.assert_identical(wb.load(path), obj)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def interrupted(data):
        raise KeyboardInterrupt

    wb.save(walks(), path)
    monkeypatch.setattr(netcdf.zlib, "crc32", interrupted)  # once the data are on the disk
    with pytest.raises(KeyboardInterrupt):
        wb.save(pd.DataFrame({"a": [1]}), path)
    monkeypatch.undo()
    assert list(path.parent.iterdir()) == [path]
    assert wb.load(path).identical(walks())


@pytest.mark.skipif(sys.platform == "win32", reason="the signals are POSIX's")
def test_ctrl_c_is_not_lost_in_a_finaliser(path, monkeypatch):
    class Handle:
        def __del__(self):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def to_netcdf(*args, **options):
        Handle()
        return b"data"

    monkeypatch.setattr(xr.Dataset, "to_netcdf", to_netcdf)
    with pytest.raises(KeyboardInterrupt):
        wb.save(pd.DataFrame({"a": [1]}), path)
    assert not list(path.parent.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="the signals are POSIX's")
def test_sigterm_leaves_no_scratch_folder(path):
    script = """
import signal, sys
from workbench._support.files import atomic
with atomic(sys.argv[1]) as scratch:
    scratch.write_text("half")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 128 + signal.SIGTERM
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    ("attrs", "cause"),
    [
        ({"workbench_format_version": FORMAT_VERSION + 1}, "newer than this release"),
        ({"kind": "os.system"}, "does not know"),
        ({"contents": "{}"}, "damaged"),
    ],
)
def test_files_that_this_release_did_not_write_are_refused(path, attrs, cause):
    wb.save(pd.DataFrame({"a": [1]}), path)
    with h5py.File(path, "a") as file:
        file.attrs.update(attrs)
    with pytest.raises(ValueError, match=f"saved.nc: .*{cause}"):
        wb.load(path)


def test_wrong_and_cut_files_are_refused(path, file):
    wb.save(pd.DataFrame({"a": [1]}), path)
    with pytest.raises(ValueError, match=r"wb\.load"):
        wb.read(path)
    cases = {b"": "empty", b"time,x\n": "not a netCDF", path.read_bytes()[:3000]: "cut short"}
    for content, cause in cases.items():
        with pytest.raises(ValueError, match=f"bad.nc: .*{cause}"):
            wb.load(file(content, "bad.nc"))
    with pytest.raises(TypeError, match="dict cannot be saved"):
        wb.save({}, path)


def test_cf_tools_find_the_time_and_the_axes(path):
    ds = walks()
    wb.save(ds, path)
    plain = cf_xarray.accessor.CFDatasetAccessor(xr.load_dataset(path, engine="h5netcdf"))
    assert_array_equal(np.column_stack([plain["X"], plain["Y"]]), ds.position)
    seconds = (plain["time"].values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    assert_allclose(seconds, ds.time, atol=1e-6)


@pytest.mark.parametrize("name", ["a.nc", "a.parquet"])
def test_a_damaged_block_never_loads_as_other_numbers(tmp_path, name):
    wb.write(ds := walks(), path := tmp_path / name)
    data = path.read_bytes()
    for at in range(0, len(data), len(data) // 40):
        path.write_bytes(data[:at] + b"\x55" * 16 + data[at + 16 :])
        with contextlib.suppress(ValueError):
            assert_array_equal(wb.read(path).position, ds.position)


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on a file's size is Linux's")
def test_a_full_disk_is_an_error_that_the_process_survives(path):
    script = """
import resource, sys, numpy, pandas, workbench as wb
wb.save(pandas.DataFrame({"a": [1]}), sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    wb.save(pandas.DataFrame({"a": numpy.arange(10**5)}), sys.argv[1])
except OSError as error:
    print(error.filename, len(wb.load(sys.argv[1])))
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, [str(path), "1"])


@pytest.mark.parametrize("objects", [False, True])
def test_a_fit_by_a_date_is_saved(path, objects):
    days = pd.to_datetime(["2024-01-31", "2024-02-01"] * 4)
    ds = walks().assign(day=("trial", days.date if objects else days))
    fit = wb.fit_langevin(ds, wb.Well("target", radius=0.5), by="day", method="paper")
    wb.save(fit, path)
    assert repr(wb.load(path)) == repr(fit)
    pd.testing.assert_frame_equal(wb.load(path).coefficients, fit.coefficients)


def test_a_dataset_that_plain_xarray_opened_has_no_stale_axes(path, tmp_path):
    wb.save(walks(), path)
    doubled = xr.load_dataset(path, engine="h5netcdf").assign(position=lambda ds: 2 * ds.position)
    assert_array_equal(wb.to_frame(doubled).x, 2 * walks().position[:, 0])
    wb.save(doubled, tmp_path / "again.nc")
    assert set(wb.load(tmp_path / "again.nc").variables) == set(walks().variables)
