"""Real files against the counts of independent parsers."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import workbench as wb

# options, trials, positions, first position
READINGS = {
    "formats/deeplabcut.csv": ({"rate": 25, "keypoint": "nose"}, 1, 200, (1045.317, 911.544)),
    "formats/sleap.analysis.h5": ({"rate": 15, "keypoint": "head"}, 2, 400, (201, 186)),
    "formats/mousetrap.csv.gz": ({}, 1140, 235_261, (18, 430)),
    "formats/psychopy.csv": ({}, 8, 550, (0.165, -0.0167)),
    "formats/movebank.csv": ({}, 1, 443, None),
    "formats/trackmate.csv": ({"rate": 1}, 3, 431, (987.681, 185.264)),
    "formats/ethovision_a.csv": ({}, 1, 426, (85.46, 4.32)),
    "formats/ethovision_b.csv": ({}, 1, 308, (191.37, 101.08)),
    "formats/seconds.svc": ({}, 1, 1378, None),
    "formats/milliseconds.svc": ({}, 1, 607, None),
    "formats/formula.inkml": ({}, 1, 299, (328, 134)),
    "signatures": ({}, 200, 42_421, None),
    "watermaze": ({}, 240, 49_759 - 1525, (85.46, 4.32)),
    "gestures.csv": ({}, 240, 19_327, None),
    "air_gestures.csv": ({}, 138, 22_791, None),
    "elk.csv": ({"rate": 1 / 86400}, 4, 735, None),
}


@pytest.mark.parametrize("name", READINGS)
def test_the_reading_and_its_round_trips(recordings, tmp_path, name):
    options, trials, count, first = READINGS[name]
    ds = wb.read(recordings / name, **options)
    found = ds.position.dropna("sample").values
    assert (ds.sizes["trial"], len(found)) == (trials, count)
    if first:
        assert_allclose(found[0], first, atol=1e-3)
    for suffix in ("csv", "parquet", "nc"):
        wb.write(ds, tmp_path / f"out.{suffix}")
        xr.testing.assert_identical(wb.read(tmp_path / f"out.{suffix}"), ds)


@pytest.mark.parametrize(
    ("name", "duration", "down"), [("seconds.svc", 11.731, 819), ("milliseconds.svc", 9.04, 501)]
)
def test_pens(recordings, name, duration, down):
    ds = wb.read(recordings / "formats" / name)
    assert (float(ds.time[-1]), ds.contact.sum()) == (pytest.approx(duration), down)


def test_ink(recordings):
    ds = wb.read(recordings / "formats/formula.inkml")
    assert (float(ds.time[-1]), len(np.unique(ds.run))) == (pytest.approx(5.849), 12)


def test_mousetrap_equals_its_tidy_table(recordings):
    lists, tidy = wb.read(recordings / "formats/mousetrap.csv.gz"), wb.read(recordings / "mouse")
    xr.testing.assert_allclose(lists[["time", "position"]], tidy[["time", "position"]])


def test_movebank_steps_match_its_own_utm(recordings):
    path = recordings / "formats/movebank.csv"
    ds = wb.read(path)
    found = ds.position[:, 0].notnull().values
    assert np.median(np.diff(ds.time[found])) == pytest.approx(902, abs=0.5)
    utm = pd.read_csv(path)[["utm-easting", "utm-northing"]].dropna().to_numpy()
    ours, theirs = (np.hypot(*np.diff(p, axis=0).T) for p in (ds.position.values[found], utm))
    assert_allclose(ours, theirs, rtol=1e-3, atol=0.05)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [name for name in READINGS if name.startswith("formats")])
def test_a_cut_or_damaged_file_reads_or_is_refused_by_name(recordings, file, name):
    data = (recordings / name).read_bytes()
    rng = np.random.default_rng(1)
    cuts = [data[:n] for n in (0, 3, 40, *rng.integers(len(data), size=3))]
    holes = [data[:n] + bytes(8) + data[n + 8 :] for n in rng.integers(3000, size=3)]
    refused = 0
    for content in cuts + holes:
        path = file(content, name)
        try:
            wb.read(path, **READINGS[name][0])
        except ValueError as error:
            assert str(error).startswith(str(path))
            refused += 1
    assert refused >= 2
