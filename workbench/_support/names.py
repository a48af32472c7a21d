"""Names as users type them."""

from collections.abc import Iterable
from typing import Any


def find_name(name: str, known: Iterable[Any]) -> str:
    """The one known name that differs from this at most in letter case; failing that, itself."""
    alike = [each for each in known if str(each).casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 else name
