"""The simulated truth as devices deliver it: on other clocks, filtered, held and with glitches."""

import numpy as np
from scipy import signal

import workbench as wb
from tests.langevin import truth


def record(ds, kept=None, position=None, noise=0.0, seed=0):
    """The flagged samples of a dataset, at new positions and with tracker noise."""
    frame = wb.to_frame(ds).drop(columns="run")
    position = ds.position.values if position is None else position
    position = position + noise * np.random.default_rng([seed, 2]).standard_normal(position.shape)
    frame[list(ds.space.values)] = position
    return wb.from_frame(frame if kept is None else frame[kept], features=wb.feature_table(ds))


def deliver(kind, seed, noise=0.0, trials=80, **truths):
    """A study from one of `DEVICES`, whose 15 s trials are those of `truth.study`."""
    rate, device = DEVICES[kind]
    ds = truth.study(seed, rate, trials, **truths)
    rng = np.random.default_rng([seed, 3])
    seen = ds.position.values + noise * rng.standard_normal(ds.position.shape)
    kept, position = device(seen.reshape(trials, -1, 2), rng)
    kept = None if kept is None else np.broadcast_to(kept, position.shape[:2]).ravel()
    return record(ds, kept, position.reshape(-1, 2))


def resting(ds, seed, seconds, share=1 / 3, noise=0.0):
    """An even study whose movers stand still for this share of the time, or one for each trial.

    A rest holds the mover's clock. It lasts so many `seconds`, or evenly between two.
    """
    rng = np.random.default_rng([seed, 4])
    paths = ds.position.values.reshape(ds.sizes["trial"], -1, ds.sizes["space"])
    trials, n, _ = paths.shape
    low, high = np.broadcast_to(seconds, 2) / ds.time.values[1]
    odds = np.broadcast_to(share / (1 - share), trials)[:, None]
    stops = rng.random((trials, n)) < odds / ((low + high) / 2)
    stays = 1 + stops * rng.uniform(low, high, (trials, n)).round().astype(int)
    held = [np.repeat(path, stay, axis=0)[:n] for path, stay in zip(paths, stays, strict=True)]
    return record(ds, position=np.concatenate(held), noise=noise, seed=seed)


def as_it_is(paths, rng):
    return None, paths


def losing(share):
    return lambda paths, rng: (rng.random(paths.shape[:2]) >= share, paths)


def bursts(paths, rng):
    """Ten samples at 120 Hz, and then 5 at 8 Hz."""
    tick = np.arange(paths.shape[1]) % 85
    return (tick < 10) | ((tick - 9) % 15 == 0), paths


def mixed_rates(paths, rng):
    slow = np.arange(len(paths))[:, None] % 2 == 0
    return ~slow | (np.arange(paths.shape[1]) % 3 == 0), paths


def holding(every):
    """Of 600 Hz, every fifth is logged; the device has a new position `every` so many."""

    def device(paths, rng):
        tick = np.arange(paths.shape[1])
        return tick % 5 == 0, paths[:, tick // every * every]

    return device


def glitching(paths, rng):
    struck = rng.random(paths.shape[:2])[..., None] < 0.01
    return None, paths + struck * rng.normal(0, 2.0, paths.shape)


def swapping(paths, rng):
    """The tracker follows something else for four samples at a time."""
    offsets = rng.normal(0, 4.0, paths.shape) * (rng.random(paths.shape[:2]) < 0.002)[..., None]
    return None, paths + sum(np.roll(offsets, k, axis=1) for k in range(4))


def scattering(paths, rng):
    """The tracker flails about for 2 to 12 samples at a time."""
    lengths = rng.integers(2, 13, paths.shape[:2]) * (rng.random(paths.shape[:2]) < 0.002)
    struck = np.any([np.roll(lengths, k, axis=1) > k for k in range(12)], axis=0)
    return None, paths + struck[..., None] * rng.normal(0, 2.0, paths.shape)


def drifting(sd, steps):
    """Tracker errors that last about so many steps."""
    kept = np.exp(-1 / steps)

    def device(paths, rng):
        kicks = sd * np.sqrt(1 - kept**2) * rng.standard_normal(paths.shape)
        return None, paths + signal.lfilter([1], [1, -kept], kicks, axis=1)

    return device


def rounding(grid):
    return lambda paths, rng: (None, (paths / grid).round() * grid)


def noisier_along_x(paths, rng):
    return None, paths + rng.standard_normal(paths.shape) * [0.1, 0.01]


def low_passing(cutoff, rate, order, both_ways):
    sections = signal.butter(order, cutoff, fs=rate, output="sos")
    if both_ways:
        return lambda paths, rng: (None, signal.sosfiltfilt(sections, paths, axis=1))

    def causal(paths, rng):
        return None, paths[:, :1] + signal.sosfilt(sections, paths - paths[:, :1], axis=1)

    return causal


def averaging(n):
    def device(paths, rng):
        summed = signal.lfilter(np.ones(n) / n, 1, paths, axis=1)
        return np.arange(paths.shape[1]) >= n, summed

    return device


DEVICES = {
    "even, 12 Hz": (12, as_it_is),
    "even, 60 Hz": (60, as_it_is),
    "even, 240 Hz": (240, as_it_is),
    "random times, 20 Hz": (480, losing(1 - 20 / 480)),
    "random times, 60 Hz": (480, losing(1 - 60 / 480)),
    "bursts": (120, bursts),
    "60 Hz for some, 20 Hz for others": (60, mixed_rates),
    "60 Hz, 30% lost": (60, losing(0.3)),
    "40 Hz logged at 120": (600, holding(15)),
    "50 Hz logged at 120": (600, holding(12)),
    "60 Hz, 1% glitches": (60, glitching),
    "60 Hz, glitches of four samples": (60, swapping),
    "60 Hz, glitches in bursts of 2 to 12": (60, scattering),
    "60 Hz, errors of 0.03 that drift for 0.05 s": (60, drifting(0.03, 3)),
    "60 Hz, errors of 0.055 that drift for 0.2 s": (60, drifting(0.055, 12)),
    "60 Hz, on a grid of 0.05": (60, rounding(0.05)),
    "60 Hz, noisier along x": (60, noisier_along_x),
    "120 Hz, zero-phase 10 Hz": (120, low_passing(10, 120, 2, True)),
    "240 Hz, zero-phase 10 Hz, order 4": (240, low_passing(10, 240, 4, True)),
    "60 Hz, zero-phase 15 Hz": (60, low_passing(15, 60, 2, True)),
    "120 Hz, causal 20 Hz": (120, low_passing(20, 120, 4, False)),
    "120 Hz, causal 10 Hz": (120, low_passing(10, 120, 2, False)),
    "240 Hz, mean of 10": (240, averaging(10)),
    "120 Hz, mean of 5": (120, averaging(5)),
    "60 Hz, mean of 2": (60, averaging(2)),
}
