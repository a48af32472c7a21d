import nbformat
import pytest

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
