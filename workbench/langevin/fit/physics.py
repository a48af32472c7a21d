"""From the regression's coefficients to mass, friction, forces and noise.

With phi the coefficient of the last step, friction over mass is -ln(phi) / dt exactly, and
2 (1 - phi) / (dt (1 + phi)) in the paper's discretisation. Only that ratio can be estimated, so
friction is set to 1. Where the data show no friction, the mass is set to 1 instead.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit import moving_average
from workbench.langevin.fit.design import LEAST_PERSISTENCE, Design, response
from workbench.langevin.fit.inference import Regression
from workbench.langevin.fit.random_effects import coefficient_index
from workbench.langevin.terms import Drag


@dataclass(frozen=True)
class Physics:
    """Conversions of `Regression.values`, or of values near them."""

    design: Design
    regression: Regression
    dt: float
    paper: bool

    @cached_property
    def index(self) -> Ints:
        return coefficient_index(self.design)

    def phi(self, values: Floats) -> float:
        return float(values[self.index[0, -1]]) if self.design.momentum else 0.0

    @cached_property
    def inertial(self) -> bool:
        """Whether the last step carries over as a mass would make it."""
        least = -1 if self.paper else 0
        return self.design.momentum and self.phi(self.regression.values) > least

    @cached_property
    def frictionless(self) -> bool:
        return self.phi(self.regression.values) >= 1

    def damping(self, phi: float) -> float:
        """Friction over mass."""
        return (2 * (1 - phi) / (1 + phi) if self.paper else -float(np.log(phi))) / self.dt

    def mass_and_friction(self, values: Floats) -> tuple[float, float]:
        if not self.inertial:
            return 0.0, 1.0
        damping = self.damping(self.phi(values))
        return (1.0, damping) if self.frictionless else (1 / damping, 1.0)

    def gain(self, values: Floats) -> float:
        """How far a unit force moves the mover in the regression."""
        phi = self.phi(values)
        if not self.frictionless:
            return self.dt * (1 - phi)
        return self.dt**2 * ((1 + phi) / 2 if self.paper else float(response(np.array(phi))))

    def strengths(self, values: Floats) -> Floats:
        """Each level's strengths of the potential's terms."""
        columns = self.index[:, : self.index.shape[1] - self.design.momentum]
        beta, drags, phi = values[columns], self.design.columns_of(Drag), self.phi(values)
        strengths = beta / self.gain(values)
        if self.inertial and not self.paper:
            decay = _decay(1 - beta[:, drags] / phi)
            strengths[:, drags] = decay / self.dt * self.mass_and_friction(values)[0]
        else:
            strengths[:, drags] *= self.dt
        return strengths

    def halting_drags(self) -> list[str]:
        """The drags that leave nothing of the last step, so that their size cannot be measured."""
        values, drags = self.regression.values, self.design.columns_of(Drag)
        halts = values[self.index[:, drags]].max(axis=0) > (1 - LEAST_PERSISTENCE) * self.phi(
            values
        )
        return [self.design.names[column] for column in drags[halts]] if self.inertial else []

    def noise_factor(self, values: Floats) -> float:
        """The random force's covariance over the innovations'.

        It comes from the errors' long-run variance, to which tracker noise adds nothing.
        """
        theta = moving_average.coefficients(values[len(self.regression.beta) :])
        return float(self.dt * ((1 + theta.sum()) / self.gain(values)) ** 2)

    def tracker_noise(self) -> Floats:
        """Each axis's standard deviation of position error, from the errors' longest lag.

        It is 0 where that lag's coefficient is within its sampling error of showing none.
        """
        regression, none = self.regression, np.zeros(self.design.dims)
        if not len(regression.u):
            return none
        lag, sign = (1, 1 / self.phi(regression.values)) if self.inertial else (0, -1.0)
        se = np.sqrt(regression.covariance.diagonal()[len(regression.beta) + lag])
        share = sign * moving_average.coefficients(regression.u)[lag]
        clear = share > 0 and abs(regression.u[lag]) > 2 * se
        return np.sqrt(share * regression.innovation.diagonal()) if clear else none


def _decay(left: Floats) -> Floats:
    """-ln of the share of momentum that a drag leaves, continued smoothly where it leaves none."""
    beyond = np.maximum(1 - left / LEAST_PERSISTENCE, 0.0)
    return np.log1p(beyond) - np.log(np.maximum(left, LEAST_PERSISTENCE))
