"""A scheme for movers that switch between hidden states, which `simulate` takes for a `StateFit`.

Each state has a Langevin equation of its own, in the paper's form (Eq. 9, or Eq. 10 without a
mass). The chance of switching may depend on covariates, such as being near a feature or having
visited it. A mover may also *pause*, and then keeps its place and its state.

A `Batch` is the movers that are stepped together, with each one's level of the label `by`
(`levels`) and the features of the stimuli (`layouts`). Its `place` sets positions among those
features. A *scheme* is a generator that advances the batch's `state` in place each time that it is
resumed. That array holds the positions, the velocities and the smooth random forces. The hidden
states are called `hidden`.

`impulses` yields each step's (mover, axis) integral of the random force. `noise_root` is a matrix
square root of a covariance, and so scales those impulses to a state's noise. `eq9` and `eq10` take
one step, and change the positions that they are given in place.
"""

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

    The batch has a noise of 1, which each state scales to its own. From the fit come:

    - `models`: each state's equation.
    - `covariates`: what switching depends on. A *pattern* is a row of integers that codes one
      mover's covariates, and ``matrix`` turns patterns into rows of the logit's design.
    - `parameters`: the states' ``initial`` probabilities, the logit's coefficients ``log_odds``,
      and each state's probability of beginning a pause, ``dynamics.pausing``.
    - `pause_lengths`: in steps, from which the length of each pause is drawn.
    """

    def __init__(self, fit: StateFit) -> None:
        self.models = fit.models
        self.covariates = fit._covariates
        self.parameters = fit._parameters
        self.pause_lengths = fit._decoding.pause_lengths

    def __call__(
        self, batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence
    ) -> Iterator[np.ndarray]:
        """Advance the (3, axis, mover) `state` in place, by one sample of h seconds at a time."""
        rng = np.random.default_rng(*seed.spawn(1))
        n = len(batch)
        movers = np.arange(n)
        equations = [(_following(batch, model), noise_root(model.noise)) for model in self.models]
        position, velocity, _ = state.mT
        # Which features each mover has visited; `patterns_at` keeps this up to date.
        visits = Visits(self.covariates.radii, n, batch.layouts)
        hidden = _draw(np.tile(self.parameters.initial, (n, 1)), rng)
        waiting = np.zeros_like(movers)  # the steps that are left of each one's pause
        paused = waiting > 0
        for step, impulse in enumerate(impulses(batch, h, seed)):
            time = step * h
            before = position.copy()
            place = batch.place(before, time)
            patterns = self.covariates.patterns_at(place, movers, batch.levels, visits)
            if step:  # the first step keeps the initial state, and a pause the current one
                # The (mover, from, to) log probabilities of switching.
                logs = log_transitions(self.parameters.log_odds, self.covariates.matrix(patterns))
                hidden = np.where(waiting, hidden, _draw(np.exp(logs[movers, hidden]), rng))

            # `paused` is still the last step's, so a mover takes a step between two pauses.
            begun = ~paused & (rng.random(n) < self.parameters.dynamics.pausing[hidden])
            waiting[begun] = rng.choice(self.pause_lengths, begun.sum())
            paused = waiting > 0
            waiting -= paused

            # Every state's step is worked out for all movers, and kept for those in that state.
            for k, (following, root) in enumerate(equations):
                moved = before.copy()
                advance = eq9 if following.model.mass else eq10
                advance(following, moved, velocity.copy(), time, h, impulse @ root.T)
                np.copyto(position, moved, where=((hidden == k) & ~paused)[:, None])
            velocity[:] = (position - before) / h
            yield hidden


def _following(batch: Batch, model: LangevinModel) -> Batch:
    """The same movers under another equation."""
    parameters = model.parameters.take(batch.levels)
    return replace(batch, model=model, parameters=parameters, frictions=np.full(1, model.friction))


def _draw(chances: Floats, rng: np.random.Generator) -> np.ndarray:
    """Draw a state for each mover, from (mover, state) probabilities."""
    # A uniform number picks the state by how many of the cumulative probabilities it exceeds.
    passed = rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]
    return passed.sum(axis=1, dtype=np.int8)
