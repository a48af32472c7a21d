"""PotentialFitter and Simulator without a browser."""

from html import escape

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import workbench as wb
from tests.langevin.searches import FEATURES, fit, study, true_model
from tests.reports.in_process import run_cells
from tests.widgets.shown import run_code, small_study


def report_of(widget, ds, tmp_path):
    wb.write(ds, tmp_path / "study.nc")
    parameters = yaml.safe_load(yaml.safe_dump(widget.parameters))
    return run_cells(widget.report, data=str(tmp_path / "study.nc"), **parameters).names


def test_the_fitters_code_and_report_repeat_its_fit(tmp_path):
    widget = wb.widgets.PotentialFitter(study())
    widget.terms.kinds["target"].shape.value, widget.terms.radius.value = "Gaussian", 0.6
    widget.terms.degree.value, widget.by.value = 2, "group"
    widget.features.place[0].value = 0.9
    assert widget.error == ""
    assert repr(widget.result.terms) == repr(
        wb.Gaussian("target", 0.6) + wb.Drag("target", 0.6) + wb.Polynomial(2)
    )
    assert widget.result.model.features.x.tolist() == [0.9, -1]
    for again in (run_code(widget), report_of(widget, study(), tmp_path)["fit"]):
        pd.testing.assert_frame_equal(again.coefficients, widget.result.coefficients)


def test_the_answer_comes_first_and_the_verdict_follows_the_checks():
    widget = wb.widgets.PotentialFitter(study())
    default = wb.fit_langevin(study(), wb.default_potential(study()))
    pd.testing.assert_frame_equal(widget.result.coefficients, default.coefficients)
    answer = escape(wb.preference(study()).findings[0])
    assert answer in widget.view().children[1].children[0].children[0].value
    assert escape(default.findings[0]) in widget.findings.value
    usual, on_request = widget.tables.value.split("All coefficients")
    assert "x^2" in on_request and "x^2" not in usual

    assert "simulated trials" not in widget.verdict.value
    assert widget.checks == list(widget.result.checks)
    checked = widget.result
    assert "simulated trials" in widget.verdict.value
    assert [each.grade for each in run_code(widget).checks] == [c.grade for c in checked.checks]
    assert wb.widgets.Simulator(checked).verdict.value == widget.verdict.value

    widget.momentum.value = False
    assert "The fit fails" in widget.verdict.value
    assert answer in widget.answer.value and "Occupancy" in widget.map.caption.value
    assert not widget.tables.value and widget.influence[0].figure is None
    assert widget.tried.verdict.tolist() == [checked.verdict, "fails"]
    assert widget.model.label.startswith("2. momentum: off \N{EM DASH} fails; BIC")
    widget.momentum.value = True
    assert widget.result is checked


def test_the_map_is_drawn_before_the_fit_has_ended_and_is_that_of_the_fit(monkeypatch):
    widget = wb.widgets.PotentialFitter(study())
    first = widget.map.figure
    before_the_end = []

    def watched(*arguments, **options):
        fit = wb.fit_langevin(*arguments, **options)
        before_the_end.append(widget.map.figure)
        return fit

    monkeypatch.setattr("workbench.widgets.potential_fitter.fit_langevin", watched)
    widget.by.value = "group"
    assert before_the_end.pop() is widget.map.figure is not first
    labels = {"stimulus": widget.stimulus.value, "group": widget.level.value}
    final = wb.plot.surface(widget.result, arrows=True, labels=labels)
    for early_layer, layer in zip(widget.map.figure, final, strict=True):
        np.testing.assert_array_equal(early_layer.array(), layer.array())

    sound = widget.map.figure
    widget.momentum.value = False  # a fit that fails never shows its surface
    assert (widget.result.verdict, before_the_end.pop() is sound) == ("fails", True)


def test_the_fitter_opens_on_the_default_for_a_feature_that_never_moves():
    ds = wb.with_features(study(trials=12, seconds=4), [{"kind": "target", "x": 0.5, "y": 0}])
    widget = wb.widgets.PotentialFitter(ds)
    assert widget.terms.kinds["target"].pull.label == "wide well"
    assert repr(widget.result.terms) == repr(wb.default_potential(ds))


def test_a_fit_by_the_papers_method_is_ranked_only_among_its_own():
    widget = wb.widgets.PotentialFitter(study())
    widget.method.value = "paper"
    assert widget.tried.index.tolist() == ["2. method: paper"]
    widget.method.value = "corrected"
    assert widget.tried.index.tolist() == ["1. as opened"]
    assert "does not compare" in widget.model.options[1][0]


def test_the_fitter_opens_on_what_works_and_keeps_it_when_a_change_fails():
    far = {"stimulus": "", "kind": "<b>exit", "x": 50, "y": 50}
    widget = wb.widgets.PotentialFitter(
        wb.with_features(study(), [*FEATURES.to_dict("records"), far])
    )
    assert (widget.error, widget.terms.kinds["<b>exit"].shape.value) == ("", "off")
    assert "nobody came near" in widget.status.value
    before = widget.result
    widget.terms.kinds["<b>exit"].shape.value = "well"
    assert "nobody came near" in widget.error
    assert widget.result is before
    assert (
        "<b>"
        not in widget.findings.value
        + widget.status.value
        + widget.tables.value
        + widget.map.caption.value
    )


