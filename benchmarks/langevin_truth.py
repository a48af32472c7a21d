"""The corrected fit against simulated truth: errors, coverage, false alarms and power.

``python -m benchmarks.langevin_truth [STUDIES [PART ...]]``, where a part is a function's name.
After a colon comes a pattern for the rows to run: ``recordings:drift`` or ``"rests:0.5 s"``.
"""

import re
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from tests.langevin import devices, truth

TRACKER_SD = 0.055
RESTS = {
    "rests of 0.1 to 2 s": (0.1, 2.0),
    **{f"rests of {seconds} s": seconds for seconds in (0.1, 0.2, 0.5, 2)},
}


def errors(fit: wb.LangevinFit) -> dict[str, float]:
    """In percent."""
    well = fit.feature_strengths.iloc[0]
    low, high = fit.mass_interval
    return {
        "mass": 100 * (fit.mass / truth.MASS - 1),
        "wells": 100 * (well.estimate / truth.DEPTH - 1),
        "mass covered": 100 * (low < truth.MASS < high),
        "wells covered": 100 * (well.ci_low < truth.DEPTH < well.ci_high),
        "holds": 100 * (fit.verdict == "holds"),
    }


def accuracy(makers: dict[str, Callable[..., xr.Dataset]], studies: int, rows: str) -> None:
    """Print a table with a row for each maker of studies."""
    print(f"In % over {studies} simulated studies, without and then with tracker noise.")
    print("Errors: root mean square (worst). Coverage is among the fits that hold.")
    print("| recording | mass | wells | mass covered | wells covered | hold |")
    for name, make in makers.items():
        if re.search(rows, name):
            both = (cells(partial(make, noise=noise), studies) for noise in (0.0, TRACKER_SD))
            print(f"| {name} | {' | '.join(map('; '.join, zip(*both, strict=True)))} |", flush=True)


def cells(make: Callable[[int], xr.Dataset], studies: int) -> list[str]:
    """One row's figures, for one level of tracker noise."""
    fits = (wb.fit_langevin(make(seed), truth.POTENTIAL) for seed in range(studies))
    table = pd.DataFrame(map(errors, fits))
    covered = table.loc[table.holds > 0, ["mass covered", "wells covered"]].mean()
    shares = (f"{share:.0f}" if share >= 0 else "none" for share in [*covered, table.holds.mean()])
    return [summary(table.mass), summary(table.wells), *shares]


def summary(error: pd.Series) -> str:
    worst = error[error.abs().idxmax()]
    return f"{np.sqrt(np.mean(error**2)):.1f} ({worst:+.1f})"


def recordings(studies: int, rows: str = "") -> None:
    accuracy({kind: partial(devices.deliver, kind) for kind in devices.DEVICES}, studies, rows)


def rests(studies: int, rows: str = "") -> None:
    """Movers at 60 Hz that stand still a third of the time."""

    def make(seconds: object, seed: int, noise: float) -> xr.Dataset:
        return devices.resting(truth.study(seed), seed, seconds, noise=noise)

    accuracy({name: partial(make, seconds) for name, seconds in RESTS.items()}, studies, rows)


def resting_groups(studies: int) -> None:
    """Four people who never rest, against four who rest a third of the time."""
    person = np.arange(80) // 10
    labels = {"participant": person, "group": np.where(person < 4, "restless", "resting")}
    for noise in (0.0, TRACKER_SD):
        tables = []
        for seed in range(studies):
            ds = truth.study(seed, labels=labels)
            ds = devices.resting(ds, seed, (0.1, 2.0), (person >= 4) / 3, noise)
            tables.append(wb.fit_langevin(ds, truth.POTENTIAL, "group").comparisons)
        print(f"Only resting differs, noise {noise:g}: p < 0.05 in % of {studies}")
        print(significant(tables, ["term"]), flush=True)


