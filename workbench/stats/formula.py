"""Formulas such as ``group * day + cohort``, and their design matrices.

A formula is parsed and never run. Contrasts sum to zero and trends are centred, so that a main
effect is an average over whatever it interacts with.

`effects` and the Langevin fit's design call `parse_formula`. The terms:

- A *label* is a column of the table, and a *variable* a label as the formula writes it, such as
  ``day`` or ``C(day)``.
- A variable is a *trend* if it is numeric. Otherwise it is a *factor*, whose values are *levels*.
- A *term* is one variable (a main effect) or several (an interaction). Its name, such as
  ``group:day``, is called an *effect*.
"""

import re
from dataclasses import dataclass
from itertools import chain, combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, find_name, instance
from workbench._support.arrays import Bools, Floats
from workbench.stats.regression import NEGLIGIBLE
from workbench.stats.tables import label_column, ordered_levels

MEAN = "(mean)"  # the name, and the effect, of the first column
MAX_COLUMNS = 200  # of the design matrix
MAX_LENGTH = 500  # characters
MAX_EXPANSION = 2**14  # so many terms take a third of a second to write out
# A label is in backticks, or is all that stands between two signs: it may have spaces and hyphens.
_LABEL = r"`[^`]+`|[^\s+*:()`~](?:[^+*:()`~]*[^\s+*:()`~])?"
_VARIABLE = re.compile(rf"C\s*\(\s*(?P<factor>{_LABEL})\s*\)|(?P<label>{_LABEL}|~)")


@dataclass(frozen=True)
class Formula:
    """A formula, with what it has taken from a table of labels. Every field is fit for JSON."""

    text: str
    terms: list[list[str]]  # the variables of each, main effects first
    levels: dict[str, list[Any]]  # of each factor, in their order
    centres: dict[str, float]  # the mean of each trend

    @property
    def variables(self) -> list[str]:
        """Its factors, and then its trends."""
        return [*self.levels, *self.centres]

    @property
    def labels(self) -> list[str]:
        """The labels that it reads."""
        return list(dict.fromkeys(map(_label, self.variables)))

    @property
    def effects(self) -> list[str]:
        """For each column, the term that it belongs to, such as ``group:day``."""
        return [MEAN] + [":".join(term) for term in self.terms for _ in range(self._width(term))]

    def compared(self, effect: str) -> tuple[Any, Any]:
        """The levels a and b of an effect whose coefficient is b minus a; otherwise two None.

        An interaction of factors joins their levels, as in "blind:pre" and "sighted:post".
        """
        term = next((term for term in self.terms if ":".join(term) == effect), [])
        factors = [self.levels[name] for name in term if name in self.levels]
        if not factors or self._width(term) > 1:
            return None, None
        a, b = (":".join(map(str, side)) for side in zip(*factors, strict=True))
        return (a, b) if len(factors) > 1 else tuple(factors[0])

    def columns_with(self, variable: str) -> Bools:
        """Which columns belong to a variable or to an interaction with it."""
        return np.isin(self.effects, [":".join(term) for term in self.terms if variable in term])

    def matrix(self, table: pd.DataFrame) -> Floats:
        """The (row, column) design matrix for these or other trials, with ones in column 0.

        A factor has a column for each level but the first, whose coefficient is that level
        minus the first. A trend's coefficient is the change for one unit of its label.
        """
        coded = {name: self._coded(name, table) for name in self.variables}
        columns = [np.ones(len(table))]
        for term in self.terms:
            columns += [
                np.prod(parts, axis=0) for parts in product(*(coded[name] for name in term))
            ]
        return np.column_stack(columns)

    def _width(self, term: list[str]) -> int:
        """How many columns of the design matrix a term has."""
        return prod(len(self.levels[name]) - 1 for name in term if name in self.levels)

    def _coded(self, name: str, table: pd.DataFrame) -> Floats:
        """A variable's (column, row) values: a centred trend, or centred indicators of levels."""
        values = _values(name, table)
        if name in self.centres:
            return values.to_numpy(float)[None] - self.centres[name]
        levels = self.levels[name]
        codes = pd.Index(levels, dtype=object).get_indexer(_plain(values))
        if codes.min() < 0:
            raise ValueError(f'The design has no {_label(name)} "{values.iloc[codes.argmin()]}".')
        return np.eye(len(levels))[1:, codes] - 1 / len(levels)


