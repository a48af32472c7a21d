"""A scheme for movers that switch between hidden states."""

from dataclasses import replace

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.integrate import noise_root
from workbench.langevin.simulate.schemes import SCHEMES, State
from workbench.langevin.states import StateFit, Visits, log_transitions
from workbench.langevin.terms import Place


class Switcher:
    """For one batch: each mover draws its state, and then pauses or takes that state's step.

    The batch has a noise of 1, which each state scales to its own.
    """

    def __init__(self, fit: StateFit, batch: Batch, rng: np.random.Generator) -> None:
        n = len(batch.levels)
        self.covariates, self.parameters = fit.covariates, fit.parameters
        self.pauses, self.levels, self.rng = fit.decoding.pause_lengths, batch.levels, rng
        self.batches = [
            replace(
                batch,
                model=own,
                strengths=own.strengths.to_numpy().T[batch.levels],
                frictions=np.full(1, own.friction),
            )
            for own in fit.models
        ]
        self.roots = [noise_root(own.noise) for own in fit.models]
        self.history: list[np.ndarray] = []
        self.visits = Visits(fit.covariates.radii, n, batch.layouts)
        self.waiting, self.paused = np.zeros(n, dtype=np.int64), np.zeros(n, dtype=bool)

    def __call__(self, batch: Batch, state: State, time: float, h: float, impulse: Floats) -> None:
        now = self._next_states(batch.place(state.r.copy(), time))
        self._pause(now)
        before = state.r.copy()
        for k, (own, root) in enumerate(zip(self.batches, self.roots, strict=True)):
            moved = State(before.copy(), state.v.copy())
            SCHEMES[own.model.scheme](own, moved, time, h, impulse @ root.T)
            np.copyto(state.r, moved.r, where=((now == k) & ~self.paused)[:, None])
        state.v[:] = (state.r - before) / h
        self.history.append(now)
        state.channels["state"] = self.history

    def _next_states(self, place: Place) -> np.ndarray:
        """Drawn from the transitions, except in the midst of a pause."""
        movers = np.arange(len(self.levels))
        situations = self.covariates.situations_at(place, movers, self.levels, self.visits)
        draws = self.rng.random((len(self.levels), 1))
        if not self.history:
            return (draws > np.cumsum(self.parameters.initial)[:-1]).sum(axis=1, dtype=np.int8)
        last, matrix = self.history[-1], self.covariates.matrix(situations)
        logs = log_transitions(self.parameters.log_odds, matrix)[movers, last]
        drawn = (draws > np.exp(logs).cumsum(axis=1)[:, :-1]).sum(axis=1, dtype=np.int8)
        return np.where(self.waiting > 0, last, drawn)

    def _pause(self, now: np.ndarray) -> None:
        """Begin pauses as long as real ones, and count down those that have begun."""
        begun = ~self.paused & (self.rng.random(len(now)) < self.parameters.dynamics.pausing[now])
        self.waiting[begun] = self.rng.choice(self.pauses, begun.sum())
        self.paused = self.waiting > 0
        self.waiting -= self.paused
