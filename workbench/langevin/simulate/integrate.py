"""Integrating a batch through its samples, off the walls and up to its goal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.schemes import Scheme, State
from workbench.langevin.simulate.walls import Walls

DRAWS = 2**16  # random numbers made at a time
BUFFER = 16  # samples gathered before they are stored, which is faster path by path


class Goal(NamedTuple):
    """Paths end `stay` samples after they first come within `radius` of a kind of feature."""

    kind: str
    radius: float
    stay: int = 0


@dataclass
class Job:
    """A batch, how it steps and where it starts. `out` is an array for its paths to go into."""

    batch: Batch
    scheme: Scheme
    start: Floats
    seed: np.random.SeedSequence
    out: Floats | None = None


@dataclass(frozen=True)
class Integrator:
    """What all batches share."""

    substeps: int
    samples: int
    walls: Walls
    goal: Goal | None

    def __call__(self, job: Job) -> tuple[Floats, Ints, dict[str, np.ndarray]]:
        """The (n, sample, d) paths, their samples of arrival (or `samples`), and the channels."""
        from workbench.langevin.simulate._kernels import store

        batch, start, out = job.batch, job.start, job.out
        h = 1 / (batch.model.rate * self.substeps)
        impulses = _impulses(batch.noises * h, len(start), job.seed)
        if batch.memories.any():
            impulses = _smoothed(impulses, batch.memories[:, None], h)
        state = State(np.array(start, order="F"), np.zeros(start.shape, order="F"))
        paths = np.empty((len(start), self.samples, start.shape[1])) if out is None else out
        recent = np.empty((BUFFER, *state.r.T.shape))
        last, ends = np.full(len(start), self.samples), start.copy()

        def note_arrivals(sample: int, time: float) -> None:
            if self.goal is not None:
                near = batch.place(state.r, time).within(self.goal.kind, self.goal.radius)
                if len(new := np.flatnonzero(near & (last == self.samples))):
                    last[new], ends[new] = sample, state.r[new]

        paths[:, 0] = start
        note_arrivals(0, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            for sample in range(1, self.samples):
                for step in range((sample - 1) * self.substeps, sample * self.substeps):
                    job.scheme(batch, state, step * h, h, next(impulses))
                    self.walls.reflect(state.r, state.v, batch.stimuli)
                    note_arrivals(sample, (step + 1) * h)
                slot = (sample - 1) % BUFFER
                recent[slot] = state.r.T
                done = self.goal is not None and last.max() + self.goal.stay <= sample
                if done or slot == BUFFER - 1 or sample == self.samples - 1:
                    store(recent[: slot + 1], paths, sample - slot)
                if done:
                    break
        arrived = last < self.samples
        if not np.all(abs(state.r[~arrived]) < 1e100):
            raise Refusal(
                "The simulated paths ran off to infinity: the surface falls away, or the steps are "
                "too long for it.",
                "Pass walls=, or more substeps=.",
            )
        if self.goal is not None and not self.goal.stay:
            paths[arrived, last[arrived]] = ends[arrived]
        steps = np.arange(self.samples)
        recorded = {k: np.take(v, steps, axis=0, mode="clip").T for k, v in state.channels.items()}
        return paths, last, recorded


def noise_root(covariance: Floats) -> Floats:
    """The matrix that gives standard normal draws this covariance, or a stack of them."""
    variances, axes = np.linalg.eigh(covariance)
    return np.ascontiguousarray(axes * np.sqrt(np.maximum(variances, 0.0))[..., None, :])


def _impulses(covariances: Floats, n: int, seed: np.random.SeedSequence) -> Iterator[Floats]:
    """The random force's (n, d) impulses, step after step. Each is valid until the next."""
    from workbench.langevin.simulate._kernels import fill_normal

    dims, rng = covariances.shape[1], np.random.Generator(np.random.SFC64(seed))
    roots = np.broadcast_to(noise_root(covariances), (n, dims, dims)).transpose(1, 2, 0).copy()
    drawn = np.empty((max(DRAWS // (n * dims), 1), dims, n))
    while True:
        fill_normal(rng, roots, drawn)
        yield from drawn.transpose(0, 2, 1)


def _smoothed(impulses: Iterator[Floats], memory: Floats, h: float) -> Iterator[Floats]:
    """The impulses of the force eta, with memory d(eta) = -eta dt + dB, from those of B."""
    with np.errstate(divide="ignore"):
        share = -np.expm1(-h / memory)
    force: Floats | float = 0.0
    for impulse in impulses:
        change = share * (impulse / h - force)
        force = force + change
        yield np.asfortranarray(impulse - memory * change)
