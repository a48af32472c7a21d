"""What a Langevin fit shows, and what should make a reader careful, in words."""

from typing import Any

import numpy as np
import pandas as pd

from workbench._support.wording import (
    SIGNIFICANT,
    count,
    duration,
    listed,
    number,
    p_value,
    sampling_rate,
)
from workbench.langevin.fit.mixed.inference import INTERVAL
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.fit.tables import Results, feature_columns
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import (
    Barrier,
    Drag,
    Drift,
    FeatureTerm,
    Gaussian,
    Gravity,
    Term,
    VelocityTerm,
    Well,
)
from workbench.stats import describe_difference, holm
from workbench.trajectories.dataset import text

# The families of tests, each with a correction of its own.
INFLUENCE = "influence"  # the features' depths and speeds
DRIFT = "drift"
TERMS = "terms"  # the strengths that are compared one by one
GENERAL = "general"  # a user's own parts of the general surface, which are compared as a whole
DYNAMICS = "dynamics"  # the mass, the noise, and these two:
SURFACE = "surface"
RESTING = "resting"
LOG_RATIO = "log ratio"

BLURRED_INERTIA = 0.42  # steps: the mass that a camera's open shutter gives a mover without one
LONG_STEP = 0.5  # of a term's radius or width
CONTACT = 0.2  # a term that reaches this share of the data's extent acts on contact
OUTSIDE = 0.02  # the share of the samples that may lie beyond a barrier
MOST_DIFFERENCES = 6  # that are put into words, of the features and of the rest
MOST_LEVELS = 3  # that get a sentence each

_PLAIN = Drag | Well | Gaussian | Gravity  # the terms whose sign can be put into plain words
_IN_WORDS = {SURFACE: "the general surface", RESTING: "the share of time at rest"}
_INFLUENCE_IN_WORDS = {
    "depth": "the attraction of the {0}",
    "speed": "the relative speed at the {0}",
}


def findings(fit: Results, has_formula: bool) -> list[str]:
    """How groups differ at the features, what each feature does, the drift, and the dynamics."""
    averages = _averages(fit)
    every_influence = averages[averages.family == INFLUENCE]
    influences = every_influence.dropna(subset="estimate")
    # A feature's single terms trade against each other and the general surface, so its depth and
    # speed speak for them.
    spoken_for = averages.index[averages.kind.isin(influences.kind) & (averages.family == TERMS)]
    tests = fit.effects if has_formula else fit.comparisons
    if "p_adjusted" not in tests:  # effects that an earlier version stored
        tests = tests.assign(p_adjusted=holm(tests.p))
    tests = tests[tests.p.notna() & ~tests.term.isin(spoken_for)].sort_values("p")
    at_features = tests.term.isin(averages.index[averages.kind != ""])
    is_clear = tests.p_adjusted < SIGNIFICANT

    sentences = _absences(fit, every_influence) + _differences(fit, tests[at_features & is_clear])
    clearest = influences.sort_values("p_adjusted", key=lambda p: p >= SIGNIFICANT, kind="stable")
    for average in clearest.itertuples():
        sentences += _influence(fit, average, differs=average.Index in set(tests.term[is_clear]))
    sentences += _terms(fit.model, averages, spoken_for)
    if at_features.any() and not np.any(at_features & is_clear):
        labels = dict.fromkeys(fit.effects.effect) if has_formula else [fit.model.by]
        sentences.append(f"What the features do does not clearly differ by {listed(labels, 'or')}.")
    for drift in averages[averages.family == DRIFT].itertuples():
        if drift.p_adjusted < SIGNIFICANT:
            sentences.append(f"On average the mover drifts {_towards(fit.model, drift)}.")
    sentences += _differences(fit, tests[~at_features & is_clear])
    if fit.mass * fit.model.rate > BLURRED_INERTIA:  # a camera's blur alone gives less
        low, high = map(duration, fit.mass_interval)
        sentences.append(
            f"The mass is {duration(fit.mass)} (95% interval {low} to {high}): for about so long "
            "the mover keeps its speed and direction."
        )
    return sentences


def _averages(fit: Results) -> pd.DataFrame:
    """The tests of the average mover, with Holm's correction."""
    averages = fit._averages
    if "family" not in averages:  # the paper's method, and fits that an earlier version stored
        terms = feature_columns(fit.model.terms, fit.model.dims).values()
        averages = averages.assign(family=TERMS, kind=[term.kind for term in terms], place_p=np.nan)
    adjusted = averages.groupby("family").p.transform(holm)
    return averages.assign(p_adjusted=np.fmax(adjusted, averages.place_p))


