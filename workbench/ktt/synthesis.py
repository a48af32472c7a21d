"""New movements from old ones, by perturbing their strokes."""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import one_of, whole
from workbench._support.arrays import changes, offsets_at, offsets_of, owners, ranges
from workbench.ktt._types import Array, Columns
from workbench.ktt.features import checked
from workbench.ktt.geometry import lengths
from workbench.ktt.recording.sampling import even_trials
from workbench.ktt.repetitions import distance, repetition_groups, variability
from workbench.ktt.result import Decomposition
from workbench.ktt.table.columns import as_columns, by_profile, pick
from workbench.ktt.table.rebuild import rebuild_dataset
from workbench.trajectories.dataset import (
    channel_names,
    free_name,
    record,
    sample_arrays,
    sample_trials,
    with_samples,
)
from workbench.trajectories.gaps import run_starts, with_position
from workbench.trajectories.runs import located
from workbench.trajectories.selection import take

MAX_SAMPLES = 50_000_000
NEW_LABELS = ("source_trial", "variant", "origin")
# The default SDs. Those of length, width, duration and size are of the logarithm; angle is in
# radians, timing in bell widths, slant is a shear, and placement is in trial sizes.
OF_STROKES = {"length": 0.05, "angle": 0.05, "timing": 0.1, "width": 0.05}
OF_TRIALS = {"duration": 0.0, "size": 0.0, "slant": 0.0, "placement": 0.0}
PLACEMENT = 0.03
"""The SD of where a run starts, in trial sizes, that goes with the SDs `OF_STROKES`."""
PILOTS = 4
"""So many variants are tried out, twice over, to see how far apart the strokes' SDs put them."""
ALIGNED = 1.15
"""Real repetitions also differ in order and pace, which a distance between shapes leaves out."""


def synthesize(
    strokes: Decomposition,
    n: int = 10,
    *,
    by: str | Sequence[str] | None = None,
    seed: int | None = 0,
    **spreads: float,
) -> xr.Dataset:
    """Simulate variants of each trial that differ as its writer's repetitions do.

    Args:
        strokes: the result of `wb.decompose`.
        n: the number of variants of each trial.
        by: the labels that repetitions share; by default the participant, and each label that
            does not merely number their trials. A lone trial varies as signatures do.
        seed: the same seed gives the same variants, and a larger `n` only adds to them.
        **spreads: SDs of your own, and then nothing is learned: `length`, `angle`, `timing` and
            `width` for each stroke; `duration`, `size`, `slant` and `placement` for each trial.

    Returns:
        A dataset at the trials' own rates, with their pressure and labels, and also the labels
        `source_trial`, `variant` and `origin`, which is "simulated".

    Example:
        >>> variants = wb.synthesize(wb.decompose(ink), n=5, seed=1)
    """
    strokes = checked(strokes)
    n = whole("n, the number of variants of each trial,", n)
    _check(n, spreads, strokes.data.sizes["sample"])
    ds = strokes.data
    ds = ds.drop_vars([name for name in channel_names(ds) if name not in ("contact", "pressure")])
    sds = pd.DataFrame(OF_STROKES | OF_TRIALS | spreads, index=range(ds.sizes["trial"]))
    if not spreads:
        sds = _learned(strokes, ds, sds, by)
    rng = np.random.default_rng(seed)
    variants = _labelled(ds, [_variant(strokes, ds, sds, rng) for _ in range(n)])
    variants = variants.assign_attrs(source="simulated")
    return record(variants, "synthesize", n=n, by=by, **spreads, seed=seed)


def _learned(
    strokes: Decomposition, ds: xr.Dataset, sds: pd.DataFrame, by: str | Sequence[str] | None
) -> pd.DataFrame:
    """The repetitions' SDs, and the strokes' scaled until variants lie as far apart as they do.

    `sds` has a row for each trial. In each of two rounds, pilot variants are drawn, and the SDs of
    the strokes and the placement are multiplied by the wanted distance over the pilots' mean one in
    that group of repetitions, but by no less than 0.5 and no more than 2.
    """
    groups = repetition_groups(ds, by)
    rng = np.random.default_rng(0)
    real = variability(even_trials(ds, strokes.hover), groups)
    sds = sds.assign(placement=PLACEMENT, slant=real.slant)
    for _ in range(2):
        pilots = np.array([_variant(strokes, ds, sds, rng).position for _ in range(PILOTS)])
        pilot_distance = np.full(len(sds), np.nan)
        for trial, paths in enumerate(np.split(pilots, ds.first_sample.values[1:], axis=1)):
            if (used := located(paths[0])).any():
                pilot_distance[trial] = np.mean(
                    [distance(a, b) for a, b in pairwise(paths[:, used])]
                )
        factor = (
            ALIGNED * real.distance / pd.Series(pilot_distance).groupby(groups).transform("mean")
        )
        for name in (*OF_STROKES, "placement"):
            sds[name] *= factor.clip(0.5, 2).fillna(1)
    return sds.assign(duration=real.duration, size=0.9 * real["size"])  # strokes add the rest


