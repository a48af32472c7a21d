"""Simulate the haptic search study of Morash and Brillinger from their Tables I and II.

Run from anywhere: ``python make_search.py [FOLDER]``. Nobody was recorded: the paths are Eq. 9
run forwards with the published coefficients, and the durations are drawn around Table I's means.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb
from workbench.langevin.simulate import simulate_paths
from workbench.langevin.terms import Intercept, Scene, Spring

SEED = 2016
RATE = 12
RADIUS = 0.5
STEP_SD = 0.26  # what Table II's BIC implies for the residual
SHEET = (-9.0, 0.0)  # Table II's force vanishes near the middle of this square
GAMMA_1, GAMMA_2 = 1.62331, -0.62494
# Table II, times 1,000: the sighted participants' coefficient, and what being blind adds to it.
TABLE_II = {
    "intercept": (-120.12, 1.27),
    "target well x": (408.34, -233.18),
    "target well y": (369.05, 103.38),
    "distractor well x": (252.82, -77.35),
    "distractor well y": (2.35, 4.52),
    "x^2": (5.18, 0.0),
    "x^3": (-0.10, 0.0),
    "x^4": (0.16, 0.0),
    "y^3": (-0.65, 0.0),
    "y^4": (0.21, 0.0),
}
# Table I: mean seconds, and the standard error between three participants.
TABLE_I = {
    ("sighted", "present"): (14.28, 1.79),
    ("sighted", "absent"): (23.77, 2.68),
    ("blind", "present"): (6.40, 1.24),
    ("blind", "absent"): (16.62, 4.20),
}
POTENTIAL = (
    wb.Well("target", RADIUS, per_axis=True)
    + wb.Well("distractor", RADIUS, per_axis=True)
    + wb.Polynomial(4, cross=False)
)


def published_model(features: pd.DataFrame) -> wb.LangevinModel:
    """Table II as an equation with friction 1."""
    dt, gain = 1 / RATE, (1 + GAMMA_2) / RATE
    strengths = {
        name: {"sighted": base / 1000 / gain, "blind": (base + extra) / 1000 / gain}
        for name, (base, extra) in TABLE_II.items()
    }
    scene = Scene(SHEET[:1] * 2, SHEET[1:] * 2, (0.0, 0.0), paper=True)
    return wb.LangevinModel(
        (Intercept() + Spring() + POTENTIAL).adapted(scene),
        strengths | {"r": (GAMMA_1 + GAMMA_2 - 1) / gain},
        mass=dt * (1 - GAMMA_2) / (2 * (1 + GAMMA_2)),
        noise=dt * (STEP_SD / gain) ** 2,
        features=features,
        rate=RATE,
        by="group",
        units="in",
        scheme="eq9",
    )


def sheets(rng: np.random.Generator) -> pd.DataFrame:
    """Fourteen sheets of 3 to 5 symbols; on the odd-numbered ones, one symbol is the target."""
    rows = []
    for number in range(1, 15):
        places, count = [np.full(2, np.mean(SHEET))], rng.integers(3, 6)
        while len(places) <= count:
            place = rng.uniform(SHEET[0] + 1.5, SHEET[1] - 1.5, 2).round(2)
            if np.linalg.norm(np.array(places) - place, axis=1).min() > 3 * RADIUS:
                places.append(place)
        kinds = ["target" if number % 2 else "distractor"] + ["distractor"] * (count - 1)
        rows += [(f"s{number:02}", k, *p) for k, p in zip(kinds, places[1:], strict=True)]
    return pd.DataFrame(rows, columns=["stimulus", "kind", "x", "y"])


def schedule(rng: np.random.Generator) -> pd.DataFrame:
    """Six people on every sheet, less the four trials that the paper left out as incorrect."""
    rows = []
    for group in ("blind", "sighted"):
        for person, pace in enumerate((-1, 0, 1), start=1):
            for trial, sheet in enumerate(rng.permutation(14) + 1, start=1):
                target = "present" if sheet % 2 else "absent"
                mean, se = TABLE_I[group, target]
                seconds = (mean + pace * se * np.sqrt(3)) * rng.gamma(16) / 16
                rows.append((f"{group[0]}{person}", trial, group, f"s{sheet:02}", target, seconds))
    columns = ["participant", "trial", "group", "stimulus", "target", "seconds"]
    trials = pd.DataFrame(rows, columns=columns).assign(correct=1)
    return trials.drop(rng.choice(len(trials), 4, replace=False)).reset_index(drop=True)


def main(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    features, trials = sheets(rng), schedule(rng)
    middle = np.mean(SHEET)
    plan = trials.assign(level=trials.group, duration=trials.seconds, x=middle, y=middle)
    paths = simulate_paths(published_model(features), plan, np.random.default_rng(SEED))
    frame = wb.to_frame(paths)
    samples = trials[["participant", "trial"]].iloc[frame.trial.astype(int) - 1]
    samples = samples.reset_index(drop=True).assign(time_s=frame.time.round(5))
    samples[["x (in)", "y (in)"]] = frame[["x", "y"]].round(3)
    compression = {"method": "gzip", "mtime": 0}
    samples.to_csv(folder / "search_samples.csv.gz", index=False, compression=compression)
    trials.drop(columns="seconds").assign(source="simulated").to_csv(
        folder / "search_trials.csv", index=False
    )
    features.to_csv(folder / "search_features.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
