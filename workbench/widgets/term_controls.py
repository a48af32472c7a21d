"""Controls that choose a potential's terms, and the Python that builds the same potential.

For each kind of feature, `PotentialFitter` offers three terms. The *shape* acts on contact, within
the radius. The *drag* changes the speed there. The *pull* acts from afar, over the larger width.
The *heading* terms and the *general* surface belong to no feature.

The fitter calls `list_kinds` and then `potential` before each fit, and `adopt` when it opens.
`events.watch` makes it fit again whenever one of the given controls changes.
"""

from functools import partial
from typing import NamedTuple

import ipywidgets as ipw

from workbench.langevin.terms import (
    AFAR,
    MAX_DEGREE,
    Barrier,
    Drag,
    Gaussian,
    Gravity,
    Polynomial,
    Potential,
    Propulsion,
    Spline,
    Term,
    WallFriction,
    Well,
    entries,
)
from workbench.plot import style
from workbench.widgets.base import number_box, row
from workbench.widgets.events import Events
from workbench.widgets.recipe import call

SHAPES = {
    "well": Well,
    "well, each axis": partial(Well, per_axis=True),
    "Gaussian": Gaussian,
    "gravity": Gravity,
    "barrier": Barrier,
    "off": None,
}
# The choices of a pull. The code reads the key, as a list's `label`; saved files hold the value.
PULLS = {"Gaussian": True, "wide well": "well", "off": False}
WIDE_SHAPES = ("Gaussian", "gravity")  # these pull from afar themselves
HEADING = {"Propulsion": Propulsion, "Wall friction": WallFriction}


class KindControls(NamedTuple):
    """What one kind of feature does: on contact, to the speed, and from afar."""

    shape: ipw.Dropdown
    drag: ipw.Checkbox
    pull: ipw.Dropdown


class TermControls:
    """For each kind of feature its `KindControls`; and the terms of no kind."""

    def __init__(self, events: Events, radius: float) -> None:
        self.kinds: dict[str, KindControls] = {}  # those that the features have now
        self._every_kind: dict[str, KindControls] = {}  # so that Undo brings a kind's choices back
        self._events = events
        self._row = row()
        self.radius = number_box("Radius", radius)
        self.width = number_box("Width from afar", AFAR * radius)
        surfaces = ["polynomial", "spline", "off"]
        self.general = ipw.Dropdown(description="General surface", options=surfaces)
        self.degree = ipw.IntSlider(
            4, 1, MAX_DEGREE, description="Degree", layout={"width": "230px"}
        )
        self.heading = {name: ipw.Checkbox(description=name, indent=False) for name in HEADING}
        events.watch(*self.settings().values())

    def settings(self) -> dict[str, ipw.ValueWidget]:
        """The controls, by the names that they are saved under."""
        controls = {name: getattr(self, name) for name in ("radius", "width", "general", "degree")}
        for kind, (shape, drag, pull) in self.kinds.items():
            controls |= {
                f"shape of {kind}": shape,
                f"drag of {kind}": drag,
                f"pull of {kind}": pull,
            }
        return controls | self.heading

    def list_kinds(self, kinds: list[str], momentum: bool, paper: bool) -> None:
        """Offer these kinds of feature, and the terms that the method can fit."""
        if kinds != list(self.kinds):
            self.kinds = {kind: self._every_kind.get(kind) or self._new(kind) for kind in kinds}
            self._every_kind |= self.kinds
            self._row.children = [row(*controls) for controls in self.kinds.values()]
        for shape, drag, pull in self.kinds.values():
            drag.disabled = not momentum
            pull.disabled = shape.value in WIDE_SHAPES
        for box in self.heading.values():
            box.disabled = paper or not momentum
        self.radius.disabled = self.width.disabled = not kinds
        self.degree.disabled = self.general.value != "polynomial"

    def potential(self) -> Potential:
        """The terms, in the order of `default_potential`."""
        pulls: list[Term] = []
        drags: list[Term] = []
        for kind, (shape, drag, pull) in self.kinds.items():
            afar = "off" if pull.disabled else pull.label
            if afar == "Gaussian":
                pulls.append(Gaussian(kind, self.width.value))
            if make := SHAPES[shape.value]:
                pulls.append(make(kind, self.radius.value))  # type: ignore[operator]
            if afar == "wide well":
                pulls.append(Well(kind, self.width.value))
            if _ticked(drag):
                drags.append(Drag(kind, self.radius.value))
        heading = [term() for name, term in HEADING.items() if _ticked(self.heading[name])]
        general = {"polynomial": [Polynomial(self.degree.value)], "spline": [Spline()], "off": []}
        return Potential((*pulls, *drags, *heading, *general[self.general.value]))  # type: ignore[misc]

    def adopt(self, potential: Potential) -> None:
        """Set the controls to a potential: the default one, or as much of it as a fit has kept.

        The controls start with every usual term on, so this mostly switches terms off.
        """
        # Each term's class, its kind of feature, and its radius or width.
        present = {(type(t), getattr(t, "kind", None), getattr(t, "size", None)) for t in potential}
        radius = self.radius.value
        width = self.width.value
        for kind, (shape, drag, pull) in self.kinds.items():
            if shape.value == "well" and (Well, kind, radius) not in present:
                shape.value = "off"
            drag.value = (Drag, kind, radius) in present
            if (Well, kind, width) in present:
                pull.label = "wide well"
            elif (Gaussian, kind, width) not in present:
                pull.label = "off"
        classes = {type(term) for term in potential}
        for name, term in HEADING.items():
            self.heading[name].value = term in classes
        degrees = [term.degree for term in potential if isinstance(term, Polynomial)]
        if degrees:
            (self.degree.value,) = degrees
        elif Spline not in classes:
            self.general.value = "off"

    def rows(self) -> list[ipw.Widget]:
        """The rows of controls, for the widget's page."""
        sizes = row(self.radius, self.width, *self.heading.values())
        return [self._row, sizes, row(self.general, self.degree)]

    def _new(self, kind: str) -> KindControls:
        """The controls for a kind that has none yet."""
        name = style.short(kind, 16)
        controls = KindControls(
            ipw.Dropdown(description=name, options=list(SHAPES)),
            ipw.Checkbox(True, description=f"{name} drag", indent=False),
            ipw.Dropdown(description=f"{name} from afar", options=PULLS),
        )
        self._events.watch(*controls)
        return controls


def _ticked(box: ipw.Checkbox) -> bool:
    """Whether a box is ticked, and applies."""
    return box.value and not box.disabled


def source(potential: Potential) -> str:
    """Python for a potential of built-in terms, with a line for each."""
    # An entry is a term's class and arguments, such as {"term": "Polynomial", "degree": 3}.
    calls = [call(f"wb.{entry.pop('term')}", **entry) for entry in entries(potential) or []]
    lines = "\n    + ".join(calls)
    return f"(\n    {lines}\n)" if calls else "None"
