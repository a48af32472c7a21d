"""Who is simulated: each path's stimulus, level, starting point and person."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, whole
from workbench._support.arrays import Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate.batch import Batch
from workbench.trajectories.dataset import AXES

BATCH_PATHS = 5000  # movers that are integrated together, on a random stream of their own


def plan_paths(
    model: LangevinModel,
    n: int,
    start: ArrayLike | None,
    labels: Labels,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for each path, shared evenly among the stimuli and levels that the labels allow.

    A path starts where a fitted trial like it did, unless `start` says where.
    """
    stimuli, levels = model.choices(labels)
    pairs = list(product(stimuli, levels))
    if model.by == "stimulus":
        pairs = [(stimulus, level) for stimulus, level in pairs if stimulus == level] or pairs
    paths = pd.DataFrame(pairs, columns=["stimulus", "level"]).iloc[np.arange(n) % len(pairs)]
    paths, axes = paths.reset_index(drop=True), list(AXES[: model.dims])
    points = np.zeros((n, model.dims))
    if start is not None:
        points[:] = np.nan
        with suppress(ValueError):
            points[:] = start
        if not np.isfinite(points).all():
            raise ValueError(f"start must be {model.dims} numbers, or a row for each path.")
    elif model.starts is not None:
        alike = model.starts.groupby(["stimulus", "level"]).indices
        known = model.starts[axes].to_numpy()
        for pair, rows in paths.groupby(["stimulus", "level"]).indices.items():
            points[rows] = known[rng.choice(alike.get(pair, len(known)), len(rows))]
    return paths.assign(**dict(zip(axes, points.T, strict=True)))


def people(
    model: LangevinModel, paths: pd.DataFrame, participants: int | None, rng: np.random.Generator
) -> tuple[Ints, Batch]:
    """Each path's person, and the movers as one batch. Without `participants` all are typical."""
    level = model.strengths.columns.get_indexer(paths.level)
    strengths, frictions = model.strengths.to_numpy().T[level], np.full(len(paths), model.friction)
    layouts, stimuli = model.layouts, model.layouts.codes(paths.stimulus)
    movers = Batch(model, layouts, stimuli, level, strengths, frictions, np.ones((len(paths), 2)))
    if participants is None:
        return level * 0, movers
    count, turn = whole("participants", participants), paths.groupby("level").cumcount().to_numpy()
    person, sd = level * count + turn % count, defaultdict(float, model.variation)
    draws = rng.standard_normal((person.max() + 1, strengths.shape[1] + 1))[person]
    strengths = strengths + [sd[name] for name in model.strengths.index] * draws[:, :-1]
    if model.friction > 0:  # lognormal, with the same mean and variance, so that it stays positive
        sigma = np.sqrt(np.log1p((sd["friction"] / model.friction) ** 2))
        frictions = frictions * np.exp(sigma * draws[:, -1] - sigma**2 / 2)
    own = rng.spawn(1)[0].standard_normal((person.max() + 1, 2))[person]
    scales = np.exp(own * [sd["mass"], sd["noise"]])
    return person, replace(movers, strengths=strengths, frictions=frictions, scales=scales)


def batches(movers: Batch) -> Iterator[tuple[Ints, Batch]]:
    """The paths in groups that are integrated together: all with a mass, or all without."""
    massive = np.broadcast_to(movers.masses > 0, len(movers.levels))
    for chosen in filter(len, (np.flatnonzero(massive), np.flatnonzero(~massive))):
        for rows in np.array_split(chosen, -(-len(chosen) // BATCH_PATHS)):
            yield rows, movers.take(rows)
