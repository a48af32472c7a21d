import subprocess
import sys

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from bokeh.models import Plot
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.plot import layout, style, thinning


def test_a_figure_carries_its_words_and_numbers_through_a_layout():
    parts = [
        layout.finish([hv.Curve([1, n])], f"Up to {n}.", pd.DataFrame({"top": [n]})) for n in (2, 3)
    ]
    figure = layout.grid(parts, None)
    assert layout.description(figure) == "Up to 2. Up to 3."
    assert layout.numbers(figure).top.tolist() == [2, 3]
    labels = {
        chart.html_attributes["aria-label"] for chart in hv.render(figure).select({"type": Plot})
    }
    assert labels == {"Up to 2.", "Up to 3."}


@pytest.mark.parametrize("label", ["$$x$$", "$$$x$$$", r"\(x\)", r"\[x\]", "{label} {", "<b>x</b>"])
def test_labels_stay_text(label):
    curve = hv.Curve([1, 2], hv.Dimension("a", unit=label))
    chart = hv.render(layout.finish([curve], "", title=label, yticks=[(1, label)]))
    shown = [chart.title.text, chart.xaxis.axis_label, *chart.yaxis.major_label_overrides.values()]
    assert len(shown) == 3
    for text in shown:
        assert label in text.replace("\N{ZERO WIDTH SPACE}", "")
        assert not any(opening in text for opening in ("$$", r"\(", r"\["))


@pytest.mark.parametrize("corner", [(100, 1), (1, 100), (3, 3), (0, 0)])
def test_maps_have_equal_scales_and_hold_their_points(corner):
    points = np.array([(0.0, 0.0), corner])
    chart = hv.render(layout.finish([hv.Points(points)], "", extent=style.limits(points)))
    x, y = chart.x_range, chart.y_range
    assert (x.end - x.start) / chart.frame_width == pytest.approx(
        (y.end - y.start) / chart.frame_height
    )
    assert x.start < 0 <= corner[0] < x.end
    assert y.start < 0 <= corner[1] < y.end


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=60), st.integers(12, 500))
def test_thinning_keeps_to_its_limit_and_never_joins_stretches(lengths, limit):
    stretch = np.repeat(np.arange(len(lengths)), lengths).astype(float)
    offsets, time = np.append(0, np.cumsum(lengths)), np.arange(len(stretch), dtype=float)
    for rows in (
        thinning.polyline(np.column_stack([time, stretch]), offsets, limit),
        thinning.series(time, stretch, offsets, limit),
    ):
        assert 0 < len(rows) <= limit
        assert not np.nan_to_num(np.diff(rows[:, 1])).any()
        assert np.all(np.diff(rows[np.isfinite(rows[:, 0]), 0]) > 0)
        assert rows[[0, -1], 0].tolist() == [0, time[-1]]


def test_levels_are_in_their_own_order_or_as_they_come():
    days = ["day 10", None, "day 2", "day 10"]
    assert {k: v.tolist() for k, v in style.split(days).items()} == {
        "day 2": [2],
        "day 10": [0, 3],
        "": [1],
    }
    assert list(style.split(days)) == ["day 2", "day 10", ""]
    assert list(style.split(days, sort=False)) == ["day 10", "", "day 2"]
    phases = pd.Categorical(["post", "pre"], ["pre", "post"], ordered=True)
    assert list(style.split(phases)) == ["pre", "post"]


def test_a_thinned_series_keeps_a_spike():
    values = np.zeros(1_000_000)
    values[123_457] = 9
    assert [123_457, 9] in thinning.series(np.arange(1e6), values, np.array([0, 10**6])).tolist()


def test_a_plain_script_can_save_a_plot(tmp_path):
    script = (
        "import holoviews as hv, pandas as pd, workbench as wb\n"
        "ds = wb.from_frame(pd.DataFrame({'time': [0, .1, .2], 'x': [0, 1, 3], 'y': [0, 2, 1]}))\n"
        "hv.save(wb.plot.paths(ds), 'paths.html', resources='inline')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "the path of one trial" in (tmp_path / "paths.html").read_text()
