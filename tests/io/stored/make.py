"""Stores a small simulated sample of everything that `wb.save` takes, with its main numbers.

Run ``python tests/io/stored/make.py`` after adding a kind or raising the format version. It keeps
the files that exist: they stand for what users have saved, which must always open.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb
from workbench.io.table.metadata import FORMAT_VERSION

HERE = Path(__file__).parent
POINTS = np.array([[0.5, -0.25], [1.0, 2.0]])


def walks():
    """Simulated walks with momentum around a target."""
    rng = np.random.default_rng(1)
    position, velocity, steps = np.zeros((8, 2)), np.zeros((8, 2)), []
    for _ in range(60):
        velocity = 0.7 * velocity - 0.5 * position + rng.normal(size=(8, 2))
        position = position + 0.1 * velocity
        steps.append(position)
    x, y = np.stack(steps, axis=1).reshape(-1, 2).T
    trial = np.repeat(np.arange(8), 60)
    samples = {"participant": [f"00{k // 2}" for k in trial], "trial": trial % 2}
    samples |= {"time": np.tile(np.arange(60) / 10, 8), "x": x, "y": y}
    target = pd.DataFrame({"kind": ["target"], "x": [0.0], "y": [0.0]})
    ds = wb.from_frame(pd.DataFrame(samples), features=target, units="cm")
    return ds.assign_attrs(source="simulated")


def ink():
    """Simulated loops of a pen."""
    t = np.arange(60) / 100
    turn = 9 * t - np.sin(6 * np.pi * t / t[-1]) / 4
    loops = [{"trial": k, "time": t, "x": np.cos(turn) + k * t, "y": np.sin(turn)} for k in (1, 2)]
    return wb.from_frame(pd.concat(map(pd.DataFrame, loops))).assign_attrs(source="simulated")


def fit():
    return wb.fit_langevin(walks(), wb.Well("target", radius=0.5), method="paper")


def corrected_fit():
    ds = walks().assign(cue=("trial", [0, 1] * 4))
    potential = wb.Well("target", "estimate") + wb.Drag("target", 0.3) + wb.Spline(4)
    return wb.fit_langevin(ds, potential, by="cue")


def comparison():
    return wb.compare_primitives(ink(), profiles=["gaussian", "lognormal"], methods=["paper"])


# For each kind, how to make one and the numbers by which it is known again.
KINDS = {
    "dataset": (walks, lambda ds: ds.position[::100]),
    "pacf": (lambda: wb.pacf(walks(), lags=2), lambda result: result.pacf[0]),
    "measures": (lambda: wb.measures(walks()), lambda table: table["length"]),
    "LangevinFit": (fit, lambda fit: [fit.mass, fit.bic, *fit.coefficients["se"]]),
    "LangevinFit-corrected": (
        corrected_fit,
        lambda fit: [fit.mass, *fit.comparisons.p, *fit.potential(POINTS, cue=1)],
    ),
    "LangevinModel": (lambda: fit().model, lambda model: model.force(POINTS)),
    "Preference": (lambda: wb.preference(walks()), lambda liking: liking.curve.ratio),
    "StateFit": (
        lambda: wb.fit_states(walks(), states=2, seed=1, restarts=1),
        lambda fit: [fit.log_likelihood, fit.bic, *fit.state[5::100].values],
    ),
    "Decomposition": (
        lambda: wb.decompose(ink(), method="paper"),
        lambda strokes: strokes.reconstruct().position[::20],
    ),
    "PrimitiveComparison": (comparison, lambda result: result.scores.select_dtypes(float)),
}


def numbers(kind, obj):
    return np.asarray(KINDS[kind][1](obj), dtype=float).ravel().tolist()


if __name__ == "__main__":
    for kind, (make, _) in KINDS.items():
        path = HERE / f"{kind}.v{FORMAT_VERSION}.nc"
        if not path.exists():
            obj = make()
            wb.save(obj, path)
            path.with_suffix(".json").write_text(json.dumps(numbers(kind, obj)) + "\n")
