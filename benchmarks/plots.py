"""Each plot of a simulated study with many features, levels or stimuli, against a plain one."""

import tempfile
from functools import partial
from pathlib import Path

import holoviews as hv
import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing import cpu_seconds

TRIALS = 5000
SHAPES = {  # features on a stimulus, levels, stimuli
    "plain": (3, 2, 1),
    "300 features": (300, 2, 1),
    "100 levels": (3, 100, 1),
    "5,000 stimuli": (3, 2, 5000),
}
TERMS = wb.Well("target", 0.3) + wb.Polynomial(2, cross=False)


def plots(features: int, levels: int, stimuli: int) -> dict[str, partial]:
    rng = np.random.default_rng(0)
    layout = pd.DataFrame(rng.uniform(-2, 2, (features * stimuli, 2)), columns=["x", "y"])
    layout = layout.assign(kind="target", stimulus=np.repeat(range(stimuli), features))
    wells = {f"g{k}": 2 + k / levels for k in range(levels)}
    strengths = {"target well": wells, "x^2": 1, "y^2": 1}
    model = wb.LangevinModel(TERMS, strengths, mass=0.3, noise=4, features=layout, by="group")
    study = wb.simulate(model.replace(rate=20), TRIALS, 1.5, seed=0, participants=2)
    fit, table = wb.fit_langevin(study, TERMS, "group"), wb.measures(study)
    table["day"] = np.arange(len(table)) % 7
    calls = {
        "paths": [study],
        "occupancy": [study, "group"],
        "mean_paths": [study, "group"],
        "trend": [table, "speed", "day", "group"],
        "search_times": [study, "target", 0.3],
        "surface": [fit],
        "relief": [fit],
        "coefficients": [fit],
        "simulated": [fit, study],
    }
    return {name: partial(getattr(wb.plot, name), *given) for name, given in calls.items()}


def main() -> None:
    shown, saved = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for shape, counts in SHAPES.items():
            for name, plot in plots(*counts).items():
                shown[name, shape] = cpu_seconds(lambda plot=plot: hv.render(plot()))
                save = partial(wb.plot.save, plot(), Path(folder) / "figure.pdf")
                saved[name, shape] = cpu_seconds(save, 1)
    for title, seconds in (("to make and show", shown), ("to save as PDF", saved)):
        print(f"CPU seconds {title}\n{pd.Series(seconds).unstack()[list(SHAPES)].round(2)}")


if __name__ == "__main__":
    main()
