import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def command():
    """The installed ``workbench`` command."""
    return str(Path(sys.executable).with_name("workbench"))


@pytest.fixture
def workbench(command, tmp_path):
    """Run the command in an empty folder."""

    def run(*arguments, **options):
        words = [command, *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.fixture
def notebook(tmp_path):
    """Write a notebook from its parameters cell and its other cells."""

    def write(parameters, *sources, name="own.ipynb"):
        cells = [nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})]
        cells += [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def samples(tmp_path):
    """A small study with momentum, whose labels a page or a spreadsheet might misread."""
    rng = np.random.default_rng(0)
    people = ["007", "=1+1", "</script><b>$$x$$</b>"]
    frame = pd.DataFrame({"participant": np.repeat(people, 120)})
    frame["trial"] = np.tile(np.repeat([1, 2], 60), 3)
    frame["time_s"] = np.tile(np.arange(60) / 20, 6)
    frame[["x", "y"]] = rng.normal(size=(6, 60, 2)).cumsum(1).cumsum(1).reshape(-1, 2).round(3)
    frame.to_csv(tmp_path / "samples.csv", index=False)
    return tmp_path / "samples.csv"
