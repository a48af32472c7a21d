"""Each preparation step and the measures, beside reading the same study from CSV."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xarray as xr

import workbench as wb
from benchmarks.timing import cpu_seconds
from workbench.trajectories.approach import default_radius

STEPS: dict[str, Callable[[xr.Dataset], object]] = {
    "check": wb.check,
    "select": partial(wb.select, group="a"),
    "mask_confidence": partial(wb.mask_confidence, threshold=0.01),
    "mask_jumps": partial(wb.mask_jumps, max_speed=20),
    "fill_gaps": wb.fill_gaps,
    "smooth": partial(wb.smooth, cutoff=6),
    "resample to 12 Hz": partial(wb.resample, rate=12),
    "resample to 100 Hz": partial(wb.resample, rate=100),
    "crop": wb.crop,
    "crop until": partial(wb.crop, until="target"),
    "split": partial(wb.split, seconds=5),
    "scale": partial(wb.scale, factor=2.54),
    "mirror": partial(wb.mirror, group="a"),
    "align": partial(wb.align, heading=90),
    "default_radius": default_radius,
    "measures": wb.measures,
}


def simulated_study(samples: int, trials: int) -> xr.Dataset:
    """Random walks of uneven length at 100 Hz, with lost positions, repeats and missed samples."""
    rng = np.random.default_rng(0)
    trial = np.repeat(np.arange(trials), rng.multinomial(samples, rng.dirichlet([3] * trials)))
    position = 4.5 * np.sin(np.cumsum(rng.normal(0, 0.01, (samples, 2)), axis=0)).round(4)
    position[rng.random(samples) < 0.002] = np.nan
    ticks = np.cumsum(rng.choice(3, samples, p=[0.001, 0.998, 0.001]))
    columns = {"time": (ticks - ticks[np.searchsorted(trial, trial)]) / 100, "trial": trial}
    columns |= {"x": position[:, 0], "y": position[:, 1], "confidence": rng.random(samples)}
    k = np.arange(trials)
    labels = {
        "trial": k,
        "participant": k % 50,
        "stimulus": k % 14,
        "group": np.where(k % 2, *"ab"),
    }
    features = pd.DataFrame(rng.uniform(-4, 4, (56, 2)), columns=["x", "y"]).assign(
        stimulus=np.arange(56) // 4, kind=["target", *["distractor"] * 3] * 14
    )
    return wb.from_frame(pd.DataFrame(columns).round(4), pd.DataFrame(labels), features)


def main(samples: int = 10_000_000, trials: int = 5_000) -> None:
    ds = simulated_study(samples, trials)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "samples.csv"
        frame = wb.to_frame(ds)[["participant", "trial", "time", "x", "y", "confidence"]]
        pyarrow.csv.write_csv(pa.table(frame.round(4)), file)
        del frame
        pandas = cpu_seconds(partial(pd.read_csv, file, engine="pyarrow"))
        read = cpu_seconds(partial(wb.read, file), repeats=1)
    print(f"{samples:,} samples in {trials:,} trials, CPU time")
    print(f"{'pandas with pyarrow':22}{pandas:6.2f} s\n{'wb.read':22}{read:6.2f} s")
    for name, step in STEPS.items():
        seconds = cpu_seconds(partial(step, ds))
        print(f"{name:22}{seconds:6.2f} s {seconds / read:6.2f} of the read")


if __name__ == "__main__":
    main()
