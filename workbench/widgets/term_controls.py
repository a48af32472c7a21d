"""Controls that choose a potential's terms, and the Python that builds the same potential."""

import ipywidgets as ipw

from workbench.langevin.terms import (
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
from workbench.widgets.base import Widget, number_box, row
from workbench.widgets.recipe import call

SHAPES = {
    "well": Well,
    "well, each axis": lambda kind, radius: Well(kind, radius, per_axis=True),
    "Gaussian": Gaussian,
    "gravity": Gravity,
    "barrier": Barrier,
    "off": None,
}
_WIDE = ("Gaussian", "gravity")  # these pull from afar themselves
HEADING = {"Propulsion": Propulsion, "Wall friction": WallFriction}


class TermControls:
    """For each kind of feature a shape, a drag and a pull from afar; and the terms of no kind."""

    def __init__(self, owner: Widget, radius: float) -> None:
        self._owner, self._row = owner, row()
        self.shapes: dict[str, ipw.Dropdown] = {}
        self.drags: dict[str, ipw.Checkbox] = {}
        self.pulls: dict[str, ipw.Checkbox] = {}
        self._kinds: list[str] = []
        self.radius = number_box("Radius", radius)
        self.width = number_box("Width from afar", round(3 * radius, 12))
        general = ["polynomial", "spline", "off"]
        self.general = ipw.Dropdown(description="General surface", options=general)
        self.degree = ipw.IntSlider(4, min=1, max=MAX_DEGREE, description="Degree")
        self.degree.layout.width = "230px"
        self.heading = {name: ipw.Checkbox(description=name, indent=False) for name in HEADING}
        owner.watch(*self.settings().values())

    def settings(self) -> dict[str, ipw.ValueWidget]:
        own = {name: getattr(self, name) for name in ("radius", "width", "general", "degree")}
        for name, boxes in {"shape": self.shapes, "drag": self.drags, "pull": self.pulls}.items():
            own |= {f"{name} of {kind}": boxes[kind] for kind in self._kinds}
        return own | self.heading

    def list_kinds(self, kinds: list[str], momentum: bool, paper: bool) -> None:
        """Offer these kinds of feature, and the terms that the method can fit."""
        for kind in kinds:
            if kind not in self.shapes:
                name = style.short(kind, 16)
                self.shapes[kind] = ipw.Dropdown(description=name, options=list(SHAPES))
                self.drags[kind] = ipw.Checkbox(True, description=f"{name} drag", indent=False)
                self.pulls[kind] = ipw.Checkbox(True, description=f"{name} from afar", indent=False)
                self._owner.watch(self.shapes[kind], self.drags[kind], self.pulls[kind])
            self.drags[kind].disabled = not momentum
            self.pulls[kind].disabled = self.shapes[kind].value in _WIDE
        for box in self.heading.values():
            box.disabled = paper or not momentum
        if kinds != self._kinds:
            self._row.children = [row(self.shapes[k], self.drags[k], self.pulls[k]) for k in kinds]
        self._kinds, self.radius.disabled, self.width.disabled = kinds, not kinds, not kinds
        self.degree.disabled = self.general.value != "polynomial"

    def potential(self) -> Potential:
        """The terms, in the order of `default_potential`."""
        terms: list[Term] = []
        for kind in self._kinds:
            terms += [Gaussian(kind, self.width.value)] if _on(self.pulls[kind]) else []
            if make := SHAPES[self.shapes[kind].value]:
                terms.append(make(kind, self.radius.value))
        terms += [Drag(kind, self.radius.value) for kind in self._kinds if _on(self.drags[kind])]
        terms += [make() for name, make in HEADING.items() if _on(self.heading[name])]
        general = {"polynomial": [Polynomial(self.degree.value)], "spline": [Spline()], "off": []}
        return Potential((*terms, *general[self.general.value]))  # type: ignore[misc]

    def adopt(self, kept: Potential) -> None:
        """Show the default potential, or as much of it as a fit has kept."""
        present = {(type(term), getattr(term, "kind", None)): term for term in kept}
        for kind in self._kinds:
            self.shapes[kind].value = "well" if (Well, kind) in present else "off"
            self.drags[kind].value = (Drag, kind) in present
            self.pulls[kind].value = (Gaussian, kind) in present
        for name, make in HEADING.items():
            self.heading[name].value = (make, None) in present
        for term in kept:
            self.width.value = term.size if isinstance(term, Gaussian) else self.width.value
            self.degree.value = term.degree if isinstance(term, Polynomial) else self.degree.value
        self.general.value = "polynomial" if (Polynomial, None) in present else "off"

    def in_words(self) -> str:
        parts = []
        for kind in self._kinds:
            own = [self.shapes[kind].value] if self.shapes[kind].value != "off" else []
            own += ["drag"] * _on(self.drags[kind])
            own += [f"from afar {self.width.value:g}"] * _on(self.pulls[kind])
            parts += [f"{style.short(kind, 16)} {' + '.join(own)}"] if own else []
        parts += [f"radius {self.radius.value:g}"] if parts else []
        parts += [name.lower() for name, box in self.heading.items() if _on(box)]
        general = {"polynomial": [f"degree {self.degree.value}"], "spline": ["spline"], "off": []}
        return "; ".join(parts + general[self.general.value]) or "no potential"

    def rows(self) -> list[ipw.Widget]:
        sizes = row(self.radius, self.width, *self.heading.values())
        return [self._row, sizes, row(self.general, self.degree)]


def _on(box: ipw.Checkbox) -> bool:
    return box.value and not box.disabled


def source(potential: Potential) -> str:
    """Python for a potential of built-in terms, with a line for each."""
    calls = []
    for entry in entries(potential) or []:
        name, first = entry.pop("term"), [entry.pop(k) for k in ("kind", "degree") if k in entry]
        calls.append(call(f"wb.{name}", *first, **entry))
    return (
        "(\n    " + "\n    + ".join(calls) + "\n)" if len(calls) > 1 else "".join(calls) or "None"
    )
