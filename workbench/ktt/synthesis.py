"""New movements from old ones, by perturbing their strokes.

A *variant* of a trial is drawn from its strokes after each has been changed at random. The whole is
then stretched in time, placed, sheared and scaled. The SDs of all those changes are a table, `sds`,
with a row for each trial and a column for each name in `OF_STROKES` and `OF_TRIALS`. Unless the
user gives them, they are learned from *repetitions*: trials in which one person wrote the same
thing.

A dataset keeps all its trials' samples end to end, and `sample_trials` gives each sample's trial.
`sample_arrays` are its variables that have a row for each sample, and `with_samples` replaces them.

A `Decomposition` has the stroke `table`, the recordings as `data`, a row of `quality` for each
trial, its `profile` and `curve`, and `hover`: whether samples with the pen up were decomposed too.
A profile's `timing` gives its bells' centres and widths, and `retimed` their columns for new ones.
`distance` is the chamfer distance between two paths, each centred and scaled to an RMS radius of 1.

`changes` flags the first element, and each that differs from the one before. For the flags
1 0 1 0 0, `offsets_at` gives [0, 2, 5], and `owners` of those gives [0, 0, 1, 1, 1].
`ranges([4, 10], [2, 3])` is [4, 5, 10, 11, 12].
"""

from collections.abc import Sequence
from itertools import pairwise, starmap
from numbers import Real
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import one_of, whole
from workbench._support.arrays import changes, offsets_at, owners, ranges
from workbench.ktt._types import Array, Columns
from workbench.ktt.features import checked
from workbench.ktt.geometry import lengths
from workbench.ktt.recording.sampling import even_trials
from workbench.ktt.repetitions import distance, repetition_groups, variability
from workbench.ktt.result import Decomposition
from workbench.ktt.table.columns import as_columns, by_profile
from workbench.ktt.table.rebuild import rebuild_positions
from workbench.trajectories.dataset import (
    channel_names,
    free_name,
    record,
    sample_arrays,
    sample_trials,
    with_samples,
)
from workbench.trajectories.gaps import run_starts
from workbench.trajectories.runs import located
from workbench.trajectories.selection import take

MAX_SAMPLES = 50_000_000
NEW_LABELS = ("source_trial", "variant", "origin")
# The default SDs, which are conventions. Those of length, width, duration and size are of the
# logarithm; angle is in radians, timing in bell widths, slant is a shear, and placement is in trial
# sizes.
OF_STROKES = {"length": 0.05, "angle": 0.05, "timing": 0.1, "width": 0.05}
OF_TRIALS = {"duration": 0.0, "size": 0.0, "slant": 0.0, "placement": 0.0}
PLACEMENT = 0.03
"""The SD of where a run starts, in trial sizes, that goes with the SDs `OF_STROKES`."""
PILOTS = 4
"""So many variants are tried out in a round, to see how far apart the strokes' SDs put them."""
PILOT_ROUNDS = 2
PILOT_LIMITS = (0.5, 2)
"""One round scales the SDs by no less and no more than this, since so few pilots are noisy."""
DISTANCE_FACTOR = 1.15
"""Pilots are put this many times as far apart as repetitions are, by the `distance` of shapes.

Repetitions also differ in order and pace, which that distance leaves out. For the genuine
signatures of SVC2004's ten odd-numbered writers, the variants' distance by dynamic time warping is
then 1.00 times the repetitions', against 0.91 times without this factor and the next.
"""
SIZE_FACTOR = 0.9
"""The SD of a variant's overall size, as a share of the SD of the repetitions' log lengths.

It is under 1 because the changes to the strokes vary the length too. On the same signatures the
variants' SD is then 0.96 times the repetitions', against 1.03 times without the two factors.
"""


class Original(NamedTuple):
    """What a variant is a variant of: some samples, and where the unchanged strokes put them."""

    ds: xr.Dataset
    path: Array  # (sample, axis); NaN where a sample is lost or left out
    centre: Array  # for each sample, the mean of its trial's path
    size: Array  # for each trial, the RMS distance of its path from that centre


