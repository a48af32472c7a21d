"""Terms as plain values. A user's own term holds code, which is never stored."""

from dataclasses import fields, replace
from numbers import Real
from typing import Any

from workbench.langevin.terms.base import Potential, Term
from workbench.langevin.terms.features import Barrier, Drag, Gaussian, Gravity, Well, Zohdi
from workbench.langevin.terms.surfaces import Drift, Intercept, Polynomial, Spline, Spring

BUILT_IN: dict[str, type[Term]] = {
    term.__name__: term
    for term in (
        *(Barrier, Drag, Gaussian, Gravity, Well, Zohdi),
        *(Drift, Intercept, Polynomial, Spline, Spring),
    )
}


def store_terms(potential: Potential) -> list[dict[str, Any]]:
    """Each term's class and its plain arguments, as JSON can hold them."""
    stored = []
    for term in potential:
        values = {own.name: getattr(term, own.name) for own in fields(term)}
        plain = {k: v for k, v in values.items() if isinstance(v, Real | str | tuple | None)}
        stored.append({"class": type(term).__name__, "own": _is_own(term), "arguments": plain})
    return stored


def restore_terms(stored: list[dict[str, Any]], again: Any) -> Potential:
    """The potential. `again` has the user's own terms, in order; any others in it are ignored."""
    given = sum(again, Potential()) if isinstance(again, list | tuple) else Potential.of(again)
    own = [term for term in given if _is_own(term)]
    terms = []
    for entry in stored:
        arguments = {
            k: tuple(v) if isinstance(v, list) else v for k, v in entry["arguments"].items()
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


def _stands_for(term: Term, entry: dict[str, Any]) -> bool:
    alike = (getattr(term, key, None) == entry["arguments"].get(key) for key in ("kind", "name"))
    return type(term).__name__ == entry["class"] and all(alike)
