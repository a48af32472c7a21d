import pytest
from playwright.sync_api import expect

from tests.widgets.lab import wait_for

SETUP = """import workbench as wb
from tests.widgets.shown import small_study
walks = small_study()
"""
FEATURES = "wb.feature_table(w.result)[['x', 'y']].to_numpy()"


def test_trial_browser(open_widget):
    lab = open_widget(f"{SETUP}w = wb.widgets.TrialBrowser(walks)\nw")
    for start, end in [((2, 2), (0, 3)), ((0, 3), (-1, 1))]:
        with lab.changing(FEATURES):
            lab.drag(start, end)
    assert lab.value(FEATURES)[0] == pytest.approx([-1, 1], abs=0.1)
    expect(lab.control("Python")).to_contain_text("wb.with_features(walks, features)")

    with lab.changing(FEATURES):
        lab.control("x").fill("1.5")
        lab.control("x").press("Enter")
    assert lab.value(FEATURES)[0][0] == 1.5

    with lab.changing("w.time.value", plot=1):
        lab.control("Time (s)").press("PageUp")
    with lab.changing("w.time.value"):
        lab.control("Play").press("Enter")

    lab.zoom((-3, -3), (3, 3))
    zoomed = lab.limits()
    with lab.changing("w.trial.value", plot=1):
        lab.control("Next").click()
    assert lab.limits() == zoomed
    lab.control("Exclude this trial").press("Space")
    wait_for(lambda: lab.value("w.result.trial.values") == list("02345"), "the exclusion")

    lab.control("Add where I click").check()
    lab.page.wait_for_timeout(1000)
    with lab.changing(FEATURES):
        lab.page.mouse.click(*lab.pixel(1, -1))
    assert lab.value(FEATURES)[-1] == pytest.approx([1, -1], abs=0.1)

    with lab.changing("w.result.trial.values"):
        lab.control("participant").select_option("2")
    assert lab.value("w.result.trial.values") == ["4", "5"]


def test_pacf_explorer(open_widget):
    lab = open_widget(f"{SETUP}w = wb.widgets.PacfExplorer(walks)\nw")
    with lab.changing("w.result.pacf.values"):
        lab.control("Estimator").select_option("Yule-Walker")
    with lab.changing("w.result.lag.values"):
        lab.control("Lags").press("ArrowRight")
    assert lab.limits()[0][1] > 11
    with lab.changing("w.result.pacf.values"):
        lab.control("Sampling rate").select_option("10 Hz")
    expect(lab.control("Python")).to_contain_text("wb.resample(walks, rate=10")


SLOW = """import time
class Slow(wb.widgets.PacfExplorer):
    fitted = []
    def compute(self):
        self.fitted.append(self.lags.value)
        time.sleep(1.5)
        if self.method.value != "burg":
            raise ValueError("<b>No</b> such luck.")
        return super().compute()
w = Slow(walks)
w"""


def test_slow_work_shows_that_it_is_busy_skips_stale_fits_and_fails_in_place(open_widget):
    lab = open_widget(SETUP + SLOW)
    status, handle = lab.widget.get_by_role("status"), lab.control("Lags").bounding_box()
    lab.page.mouse.move(handle["x"] + 8, handle["y"] + 8)
    lab.page.mouse.down()
    lab.page.mouse.move(handle["x"] + 300, handle["y"] + 8, steps=30)
    lab.page.mouse.up()
    expect(status).to_have_text("Working…")
    wait_for(lambda: lab.value("w.result.sizes['lag']") == 40, "the last fit")
    assert len(lab.value("w.fitted")) <= 6

    lab.control("Estimator").select_option("Yule-Walker")
    expect(status).to_contain_text("<b>No</b> such luck. The last result", timeout=30_000)
    assert lab.value("w.result.method") == "burg"
