"""A fit's feature strengths on one scale, to set levels, methods and models side by side."""

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.langevin.regression import t_table
from workbench.langevin.result import LangevinFit
from workbench.langevin.shapes import FeatureTerm
from workbench.trajectories.dataset import text


def feature_strengths(fit: LangevinFit) -> pd.DataFrame:
    """A row for each feature term and level, with friction 1 by either method, and 95% intervals.

    ``shape`` is the term's class. Where the fit finds no friction, the scale is a unit mass.
    """
    design, regression = fit.design, fit.regression
    own = [
        (column, type(term).__name__)
        for term, columns in design.slices
        if isinstance(term, FeatureTerm)
        for column in range(columns.start, columns.stop)
    ]
    columns = np.array([column for column, _ in own], dtype=int)

    def strengths(values: Floats) -> Floats:
        return fit.physics.strengths(values)[:, columns].T.ravel()

    keys = [(design.names[c], text(level), shape) for c, shape in own for level in design.levels]
    table = regression.infer(strengths(regression.values), regression.jacobian(strengths))
    picks = np.eye(len(regression.beta))[fit.physics.index[:, columns].T.ravel()]
    df = np.minimum(table.df, regression.infer(picks @ regression.beta, picks).df)
    table = t_table(table.estimate, table.se, df)  # as in the fit's own table
    names = pd.DataFrame(keys, columns=["term", "level", "shape"])
    return pd.concat([names, table[["estimate", "ci_low", "ci_high"]]], axis=1)
