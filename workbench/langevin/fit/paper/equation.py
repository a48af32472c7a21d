"""The paper's Eq. 9: its columns, and the way between its coefficients and a Langevin equation.

    r[i+1] - r[i] = phi (r[i] - r[i-1]) + gain force(r[i]) + error

is the Langevin equation in central differences, so that

    gain = dt^2 / (mass + friction dt / 2)    and    phi = 1 - friction gain / dt.

Only the ratio of mass to friction can be estimated. Friction is set to 1, or where the data show
none, the mass is. Without momentum phi is 0, which is Eq. 10.

The paper's method and the hidden states both use this regression. Its *columns* are each term's
forces, then the last step, and then the step that they explain. Arrays of columns are
(axis, column, row), with a row for each step. `now` has the index of the sample r[i] of each row,
among `Samples`, which are unbroken stretches of positions laid end to end.

Their `runs` has each sample's `time` and (sample, axis) `position`, each stretch's `trial`, and the
stretches' bounds as `offsets`. Their `layouts` are the features of every stimulus, and `stimulus`
says which one each trial has. A `Place` is points among those features, at which a term gives its
(point, axis, strength) `forces`. A `Drag` is extra friction near a feature, and `acts` is 1 at the
points where it is felt. `terms.columns` lists the term of each strength.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.recording.samples import Samples
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Drag, Place, Potential


@dataclass(frozen=True)
class Equation:
    """The mass and friction, and the regression that they give at steps of `dt` seconds."""

    mass: float  # in seconds, where the friction is 1
    friction: float
    phi: float  # the share of a step that carries over to the next
    gain: float  # how far a unit force moves the mover in a step
    dt: float

    @classmethod
    def of_phi(cls, phi: float, dt: float, momentum: bool = True) -> "Equation":
        """The equation whose last step has this coefficient. At -1 or less there is no mass."""
        if not momentum or phi <= -1:
            return cls(0.0, 1.0, phi, dt * (1 - phi), dt)
        # These solve the module's two relations if the gain is dt. Dividing the mass and friction
        # by any `unit`, and multiplying the gain by it, solves them too. The unit is chosen to make
        # the friction 1 or, where there is none, the mass.
        mass = dt * (1 + phi) / 2
        friction = 1 - phi
        unit = friction if friction > 0 else mass
        return cls(mass / unit, friction / unit, phi, dt * unit, dt)

    @classmethod
    def of_model(cls, model: LangevinModel) -> "Equation":
        """The regression of a model, at the model's own rate."""
        dt = 1 / model.rate
        if not model.mass:
            return cls.of_phi(0.0, dt, momentum=False)
        gain = dt**2 / (model.mass + model.friction * dt / 2)
        return cls(model.mass, model.friction, 1 - model.friction * gain / dt, gain, dt)

    @property
    def relaxation_time(self) -> float:
        """The mass with friction 1, in seconds. Without friction it is infinite."""
        return self.mass / self.friction if self.friction > 0 else np.inf

    @property
    def noise_factor(self) -> float:
        """The random force's covariance over that of the regression's errors.

        A step's error is the gain times the random force's mean over dt seconds. That mean has
        1 / dt times the covariance that the force has over one second.
        """
        return self.dt / self.gain**2

    def gains(self, terms: Potential, dims: int) -> Floats:
        """Each column's coefficient at a strength of 1. A drag's column is a step, not a speed."""
        is_drag = [isinstance(term, Drag) for term in terms.columns(dims)]
        return self.gain / np.where(is_drag, self.dt, 1.0)

    def model(
        self, terms: Potential, strengths: pd.DataFrame, covariance: Floats, **others: Any
    ) -> LangevinModel:
        """The model with these (term, level) strengths, whose steps' errors have this covariance.

        `others` are further arguments of `LangevinModel`.
        """
        return LangevinModel(
            terms,
            strengths,
            mass=self.mass,
            friction=self.friction,
            noise=self.noise_factor * covariance,
            scheme="eq9" if self.mass else "eq10",
            **others,
        )


def place_of(samples: Samples, now: Ints) -> Place:
    """Where and when these samples were, and on which stimulus."""
    runs = samples.runs
    trial = runs.trial[np.searchsorted(runs.offsets, now, "right") - 1]
    position = runs.position.take(now, axis=0)
    return Place(position, samples.layouts, runs.time[now], samples.stimulus[trial])


def steps_from(samples: Samples, now: Ints) -> Floats:
    """The (axis, 1, row) column of steps from these samples to the next."""
    position = samples.runs.position
    steps = position.take(now + 1, axis=0, mode="clip") - position.take(now, axis=0, mode="clip")
    return steps.T[:, None]


def regressors(
    samples: Samples, now: Ints, terms: Potential, momentum: bool, dt: float
) -> list[Floats]:
    """What explains the steps from these samples: each term's forces, and then the last step.

    Each array is (axis, column, row). A drag's column is minus the last step, where the drag acts.
    """
    last = steps_from(samples, now - 1)
    place = replace(place_of(samples, now), velocity=last[:, 0].T / dt)
    columns = [
        -last * term.acts(place)
        if isinstance(term, Drag)
        else np.moveaxis(term.forces(place), 0, 2)
        for term in terms
    ]
    return [*columns, last] if momentum else columns


def paper_columns(block: Samples, terms: Potential, momentum: bool, dt: float) -> Floats:
    """(axis, column, sample): the regressors of the step into each sample, and that step.

    At the first two samples of a stretch they mean nothing.
    """
    before = np.arange(-1, len(block.runs.time) - 1)  # the sample before each
    columns = regressors(block, before, terms, momentum, dt)
    return np.concatenate([*columns, steps_from(block, before)], axis=1)


def paper_errors(model: LangevinModel, block: Samples, trial_level: Ints) -> tuple[Floats, Floats]:
    """The model's (axis, sample) errors, with unit covariance, and each sample's deviance.

    They are those of the step into each sample, and mean nothing at the first two of a stretch.
    `trial_level` has the index of each trial's level in the model.
    """
    equation = Equation.of_model(model)
    strengths = model.parameters.strengths  # (level, column)
    coefficients = strengths * equation.gains(model.terms, model.dims)
    # (level, column): each column's weight in the error, which is the step less its prediction.
    contrasts = np.column_stack([-coefficients, [(-equation.phi, 1.0)] * len(coefficients)])
    # The last step is always a column here. Without momentum its weight, phi, is 0.
    columns = paper_columns(block, model.terms, momentum=True, dt=equation.dt)
    sample_level = trial_level[block.runs.sample_trials()]
    errors = np.einsum("akn,nk->an", columns, contrasts[sample_level])  # axis a, column k, sample n
    covariance = model.noise / equation.noise_factor
    white = np.linalg.inv(np.linalg.cholesky(covariance)) @ errors
    return white, np.sum(white**2, axis=0) + np.linalg.slogdet(2 * np.pi * covariance).logabsdet
