"""The refined method: all of a run's parameters fitted jointly, and a search for their number."""

from collections.abc import Sequence

import numpy as np

from workbench.ktt import plans
from workbench.ktt._types import Columns
from workbench.ktt.curves import Curve
from workbench.ktt.kernels import model as k
from workbench.ktt.kernels.search import MERGE, POLISH, SPLIT, sweep
from workbench.ktt.profiles import Profile
from workbench.ktt.quality import decibels
from workbench.ktt.sampling import Track
from workbench.ktt.survey import peak_lobes, survey

# What a stroke must take off the squared error; see `TrialFit.price`.
EVIDENCE = 14
"""In units of the error's variance times the usual width, over which errors are alike."""
NOISE_EVIDENCE = 30
"""In units of the sensor's variance."""
LARGEST_SHARE, LEAST_SHARE = 0.007, 0.0004
"""In units of the mean lobe's energy."""
PRIOR_SHARE = 0.07
"""One SD of the prior costs the error's variance, but at most this share of a stroke's price."""

MAX_ROUNDS = 8
SETTLED = 0.1
"""The search ends when a round changes under this share of the strokes for each round before it."""

Run = tuple[Track, Columns | None]
"""A run, and the rows to start from if there are any."""


def extract(
    trials: Sequence[Sequence[Run]],
    profile: Profile,
    curve: Curve,
    strokes: str,
    target_snr: float | None,
) -> tuple[list[int], Columns]:
    """The number of strokes in each run, and their columns."""
    fitted, frames = [], []
    for runs in trials:
        fit = TrialFit(runs, profile, curve, at_peaks=strokes == "peaks")
        fit.apply(POLISH)
        if target_snr is not None:
            fit.reach(target_snr)
        else:
            fit.search() if strokes == "auto" else fit.converge()
            if fit.leaves_only_noise():
                fit.finish_on_positions(merge=strokes == "auto")
        fitted += fit.plans
        frames += fit.frames
    return [len(plan) - 1 for plan in fitted], plans.to_columns(fitted, frames, profile, curve)


class TrialFit:
    """The plans of a trial's runs, which share one noise level and one price for a stroke."""

    def __init__(self, runs: Sequence[Run], profile: Profile, curve: Curve, at_peaks: bool) -> None:
        self.tracks = [track for track, _ in runs]
        self.survey = seen = survey(self.tracks)
        self.frames = [plans.Frame(t.time[0], t.step, t.path[0], seen.scale) for t in self.tracks]
        self.models = plans.models(seen, profile, curve)
        self.plans = []
        for i, (track, rows) in enumerate(runs):
            if rows is None:
                salient = peak_lobes(track) if at_peaks else seen.salient[i]
                self.plans.append(plans.from_lobes(seen.paths[i], seen.speeds[i], salient))
            else:
                self.plans.append(plans.from_rows(rows, self.frames[i], profile, curve))
        self.samples = sum(map(len, seen.paths))
        self.whiten(float(np.exp(-1.6 / seen.width)))

    def whiten(self, memory: float) -> None:
        """Fit r[i] - memory r[i-1]: the positions at 0, the velocities at 1."""
        self.memory, self.error = memory, np.inf
        self.goals = [r - memory * np.concatenate([r[:1], r[:-1]]) for r in self.survey.paths]
        for plan in self.plans:
            plan[:, k.SPLIT_GAIN], plan[:, k.MERGE_LOSS] = np.inf, 0

    @property
    def count(self) -> int:
        return sum(len(plan) - 1 for plan in self.plans)

    @property
    def values(self) -> float:
        """How many coordinates the strokes explain. Those of long pauses do not count."""
        return min(self.samples, 8 * self.survey.width * self.count) * self.models[0].dim

    def price(self) -> float:
        """What a stroke must take off the squared error to be kept.

        As in BIC, it must lower the logarithm of the error by a fixed amount for each value.
        But it is always kept if it explains `LARGEST_SHARE` of a lobe, and never if it explains
        next to nothing or if the sensor's noise alone could have paid for it.
        """
        seen, memory = self.survey, self.memory
        asked = -self.error * np.expm1(-EVIDENCE * seen.width / self.values)
        # Whitened noise has this variance at the frequencies that a stroke can follow.
        noise = seen.noise * ((1 - memory) ** 2 + memory * min(2, (3 / seen.width) ** 2))
        floor = max(NOISE_EVIDENCE * noise, LEAST_SHARE * seen.energy)
        return float(max(min(asked, LARGEST_SHARE * seen.energy), floor))

    def apply(self, move: int, price: float | None = None) -> int:
        """Sweep each run with a move. Returns how many strokes were added or removed."""
        before, price = self.count, price or self.price()
        prior = min(PRIOR_SHARE * price, self.error / self.values)
        self.error = 0.0
        for i, (model, goal) in enumerate(zip(self.models, self.goals, strict=True)):
            model = model._replace(prior=prior, memory=self.memory)
            self.plans[i], error = sweep(self.plans[i], model, goal, move, price)
            self.error += error
        return abs(self.count - before)

    def search(self) -> None:
        """Split and merge strokes until the price holds their number."""
        self.apply(SPLIT)
        for done in range(MAX_ROUNDS):
            changes = self.apply(SPLIT) + self.apply(MERGE)
            self.apply(POLISH)
            if changes <= SETTLED * self.count * done:
                break

    def converge(self) -> None:
        """Fit the strokes that there are."""
        for _ in range(MAX_ROUNDS):
            before = self.error
            self.apply(POLISH, self.price() / 4)
            if self.error > 0.98 * before:
                break

    def leaves_only_noise(self) -> bool:
        """Whether the error is about what the sensor's white noise alone would leave."""
        white = self.survey.noise * (1 + self.memory**2) * self.samples * self.models[0].dim
        return self.error < 1.4 * white

    def finish_on_positions(self, merge: bool) -> None:
        """Under white noise plain least squares is the best fit, and BIC holds as it stands."""
        self.whiten(0.0)
        price = 4 / 3 * NOISE_EVIDENCE * self.survey.noise
        self.apply(POLISH, price / 4)
        for _ in range(MAX_ROUNDS * merge):
            if not self.apply(MERGE, price):
                break
            self.apply(POLISH, price / 4)

    def reach(self, target_snr: float) -> None:
        """Lower the price until SNR_v is on target, or no further stroke helps."""
        price = 8 * LARGEST_SHARE * self.survey.energy
        while self.snr_v() < target_snr + 0.05 and price > 1e-7 * self.survey.energy:
            price *= 0.7
            if self.apply(SPLIT, price):
                self.apply(POLISH, price)

    def snr_v(self) -> float:
        seen = np.concatenate([np.diff(t.path, axis=0) for t in self.tracks]) / self.survey.scale
        fitted = [
            k.render(plan, model._replace(memory=1.0), 0, len(goal))[0][1:]
            for plan, model, goal in zip(self.plans, self.models, self.goals, strict=True)
        ]
        return decibels(seen, seen - np.concatenate(fitted))
