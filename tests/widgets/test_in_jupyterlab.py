"""The widgets as a user meets them. All tests share one JupyterLab, page and kernel."""

from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.widgets.lab import chromium, running_lab

SETUP = """
import ipywidgets, time, workbench as wb
from tests.ktt.ink import in_the_air, with_still_trial
from tests.langevin.searches import fit, study
from tests.widgets.shown import assert_same, small_study
from workbench.widgets.editing import Editor
walks, ink = small_study(), wb.read("data/signatures.csv.gz")
"""
FEATURES = "w.features.table[['x', 'y']].to_numpy()"
TABLE = "w.result.table[['t0', 'D']].to_numpy()"
TARGETS = "w.result.targets(w.trial.value, 0)"
EDITS = "[name for edit in w.parameters.get('edits', []) for name in edit]"


@pytest.fixture(scope="module")
def notebook():
    if chromium() is None:
        pytest.skip("install Chromium to drive the widgets in JupyterLab")
    with running_lab() as server, server.notebook() as notebook:
        notebook.run(SETUP)
        yield notebook


@pytest.fixture
def lab(notebook):
    """The notebook, whose console is checked after the test."""
    yield notebook
    assert notebook.errors == []
    notebook.run("ipywidgets.Widget.close_all(); Editor._displayed.clear()")


def type_in(lab, label, text):
    lab.control(label).fill(text)
    lab.control(label).press("Enter")


def near(points, tolerance=0.15):
    return pytest.approx(np.array(points), abs=tolerance)


def test_quick_presses_edit_nothing_and_each_undo_takes_back_one_drag(lab):
    lab.show("w = wb.widgets.StrokeFitter(ink)")
    for _ in range(9):
        lab.control("Next").click()
    lab.settle()
    assert lab.value(f"[w.trial.index, {EDITS}, w.unsaved]") == [9, [], False]
    first, limits = np.array(lab.value(TARGETS)), lab.limits()
    assert lab.rings()[: len(first)] == near(first)

    places = first[3] + [[0, 0], [2, 1], [4, 2], [3, -2]]
    for start, end in pairwise(places):
        lab.drag(start, end)
    lab.settle()
    assert lab.value(EDITS) == ["move_target"] * 3
    assert lab.limits() == limits
    for button, place in [(["Undo", "Undo"], 1), (["Redo"], 2), (["Undo all"], 0)]:
        for each in button:
            lab.control(each).click()
        lab.settle()
        assert lab.value(EDITS) == ["move_target"] * place
        assert lab.value(TARGETS)[3] == near(places[place], 0.3) == lab.rings()[3]
    assert lab.value(TARGETS) == first.tolist()


def test_a_click_chooses_a_drag_moves_one_ring_and_a_late_drag_is_dropped(lab):
    lab.show("w = wb.widgets.StrokeFitter(ink)")
    first = np.array(lab.value(TARGETS))
    lab.page.mouse.click(*lab.pixel(*first[5]))
    lab.settle()
    assert lab.value(f"[w.strokes.stroke.value, {EDITS}]") == [4, []]
    lab.drag(first[2], first[2] + 2)
    lab.settle()
    assert np.flatnonzero(abs(lab.value(TARGETS) - first).max(axis=1) > 1e-6).tolist() == [2]

    lab.page.mouse.move(*lab.pixel(*first[5]))
    lab.page.mouse.down()
    lab.page.mouse.move(*lab.pixel(*first[5] + 3), steps=3)
    lab.run("w.next.click()")
    lab.page.mouse.up()
    expect(lab.widget.locator(".wb-error")).to_contain_text("nothing moved")
    assert lab.value(EDITS) == ["move_target"]


def test_every_stroke_control_works_from_the_keyboard(lab):
    lab.show("w = wb.widgets.StrokeFitter(ink)")
    y = lab.value(TARGETS)[1][1]
    with lab.changing(TABLE):
        type_in(lab, "x", "33")
    assert lab.value(TARGETS)[1] == pytest.approx([33, y], abs=1e-9)
    with lab.changing(TABLE, plot=1):
        lab.control("Shift (%)").press("PageUp")
    for button in ("Add a stroke", "Remove the stroke", "Refine from here"):
        with lab.changing(TABLE):
            lab.control(button).press("Enter")
    assert lab.value(EDITS) == ["move_target", "retime", "add_stroke", "remove_stroke", "refine"]
    with lab.changing(TABLE, plot=1):
        lab.control("Profile").select_option("gaussian")
    lab.control("Hover too").press("Space")
    lab.until("w.result.hover and not w.error")


