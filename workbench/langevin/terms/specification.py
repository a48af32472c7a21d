"""A potential as plain data, as a report's parameters hold it and a widget shows it."""

from collections.abc import Sequence
from dataclasses import Field, fields
from typing import Any

from workbench._support.arguments import find_name
from workbench.langevin.terms.base import Potential, Term
from workbench.langevin.terms.features import Barrier, Drag, FeatureTerm
from workbench.langevin.terms.serialise import BUILT_IN
from workbench.langevin.terms.surfaces import Intercept, Polynomial, Spring
from workbench.trajectories.dataset import text

Entry = dict[str, Any]

TERMS = {name: term for name, term in BUILT_IN.items() if term not in (Intercept, Spring)}
_EXAMPLE = "[{term: Gaussian, kind: target, width: 0.5}, {term: Spline}]"


def potential_from(
    terms: Sequence[Entry] | None,
    kinds: Sequence[str],
    radius: float | str,
    drag: bool = False,
    degree: int | None = 0,
) -> Potential:
    """The listed terms, or else a Well for each of `kinds`; then a Drag and a Polynomial.

    A feature term without a radius or width gets `radius`. With `drag`, each kind that has a
    term other than a Barrier also gets a Drag. A `degree` of 0 adds no polynomial, and nor does
    any if the list has a surface of its own.
    """
    terms = [{"term": "Well", "kind": kind} for kind in kinds] if terms is None else terms
    if not isinstance(terms, list | tuple) or not all(isinstance(each, dict) for each in terms):
        raise ValueError(f"terms must be a list such as {_EXAMPLE}, not {terms!r}.")
    made = [_term(entry, radius) for entry in terms]
    if drag:
        own = [term for term in made if isinstance(term, FeatureTerm)]
        braked = {term.kind for term in own if isinstance(term, Drag)}
        felt = dict.fromkeys(term.kind for term in own if not isinstance(term, Barrier))
        made += [Drag(kind, radius) for kind in felt if kind not in braked]  # type: ignore[arg-type]
    if degree and not any(isinstance(term, Polynomial) or term.penalised for term in made):
        made.append(Polynomial(degree))
    return Potential(tuple(made))


def entries(potential: Potential) -> list[Entry] | None:
    """The list that `potential_from` takes; None if a term is the user's own, and so holds code."""
    if not all(type(term) in TERMS.values() for term in potential):
        return None
    return [{"term": type(term).__name__, **_arguments(term)} for term in potential]


def _arguments(term: Term) -> Entry:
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
