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
ByRun: TypeAlias = dict[RunKey, Array]
"""An array for each run, such as its times or its path."""
Found: TypeAlias = tuple[list[int], Columns]
"""What a method finds: the number of strokes in each run, and all the strokes' columns."""
Law: TypeAlias = tuple[Array, ...]
"""SciPy's positional arguments for some bells: the distribution's shapes, `loc` and `scale`."""