def test_a_trial_without_strokes_cannot_undo_another_trials_edits(lab):
    lab.show("w = wb.widgets.StrokeFitter(with_still_trial()); w.next.click()")
    type_in(lab, "x", "33")
    lab.control("Previous").click()
    expect(lab.widget.locator(".wb-error")).to_contain_text("no strokes")
    expect(lab.control("Undo all")).to_be_disabled()
    lab.run("w.buttons.reset.click()")
    lab.control("Next").click()
    lab.settle()
    assert lab.value(EDITS) == ["move_target"]
    assert lab.rings()[1][0] == near(33)


def test_a_typed_number_outlives_a_click_on_a_ring_and_no_ring_is_out_of_reach(lab):
    lab.show("w = wb.widgets.StrokeFitter(ink)")
    first = lab.value(TARGETS)
    lab.control("x").fill("500")
    lab.page.mouse.click(*lab.pixel(*first[5]))
    lab.settle()
    assert (lab.value(TARGETS)[1][0], lab.value("w.strokes.stroke.value")) == (500, 4)
    assert lab.widget.locator(".wb-beyond").count() == 1
    lab.drag(lab.rings()[1], first[1])
    lab.settle()
    assert lab.value(TARGETS)[1] == near(first[1], 0.3)
    lab.control("Method").select_option("paper")
    lab.settle()
    low, high = np.transpose(lab.limits())
    assert np.all((low < lab.rings()) & (lab.rings() < high))


def test_an_edit_is_drawn_from_another_side(lab):
    lab.show("w = wb.widgets.StrokeFitter(in_the_air())")
    x, y, z = lab.value(TARGETS)[3]
    lab.control("Seen").select_option("from the side (x, z)")
    lab.settle()
    lab.drag((x, z), (x + 2, z + 1))
    lab.settle()
    assert lab.value(TARGETS)[3] == near([x + 2, y, z + 1], 0.3)
    assert lab.lines()[-1][-1] == near([x + 2, z + 1], 0.3)
    assert lab.value("w.error") == ""


def test_trial_browser(lab):
    lab.show("w = wb.widgets.TrialBrowser(walks)")
    lab.drag((2, 2), (0, 3))
    lab.drag((0, 3), (-1, 1))
    lab.control("Undo").click()
    lab.settle()
    assert lab.value(FEATURES)[0] == near([0, 3]) == lab.rings()[0]
    expect(lab.control("Python")).to_contain_text("wb.with_features(walks, features)")
    with lab.changing(FEATURES):
        type_in(lab, "x", "1.5")
    assert lab.value(FEATURES)[0][0] == 1.5

    lab.zoom((-3, -3), (3, 3))
    zoomed = lab.limits()
    with lab.changing("w.trial.value", plot=1):
        lab.control("Next").click()
    assert lab.limits() == zoomed
    lab.control("Exclude this trial").press("Space")
    expect(lab.control("Trial")).to_contain_text("1 (excluded)")
    assert lab.value("w.result.trial.values") == list("02345")

    lab.control("Add where I click").check()
    lab.widget.get_by_title("Pan").first.click()
    lab.drag((0, -1), (1, -2))
    lab.settle()
    assert lab.limits() != zoomed
    features = lab.value(FEATURES)
    with lab.changing(FEATURES):
        lab.page.mouse.click(*lab.pixel(1, -1))
    assert lab.value(FEATURES) == near([*features, [1, -1]])


def test_play_never_steps_back(lab):
    lab.show(
        "w = wb.widgets.TrialBrowser(wb.crop(walks, stop=1.5)); seen = []\n"
        "w.time.observe(lambda change: seen.append(change.new), 'value')"
    )
    dot = lab.widget.locator(".wb-dot")
    start = dot.bounding_box()
    lab.control("Play").press("Enter")
    lab.until("w.time.value == w.time.max")
    lab.settle()
    assert lab.value("seen == sorted(seen) and not w.play.value")
    assert dot.bounding_box() != start


