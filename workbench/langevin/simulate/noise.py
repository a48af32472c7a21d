"""The random force, and the exact motion of movers that feel only it and friction."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.linalg import expm

from workbench._support.arrays import Floats
from workbench.langevin.simulate.batch import Batch

DRAWS = 2**16  # random numbers made at a time
SETTLING = 12  # steps, after which the doubt about an unseen velocity no longer changes


def noise_root(covariance: Floats) -> Floats:
    """The matrix that gives standard normal draws this covariance, or a stack of them."""
    variances, axes = np.linalg.eigh(covariance)
    return np.ascontiguousarray(axes * np.sqrt(np.maximum(variances, 0.0))[..., None, :])


def white_impulses(
    batch: Batch, h: float, seed: np.random.SeedSequence, draws: int
) -> Iterator[Floats]:
    """For each step, (draws, d, n) independent increments of B. Each is valid until the next."""
    from workbench.langevin.simulate._kernels import fill_normal

    n, dims, rng = len(batch), batch.model.dims, np.random.Generator(np.random.SFC64(seed))
    roots = np.broadcast_to(noise_root(batch.noises * h), (n, dims, dims)).transpose(1, 2, 0).copy()
    drawn = np.empty((max(DRAWS // (draws * dims * n), 1), draws, dims, n))
    while True:
        fill_normal(rng, roots, drawn.reshape(-1, dims, n))
        yield from drawn


def impulses(batch: Batch, h: float, seed: np.random.SeedSequence) -> Iterator[Floats]:
    """For each step, the (n, d) impulse of the random force.

    That of a force with a memory is the step of a free mover whose mass is that memory.
    """
    if batch.memories.any():
        free = FreeMotion(batch, np.maximum(batch.memories, 1e-6 * h), np.zeros(1), h, seed)
        state = np.zeros((2, batch.model.dims, len(batch)))
        while True:
            state[0] = 0.0
            free.advance(state, np.ones(1))
            yield state[0].T
    else:
        yield from (own[0].T for own in white_impulses(batch, h, seed, 1))


class FreeMotion:
    """Steps of the position, the velocity and the smooth force, with their exact joint noise.

    That takes a random number for each of them. But where all movers are alike and no force
    depends on the velocity, one number gives the positions the same distribution: the velocity is
    then carried as its mean given the positions so far, as in a Kalman filter.
    """

    def __init__(
        self, batch: Batch, masses: Floats, memories: Floats, h: float, seed: np.random.SeedSequence
    ) -> None:
        self.h, self.age, self.order = h, 0, 3 if memories.any() else 2
        self.unseen = batch.alike and not batch.feels_velocity
        self.masses = np.broadcast_to(masses, len(batch))
        self.memories = np.broadcast_to(memories, len(batch))
        draws = 1 if self.unseen else self.order
        self.impulses = white_impulses(batch, h, seed, draws)
        self.friction = np.full(len(batch), np.nan)
        self.gains = np.empty((self.order, 3 + draws, len(batch)))

    def advance(self, state: Floats, friction: Floats) -> None:
        """Take a step of a (variable, d, n) state in place, with each mover's friction or one."""
        from workbench.langevin.simulate._kernels import linear_step

        if not self.unseen and len(changed := np.flatnonzero(friction != self.friction)):
            self.friction[:] = friction
            each = (own[changed].tolist() for own in (self.masses, self.memories, self.friction))
            self._set(changed, [_solve(*own, self.h)[0] for own in zip(*each, strict=True)])
        elif self.unseen and self.age < SETTLING:
            steps = _solve(self.masses[0], self.memories[0], friction[0], self.h, unseen=True)
            self._set(slice(None), [steps[self.age]])
        self.age += 1
        linear_step(state, next(self.impulses), self.gains)

    def _set(self, movers: np.ndarray | slice, gains: list[Floats]) -> None:
        rows, columns, _ = self.gains.shape
        self.gains[:, :, movers] = np.array(gains).transpose(1, 2, 0)[:rows, :columns]


@lru_cache(maxsize=2**14)
def _solve(mass: float, memory: float, friction: float, h: float, unseen: bool = False) -> Floats:
    """For each step until they settle, the (3, 6) weights of the state and of the impulses.

    The work is done on (r, h v, h^2 eta / mass), in units of a step, where all are of like size.
    """
    forgetting = h / memory if memory else 0.0
    system = np.array([[0, 1, 0], [0, -friction * h / mass, 1], [0, 0, -forgetting]])
    kick = np.array([0, 0, forgetting] if memory else [0, 1, 0])
    lyapunov = np.zeros((10, 10))  # the equation of the covariance, with its source
    lyapunov[:9, :9] = np.kron(system, np.eye(3)) + np.kron(np.eye(3), system)
    lyapunov[:9, 9] = np.kron(kick, kick)
    transition, noise = expm(system), expm(lyapunov)[:9, 9].reshape(3, 3)

    doubt, roots = np.zeros((3, 3)), np.zeros((SETTLING if unseen else 1, 3, 3))
    for root in roots:
        doubt = transition @ doubt @ transition.T + noise
        for k in range(1 if unseen else 3):  # Cholesky's columns; the doubt keeps the rest
            if doubt[k, k] > 0:
                root[:, k] = doubt[:, k] / np.sqrt(doubt[k, k])
                doubt -= np.outer(root[:, k], root[:, k])
    units = np.array([1, 1 / h, mass / h**2])[:, None]
    return units * np.array([np.hstack([transition / units.T, root * h / mass]) for root in roots])
