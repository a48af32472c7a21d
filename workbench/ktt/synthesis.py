"""New movements from old ones, by perturbing their strokes."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import changes, offsets_at, owners
from workbench.ktt._types import Array, Columns
from workbench.ktt.features import current
from workbench.ktt.primitives import Profile
from workbench.ktt.result import Decomposition
from workbench.ktt.table.columns import as_columns, by_profile, pick
from workbench.ktt.table.rebuild import rebuild_dataset
from workbench.trajectories.dataset import channel_names, record, sample_trials
from workbench.trajectories.runs import located
from workbench.trajectories.selection import take

MAX_SAMPLES = 50_000_000
NEW_LABELS = ("source_trial", "variant", "origin")


def synthesize(
    strokes: Decomposition,
    n: int = 10,
    *,
    length: float = 0.05,
    angle: float = 0.05,
    timing: float = 0.1,
    width: float = 0.05,
    seed: int | None = 0,
) -> xr.Dataset:
    """`n` simulated variants of each trial, sampled at the trial's own times.

    Each stroke is perturbed by independent normal draws with the SDs below, and each run starts
    where its reconstruction does. A variant has its trial's labels, and also `source_trial`,
    `variant` and `origin`, which is "simulated"; a label that had one of these names gains a "_".

    Args:
        strokes: The result of `wb.decompose`.
        n: The number of variants of each trial.
        length: The SD of the logarithm of a stroke's length D.
        angle: The SD of its start angle and of its end angle, in radians.
        timing: The SD of its bell's centre, as a share of the bell's width.
        width: The SD of the logarithm of its bell's width.
        seed: The same seed gives the same variants, and a larger `n` only adds to them.
    """
    ds = current(strokes).data
    spreads = {"length": length, "angle": angle, "timing": timing, "width": width}
    _check(n, spreads, ds.sizes["sample"])
    rows, rng = as_columns(strokes.table), np.random.default_rng(seed)
    rebuilt = strokes.reconstruct().position.values
    used = np.flatnonzero(located(rebuilt))
    runs = offsets_at(changes(sample_trials(ds)[used], ds.run.values[used]))
    first = used[runs[owners(runs)]]
    paths = np.empty((n, *rebuilt.shape))
    for path in paths:
        varied = _perturbed(rows, strokes.profile, rng, **spreads)
        variant = rebuild_dataset(ds, varied, strokes.hover, strokes.profile, strokes.curve)
        path[:] = variant.position.values
        path[used] += rebuilt[first] - path[first]
    variants = _variants(ds, paths).assign_attrs(source="simulated")
    return record(variants, "synthesize", n=n, **spreads, seed=seed)


def _perturbed(
    rows: Columns,
    own: Profile,
    rng: np.random.Generator,
    length: float,
    angle: float,
    timing: float,
    width: float,
) -> Columns:
    spreads = np.array([length, angle, angle, timing, width])[:, None]
    longer, start, end, later, wider = spreads * rng.standard_normal((5, len(rows["D"])))
    out = {name: values.copy() for name, values in rows.items()}
    out["D"] *= np.exp(longer)
    out["theta_s"] += start
    out["theta_e"] += end
    for profile, which in by_profile(rows, own):
        bells, stretch = pick(rows, which), np.exp(wider[which])
        centre, breadth, _ = profile.timing(bells)
        *shapes, loc, scale = profile.law(bells)
        loc = centre + later[which] * breadth + (loc - centre) * stretch
        for name, values in profile.columns((*shapes, loc, scale * stretch)).items():
            out[name][which] = values
    return out


def _variants(ds: xr.Dataset, paths: Array) -> xr.Dataset:
    """The trials once for each path. Of the channels, only the pen's contact still holds."""
    trials = ds.sizes["trial"]
    ds = ds.drop_vars([name for name in channel_names(ds) if name != "contact"])
    ds = ds.rename({name: _free(name, ds) for name in NEW_LABELS if _in_the_way(name, ds)})
    out = take(ds, np.tile(np.arange(trials), len(paths)))
    source, variant = out.trial.values, np.repeat(np.arange(1, len(paths) + 1), trials)
    names = pd.Series(source) + "~" + variant.astype(str)
    return out.assign_coords(trial=names.to_numpy(object)).assign(
        position=out.position.copy(data=paths.reshape(-1, paths.shape[-1])),
        source_trial=("trial", source),
        variant=("trial", variant),
        origin=("trial", np.full(len(source), "simulated", object)),
    )


def _in_the_way(name: str, ds: xr.Dataset) -> bool:
    return name in ds and not all(value == "simulated" for value in ds[name].values)


def _free(name: str, ds: xr.Dataset) -> str:
    return _free(f"{name}_", ds) if name in ds else name


def _check(n: int, spreads: dict[str, float], samples: int) -> None:
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 1:
        raise ValueError(f"n is the number of variants of each trial, 1 or more, not {n!r}.")
    if n * samples > MAX_SAMPLES:
        raise ValueError(
            f"{n:,} variants would have {n * samples:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Make them in batches, each with its own seed."
        )
    for name, spread in spreads.items():
        if not isinstance(spread, Real) or not 0 <= spread <= 1:
            raise ValueError(f"{name} is an SD from 0 to 1, such as 0.05, not {spread!r}.")
