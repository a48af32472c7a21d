"""Integrating batches through their samples, off the walls and up to a goal.

`simulate_paths` sets up an `Integrator` and runs it. A *batch* is movers that are stepped together.
In the shapes below, n counts them and d the axes. A *scheme* is a generator that advances a batch's
state by one substep each time that it is resumed (see `schemes`).

A `Batch` has its `model`, whose `rate` is the samples in a second, and each mover's stimulus in
`stimuli`. Its `split` yields smaller batches with their movers' indices, and `place` sets positions
among the features. `Walls.reflect` mirrors the movers that have crossed a wall, and reverses their
velocity across it if the batch `rebounds`. For each sample, `rests` yields the indices of the
movers that stand still through it.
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
RUNAWAY = 1e100  # a coordinate beyond this has diverged, even if it has not yet overflowed


class Goal(NamedTuple):
    """Paths end `stay` samples after they first come within `radius` of a kind of feature."""

    kind: str
    radius: float
    stay: int = 0


class Paths(NamedTuple):
    """What was integrated. The samples after a path's end are left unset."""

    position: Floats  # (n, sample, d)
    arrival: Ints  # the sample at which each reaches the goal, or else the number of samples
    hidden: np.ndarray  # (n, sample): the hidden states, if the scheme has any


class Job(NamedTuple):
    """A batch and its seed. `out` is where its paths go, if they can be written in place."""

    rows: Ints  # among all the paths
    batch: Batch
    start: Floats  # (3, d, n): the position, the velocity and the smooth random force
    seed: np.random.SeedSequence
    out: Paths | None


@dataclass(frozen=True)
class Integrator:
    """What all batches share. There are `substeps` steps from each of `samples` to the next."""

    scheme: Scheme
    substeps: int
    samples: int
    walls: Walls
    goal: Goal | None

    def run(self, movers: Batch, start: Floats, seed: int, executor: Executor | None) -> Paths:
        """The paths of all the movers, a batch at a time and each on its own random stream."""
        whole = self._blank_paths(movers)
        seeds = np.random.SeedSequence(seed)
        jobs = []
        for rows, batch in movers.split():
            # Local threads write adjacent paths in place, which halves the memory needed.
            span = slice(rows[0], rows[-1] + 1)
            adjacent = np.ptp(rows) < rows.size
            in_place = executor is None and adjacent
            out = Paths._make(array[span] for array in whole) if in_place else None
            (batch_seed,) = seeds.spawn(1)
            jobs.append(Job(rows, batch, start[:, :, rows], batch_seed, out))
        results = run_all(self._integrate, jobs, executor, "Simulating")
        for job, part in zip(jobs, results, strict=True):
            if not job.out:
                for array, values in zip(whole, part, strict=True):
                    array[job.rows] = values
        return whole

    def _blank_paths(self, batch: Batch) -> Paths:
        """Room for the paths of movers that have not arrived."""
        n = len(batch)
        return Paths(
            position=np.empty((n, self.samples, batch.model.dims)),
            arrival=np.full(n, self.samples),
            hidden=np.zeros((n, self.samples), np.int8),
        )

    def _integrate(self, job: Job) -> Paths:
        """One batch's paths, with `substeps` steps of the scheme from each sample to the next.

        The walls and the goal are checked after every substep. The batch stops early once all its
        movers have reached the goal and stayed their time.
        """
        batch = job.batch
        goal = self.goal
        state = job.start.copy()
        # Views of the state as (mover, axis), which the scheme advances in place.
        r, v, _ = state.mT
        h = 1 / (batch.model.rate * self.substeps)
        steps = self.scheme(batch, state, h, job.seed)
        position, arrival, hidden = paths = job.out or self._blank_paths(batch)
        position[:, 0] = r
        buffer = np.empty((BUFFER, *r.T.shape))  # (slot, d, n): the samples not yet in `position`
        on_arrival = r.copy()

        def note_arrivals(sample: int, time: float) -> None:
            """Keep the sample and the position at which each mover is first within the goal."""
            if goal:
                near = batch.place(r, time).within(goal.kind, goal.radius)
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
                    # `next` takes the substep. A hidden state belongs to the sample at which its
                    # step begins. The next sample gets it too, in case that is the path's last.
                    if (hidden_states := next(steps)) is not None:
                        hidden[:, sample - 1 : sample + 1] = hidden_states[:, None]
                    self.walls.reflect(r, v, batch.stimuli, batch.rebounds)
                    if resting.size:
                        state[:, :, resting] = resting_state
                    note_arrivals(sample, (step + 1) * h)
                slot = (sample - 1) % BUFFER
                buffer[slot] = r.T
                # A mover that has not arrived has `arrival` beyond the last sample, and so keeps
                # the batch going.
                done = sample + 1 == self.samples or (goal and arrival.max() + goal.stay <= sample)
                if done or slot == BUFFER - 1:
                    position[:, sample - slot : sample + 1] = buffer[: slot + 1].transpose(2, 0, 1)
                if done:
                    break
        arrived = arrival < self.samples
        if not np.all(abs(r[~arrived]) < RUNAWAY):
            raise Refusal(
                "The simulated paths ran off to infinity: the surface falls away, or the steps are "
                "too long for it.",
                "Pass walls=, or more substeps=.",
            )
        if goal and not goal.stay:  # by its last sample a mover may have passed through the goal
            position[arrived, arrival[arrived]] = on_arrival[arrived]
        return paths
