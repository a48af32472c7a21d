"""Simulated walkers in the unit box whose share of time at each place is known exactly."""

import numpy as np
import pandas as pd

import workbench as wb

STEP = 0.1  # seconds


def walkers(weight=None, people=8, trials=3, steps=500, dims=2, seed=0, stride=0.08):
    """Metropolis walks, which spend time in proportion to `weight(points, time)`.

    `points` has a row for each trial. Odd participants are the group "b".
    """
    rng = np.random.default_rng(seed)
    count = people * trials
    weight = weight or (lambda points, time: np.ones(count))
    now = rng.random((count, dims))
    path = []
    for step in range(-100, steps):
        offer = now + stride * rng.standard_normal(now.shape)
        inside = ((offer > 0) & (offer < 1)).all(axis=1)
        taken = inside & (rng.random(count) * weight(now, step * STEP) < weight(offer, step * STEP))
        now = np.where(taken[:, None], offer, now)
        path.append(now)
    points = np.stack(path[100:], axis=1).reshape(-1, dims)
    trial = np.arange(count).repeat(steps)
    frame = pd.DataFrame(points, columns=list("xyz"[:dims])).assign(
        time_s=np.tile(np.arange(steps) * STEP, count),
        trial=trial,
        stimulus=trial.astype(str),
        participant=trial // trials,
        group=np.where(trial // trials % 2, "b", "a"),
        day=trial % trials,
    )
    return wb.from_frame(frame)


def disc(centres, radius, times):
    """A weight that is so many `times` higher within `radius` of a centre, or of each trial's."""

    def weight(points, time):
        where = centres(time) if callable(centres) else centres
        return np.where(np.linalg.norm(points - where, axis=1) < radius, times, 1.0)

    return weight


def point(ds, *place):
    return wb.with_features(ds, [{"kind": "target", **dict(zip("xyz", place, strict=False))}])


def shape(ds, **geometries):
    return wb.with_features(ds, [{"kind": k, "geometry": wkt} for k, wkt in geometries.items()])


def points_by_trial(ds, places):
    """A target of its own for each trial."""
    table = pd.DataFrame(places, columns=["x", "y"]).assign(kind="target", stimulus=ds.trial.values)
    return wb.with_features(ds.assign(stimulus=("trial", ds.trial.values)), table)


def circling(time, period=20.0):
    angle = 2 * np.pi * np.asarray(time) / period
    return 0.5 + 0.35 * np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def track(ds, times, places):
    """One moving target for all trials."""
    table = pd.DataFrame(places, columns=["x", "y"]).assign(kind="target", time=times)
    return wb.with_features(ds, table)
