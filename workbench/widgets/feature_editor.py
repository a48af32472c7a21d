"""Placing, moving and removing stimulus features, by mouse or keyboard."""

from collections import Counter
from functools import partial
from typing import Any

import ipywidgets as ipw
import numpy as np
import pandas as pd
import shapely
import shapely.affinity
import xarray as xr

from workbench._support.arrays import Floats
from workbench.plot import style
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import tidy_features, with_features
from workbench.trajectories.runs import located
from workbench.widgets.base import Widget, html, offer, row
from workbench.widgets.editing import History, UndoButtons
from workbench.widgets.live_plot import Rings
from workbench.widgets.recipe import INPUT, Source, call, literal, plain

MAX_NAMED = 12  # of more rings, only the chosen one shows its name


class FeatureEditor:
    """Edits `table`, a `feature_table`, and refreshes its `owner`.

    The owner gives `rings` to a `LivePlot` and calls `show` before it draws. A new feature starts
    in the middle of `box`, and a dragged one is rounded to about a thousandth of its size.
    """

    def __init__(self, owner: Widget, table: pd.DataFrame, box: Floats) -> None:
        self.history, self.stimulus = History(table), ""
        self._axes, self._centre = list(AXES[: box.shape[1]]), box.mean(axis=0)
        self._decimals = 3 - round(float(np.log10(np.ptp(box, axis=0).max() or 1)))
        self._rows: list[int] = []
        self.rings = Rings(self._touched, size=24)
        self.feature = ipw.Dropdown(description="Feature")
        step = 10.0 ** (1 - self._decimals)
        self.place = [ipw.FloatText(description=axis, step=step) for axis in self._axes]
        self.remove, self.add = (ipw.Button(description=text) for text in ("Remove", "Add"))
        self.buttons = UndoButtons(owner, self._go)
        self.kind = ipw.Text("target", description="Kind of new feature")
        self.placing = ipw.Checkbox(description="Add where I click", indent=False)
        self.placing.disabled = len(self._axes) < 2
        self.everywhere = ipw.Checkbox(description="Add to every stimulus", indent=False)
        owner.on(self.feature, lambda: self.show(self.stimulus), compute=False)
        owner.watch(self.placing, compute=False)
        for axis, control in zip(self._axes, self.place, strict=True):
            owner.on(control, partial(self._typed, axis, control))
        owner.on(self.add, lambda: self._add(self._centre))
        owner.on(self.remove, self._remove)

    @property
    def table(self) -> pd.DataFrame:
        return self.history.now

    def edits(self) -> dict[str, Any]:
        return {"features": plain(self.table)} if self.history.done else {}

    def redo_edits(self, edits: dict[str, Any]) -> None:
        if "features" not in edits:
            self.history.done = 0
        elif edits["features"] != self.edits().get("features"):
            self.history.add(tidy_features(edits["features"], len(self._axes)))

    def applied(self, ds: xr.Dataset) -> tuple[xr.Dataset, list[str], Source]:
        """The widget's dataset with the edits, the lines of code that prepare it, and its code."""
        if not (edits := self.edits()):
            return ds, [], INPUT
        source = call("wb.with_features", INPUT, Source("features"))
        rows = edits["features"]
        return with_features(ds, rows), [f"features = {literal(rows)}"], source

    def show(self, stimulus: str, choose: int | None = None) -> None:
        """Bring the controls and rings up to date, for this stimulus. Moving points are fixed."""
        self.stimulus, table = stimulus, self.table
        static = table.time.isna() if "time" in table else True
        own = table[table.stimulus.isin([stimulus, ""]) & static]
        self._rows, names = own.index.tolist(), _numbered(own.kind.tolist())
        offer(self.feature, list(zip(names, self._rows, strict=True)))
        self.feature.value = chosen = self.feature.value if choose is None else choose
        for axis, box in zip(self._axes, self.place, strict=True):
            box.value = 0.0 if chosen is None else table.at[chosen, axis]
        for control in (self.remove, *self.place):
            control.layout.display = self.feature.layout.display
        self.buttons.show(self.history)
        self.everywhere.layout.display = None if stimulus else "none"
        if len(self._axes) > 1:
            few, at = len(names) <= MAX_NAMED, self.feature.index
            names = [style.short(name) if few or i == at else "" for i, name in enumerate(names)]
            meaning = stimulus, self._rows, own.kind.tolist()
            self.rings.set(meaning, own[["x", "y"]].to_numpy(float), at, names, self.placing.value)

    def rows(self) -> list[ipw.Widget]:
        return [
            html("<p><strong>Stimulus features.</strong> Drag a ring, or type its place.</p>"),
            row(self.feature, row(*self.place), self.remove, row(*self.buttons.all)),
            row(self.kind, self.add, self.placing, self.everywhere),
        ]

    def _touched(self, ring: int | None, to: list[float] | None) -> None:
        if to is None:
            self.show(self.stimulus, self._rows[ring or 0])
        elif ring is None:
            self._add(np.array([*to, *self._centre[2:]]))
        else:
            self._move(self._rows[ring], dict(zip("xy", np.round(to, self._decimals), strict=True)))

    def _typed(self, axis: str, control: ipw.FloatText) -> None:
        self._move(self._chosen(), {axis: control.value})

    def _chosen(self) -> int:
        if self.feature.value is None:
            raise ValueError("There is no feature to change. Add one first.")
        return self.feature.value

    def _move(self, index: int, place: dict[str, float]) -> None:
        table = self.table.copy()
        table.loc[index, list(place)] = list(place.values())
        shape = shapely.from_wkt(table.at[index, "geometry"] or None)
        if shape is None or isinstance(shape, shapely.Point):
            table.at[index, "geometry"] = ""
        else:
            shift = [table.at[index, axis] - self.table.at[index, axis] for axis in "xy"]
            table.at[index, "geometry"] = shapely.affinity.translate(shape, *shift).wkt
        self._change(table, index)

    def _add(self, place: Floats) -> None:
        if not (kind := self.kind.value.strip()):
            raise ValueError('A new feature needs a kind, such as "target".')
        new = {"stimulus": "" if self.everywhere.value else self.stimulus, "kind": kind}
        new |= dict(zip(self._axes, np.round(place, self._decimals), strict=True))
        table = tidy_features([*self.table.to_dict("records"), new], len(self._axes))
        self._change(table, len(table) - 1)

    def _remove(self) -> None:
        self._change(self.table.drop(self._chosen()).reset_index(drop=True))

    def _change(self, table: pd.DataFrame, choose: int | None = None) -> None:
        self.history.add(table)
        self.show(self.stimulus, choose)

    def _go(self, steps: float) -> None:
        self.history.go(steps)
        self.show(self.stimulus)


def overview(ds: xr.Dataset) -> Floats:
    """The corners of the box that holds the study, but for stray positions."""
    position = ds.position.values[:: ds.sizes["sample"] // 200_000 + 1]
    position = position[located(position)]
    if not len(position):
        return np.zeros((2, position.shape[1]))
    return np.percentile(position, [0.1, 99.9], axis=0)


def _numbered(kinds: list[str]) -> list[str]:
    """Such as "target", "distractor 1" and "distractor 2"."""
    total, seen, names = Counter(kinds), Counter[str](), []
    for kind in kinds:
        seen[kind] += 1
        names.append(f"{kind} {seen[kind]}" if total[kind] > 1 else kind)
    return names
