"""The widgets without a browser, where a change takes effect at once."""

import html
import re
import warnings

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.trajectories.paths import messy, path, quick, study
from tests.widgets.shown import drag, run_code, small_study
from workbench.widgets.live_plot import _frame
from workbench.widgets.recipe import literal


@quick
@given(
    st.dictionaries(
        st.text() | st.just("class"), st.text() | st.floats(allow_nan=False, allow_infinity=False)
    )
)
def test_any_label_and_value_survive_being_written_as_code(keywords):
    assert eval(literal(keywords)) == keywords


def test_pacf_explorer_shows_code_that_gives_its_result():
    ds = small_study()
    widget = wb.widgets.PacfExplorer(ds)
    widget.rate.value, widget.method.value, widget.lags.value = 10, "yule-walker", 4
    xr.testing.assert_identical(widget.result, wb.pacf(wb.resample(ds, 10), 4, "yule-walker"))
    xr.testing.assert_identical(run_code(widget), widget.result)
    assert widget.parameters == {"resample": 10, "lags": 4, "estimator": "yule-walker"}


def test_a_failure_keeps_the_last_result_with_its_code_until_it_is_mended():
    widget = wb.widgets.PacfExplorer(path(np.random.default_rng(0).normal(size=30)))
    result, code = widget.result, widget.code
    widget.rate.value = 0.25
    assert "cannot be judged" in widget.status.value
    assert (widget.result is result, widget.code) == (True, code)
    widget.rate.value = 5
    assert widget.status.value == widget.error == ""


def test_a_warning_is_shown_in_place():
    class Wary(wb.widgets.PacfExplorer):
        def _compute(self):
            warnings.warn("Steps are <long>.", stacklevel=1)
            return super()._compute()

    assert "Steps are &lt;long&gt;." in Wary(small_study()).status.value


@pytest.mark.parametrize("axes", ["x", "xy", "xyz"])
def test_trial_browser_shows_code_that_repeats_every_hand_edit(axes):
    ds = small_study(axes)
    widget = wb.widgets.TrialBrowser(ds)
    widget.features.place[0].value = 1 / 3
    widget.next.click()
    widget.exclude.value = True
    widget.features.remove.click()
    widget.features.kind.value = "decoy"
    widget.features.add.click()
    widget.filters["stimulus"].value = "b"
    widget.time.value = 3
    assert widget.error == ""
    assert list(widget.result.trial.values) == ["3", "5"]
    features = wb.feature_table(widget.result)
    assert features.x[0] == 1 / 3
    assert set(features.kind) - {"wall"} == {"target", "prey", "decoy"}
    xr.testing.assert_identical(run_code(widget), widget.result)
    assert widget.parameters["exclude"] == {"trial": ["1"]}
    hv.render(widget.path.figure)

    widget.features.buttons.reset.click()
    assert "features" not in widget.parameters


def test_dragging_a_line_moves_all_of_it():
    widget = wb.widgets.TrialBrowser(small_study())
    widget.next.click()
    drag(widget.path, 1, [1.0, -1.0])
    assert wb.feature_table(widget.result).geometry.iloc[-1] == "LINESTRING (-2 -1, 4 -1)"


def test_exclusion_follows_the_trial_and_can_be_undone():
    widget = wb.widgets.TrialBrowser(small_study())
    widget.exclude.value = True
    widget.previous.click()
    assert (widget.trial.label, widget.exclude.value) == ("5", False)
    widget.next.click()
    assert (widget.exclude.value, widget.result.sizes["trial"]) == (True, 5)
    widget.exclude.value = False
    assert run_code(widget) is widget.ds


def test_users_text_stays_text():
    odd = ["<b>'x\"</b>", "007"]
    ds = study(np.eye(2), np.eye(2), **{"hand <i>used": odd})
    widget = wb.widgets.TrialBrowser(ds)
    for value in odd:
        widget.filters["hand <i>used"].value = value
        xr.testing.assert_identical(run_code(widget), widget.result)
        shown = widget.summary.value + widget.recipe.value + widget.path.caption.value
        assert not re.search("<[bi]>", shown)
        parameters = html.unescape(re.findall("<pre.*?>(.*?)</pre>", shown, re.S)[1])
        assert yaml.safe_load(parameters) == {"select": {"hand <i>used": value}}


def test_tiny_and_wholly_lost_trials_can_be_browsed():
    lost = np.full((3, 2), np.nan)
    for ds in (messy(3), study(lost, [[1, 1]])):
        widget = wb.widgets.TrialBrowser(ds)
        for _ in range(ds.sizes["trial"]):
            widget.next.click()
            assert widget.error == ""
            hv.render(widget.path.figure)
            assert np.isfinite([_frame(each.figure) for each in (widget.path, widget.speed)]).all()


def test_a_long_trial_is_thinned():
    time = np.arange(1_000_000) / 100
    widget = wb.widgets.TrialBrowser(wb.from_frame(pd.DataFrame({"time": time, "x": time, "y": 0})))
    for plot in (widget.path, widget.speed):
        assert (
            100 < sum(len(layer) for layer in plot.figure if isinstance(layer, hv.Curve)) < 10_000
        )


def test_filters_offer_only_values_that_have_trials():
    ds = study(*[np.eye(2)] * 3, group=["a", "a", "b"], n=[1, 2, 3])
    widget = wb.widgets.TrialBrowser(ds)
    widget.filters["group"].value = "a"
    assert [name for name, _ in widget.filters["n"].options] == ["all", "1", "2"]
    widget.filters["n"].value = "2"
    assert run_code(widget).n.values.tolist() == [2]
    widget.exclude.value = True
    assert "is excluded" in widget.error
