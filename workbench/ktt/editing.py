"""Changes by hand to the rows of one run.

The methods of `Decomposition` with the same names call these. Stroke j leads from virtual target
point j to point j + 1. Each function returns new rows, in which the strokes that it has touched
have lost their `mark`: the warning, or "", that says whether a stroke is poorly known. The caller
computes the missing marks again.

`via` is a run's target points, as (stroke + 1, axis). `custom` is the decomposition's profile,
which is needed if it is the user's own, since the rows hold only its name.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.ktt._types import Array
from workbench.ktt.geometry import angles, relink, targets
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.table.columns import as_columns, by_profile, timing
from workbench.ktt.table.rebuild import stroke_curves


def move_target(rows: pd.DataFrame, point: int, to: ArrayLike, curve: Curve) -> pd.DataFrame:
    """Move one target point. In 3D, two coordinates leave the third as it is."""
    via = targets(rows)
    to = np.asarray(to, float)
    _check_index("target point", point, len(via))
    if to.shape not in ((2,), via.shape[1:]) or not np.isfinite(to).all():
        raise ValueError(f"A target point needs {via.shape[1]} finite coordinates, not {to}.")
    via[point, : len(to)] = to
    return _touched(_through(rows, via, curve), [point - 1, point])


def retime(
    rows: pd.DataFrame, stroke: int, custom: Profile, values: dict[str, float]
) -> pd.DataFrame:
    """Give one stroke new values: first the profile's parameters, then the centre and width."""
    _check_index("stroke", stroke, len(rows))
    bell = as_columns(rows.iloc[[stroke]])
    profile, _, _ = next(by_profile(bell, custom))
    names = ["t0", *profile.parameters]
    if unknown := set(values) - {*names, "centre", "width"}:
        raise ValueError(
            f"A {profile.name} stroke has no {min(unknown)!r}. "
            f"Its timing is set by {', '.join(names)}, centre and width."
        )
    bell |= {name: np.array([value], float) for name, value in values.items()}
    if "centre" in values or "width" in values:
        with np.errstate(all="ignore"):  # impossible values are refused later, in words
            centre, width, _ = profile.timing(bell)
            bell |= profile.retimed(bell, bell.get("centre", centre), bell.get("width", width))
    rows = rows.reset_index(drop=True)
    rows.loc[stroke, names] = [bell[name].item() for name in names]
    return _touched(rows, [stroke])


def add_stroke(rows: pd.DataFrame, time: float, custom: Profile, curve: Curve) -> pd.DataFrame:
    """Split the stroke whose bell is nearest to `time`, as the refined method's search does."""
    from workbench.ktt.refined.search import half_of  # loads Numba

    if not np.isfinite(time):
        raise ValueError(f"A stroke is added at a time in seconds, not at {time}.")
    centres, widths = timing(rows, custom)
    j = int(np.argmin(np.abs(centres - time) / widths))
    stroke = rows.iloc[[j]]
    _, middle, _ = stroke_curves(stroke, curve, 3)[0]  # its curve's start, middle and end
    after = j + 1
    via = np.insert(targets(rows), after, middle, axis=0)
    turn, bend = angles(stroke)
    whole = (centres[j], widths[j], turn.item(), bend.item())
    rows = pd.concat([rows, stroke]).sort_index()  # the stroke twice, as rows j and j + 1
    for half, side in ((j, -1), (after, 1)):
        mid_heading = float(curve.shape(0.5))  # the curve's h(1/2)
        centre, width, half_turn, half_bend = half_of(*whole, side, mid_heading)
        rows = retime(rows, half, custom, {"centre": centre, "width": width})
        # Only the angles' difference counts here: `_through` then turns the stroke onto its chord.
        rows.loc[half, ["theta_s", "theta_e", "bend"]] = [0.0, half_turn, half_bend]
    return _through(rows, via, curve)


def remove_stroke(rows: pd.DataFrame, stroke: int, curve: Curve) -> pd.DataFrame:
    """Remove one stroke. The next takes over its way; for the last, the one before it does."""
    _check_index("stroke", stroke, len(rows))
    if len(rows) == 1:
        raise ValueError("This is the run's only stroke, and a run needs one.")
    others = rows.drop(index=rows.index[stroke])
    # The heir is the stroke, numbered among the others, that takes over. The point that it shared
    # with the removed stroke goes.
    heir = min(stroke, len(others) - 1)
    return _touched(_through(others, np.delete(targets(rows), heir + 1, axis=0), curve), [heir])


def _through(rows: pd.DataFrame, via: Array, curve: Curve) -> pd.DataFrame:
    """The same strokes, with their turns and bends, between other target points."""
    shape = relink(rows, via[:-1], via[1:], curve)
    return rows.assign(stroke=range(len(rows)), **shape).reset_index(drop=True)


def _touched(rows: pd.DataFrame, strokes: list[int]) -> pd.DataFrame:
    """The rows without the marks of these strokes."""
    marks = rows.reindex(columns=["mark"])["mark"].astype(object)  # older tables have none
    return rows.assign(mark=marks.mask(rows.index.isin(strokes)))


def _check_index(what: str, index: int, count: int) -> None:
    """Refuse an index that is not a whole number from 0 to `count` - 1."""
    if not isinstance(index, int | np.integer) or not 0 <= index < count:
        raise ValueError(f"The run has no {what} {index!r}; they count from 0 to {count - 1}.")
