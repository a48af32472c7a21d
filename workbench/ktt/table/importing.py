"""A stroke table from outside, made standard and set onto its recordings.

`Decomposition.from_table` calls `tidy` and then `placed`. Such a table may give only each stroke's
timing, length and angles, as those of the Sigma-Lognormal program ScriptStudio do. Its target
points are then found from the recording. The limits below are conventions, which are meant to catch
a slip of units and nothing else.

The standard columns are the `KEYS` (trial, run and stroke), the bell's `TIMING`, the `SHAPE` (D,
the two angles and the bend), the `TARGETS` (x_start to y_end), and in 3D also `SPACE` (z_start,
z_end and the plane's normal). A run's key is (trial's name, run's number).
"""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.wording import number
from workbench.ktt._types import Array, ByRun
from workbench.ktt.geometry import chords, point_columns, points
from workbench.ktt.primitives import CURVES, PROFILES, Curve
from workbench.ktt.recording.sampling import in_use
from workbench.ktt.runs import by_run, run_slices
from workbench.ktt.table.columns import (
    KEYS,
    SHAPE,
    SPACE,
    TARGETS,
    TIMING,
    OwnProfile,
    as_columns,
    check,
    quantiles,
)
from workbench.ktt.table.rebuild import rebuild_runs
from workbench.trajectories.dataset import texts
from workbench.trajectories.runs import recorded_runs

TAIL = 1e-5
"""A stroke moves the pen from when this share of it is done until this share is left."""
ALIKE = 0.98
"""A table's path that correlates this well with its recording is a drawing of it."""
SAME_SIZE = 1.25
"""Such a drawing may differ in size by this factor; more is a slip of units."""
ANY_SIZE = 4
"""Any other path without a start point may differ by this one."""


def tidy(table: pd.DataFrame, profile: OwnProfile, curve: Curve, dim: int) -> pd.DataFrame:
    """A table from outside in the standard form, or an error that names the first fault.

    Start points that it does not give are NaN.
    """
    table = table.dropna(how="all").reset_index(drop=True)
    if "nz" in table and dim == 2:
        raise ValueError("The strokes are in 3D, and the dataset has only x and y.")
    named = profile.name if profile else "lognormal"
    defaults = {"run": 0, "stroke": table.index, "bend": 0.0, "profile": named}
    space = SPACE if dim == 3 else ()
    if space:
        defaults |= {"nx": 0.0, "ny": 0.0, "nz": 1.0}
    table = table.assign(**{name: table.get(name, value) for name, value in defaults.items()})
    if missing := [name for name in ("trial", "t0", *SHAPE) if name not in table]:
        raise ValueError(f'The stroke table has no column "{missing[0]}".')
    custom = profile.parameters if profile else ()
    errors = [name for name in table if str(name).endswith("_se")]
    numeric = list(dict.fromkeys([*TIMING, *custom, *SHAPE, *TARGETS, *space, *errors]))
    out = table.reindex(columns=["run", "stroke", *numeric])
    out = out.apply(pd.to_numeric, errors="coerce").astype(float)
    names = [name.lower() if name.lower() in PROFILES else name for name in texts(table.profile)]
    out.insert(0, "trial", texts(table.trial))
    out.insert(3, "profile", names)
    out["mark"] = table.get("mark", "")
    check(out, profile)
    out = out.astype({"trial": str, "run": np.int64, "profile": str})
    out = out.sort_values(list(KEYS), kind="stable", ignore_index=True)
    return out if curve.name in CURVES else out.assign(curve=curve.name)


