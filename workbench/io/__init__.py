"""Reading and writing files: one module for each format."""

from workbench.io.ana import read_ana, write_ana
from workbench.io.examples import fetch_example
from workbench.io.limits import naming
from workbench.io.movement import from_movement
from workbench.io.paths import OUTPUT_MARK, list_files
from workbench.io.reading import read, scan
from workbench.io.side_tables import read_features
from workbench.io.tables import read_table
from workbench.io.writing import write

__all__ = [
    "OUTPUT_MARK",
    "fetch_example",
    "from_movement",
    "list_files",
    "naming",
    "read",
    "read_ana",
    "read_features",
    "read_table",
    "scan",
    "write",
    "write_ana",
]