def _differences(fit: Results, tests: pd.DataFrame) -> list[str]:
    """The first of these comparisons or effects. Depths and speeds differ by a ratio."""
    levels = fit.influence.set_index(["term", "level"]).estimate
    length = fit.model.units or "units"
    is_effect = "effect" in tests
    sentences = []
    for _, test in tests.head(MOST_DIFFERENCES).iterrows():
        kind, _, measure = test.term.rpartition(" ")
        what = _IN_WORDS.get(test.term, f"the {test.term}")
        unit = {"mass": "s", "noise": f"{length}²/s"}.get(test.term, "")
        if is_effect and unit:
            unit = LOG_RATIO
        if test.term in levels:
            what = _INFLUENCE_IN_WORDS.get(measure, "the drift along {1}").format(kind, measure)
            unit = LOG_RATIO if measure in _INFLUENCE_IN_WORDS else f"{length}/s"
            if measure == "speed" and not is_effect:  # back from a difference to the ratio tested
                a, b = (levels[test.term, text(level)] for level in (test.level_a, test.level_b))
                test[INTERVAL] *= np.log(b / a) / test.estimate
        sentences.append(describe_difference(what, test, fit.model.by, unit))
    return sentences


def _absences(fit: Results, influences: pd.DataFrame) -> list[str]:
    """The levels whose movers never came near a kind, and so have no depth or speed there."""
    sentences = []
    for term, kind in influences.kind.drop_duplicates().items():
        absent = fit.influence.level[(fit.influence.term == term) & fit.influence.estimate.isna()]
        if len(absent):
            who = f"For {fit.model.by} {listed(absent, most=5)}, the" if fit.model.by else "The"
            sentences.append(f"{who} mover never came near the {kind}.")
    return sentences


def _influence(fit: Results, average: Any, differs: bool) -> list[str]:
    """A depth or a speed: on average or, if a few levels differ, for those where it is clear."""
    in_words = _depth if average.Index.endswith("depth") else _speed
    levels = fit.influence[fit.influence.term == average.Index].dropna(subset="estimate")
    if not (differs and 1 < len(levels) <= MOST_LEVELS):
        return [f"The {in_words(average.kind, average)}."]
    levels = levels.assign(p_adjusted=holm(levels.p))
    tests = levels[levels.p_adjusted < SIGNIFICANT].itertuples()
    return [f"For {fit.model.by} {t.level}, the {in_words(average.kind, t)}." for t in tests]


def _depth(kind: str, test: Any) -> str:
    ratio, low, high = np.exp(np.clip([test.estimate, test.ci_low, test.ci_high], -300, 300))
    if test.p_adjusted < SIGNIFICANT:
        verb = "is drawn to" if ratio > 1 else "keeps away from"
        size = f"{number(ratio, 2)} times as likely there as at an average place"
        return f"mover {verb} the {kind}, which makes it {size} ({_evidence(test, low, high)})"
    unclear = f"mover is not clearly drawn to the {kind}, nor kept from it"
    if test.ci_low * test.ci_high > 0:
        return f"{unclear}: chance or the arena itself could do as much ({_adjusted_p(test)})"
    interval = f"{number(low, 2)} to {number(high, 2)} times as likely there"
    return f"{unclear} (95% interval {interval}, {_adjusted_p(test)})"


def _speed(kind: str, test: Any) -> str:
    size = f"it is {number(test.estimate, 2)} times as fast there as elsewhere"
    evidence = _evidence(test, test.ci_low, test.ci_high)
    if test.p_adjusted < SIGNIFICANT:
        verb = "slows down" if test.estimate < 1 else "speeds up"
        return f"mover {verb} at the {kind}: {size} ({evidence})"
    unclear = f"mover does not clearly change speed at the {kind}"
    if test.ci_low > 1 or test.ci_high < 1:
        return f"{unclear} ({_adjusted_p(test)})"
    return f"{unclear}: {size} ({evidence})"


def _towards(model: LangevinModel, test: Any) -> str:
    """A velocity along the axis that ends the test's name."""
    axis = test.Index.split()[1]
    direction = f"{'higher' if test.estimate > 0 else 'lower'} {axis}"
    if axis != "z" and model.dims > 1:
        sides = ["left", "right"] if axis == "x" else ["down", "up"][:: -1 if model.y_down else 1]
        direction += f" ({sides[test.estimate > 0]})"
    low, high = sorted(np.sign(test.estimate) * np.array([test.ci_low, test.ci_high]))
    speed = f"{number(abs(test.estimate), 2)} {model.units or 'units'}/s"
    return f"towards {direction} at {speed} ({_evidence(test, low, high)})"


def _evidence(test: Any, low: float, high: float) -> str:
    return f"95% interval {number(low, 2)} to {number(high, 2)}, {_adjusted_p(test)}"


