"""An ordinary day with the real first tutorial, under JupyterLab's default settings.

The tests share one page and kernel. In it anywidget's time limit always runs out, as it may on a
busy machine.
"""

import json

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.widgets.lab import IMPATIENT, TUTORIAL, chromium, running_lab

RED_BARS = "[data-mime-type='application/vnd.jupyter.stderr']"
EXCLUDE = "Exclude this trial"


@pytest.fixture(scope="module")
def tutorial():
    if chromium() is None:
        pytest.skip("install Chromium to drive the widgets in JupyterLab")
    with running_lab() as server, server.notebook(TUTORIAL, IMPATIENT) as notebook:
        notebook.run_all()
        notebook.use("PotentialFitter")
        notebook.save()
        notebook.errors.clear()  # JupyterLab's own start is not under test
        yield notebook


@pytest.fixture
def lab(tutorial, tmp_path):
    """The tutorial at its TrialBrowser, which has no edits and a file of its own."""
    tutorial.use("TrialBrowser")
    tutorial.run(f"w.file.value = {str(tmp_path / 'edits.json')!r}")
    yield tutorial
    assert tutorial.errors == []
    tutorial.run(
        "for w in type(w)._displayed[:]:\n"
        "    if isinstance(w, wb.widgets.TrialBrowser):\n"
        "        w._saved = None\n"
        "        w._events.act(lambda: w._restore({'edits': {}, 'settings': {}}))"
    )


def run_cell_again(lab):
    lab.widget.evaluate("root => root.classList.remove('wb-widget')")
    lab.cell.locator(".cm-content").click()
    lab.page.keyboard.press("Control+Enter")
    lab.use("TrialBrowser")


def exclude_and_save(lab):
    lab.control(EXCLUDE).check()
    lab.control("Save").click()
    expect(lab.widget).to_contain_text("Your edits are saved")


def test_run_all_and_a_reload_show_every_plot_and_no_red_bar(lab):
    plots = lab.every_plot()
    assert plots >= 7
    assert not lab.page.locator(RED_BARS).count()
    lab.reload()  # the benchmark does so ten times
    assert lab.every_plot() == plots
    lab.use("TrialBrowser")
    with lab.changing("w.trial.value"):
        lab.control("Next").click()


def test_a_notebook_that_is_closed_and_opened_again_is_live(lab, tmp_path):
    lab.cell.locator(".cm-content").click()
    lab.save()
    tab = lab.page.locator(".lm-DockPanel-tabBar .lm-TabBar-tab", has_text=lab.file.name)
    tab.locator(".lm-TabBar-tabCloseIcon").click()
    expect(tab).to_have_count(0)
    lab.page.locator(".jp-DirListing-item", has_text=lab.file.name).dblclick()
    lab.use("TrialBrowser")
    with lab.changing("w.trial.value"):
        lab.control("Next").click()
    exclude_and_save(lab)
    assert len(json.loads((tmp_path / "edits.json").read_text())["edits"]["excluded"]) == 1
    lab.errors.clear()  # JupyterLab's debugger complains of the closed tab


def test_a_list_and_a_button_keep_their_keys(lab):
    before = lab.value("w.trial.index")
    lab.control("Trial").focus()
    for key in ("m", "ArrowDown"):
        lab.page.keyboard.press(key)
    lab.control("Next").focus()
    for key in ("d", "d", "a", "Enter"):
        lab.page.keyboard.press(key)
    lab.until(f"w.trial.index == {before + 2}")
    expect(lab.control("Next")).to_be_focused()
    lab.save()  # which is still JupyterLab's key
    saved, given = (nbformat.read(file, 4).cells for file in (lab.file, TUTORIAL))
    assert [cell.cell_type for cell in saved] == [cell.cell_type for cell in given]


def test_a_second_click_unticks_exclude_and_each_change_after_saving_is_unsaved(lab):
    trial = lab.value("w.trial.value")
    exclude_and_save(lab)
    lab.control("group").select_option(index=1)
    expect(lab.widget).to_contain_text("Unsaved edits")
    lab.control("group").select_option(index=0)
    expect(lab.widget).to_contain_text("Your edits are saved")
    lab.run(f"w.trial.value = {trial}")
    lab.settle()
    lab.control(EXCLUDE).scroll_into_view_if_needed()
    box = lab.control(EXCLUDE).bounding_box()
    for excluded in (0, 1, 0):
        lab.page.mouse.click(box["x"] + 5, box["y"] + 5)
        lab.settle()
        assert lab.value("[len(w.excluded), w.trial.value]") == [excluded, trial]
    expect(lab.widget).to_contain_text("Unsaved edits")


def test_a_drag_by_touch_outlives_running_the_cell_again(lab):
    start = np.array(lab.rings()[0])
    end = 0.5 * start + 0.5 * np.mean(lab.limits(), axis=1) + 1
    lab.touch_drag(start, end)
    expect(lab.widget).to_contain_text("Unsaved edits")
    run_cell_again(lab)
    expect(lab.widget.get_by_text("An earlier TrialBrowser has unsaved edits")).to_be_visible()
    lab.control("Restore edits").click()
    expect(lab.control("Restore edits")).to_be_hidden()
    moved = lab.value("wb.feature_table(w.result).compare(wb.feature_table(w.ds)).values")
    assert np.array(moved)[:, ::2] == pytest.approx(np.array([end]), abs=0.15)


def test_the_browser_on_its_own_result_loads_and_saves_the_edits(lab, tmp_path):
    exclude_and_save(lab)
    name = lab.value("w.code").split("(")[1].split(",")[0]
    lab.run(f"whole = {name}; {name} = wb.mask_jumps(w.result, max_speed=30)")
    run_cell_again(lab)
    lab.control("File").fill(str(tmp_path / "edits.json"))
    lab.control("Load").click()
    expect(lab.widget).to_contain_text("Your edits are saved")
    exclude_and_save(lab)
    lab.settle()
    assert len(json.loads((tmp_path / "edits.json").read_text())["edits"]["excluded"]) == 2
    lab.run(f"{name} = whole")
    run_cell_again(lab)


def test_a_file_from_other_data_is_refused_and_changes_nothing(lab):
    lab.run(
        "other = wb.widgets.TrialBrowser(w.ds.assign(position=-w.ds.position))\n"
        "other.features.remove.click(); other.save(w.file.value)"
    )
    lab.control("Remove").click()
    lab.control("Undo").click()
    lab.settle()
    rings, lines = lab.rings(), lab.lines()
    lab.control("Load").click()
    expect(lab.widget.locator(".wb-error")).to_contain_text("made on other recordings")
    lab.settle()
    assert (lab.rings(), lab.lines(), lab.value("w.result is w.ds")) == (rings, lines, True)
    expect(lab.control("Redo")).to_be_enabled()


def test_a_mended_formula_gives_the_default_model(tutorial):
    lab = tutorial
    lab.use("PotentialFitter")
    lab.widget.evaluate("root => root.classList.remove('wb-widget')")
    lab.cell.locator(".cm-content").fill(
        'fitter = wb.widgets.PotentialFitter(w.ds, formula="gruop")\nfitter'
    )
    lab.page.keyboard.press("Control+Enter")
    expect(lab.widget.locator(".wb-error")).to_contain_text("gruop")
    lab.control("Formula").fill("")
    lab.control("Formula").press("Enter")
    lab.until("fitter.result is not None")
    assert lab.value("repr(fitter.result.terms) == repr(wb.default_potential(fitter.ds))")
