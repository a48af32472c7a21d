"""What holds for every widget, whatever is done to it."""

import sys

import holoviews as hv
import ipywidgets as ipw
import numpy as np
import pytest
from bokeh.models import ColorMapper, GlyphRenderer

import workbench as wb
from tests.ktt.ink import with_still_trial
from tests.langevin.searches import fit, study
from tests.widgets.shown import assert_same, drag, run_code, small_study
from workbench.widgets.live_plot import LivePlot

WIDGETS = {
    "TrialBrowser": (small_study, 30),
    "PacfExplorer": (small_study, 4),
    "StrokeFitter": (with_still_trial, 30),
    "PotentialFitter": (lambda: study(trials=12, seconds=4), 8),
    "Simulator": (fit, 8),
}
EDITORS = [name for name in WIDGETS if name != "PacfExplorer"]
UNTOUCHED = {
    "File",
    "Save",
    "Load",
    "Restore edits",
    "Paths",
    "For up to (s)",
    "Kind of new feature",
}


def parts(box):
    for child in getattr(box, "children", ()):
        yield child
        yield from parts(child)


def opened(name):
    """A widget whose plots are watched by a page."""
    widget = getattr(wb.widgets, name)(WIDGETS[name][0]())
    if name == "Simulator":
        widget.paths.value, widget.duration.value = 50, 2
    plots = [part for part in parts(widget.view()) if isinstance(part, LivePlot)]
    for plot in plots:
        plot._receive(plot, {"kind": "open", "has_bokeh": True})
    return widget, plots


def act(widget, plots, rng):
    """Drag a ring, or use one of the controls that the user could."""
    rings = plots[0]._marks["rings"]
    if rings and rings["points"] and rng.random() < 0.25:
        ring = int(rng.integers(len(rings["points"])))
        to = (rings["points"][ring] + rng.normal(0, 0.2, 2)).tolist()
        return drag(plots[0], ring, to)
    usable = [
        part
        for part in parts(widget.view())
        if not getattr(part, "disabled", True) and part.layout.display != "none"
        if part.description not in UNTOUCHED
    ]
    control = usable[rng.integers(len(usable))]
    if isinstance(control, ipw.Button):
        control.click()
    elif hasattr(control, "options"):
        control.index = int(rng.integers(len(control.options)))
    elif isinstance(control.value, bool):
        control.value = not control.value
    elif hasattr(control, "max"):
        control.value = rng.uniform(control.min, control.max)
    else:
        control.value = round(control.value * rng.uniform(0.7, 1.4), 3)


def painted(chart):
    """The data, colours and words of a Bokeh figure."""
    glyphs = [each for each in chart.renderers if isinstance(each, GlyphRenderer) and each.visible]
    layers = [
        (
            sorted(map(str, each.data_source.data.items())),
            str(getattr(each.glyph, "line_color", "")),
        )
        for each in glyphs
    ]
    scales = sorted((each.low, each.high) for each in chart.select(ColorMapper))
    ticks = [(each.axis_label, each.major_label_overrides) for each in chart.axis]
    legend = [item.label.value for each in chart.legend for item in each.items]
    return sorted(layers), scales, ticks, legend


@pytest.mark.parametrize("name", WIDGETS)
def test_after_random_controls_the_code_the_plots_and_a_saved_file_agree(name, tmp_path):
    (widget, plots), rng = opened(name), np.random.default_rng(0)
    for _ in range(WIDGETS[name][1]):
        act(widget, plots, rng)
    assert_same(run_code(widget), widget.result)
    for plot in (plot for plot in plots if plot.figure):
        assert painted(plot._chart._plot.state) == painted(hv.render(plot.figure))
    if name in EDITORS:
        widget.save(tmp_path / "edits.json")
        again, _ = opened(name)
        again.load(tmp_path / "edits.json")
        assert not again.unsaved
        assert again._state() == widget._state()
        if not widget.error:
            assert_same(again.result, widget.result)


def test_code_names_a_variable_only_while_it_holds_the_input(monkeypatch):
    notebook, whole = vars(sys.modules["__main__"]), small_study()
    monkeypatch.setitem(notebook, "study", whole)
    named, unnamed = (wb.widgets.TrialBrowser(ds) for ds in (whole, wb.select(whole, trial="1")))
    assert named.code == "result = study"
    assert run_code(unnamed).sizes["trial"] == 1
    monkeypatch.setitem(notebook, "study", unnamed.ds)
    assert (run_code(named).sizes["trial"], unnamed.code) == (6, "result = study")
    with pytest.raises(ValueError, match="no longer runs"):
        wb.widgets.given("other")


def test_a_fault_of_ours_is_not_taken_for_a_users_mistake():
    class Faulty(wb.widgets.PacfExplorer):
        def _compute(self):
            return {10: super()._compute}[self.lags.value]()

    widget = Faulty(small_study())
    with pytest.raises(KeyError):
        widget.lags.value = 3
    assert widget.error == "KeyError: 3"
