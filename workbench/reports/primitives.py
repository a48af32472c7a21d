"""What the primitives report needs besides the analyses: a sample, the edits, and some words."""

import inspect
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import positive
from workbench._support.wording import number
from workbench.ktt import ALPHA, Decomposition
from workbench.trajectories.dataset import label, layout, text, texts
from workbench.trajectories.selection import take

EDITS = ("move_target", "retime", "add_stroke", "remove_stroke", "refine")
Edits = list[dict[str, dict[str, Any]]]
LISTED = 4
UNITS = {"response_time": " s", "interval": " s", "snr_v_per_stroke": " dB"}


def sample_of(
    study: xr.Dataset,
    max_samples: int | None,
    seed: int,
    by: str | None = None,
    keep: Collection[str] = (),
    times: int = 1,
) -> tuple[xr.Dataset, str]:
    """A study of at most `times` `max_samples` samples, and words that say how it was drawn.

    Participants and levels of `by` take turns, so that as many as possible stay. The trials in
    `keep` come first and whole. Other trials that are too long are cut to their starts.
    """
    total = study.sizes["sample"]
    if by is not None:
        label(study, by)
    limit = (
        total if max_samples is None else times * positive("max_samples", max_samples, "or null")
    )
    if total <= (limit := max(limit, 1)):
        return study, ""
    counts, kept = study.n_samples.values, np.isin(study.trial.values, [text(k) for k in keep])
    longest = max(int(limit) // min(len(counts), 12), 1)
    sizes = np.where(kept, counts, np.minimum(counts, longest))
    order = _in_turns(study, by, seed)
    order = order[np.argsort(~kept[order], kind="stable")]
    chosen = np.sort(order[(np.cumsum(sizes[order]) <= limit) | kept[order]])
    sample, sizes = take(study, chosen), sizes[chosen]
    words = f"{len(chosen):,} of the {len(counts):,} trials, drawn with seed {seed}"
    words = words if len(chosen) < len(counts) else "every trial"
    if cut := int((sizes < counts[chosen]).sum()):
        starts = sample.first_sample.values
        rows = np.concatenate([np.arange(a, a + n) for a, n in zip(starts, sizes, strict=True)])
        sample = sample.isel(sample=rows).assign(layout(sizes))
        words += f", with {cut:,} cut to the first {longest:,} samples"
    return sample, f"{sample.sizes['sample']:,} of the {total:,} samples: {words}"


def _in_turns(study: xr.Dataset, by: str | None, seed: int) -> np.ndarray:
    """The trials in random order, but each one's first before anyone's second."""
    order = np.random.default_rng(seed).permutation(study.sizes["trial"])
    names = [name for name in ("participant" if "participant" in study else None, by) if name]
    if not names:
        return order
    turn = pd.Series(order).groupby([texts(label(study, name))[order] for name in names]).cumcount()
    return order[np.argsort(turn.to_numpy(), kind="stable")]


def edited_trials(edits: Edits) -> list[str]:
    """The trials that the parameter `edits` names, or an error that says what it should hold."""
    example = "such as [{remove_stroke: {trial: w01-1, run: 0, stroke: 3}}]"
    if not isinstance(edits, list) or not all(isinstance(edit, dict) for edit in edits):
        raise ValueError(f"edits must be a list as StrokeFitter shows it, {example}.")
    trials = []
    for name, arguments in (item for edit in edits for item in edit.items()):
        if name not in EDITS:
            raise ValueError(f'edits: there is no edit "{name}". Use {", ".join(EDITS)}.')
        try:
            inspect.signature(getattr(Decomposition, name)).bind(None, **arguments)
            trials.append(text(arguments["trial"]))
        except (TypeError, KeyError) as error:
            raise ValueError(f"edits: {name} cannot take {arguments}: {error}.") from error
    return list(dict.fromkeys(trials))


def with_edits(strokes: Decomposition, edits: Edits) -> Decomposition:
    """The strokes after each of the edits, in order."""
    edited_trials(edits)
    for name, arguments in (item for edit in edits for item in edit.items()):
        strokes = getattr(strokes, name)(**arguments)
    return strokes


def group_differences(tests: pd.DataFrame, by: str) -> str:
    """The result of `wb.compare_groups` on stroke features, in words."""
    found = tests[tests.p_adjusted < ALPHA].sort_values("p_adjusted", kind="stable")
    parts = [
        f"{row.term.replace('_time', ' time')} is {number(float(f'{abs(row.estimate):.2g}'))}"
        f"{UNITS.get(row.term, '')} {'higher' if row.estimate > 0 else 'lower'} for {row.level_b} "
        f"than for {row.level_a} (p = {row.p_adjusted:.2g})"
        for _, row in found.head(LISTED).iterrows()
    ]
    words = (
        f"By {by}, {len(found) or 'none'} of the {len(tests):,} differences in stroke features "
        f"{'is' if len(found) < 2 else 'are'} significant, on participants' means and after "
        "Holm's correction"
    )
    return (
        f"{words}{': ' if parts else ''}{'; '.join(parts)}{'; and more' * (len(found) > LISTED)}."
    )
