"""A linear mixed model, solved from cross-products.

A few columns, Z, have independent random coefficients at two nested levels: cells, within units.
Eliminating the cells' coefficients and then the units' leaves W'V^-1 W for W = [X y], from which
the likelihood follows with the residual variance profiled out. Variances are kept as ratios to it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench.langevin.fit.crossproducts import CrossProducts

NUDGE = 1e-2  # parameters are scaled so that their standard errors are near 1
LEVEL_ENOUGH = 0.05  # a slope of the deviance, on that scale


@dataclass(frozen=True)
class Structure:
    """Which coefficients a model has, and which of them are random."""

    expansion: Floats  # (level, p, P): a level's columns in terms of the model's; the last is y
    cell_level: Ints
    cell_unit: Ints  # in ascending order
    random: Ints  # the q columns of Z
    active: Bools  # (2, q): which of them vary between cells, and which between units
    penalised: int = 0  # this many leading coefficients are random too, with one variance
    equicorrelated: bool = False  # the axes have one variance and one positive correlation


@dataclass(frozen=True)
class Variances:
    """The covariance parameters, relative to the residual variance."""

    ratios: Floats  # (2, q)
    axes: Floats  # (d, d)
    smoothing: float = 1.0


@dataclass(frozen=True)
class Solution:
    """The coefficients and the deviance at given variances."""

    deviance: float
    beta: Floats
    root: Floats  # the inverse of the Cholesky factor of X'V^-1 X
    residual: float
    dof: int
    information: Floats  # (2, q): sums of z'V^-1 z
    loadings: tuple[Floats, Floats]  # z'V^-1 W, for cells and for units: (., q, P)
    integrated: int  # this many leading coefficients are integrated out of the likelihood

    @property
    def covariance(self) -> Floats:
        return self.residual * self.root.T @ self.root

    def traces(self) -> Floats:
        """The slopes, by the ratios, of the deviance's log-determinants."""
        root = self.root[: self.integrated]
        explained = [((z[:, :, :-1] @ root.T) ** 2).sum(axis=(0, 2)) for z in self.loadings]
        return self.information - np.array(explained)

    def gradient(self) -> Floats:
        """The slopes of the deviance by the ratios."""
        contrast = np.append(-self.beta, 1.0)
        squares = np.array([((z @ contrast) ** 2).sum(axis=0) for z in self.loadings])
        return self.traces() - squares / self.residual


