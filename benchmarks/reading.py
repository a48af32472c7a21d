"""Reading simulated studies, beside pandas' pyarrow engine, which only parses them."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import workbench as wb


def write_study(path: Path, n_trials: int, seed: int = 0) -> int:
    """A tidy CSV of random walks in uneven trials, some positions lost; gives the row count."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(200, 3801, n_trials)
    trial = np.repeat(np.arange(n_trials), counts)
    step = np.arange(len(trial)) - np.repeat(np.cumsum(counts) - counts, counts)
    lost = rng.random(len(trial)) < 0.001
    x, y = (pa.array(rng.normal(size=len(trial)).cumsum().round(3), mask=lost) for _ in "xy")
    people = pa.array([f"p{k // 100}" for k in range(n_trials)])
    columns = {"participant": people.take(trial), "trial": trial % 100, "time": step / 100}
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns | {"x": x, "y": y}), path, options)
    return len(trial)


def _seconds(job: Callable[[], object]) -> np.ndarray:
    """Wall and CPU time of one run."""
    start = time.perf_counter(), time.process_time()
    job()
    return np.subtract((time.perf_counter(), time.process_time()), start)


def _compare(what: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    best = np.min([[_seconds(ours), _seconds(peer)] for _ in range(3)], axis=0)
    wall, cpu = best[0] / best[1]
    print(f"{what:<36}{best[0, 0]:>9.3f} s{best[1, 0]:>9.3f} s{wall:>8.2f}{cpu:>8.2f}")


def _concatenated(paths: list[Path]) -> pd.DataFrame:
    return pd.concat(pd.read_csv(path, engine="pyarrow") for path in paths)


def main() -> None:
    """Print the best of three times, and ours over pandas' by wall and by CPU time."""
    print(f"{'':<36}{'workbench':>11}{'pandas':>11}{'wall':>8}{'CPU':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "study.csv"), Path(scratch, "out.csv")
        for n_trials in (5000, 500, 50):
            rows = write_study(path, n_trials)
            peer = partial(pd.read_csv, path, engine="pyarrow")
            _compare(f"read {rows:,} rows", partial(wb.read, path), peer)
        ds = wb.read(path)
        peer = partial(wb.to_frame(ds).to_csv, out, index=False)
        _compare(f"write {rows:,} rows", partial(wb.write, ds, out), peer)
        paths = [Path(scratch, f"{k}.csv") for k in range(200)]
        for k, one in enumerate(paths):
            write_study(one, 1, seed=k)
        _compare("read 200 files", partial(wb.read, paths), partial(_concatenated, paths))


if __name__ == "__main__":
    main()
