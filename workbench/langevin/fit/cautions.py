"""What was done to the samples of a fit, and what should make its reader careful, in words.

`fit_langevin` calls both functions once it has its estimates. They become the fit's ``set_aside``
and ``notes``.

`DataSummary` is the first look at the study. Its table `trials` has each trial's seconds at `rest`
and its `span`, the seconds that are fitted, which leave the rests out. Its `pilot_runs` are the
samples that are held in memory (all, or an even share), and its `pilot` the same with the features.

`data.held` and `data.glitches` count what was set aside as repeated positions and as tracking
errors. A `FeatureTerm` acts at a `kind` of feature, and its `size` is its radius or width. A
`Barrier` is such a term that stands for a wall. Of the `Results`, `comparisons` has the tests
between pairs of levels of `by`, and `effects` the tests of `by` and of the formula.
"""

import numpy as np

from workbench._support.wording import count, listed, number, sampling_rate
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.fit.tables import Results
from workbench.langevin.terms import Barrier, FeatureTerm

# These limits are conventions. They decide only whether a note is given.
LONG_STEP = 0.5  # of a term's radius or width: few samples then fall within the term at a crossing
OUTSIDE = 0.02  # the share of the samples that may lie beyond a barrier
MOST_NAMED = 3  # trials in one sentence


def treatment_in_words(data: DataSummary, step: float, thinned: bool) -> str:
    """What was done to the samples; "" if nothing. `step` is the fitted one, in seconds."""
    aside = []
    if data.held:
        aside.append(count(data.held, "held sample"))
    if data.glitches:
        aside.append(count(data.glitches, "glitch", "glitches"))
    if rest := data.trials.rest.sum():
        percent = 100 * rest / (rest + data.trials.span.sum())
        aside.append(f"the rests ({number(percent, 2)}% of the time)")
    done = [f"set aside {listed(aside)}"] if aside else []
    if thinned:
        done.append(
            f"thinned the samples to {sampling_rate(1 / step)}, as faster ones look filtered"
        )
    return f"The fit {listed(done)}." if done else ""


def cautions(
    fit: Results, data: DataSummary, step_length: float, unit: str, paper: bool
) -> list[str]:
    """The fit's own cautions, and whatever about the data or the design should lower trust.

    `step_length` is the root mean square of the fitted steps. `unit` is what the tests count as
    independent: "participant" or "trial". `paper` says whether the fit is by the paper's method.
    """
    model = fit.model
    notes = []
    terms = model.terms.only(FeatureTerm)
    if data.attrs["smoothed"]:
        notes.append(
            "The data were smoothed or upsampled, which can bias the fit. Fit the raw recording."
        )
    if narrow := [f"the {term.kind}" for term in terms if step_length > LONG_STEP * term.size]:
        notes.append(
            f"A typical step ({number(step_length, 2)}) is long against the radius or width at "
            f"{listed(dict.fromkeys(narrow))}, so those strengths are rough. "
            "A higher sampling rate would help."
        )
    if wrong := data.treatment.wrong_clocks:
        trials = listed(wrong, most=MOST_NAMED)
        notes.append(f"Left out {trials}, whose clock is unlike the rest: see wb.check.")
    for term in model.terms.only(Barrier):
        if (share := _share_beyond(term, data)) > OUTSIDE:
            notes.append(
                f"{share:.0%} of the samples lie on the wrong side of the {term.kind}. "
                "Check its outline."
            )
    if paper and not fit.comparisons.empty:
        notes.append(
            "The paper's method counts every sample as independent evidence about a group, so "
            "its p values for differences are too small."
        )
    elif unit == "trial" and not fit.effects.empty:
        notes.append(
            "The data name only one participant, or none, so trials are the unit of the tests."
        )
    elif model.by is not None and fit.comparisons.empty:
        notes.append(
            f'Nothing is compared by "{model.by}": that needs more {unit}s, levels or terms.'
        )
    return fit._cautions + notes


def _share_beyond(barrier: Barrier, data: DataSummary) -> float:
    """The share of the samples in memory that lie beyond any of a barrier's outlines."""
    place = data.pilot.place(data.pilot_runs.position)
    margin = 0.0  # only crossing the outline counts, and not coming near it
    # `wall` says whether the mover belongs inside or outside. `near` gives batches of pairs of a
    # sample and an outline, in which `past` is 1 where the sample is on the other side.
    is_beyond = np.zeros(len(place.points), dtype=bool)
    for pairs in place.near(barrier.kind, margin, barrier.wall):
        is_beyond[pairs.point[pairs.past > 0]] = True
    return float(is_beyond.mean())
