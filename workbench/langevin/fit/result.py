"""The result of `fit_langevin`."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from workbench._support.arrays import Floats
from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench.langevin.fit import findings, tables
from workbench.langevin.fit.design import MOMENTUM, Design
from workbench.langevin.fit.inference import Regression
from workbench.langevin.fit.physics import Physics
from workbench.langevin.fit.random_effects import unit_name
from workbench.langevin.fit.samples import Survey
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Intercept, Place, Potential, Spring, restore_terms, store_terms
from workbench.trajectories.dataset import AXES, text, texts

SUPPORT_NEIGHBOURS = 3
SUPPORT_SHARE = 0.04  # of the data's extent


@dataclass(frozen=True, repr=False, eq=False)
class LangevinFit(Summarised):
    """A fitted Langevin equation. Forces are in the data's units, with friction 1."""

    method: str
    reml: bool
    design: Design
    survey: Survey
    regression: Regression
    sizes: pd.DataFrame  # the radii and widths that were estimated, with their intervals
    left_out: tuple[str, ...] = ()  # what the data could not support, with strict=False

    @cached_property
    def physics(self) -> Physics:
        return Physics(self.design, self.regression, self.survey.dt, self.method == "paper")

    @property
    def terms(self) -> Potential:
        """The potential, with any estimated radius or width filled in."""
        given = (t for t in self.design.potential if not isinstance(t, Intercept | Spring))
        return Potential(tuple(given))

    @property
    def by(self) -> str | None:
        return self.design.by

    @property
    def momentum(self) -> bool:
        return self.design.momentum

    @property
    def rate(self) -> float:
        return 1 / self.survey.dt

    @property
    def converged(self) -> bool:
        return self.regression.converged

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The strengths with friction 1; for the paper's method, the regression's (Table II)."""
        table = tables.paper_coefficients if self.physics.paper else tables.corrected_coefficients
        return table(self.physics)

    @property
    def feature_strengths(self) -> pd.DataFrame:
        """Each feature term's strength for each level, with friction 1 by either method."""
        return tables.feature_strengths(self.physics)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Level b minus level a for each feature term; ``p_adjusted`` has Holm's correction."""
        return tables.comparisons(self.physics)

    @property
    def mass(self) -> float:
        """In seconds. It is 0 without momentum, and NaN where the data support no mass."""
        return float(tables.mass(self.physics).estimate)

    @property
    def mass_interval(self) -> tuple[float, float]:
        """The mass's 95% interval."""
        _, low, high = tables.mass(self.physics)
        return low, high

    @property
    def noise(self) -> pd.DataFrame:
        """The random force's covariance over one second, with 95% intervals."""
        return tables.noise(self.physics)

    @property
    def tracker_noise(self) -> Floats:
        """Each axis's standard deviation of position error; the paper's method assumes none."""
        return self.physics.tracker_noise()

    @property
    def variation(self) -> pd.DataFrame:
        """The standard deviations of the random coefficients."""
        return tables.variation(self.physics, unit_name(self.survey.trials))

    @property
    def log_likelihood(self) -> float:
        """By maximum likelihood, also where the coefficients are by REML."""
        return self.regression.log_likelihood

    @property
    def n_parameters(self) -> int:
        return self.regression.parameters + len(self.sizes)

    @property
    def bic(self) -> float:
        """Lower is better. Each axis of each step counts as an observation, as in lme4."""
        observations = self.regression.rows * self.design.dims
        return float(self.n_parameters * np.log(observations) - 2 * self.log_likelihood)

    @property
    def notes(self) -> list[str]:
        """Reasons to be careful with this fit, in words."""
        return findings.cautions(self)

    @cached_property
    def model(self) -> LangevinModel:
        """The fitted equation, to change or to simulate."""
        physics, values, dims = self.physics, self.regression.values, self.design.dims
        mass, friction = physics.mass_and_friction(values)
        names, levels = self.design.potential.names(dims), [text(v) for v in self.design.levels]
        trials = self.survey.trials[self.survey.trials.rows > 0]
        starts = trials[["stimulus", *AXES[:dims]]].assign(level=texts(trials.level))
        return LangevinModel(
            self.design.potential,
            pd.DataFrame(physics.strengths(values).T, names, levels),
            mass=mass,
            noise=physics.noise_factor(values) * self.regression.innovation,
            features=self.survey.features,
            rate=self.rate,
            by=self.by,
            dims=dims,
            units=self.survey.units,
            friction=friction,
            scheme=("eq9" if physics.inertial else "eq10") if physics.paper else "baoab",
            variation=self._variation_between_people(mass),
            starts=starts,
            extent=np.array([self.survey.low, self.survey.high]),
        )

    def refit(self, ds: xr.Dataset, **changes: Any) -> "LangevinFit":
        """The same model fitted to `ds`, with any of `fit_langevin`'s arguments changed."""
        from workbench.langevin.fit.fitting import fit_langevin

        same = {"potential": self.terms, "by": self.by, "method": self.method}
        same |= {"momentum": self.momentum, "reml": self.reml}
        return fit_langevin(ds, **same | changes)  # type: ignore[arg-type]

    def force(self, points: ArrayLike, /, **labels: Any) -> Floats:
        """The force at (n, d) points, on a ``stimulus=`` and for a level of `by`."""
        return self.model.force(points, **labels)

    def potential(self, points: ArrayLike, /, **labels: Any) -> Floats:
        """The surface's height at (n, d) points, up to a constant."""
        return self.model.potential(points, **labels)

    def potential_interval(
        self, points: ArrayLike, /, *, time: float = 0.0, **labels: Any
    ) -> pd.DataFrame:
        """The height above its mean over the visited positions, with pointwise 95% intervals."""
        place, level = self.model.place(points, time, labels)
        potential, visited = self.design.potential, Place(self.survey.visited, place.features, time)
        heights = potential.heights(place) - potential.heights(visited).mean(axis=0)
        slopes = self.regression.jacobian(lambda values: self.physics.strengths(values)[level])
        estimate = heights @ self.model.strengths.to_numpy()[:, level]
        return self.regression.infer(estimate, heights @ slopes).drop(columns="p")

    def support(self, points: ArrayLike) -> Floats:
        """How well data surround each of (n, d) points: 1 among them, and 0 far from them."""
        visited = self.survey.visited
        k = min(SUPPORT_NEIGHBOURS, len(visited))
        distance = KDTree(visited).query(np.reshape(points, (-1, visited.shape[1])), [k])[0][:, 0]
        near = SUPPORT_SHARE * np.max(self.survey.high - self.survey.low)
        return np.clip(2 - distance / near, 0.0, 1.0)

    def summary(self) -> Summary:
        return findings.summary(self)

    def _variation_between_people(self, mass: float) -> dict[str, float]:
        variation, values = self.variation, self.regression.values
        if self.physics.paper:
            return {"intercept": variation.participant.iloc[0] / self.physics.gain(values)}
        sds = np.sqrt((variation**2).sum(axis=1))
        if self.physics.inertial:
            sds["friction"] = mass * sds[MOMENTUM] / (self.physics.phi(values) * self.survey.dt)
        return sds.drop(MOMENTUM, errors="ignore").to_dict()

    def to_dataset(self) -> xr.Dataset:
        parts = {
            f"{group}.{own.name}": getattr(getattr(self, group), own.name)
            for group in ("design", "survey", "regression")
            for own in fields(getattr(self, group))
        }
        parts["design.potential"] = store_terms(self.design.potential)
        return pack("LangevinFit", method=self.method, reml=self.reml, sizes=self.sizes, **parts)

    @classmethod
    def from_dataset(cls, packed: xr.Dataset, *, terms: Any = None) -> "LangevinFit":
        parts = unpack(packed)
        parts["design.potential"] = restore_terms(parts["design.potential"], terms)
        parts["design.levels"] = tuple(parts["design.levels"])

        def group(name: str) -> dict[str, Any]:
            return {k.split(".")[1]: v for k, v in parts.items() if k.startswith(f"{name}.")}

        design, survey = Design(**group("design")), Survey(**group("survey"))
        regression = Regression(**group("regression"))
        return cls(parts["method"], parts["reml"], design, survey, regression, parts["sizes"])
