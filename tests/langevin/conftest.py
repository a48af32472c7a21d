from pathlib import Path

import pytest

import workbench as wb
from tests.langevin import truth

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="session")
def bowl():
    return truth.study(0, rate=12)


@pytest.fixture(scope="session")
def bowl_fit(bowl):
    return wb.fit_langevin(bowl, truth.POTENTIAL)


@pytest.fixture(scope="session")
def search():
    tables = {name: DATA / f"search_{name}.csv" for name in ("trials", "features")}
    return wb.read(DATA / "search_samples.csv.gz", **tables)


@pytest.fixture(scope="session")
def search_fit(search):
    potential = wb.Well("target", 0.5) + wb.Well("distractor", 0.5) + wb.Polynomial(4)
    return wb.fit_langevin(search, potential, by="group")
