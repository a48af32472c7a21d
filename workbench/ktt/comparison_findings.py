"""A comparison of primitives, in words."""

import pandas as pd

from workbench.ktt.comparison_tests import ALL, ALPHA, FAMILY, SCORES, units_needed

METHOD_NAMES = {"paper": "the paper's method", "refined": "the refined method"}
QUESTIONS = {"curve": "curves", "profile": "profiles", "method": "methods"}
LISTED = 6


def findings(table: pd.DataFrame, tests: pd.DataFrame, by: str | None) -> list[str]:
    overall, tests = table.loc[ALL], tests[tests.level == ALL]
    methods = list(overall.index.unique("method"))
    sentences = [_scope(overall, tests), _methods(overall, tests[tests.contrast == "method"])]
    for method in sorted(methods, reverse=True):
        own = tests[tests.method == method]
        sentences.append(_curves(method, own[own.contrast == "curve"]))
        sentences.append(_profiles(method, overall.loc[method], own[own.contrast == "profile"]))
    if by is not None:
        sentences.append(_levels(table.xs(max(methods), level="method"), max(methods), by))
    return [sentence for sentence in sentences if sentence]


def caveats(tests: pd.DataFrame, left_out: list[str]) -> list[str]:
    sentences = []
    tests = tests[tests.level == ALL]
    if len(tests):
        n, unit = tests.n.iloc[0], tests.unit.iloc[0]
        needed = tests.groupby(FAMILY).size().groupby("contrast").max().map(units_needed)
        short = [f"{QUESTIONS[name]} {least}" for name, least in needed[needed > n].items()]
        if n == 1:
            sentences.append("With one trial the differences cannot be tested.")
        elif short:
            sentences.append(
                f"With {n} {unit}s, some differences cannot be significant however large they are. "
                f"The fewest {unit}s that can show one are: for {', for '.join(short)}."
            )
        if n > 1 and unit == "trial":
            sentences.append(
                "The data do not name several participants, so the tests take trials as "
                "independent, and say nothing of other people."
            )
    if left_out:
        sentences.append(
            "Trials that have no strokes, or that some primitive could not fit, are not compared: "
            f"{_listed(left_out)}."
        )
    return sentences


def _scope(overall: pd.DataFrame, tests: pd.DataFrame) -> str:
    trials, primitives = overall.trials.iloc[0], len(overall.droplevel("method").index.unique())
    words = (
        f"{_counted(primitives, 'primitive')} rebuilt {_counted(trials, 'trial')} with one stroke "
        f"for each speed peak ({overall.strokes.iloc[0]:.1f} a trial)."
    )
    if tests.p.notna().any():
        n, unit = tests.n.iloc[0], tests.unit.iloc[0]
        pairs = f"the means of {n:,} participants" if unit == "participant" else f"{n:,} trials"
        words += (
            f" Significant means p < {ALPHA} in a Wilcoxon signed-rank test on {pairs}, after "
            "Holm's correction."
        )
    return words


def _methods(overall: pd.DataFrame, tests: pd.DataFrame) -> str:
    means = overall.groupby("method").mean().sort_index(ascending=False)
    scores = [
        f"{METHOD_NAMES[str(method)]} gives {_scores(row)}" for method, row in means.iterrows()
    ]
    words = f"Averaged over the primitives, {'; '.join(scores)}."
    if len(tests):
        better = METHOD_NAMES[tests.b.iloc[0]].capitalize()
        words += f" {better} changes {_changes(tests, 'primitive')}."
    return words


def _curves(method: str, tests: pd.DataFrame) -> str:
    changes = [
        f"the {b} in place of the {a} changes {_changes(own, 'profile')}"
        for (a, b), own in tests.groupby(["a", "b"], sort=False)
    ]
    return f"With {METHOD_NAMES[method]}, {'; '.join(changes)}." if changes else ""


def _changes(tests: pd.DataFrame, noun: str) -> str:
    """The mean gain in each score, and for how many of the tests it is significant."""
    parts = []
    for score, own in tests.groupby("score"):
        significant = own.estimate[own.p_adjusted < ALPHA]
        counts = {"higher": (significant > 0).sum(), "lower": (significant < 0).sum()}
        verdict = " and ".join(f"{side} for {count}" for side, count in counts.items() if count)
        verdict = f"significantly {verdict} of {_counted(len(own), noun)}" if verdict else ""
        testable = own.n.iloc[0] >= units_needed(len(own))
        verdict = verdict or ("not significant" if testable else "")
        change = f"{SCORES[str(score)]} by {own.estimate.mean():+.2f} dB"
        parts.append(f"{change} ({verdict})" if verdict else change)
    return " and ".join(parts)


def _profiles(method: str, means: pd.DataFrame, tests: pd.DataFrame) -> str:
    if not len(tests):
        return ""
    profile, curve = means.snr_v.idxmax()
    rivals = means.xs(curve, level="curve").snr_v
    words = (
        f"With {METHOD_NAMES[method]}, the {profile} profile on the {curve} follows the velocity "
        f"best: {_scores(means.loc[profile, curve])}. On that curve the profiles' SNR_v spans "
        f"{rivals.max() - rivals.min():.2f} dB"
    )
    tests = tests[tests.score == "snr_v"]
    if tests.n.iloc[0] < units_needed(len(tests)):
        return f"{words}."
    sure = tests[(tests.curve == curve) & (tests.p_adjusted < ALPHA)]
    beaten = [
        *sure.b[(sure.a == profile) & (sure.estimate < 0)],
        *sure.a[(sure.b == profile) & (sure.estimate > 0)],
    ]
    return f"{words}, and it is significantly above {_listed(beaten) or 'none of the others'}."


def _levels(table: pd.DataFrame, method: str, by: str) -> str:
    table = table.drop(index=ALL, level="level")
    if not len(table):
        return ""
    best = table.loc[table.groupby("level", sort=False).snr_v.idxmax()]
    parts = [
        f"for {level}, {profile} on the {curve}: {_scores(row)}, {row.strokes:.1f} strokes"
        for (level, profile, curve), row in best.head(LISTED).iterrows()
    ]
    more = f" The table has all {len(best):,} levels." if len(best) > LISTED else ""
    return f"By {by}, the best SNR_v of {METHOD_NAMES[method]} is, {'; '.join(parts)}.{more}"


def _scores(row: pd.Series) -> str:
    return f"SNR_t {row.snr_t:.1f} dB, SNR_v {row.snr_v:.1f} dB, overlap {row.overlap:.2f}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _listed(names: list[str]) -> str:
    names = [*names[:LISTED], f"{len(names) - LISTED:,} more"] if len(names) > LISTED else names
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
