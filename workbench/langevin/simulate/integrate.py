"""Marching a crowd through its samples, off the walls and up to its goal."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.simulate.batch import Crowd, Walls
from workbench.langevin.simulate.schemes import Scheme, State
from workbench.langevin.terms import Place

DRAWS = 2**16  # random numbers made at a time
BUFFER = 16  # samples gathered before they are stored, which is faster path by path

# A crowd, its starting points, its seed, and perhaps the array that its paths go straight into.
Job = tuple[Crowd, Floats, np.random.SeedSequence, Floats | None]


@dataclass(frozen=True)
class March:
    """How every path is marched. `goal` is a kind of feature, and how near counts as arriving."""

    scheme: Scheme
    substeps: int
    samples: int
    walls: Walls | None
    goal: tuple[str, float] | None

    def __call__(self, job: Job) -> tuple[Floats, Ints]:
        """A crowd's (n, sample, d) paths, and each one's sample of arrival, or else `samples`."""
        from workbench.langevin.simulate._kernels import store

        crowd, start, seed, out = job
        h = 1 / (crowd.model.rate * self.substeps)
        kicks = _kicks(crowd.model.noise * h, len(start), seed)
        state = State(np.array(start, order="F"), np.zeros(start.shape, order="F"))
        paths = np.empty((len(start), self.samples, start.shape[1])) if out is None else out
        recent = np.empty((BUFFER, *state.r.T.shape))
        last, ends = np.full(len(start), self.samples), start.copy()

        def note_arrivals(sample: int, time: float) -> None:
            if self.goal is not None:
                near = Place(state.r, crowd.features, time).distance(self.goal[0]) <= self.goal[1]
                new = near & (last == self.samples)
                last[new], ends[new] = sample, state.r[new]

        paths[:, 0] = start
        note_arrivals(0, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            for sample in range(1, self.samples):
                for step in range((sample - 1) * self.substeps, sample * self.substeps):
                    self.scheme(crowd, state, step * h, h, next(kicks))
                    if self.walls is not None:
                        self.walls.reflect(state.r, state.v)
                    note_arrivals(sample, (step + 1) * h)
                slot = (sample - 1) % BUFFER
                recent[slot] = state.r.T
                done = self.goal is not None and np.all(last < self.samples)
                if done or slot == BUFFER - 1 or sample == self.samples - 1:
                    store(recent[: slot + 1], paths, sample - slot)
                if done:
                    break
        arrived = last < self.samples
        if not np.all(abs(state.r[~arrived]) < 1e100):
            raise ValueError(
                "The simulated paths ran off to infinity: the surface falls away, or the steps are "
                "too long for it. Pass walls=, or more substeps=."
            )
        paths[arrived, last[arrived]] = ends[arrived]
        return paths, last


def noise_root(covariance: Floats) -> Floats:
    """The matrix that gives standard normal draws this covariance."""
    variances, axes = np.linalg.eigh(covariance)
    return np.ascontiguousarray(axes * np.sqrt(np.maximum(variances, 0.0)))


def _kicks(covariance: Floats, n: int, seed: np.random.SeedSequence) -> Iterator[Floats]:
    """The random force's (n, d) impulses, step after step. Each is valid until the next."""
    from workbench.langevin.simulate._kernels import fill_normal

    root = noise_root(covariance)
    rng = np.random.Generator(np.random.SFC64(seed))
    drawn = np.empty((max(DRAWS // (n * len(root)), 1), len(root), n))
    while True:
        fill_normal(rng, root, drawn)
        yield from drawn.transpose(0, 2, 1)
