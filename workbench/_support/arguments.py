"""Checks of what users pass, and the refusal of what their data cannot support."""

import math
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

from workbench._support.wording import listed

Labels = Mapping[str, Any]


class Refusal(ValueError):
    """The data cannot support what was asked, though the request itself is sound.

    Reports and widgets catch this alone, and decide by `cause` and `terms`, never by the words.
    `reason` is a sentence on what is wrong, and `advice` one on the way out. `cause` is a short tag
    for the kind of trouble, such as "restart" for a clock that goes back. `terms` are the terms of
    a model that are to blame, if any.
    """

    def __init__(
        self, reason: str, advice: str = "", cause: str = "data", terms: tuple[Any, ...] = ()
    ) -> None:
        super().__init__(reason, advice, cause, terms)
        self.reason = reason
        self.advice = advice
        self.cause = cause
        self.terms = terms

    def __str__(self) -> str:
        return f"{self.reason} {self.advice}".strip()


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """An argument as a whole number within limits."""
    if not _is_number(value) or not least <= value <= most or value % 1 != 0:
        limits = f" from {least} to {most:,}" if most < math.inf else f", {least} or more"
        raise ValueError(f"{name} must be a whole number{limits}, not {value!r}.")
    return int(value)


def positive(name: str, value: Any, meaning: str) -> float:
    """An argument as a number above zero, or an error that says what it means."""
    if not _is_number(value) or not 0 < value < math.inf:
        raise ValueError(f"{name} must be a number above zero ({meaning}), not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse an argument that is not among its choices."""
    if not isinstance(value, str) or value not in choices:
        quoted = (f'"{choice}"' for choice in choices)
        raise ValueError(f"{name} must be {listed(quoted, 'or')}, not {value!r}.")


def instance(value: Any, kinds: type | tuple[type, ...], expected: str) -> None:
    """Refuse an object of the wrong type. `expected` says what is wanted, and what makes one."""
    if not isinstance(value, kinds):
        raise TypeError(f"Expected {expected}, not {type(value).__name__}.")


def find_name(name: str, known: Iterable[Any]) -> str:
    """The one known name that differs from this at most in letter case; failing that, itself."""
    alike = [each for each in known if str(each).casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 else name


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
