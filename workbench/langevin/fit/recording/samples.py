"""Which of a recording's samples a Langevin fit takes.

Both methods of fitting, the hidden states and the checks of a fit get their samples here: a
`Treatment` says what to set aside, and turns a dataset into `Samples`.

Terms:
    stretch: a series of one trial's samples with no break in it. A `Runs` holds stretches end to
        end: its `time`, `position` and `source` (the index in the dataset) have a value for each
        sample, and its `firsts`, `lengths`, `trial` and `run` have one for each stretch.
    age: the number of samples that precede a sample in its stretch.
    row: a sample that the fit predicts from those before it, which is any of age `LEAD` or more.
    hold: a sample that repeats a position because the device had no new one.
    glitch, jump: the tracker leaps to something else, and comes back (a glitch) or stays (a jump).
    rest: a time in which the mover stands still, but for the tracker's noise.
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
    layouts: Layouts  # the features (targets, walls and so on) of each stimulus
    stimulus: Ints  # for each trial, the code of its stimulus in `layouts`

    def blocks(self) -> Iterator["Samples"]:
        """The stretches that have rows, about `BLOCK_SAMPLES` samples at a time.

        A stretch longer than a block is cut into pieces. Each later piece repeats the `LEAD`
        samples before it, so that no row is lost. With blocks of 100, a stretch of 250 samples
        would become the pieces 0:100, 98:200 and 198:250.
        """
        runs = self.runs.only(self.runs.lengths > LEAD)
        age = runs.ages()
        pieces = runs.split(age % BLOCK_SAMPLES == 0)
        repeated = np.minimum(age[pieces.firsts], LEAD)  # 0 for a stretch's first piece
        firsts = pieces.firsts - repeated
        lengths = pieces.lengths + repeated
        # A piece goes whole to the block in which it starts, so that short ones share a block.
        block_of_piece = pieces.firsts // BLOCK_SAMPLES
        bounds = offsets_at(changes(block_of_piece))  # block k has pieces bounds[k]:bounds[k + 1]
        for in_block in map(slice, bounds[:-1], bounds[1:]):
            taken = ranges(firsts[in_block], lengths[in_block])  # the indices of their samples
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
        """Points among the features, in the form in which a potential's terms take them.

        `points` is (sample, axis). Each meets the features of its sample's stimulus, where they
        are at its sample's time.
        """
        return Place(points, self.layouts, self.runs.time, self.runs.for_samples(self.stimulus))


class Taken(NamedTuple):
    """The samples that a fit takes, and what it set aside."""

    runs: Runs
    rests: Runs  # a stretch for each rest that was set aside
    held: int = 0  # the number of holds
    glitches: int = 0  # the number of glitches and jumps


@dataclass(frozen=True)
class Treatment:
    """Which of a dataset's samples a fit takes. Saved fits list these fields in this order.

    There are three cases, and each reads only some of the fields:

    - `even`: the paper's method takes the samples as they were recorded, and breaks a stretch at
      each uneven step. It neither cleans nor thins, so all the other fields are ignored.
    - neither `even` nor `clean`: every sample with a position, thinned to `least_step`.
    - `clean`, and not `even`: the samples that `diagnose` passes. All the fields apply.
    """

    even: bool = False  # only evenly spaced stretches, as the paper's method needs
    clean: bool = True  # without holds, glitches and rests
    least_step: float = 0.0  # seconds; samples are thinned to at least this far apart
    wrong_clocks: Sequence[str] = ()  # the names of trials that are left out
    with_rests: bool = False  # rests stay in, as for hidden states, which model them

    def runs(self, ds: xr.Dataset) -> Taken:
        """The stretches to fit, and what was set aside."""
        if self.even:
            runs = even_runs(ds)
            return Taken(runs, rests=_emptied(runs))
        if not self.clean:
            # Bridged stretches go on across lost positions, which only make one step longer.
            runs = thinned(bridged_runs(ds), self.least_step)
            return Taken(runs, rests=_emptied(runs))
        wrong = np.isin(ds.trial.values, self.wrong_clocks)
        # `found.runs` lacks the holds and glitches, and is cut at jumps. It divides into
        # `found.moving` and `found.rests`. `held`, `glitch` and `jump` are flags for samples.
        found = diagnose(ds, keep=np.repeat(~wrong, ds.n_samples.values))
        return Taken(
            thinned(found.runs if self.with_rests else found.moving, self.least_step),
            rests=_emptied(found.runs) if self.with_rests else found.rests,
            held=np.sum(found.held & ~found.glitch).item(),  # a held glitch counts as a glitch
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
    """A representative part of the runs, with about `samples` samples, for work too slow for all.

    Runs with no more samples than that are returned uncut, less the stretches without rows. Others
    are cut into pieces of at most `longest` samples, of which a systematic sample is taken. The
    pieces are ranked by their mean squared *move*, the distance from one sample to the next, and
    taken at even intervals of rank, so that slow and fast movement both keep their share.
    """
    runs = runs.only(runs.lengths > LEAD)
    total = len(runs.time)
    if total <= samples:
        return runs
    pieces = runs.split(runs.ages() % longest == 0)
    squared_moves = np.nan_to_num(pieces.moves()) ** 2
    mean_squared_move = np.add.reduceat(squared_moves, pieces.firsts) / pieces.lengths
    ranked = np.argsort(mean_squared_move)  # the pieces' numbers, from the slowest to the fastest
    ranked = ranked[pieces.lengths[ranked] > LEAD]  # a stretch's last piece may have no rows
    available = len(ranked)
    count = max(round(available * samples / total), 1)
    # The middle of each of `count` equal parts of the ranking: 3 of 12 are the ranks 2, 6 and 10.
    ranks = (np.arange(0.5, count) * available / count).astype(np.int64)
    is_chosen = np.bincount(ranked[ranks], minlength=len(pieces.trial)) > 0  # for each piece
    return pieces.only(is_chosen)


def _emptied(runs: Runs) -> Runs:
    """Runs with the same axes, and no samples."""
    return runs.keeping(np.zeros_like(runs.time, bool))
