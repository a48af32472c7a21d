"""What recorders do to a movement is undone on reading: placeholders, rounding and silence."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb


def read(file, points, **columns):
    frame = pd.DataFrame(points, columns=["x", "y"]).assign(time_s=range(len(points)), **columns)
    return wb.read(file(frame.to_csv(index=False)))


def lost(ds):
    return np.flatnonzero(ds.position[:, 0].isnull()).tolist()


@pytest.mark.parametrize("placeholder", [(-1, -1), (1e8, 1e8), (-9999, -9999), (0, 1080)])
def test_a_position_that_the_path_leaps_to_and_from_is_lost(file, placeholder):
    points = np.column_stack([50 + np.arange(20.0), np.full(20, 40.0)])
    points[8:11] = placeholder
    ds = read(file, points)
    assert (lost(ds), wb.measures(ds).length.item()) == ([8, 9, 10], 15)


def test_zeros_are_lost_on_a_track_that_jumps(file):
    points = np.column_stack([300 + np.arange(14.0), np.full(14, 200.0)])
    points[[2, 8], 0] += 120
    points[[4, 5, 11]] = 0
    assert lost(read(file, points)) == [4, 5, 11]


def test_a_placeholder_is_lost_even_where_the_path_is_near_it(file):
    x = np.arange(2.0, 42)
    x[[1, 20, 30]] = -1
    assert lost(read(file, np.column_stack([x, x]))) == [1, 20, 30]


def test_a_cursor_that_waits_between_dropouts_is_not_the_placeholder(file):
    x = np.r_[50:60, [60] * 30, 61:70].astype(float)
    x[[15, 22, 30]] = -1
    assert lost(read(file, np.column_stack([x, x]))) == [15, 22, 30]


def test_a_wait_before_a_leap_is_not_lost(file):
    x = np.r_[[5] * 10, 500:520]
    assert lost(read(file, np.column_stack([x, x + 1]))) == []


@pytest.mark.parametrize(("rate", "digits", "n"), [(14.5, 3, 300), (145, 5, 20_000)])
def test_a_clock_of_few_significant_digits_is_even(file, rate, digits, n):
    ds = wb.read(file("time,x\n" + "".join(f"{k / rate:.{digits}g},{k}\n" for k in range(n))))
    assert_allclose(np.diff(ds.time), 1 / rate, rtol=3e-3)


def test_a_repeated_hour_is_refused_unless_the_zone_is_given(file):
    times = pd.date_range("2024-10-26 22:00", periods=7, freq="h", tz="Europe/Oslo")
    frame = pd.DataFrame({"time": times, "x": range(7)})
    assert wb.read(file(frame.to_csv(index=False))).time[-1] == 6 * 3600
    with pytest.raises(ValueError, match=r"02:00:00.*data row 6.*summer time"):
        wb.read(file(frame.assign(time=times.tz_localize(None)).to_csv(index=False)))


def gpx(*tracks):
    def point(k, second):
        time = "" if second is None else f"<time>2024-05-01T09:00:{second:02}Z</time>"
        return f'<trkpt lat="{k / 1000}" lon="30">{time}</trkpt>'

    segments = ("".join(point(*each) for each in enumerate(track)) for track in tracks)
    body = "".join(f"<trk><trkseg>{segment}</trkseg></trk>" for segment in segments)
    return f'<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{body}</gpx>'


def test_a_gpx_segment_is_one_run_however_long_its_steps(file):
    ds = wb.read(file(gpx([0, 1, 2, 3, 40, 41, 42]), "ride.gpx"))
    assert wb.measures(ds).length.item() == pytest.approx(6 * 110.574, rel=1e-4)


def test_a_gpx_track_without_times_is_left_out(file):
    with pytest.warns(UserWarning, match="2 points without a time, in track 2"):
        ds = wb.read(file(gpx([0, 5, 10], [None, None]), "ride.gpx"))
    assert_array_equal(ds.time, [0, 5, 10])


def test_a_still_cursor_is_filled_in_from_the_start_to_the_response(file):
    times = [*range(300, 500, 20), *range(1100, 1300, 20)]
    events = [{"x": 10 * k, "y": 7, "t": t, "event": "mousemove"} for k, t in enumerate(times)]
    rows = pd.DataFrame({"trial_index": [0], "rt": 1500, "mouse_tracking_data": json.dumps(events)})
    stop = pd.DataFrame({"kind": ["stop"], "x": 90, "y": 7})
    row = wb.measures(wb.read(file(rows.to_csv(index=False)), features=stop), radius=5).iloc[0]
    found = [row.initiation_time, row.duration, row.dwell_stop, row.length]
    assert found == pytest.approx([0.3, 1.5, 0.62, 190])
