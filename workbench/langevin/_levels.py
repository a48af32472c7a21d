"""Checks of a `LangevinModel`'s arguments, each of which may have a value for every level.

A *level* is a value of the model's label `by`, as text. So a mass may be 0.2, or
``{"blind": 0.2, "sighted": 0.3}``. A model without `by` has the one level "".
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arguments import positive
from workbench._support.arrays import Floats
from workbench.trajectories.dataset import text


def checked(given: Any, check: Callable[[Any], Any]) -> Any:
    """One checked value, or a dict of one for each level."""
    if not isinstance(given, Mapping):
        return check(given)
    values = {text(level): check(value) for level, value in given.items()}
    return values[""] if list(values) == [""] else values


def for_level(value: Any, level: str) -> Any:
    """A level's part of what `checked` gave."""
    return value[level] if isinstance(value, dict) else value


def strength_table(
    strengths: Any, others: dict[str, Any], names: list[str], by: str | None
) -> pd.DataFrame:
    """The strengths as a table, with a row for each of the `names` and a column for each level.

    `others` are the model's other `checked` arguments. The levels are all that any argument names,
    and an argument that names some must name them all. A strength that is not given is 0.
    """
    named = []
    if isinstance(strengths, pd.DataFrame):
        named = list(map(text, strengths.columns))
        strengths = strengths.to_dict("index")
    strengths = {name: checked(value, float) for name, value in (strengths or {}).items()}
    check_names(strengths, names)
    arguments = [*strengths.items(), *others.items()]
    varying = [(name, value) for name, value in arguments if isinstance(value, dict)]
    named += [level for _, by_level in varying for level in by_level]
    levels = [level for level in dict.fromkeys(named) if level] or [""]
    if by is None and levels != [""]:
        raise ValueError('Values for several levels need by=, such as by="group".')
    for name, by_level in varying:
        if missing := [level for level in levels if level not in by_level]:
            raise ValueError(
                f'{name} needs a value for every level, and has none for "{missing[0]}".'
            )
    table = [[for_level(strengths.get(name, 0.0), level) for level in levels] for name in names]
    if not np.isfinite(table).all():
        raise ValueError("Every strength needs a finite number for every level.")
    return pd.DataFrame(table, pd.Index(names, name="term"), levels, dtype=float)


def check_names(given: Any, names: list[str]) -> None:
    """Raise an error if any of the given names is not among `names`."""
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f'No strength is called "{unknown[0]}". They are: {", ".join(names)}.')


def size(name: str, value: Any, below: float = np.inf) -> float:
    """A number from zero up."""
    number = 0.0 if np.array_equal(value, 0) else positive(name, value, "or 0 for none")
    if number >= below:
        raise ValueError(f"{name} must be under {below:g}, not {value!r}.")
    return number


def deviations(values: ArrayLike, dims: int) -> Floats:
    """The tracker's noise on each axis."""
    if np.shape(values) not in ((), (dims,)):
        raise ValueError("tracker_noise must be one number, or one for each axis.")
    return np.array([size("tracker_noise", value) for value in np.broadcast_to(values, dims)])


def covariance(noise: ArrayLike, dims: int) -> Floats:
    """The random force's covariance matrix."""
    matrix = np.asarray(noise if np.asarray(noise).dtype.kind in "iuf" else np.nan, dtype=float)
    if matrix.shape in ((), (dims,)):
        matrix = np.eye(dims) * matrix
    symmetric = matrix.shape == (dims, dims) and np.allclose(matrix, matrix.T, atol=0)
    if not symmetric or np.linalg.eigvalsh(matrix).min() < 0:
        raise ValueError(f"noise must be a variance, or a {dims} by {dims} covariance matrix.")
    return matrix