def test_y_down_is_drawn_upright_and_drags_land_rightly(lab):
    lab.show("w = wb.widgets.TrialBrowser(walks.assign_attrs(y_down=1))")
    assert lab.pixel(0, 3)[1] > lab.pixel(0, 0)[1]
    lab.drag((2, 2), (0, -3))
    lab.settle()
    assert lab.value(FEATURES)[0] == near([0, -3]) == lab.rings()[0]
    assert lab.pixel(0, 3)[1] > lab.pixel(0, 0)[1]


def act_at_random(lab, rng):
    """Drag a ring or use a control, without waiting for the kernel's answer to the last."""
    if rng.random() < 0.3 and (rings := lab.rings()):
        start = rings[rng.integers(len(rings))]
        return lab.drag(start, start + 0.05 * np.ptp(lab.limits(), axis=1))
    keys = {"BUTTON": "Enter", "checkbox": "Space", "number": "ArrowUp", "SELECT": "ArrowDown"}
    kind = lab.widget.evaluate(
        """(root, share) => {
            const all = root.querySelectorAll(
                "button, select, .noUi-handle, input:not([type=text], [type=radio])")
            const usable = [...all].filter(each => each.offsetParent && !each.disabled
                && !/^(Save|Load|Restore edits|Play|Paths|Check each fit)$/.test(
                    (each.labels?.[0] ?? each).textContent.trim()))
            const control = usable[Math.floor(share * usable.length)]
            control.focus()
            return control.tagName == "INPUT" ? control.type : control.tagName
        }""",
        rng.random(),
    )
    lab.page.keyboard.press(keys.get(kind, "ArrowRight"))


@pytest.mark.parametrize(
    "widget",
    [
        "TrialBrowser(walks)",
        "StrokeFitter(ink)",
        "PotentialFitter(study()); w.checking.value = False",
        "Simulator(fit()); w.duration.value = 2",
        "PacfExplorer(walks)",
    ],
)
def test_after_random_controls_the_code_holds_and_a_new_view_is_the_same(lab, widget):
    lab.show(f"w = wb.widgets.{widget}")
    rng, opening = np.random.default_rng(1), lab.value("w.code")
    for _ in range(5):  # which controls are usable depends on timing, and edits may cancel out
        for _ in range(10):
            act_at_random(lab, rng)
        lab.settle()
        if lab.value("w.code") != opening:
            break
    lines, rings, code = lab.lines(), lab.rings(), lab.value("w.code")
    assert code != opening
    assert lab.serious_violations() == []
    lab.run(f"{lab.control('Python').inner_text()}\nassert_same(result, w.result)")
    lab.show("")
    assert (lab.lines(), lab.value("w.code")) == (lines, code)
    if rings:
        editor = "strokes" if "Stroke" in widget else "features"
        before = np.array(lab.value(f"w.{editor}.rings.drawn['points']"))
        assert lab.rings() == near(before)
        lab.drag(before[-1], before[-1] - 0.1 * np.ptp(lab.limits(), axis=1))
        lab.settle()
        moved = abs(lab.rings() - before).max(axis=1) > 0.15
        assert np.flatnonzero(moved).tolist() == [len(before) - 1]


def test_a_plot_that_fails_to_draw_asks_again_and_then_says_why(lab):
    lab.show("w = wb.widgets.PacfExplorer(walks)")
    spoil = """(plot, times) => {
        const build = Object.getPrototypeOf(plot).build
        plot.build = (...given) =>
            times-- > 0 ? Promise.reject(Error("bad luck")) : build.apply(plot, given)
        plot.start()
        return plot.queue
    }"""
    lab.widget.locator(".wb-live").evaluate(spoil, 2)
    lab.drawn()
    lab.widget.locator(".wb-live").evaluate(spoil, 3)
    expect(lab.widget).to_contain_text("could not be drawn (bad luck)")
    lab.control("Draw it again").click()
    expect(lab.control("Draw it again")).to_be_hidden()
    lab.drawn()
    with lab.changing("w.result.pacf.values"):
        lab.control("Estimator").select_option("Yule-Walker")
    with lab.changing("w.result.lag.values"):
        lab.control("Lags").press("ArrowRight")
    assert lab.limits()[0][1] > 11


