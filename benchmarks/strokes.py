"""Stroke decomposition: quality, stroke counts, CPU time and growth.

Needs the real recordings (WORKBENCH_TEST_DATA), and the scorer at ../tools/score_strokes.py from
there. The scorer's own CPU time is the yardstick, since it travels between machines.
"""

import importlib.util
import os
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from workbench.ktt.primitives.bells import PROFILES
from workbench.ktt.primitives.curves import CURVES
from workbench.ktt.table.rebuild import rebuild

SHARP, GENTLE = (90, 170), (10, 90)
"""By how many degrees the heading changes at a corner. Gentle ones hide more strokes."""


def load_scorer(recordings: Path) -> ModuleType:
    path = recordings.parent / "tools" / "score_strokes.py"
    spec = importlib.util.spec_from_file_location("score_strokes", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def simulated_words(
    words: int,
    strokes: int = 12,
    rate: float = 100,
    noise: float = 0.002,
    seed: int = 0,
    corners: tuple[float, float] = SHARP,
) -> tuple[xr.Dataset, pd.DataFrame]:
    """Words of lognormal arcs with white noise, and their true stroke table."""
    rng, samples, tables = np.random.default_rng(seed), [], []
    for word in range(words):
        sigma, mu = rng.uniform(0.15, 0.35, strokes), rng.uniform(-1.9, -1.5, strokes)
        mode = 0.1 + np.cumsum(rng.uniform(0.11, 0.17, strokes))
        turn = rng.uniform(-1.5, 1.5, strokes)
        corner = np.radians(rng.uniform(*corners, strokes)) * rng.choice([-1, 1], strokes)
        theta_e = np.cumsum(corner + turn)
        table = pd.DataFrame(
            {"trial": f"word{word}", "run": 0, "stroke": range(strokes), "profile": "lognormal"}
            | {"t0": mode - np.exp(mu - sigma**2), "mu": mu, "sigma": sigma}
            | {"D": rng.uniform(0.5, 1.5, strokes), "theta_s": theta_e - turn, "theta_e": theta_e}
            | {"bend": 0.0, "x_start": 0.0, "y_start": 0.0}
        )
        clock = np.arange(0, mode[-1] + 0.4, 1 / rate)
        x, y = (rebuild(table, clock) + rng.normal(0, noise, (len(clock), 2))).T
        samples.append(pd.DataFrame({"trial": f"word{word}", "time": clock, "x": x, "y": y}))
        tables.append(table)
    return wb.from_frame(pd.concat(samples)), pd.concat(tables, ignore_index=True)


def recovery(found: wb.Decomposition, truth: pd.DataFrame) -> tuple[float, float]:
    """The share of words with the true count, and in those the median relative error in D."""
    right = found.quality.strokes == truth.groupby("trial").size().reindex(found.quality.index)
    fitted, true = (t.D[t.trial.map(right)].to_numpy() for t in (found.table, truth))
    return float(right.mean()), float(np.median(np.abs(fitted / true - 1)))


def figures(quality: pd.DataFrame) -> dict[str, float]:
    mean = quality.mean(numeric_only=True)
    return {
        "SNR_t": mean.snr_t,
        "SNR_v": mean.snr_v,
        "strokes/peaks": mean.strokes / mean.peaks,
        "overlap": mean.overlap,
        "over 15 dB": ((quality.snr_t >= 15) & (quality.snr_v >= 15)).mean(),
    }


def timed(job: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return job(*args, **options), time.process_time() - start


def show(title: str, rows: dict[str, dict[str, float]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).T.round(2).to_string()}", flush=True)


def on_recordings(recordings: Path, signatures: xr.Dataset) -> None:
    scorer, samples, rows = load_scorer(recordings), wb.to_frame(signatures), {}
    found, seconds = timed(wb.decompose, signatures)
    scores, yardstick = timed(scorer.score, samples, found.table)
    trials = signatures.sizes["trial"]
    print(f"The scorer takes {1e3 * yardstick / trials:.1f} ms for a signature.")
    gap = (scores - found.quality)[["snr_t", "snr_v"]].abs().max(axis=None)
    print(f"Its SNRs and ours differ by at most {gap:.1e} dB.")
    rows["signatures"] = figures(scores) | {"CPU ms": 1e3 * seconds / trials}
    others = {name: wb.read(recordings / f"{name}.csv") for name in ("gestures", "air_gestures")}
    for name, ds, options in [
        ('signatures, strokes="peaks"', signatures, {"strokes": "peaks"}),
        ('signatures, method="paper"', signatures, {"method": "paper"}),
        *((name, ds, {}) for name, ds in others.items()),
    ]:
        other, spent = timed(wb.decompose, ds, **options)
        rows[name] = figures(other.quality) | {"CPU ms": 1e3 * spent / ds.sizes["trial"]}
    show("Means over trials", rows)
    print(f"CPU time on the signatures: {seconds / yardstick:.2f} of the scorer's.")

    rows = {}
    for profile in PROFILES:
        for curve in CURVES:
            other, spent = timed(wb.decompose, signatures, profile, curve)
            rows[f"{profile} {curve}"] = figures(other.quality) | {"CPU/scorer": spent / yardstick}
    show("Each primitive on the signatures", rows)


def on_words() -> None:
    rows = {}
    for corners in (SHARP, GENTLE):
        ds, truth = simulated_words(200, seed=2024, corners=corners)
        for strokes in ("auto", "peaks"):
            right, error = recovery(wb.decompose(ds, strokes=strokes), truth)
            name = f"{strokes}, turning {corners[0]} to {corners[1]} degrees"
            rows[name] = {"true count, %": 100 * right, "median error in D, %": 100 * error}
    show("200 simulated words of 12 strokes", rows)


def growth() -> None:
    rows = {}
    for samples in (10_000, 100_000):
        ds, _ = simulated_words(1, strokes=samples // 14)
        seconds = min(timed(wb.decompose, ds)[1] for _ in range(3))
        tracemalloc.start()
        wb.decompose(ds)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows[f"{samples:,} samples"] = {"CPU s": seconds, "peak MB": peak / 1e6}
    short, long = rows.values()
    show("One unbroken run", rows | {"ratio": {name: long[name] / short[name] for name in long}})


def on_threads(signatures: xr.Dataset) -> None:
    best = {1: np.inf, 2: np.inf}
    for workers in [*best] * 3:
        with ThreadPoolExecutor(workers) as pool:
            start = time.perf_counter()
            wb.decompose(signatures, executor=pool)
            best[workers] = min(best[workers], time.perf_counter() - start)
    print(f"\nTwo threads are {best[1] / best[2]:.2f} times as fast as one.")


def main() -> None:
    wb.decompose(simulated_words(1)[0])  # compiles
    on_words()
    growth()
    if "WORKBENCH_TEST_DATA" not in os.environ:
        print("\nSet WORKBENCH_TEST_DATA for the figures on real recordings.")
        return
    recordings = Path(os.environ["WORKBENCH_TEST_DATA"])
    signatures = wb.read(recordings / "signatures" / "*.TXT")
    print()
    on_recordings(recordings, signatures)
    on_threads(signatures)


if __name__ == "__main__":
    main()
