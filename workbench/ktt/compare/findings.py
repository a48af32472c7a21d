"""A comparison of primitives, in words, for `PrimitiveComparison.findings` and `caveats`.

A *primitive* is a speed profile on a curve. The tables are that class's `ranking` and `table`.

`ranking` has a row for each (profile, curve), with the winner first. `behind` is the BIC that a
trial loses to the winner, with the interval `ci_low` to `ci_high`. Of `n` participants or trials
(the `unit`), `worse` lose to it. `best` flags the winner and those that it does not clearly beat.

`table` has mean scores for each (level, method, profile, curve). The level `ALL` is all trials.
"""

from types import SimpleNamespace

import pandas as pd

from workbench._support.wording import SIGNIFICANT, count, listed, number, p_value
from workbench.ktt.compare.statistics import ALL
from workbench.stats import TTest, describe_difference

METHOD_NAMES = {"paper": "the paper's method", "refined": "the refined method"}
ENOUGH = 6
"""With fewer people, even one primitive winning for all of them could be chance.

By the two-sided sign test, five of five has p = 2 / 2^5 = 0.06, and six of six 0.03.
"""
MOST_LISTED = 4


def on_the_ranking(ranking: pd.DataFrame) -> list[str]:
    """Whether there is a winner or a tie, and by how much the first leads."""
    if len(ranking) < 2:
        return []
    first, runner_up, *_ = names = _names(ranking.index)
    tied = _names(ranking.index[ranking.best])
    second = ranking.iloc[1]
    verdict = f"The best description is {first}, which clearly beats every other primitive."
    evidence = "With one trial, that cannot be tested"
    if len(tied) > 1:
        which = "the primitives" if tied == names else listed(tied, most=MOST_LISTED)
        verdict = f"There is a tie: these data cannot tell {which} apart."
    if second.n > 1:
        evidence = (
            f"The 95% interval is {number(second.ci_low, 2)} to {number(second.ci_high, 2)} "
            f"(adjusted {p_value(second.p_adjusted)})"
        )
    sentences = [
        verdict,
        f"In the ranking, {first} leads {runner_up} by {number(second.behind, 2)} BIC points a "
        f"trial, and is ahead for {second.worse} of {count(second.n, second.unit)}. {evidence}.",
    ]
    people = second.n if second.unit == "participant" else 1
    if people < ENOUGH:
        sentences.insert(
            1,
            f"There are too few people to say which primitive is best for others: it takes "
            f"{ENOUGH} participants, and these data count as {people}.",
        )
    return sentences


def on_playing_backwards(ranking: pd.DataFrame, test: TTest) -> list[str]:
    """What the winner's fit of the reversed recordings shows. `test` is of its loss in BIC."""
    first, *_ = _names(ranking.index)
    # `describe_difference` words a row of a table of comparisons, so one is made up of the test.
    levels = {"level_a": "the recordings", "level_b": "the same played backwards"}
    row = SimpleNamespace(**test._asdict(), **levels, p_adjusted=test.p)
    meaning = (
        "The first in the ranking fits the movements better than the same played backwards, so it "
        "captures something of their direction in time."
        if test.p < SIGNIFICANT and test.estimate > 0
        else "The first in the ranking does not fit the movements clearly better than the same "
        "played backwards, so its place is no evidence that they are made of such strokes."
    )
    return [meaning, describe_difference(f"the misfit (BIC) of {first}", row)]


def on_the_papers_table(table: pd.DataFrame, by: str | None) -> str:
    """What went into the paper's table, and each method's highest SNR_v."""
    overall = table.loc[ALL].reset_index()
    best = overall.loc[overall.groupby("method").snr_v.idxmax()]
    parts = [
        f"{row.snr_v:.1f} dB by {METHOD_NAMES[row.method]} ({row.profile} on {row.curve}s)"
        for _, row in best.iterrows()
    ]
    return (
        f"In the paper's table{f', which is also split by {by},' if by else ''} "
        f"{count(len(overall) // len(best), 'primitive')} rebuilt "
        f"{count(overall.trials.max(), 'trial')} with one stroke for each speed peak, which "
        f"favours the most flexible. The highest SNR_v is {listed(parts)}."
    )


def on_trials_left_out(trials: list[str]) -> str:
    return (
        "Trials that have no strokes, or that some primitive could not fit, are not compared: "
        f"{listed(trials, most=MOST_LISTED)}."
    )


def _names(primitives: pd.Index) -> list[str]:
    return [f"{profile} on {curve}s" for profile, curve in primitives]
