"""The corrected fit's results: strengths, dynamics, and their tests between groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit import tables
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.likelihood import MASS, MEMORY, NOISE, TRACKER
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates
from workbench.langevin.fit.mixed.model import Solution
from workbench.langevin.model import LangevinModel
from workbench.trajectories.dataset import text

SURFACE = "surface"
JOINT_PAIRS = 300  # the surfaces of more pairs of levels are not compared
_INTERVAL = [TEST.index(name) for name in INTERVAL]


@dataclass(frozen=True)
class CorrectedTables:
    """`estimates` are those of the solution's fixed coefficients, after the shams."""

    estimation: Estimation
    solution: Solution
    estimates: Estimates
    momentum: bool  # whether it was asked for

    def results(self) -> tables.Results:
        estimation, design, columns = self.estimation, self.design, self.columns
        potential, dims = estimation.study.potential, len(estimation.study.data.low)
        tests = np.array([own.tests() for own in self.by_level])
        mass = self._mass(self.typical.tests()[None])[0]
        features = tables.feature_columns(potential, dims)
        averages = [((columns.names[k],), self.typical.tests()[k]) for k in features]
        noise = self.typical.only(np.array([columns.dynamic(NOISE)]))
        sampling = 2 * (1 - 1 / dims) / estimation.steps
        axes = estimation.likelihood.axes
        tracker = self._tracker(self.typical.tests()[None])[0, 0]
        return tables.Results(
            model=self._model(tests),
            mass=float(mass[0]),
            mass_interval=(float(mass[1]), float(mass[2])),
            coefficients=self._coefficients(tests, mass),
            feature_strengths=results.strength_table(potential, dims, design.levels, tests),
            averages=results.table_of(averages, ["term"]).set_index("term"),
            comparisons=self._comparisons(),
            effects=results.table_of(list(self._effects()), ["term", "effect"]),
            dynamics=self._dynamics(tests),
            noise=results.noise_table(
                np.exp(noise.values[0]) * axes, noise, sampling, estimation.steps
            ),
            tracker_noise=tracker * np.sqrt(axes.diagonal() / self._mean_axis),
            variation=self.variation,
            surfaces=[own.only(np.arange(columns.strengths)) for own in self.by_level],
            curvature=estimation.curvature,
            log_likelihood=-float(estimation.last_deviance) / 2,
            n_parameters=self._count_parameters(dims),
            steps=estimation.steps,
            converged=estimation.converged,
            cautions=self._cautions(mass),
        )

    @property
    def design(self) -> Any:
        return self.estimation.study.design

    @property
    def columns(self) -> Any:
        return self.estimation.columns

    def slopes(self, covariates: Floats) -> Floats:
        """From the fixed coefficients to a cell's values, at these (..., covariate)."""
        fixed = self.solution.structure.fixed
        return self.estimation.basis[:-1, fixed.column] * covariates[..., None, fixed.covariate]

    @cached_property
    def by_level(self) -> list[Estimates]:
        return self.estimates.each_combined(self.slopes(self.design.level_rows))

    @cached_property
    def typical(self) -> Estimates:
        return self.estimates.combined(self.slopes(self.design.level_rows.mean(axis=0)))

    @cached_property
    def _varying(self) -> set[int]:
        """The columns that differ with the covariates."""
        fixed = self.solution.structure.fixed
        return set(fixed.column[fixed.covariate > 0].tolist())

    @property
    def _tested(self) -> list[int]:
        dynamics = [MASS] * self.estimation.likelihood.inertial + [NOISE]
        return self.columns.compared + [self.columns.dynamic(which) for which in dynamics]

    @property
    def _surface(self) -> list[int]:
        return [k for k in self.columns.plain + self.columns.broad if k in self._varying]

    @property
    def _mean_axis(self) -> float:
        return float(self.estimation.likelihood.axes.diagonal().mean())

    def _mass(self, tests: Floats) -> Floats:
        """Each level's `INTERVAL`; NaN at the ends of its range, where the data support none."""
        if not self.estimation.likelihood.inertial:
            return np.full((len(tests), 3), np.nan if self.momentum else 0.0)
        logs, (low, high) = tests[:, MASS, _INTERVAL], self.estimation.masses
        return np.where(
            (logs[:, :1] > low + 1e-6) & (logs[:, :1] < high - 1e-6),
            np.exp(logs.clip(max=300)),
            np.nan,
        )

    def _tracker(self, tests: Floats) -> Floats:
        """Each level's `INTERVAL` of the standard deviation; 0 where it is not clearly more."""
        fixed = self.solution.structure.fixed
        own = self.solution.information[fixed.column == self.columns.dynamic(TRACKER)]
        variances = tests[:, TRACKER, _INTERVAL]
        pinned = tests[:, TRACKER, 1] == 0
        variances[pinned] = [0.0, 0.0, 2 / np.sqrt(own.mean())]
        variances[variances[:, 1] <= 0, :2] = 0.0
        return np.sqrt(variances.clip(0) * self._mean_axis)

    def _dynamics(self, tests: Floats) -> pd.DataFrame:
        mass, noise = (
            self._mass(tests),
            np.exp(tests[:, NOISE, _INTERVAL].clip(max=300)) * self._mean_axis,
        )
        quantities = {"mass": mass, "noise": noise, "tracker_noise": self._tracker(tests)}
        if self.estimation.likelihood.smooth:
            quantities["force_memory"] = mass[:, :1] * np.sqrt(
                tests[:, MEMORY, _INTERVAL].clip(0, 1)
            )
            at_bound = tests[:, MEMORY, 1] == 0
            quantities["force_memory"][at_bound, 1:] = np.nan
        return tables.dynamics_table(self.design.levels, **quantities)

    def _coefficients(self, tests: Floats, mass: Floats) -> pd.DataFrame:
        shown = sorted(self.columns.compared + self.columns.plain)
        names = {column: self.columns.names[column] for column in shown}
        table = tables.coefficient_table(names, self._varying, self.design.levels, tests)
        if mass[0] > 0:  # the share of a step that carries over
            share = np.exp(-self.estimation.study.data.dt / mass[0])
            slopes = np.eye(len(self.columns.names))[[MASS]] * share * -np.log(share)
            table.loc["momentum"] = self.typical.combined(slopes, np.array([share])).tests()[0]
        return table

    def _comparisons(self) -> pd.DataFrame:
        levels, names = self.design.levels if self.design.is_testable else (), self.columns.names
        pairs, contrasts = tables.level_pairs(levels)
        slopes = self.slopes(self.design.level_rows)
        features: list[Any] = []
        others: list[Any] = []
        for column in self._tested if pairs else []:
            own = self.estimates.combined(slopes[:, column])
            tests = own.tests(contrasts)
            if column not in self.columns.compared:  # tested as a ratio, and given as a difference
                scale = self._mean_axis if column == self.columns.dynamic(NOISE) else 1.0
                tests = tables.rescaled(tests, contrasts @ np.exp(own.values.clip(max=300)) * scale)
            family = features if column in self.columns.compared else others
            family += [
                ((names[column], *pair), test) for pair, test in zip(pairs, tests, strict=True)
            ]
        if self._surface and len(pairs) <= JOINT_PAIRS:
            changes = contrasts @ self.design.level_rows[: len(levels)]
            others += [
                ((SURFACE, *pair), self._surface_test(own[None]))
                for pair, own in zip(pairs, changes, strict=True)
            ]
        return tables.comparison_table(features, others)

    def _effects(self) -> Iterator[tuple[tuple[str, str], Floats]]:
        effects = list(dict.fromkeys(self.design.effects[1:])) if self.design.is_testable else []
        each = np.eye(self.design.covariates.shape[1])
        for column in self._tested:
            for effect in effects:
                slopes = self.slopes(each[self.design.covariates_of(effect)])[:, column]
                yield (
                    (self.columns.names[column], effect),
                    self.estimates.combined(slopes).joint_test(),
                )
        for effect in effects if self._surface else []:
            yield (SURFACE, effect), self._surface_test(each[self.design.covariates_of(effect)])

    def _surface_test(self, changes: Floats) -> Floats:
        """Whether the general surface is the same after each of these changes of the covariates."""
        fixed = self.solution.structure.fixed
        picks = fixed.column == np.array(self._surface)[:, None]
        slopes = (picks * changes[:, None, fixed.covariate]).reshape(-1, len(fixed))
        test = self.estimates.combined(slopes).joint_test(self._sphericity)
        return np.where([False, False, True, True, False, False], test, np.nan)

    @cached_property
    def _sphericity(self) -> float:
        """How evenly people's surfaces differ in all their ways; the model takes that as 1."""
        structure, shares = self.solution.structure, [1.0]
        for own, scores in zip(
            (structure.of_units, structure.of_cells), self.solution.scores(), strict=True
        ):
            for variance in set(own.variance[np.isin(own.column, self._surface)]):
                chosen = scores[:300, own.variance == variance]
                products, apart = chosen @ chosen.T, 1 - np.eye(len(chosen))
                lengths = products.diagonal()
                shares.append(
                    lengths @ apart @ lengths / np.sum(apart * products**2) / chosen.shape[1]
                )
        return float(np.nanmin(shares))

    @cached_property
    def variation(self) -> pd.DataFrame:
        """The standard deviations between units, and between their cells."""
        structure, design, sds = self.solution.structure, self.design, {}
        within = f"{design.by or 'condition'} within {design.unit}"
        for name, own in ((design.unit, structure.of_units), (within, structure.of_cells)):
            variances = dict(
                zip(
                    own.column[own.covariate == 0],
                    self.solution.variances[own.variance[own.covariate == 0]],
                    strict=True,
                )
            )
            if variances or name == design.unit:
                sds[name] = [np.sqrt(variances.get(column, 0.0)) for column in self._tested]
        return pd.DataFrame(
            sds, pd.Index([self.columns.names[k] for k in self._tested], name="term")
        )

    def _model(self, tests: Floats) -> LangevinModel:
        study, likelihood, values = (
            self.estimation.study,
            self.estimation.likelihood,
            tests[:, :, 0],
        )
        levels = [text(level) for level in self.design.levels]
        masses = np.exp(values[:, MASS].clip(*self.estimation.masses)) * likelihood.inertial
        memories = masses * np.sqrt(values[:, MEMORY].clip(0, 1)) * likelihood.smooth
        noises = np.exp(values[:, NOISE])[:, None, None] * likelihood.axes
        return LangevinModel(
            study.potential,
            pd.DataFrame(values.T, self.columns.names, levels).iloc[: self.columns.strengths],
            variation=np.sqrt((self.variation**2).sum(axis=1)).to_dict(),
            mass=dict(zip(levels, masses, strict=True)),
            noise=dict(zip(levels, noises, strict=True)),
            force_memory=dict(zip(levels, memories, strict=True)),
            **tables.surroundings(study.data, self.design.by) | {"rate": study.data.usual_rate},
        )

    def _count_parameters(self, dims: int) -> int:
        structure = self.solution.structure
        unused = (structure.fixed.column == self.columns.dynamic(MEMORY)) & (
            not self.estimation.likelihood.smooth
        )
        fixed = len(structure.fixed) - structure.penalised - int(unused.sum())
        return fixed + structure.n_variances + dims * (dims + 1) // 2 - 1

    def _cautions(self, mass: Floats) -> list[str]:
        if not np.isnan(mass[0]):
            wide = mass[2] > 4 * mass[1]
            return ["The mass is poorly known, and so is the forces' scale."] * bool(wide)
        if (
            self.estimation.likelihood.inertial
            and self.typical.values[MASS] > self.estimation.masses.mean()
        ):
            return [
                "The mover does not slow down by itself, so there is no mass, and the forces have "
                "no scale."
            ]
        return ["Steps do not carry over at this rate, so there is no mass. It is fitted without."]
