"""Marching movers that switch between states."""

from dataclasses import replace
from functools import partial

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.simulate.batch import Crowd
from workbench.langevin.simulate.integrate import March, noise_root
from workbench.langevin.simulate.schemes import SCHEMES, State
from workbench.langevin.states import StateFit, log_transitions
from workbench.langevin.terms import Place


def march_states(
    fit: StateFit,
    march: March,
    groups: list[tuple[Ints, Crowd]],
    starts: Floats,
    levels: Ints,
    rng: np.random.Generator,
    executor: Executor | None,
) -> tuple[Floats, Ints, np.ndarray]:
    """Every path, the sample at which it arrives, and its state at each sample."""
    position = np.empty((len(starts), march.samples, starts.shape[1]))
    last, state = np.empty(len(starts), np.int64), np.empty(position.shape[:2], np.int8)
    streams = rng.spawn(len(groups))
    jobs = [
        (Switcher(fit, crowd, levels[rows], own), starts[rows])
        for (rows, crowd), own in zip(groups, streams, strict=True)
    ]
    marched = run_all(partial(_march, march=march), jobs, executor, "Simulating")
    for (rows, _), own in zip(groups, marched, strict=True):
        position[rows], last[rows], state[rows] = own
    return position, last, state


class Switcher:
    """A scheme for one crowd: each mover draws its state, and then pauses or takes its step."""

    def __init__(self, fit: StateFit, crowd: Crowd, levels: Ints, rng: np.random.Generator) -> None:
        n = len(levels)
        self.cues, self.parameters, self.pauses = (
            fit.cues,
            fit.parameters,
            fit.decoding.pause_lengths,
        )
        self.levels, self.rng = levels, rng
        # `March` scales its kicks by this crowd's noise, which makes them standard normal.
        self.crowd = replace(crowd, model=crowd.model.replace(noise=fit.rate))
        self.crowds = [
            Crowd(own, crowd.features, own.strengths.to_numpy().T[:1], np.full(1, own.friction))
            for own in fit.models
        ]
        self.roots = [noise_root(own.noise * fit.dt) for own in fit.models]
        self.history: list[np.ndarray] = []
        self.record: dict[str, Bools] = {}
        self.waiting, self.paused = np.zeros(n, dtype=np.int64), np.zeros(n, dtype=bool)

    def __call__(self, crowd: Crowd, state: State, time: float, h: float, kick: Floats) -> None:
        now = self._next_states(Place(state.r.copy(), crowd.features, time))
        self._pause(now)
        before = state.r.copy()
        for k, (own, root) in enumerate(zip(self.crowds, self.roots, strict=True)):
            moved = State(before.copy(), state.v.copy())
            SCHEMES[own.model.scheme](own, moved, time, h, kick @ root.T)
            np.copyto(state.r, moved.r, where=((now == k) & ~self.paused)[:, None])
        state.v[:] = (state.r - before) / h
        self.history.append(now)

    def _next_states(self, place: Place) -> np.ndarray:
        """Drawn from the transitions, except in the midst of a pause."""
        distance, known = self.cues.sense(place, self._so_far)
        draws = self.rng.random((len(self.levels), 1))
        if not self.history:
            return (draws > np.cumsum(self.parameters.initial)[:-1]).sum(axis=1, dtype=np.int8)
        last, time = self.history[-1], np.broadcast_to(place.time, len(draws))
        covariates = self.cues.covariates(self.cues.situations(distance, known, time, self.levels))
        logs = log_transitions(self.parameters.log_odds, covariates)[np.arange(len(last)), last]
        drawn = (draws > np.exp(logs).cumsum(axis=1)[:, :-1]).sum(axis=1, dtype=np.int8)
        return np.where(self.waiting > 0, last, drawn)

    def _pause(self, now: np.ndarray) -> None:
        """Begin pauses as long as real ones, and count down those that have begun."""
        begun = ~self.paused & (self.rng.random(len(now)) < self.parameters.dynamics.pausing[now])
        self.waiting[begun] = self.rng.choice(self.pauses, begun.sum())
        self.paused = self.waiting > 0
        self.waiting -= self.paused

    def _so_far(self, flags: Bools, name: str) -> Bools:
        self.record[name] = flags | self.record.get(name, False)
        return self.record[name]


def _march(job: tuple[Switcher, Floats], march: March) -> tuple[Floats, Ints, np.ndarray]:
    switcher, starts = job
    seed = np.random.SeedSequence(int(switcher.rng.integers(2**63)))
    paths, last = replace(march, scheme=switcher)((switcher.crowd, starts, seed, None))
    states = np.transpose(switcher.history or [np.zeros(len(starts), np.int8)])
    return paths, last, np.pad(states, [(0, 0), (0, march.samples - states.shape[1])], "edge")
