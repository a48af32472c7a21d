import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.ktt.ink import example, in_the_air, scribble, with_still_trial
from tests.widgets.shown import drag, run_code


def edited_by_hand():
    ink = wb.select(example(), participant="w01")
    w = wb.widgets.StrokeFitter(ink)
    w.profile.value = "gamma"
    drag(w.path, 3, [30.0, 31.0])
    w.strokes.shift.value = 20
    w.strokes.width.value = 130
    w.strokes.add.click()
    w.trial.value = "w01-3"
    w.strokes.stroke.value = 4
    w.strokes.remove.click()
    w.refine.click()
    assert w.error == ""
    return ink, w


def test_the_code_and_the_parameters_give_the_hand_edits():
    ink, w = edited_by_hand()
    assert w.result.quality.index.tolist() == ["w01-1", "w01-3"]
    edits = [name for edit in w.parameters["edits"] for name in edit]
    assert edits == ["move_target", "retime", "retime", "add_stroke", "remove_stroke", "refine"]
    whole = wb.decompose(ink, w.parameters["profile"]).edit(w.parameters["edits"])
    for again in (run_code(w), whole.select(trial=["w01-1", "w01-3"])):
        pd.testing.assert_frame_equal(again.table, w.result.table)
        pd.testing.assert_frame_equal(again.quality, w.result.quality)
        assert again.data.equals(w.result.data)


def test_each_control_does_what_it_says():
    w = wb.widgets.StrokeFitter(example())
    first = w.result
    drag(w.path, 3, [30.0, 31.0])
    assert w.result.targets("w01-1", 0)[3].tolist() == [30, 31]
    assert (w.strokes.stroke.value, w.strokes.place[0].value) == (2, 30)
    w.strokes.place[1].value = 32.5
    assert w.result.targets("w01-1", 0)[3].tolist() == [30, 32.5]
    assert len(w.parameters["edits"]) == 2

    centre, width = first.timing().iloc[2]
    for w.strokes.shift.value in (10, 50):
        w.strokes.width.value = 200
    timing = w.result.timing().iloc[2].tolist()
    assert timing == pytest.approx([centre + width / 2, 2 * width], abs=1e-5)
    spoilt = w.result.quality.snr_t.item()
    w.refine.click()
    assert w.result.quality.snr_t.item() > spoilt + 10
    assert (w.strokes.shift.value, w.strokes.width.value) == (0, 100)
    w.buttons.undo.click()
    assert w.result.quality.snr_t.item() == spoilt
    w.buttons.reset.click()
    assert w.result is first


def test_edits_wait_while_another_profile_is_tried():
    _, w = edited_by_hand()
    table = w.result.table
    w.profile.value = "gev"
    assert set(w.result.table.profile) == {"gev"}
    assert "edits" not in w.parameters
    w.profile.value = "gamma"
    assert w.result.table.equals(table)


def test_a_trial_that_cannot_be_fitted_says_why():
    w = wb.widgets.StrokeFitter(with_still_trial())
    assert w.result is None
    assert "no movement" in w.error
    w.refine.click()
    assert "Choose another trial" in w.error
    w.next.click()
    good = w.result
    w.previous.click()
    assert "no movement" in w.error
    assert w.result is good


def test_in_3d_a_drag_keeps_the_third_coordinate():
    w = wb.widgets.StrokeFitter(in_the_air())
    _, y, _ = w.result.targets("w01-1", 0)[0]
    w.strokes.view.value = (0, 2)
    drag(w.path, 0, [19.0, 9.0])
    assert w.result.targets("w01-1", 0)[0] == pytest.approx([19, y, 9], abs=0.01)


def test_the_air_is_drawn_unlike_ink_and_a_poor_fit_is_called_one():
    frame = wb.to_frame(scribble(3)).drop(columns="run")
    w = wb.widgets.StrokeFitter(
        wb.from_frame(frame.assign(contact=1 * (frame.time < 2))), hover=True
    )
    for plot in (w.path, w.speed):
        (air,) = (layer for layer in plot.figure if layer.label == "in the air")
        assert len(air) > 10
    assert "poor fit" not in w.scores.value
    drag(w.path, 1, [500.0, 500.0])
    assert "poor fit" in w.scores.value


def test_the_view_follows_the_stroke_through_a_long_run():
    w = wb.widgets.StrokeFitter(scribble())
    w.strokes.stroke.value = 100
    targets = w.result.targets(w.trial.value, 0)
    np.testing.assert_allclose(w.strokes.rings.drawn["points"], targets[80:161])
    drag(w.path, 0, [1.0, 2.0])
    assert w.result.targets(w.trial.value, 0)[80].tolist() == [1, 2]
    assert w.strokes.stroke.value == 80


def test_of_a_long_trial_only_the_parts_in_view_or_edited_are_fitted(monkeypatch):
    monkeypatch.setattr("workbench.widgets.stroke_fitter.LONGEST", 600)
    w = wb.widgets.StrokeFitter(scribble())
    w.strokes.remove.click()
    w.trial.index = 5
    assert (len(w.result.quality), w.error) == (2, "")
    assert w.result.data.sizes["sample"] < 1000
    pd.testing.assert_frame_equal(run_code(w).table, w.result.table)
