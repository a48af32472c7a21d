import os
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

import workbench as wb
from tests.plot.test_paths import walks
from tests.widgets.lab import chromium

IN_A_SHELL = """
import pandas as pd, workbench as wb
from IPython.core.interactiveshell import InteractiveShell
ds = wb.from_frame(pd.DataFrame({"time": [0, 0.1], "x": [0, 1], "y": [0, 2]}))
outputs, _ = InteractiveShell.instance().display_formatter.format(wb.plot.paths(ds))
print(outputs["text/html"])
"""


@pytest.mark.skipif(chromium() is None, reason="install Chromium to test in a browser")
def test_in_vs_code_a_figures_output_draws_by_itself_whenever_it_is_attached():
    command, environment = [sys.executable, "-c", IN_A_SHELL], os.environ | {"VSCODE_PID": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page(offline=True)
        page.set_content(done.stdout)
        for _ in range(2):
            page.get_by_role("figure", name="the path of one trial").wait_for()
            page.evaluate("document.body.append(document.body.firstChild)")
        page.evaluate("document.querySelector('workbench-figure').queue")
        assert page.get_by_role("figure").count() == 1


@pytest.mark.skipif(chromium() is None, reason="install Chromium to test in a browser")
def test_figures_fit_a_phone_and_a_swipe_over_one_scrolls_the_page(tmp_path):
    figure = wb.plot.paths(walks(), panel_size=(420, 420))
    wb.plot.save(figure, path := tmp_path / "paths.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        page = browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True)
        page.goto(path.as_uri())
        page.wait_for_function(
            "document.querySelector('workbench-figure').charts?.[3]?.has_finished()"
        )
        page.wait_for_function(
            "document.querySelector('workbench-figure').charts.every(c => c.el.offsetWidth < 390)"
        )
        touch = page.context.new_cdp_session(page)
        for kind, y in [("touchStart", 400), *(("touchMove", y) for y in range(380, 100, -20))]:
            touch.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y}]}
            )
        page.wait_for_function("scrollY > 100", timeout=10_000)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.set_content(wb.plot.html(figure))
        assert page.get_by_role("img", name="the path of one trial").count() == 4
        assert page.evaluate("document.documentElement.scrollWidth") == 390
