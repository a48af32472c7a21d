"""Make signatures.csv.gz: simulated signatures, as a 100 Hz tablet would record them.

    python data/make_signatures.py [OUT.csv.gz]

Twelve simulated writers each sign a plant's name twice, and forge the next writer's once.
A forgery is slower, and its strokes overlap less. Every stroke is a lognormal on a clothoid.
"""

import gzip
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.ktt.geometry import UP, link
from workbench.ktt.primitives.curves import CURVES
from workbench.ktt.table.rebuild import rebuild

SEED = 2022
RATE = 100  # Hz
NOISE, RESOLUTION = 0.015, 0.01  # mm
NAMES = (
    *("Maple", "Alder", "Laurel", "Olive", "Willow", "Cedar"),
    *("Rowan", "Holly", "Mallow", "Larch", "Linden", "Clover"),
)

# A glyph is its virtual target points, in x-heights, as "x y turn": the stroke that leads to
# the point turns left by that many degrees. After a "|" the pen lands anew.
GLYPHS = {
    "a": "1.2 1 -50, .35 0 150, 1.2 1.15 70, 1.35 -.05 50",
    "c": "1.15 1 -60, .8 -.05 190",
    "d": "1.2 1 -50, .35 0 150, 1.35 2.5 60, 1.4 -.05 40",
    "e": ".85 1.15 110, .8 -.1 140",
    "h": ".8 2.6 70, .5 -.15 40, 1.25 1.15 -50, 1.35 -.05 10",
    "i": ".65 1.15 60, .75 -.05 40",
    "l": ".85 2.6 75, .8 -.1 75",
    "n": ".6 1.15 10, .55 -.1 -40, 1.3 1.15 -40, 1.4 -.05 10",
    "o": "1 1.05 -40, .7 -.15 170, .95 1.15 170, 1.5 .65 80",
    "p": ".65 1.25 50, .5 -1.5 0, .9 1.1 -20, .7 0 -200",
    "r": ".6 1.35 50, 1.2 .95 60, 1.25 -.05 60",
    "u": ".6 1.15 60, .75 -.1 40, 1.35 1.15 60, 1.5 -.05 40",
    "v": ".5 1.1 10, .85 -.2 20, 1.3 1.2 50, 1.8 .7 70",
    "w": ".5 1.1 30, .7 -.15 40, 1.2 1 40, 1.45 -.15 40, 1.9 1.2 60, 2.3 .75 70",
    "y": ".6 1.15 40, .75 -.05 40, 1.45 1.2 50, .7 -1.9 -50, 2.2 .3 -70",
    "A": "|0 0 0, 1.6 3.5 40, 2.2 -.2 0, .5 1.2 110, 2.5 .7 50",
    "C": "|.7 2 0, 2 3.3 130, .2 1.2 130, 2 .3 130",
    "H": "|0 2.6 0, .8 3.3 20, .3 -.1 -30, 2.3 3.4 50, 1.9 -.1 70",
    "L": "|.2 1.9 0, 1.9 3.4 120, .5 -.1 0, -.1 .5 -150, 2.1 -.2 10",
    "M": "|0 0 0, .9 3.4 30, 1.3 .3 10, 2.3 3.3 -10, 2.6 -.1 40",
    "O": "|1.5 3.1 0, .9 -.3 150, 1.3 3.4 150, 2.4 1.7 140",
    "R": "|.8 3 0, .4 -.3 -10, .7 3.4 -30, .7 1.3 -230, 2.2 -.1 20",
    "W": "|0 3 0, .6 -.2 10, 1.5 2.4 10, 1.9 -.2 30, 3 3.3 50",
}
LIFTED = "CLOW"  # the pen is lifted after these capitals


@dataclass(frozen=True)
class Hand:
    """How a writer moves."""

    size: float  # the x-height, mm
    stretch: float
    slant: float
    tilt: float  # radians
    beat: float  # seconds from one stroke to the next
    overlap: float  # a bell's width, in beats
    sigma: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Hand":
        low, high = (
            (3.5, 0.85, 0.0, -0.03, 0.09, 0.33, 0.18),
            (5.5, 1.3, 0.55, 0.2, 0.125, 0.4, 0.32),
        )
        return cls(*rng.uniform(low, high))


def glyph(letter: str) -> Floats:
    return np.array([point.split() for point in GLYPHS[letter].lstrip("|").split(",")], float)


