"""Terms as plain data: ``{"term": "Well", "kind": "target", "radius": 0.5}``.

Report parameters, widgets and saved files all use these entries. A user's own term holds code,
which is never written.
"""

from collections.abc import Sequence
from dataclasses import Field, fields, replace
from numbers import Real
from typing import Any

from workbench._support.arguments import find_name
from workbench.langevin.terms.base import Potential, Term
from workbench.langevin.terms.features import (
    Barrier,
    Drag,
    FeatureTerm,
    Gaussian,
    Gravity,
    Well,
    Zohdi,
)
from workbench.langevin.terms.heading import Propulsion, WallFriction
from workbench.langevin.terms.surfaces import Drift, Intercept, Polynomial, Spline, Spring
from workbench.trajectories.dataset import text

Entry = dict[str, Any]

TERMS: dict[str, type[Term]] = {
    term.__name__: term
    for term in (
        *(Barrier, Drag, Gaussian, Gravity, Well, Zohdi),
        *(Drift, Polynomial, Spline, Propulsion, WallFriction),
    )
}
BUILT_IN = TERMS | {"Intercept": Intercept, "Spring": Spring}  # the paper's method adds these
# What terms take from the data: each private field, and its key in a saved file, which stays.
ADAPTED = {
    "first_axis": "first_axis",
    "centre": "centre",
    "lowest": "lowest",
    "last_square": "last_square",
    "low": "low",
    "high": "high",
    "nudge": "nudge",
    "outline": "outline",
}
_EXAMPLE = "[{term: Gaussian, kind: target, width: 0.5}, {term: Spline}]"


def entries(potential: Potential) -> list[Entry] | None:
    """The arguments that a user would type; None if a term is the user's own."""
    if not all(type(term) in TERMS.values() for term in potential):
        return None
    return [{"term": type(term).__name__, **_typed(term)} for term in potential]


def from_entries(terms: Sequence[Entry], radius: float | str) -> Potential:
    """The potential that a user typed. A feature term without a radius or width gets `radius`."""
    if not isinstance(terms, list | tuple) or not all(isinstance(each, dict) for each in terms):
        raise ValueError(f"terms must be a list such as {_EXAMPLE}, not {terms!r}.")
    return Potential(tuple(_term(entry, radius) for entry in terms))


def store_terms(potential: Potential) -> list[Entry]:
    """Each term's class and its plain arguments, with those that it took from the data."""
    stored = []
    for term in potential:
        values = {ADAPTED.get(own.name, own.name): getattr(term, own.name) for own in fields(term)}
        plain = {k: v for k, v in values.items() if isinstance(v, Real | str | tuple | None)}
        stored.append({"class": type(term).__name__, "own": _is_own(term), "arguments": plain})
    return stored


def restore_terms(stored: list[Entry], again: Any) -> Potential:
    """The potential. `again` has the user's own terms, in order; any others in it are ignored."""
    given = sum(again, Potential()) if isinstance(again, list | tuple) else Potential.of(again)
    own = [term for term in given if _is_own(term)]
    terms, field = [], {key: name for name, key in ADAPTED.items()}
    for entry in stored:
        arguments = {
            field.get(k, k): tuple(v) if isinstance(v, list) else v
            for k, v in entry["arguments"].items()
        }
        if not entry["own"]:
            terms.append(BUILT_IN[entry["class"]](**arguments))
            continue
        match = next((term for term in own if _stands_for(term, entry)), None)
        if match is None:
            raise ValueError(
                f"This result uses your own term {entry['class']} "
                f'"{arguments.get("name", arguments.get("kind", ""))}", whose code is not stored. '
                "Pass it again: wb.load(path, terms=...)."
            )
        own.remove(match)
        terms.append(replace(match, **arguments))
    return Potential(tuple(terms))


def _is_own(term: Term) -> bool:
    return type(term) not in BUILT_IN.values()


def _stands_for(term: Term, entry: Entry) -> bool:
    alike = (getattr(term, key, None) == entry["arguments"].get(key) for key in ("kind", "name"))
    return type(term).__name__ == entry["class"] and all(alike)


def _typed(term: Term) -> Entry:
    size = getattr(term, "size_field", None)
    values = ((own, getattr(term, own.name)) for own in _settable(type(term)))
    return {own.name: value for own, value in values if value != own.default or own.name == size}


def _settable(term: type[Term]) -> list[Field]:
    return [own for own in fields(term) if own.repr]


def _term(entry: Entry, radius: float | str) -> Term:
    arguments = dict(entry)
    name = find_name(str(arguments.pop("term", "")), TERMS)
    if name not in TERMS:
        raise ValueError(
            f'terms: {entry} needs a "term" from {", ".join(TERMS)}, as in {_EXAMPLE}.'
        )
    term = TERMS[name]
    if issubclass(term, FeatureTerm) and term is not Barrier:
        arguments.setdefault(str(term.size_field), radius)
    if "kind" in arguments:
        arguments["kind"] = text(arguments["kind"])
    takes = [own.name for own in _settable(term)]
    if not set(arguments) <= set(takes) or ("kind" in takes and "kind" not in arguments):
        raise ValueError(f"terms: {name} takes {', '.join(takes) or 'nothing'}; it got {entry}.")
    try:
        return term(**arguments)
    except TypeError:
        raise ValueError(f"terms: {name} needs its {takes[0]}; it got {entry}.") from None
