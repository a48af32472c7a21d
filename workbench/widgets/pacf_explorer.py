"""Whether a study needs momentum, at the rate and with the estimator that the user chooses.

Momentum shows as a negative partial autocorrelation at lag 2.

On opening, and a moment after each change of a control, the base class *refreshes*: it calls
`_compute`, and gives the result to `_draw`. A ValueError from `_compute` is shown in `status`, and
the last good result stays. `call` writes the Python code that repeats the result, and in that code
`INPUT` stands for the study.
"""

from functools import lru_cache, partial
from html import escape

import ipywidgets as ipw
import numpy as np
import xarray as xr

from workbench import plot
from workbench.langevin.pacf import describe_momentum, pacf
from workbench.trajectories.checking import usual_rate
from workbench.trajectories.resampling import resample
from workbench.widgets.base import Widget, WidgetOutcome, html, row
from workbench.widgets.live_plot import LivePlot
from workbench.widgets.recipe import INPUT, call

_EVERY = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 40)  # lower rates keep every so many samples


class PacfExplorer(Widget):
    """Change the rate, the lags and the estimator; ``result`` is that of `wb.pacf`.

    Args:
        ds: The study.

    Example:
        >>> explorer = wb.widgets.PacfExplorer(study)
        >>> explorer.lags.value = 5
    """

    report = "pacf"  # the command `workbench report pacf` can repeat the result

    def __init__(self, ds: xr.Dataset) -> None:
        super().__init__(ds)
        self.ds = ds
        self.rate = ipw.Dropdown(description="Sampling rate", options=_rates(ds))
        self.lags = ipw.IntSlider(10, min=2, max=40, description="Lags")
        self.method = ipw.Dropdown(
            description="Estimator", options={"Burg": "burg", "Yule-Walker": "yule-walker"}
        )
        self.verdict = html()
        self.plot = LivePlot(self._events)
        self._resampled = lru_cache(maxsize=1)(partial(resample, ds))
        self._events.watch(self.rate, self.lags, self.method)  # a change starts a refresh
        self._events.settle()  # makes the first refresh now

    def _compute(self) -> WidgetOutcome:
        """The PACF for the controls, with the code and the report's parameters that repeat it."""
        ds = self.ds
        source = INPUT
        parameters = {"lags": self.lags.value, "estimator": self.method.value}
        if rate := self.rate.value:
            ds = self._resampled(rate)
            source = call("wb.resample", INPUT, rate=rate)
            parameters["resample"] = rate
        options = {"lags": self.lags.value, "method": self.method.value}
        result = pacf(ds, **options)
        if result.pacf.sel(lag=2).isnull().all():  # the trials are too short at this rate
            raise ValueError(describe_momentum(result))
        return WidgetOutcome(result, f"result = {call('wb.pacf', source, **options)}", parameters)

    def _draw(self, result: xr.Dataset) -> None:
        """Show the PACF and what it says of momentum, as the last step of a refresh."""
        self.plot.show(plot.pacf(result, panel_size=(620, 260)))
        self.verdict.value = (
            f"<p><strong>{escape(describe_momentum(result))}</strong></p>"
            "<p>Momentum puts the boxes at lag 2 below the lower dashed line.</p>"
        )

    def _rows(self) -> list[ipw.Widget]:
        """The page from top to bottom, made anew each time the widget is displayed."""
        controls = row(self.rate, self.method, self.lags)
        return [controls, self.status, self.verdict, row(self.plot.view())]


def _rates(ds: xr.Dataset) -> dict[str, float]:
    """The recorded rate, and even rates at and below it; 0 stands for no resampling."""
    recorded = usual_rate(ds)
    if np.isnan(recorded):
        return {"as recorded": 0}
    rates = np.divide(float(f"{recorded:.4g}"), _EVERY).tolist()
    return {f"as recorded ({recorded:.4g} Hz)": 0} | {f"{rate:.4g} Hz": rate for rate in rates}
