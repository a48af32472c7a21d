"""Whether a study needs momentum, at the rate and with the estimator that the user chooses."""

from html import escape

import ipywidgets as ipw
import numpy as np
import xarray as xr

from workbench import plot
from workbench.langevin.pacf import describe_momentum, pacf
from workbench.trajectories.checking import check
from workbench.trajectories.resampling import resample
from workbench.widgets.base import Outcome, Widget, html, row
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

    report = "pacf"

    def __init__(self, ds: xr.Dataset) -> None:
        super().__init__(ds)
        self.ds = ds
        self.rate = ipw.Dropdown(description="Sampling rate", options=_rates(ds))
        self.lags = ipw.IntSlider(10, min=2, max=40, description="Lags")
        self.method = ipw.Dropdown(
            description="Estimator", options={"Burg": "burg", "Yule-Walker": "yule-walker"}
        )
        self.verdict, self.plot = html(), LivePlot(self)
        self._resampled: tuple[float, xr.Dataset] = (0, ds)
        self.watch(self.rate, self.lags, self.method)
        self.refresh()

    def compute(self) -> Outcome:
        rate, settings = self.rate.value, {"lags": self.lags.value, "method": self.method.value}
        if rate != self._resampled[0]:
            self._resampled = rate, resample(self.ds, rate) if rate else self.ds
        result = pacf(self._resampled[1], **settings)
        if result.pacf.sel(lag=2).isnull().all():
            raise ValueError(describe_momentum(result))
        source = call("wb.resample", INPUT, rate=rate) if rate else INPUT
        code = f"result = {call('wb.pacf', source, **settings)}"
        parameters = {"lags": self.lags.value, "estimator": self.method.value}
        return Outcome(result, code, ({"resample": rate} if rate else {}) | parameters)

    def draw(self, result: xr.Dataset) -> None:
        self.plot.show(plot.pacf(result, panel_size=(620, 260)))
        self.verdict.value = (
            f"<p><strong>{escape(describe_momentum(result))}</strong></p>"
            "<p>Momentum puts the boxes at lag 2 below the lower dashed line.</p>"
        )

    def rows(self) -> list[ipw.Widget]:
        controls = row(self.rate, self.method, self.lags)
        return [controls, self.status, self.verdict, row(self.plot.view())]


def _rates(ds: xr.Dataset) -> dict[str, float]:
    """The recorded rate, and even rates at and below it; 0 stands for no resampling."""
    recorded = check(ds).rate.median()
    if np.isnan(recorded):
        return {"as recorded": 0}
    rates = [float(f"{recorded:.4g}") / every for every in _EVERY]
    return {f"as recorded ({recorded:.4g} Hz)": 0} | {f"{rate:.4g} Hz": rate for rate in rates}
