"""Who is simulated: each path's stimulus, level, starting point and person."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, whole
from workbench._support.arrays import Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.terms import FeatureTerm
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import Feature

BATCH_PATHS = 5000  # movers that are integrated together, on a random stream of their own
NOWHERE = 1e30  # where a feature is for the movers whose stimulus lacks it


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
        try:
            points[:] = start
        except ValueError:
            raise ValueError(
                f"start must be {model.dims} numbers, or a row for each path."
            ) from None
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
    if participants is None:
        return level * 0, Batch(model, [], level, strengths, frictions)
    participants = whole("participants", participants)
    turn = paths.groupby("level").cumcount().to_numpy()
    person = level * participants + turn % participants
    draws = rng.standard_normal((person.max() + 1, strengths.shape[1] + 1))[person]
    sds = np.array([model.variation.get(name, 0.0) for name in model.strengths.index])
    spread = model.variation.get("friction", 0.0)
    if model.friction > 0:  # lognormal, with the same mean and variance, so that it stays positive
        sigma = np.sqrt(np.log1p((spread / model.friction) ** 2))
        frictions = frictions * np.exp(sigma * draws[:, -1] - sigma**2 / 2)
    return person, Batch(model, [], level, strengths + sds * draws[:, :-1], frictions)


def batches(movers: Batch, stimuli: np.ndarray) -> Iterator[tuple[Ints, Batch]]:
    """The paths in groups that can be integrated together."""
    model, (codes, names) = movers.model, pd.factorize(stimuli)
    scenes = [model.layouts.get(name, model.layouts[""]) for name in names]
    together = len(scenes) == 1 or _can_merge(model, scenes)
    groups = 2 * codes * (not together) + (movers.masses > 0)
    for chosen in pd.Series(groups).groupby(groups).indices.values():
        for rows in np.array_split(chosen, -(-len(chosen) // BATCH_PATHS)):
            alone = np.all(codes[rows] == codes[rows[0]])
            features = scenes[codes[rows[0]]] if alone else _merged(model, scenes, codes[rows])
            own = movers.levels[rows], movers.strengths[rows], movers.frictions[rows]
            yield rows, Batch(model, features, *own)


def _own(model: LangevinModel, scene: list[Feature]) -> list[Feature]:
    """A stimulus's features, without those that all stimuli share."""
    return scene[: len(scene) - len(model.layouts[""])]


def _can_merge(model: LangevinModel, scenes: list[list[Feature]]) -> bool:
    """Whether the stimuli differ only in fixed points, none of which is felt from afar."""
    own = [feature for scene in scenes for feature in _own(model, scene)]
    far = {t.kind for t in model.terms if isinstance(t, FeatureTerm) and np.isinf(t.reach)}
    return all(f.shape is None and f.times is None and f.kind not in far for f in own)


def _merged(model: LangevinModel, scenes: list[list[Feature]], codes: Ints) -> list[Feature]:
    """Features that stand, for each mover, where those of its own stimulus do."""
    slots: dict[tuple[str, int], Floats] = {}
    for k, scene in enumerate(scenes):
        seen: dict[str, int] = {}
        for feature in _own(model, scene):
            seen[feature.kind] = seen.get(feature.kind, 0) + 1
            blank = np.full((len(scenes), model.dims), NOWHERE)
            slots.setdefault((feature.kind, seen[feature.kind]), blank)[k] = feature.track[0]
    own = [
        Feature(kind, np.asfortranarray(places[codes])[None]) for (kind, _), places in slots.items()
    ]
    return own + model.layouts[""]