class Variant(NamedTuple):
    """One variant of every trial."""

    samples: Columns  # as `sample_arrays` gives them
    counts: Array  # how many samples each trial has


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
    original = _original(strokes, ds)
    if not spreads:
        sds = _learned(strokes, original, sds, by)
    rng = np.random.default_rng(seed)
    variants = _labelled(ds, [_variant(strokes, original, sds, rng) for _ in range(n)])
    variants = variants.assign_attrs(source="simulated")
    return record(variants, "synthesize", n=n, by=by, **spreads, seed=seed)


def _learned(
    strokes: Decomposition, original: Original, sds: pd.DataFrame, by: str | Sequence[str] | None
) -> pd.DataFrame:
    """The SDs with which variants differ as the repetitions do.

    Those of duration, size and slant are measured. Those of the strokes and the placement cannot
    be, so they are scaled together: in each round, by the distance between a group's repetitions
    over that between its pilot variants.
    """
    ds = original.ds
    groups = repetition_groups(ds, by)
    rng = np.random.default_rng(0)
    # For each trial, the spreads in its group: the columns duration, size, slant and distance.
    real = variability(even_trials(ds, strokes.hover), groups)
    sds = sds.assign(placement=PLACEMENT, slant=real.slant)
    for _ in range(PILOT_ROUNDS):
        pilots = [_variant(strokes, original, sds, rng).samples["position"] for _ in range(PILOTS)]
        of_trials = np.split(np.array(pilots), ds.first_sample.values[1:], axis=1)
        apart = pd.Series(map(_mean_distance, of_trials)).groupby(groups).transform("mean")
        factor = (DISTANCE_FACTOR * real.distance / apart).clip(*PILOT_LIMITS).fillna(1)
        for name in (*OF_STROKES, "placement"):
            sds[name] *= factor
    return sds.assign(duration=real.duration, size=SIZE_FACTOR * real["size"])


def _mean_distance(pilots: Array) -> float:
    """The mean distance from each of a trial's pilots, (pilot, sample, axis), to the next."""
    paths = pilots[:, located(pilots[0])]
    return fmean(starmap(distance, pairwise(paths))) if paths.size else np.nan


def _original(strokes: Decomposition, ds: xr.Dataset) -> Original:
    """The unchanged strokes, drawn at a dataset's samples."""
    path = _drawn(as_columns(strokes.table), strokes, ds)
    by_trial = pd.DataFrame(path).groupby(sample_trials(ds))
    centre = by_trial.transform("mean").to_numpy()
    return Original(ds, path, centre, lengths(by_trial.std(ddof=0).to_numpy()))


def _drawn(rows: Columns, strokes: Decomposition, ds: xr.Dataset) -> Array:
    """The path of these rows at a dataset's samples, with the decomposition's primitive."""
    return rebuild_positions(ds, rows, strokes.hover, strokes.profile, strokes.curve)


def _variant(
    strokes: Decomposition, original: Original, sds: pd.DataFrame, rng: np.random.Generator
) -> Variant:
    """One variant of every trial.

    The perturbed strokes are drawn on the original clock. Then each run is placed, and the trial is
    sheared, scaled about its centre and stretched in time.
    """
    log_duration, log_size, slant = rng.normal(0, sds[["duration", "size", "slant"]]).T
    stretch = np.exp(log_duration)
    if log_duration.any():
        original = _original(strokes, _resampled(original.ds, stretch))
    ds = original.ds
    trial = sample_trials(ds)
    path = _drawn(_perturbed(strokes, sds, rng), strokes, ds)

    # Each run starts where the original does, but for its placement.
    placement = sds.placement.to_numpy() * original.size
    used = np.flatnonzero(located(original.path))  # the samples whose position is not NaN
    runs = offsets_at(changes(trial[used], ds.run.values[used]))  # where each begins in `used`
    first = used[runs[:-1]]
    starts = rng.normal(original.path[first], placement[trial[first], None])
    path[used] += (starts - path[first])[owners(runs)]  # each sample gets its run's shift

    path -= original.centre
    path[:, 0] += slant[trial] * path[:, 1]
    position = original.centre + path * np.exp(log_size)[trial, None]
    changed = {"position": position, "time": ds.time.values * stretch[trial]}
    return Variant(sample_arrays(ds) | changed, ds.n_samples.values)


