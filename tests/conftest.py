import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings."""
    folder = os.environ.get("WORKBENCH_TEST_DATA")
    if not folder:
        pytest.skip("set WORKBENCH_TEST_DATA to the folder of real recordings")
    return Path(folder)


def pytest_collection_modifyitems(items):
    if not os.environ.get("WORKBENCH_TEST_DATA"):
        for item in items:
            if item.path.name == "real_cursors.ipynb":  # it would download them
                item.add_marker(pytest.mark.skip("set WORKBENCH_TEST_DATA to the real recordings"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI: {report.longrepr}"
    return report
