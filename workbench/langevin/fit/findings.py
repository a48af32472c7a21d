"""What a Langevin fit shows, in sentences. `LangevinFit.findings` calls `findings`.

The sentences are made from the fit's tables, in which a *test* is one row: a named quantity with
its ``estimate``, interval, ``p`` and ``p_adjusted``. The terms are:

- An *influence* is a kind of feature's depth or speed (see `influence`), named as "target depth".
- An *average* is the test of a quantity for the average mover, over the levels of `by`.
- A *difference* is a test between two levels, or of an effect of the formula.
- A *family* is the tests that share one correction by Holm's method.
- A test is *clear* if its adjusted p is significant.
- ``place_p`` is a floor on the p of an influence, and NaN where there is none. A depth has one only
  if its feature never moves, as it must then also stand out among other places in the arena. A
  speed has one of 1 if the recorded steps contradict it.

The tables are these. A test's ``term`` is its quantity's name, and its ``kind`` is the kind of
feature that it belongs to, such as "target", or "" for none.

    fit._averages      a test for each quantity, indexed by term, with its ``family`` and ``kind``
    fit.influence      a test for each ``term`` and ``level``, of the influences and the drifts
    fit.comparisons    a test for each ``term``, of ``level_b`` minus ``level_a``
    fit.effects        a test for each ``term`` and each ``effect`` of the formula

A row from ``itertuples`` of the averages has its term as ``Index``. `number`, `duration`, `p_value`
and `listed` write values as text, and `describe_difference` writes one test as a sentence.
"""

