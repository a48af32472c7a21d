"""A scheme for movers that switch between hidden states."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.noise import impulses, noise_root
from workbench.langevin.simulate.schemes import eq9, eq10
from workbench.langevin.states import StateFit, Visits, log_transitions


class Switching:
    """Each mover draws its state, and then pauses or takes that state's step. Yields the states.

    The batch has a noise of 1, which each state scales to its own.
    """

    def __init__(self, fit: StateFit) -> None:
        self.models, self.covariates, self.parameters = fit.models, fit.covariates, fit.parameters
        self.pauses = fit.decoding.pause_lengths

    def __call__(
        self, batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence
    ) -> Iterator[np.ndarray]:
        rng, movers = np.random.default_rng(seed.spawn(1)[0]), np.arange(len(batch))
        equations = [(_following(batch, own), noise_root(own.noise)) for own in self.models]
        r, v, visits = (
            state[0].T,
            state[1].T,
            Visits(self.covariates.radii, len(batch), batch.layouts),
        )
        now = _draw(np.tile(self.parameters.initial, (len(batch), 1)), rng)
        waiting, paused = np.zeros(len(batch), dtype=np.int64), np.zeros(len(batch), dtype=bool)
        for step, impulse in enumerate(impulses(batch, h, seed)):
            before = r.copy()
            place = batch.place(before, step * h)
            situations = self.covariates.situations_at(place, movers, batch.levels, visits)
            if step:
                logs = log_transitions(self.parameters.log_odds, self.covariates.matrix(situations))
                now = np.where(waiting > 0, now, _draw(np.exp(logs[movers, now]), rng))

            begun = ~paused & (rng.random(len(now)) < self.parameters.dynamics.pausing[now])
            waiting[begun] = rng.choice(self.pauses, begun.sum())  # as long as real pauses
            paused = waiting > 0
            waiting -= paused

            for k, (own, root) in enumerate(equations):
                moved, advance = before.copy(), eq9 if own.model.scheme == "eq9" else eq10
                advance(own, moved, v.copy(), step * h, h, impulse @ root.T)
                np.copyto(r, moved, where=((now == k) & ~paused)[:, None])
            v[:] = (r - before) / h
            yield now


def _following(batch: Batch, model: LangevinModel) -> Batch:
    """The same movers under another equation."""
    strengths = model.strengths.to_numpy().T[batch.levels]
    return replace(batch, model=model, strengths=strengths, frictions=np.full(1, model.friction))


def _draw(chances: Floats, rng: np.random.Generator) -> np.ndarray:
    """A column's number for each row of probabilities."""
    passed = rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]
    return passed.sum(axis=1, dtype=np.int8)
