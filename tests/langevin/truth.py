"""Simulated studies whose truth is known, from an integrator that shares nothing with the product.

It takes fine Euler-Maruyama steps, velocity first, in units of friction 1.
"""

import numba
import numpy as np
import pandas as pd
from scipy import linalg

import workbench as wb

FINE_RATE = 2400
MASS = 1 / 5.5
SPEED_SD = 4.0
NOISE = 2 * MASS * SPEED_SD**2
BOWL = 0.1 * MASS  # H = BOWL (x^4 + y^4)
DEPTH, WIDTH = 25 * MASS, 0.8
WELLS = np.array([[-2.0, -1.5], [2.0, -1.0], [0.3, 2.0]])
FEATURES = pd.DataFrame({"kind": "target", "x": WELLS[:, 0], "y": WELLS[:, 1]})
HOME = pd.DataFrame({"kind": ["home"], "x": [0.0], "y": [0.0]})
POTENTIAL = wb.Gaussian("target", WIDTH) + wb.Polynomial(4)


@numba.njit(cache=True)
def _march(rng, n, every, dims, mass, gaussian, well, drag, radius, bowl, intensity):
    h = 1 / FINE_RATE
    kick = np.sqrt(intensity * h) / mass
    out = np.empty((n, dims))
    r, v, force = np.zeros(dims), np.zeros(dims), np.zeros(dims)
    for step in range(-FINE_RATE, n * every):
        if step >= 0 and step % every == 0:
            out[step // every] = r
        friction = 1.0
        for a in range(dims):
            force[a] = -4 * bowl * r[a] ** 3
        for centre in WELLS:
            squared = 0.0
            for a in range(dims):
                squared += (r[a] - (centre[a] if a < 2 else 0.0)) ** 2
            pull = gaussian / WIDTH**2 * np.exp(-squared / (2 * WIDTH**2)) if gaussian else 0.0
            if squared < radius**2:
                pull += 2 * well
                friction += drag
            for a in range(dims):
                force[a] -= pull * (r[a] - (centre[a] if a < 2 else 0.0))
        for a in range(dims):
            v[a] += h * (force[a] - friction * v[a]) / mass + kick * rng.standard_normal()
            r[a] += h * v[a]
    return out


def study(seed, rate=60, trials=80, duration=15, noise=0.0, dims=2, labels=None, **truth):
    """Trials in a quartic bowl with three targets.

    `gaussian`, `well`, `drag`, `mass`, `bowl` and the random force's `intensity` are numbers, or
    arrays with one for each trial.
    """
    usual = {"mass": MASS, "gaussian": DEPTH, "well": 0.0, "drag": 0.0, "radius": 0.5}
    truth = usual | {"bowl": BOWL, "intensity": NOISE} | truth
    rng, n = np.random.default_rng(seed), int(duration * rate)
    values = np.column_stack([np.broadcast_to(value, trials) for value in truth.values()])
    paths = np.concatenate([_march(rng, n, FINE_RATE // rate, dims, *own) for own in values])
    frame = pd.DataFrame(paths + noise * rng.standard_normal(paths.shape), columns=[*"xyz"[:dims]])
    frame["trial"] = np.repeat(np.arange(trials), n)
    frame["time"] = np.tile(np.arange(n) / rate, trials)
    if labels is None:
        labels = {"participant": np.arange(trials) % 6}
    for name, column in labels.items():
        frame[name] = np.repeat(column, n)
    return wb.from_frame(frame, features=FEATURES.assign(z=0.0))


def true_force(points, gaussian=DEPTH):
    """The force of the bowl and the Gaussian wells, in the plane."""
    offsets = points[:, None] - WELLS
    bells = np.exp(-(offsets**2).sum(axis=2, keepdims=True) / (2 * WIDTH**2))
    return -4 * BOWL * points**3 - (gaussian / WIDTH**2 * bells * offsets).sum(axis=1)


def people(seed, per_group, ratio=1.0, within=False, trials_each=13, rate=12, duration=15):
    """Two groups, or two conditions, whose attraction varies by 25% between people."""
    rng = np.random.default_rng([seed, 1])
    person = np.repeat(np.arange(2 * per_group), trials_each)
    group = np.arange(len(person)) % 2 if within else person // per_group
    draws = rng.standard_normal((2 * per_group, 2))
    depth = DEPTH * (1 + 0.25 * draws[person, group]) * np.where(group, 1.0, 1 / ratio)
    labels = {"participant": person, "group": np.array(["a", "b"])[group]}
    return study(seed, rate, len(person), duration, labels=labels, gaussian=depth)


def unlike_groups(seed, name, per_group=4, trials_each=6):
    """Two groups with the same attraction, of which one has twice the mass, noise or bowl.

    People vary in attraction by 25%, and in each of the three by 10%.
    """
    rng = np.random.default_rng([seed, 1])
    person = np.repeat(np.arange(2 * per_group), trials_each)
    group, draws = person // per_group, rng.standard_normal((4, 2 * per_group))[:, person]
    usual = {"mass": MASS, "noise": NOISE, "bowl": BOWL}
    own = {
        key: value * np.exp(0.1 * draw) * (1 + group * (key == name))
        for (key, value), draw in zip(usual.items(), draws, strict=False)
    }
    own |= {"intensity": own.pop("noise"), "gaussian": DEPTH * (1 + 0.25 * draws[3])}
    labels = {"participant": person, "group": np.array(["a", "b"])[group]}
    return study(seed, 20, len(person), labels=labels, **own)


def unequal_groups(seed):
    """Five people whose attraction varies by 40%, and fifteen in whom it varies by 10%."""
    rng = np.random.default_rng([seed, 1])
    person = np.repeat(np.arange(20), 3)
    depth = DEPTH * (1 + np.where(person < 5, 0.4, 0.1) * rng.standard_normal(20)[person])
    labels = {"participant": person, "group": np.where(person < 5, "few", "many")}
    return study(seed, 12, len(person), 20, labels=labels, gaussian=depth)


def learners(seed, gain, per_group=6):
    """Two groups on four days. Attraction gains this share a day, by 10% more or less for each."""
    rng = np.random.default_rng([seed, 1])
    person, day = np.repeat(np.arange(2 * per_group), 8), np.tile(np.arange(8) // 2, 2 * per_group)
    level, slope = rng.standard_normal((2, 2 * per_group))[:, person]
    depth = DEPTH * (1 + 0.25 * level + (gain + 0.1 * slope) * (day - 1.5))
    labels = {"participant": person, "group": np.array(["a", "b"])[person // per_group], "day": day}
    return study(seed, 12, len(person), labels=labels, gaussian=depth)


def system(mass, spring, memory=0.0, friction=1.0):
    """The drift matrix, and where the random force enters."""
    if mass == 0:
        return np.array([[-spring / friction]]), np.array([1 / friction])
    if memory == 0:
        return np.array([[0, 1], [-spring / mass, -friction / mass]]), np.array([0, 1 / mass])
    drift = [[0, 1, 0], [-spring / mass, -friction / mass, 1 / mass], [0, 0, -1 / memory]]
    return np.array(drift), np.array([0, 0, 1 / memory])


def steady(drift, kick):
    return linalg.solve_continuous_lyapunov(drift, -np.outer(kick, kick))


def trap(seed, times, mass, springs, noise, trials, turn=0.0, tracker=0.0):
    """Exact samples of a trap whose axes are turned by an angle."""
    rng, axes = np.random.default_rng(seed), []
    for spring in springs:
        drift, kick = system(mass, spring)
        settled = noise * steady(drift, kick)
        moves = {h: linalg.expm(drift * h) for h in set(np.diff(times).round(9))}
        roots = {h: linalg.cholesky(settled - a @ settled @ a.T) for h, a in moves.items()}
        state = [rng.standard_normal((trials, len(kick))) @ linalg.cholesky(settled)]
        for h in np.diff(times).round(9):
            state.append(state[-1] @ moves[h].T + rng.standard_normal(state[0].shape) @ roots[h])
        axes.append(np.array(state)[:, :, 0].T.ravel())
    x, y = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) @ axes
    x, y = (x, y) + tracker * rng.standard_normal((2, len(x)))
    trial = np.repeat(np.arange(trials), len(times))
    frame = pd.DataFrame({"trial": trial, "time": np.tile(times, trials), "x": x, "y": y})
    return wb.from_frame(frame, features=HOME)
