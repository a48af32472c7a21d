"""What a fit of hidden states shows, and what should make a reader careful, in words."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from workbench._support.display import Summary
from workbench._support.wording import number
from workbench.langevin.fit.findings import SIGNIFICANT
from workbench.langevin.states.memory import MAX_MEMORY
from workbench.trajectories.dataset import units

if TYPE_CHECKING:
    from workbench.langevin.states.result import StateFit

CORRELATED = 0.05  # sampled Langevin motion has errors correlated by up to 0.25
FLEETING = 2.0  # steps
GUARANTEES = (
    "Masses, noise and strengths are pooled over participants and take each state's errors as "
    "independent. They have no intervals, and carry none of the corrected method's "
    "guarantees. Only the tests of shares and dwell times take the participant as the unit."
)


def summary(fit: "StateFit") -> Summary:
    """The fit's size, findings and cautions, and its tables."""
    trials = fit.stays.trial.nunique()
    size = (
        f"{fit.terms}. {len(fit.decoding.source):,} steps at {fit.rate:.4g} Hz in {trials:,} "
        f"trial{'s' * (trials > 1)}; log-likelihood {fit.log_likelihood:,.1f}, BIC {fit.bic:,.1f}."
    )
    tables = {
        "States, slowest first (times in seconds)": fit.dynamics,
        "Strengths in each state, with friction 1": fit.strengths,
        "Log odds of switching in one step, against staying": fit.switching,
    }
    with suppress(ValueError):  # `findings` says why the levels cannot be compared
        tables[f"Differences by {fit.by}: level b minus level a"] = fit.compare()
    sentences = [size, *findings(fit), *(f"Note: {note}" for note in cautions(fit))]
    title = f"{fit.n_states} hidden state{'s' * (fit.n_states > 1)}"
    return Summary(title, sentences, {k: table for k, table in tables.items() if table.size})


def findings(fit: "StateFit") -> list[str]:
    """Whether there are states, what each is like, what brings on the slowest, and who differs."""
    unit, sentences = f"{units(fit.data) or 'units'}/s", []
    if fit.one_state_bic is not None:
        lead = fit.one_state_bic - fit.bic
        sentences.append(
            f"BIC prefers {fit.n_states} states to one, by {lead:,.0f}."
            if lead > 0
            else f"BIC prefers a single state, by {-lead:,.0f}: these states may be only chance."
        )
    for state, row in fit.dynamics.iterrows():
        lasting = f", for {row.dwell:.3g} s at a stretch" if row.share else ""
        sentences.append(
            f"State {state} moves at {number(row.speed)} {unit} and takes {row.share:.0%} of the "
            f"time{lasting}."
        )
    if fit.n_states == 1:
        return sentences
    sentences += [_entering(fit, kind) for kind in fit.cues.radii]
    return sentences + (differences(fit, fit.by) if fit.by else [])


def _entering(fit: "StateFit", kind: str) -> str:
    """How often the slowest state is entered within a kind's radius, and elsewhere."""
    within = fit.cues.parts(fit.decoding.situations)[0] <= 0
    places = within[:, list(fit.cues.radii).index(kind)], ~within.any(axis=1)
    near, far = (fit.decoding.switches[rows, 1:].sum(axis=(0, 1)) for rows in places)
    where = f"within {number(fit.cues.radii[kind])} of a {kind}"
    if min(near.sum(), far.sum()) < 1:
        return f"Too few steps lie {where}, or beyond, to say how it affects switching."
    return (
        f"The chance of entering state 0 is {near[0] / near.sum():.2g} a step {where}, and "
        f"{far[0] / far.sum():.2g} away from any {' or '.join(fit.cues.radii)}."
    )


def differences(fit: "StateFit", by: str) -> list[str]:
    """Which shares and dwell times differ between the levels of a label, or why none can."""
    try:
        tests = fit.compare(by)
    except ValueError as error:
        return [f"Nothing is compared: {error}"]
    nouns = {"share": "share of time", "dwell": "dwell time"}
    sentences = [
        f"The {nouns[row.term[:5]]} in state {row.term[6:]} is "
        f"{'higher' if row.estimate > 0 else 'lower'} for {by} {row.level_b} than for "
        f"{row.level_a} (adjusted p = {row.p_adjusted:.2g})."
        for row in tests[tests.p_adjusted < SIGNIFICANT].nsmallest(6, "p").itertuples()
    ] or [f"No share or dwell time differs by {by} (no adjusted p is under 0.05)."]
    if fit.occupancy(by).index.names[0] == "trial":
        sentences.append("With one participant or none named, trials are the unit of these tests.")
    return sentences


def cautions(fit: "StateFit") -> list[str]:
    """Whatever about the data or the search should lower a reader's trust."""
    notes, table = [], fit.dynamics
    if not fit.converged:
        notes.append(
            "The fit did not converge: the data may hold fewer states than were asked for."
        )
    for state in np.flatnonzero(fit.decoding.degenerate):
        notes.append(
            f"State {state} rests on very few steps, or its noise is at the tracker's resolution "
            "(as in interpolated stretches). Try fewer states, or a lower rate."
        )
    for state in table.index[~(table.dwell >= FLEETING * fit.dt)]:
        notes.append(
            f"State {state} seldom lasts {FLEETING:g} steps: it may stand for outliers rather than "
            "a behaviour."
        )
    steps = np.maximum(fit.decoding.probabilities @ fit.decoding.moving, 1.0)
    correlation = table.error_correlation
    if len(worst := correlation[abs(correlation) > np.maximum(CORRELATED, 3 / np.sqrt(steps))]):
        listed = ", ".join(f"{value:.2f} in state {state}" for state, value in worst.items())
        notes.append(
            f"Successive errors are correlated ({listed}), though the model takes them as "
            "independent. That biases masses and strengths, and can make BIC favour too many "
            "states. Check the result at a lower rate (wb.resample)."
        )
    if fit.memory == MAX_MEMORY:
        notes.append(
            f"Even {MAX_MEMORY} earlier steps may not leave independent errors at this rate, so "
            "masses and strengths can be far off. Fit at a lower rate (wb.resample)."
        )
    elif fit.memory:
        notes.append(
            f"The last step alone leaves correlated errors at this rate, so the states also "
            f"regress on the {fit.memory} before it. Masses and strengths are then approximate."
        )
    for state in table.index[table.get("momentum", 0 * table.share) >= 1]:
        notes.append(f"State {state} shows no friction, so its strengths are for a unit mass.")
    return [*notes, GUARANTEES]
