"""Cross-validation's folds."""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Ints
from workbench.trajectories.dataset import label, texts


def held_out_folds(
    ds: xr.Dataset, hold_out: str, folds: int, seed: int | None, by: str | None = None
) -> tuple[Ints, Ints]:
    """Each trial's level of `hold_out`, and its fold. The levels of `by` are spread evenly."""
    unit, names = pd.factorize(texts(label(ds, hold_out)), sort=True)
    if len(names) < 2 or folds < 2:
        raise ValueError(
            f'Cross-validation needs two or more folds and levels of "{hold_out}". '
            'With one participant, try hold_out="trial".'
        )
    order = np.random.default_rng(seed).permutation(len(names))
    if by is not None:
        groups = pd.Series(texts(label(ds, by))).groupby(unit).min().to_numpy()
        order = order[np.argsort(groups[order], kind="stable")]
    return unit, (np.argsort(order) % min(folds, len(names)))[unit]
