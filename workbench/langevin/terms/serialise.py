"""Terms as plain data, in two forms.

- Report parameters and widgets use what a user would type, such as
  ``{"term": "Well", "kind": "target", "radius": 0.5}``: see `entries` and `from_entries`.
- Saved fits and models also need what a term took from the data: see `store_terms` and
  `restore_terms`.

A user's own term, such as a `Field` or a `Radial`, holds code, which is never written.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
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
    """Each term's class and its plain arguments, with those that it took from the data.

    The names of the terms' fields are so part of the stored format. "own" marks a user's term.
    """
    stored = []
    for term in potential:
        values = {field.name: getattr(term, field.name) for field in fields(term)}
        plain = {k: v for k, v in values.items() if isinstance(v, Real | str | tuple | None)}
        is_users = type(term) not in BUILT_IN.values()
        stored.append({"class": type(term).__name__, "own": is_users, "arguments": plain})
    return stored


def restore_terms(stored: list[Entry], again: Any) -> Potential:
    """The potential that `store_terms` stored.

    `again` has the user's own terms, in order: a term, a sum or a list. Any others in it are
    ignored.
    """
    given = list(
        sum(again, Potential()) if isinstance(again, list | tuple) else Potential.of(again)
    )
    terms = []
    for entry in stored:
        arguments = {  # a file gives tuples back as lists
            name: tuple(value) if isinstance(value, list) else value
            for name, value in entry["arguments"].items()
        }
        class_name = entry["class"]
        if entry["own"]:
            terms.append(replace(_take_match(given, class_name, arguments), **arguments))
        else:
            terms.append(BUILT_IN[class_name](**arguments))
    return Potential(tuple(terms))


def _take_match(given: list[Term], class_name: str, arguments: Entry) -> Term:
    """Remove and return the first given term of this class that has the stored kind and name."""
    identity = {key: arguments.get(key) for key in ("kind", "name")}
    for term in given:
        is_same = all(getattr(term, key, None) == value for key, value in identity.items())
        if is_same and type(term).__name__ == class_name:
            given.remove(term)
            return term
    kind, name = identity.values()
    raise ValueError(
        f'This result uses your own term {class_name} "{name or kind or ""}", whose code is not '
        "stored. Pass it again: wb.load(path, terms=...)."
    )


def _typed(term: Term) -> Entry:
    """The arguments that differ from their defaults, and a feature term's size in any case."""
    if isinstance(term, FeatureTerm):  # or else `from_entries` would give a well a radius
        return {**term._arguments(), term.size_field: getattr(term, term.size_field)}
    return term._arguments()


def _term(entry: Entry, radius: float | str) -> Term:
    """The built-in term of one typed entry, or an error that says what is wrong with the entry."""
    arguments = dict(entry)
    name = find_name(str(arguments.pop("term", "")), TERMS)
    if name not in TERMS:
        raise ValueError(
            f'terms: {entry} needs a "term" from {", ".join(TERMS)}, as in {_EXAMPLE}.'
        )
    term = TERMS[name]
    if issubclass(term, FeatureTerm) and term is not Barrier:
        arguments.setdefault(term.size_field, radius)
    if "kind" in arguments:
        arguments["kind"] = text(arguments["kind"])
    takes = [field.name for field in fields(term) if field.repr]
    if arguments.keys() - takes or ("kind" in takes and "kind" not in arguments):
        raise ValueError(f"terms: {name} takes {', '.join(takes) or 'nothing'}; it got {entry}.")
    try:
        return term(**arguments)
    except TypeError:
        raise ValueError(f"terms: {name} needs its {takes[0]}; it got {entry}.") from None