def _resampled(ds: xr.Dataset, factors: Array) -> xr.Dataset:
    """The dataset with each run's number of steps multiplied by its trial's factor.

    The new samples lie on the original clock. When the caller multiplies their times by the same
    factor, the trial has its original rate again. With a factor of 2, the times 0, 10, 20 become
    0, 5, 10, 15, 20 here, and then 0, 10, 20, 30, 40. Other variables are the nearest old sample's.
    """
    trial = sample_trials(ds)
    runs = offsets_at(run_starts(ds))
    first = runs[:-1]
    factor = factors[trial[first]]
    # Rounded down to whole steps, but not because of a rounding error.
    counts = ((np.diff(runs) - 1) * factor + 1e-9).astype(int) + 1
    # A run's new sample k lies at the fractional index first + k / factor among the old ones.
    at = first.repeat(counts) + ranges(np.zeros_like(counts), counts) / factor.repeat(counts)
    nearest = np.rint(at).astype(int)
    samples = {name: values[nearest] for name, values in sample_arrays(ds).items()}
    samples["time"] = np.interp(at, np.arange(len(trial)), ds.time.values)
    return with_samples(ds, samples, np.bincount(trial[nearest], minlength=len(factors)))


def _perturbed(strokes: Decomposition, sds: pd.DataFrame, rng: np.random.Generator) -> Columns:
    """The table's rows with each stroke's length, angles and bell drawn around what they were."""
    out = {str(name): np.array(values) for name, values in strokes.table.items()}
    columns = ["length", "angle", "angle", "timing", "width"]  # an angle is drawn for each end
    spreads = sds.set_axis(strokes.quality.index).loc[strokes.table.trial, columns]
    log_length, start_angle, end_angle, shift, log_width = rng.normal(0, spreads.T)
    out["D"] *= np.exp(log_length)
    out["theta_s"] += start_angle
    # A line cannot turn, so both of its angles change alike.
    out["theta_e"] += end_angle if strokes.curve.turns else start_angle
    for profile, which, bells in by_profile(out, strokes.profile):
        centre, width, _ = profile.timing(bells)
        new_centre = centre + shift[which] * width
        new_width = width * np.exp(log_width[which])
        for name, values in profile.retimed(bells, new_centre, new_width).items():
            out[name][which] = values
    return out


def _labelled(ds: xr.Dataset, variants: list[Variant]) -> xr.Dataset:
    """One dataset of all the variants, each with its trial's labels and the `NEW_LABELS`.

    Variant 2 of the trial "w01-1" is named "w01-1~2". If the dataset already has a label of a new
    name, such as "variant", that one is kept as "variant_".
    """
    ds = ds.rename({name: free_name(name, ds) for name in NEW_LABELS if _in_the_way(name, ds)})
    samples = {
        name: np.concatenate([each.samples[name] for each in variants])
        for name in variants[0].samples
    }
    counts = np.concatenate([each.counts for each in variants])
    variant, trial = np.divmod(np.arange(len(counts)), ds.sizes["trial"])
    variant += 1
    out = with_samples(take(ds, trial), samples, counts)
    source = out.trial.values
    return out.assign_coords(trial=source + "~" + variant.astype(str)).assign(
        source_trial=("trial", source),
        variant=("trial", variant),
        origin=("trial", np.full(len(source), "simulated", object)),
    )


def _in_the_way(name: str, ds: xr.Dataset) -> bool:
    """Whether a new label of this name would overwrite something that must be kept.

    A label that is "simulated" throughout, as `origin` is in earlier variants, need not be.
    """
    return name in ds and not all(value == "simulated" for value in ds[name].values)


def _check(n: int, spreads: dict[str, float], samples: int) -> None:
    """Refuse too many samples, an unknown SD, or one outside 0 to 1."""
    total = n * samples
    if total > MAX_SAMPLES:
        raise ValueError(
            f"{n:,} variants would have {total:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Make them in batches, each with its own seed."
        )
    for name, spread in spreads.items():
        one_of("An SD", name, OF_STROKES | OF_TRIALS)
        if not isinstance(spread, Real) or not 0 <= spread <= 1:
            raise ValueError(f"{name} is an SD from 0 to 1, such as 0.05, not {spread!r}.")
