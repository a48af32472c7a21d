"""Which rows of a stroke table, or which samples of a dataset, belong to each run.

A *run* is an unbroken stretch of a trial, such as the ink between two lifts of the pen. Its key is
its trial's name and its own number.
"""

from itertools import pairwise

import numpy as np
import xarray as xr

from workbench._support.arrays import changes, offsets_at
from workbench.ktt._types import Array, ByRun, Rows, RunKey
from workbench.trajectories.dataset import sample_trials


def slices_at(offsets: Array) -> list[slice]:
    """A slice for each of the segments that lie end to end at these offsets."""
    return [slice(start, stop) for start, stop in pairwise(offsets.tolist())]


def run_slices(rows: Rows) -> dict[RunKey, slice]:
    """The rows of each run, in a table that keeps them together."""
    trial = np.asarray(rows["trial"])
    run = np.asarray(rows["run"])
    starts = changes(trial, run)
    keys = zip(trial[starts], run[starts].tolist(), strict=True)
    return dict(zip(keys, slices_at(offsets_at(starts)), strict=True))


def by_run(ds: xr.Dataset, samples: Array) -> ByRun:
    """For each run, the places in `samples` of its own. `samples` are indices into the dataset.

    The runs are in the order of their trials and numbers, even if a number recurs within a trial.
    """
    trial = sample_trials(ds)[samples]
    run = ds.run.values[samples]
    order = np.lexsort((run, trial))
    slices = run_slices({"trial": ds.trial.values[trial[order]], "run": run[order]})
    return {key: order[places] for key, places in slices.items()}
