"""Least squares whose errors come from how independent units differ.

The covariance is Bell and McCaffrey's bias-reduced sandwich (CR2), and the test Pustejovsky and
Tipton's approximation to Hotelling's. Its degrees of freedom allow each stratum of units a
variance of its own, so that for two groups the test is exactly Welch's.

`effects` and the corrected Langevin fit call `regress`. The terms:

- A *unit* is a cluster of rows that is independent of the others, such as a participant.
- A *stratum* is a group of units that are taken to have one variance.
- The *basis* is orthonormal and spans the weighted columns. A *direction* is one of its vectors.
- A unit's *influence* is its share of the coefficients' error. The *sandwich* is the sum over units
  of their influences' outer products.
- The test treats the sandwich as a Wishart matrix, whose degrees of freedom are chosen to give it
  the same variance. For one coefficient that is Satterthwaite's approximation.

In symbols, unit u has the rows B[u] of the basis, the weighted residuals r[u] and the *leverage*
H[u] = B[u]'B[u]. Its influence is ``solution @ (I - H[u])^(-1/2) @ B[u]' r[u]``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench.stats.t_tests import NO_TEST, ROUNDING, TTest, t_test

NEGLIGIBLE = 1e-9
"""An eigenvalue or singular value under this is zero, in matrices whose scale is 1."""


@dataclass(frozen=True)
class ClusteredFit:
    """A fit, seen through an orthonormal basis of the weighted columns."""

    coefficients: Floats
    basis: Floats  # (row, direction)
    solution: Floats  # (column, direction): from the basis to the coefficients
    estimable: Bools  # for each column, whether the data determine its coefficient
    leverage: Floats  # (unit, direction, direction): B'B for the unit's rows B of the basis
    inflation: Floats  # the same shape: undoes the fit's shrinking of the unit's residuals
    influence: Floats  # (unit, column)

    def test(self, columns: Bools | Ints, strata: Ints, size: float = 0.0) -> TTest:
        """The test that these coefficients are all zero. Of several, it has only `df` and `p`.

        `strata` numbers each unit's group, from 0. `size` is that of the largest value that was
        fitted, by which a spread that is mere rounding is known.
        """
        coefficients = self.coefficients[columns]
        influence = self.influence[:, columns]
        q = coefficients.size
        if not self.estimable[columns].all() or q >= len(influence):
            return NO_TEST
        covariance = influence.T @ influence
        se = np.sqrt(covariance.diagonal())
        rounding = ROUNDING * size * np.linalg.norm(self.solution[columns], axis=1)
        wishart_df = self._wishart_df(columns, strata) if np.all(se > rounding) else np.nan
        if q == 1:
            return t_test(coefficients[0], se[0] if wishart_df > 0 else np.nan, wishart_df)
        # Hotelling's T-squared for q coefficients, as an F statistic.
        df = wishart_df - q + 1
        wald = coefficients @ np.linalg.pinv(covariance, hermitian=True) @ coefficients
        p = fdtrc(q, df, wald * df / (wishart_df * q))
        return t_test(np.nan, np.nan, df)._replace(p=p)

    def _wishart_df(self, columns: Bools | Ints, strata: Ints) -> float:
        """The degrees of freedom of these columns' sandwich; NaN if one unit settles the estimate.

        The sandwich is the sum of g[u] g[u]' over the units' influences g[u] = L[u] B[u]' r[u],
        where L is the `loading`. For independent errors of variance 1, the residuals have the
        covariance I - B B', so the covariance of g[u] with g[v] is

            C[u, u] = L[u] (H[u] - H[u] H[u]) L[u]'
            C[u, v] = -(L[u] H[u]) (L[v] H[v])'    for two different units.

        The sandwich's mean is the sum of the C[u, u]. For normal errors, the variances of its
        entries add up to the sum over all u and v of trace(C C) + trace(C)^2. The result is the
        degrees of freedom of the Wishart matrix that has the same mean and total variance.
        """
        # The coefficients are first made orthonormal, as they would be for errors of variance 1.
        directions, triangle = np.linalg.qr(self.solution[columns].T)
        q = len(triangle)
        loading = directions.T @ self.inflation  # (unit, coefficient, direction)
        residual_leverage = self.leverage - self.leverage @ self.leverage

        def covariances(loading: Floats) -> Floats:
            """The (unit, coefficient, coefficient) covariance of each unit's influence."""
            return loading @ residual_leverage @ loading.mT

        # The trace of each C[u, u]. CR2 is unbiased, so they add up to q, unless some unit is
        # fitted exactly.
        expected = np.einsum("uaa->u", covariances(loading))
        if expected.sum() < q - 1e-6:
            return np.nan

        # Scale each stratum to the variance that it shows, and then their sum to the identity.
        # `observed` is each unit's squared influence on the orthonormal coefficients.
        observed = np.sum(np.linalg.solve(triangle.T, self.influence[:, columns].T) ** 2, axis=0)
        shares = np.bincount(strata, observed) / observed.sum()
        variances = shares / np.bincount(strata, expected).clip(NEGLIGIBLE)
        loading = loading * np.sqrt(variances)[strata, None, None]
        loading = _inverse_root(covariances(loading).sum(axis=0)) @ loading

        # First sum over all pairs as if C[u, v] = -shared[u] shared[v]' held for u = v too. Summing
        # over the units inside each block avoids a (unit, unit) array. A block is (direction,
        # coefficient, direction); its `vdot` gives trace(C)^2, and its einsum trace(C C).
        shared = loading @ self.leverage
        blocks = (np.tensordot(shared[:, row], shared, (0, 0)) for row in range(q))
        variance = sum(
            np.vdot(block, block) + np.einsum("ibj,jbi->", block, block) for block in blocks
        )
        # Then exchange the wrong terms for u = v for the right ones.
        variance -= _wishart_variance(shared @ shared.mT)
        variance += _wishart_variance(covariances(loading))
        # A Wishart matrix whose mean is I has entries whose variances add up to q (q + 1) / df.
        return q * (q + 1) / variance


