"""Finding two things that differ but would be taken for one, such as "Blind" and "blind"."""

from collections.abc import Callable, Iterable, Iterator


def clashes(items: Iterable, key: Callable) -> Iterator[tuple]:
    """Pairs of different items with the same `key`: the first with that key, and a later one."""
    firsts: dict = {}
    for item in items:
        first = firsts.setdefault(key(item), item)
        if first != item:
            yield first, item