class MixedModel:
    """The likelihood of one set of cross-products."""

    def __init__(self, products: CrossProducts, structure: Structure) -> None:
        self.structure, self.rows, self.log_det = structure, products.rows, products.log_det
        self.dims = products.levels.shape[1]
        expansion = structure.expansion
        levels, cells = (a.transpose(1, 3, 0, 2, 4) for a in (products.levels, products.cells))
        self._ww = (expansion.mT @ levels @ expansion).sum(axis=2)
        self._zz = np.ascontiguousarray(cells[..., structure.random])
        self._zw = np.empty((*cells.shape[:-1], expansion.shape[-1]))
        for level, own in enumerate(expansion):
            at = structure.cell_level == level
            self._zw[:, :, at] = cells[:, :, at] @ own
        self._units = np.flatnonzero(changes(structure.cell_unit))

    def pooled(self) -> Floats:
        """W'W, with each axis weighted by the inverse of its sum of squares."""
        return np.tensordot(np.diag(1 / self._ww[:, :, -1, -1].diagonal()), self._ww)

    def solve(self, variances: Variances, reml: bool) -> Solution:
        precision = np.linalg.inv(variances.axes)
        ww, zz, zw = (np.tensordot(precision, a) for a in (self._ww, self._zz, self._zw))
        log_det = self.dims * self.log_det + self.rows * np.linalg.slogdet(variances.axes)[1]

        zz, zw, _, _, inner = _eliminate(ww, zz, zw, variances.ratios[0])
        unit_zz, unit_zw = (np.add.reduceat(a, self._units) for a in (zz, zw))
        unit_zz, unit_zw, gain, pull, outer = _eliminate(ww, unit_zz, unit_zw, variances.ratios[1])
        unit = self.structure.cell_unit
        zz, zw = zz - zz @ gain[unit] @ zz, zw - zz @ pull[unit]

        k, p = self.structure.penalised, len(ww) - 1
        ww[np.arange(k), np.arange(k)] += 1 / variances.smoothing
        factor = np.linalg.cholesky(ww)
        root = solve_triangular(factor[:p, :p], np.eye(p), lower=True, check_finite=False)
        integrated = p if reml else k
        log_det += inner + outer + k * np.log(variances.smoothing)
        log_det += 2 * np.log(factor.diagonal()[:integrated]).sum()
        dof = self.rows * self.dims - (integrated - k)
        residual = factor[p, p] ** 2 / dof
        return Solution(
            deviance=float(log_det + dof * (1 + np.log(2 * np.pi * residual))),
            beta=factor[p, :p] @ root,
            root=root,
            residual=float(residual),
            dof=dof,
            information=np.array([np.einsum("cqq->q", a) for a in (zz, unit_zz)]),
            loadings=(zw, unit_zw),
            integrated=integrated,
        )

    def optimise(self, reml: bool, start: Variances | None = None) -> tuple[Variances, bool]:
        """The likeliest variances, and whether the search converged."""
        space = _Coordinates(self, start or self.first_guess())
        base = self.solve(space.variances(space.start), reml).deviance

        def objective(x: Floats) -> tuple[float, Floats]:
            variances = space.variances(x)
            solution = self.solve(variances, reml)
            gradient = np.empty(len(x))
            gradient[: space.n_ratios] = space.chain(solution.gradient(), variances)
            for k, nudge in list(enumerate(NUDGE * np.eye(len(x))))[space.n_ratios :]:
                up, down = (self.solve(space.variances(x + s * nudge), reml) for s in (1, -1))
                gradient[k] = (up.deviance - down.deviance) / (2 * NUDGE)
            return solution.deviance - base, gradient

        if not len(space.start):
            return space.variances(space.start), True
        options = {"ftol": 1e-12, "gtol": 2e-3, "maxiter": 200, "maxcor": 20}
        found = minimize(objective, space.start, jac=True, bounds=space.bounds, options=options)
        remaining = found.x - np.clip(found.x - found.jac, *np.transpose(space.bounds))
        return space.variances(found.x), bool(abs(remaining).max() < LEVEL_ENOUGH)

    def satterthwaite(self, variances: Variances, reml: bool, trust_zeros: bool) -> Floats:
        """Matrices S[j] such that a contrast's variance l'Cl is uncertain by the norm of l'S[j]l.

        The ratios' covariance is the inverse of their expected information, which is minus half
        the Hessian of the log-determinants, and is defined also where a variance is zero. Taking
        such a zero as known, as lmerTest does, overstates the degrees of freedom of small studies.
        """
        solution, active = self.solve(variances, reml), self.structure.active
        if trust_zeros:
            active = active & (variances.ratios > 0)
        units = (variances.ratios + self.sampling_ratios(variances.axes))[active]
        information = np.empty((len(units), len(units)))
        for j, at in enumerate(zip(*np.nonzero(active), strict=True)):
            ratios = variances.ratios.copy()
            ratios[at] += 1e-4 * units[j]
            moved = self.solve(Variances(ratios, variances.axes, variances.smoothing), reml)
            information[j] = (solution.traces() - moved.traces())[active] * units / 2e-4
        inverse = solution.root.T @ solution.root
        pulls = [z[:, :, :-1].transpose(1, 0, 2) @ inverse for z in solution.loadings]
        slopes = np.array([pull.mT @ pull for pull in pulls])[active] * units[:, None, None]
        curvatures, axes = np.linalg.eigh((information + information.T) / 2)
        spread = axes / np.sqrt(np.maximum(curvatures, 1e-6))
        return solution.residual * np.tensordot(spread.T, slopes, axes=1)

    def sampling_ratios(self, axes: Floats) -> Floats:
        """The ratios at which a random coefficient varies as much as its own estimate would."""
        total = np.einsum("ab,abcqq->q", np.linalg.inv(axes), self._zz)
        return np.outer([len(self.structure.cell_unit), len(self._units)], 1 / total)

    def smoothing_unit(self, axes: Floats) -> float:
        """The smoothing variance at which the penalty weighs as much as the data, typically."""
        k = self.structure.penalised
        diagonal = np.tensordot(np.linalg.inv(axes), self._ww).diagonal()[:k]
        return float(1 / np.median(diagonal)) if k else 1.0

    def first_guess(self) -> Variances:
        """The axes' covariance by iterated least squares."""
        none = np.zeros(self.structure.active.shape)
        axes = np.eye(self.dims)
        if not self.structure.equicorrelated:
            axes = np.diag(self._ww[:, :, -1, -1].diagonal() / self._ww[0, 0, -1, -1])
        for _ in range(2):
            beta = self.solve(Variances(none, axes, self.smoothing_unit(axes)), False).beta
            contrast = np.append(-beta, 1.0)
            axes = self._ww @ contrast @ contrast
            if self.structure.equicorrelated:
                share = (axes.sum() / axes.trace() - 1) / max(self.dims - 1, 1)
                axes = np.eye(self.dims) + np.clip(share / max(1 - share, 1e-3), 0, None)
            else:
                axes = axes / axes[0, 0]
        ratios = self.sampling_ratios(axes) * self.structure.active
        return Variances(ratios, axes, self.smoothing_unit(axes))


