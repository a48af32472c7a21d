"""From the paper's regression to mass, friction, forces and noise, and their tables.

With phi the coefficient of the last step, friction over mass is 2 (1 - phi) / (dt (1 + phi)). Only
that ratio can be estimated, so friction is set to 1; where the data show none, the mass is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit import tables
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates, t_tests
from workbench.langevin.fit.recording.samples import DataSummary
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Drag, FeatureTerm, Intercept, Potential, Spring
from workbench.trajectories.dataset import text


def coefficient_index(potential: Potential, dims: int, momentum: bool, levels: int) -> Ints:
    """For each level and column, which coefficient multiplies it. Penalised ones come first."""
    terms = [term for term, own in potential.slices(dims) for _ in range(own.start, own.stop)]
    penalised = [term.penalised for term in terms] + [False] * momentum
    varies = [isinstance(term, FeatureTerm | Intercept) for term in terms] + [False] * momentum
    index, count = np.empty((levels, len(varies)), dtype=np.int64), 0
    for column in np.argsort(np.logical_not(penalised), kind="stable"):
        index[:, column] = count + np.arange(levels) * varies[column]
        count = index[-1, column] + 1
    return index


@dataclass(frozen=True)
class Regression:
    """The estimates on the regression's own scale, and conversions of values near them."""

    potential: Potential
    momentum: bool
    levels: tuple[object, ...]
    data: DataSummary
    estimates: Estimates
    innovation: Floats  # the covariance between the axes
    random_sd: Floats  # (2, q): between cells, and between units
    steps: int
    log_likelihood: float
    n_parameters: int
    converged: bool
    least_phi: ClassVar[float] = -1.0  # at which steps no longer carry over

    def results(self, by: str | None) -> tables.Results:
        values, potential, dims = self.estimates.values, self.potential, len(self.innovation)
        names, (mass, friction) = potential.names(dims), self.mass_and_friction(values)
        every, each = (
            self.estimates.through(lambda v: self.strengths(v).ravel()),
            np.arange(len(names)),
        )
        surfaces = [every.only(level * len(names) + each) for level in range(len(self.levels))]
        noise = self.noise_factor(values) * self.innovation
        log_noise = self.estimates.through(lambda v: np.log([self.noise_factor(v)]))
        noises, masses = (
            tables.noise_table(noise, log_noise, 2 / self.steps, self.steps),
            self.masses(),
        )
        averages = [
            ((names[column],), self.estimates.tests(self.picks[:, column].mean(axis=0)[None])[0])
            for column in self.features
        ]
        typical = self.strengths(values).mean(axis=0)[list(self.features)]
        table = tables.table_of(averages, ["term"]).set_index("term")
        table[TEST] = tables.rescaled(table[TEST].to_numpy(), typical)
        model = LangevinModel(
            potential,
            pd.DataFrame(self.strengths(values).T, names, list(map(text, self.levels))),
            mass=mass,
            noise=noise,
            friction=friction,
            scheme=self.scheme,
            variation=self.between_people(),
            **tables.surroundings(self.data, by, 1 / self.data.dt),
        )
        return tables.Results(
            model=model,
            mass=float(masses[0]),
            mass_interval=(float(masses[1]), float(masses[2])),
            coefficients=self.coefficients(),
            feature_strengths=tables.strength_table(potential, dims, self.levels, self.tests),
            averages=table,
            comparisons=self.comparisons(),
            effects=tables.table_of([], ["term", "effect"]),
            dynamics=tables.dynamics_table(
                self.levels, mass=masses, noise=noises.iloc[:dims].mean()
            ),
            noise=noises,
            tracker_noise=self.tracker_noise(),
            variation=self.variation(by),
            surfaces=surfaces,
            curvature=np.zeros((len(names), dims, dims)),
            log_likelihood=self.log_likelihood,
            n_parameters=self.n_parameters,
            steps=self.steps,
            converged=self.converged,
            cautions=self.cautions(masses),
        )

    @cached_property
    def index(self) -> Ints:
        return coefficient_index(
            self.potential, len(self.innovation), self.momentum, len(self.levels)
        )

    @property
    def picks(self) -> Floats:
        """(level, column, coefficient)."""
        return np.eye(len(self.estimates.values))[self.index]

    @cached_property
    def features(self) -> dict[int, FeatureTerm]:
        return tables.feature_columns(self.potential, len(self.innovation))

    @cached_property
    def drags(self) -> list[int]:
        return [column for column, term in self.features.items() if isinstance(term, Drag)]

    def phi(self, values: Floats) -> float:
        return float(values[self.index[0, -1]]) if self.momentum else 0.0

    @cached_property
    def inertial(self) -> bool:
        return self.momentum and self.phi(self.estimates.values) > self.least_phi

    @cached_property
    def frictionless(self) -> bool:
        return self.phi(self.estimates.values) >= 1

    @property
    def scheme(self) -> str:
        return "eq9" if self.inertial else "eq10"

    def damping(self, phi: float) -> float:
        """Friction over mass."""
        return 2 * (1 - phi) / (1 + phi) / self.data.dt

    def mass_and_friction(self, values: Floats) -> tuple[float, float]:
        if not self.inertial:
            return 0.0, 1.0
        damping = self.damping(self.phi(values))
        return (1.0, damping) if self.frictionless else (1 / damping, 1.0)

    def gain(self, values: Floats) -> float:
        """How far a unit force moves the mover in the regression."""
        phi, dt = self.phi(values), self.data.dt
        return dt * (1 - phi) / self.damping(phi) if self.frictionless else dt * (1 - phi)

    def strengths(self, values: Floats) -> Floats:
        """Each level's strengths of the potential's terms."""
        strengths = values[self.index[:, : self.index.shape[1] - self.momentum]] / self.gain(values)
        strengths[:, self.drags] *= self.data.dt
        return strengths

    def noise_factor(self, values: Floats) -> float:
        """The random force's covariance over the innovations'."""
        return self.data.dt / self.gain(values) ** 2

    def tracker_noise(self) -> Floats:
        return np.zeros(len(self.innovation))

    @cached_property
    def tests(self) -> Floats:
        """(level, column, `TEST`) with friction 1, and the last step's coefficient as it is."""

        def natural(values: Floats) -> Floats:
            scaled, strengths = values.copy(), self.strengths(values)
            scaled[self.index[:, : strengths.shape[1]]] = strengths
            return scaled

        own, plain = self.estimates.through(natural).tests(), self.estimates.tests()
        return t_tests(own[:, 0], own[:, 1], np.minimum(own[:, 2], plain[:, 2]))[self.index]

    def masses(self) -> Floats:
        """The mass's `INTERVAL` with friction 1, which is that of phi transformed."""
        if not self.inertial or self.frictionless:
            return np.full(3, np.nan if self.momentum else 0.0)
        phis = self.estimates.table(self.picks[0, -1:])[INTERVAL].iloc[0]
        masses = phis.map(
            lambda p: np.inf if p >= 1 else 1 / self.damping(p) if p > self.least_phi else 0.0
        )
        springs = [
            own.start
            for term, own in self.potential.slices(len(self.innovation))
            if isinstance(term, Spring)
        ]
        # The paper's formula has gamma1 in the place of 1 + phi, and gamma1 depends on the origin.
        factor = 1 + self.estimates.values[self.index[0, springs]].sum() / (1 + phis.estimate)
        outside = np.any(np.maximum(self.data.low, -self.data.high) > 0)
        return masses.to_numpy() * (
            np.nan if factor <= 0 or (outside and abs(factor - 1) > 0.25) else factor
        )

    def coefficients(self) -> pd.DataFrame:
        """Table II: the regression's coefficients, each level as a difference from the first."""
        picks, names, rows = self.picks, self.potential.names(len(self.innovation)), {}
        for term, own in self.potential.slices(len(self.innovation)):
            if isinstance(term, Spring):  # the step was regressed on r[i] and on r[i] - r[i-1]
                rows["r[i]"], rows["r[i-1]"] = picks[0, own.start] + picks[0, -1], -picks[0, -1]
            elif not term.penalised:
                for name, (first, *others) in zip(
                    names[own], picks[:, own].swapaxes(0, 1), strict=True
                ):
                    rows[name] = first
                    for level, other in zip(self.levels[1:], others, strict=True):
                        if isinstance(term, FeatureTerm | Intercept):
                            rows[f"{name} [{level} - {self.levels[0]}]"] = other - first
        slopes = np.array(list(rows.values()))
        values = slopes @ self.estimates.values + [name == "r[i]" for name in rows]
        return (
            self.estimates.combined(slopes, values)
            .table()
            .set_axis(pd.Index(list(rows), name="term"))
        )

    def comparisons(self) -> pd.DataFrame:
        (pairs, contrasts), names = (
            tables.level_pairs(self.levels),
            self.potential.names(len(self.innovation)),
        )
        return tables.comparison_table(
            [
                ((names[column], *pair), test)
                for column in self.features
                for pair, test in zip(pairs, self.differences(column, contrasts), strict=True)
            ]
        )

    def differences(self, column: int, contrasts: Floats) -> Floats:
        return self.estimates.only(self.index[:, column]).tests(contrasts)

    def variation(self, by: str | None) -> pd.DataFrame:
        shared = self.innovation[0, 1] if len(self.innovation) > 1 else 0.0
        within, between = self.random_sd[:, 0]
        sds = {"participant": between, "trial": within, "time index": np.sqrt(shared)}
        sds["residual"] = np.sqrt(self.innovation[0, 0] - shared)
        return pd.DataFrame(sds, index=pd.Index(["intercept"], name="term"))

    def between_people(self) -> dict[str, float]:
        return {"intercept": self.random_sd[1, 0] / self.gain(self.estimates.values)}

    def cautions(self, masses: Floats) -> list[str]:
        carried = f"The coefficient of the last step is {self.phi(self.estimates.values):.3f}"
        if self.frictionless:
            return [
                f"{carried}, which is 1 or more: away from any drag the mover does not slow down, "
                "so there is no mass. Forces are given for a unit mass, and Drag as a rate."
            ]
        if self.momentum and not self.inertial:
            return [f"{carried}: steps do not carry over, so there is no mass. Try momentum=False."]
        if np.isnan(masses[0]):
            return [
                "The paper's formula gives no mass, because the data lie far from the origin. Move "
                "the origin among them, as wb.align does, or use the corrected method."
            ]
        wide = f"{carried}, not clearly under 1: the mass and the forces' scale are uncertain."
        return [wide] * bool(np.isinf(masses[2]))
