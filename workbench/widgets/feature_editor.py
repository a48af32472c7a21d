"""Placing, moving and removing stimulus features, by mouse or keyboard.

`TrialBrowser`, `PotentialFitter` and `Simulator` each have one such editor. Every still feature
of the stimulus in view has a *ring* on the plot, which can be clicked and dragged. An edit makes a
changed copy of the whole table of features, and adds it to the history.

That table has the columns `stimulus`, `kind`, one for each axis, and `geometry`. The stimulus is ""
for a feature of every stimulus. The geometry is the WKT text of a line or a region, whose x and y
are its centroid. Only the rows of a moving point have a `time`.

A `History` is never changed: `then(table)` and `moved(by)` return a new one, with an edit added, or
with edits undone or redone. Its `now` is the present table, and `done` counts the edits in force.
`events.button` and `events.on` run an action at once, and then have the widget compute and draw
again; with ``compute=False`` it only draws. `events.watch` does so without an action.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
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
from workbench.widgets.base import html, offer, row
from workbench.widgets.editing import FEATURES, History, UndoButtons
from workbench.widgets.events import Events
from workbench.widgets.live_plot import Rings
from workbench.widgets.recipe import INPUT, Source, call, literal, plain

MAX_NAMED = 12  # of more rings, only the chosen one shows its name


class FeatureEditor:
    """Edits a `feature_table`, whose history it keeps in its widget's `work`.

    The widget gives `rings` to a `LivePlot` and calls `show` before it draws. A new feature starts
    in the middle of `box`, the data's (2, axis) lowest and highest corner. A dragged feature
    is rounded to about a thousandth of the box's size.
    """

    def __init__(self, events: Events, work: dict, table: pd.DataFrame, box: Floats) -> None:
        work[FEATURES] = History((table,))
        self._work = work
        self._stimulus = ""
        self._axes = list(AXES[: box.shape[1]])
        self._centre = box.mean(axis=0)
        self._decimals = 3 - round(np.log10(np.ptp(box, axis=0).max() or 1))
        self._rows: list[int] = []  # of the table, one for each ring
        self.rings = Rings(self._touched, size=24)
        self.feature = ipw.Dropdown(description="Feature")
        step = 10.0 ** (1 - self._decimals)  # about a hundredth of the box
        self.place = [ipw.FloatText(description=axis, step=step) for axis in self._axes]
        self.remove = events.button("Remove", self._remove)
        self.add = events.button("Add", lambda: self._add(self._centre))
        self.buttons = UndoButtons(events, lambda by: self._keep(self._history.moved(by)))
        self.kind = ipw.Text("target", description="Kind of new feature")
        self.placing = ipw.Checkbox(description="Add where I click", indent=False)
        self.placing.disabled = "y" not in self._axes
        self.everywhere = ipw.Checkbox(description="Add to every stimulus", indent=False)
        events.on(self.feature, lambda: self.show(self._stimulus), compute=False)
        events.watch(self.placing, compute=False)
        for control in self.place:
            events.on(control, partial(self._typed, control))

    @property
    def table(self) -> pd.DataFrame:
        """The features of all stimuli, with the edits in force."""
        return self._history.now

    def edits(self) -> dict[str, Any]:
        """The whole table as rows, if it has been edited."""
        return {FEATURES: plain(self.table)} if self._history.done else {}

    def redo(self, edits: dict[str, Any]) -> None:
        """Make these `edits` the present ones, in a step that can be undone or redone."""
        if FEATURES not in edits:
            self._keep(replace(self._history, done=0))
        elif edits[FEATURES] != self.edits().get(FEATURES):
            self._change(tidy_features(edits[FEATURES], len(self._axes)))

    def applied(self, ds: xr.Dataset) -> tuple[xr.Dataset, list[str], Source]:
        """The dataset with the edited features, and the code that makes it, in two parts.

        Those are the lines that come first, ``["features = [...]"]``, and the expression
        ``wb.with_features(INPUT, features)``. Without edits they are no lines, and `INPUT`,
        which is the placeholder in a widget's code for the dataset that the widget was given.
        """
        if not self._history.done:
            return ds, [], INPUT
        rows = plain(self.table)
        source = call("wb.with_features", INPUT, Source("features"))
        return with_features(ds, rows), [f"features = {literal(rows)}"], source

    def show(self, stimulus: str, choose: int | None = None) -> None:
        """Bring the controls and rings up to date for this stimulus, with the row `choose` chosen.

        Moving points get no ring, since they cannot be edited.
        """
        self._stimulus = stimulus
        table = self.table
        static = table.time.isna() if "time" in table else True
        shown = table[table.stimulus.isin([stimulus, ""]) & static]
        self._rows = shown.index.tolist()
        names = _numbered(shown.kind)
        offer(self.feature, list(zip(names, self._rows, strict=True)))
        if choose is not None:
            self.feature.value = choose
        for control in self.place:
            control.layout.display = self.feature.layout.display
            control.value = table.at[self.feature.value, control.description] if names else 0
        self.remove.disabled = not names
        self.buttons.show(self._history)
        self.everywhere.layout.display = None if stimulus else "none"
        if "y" in self._axes:
            chosen = self.feature.index
            few = len(names) <= MAX_NAMED
            labels = [
                style.short(name) if few or i == chosen else "" for i, name in enumerate(names)
            ]
            points = shown[["x", "y"]].to_numpy(float)
            # When this changes, the plot drops earlier drags, which might move another feature.
            meaning = (stimulus, self._rows, names)
            self.rings.set(meaning, points, chosen, labels, self.placing.value)

    def rows(self) -> list[ipw.Widget]:
        """The editor's rows of controls, for the widget's page."""
        return [
            html("<p><strong>Stimulus features.</strong> Drag a ring, or type its place.</p>"),
            row(*self.buttons.all, self.remove, self.feature, row(*self.place)),
            row(self.kind, self.add, self.placing, self.everywhere),
        ]

    @property
    def _history(self) -> History[pd.DataFrame]:
        """The history, read from the widget's `work`, which a failed load can put back."""
        return self._work[FEATURES]

    def _touched(self, ring: int | None, to: list[float] | None) -> None:
        """A click on a ring chooses its feature, one elsewhere adds one, and a drag moves it.

        `ring` is None for a click elsewhere. `to` is the new (x, y), or None for a click on a ring.
        """
        if to is None:
            self.show(self._stimulus, self._rows[ring or 0])
        elif ring is None:
            self._add(np.array([*to, *self._centre[2:]]))
        else:
            self._move(self._rows[ring], ["x", "y"], np.round(to, self._decimals))

    def _typed(self, control: ipw.FloatText) -> None:
        """Move the chosen feature along one axis, to the number in that axis's box."""
        self._move(self._chosen(), [control.description], [control.value])

    def _chosen(self) -> int:
        """The chosen feature's row in the table."""
        if self.feature.value is None:
            raise ValueError("There is no feature to change. Add one first.")
        return self.feature.value

    def _move(self, index: int, axes: list[str], place: Any) -> None:
        """Set these axes of the feature in the row `index`. A line or a region moves whole."""
        table = self.table.copy()
        table.loc[index, axes] = place
        shape = shapely.from_wkt(table.at[index, "geometry"] or None)
        geometry = ""  # a point needs only its coordinates
        if shape and shape.geom_type != "Point":
            shift = table.loc[index, ["x", "y"]] - self.table.loc[index, ["x", "y"]]
            geometry = shapely.affinity.translate(shape, *shift).wkt
        table.at[index, "geometry"] = geometry
        self._change(table, index)

    def _add(self, place: Floats) -> None:
        """Add a point of the typed kind at this place, and choose it."""
        if not (kind := self.kind.value.strip()):
            raise ValueError('A new feature needs a kind, such as "target".')
        new = {"stimulus": "" if self.everywhere.value else self._stimulus, "kind": kind}
        new.update(zip(self._axes, np.round(place, self._decimals), strict=True))
        table = tidy_features([*self.table.to_dict("records"), new], len(self._axes))
        self._change(table, len(self.table))

    def _remove(self) -> None:
        """Take the chosen feature out of the table, when Remove is pressed."""
        self._change(self.table.drop(self._chosen()).reset_index(drop=True))

    def _change(self, table: pd.DataFrame, choose: int | None = None) -> None:
        """Make this table the present one, in a step that can be undone."""
        self._keep(self._history.then(table), choose)

    def _keep(self, history: History[pd.DataFrame], choose: int | None = None) -> None:
        """Store the history and show its present table, with the row `choose` chosen."""
        self._work[FEATURES] = history
        self.show(self._stimulus, choose)


def _numbered(kinds: Iterable[str]) -> list[str]:
    """Names for features of these kinds, such as "target", "distractor 1" and "distractor 2"."""
    total = Counter(kinds)
    seen = Counter[str]()
    names = []
    for kind in kinds:
        seen[kind] += 1
        names.append(f"{kind} {seen[kind]}" if total[kind] > 1 else kind)
    return names