def parse_formula(text: str, table: pd.DataFrame) -> Formula:
    """The design that a formula describes, for a table with a column for each label.

    ``+`` adds terms, ``a:b`` is an interaction, and ``a * b`` is ``a + b + a:b``. A numeric label
    is a trend, and any other a factor; ``C(day)`` makes a factor of numbers. Backticks protect a
    name with one of these signs in it, and ``1`` is the mean alone.
    """
    terms = _terms(text)
    _check_terms(terms, table)
    levels = {}
    centres = {}
    for name in dict.fromkeys(chain(*terms)):
        label = _label(name)
        values = _values(name, table)
        if values.nunique() < 2:
            raise Refusal(f'"{label}" has only one value, so it can have no effect.')
        if values.dtype.kind in "iuf" and name == label:
            centres[name] = float(values.mean())
        else:
            levels[name] = list(dict.fromkeys(_plain(ordered_levels(values))))
    formula = Formula(text, terms, levels, centres)
    if (width := sum(map(formula._width, terms))) > MAX_COLUMNS:
        raise ValueError(
            f'The formula "{text}" needs {width:,} coefficients, and the limit is {MAX_COLUMNS}. '
            "Use fewer interactions, or a trend in place of a factor with many levels."
        )
    _check_rank(formula, formula.matrix(table))
    return formula


def _terms(text: str) -> list[list[str]]:
    """The variables of each term, main effects first.

    The `formulaic` library expands the formula. Each variable is first replaced by a placeholder
    (v1, v2 and so on), so that the library is given no code to run, and takes no character of a
    label for an operator.
    """
    import formulaic

    instance(text, str, 'a formula in text, such as "group * day"')
    placeholders = {"1": "1"}

    def placeholder(match: re.Match[str]) -> str:
        name = f"C({match['factor']})" if match["factor"] else match["label"]
        return f" {placeholders.setdefault(name.replace('`', ''), f'v{len(placeholders)}')} "

    source = _VARIABLE.sub(placeholder, text.strip().removeprefix("~"))
    # Bound the number of terms before expanding, which takes exponential time. A product such as
    # (v1 + v2) * v3 has at most (2 + 1) * (1 + 1) terms. Each "v" in `source` is one variable.
    most_terms = prod(stretch.count("v") + 1 for stretch in re.split("[*:]", source))
    if len(text) > MAX_LENGTH or most_terms > MAX_EXPANSION:
        raise ValueError(
            f"The formula has over {MAX_COLUMNS} terms or {MAX_LENGTH} characters. "
            "Use fewer interactions."
        )
    try:
        parsed = formulaic.Formula(f"0 + {source}")
    except formulaic.errors.FormulaicError:
        raise ValueError(
            f'Cannot read the formula "{text}". A formula has only labels, C(label), "+", "*", '
            '":" and pairs of brackets, as in "group * day + cohort".'
        ) from None
    names = dict(zip(placeholders.values(), placeholders, strict=True))
    return [[names[factor.expr] for factor in term.factors] for term in parsed if term.degree]


def _check_terms(terms: list[list[str]], table: pd.DataFrame) -> None:
    """Refuse a term that is taken away, and an interaction without the terms that it joins."""
    for name in chain(*terms):
        if " - " in name and find_name(_label(name), table.columns) not in table:
            raise ValueError(
                f'The formula has "{name}", but cannot take terms away. List those that you want, '
                'as in "group + day".'
            )
    known = set(map(frozenset, [[], *terms]))
    for term in terms:
        if not known.issuperset(map(frozenset, combinations(term, len(term) - 1))):
            raise ValueError(
                f'The formula has "{":".join(term)}" without all its parts. '
                f'Write "{" * ".join(term)}".'
            )


def _label(variable: str) -> str:
    """The label that a variable reads: ``day`` for ``C(day)``."""
    return re.sub(r"^C\((.+)\)$", r"\1", variable)


def _values(variable: str, table: pd.DataFrame) -> pd.Series:
    """The table's column for a variable, which must have no blanks."""
    label = _label(variable)
    values = table[label_column(table, label)]
    if (blank := values.isna() | values.isin(["", np.inf, -np.inf])).any():
        raise ValueError(
            f'"{label}" is missing for {blank.sum():,} of the {blank.size:,} rows, such '
            f'as "{blank.idxmax()}". Fill it in, or leave those trials out with wb.exclude.'
        )
    return values


def _plain(values: Any) -> list[Any]:
    """Levels as numbers or text, with 2.0 as 2."""
    plain = pd.Series(values, dtype=object).convert_dtypes()
    return (plain if pd.api.types.is_numeric_dtype(plain) else plain.astype(str)).tolist()


def _check_rank(formula: Formula, matrix: Floats) -> None:
    """Refuse a design in which some column is a linear combination of the columns before it."""
    sizes = np.linalg.norm(matrix, axis=0)
    # R's diagonal has each column's distance from the earlier ones. Columns beyond the number of
    # rows have none left.
    distances = abs(np.diagonal(np.linalg.qr(matrix, mode="r")))
    distances = np.pad(distances, (0, sizes.size - distances.size))
    if np.any(aliased := distances <= NEGLIGIBLE * sizes):
        raise Refusal(
            f'The effect of "{formula.effects[np.argmax(aliased)]}" cannot be told from the terms '
            "before it: it follows from them, or some combination of levels has no trials.",
            "Leave it out of the formula.",
        )