def _eliminate(
    ww: Floats, zz: Floats, zw: Floats, ratios: Floats
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """Integrate out one level's coefficients by Woodbury's identity; `ww` changes in place."""
    scale = np.sqrt(np.outer(ratios, ratios))
    system = np.eye(len(ratios)) + zz * scale
    if len(ratios) == 1:
        gain, log_det = scale / system, np.log(system).sum()
    else:
        gain, log_det = np.linalg.inv(system) * scale, np.linalg.slogdet(system)[1].sum()
    pull = gain @ zw
    ww -= zw.reshape(-1, len(ww)).T @ pull.reshape(-1, len(ww))
    return zz - zz @ gain @ zz, zw - zz @ pull, gain, pull, float(log_det)


class _Coordinates:
    """The variances as one vector in which the deviance is nearly round: ratios, then the rest."""

    def __init__(self, model: MixedModel, start: Variances) -> None:
        structure, self._dims = model.structure, model.dims
        self._active, self._equal = structure.active, structure.equicorrelated
        self._floor = model.sampling_ratios(start.axes)[self._active]
        counts = np.array([[len(structure.cell_unit)], [structure.cell_unit[-1] + 1]])
        self._weights = np.sqrt(np.broadcast_to(counts, self._active.shape)[self._active])
        self._root_rows, self._root = np.sqrt(model.rows), np.linalg.cholesky(start.axes)
        self._smoothing = model.smoothing_unit(start.axes) if structure.penalised else None
        self.n_ratios = len(self._floor)

        ratios = np.log1p(start.ratios[self._active] / self._floor) * self._weights
        entries = [(x, 0.0, 25.0 * w) for x, w in zip(ratios, self._weights, strict=True)]
        if not self._equal:
            n_axes = self._dims * (self._dims + 1) // 2 - 1
            entries += [(0.0, -3 * self._root_rows, 3 * self._root_rows)] * n_axes
        elif self._dims > 1:
            entries += [(np.log1p(start.axes[0, 1]) * self._root_rows, 0.0, 15 * self._root_rows)]
        if self._smoothing is not None:
            entries += [(np.log(start.smoothing / self._smoothing), -25.0, 15.0)]
        self.start = np.array([entry[0] for entry in entries])
        self.bounds = [entry[1:] for entry in entries]

    def variances(self, x: Floats) -> Variances:
        ratios = np.zeros(self._active.shape)
        ratios[self._active] = self._floor * np.expm1(x[: self.n_ratios] / self._weights)
        rest, smoothing = x[self.n_ratios :], 1.0
        if self._smoothing is not None:
            rest, smoothing = rest[:-1], self._smoothing * np.exp(rest[-1])
        rest = rest / self._root_rows
        if self._equal:
            return Variances(ratios, np.eye(self._dims) + np.expm1(rest).sum(), smoothing)
        change = np.zeros((self._dims, self._dims))
        change[np.tri(self._dims, dtype=bool)] = np.append(0.0, rest)
        np.fill_diagonal(change, np.exp(change.diagonal()))
        root = self._root @ change
        return Variances(ratios, root @ root.T, smoothing)

    def chain(self, gradient: Floats, variances: Variances) -> Floats:
        """Slopes by the ratios, as slopes by their coordinates."""
        stretch = (variances.ratios[self._active] + self._floor) / self._weights
        return gradient[self._active] * stretch
