"""The result of `fit_states`: the model with its words, and how it is stored."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench._support.wording import SIGNIFICANT, count, duration, number, sampling_rate
from workbench.langevin.states.dynamics import StateDynamics
from workbench.langevin.states.em import MarkovParameters
from workbench.langevin.states.lags import MAX_LAGS
from workbench.langevin.states.model import Decoding, HiddenStates
from workbench.langevin.states.plain import by_mean_delay
from workbench.langevin.states.study import COVERED, survey_of
from workbench.langevin.states.switching import Covariates, Patterns
from workbench.langevin.terms import Potential, restore_terms, store_terms
from workbench.stats import describe_difference
from workbench.trajectories.dataset import units

CORRELATED = 0.05  # sampled Langevin motion has errors correlated by up to 0.25
FLEETING = 2.0  # steps
MOST_DIFFERENCES = 6
POOLED = (
    "Masses, strengths and log odds are pooled over the trials. The fit's `intervals` say how well "
    "they are known, allowing for how participants differ."
)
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
        """Whether there are states, what each is like, what brings on the slowest, who differs."""
        sentences = []
        if self.one_state_bic is not None:
            lead = self.one_state_bic - self.bic
            sentences.append(
                f"BIC prefers {self.n_states} states to one, by {lead:,.0f}."
                if lead > 0
                else f"BIC prefers a single state, by {-lead:,.0f}: these may be only chance."
            )
        for row in self.dynamics.itertuples():
            lasting = f", for {duration(row.dwell)} at a stretch" if row.share else ""
            sentences.append(
                f"State {row.Index} moves at {number(row.speed)} {units(self.data) or 'units'}/s "
                f"and takes {row.share:.0%} of the time{lasting}."
            )
        if self.n_states > 1:
            sentences += self._entering()
            sentences += self._differences() if self.by else []
        return sentences

    @property
    def notes(self) -> list[str]:
        """Whatever about the data or the search should lower a reader's trust."""
        decoding = self._decoding
        table = self.dynamics
        notes = []
        if not self.converged:
            notes.append(
                "The fit did not converge: the data may hold fewer states than were asked for."
            )
        for state in np.flatnonzero(decoding.degenerate):
            notes.append(
                f"State {state} rests on very few steps, or its noise is at the tracker's "
                "resolution (as in interpolated stretches). Try fewer states, or a lower rate."
            )
        for state in np.flatnonzero(~(table.dwell >= FLEETING * self.dt)):
            notes.append(
                f"State {state} seldom lasts {FLEETING:g} steps: it may stand for outliers rather "
                "than a behaviour."
            )
        chance = 3 / np.sqrt(np.maximum(decoding.probabilities @ decoding.moving, 1.0))
        worst = table.error_correlation[abs(decoding.correlation) > chance.clip(CORRELATED)]
        if worst.size:
            listed = ", ".join(f"{value:.2f} in state {state}" for state, value in worst.items())
            notes.append(
                f"Successive errors are correlated ({listed}), though the model takes them as "
                "independent. That biases masses and strengths, and can make BIC favour too many "
                "states. Check the result at a lower rate=."
            )
        durations = np.maximum.reduceat(self.data.time.values, self.data.first_sample.values)
        if (covered := decoding.source.size * self.dt / durations.sum()) < COVERED:
            notes.append(
                f"The even steps cover {covered:.0%} of the time; the rest is at or in gaps."
            )
        if self.memory == MAX_LAGS:
            notes.append(
                f"Even {MAX_LAGS} earlier steps may not leave independent errors, so masses and "
                "strengths can be off. Check the result at a lower rate=."
            )
        for state in np.flatnonzero(table.get("momentum", 0) >= 1):
            notes.append(f"State {state} shows no friction, so its strengths are for a unit mass.")
        return [*notes, POOLED]

    def summary(self) -> Summary:
        """The fit's size, findings and notes, and its tables."""
        size = (
            f"{self.terms}. {count(self._decoding.source.size, 'step')} in "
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
        groups: Any = self._covariates, self._parameters.dynamics, self._plain, self._decoding
        return pack(
            "StateFit",
            data=self.data,
            terms=store_terms(self.terms),
            momentum=self.momentum,
            dt=self.dt,
            one_state_bic=self.one_state_bic,
            initial=self._parameters.initial,
            log_odds=self._parameters.log_odds,
            **{
                f"{name}.{key}": getattr(group, field.name)
                for (name, keys), group in zip(STORED.items(), groups, strict=True)
                for key, field in zip(keys, fields(group), strict=True)
            },
        )

    @classmethod
    def from_dataset(cls, packed: xr.Dataset, *, terms: Any = None) -> "StateFit":
        parts = unpack(packed)

        def group(name: str) -> list[Any]:
            return [parts[f"{name}.{key}"] for key in STORED[name]]

        data = parts["data"]
        terms = restore_terms(parts["terms"], terms)
        covariates = Covariates(*group("cues"))
        dynamics = StateDynamics(*group("dynamics"))
        if "plain.beta" in parts:
            plain = StateDynamics(*group("plain"))
        else:  # format 1
            plain = by_mean_delay(dynamics, len(terms.names(data.space.size)) + parts["momentum"])
        return cls(
            data,
            terms,
            parts["momentum"],
            parts["dt"],
            _survey=survey_of(data, Potential(), covariates.by),
            _covariates=covariates,
            _parameters=MarkovParameters(dynamics, parts["initial"], parts["log_odds"]),
            _plain=plain,
            _decoding=Decoding(*group("decoding")),
            one_state_bic=parts["one_state_bic"],
        )

    def _entering(self) -> list[str]:
        """How often the slowest state is entered within each kind's radius, and elsewhere."""
        radii = self._covariates.radii
        within = Patterns.of(self._decoding.patterns).grades <= 0
        from_others = self._decoding.switches[:, 1:].sum(axis=1)  # (pattern, to)
        far = ~within.any(axis=1) @ from_others
        sentences = []
        for (kind, radius), near in zip(radii.items(), within.T @ from_others, strict=True):
            where = f"within {number(radius)} of a {kind}"
            sentences.append(
                f"Too few steps lie {where}, or beyond, to say how it affects switching."
                if min(near.sum(), far.sum()) < 1
                else f"The chance of entering state 0 is {near[0] / near.sum():.2g} a step "
                f"{where}, and {far[0] / far.sum():.2g} away from any {' or '.join(radii)}."
            )
        return sentences

    def _differences(self) -> list[str]:
        """Which shares and dwell times differ between the levels of `by`, or why none can."""
        try:
            tests = self.compare()
        except Refusal as error:
            return [f"Nothing is compared: {error}"]
        nouns = {"share": ("share of time", ""), "dwell": ("dwell time", "s")}
        clear = tests[tests.p_adjusted < SIGNIFICANT].nsmallest(MOST_DIFFERENCES, "p")
        sentences = []
        for row in clear.itertuples():
            measure, state = row.term.split("_")
            noun, unit = nouns[measure]
            sentences.append(
                describe_difference(f"the {noun} in state {state}", row, self.by, unit)
            )
        if clear.empty:
            sentences.append(f"No share or dwell time clearly differs by {self.by}.")
        if "trial" in self.occupancy().index.names:
            sentences.append(
                "With one participant or none named, trials are the unit of these tests."
            )
        return sentences
