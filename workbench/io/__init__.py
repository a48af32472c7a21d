"""Reading and writing files.

`reading` is the way in. It finds a study's files (`paths`), has each read into a `Recording` by
the module for its format (`formats`, most of which use `table`), and joins the recordings into one
dataset (`study`). `writing` is the way out.
"""

from workbench.io.examples import fetch_example
from workbench.io.formats import netcdf
from workbench.io.formats.ana import read_ana, write_ana
from workbench.io.formats.movement import from_movement
from workbench.io.limits import naming
from workbench.io.paths import list_files
from workbench.io.reading import read, scan
from workbench.io.table.side_tables import read_features
from workbench.io.writing import write

__all__ = [
    "fetch_example",
    "from_movement",
    "list_files",
    "naming",
    "netcdf",
    "read",
    "read_ana",
    "read_features",
    "scan",
    "write",
    "write_ana",
]
