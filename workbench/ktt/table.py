"""The stroke table: its columns, and the checks on one that comes from outside."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import changes, offsets_at
from workbench.ktt._types import Array, Columns, Rows
from workbench.ktt.bells import PROFILES, as_profile
from workbench.ktt.curves import CURVES, Curve, as_curve
from workbench.ktt.geometry import NORMALS, chords, point_columns, points
from workbench.ktt.profiles import Profile
from workbench.ktt.sampling import in_use
from workbench.trajectories.dataset import texts
from workbench.trajectories.runs import recorded_runs

KEYS = ("trial", "run", "stroke")
TIMING = ("t0", "mu", "sigma", "alpha", "beta", "te", "xi")
SHAPE = ("D", "theta_s", "theta_e", "bend")
TARGETS = ("x_start", "y_start", "x_end", "y_end")
SPACE = ("z_start", "z_end", *NORMALS)


def stroke_table(
    runs: Sequence[tuple[str, int]],
    counts: Sequence[int],
    columns: Columns,
    profile: Profile,
    curve: Curve,
) -> pd.DataFrame:
    """The table for `counts` strokes in each of these (trial, run)."""
    owner = np.repeat(np.arange(len(runs)), np.asarray(counts, int))
    keys = {
        "trial": pd.array([trial for trial, _ in runs], dtype=str)[owner],
        "run": np.array([run for _, run in runs], np.int64)[owner],
        "stroke": np.arange(len(owner)) - np.searchsorted(owner, owner),
        "profile": profile.name,
    }
    names = (*TIMING, *profile.parameters, *SHAPE, *TARGETS, *(SPACE if "nz" in columns else ()))
    table = pd.DataFrame(keys | {name: columns.get(name, np.nan) for name in names})
    return table if curve.name in CURVES else table.assign(curve=curve.name)


def as_columns(rows: Rows) -> Columns:
    return {str(name): np.asarray(values) for name, values in rows.items()}


def pick(rows: Columns, which: Array | slice) -> Columns:
    return {name: values[which] for name, values in rows.items()}


def run_offsets(rows: Rows) -> Array:
    """Where each run's strokes start in a table that keeps them together, and the last end."""
    return offsets_at(changes(np.asarray(rows["trial"]), np.asarray(rows["run"])))


def run_slices(rows: Rows) -> dict[tuple[str, int], slice]:
    """The rows of each (trial, run)."""
    offsets = run_offsets(rows)
    keys = (np.asarray(rows[name])[offsets[:-1]].tolist() for name in ("trial", "run"))
    return {(t, r): slice(a, b) for t, r, a, b in zip(*keys, offsets, offsets[1:], strict=False)}


def by_profile(rows: Columns, own: Profile | None) -> Iterator[tuple[Profile, Array]]:
    """Each profile in a table, with the numbers of its rows. `own` is the user's, if any."""
    codes, names = pd.factorize(rows["profile"])
    for code, name in enumerate(names):
        profile = own if own is not None and own.name == name else as_profile(name)
        yield profile, np.flatnonzero(codes == code)


def curve_of(rows: Rows, given: str | Curve | None) -> Curve:
    """The curve that a table's `bend` refers to: the clothoid, unless the table names another."""
    named = set(texts(rows["curve"])) - {""} if "curve" in rows else set()
    bent = "bend" in rows and bool(np.any(np.abs(pd.to_numeric(rows["bend"], errors="coerce")) > 0))
    if given is None:
        given = min(named - set(CURVES), default="clothoid" if bent else "arc")
    curve = as_curve(given)
    if named - {curve.name, *CURVES} or (bent and not curve.bends):
        raise ValueError(f"The table's strokes bend in a way that the curve {curve.name!r} cannot.")
    return curve


def tidy(table: pd.DataFrame, profile: Profile | None, curve: Curve, dim: int) -> pd.DataFrame:
    """A table from outside in the standard form, or an error that names the first fault.

    Start points that it does not give are NaN.
    """
    table = table.dropna(how="all").reset_index(drop=True)
    if "nz" in table and dim == 2:
        raise ValueError("The strokes are in 3D, and the dataset has only x and y.")
    defaults: dict[str, object] = {"run": 0, "stroke": table.index, "bend": 0.0}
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


def check(table: pd.DataFrame, own: Profile | None) -> None:
    """Raise for the first stroke that cannot be drawn."""
    rows = as_columns(table)
    needed = ("run", "stroke", "t0", *SHAPE, *(NORMALS if "nz" in rows else ()))
    faults = {f'"{name}" must be a number': ~np.isfinite(rows[name]) for name in needed}
    if "nz" in rows:
        faults["its normal is zero"] = ~np.any([rows[name] for name in NORMALS], axis=0)
    for profile, which in by_profile(rows, own):
        invalid = np.zeros(len(table), bool)
        with np.errstate(all="ignore"):
            invalid[which] = ~np.isfinite(profile.quantile(pick(rows, which), 0.5))
        faults[f"{', '.join(profile.parameters)} do not describe a {profile.name} bell"] = invalid
    for fault, where in faults.items():
        if where.any():
            row = table.iloc[int(where.argmax())]
            raise ValueError(f"Trial {row.trial}, run {row.run:g}, stroke {row.stroke:g}: {fault}.")


def placed(table: pd.DataFrame, ds: xr.Dataset, hover: bool, curve: Curve) -> pd.DataFrame:
    """A tidy table in the dataset's order, with the target points that its strokes lead through.

    A run that has no start point starts at its first recorded position.
    """
    owner = pd.Index(ds.trial.values).get_indexer(table.trial)
    table = table.iloc[np.argsort(owner, kind="stable")].reset_index(drop=True)
    runs = recorded_runs(ds, in_use(ds, hover))
    keys = zip(ds.trial.values[runs.trial][::-1], runs.run[::-1], strict=True)
    first = dict(zip(keys, runs.position[runs.offsets[:-1]][::-1], strict=True))
    start, end, steps = points(table, "start"), points(table, "end"), chords(table, curve)
    for (trial, run), own in run_slices(table).items():
        if (trial, run) not in first:
            raise ValueError(
                f"There are strokes for trial {trial!r}, run {run}, but the dataset has no samples "
                "for it. Leave those rows out, or pass hover=True if the pen was up."
            )
        origin = np.where(np.isfinite(start[own.start]), start[own.start], first[trial, run])
        via = np.cumsum([origin, *steps[own]], axis=0)
        start[own], end[own] = via[:-1], via[1:]
    return table.assign(**point_columns(start, end))
