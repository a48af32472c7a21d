import hashlib

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

import workbench as wb
from tests.widgets.lab import chromium
from workbench.reports import run


@pytest.fixture
def page():
    if chromium() is None:
        pytest.skip("install Chromium to test the reports in a browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        yield browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
        browser.close()


def test_a_report_of_own_data_reads_well_offline(workbench, samples, tmp_path, page):
    done = workbench("report", "pacf", "-p", "data", "samples.csv", "-p", "lags", "4")
    assert (done.returncode, done.stderr) == (0, "")
    url, requests, errors = (tmp_path / "reports" / "pacf.html").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(url)
    page.wait_for_function("Bokeh.documents.filter(each => each.is_idle).length == 2")

    assert not errors
    assert [each for each in requests if not each.startswith(("data:", "blob:"))] == [url]
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert page.get_by_role("figure", name="Box plots of the partial autocorrelation").count() == 1
    assert page.locator("math").count() > 1
    assert page.locator("pre:visible, main b").count() == 0
    found = Axe().run(page, context={"exclude": [".plot"]}).response["violations"]
    assert [each["id"] for each in found] == []  # Bokeh's toolbar is not our markup
    text = page.inner_text("main")
    result = wb.pacf(wb.read(samples), lags=4)
    assert wb.describe_momentum(result) in text[:400]
    assert "</script><b>$$x$$</b>/1" in text
    assert hashlib.sha256(samples.read_bytes()).hexdigest() in text
    assert f"pandas {pd.__version__}" in text
    assert "simulated" not in text
    page.get_by_label("Show the code").check()
    assert "wb.pacf(study" in page.inner_text("main")

    written = pd.read_csv(tmp_path / "reports" / "pacf-estimates.csv")
    assert written.pacf.to_numpy() == pytest.approx(result.pacf.values.ravel())
    assert "'=1+1/1" in set(written.trial)


def test_the_example_says_that_it_is_simulated_and_repeats_exactly(tmp_path):
    first, second, _ = run("pacf", [{}, {}], tmp_path)
    assert "These data are simulated" in first.read_text()
    tables = [
        {p.name: p.read_bytes() for p in each.parent.glob("*.csv")} for each in (first, second)
    ]
    assert len(tables[0]) == 5
    assert tables[0] == tables[1]


def test_any_notebooks_plots_show_offline(notebook, tmp_path, page):
    path = notebook(
        "",
        "import holoviews as hv\nhv.extension('bokeh')",
        "hv.Curve([1, 3, 2])",
        "(hv.Curve([1, 2]) + hv.Table({'n': [41, 42]}, 'n')).opts(title='Both')",
    )
    (report,) = run(path, out=tmp_path / "out")
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(report.as_uri())
    page.get_by_text("42", exact=True).wait_for()
    assert page.locator(".bk-Figure").count() == 2
    assert not errors
