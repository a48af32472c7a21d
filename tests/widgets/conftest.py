from contextlib import ExitStack

import pytest

from tests.widgets.lab import chromium, running_lab


@pytest.fixture(scope="module")
def lab():
    if chromium() is None:
        pytest.skip("install Chromium to drive the widgets in JupyterLab")
    with running_lab() as lab:
        yield lab


@pytest.fixture
def open_widget(lab):
    """Runs code that shows a widget in a new notebook, and checks its console and markup after."""
    opened = []
    with ExitStack() as stack:

        def run(code):
            opened.append(stack.enter_context(lab.notebook(code)))
            return opened[-1]

        yield run
        for notebook in opened:
            assert notebook.errors == []
            assert notebook.serious_violations() == []
