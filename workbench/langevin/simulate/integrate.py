"""Integrating batches through their samples, off the walls and up to a goal.

A *batch* is movers that are stepped together. In the shapes below, n counts them and d the axes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.noise import rests
from workbench.langevin.simulate.walls import Walls

Scheme = Callable[[Batch, Floats, float, np.random.SeedSequence], Iterator[np.ndarray | None]]

BUFFER = 16  # samples gathered before they are stored, which is faster path by path


class Goal(NamedTuple):
    """Paths end `stay` samples after they first come within `radius` of a kind of feature."""

    kind: str
    radius: float
    stay: int = 0


class Job(NamedTuple):
    """A batch and its seed. `out` is an array for its positions to go into."""

    rows: Ints  # among all the paths
    batch: Batch
    start: Floats  # (3, d, n): the position, the velocity and the smooth random force
    seed: np.random.SeedSequence
    out: Floats | None


class Paths(NamedTuple):
    """What was integrated. The samples after a path's end are left unset."""

    position: Floats  # (n, sample, d)
    arrival: Ints  # the sample at which each reaches the goal, or else the number of samples
    hidden: np.ndarray  # (n, sample): the hidden states, if the scheme has any


@dataclass(frozen=True)
class Integrator:
    """What all batches share."""

    scheme: Scheme
    substeps: int
    samples: int
    walls: Walls
    goal: Goal | None

    def run(self, movers: Batch, start: Floats, seed: int, executor: Executor | None) -> Paths:
        """The paths of all the movers, a batch at a time and each on its own random stream."""
        position = np.empty((len(movers), self.samples, movers.model.dims))
        whole = Paths(position, np.empty(len(movers), int), np.empty(position.shape[:2], np.int8))
        seeds = np.random.SeedSequence(seed)
        jobs = []
        for rows, batch in movers.split():
            # Local threads write their positions in place, which halves the memory needed.
            in_place = executor is None and np.ptp(rows) < len(rows)
            out = position[rows[0] : rows[-1] + 1] if in_place else None
            jobs.append(Job(rows, batch, start[:, :, rows], seeds.spawn(1)[0], out))
        results = run_all(self._integrate, jobs, executor, "Simulating")
        for job, part in zip(jobs, results, strict=True):
            whole.arrival[job.rows] = part.arrival
            whole.hidden[job.rows] = part.hidden
            if job.out is None:
                position[job.rows] = part.position
        return whole

    def _integrate(self, job: Job) -> Paths:
        """One batch's paths, with `substeps` steps of the scheme from each sample to the next.

        The walls and the goal are checked after every substep. The batch stops early once all its
        movers have reached the goal and stayed their time.
        """
        batch = job.batch
        state = job.start.copy()
        # Views of the state as (mover, axis), which the scheme advances in place.
        r, v, _ = state.mT
        h = 1 / (batch.model.rate * self.substeps)
        steps = self.scheme(batch, state, h, job.seed)
        position = np.empty((len(r), self.samples, r.shape[1])) if job.out is None else job.out
        position[:, 0] = r
        buffer = np.empty((BUFFER, *r.T.shape))
        hidden = np.zeros(position.shape[:2], np.int8)
        arrival = np.full(len(r), self.samples)
        on_arrival = r.copy()

        def note_arrivals(sample: int, time: float) -> None:
            """Keep the sample and the position at which each mover is first within the goal."""
            if self.goal is not None:
                near = batch.place(r, time).within(self.goal.kind, self.goal.radius)
                new = near & (arrival == self.samples)
                arrival[new] = sample
                on_arrival[new] = r[new]

        note_arrivals(0, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            for sample, resting in zip(
                range(1, self.samples), rests(batch, job.seed), strict=False
            ):
                # Resting movers are stepped with the others, and then put back.
                resting_state = state.take(resting, axis=2)
                for step in range((sample - 1) * self.substeps, sample * self.substeps):
                    if (hidden_states := next(steps)) is not None:
                        hidden[:, sample - 1 : sample + 1] = hidden_states[:, None]
                    self.walls.reflect(r, v, batch.stimuli, batch.rebounds)
                    if len(resting):
                        state[:, :, resting] = resting_state
                    note_arrivals(sample, (step + 1) * h)
                slot = (sample - 1) % BUFFER
                buffer[slot] = state[0]
                done = self.goal is not None and arrival.max() + self.goal.stay <= sample
                if done or slot == BUFFER - 1 or sample == self.samples - 1:
                    position[:, sample - slot : sample + 1] = buffer[: slot + 1].transpose(2, 0, 1)
                if done:
                    break
        arrived = arrival < self.samples
        if not np.all(abs(r[~arrived]) < 1e100):
            raise Refusal(
                "The simulated paths ran off to infinity: the surface falls away, or the steps are "
                "too long for it.",
                "Pass walls=, or more substeps=.",
            )
        if self.goal is not None and not self.goal.stay:  # it may have passed through by the sample
            position[arrived, arrival[arrived]] = on_arrival[arrived]
        return Paths(position, arrival, hidden)
