"""Simulated movers that only steer to a feature, or only slow down there.

They take fine Euler-Maruyama steps in a quartic bowl, and share no code with the product.
"""

import numba
import numpy as np
import pandas as pd

import workbench as wb

MASS = 0.25
DIFFUSION = 4.0
BOWL = 0.015
RADIUS = 0.5  # of the slow zone, and the width of the pit
RATE = 20
SUBSTEPS = 20


@numba.njit(cache=True)
def _path(rng, samples, centre, depth, speed):
    h = 1 / (RATE * SUBSTEPS)
    r = rng.uniform(-3, 3, 2)
    v = np.zeros(2)
    out = np.empty((samples, 2))
    for step in range(-RATE * SUBSTEPS, samples * SUBSTEPS):
        if step >= 0 and step % SUBSTEPS == 0:
            out[step // SUBSTEPS] = r
        squared = (r[0] - centre[0]) ** 2 + (r[1] - centre[1]) ** 2
        pull = depth * DIFFUSION / RADIUS**2 * np.exp(-squared / (2 * RADIUS**2))
        friction = 1 / speed**2 if squared < RADIUS**2 else 1.0
        for a in range(2):
            force = -4 * BOWL * r[a] ** 3 - pull * (r[a] - centre[a]) - friction * v[a]
            v[a] += (h * force + np.sqrt(2 * DIFFUSION * h) * rng.standard_normal()) / MASS
            r[a] += h * v[a]
    return out


def study(seed, depth=0.0, speed=1.0, moves=True, people=10, trials_each=6, seconds=20):
    """A spot of this depth and speed, by 20% more or less for each person, in a random layout."""
    rng = np.random.default_rng(seed)
    trials = people * trials_each
    person = np.arange(trials) // trials_each
    centres = rng.uniform(-2.5, 2.5, (trials if moves else 1, 2))
    gains = 1 + 0.2 * rng.standard_normal(people)[person]
    samples = seconds * RATE
    paths = [
        _path(rng, samples, centres[k % len(centres)], depth * gain, speed**gain)
        for k, gain in enumerate(gains)
    ]
    frame = pd.DataFrame(np.concatenate(paths), columns=["x", "y"])
    frame["trial"] = np.repeat(np.arange(trials), samples)
    frame["time"] = np.tile(np.arange(samples) / RATE, trials)
    frame["participant"] = person[frame.trial]
    frame["stimulus"] = frame.trial % len(centres)
    features = pd.DataFrame(centres, columns=["x", "y"]).assign(kind="spot")
    return wb.from_frame(frame, features=features.assign(stimulus=features.index))