from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import LARGEST_LOG
from workbench._support.wording import SIGNIFICANT, duration, listed, number, p_value
from workbench.langevin.fit.mixed.inference import INTERVAL
from workbench.langevin.fit.tables import Results, feature_columns
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import (
    Barrier,
    Drag,
    Drift,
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
# These are conventions of the wording, and change no number.
CONTACT = 0.2  # a term that reaches at most this share of the data's extent acts on contact
MOST_DIFFERENCES = 6  # that are put into words, of the features and of the rest
MOST_LEVELS = 3  # that get a sentence each
MOST_NAMED = 5  # levels in one sentence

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
    clear = tests[tests.p_adjusted < SIGNIFICANT]
    of_features = averages.index[averages.kind != ""]
    at_features = clear.term.isin(of_features)

    sentences = _absences(fit, every_influence)
    sentences += _differences(fit, clear[at_features])
    for average in influences.sort_values("is_clear", ascending=False, kind="stable").itertuples():
        sentences += _influence(fit, average, differs=average.Index in clear.term.values)
    sentences += _terms(fit.model, averages, spoken_for)
    if tests.term.isin(of_features).any() and not at_features.any():
        labels = fit.effects.effect.unique() if has_formula else [fit.model.by]
        sentences.append(f"What the features do does not clearly differ by {listed(labels, 'or')}.")
    for drift in averages[averages.is_clear & (averages.family == DRIFT)].itertuples():
        sentences.append(f"On average the mover drifts {_towards(fit.model, drift)}.")
    sentences += _differences(fit, clear[~at_features])
    if fit.mass * fit.model.rate > BLURRED_INERTIA:  # a camera's blur alone gives less
        mass, low, high = map(duration, [fit.mass, *fit.mass_interval])
        sentences.append(
            f"The mass is {mass} (95% interval {low} to {high}): for about so long the mover keeps "
            "its speed and direction."
        )
    return sentences


def _averages(fit: Results) -> pd.DataFrame:
    """The tests of the average mover, by name, with ``p_adjusted`` and whether each is clear."""
    averages = fit._averages
    if "family" not in averages:  # the paper's method, and fits that an earlier version stored
        terms = feature_columns(fit.model.terms, fit.model.dims).values()
        averages = averages.assign(family=TERMS, kind=[term.kind for term in terms], place_p=np.nan)
    adjusted = np.fmax(averages.groupby("family").p.transform(holm), averages.place_p)
    return averages.assign(p_adjusted=adjusted, is_clear=adjusted < SIGNIFICANT)


def _differences(fit: Results, tests: pd.DataFrame) -> list[str]:
    """A sentence on each of the first of these differences. Depths and speeds differ by a ratio."""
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
        if test.term in levels:  # an influence or a drift
            what = _INFLUENCE_IN_WORDS.get(measure, "the drift along {1}").format(kind, measure)
            unit = LOG_RATIO if measure in _INFLUENCE_IN_WORDS else f"{length}/s"
            # Two speeds were tested as log(b / a), which the table has stretched to b - a. This
            # undoes that. A depth is a logarithm already, and so is an effect on a speed.
            if measure == "speed" and not is_effect:
                a, b = (levels[test.term, text(level)] for level in (test.level_a, test.level_b))
                test[INTERVAL] *= np.log(b / a) / test.estimate
        sentences.append(describe_difference(what, test, fit.model.by, unit))
    return sentences


def _absences(fit: Results, influences: pd.DataFrame) -> list[str]:
    """The levels whose movers never came near a kind, and so have no depth or speed there."""
    blank = fit.influence[fit.influence.estimate.isna()]
    sentences = []
    for term, kind in influences.kind.drop_duplicates().items():
        absent = blank.level[blank.term == term]
        if not absent.empty:
            who = (
                f"For {fit.model.by} {listed(absent, most=MOST_NAMED)}, the"
                if fit.model.by
                else "The"
            )
            sentences.append(f"{who} mover never came near the {kind}.")
    return sentences


def _influence(fit: Results, average: Any, differs: bool) -> list[str]:
    """A depth or a speed: on average or, if a few levels differ, for those where it is clear."""
    in_words = _depth if average.Index.endswith("depth") else _speed
    levels = fit.influence[fit.influence.term == average.Index].dropna(subset="estimate")
    if not (differs and 1 < len(levels) <= MOST_LEVELS):
        return [f"The {in_words(average.kind, average)}."]
    return [
        f"For {fit.model.by} {test.level}, the {in_words(average.kind, test)}."
        for test in levels.assign(p_adjusted=holm(levels.p)).itertuples()
        if test.p_adjusted < SIGNIFICANT
    ]


def _depth(kind: str, test: Any) -> str:
    """The test of a depth, as a sentence without its first word. It is told as exp(depth)."""
    logs = np.clip([test.estimate, test.ci_low, test.ci_high], -LARGEST_LOG, LARGEST_LOG)
    ratio, *ends = np.exp(logs)
    interval = _interval(*ends)
    p = _adjusted_p(test)
    if test.p_adjusted < SIGNIFICANT:
        verb = "is drawn to" if ratio > 1 else "keeps away from"
        size = f"{number(ratio, 2)} times as likely there as at an average place"
        return f"mover {verb} the {kind}, which makes it {size} ({interval}, {p})"
    unclear = f"mover is not clearly drawn to the {kind}, nor kept from it"
    if test.ci_low * test.ci_high > 0:  # an interval that leaves out "no effect" would mislead
        return f"{unclear}: chance or the arena itself could do as much ({p})"
    return f"{unclear} ({interval} times as likely there, {p})"


def _speed(kind: str, test: Any) -> str:
    """The test of a speed, as a sentence without its first word."""
    p = _adjusted_p(test)
    size = (
        f"it is {number(test.estimate, 2)} times as fast there as elsewhere "
        f"({_interval(test.ci_low, test.ci_high)}, {p})"
    )
    if test.p_adjusted < SIGNIFICANT:
        verb = "slows down" if test.estimate < 1 else "speeds up"
        return f"mover {verb} at the {kind}: {size}"
    unclear = f"mover does not clearly change speed at the {kind}"
    if test.ci_low > 1 or test.ci_high < 1:  # as for a depth, this interval is not shown
        return f"{unclear} ({p})"
    return f"{unclear}: {size}"


def _towards(model: LangevinModel, test: Any) -> str:
    """The test of a velocity, named such as "drift x", as its direction and its speed."""
    _, axis, *_ = test.Index.split()
    is_higher = test.estimate > 0
    direction = f"{'higher' if is_higher else 'lower'} {axis}"
    if axis != "z" and model.dims > 1:
        vertical = ("up", "down") if model.y_down else ("down", "up")
        sides = ("left", "right") if axis == "x" else vertical
        direction += f" ({sides[is_higher]})"
    ends = (test.ci_low, test.ci_high) if is_higher else (-test.ci_high, -test.ci_low)
    speed = f"{number(abs(test.estimate), 2)} {model.units or 'units'}/s"
    return f"towards {direction} at {speed} ({_interval(*ends)}, {_adjusted_p(test)})"


def _interval(low: float, high: float) -> str:
    """Such as "95% interval 1.2 to 3.4"."""
    return f"95% interval {number(low, 2)} to {number(high, 2)}"


def _adjusted_p(test: Any) -> str:
    """Such as "p = 0.03". It is called adjusted only where Holm's correction has raised it."""
    words = p_value(test.p_adjusted)
    is_adjusted = test.p_adjusted > np.fmax(test.p, getattr(test, "place_p", np.nan))
    return f"adjusted {words}" if is_adjusted else words


def _terms(model: LangevinModel, averages: pd.DataFrame, spoken_for: pd.Index) -> list[str]:
    """What single terms add to the depths and speeds.

    That is a user's own shapes and, for a kind that moves between trials, whether it acts from afar
    or on contact. With one place in every trial, the general surface could do either.
    `spoken_for` names the terms of kinds that have a depth or a speed.
    """
    terms = dict(zip(model.terms.names(model.dims), model.terms.columns(model.dims), strict=True))
    fixed_kinds = set(
        averages.kind[averages.place_p.notna() & averages.index.str.endswith("depth")]
    )
    sentences = []
    for test in averages[averages.family.isin([TERMS, GENERAL])].dropna(subset="p").itertuples():
        term = terms[test.Index]
        if isinstance(term, Drift) and test.is_clear:
            sentences.append(f"A steady push drives the mover {_towards(model, test)}.")
            continue
        if isinstance(term, VelocityTerm):
            continue
        tells_where = test.is_clear and test.kind not in fixed_kinds and not isinstance(term, Drag)
        if test.Index in spoken_for and isinstance(term, _PLAIN) and not tells_where:
            continue
        subject, positive, negative = _term_in_words(model, term, test.Index)
        verb = positive if test.estimate > 0 else negative
        sentences.append(
            f"{subject} {verb if test.is_clear else 'has no clear effect'} ({_adjusted_p(test)})."
        )
    return sentences


def _term_in_words(model: LangevinModel, term: Term, name: str) -> tuple[str, str, str]:
    """A sentence's subject, and what a positive and a negative strength do.

    A term's `size` is its radius or width, and its `reach` the distance beyond which it is not
    felt. A well that is `per_axis` has a strength for each axis, whose `name` ends in the axis.
    """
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
