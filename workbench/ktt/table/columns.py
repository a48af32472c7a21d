"""The stroke table: its columns, and the profiles and the curve that its rows refer to.

A table has a row for each stroke. The numerics take it as `Columns`, a plain array for each column.
Each row names its own `profile`, since a table from outside may mix them; all share one curve.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from workbench._support.arrays import offsets_of, owners
from workbench.ktt._types import Array, Columns, Rows, RunKey
from workbench.ktt.geometry import NORMALS, lengths, numbers
from workbench.ktt.primitives import CURVES, Curve, Profile, as_curve, as_profile
from workbench.ktt.primitives.profiles import TIMING_SHARES
from workbench.trajectories.dataset import texts

KEYS = ("trial", "run", "stroke")
TIMING = ("t0", "mu", "sigma", "alpha", "beta", "te", "xi")  # of all the built-in profiles
SHAPE = ("D", "theta_s", "theta_e", "bend")
TARGETS = ("x_start", "y_start", "x_end", "y_end")
SPACE = ("z_start", "z_end", *NORMALS)  # only in 3D, so a table is in 3D if it has "nz"

OwnProfile = Profile | None
"""The user's own profile, if any. A table names its profiles, and the others are built in."""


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
    owner = owners(offsets)  # for each stroke, the index of its run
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
    # Only a curve of the user's own is named. `curve_of` infers a built-in one from the bends.
    return table if curve.name in CURVES else table.assign(curve=curve.name)


def as_columns(rows: Rows) -> Columns:
    """A table as a plain array for each column."""
    return {str(name): np.asarray(values) for name, values in rows.items()}


def pick(rows: Columns, which: Array | slice) -> Columns:
    """Some rows of every column."""
    return {name: values[which] for name, values in rows.items()}


def by_profile(rows: Columns, custom: OwnProfile) -> Iterator[tuple[Profile, Array, Columns]]:
    """Each profile in a table, the numbers of its rows, and those rows."""
    codes, names = pd.factorize(rows["profile"])
    for code, name in enumerate(names):
        profile = custom if custom and custom.name == name else as_profile(name)
        which = np.flatnonzero(codes == code)
        yield profile, which, pick(rows, which)


def quantiles(rows: Columns, custom: OwnProfile, shares: Sequence[float]) -> Array:
    """The time at which each stroke has done each of these shares, as (stroke, share)."""
    times = np.empty((len(rows["profile"]), len(shares)))
    for profile, which, bells in by_profile(rows, custom):
        times[which] = profile.quantile(bells, shares)
    return times


def timing(rows: Rows, custom: OwnProfile) -> tuple[Array, Array]:
    """The centre (the median) and the width of each row's bell, in seconds."""
    early, centre, late = quantiles(as_columns(rows), custom, TIMING_SHARES).T
    return centre, (late - early) / 2


def curve_of(rows: Rows, given: str | Curve | None) -> Curve:
    """The curve that a table's `bend` refers to, or an error if it cannot draw the strokes.

    Unless one is given, it is the user's own that the table names, or else the clothoid if any
    stroke bends, or else the arc.
    """
    named = set(texts(rows.get("curve", ""))) - {""}
    bent = np.any(np.abs(pd.to_numeric(rows.get("bend", 0), errors="coerce")) > 0)
    if given is None:
        given = min(named - set(CURVES), default="clothoid" if bent else "arc")
    curve = as_curve(given)
    turned = not curve.turns and np.any(rows["theta_s"] != rows["theta_e"])
    other_custom_curves = named - {curve.name, *CURVES}
    if other_custom_curves or (bent and not curve.bends) or turned:
        raise ValueError(f"The table's strokes bend in a way that the curve {curve.name!r} cannot.")
    return curve


def check(table: pd.DataFrame, custom: OwnProfile) -> None:
    """Raise for the first stroke that cannot be drawn."""
    rows = as_columns(table)
    normal = NORMALS if "nz" in rows else ()
    needed = ("run", "stroke", "t0", *SHAPE, *normal)
    # For each fault's message, a flag for each stroke that has the fault.
    faults = {f'"{name}" must be a number': ~np.isfinite(rows[name]) for name in needed}
    faults['"run" must be a whole number'] = table.run != table.run.round()
    if normal:
        faults["its normal is zero"] = lengths(numbers(rows, *normal).T) == 0
    with np.errstate(all="ignore"):  # SciPy gives a NaN median for parameters that are not valid
        undefined = ~np.isfinite(quantiles(rows, custom, [0.5]).ravel())
    for profile, _, _ in by_profile(rows, custom):
        fault = f"{', '.join(profile.parameters)} do not describe a {profile.name} bell"
        faults[fault] = undefined & (table.profile == profile.name)
    for fault, where in faults.items():
        if where.any():
            row = table.iloc[where.argmax()]
            raise ValueError(f"Trial {row.trial}, run {row.run:g}, stroke {row.stroke:g}: {fault}.")
