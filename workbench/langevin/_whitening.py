"""The one loop of the Langevin fit that NumPy cannot vectorise."""

import numba

from workbench._support.arrays import Floats, Ints


@numba.njit(cache=True, nogil=True, fastmath=True)
def forward_substitute(rows: Floats, age: Ints, factor: Floats, out: Floats) -> None:
    """Solve L z = rows within each stretch. `out` starts with the two rows of z before these.

    Row a of `factor` is (1 / L[a, a], L[a, a - 1], L[a, a - 2]); its last row serves from then on.
    """
    for i in range(len(rows)):
        a = min(age[i], len(factor) - 1)
        scale, one, two = factor[a, 0], factor[a, 1], factor[a, 2]
        row, new, last, earlier = rows[i], out[i + 2], out[i + 1], out[i]
        for j in range(len(row)):
            new[j] = (row[j] - one * last[j] - two * earlier[j]) * scale
