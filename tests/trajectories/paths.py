"""Small datasets whose answers are known."""

import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st

import workbench as wb

quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def path(x, y=0.0, *, rate=10, time=None, features=None, **columns):
    x = np.asarray(x)
    time = np.arange(len(x)) / rate if time is None else time
    frame = pd.DataFrame({"time": time, "x": x, "y": y, **columns})
    return wb.from_frame(frame, features=None if features is None else pd.DataFrame(features))


def study(*paths, features=None, **labels):
    """One trial, at 10 Hz, for each (n, 2) array."""
    frames = [
        pd.DataFrame(np.asarray(points, float), columns=["x", "y"]).assign(
            trial=k, time=np.arange(len(points)) / 10, **{n: v[k] for n, v in labels.items()}
        )
        for k, points in enumerate(paths)
    ]
    table = None if features is None else pd.DataFrame(features)
    return wb.from_frame(pd.concat(frames), features=table)


def messy(seed):
    """Random walks with repeated times, missed rows, lost positions and tiny or empty trials."""
    rng, frames = np.random.default_rng(seed), []
    for k, n in enumerate([30, *rng.choice([1, 2, 3, 20, 60], 4)]):
        time = np.cumsum(rng.choice([0, 0.1, 0.2, 3], n, p=[0.08, 0.8, 0.1, 0.02]))
        xy = rng.normal(size=(n, 2)).cumsum(axis=0)
        xy[rng.random(n) < (rng.choice([0, 0.2, 1]) if k else 0.1)] = np.nan
        columns = {"time": time, "x": xy[:, 0], "y": xy[:, 1], "confidence": rng.random(n)}
        frames.append(pd.DataFrame(columns).assign(trial=k))
    rng.shuffle(frames)
    features = pd.DataFrame({"kind": ["target"], "x": [1.0], "y": [0.0]})
    return wb.from_frame(pd.concat(frames), features=features)


messy_studies = st.integers(0, 10**6).map(messy)
