"""What either method finds, and the tables that both make in the same way.

A *level* is a value of the label `by`, and a *column* one strength of the potential. `TEST` names
the numbers of one test (estimate, se, df, p, ci_low, ci_high), and `INTERVAL` the estimate with its
95% limits.
"""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.fit.mixed.inference import INTERVAL, TEST, Estimates
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import FeatureTerm, Potential
from workbench.stats import holm
from workbench.trajectories.dataset import AXES, text, texts

Row = tuple[tuple[Any, ...], Floats]  # a table's keys, and their row of `TEST`


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """The estimates and their tables; see `LangevinFit`."""

    model: LangevinModel
    mass: float
    mass_interval: tuple[float, float]
    coefficients: pd.DataFrame
    feature_strengths: pd.DataFrame
    _averages: pd.DataFrame  # the tests behind the findings, averaged over the design
    comparisons: pd.DataFrame
    effects: pd.DataFrame
    dynamics: pd.DataFrame
    noise: pd.DataFrame
    tracker_noise: Floats
    variation: pd.DataFrame
    _surfaces: list[Estimates]  # each level's strengths
    log_likelihood: float
    n_parameters: int
    steps: int
    converged: bool
    _cautions: list[str]
    influence: pd.DataFrame = field(default_factory=lambda: table_of([], ["term", "level"]))


def surroundings(data: DataSummary, by: str | None, rate: float) -> dict[str, Any]:
    """The arguments of a `LangevinModel` that come straight from the data."""
    trials = data.trials[data.trials.rows > 0]
    dims = len(data.low)
    starts = trials[["stimulus", *AXES[:dims]]]
    return {
        "features": data.features,
        "rate": rate,
        "by": by,
        "dims": dims,
        "units": data.attrs["units"],
        "y_down": data.attrs["y_down"],
        "starts": starts.assign(level=texts(trials.level), duration=trials.span),
        "extent": np.array([data.low, data.high]),
        "visited": data.visited,
    }


def feature_columns(potential: Potential, dims: int) -> dict[int, FeatureTerm]:
    """The term of each column that belongs to a feature."""
    terms = enumerate(potential.columns(dims))
    return {column: term for column, term in terms if isinstance(term, FeatureTerm)}


def table_of(rows: list[Row], keys: list[str]) -> pd.DataFrame:
    """A table of keys, each with a row of `TEST`."""
    named = {key: [labels[k] for labels, _ in rows] for k, key in enumerate(keys)}
    numbers = np.reshape([test for _, test in rows], (-1, len(TEST))).T
    named["term"] = pd.array(named["term"], dtype=str)
    return pd.DataFrame(named | dict(zip(TEST, numbers, strict=True)))


def strength_table(
    potential: Potential, dims: int, levels: tuple[object, ...], tests: Floats
) -> pd.DataFrame:
    """Each feature term's strength for each level, from (level, column, `TEST`)."""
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
    """The named columns of (level, column, `TEST`), with a row for each level where they vary."""
    rows: list[Row] = []
    for column, name in names.items():
        if column in varying and len(levels) > 1:
            rows += [((f"{name} [{level}]",), tests[k, column]) for k, level in enumerate(levels)]
        else:
            rows.append(((name,), tests[0, column]))
    return table_of(rows, ["term"]).set_index("term")


def level_pairs(levels: tuple[object, ...]) -> tuple[list[tuple[object, object]], Floats]:
    """Each pair of levels, and the contrast of b minus a."""
    a, b = np.triu_indices(len(levels), 1)
    return list(combinations(levels, 2)), np.eye(len(levels))[b] - np.eye(len(levels))[a]


def comparison_table(*families: list[Row]) -> pd.DataFrame:
    """Tests of pairs of levels, with Holm's correction within each family."""
    table = table_of([row for family in families for row in family], ["term", "level_a", "level_b"])
    adjusted = [holm([test[TEST.index("p")] for _, test in family]) for family in families]
    table.insert(list(table).index("ci_low"), "p_adjusted", np.concatenate(adjusted))
    return table


def rescaled(tests: Floats, estimates: Floats) -> Floats:
    """Rows of `TEST` for other estimates that are zero just when these are.

    The standard error and the interval scale with the estimate; df and p stay as they are.
    """
    scale = estimates / tests[:, 0]
    same = np.ones_like(scale)
    return tests * np.column_stack([scale, scale, same, same, scale, scale])


def noise_table(
    covariance: Floats, log_size: Estimates, sampling: float, steps: int
) -> pd.DataFrame:
    """The random force's variance along each axis, and its covariance for each pair.

    `log_size` is the estimated logarithm of the covariance's overall size. `sampling` is the
    further variance of one axis's logarithm, and `steps` the number of fitted steps.
    """
    interval = [TEST.index(name) for name in INTERVAL]
    logarithms = log_size.tests(variance=sampling)[0, interval] - log_size.values[0]
    factors = np.exp(logarithms.clip(max=300))
    rows = {AXES[a]: covariance[a, a] * factors for a in range(len(covariance))}
    for a, b in combinations(range(len(covariance)), 2):
        # The covariance is in proportion to the size, so it is its own derivative by log(size).
        value = np.array([covariance[a, b]])
        between = log_size.combined(slopes=value[None], values=value)
        # The sampling variance of a covariance of normal errors.
        variance = (covariance[a, a] * covariance[b, b] + covariance[a, b] ** 2) / steps
        rows[f"{AXES[a]} {AXES[b]}"] = between.tests(variance=variance)[0, interval]
    return pd.DataFrame(rows, INTERVAL).T.rename_axis("axes")


def dynamics_table(levels: tuple[object, ...], **quantities: Any) -> pd.DataFrame:
    """Each quantity's `INTERVAL` for each level. Diffusion is half the noise, as friction is 1."""
    quantities["diffusion"] = np.asarray(quantities["noise"]) / 2
    rows = []
    for name in ("mass", "noise", "diffusion", "tracker_noise", "force_memory", "resting"):
        if name in quantities:
            intervals = np.broadcast_to(quantities[name], (len(levels), 3))
            for level, interval in zip(levels, intervals, strict=True):
                rows.append((name.replace("_", " "), text(level), *interval))
    return pd.DataFrame(rows, columns=["term", "level", *INTERVAL])
