"""The corrected fit against simulated truth: bias, coverage, false alarms and power."""

import sys

import numpy as np
import pandas as pd

import workbench as wb
from tests.langevin import truth

CUT_OFF = wb.Well("target", 0.5) + wb.Polynomial(4)
TABLE_II_TARGET = 13.0
TRACKER_SD = 0.055


def errors(ds: object, method: str) -> dict[str, float]:
    """Relative errors, in percent. A force's is the slope of the fitted on the true one, less 1."""
    fit = wb.fit_langevin(ds, truth.POTENTIAL, method=method)
    points, depth = fit.survey.visited, fit.model.strengths.loc["target gaussian"].iloc[0]
    bowl = truth.true_force(points, gaussian=0.0)
    fitted = fit.model.replace(strengths={"target gaussian": 0.0}).force(points)
    low, high = fit.mass_interval
    return {
        "mass": 100 * (fit.mass / truth.MASS - 1),
        "wells": 100 * (depth / truth.DEPTH - 1),
        "bowl": 100 * ((fitted * bowl).sum() / (bowl**2).sum() - 1),
        "covered": 100 * (low < truth.MASS < high),
    }


def recovery(seeds: int) -> pd.DataFrame:
    rows = []
    for seed in range(seeds):
        for noise in (0.0, TRACKER_SD):
            raw = {rate: truth.study(seed, rate, noise=noise) for rate in (12, 60, 240)}
            studies = {f"{rate} Hz": ds for rate, ds in raw.items()}
            studies["240 to 12 Hz"] = wb.resample(raw[240], 12)
            for name, ds in studies.items():
                paper = {"paper's mass": errors(ds, "paper")["mass"]}
                rows.append({"noise": noise, "rate": name} | errors(ds, "corrected") | paper)
    return pd.DataFrame(rows).groupby(["noise", "rate"], sort=False).mean()


def cut_off_wells(seeds: int) -> pd.DataFrame:
    rows = []
    for seed in range(seeds):
        for rate, noise in [(12, 0.0), (60, 0.0), (60, TRACKER_SD)]:
            ds = truth.study(seed, rate, noise=noise, gaussian=0.0, well=TABLE_II_TARGET)
            strength = wb.fit_langevin(ds, CUT_OFF).coefficients.estimate["target well"]
            rows.append((rate, noise, 100 * (strength / TABLE_II_TARGET - 1)))
    return pd.DataFrame(rows, columns=["rate", "noise", "error"]).groupby(["rate", "noise"]).mean()


def rejections(studies: int, methods: tuple[str, ...], **design: float) -> dict[str, float]:
    """The percentage of studies in which the groups differ at p < 0.05."""
    found = [
        [
            wb.fit_langevin(ds, truth.POTENTIAL, "group", method).comparisons.p[0] < 0.05
            for method in methods
        ]
        for ds in (truth.people(seed, **design) for seed in range(studies))
    ]
    return dict(zip(methods, (100 * np.mean(found, axis=0)).round(1).tolist(), strict=True))


def main(seeds: int = 20) -> None:
    print(f"Mean error in % over {seeds} simulated studies, and coverage of the mass's interval")
    print(recovery(seeds).round(1).to_string(), flush=True)
    print(f"\nCut-off wells of strength {TABLE_II_TARGET:g}: mean error in %")
    print(cut_off_wells(seeds).round(1).to_string(), flush=True)
    both, many = ("corrected", "paper"), 20 * seeds
    print(f"\nStudies with p < 0.05, in % of {many} ({5 * seeds} for the real difference)")
    print("3 against 3, no difference:", rejections(many, both, per_group=3), flush=True)
    print("6 people in both conditions:", rejections(many, both, per_group=3, within=True))
    print("10 against 10, threefold:", rejections(5 * seeds, both[:1], per_group=10, ratio=3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