def placed(
    table: pd.DataFrame, ds: xr.Dataset, hover: bool, profile: OwnProfile, curve: Curve
) -> pd.DataFrame:
    """A tidy table in the dataset's order, with the target points that its strokes lead through.

    A run that has no start point is put where its path has no mean offset from the recording.
    """
    recorded = recorded_runs(ds, in_use(ds, hover))
    samples = by_run(ds, recorded.source)  # for each run's key, its indices into `recorded`
    times = {key: recorded.time[run] for key, run in samples.items()}
    table = _dealt_to_runs(table, times, profile)
    owner = pd.Index(ds.trial.values).get_indexer(pd.Index(table.trial))
    table = table.iloc[np.argsort(owner, kind="stable")].reset_index(drop=True)
    slices = run_slices(table)
    if stray := [key for key in slices if key not in samples]:
        (trial, run), *_ = stray
        raise ValueError(
            f"There are strokes for trial {trial!r}, run {run}, but the dataset has "
            "no samples for it. Leave those rows out, or pass hover=True if the pen was up."
        )
    start = points(table, "start")
    end = points(table, "end")
    steps = chords(table, curve)  # (stroke, axis): from each stroke's start to its end
    # Each run is first drawn from the origin, and then shifted to where it belongs.
    from_zero = as_columns(table) | point_columns(np.zeros_like(start), end)
    # For each trial, the 2 x 2 sums of products of the centred path and the centred recording.
    products: dict[str, Array] = {}
    for key, path in rebuild_runs(from_zero, times, profile, curve).items():
        trial, _ = key
        rows = slices[key]
        seen = recorded.position[samples[key]]
        both = np.array([(each - each.mean(axis=0)).ravel() for each in (path, seen)])
        products[trial] = products.get(trial, 0) + both @ both.T
        given = start[rows.start]
        origin = np.where(np.isfinite(given), given, (seen - path).mean(axis=0))
        via = np.cumsum([origin, *steps[rows]], axis=0)
        start[rows] = via[:-1]
        end[rows] = via[1:]
    loose = set(table.trial[table.x_start.isna()])
    for trial, product in products.items():
        _check_units(trial, product, trial in loose)
    stroke = table.groupby(["trial", "run"]).cumcount()
    return table.assign(stroke=stroke, **point_columns(start, end))


def _dealt_to_runs(table: pd.DataFrame, times: ByRun, custom: OwnProfile) -> pd.DataFrame:
    """Share out among a trial's runs the strokes of a table that ignores the lifts of the pen.

    A trial's strokes are one *chain* if they all name the same run and none has a start point. The
    chain is shared out if any of its strokes has its centre in another run than the one it names.
    Each run then gets the strokes that move during it, so a stroke that spans a lift is in both.
    With a lift during stroke 2, the strokes 0 to 4 become 0, 1, 2 in run 0 and 2, 3, 4 in run 1.

    `times` are those of the recorded runs.
    """
    # The times at which each stroke begins ("on"), is half done ("mid") and ends ("off").
    when = quantiles(as_columns(table), custom, [TAIL, 0.5, 1 - TAIL])
    strokes = pd.DataFrame(when, columns=["on", "mid", "off"])
    strokes = strokes.assign(row=table.index, trial=table.trial, run_given=table.run)
    spans = pd.DataFrame(
        [(*key, time.min(), time.max()) for key, time in times.items()],
        columns=["trial", "run", "first", "last"],
    )
    by_trial = table.groupby("trial")
    chained = (by_trial.run.transform("nunique") == 1) & (by_trial.x_start.transform("count") == 0)
    # A row for each stroke of a chain and each run in which that stroke moves.
    pairs = strokes[chained].merge(spans, on="trial").query("on <= last and off >= first")
    elsewhere = pairs.query("first < mid < last and run != run_given")
    pairs = pairs[pairs.trial.isin(elsewhere.trial)].sort_values(["trial", "run", "row"])
    dealt = table.loc[pairs.row].assign(run=pairs.run.to_numpy())
    return pd.concat([table[~table.trial.isin(pairs.trial)], dealt], ignore_index=True)


def _check_units(trial: str, products: Array, loose: bool) -> None:
    """Refuse strokes whose path is of another size than the recording.

    `products` is the 2 x 2 matrix of the sums of squares and products of the drawn path and the
    recorded one, both centred. So `size` is the ratio of their RMS sizes, and `alike` tests their
    correlation. A `loose` trial has a run with no start point. A path that has its start points
    and is unlike the recording is never refused.
    """
    (drawn, shared), (_, seen) = products
    size = np.sqrt(drawn / (seen or np.nan))
    alike = shared > ALIKE * np.sqrt(drawn * seen)
    limit = SAME_SIZE if alike else ANY_SIZE if loose else np.inf
    if size > limit or size < 1 / limit:
        raise ValueError(
            f"The strokes of trial {trial!r} draw a path {number(size, 3)} times the size of its "
            "recording. D must be in the recording's units and t0 in seconds on its clock. "
            "ScriptStudio's D is in mm: bring the recording to mm with wb.scale."
        )
