"""The compiled loop that sums the products of a regression's columns, for both methods of fitting.

A *cell* is a set of trials that share all coefficients. Each has its own sums.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import FIRST_FIT, kernel

CHUNK = 256  # samples whose rows stay in a fast cache


@kernel(fastmath=True, notice=FIRST_FIT)
def add_products(columns: Floats, weight: Floats, mixing: Floats, cell: Ints, sums: Floats) -> None:
    """Add the products of (axis, sample, column) `columns` to (cell, column, column) `sums`.

    Each sample's row on each axis is first multiplied by its (axis, sample) `weight`. The (new
    axis, axis) `mixing` then combines the axes, so that their errors are independent. `cell` has
    each sample's cell. Neighbouring samples of one cell are multiplied together, as one matrix.
    """
    dims, n, width = columns.shape
    new_axes = len(mixing)
    rows = np.empty((CHUNK * new_axes, width))
    start = 0
    while start < n:
        stop = start
        filled = 0
        current = cell[start]
        while stop < min(start + CHUNK, n) and cell[stop] == current:
            for mixed in range(new_axes):
                for j in range(width):
                    rows[filled, j] = 0.0
                for axis in range(dims):
                    factor = mixing[mixed, axis] * weight[axis, stop]
                    for j in range(width):
                        rows[filled, j] += factor * columns[axis, stop, j]
                filled += 1
            stop += 1
        chunk = rows[:filled]
        products = np.dot(chunk.T, chunk)
        total = sums[current]
        for i in range(width):
            for j in range(width):
                total[i, j] += products[i, j]
        start = stop
