"""A cluster gives the serial results, also from files, and also when a worker dies."""

import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import workbench as wb
from workbench.trajectories.parts import Parts, loaders

DATA = Path(__file__).parents[1] / "data"
POTENTIAL = wb.Well("target", 0.5) + wb.Well("distractor", 0.5) + wb.Polynomial(2)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def serial():
    with ThreadPoolExecutor(1) as pool:
        yield pool


@pytest.fixture(scope="module")
def search():
    tables = {name: DATA / f"search_{name}.csv" for name in ("trials", "features")}
    return wb.read(DATA / "search_samples.csv.gz", **tables)


@pytest.fixture(scope="module")
def ink():
    ds = wb.read(DATA / "signatures.csv.gz")
    return Parts(tuple(loaders(wb.select(ds, trial=ds.trial.values[:6]), 1)))


def test_strokes(client, serial, ink):
    there, here = (wb.decompose(ink, executor=pool) for pool in (client, serial))
    pd.testing.assert_frame_equal(there.table, here.table, check_exact=True)
    few = Parts(ink.loaders[:2])
    there, here = (wb.compare_primitives(few, executor=pool) for pool in (client, serial))
    assert there.to_dataset().identical(here.to_dataset())


def test_fits_cross_validation_and_simulation(client, serial, search):
    parts = Parts(tuple(loaders(search, 4000)))
    there, here = (wb.fit_langevin(parts, POTENTIAL, "group", executor=p) for p in (client, serial))
    pd.testing.assert_frame_equal(there.coefficients, here.coefficients, check_exact=True)
    scores = [
        wb.cross_validate(study, [POTENTIAL, None], "stimulus", 2, executor=pool)
        for study, pool in [(parts, client), (search, serial)]
    ]
    pd.testing.assert_frame_equal(*scores, rtol=1e-3)
    paths = [wb.simulate(here, 6000, 0.5, seed=1, executor=pool) for pool in (client, serial, None)]
    assert paths[0].identical(paths[1]) and paths[0].identical(paths[2])


def test_workers_read_a_study_of_many_files(client, search, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.io.reading.PART_SAMPLES", 3000)
    for person in set(search.participant.values):
        wb.write(wb.select(search, participant=person), tmp_path / f"{person}.parquet")
    parts = wb.scan(tmp_path / "*.parquet", executor=client)
    there = wb.fit_langevin(parts, POTENTIAL, "group", executor=client)
    here = wb.fit_langevin(search, POTENTIAL, "group")
    assert len(parts.loaders) > 2
    assert there.log_likelihood == pytest.approx(here.log_likelihood, abs=0.01)
    pd.testing.assert_frame_equal(there.comparisons, here.comparisons, rtol=5e-3)


def test_processes_do_as_well_as_threads(serial, search):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        there, here = (wb.fit_langevin(search, POTENTIAL, executor=p) for p in (pool, serial))
    pd.testing.assert_frame_equal(there.coefficients, here.coefficients, check_exact=True)


def test_a_worker_killed_midway_changes_nothing(client, serial, search, tmp_path):
    def dying_once(load, tally):
        """The third load of this part, which is in the midst of the fit, kills its worker."""
        with tally.open("a") as file:
            file.write(".")
        if tally.stat().st_size == 3:
            os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(60)
        return load()

    parts, tally = loaders(search, 4000), tmp_path / "loads"
    before = set(client.run(os.getpid).values())
    risky = Parts((parts[0], partial(dying_once, parts[1], tally), *parts[2:]))
    there = wb.fit_langevin(risky, POTENTIAL, "group", executor=client)
    here = wb.fit_langevin(Parts(tuple(parts)), POTENTIAL, "group", executor=serial)
    assert len(before - set(client.run(os.getpid).values())) == 1
    pd.testing.assert_frame_equal(there.coefficients, here.coefficients, check_exact=True)