@pytest.mark.parametrize("axes", ["x", "xy", "xyz"])
@pytest.mark.parametrize("features", [True, False])
def test_both_widgets_take_any_axes_and_features(axes, features):
    ds = small_study(axes) if features else wb.with_features(small_study(axes), None)
    fitter = wb.widgets.PotentialFitter(ds)
    fitter.terms.general.value = "off"
    simulator = wb.widgets.Simulator(fitter.result)
    simulator.paths.value, simulator.duration.value = 50, 2
    simulator.features.add.click()
    assert (fitter.error, simulator.error) == ("", "")
    assert fitter.view().children and simulator.view().children
    assert run_code(fitter).bic == fitter.result.bic
    assert "arrived" in simulator.result
    xr.testing.assert_equal(run_code(simulator), simulator.result)


def test_the_simulators_code_and_report_repeat_its_paths(tmp_path):
    widget = wb.widgets.Simulator(fit())
    xr.testing.assert_equal(run_code(widget), widget.result)
    widget.stimulus.value, widget.level.value = "b", "slow"
    near = widget.result.n_samples.mean()
    widget.features.place[0].value = -2.5
    assert widget.result.n_samples.mean() > 2 * near
    widget.mass.value, widget.noise.value = 0.07, 2
    assert "Original" in widget.times.caption.value
    xr.testing.assert_equal(run_code(widget), widget.result)
    reported = report_of(widget, study(), tmp_path)["searches"]["your own"]
    np.testing.assert_allclose(reported.position, widget.result.position, atol=1e-6)


def test_a_model_of_your_own_has_code_but_no_report():
    widget = wb.widgets.Simulator(true_model(mass=0))
    widget.duration.value, widget.mass.value = 2, 0.1
    xr.testing.assert_equal(run_code(widget), widget.result)
    assert widget.parameters == {}
    assert "workbench report" not in widget.recipe.value
    before, widget.duration.value = widget.result, -1
    assert "duration must be" in widget.error
    assert widget.result is before


def test_the_best_model_stays_on_the_list(monkeypatch):
    monkeypatch.setattr("workbench.widgets.potential_fitter.MAX_TRIED", 2)
    widget = wb.widgets.PotentialFitter(study())
    best = widget.result
    widget.momentum.value = False
    for widget.terms.degree.value in (3, 2):
        assert widget.tried.bic.iloc[0] == best.bic
    assert len(widget.tried) == 2
    widget.model.index = 0
    assert (widget.result is best, widget.momentum.value) == (True, True)


@pytest.mark.parametrize("name", ["n", "seed", "start", "part"])
def test_a_label_may_share_its_name_with_an_argument(name):
    fitter = wb.widgets.PotentialFitter(study(trials=12, seconds=4).rename(group=name))
    fitter.by.value = name
    simulator = wb.widgets.Simulator(fitter.result)
    simulator.level.value = "slow"
    assert (fitter.error, simulator.error) == ("", "")
    assert set(run_code(simulator)[name].values) == {"slow"}


def test_the_goal_stays_through_a_stimulus_that_lacks_it():
    widget = wb.widgets.Simulator(wb.fit_langevin(small_study(), wb.Polynomial(2)))
    widget.stimulus.value = "b"
    assert "no target" in widget.times.caption.value
    widget.stimulus.value = "a"
    assert (widget.goal.value, "arrived" in widget.result) == ("target", True)


def test_features_moved_in_the_fitter_reach_the_simulators_report(tmp_path):
    fitter = wb.widgets.PotentialFitter(study())
    fitter.terms.general.value, fitter.features.place[0].value = "off", 0.7
    widget = wb.widgets.Simulator(fitter.result)
    widget.paths.value = 50
    reported = report_of(widget, study(), tmp_path)["fit"]
    assert reported.model.features.x.tolist() == [0.7, -1]
    assert reported.bic == pytest.approx(fitter.result.bic)


def test_a_formula_is_fitted_and_a_bad_one_says_why():
    widget = wb.widgets.PotentialFitter(study(), formula="group")
    assert "Effects of the formula" in widget.tables.value
    pd.testing.assert_frame_equal(run_code(widget).effects, widget.result.effects)
    widget.formula.value = "group * nothing"
    assert "nothing" in widget.error
    assert widget.parameters["formula"] == "group"
    widget.formula.value, widget.method.value = "", "paper"
    assert (widget.error, widget.result.method) == ("", "paper")


def test_the_simulator_keeps_paths_within_its_walls():
    widget = wb.widgets.Simulator(true_model(), walls=np.array([[-0.5, -0.5], [0.5, 0.5]]))
    widget.duration.value = 2
    assert abs(run_code(widget).position).max() <= 0.5
    widget.walls.value = "none"
    assert abs(widget.result.position).max() > 0.5
