"""Making figures show in a notebook, offline, with no set-up by the user."""

import sys
from typing import Any

import holoviews as hv
import panel

_loaded_by: dict[str, Any] = {}


def show_plots_in_notebook() -> None:
    """Put Bokeh's JavaScript in the running cell's output, if the notebook does not hold it.

    Running that cell again clears its output, so it is put there again.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel") or getattr(shell, "draws_static_figures", False):
        return
    request = shell.get_parent()  # type: ignore[union-attr]
    cell, run = request.get("metadata", {}).get("cellId"), request.get("msg_id")
    again = cell is not None and cell == _loaded_by.get("cell") and run != _loaded_by.get("run")
    if again or not _loaded_by:
        _loaded_by.update(cell=cell, run=run)
        hv.extension("bokeh", inline=True, logo=False)
        for kind in (hv.Overlay, hv.Layout):
            hv.Store.set_display_hook("html+js", kind, _offline)


def _offline(figure: hv.Overlay | hv.Layout) -> Any:
    """HoloViews' own display asks the internet for Panel's stylesheets; Panel's inlines them."""
    with panel.config.set(inline=True):
        pane: Any = panel.panel(figure)
        return pane._repr_mimebundle_()
