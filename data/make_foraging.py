"""Simulate hungry and fed animals that roam a dish with a piece of food in it.

Run from anywhere: ``python make_foraging.py [FOLDER]``. No animal was recorded. The food draws
hungry animals more than fed ones, and slows them all.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb

SEED = 7
RATE = 10
SECONDS = 40
ANIMALS = 8  # in each group
TRIALS = 4  # for each animal
DISHES = ANIMALS * TRIALS  # places of the food; each is met by one animal of each group
REACH = 5.0  # cm from the middle of the dish, within which the food lies


def dishes(rng: np.random.Generator) -> pd.DataFrame:
    """Where the food lies in each dish."""
    angle = rng.uniform(0, 2 * np.pi, DISHES)
    distance = REACH * rng.uniform(0.5, 1, DISHES)
    names = [f"dish {number:02}" for number in range(1, DISHES + 1)]
    places = {"x": distance * np.cos(angle), "y": distance * np.sin(angle)}
    return pd.DataFrame({"stimulus": names, "kind": "food", **places}).round(1)


def model(features: pd.DataFrame) -> wb.LangevinModel:
    """A flat floor with steep sides, and a hollow around the food."""
    return wb.LangevinModel(
        wb.Gaussian("food", 2.5) + wb.Drag("food", 1.0) + wb.Polynomial(4, cross=False),
        {"food gaussian": {"fed": 4, "hungry": 16}, "food drag": 1, "x^4": 0.004, "y^4": 0.004},
        mass=0.4,
        noise=12,
        features=features,
        rate=RATE,
        by="group",
        variation={"food gaussian": 2, "mass": 0.1, "noise": 0.1},
    )


def main(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    features = dishes(rng)
    trials = 2 * ANIMALS * TRIALS
    study = wb.simulate(
        model(features), trials, SECONDS, SEED, start=(0, 0), walls=None, participants=ANIMALS
    )
    labels = wb.trial_labels(study)
    labels["participant"] = [f"a{k + 1:02}" for k in pd.factorize(labels.participant)[0]]
    labels["number"] = labels.groupby("participant").cumcount() + 1
    frame = wb.to_frame(study)
    keys = labels[["participant", "number"]].rename(columns={"number": "trial"})
    samples = keys.loc[frame.trial].reset_index(drop=True).assign(time_s=frame.time.round(1))
    samples[["x_cm", "y_cm"]] = frame[["x", "y"]].round(3)
    samples.sort_values(["participant", "trial", "time_s"]).to_csv(
        folder / "foraging_samples.csv.gz", index=False, compression={"method": "gzip", "mtime": 0}
    )
    table = keys.assign(group=labels.group, stimulus=labels.stimulus, source="simulated")
    table = table.reset_index(drop=True).sort_values(["participant", "trial"])
    table.to_csv(folder / "foraging_trials.csv", index=False)
    features.to_csv(folder / "foraging_features.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
