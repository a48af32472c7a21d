"""The cubic smoothing spline at its knots, by Reinsch's algorithm.

With Q the second divided differences, R the Gram matrix of the hat functions and W the time that
each sample stands for, (R + penalty Q' W^-1 Q) c = Q' y gives the spline's second derivatives c,
and its values are y - penalty W^-1 Q c. The matrix has five diagonals. SciPy's banded
solver alone takes twice as long as all of this.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel


@kernel
def _factor(time: Floats, penalty: float) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """1 / step, penalty / W, and the factors L D L' as 1 / D and L's two lower diagonals."""
    n = len(time)
    rate = np.zeros(n)
    slack = np.empty(n)
    for i in range(n):
        slack[i] = 2 * penalty / (time[min(i + 1, n - 1)] - time[max(i - 1, 0)])
        if i < n - 1:
            rate[i] = 1 / (time[i + 1] - time[i])
    inverse = np.zeros(n)
    below = np.zeros(n)
    two_below = np.zeros(n)
    pivot_1 = pivot_2 = 0.0
    for i in range(1, n - 1):
        centre = rate[i - 1] + rate[i]
        pivot = (time[i + 1] - time[i - 1]) / 3 + slack[i] * centre**2
        pivot += slack[i - 1] * rate[i - 1] ** 2 + slack[i + 1] * rate[i] ** 2
        pivot -= pivot_1 * below[i - 1] ** 2 + pivot_2 * two_below[i - 2] ** 2
        beside = (time[i + 1] - time[i]) / 6
        beside -= rate[i] * (slack[i] * centre + slack[i + 1] * (rate[i] + rate[i + 1]))
        inverse[i] = 1 / pivot
        below[i] = (beside - pivot_1 * below[i - 1] * two_below[i - 1]) * inverse[i]
        two_below[i] = slack[i + 1] * rate[i] * rate[i + 1] * inverse[i]
        pivot_2 = pivot_1
        pivot_1 = pivot
    return rate, slack, inverse, below, two_below


@kernel
def smooth_in_place(time: Floats, position: Floats, offsets: Ints, penalty: float) -> None:
    """Smooth each stretch that has at least three samples."""
    for k in range(len(offsets) - 1):
        n = offsets[k + 1] - offsets[k]
        if n < 3:
            continue
        rate, slack, inverse, below, two_below = _factor(time[offsets[k] : offsets[k + 1]], penalty)
        for axis in range(position.shape[1]):
            y = position[offsets[k] : offsets[k + 1], axis]
            c = np.zeros(n + 1)
            for i in range(1, n - 1):
                bend = rate[i] * (y[i + 1] - y[i]) - rate[i - 1] * (y[i] - y[i - 1])
                c[i] = bend - two_below[i - 2] * c[i - 2] - below[i - 1] * c[i - 1]
            for i in range(n - 2, 0, -1):
                c[i] = c[i] * inverse[i] - two_below[i] * c[i + 2] - below[i] * c[i + 1]
            for i in range(n):
                y[i] -= slack[i] * (rate[i] * (c[i + 1] - c[i]) - rate[i - 1] * (c[i] - c[i - 1]))
