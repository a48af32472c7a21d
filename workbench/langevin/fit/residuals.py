"""What a fit leaves unexplained, on its own data or on others. The checks of a fit read this.

`Samples` are *stretches*, unbroken series of one trial's samples, together with their features.
They are worked through in *blocks* of limited size. A block's `Rows` add what the Kalman filter
needs: the path that each step is expected to take, and each term's force along it. That path comes
from the *pilot* model, a simple fit without a potential, which the `Likelihood` keeps.

The result is `Residuals`. For each predicted step it has the standardised error, the deviance (-2
times the log-likelihood), the number of earlier ones in its stretch, its trial and its start.

`Parameters` has the equation's numbers with a row for each *mover*, such as a level of `by`, and
`take` selects rows. Of a block's `runs`, `lengths` counts each stretch's samples, `ages()` gives
each sample's index in its stretch, and `sample_trials()` its trial. `LEAD` is 2: the samples that
must come before one that is predicted.
"""

from collections.abc import Iterable
from dataclasses import fields
from functools import partial

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.likelihood import Likelihood
from workbench.langevin.fit.corrected.rows import Rows, make_rows
from workbench.langevin.fit.corrected.study import cells_of
from workbench.langevin.fit.paper.equation import paper_errors
from workbench.langevin.fit.recording.samples import LEAD, Samples
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.fit.verdict import Residuals
from workbench.langevin.parameters import Parameters


def filter_residuals(
    blocks: Iterable[Rows], likelihood: Likelihood, movers: Parameters, trial_mover: Ints
) -> Residuals:
    """The Kalman filter's standardised innovations, which are the corrected method's errors.

    `movers` holds several sets of parameters, and `trial_mover` the set that each trial has.
    """

    def errors(rows: Rows) -> tuple[Samples, Floats, Floats]:
        """One block's samples, with their (axis, sample) standardised errors and deviances."""
        # The sets that this block uses, and for each sample the index of its own among those.
        movers_in_block, mover = cells_of(rows, trial_mover)
        return rows.samples, *likelihood.errors(rows, movers.take(movers_in_block), mover)

    return _joined(map(errors, blocks))


def typical_residuals(fit: LangevinFit, samples: Samples, trial_level: Ints) -> Residuals:
    """The errors at each level's parameters, without any participant's random effects.

    `trial_level` is each trial's level. A fit that has a Kalman filter gives its innovations; any
    other gives the errors of the paper's regression (Eq. 9).
    """
    model = fit.model
    if not np.any(samples.runs.lengths > LEAD):
        raise Refusal("No trial has three samples in a row.")
    # "baoab" is the simulator's scheme for the continuous equation, which the filter describes.
    if fit._likelihood is None or model.scheme != "baoab":
        blocks = samples.blocks()
        return _joined((block, *paper_errors(model, block, trial_level)) for block in blocks)
    if model.friction != 1:
        raise Refusal("This stored fit has no friction, and so no errors.", "Fit it again.")
    extent = np.ptp(model.bounds, axis=0).max()  # the longest side of the fitted data's box
    rows = partial(make_rows, model.terms, fit._likelihood.pilot, extent)
    all_rows = map(rows, samples.blocks())
    return filter_residuals(all_rows, fit._likelihood, model.parameters, trial_level)


def _joined(blocks: Iterable[tuple[Samples, Floats, Floats]]) -> Residuals:
    """One `Residuals` from blocks of samples, their (axis, sample) errors and their deviances.

    The likelihood is conditional on the first `LEAD` samples of each stretch, so those have no
    error and are dropped.
    """
    parts = []
    for block, errors, deviance in blocks:
        index_in_stretch = block.runs.ages()
        predicted = np.flatnonzero(index_in_stretch >= LEAD)
        part = Residuals(
            errors=errors.T[predicted],
            deviance=deviance[predicted],
            age=index_in_stretch[predicted] - LEAD,
            trial=block.runs.sample_trials()[predicted],
            position=block.runs.position[predicted - 1],
        )
        parts.append(part)
    names = [field.name for field in fields(Residuals)]
    return Residuals(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
