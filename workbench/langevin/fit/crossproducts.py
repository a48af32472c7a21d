"""Sums of products of the regression's columns, which are all that the likelihood needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from workbench._support.arrays import Floats, Ints, changes, offsets_at
from workbench._support.parallel import Executor, run_all
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.moving_average import Whitener
from workbench.trajectories.parts import Loader


@dataclass
class CrossProducts:
    """Indexed by (axis, column, axis, column), so that any covariance of the axes can be applied.

    A cell is a set of trials that share their random coefficients.
    """

    levels: Floats  # (level, d, p, d, p)
    cells: Floats  # (cell, d, q, d, p): the q columns with random coefficients, against all
    rows: int = 0
    log_det: float = 0.0  # of one axis's moving-average covariance


@dataclass(frozen=True)
class Study:
    """The parts of a study, and for each part the cell of each of its trials."""

    parts: Sequence[Loader]
    cells: list[Ints]
    longest: int
    executor: Executor | None

    def cross_products(
        self, design: Design, random: Ints, points: list[Floats]
    ) -> list[CrossProducts]:
        """One pass over the study, for each of several sets of moving-average coefficients."""
        n_cells = max(cells.max() for cells in self.cells) + 1
        totals = [_empty(design, len(random), n_cells) for _ in points]
        job = partial(_sum_part, design=design, random=random, points=points, longest=self.longest)
        items = list(zip(self.parts, self.cells, strict=True))
        for cells, sums in run_all(job, items, self.executor, "Fitting"):
            for total, part in zip(totals, sums, strict=True):
                total.levels += part.levels
                total.cells[cells] += part.cells
                total.rows += part.rows
                total.log_det += part.log_det
        return totals


def gram(columns: Floats, weights: Floats | None = None) -> Floats:
    """The (d, p, d, p) sums of products of (n, d, p) rows."""
    flat = columns.reshape(len(columns), -1)
    if weights is not None:
        flat = flat * np.sqrt(weights)[:, None]
    return (flat.T @ flat).reshape(columns.shape[1:] * 2)


def _empty(design: Design, n_random: int, n_cells: int) -> CrossProducts:
    d, p = design.dims, len(design.names) + 1
    levels = np.zeros((len(design.levels), d, p, d, p))
    return CrossProducts(levels, np.zeros((n_cells, d, n_random, d, p)))


def _sum_part(
    item: tuple[Loader, Ints], design: Design, random: Ints, points: list[Floats], longest: int
) -> tuple[Ints, list[CrossProducts]]:
    from workbench.langevin.fit._kernels import add_products

    ds = item[0]()
    present, cells = np.unique(item[1], return_inverse=True)
    levels = design.trial_levels(ds)
    whiteners = [Whitener(u, longest) for u in points]
    totals = [_empty(design, len(random), len(present)) for _ in points]
    for rows in design.blocks(ds):
        bounds = offsets_at(changes(cells[rows.trial]))
        owners = rows.trial[bounds[:-1]]
        keys = bounds, levels[owners], cells[owners], random
        scratch = np.empty((len(rows.age) + 2, rows.columns[0].size))  # fresh memory is slow
        for total, whiten in zip(totals, whiteners, strict=True):
            white = whiten(rows, scratch)
            add_products(white, *keys, total.levels, total.cells)
            total.rows += len(white)
            total.log_det += whiten.log_variances(rows.age).sum()
    return present, totals