def regress(matrix: Floats, values: Floats, weights: Floats, unit: Ints) -> ClusteredFit:
    """Weighted least squares. `unit` says whose each row is; one unit's rows lie together.

    `matrix` is (row, column). It is solved by the SVD, so that columns may be collinear;
    `estimable` says which coefficients the data still determine.
    """
    scale = np.linalg.norm(matrix, axis=0)
    scale[scale == 0] = 1.0
    root = np.sqrt(weights)
    basis, singular, axes = np.linalg.svd(matrix / scale * root[:, None], full_matrices=False)
    kept = singular > NEGLIGIBLE
    basis = basis[:, kept]
    axes = axes[kept]
    solution = axes.T / singular[kept] / scale[:, None]
    weighted = values * root
    projection = basis.T @ weighted
    residuals = weighted - basis @ projection

    starts = np.flatnonzero(changes(unit))
    # A unit's block of the hat matrix is B B' for its rows B of the basis. B'B has the same
    # non-zero eigenvalues, and is small however many rows the unit has. CR2's adjustment is the
    # inverse root of I - B'B.
    leverage = np.array([rows.T @ rows for rows in np.split(basis, starts[1:])])
    scores = np.add.reduceat(basis * residuals[:, None], starts)
    inflation = _inverse_root(np.eye(projection.size) - leverage)
    return ClusteredFit(
        coefficients=solution @ projection,
        basis=basis,
        solution=solution,
        # A coefficient is determined if its unit vector lies in the span of the kept `axes`.
        estimable=np.sum(axes**2, axis=0) > 1 - NEGLIGIBLE,
        leverage=leverage,
        inflation=inflation,
        influence=np.einsum("uij,uj->ui", inflation, scores) @ solution.T,
    )


def _inverse_root(matrices: Floats) -> Floats:
    """The symmetric square root of the pseudo-inverse."""
    values, vectors = np.linalg.eigh(matrices)
    roots = np.where(values > NEGLIGIBLE, values, np.inf) ** -0.5
    return vectors * roots[..., None, :] @ vectors.mT


def _wishart_variance(covariances: Floats) -> float:
    """The variances of all entries of x x', added up over normal vectors x of these covariances.

    For one covariance S that is trace(S S) + trace(S)^2, by Isserlis's theorem.
    """
    return np.vdot(covariances, covariances) + np.einsum("uaa,ubb->", covariances, covariances)
