"""Changes by hand to the rows of one run. Each returns new rows."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.ktt._types import Array
from workbench.ktt.geometry import column, link, normals, targets, turns
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.table.columns import as_columns, by_profile, timing
from workbench.ktt.table.rebuild import stroke_curves


def through(rows: pd.DataFrame, via: Array, curve: Curve) -> pd.DataFrame:
    """The same strokes, with their turns and bends, between other target points."""
    shape = link(via[:-1], via[1:], normals(rows), turns(rows), column(rows, "bend"), curve)
    return rows.assign(stroke=np.arange(len(rows)), **shape).reset_index(drop=True)


def move_target(rows: pd.DataFrame, point: int, to: ArrayLike, curve: Curve) -> pd.DataFrame:
    via, to = targets(rows), np.asarray(to, float)
    _check_index("target point", point, len(via))
    if to.shape not in ((2,), via.shape[1:]) or not np.isfinite(to).all():
        raise ValueError(f"A target point needs {via.shape[1]} finite coordinates, not {to}.")
    via[point, : len(to)] = to
    return through(rows, via, curve)


def retime(rows: pd.DataFrame, stroke: int, own: Profile, values: dict[str, float]) -> pd.DataFrame:
    _check_index("stroke", stroke, len(rows))
    row = as_columns(rows.iloc[[stroke]])
    profile, _ = next(by_profile(row, own))
    names = ("t0", *profile.parameters)
    if unknown := set(values) - {*names, "centre", "width"}:
        raise ValueError(
            f"A {profile.name} stroke has no {min(unknown)!r}. "
            f"Its timing is set by {', '.join(names)}, centre and width."
        )
    row |= {name: np.array([values[name]], float) for name in names if name in values}
    with np.errstate(all="ignore"):
        if "centre" in values or "width" in values:
            centre, width, _ = profile.timing(row)
            row |= profile.retimed(row, values.get("centre", centre), values.get("width", width))
    rows = rows.copy()
    rows.loc[rows.index[stroke], list(names)] = [row[name][0] for name in names]
    return rows


def add_stroke(rows: pd.DataFrame, time: float, own: Profile, curve: Curve) -> pd.DataFrame:
    """Split the stroke whose bell is nearest to `time` into its two halves."""
    if not np.isfinite(time):
        raise ValueError(f"A stroke is added at a time in seconds, not at {time}.")
    centre, width = timing(rows, own)
    j = int(np.argmin(np.abs(centre - time) / width))
    via = np.insert(targets(rows), j + 1, stroke_curves(rows.iloc[[j]], curve, 3)[0, 1], axis=0)
    turn, bend = turns(rows)[j], rows.bend.iloc[j]
    out = rows.iloc[np.insert(np.arange(len(rows)), j, j)].reset_index(drop=True)
    for half, side in ((j, -1), (j + 1, 1)):  # 0.6^2 + 0.8^2 = 1: the two bells keep the width
        bell = {"centre": centre[j] + side * 0.6 * width[j], "width": 0.8 * width[j]}
        out = retime(out, half, own, bell)
        half_turn = turn / 2 - side * bend * float(curve.shape(0.5))
        out.loc[half, ["theta_s", "theta_e", "bend"]] = 0.0, half_turn, bend / 4
    return through(out, via, curve)


def remove_stroke(rows: pd.DataFrame, stroke: int, curve: Curve) -> pd.DataFrame:
    """The next stroke starts where this one did; the last is replaced by the one before it."""
    _check_index("stroke", stroke, len(rows))
    if len(rows) == 1:
        raise ValueError("This is the run's only stroke, and a run needs one.")
    via = np.delete(targets(rows), min(stroke + 1, len(rows) - 1), axis=0)
    return through(rows.drop(index=rows.index[stroke]), via, curve)


def _check_index(what: str, index: int, count: int) -> None:
    if not isinstance(index, int | np.integer) or not 0 <= index < count:
        raise ValueError(f"The run has no {what} {index!r}; they count from 0 to {count - 1}.")
