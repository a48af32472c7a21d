"""The real recordings, and studies made from them in which some effect is known to be absent."""

import numpy as np
import pandas as pd

import workbench as wb


def rats(folder):
    return wb.read(folder / "watermaze/samples.csv", features=folder / "watermaze/features.csv")


def cursors(folder):
    tables = {name: folder / f"mouse/{name}.csv" for name in ("trials", "features")}
    return wb.read(folder / "mouse/samples.csv.gz", **tables)


def larvae(folder, phase):
    ds = wb.read(folder / "larvae/samples.csv.gz", features=folder / "larvae/features.csv")
    return wb.select(ds, phase=phase)


def bead(folder):
    return wb.with_features(wb.read(folder / "bead.csv.gz"), [{"kind": "trap", "x": 0}])


def empty_places(ds, count, seed=0):
    """Places in the pool, by turns anywhere and where a rat was, at least 30 from the platform."""
    rng, points = np.random.default_rng(seed), ds.position.dropna("sample").values
    centre, radius = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0).min() / 2
    angle, share = rng.uniform(0, 2 * np.pi, 2 * count), np.sqrt(rng.random(2 * count))
    anywhere = centre + 0.95 * radius * (share * [np.cos(angle), np.sin(angle)]).T
    places = np.stack([anywhere, rng.choice(points, 2 * count)], axis=1).reshape(-1, 2)
    return places[np.linalg.norm(places - ds.feature_position.values[0], axis=1) > 30][:count]


def sham_tests(ds, place):
    """The depth and the speed of a feature at this place, beside the real ones."""
    features = wb.feature_table(ds).to_dict("records")
    ds = wb.with_features(ds, [*features, {"kind": "sham", "x": place[0], "y": place[1]}])
    table = wb.fit_langevin(ds, wb.default_potential(ds)).influence
    return table[table.term.str.startswith("sham")]


def straight_reaches(ds, noise=0.0, waiting=True):
    """Simulated minimum-jerk reaches from each cursor's start to its end, at its onset and pace."""
    frames, rng = [], np.random.default_rng(0)
    for _, own in wb.to_frame(ds).drop(columns="run").groupby("trial", sort=False):
        points, time = own[["x", "y"]].to_numpy(), own.time.to_numpy()
        onset = time[np.argmax(np.linalg.norm(points - points[0], axis=1) > 5)]
        share = ((time - onset) / max(time[-1] - onset, 0.05)).clip(0, 1)[:, None]
        path = points[0] + (points[-1] - points[0]) * share**3 * (10 - 15 * share + 6 * share**2)
        path = (path + noise * rng.standard_normal(path.shape)).round(0 if noise else 9)
        frames.append(own.assign(x=path[:, 0], y=path[:, 1])[waiting | (time >= onset)])
    return wb.from_frame(pd.concat(frames), features=wb.feature_table(ds))
