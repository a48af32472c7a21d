"""A decomposition's table of `quality`, in words, for its summary and the report."""

import pandas as pd

from workbench._support.display import Summary
from workbench._support.wording import count, listed
from workbench.ktt.quality import MOST_LISTED, POOR_DB, faults
from workbench.trajectories.harmonising import mixed_rates

GOOD_DB = 15
"""The paper calls a reconstruction good when both SNRs exceed this."""


def cautions(quality: pd.DataFrame) -> list[str]:
    """What puts the strokes' features in doubt: poor fits, and a mixture of rates."""
    poor = quality.index[faults(quality).any(axis=1)]  # (trial, fault), for the two named below
    sentences = mixed_rates(quality)  # one sentence if the sampling rates differ, or else none
    if len(poor):
        sentences.append(
            f"The fit is poor in {len(poor):,} of {count(len(quality), 'trial')} "
            f"({listed(poor, most=3)}): an SNR is under {POOR_DB} dB, or the strokes cancel each "
            "other. Their features say little about the movement."
        )
    return sentences


def summary(title: str, quality: pd.DataFrame, marked: int) -> Summary:
    """The findings in words, and the tables behind them.

    `quality` has a row for each trial. `marked` is the number of strokes whose own numbers are
    poorly known: those with "partial", "brief" or "bound" in the stroke table's column ``mark``.
    """
    sentences = [f"{count(quality.strokes.sum(), 'stroke')} in {count(len(quality), 'trial')}."]
    sentences += cautions(quality)
    tables = {}
    scores = quality.dropna(subset="snr_t").drop(columns="status")
    if len(scores):
        mean = scores.mean()
        good = scores.snr_v.clip(upper=scores.snr_t) >= GOOD_DB
        sentences += [
            f"The strokes rebuild the path with a mean SNR_t of {mean.snr_t:.1f} dB and the "
            f"velocity with a mean SNR_v of {mean.snr_v:.1f} dB; {good.mean():.0%} of trials reach "
            f"{GOOD_DB} dB on both.",
            f"There are {mean.strokes / max(mean.peaks, 1):.2f} strokes for each speed peak, and "
            f"together they are {mean.overlap:.2f} times as long as the path.",
        ]
        tables["Scores over trials"] = scores.agg(["mean", "std", "min", "max"]).T
    if marked:
        sentences.append(
            f"Of the strokes, {marked:,} are marked as only partly seen, very brief, or held by a "
            "bound. They count like the others, but each alone is poorly known."
        )
    flagged = quality.query("status != 'ok'")
    if len(flagged):
        sentences.append(
            f"{count(len(flagged), 'trial')} could not be decomposed well, or in full; "
            "the status in the table of quality says why."
        )
        tables["The first trials that are not ok"] = flagged[["status"]].head(MOST_LISTED)
    return Summary(title, sentences, tables)
