"""A comparison of primitives, in words."""

import pandas as pd

from workbench._support.wording import count, listed, number, p_value
from workbench.ktt.compare.statistics import ALL, FAMILY, units_needed

METHOD_NAMES = {"paper": "the paper's method", "refined": "the refined method"}
ENOUGH = 6
"""With fewer people, even one primitive winning for all of them could be chance."""
LISTED = 6


def findings(ranking: pd.DataFrame, table: pd.DataFrame, by: str | None) -> list[str]:
    return [*(_winner(ranking) if len(ranking) > 1 else []), _in_the_papers_way(table, by)]


def _winner(ranking: pd.DataFrame) -> list[str]:
    names = [f"{profile} on {curve}s" for profile, curve in ranking.index]
    second, sentences = ranking.iloc[1], []
    units, people = count(second.n, second.unit), second.n if second.unit == "participant" else 1
    if people < ENOUGH:
        sentences.append(
            f"There are too few people to say which primitive is best for others: it takes "
            f"{ENOUGH} participants, and these data count as {people}."
        )
    words = (
        f"The best description is {names[0]}. It leads {names[1]} by {number(second.behind, 2)} "
        f"BIC points a trial, and is ahead for {second.worse} of {units}"
    )
    if second.n == 1:
        return [*sentences, f"{words}. With one trial the differences cannot be tested."]
    interval = f"{number(second.ci_low, 2)} to {number(second.ci_high, 2)}"
    sentences.append(f"{words} (95% interval {interval}; {p_value(second.p)}).")
    tied = [name for name, best in zip(names, ranking.best, strict=True) if best][1:]
    others = f"These data cannot rule out {listed(tied, most=LISTED)}."
    return [*sentences, others if tied else "Every other primitive is significantly beaten."]


def _in_the_papers_way(table: pd.DataFrame, by: str | None) -> str:
    table = table.reset_index()
    overall = table[table.level == ALL]
    best = overall.loc[overall.groupby("method").snr_v.idxmax()]
    parts = [
        f"{row.snr_v:.1f} dB by {METHOD_NAMES[row.method]} ({row.profile} on {row.curve}s)"
        for _, row in best.iterrows()
    ]
    return (
        f"In the paper's table{f', which is also split by {by},' if by else ''} "
        f"{count(len(overall) // len(best), 'primitive')} rebuilt "
        f"{count(overall.trials.iloc[0], 'trial')} with one stroke for each speed peak, which "
        f"favours the most flexible. The highest SNR_v is {listed(parts)}."
    )


def caveats(tests: pd.DataFrame, left_out: list[str]) -> list[str]:
    sentences, tests = [], tests[tests.level == ALL]
    if len(tests):
        needed = tests.groupby(FAMILY).size().groupby("contrast").max().map(units_needed)
        n, unit = tests.n.iloc[0], tests.unit.iloc[0]
        if short := [f"{least} for {name}s" for name, least in needed[needed > n].items()]:
            sentences.append(
                f"With {count(n, unit)}, some rank tests on the paper's table cannot be "
                f"significant however large the differences are. They need {listed(short)}."
            )
    if left_out:
        sentences.append(
            "Trials that have no strokes, or that some primitive could not fit, are not compared: "
            f"{listed(left_out, most=LISTED)}."
        )
    return sentences
