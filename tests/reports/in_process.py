"""A report notebook's cells, run here without a kernel, which is several times quicker."""

from types import SimpleNamespace
from unittest.mock import patch

import nbformat

import workbench as wb
from workbench.reports import Report, report
from workbench.reports.bundle import root


def run_cells(name, render=False, edit=lambda source: source, **parameters):
    """The notebook's variables, with what it answered, found, left out, tabled and drew."""
    said, names, tables, figures = {}, {}, {}, {}

    def figure(self, figure, caption, name, table=None):
        assert wb.plot.description(figure)
        figures[name] = wb.plot.html(figure) if render else figure

    def table(self, table, caption, name):
        tables[name] = table
        return report.tables.html(table, caption)

    def say(role, text, **facts):
        assert role != "answer" or len(text.split()) <= 80
        said[role] = f"{said.get(role, '')} {text}".strip()

    with (
        patch.multiple(Report, figure=figure, _table=table),
        patch.multiple(report, say=say, show=lambda *args, **facts: None),
    ):
        for cell in nbformat.read(root() / "notebooks" / f"{name}.ipynb", as_version=4).cells:
            if cell.cell_type == "code":
                exec(edit(cell.source), names)
                if "parameters" in cell.metadata.get("tags", []):
                    assert set(parameters) <= set(names)
                    names |= parameters
    assert 0 < len(said["answer"].split()) <= 200
    assert "nan" not in " ".join(said.values()).replace("%", " ").split()
    return SimpleNamespace(
        names=names,
        tables=tables,
        figures=figures,
        answer=said["answer"],
        findings=said.get("finding", ""),
        left_out=said.get("left-out", ""),
        methods=said["methods"],
    )
