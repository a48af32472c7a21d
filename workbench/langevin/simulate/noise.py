"""What is random in a path: the force, the exact motion under it and friction, and the rests."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.simulate.batch import Batch

DRAWS = 2**16  # random numbers made at a time, which fit in the cache
SETTLING = 12  # steps, after which the variance of an unseen velocity no longer changes
BRIEF = 1e-6  # the memory, in steps, of white noise among movers of which some have a memory


def noise_root(covariance: Floats) -> Floats:
    """The matrix that gives standard normal draws this covariance, or a stack of them."""
    variances, axes = np.linalg.eigh(covariance)
    return np.ascontiguousarray(axes * np.sqrt(np.maximum(variances, 0.0))[..., None, :])


def white_impulses(
    batch: Batch, h: float, seed: np.random.SeedSequence, draws: int
) -> Iterator[Floats]:
    """For each step, (draws, d, n) independent increments of B. Each is valid until the next."""
    from workbench.langevin.simulate._kernels import fill_normal

    rng = np.random.Generator(np.random.SFC64(seed))
    roots = noise_root(batch.noises * h).transpose(1, 2, 0).copy()
    drawn = np.empty((DRAWS // (draws * roots[0].size) + 1, draws, *roots[0].shape))
    while True:
        fill_normal(rng, roots, drawn.reshape(-1, *roots[0].shape))
        yield from drawn


def impulses(batch: Batch, h: float, seed: np.random.SeedSequence) -> Iterator[Floats]:
    """For each step, the (n, d) impulse of the random force.

    That of a force with a memory is the step of a free mover whose mass is that memory.
    """
    if not batch.memories.any():
        yield from (impulse[0].T for impulse in white_impulses(batch, h, seed, 1))
    free = FreeMotion(batch, np.maximum(batch.memories, BRIEF * h), np.zeros(1), h)
    state = np.zeros((2, batch.model.dims, len(batch)))
    for impulse in white_impulses(batch, 1.0, seed, free.draws):
        state[0] = 0.0
        free.advance(state, np.ones(1), impulse)
        yield state[0].T


class FreeMotion:
    """Exact steps of the position, the velocity and the smooth force, under friction and noise.

    Their joint noise takes a random number for each of them. But if no force depends on the
    velocity, one number gives the positions the same distribution: the velocity is then carried as
    its mean given the positions so far, as in a Kalman filter. That is done if movers are alike.
    """

    def __init__(self, batch: Batch, masses: Floats, memories: Floats, h: float) -> None:
        self.order = 2  # how many variables there are
        if memories.any():
            self.order = 3
            memories = np.maximum(memories, BRIEF * h)
        self.h = h
        self.dynamics = np.full((3, len(batch)), np.nan)  # mass, memory, and the last friction
        self.dynamics[0] = masses
        self.dynamics[1] = memories
        self.draws = 1 if batch.alike_and_linear else self.order
        self.weights = np.empty((self.order, self.order + self.draws, len(batch)))
        self.unseen = ((0.0, 0.0, 0.0),) * 3  # the state's covariance, given the positions
        self.settling = SETTLING

    def advance(self, state: Floats, friction: Floats, impulse: Floats) -> None:
        """Step a (variable, d, n) state in place, by (draws, d, n) increments of B over 1 s."""
        from workbench.langevin.simulate._kernels import fill_weights, linear_step

        if self.draws > 1:
            (changed,) = (friction != self.dynamics[2]).nonzero()
            self.dynamics[2] = friction
            fill_weights(changed, self.dynamics, self.h, self.unseen, self.weights)
        elif self.settling:
            self.settling -= 1
            self.dynamics[2] = friction
            first = np.arange(1)
            self.unseen = fill_weights(first, self.dynamics, self.h, self.unseen, self.weights)
            self.weights[:] = self.weights[:, :, first]
        linear_step(state, impulse, self.weights)


def rests(batch: Batch, seed: np.random.SeedSequence) -> Iterator[Ints]:
    """For each sample, which movers rest through it. Rests are as long as the model's.

    A free mover begins a rest of L samples on average with a probability p, and otherwise moves
    for one sample. So it rests for the share p L / (p L + 1 - p) of its time.
    """
    share = batch.parameters.resting
    if not share.any():
        yield from repeat(np.flatnonzero(share))
    rng = np.random.default_rng(seed.spawn(1)[0])
    lengths = np.round(batch.model.rest_lengths * batch.model.rate).clip(min=1)
    probability = share / (share + (1 - share) * lengths.mean())
    left = np.zeros(len(batch))
    while True:
        begins = (left <= 0) & (rng.random(len(batch)) < probability)
        left[begins] = rng.choice(lengths, begins.sum())
        yield np.flatnonzero(left > 0)
        left -= 1
