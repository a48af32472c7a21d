"""Run notebooks, and keep only the printed outputs that nbval checks.

python tests/refresh_notebooks.py [NOTEBOOK...]
"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def refresh(path):
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": path.parent}}
    NotebookClient(
        notebook, resources=resources, record_timing=False, coalesce_streams=True
    ).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            checked = "nbval-check-output" in cell.metadata.get("tags", [])
            cell.outputs = [out for out in cell.outputs if checked and out.get("name") == "stdout"]
            # nbval compares nothing in a cell that looks as if it had never run.
            cell.execution_count = cell.execution_count if checked else None
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python"},
    }
    nbformat.write(notebook, path)


if __name__ == "__main__":
    everything = sorted((Path(__file__).parents[1] / "notebooks").rglob("[!.]*.ipynb"))
    for notebook_path in [Path(name) for name in sys.argv[1:]] or everything:
        if ".ipynb_checkpoints" not in notebook_path.parts:
            refresh(notebook_path)
            print(f"Refreshed {notebook_path}")
