"""A study in parts that workers load one at a time.

Analyses that can run in parallel, or on more than fits in memory, take a list of *loaders*:
functions without arguments, each of which returns a dataset of whole trials.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from workbench._support.arrays import changes
from workbench.trajectories.dataset import validate
from workbench.trajectories.selection import take

Loader = Callable[[], xr.Dataset]


@dataclass(frozen=True)
class Parts:
    """A study that is not in memory: each loader gives a dataset of whole trials."""

    loaders: tuple[Loader, ...]


def loaders(study: xr.Dataset | Parts, samples: int) -> list[Loader]:
    """A study's parts. A dataset is cut between trials, about every `samples` samples.

    The cuts do not depend on the number of workers, so neither do results.
    """
    if isinstance(study, Parts):
        return list(study.loaders)
    offsets = validate(study)
    cuts = np.flatnonzero(changes(offsets[:-1] // samples))[1:]
    if not len(cuts):
        return [partial(_itself, study)]
    groups = np.split(np.arange(len(offsets) - 1), cuts)
    return [partial(_itself, take(study, trials)) for trials in groups]


def _itself(ds: xr.Dataset) -> xr.Dataset:
    """The loader of a dataset in memory. Unlike a lambda, it can be sent to another process."""
    return ds
