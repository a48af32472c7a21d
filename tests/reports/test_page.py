import base64
import hashlib
import io
import re
import zipfile

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

import workbench as wb
from tests.widgets.lab import chromium
from workbench.reports import export, folders, privacy, run, tables


@pytest.fixture
def browser():
    if chromium() is None:
        pytest.skip("install Chromium to test the reports in a browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        yield browser
        browser.close()


def test_a_report_of_own_data_is_fit_to_send(workbench, samples, tmp_path, browser):
    rows = {"participant": "007", "trial": [1, 2], "email": "ann@example.org"}
    pd.DataFrame(rows).to_csv(tmp_path / "trials.csv", index=False)
    given = ["-p", "data", samples, "-p", "trials", "trials.csv", "-p", "lags", "4"]
    done = workbench("report", "pacf", *given)
    assert done.returncode == 0
    assert re.fullmatch(r"Warning: 4 trials.* are not in the trials table.*\n", done.stderr)
    for path in (tmp_path / "reports").iterdir():
        assert not re.search(f"email|ann@|{tmp_path}", path.read_text()), path.name

    alone = (tmp_path / "reports" / "pacf.html").rename(tmp_path / "mailed.html")
    phone = {"viewport": {"width": 390, "height": 800}, "offline": True}
    page, requests = browser.new_page(**phone, java_script_enabled=False), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(alone.as_uri())
    assert [each for each in requests if not each.startswith("data:")] == [alone.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    first = page.get_by_role("img", name="partial autocorrelation").first.bounding_box()
    assert first["height"] > 100
    assert first["y"] < page.get_by_role("navigation").bounding_box()["y"]
    result, top = wb.pacf(wb.read(samples), lags=4), page.inner_text(".opening")
    assert top.startswith(wb.describe_momentum(result))
    assert "not in the trials table" in top
    assert "Burg method" in page.locator("main > *").last.inner_text()
    assert page.locator("pre:visible, main b").count() == 0

    page.get_by_text("Each trial's pACF (").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="pacf-estimates.csv").click()
    written = pd.read_csv(download.value.path())
    assert written.pacf.to_numpy() == pytest.approx(result.pacf.values.ravel())
    assert "'=1+1/1" in set(written.trial)
    page.get_by_label("Show the code").check()
    assert "wb.pacf(study" in page.inner_text("main")

    page = browser.new_page(**phone)
    page.goto(alone.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert [each["id"] for each in Axe().run(page).response["violations"]] == []
    assert page.locator("math").count() > 1
    for table in page.locator(".scroll").all():
        if table.evaluate("each => each.scrollWidth > each.clientWidth + 50"):
            assert "Scroll sideways" in table.locator("+ .note").inner_text()
    text = page.inner_text("main")
    assert "</script><b>$$x$$</b>/1" in text
    assert hashlib.sha256(samples.read_bytes()).hexdigest() in text
    assert f"pandas {pd.__version__}" in text
    assert "simulated" not in text


def test_folders_outside_the_current_one_are_cut(tmp_path):
    (folder := tmp_path / "ann lee" / "study").mkdir(parents=True)
    given = {"data": [f"{folder}/{{participant}}/*.csv"], "trials": str(folder / "t.csv")}
    shown = folders.without_folders(given, given)
    assert shown == {"data": ["…/{participant}/*.csv"], "trials": "…/t.csv"}


def test_only_the_labels_that_are_used_stay(samples):
    study = wb.read(samples).assign({name: ("trial", range(6)) for name in ("day", "born", "a b")})
    kept = privacy.only_labels(study, [None, "a b", "C(Day) * participant"])
    assert set(study) - set(kept) >= {"born"} and {"day", "a b", "participant"} <= set(kept)
    table = privacy.without_spare_labels(wb.measures(study), {"by": "day"})
    assert {"day", "born", "participant"} & set(table) == {"day", "participant"}
    with pytest.raises(ValueError, match=r"The labels are: .*born"):
        privacy.only_labels(study, ["bron"])


def test_tables_read_plainly():
    table = pd.DataFrame({"ci_low": [-1.5e-9, None], "p_adjusted": [9.42e-53, 0.25]})
    cells = re.findall(r"<t[hd]>(.*?)</t[hd]>", tables.html(table.assign(se=None, by=""), "Tests"))
    assert cells == ["95% from", "adjusted p", "-1.5 × 10⁻⁹", "&lt; 0.001", "", "0.25"]  # noqa: RUF001
    assert "<th>real lower quartile</th>" in tables.html(pd.DataFrame({"real_q25": [1]}), "Twins")


def test_a_large_table_is_zipped_into_the_page(tmp_path):
    (path := tmp_path / "r-big.csv").write_text("x\n" + "1.25\n" * 300_000)
    link = export._download(path)
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(link.split(",")[1])))
    assert len(link) < 20_000
    assert archive.read("r-big.csv") == path.read_bytes()


def test_the_example_says_that_it_is_simulated_and_repeats_exactly(tmp_path):
    first, second, _ = run("pacf", [{}, {}], tmp_path)
    assert "These data are simulated" in first.read_text()
    tables = [
        {p.name: p.read_bytes() for p in each.parent.glob("*.csv")} for each in (first, second)
    ]
    assert len(tables[0]) == 5
    assert tables[0] == tables[1]


def test_any_notebooks_plots_show_offline(notebook, tmp_path, browser):
    path = notebook(
        "",
        "import holoviews as hv\nhv.extension('bokeh')",
        "hv.Curve([1, 3, 2])",
        "(hv.Curve([1, 2]) + hv.Table({'n': [41, 42]}, 'n')).opts(title='Both')",
    )
    (report,) = run(path, out=tmp_path / "out")
    page = browser.new_page(offline=True)
    page.goto(report.as_uri())
    page.frame_locator("iframe").get_by_text("42", exact=True).wait_for()
    assert page.locator("figure img").count() == 2
