"""What either method of `fit_langevin` finds, and the tables that both make in the same way.

A *level* is a value of the label `by`, and a *column* one strength of the potential. A term may
have several: `potential.columns(dims)` lists the term of each, and `potential.names(dims)` its
name. A `FeatureTerm` is a term that acts at a kind of feature, such as a well at the target.

`TEST` names the numbers of one test (estimate, se, df, p, ci_low, ci_high), and `INTERVAL` the
estimate with its 95% limits. `Estimates` holds fitted `values` with their covariance and degrees of
freedom. `text` writes a label as a string, and `AXES` names the axes x, y and z.
"""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import LARGEST_LOG, Floats
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import FeatureTerm, Potential
from workbench.stats import holm
from workbench.trajectories.dataset import AXES, text, texts

Row = tuple[tuple[Any, ...], Floats]  # a table's keys, and their row of `TEST`


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """What one method estimated. The user's `LangevinFit` extends it with the settings and checks.

    Attributes:
        model: The fitted equation, to draw or to simulate.
        mass: In seconds, averaged over the levels; 0 without momentum, and NaN if none was found.
        mass_interval: Its 95% limits.
        coefficients: The test of each strength or, by the paper's method, regression coefficient.
        feature_strengths: Each feature term's strength for each level, with its interval.
        _averages: The test of each quantity's average over the levels, for the worded findings.
        comparisons: The tests of level b minus level a, for each pair of levels.
        effects: The tests of `by` and of each term of the formula; empty by the paper's method.
        dynamics: Each level's mass, noise and so on, as `dynamics_table` gives them.
        noise: The random force's covariance over one second, as `noise_table` gives it.
        tracker_noise: (axis,): the standard deviation of a recorded position's error.
        variation: The standard deviations of the random effects, such as those between people.
        _surfaces: Each level's strengths, from which the surface's height gets its intervals.
        log_likelihood: By maximum likelihood, also where the coefficients are by REML.
        n_parameters: How many were estimated, for the BIC.
        steps: How many steps from one sample to the next were fitted.
        converged: Whether the search for the likeliest values ended.
        _cautions: Sentences on why to be careful with the fit, which become its notes.
        influence: Each level's depth and speed at each kind of feature, and its drift along each
            axis; empty by the paper's method.
    """

    model: LangevinModel
    mass: float
    mass_interval: tuple[float, float]
    coefficients: pd.DataFrame
    feature_strengths: pd.DataFrame
    _averages: pd.DataFrame
    comparisons: pd.DataFrame
    effects: pd.DataFrame
    dynamics: pd.DataFrame
    noise: pd.DataFrame
    tracker_noise: Floats
    variation: pd.DataFrame
    _surfaces: list[Estimates]
    log_likelihood: float
    n_parameters: int
    steps: int
    converged: bool
    _cautions: list[str]
    influence: pd.DataFrame = field(default_factory=lambda: table_of([], ["term", "level"]))


def surroundings(data: DataSummary, by: str | None, rate: float) -> dict[str, Any]:
    """The keyword arguments of a `LangevinModel` that describe the study, and are not estimated.

    With them a fitted model can be drawn over the study's arena, and can simulate trials like the
    real ones: among the same features, from the same starts, for as long, and at `rate` samples a
    second. `data` is the summary of the study that is made before a fit. Its table `trials` has
    each trial's stimulus, level and starting position.
    """
    trials = data.trials[data.trials.rows > 0]  # `rows` counts a trial's fitted steps
    dims = len(data.low)
    starts = trials[["stimulus", *AXES[:dims]]]
    return {
        "features": data.features,  # the table of each stimulus's targets, walls and so on
        "rate": rate,
        "by": by,
        "dims": dims,
        "units": data.attrs["units"],  # of length
        "y_down": data.attrs["y_down"],  # whether y grows downwards, as on a screen
        # `span` is a trial's fitted seconds.
        "starts": starts.assign(level=texts(trials.level), duration=trials.span),
        "extent": np.array([data.low, data.high]),  # each axis's least and greatest position
        "visited": data.visited,  # (point, axis): an even sample of the positions
    }


def feature_columns(potential: Potential, dims: int) -> dict[int, FeatureTerm]:
    """The term of each column that belongs to a feature."""
    terms = enumerate(potential.columns(dims))
    return {column: term for column, term in terms if isinstance(term, FeatureTerm)}


def table_of(rows: list[Row], keys: list[str]) -> pd.DataFrame:
    """A table whose columns are the `keys`, of which one is "term", and then those of `TEST`.

    With the keys ["term", "level"], a row might be (("target depth", "old"), its six numbers).
    """
    named = {key: [labels[k] for labels, _ in rows] for k, key in enumerate(keys)}
    numbers = np.reshape([test for _, test in rows], (-1, len(TEST))).T
    named["term"] = pd.array(named["term"], dtype=str)  # text, even if there are no rows
    return pd.DataFrame(named | dict(zip(TEST, numbers, strict=True)))


def strength_table(
    potential: Potential, dims: int, levels: tuple[object, ...], tests: Floats
) -> pd.DataFrame:
    """Each feature term's strength and interval for each level, from (level, column, `TEST`).

    The table's "shape" is the term's class, such as "Well".
    """
    names = potential.names(dims)
    rows = [
        ((names[column], text(level), type(term).__name__), test[column])
        for column, term in feature_columns(potential, dims).items()
        for level, test in zip(levels, tests, strict=True)
    ]
    return table_of(rows, ["term", "level", "shape"]).drop(columns=["se", "df", "p"])