def _adjusted_p(test: Any) -> str:
    words = p_value(test.p_adjusted)
    is_adjusted = test.p_adjusted > np.fmax(test.p, getattr(test, "place_p", np.nan))
    return f"adjusted {words}" if is_adjusted else words


def _terms(model: LangevinModel, averages: pd.DataFrame, spoken_for: pd.Index) -> list[str]:
    """What single terms add to the depths and speeds.

    That is a user's own shapes and, for a kind that moves between trials, whether it acts from afar
    or on contact. With one place in every trial, the general surface could do either.
    """
    terms = dict(zip(model.terms.names(model.dims), model.terms.columns(model.dims), strict=True))
    fixed_kinds = set(
        averages.kind[averages.place_p.notna() & averages.index.str.endswith("depth")]
    )
    sentences = []
    for test in averages[averages.family.isin([TERMS, GENERAL])].dropna(subset="p").itertuples():
        term = terms[test.Index]
        is_clear = test.p_adjusted < SIGNIFICANT
        if isinstance(term, Drift) and is_clear:
            sentences.append(f"A steady push drives the mover {_towards(model, test)}.")
            continue
        if isinstance(term, VelocityTerm):
            continue
        tells_where = is_clear and test.kind not in fixed_kinds and not isinstance(term, Drag)
        if test.Index in spoken_for and isinstance(term, _PLAIN) and not tells_where:
            continue
        subject, positive, negative = _term_in_words(model, term, test.Index)
        verb = positive if test.estimate > 0 else negative
        sentences.append(
            f"{subject} {verb if is_clear else 'has no clear effect'} ({_adjusted_p(test)})."
        )
    return sentences


def _term_in_words(model: LangevinModel, term: Term, name: str) -> tuple[str, str, str]:
    """A sentence's subject, and what a positive and a negative strength do."""
    if isinstance(term, Barrier):
        return f"The {term.kind}", "holds back the mover", "does not hold back the mover"
    if not isinstance(term, _PLAIN):
        draws = "draws the mover to where it is"
        return f'The term "{name}"', f"{draws} low", f"{draws} high"
    within = f"within {number(term.size, 2)} {model.units}".strip()
    if isinstance(term, Drag):
        return f"Friction {within} of the {term.kind}", "brakes the mover", "is less than elsewhere"
    along = f" along {name[-1]}" if isinstance(term, Well) and term.per_axis else ""
    if term.reach > CONTACT * np.ptp(model.bounds, axis=0).max():
        return f"From afar{along}, the {term.kind}", "attracts the mover", "repels the mover"
    subject = f"On contact ({within}){along}, the {term.kind}"
    return subject, "attracts and holds the mover", "turns the mover away, as a solid object would"


def treatment_in_words(data: DataSummary, step: float, thinned: bool) -> str:
    """What was done to the samples; "" if nothing."""
    aside = []
    if data.held:
        aside.append(count(data.held, "held sample"))
    if data.glitches:
        aside.append(count(data.glitches, "glitch", "glitches"))
    if rest := data.trials.rest.sum():
        aside.append(
            f"the rests ({number(100 * rest / (rest + data.trials.span.sum()), 2)}% of the time)"
        )
    done = [f"set aside {listed(aside)}"] if aside else []
    if thinned:
        done.append(
            f"thinned the samples to {sampling_rate(1 / step)}, as faster ones look filtered"
        )
    return f"The fit {listed(done)}." if done else ""


def cautions(
    fit: Results, data: DataSummary, step_length: float, unit: str, paper: bool
) -> list[str]:
    """Whatever about the data or the model should lower a reader's trust."""
    model = fit.model
    notes = []
    terms = [term for term in model.terms if isinstance(term, FeatureTerm)]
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
        notes.append(
            f"Left out {listed(wrong, most=3)}, whose clock is unlike the rest: see wb.check."
        )
    for term in (term for term in terms if isinstance(term, Barrier)):
        place = data.pilot.place(data.pilot_runs.position)
        past = sum(pairs.past.sum() for pairs in place.near(term.kind, 0.0, term.wall))
        if (share := past / len(place.points)) > OUTSIDE:
            notes.append(
                f"{share:.0%} of the samples lie on the wrong side of the {term.kind}. "
                "Check its outline."
            )
    if len(fit.comparisons) and paper:
        notes.append(
            "The paper's method counts every sample as independent evidence about a group, so "
            "its p values for differences are too small."
        )
    elif len(fit.effects) and unit == "trial":
        notes.append(
            "The data name only one participant, or none, so trials are the unit of the tests."
        )
    elif model.by is not None and not len(fit.comparisons):
        notes.append(
            f'Nothing is compared by "{model.by}": that needs more {unit}s, levels or terms.'
        )
    return fit._cautions + notes
