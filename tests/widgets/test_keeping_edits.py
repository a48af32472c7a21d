"""Saving, loading and restoring hand edits, and refusing those of other data."""

import json
from functools import cache
from pathlib import Path

import pytest
import xarray as xr

import workbench as wb
from tests.ktt.ink import example
from tests.langevin.searches import true_model
from tests.reports.in_process import run_cells
from tests.widgets.shown import drag, run_code, small_study
from workbench.widgets.editing import Editor

STORED = Path(__file__).with_name("stored")  # saved by release 0.2.0, on `one_sheet` and `example`
DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(autouse=True)
def fresh_kernel(monkeypatch):
    monkeypatch.setattr(Editor, "_displayed", [])


@cache
def searches():
    names = ("samples.csv.gz", "trials.csv", "features.csv")
    return wb.read(*(DATA / f"search_{name}" for name in names))


def one_sheet():
    features = wb.feature_table(searches()).query("stimulus == 's03'")
    return wb.with_features(wb.select(searches(), stimulus="s03"), features)


def edited_browser(ds):
    """With the first trial excluded, and the second trial's last feature moved."""
    browser = wb.widgets.TrialBrowser(ds)
    browser.view()
    browser.exclude.value = True
    browser.next.click()
    drag(browser.path, len(browser.features.feature.options) - 1, [1 / 3, 0.7])
    return browser


def test_saving_overwrites_nothing_and_loading_loses_nothing(tmp_path):
    file, ink = tmp_path / "edits.json", wb.select(example(), participant="w01")
    widget = wb.widgets.StrokeFitter(ink)
    widget.strokes.remove.click()
    assert widget.unsaved
    widget.save(file)
    widget.strokes.add.click()
    assert "Unsaved" in widget.sign.value
    widget.loading.click()
    assert "Press it again" in widget.error
    assert len(widget.parameters["edits"]) == 2
    widget.loading.click()
    assert (len(widget.parameters["edits"]), widget.error) == (1, "")

    other = wb.widgets.StrokeFitter(ink.assign(position=2 * ink.position))
    other.strokes.add.click()
    code = other.code
    with pytest.raises(FileExistsError):
        other.save(file)
    with pytest.raises(ValueError, match="made on other recordings"):
        other.load(file)
    with pytest.raises(ValueError, match="from a StrokeFitter"):
        wb.widgets.TrialBrowser(ink).load(file)
    for content in ("", "[]", json.dumps({"widget": "StrokeFitter"})):
        file.write_text(content)
        with pytest.raises(ValueError, match="cannot be loaded"):
            other.load(file)
    assert other.code == code


def test_unsaved_is_a_comparison_with_what_was_saved(tmp_path):
    browser = wb.widgets.TrialBrowser(small_study())
    browser.exclude.value = True
    browser.save(tmp_path / "edits.json")
    for control, other in [(browser.exclude, False), (browser.filters["stimulus"], "a")]:
        saved, control.value = control.value, other
        assert browser.unsaved and "Unsaved" in browser.sign.value
        control.value = saved
        assert not browser.unsaved and "are saved" in browser.sign.value


@pytest.mark.parametrize("other", ["recordings", "stimulus features"])
def test_edits_of_other_data_with_the_same_names_are_refused_and_change_nothing(other, tmp_path):
    ds = small_study()
    edited_browser(ds).save(tmp_path / "edits.json")
    if other == "recordings":
        ds = ds.assign(position=ds.position[::-1])
    else:
        ds = wb.with_features(ds, [{"kind": "platform", "x": 1, "y": 1}])
    browser = wb.widgets.TrialBrowser(ds)
    browser.features.add.click()
    browser.features.buttons.undo.click()
    with pytest.raises(ValueError, match=f"made on other {other}. Nothing has changed"):
        browser.load(tmp_path / "edits.json")
    assert browser.result is ds
    assert not browser.features.buttons.redo.disabled


@pytest.mark.parametrize(
    "spoilt", [('"w01-1", "profile"', '"nobody", "profile"'), ("18 str", "9 str")]
)
def test_a_load_that_fails_half_way_keeps_the_plots_and_redo(spoilt, tmp_path):
    file = tmp_path / "edits.json"
    file.write_text((STORED / "StrokeFitter.json").read_text().replace(*spoilt))
    fitter = wb.widgets.StrokeFitter(example())
    first = fitter.result
    fitter.strokes.remove.click()
    fitter.buttons.undo.click()
    fitter.file.value = str(file)
    fitter.loading.click()
    assert "cannot be loaded" in fitter.error
    assert fitter.result is first and fitter.path.figure and fitter.speed.figure
    fitter.buttons.redo.click()
    assert len(fitter.result.table) == len(first.table) - 1


