"""Many features, fine outlines, many stimuli and splines, beside plain ones. All is simulated."""

from collections.abc import Callable
from itertools import count

import numpy as np
import pandas as pd
import shapely
import xarray as xr

import workbench as wb
from benchmarks.timing import cpu_seconds, peak_megabytes

BOWL = {"x^2": 0.2, "y^2": 0.2}
SEEDS = count()  # each call gets new features, so that no cache hides a cost

Layout = Callable[[int], pd.DataFrame]


def points(n: int) -> pd.DataFrame:
    x, y = np.random.default_rng(next(SEEDS)).uniform(-4.5, 4.5, (2, n))
    return pd.DataFrame({"kind": "spot", "x": x, "y": y})


def outline(vertices: int) -> pd.DataFrame:
    circle = shapely.Point(next(SEEDS) * 1e-6, 0).buffer(5, quad_segs=vertices // 4)
    return pd.DataFrame({"kind": ["spot"], "geometry": [circle.wkt]})


def stimuli(n: int) -> pd.DataFrame:
    return points(3 * n).assign(stimulus=np.repeat(np.arange(n), 3))


def study(trials: int) -> xr.Dataset:
    """60,000 samples."""
    model = wb.LangevinModel(wb.Polynomial(2), BOWL, mass=0.2, noise=4, rate=20)
    start = np.random.default_rng(0).normal(0, 2, (trials, 2))
    return wb.simulate(
        model, trials, (60_000 / trials - 1) / 20, seed=0, start=start, participants=20
    )


def compare(name: str, terms: wb.Potential, layout: Layout, sizes: list[int], trials: int) -> None:
    ds, potential = study(trials), terms + wb.Polynomial(2)
    strengths = dict.fromkeys(terms.names(2), 0.01) | BOWL

    def fit(size: int) -> None:
        shown = ds.assign(stimulus=("trial", np.arange(trials) % size * (layout is stimuli)))
        wb.fit_langevin(wb.with_features(shown, layout(size)), potential)

    def simulate(size: int) -> None:
        model = wb.LangevinModel(potential, strengths, mass=0.2, noise=4, features=layout(size))
        wb.simulate(model, max(trials, 400), 2 if layout is stimuli else 10, seed=0)

    for job in (fit, simulate):
        seconds = [cpu_seconds(lambda: job(size)) for size in sizes]  # noqa: B023
        megabytes = [peak_megabytes(lambda: job(size)) for size in sizes]  # noqa: B023
        cells = (
            f"{size:>5,}: {own:5.2f} s ({own / seconds[0]:3.1f}), {memory:3.0f} MB"
            for size, own, memory in zip(sizes, seconds, megabytes, strict=True)
        )
        print(f"{name:24}{job.__name__:9}", *cells, sep="  ")


def kinds() -> None:
    """The default fit of 24,000 samples, with one feature of each kind on each of six stimuli."""
    model = wb.LangevinModel(wb.Polynomial(2), BOWL, mass=0.2, noise=4, rate=20)
    ds = wb.simulate(model, 60, 20, seed=0, participants=10)
    ds = ds.assign(stimulus=("trial", np.arange(60) % 6))

    def fit(size: int) -> None:
        stimulus, kind = np.indices((6, size)).reshape(2, -1)
        features = points(6 * size).assign(stimulus=stimulus, kind=kind)
        shown = wb.with_features(ds, features.assign(x=0.7 * features.x, y=0.7 * features.y))
        wb.fit_langevin(shown, wb.default_potential(shown))

    few, many = (cpu_seconds(lambda: fit(size)) for size in (4, 40))  # noqa: B023
    print(f"4 kinds: {few:.2f} s; 40 kinds: {many:.2f} s ({many / few:.1f})")


def main() -> None:
    kinds()
    print("CPU time (and its ratio to the first), and peak memory")
    near = wb.Well("spot", 0.5) + wb.Drag("spot", 0.5)
    compare("features, default terms", near + wb.Gaussian("spot", 1.5), points, [3, 300, 3000], 100)
    compare(
        "features, far",
        wb.Gaussian("spot", 0.5) + wb.Gravity("spot", 1),
        points,
        [3, 300, 3000],
        100,
    )
    compare(
        "vertices of an outline", wb.Potential.of(wb.Barrier("spot", 0.5)), outline, [16, 2000], 100
    )
    compare("stimuli", near, stimuli, [1, 5000], 5000)


if __name__ == "__main__":
    main()