def _variant(
    strokes: Decomposition, ds: xr.Dataset, sds: pd.DataFrame, rng: np.random.Generator
) -> xr.Dataset:
    """One variant of every trial.

    The perturbed strokes are drawn on the original clock. Then each run is placed, and the trial is
    sheared, scaled about its centre and stretched in time.
    """
    of_trials = sds[["duration", "size", "slant"]].to_numpy()
    log_duration, log_size, slant = (of_trials * rng.normal(size=of_trials.shape)).T
    ds = _resampled(ds, np.exp(log_duration))
    trial = sample_trials(ds)
    rows = as_columns(strokes.table)
    of_strokes = sds.set_axis(strokes.quality.index).loc[rows["trial"]]
    original, path = (
        rebuild_dataset(ds, table, strokes.hover, strokes.profile, strokes.curve).position.values
        for table in (rows, _perturbed(rows, strokes, of_strokes, rng))
    )

    # Each run starts where the original does, but for its placement.
    by_trial = pd.DataFrame(original).groupby(trial)
    placement = sds.placement.to_numpy() * lengths(by_trial.std(ddof=0).to_numpy())
    used = np.flatnonzero(located(original))
    runs = offsets_at(changes(trial[used], ds.run.values[used]))
    first = used[runs[:-1]]
    starts = rng.normal(original[first], placement[trial[first], None])
    path[used] += (starts - path[first])[owners(runs)]

    centre = by_trial.transform("mean").to_numpy()
    path -= centre
    path[:, 0] += slant[trial] * path[:, 1]
    ds = with_position(ds, centre + path * np.exp(log_size)[trial, None])
    return ds.assign(time=ds.time * np.exp(log_duration)[trial])


def _resampled(ds: xr.Dataset, factors: Array) -> xr.Dataset:
    """Each run with so many times its samples, so that a stretched clock keeps its rate."""
    trial = sample_trials(ds)
    runs = offsets_at(run_starts(ds))
    factor = factors[trial[runs[:-1]]]
    counts = ((np.diff(runs) - 1) * factor + 1e-9).astype(int) + 1
    run = owners(offsets_of(counts))
    at = runs[run] + ranges(np.zeros_like(counts), counts) / factor[run]  # between the old samples
    nearest = np.rint(at).astype(int)
    samples = {name: values[nearest] for name, values in sample_arrays(ds).items()}
    samples["time"] = np.interp(at, np.arange(len(trial)), ds.time.values)
    return with_samples(ds, samples, np.bincount(trial[nearest], minlength=len(factors)))


def _perturbed(
    rows: Columns, strokes: Decomposition, sds: pd.DataFrame, rng: np.random.Generator
) -> Columns:
    """The rows with each stroke's length, angles and bell drawn around what they were."""
    spreads = sds[["length", "angle", "angle", "timing", "width"]].to_numpy().T
    log_length, start_angle, end_angle, shift, log_width = spreads * rng.normal(size=spreads.shape)
    out = {name: values.copy() for name, values in rows.items()}
    out["D"] *= np.exp(log_length)
    out["theta_s"] += start_angle
    out["theta_e"] += end_angle if strokes.curve.turns else start_angle
    for profile, which in by_profile(rows, strokes.profile):
        bells = pick(rows, which)
        centre, width, _ = profile.timing(bells)
        bells = profile.retimed(
            bells, centre + shift[which] * width, width * np.exp(log_width[which])
        )
        for name, values in bells.items():
            out[name][which] = values
    return out


def _labelled(ds: xr.Dataset, variants: list[xr.Dataset]) -> xr.Dataset:
    """The trials once for each variant. A label that has one of the new names gains a "_"."""
    ds = ds.rename({name: free_name(name, ds) for name in NEW_LABELS if _in_the_way(name, ds)})
    samples = {
        name: np.concatenate([each[name] for each in variants]) for name in sample_arrays(ds)
    }
    counts = np.concatenate([each.n_samples for each in variants])
    variant, trial = np.divmod(np.arange(len(counts)), ds.sizes["trial"])
    variant += 1
    out = with_samples(take(ds, trial), samples, counts)
    source = out.trial.values
    names = pd.Series(source) + "~" + variant.astype(str)
    return out.assign_coords(trial=names.to_numpy(object)).assign(
        source_trial=("trial", source),
        variant=("trial", variant),
        origin=("trial", np.full(len(source), "simulated", object)),
    )


def _in_the_way(name: str, ds: xr.Dataset) -> bool:
    """Whether the dataset has something of this name, with a value other than "simulated"."""
    return name in ds and not all(value == "simulated" for value in ds[name].values)


def _check(n: int, spreads: dict[str, float], samples: int) -> None:
    """Refuse too many samples, an unknown SD, or one outside 0 to 1."""
    if n * samples > MAX_SAMPLES:
        raise ValueError(
            f"{n:,} variants would have {n * samples:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Make them in batches, each with its own seed."
        )
    for name, spread in spreads.items():
        one_of("An SD", name, OF_STROKES | OF_TRIALS)
        if not isinstance(spread, Real) or not 0 <= spread <= 1:
            raise ValueError(f"{name} is an SD from 0 to 1, such as 0.05, not {spread!r}.")
