"""A seeded share of a large study, for users and for the analyses that need only a sample."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import whole
from workbench._support.arrays import Ints
from workbench.trajectories.cropping import cut
from workbench.trajectories.dataset import label, record, text, texts, validate

FEWEST_TRIALS = 12  # long trials are cut short so that this many fit


def subsample(
    ds: xr.Dataset,
    samples: int | None = None,
    *,
    trials: int | None = None,
    by: str | None = None,
    keep: Collection[str] = (),
    seed: int | None = 0,
) -> xr.Dataset:
    """A random share of a large study, for an analysis that would take too long on all of it.

    Participants and the levels of `by` take turns, so that as many as possible stay. A trial
    that would take over a twelfth of the samples is cut to its start.

    Args:
        ds: the study.
        samples: the most samples to keep; None for no limit.
        trials: the most trials to keep; None for no limit.
        by: a label whose levels should all stay.
        keep: the names of trials that stay, whole, whatever the limits.
        seed: of the draw.

    Returns:
        The chosen trials in their order, or `ds` itself if it is within the limits.

    Example:
        >>> few = wb.subsample(study, 10_000, by="group")
    """
    offsets = validate(ds)
    counts = np.diff(offsets)
    most_samples = counts.sum() if samples is None else whole("samples", samples)
    most_trials = len(counts) if trials is None else whole("trials", trials)
    order = _in_turns(ds, by, seed)
    if counts.sum() <= most_samples and len(counts) <= most_trials:
        return ds
    kept = np.isin(ds.trial.values, [text(name) for name in np.atleast_1d(np.array(keep, object))])
    # The trials to keep come first. The others follow in turn, for as long as the limits allow.
    order = order[np.argsort(~kept[order], kind="stable")][: max(most_trials, kept.sum())]
    sizes = counts
    if counts[order].sum() > most_samples:
        longest = max(most_samples // min(len(order), FEWEST_TRIALS), 1)
        sizes = np.where(kept, counts, np.minimum(counts, longest))
    chosen = np.sort(order[(np.cumsum(sizes[order]) <= most_samples) | kept[order]])
    result = cut(ds, offsets[chosen], sizes[chosen])
    return record(result, "subsample", samples=samples, trials=trials, by=by, seed=seed)


def _in_turns(ds: xr.Dataset, by: str | None, seed: int | None) -> Ints:
    """The trials in random order, but taking turns.

    Every participant's first trial comes before anyone's second, and so it is with the levels of
    `by`, which have the last word.
    """
    order = np.random.default_rng(seed).permutation(ds.sizes["trial"])
    for names in (["participant", by] if "participant" in ds else [], [by]):
        if keys := [texts(label(ds, name))[order] for name in names if name]:
            turn = pd.Series(order).groupby(keys).cumcount().to_numpy()
            order = order[np.argsort(turn, kind="stable")]
    return order
