"""How the mass changes at a lower sampling rate. In true Langevin motion it does not.

A filter, tracker errors that drift, and a mover that is not quite the model all act most on the
shortest steps. So the change shows how far the mass may be off (Hausman's comparison).

A *cell* is one individual's trials in one group. Its *values* are its parameters as the optimiser
sees them, in which the mass and the noise are logarithms, and `columns` says which value is which.
`quadratics` gives each cell's deviance near its values, as the sums of products of a regression.
Those are (cell, value + 1, value + 1), with the response last.

The `optimum` is the converged fit. Its `values` are (cell, value), and it is `inertial` if it has a
mass. Its `study` has the samples that are `in_memory`, and their mean time step in `pilot_model`.
`study.rows` cuts samples into blocks with the potential's force in each step, which a `BlockFilter`
runs the Kalman filter over. `cells_of` gives a block's cells, and each row's index among them.
"""

import numpy as np

from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.corrected.likelihood import BlockFilter
from workbench.langevin.fit.corrected.scoring import quadratics
from workbench.langevin.fit.corrected.study import LEAST_PIECES, cells_of
from workbench.langevin.fit.corrected.thinning import has_enough, least_step
from workbench.langevin.fit.recording.samples import share_of, thinned
from workbench.langevin.fit.verdict import RateChange

SPARSEST = 4  # the lower rate keeps at least one sample in so many
SHOWN = 0.75  # the share of their bias that drifting errors lose at that rate, in the benchmark
SAMPLES = 12_000  # at the lower rate, which give the mass to about 2%


def change_with_rate(optimum: Estimation) -> RateChange | None:
    """The mass, or without one the noise, after a step of Fisher scoring on sparser samples.

    Every cell moves alike: in its mass, its noise, its tracker noise and its strengths' scale.
    The longer steps are no longer than the mass, so that it still shows. The result is None if that
    leaves no lower rate, or too few samples.
    """
    study = optimum.study
    columns = optimum.columns
    step = study.pilot_model.step
    moving = [columns.noise]  # the values that may move. The first is the one that is compared
    if optimum.inertial:
        moving = [columns.mass, columns.noise, columns.tracker]
    estimate = float(np.exp(optimum.values[:, moving[0]].mean()))
    # One sample in `every` is kept. `least_step` is the spacing in seconds that does so.
    every = min(int(estimate / step), SPARSEST) if optimum.inertial else 2
    runs = thinned(study.in_memory.runs, least_step(every, step))
    if every < 2 or not has_enough(runs):
        return None

    # (cell, value, direction): the ways in which the values may move. One for each of `moving`,
    # one that scales all of a cell's strengths, and last the quadratic's response.
    # Column 0 only holds the place of the strengths' direction, which is filled in below.
    directions = np.eye(len(columns.names) + 1)[:, [*moving, 0, -1]]
    directions = np.tile(directions, (len(optimum.values), 1, 1))
    directions[:, :, -2] = 0.0
    directions[:, : columns.strengths, -2] = optimum.values[:, : columns.strengths]
    parameters = optimum.parameters(optimum.values)
    sums = np.zeros((len(moving) + 2, len(moving) + 2))
    # An even share of the samples will do, in short pieces so that it comes from all over.
    for rows in study.rows(share_of(runs, SAMPLES, longest=SAMPLES // LEAST_PIECES)):
        cells, cell = cells_of(rows, study.design.trial_cell)
        block = BlockFilter(optimum.likelihood, rows, parameters.take(cells), cell)
        sums += np.sum(directions[cells].mT @ quadratics(block).sums @ directions[cells], axis=0)

    # The step of scoring is the inverse of the information, sums[:-1, :-1], times the score,
    # sums[:-1, -1]. Only the first direction's is wanted, and so the inverse's first row. The
    # information is scaled to a unit diagonal before it is inverted, since its units are mixed.
    scale = np.sqrt(sums.diagonal()[:-1]).clip(1e-150)
    covariance = np.linalg.pinv(sums[:-1, :-1] / np.outer(scale, scale))[0] / scale / scale[0]
    if not optimum.inertial:  # from the noise's size to its mean over the axes
        estimate *= optimum.mean_axis
    return RateChange(
        optimum.inertial,
        step=step,
        estimate=estimate,
        longer_step=float(np.nanmean(runs.steps())),
        lower_rate_estimate=estimate * np.exp(covariance @ sums[:-1, -1]),
        log_se=np.sqrt(covariance[0]),
    )


def squared_bias(change: RateChange | None, is_thinned: bool) -> float:
    """The squared bias of the logarithm that the change shows, beyond what chance explains.

    A recording that had to be thinned is known to be flawed, so there chance may hide a bias too.
    """
    if change is None:
        return 0.0
    shift = np.log(change.lower_rate_estimate / change.estimate)
    chance = change.log_se**2 if is_thinned else -(change.log_se**2)
    return max(shift**2 + chance, 0.0) / SHOWN**2