def papers_method(studies: int) -> None:
    for rate, noise in [(12, 0.0), (60, 0.0), (60, TRACKER_SD)]:
        made = (truth.study(seed, rate, noise=noise) for seed in range(studies))
        mass = np.mean([wb.fit_langevin(ds, truth.POTENTIAL, method="paper").mass for ds in made])
        print(f"The paper's mass at {rate} Hz, noise {noise}: {mass / truth.MASS - 1:+.0%}")


def cut_off_wells(studies: int) -> None:
    potential = wb.Well("target", 0.5) + wb.Drag("target", 0.5) + wb.Polynomial(4)
    for rate, noise in [(12, 0.0), (60, 0.0), (60, TRACKER_SD)]:
        given = {"noise": noise, "gaussian": 0.0, "well": 13.0, "drag": 2.0}
        fits = (wb.fit_langevin(truth.study(s, rate, **given), potential) for s in range(studies))
        well, drag = np.mean([fit.feature_strengths.estimate for fit in fits], axis=0) / [13, 2] - 1
        print(f"A cut-off well with a drag at {rate} Hz, noise {noise}: {well:+.1%}, {drag:+.1%}")


def traps(studies: int) -> None:
    for mass, step in [(0.0, 0.125), (0.0, 0.5), (0.125, 0.5), (0.5, 0.5)]:
        times, found = np.arange(2000) * step, []
        for seed in range(studies):
            ds = truth.trap(seed, times, mass, (2.0, 2.0), 3.0, trials=5)
            fit = wb.fit_langevin(ds, wb.Well("home"), momentum=mass > 0)
            well, noise = fit.feature_strengths.iloc[0], fit.dynamics.set_index("term").loc["noise"]
            covered = well.ci_low < 1 < well.ci_high, noise.ci_low < 3 < noise.ci_high
            found.append([well.estimate - 1, noise.estimate / 3 - 1, *covered])
        print(
            f"A trap that relaxes in 0.5 s, mass {mass} s, steps of {step} s: strength, noise and "
            f"their coverage {(100 * np.mean(found, axis=0)).round(1).tolist()}%",
            flush=True,
        )


def significant(tables: list[pd.DataFrame], keys: list[str]) -> dict[object, float]:
    """The percentage of studies with p < 0.05, for each row."""
    rows = pd.concat(tables)
    return (100 * (rows.p < 0.05).groupby([rows[key] for key in keys], sort=False).mean()).to_dict()


def groups(studies: int) -> None:
    designs = {
        f"4 against 4, twofold {name}": (partial(truth.unlike_groups, name=name), 10)
        for name in ("mass", "noise", "bowl")
    }
    designs |= {
        "3 against 3, no difference": (partial(truth.people, per_group=3), 5),
        "6 people in both conditions": (partial(truth.people, per_group=3, within=True), 5),
        "10 against 10, threefold": (partial(truth.people, per_group=10, ratio=3), 2),
    }
    for name, (make, times) in designs.items():
        fits = (wb.fit_langevin(make(s), truth.POTENTIAL, "group") for s in range(times * studies))
        shares = significant([fit.comparisons for fit in fits], ["term"])
        print(f"{name}: p < 0.05 in % of {times * studies}", shares, flush=True)


def formulas(studies: int) -> None:
    for gain, count in [(0.0, 10 * studies), (0.3, studies)]:
        made = (truth.learners(seed, gain) for seed in range(count))
        tables = [
            wb.fit_langevin(ds, truth.POTENTIAL, formula="group * day").effects for ds in made
        ]
        print(f"Attraction gains {gain:.0%} a day, in % of {count}:")
        print(significant(tables, ["term", "effect"]), flush=True)


PARTS = recordings, rests, resting_groups, papers_method, cut_off_wells, traps, groups, formulas


def main(studies: int = 10, *parts: str) -> None:
    known = {part.__name__: part for part in PARTS}
    for part in parts or known:
        name, *rows = part.split(":", 1)
        known[name](int(studies), *rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
