"""Cross-validation's folds and scores, for Langevin fits and for hidden states.

A *unit* is a level of the label that is held out, such as one participant. All its trials are in
the same fold.
"""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.trajectories.dataset import label, texts


def held_out_folds(
    ds: xr.Dataset, hold_out: str, folds: int, seed: int | None, by: str | None = None
) -> tuple[Ints, Ints]:
    """Each trial's unit, and its fold.

    The units are shuffled, sorted by their level of `by`, and dealt to the folds in turn. So each
    fold gets about an equal share of every level. A unit in several levels is sorted by the first
    of them in alphabetical order.
    """
    unit, names = pd.factorize(texts(label(ds, hold_out)), sort=True)
    if len(names) < 2 or folds < 2:
        raise Refusal(
            f'Cross-validation needs two or more folds and levels of "{hold_out}".',
            'With one participant, try hold_out="trial".',
        )
    order = np.random.default_rng(seed).permutation(len(names))
    if by is not None:
        groups = pd.Series(texts(label(ds, by))).groupby(unit).min().to_numpy()
        order = order[np.argsort(groups[order], kind="stable")]
    place_in_order = np.argsort(order)
    unit_fold = place_in_order % min(folds, len(names))
    return unit, unit_fold[unit]


def per_step(scores: Floats, steps: Floats | Ints, unit: Ints) -> tuple[Floats, Floats]:
    """Each model's score per step, and its standard error between the held-out units.

    `scores` is (model, trial), such as differences in log-likelihood. `steps` and `unit` have each
    trial's number of steps and its level of the label that was held out.
    """
    counts = np.bincount(unit, steps)
    totals = np.array([np.bincount(unit, score)[counts > 0] for score in scores])
    counts = counts[counts > 0]
    mean = totals.sum(axis=1) / counts.sum()
    # The usual standard error of a ratio of sums, from each unit's departure from that ratio.
    scatter = (totals - np.outer(mean, counts)).std(axis=1, ddof=1)
    return mean, scatter * np.sqrt(len(counts)) / counts.sum()
