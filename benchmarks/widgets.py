"""The time from a control to the repainted plot in JupyterLab, beside a bare slider.

Also whether the first tutorial's plots come back at each reload, while every core is kept busy.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from tests.widgets.lab import TUTORIAL, Lab, Notebook, running_lab

REPEATS = 12
RELOADS = 10
SEARCH = """study = wb.read(
    "data/search_samples.csv.gz", "data/search_trials.csv", "data/search_features.csv"
)"""
LARGE = (
    "from benchmarks.preparation import simulated_study\nstudy = simulated_study(10_000_000, 5_000)"
)
FIT = """wells = wb.Well("target", 0.5) + wb.Well("distractor", 0.5)
fit = wb.fit_langevin(study, wells + wb.Polynomial(4), by="group")"""
BARE = """
import holoviews as hv, ipywidgets as ipw, numpy as np, panel
hv.extension("bokeh", inline=True, logo=False)
panel.config.inline = True
stream = hv.streams.Stream.define("Waves", waves=1)()
slider, output = ipw.IntSlider(1, min=1, max=50, description="Waves"), ipw.Output()
slider.observe(lambda change: stream.event(waves=change.new), "value")
live = hv.DynamicMap(lambda waves: hv.Curve(np.sin(waves * np.arange(500) / 80)), streams=[stream])
live.opts(backend_opts={"plot.output_backend": "canvas"})
output.append_display_data(panel.pane.HoloViews(live))
w = ipw.VBox([slider, output.add_class("wb-plot")]).add_class("wb-widget")
"""


@dataclass(frozen=True)
class Case:
    """Code that shows a widget, and things to do to it that each repaint its first plot."""

    name: str
    code: str
    actions: dict[str, Callable[[Notebook, int], object]]


def press(label: str, key: str = "Enter") -> Callable[[Notebook, int], object]:
    return lambda lab, _: lab.control(label).press(key)


CASES = [
    Case(
        "bare slider",
        BARE,
        {"move": lambda lab, _: lab.widget.get_by_role("slider").press("ArrowRight")},
    ),
    Case(
        "TrialBrowser",
        f"{SEARCH}\nw = wb.widgets.TrialBrowser(study)",
        {"next trial": press("Next"), "scrub": press("Time (s)", "PageUp")},
    ),
    Case(
        "TrialBrowser, 10 million samples",
        f"{LARGE}\nw = wb.widgets.TrialBrowser(study)",
        {"next trial": press("Next")},
    ),
    Case(
        "PacfExplorer",
        f"{SEARCH}\nw = wb.widgets.PacfExplorer(study)",
        {"more lags": press("Lags", "ArrowRight")},
    ),
    Case(
        "StrokeFitter",
        'w = wb.widgets.StrokeFitter(wb.read("data/signatures.csv.gz"))',
        {
            "move a target point": press("x", "ArrowUp"),
            "retime a stroke": press("Shift (%)", "ArrowRight"),
            "add a stroke": press("Add a stroke"),
            "fit the next trial": press("Next"),
        },
    ),
    Case(
        "PotentialFitter",
        f"{SEARCH}\nw = wb.widgets.PotentialFitter(study)",
        {"refit with another radius": press("Radius", "ArrowUp")},
    ),
    Case(
        "Simulator",
        f"{SEARCH}\n{FIT}\nw = wb.widgets.Simulator(fit)",
        {"move a feature": press("x", "ArrowUp")},
    ),
]


def reloads(lab: Lab) -> None:
    """A plot that does not come back ends this with an error."""
    command = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(command) for _ in range(os.cpu_count() or 1)]
    try:
        with lab.notebook(TUTORIAL) as notebook:
            notebook.run_all()
            notebook.use("PotentialFitter")
            notebook.save()
            plots = notebook.every_plot()
            whole = 0
            for _ in range(RELOADS):
                notebook.reload()
                whole += notebook.every_plot() == plots
    finally:
        for spinner in spinners:
            spinner.kill()
    print(f"All {plots} plots came back in {whole} reloads of {RELOADS}, with every core busy")


def main() -> None:
    with running_lab() as lab:
        for case in CASES:
            with lab.notebook() as notebook:
                notebook.show(f"import workbench as wb\n{case.code}")
                for name, action in case.actions.items():
                    times = []
                    for repeat in range(REPEATS):
                        with notebook.timing() as elapsed:
                            action(notebook, repeat)
                        times += elapsed
                    median = statistics.median(times[1:])
                    print(f"{case.name + ': ' + name:48}{median:6.0f} ms, median")
        reloads(lab)


if __name__ == "__main__":
    main()