def coefficient_table(
    names: dict[int, str], varying: set[int], levels: tuple[object, ...], tests: Floats
) -> pd.DataFrame:
    """The (level, column, `TEST`) tests of the columns in `names`, indexed by those names.

    A column in `varying` differs between the levels, and has a row "name [level]" for each. Any
    other is the same for all, so the first level's test stands for it.
    """
    rows: list[Row] = []
    for column, name in names.items():
        if column in varying and len(levels) > 1:
            rows += [((f"{name} [{level}]",), tests[k, column]) for k, level in enumerate(levels)]
        else:
            rows.append(((name,), tests[0, column]))
    return table_of(rows, ["term"]).set_index("term")


def level_pairs(levels: tuple[object, ...]) -> tuple[list[tuple[object, object]], Floats]:
    """Each pair (a, b) of levels, and the (pair, level) weights that give b minus a."""
    a, b = np.triu_indices(len(levels), 1)
    return list(combinations(levels, 2)), np.eye(len(levels))[b] - np.eye(len(levels))[a]


def comparison_table(*families: list[Row]) -> pd.DataFrame:
    """Tests of pairs of levels, with Holm's correction within each list of rows (a family)."""
    table = table_of([row for family in families for row in family], ["term", "level_a", "level_b"])
    adjusted = [holm([test[TEST.index("p")] for _, test in family]) for family in families]
    table.insert(list(table).index("ci_low"), "p_adjusted", np.concatenate(adjusted))
    return table


def rescaled(tests: Floats, estimates: Floats) -> Floats:
    """Rows of `TEST` that were tested on one scale, shown on the scale of these `estimates`.

    Two masses, say, are tested by the difference of their logarithms, but the user is shown their
    difference in seconds. One is zero just when the other is, so df and p stay as they are. The
    standard error and the interval are stretched like the estimate: a test of 0.4 (0.2 to 0.6) with
    a new estimate of 0.1 becomes 0.1 (0.05 to 0.15).
    """
    estimate, se, df, p, low, high = tests.T
    stretch = abs(estimates / estimate)
    limits = (estimates + stretch * (limit - estimate) for limit in (low, high))
    return np.column_stack([estimates, stretch * se, df, p, *limits])


def noise_table(
    covariance: Floats, log_size: Estimates, sampling: float, steps: int
) -> pd.DataFrame:
    """The `INTERVAL` of the random force's variance on each axis, and of each pair's covariance.

    The rows are named "x", "y" and "x y". Each entry has two errors: that of the *size*, a fitted
    factor by which the whole matrix is multiplied, and its own sampling error. A variance is
    positive, so its interval is made for its logarithm. A covariance may be zero or negative, and
    has no logarithm, so its interval is symmetric.

    Args:
        covariance: The (axis, axis) estimate.
        log_size: One value, the logarithm of the size. Only its error matters. The corrected method
            fits it directly. In the paper's, the size turns the regression's errors into forces.
        sampling: The variance that one axis's log variance has beyond that of `log_size`.
        steps: The number of fitted steps.
    """
    interval = [TEST.index(name) for name in INTERVAL]
    # `tests` gives a row of `TEST` for each value, after adding `variance` to its squared standard
    # error. Less the estimate, the interval is (0, -margin, margin), whose exponentials are the
    # factors on each variance. A size that is barely known can have a huge margin.
    logarithms = log_size.tests(variance=sampling)[0, interval] - log_size.values[0]
    factors = np.exp(logarithms.clip(max=LARGEST_LOG))
    rows = {AXES[a]: covariance[a, a] * factors for a in range(len(covariance))}
    for a, b in combinations(range(len(covariance)), 2):
        # `combined` is the delta method: it gives the `Estimates` of a function of log(size), from
        # the function's `values` and its derivatives, the `slopes`. The covariance is in proportion
        # to the size, so it is its own derivative by log(size).
        value = np.array([covariance[a, b]])
        between = log_size.combined(slopes=value[None], values=value)
        # The sampling variance of a covariance of normal errors.
        variance = (covariance[a, a] * covariance[b, b] + covariance[a, b] ** 2) / steps
        rows[f"{AXES[a]} {AXES[b]}"] = between.tests(variance=variance)[0, interval]
    return pd.DataFrame(rows, INTERVAL).T.rename_axis("axes")


def dynamics_table(levels: tuple[object, ...], **quantities: Any) -> pd.DataFrame:
    """Each quantity's `INTERVAL` for each level. Diffusion is half the noise, as friction is 1.

    A quantity is given as (level, `INTERVAL`), or as one `INTERVAL` that all levels share.
    ``resting`` is the share of time at rest.
    """
    quantities["diffusion"] = np.asarray(quantities["noise"]) / 2
    rows = []
    for name in ("mass", "noise", "diffusion", "tracker_noise", "force_memory", "resting"):
        if name in quantities:
            intervals = np.broadcast_to(quantities[name], (len(levels), 3))
            for level, interval in zip(levels, intervals, strict=True):
                rows.append((name.replace("_", " "), text(level), *interval))
    return pd.DataFrame(rows, columns=["term", "level", *INTERVAL])
