"""Parameterized notebooks, run by papermill and written as offline HTML.

A report takes two processes. In the command's process, `running.run` calls `planning`, `execution`,
`export` and `publishing`, in that order. The other process is the notebook's kernel, which
loads `extension`. There the notebook uses `report.Report`, which calls `inputs`, `privacy`,
`tables`, `plotter` and `kernel`.

The command's side imports neither pandas nor xarray unless it must, so that the kernel starts soon.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"report": ["Report"], "running": ["run"]}
)
