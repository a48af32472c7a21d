"""Simulated searches whose states are known, from a generator that is not the product's."""

import numpy as np
import pandas as pd
from scipy import signal
from scipy.special import logit

import workbench as wb

RATE = 12
RADIUS = 0.8
TARGETS = np.array([[-2.0, -1.5, 0.0], [2.0, -1.0, 0.5], [0.3, 2.0, -0.5]])
POTENTIAL = wb.Well("target", radius=RADIUS) + wb.Well("centre")
# Slow and then fast. A step is momentum x the last step + (1 - momentum) x force / RATE + noise.
MOMENTUM = np.array([0.4, 0.8])
NOISE = np.array([0.04, 0.15])
TARGET_WELL = np.array([1.5, -4.0])
CENTRE_WELL = np.array([0.1, 0.5])
ENTER_NEAR, ENTER_FAR, LEAVE = 0.25, 0.002, 0.05


def entering(distance, time, visited):
    """The chance that a fast mover slows down: high within the radius, and sharply less outside."""
    return np.where(distance < RADIUS, ENTER_NEAR, ENTER_FAR)


def search(
    seed, trials=60, samples=500, dims=2, enter=entering, leave=LEAVE, groups=None, vary=0.0
):
    """A study and each sample's true state. Trials are of uneven length, five to a participant.

    `leave` is a number or one for each trial; with `enter=None` the mover is always fast.
    `vary` is the standard deviation between people of the logarithms of each state's mass, noise,
    strengths and chance of leaving.
    """
    people = np.random.default_rng([seed, 1]).lognormal(0, vary, (5, trials, 2))
    of_mass, of_noise, of_target, of_centre, of_leaving = people[:, np.arange(trials) // 5]
    inertia = (1 + MOMENTUM) / (1 - MOMENTUM) * of_mass  # twice the mass, in steps
    rng = np.random.default_rng(seed)
    targets, everyone = TARGETS[:, :dims], np.arange(trials)
    r, step = rng.uniform(-3, 3, (trials, dims)), np.zeros((trials, dims))
    state = np.ones(trials, dtype=int)
    entered, left = np.zeros((2, trials, len(targets)), dtype=bool)
    positions, states = [], []
    for i in range(samples):
        offsets = r[:, None] - targets
        distances = np.linalg.norm(offsets, axis=2)
        entered |= distances <= RADIUS
        left |= entered & (distances > 2 * RADIUS)
        visited = left[everyone, distances.argmin(axis=1)]
        chance = 0.0 if enter is None else enter(distances.min(axis=1), i / RATE, visited)
        chance = np.where(state == 1, chance, leave) * of_leaving[everyone, state]
        state = state ^ (rng.random(trials) < chance)
        positions.append(r)
        states.append(state)
        inside = (offsets * (distances <= RADIUS)[:, :, None]).sum(axis=1)
        now = everyone, state, None
        pull = (TARGET_WELL * of_target)[now] * inside + (CENTRE_WELL * of_centre)[now] * r
        phi = (inertia[now] - 1) / (inertia[now] + 1)
        noise = rng.normal(size=r.shape) * (NOISE * of_noise)[now]
        step = phi * step - (1 - phi) * 2 * pull / RATE + noise
        r = r + step
    kept = np.arange(samples) < rng.integers(samples // 2, samples + 1, trials)[:, None]
    trial, sample = np.nonzero(kept)
    frame = pd.DataFrame(np.stack(positions, axis=1)[kept], columns=[*"xyz"[:dims]])
    frame = frame.assign(trial=trial, participant=trial // 5, time=sample / RATE)
    if groups is not None:
        frame["group"] = np.asarray(groups)[trial]
    features = pd.DataFrame([*TARGETS, [0, 0, 0]], columns=[*"xyz"])
    features["kind"] = ["target"] * len(TARGETS) + ["centre"]
    return wb.from_frame(frame, features=features, units="cm"), np.stack(states, axis=1)[kept]


def covered(fit):
    """Whether each of the fit's intervals covers the typical person's value."""
    mass = (1 + MOMENTUM) / (1 - MOMENTUM) / 2 / RATE
    states = {"momentum": MOMENTUM, "mass": mass, "target well": TARGET_WELL}
    states["centre well"] = CENTRE_WELL
    truth = {(k, term): values[k] for term, values in states.items() for k in (0, 1)}
    truth[0, "to 1: baseline"] = logit(LEAVE)
    truth[1, "to 0: baseline"] = logit(ENTER_FAR)
    truth[1, f"to 0: target within {RADIUS}"] = logit(ENTER_NEAR) - logit(ENTER_FAR)
    table = fit.intervals.set_index(["state", "term"])
    expected = pd.Series(truth).reindex(table.index, fill_value=0.0)
    return (table.ci_low < expected) & (expected < table.ci_high)


FINE_RATE = 1200
MASSES, SPEEDS = np.array([0.08, 0.25]), np.array([1.2, 5.0])


def device(rate, noise, kept=1.0, cutoff=None):
    """From fine paths to a recording's frame; `kept` is the share of samples that are not lost."""

    def record(path, rng):
        time = np.arange(0, len(path), FINE_RATE // rate)
        time = time[rng.random(len(time)) < kept]
        seen = path[time] + noise * rng.normal(size=(len(time), 2))
        if cutoff:
            seen = signal.filtfilt(*signal.butter(2, cutoff, fs=rate), seen, axis=0)
        return pd.DataFrame(seen, columns=["x", "y"]).assign(time=time / FINE_RATE)

    return record


DEVICES = {
    "240 Hz with tracker noise": device(240, 0.055),
    "60 Hz with 30% lost": device(60, 0.02, kept=0.7),
    "random times at 60 Hz": device(FINE_RATE, 0.03, kept=0.05),
    "random times at 20 Hz": device(FINE_RATE, 0.02, kept=1 / 60),
    "120 Hz, low-passed at 10": device(120, 0.02, cutoff=10),
}


def switching(seed, record, trials=40, seconds=15, dwell=3.0):
    """Free movers whose mass and speed switch, integrated in fine steps and then recorded."""
    rng, frames = np.random.default_rng(seed), []
    for trial in range(trials):
        state, velocities = trial % 2, [np.zeros((1, 2))]
        while sum(map(len, velocities)) < seconds * FINE_RATE:
            phi = np.exp(-1 / (MASSES[state] * FINE_RATE))
            kicks = rng.normal(size=(1 + int(rng.exponential(dwell) * FINE_RATE), 2))
            gain, last = SPEEDS[state] * np.sqrt(1 - phi**2), phi * velocities[-1][-1:]
            velocities.append(signal.lfilter([gain], [1, -phi], kicks, axis=0, zi=last)[0])
            state = 1 - state
        path = np.concatenate(velocities)[: seconds * FINE_RATE].cumsum(axis=0) / FINE_RATE
        frames.append(record(path, rng).assign(trial=trial))
    return wb.from_frame(pd.concat(frames))
