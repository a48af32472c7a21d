"""The corrected fit against simulated truth: bias, coverage, false alarms and power.

``python -m benchmarks.langevin_truth [STUDIES [PART ...]]``, where a part is a function's name.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import workbench as wb
from tests.langevin import devices, truth

WELL = "target gaussian"
TRACKER_SD = 0.055


def errors(fit: wb.LangevinFit) -> dict[str, float]:
    """In percent. The bowl's error is the slope of the fitted on the true force, less 1."""
    points, well = fit.model.visited, fit.feature_strengths.iloc[0]
    bowl = truth.true_force(points, gaussian=0.0)
    fitted = fit.model.replace(strengths={WELL: 0.0}).force(points)
    low, high = fit.mass_interval
    return {
        "mass": 100 * (fit.mass / truth.MASS - 1),
        "wells": 100 * (well.estimate / truth.DEPTH - 1),
        "bowl": 100 * ((fitted * bowl).sum() / (bowl**2).sum() - 1),
        "mass covered": 100 * (low < truth.MASS < high),
        "wells covered": 100 * (well.ci_low < truth.DEPTH < well.ci_high),
        "holds": 100 * (fit.verdict == "holds"),
    }


def recordings(studies: int) -> None:
    print(f"Mean error, coverage and verdicts, in % over {studies} simulated studies")
    for kind in devices.DEVICES:
        for noise in (0.0, TRACKER_SD):
            made = (devices.deliver(kind, seed, noise) for seed in range(studies))
            means = pd.DataFrame(errors(wb.fit_langevin(ds, truth.POTENTIAL)) for ds in made).mean()
            print(f"{kind:34}{noise:6}", means.round(1).to_dict(), flush=True)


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


def main(studies: int = 20, *parts: str) -> None:
    for part in (recordings, papers_method, cut_off_wells, traps, groups, formulas):
        if not parts or part.__name__ in parts:
            part(int(studies))


if __name__ == "__main__":
    main(*sys.argv[1:])
