"""Which of a recording's samples a Langevin fit takes.

Both methods of fitting, the hidden states and the checks of a fit get their samples here: a
`Treatment` says what to set aside, and turns a dataset into `Samples`.

A *stretch* is a series of one trial's samples with no break in it (see `trajectories.runs`). A
*row* is a sample that the fit predicts from those before it, which is each sample of a stretch
after the first `LEAD`. Holds, glitches, jumps and rests are defined in `trajectories.diagnosis`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from workbench._support.arrays import Floats, Ints, changes, offsets_at, offsets_of, ranges
from workbench.langevin.terms import Place
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.features import Layouts, feature_table, layouts, trial_stimuli
from workbench.trajectories.runs import Runs, bridged_runs, even_runs

# A model with momentum needs two samples before it can predict. One without is given the same two,
# so that both have the same rows and their BICs compare.
LEAD = 2
BLOCK_SAMPLES = 2**14  # rows are made a block at a time, so that they never exist all at once


@dataclass(frozen=True)
class Samples:
    """Stretches of samples, with the features among which they were recorded."""

    runs: Runs
    layouts: Layouts
    stimulus: Ints  # for each trial, the code of its stimulus in `layouts`

    def blocks(self) -> Iterator["Samples"]:
        """The stretches that have rows, about `BLOCK_SAMPLES` samples at a time.

        A longer stretch is cut into pieces. Each later piece repeats the `LEAD` samples before
        it, so that no row is lost.
        """
        runs = self.runs.only(self.runs.lengths > LEAD)
        age = runs.ages()
        pieces = runs.split(age % BLOCK_SAMPLES == 0)
        repeated = np.minimum(age[pieces.firsts], LEAD)
        firsts = pieces.firsts - repeated
        lengths = pieces.lengths + repeated
        bounds = offsets_at(changes(pieces.firsts // BLOCK_SAMPLES))
        for in_block in map(slice, bounds[:-1], bounds[1:]):
            taken = ranges(firsts[in_block], lengths[in_block])
            block = Runs(
                time=runs.time[taken],
                position=runs.position.take(taken, axis=0),
                source=runs.source[taken],
                offsets=offsets_of(lengths[in_block]),
                trial=pieces.trial[in_block],
                run=pieces.run[in_block],
            )
            yield replace(self, runs=block)

    def place(self, points: Floats) -> Place:
        """(sample, axis) points, each on its sample's stimulus and at its sample's time."""
        return Place(points, self.layouts, self.runs.time, self.runs.for_samples(self.stimulus))


class Taken(NamedTuple):
    """The samples that a fit takes, and what it set aside."""

    runs: Runs
    rests: Runs  # a stretch for each rest that was set aside
    held: int = 0  # the number of holds
    glitches: int = 0  # the number of glitches and jumps


@dataclass(frozen=True)
class Treatment:
    """Which of a dataset's samples a fit takes. Saved fits list these fields in this order."""

    even: bool = False  # only evenly spaced stretches, as the paper's method needs
    clean: bool = True  # without holds, glitches and rests
    least_step: float = 0.0  # seconds; samples are thinned to at least this far apart
    wrong_clocks: Sequence[str] = ()  # the names of trials that are left out
    with_rests: bool = False  # rests stay in, as for hidden states, which model them

    def runs(self, ds: xr.Dataset) -> Taken:
        """The stretches to fit, and what was set aside."""
        if self.even or not self.clean:
            runs = even_runs(ds) if self.even else thinned(bridged_runs(ds), self.least_step)
            return Taken(runs, rests=_emptied(runs))
        wrong = np.isin(ds.trial.values, self.wrong_clocks)
        found = diagnose(ds, keep=np.repeat(~wrong, ds.n_samples.values))
        return Taken(
            thinned(found.runs if self.with_rests else found.moving, self.least_step),
            rests=_emptied(found.runs) if self.with_rests else found.rests,
            held=np.sum(found.held & ~found.glitch).item(),
            glitches=np.sum(found.glitch | found.jump).item(),
        )

    def samples(self, ds: xr.Dataset) -> Samples:
        """The stretches to fit, among the dataset's features."""
        shown = layouts(feature_table(ds))
        return Samples(self.runs(ds).runs, shown, shown.codes(trial_stimuli(ds)))


def thinned(runs: Runs, least_step: float) -> Runs:
    """The runs with at least this many seconds between samples."""
    from workbench.langevin.fit.recording._kernels import spaced

    return runs.keeping(spaced(runs.time, runs.steps(), least_step)) if least_step else runs


def share_of(runs: Runs, samples: int, longest: int) -> Runs:
    """About so many `samples` of the runs, in pieces of at most `longest` samples.

    It is a systematic sample: the pieces are ranked by their mean squared move, and taken at even
    intervals of rank, so that slow and fast movement both keep their share.
    """
    runs = runs.only(runs.lengths > LEAD)
    total = len(runs.time)
    if total <= samples:
        return runs
    pieces = runs.split(runs.ages() % longest == 0)
    squared_moves = np.nan_to_num(pieces.moves()) ** 2
    ranked = np.argsort(np.add.reduceat(squared_moves, pieces.firsts) / pieces.lengths)
    ranked = ranked[pieces.lengths[ranked] > LEAD]
    available = len(ranked)
    count = max(round(available * samples / total), 1)
    chosen = ranked[(np.arange(0.5, count) * available / count).astype(np.int64)]
    return pieces.only(np.bincount(chosen, minlength=len(pieces.trial)) > 0)


def _emptied(runs: Runs) -> Runs:
    """Runs with the same axes, and no samples."""
    return runs.keeping(np.zeros_like(runs.time, bool))
