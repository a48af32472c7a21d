"""Time is never guessed wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb


def table(header, *times):
    return f"{header},x\n" + "".join(f"{time},{i}\n" for i, time in enumerate(times))


@pytest.mark.parametrize(
    ("header", "times", "options", "step"),
    [
        ("time", (0, 0.5, 1), {}, 0.5),
        ("time_s", (0, 10, 20), {}, 10),
        ("t_ms", (0, 10, 20), {}, 0.01),
        ("timeMs", (0, 0.5, 1), {}, 0.0005),
        ("Time (min)", (0, 0.5, 1), {}, 30),
        ("Time..ms.", (0, 10, 20), {}, 0.01),
        ("timestamp [µs]", (0, 10, 20), {}, 1e-5),
        ("milliseconds", (0, 10, 20), {}, 0.01),
        ("t", (0, 10, 20), {"time_unit": "ms"}, 0.01),
        ("t", (0, 1, 2), {"rate": 25}, 0.04),
        ("t", (0, 10, 20), {"rate": 25, "time_unit": "frames"}, 0.4),
        ("time_ns", [1_700_000_000 * 10**9 + i * 10**6 for i in range(3)], {}, 0.001),
        ("time", ("11:59:59 AM", "12:00:00 PM"), {}, 1),
        ("date,time", ("2024-01-31,11:00 PM", "2024-02-01,1:00 AM"), {}, 7200),
        ("timestamp,t_ms", [f"2024-01-31 10:00:00,{i}" for i in range(9)], {}, 0.001),
        ("frame", (7, 8, 9), {"rate": 25}, 0.04),
        ("time", (1700000000.01, 1700000000.02, 1700000000.03), {}, 0.01),
        ("time", ("10:59:59.5", "11:00:00", "11:00:00.5"), {}, 0.5),
        ("time", ("2024-03-31T01:30:00+01:00", "2024-03-31T03:30:00+02:00"), {}, 3600),
        ("timestamp", ("2024-01-31 10:00:00", "2024-01-31 10:00:00.250"), {}, 0.25),
        ("timestamp", ("12/01/2024 10:00", "13/01/2024 10:00"), {}, 86400),
        ("timestamp", ("1/31/2024 10:00", "2/1/2024 10:00"), {}, 86400),
        ("timestamp", ("01.02.2024 10:00", "02.02.2024 10:00"), {}, 86400),
        ("time", ("1/31/24 11:59:59 AM", "1/31/24 12:00:00 PM"), {}, 1),
        ("time", ("31/01/2024 13:00:00", "31/01/2024 13:00:00.5"), {}, 0.5),
        ("time", ("2024-01-01 00:00:00 UTC", "2024-01-01 00:00:01 UTC"), {}, 1),
        ("time", ("31.12.99 23:00", "01.01.00 00:00"), {}, 3600),
        ("date", ("1 Feb 2024", "2 Feb 2024", "3 Feb 2024"), {}, 86400),
        ("date,time", ("2024-01-31,23:59:59", "2024-02-01,00:00:01"), {}, 2),
    ],
)
def test_the_step_in_seconds(file, header, times, options, step):
    ds = wb.read(file(table(header, *times)), **options)
    assert_allclose(ds.time, step * np.arange(len(times)), rtol=1e-12)


@pytest.mark.parametrize(
    ("header", "times", "options", "cause"),
    [
        ("t", (0, 10, 20), {}, '"t" steps by 10.*time_unit'),
        ("t", (0, 1, 2), {}, "time_unit"),
        ("t", (0, 16.7, 33.3), {}, "time_unit"),
        ("t", (0, 16.7, 33.3), {"rate": 60}, "time_unit"),
        ("t", (0, 0, 1, 1, 2, 2), {}, "time_unit"),
        ("datetime", (45000.25, 45000.26, 45000.27), {}, "time_unit"),
        ("timestamp", (45000.25, 45000.26, 45000.27), {}, "days"),
        ("time", (45000.25, 45000.25001, 45000.25002), {}, "days"),
        ("t", (0, 10, 20), {"rate": 100}, 'time_unit="frames"'),
        ("t", (0, 0, 1, 1, 2, 2), {"rate": 2000}, "time_unit"),
        ("time (ticks)", (0, 0.5, 1), {}, "ticks"),
        ("time_ms", (0, 10), {"time_unit": "s"}, "is in ms"),
        ("frame", (0, 1), {}, "rate="),
        ("size", (0, 1), {}, "no time column"),
        ("time", ("00:53.0", "00:53.1"), {}, "spreadsheet has cut"),
        ("time", ("01/02/2024 10:00", "02/02/2024 10:00"), {}, "day and the month"),
        ("time", ("24-01-30 10:00", "24-01-31 10:00"), {}, "day and the month"),
        ("time", ("2024-01-01", "yesterday"), {}, '"yesterday" in data row 2'),
        ("time", (0, 0.1, 0.2, 0.3, 0.01, 0.11), {}, "clock goes back from 0.3 to 0.01"),
    ],
)
def test_unclear_time_is_refused(file, header, times, options, cause):
    with pytest.raises(ValueError, match=f"samples.csv: .*{cause}"):
        wb.read(file(table(header, *times)), **options)


@pytest.mark.parametrize("options", [{"rate": 0}, {"rate": "fast"}, {"time_unit": "weeks"}])
def test_senseless_options_are_refused(file, options):
    with pytest.raises(ValueError, match="must be"):
        wb.read(file(table("t", 0, 1)), **options)


def test_the_mean_step_is_taken_within_trials(file):
    rows = "".join(f"{k},{t * 2.5},0\n" for t in range(3) for k in range(10))
    with pytest.raises(ValueError, match=r"steps by 2\.5"):
        wb.read(file("trial,time,x\n" + rows))


def test_2000_hz_with_millisecond_stamps_keeps_every_sample_in_one_run(file):
    ds = wb.read(file(table("time_ms", *(np.arange(400) // 2))))
    assert_array_equal(ds.position[:, 0], np.arange(400))
    assert float(ds.time[-1]) == 0.199
    assert not ds.run.any()


def test_frames_left_out_keep_their_time(file):
    ds = wb.read(file(table("frame", 10, 11, 12, 15, 16, 50)), rate=10)
    assert_allclose(ds.time, [0, 0.1, 0.2, 0.5, 0.6, 4])
    assert_array_equal(ds.run, [0, 0, 0, 0, 0, 1])
    assert ds.start_time == [1]


def test_rows_are_counted_within_trials_and_lost_ones_count(file):
    ds = wb.read(file("id,x\na,1\nb,1\na,\nb,2\na,3\n"), rate=2)
    assert_array_equal(ds.time, [0, 0.5, 1, 0, 0.5])
    assert_array_equal(wb.read(file("x,y\n,\n1,1\n,\n2,2\n,\n"), rate=2).time, [0, 0.5, 1, 1.5])


def test_a_clock_outranks_a_rate(file):
    with pytest.warns(UserWarning, match="rate=30 is not used"):
        ds = wb.read(file(table("frame,time", "1,0", "2,0.2")), rate=30)
    assert_array_equal(ds.time, [0, 0.2])


def test_years_of_two_and_four_digits_may_mix(file):
    ds = wb.read(file(table("time", "13/01/24 10:00", "14/01/2024 10:00")))
    assert_array_equal(ds.time, [0, 86400])
