"""The effects of a design on a table of measures.

As in a repeated-measures analysis there are two regressions: within participants, on each one's
departures from their own mean, and between them, on those means. Standard errors come from how
participants differ (Bell and McCaffrey's bias-reduced sandwich), and degrees of freedom from
Pustejovsky and Tipton's approximation to Hotelling's test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at
from workbench._support.wording import SIGNIFICANT
from workbench.stats.formula import parse_formula
from workbench.stats.tables import label_column, value_columns, with_participants

COLUMNS = ["term", "effect", "estimate", "se", "df", "p", "ci_low", "ci_high"]
ROUNDING = 1e-9


def effects(
    table: pd.DataFrame, formula: str, values: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Test a design's factors, trends and interactions, with the participant as the unit.

    Args:
        table: measures or stroke features, with a ``participant`` and the formula's labels.
        formula: such as ``"group * day + cohort"``. A numeric label is a trend, and ``C(day)``
            makes levels of it. ``"1"`` tests the mean against zero.
        values: the columns to explain; by default all numbers that are not labels.

    Returns:
        A row for each value (``term``) and each term of the formula (``effect``). ``estimate`` is
        a trend's change for one unit, or a factor's second level minus its first, with a 95%
        interval. An effect with more levels has only its joint test. ``p`` is not adjusted.

    Example:
        >>> wb.effects(wb.measures(study), "group * target", values=["duration"])
    """
    rows = with_participants(table)
    design = parse_formula(formula, rows.set_axis(table.index))
    numbers = value_columns(rows, values, [label_column(rows, name) for name in design.labels])
    matrix, effect = design.matrix(rows), pd.factorize(np.array(design.effects))[0]
    names, people = list(dict.fromkeys(design.effects)), pd.factorize(rows.participant)[0]
    found = []
    for name, column in numbers.items():
        seen = column.notna().to_numpy() & (people >= 0)
        tests = _tests(matrix[seen], column.to_numpy()[seen], people[seen], effect)
        found += [(name, *row) for row in zip(names, *tests.T, strict=True)][len(names) > 1 :]
    result = pd.DataFrame(found, columns=COLUMNS)
    if result.p.isna().all():
        raise Refusal(
            f'No effect of "{formula}" can be tested: the values do not vary between participants, '
            "or a level has fewer than two participants."
        )
    units, trends = table.attrs.get("units", {}), list(design.centres)
    result.attrs = {"units": units, "levels": design.levels, "trends": trends}
    return result


def _tests(matrix: Floats, values: Floats, people: Ints, effect: Ints) -> Floats:
    """For each effect, the last six of `COLUMNS`. `effect` says whose each column is."""
    effects = range(effect.max() + 1)
    if len(set(people)) < 2:
        return np.full((len(effects), 6), np.nan)
    cells = pd.Series(values).groupby([people, *matrix.T]).mean()
    keys = cells.index.to_frame().to_numpy(float)
    offsets, rows = offsets_at(changes(keys[:, 0])), np.column_stack([keys[:, 1:], cells])
    counts, size = np.diff(offsets), np.abs(rows).max(axis=0)
    means = np.add.reduceat(rows, offsets[:-1]) / counts[:, None]
    departures = rows - means.repeat(counts, axis=0)
    departures[abs(departures) < 1e-12 * size] = 0.0
    varies = np.logical_or.reduceat(departures[:, :-1] != 0, offsets[:-1])
    inner = np.array([varies[:, effect == k].any(axis=1).mean() >= 0.5 for k in effects])[effect]

    within = _regress(departures[:, :-1], departures[:, -1], (1 / counts).repeat(counts), offsets)
    carried = means[:, :-1] * inner  # what the effects within participants add to their means
    left, each = means[:, -1] - carried @ within.beta, np.arange(len(means) + 1)
    between = _regress(means[:, :-1] * ~inner, left, np.ones(len(means)), each)
    knock_on = between.solution @ between.basis.T @ carried
    between = replace(between, influence=between.influence - within.influence @ knock_on.T)
    fits = [within if inner[effect == k][0] else between for k in effects]
    return np.array([fit.test(effect == k, size[-1]) for k, fit in enumerate(fits)])


