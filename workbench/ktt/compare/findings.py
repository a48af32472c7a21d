"""A comparison of primitives, in words."""

import pandas as pd

from workbench.ktt.compare.statistics import ALL, ALPHA, FAMILY, SCORES, units_needed

METHOD_NAMES = {"paper": "the paper's method", "refined": "the refined method"}
QUESTIONS = {"curve": "curves", "profile": "profiles", "method": "methods"}
LISTED, LEVELS = 6, 4


def findings(table: pd.DataFrame, tests: pd.DataFrame, by: str | None) -> list[str]:
    table, tests = table.reset_index(), tests[tests.level == ALL]
    overall = table[table.level == ALL]
    methods = list(overall.method.unique())
    sentences = [_scope(overall, tests), _methods(overall, tests[tests.contrast == "method"])]
    for method in sorted(methods, reverse=True):
        own = tests[tests.method == method]
        sentences.append(_curves(method, own[own.contrast == "curve"]))
        means = overall[overall.method == method]
        sentences.append(_profiles(method, means, own[own.contrast == "profile"]))
    if by is not None:
        sentences.append(_levels(table[table.method == max(methods)], max(methods), by))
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
    trials, primitives = overall.trials.iloc[0], len(overall) // overall.method.nunique()
    words = (
        f"{_counted(primitives, 'primitive')} rebuilt {_counted(trials, 'trial')} with one stroke "
        f"for each speed peak ({overall.strokes.iloc[0]:.1f} a trial)."
    )
    if tests.p.notna().any():
        n, unit = tests.n.iloc[0], tests.unit.iloc[0]
        pairs = f"the means of {n:,} participants" if unit == "participant" else f"{n:,} trials"
        words += (
            f' "Significant" is p < {ALPHA} in a Wilcoxon signed-rank test on {pairs}, after '
            "Holm's correction."
        )
    return words


def _methods(overall: pd.DataFrame, tests: pd.DataFrame) -> str:
    means = overall.groupby("method").mean(numeric_only=True).sort_index(ascending=False)
    scores = [f"{METHOD_NAMES[str(name)]} gives {_scores(row)}" for name, row in means.iterrows()]
    words = f"Averaged over the primitives, {'; '.join(scores)}."
    if len(tests):
        words += f" {METHOD_NAMES[tests.b.iloc[0]].capitalize()} {_changes(tests, 'primitive')}."
    return words


def _curves(method: str, tests: pd.DataFrame) -> str:
    changes = [
        f"the {b} in place of the {a} {_changes(own, 'profile')}"
        for (a, b), own in tests.groupby(["a", "b"], sort=False)
    ]
    return f"With {METHOD_NAMES[method]}, {'; '.join(changes)}." if changes else ""


def _changes(tests: pd.DataFrame, noun: str) -> str:
    """The mean gain in each score, and in how many of the tests it is significant."""
    changes, verdicts = [], []
    for score, own in tests.groupby("score"):
        gain = own.estimate.mean()
        verb = "raises" if gain >= 0 else "lowers"
        changes.append(f"{verb} {SCORES[str(score)]} by {abs(gain):.2f} dB")
        verdicts.append(_verdict(own, noun))
    if len(set(verdicts)) == 1:
        return " and ".join(changes) + (f" (each {verdicts[0]})" if verdicts[0] else "")
    return " and ".join(f"{c} ({v})" for c, v in zip(changes, verdicts, strict=True))


def _verdict(tests: pd.DataFrame, noun: str) -> str:
    if tests.n.iloc[0] < units_needed(len(tests)):
        return ""
    signs = tests.estimate[tests.p_adjusted < ALPHA] * tests.estimate.mean()
    agreeing, against = (signs >= 0).sum(), (signs < 0).sum()
    words = f"significant for {agreeing} of {_counted(len(tests), noun)}"
    words += f", and significantly reversed for {against}" if against else ""
    return words if len(signs) else "not significant"


def _profiles(method: str, means: pd.DataFrame, tests: pd.DataFrame) -> str:
    if not len(tests):
        return ""
    best = means.nlargest(1, "snr_v").iloc[0]
    profile, curve, rivals = best.profile, best.curve, means.snr_v[means.curve == best.curve]
    words = (
        f"With {METHOD_NAMES[method]}, the {profile} profile on the {curve} has the best SNR_v "
        f"({_scores(best)}). It leads the next profile by "
        f"{rivals.max() - rivals.nlargest(2).min():.2f} dB"
    )
    tests = tests[tests.score == "snr_v"]
    if tests.n.iloc[0] < units_needed(len(tests)):
        return f"{words}."
    sure = tests[(tests.curve == curve) & (tests.p_adjusted < ALPHA)]
    beaten = [
        *sure.b[(sure.a == profile) & (sure.estimate < 0)],
        *sure.a[(sure.b == profile) & (sure.estimate > 0)],
    ]
    return f"{words}, and is significantly above {_listed(beaten) or 'none of the others'}."


def _levels(table: pd.DataFrame, method: str, by: str) -> str:
    table = table[table.level != ALL]
    if not len(table):
        return ""
    best = table.loc[table.groupby("level", sort=False).snr_v.idxmax()]
    parts = [
        f"{row.profile} on the {row.curve} for {row.level} "
        f"({_scores(row)}, {row.strokes:.1f} strokes)"
        for _, row in best.head(LEVELS).iterrows()
    ]
    more = f" The table has all {len(best):,} levels." if len(best) > LEVELS else ""
    return f"By {by}, the best SNR_v of {METHOD_NAMES[method]} is that of {'; '.join(parts)}.{more}"


def _scores(row: pd.Series) -> str:
    return f"SNR_t {row.snr_t:.1f} dB, SNR_v {row.snr_v:.1f} dB, overlap {row.overlap:.2f}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _listed(names: list[str]) -> str:
    names = [*names[:LISTED], f"{len(names) - LISTED:,} more"] if len(names) > LISTED else names
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
