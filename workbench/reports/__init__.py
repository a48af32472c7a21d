"""Parameterized notebooks, run by papermill and written as offline HTML.

`Report` is what a notebook uses, and `run` is what ``workbench report`` calls.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"report": ["Report"], "running": ["run"]}
)
