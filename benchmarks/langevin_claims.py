"""Claims about real movers where the answer is known, such as empty water and shuffled groups.

The rats are those of Gehring and colleagues, and the cursors those of Kieslich and Henninger.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb
from tests.langevin import real

FOLDER = Path(os.environ.get("WORKBENCH_TEST_DATA", ""))


def empty_water(count: int) -> None:
    rats = real.rats(FOLDER)
    tests = pd.concat(real.sham_tests(rats, place) for place in real.empty_places(rats, count))
    shares = (tests.p < 0.05).groupby("term").mean()
    print(
        f"{count} features in empty water, p < 0.05:",
        shares.round(3).to_dict(),
        f"all {shares.mean():.1%}",
    )


def platform(count: int) -> None:
    rats = real.rats(FOLDER)
    for name, ds in {"as recorded": rats, "without the last 2 s": wb.crop(rats, stop=-2)}.items():
        fit = wb.fit_langevin(ds, wb.default_potential(rats))
        print(f"The platform, {name}: {fit.verdict}.", *fit.findings, flush=True)


def lower_rates(count: int) -> None:
    for name, ds, rate in [("rats", real.rats(FOLDER), 5), ("cursors", real.cursors(FOLDER), 100)]:
        for potential in (wb.Polynomial(4), wb.default_potential(ds)):
            studies = [ds, wb.resample(ds, rate / 2), wb.resample(ds, rate / 4)]
            masses = [round(wb.fit_langevin(own, potential).mass, 3) for own in studies]
            print(
                f"The {name}' mass at the full, half and quarter rate: {masses} ({potential})",
                flush=True,
            )


def shuffled_groups(count: int) -> None:
    rats, rng = real.rats(FOLDER), np.random.default_rng(0)
    potential, person, tables = (
        wb.default_potential(rats),
        pd.factorize(rats.participant.values)[0],
        [],
    )
    for _ in range(count):
        group = rng.permutation(np.repeat(["a", "b"], 10))[person]
        fit = wb.fit_langevin(rats.assign(group=("trial", group)), potential, formula="group * day")
        tables.append(fit.effects[fit.effects.effect != "day"])
    rows = pd.concat(tables)
    shares = (rows.p < 0.05).groupby(rows.term).mean()
    print(
        f"{count} shuffles of the rats' groups, p < 0.05:",
        shares.round(3).to_dict(),
        f"all {shares.mean():.1%}",
    )


def main(count: int = 60, *parts: str) -> None:
    if not (FOLDER / "watermaze").exists():
        print("Set WORKBENCH_TEST_DATA to the folder of real recordings.")
        return
    for part in (platform, lower_rates, empty_water, shuffled_groups):
        if not parts or part.__name__ in parts:
            part(int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
