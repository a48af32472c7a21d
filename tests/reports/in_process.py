"""A report notebook's cells, run here without a kernel, which is several times quicker."""

from types import SimpleNamespace
from unittest.mock import patch

import holoviews as hv
import nbformat

from workbench.plot import style
from workbench.reports import Report
from workbench.reports.bundle import root


def run_cells(name, render=False, **parameters):
    """The notebook's variables, with what it found, left out, tabled and drew."""
    seen = SimpleNamespace(findings=[], left_out=[], tables={}, figures={})

    def figure(self, figure, caption, name, table=None):
        assert style.description(figure)
        seen.figures[name] = hv.render(figure) if render else figure

    recorders = {
        "finding": lambda self, sentence: seen.findings.append(sentence),
        "left_out": lambda self, sentence: seen.left_out.append(sentence),
        "table": lambda self, table, caption, name: seen.tables.update({name: table}),
        "figure": figure,
    }
    names = {}
    with patch.multiple(Report, **recorders):
        for cell in nbformat.read(root() / "notebooks" / f"{name}.ipynb", as_version=4).cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
                if "parameters" in cell.metadata.get("tags", []):
                    assert set(parameters) <= set(names)
                    names |= parameters
    seen.names, seen.findings, seen.left_out = (
        names,
        " ".join(seen.findings),
        " ".join(seen.left_out),
    )
    return seen
