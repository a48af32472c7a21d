"""Stroke decomposition: quality, stroke counts, CPU time and growth.

Needs the real recordings (WORKBENCH_TEST_DATA), and the scorer at ../tools/score_strokes.py from
there. The scorer's own CPU time is the yardstick, since it travels between machines.
"""

import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations, product
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import cdist

import workbench as wb
from benchmarks.timing import cpu_seconds, peak_megabytes, timed, wall_seconds
from workbench.ktt import PROFILES
from workbench.ktt.table.rebuild import rebuild

SHARP, GENTLE = (90, 170), (10, 90)
"""By how many degrees the heading changes at a corner. Gentle ones hide more strokes."""


def load_scorer(recordings: Path) -> ModuleType:
    path = recordings.parent / "tools" / "score_strokes.py"
    spec = importlib.util.spec_from_file_location("score_strokes", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def simulated_words(
    words: int,
    strokes: int = 12,
    rate: float = 100,
    noise: float = 0.002,
    seed: int = 0,
    corners: tuple[float, float] = SHARP,
) -> tuple[xr.Dataset, pd.DataFrame]:
    """Words of lognormal arcs with white noise, and their true stroke table."""
    rng, samples, tables = np.random.default_rng(seed), [], []
    for word in range(words):
        sigma, mu = rng.uniform(0.15, 0.35, strokes), rng.uniform(-1.9, -1.5, strokes)
        mode = 0.1 + np.cumsum(rng.uniform(0.11, 0.17, strokes))
        turn = rng.uniform(-1.5, 1.5, strokes)
        corner = np.radians(rng.uniform(*corners, strokes)) * rng.choice([-1, 1], strokes)
        theta_e = np.cumsum(corner + turn)
        table = pd.DataFrame(
            {"trial": f"word{word}", "run": 0, "stroke": range(strokes), "profile": "lognormal"}
            | {"t0": mode - np.exp(mu - sigma**2), "mu": mu, "sigma": sigma}
            | {"D": rng.uniform(0.5, 1.5, strokes), "theta_s": theta_e - turn, "theta_e": theta_e}
            | {"bend": 0.0, "x_start": 0.0, "y_start": 0.0}
        )
        clock = np.arange(0, mode[-1] + 0.4, 1 / rate)
        x, y = (rebuild(table, clock) + rng.normal(0, noise, (len(clock), 2))).T
        samples.append(pd.DataFrame({"trial": f"word{word}", "time": clock, "x": x, "y": y}))
        tables.append(table)
    return wb.from_frame(pd.concat(samples)), pd.concat(tables, ignore_index=True)


def slow_words(words: int, size: float, jitter: float = 0.0) -> xr.Dataset:
    """Words of four slow strokes of about this size, at 133 Hz, rounded, with jittered stamps."""
    frame = wb.to_frame(simulated_words(words, 4, rate=400, noise=0, seed=3)[0])
    stamps = 3 * frame.time + np.random.default_rng(0).normal(0, jitter, len(frame))
    ink = (size * frame[["x", "y"]]).round().assign(trial=frame.trial)
    return wb.from_frame(ink.assign(time=stamps.groupby(frame.trial).transform(np.sort)))


def reaches(n: int, parts: int, noise: float = 0.2, seed: int = 0) -> xr.Dataset:
    """Minimum-jerk reaches in mm at 100 Hz, of one part or with a correction that overlaps."""
    rng, clock, trials = np.random.default_rng(seed), np.arange(150) / 100, []
    for trial in range(n):
        lasts, heading = rng.uniform(0.5, 0.8), rng.uniform(0, 2 * np.pi)
        first = 0.15, lasts, rng.uniform(100, 300) * np.exp(1j * heading)
        aside = rng.uniform(30, 120) * np.exp(1j * (heading + rng.uniform(-1.5, 1.5)))
        second = 0.15 + lasts * rng.uniform(0.4, 0.7), rng.uniform(0.35, 0.6), aside
        path = rng.normal(0, noise, (len(clock), 2)) @ [1, 1j]
        for start, duration, way in (first, second)[:parts]:
            u = np.clip((clock - start) / duration, 0, 1)
            path += way * (10 * u**3 - 15 * u**4 + 6 * u**5)
        trials.append(pd.DataFrame({"trial": trial, "time": clock, "x": path.real, "y": path.imag}))
    return wb.from_frame(pd.concat(trials))


def halved(ds: xr.Dataset) -> xr.Dataset:
    frame = wb.to_frame(ds)
    return wb.from_frame(frame[frame.groupby("trial").cumcount() % 2 == 0])


def shrunk(ds: xr.Dataset, grid: float = 1.0) -> xr.Dataset:
    """A fifth of the size, on the same grid."""
    frame = wb.to_frame(ds)
    return wb.from_frame(frame.assign(**(frame[["x", "y"]] / (5 * grid)).round() * grid))


def on_a_coarse_tablet(ds: xr.Dataset, grid: float = 20.0) -> xr.Dataset:
    """Half the rate, on a coarser grid."""
    slow = halved(ds)
    return slow.assign(position=(slow.position / grid).round() * grid)


OTHER_DEVICES = {
    "half the rate on a coarse grid": on_a_coarse_tablet,
    "filtered at 20 Hz": partial(wb.smooth, cutoff=20),
}


def side_by_side(ds: xr.Dataset, copy: xr.Dataset) -> xr.Dataset:
    """One study of two devices, with the label `copy`."""
    first, second = wb.to_frame(ds), wb.to_frame(copy)
    second = second.assign(copy=1, trial=second.trial + "-copy")
    return wb.from_frame(pd.concat([first.assign(copy=0), second]))


def change(ds: xr.Dataset, other: xr.Dataset) -> dict[str, float]:
    """What another device does to the mean count of `trial_features`, in percent, and to mu."""
    a, b = (wb.trial_features(wb.decompose(each))[["strokes", "mu"]].mean() for each in (ds, other))
    return {"count": a.strokes, "change, %": 100 * (b.strokes / a.strokes - 1), "mu": b.mu - a.mu}


def harmonised_change(ds: xr.Dataset, other: xr.Dataset) -> dict[str, float]:
    alike = wb.harmonise(side_by_side(ds, other))
    return change(wb.select(alike, copy=0), wb.select(alike, copy=1))


def reliability(features: pd.DataFrame, names: list[str]) -> pd.Series:
    """ICC(1): the share of one trial's variance that lies between participants."""
    people = features.groupby("participant")[names]
    between = people.size().mean() * people.mean().var()
    within = people.var().mean()
    return (between - within) / (between + (people.size().mean() - 1) * within)


def held_out(signatures: xr.Dataset) -> xr.Dataset:
    """The even-numbered writers. The constants were chosen on the others."""
    return wb.select(signatures, participant=[f"U{k}" for k in range(2, 21, 2)])


def rebuilt_from(ds: xr.Dataset, profile: str, curve: str, noise: float) -> xr.Dataset:
    clean = wb.decompose(ds, profile, curve).reconstruct()
    return clean.assign(
        position=clean.position + np.random.default_rng(0).normal(0, noise, clean.position.shape)
    )


def warped_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Dynamic time warping between two centred paths, for each step."""
    apart = cdist(a - a.mean(axis=0), b - b.mean(axis=0))
    best = apart[0].cumsum()
    for row in apart[1:]:
        way = row.cumsum()
        entered = np.minimum(best, np.r_[np.inf, best[:-1]]) + row
        best = way + np.minimum.accumulate(entered - way)
    return float(best[-1]) / (len(a) + len(b))


def spreads(ds: xr.Dataset, by: str) -> pd.Series:
    """Within groups of trials: the SDs of log duration and log length, and the DTW distance."""
    frame, rows = wb.to_frame(ds).dropna(subset="x"), []
    for _, group in frame.groupby(by):
        trials = [own for _, own in group.groupby("trial")]
        ways = [
            np.hypot(*own.groupby("run")[["x", "y"]].diff().dropna().values.T) for own in trials
        ]
        sizes = np.log([[own.time.max(), way.sum()] for own, way in zip(trials, ways, strict=True)])
        paths = [own[["x", "y"]].to_numpy() for own in trials]
        apart = np.mean([warped_distance(a, b) for a, b in combinations(paths, 2)])
        rows.append([*sizes.std(axis=0, ddof=1), apart])
    return pd.DataFrame(rows, columns=["duration", "length", "DTW"]).mean()


def recovery(found: wb.Decomposition, truth: pd.DataFrame) -> tuple[float, float]:
    """The share of words with the true count, and in those the median relative error in D."""
    right = found.quality.strokes == truth.groupby("trial").size().reindex(found.quality.index)
    fitted, true = (t.D[t.trial.map(right)].to_numpy() for t in (found.table, truth))
    return float(right.mean()), float(np.median(np.abs(fitted / true - 1)))


def figures(quality: pd.DataFrame) -> dict[str, float]:
    mean = quality.mean(numeric_only=True)
    return {
        "SNR_t": mean.snr_t,
        "SNR_v": mean.snr_v,
        "strokes/peaks": mean.strokes / mean.peaks,
        "overlap": mean.overlap,
        "over 15 dB": ((quality.snr_t >= 15) & (quality.snr_v >= 15)).mean(),
    }


def show(title: str, rows: dict[str, dict[str, float]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).T.round(2).to_string()}", flush=True)


def on_recordings(recordings: Path, signatures: xr.Dataset) -> None:
    scorer, samples, rows = load_scorer(recordings), wb.to_frame(signatures), {}
    found, seconds = timed(partial(wb.decompose, signatures))
    scores, yardstick = timed(partial(scorer.score, samples, found.table))
    trials = signatures.sizes["trial"]
    print(f"The scorer takes {1e3 * yardstick / trials:.1f} ms for a signature.")
    gap = (scores - found.quality)[["snr_t", "snr_v"]].abs().max(axis=None)
    print(f"Its SNRs and ours differ by at most {gap:.1e} dB.")
    marked = found.table["mark"].ne("").mean()
    bounded = (~found.table.sigma.between(0.0801, 0.6999)).mean()
    print(f"{bounded:.1%} of sigmas are on a bound, and {marked:.0%} of strokes are marked.")
    rows["signatures"] = figures(scores) | {"CPU ms": 1e3 * seconds / trials}
    others = {name: wb.read(recordings / f"{name}.csv") for name in ("gestures", "air_gestures")}
    for name, ds, options in [
        ('signatures, strokes="peaks"', signatures, {"strokes": "peaks"}),
        ('signatures, method="paper"', signatures, {"method": "paper"}),
        *((name, ds, {}) for name, ds in others.items()),
    ]:
        other, spent = timed(partial(wb.decompose, ds, **options))
        rows[name] = figures(other.quality) | {"CPU ms": 1e3 * spent / ds.sizes["trial"]}
    show("Means over trials", rows)
    print(f"CPU time on the signatures: {seconds / yardstick:.2f} of the scorer's.")

    rows = {}
    for profile, curve in product(PROFILES, ("arc", "clothoid")):
        other, spent = timed(partial(wb.decompose, signatures, profile, curve))
        rows[f"{profile} {curve}"] = figures(other.quality) | {"CPU/scorer": spent / yardstick}
    show("Each primitive on the signatures", rows)


def on_words() -> None:
    rows = {}
    for corners in (SHARP, GENTLE):
        ds, truth = simulated_words(200, seed=2024, corners=corners)
        for strokes in ("auto", "peaks"):
            right, error = recovery(wb.decompose(ds, strokes=strokes), truth)
            name = f"{strokes}, turning {corners[0]} to {corners[1]} degrees"
            rows[name] = {"true count, %": 100 * right, "median error in D, %": 100 * error}
    show("200 simulated words of 12 strokes", rows)


def on_known_strokes() -> None:
    ds, truth = simulated_words(200, seed=2024)
    found = wb.decompose(ds)
    right = found.quality.strokes == 12
    fitted, true = (t[t.trial.map(right)].reset_index() for t in (found.table, truth))
    rows = {
        name: {
            "r": fitted[name].corr(true[name]),
            "95% interval covers": (
                abs(fitted[name] - true[name]) < 1.96 * fitted[f"{name}_se"]
            ).mean(),
        }
        for name in ("t0", "mu", "sigma", "D")
    }
    show("Estimates against the truth", rows)
    rows = {}
    for jitter, size in product((0, 0.002), (25, 50, 100, 200, 400)):
        counts = wb.decompose(slow_words(40, size, jitter)).quality.strokes
        rows[f"slow word, {size} units, jitter {jitter} s"] = {"true count": (counts == 4).mean()}
    for parts in (1, 2):
        counts = wb.decompose(reaches(200, parts, seed=7), "minimum_jerk", "line").quality.strokes
        rows[f"reach in {parts} parts"] = {"true count": (counts == parts).mean()}
    show("Rounded words and noisy reaches", rows)


def on_other_devices(recordings: Path, signatures: xr.Dataset) -> None:
    inks, rows = {"signatures": (signatures, 1.0)}, {}
    for name, grid in (("seconds.svc", 0.005), ("milliseconds.svc", 1.0)):
        inks[name] = wb.read(recordings / "formats" / name), grid
    for name, (ds, grid) in inks.items():
        rows[f"{name}, half the rate"] = change(ds, halved(ds))
        rows[f"{name}, a fifth of the size"] = change(ds, shrunk(ds, grid))
    for name, device in OTHER_DEVICES.items():
        rows[f"signatures, {name}"] = change(signatures, device(signatures))
        rows[f"signatures, {name}, harmonised"] = harmonised_change(signatures, device(signatures))
    mouse = wb.read(recordings / "mouse" / "samples.csv.gz")
    mouse = wb.select(mouse, trial=list(mouse.trial.values[570:]))  # the people not tuned on
    rows["mouse, at 50 Hz"] = change(mouse, wb.resample(mouse, 50))
    show("The same movements on another device", rows)


def on_reliability(recordings: Path) -> None:
    names = ["strokes", "strokes_per_second", "D", "peak_speed", "mu", "sigma"]
    names += ["response_time", "interval"]
    genuine = wb.read(recordings / "signatures" / "U*S[1-5].TXT")
    features = wb.trial_features(wb.decompose(genuine))
    rows = {
        f"signatures, {features.strokes.mean():.0f} strokes": dict(reliability(features, names))
    }
    changed = [
        wb.decompose(genuine.assign(time=genuine.time * factor)).quality.strokes != features.strokes
        for factor in (0.8, 1.05, 1.25)
    ]
    print(f"\nRescaling the clock by 0.8 to 1.25 changes {np.sum(changed)} counts.")

    children = wb.decompose(wb.read(recordings / "children" / "samples.csv.gz"))
    each = wb.stroke_features(children)
    from_end = each.groupby("trial").cumcount(ascending=False)
    for size in (10, 20, 40):  # each child's last strokes, against as many before those
        enough = each.groupby("trial").D.transform("size") >= 2 * size
        blocks = each[enough & (from_end < 2 * size)].groupby(["participant", from_end // size])
        means = blocks[names[2:]].mean().reset_index("participant")
        rows[f"children, {size} strokes"] = dict(reliability(means, names[2:]))
    show("The ICC of one trial's features", rows)
    tests = wb.compare_groups(wb.trial_features(children), "group", ["strokes", *names[2:]])
    show("Children with dysgraphia, minus controls", tests.set_index("term").T.to_dict())


def on_primitives(signatures: xr.Dataset) -> None:
    some, rows = wb.select(signatures, signature=[1, 2]), {}
    profiles = [name for name in PROFILES if name != "minimum_jerk"]
    for truth in zip(profiles, ["clothoid", "arc"] * 3, strict=True):
        result = wb.compare_primitives(rebuilt_from(some, *truth, noise=3), methods=["paper"])
        place = list(result.ranking.index).index(truth) + 1
        rows[" ".join(truth)] = {
            "place": place,
            "in best": truth in result.best,
            "best": len(result.best),
        }
    show("Signatures rebuilt from a primitive, with 3 units of noise", rows)


def on_variants(signatures: xr.Dataset) -> None:
    genuine = wb.select(signatures, signature=[1, 2, 3, 4, 5])
    found, real = wb.decompose(genuine), spreads(genuine, "participant")
    sources = {"from five repetitions": found, "from one": found.select(signature=1)}
    rows = {
        k: dict(spreads(wb.synthesize(v, 5), "source_trial") / real) for k, v in sources.items()
    }
    show("The spread of variants over that of real repetitions", rows)


def growth() -> None:
    rows = {}
    for samples in (20_000, 200_000):
        call = partial(wb.decompose, simulated_words(1, strokes=samples // 14)[0])
        rows[f"{samples:,} samples"] = {"CPU s": cpu_seconds(call), "peak MB": peak_megabytes(call)}
    short, long = rows.values()
    show("One unbroken run", rows | {"ratio": {name: long[name] / short[name] for name in long}})


def on_threads(signatures: xr.Dataset) -> None:
    best = {1: np.inf, 2: np.inf}
    for workers in [*best] * 3:
        with ThreadPoolExecutor(workers) as pool:
            seconds = wall_seconds(partial(wb.decompose, signatures, executor=pool), 1)
            best[workers] = min(best[workers], seconds)
    print(f"\nTwo threads are {best[1] / best[2]:.2f} times as fast as one.")


def main() -> None:
    wb.decompose(simulated_words(1)[0])  # compiles
    on_words()
    on_known_strokes()
    growth()
    if "WORKBENCH_TEST_DATA" not in os.environ:
        print("\nSet WORKBENCH_TEST_DATA for the figures on real recordings.")
        return
    recordings = Path(os.environ["WORKBENCH_TEST_DATA"])
    signatures = held_out(wb.read(recordings / "signatures" / "*.TXT"))
    print()
    on_recordings(recordings, signatures)
    on_other_devices(recordings, signatures)
    on_reliability(recordings)
    on_primitives(signatures)
    on_variants(signatures)
    on_threads(signatures)


if __name__ == "__main__":
    main()