def plan(name: str, hand: Hand, rng: np.random.Generator) -> list[Floats]:
    """A signature's runs, each as rows of x and y (mm) and turn (radians)."""
    runs, dots = [glyph(name[0])], []
    left = runs[0][-1, 0]
    if name[0] in LIFTED:
        runs.append(np.array([[left, 0.2, 0.0]]))
    for letter in name[1:]:
        points = glyph(letter) + np.array([left, 0, 0])
        runs[-1], left = np.vstack([runs[-1], points]), points[-1, 0]
        if letter == "i":
            dots.append(np.array([[left - 0.2, 1.7, 0], [left + 0.15, 1.95, 40]]))
    runs[-1] = np.vstack([runs[-1], [left + rng.uniform(1, 2.5), rng.uniform(0.6, 1.8), 70]])
    underline = [[left + 1, -0.6, 0], [rng.uniform(-0.5, 1), -1.1, 20], [0.7 * left, -1.5, -20]]
    runs += [*dots, np.array(underline[: rng.integers(2, 4)])]
    cos, sin = np.cos(hand.tilt), np.sin(hand.tilt)
    to_page = hand.size * np.array([[hand.stretch, 0], [hand.slant, 1]]) @ [[cos, sin], [-sin, cos]]
    runs = [run + rng.normal(0, (0.07, 0.09, 10), run.shape) for run in runs]
    return [np.column_stack([run[:, :2] @ to_page + 20, np.radians(run[:, 2])]) for run in runs]


def write_run(run: Floats, hand: Hand, rng: np.random.Generator) -> Floats:
    """The samples of one attempt at a run."""
    via = run[:, :2] + rng.normal(0, 0.06 * hand.size, (len(run), 2))
    n = len(via) - 1
    turn, bend = run[1:, 2] + rng.normal(0, 0.1, n), rng.normal(0, 0.6, n)
    rows = link(via[:-1], via[1:], np.tile(UP, (n, 1)), turn, bend, CURVES["clothoid"])
    beats = hand.beat * (rows["D"] / (1.6 * hand.size)) ** 0.3 * rng.lognormal(0, 0.06, n)
    centre, sigma = np.cumsum(beats) - beats / 2, hand.sigma * rng.lognormal(0, 0.15, n)
    lag = hand.overlap * beats / sigma
    rows |= {"profile": np.full(n, "lognormal"), "t0": centre - lag, "mu": np.log(lag)}
    return rebuild(rows | {"sigma": sigma}, np.arange(-0.02, beats.sum() + 0.04, 1 / RATE))


def sign(runs: list[Floats], hand: Hand, rng: np.random.Generator) -> pd.DataFrame:
    """One trial as the tablet reports it: nothing while the pen is up."""
    tables, tick = [], 0
    for number, run in enumerate(runs):
        path = write_run(run, hand, rng)
        x, y = RESOLUTION * np.round(rng.normal(path, NOISE) / RESOLUTION).T
        time = (tick + np.arange(len(path))) / RATE
        tables.append(pd.DataFrame({"run": number, "time_s": time, "x_mm": x, "y_mm": y}))
        tick += len(path) + int(rng.integers(10, 25))
    return pd.concat(tables)


def make() -> pd.DataFrame:
    rng = np.random.default_rng(SEED)
    hands = [Hand.draw(rng) for _ in NAMES]
    plans = [plan(name, hand, rng) for name, hand in zip(NAMES, hands, strict=True)]
    trials = []
    for writer, hand in enumerate(hands):
        careful = replace(hand, beat=1.4 * hand.beat, overlap=0.85 * hand.overlap)
        genuine, forged = ("genuine", writer, hand), ("forged", (writer + 1) % len(NAMES), careful)
        for attempt, (kind, owner, how) in enumerate([genuine, genuine, forged], 1):
            labels = {"participant": f"w{writer + 1:02}", "trial": f"w{writer + 1:02}-{attempt}"}
            labels |= {"kind": kind, "word": NAMES[owner], "origin": "simulated"}
            samples = sign(plans[owner], how, rng)
            trials.append(samples.assign(**labels)[[*labels, *samples]])
    return pd.concat(trials)


def main(path: Path) -> None:
    text = make().to_csv(index=False, float_format="%.2f", lineterminator="\n")
    with path.open("wb") as file, gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed:
        packed.write(text.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("signatures.csv.gz"))
