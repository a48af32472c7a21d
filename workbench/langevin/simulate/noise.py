"""What is random in a path: the force, the exact motion under it and friction, and the rests.

The schemes draw on these. B is the Brownian motion that drives the equation, and an *impulse* is
the random force's integral over a step of h seconds. A random force with a *memory* is smooth, with
that correlation time. In the shapes, d counts the axes and n the movers.

A `Batch` is the movers that are stepped together. It has their `memories`, and `parameters` with
each one's (d, d) covariance of B over one second (`noise`) and its share of time `resting`. It is
`alike_and_linear` if all share one mass, memory and friction, and no term acts on the velocity. Its
model's `rest_lengths` are in seconds, and its `rate` in samples a second.
"""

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
    return axes * np.sqrt(variances.clip(0))[..., None, :]


def white_impulses(
    batch: Batch, h: float, seed: np.random.SeedSequence, draws: int
) -> Iterator[Floats]:
    """For each step, (draws, d, n) independent increments of B over h seconds.

    The arrays are reused, so each is valid only until the next is asked for.
    """
    from workbench.langevin.simulate._kernels import fill_normal

    rng = np.random.Generator(np.random.SFC64(seed))
    roots = noise_root(batch.parameters.noise * h).transpose(1, 2, 0).copy()
    _, dims, n = roots.shape
    drawn = np.empty((DRAWS // (draws * dims * n) + 1, draws, dims, n))
    while True:
        fill_normal(rng, roots, drawn.reshape(-1, dims, n))
        yield from drawn


def impulses(batch: Batch, h: float, seed: np.random.SeedSequence) -> Iterator[Floats]:
    """For each step, the (n, d) impulse of the random force.

    That of a force with a memory is the step of a free mover whose mass is that memory.
    """
    if not batch.memories.any():  # white noise; this stream never ends
        yield from (impulse.T for (impulse,) in white_impulses(batch, h, seed, 1))
    # The force obeys memory d(eta) = -eta dt + dB, as does the velocity of a mover with that mass
    # and a friction of 1. So the force's integral is how far such a mover gets from 0 in a step.
    free = FreeMotion(batch, masses=np.maximum(batch.memories, BRIEF * h), memories=0.0, h=h)
    position, _ = state = np.zeros((2, batch.model.dims, len(batch)))
    for impulse in white_impulses(batch, 1.0, seed, free.draws):
        position.fill(0.0)
        free.advance(state, 1.0, impulse)
        yield position.T


class FreeMotion:
    """Exact steps of the position, the velocity and the smooth force, under friction and noise.

    Their joint noise takes a random number for each of them. But if no force depends on the
    velocity, one number gives the positions the same distribution: the velocity is then carried as
    its mean given the positions so far, as in a Kalman filter. That is done if movers are alike.

    A step is linear in the state and the random numbers, with (variable, source, n) `weights`.
    The *sources* are the old variables and then the random numbers. The kernel `fill_weights`
    works out the weights, and `linear_step` applies them.
    """

    def __init__(self, batch: Batch, masses: Floats, memories: Floats | float, h: float) -> None:
        self.order = 2  # how many variables there are
        if np.any(memories):
            self.order = 3
            memories = np.maximum(memories, BRIEF * h)
        self.h = h
        n = len(batch)
        # Each mover's mass, memory, and the friction for which its weights were last worked out.
        self.dynamics = np.array(np.broadcast_arrays(masses, memories, np.full(n, np.nan)))
        _, _, self.frictions = self.dynamics
        self.draws = 1 if batch.alike_and_linear else self.order  # random numbers for each axis
        self.weights = np.empty((self.order, self.order + self.draws, n))
        self.unseen = ((0.0, 0.0, 0.0),) * 3  # the state's covariance, given the positions
        self.settling = SETTLING

    def advance(self, state: Floats, friction: Floats | float, impulse: Floats) -> None:
        """Step a (variable, d, n) state in place, by (draws, d, n) increments of B over 1 s."""
        from workbench.langevin.simulate._kernels import fill_weights, linear_step

        if self.draws > 1:  # new weights only for movers whose friction changed, as at a drag's rim
            changed = np.flatnonzero(friction != self.frictions)
            self.frictions[:] = friction
            fill_weights(changed, self.dynamics, self.h, self.unseen, self.weights)
        elif self.settling:  # all movers share the first one's weights, which soon stop changing
            self.settling -= 1
            self.frictions[:] = friction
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
        yield from repeat(np.flatnonzero(share))  # nobody, for ever
    rng = np.random.default_rng(seed.spawn(1)[0])
    lengths = np.round(batch.model.rest_lengths * batch.model.rate).clip(min=1)
    probability = share / (share + (1 - share) * lengths.mean())
    left = np.zeros(share.size)  # the samples that remain of each one's rest
    while True:
        begins = (left <= 0) & (rng.random(share.size) < probability)
        left[begins] = rng.choice(lengths, begins.sum())
        yield np.flatnonzero(left > 0)
        left -= 1
