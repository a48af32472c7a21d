"""Every public function on small, usual and ten-times-usual simulated studies.

The baseline for each is its own usual size: ten times the input may cost at most twelve times the
time and the memory. Name some functions to time only those.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

import workbench as wb
from benchmarks.timing import peak_megabytes, wall_seconds
from data import make_search

DATA = Path(__file__).parents[1] / "data"
SIZES = {"small": 1, "usual": 10, "large": 100}
LIMIT = 12
POTENTIAL = wb.Well("target", 0.5) + wb.Well("distractor", 0.5) + wb.Polynomial(4)


class Inputs:
    """A search study of 24 trials (6,000 samples) and 2 signatures, each `size` times over."""

    def __init__(self, size: int, folder: Path) -> None:
        self.size, self.folder = size, folder

    @cached_property
    def study(self) -> xr.Dataset:
        rng = np.random.default_rng(self.size)
        model, n = make_search.published_model(make_search.sheets(rng)), 24 * self.size
        people, seconds = max(3, self.size), rng.uniform(5, 36, n)
        ds = wb.simulate(model, n, seconds, self.size, start=(-4.5, -4.5), participants=people)
        return ds.assign(confidence=("sample", rng.uniform(0.899, 1, ds.sizes["sample"])))

    @cached_property
    def ink(self) -> xr.Dataset:
        ds = wb.read(DATA / "signatures.csv.gz")
        return wb.synthesize(wb.decompose(wb.select(ds, trial=ds.trial.values[:2])), self.size)

    @cached_property
    def fit(self) -> wb.LangevinFit:
        return wb.fit_langevin(self.study, POTENTIAL, "group")

    @cached_property
    def strokes(self) -> wb.Decomposition:
        return wb.decompose(self.ink)

    @cached_property
    def states(self) -> Any:
        return wb.fit_states(self.study, POTENTIAL, seed=0)

    def written(self, name: str, write: Callable[[Any, Path], Any], what: Any) -> Path:
        write(what, self.folder / name)
        return self.folder / name


def drawn(plot: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[[], Any]:
    return lambda: hv.render(plot(*arguments, **options))


ONE = {"stimulus": "s03", "group": "blind"}
CASES: dict[str, Callable[[Inputs], Callable[[], object]]] = {
    "read": lambda i: partial(wb.read, i.written("study.csv", wb.write, i.study)),
    "write": lambda i: partial(wb.write, i.study, i.folder / "out.csv"),
    "save": lambda i: partial(wb.save, i.fit, i.folder / "out.nc"),
    "load": lambda i: partial(wb.load, i.written("study.nc", wb.save, i.study)),
    "from_frame": lambda i: partial(wb.from_frame, wb.to_frame(i.study)),
    "to_frame": lambda i: partial(wb.to_frame, i.study),
    "select": lambda i: partial(wb.select, i.study, group="blind"),
    "check": lambda i: partial(wb.check, i.study),
    "mask_confidence": lambda i: partial(wb.mask_confidence, i.study),
    "mask_jumps": lambda i: partial(wb.mask_jumps, i.study, 15),
    "fill_gaps": lambda i: partial(wb.fill_gaps, wb.mask_confidence(i.study)),
    "smooth": lambda i: partial(wb.smooth, i.study, 3),
    "resample": lambda i: partial(wb.resample, i.study, 5),
    "crop": lambda i: partial(wb.crop, i.study),
    "mirror": lambda i: partial(wb.mirror, i.study, group="blind"),
    "align": lambda i: partial(wb.align, i.study, heading=90),
    "measures": lambda i: partial(wb.measures, i.study),
    "compare_groups": lambda i: partial(wb.compare_groups, wb.measures(i.study), "group"),
    "preference": lambda i: partial(wb.preference, i.study, "group"),
    "harmonise": lambda i: partial(wb.harmonise, i.ink, bandwidth=10),
    "pacf": lambda i: partial(wb.pacf, i.study),
    "fit_langevin": lambda i: partial(wb.fit_langevin, i.study, POTENTIAL, "group"),
    "fit_langevin, paper": lambda i: partial(wb.fit_langevin, i.study, POTENTIAL, "group", "paper"),
    "fit_langevin, spline": lambda i: partial(wb.fit_langevin, i.study, wb.Spline()),
    "fit_langevin, radius": lambda i: partial(
        wb.fit_langevin, i.study, wb.Well("distractor", "estimate") + wb.Polynomial(2)
    ),
    "cross_validate": lambda i: partial(wb.cross_validate, i.study, POTENTIAL, folds=3),
    "check_fit": lambda i: partial(wb.check_fit, i.fit, i.study),
    "residual_pacf": lambda i: partial(wb.residual_pacf, i.fit, i.study),
    "compare_rates": lambda i: partial(wb.compare_rates, i.fit, i.study),
    "compare_simulated": lambda i: partial(wb.compare_simulated, i.fit, i.study),
    "simulate": lambda i: partial(wb.simulate, i.fit, 24 * i.size, 20, 0),
    "fit_states": lambda i: partial(wb.fit_states, i.study, POTENTIAL, seed=0),
    "compare_states": lambda i: partial(wb.compare_states, i.study, POTENTIAL, 2, folds=2),
    "decompose": lambda i: partial(wb.decompose, i.ink),
    "decompose, paper": lambda i: partial(wb.decompose, i.ink, method="paper"),
    "compare_primitives": lambda i: partial(wb.compare_primitives, i.ink),
    "reconstruct": lambda i: i.strokes.reconstruct,
    "stroke_features": lambda i: partial(wb.stroke_features, i.strokes),
    "trial_features": lambda i: partial(wb.trial_features, i.strokes),
    "synthesize": lambda i: partial(wb.synthesize, i.strokes, 5),
    "plot.paths": lambda i: drawn(wb.plot.paths, i.study),
    "plot.speed": lambda i: drawn(wb.plot.speed, i.study),
    "plot.occupancy": lambda i: drawn(wb.plot.occupancy, i.study, "group"),
    "plot.mean_paths": lambda i: drawn(wb.plot.mean_paths, i.study, "group"),
    "plot.save": lambda i: partial(wb.plot.save, wb.plot.paths(i.study), i.folder / "out.pdf"),
    "plot.pacf": lambda i: drawn(wb.plot.pacf, wb.pacf(i.study)),
    "plot.surface": lambda i: drawn(wb.plot.surface, i.fit, **ONE),
    "plot.relief": lambda i: drawn(wb.plot.relief, i.fit, **ONE),
    "plot.preference": lambda i: drawn(wb.plot.preference, wb.preference(i.study, "group")),
    "plot.influence": lambda i: drawn(wb.plot.influence, i.fit),
    "plot.coefficients": lambda i: drawn(wb.plot.coefficients, i.fit),
    "plot.simulated": lambda i: drawn(wb.plot.simulated, i.fit, i.study),
    "plot.states": lambda i: drawn(wb.plot.states, i.states),
    "plot.switching": lambda i: drawn(wb.plot.switching, i.states),
    "plot.strokes": lambda i: drawn(wb.plot.strokes, i.strokes),
    "plot.bells": lambda i: drawn(wb.plot.bells, i.strokes),
}


def main(*names: str) -> None:
    print(f"{'seconds':24}{''.join(f'{size:>8}' for size in SIZES)}  growth  MB, large  growth")
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Inputs(size, Path(folder) / name) for name, size in SIZES.items()]
        for name in names or CASES:
            calls = [CASES[name](own) for own in inputs]
            calls[0]()
            seconds = [wall_seconds(call, 1 if call is calls[-1] else 2) for call in calls]
            memory = [peak_megabytes(call) for call in calls[1:]]
            growth = seconds[2] / seconds[1], memory[1] / memory[0]
            print(
                f"{name:24}{''.join(f'{s:8.3f}' for s in seconds)}{growth[0]:8.1f}"
                f"{memory[1]:11.0f}{growth[1]:8.1f}{'  over the limit' * (max(growth) > LIMIT)}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
