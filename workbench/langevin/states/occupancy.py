"""Where the time goes: each sample's state, stays in a state, and each participant's shares."""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Ints, changes, offsets_at
from workbench.trajectories.dataset import label, sample_trials, texts
from workbench.trajectories.runs import located


def nearest_steps(ds: xr.Dataset, source: Ints, dt: float) -> Ints:
    """For each sample, the fitted step that covers it or is nearest; -1 if its trial has none."""
    trial = sample_trials(ds)
    clock = ds.time.values + trial * 3 * (ds.time.values.max() + dt)  # trials lie far apart
    begins, following = clock[source[:-1]], clock[source[1:]]
    ends = np.minimum(np.maximum((begins + following) / 2, begins + dt / 0.9), following)
    nearest = np.searchsorted(ends, clock, "right")
    return np.where(located(ds.position.values) & (trial[source][nearest] == trial), nearest, -1)


def stays(ds: xr.Dataset, source: Ints, path: np.ndarray, dt: float) -> pd.DataFrame:
    """The stays in a state. A gap in the recording neither ends a stay nor adds to it."""
    trial = np.searchsorted(ds.first_sample.values, source, "right") - 1
    bounds = offsets_at(changes(trial, path))
    first = bounds[:-1]
    columns = {"trial": ds.trial.values[trial[first]], "state": path[first].astype(np.int64)}
    times = {"start": ds.time.values[source[first]], "duration": np.diff(bounds) * dt}
    return pd.DataFrame(columns | times)


def by_participant(
    ds: xr.Dataset, stays: pd.DataFrame, states: int, by: str | None
) -> pd.DataFrame:
    """The share of time and the mean stay in each state; the mean is NaN for one never entered."""
    trial = pd.Index(ds.trial.values).get_indexer(stays.trial)
    several = "participant" in ds and len(set(texts(ds.participant.values)[trial])) > 1
    names = dict.fromkeys(["participant" if several else "trial", *([by] if by else [])])
    keys = [pd.Series(label(ds, name)[trial], name=name) for name in names]
    grouped = stays.duration.groupby([*keys, stays.state.rename(None)])
    total, dwell = (
        table.unstack().reindex(columns=range(states)) for table in (grouped.sum(), grouped.mean())
    )
    share = total.fillna(0.0).div(total.sum(axis=1), axis=0)
    return pd.concat([share.add_prefix("share_"), dwell.add_prefix("dwell_")], axis=1)
