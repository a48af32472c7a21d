"""Saying how much of a study a step of masking or cropping removed."""

import warnings

import xarray as xr

from workbench._support.wording import count
from workbench.trajectories.dataset import history
from workbench.trajectories.runs import located

MUCH = 0.05  # of the positions


def removed(before: xr.Dataset, after: xr.Dataset, intended: bool = False) -> xr.Dataset:
    """The dataset `after` a step, with what the step removed added to its line of the history.

    It warns of lost trials and, unless losing them is `intended`, of many lost positions.
    """
    had, has = (int(located(ds.position.values).sum()) for ds in (before, after))
    share = 1 - has / max(had, 1)
    trials = before.sizes["trial"] - after.sizes["trial"]
    words = f"removed {had - has:,} of {count(had, 'position')} ({share:.1%})"
    words += f" and {count(trials, 'whole trial')}" if trials else ""
    if trials or (share > MUCH and not intended):
        warnings.warn(f"{history(after)[-1]} {words}.", stacklevel=3)
    return after.assign_attrs(history=f"{after.history}  # {words}")
