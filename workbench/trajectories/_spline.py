"""The cubic smoothing spline at its knots, by Reinsch's algorithm.

With Q the second divided differences, R the Gram matrix of the hat functions and W the time that
each sample stands for, (R + penalty Q' W^-1 Q) c = Q' y gives the spline's second derivatives c,
and its values are y - penalty W^-1 Q c. The matrix has five diagonals.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel


@kernel
def _factor(time: Floats, penalty: float) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """1 / step, penalty / W, and the factors L D L' as 1 / D and L's two lower diagonals."""
    n = len(time)
    r, give = np.zeros(n), np.empty(n)
    for i in range(n):
        give[i] = 2 * penalty / (time[min(i + 1, n - 1)] - time[max(i - 1, 0)])
        if i < n - 1:
            r[i] = 1 / (time[i + 1] - time[i])
    inverse, first, second = np.zeros(n), np.zeros(n), np.zeros(n)
    pivot_1 = pivot_2 = 0.0
    for i in range(1, n - 1):
        centre = r[i - 1] + r[i]
        pivot = (time[i + 1] - time[i - 1]) / 3 + give[i] * centre**2
        pivot += give[i - 1] * r[i - 1] ** 2 + give[i + 1] * r[i] ** 2
        pivot -= pivot_1 * first[i - 1] ** 2 + pivot_2 * second[i - 2] ** 2
        beside = (time[i + 1] - time[i]) / 6
        beside -= r[i] * (give[i] * centre + give[i + 1] * (r[i] + r[i + 1]))
        inverse[i] = 1 / pivot
        first[i] = (beside - pivot_1 * first[i - 1] * second[i - 1]) * inverse[i]
        second[i] = give[i + 1] * r[i] * r[i + 1] * inverse[i]
        pivot_1, pivot_2 = pivot, pivot_1
    return r, give, inverse, first, second


@kernel
def smooth_in_place(time: Floats, position: Floats, offsets: Ints, penalty: float) -> None:
    """Smooth each stretch that has at least three samples."""
    for k in range(len(offsets) - 1):
        n = offsets[k + 1] - offsets[k]
        if n < 3:
            continue
        r, give, inverse, first, second = _factor(time[offsets[k] : offsets[k + 1]], penalty)
        for axis in range(position.shape[1]):
            y, c = position[offsets[k] : offsets[k + 1], axis], np.zeros(n + 1)
            for i in range(1, n - 1):
                bend = r[i] * (y[i + 1] - y[i]) - r[i - 1] * (y[i] - y[i - 1])
                c[i] = bend - second[i - 2] * c[i - 2] - first[i - 1] * c[i - 1]
            for i in range(n - 2, 0, -1):
                c[i] = c[i] * inverse[i] - second[i] * c[i + 2] - first[i] * c[i + 1]
            for i in range(n):
                y[i] -= give[i] * (r[i] * (c[i + 1] - c[i]) - r[i - 1] * (c[i] - c[i - 1]))
