"""What a fit of hidden states shows, and what should make a reader careful, in words."""

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.wording import SIGNIFICANT, difference, duration, number, p_value
from workbench.langevin.states.lags import MAX_LAGS
from workbench.langevin.states.model import HiddenStates
from workbench.trajectories.dataset import units

CORRELATED = 0.05  # sampled Langevin motion has errors correlated by up to 0.25
FLEETING = 2.0  # steps
GUARANTEES = (
    "Masses, noise and strengths are pooled over participants and have no intervals: they carry "
    "none of the corrected method's guarantees. Only the tests of shares and dwell times take "
    "the participant as the unit."
)


def findings(fit: HiddenStates) -> list[str]:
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
        lasting = f", for {duration(row.dwell)} at a stretch" if row.share else ""
        sentences.append(
            f"State {state} moves at {number(row.speed)} {unit} and takes {row.share:.0%} of the "
            f"time{lasting}."
        )
    if fit.n_states == 1:
        return sentences
    sentences += [_entering(fit, kind) for kind in fit.covariates.radii]
    return sentences + (_differences(fit, fit.by) if fit.by else [])


def _entering(fit: HiddenStates, kind: str) -> str:
    """How often the slowest state is entered within a kind's radius, and elsewhere."""
    within = fit.covariates.parts(fit.decoding.situations)[0] <= 0
    places = within[:, list(fit.covariates.radii).index(kind)], ~within.any(axis=1)
    near, far = (fit.decoding.switches[rows, 1:].sum(axis=(0, 1)) for rows in places)
    where = f"within {number(fit.covariates.radii[kind])} of a {kind}"
    if min(near.sum(), far.sum()) < 1:
        return f"Too few steps lie {where}, or beyond, to say how it affects switching."
    return (
        f"The chance of entering state 0 is {near[0] / near.sum():.2g} a step {where}, and "
        f"{far[0] / far.sum():.2g} away from any {' or '.join(fit.covariates.radii)}."
    )


def _differences(fit: HiddenStates, by: str) -> list[str]:
    """Which shares and dwell times differ between the levels of a label, or why none can."""
    try:
        tests = fit.compare(by)
    except Refusal as error:
        return [f"Nothing is compared: {error}"]
    nouns = {"share": "The share of time", "dwell": "The dwell time"}
    what = {f"{n}_{k}": f"{nouns[n]} in state {k}" for n in nouns for k in range(fit.n_states)}
    sentences = [
        f"{difference(what[row.term], row.estimate, f'{by} {row.level_b}', row.level_a)} "
        f"(adjusted {p_value(row.p_adjusted)})."
        for row in tests[tests.p_adjusted < SIGNIFICANT].nsmallest(6, "p").itertuples()
    ] or [f"No share or dwell time differs by {by} (no adjusted p is under {SIGNIFICANT})."]
    if fit.occupancy(by).index.names[0] == "trial":
        sentences.append("With one participant or none named, trials are the unit of these tests.")
    return sentences


def cautions(fit: HiddenStates) -> list[str]:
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
            "states. Check the result at a lower rate=."
        )
    ends = np.maximum.reduceat(fit.data.time.values, fit.data.first_sample.values)
    if (covered := len(fit.decoding.source) * fit.dt / ends.sum()) < 0.9:
        notes.append(f"The even steps cover {covered:.0%} of the time; the rest is at or in gaps.")
    if fit.memory == MAX_LAGS:
        notes.append(
            f"Even {MAX_LAGS} earlier steps may not leave independent errors, so masses and "
            "strengths can be off. Check the result at a lower rate=."
        )
    for state in table.index[table.get("momentum", 0 * table.share) >= 1]:
        notes.append(f"State {state} shows no friction, so its strengths are for a unit mass.")
    return [*notes, GUARANTEES]
