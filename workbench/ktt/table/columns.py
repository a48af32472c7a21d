"""The stroke table: its columns, and its runs, profiles and curve."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from workbench._support.arrays import changes, offsets_at, offsets_of, owners
from workbench.ktt._types import Array, Columns, Rows, RunKey
from workbench.ktt.geometry import NORMALS
from workbench.ktt.primitives import CURVES, Curve, Profile, as_curve, as_profile
from workbench.ktt.recording.sampling import slices_at
from workbench.trajectories.dataset import texts

KEYS = ("trial", "run", "stroke")
TIMING = ("t0", "mu", "sigma", "alpha", "beta", "te", "xi")
SHAPE = ("D", "theta_s", "theta_e", "bend")
TARGETS = ("x_start", "y_start", "x_end", "y_end")
SPACE = ("z_start", "z_end", *NORMALS)


def stroke_table(
    runs: Sequence[RunKey],
    counts: Sequence[int],
    columns: Columns,
    profile: Profile,
    curve: Curve,
) -> pd.DataFrame:
    """The table for `counts` strokes in each of these (trial, run).

    Every table has the timing columns of all built-in profiles, and the standard errors. Those that
    `columns` lacks are NaN.
    """
    offsets = offsets_of(np.array(counts, int))
    owner = owners(offsets)
    keys = {
        "trial": pd.array([trial for trial, _ in runs], dtype=str)[owner],
        "run": np.array([run for _, run in runs], np.int64)[owner],
        "stroke": np.arange(len(owner)) - offsets[owner],
        "profile": profile.name,
    }
    names = (*TIMING, *profile.parameters, *SHAPE, *TARGETS, *(SPACE if "nz" in columns else ()))
    errors = [f"{name}_se" for name in ("t0", *profile.parameters, "centre", "width", "D")]
    numbers = {name: columns.get(name, np.nan) for name in (*names, *errors)}
    table = pd.DataFrame({**keys, **numbers, "mark": columns.get("mark", "")})
    return table if curve.name in CURVES else table.assign(curve=curve.name)


def as_columns(rows: Rows) -> Columns:
    """A table as a plain array for each column."""
    return {str(name): np.asarray(values) for name, values in rows.items()}


def pick(rows: Columns, which: Array | slice) -> Columns:
    """Some rows of every column."""
    return {name: values[which] for name, values in rows.items()}


def run_slices(rows: Rows) -> dict[RunKey, slice]:
    """The rows of each run, in a table that keeps them together."""
    trial = np.asarray(rows["trial"])
    run = np.asarray(rows["run"])
    starts = changes(trial, run)
    keys = zip(trial[starts], run[starts].tolist(), strict=True)
    return dict(zip(keys, slices_at(offsets_at(starts)), strict=True))


def by_profile(rows: Columns, custom: Profile | None) -> Iterator[tuple[Profile, Array]]:
    """Each profile in a table, with the numbers of its rows. `custom` is the user's own, if any."""
    codes, names = pd.factorize(rows["profile"])
    for code, name in enumerate(names):
        profile = custom if custom and custom.name == name else as_profile(name)
        yield profile, np.flatnonzero(codes == code)


def timing(rows: Rows, custom: Profile | None) -> tuple[Array, Array]:
    """The centre and the width of each row's bell."""
    rows = as_columns(rows)
    centre, width = np.empty((2, len(rows["D"])))
    for profile, which in by_profile(rows, custom):
        centre[which], width[which], _ = profile.timing(pick(rows, which))
    return centre, width


def curve_of(rows: Rows, given: str | Curve | None) -> Curve:
    """The curve that a table's `bend` refers to: the clothoid, unless the table names another."""
    named = set(texts(rows["curve"])) - {""} if "curve" in rows else set()
    bent = "bend" in rows and bool(np.any(np.abs(pd.to_numeric(rows["bend"], errors="coerce")) > 0))
    if given is None:
        given = min(named - set(CURVES), default="clothoid" if bent else "arc")
    curve = as_curve(given)
    turned = not curve.turns and bool(np.any(rows["theta_s"] != rows["theta_e"]))
    if named - {curve.name, *CURVES} or (bent and not curve.bends) or turned:
        raise ValueError(f"The table's strokes bend in a way that the curve {curve.name!r} cannot.")
    return curve


def check(table: pd.DataFrame, custom: Profile | None) -> None:
    """Raise for the first stroke that cannot be drawn."""
    rows = as_columns(table)
    needed = ("run", "stroke", "t0", *SHAPE, *(NORMALS if "nz" in rows else ()))
    faults = {f'"{name}" must be a number': ~np.isfinite(rows[name]) for name in needed}
    faults['"run" must be a whole number'] = rows["run"] != np.round(rows["run"])
    if "nz" in rows:
        faults["its normal is zero"] = ~np.any([rows[name] for name in NORMALS], axis=0)
    for profile, which in by_profile(rows, custom):
        invalid = np.zeros(len(table), bool)
        with np.errstate(all="ignore"):
            invalid[which] = ~np.isfinite(profile.quantile(pick(rows, which), 0.5))
        faults[f"{', '.join(profile.parameters)} do not describe a {profile.name} bell"] = invalid
    for fault, where in faults.items():
        if where.any():
            row = table.iloc[int(where.argmax())]
            raise ValueError(f"Trial {row.trial}, run {row.run:g}, stroke {row.stroke:g}: {fault}.")
