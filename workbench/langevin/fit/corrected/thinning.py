"""How far to thin the samples, so that a filter in the device no longer shows.

A filter makes neighbouring samples more alike than any mover does, which leaves the pilot model's
errors correlated. Its effect ends once the steps are longer than it is. So the pilot model is
fitted to one sample in 1, 2, 3 and so on, until its errors are *white*: without autocorrelation.

The `PilotModel` is a mover on a spring, which needs no potential. Its `mass` and its random force's
`memory` are in seconds. Its `autocorrelation` is its errors' largest, less 2.5 standard errors.
`Runs` holds *stretches* (series of samples without a break) end to end, and `thinned` keeps those
of their samples that are at least so many seconds apart.
"""

import numpy as np

from workbench.langevin.fit.corrected.pilot import PilotModel, fit_pilot, with_tracker_for_each_axis
from workbench.langevin.fit.recording.samples import LEAD, thinned
from workbench.trajectories.runs import Runs

THINNINGS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 200)
WHITE = 0.025  # errors are white if no autocorrelation is clearly beyond this
# Real movers that differ among themselves leave up to this, and the benchmark's filters over 0.2.
# Below it, thinning is worth its loss of samples only if it helps: see `_is_harmless`.
NEARLY_WHITE = 0.1
MASS_CHANGE = 1.15  # the factor by which halving the rate must change the mass, to count as help
# What is left of a filter hides in the errors before it stops moving the mass. So filtered data are
# thinned by this much more, as long as a step stays under this share of the mass. Both numbers come
# from the filters in the benchmark of devices.
MARGIN = 1.6
MARGIN_STEP = 0.6
FEWEST_ROWS = 150  # for an autocorrelation of 0.2 to show
FEWEST_STEPS = 6  # in a typical stretch: as many as the lags that are tested
# Few samples hide a pattern. So in choosing among the tries, each one's autocorrelation is raised
# by so many of its standard errors, for what it could have missed.
HIDDEN_ERRORS = 4
CLOCK_SAMPLES = 20_000  # ample for the median step


def choose_step(runs: Runs, thin: bool) -> tuple[float, PilotModel]:
    """The least seconds between the samples that are kept, and the pilot model of those.

    The seconds are 0 if all samples are kept, as they always are without `thin`.
    """
    usual = float(np.nanmedian(runs.steps()[:CLOCK_SAMPLES]))
    tried: dict[int, PilotModel] = {}
    for every in THINNINGS if thin else (1,):
        kept = thinned(runs, least_step(every, usual))
        if tried and not has_enough(kept):
            break
        tried[every] = _pilot_of(kept)
        if tried[every].autocorrelation <= WHITE:
            break
    every = min(tried, key=lambda every: _pattern_at_worst(tried[every]))
    if every == 1 or _is_harmless(list(tried.values())):
        return 0.0, tried[1]

    # Add the `MARGIN`, or as much of it as leaves short enough steps and enough samples.
    found = tried[every]
    for further in range(round(MARGIN * every), every, -1):
        kept = thinned(runs, least_step(further, usual))
        if further * usual < MARGIN_STEP * (found.mass + found.memory) and has_enough(kept):
            return least_step(further, usual), _pilot_of(kept)
    return least_step(every, usual), found


def _pattern_at_worst(pilot: PilotModel) -> float:
    """How large the autocorrelation of a pilot model's errors could really be."""
    return max(pilot.autocorrelation, WHITE) + HIDDEN_ERRORS * pilot.autocorrelation_error


def has_enough(runs: Runs) -> bool:
    """Whether the stretches are many and long enough to judge a model by."""
    rows = np.maximum(runs.lengths - LEAD, 0)  # a stretch's first `LEAD` samples are not predicted
    # Σ rows² / Σ rows is the length of the stretch that a typical step lies in.
    return bool(rows.sum() >= FEWEST_ROWS and rows @ rows / rows.sum() >= FEWEST_STEPS)


def _is_harmless(pilots: list[PilotModel]) -> bool:
    """Whether the pattern is faint, and thinning does not cure it or hardly changes the mass.

    `pilots` are the models that were tried, from the full rate down.
    """
    shorter, longer = sorted(pilot.mass + pilot.memory for pilot in pilots[:2])
    thinning_helps = pilots[-1].autocorrelation <= WHITE and longer >= MASS_CHANGE * shorter
    return pilots[0].autocorrelation <= NEARLY_WHITE and not thinning_helps


def least_step(every: int, usual: float) -> float:
    """The spacing that keeps one sample in so many, though the clock may jitter."""
    return (every - 0.5) * usual if every > 1 else 0.0


def _pilot_of(runs: Runs) -> PilotModel:
    """The pilot model, with tracker noise for each axis if it takes that to make errors white."""
    found = fit_pilot(runs)
    if found.autocorrelation <= WHITE or runs.position.shape[1] == 1:
        return found
    apart = with_tracker_for_each_axis(runs, found)
    return apart if apart.autocorrelation <= WHITE else found
