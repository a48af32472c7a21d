"""What a Langevin fit claims where the answer is known, such as empty water and shuffled groups.

The rats are those of Gehring and colleagues, the cursors those of Kieslich and Henninger, and the
larvae those of Bui, Shyong, Lutz and colleagues. The other movers are simulated.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from tests.langevin import movers, real, truth

FOLDER = Path(os.environ.get("WORKBENCH_TEST_DATA", ""))


def default_fit(ds: xr.Dataset, **options: str) -> wb.LangevinFit:
    return wb.fit_langevin(ds, wb.default_potential(ds), **options)


def report(what: str, tests: pd.DataFrame) -> None:
    """The share of each term's tests with p < 0.05."""
    shares = (tests.p < 0.05).groupby(tests.term).mean()
    print(f"{what}, p < 0.05:", shares.round(3).to_dict(), f"all {shares.mean():.1%}", flush=True)


def shuffled(ds: xr.Dataset, seed: int) -> xr.Dataset:
    """With the participants in two random groups."""
    person, names = pd.factorize(ds.participant.values)
    groups = np.random.default_rng(seed).permutation(np.resize(["a", "b"], len(names)))
    return ds.assign(group=("trial", groups[person]))


def known_answers(count: int) -> None:
    rats = real.rats(FOLDER)
    fits = {
        "The rats": default_fit(rats),
        "The rats without the last 2 s": default_fit(wb.crop(rats, stop=-2)),
        "The larvae, after": default_fit(real.larvae(FOLDER, "after"), by="odour"),
        "The larvae, before": default_fit(real.larvae(FOLDER, "before"), by="odour"),
        "The bead": default_fit(real.bead(FOLDER)),
        "The neutrophils": default_fit(wb.read(FOLDER / "neutrophils.csv.gz")),
    }
    for name, fit in fits.items():
        print(f"{name}: {fit.verdict}.", *fit.findings, flush=True)


def lower_rates(count: int) -> None:
    for name, ds, rate in [("rats", real.rats(FOLDER), 5), ("cursors", real.cursors(FOLDER), 100)]:
        for potential in (wb.Polynomial(4), wb.default_potential(ds)):
            studies = [ds, wb.resample(ds, rate / 2), wb.resample(ds, rate / 4)]
            masses = [round(wb.fit_langevin(study, potential).mass, 3) for study in studies]
            print(f"The {name}' mass at the full, half and quarter rate: {masses} ({potential})")


def empty_water(count: int) -> None:
    rats = real.rats(FOLDER)
    tests = pd.concat(real.sham_tests(rats, place) for place in real.empty_places(rats, count))
    report(f"{count} features in empty water", tests)


def random_layouts(count: int) -> None:
    rats = real.rats(FOLDER)
    rats = rats.assign(stimulus=("trial", np.arange(rats.sizes["trial"]) % 24))
    tables = []
    for seed in range(count):
        x, y = real.empty_places(rats, 24, seed).T
        features = pd.DataFrame({"kind": "sham", "stimulus": range(len(x)), "x": x, "y": y})
        tables.append(default_fit(wb.with_features(rats, features)).influence[:2])
    report(f"{count} sets of random layouts in the maze", pd.concat(tables))


def shuffled_rats(count: int) -> None:
    rats = real.rats(FOLDER)
    tests = pd.concat(
        default_fit(shuffled(rats, k), formula="group * day").effects for k in range(count)
    )
    report(f"{count} shuffles of the rats' groups", tests[tests.effect != "day"])


def shuffled_larvae(count: int) -> None:
    larvae = real.larvae(FOLDER, "before")
    tests = pd.concat(
        default_fit(shuffled(larvae, k), by="group").comparisons for k in range(count)
    )
    report(f"{count} shuffles of the larvae's groups", tests)


def steering_or_slowing(count: int) -> None:
    for moves in (True, False):
        for how, alone in [({"depth": 1.5}, [True, False]), ({"speed": 0.5}, [False, True])]:
            fits = (default_fit(movers.study(seed, moves=moves, **how)) for seed in range(count))
            claims = np.array([fit.influence.p[:2] < 0.05 for fit in fits])
            print(
                f"{count} simulated studies of a {'moved' if moves else 'fixed'} spot with {how}:",
                f"right in {np.mean((claims == alone).all(axis=1)):.0%};",
                f"depth and speed claimed in {claims.mean(axis=0).round(2)}",
                flush=True,
            )


def unequal_groups(count: int) -> None:
    tables = [
        wb.fit_langevin(truth.unequal_groups(seed), truth.POTENTIAL, "group").comparisons
        for seed in range(count)
    ]
    report(f"{count} simulated studies in which 5 vary four times more than 15", pd.concat(tables))


def main(count: int = 60, *parts: str) -> None:
    chosen = [steering_or_slowing, unequal_groups]
    if (FOLDER / "watermaze").exists():
        chosen += [known_answers, lower_rates, empty_water, random_layouts]
        chosen += [shuffled_rats, shuffled_larvae]
    else:
        print("Set WORKBENCH_TEST_DATA to the folder of real recordings, to run the rest.")
    for part in chosen:
        if not parts or part.__name__ in parts:
            part(int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
