"""Pen measures, on writing whose answers are known."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb

TIME = np.arange(601) / 200


def ellipse(rate=200, **channels):
    """Three turns in 3 s, 8 wide and 4 high."""
    time = np.arange(3 * rate + 1) / rate
    x, y = 4 * np.cos(2 * np.pi * time), 2 * np.sin(2 * np.pi * time)
    return pd.DataFrame({"time": time, "x": x, "y": y}).assign(**channels)


def measured(frame):
    return wb.measures(wb.from_frame(frame)).iloc[0]


@pytest.mark.parametrize("channel", ["contact", "pressure"])
def test_the_ink_is_measured_without_the_air(channel):
    up = (TIME > 1) & (TIME < 2)
    frame = ellipse(**{channel: 1.0 - up})
    frame["x"] += 10 * up * np.sin(np.pi * TIME) ** 2
    found = measured(frame)
    perimeter = 19.3769  # 16 E(3/4)
    names = ["surface_time", "air_time", "lifts", "ink_width", "ink_height"]
    assert found[names].tolist() == pytest.approx([2, 1, 1, 8, 4])
    assert [found.ink_length, found.surface_speed] == pytest.approx(
        [2 * perimeter, perimeter], 1e-3
    )


@pytest.mark.parametrize("rate", [60, 133, 1000])
def test_the_jerk_is_that_of_the_closed_form_at_any_rate(rate):
    expected = (2 * np.pi) ** 3 * np.sqrt((4**2 + 2**2) / 2)
    assert measured(ellipse(rate, contact=1)).surface_jerk == pytest.approx(expected, rel=0.02)


def test_a_gap_in_the_clock_is_a_lift_and_a_lost_position_is_none():
    frame = ellipse(pressure=1.0)[(TIME <= 1) | (TIME >= 2)]
    frame.loc[50:52, ["x", "y"]] = np.nan
    assert measured(frame)[["lifts", "air_time"]].tolist() == pytest.approx([1, 1])


def test_without_a_pen_or_without_ink():
    assert "lifts" not in measured(ellipse())
    found = measured(ellipse(contact=0))
    assert found[["lifts", "surface_time", "air_time", "ink_length"]].tolist() == [0, 0, 3, 0]
    assert found[["ink_width", "surface_speed", "surface_jerk"]].isna().all()
