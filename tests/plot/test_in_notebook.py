import nbformat
import pytest
from playwright.sync_api import sync_playwright

import workbench as wb
from tests.plot.test_paths import walks
from tests.widgets.lab import CHARTS, chromium, running_lab, wait_for

CELL = """
import pandas as pd, workbench as wb
wb.plot.paths(wb.from_frame(pd.DataFrame({"time": [0, 0.1], "x": [0, 1], "y": [0, 2]})))
"""
DRAWN = f"window.Bokeh?.index && {CHARTS}.some(view => view.has_finished())"


@pytest.mark.skipif(chromium() is None, reason="install Chromium to test in JupyterLab")
def test_a_plot_shows_in_jupyterlab_offline_and_keeps_its_scripts_when_run_again():
    with running_lab() as lab:
        file = lab.home / "notebooks" / "plot.ipynb"
        spec = {"kernelspec": {"name": "python3", "display_name": "Python"}}
        cells = [nbformat.v4.new_code_cell(CELL)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=spec), file)
        page, outside = lab.browser.new_page(), []
        page.set_default_timeout(120_000)
        page.route(
            lambda url: not url.startswith(lab.url),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(f"{lab.url}/lab/tree/{file.name}?token={lab.token}")
        for count in (1, 2):
            page.get_by_text("| Idle").wait_for()
            page.locator(".jp-Cell .cm-content").first.click()
            page.keyboard.press("Control+Enter")
            page.locator(".jp-OutputPrompt", has_text=f"[{count}]").wait_for()
            page.wait_for_function(DRAWN)
        assert page.get_by_role("figure", name="the path of one trial").count() == 1

        def saved_with_bokeh():
            page.keyboard.press("Control+s")
            page.wait_for_timeout(2000)
            return file.stat().st_size > 1_000_000

        wait_for(saved_with_bokeh, "the notebook to be saved with Bokeh")
        assert outside == []


@pytest.mark.skipif(chromium() is None, reason="install Chromium to test in a browser")
def test_figures_fit_a_phone_and_a_swipe_over_one_scrolls_the_page(tmp_path):
    figure = wb.plot.paths(walks(), panel_size=(420, 420))
    wb.plot.save(figure, path := tmp_path / "paths.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        page = browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True)
        page.goto(path.as_uri())
        page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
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