def test_potential_fitter(lab):
    lab.show("w = wb.widgets.PotentialFitter(wb.with_features(study(), None))")
    expect(lab.widget).to_contain_text("The check of simulated trials")
    first = lab.value("w.result.bic")
    lab.control("Check each fit").uncheck()
    lab.control("Add").click()
    with lab.changing("w.result.bic"):
        lab.control("Degree").press("ArrowLeft")
    type_in(lab, "Radius", "0.76")
    lab.control("Compare by").select_option("group")
    lab.settle()
    assert lab.value("w.error") == ""
    assert 0.76 in lab.value("w.result.model.sizes('target')")
    lab.widget.get_by_text("Tables", exact=True).click()
    expect(lab.widget.get_by_text("Differences by group")).to_be_visible()
    assert lab.picture(plot=1)

    lab.widget.get_by_role("radio").first.click()
    lab.settle()
    assert lab.value("[w.result.bic, w.terms.degree.value, w.by.value]") == [first, 4, ""]
    assert lab.rings() == []


def test_simulator_on_a_fit_that_has_no_name(lab):
    lab.show(
        "fitter = wb.widgets.PotentialFitter(walks); fitter.checking.value = False\n"
        "fitter.features.place[0].value = -1.5; fitter.terms.general.value = 'off'\n"
        "w = wb.widgets.Simulator(fitter.result); w.duration.value = 2\n"
        "fitter.terms.radius.value *= 2"
    )
    type_in(lab, "Mass", "0.076")
    for stimulus in "aba":
        lab.control("Stimulus").select_option(stimulus)
        lab.settle()
        expect(lab.control("Search for")).to_have_value("target")
    expect(lab.control("Python")).to_contain_text("replace(mass=0.076)")
    shown = lab.control("Python").inner_text()
    assert lab.value("result.equals(w.result) and 'arrived' in result", shown)
    assert -1.5 in [row["x"] for row in lab.value("w.parameters['features']")]


SLOW = """
class Slow(wb.widgets.PacfExplorer):
    fitted = []
    def _compute(self):
        self.fitted.append(self.lags.value)
        while len(self.fitted) > 1 and not os.path.exists(GATE):
            time.sleep(0.01)
        if self.method.value != "burg":
            raise ValueError("<b>No</b> such luck.")
        return super()._compute()
w = Slow(walks)
"""


def test_slow_work_shows_that_it_is_busy_skips_stale_fits_and_fails_in_place(lab, tmp_path):
    lab.show(f"GATE = {str(tmp_path / 'gate')!r}{SLOW}")
    status = lab.widget.get_by_role("status")
    for _ in range(12):
        lab.control("Lags").press("ArrowRight")
    expect(status).to_have_text("Working…")
    (tmp_path / "gate").touch()
    lab.until("w.result.sizes['lag'] == 22")
    assert len(lab.value("w.fitted")) <= 6

    lab.control("Estimator").select_option("Yule-Walker")
    expect(status).to_contain_text("<b>No</b> such luck. The last result")
    assert lab.value("w.result.method") == "burg"


COMPILING = """
from workbench._support.progress import progress
class Compiling(wb.widgets.PacfExplorer):
    def _compute(self):
        progress.write("\\rCompiling.")
        while not os.path.exists(f"{GATE}{self.lags.value}"):
            time.sleep(0.01)
        progress.write("\\r          \\r")
        return super()._compute()
w = Compiling(walks)
"""


def test_a_notice_of_compiling_shows_while_it_holds_and_leaves_nothing(lab, tmp_path):
    (tmp_path / "10").touch()
    lab.show(f"GATE = {f'{tmp_path}/'!r}{COMPILING}")
    lab.control("Lags").press("ArrowRight")
    expect(lab.widget.get_by_role("status")).to_contain_text("Compiling.")
    (tmp_path / "11").touch()
    lab.settle()
    expect(lab.page.locator(".jp-OutputArea").first).not_to_contain_text("Compiling.")
    assert not lab.page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()
