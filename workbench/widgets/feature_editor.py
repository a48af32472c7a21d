"""Placing, moving and removing stimulus features, by mouse or keyboard."""

from functools import partial

import ipywidgets as ipw
import numpy as np
import pandas as pd
import shapely
import shapely.affinity

from workbench._support.arrays import Floats
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import tidy_features
from workbench.widgets.base import Widget, row
from workbench.widgets.live import Handles


class FeatureEditor:
    """Edits `table`, a `feature_table`, and refreshes its `owner`.

    The owner gives `handles` to a `LivePlot` and calls `show` before it draws. A new feature
    starts at `centre`, and a dragged one is rounded to a thousandth of `extent` or so.
    """

    def __init__(self, owner: Widget, table: pd.DataFrame, centre: Floats, extent: float) -> None:
        self.original = self.table = table
        self.stimulus = ""
        self._axes, self._centre = list(AXES[: len(centre)]), centre
        self._decimals = 3 - round(float(np.log10(extent)))
        self._rows: list[int] = []
        self._wanted: int | None = None
        self.handles = Handles(lambda *place: owner.edit(partial(self._dragged, *place)))
        self.feature = ipw.Dropdown(description="Feature")
        step = 10.0 ** (1 - self._decimals)
        self.place = [ipw.FloatText(description=axis, step=step) for axis in self._axes]
        self.remove = ipw.Button(description="Remove")
        self.reset = ipw.Button(description="Undo all edits")
        self.kind = ipw.Text("target", description="Kind of new feature")
        self.add = ipw.Button(description="Add")
        self.placing = ipw.Checkbox(description="Add where I click", indent=False)
        self.everywhere = ipw.Checkbox(description="Add to every stimulus", indent=False)
        owner.watch(self.feature, self.placing, compute=False)
        for box in self.place:
            owner.on(box, lambda: self._move(self.feature.value, [b.value for b in self.place]))
        owner.on(self.add, lambda: self._add(self._centre.tolist()))
        owner.on(self.remove, self._remove)
        owner.on(self.reset, lambda: setattr(self, "table", self.original))

    @property
    def edited(self) -> bool:
        return self.table is not self.original

    def show(self, stimulus: str) -> None:
        """Bring the controls and handles up to date, for this stimulus. Moving points are fixed."""
        self.stimulus, table = stimulus, self.table
        static = table.time.isna() if "time" in table else True
        own = table[table.stimulus.isin([stimulus, ""]) & static]
        self._rows = own.index.tolist()
        kinds = own.kind.tolist()
        names = [
            f"{kind} {kinds[: i + 1].count(kind)}" if kinds.count(kind) > 1 else kind
            for i, kind in enumerate(kinds)
        ]
        wanted = self.feature.value if self._wanted is None else self._wanted
        self.feature.options = list(zip(names, self._rows, strict=True))
        self.feature.value = wanted if wanted in self._rows else next(iter(self._rows), None)
        self._wanted, chosen = None, self.feature.value
        for axis, box in zip(self._axes, self.place, strict=True):
            box.value = 0.0 if chosen is None else table.at[chosen, axis]
        for control in (self.feature, self.remove, *self.place):
            control.disabled = chosen is None
        self.reset.disabled = not self.edited
        self.everywhere.layout.display = None if stimulus else "none"
        self.placing.disabled = len(self._axes) < 2
        self.handles.placing = self.placing.value
        if len(self._axes) > 1:
            self.handles.set(own[["x", "y"]].to_numpy(float), names, self.feature.index)

    def rows(self) -> list[ipw.Widget]:
        return [
            row(self.feature, *self.place, self.remove, self.reset),
            row(self.kind, self.add, self.placing, self.everywhere),
        ]

    def _dragged(self, index: int, x: float, y: float) -> None:
        if index >= len(self._rows):
            self._add([x, y, *self._centre[2:]])
        else:
            self._move(self._rows[index], np.round([x, y], self._decimals).tolist())

    def _move(self, index: int, place: list[float]) -> None:
        table, axes = self.table.copy(), self._axes[: len(place)]
        shape = shapely.from_wkt(table.at[index, "geometry"] or None)
        if shape is None or isinstance(shape, shapely.Point):
            table.at[index, "geometry"] = ""
        else:
            shift = np.subtract(place[:2], table.loc[index, ["x", "y"]].to_numpy(float))
            table.at[index, "geometry"] = shapely.affinity.translate(shape, *shift).wkt
        table.loc[index, axes] = place
        self.table, self._wanted = table, index

    def _add(self, place: list[float]) -> None:
        if not self.kind.value.strip():
            raise ValueError('A new feature needs a kind, such as "target".')
        new = {"stimulus": "" if self.everywhere.value else self.stimulus, "kind": self.kind.value}
        new |= dict(zip(self._axes, np.round(place, self._decimals), strict=True))
        self.table = tidy_features([*self.table.to_dict("records"), new], len(self._axes))
        self._wanted = len(self.table) - 1

    def _remove(self) -> None:
        self.table = self.table.drop(self.feature.value).reset_index(drop=True)
