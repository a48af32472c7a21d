"""Controls that choose a potential's terms, and the Python that builds the same potential."""

import ipywidgets as ipw

from workbench.langevin.terms import (
    MAX_DEGREE,
    Barrier,
    Drag,
    FeatureTerm,
    Gaussian,
    Gravity,
    Polynomial,
    Potential,
    Spline,
    Term,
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


class TermControls:
    """A shape and a drag for each kind of feature, one radius, and the general surface."""

    def __init__(self, owner: Widget, radius: float) -> None:
        self._owner = owner
        self.shapes: dict[str, ipw.Dropdown] = {}
        self.drags: dict[str, ipw.Checkbox] = {}
        self._kinds: list[str] = []
        self._row = row()
        self.radius = number_box("Radius", radius)
        self.general = ipw.Dropdown(description="General surface")
        self.general.options, self.general.value = ["polynomial", "spline", "off"], "polynomial"
        self.degree = ipw.IntSlider(4, min=1, max=MAX_DEGREE, description="Degree")
        self.degree.layout.width = "230px"
        owner.watch(self.radius, self.general, self.degree)

    def settings(self) -> dict[str, ipw.ValueWidget]:
        own = {"radius": self.radius, "general": self.general, "degree": self.degree}
        own |= {f"shape of {kind}": self.shapes[kind] for kind in self._kinds}
        return own | {f"drag of {kind}": self.drags[kind] for kind in self._kinds}

    def list_kinds(self, kinds: list[str], momentum: bool) -> None:
        """Offer these kinds of feature. Drag needs momentum."""
        for kind in (kind for kind in kinds if kind not in self.shapes):
            name = style.short(kind, 16)
            self.shapes[kind] = ipw.Dropdown(description=name, options=list(SHAPES))
            self.drags[kind] = ipw.Checkbox(True, description=f"{name} drag", indent=False)
            self._owner.watch(self.shapes[kind], self.drags[kind])
        for drag in self.drags.values():
            drag.disabled = not momentum
        self._kinds, self.radius.disabled = kinds, not kinds
        self.degree.disabled = self.general.value != "polynomial"
        self._row.children = [box for k in kinds for box in (self.shapes[k], self.drags[k])]

    def potential(self) -> Potential:
        shapes = {kind: SHAPES[self.shapes[kind].value] for kind in self._kinds}
        terms: list[Term] = [make(kind, self.radius.value) for kind, make in shapes.items() if make]
        terms += [Drag(kind, self.radius.value) for kind in self._braking()]
        general = {"polynomial": [Polynomial(self.degree.value)], "spline": [Spline()], "off": []}
        return Potential((*terms, *general[self.general.value]))  # type: ignore[misc]

    def adopt(self, kept: Potential) -> None:
        """Switch off whatever a fit had to leave out."""
        present = {(t.kind, isinstance(t, Drag)) for t in kept if isinstance(t, FeatureTerm)}
        for kind in self._kinds:
            self.shapes[kind].value = self.shapes[kind].value if (kind, False) in present else "off"
            self.drags[kind].value = (kind, True) in present
        degrees = [term.degree for term in kept if isinstance(term, Polynomial)]
        self.degree.value, self.general.value = (
            max(degrees, default=1),
            "polynomial" if degrees else "off",
        )

    def in_words(self) -> str:
        parts = []
        for kind in self._kinds:
            own = [self.shapes[kind].value, "drag" if kind in self._braking() else "off"]
            own = [word for word in own if word != "off"]
            parts += [f"{style.short(kind, 16)} {' + '.join(own)}"] if own else []
        parts += [f"radius {self.radius.value:g}"] if parts else []
        general = {"polynomial": [f"degree {self.degree.value}"], "spline": ["spline"], "off": []}
        return "; ".join(parts + general[self.general.value]) or "no potential"

    def rows(self) -> list[ipw.Widget]:
        return [self._row, row(self.radius, self.general, self.degree)]

    def _braking(self) -> list[str]:
        return [k for k in self._kinds if self.drags[k].value and not self.drags[k].disabled]


def source(potential: Potential) -> str:
    """Python for a potential of built-in terms, with a line for each."""
    calls = []
    for entry in entries(potential) or []:
        name, first = entry.pop("term"), [entry.pop(k) for k in ("kind", "degree") if k in entry]
        calls.append(call(f"wb.{name}", *first, **entry))
    return (
        "(\n    " + "\n    + ".join(calls) + "\n)" if len(calls) > 1 else "".join(calls) or "None"
    )