@pytest.mark.filterwarnings("ignore:mask_jumps")
@pytest.mark.parametrize("make", [small_study, searches])
def test_edits_load_onto_their_own_result_also_once_it_is_prepared(make, tmp_path):
    browser, file = edited_browser(make()), tmp_path / "edits.json"
    browser.filters["stimulus"].index = 2
    browser.save(file)
    fast = 0.8 * wb.measures(browser.result).peak_speed.median()
    again = wb.widgets.TrialBrowser(wb.mask_jumps(browser.result, max_speed=fast))
    again.load(file)
    assert again.error == ""
    xr.testing.assert_equal(run_code(again).trial, browser.result.trial)
    again.save(file)  # which keeps the exclusion and the filter that no longer show
    from_the_top = wb.widgets.TrialBrowser(make())
    from_the_top.load(file)
    xr.testing.assert_identical(from_the_top.result, browser.result)


def test_edits_load_onto_the_same_recordings_at_another_rate(tmp_path):
    edited_browser(searches()).save(tmp_path / "edits.json")
    browser = wb.widgets.TrialBrowser(wb.resample(searches(), 25))
    browser.load(tmp_path / "edits.json")
    assert browser.excluded == searches().trial.values[:1].tolist()


def test_edits_load_onto_a_study_that_has_gained_trials(tmp_path):
    browser = edited_browser(wb.select(small_study(), trial=["0", "1"]))
    browser.save(tmp_path / "edits.json")
    whole = wb.widgets.TrialBrowser(small_study())
    whole.load(tmp_path / "edits.json")
    assert whole.result.trial.values.tolist() == list("12345")


def test_a_widget_that_is_opened_again_offers_the_unsaved_edits_once():
    first = edited_browser(small_study())
    elsewhere = edited_browser(small_study().assign(position=small_study().position + 1))
    for _ in range(2):  # the cell is run twice
        again = wb.widgets.TrialBrowser(small_study())
        again.view()
    assert again.result.sizes["trial"] == 6
    again.restoring.click()
    xr.testing.assert_identical(again.result, first.result)
    assert again.unsaved and again._offer.layout.display == "none"
    assert Editor._displayed.count(first) == 0

    elsewhere.restoring.click()
    elsewhere.restoring.click()
    assert "made on other recordings" in elsewhere.error


@pytest.mark.parametrize("name", ["", "missing.json", "file/edits.json"])
def test_a_file_that_cannot_be_used_is_refused_in_words(name, tmp_path):
    (tmp_path / "file").touch()
    browser = wb.widgets.TrialBrowser(small_study())
    browser.file.value = str(tmp_path / name)
    for button in [browser.loading] + [browser.saving] * (name != "missing.json"):
        button.click()
        assert "Give another file's name" in browser.error
        assert "Errno" not in browser.error


def test_a_report_refuses_stroke_edits_that_were_made_on_another_profile():
    fitter = wb.widgets.StrokeFitter(example())
    drag(fitter.path, 3, [30.0, 31.0])
    one_trial = {"select": {"trial": "w01-1"}, "max_samples": 100}
    with pytest.raises(ValueError, match="trial w01-1 were made to other strokes"):
        run_cells("primitives", **fitter.parameters | one_trial | {"profile": "gev"})


def test_files_of_the_last_release_load_but_not_onto_other_data(tmp_path):
    sheet = one_sheet()
    browser, strokes = wb.widgets.TrialBrowser(sheet), wb.widgets.StrokeFitter(example())
    fitter = wb.widgets.PotentialFitter(sheet)
    simulator = wb.widgets.Simulator(fitter.result)
    for widget in (browser, strokes, fitter, simulator):
        widget.load(STORED / f"{type(widget).__name__}.json")
        assert (widget.error, widget.unsaved) == ("", False)
    assert set(browser.result.group.values) == {"blind"} and "b1/3" not in browser.result.trial
    assert strokes.result.targets("w01-1", 0)[:, 0].tolist().count(33) == 1
    assert list(fitter.result.terms)[-1].degree == 2
    assert (simulator.result.sizes["trial"], simulator.noise.value) == (50, 2)
    for ds in (browser.result, simulator.result):
        assert wb.feature_table(ds).x[0] == 1.5
    simulator.save(tmp_path / "settings.json")
    other = wb.widgets.Simulator(true_model())
    with pytest.raises(ValueError, match="other stimulus features"):
        other.load(tmp_path / "settings.json")
    with pytest.raises(ValueError, match='excludes trial "b1/3"'):
        wb.widgets.TrialBrowser(small_study()).load(STORED / "TrialBrowser.json")
