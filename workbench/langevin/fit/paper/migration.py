"""Fits of format 1, which stored a regression and computed their tables when asked.

Its corrected method regressed each step on the last, like the paper's, but with errors that were a
moving average. The last values of its estimates code that average's coefficients.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit import tables
from workbench.langevin.fit.mixed.inference import TEST, Estimates
from workbench.langevin.fit.paper.regression import Regression
from workbench.langevin.fit.recording.samples import DataSummary, Treatment
from workbench.langevin.terms import restore_terms
from workbench.trajectories.runs import Runs

LEAST_LEFT = 0.02  # of the momentum, below which a drag's strength was continued smoothly


def from_format_1(parts: dict[str, Any], terms: Any) -> dict[str, Any]:
    """The fields of a `LangevinFit`."""
    design, survey, stored = (
        {key.split(".")[1]: value for key, value in parts.items() if key.startswith(f"{group}.")}
        for group in ("design", "survey", "regression")
    )
    visited, order, paper = survey["visited"], len(stored["u"]), parts["method"] == "paper"
    each, one = np.arange(len(visited)), np.zeros(1, np.int64)
    pilot = Runs(each.astype(float), visited, each, np.array([0, len(visited)]), one, one)
    corners = survey["low"], survey["high"], survey["centre"]
    attrs = {"units": survey["units"], "y_down": False}
    data = DataSummary(
        survey["trials"], pd.DataFrame(), survey["features"], pilot, *corners, 0, 0, attrs
    )
    estimates = Estimates(
        np.append(stored["beta"], stored["u"]),
        stored["covariance"],
        np.pad(stored["spread"], [(0, 0), (0, order), (0, order)]),
        stored["rows"] * design["dims"] - len(stored["beta"]),
    )
    regression = (Regression if paper else _MovingAverage)(
        restore_terms(design["potential"], terms),
        design["momentum"],
        tuple(design["levels"]),
        data,
        estimates,
        stored["innovation"],
        stored["random_sd"],
        stored["rows"],
        stored["log_likelihood"],
        stored["parameters"] + len(parts["sizes"]),
        stored["converged"],
    )
    return vars(regression.results(design["by"])) | {
        **{key: parts[key] for key in ("method", "reml", "sizes")},
        "momentum": design["momentum"],
        "treatment": Treatment(even=paper, clean=False),
        "trials": data.trials,
        "step": data.dt,
        "step_length": survey["step_length"],
    }


@dataclass(frozen=True)
class _MovingAverage(Regression):
    least_phi = 0.0

    @property
    def scheme(self) -> str:
        return "baoab"

    def damping(self, phi: float) -> float:
        return -float(np.log(phi)) / self.data.dt

    def strengths(self, values: Floats) -> Floats:
        strengths = super().strengths(values)
        if self.inertial:
            left = 1 - values[self.index[:, self.drags]] / self.phi(values)
            decay = np.log1p(np.maximum(1 - left / LEAST_LEFT, 0)) - np.log(left.clip(LEAST_LEFT))
            strengths[:, self.drags] = decay / self.data.dt * self.mass_and_friction(values)[0]
        return strengths

    def _thetas(self, values: Floats) -> Floats:
        first, second = np.tanh(np.append(values[self.index.max(initial=-1) + 1 :], 0.0)[:2])
        return np.array([first * (1 + second), second])

    def noise_factor(self, values: Floats) -> float:
        return super().noise_factor(values) * (1 + self._thetas(values).sum()) ** 2

    def tracker_noise(self) -> Floats:
        values = self.estimates.values
        lag, sign = (1, 1 / self.phi(values)) if self.inertial else (0, -1.0)
        share, k = sign * self._thetas(values)[lag], self.index.max(initial=-1) + 1 + lag
        clear = share > 0 and values[k] ** 2 > 4 * self.estimates.covariance[k, k]
        return np.sqrt(share * clear * self.innovation.diagonal())

    def coefficients(self) -> pd.DataFrame:
        dims, tests = len(self.innovation), self.tests.copy()
        tests[:, :, TEST.index("p")] = self.estimates.tests()[self.index, TEST.index("p")]
        names = dict(enumerate(self.potential.names(dims) + ["momentum"] * self.momentum))
        hidden = {name for term in self.potential if term.penalised for name in term.names(dims)}
        shown = {column: name for column, name in names.items() if name not in hidden}
        return tables.coefficient_table(shown, set(self.features), self.levels, tests)

    def differences(self, column: int, contrasts: Floats) -> Floats:
        changes = contrasts @ self.strengths(self.estimates.values)[:, column]
        return tables.rescaled(super().differences(column, contrasts), changes)

    def variation(self, by: str | None) -> pd.DataFrame:
        columns, values, names = (
            list(self.features),
            self.estimates.values,
            self.potential.names(len(self.innovation)),
        )
        nudges = 1e-3 * np.sqrt(self.estimates.covariance.diagonal()) * self.picks[0]
        slopes = [
            (self.strengths(values + nudges[k]) - self.strengths(values - nudges[k]))[0, k]
            / (2 * nudges[k].sum())
            for k in columns
        ]
        within, between = self.random_sd * (slopes + [1.0] * self.momentum)
        unit = (
            "participant"
            if self.data.trials.participant[self.data.trials.rows > 0].nunique() > 1
            else "trial"
        )
        sds = {unit: between} | ({f"{by} within {unit}": within} if within.any() else {})
        return pd.DataFrame(
            sds, pd.Index([names[k] for k in columns] + ["momentum"] * self.momentum, name="term")
        )

    def between_people(self) -> dict[str, float]:
        sds, values = np.sqrt((self.variation(None) ** 2).sum(axis=1)), self.estimates.values
        if self.inertial:
            sds["friction"] = (
                self.mass_and_friction(values)[0]
                * sds["momentum"]
                / (self.phi(values) * self.data.dt)
            )
        return sds.drop("momentum", errors="ignore").to_dict()
