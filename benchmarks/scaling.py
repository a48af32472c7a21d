"""A new user's first calls, two workers against one, and a study larger than their memory."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster

import workbench as wb
from benchmarks.everything import DATA, Inputs
from benchmarks.timing import wall_seconds

WORKER_BYTES = 700e6
FILES, PATHS, SECONDS = 100, 100, 100  # at 60 Hz: 60 million samples
SEARCH = f"wb.read(r'{DATA}/search_samples.csv.gz')"
FIRST_CALLS = {
    "pacf": f"wb.pacf({SEARCH})",
    "fit_langevin, simulate": f"wb.simulate(wb.fit_langevin({SEARCH}, wb.Polynomial(4)))",
    "fit_states": f"wb.fit_states({SEARCH}, wb.Polynomial(2), seed=0)",
    "decompose": f"wb.decompose(wb.read(r'{DATA}/signatures.csv.gz'))",
}


def cluster(workers: int, **options: object) -> LocalCluster:
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **loopback, **options)


def cold_start() -> None:
    print("A new process on the example data: with nothing compiled, and after that")
    for name, call in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", f"import workbench as wb; {call}"]
            options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "capture_output": True}
            run = partial(subprocess.run, command, check=True, **options)
            print(f"  {name:24}{wall_seconds(run, 1):6.1f} s{wall_seconds(run, 1):6.1f} s")


def two_workers() -> None:
    ink, seconds = Inputs(200, Path()).ink, []
    for workers in (1, 2):
        with cluster(workers) as own, Client(own) as client:
            seconds.append(wall_seconds(partial(wb.decompose, ink, executor=client)))
    print(
        f"Decomposing {ink.sizes['trial']} signatures: {seconds[0]:.1f} s on one Dask worker and "
        f"{seconds[1]:.1f} s on two, {seconds[0] / seconds[1]:.2f} times faster"
    )


def larger_than_memory() -> None:
    model = wb.LangevinModel(wb.Polynomial(2), {"x^2": 1, "y^2": 1}, mass=0.2, noise=6)
    with tempfile.TemporaryDirectory() as folder:
        size = 0
        for person in range(FILES):
            ds = wb.simulate(model, PATHS, SECONDS, seed=person)
            wb.write(ds, Path(folder) / f"{person}.nc")
            size += ds.nbytes
        with cluster(2, memory_limit=int(WORKER_BYTES)) as own, Client(own) as client:
            start, before = time.perf_counter(), client.run(os.getpid)
            study = wb.scan(f"{folder}/{{participant}}.nc", executor=client)
            fit = wb.fit_langevin(study, wb.Polynomial(2), executor=client)
            seconds, survived = time.perf_counter() - start, before == client.run(os.getpid)
    print(
        f"The corrected fit of {fit.steps:,} steps ({size / 1e9:.1f} GB, "
        f"{size / WORKER_BYTES:.1f} times a worker's limit): {seconds:.0f} s, mass {fit.mass:.4f} "
        f"for a true 0.2; {'no worker' if survived else 'a worker'} was restarted"
    )


def main() -> None:
    cold_start()
    two_workers()
    larger_than_memory()


if __name__ == "__main__":
    main()
