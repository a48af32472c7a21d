"""Integrating a batch through its samples, off the walls and up to its goal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.walls import Walls

Scheme = Callable[[Batch, Floats, float, np.random.SeedSequence], Iterator[np.ndarray | None]]

BUFFER = 16  # samples gathered before they are stored, which is faster path by path


class Goal(NamedTuple):
    """Paths end `stay` samples after they first come within `radius` of a kind of feature."""

    kind: str
    radius: float
    stay: int = 0


@dataclass
class Job:
    """A batch, where it starts, and its seed. `out` is an array for its paths to go into."""

    batch: Batch
    start: Floats
    seed: np.random.SeedSequence
    out: Floats | None = None


@dataclass(frozen=True)
class Integrator:
    """What all batches share."""

    scheme: Scheme
    substeps: int
    samples: int
    walls: Walls
    goal: Goal | None

    def __call__(self, job: Job) -> tuple[Floats, Ints, list[np.ndarray]]:
        """The (n, sample, d) paths, their samples of arrival (or `samples`), and hidden states."""
        batch, start, out = job.batch, job.start, job.out
        h, state = 1 / (batch.model.rate * self.substeps), np.zeros((3, *start.T.shape))
        steps, r, v = self.scheme(batch, state, h, job.seed), state[0].T, state[1].T
        paths = np.empty((len(start), self.samples, start.shape[1])) if out is None else out
        recent, hidden = np.empty((BUFFER, *start.T.shape)), []
        last, ends = np.full(len(start), self.samples), start.copy()

        def note_arrivals(sample: int, time: float) -> None:
            if self.goal is not None:
                near = batch.place(r, time).within(self.goal.kind, self.goal.radius)
                if len(new := np.flatnonzero(near & (last == self.samples))):
                    last[new], ends[new] = sample, r[new]

        paths[:, 0] = r[:] = start
        note_arrivals(0, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            for sample in range(1, self.samples):
                for step in range((sample - 1) * self.substeps, sample * self.substeps):
                    if (now := next(steps)) is not None:
                        hidden.append(now)
                    self.walls.reflect(r, v, batch.stimuli, batch.rebounds)
                    note_arrivals(sample, (step + 1) * h)
                slot = (sample - 1) % BUFFER
                recent[slot] = state[0]
                done = self.goal is not None and last.max() + self.goal.stay <= sample
                if done or slot == BUFFER - 1 or sample == self.samples - 1:
                    paths[:, sample - slot : sample + 1] = recent[: slot + 1].transpose(2, 0, 1)
                if done:
                    break
        arrived = last < self.samples
        if not np.all(abs(r[~arrived]) < 1e100):
            raise Refusal(
                "The simulated paths ran off to infinity: the surface falls away, or the steps are "
                "too long for it.",
                "Pass walls=, or more substeps=.",
            )
        if self.goal is not None and not self.goal.stay:
            paths[arrived, last[arrived]] = ends[arrived]
        return paths, last, hidden