@dataclass(frozen=True)
class _Regression:
    """Least squares, seen through an orthonormal basis of the weighted columns."""

    beta: Floats
    basis: Floats  # (row, direction)
    solution: Floats  # (column, direction): from the basis to the coefficients
    estimable: Bools
    leverage: Floats  # (participant, direction, direction)
    inflation: Floats  # the same: undoes the shrinking of a participant's residuals
    influence: Floats  # (participant, column): each one's share of the coefficients' error

    def test(self, columns: Bools, size: float) -> list[float]:
        """The test that these coefficients are all zero, for values of this size."""
        from scipy import stats

        beta, influence, q = self.beta[columns], self.influence[:, columns], int(columns.sum())
        if not self.estimable[columns].all() or q >= len(influence):
            return [np.nan] * 6
        estimate, covariance = beta[0] if q == 1 else np.nan, influence.T @ influence
        hotelling, se = self._degrees_of_freedom(columns), np.sqrt(covariance.diagonal())
        df = hotelling - q + 1
        if not df > 0 or np.any(se < 1e-12 * size * np.linalg.norm(self.solution[columns], axis=1)):
            return [estimate, *[np.nan] * 5]
        wald = beta @ np.linalg.pinv(covariance, hermitian=True) @ beta
        p, error = stats.f.sf(wald * df / (hotelling * q), q, df), se[0] if q == 1 else np.nan
        margin = error * stats.t.isf(SIGNIFICANT / 2, df)
        return [estimate, error, df, p, estimate - margin, estimate + margin]

    def _degrees_of_freedom(self, columns: Bools) -> float:
        """Those of the Wishart that varies as the sandwich does; NaN if one person settles it."""
        inflated = np.linalg.qr(self.solution[columns].T)[0].T @ self.inflation
        shared = inflated @ self.leverage
        overlap = shared @ shared.mT
        own, q = shared @ inflated.mT - overlap, columns.sum()
        if np.trace(own.sum(axis=0)) < q - 1e-6:
            return np.nan
        blocks = (np.tensordot(shared[:, a], shared, (0, 0)) for a in range(q))
        variance = sum(
            np.vdot(pairs, pairs) + np.einsum("ibj,jbi->", pairs, pairs) for pairs in blocks
        )
        for sign, each in ((1, own), (-1, overlap)):
            variance += sign * (np.vdot(each, each) + np.sum(np.einsum("gaa->g", each) ** 2))
        return float(q * (q + 1) / variance)


def _regress(matrix: Floats, values: Floats, weights: Floats, offsets: Ints) -> _Regression:
    """Participant ``k`` has the rows ``offsets[k]:offsets[k + 1]``."""
    from statsmodels.regression.linear_model import OLS

    scale = np.linalg.norm(matrix, axis=0)
    scale[scale == 0] = 1.0
    root = np.sqrt(weights)
    basis, singular, axes = np.linalg.svd(matrix / scale * root[:, None], full_matrices=False)
    kept = singular > ROUNDING
    basis, axes = basis[:, kept], axes[kept]
    solution = axes.T / singular[kept] / scale[:, None]
    along = OLS(values * root, basis).fit().params if kept.any() else np.zeros(0)
    parts = np.split(np.column_stack([basis, values * root - basis @ along]), offsets[1:-1])
    products = np.array([part.T @ part for part in parts])
    leverage, scores = products[:, :-1, :-1], products[:, :-1, -1:]
    room, turn = np.linalg.eigh(np.eye(len(along)) - leverage)
    inflation = turn * np.where(room > ROUNDING, room, np.inf)[:, None] ** -0.5 @ turn.mT
    influence = (solution @ inflation @ scores)[..., 0]
    estimable = (axes**2).sum(axis=0) > 1 - ROUNDING
    return _Regression(solution @ along, basis, solution, estimable, leverage, inflation, influence)
