"""`StateFit`, the result of `fit_states`: the model's tables with its words, and its storage.

The tables are inherited from `model.HiddenStates`, which also defines the private fields:

    _covariates   what switching depends on, such as the radius of each kind of feature
    _parameters   the hidden Markov model: each state's regression, and the log odds of switching
    _plain        each state's equivalent regression on the last step alone, which gives its mass
    _decoding     what the model says of each step, such as its state

A *pattern* is one distinct set of values of the covariates. `_decoding.switches` has the expected
numbers of transitions as (pattern, from, to), and `_decoding.source` has each step's first sample.
`memory` is how many steps before the last the states regress on, to leave independent errors.

*Findings* say what was found, and *notes* what should lower a reader's trust in it.

Among the inherited tables, `dynamics` has a row for each state with its ``share`` of the time, its
mean ``dwell`` in seconds and its ``speed``. `stays` has a row for each unbroken stay in a state.
`compare` tests the shares and dwells between the levels of the label `by`, under terms such as
``share_0`` and ``dwell_1``.
"""

from contextlib import suppress
from dataclasses import fields
from types import SimpleNamespace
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

CORRELATED = 0.05  # a lesser correlation of errors is not noted; sampling alone gives up to 0.25
FLEETING = 2.0  # steps; a state whose mean stay is shorter is noted
MOST_DIFFERENCES = 6  # between levels, that the findings word
NOT_CONVERGED = "The fit did not converge: the data may hold fewer states than were asked for."
POOLED = (
    "Masses, strengths and log odds are pooled over the trials. The fit's `intervals` say how well "
    "they are known, allowing for how participants differ."
)
# The keys of saved files, in the order of the fields that they fill. They never change, so some
# differ from the code's names: "cues" is `_covariates`, and "situations" is `patterns`.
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
        """Sentences on BIC's verdict, each state, what brings on the slowest, and who differs."""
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
        return [*self._notes_on_fit(), *self._notes_on_states(), POOLED]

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
        """The fit as `wb.save` stores it, with the recording."""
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
        """The fit that `to_dataset` stored. `terms` supplies the user's own `Field` terms."""
        parts = unpack(packed)
        stored = SimpleNamespace(**parts)

        def group(name: str) -> list[Any]:
            """The stored values of one object's fields, in the order of its constructor."""
            return [parts[f"{name}.{key}"] for key in STORED[name]]

        terms = restore_terms(stored.terms, terms)
        covariates = Covariates(*group("cues"))
        dynamics = StateDynamics(*group("dynamics"))
        if "plain.beta" in parts:
            plain = StateDynamics(*group("plain"))
        else:  # the first format of file lacks the plain regressions, so they are derived
            width = len(terms.names(stored.data.space.size)) + stored.momentum
            plain = by_mean_delay(dynamics, width)
        return cls(
            stored.data,
            terms,
            stored.momentum,
            stored.dt,
            _survey=survey_of(stored.data, Potential(), covariates.by),
            _covariates=covariates,
            _parameters=MarkovParameters(dynamics, stored.initial, stored.log_odds),
            _plain=plain,
            _decoding=Decoding(*group("decoding")),
            one_state_bic=stored.one_state_bic,
        )

    def _notes_on_fit(self) -> list[str]:
        """The notes on convergence, correlated errors, gaps and the number of earlier steps."""
        decoding = self._decoding
        # Three standard errors of a correlation, for each state's number of steps.
        chance = 3 / np.sqrt(np.maximum(decoding.probabilities @ decoding.moving, 1.0))
        correlated = ", ".join(
            f"{decoding.correlation[state]:.2f} in state {state}"
            for state in np.flatnonzero(abs(decoding.correlation) > chance.clip(CORRELATED))
        )
        # The trials' samples lie end to end, and each trial's greatest time is its duration.
        durations = np.maximum.reduceat(self.data.time.values, self.data.first_sample.values)
        covered = decoding.source.size * self.dt / durations.sum()
        notes = [
            (not self.converged, NOT_CONVERGED),
            (
                correlated,
                f"Successive errors are correlated ({correlated}), though the model takes them as "
                "independent. That biases masses and strengths, and can make BIC favour too many "
                "states. Check the result at a lower rate=.",
            ),
            (
                covered < COVERED,
                f"The even steps cover {covered:.0%} of the time; the rest is at or in gaps.",
            ),
            (
                self.memory == MAX_LAGS,
                f"Even {MAX_LAGS} earlier steps may not leave independent errors, so masses and "
                "strengths can be off. Check the result at a lower rate=.",
            ),
        ]
        return [note for applies, note in notes if applies]

    def _notes_on_states(self) -> list[str]:
        """The notes on states that are degenerate, fleeting or without friction."""
        table = self.dynamics
        faults = [
            (
                self._decoding.degenerate,
                "rests on very few steps, or its noise is at the tracker's resolution (as in "
                "interpolated stretches). Try fewer states, or a lower rate.",
            ),
            (
                ~(table.dwell >= FLEETING * self.dt),  # NaN too, for a state never entered
                f"seldom lasts {FLEETING:g} steps: it may stand for outliers rather than a "
                "behaviour.",
            ),
            (
                table.get("momentum", 0) >= 1,
                "shows no friction, so its strengths are for a unit mass.",
            ),
        ]
        return [f"State {k} {fault}" for flags, fault in faults for k in np.flatnonzero(flags)]

    def _entering(self) -> list[str]:
        """A sentence for each kind: how often state 0 is entered within its radius, and beyond."""
        radii = self._covariates.radii
        # (pattern, kind). A grade is a rounded multiple of log(distance / radius).
        within = Patterns.of(self._decoding.patterns).grades <= 0
        # The numbers of steps from the other states: (pattern, the state that they lead to).
        from_others = self._decoding.switches[:, 1:].sum(axis=1)
        # `far` and `near` add those up over some patterns, so element 0 counts entries to state 0.
        far = ~within.any(axis=1) @ from_others
        far_steps = far.sum()
        sentences = []
        for (kind, radius), near in zip(radii.items(), within.T @ from_others, strict=True):
            near_steps = near.sum()
            where = f"within {number(radius)} of a {kind}"
            sentences.append(
                f"Too few steps lie {where}, or beyond, to say how it affects switching."
                if min(near_steps, far_steps) < 1
                else f"The chance of entering state 0 is {near[0] / near_steps:.2g} a step "
                f"{where}, and {far[0] / far_steps:.2g} away from any {' or '.join(radii)}."
            )
        return sentences

    def _differences(self) -> list[str]:
        """Which shares and dwell times differ between the levels of `by`, or why none is tested."""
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
