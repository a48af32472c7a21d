"""How often `wb.effects` finds an effect that is not there, and one that is."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb
from tests.stats.test_effects import learning

STUDIES = 500
DESIGNS = {
    "6 and 6 people": {},
    "5 and 15, with 40% of trials lost": {"people": (5, 15), "kept": 0.6},
    "3 and 3, over 2 days": {"people": (3, 3), "days": 2},
}


def found(tables: list[pd.DataFrame], formula: str, value: str) -> str:
    tests = pd.concat([wb.effects(table, formula, value) for table in tables])
    shares = (tests.p < 0.05).groupby(tests.effect, sort=False).mean()
    return ", ".join(f"{effect} {share:.1%}" for effect, share in shares.items())


def main() -> None:
    for name, design in DESIGNS.items():
        tables = [learning(seed, **design) for seed in range(STUDIES)]
        for formula in ("group * day", "group * C(day)"):
            print(f"No effect, {name}: {found(tables, formula, 'y')}")
    for sizes in ((5, 15), (5, 15, 10)):
        group = np.repeat(list("abc")[: len(sizes)], sizes)
        values = np.random.default_rng(0).normal(size=(len(group), 4 * STUDIES))
        values[group == "a"] *= 4
        tests = wb.effects(pd.DataFrame(values).assign(group=group), "group")
        print(
            f"No effect, {sizes} people, the first 4 times as varied: {(tests.p < 0.05).mean():.1%}"
        )
    tables = [learning(seed, trend=1.0) for seed in range(STUDIES)]
    print(f"A trend of one standard deviation between people: {found(tables, 'group * day', 'y')}")
    if folder := os.environ.get("WORKBENCH_TEST_DATA"):
        rats, rng = wb.measures(wb.read(Path(folder) / "watermaze")), np.random.default_rng(0)
        print(wb.effects(rats, "group * day", "duration").round(4).to_string())
        groups = rats.groupby("participant").group.first()
        shuffled = (pd.Series(rng.permutation(groups), groups.index) for _ in range(STUDIES))
        tables = [rats.assign(group=rats.participant.map(group)) for group in shuffled]
        print(f"Rats with their groups shuffled: {found(tables, 'group * day', 'duration')}")


if __name__ == "__main__":
    main()
