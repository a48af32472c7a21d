"""A stroke table from outside, made standard and set onto its recordings."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench.ktt.geometry import NORMALS, chords, point_columns, points
from workbench.ktt.primitives import CURVES, PROFILES, Curve, Profile
from workbench.ktt.recording.sampling import whole_runs
from workbench.ktt.table.columns import (
    KEYS,
    SHAPE,
    SPACE,
    TARGETS,
    TIMING,
    as_columns,
    check,
    run_slices,
)
from workbench.ktt.table.rebuild import rebuild_runs
from workbench.trajectories.dataset import texts


def tidy(table: pd.DataFrame, profile: Profile | None, curve: Curve, dim: int) -> pd.DataFrame:
    """A table from outside in the standard form, or an error that names the first fault.

    Start points that it does not give are NaN.
    """
    table = table.dropna(how="all").reset_index(drop=True)
    if "nz" in table and dim == 2:
        raise ValueError("The strokes are in 3D, and the dataset has only x and y.")
    defaults: dict[str, Any] = {"run": 0, "stroke": table.index, "bend": 0.0}
    defaults["profile"] = "lognormal" if profile is None else profile.name
    if dim == 3:
        defaults |= dict(zip(NORMALS, (0.0, 0.0, 1.0), strict=True))
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    if missing := [name for name in ("trial", "t0", *SHAPE) if name not in table]:
        raise ValueError(f'The stroke table has no column "{missing[0]}".')
    own = () if profile is None else profile.parameters
    numeric = list(dict.fromkeys([*TIMING, *own, *SHAPE, *TARGETS, *(SPACE if dim == 3 else ())]))
    out = table.reindex(columns=["run", "stroke", *numeric])
    out = out.apply(pd.to_numeric, errors="coerce").astype(float)
    names = [name.lower() if name.lower() in PROFILES else name for name in texts(table.profile)]
    out.insert(0, "trial", pd.array(texts(table.trial), dtype=str))
    out.insert(3, "profile", pd.array(names, dtype=str))
    check(out, profile)
    out = out.astype({"run": np.int64}).sort_values(list(KEYS), kind="stable", ignore_index=True)
    out["stroke"] = out.groupby(["trial", "run"]).cumcount()
    return out if curve.name in CURVES else out.assign(curve=curve.name)


def placed(
    table: pd.DataFrame, ds: xr.Dataset, hover: bool, profile: Profile | None, curve: Curve
) -> pd.DataFrame:
    """A tidy table in the dataset's order, with the target points that its strokes lead through.

    A run that has no start point is put where its path has no mean offset from the recording.
    """
    owner = pd.Index(ds.trial.values).get_indexer(pd.Index(table.trial))
    table = table.iloc[np.argsort(owner, kind="stable")].reset_index(drop=True)
    runs, slices = whole_runs(ds, hover), run_slices(table)
    keys = zip(ds.trial.values[runs.trial], runs.run.tolist(), strict=True)
    samples = {key: slice(*ends) for key, ends in zip(keys, pairwise(runs.offsets), strict=True)}
    if stray := [key for key in slices if key not in samples]:
        raise ValueError(
            f"There are strokes for trial {stray[0][0]!r}, run {stray[0][1]}, but the dataset has "
            "no samples for it. Leave those rows out, or pass hover=True if the pen was up."
        )
    start, end, steps = points(table, "start"), points(table, "end"), chords(table, curve)
    loose = [key for key, own in slices.items() if not np.isfinite(start[own.start]).all()]
    from_zero = as_columns(table) | point_columns(np.zeros_like(start), end)
    times = [runs.time[samples[key]] for key in loose]
    paths = rebuild_runs(from_zero, [slices[key] for key in loose], times, profile, curve)
    for key, path in zip(loose, paths, strict=True):
        origin, offset = start[slices[key].start], (runs.position[samples[key]] - path).mean(axis=0)
        origin[:] = np.where(np.isfinite(origin), origin, offset)
    for own in slices.values():
        via = np.cumsum([start[own.start], *steps[own]], axis=0)
        start[own], end[own] = via[:-1], via[1:]
    return table.assign(**point_columns(start, end))
