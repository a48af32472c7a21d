"""The manual's examples run, and it names every public function."""

import re
import shutil
from pathlib import Path

import pytest

import workbench as wb

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for number, example in enumerate(EXAMPLE.findall(page.read_text()), start=1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), names)
    assert names["wb"] is wb


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    public = [
        f"{package.__name__}.{name}"
        for package in (wb, wb.plot, wb.widgets)
        for name in package.__all__
        if name not in ("plot", "widgets")
    ]
    assert set(public) <= set(listed)
