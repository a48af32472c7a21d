"""Reading the Langevin fits that `wb.save` wrote in its first format. `fit.stored` calls it.

Format 1 stored a regression, and computed the tables when they were asked for. Here they are
computed once, by `PaperRegression`. A *column* of the regression is one force of the potential, or
the last step, whose coefficient is *phi*. A *level* is a value of the label `by`. A *strength* is a
force's coefficient rescaled to the Langevin equation with friction 1.

A fit by the paper's method needs nothing more. The corrected method of that time also regressed
each step on the last, but with errors that were a moving average; `_MovingAverage` converts it.

The regression is step[i] = phi step[i-1] + gain force + u[i] + theta1 u[i-1] + theta2 u[i-2], for
white innovations u. Throughout, `values` are its coefficients followed by a *code* for each theta,
which is a number on an unbounded scale; see `_thetas`.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit import tables
from workbench.langevin.fit.mixed.inference import TEST, Estimates
from workbench.langevin.fit.paper.equation import Equation
from workbench.langevin.fit.paper.regression import PaperRegression
from workbench.langevin.fit.recording.samples import Treatment
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Drag, restore_terms
from workbench.stats import independent_units
from workbench.trajectories.runs import Runs

LEAST_LEFT = 0.02  # of the momentum, below which a drag's strength was continued smoothly


def from_format_1(parts: dict[str, Any], terms: Any) -> dict[str, Any]:
    """The fields of a `LangevinFit`, from the `parts` of a stored fit by their dotted names.

    `terms` supplies the user's own `Field` terms, which a file cannot hold. The parts are:

        design.*       what was asked for: the potential, momentum, `by` and its levels
        survey.*       a summary of the data: the trials, features, extent and some positions
        regression.*   the coefficients `beta`, the thetas' codes `u`, the `covariance` of both,
                       `spread` (what the coefficients' degrees of freedom are found from), and
                       the number of steps, as `rows`
        sizes          the radii and widths that were estimated, each a further parameter
    """
    design = _group(parts, "design.")
    survey = _group(parts, "survey.")
    stored = _group(parts, "regression.")
    is_paper = parts["method"] == "paper"
    order = len(stored.u)  # of the moving average, whose codes were stored as "u"
    # Format 1 kept only some visited positions. They become one run, with their index as its time.
    each: Any = np.arange(len(survey.visited))
    first = np.zeros(1, np.int64)  # that run's trial, and its run number
    data = DataSummary(
        trials=survey.trials,
        labels=pd.DataFrame(),
        features=survey.features,
        pilot_runs=Runs(
            time=each,
            position=survey.visited,
            source=each,
            offsets=np.array([0, each.size]),
            trial=first,
            run=first,
        ),
        low=survey.low,
        high=survey.high,
        centre=survey.centre,
        held=0,
        glitches=0,
        attrs={"units": survey.units, "y_down": False},
    )
    estimates = Estimates.from_spread(
        np.append(stored.beta, stored.u),
        stored.covariance,
        np.pad(stored.spread, [(0, 0), (0, order), (0, order)]),  # with zeros for the codes
        residual_df=stored.rows * design.dims - len(stored.beta),
    )
    regression = (PaperRegression if is_paper else _MovingAverage)(
        restore_terms(design.potential, terms),
        design.momentum,
        tuple(design.levels),
        data,
        estimates,
        stored.innovation,
        stored.random_sd,
        stored.rows,
        stored.log_likelihood,
        stored.parameters + len(parts["sizes"]),
        stored.converged,
    )
    return vars(regression.results(design.by)) | {
        **{key: parts[key] for key in ("method", "reml", "sizes")},
        "momentum": design.momentum,
        "_treatment": Treatment(even=is_paper, clean=False),
        "_trials": data.trials,
        "step": data.dt,
        "_step_length": survey.step_length,
    }


def _group(parts: dict[str, Any], prefix: str) -> SimpleNamespace:
    """The parts whose names start with the prefix, as attributes named without it."""
    named = {
        key.removeprefix(prefix): part for key, part in parts.items() if key.startswith(prefix)
    }
    return SimpleNamespace(**named)


class _MovingAverage(PaperRegression):
    """Format 1's corrected method, in which a velocity decays by phi = exp(-dt / mass) a step.

    `PaperRegression.results` builds the tables from the methods that are overridden here. The
    class inherits `equation(values)`, which is `equation_of_phi` at their phi, and these:

        estimates    the fitted `values`, with their `covariance` and their t `tests`
        names        the name of each of the potential's columns
        index        (level, column): where each coefficient is among the values
        picks        (level, column, value): the same as vectors with a single 1
        features     the columns that belong to features, each with its term
        fitted       the `Equation` (mass, friction, phi, gain and dt) at the estimates
        innovation   the covariance of u between the axes
        tests        (level, column, `TEST`): each strength's estimate, se, df, p and interval
        random_sd    the SDs of the coefficients of the features and of phi: one row for within
                     units (participants, or else trials), and one for between them
    """

    def equation_of_phi(self, phi: float) -> Equation:
        """The equation with this decay, at a friction of 1 or, if phi is 1 or more, a mass of 1."""
        dt = self.data.dt
        if not self.momentum or phi <= 0:
            return Equation.of_phi(phi, dt, momentum=False)
        damping = -np.log(phi).item() / dt  # friction over mass
        mass = 1 / damping if damping > 0 else 1.0
        friction = 1.0 if damping > 0 else damping
        return Equation(mass, friction, phi, dt * (1 - phi) / friction, dt)

    def strengths(self, values: Floats) -> Floats:
        """The (level, column) strengths, with each drag's as the friction that it adds.

        Inside a drag with the coefficient c, the velocity decays by phi - c a step. The friction
        added is then -log(1 - c / phi) mass / dt. Below `LEAST_LEFT` the logarithm is continued
        with the same value and slope, so that a drag which takes all momentum has a finite
        strength.
        """
        strengths = super().strengths(values)
        equation = self.equation(values)
        if equation.mass:
            drags = [column for column, term in self.features.items() if isinstance(term, Drag)]
            momentum_left = 1 - values[self.index[:, drags]] / equation.phi
            decay = np.log1p(np.maximum(1 - momentum_left / LEAST_LEFT, 0)) - np.log(
                momentum_left.clip(LEAST_LEFT)
            )
            strengths[:, drags] = decay / equation.dt * equation.mass
        return strengths

    @property
    def _first_theta(self) -> int:
        """Where the moving average's codes start among the values."""
        return self.index.max(initial=-1) + 1

    def _thetas(self, values: Floats) -> Floats:
        """The moving average's two coefficients, from their codes. A missing code counts as 0.

        Any codes give |theta2| < 1 and |theta1| < 1 + theta2, so that the average is invertible.
        """
        first, second, *_ = np.tanh([*values[self._first_theta :], 0.0, 0.0])
        return np.array([first * (1 + second), second])

    def noise_factor(self, values: Floats) -> float:
        """The random force's covariance over the innovations'.

        Over many steps a moving average has (1 + theta1 + theta2)^2 times its innovations'
        variance.
        """
        return super().noise_factor(values) * (1 + self._thetas(values).sum()) ** 2

    def model(self, by: str | None) -> LangevinModel:
        """The model in continuous time, where the paper's method has its difference equation."""
        noise = self.noise_factor(self.estimates.values) * self.innovation
        return super().model(by).replace(noise=noise, scheme="baoab")

    def tracker_noise(self) -> Floats:
        """The tracker's SD on each axis; 0 unless its theta is two standard errors from zero.

        Noise of variance s^2 in the positions gives the errors an autocovariance of phi s^2 at lag
        2 or, without a mass, of -s^2 at lag 1. The moving average's autocovariance at its last lag
        is that lag's theta times the innovations' variance. Equating the two gives s^2.
        """
        values = self.estimates.values
        theta1, theta2 = self._thetas(values)
        share = theta2 / self.fitted.phi if self.fitted.mass else -theta1
        k = self._first_theta + (1 if self.fitted.mass else 0)  # where that theta's code is
        is_clear = share > 0 and values[k] ** 2 > 4 * self.estimates.covariance[k, k]
        return np.sqrt(share * is_clear * self.innovation.diagonal())

    def coefficients(self) -> pd.DataFrame:
        """Each unpenalised term's strength and phi, with the p of its regression coefficient."""
        tests = self.tests.copy()
        p = TEST.index("p")
        tests[:, :, p] = self.estimates.tests()[self.index, p]
        shown = dict(enumerate(self._with_momentum(self.names)))
        for column, term in enumerate(self.potential.columns(self.dims)):
            if term.penalised:
                del shown[column]
        return tables.coefficient_table(shown, set(self.features), self.levels, tests)

    def differences(self, column: int, contrasts: Floats) -> Floats:
        """The tests of contrasts between levels' coefficients, rescaled to strengths."""
        changes = contrasts @ self.strengths(self.estimates.values)[:, column]
        return tables.rescaled(super().differences(column, contrasts), changes)

    def variation(self, by: str | None) -> pd.DataFrame:
        """The SDs of the features' strengths and of phi, from those of their coefficients."""
        values = self.estimates.values
        # The delta method, with central differences over a thousandth of a standard error.
        sizes = 1e-3 * np.sqrt(self.estimates.covariance.diagonal())
        slopes = np.ones(self.random_sd.shape[1])  # phi's, the last, stays 1
        for k, column in enumerate(self.features):
            nudge = sizes * self.picks[0, column]
            change = self.strengths(values + nudge) - self.strengths(values - nudge)
            slopes[k] = change[0, column] / (2 * nudge.sum())
        within, between = self.random_sd * slopes
        unit, _ = independent_units(self.data.trials.query("rows > 0"))
        sds = {unit: between}
        if within.any():
            sds[f"{by} within {unit}"] = within
        names = self._with_momentum([self.names[column] for column in self.features])
        return pd.DataFrame(sds, pd.Index(names, name="term"))

    def between_people(self) -> dict[str, float]:
        """The SD of each feature's strength and of the friction, for simulating new people.

        The friction is -mass log(phi) / dt, so its SD follows from phi's by the delta method.
        """
        sds = np.sqrt(self.variation(None).pow(2).sum(axis=1)).to_dict()
        of_phi = sds.pop("momentum", 0.0)
        if self.fitted.mass:
            sds["friction"] = self.fitted.mass * of_phi / (self.fitted.phi * self.fitted.dt)
        return sds

    def _with_momentum(self, names: list[str]) -> list[str]:
        """The names of some columns, and that of the last step if the fit has one."""
        return [*names, "momentum"] if self.momentum else names
