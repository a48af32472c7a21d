"""Verdicts on studies simulated from the fitted kind of model, and on real ones at ten seeds."""

import os
import time
import warnings
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb

TERMS = wb.Polynomial(2) + wb.Gaussian("target", 0.7)
STRENGTHS = {"x^2": 0.5, "y^2": 0.5, "target gaussian": 1.5}
TARGET = pd.DataFrame({"kind": ["target"], "x": [1.0], "y": [0.0]})
# Samples in a trial, and trials.
SHAPES = [(6, 20), (6, 500), (8, 100), (10, 5), (12, 300), (20, 1), (20, 3), (20, 100)]
SHAPES += [(100, 1), (100, 8), (100, 100), (1000, 1), (1000, 4), (10_000, 1)]
RATES = (10, 25, 60)


def true_models() -> None:
    """Each shape with a mass and without, fitted by its own terms and by the default ones."""
    verdicts: Counter[str] = Counter()
    for seed, (shape, mass, default) in enumerate(product(SHAPES, (0.2, 0), (False, True))):
        samples, trials = shape
        rate = RATES[seed % len(RATES)]
        model = wb.LangevinModel(TERMS, STRENGTHS, mass=mass, noise=4, features=TARGET, rate=rate)
        starts = np.random.default_rng(seed).standard_normal((trials, 2))
        ds = wb.simulate(model, trials, (samples - 1) / rate, seed, start=starts)
        with warnings.catch_warnings(action="ignore"):
            fit = wb.fit_langevin(ds, wb.default_potential(ds) if default else TERMS, strict=False)
        checks = wb.check_fit(fit, ds)
        verdicts[checks.verdict] += 1
        if checks.verdict != "holds":
            print(f"  {trials} x {samples} at {rate} Hz, mass {mass}: {checks.sentence}")
    print(f"{verdicts.total()} simulated studies: {dict(verdicts)}")


def ten_seeds(name: str, ds: xr.Dataset, **design: str) -> None:
    fit = wb.fit_langevin(ds, wb.default_potential(ds), **design)
    start = time.process_time()
    verdicts = Counter(wb.check_fit(fit, ds, seed=seed).verdict for seed in range(10))
    print(f"{name}: {dict(verdicts)}, in {(time.process_time() - start) / 10:.2f} CPU s each")


def main() -> None:
    true_models()
    tables = {name: f"data/search_{name}.csv" for name in ("trials", "features")}
    ten_seeds("The example", wb.read("data/search_samples.csv.gz", **tables), by="group")
    if folder := os.environ.get("WORKBENCH_TEST_DATA"):
        ten_seeds("The rats", wb.read(Path(folder) / "watermaze"), formula="group * day")


if __name__ == "__main__":
    main()
