"""Prints the seconds of StochasticForceInference's second, warm fit of (time, trial, axis) paths.

Its model is the study's own: friction, a cubic force along each axis and the Gaussian wells.
"""

import sys
import time

import jax.numpy as jnp
import numpy as np
from SFI import TrajectoryCollection, UnderdampedLangevinInference
from SFI.statefunc import make_basis

study = np.load(sys.argv[1])
wells, width = jnp.array(study["wells"]), float(study["width"])


def forces(x: jnp.ndarray, *, v: jnp.ndarray) -> jnp.ndarray:
    offsets = x - wells
    bells = jnp.exp(-(offsets**2).sum(axis=1, keepdims=True) / (2 * width**2))
    powers = [jnp.diag(x**k) for k in range(4)]
    return jnp.column_stack([-v, -(offsets * bells).sum(axis=0), *powers])


basis = make_basis(forces, dim=2, rank=1, n_features=10, needs_v=True)
for _ in range(2):
    start = time.perf_counter()
    paths = TrajectoryCollection.from_arrays(X=study["paths"], dt=float(study["dt"]))
    inference = UnderdampedLangevinInference(paths)
    inference.infer_force(basis)
    friction = float(inference.force_coefficients[0])
print(time.perf_counter() - start, friction)
