"""The result of `fit_states`: the model with its words, and how it is stored."""

from contextlib import suppress
from typing import Any

import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench._support.wording import count, sampling_rate
from workbench.langevin.states.covariates import Covariates
from workbench.langevin.states.dynamics import Dynamics
from workbench.langevin.states.em import Parameters
from workbench.langevin.states.findings import cautions, findings
from workbench.langevin.states.lags import without_lags
from workbench.langevin.states.model import Decoding, HiddenStates
from workbench.langevin.terms import restore_terms, store_terms

# The keys of saved files, in the order of the fields that they fill. They never change.
STORED = {
    "cues": ("radii", "visited", "midtime", "by", "levels"),
    "dynamics": ("beta", "covariance", "pausing"),
    "plain": ("beta", "covariance", "pausing"),
    "decoding": (
        *("source", "moving", "path", "blind_path", "probabilities", "pause_lengths", "situations"),
        *("switches", "step_length", "correlation", "degenerate", "log_likelihood", "converged"),
    ),
}


class StateFit(HiddenStates, Summarised):
    """Hidden states, numbered from 0 in order of speed, and the recording they were found in."""

    @property
    def findings(self) -> list[str]:
        """What the fit shows, in words."""
        return findings(self)

    @property
    def notes(self) -> list[str]:
        """Reasons to be careful with this fit, in words."""
        return cautions(self)

    def summary(self) -> Summary:
        """The fit's size, findings and notes, and its tables."""
        size = (
            f"{self.terms}. {count(len(self.decoding.source), 'step')} in "
            f"{count(self.stays.trial.nunique(), 'trial')}, at {sampling_rate(self.rate)}; "
            f"log-likelihood {self.log_likelihood:,.1f}, BIC {self.bic:,.1f}."
        )
        tables = {
            "States, slowest first (times in seconds)": self.dynamics,
            "Strengths in each state, with friction 1": self.strengths,
            "Log odds of switching in one step, against staying": self.switching,
        }
        if self.by:
            with suppress(Refusal):  # the findings say why the levels cannot be compared
                tables[f"Differences by {self.by}: level b minus level a"] = self.compare()
        sentences = [size, *self.findings, *(f"Note: {note}" for note in self.notes)]
        tables = {caption: table for caption, table in tables.items() if table.size}
        return Summary(count(self.n_states, "hidden state"), sentences, tables)

    def to_dataset(self) -> xr.Dataset:
        groups = self.covariates, self.parameters.dynamics, self.plain, self.decoding
        return pack(
            "StateFit",
            data=self.data,
            terms=store_terms(self.terms),
            momentum=self.momentum,
            dt=self.dt,
            one_state_bic=self.one_state_bic,
            initial=self.parameters.initial,
            log_odds=self.parameters.log_odds,
            **{
                f"{name}.{key}": value
                for (name, keys), group in zip(STORED.items(), groups, strict=True)
                for key, value in zip(keys, vars(group).values(), strict=True)
            },
        )

    @classmethod
    def from_dataset(cls, packed: xr.Dataset, *, terms: Any = None) -> "StateFit":
        parts = unpack(packed)
        parts["cues.levels"], data = tuple(parts["cues.levels"]), parts["data"]

        def group(name: str) -> list[Any]:
            return [parts[f"{name}.{key}"] for key in STORED[name]]

        terms, dynamics = restore_terms(parts["terms"], terms), Dynamics(*group("dynamics"))
        width = len(terms.names(data.sizes["space"])) + parts["momentum"]
        return cls(
            data,
            terms,
            parts["momentum"],
            parts["dt"],
            Covariates(*group("cues")),
            Parameters(dynamics, parts["initial"], parts["log_odds"]),
            Dynamics(*group("plain")) if "plain.beta" in parts else without_lags(dynamics, width),
            Decoding(*group("decoding")),
            parts["one_state_bic"],
        )
