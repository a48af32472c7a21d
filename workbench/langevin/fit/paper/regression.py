"""The tables of a fit by the paper's method, from the coefficients of its regression.

`estimation` makes a `PaperRegression`, and `fit_langevin` takes its `results`. The regression is

    step[i] = phi step[i-1] + the sum over columns of coefficient * force + error

A *column* is one force of one of the potential's terms, or the last step, whose coefficient is
*phi*. A *level* is a value of the label `by`, and some columns have a coefficient for each level. A
*strength* is a coefficient rescaled to the Langevin equation with friction 1; see `equation`. The
potential has the paper's intercept and its coefficient on the position as two more terms, an
`Intercept` and a `Spring`.

`Estimates` holds the coefficients' `values` with their covariance and degrees of freedom. Its
`through` applies a function by the delta method, `combined` takes linear combinations, and `only`
picks some out. Its `tests` (an array) and `table` (a DataFrame) give t tests of the values, or of
contrasts of them, with the columns `TEST`: estimate, se, df, p, ci_low and ci_high.

An `Equation` is the mass and friction that a phi implies. Its `gain` is how far a unit force moves
the mover in a step, and `gains` has each column's coefficient at a strength of 1. Its
`relaxation_time` is the mass over the friction. `potential.columns` lists the term of each column.
A *penalised* term is a spline, whose coefficients have a prior and are not shown one by one.

Methods that take `values` convert any vector of coefficients, so that the delta method can nudge
the estimates. `migration` overrides some methods to read the fits of an older format.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit import tables
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates, t_tests
from workbench.langevin.fit.paper.equation import Equation
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import FeatureTerm, Intercept, Potential, Spring, Term
from workbench.trajectories.dataset import text

# Where the data lie to one side of the origin, the paper's mass is given only while the origin
# moves it by less than this share.
ORIGIN_TOLERANCE = 0.25


def coefficient_index(potential: Potential, dims: int, momentum: bool, levels: int) -> Ints:
    """The (level, column) index of the coefficient that multiplies each column at each level.

    The features' terms and the intercept have a coefficient for each level, and other columns one
    for all. Penalised coefficients are numbered first. The last step is the last column.
    """
    terms = potential.columns(dims)
    if momentum:
        # The last step has no term. A Spring stands in, being also unpenalised and shared.
        terms.append(Spring())
    index = np.empty((levels, len(terms)), dtype=np.int64)
    count = 0
    for column, term in sorted(enumerate(terms), key=lambda pair: not pair[1].penalised):
        index[:, column] = count + np.arange(levels) if _varies(term) else count
        count = index.item(-1, column) + 1
    return index


def _varies(term: Term) -> bool:
    """Whether the term has a coefficient for each level."""
    return isinstance(term, FeatureTerm | Intercept)


@dataclass(frozen=True)
class PaperRegression:
    """The estimates on the regression's own scale, and their conversion to a fit's tables."""

    potential: Potential
    momentum: bool
    levels: tuple[object, ...]
    data: DataSummary
    estimates: Estimates  # of the coefficients, in the order of `coefficient_index`
    innovation: Floats  # the errors' covariance between the axes
    random_sd: Floats  # (2, random column): between trials, and between participants
    steps: int
    log_likelihood: float
    n_parameters: int
    converged: bool

    def results(self, by: str | None) -> tables.Results:
        """Every table of the fit. `by` is the name of the levels' label."""
        model = self.model(by)
        log_noise = self.estimates.through(lambda values: np.log([self.noise_factor(values)]))
        # The logarithm of a normal variance from n errors has a variance of 2 / n.
        noise = tables.noise_table(model.noise, log_noise, 2 / self.steps, self.steps)
        masses = self.masses()
        mass, *mass_interval = masses.tolist()
        return tables.Results(
            model=model,
            mass=mass,
            mass_interval=tuple(mass_interval),
            coefficients=self.coefficients(),
            feature_strengths=tables.strength_table(
                self.potential, self.dims, self.levels, self.tests
            ),
            _averages=self.averages(model),
            comparisons=self.comparisons(),
            effects=tables.table_of([], ["term", "effect"]),
            dynamics=tables.dynamics_table(
                self.levels, mass=masses, noise=noise.head(self.dims).mean()
            ),
            noise=noise,
            tracker_noise=self.tracker_noise(),
            variation=self.variation(by),
            _surfaces=[*map(self.scaled.only, self.of_terms)],
            log_likelihood=self.log_likelihood,
            n_parameters=self.n_parameters,
            steps=self.steps,
            converged=self.converged,
            _cautions=self.cautions(masses),
        )

    @property
    def dims(self) -> int:
        """The number of axes."""
        return len(self.innovation)

    @cached_property
    def names(self) -> list[str]:
        """The name of each of the potential's columns."""
        return self.potential.names(self.dims)

    @cached_property
    def index(self) -> Ints:
        """The (level, column) index of each column's coefficient among all the coefficients."""
        return coefficient_index(self.potential, self.dims, self.momentum, len(self.levels))

    @cached_property
    def of_terms(self) -> Ints:
        """The `index` of the potential's columns, without the last step's."""
        return self.index[:, : len(self.names)]

    @cached_property
    def picks(self) -> Floats:
        """(level, column, coefficient): the contrast that picks out each column's coefficient."""
        return np.eye(len(self.estimates.values))[self.index]

    @cached_property
    def features(self) -> dict[int, FeatureTerm]:
        """The columns that belong to features, with their terms."""
        return tables.feature_columns(self.potential, self.dims)

    @cached_property
    def fitted(self) -> Equation:
        """The mass and friction at the estimates."""
        return self.equation(self.estimates.values)

    def equation(self, values: Floats) -> Equation:
        """The mass and friction at these coefficients."""
        return self.equation_of_phi(values.item(self.index[0, -1]) if self.momentum else 0.0)

    def equation_of_phi(self, phi: float) -> Equation:
        """The mass and friction if the last step has the coefficient phi."""
        return Equation.of_phi(phi, self.data.dt, self.momentum)

    def strengths(self, values: Floats) -> Floats:
        """The (level, column) strengths of the potential's terms at these coefficients."""
        return values[self.of_terms] / self.equation(values).gains(self.potential, self.dims)

    def noise_factor(self, values: Floats) -> float:
        """The random force's covariance over the errors'."""
        return self.equation(values).noise_factor

    def tracker_noise(self) -> Floats:
        """The SD along each axis, which the paper's method takes to be zero."""
        return np.zeros(self.dims)

    def model(self, by: str | None) -> LangevinModel:
        """The fitted equation, to draw or to simulate."""
        strengths = self.strengths(self.estimates.values)
        return self.fitted.model(
            self.potential,
            pd.DataFrame(strengths.T, self.names, list(map(text, self.levels))),
            self.innovation,
            variation=self.between_people(),
            **tables.surroundings(self.data, by, 1 / self.data.dt),
        )

    @cached_property
    def scaled(self) -> Estimates:
        """The estimates with strengths in place of the terms' coefficients, by the delta method."""

        def as_strengths(values: Floats) -> Floats:
            """The same coefficients, with those of the terms turned into strengths."""
            scaled = values.copy()
            scaled[self.of_terms] = self.strengths(values)
            return scaled

        return self.estimates.through(as_strengths)

    @cached_property
    def tests(self) -> Floats:
        """The (level, column, `TEST`) tests of the strengths, and of phi.

        A strength has no more degrees of freedom than its coefficient.
        """
        scaled = self.scaled.table()
        df = np.minimum(scaled.df, self.estimates.table().df)
        return t_tests(scaled.estimate, scaled.se, df)[self.index]

    def averages(self, model: LangevinModel) -> pd.DataFrame:
        """Each feature term's strength, averaged over the levels, with its coefficient's test.

        `rescaled` keeps that test's df and p, and stretches its interval to the strength's scale.
        """
        columns = list(self.features)
        strengths = model.strengths.iloc[columns].mean(axis=1).rename_axis("term")
        tests = self.estimates.tests(self.picks[:, columns].mean(axis=0))
        return pd.DataFrame(tables.rescaled(tests, strengths.to_numpy()), strengths.index, TEST)

    def masses(self) -> Floats:
        """The paper's mass in seconds, and the ends of its interval, which are phi's transformed.

        They are NaN where the paper's formula gives no mass, and 0 for a fit without momentum.
        """
        if not 0 < self.fitted.relaxation_time < np.inf:
            return np.full(3, np.nan if self.momentum else 0.0)
        (phis,) = self.estimates.table(self.picks[0, -1:])[INTERVAL].to_numpy()
        masses = np.array([self.equation_of_phi(phi).relaxation_time for phi in phis])
        # Those masses are dt (1 + phi) / (2 (1 - phi)). The paper's formula has gamma1, the
        # coefficient of r[i], in the place of 1 + phi. Since gamma1 is 1 + phi + the spring's
        # coefficient, its mass is 1 + `excess` times as large. That depends on where the origin is.
        terms = self.potential.columns(self.dims)
        springs = self.of_terms[0, [isinstance(term, Spring) for term in terms]]
        excess = self.estimates.values[springs].sum() / (1 + self.fitted.phi)
        # On some axis, the data's least position is above 0 or their greatest is below it.
        origin_is_outside = np.any(np.maximum(self.data.low, -self.data.high) > 0)
        if excess <= -1 or (origin_is_outside and abs(excess) > ORIGIN_TOLERANCE):
            return np.full(3, np.nan)
        return masses * (1 + excess)

    def coefficients(self) -> pd.DataFrame:
        """Table II: the regression's coefficients, each level as a difference from the first."""
        rows: dict[str, Floats] = {}  # each row's contrast of the coefficients
        terms = self.potential.columns(self.dims)
        by_column = self.picks.swapaxes(0, 1)  # `first` and `others` below are its levels
        for name, term, (first, *others) in zip(self.names, terms, by_column, strict=False):
            if isinstance(term, Spring):
                # spring r[i] + phi (r[i] - r[i-1]) = (spring + phi) r[i] - phi r[i-1]
                phi = self.picks[0, -1]
                rows |= {"r[i]": first + phi, "r[i-1]": -phi}
            elif not term.penalised:
                rows[name] = first
            if _varies(term):
                for level, other in zip(self.levels[1:], others, strict=True):
                    rows[f"{name} [{level} - {self.levels[0]}]"] = other - first
        names = pd.Index(rows, name="term")
        slopes = np.array([*rows.values()])
        # The paper's response is r[i+1], not the step r[i+1] - r[i], which adds 1 to gamma1.
        values = slopes @ self.estimates.values + (names == "r[i]")
        return self.estimates.combined(slopes, values).table().set_axis(names)

    def comparisons(self) -> pd.DataFrame:
        """The test of each feature's column between each pair of levels."""
        pairs, contrasts = tables.level_pairs(self.levels)
        return tables.comparison_table(
            [
                ((self.names[column], *pair), test)
                for column in self.features
                for pair, test in zip(pairs, self.differences(column, contrasts), strict=True)
            ]
        )

    def differences(self, column: int, contrasts: Floats) -> Floats:
        """A row of `TEST` for each (pair, level) contrast of one column's coefficients."""
        return self.estimates.only(self.index[:, column]).tests(contrasts)

    def variation(self, by: str | None) -> pd.DataFrame:
        """The SDs of the random intercepts. The time index's variance is the axes' covariance."""
        time_index = self.innovation[0, 1] if self.dims > 1 else 0.0
        within, between = self.random_sd
        sds = {
            "participant": between,
            "trial": within,
            "time index": np.sqrt(time_index),
            "residual": np.sqrt(self.innovation[0, 0] - time_index),
        }
        return pd.DataFrame(sds, index=pd.Index(["intercept"], name="term"))

    def between_people(self) -> dict[str, float]:
        """The SD of the participants' intercepts as a force, for simulating new people."""
        return {"intercept": self.random_sd[1, 0] / self.fitted.gain}

    def cautions(self, masses: Floats) -> list[str]:
        """A sentence on why the mass, as `masses` gives it, is missing or uncertain; or none."""
        mass, _, highest = masses
        carried = f"The coefficient of the last step is {self.fitted.phi:.3f}"
        if self.fitted.friction <= 0:
            return [
                f"{carried}, which is 1 or more: away from any drag the mover does not slow down, "
                "so there is no mass. Forces are given for a unit mass, and Drag as a rate."
            ]
        if self.momentum and not self.fitted.mass:
            return [f"{carried}: steps do not carry over, so there is no mass. Try momentum=False."]
        if np.isnan(mass):
            return [
                "The paper's formula gives no mass, because the data lie far from the origin. Move "
                "the origin among them, as wb.align does, or use the corrected method."
            ]
        if np.isinf(highest):
            return [
                f"{carried}, not clearly under 1: the mass and the forces' scale are uncertain."
            ]
        return []
