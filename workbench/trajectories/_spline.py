"""The cubic smoothing spline at its knots, by Reinsch's algorithm, for `cleaning.smooth`.

For samples y at times t, the spline is the function g that minimises

    sum of W[i] (y[i] - g(t[i]))^2  +  penalty * integral of g''(t)^2 dt

W[i] is the time that sample i stands for: half of the step before it and half of the step after.
Let Q' y be the changes of slope at the inner samples. g'' is linear between samples, so it is a sum
of hat functions, one for each inner sample; let R hold the integrals of their products. Then

    (R + penalty Q' W^-1 Q) c = Q' y

gives the spline's second derivatives c, which are 0 at both ends, and its values are
y - penalty W^-1 Q c. The matrix has five diagonals, and is factored as L D L' with a unit lower
triangle L. SciPy's banded solver alone takes twice as long as all of this.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel


@kernel
def _factor(time: Floats, penalty: float) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Factor the matrix R + penalty Q' W^-1 Q of one stretch as L D L'.

    Returns:
        Five arrays with a value for each sample i. `rate` is 1 / (time[i + 1] - time[i]), `slack`
        is penalty / W[i], and `inverse` is 1 / D[i]. `below` is L[i + 1, i], and `two_below` is
        L[i + 2, i]. The last three are 0 at both ends, which have no unknown.
    """
    n = time.size
    rate, slack, inverse, below, two_below = np.zeros((5, n))
    for i in range(n):
        ahead = time[min(i + 1, n - 1)]
        slack[i] = 2 * penalty / (ahead - time[max(i - 1, 0)])
        rate[i] = 1 / (ahead - time[i]) if i < n - 1 else 0.0
    pivot_1 = pivot_2 = 0.0  # D, one and two samples back
    for i in range(1, n - 1):
        last = i - 1
        following = i + 1
        # Column i of Q is (before, -centre, after), in the rows i - 1, i and i + 1.
        before = rate[last]
        after = rate[i]
        centre = before + after
        # The matrix's entries in column i: on the diagonal, and one and two rows below it.
        # R gives a third of the two steps around i to the diagonal, and a sixth of the next step to
        # the row below. The rest are products of columns of Q, weighted by `slack`.
        diagonal = (time[following] - time[last]) / 3 + slack[i] * centre**2
        diagonal += slack[last] * before**2 + slack[following] * after**2
        first = (time[following] - time[i]) / 6
        first -= after * (slack[i] * centre + slack[following] * (after + rate[following]))
        second = slack[following] * after * rate[following]

        # One column of the L D L' recurrence, to which only the two columns before contribute.
        # At i = 1 the index i - 2 wraps round to the last element, which is 0 and so adds nothing.
        pivot = diagonal - (pivot_1 * below[last] ** 2 + pivot_2 * two_below[i - 2] ** 2)
        inverse[i] = scale = 1 / pivot
        below[i] = (first - pivot_1 * below[last] * two_below[last]) * scale
        two_below[i] = second * scale
        pivot_2 = pivot_1
        pivot_1 = pivot
    return rate, slack, inverse, below, two_below


@kernel
def smooth_in_place(time: Floats, position: Floats, offsets: Ints, penalty: float) -> None:
    """Smooth the (sample, axis) positions of each stretch that has at least three samples.

    Stretch k is ``offsets[k]:offsets[k + 1]``, and `penalty` is in seconds to the fourth power.
    """
    for k, start in enumerate(offsets[:-1]):
        stop = offsets[k + 1]
        n = stop - start
        if n < 3:
            continue
        rate, slack, inverse, below, two_below = _factor(time[start:stop], penalty)
        for y in position[start:stop].T:
            # c[0] and c[n - 1] stay 0, as the spline's ends. c[n] is a further 0, so that the loops
            # can read past the last sample. Those zeros also cancel the entries of `below` and
            # `two_below` that lie beyond the matrix's last row.
            c = np.zeros(n + 1)
            # Solve L z = Q' y forwards. Each sample passes its part on to the next two.
            slope = rate[0] * (y[1] - y[0])
            owed_next = owed_later = 0.0
            for i in range(1, n - 1):
                next_slope = rate[i] * (y[i + 1] - y[i])
                c[i] = z = next_slope - slope - owed_next
                owed_next = owed_later + below[i] * z
                owed_later = two_below[i] * z
                slope = next_slope
            # Solve D L' c = z backwards.
            for i in range(n - 2, 0, -1):
                c[i] = c[i] * inverse[i] - two_below[i] * c[i + 2] - below[i] * c[i + 1]
            # Q c is the change of the third derivative at each sample.
            third = 0.0
            for i in range(n):
                next_third = rate[i] * (c[i + 1] - c[i])
                y[i] -= slack[i] * (next_third - third)
                third = next_third
