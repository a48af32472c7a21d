"""Formulas such as ``group * day + cohort``, and their design matrices.

A formula is parsed and never run. Contrasts sum to zero and trends are centred, so that a main
effect is an average over whatever it interacts with.
"""

import ast
import re
from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, instance
from workbench._support.arrays import Bools, Floats
from workbench.stats.tables import label_column, ordered_levels

MEAN = "(mean)"  # the name, and the effect, of the first column
MAX_COLUMNS = 200
MAX_LENGTH = 500  # characters
_TOKEN = re.compile(r"C\s*\(\s*(?:`[^`]+`|[^`()]+)\s*\)|`[^`]+`|[^\s+*:()`~][^+*:()`~]*|\S")
_IN_PYTHON = {"+": "+", "*": "*", ":": "**", "(": "(", ")": ")"}  # these bind in the same order

_Term = tuple[str, ...]  # the variables that are multiplied


@dataclass(frozen=True)
class Formula:
    """A formula, with what it has taken from a table of labels. Every field is fit for JSON.

    A variable is a label as the formula writes it, such as ``day`` or ``C(day)``.
    """

    text: str
    terms: list[list[str]]  # the variables of each, main effects first
    levels: dict[str, list[Any]]  # of each factor, in their order
    centres: dict[str, float]  # of each trend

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
            columns += [np.prod(own, axis=0) for own in product(*(coded[name] for name in term))]
        return np.column_stack(columns)

    def _width(self, term: list[str]) -> int:
        return prod(len(self.levels[name]) - 1 for name in term if name in self.levels)

    def _coded(self, name: str, table: pd.DataFrame) -> Floats:
        """A variable's (column, row) values."""
        values = _values(name, table)
        if name in self.centres:
            return values.to_numpy(float)[None] - self.centres[name]
        codes = pd.Index(self.levels[name], dtype=object).get_indexer(_plain(values))
        if np.any(codes < 0):
            raise ValueError(f'The design has no {_label(name)} "{values[codes < 0].iloc[0]}".')
        count = len(self.levels[name])
        return (codes == np.arange(1, count)[:, None]) - 1 / count


def parse_formula(text: str, table: pd.DataFrame) -> Formula:
    """The design that a formula describes, for a table with a column for each label.

    ``+`` adds terms, ``a:b`` is an interaction, and ``a * b`` is ``a + b + a:b``. A numeric label
    is a trend, and any other a factor; ``C(day)`` makes a factor of numbers. Backticks protect a
    name with one of these signs in it, and ``1`` is the mean alone.
    """
    terms, levels, centres = _terms(text), {}, {}
    for name in (term[0] for term in terms if len(term) == 1):
        values = _values(name, table)
        if values.nunique() < 2:
            raise Refusal(f'"{_label(name)}" has only one value, so it can have no effect.')
        if values.dtype.kind in "iuf" and name == _label(name):
            centres[name] = float(values.mean())
        else:
            levels[name] = list(dict.fromkeys(_plain(pd.Series(ordered_levels(values)))))
    formula = Formula(text, [list(term) for term in terms], levels, centres)
    if (width := sum(map(formula._width, formula.terms))) > MAX_COLUMNS:
        raise ValueError(
            f'The formula "{text}" needs {width:,} coefficients, and the limit is {MAX_COLUMNS}. '
            "Use fewer interactions, or a trend in place of a factor with many levels."
        )
    _check_rank(formula, formula.matrix(table))
    return formula


def _terms(text: str) -> list[_Term]:
    instance(text, str, 'a formula in text, such as "group * day"')
    if len(text) > MAX_LENGTH or text.count("(") > 50:
        raise ValueError(f"A formula may have at most {MAX_LENGTH} characters and 50 brackets.")
    tokens = [token.strip() for token in _TOKEN.findall(text.strip().removeprefix("~"))]
    source = " ".join(_IN_PYTHON.get(token, str(k)) for k, token in enumerate(tokens))
    try:
        terms = _expand(ast.parse(source, mode="eval").body, tokens)
    except SyntaxError:
        raise ValueError(
            f'Cannot read the formula "{text}". A formula has only labels, C(label), "+", "*", '
            '":" and pairs of brackets, as in "group * day + cohort".'
        ) from None
    known = set(map(frozenset, terms))
    for term in filter(None, terms):
        if any(frozenset(part) not in known for part in combinations(term, len(term) - 1) if part):
            raise ValueError(
                f'The formula has "{":".join(term)}" without all its parts. '
                f'Write "{" * ".join(term)}".'
            )
    return sorted(filter(None, terms), key=len)


def _expand(node: ast.expr, tokens: list[str]) -> list[_Term]:
    """The distinct terms of an expression in which each variable is its number among the tokens."""
    if isinstance(node, ast.Constant) and (token := tokens[ast.literal_eval(node)]) not in "~`":
        if token.endswith(")"):
            token = f"C({token[token.index('(') + 1 : -1].strip().strip('`')})"
        return [()] if token == "1" else [(token.strip("`"),)]
    if not isinstance(node, ast.BinOp):
        raise SyntaxError
    left, right = _expand(node.left, tokens), _expand(node.right, tokens)
    crossed = [tuple(dict.fromkeys(a + b)) for a, b in product(left, right)]
    terms = {ast.Add: left + right, ast.Mult: left + right + crossed}.get(type(node.op), crossed)
    distinct: dict[frozenset[str], _Term] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), term)
    if len(distinct) > MAX_COLUMNS:
        raise ValueError(f"The formula has over {MAX_COLUMNS} terms. Use fewer interactions.")
    return list(distinct.values())


def _label(variable: str) -> str:
    return variable[2:-1] if variable.startswith("C(") and variable.endswith(")") else variable


def _values(variable: str, table: pd.DataFrame) -> pd.Series:
    values = table[label_column(table, _label(variable))]
    if (blank := values.isna() | values.isin(["", np.inf, -np.inf])).any():
        raise ValueError(
            f'"{_label(variable)}" is missing for {blank.sum():,} of the {len(blank):,} rows, such '
            f'as "{blank.idxmax()}". Fill it in, or leave those trials out with wb.exclude.'
        )
    return values


def _plain(values: pd.Series) -> list[Any]:
    """Levels as numbers or text, with 2.0 as 2."""
    if pd.api.types.is_numeric_dtype(values.astype(object).infer_objects()):
        return [int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist()]
    return values.astype(str).tolist()


def _check_rank(formula: Formula, matrix: Floats) -> None:
    """Refuse a column that those before it add up to."""
    own = abs(np.diagonal(np.linalg.qr(matrix, mode="r")))
    own = np.pad(own, (0, matrix.shape[1] - len(own)))
    if np.any(aliased := own <= 1e-9 * np.linalg.norm(matrix, axis=0)):
        raise Refusal(
            f'The effect of "{formula.effects[np.argmax(aliased)]}" cannot be told from the terms '
            "before it: it follows from them, or some combination of levels has no trials.",
            "Leave it out of the formula.",
        )
