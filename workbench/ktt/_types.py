"""Names for the arrays that this package passes around."""

from typing import Any, TypeAlias

import pandas as pd
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = dict[str, Array]
Rows: TypeAlias = pd.DataFrame | Columns
"""Rows of a stroke table."""
RunKey: TypeAlias = tuple[str, int]
"""A trial's name and a run's number."""
