"""`wb.preference` where the answer is known, where there is nothing to find, and against a fit.

The larvae are those of Bui and colleagues, the rats those of Gehring and colleagues, the bead that
of Gieseler and colleagues, and the cursors those of Kieslich and Henninger.
"""

import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from benchmarks.timing import cpu_seconds
from tests.langevin import real
from tests.preferences import movers, recorded

FOLDER = Path(os.environ.get("WORKBENCH_TEST_DATA", ""))
SEEDS = 5


def studies() -> dict[str, tuple[xr.Dataset, str | None]]:
    """Each real study, with the label to compare by."""
    return {
        "larvae, after": (recorded.larvae(FOLDER, "after"), "odour"),
        "larvae, before": (recorded.larvae(FOLDER, "before"), "odour"),
        "bead": (recorded.bead(FOLDER), None),
        "rats": (real.rats(FOLDER), None),
        "cursors": (real.cursors(FOLDER), None),
    }


def example() -> xr.Dataset:
    tables = {name: f"data/search_{name}.csv" for name in ("trials", "features")}
    return wb.read("data/search_samples.csv.gz", **tables)


def known(count: int) -> None:
    for name, (ds, by) in studies().items():
        found = [wb.preference(ds, by, seed=seed) for seed in range(SEEDS)]
        tables = pd.concat(liking.table for liking in found)
        print(f"{name}, over {SEEDS} seeds:")
        print(tables.groupby(["kind", "level"])[["ratio", "p"]].agg(["min", "max"]).round(3))
        if by:
            p = [liking.comparisons.p.item() for liking in found]
            print(f"  the difference: p from {min(p):.2g} to {max(p):.2g}")


def claimed(name: str, versions: Iterable[xr.Dataset]) -> None:
    table = pd.concat(wb.preference(ds).table for ds in versions)
    clear = table.p < 0.05
    print(
        f"{name}: {clear.mean():.1%} of {len(table)} are claimed, "
        f"{np.mean(clear & (table.ratio > 1)):.1%} as favoured",
        flush=True,
    )


def empty_water(count: int) -> None:
    rats = real.rats(FOLDER)
    claimed(
        "Places in empty water", (movers.point(rats, *at) for at in real.empty_places(rats, count))
    )


def random_layouts(count: int) -> None:
    rats = real.rats(FOLDER)
    rng = np.random.default_rng(0)
    places = real.empty_places(rats, 2000)
    for label in ("trial", "participant", "trial_number", "day"):
        layout = pd.factorize(rats[label].values)[0]
        drawn = (rng.choice(places, layout.max() + 1)[layout] for _ in range(count))
        claimed(
            f"A random place for each {label}", (movers.points_by_trial(rats, at) for at in drawn)
        )
    times = np.arange(0, 100, 5.0)
    tracks = (movers.track(rats, times, rng.choice(places, len(times))) for _ in range(count))
    claimed("One random track for all trials", tracks)


def shuffled_groups(count: int) -> None:
    rng = np.random.default_rng(0)
    for phase in ("before", "after"):
        larvae = recorded.larvae(FOLDER, phase)
        p = []
        for _ in range(2 * count):
            shuffled = larvae.assign(odour=("trial", rng.permutation(larvae.odour.values)))
            p.append(wb.preference(shuffled, "odour").comparisons.p.item())
        print(
            f"{len(p)} shuffles of the larvae, {phase}: p < 0.05 in {np.mean(np.less(p, 0.05)):.1%}"
        )


def speed(count: int) -> None:
    for name, (ds, by) in (studies() | {"example": (example(), "group")}).items():
        taken = cpu_seconds(partial(wb.preference, ds, by))
        fit = cpu_seconds(partial(wb.fit_langevin, ds, wb.default_potential(ds), by, strict=False))
        print(f"{name:16}{taken:6.2f} s, {taken / fit:.2f} times a fit", flush=True)
    for people in (10, 100, 1000):
        ds = movers.point(movers.walkers(people=people, steps=1000), 0.3, 0.3)
        taken = cpu_seconds(partial(wb.preference, ds, "group"))
        print(f"{ds.sizes['sample']:>10,} simulated samples: {taken:.2f} s", flush=True)


def main(count: int = 60, *parts: str) -> None:
    if not (FOLDER / "watermaze").exists():
        print("Set WORKBENCH_TEST_DATA to the folder of real recordings.")
        return
    for part in (known, empty_water, random_layouts, shuffled_groups, speed):
        if not parts or part.__name__ in parts:
            part(int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
