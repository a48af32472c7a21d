"""The refined method: all of a run's parameters fitted jointly, and a search for their number."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from workbench._support.arrays import offsets_of
from workbench._support.parallel import one_blas_thread, stop_if_cancelled
from workbench.ktt._types import Array, Columns
from workbench.ktt.extraction import Settings
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.quality import decibels
from workbench.ktt.recording.lobes import lobe_samples
from workbench.ktt.recording.preparation import Prepared, prepare
from workbench.ktt.recording.sampling import Track, slices_at
from workbench.ktt.recording.segmentation import fixed_lobes, narrow_lobes
from workbench.ktt.refined import model as k
from workbench.ktt.refined import parameters
from workbench.ktt.refined.search import MERGE, POLISH, SPLIT, sweep_runs
from workbench.ktt.refined.uncertainty import covariances

# What a stroke must take off the squared error; see `TrialFit.penalty` and `noise_penalty`.
EVIDENCE = 14
"""In units of the error's variance times the usual width, over which errors are alike."""
NOISE_EVIDENCE, BIC, GRID_EVIDENCE = 30, 40, 24
"""In units of the noise's variance: for a whitened fit, a fit of positions, and rounding."""
LARGEST_SHARE, LEAST_SHARE = 0.0105, 0.0004
"""In units of the mean lobe's energy."""
COARSE = 3.8
"""In samples. Below this width the samples miss a part of what a further stroke would explain."""
USUAL_SHAPES = 16
"""In a trial's mean shape, the middle of the range counts as this many strokes."""
PRIOR_SHARE = 0.07
"""One SD of the prior costs the error's variance, but at most this share of a stroke's penalty."""

FORGETTING = 1.0
"""The whitening's memory falls by e to this power over the usual width."""
NEAR_NOISE, ONLY_NOISE = 1.5, 1.2
"""In units of the sensor's noise: the error at which a fit of positions is tried, and is kept."""

FEW = 8
"""A lone run of up to this many strokes is also fitted from `fresh_starts`."""
MAX_ROUNDS = 8
SETTLED = 0.1
"""The search ends when a round changes under this share of the strokes for each round before it."""


@one_blas_thread
def extract(
    trials: Sequence[Sequence[Track]],
    settings: Settings,
    starts: Sequence[Columns | None],
) -> tuple[list[int], Columns]:
    """The number of strokes in each run, and their columns.

    `starts` has, for each run, the rows to start from if there are any.
    """
    profile, curve, strokes, target_snr = (
        settings.profile,
        settings.curve,
        settings.strokes,
        settings.target_snr,
    )
    runs: list[Array] = []
    frames, covariance, at_bound = [], [], []
    for tracks in trials:
        if strokes in ("auto", "keep"):  # only a search that also merges can afford too many
            lobes = narrow_lobes(tracks) if target_snr is None else prepare(tracks).lobes
        else:
            lobes = fixed_lobes(tracks, strokes)
        fit = TrialFit(tracks, lobes, starts[len(runs) : len(runs) + len(tracks)], profile, curve)
        if target_snr is not None:
            fit.reach(target_snr)
        else:
            fit.finish(recount=strokes == "auto")
            if len(tracks) == 1 and fit.count <= FEW:
                fit = min([fit, *fresh_starts(fit, strokes, profile, curve)], key=TrialFit.rank)
        runs += fit.by_run()
        frames += fit.frames
        covariance.append(
            np.zeros((fit.count, k.OWN, k.OWN)) if settings.scores_only else fit.covariance()
        )
        at_bound.append(fit.at_bound())
    columns = parameters.to_columns(runs, frames, np.concatenate(covariance), profile, curve)
    return [len(params) - 1 for params in runs], columns | {"at_bound": np.concatenate(at_bound)}


def fresh_starts(
    fit: "TrialFit", strokes: str | int, profile: Profile, curve: Curve
) -> Iterator["TrialFit"]:
    """Other fits of a short run, such as a reach, where overlapping strokes can trap the search."""
    trial, run = fit.trial, np.array([[0, len(fit.goal) - 1]])
    slivers = np.sum(fit.strokes[:, k.LOG_WIDTH] < np.log(trial.width / 3))
    fewer = range(max(fit.count - slivers, 1) if fit.model.memory else 1, fit.count)
    for number in [strokes] if isinstance(strokes, int) else fewer if strokes == "auto" else []:
        cuts = lobe_samples(trial.speed, run, (np.arange(1, number) / number) ** 0.4).astype(int)
        for lobes in (fixed_lobes(fit.tracks, number), trial.index.lobes(cuts[0])):
            other = TrialFit(fit.tracks, lobes, [None], profile, curve)
            other.finish(recount=False)
            if other.count == number:
                yield other


def noise_penalty(trial: Prepared, memory: float, width: float) -> Array:
    """At each sample, the most that noise could pay for a stroke of this width."""
    noise, speed = trial.noise, ndimage.maximum_filter1d(trial.speed, 2 * round(width) + 1)
    white = np.maximum(noise.sensor, noise.clock * speed**2)
    # Whitened noise has this share of its variance at the frequencies that a stroke can follow.
    share = (1 - memory) ** 2 + memory * min(2, (3 / width) ** 2)
    rounding = GRID_EVIDENCE * noise.grid * (1 + (1 - memory) ** 2 * width / 4)
    return np.maximum((NOISE_EVIDENCE if memory else BIC) * share * white, rounding)


class TrialFit:
    """The params of a trial's runs, which share one noise level and one penalty for a stroke."""

    def __init__(
        self,
        tracks: Sequence[Track],
        lobes: Array,
        starts: Sequence[Columns | None],
        profile: Profile,
        curve: Curve,
    ) -> None:
        trial = prepare(tracks)
        self.tracks, self.trial = tracks, trial
        self.frames = [
            parameters.Frame(t.time[0], t.step, t.path[0], trial.axes, trial.scale) for t in tracks
        ]
        self.model = parameters.model(trial, profile, curve)
        seeds = parameters.from_lobes(trial, lobes)
        first = [
            seed if rows is None else parameters.from_rows(rows, frame, profile, curve)
            for seed, rows, frame in zip(seeds, starts, self.frames, strict=True)
        ]
        self.params = np.concatenate(first)
        self.offsets = offsets_of(np.array([len(params) for params in first]))
        self.params[:, k.TURN] *= curve.turns
        self.whiten(float(np.exp(-FORGETTING / trial.width)))
        self.apply(POLISH)

    def by_run(self) -> list[Array]:
        return [self.params[run] for run in slices_at(self.offsets)]

    def whiten(self, memory: float) -> None:
        """Fit r[i] - memory r[i-1]: the positions at 0, the velocities at 1."""
        self.model, self.error, path = self.model._replace(memory=memory), np.inf, self.trial.path
        self.goal = path - memory * path[self.trial.index.before]
        self.params[:, k.SPLIT_GAIN], self.params[:, k.MERGE_LOSS] = np.inf, 0
        self.floor = noise_penalty(self.trial, memory, self.trial.width)

    @property
    def strokes(self) -> Array:
        return np.delete(self.params, self.offsets[:-1], axis=0)

    @property
    def count(self) -> int:
        return len(self.params) - len(self.tracks)

    @property
    def values(self) -> float:
        """How many coordinates the strokes explain. Those of long pauses do not count."""
        return min(len(self.goal), 8 * self.trial.width * self.count) * self.model.dim

    @property
    def variance(self) -> float:
        """Of the errors, allowing for the unknowns that were fitted to them."""
        unknowns = self.count * (len(self.model.free) + self.model.dim)
        return self.error / max(self.values - unknowns, self.values / 4)

    def penalty(self) -> float:
        """What a stroke must take off the squared error to be kept.

        As in BIC, it must be worth a fixed multiple of the errors' variance.
        But it is always kept if it explains `LARGEST_SHARE` of a lobe, and never if it explains
        next to nothing or if the sensor's noise alone could have paid for it.
        """
        least, most = LEAST_SHARE * self.trial.energy, LARGEST_SHARE * self.trial.energy
        most *= min(self.trial.width / COARSE, 1) ** 1.5
        asked = EVIDENCE * self.trial.width * self.variance
        return float(max(min(asked, most) if self.model.memory else 0, self.floor.min(), least))

    def apply(self, move: int, penalty: float | None = None) -> int:
        """Sweep each run with a move. Returns how many strokes were added or removed."""
        stop_if_cancelled()
        before, floor = self.count, 0 if penalty else self.floor
        penalty = penalty or self.penalty()
        prior = min(PRIOR_SHARE * penalty, self.error / self.values)
        self.model = self.model._replace(prior=prior)
        penalties = np.maximum(np.full(len(self.goal), penalty), floor)
        data = self.model, self.goal.ravel(), self.trial.index.offsets
        swept = sweep_runs(self.params, self.offsets, *data, move, penalties)
        self.params, self.offsets, self.error = swept
        departures = (self.params[:, parameters.SHAPES] - 0.5).sum(axis=0)
        self.model.usual[parameters.SHAPES] = 0.5 + departures / (self.count + USUAL_SHAPES)
        return abs(self.count - before)

    def finish(self, recount: bool) -> None:
        """The fit with the present number of strokes, or with the number that pays.

        Under white noise plain least squares is the best fit. So where little else is left the
        positions are fitted alone, and that fit is kept if it does leave nothing but the noise.
        """
        self.fit(recount)
        if self.error < NEAR_NOISE * self.error_of_noise():
            whitened = self.params.copy(), self.offsets, self.model, self.error
            self.whiten(0.0)
            self.fit(recount)
            if self.error > ONLY_NOISE * self.error_of_noise():
                self.params, self.offsets, self.model, self.error = whitened

    def rank(self) -> tuple[float, float]:
        """A fit that leaves only noise beats any other; then the penalised error counts."""
        memory, trial = self.model.memory, self.trial
        widths = np.minimum(np.exp(self.strokes[:, k.LOG_WIDTH]), trial.width)
        floors = [noise_penalty(trial, memory, width) for width in widths]
        return memory, self.error + np.average(floors, axis=1, weights=trial.speed**2).sum()

    def error_of_noise(self) -> float:
        """The squared error that the sensor's white noise alone would leave."""
        return self.trial.noise.sensor * (1 + self.model.memory**2) * self.goal.size

    def covariance(self) -> Array:
        """Each stroke's covariance, at the variance of the errors that are left."""
        runs = zip(self.by_run(), self.trial.index.counts, strict=True)
        return self.variance * np.concatenate([covariances(own, self.model, n) for own, n in runs])

    def at_bound(self) -> Array:
        """Which strokes have a width, a turn, a bend or a shape that only its bound holds."""
        which = self.model.free[self.model.free > k.CENTRE]
        own, low, high = self.strokes[:, which], self.model.low[which], self.model.high[which]
        return np.asarray(((own <= low) | (own >= high)).any(axis=1))

    def fit(self, recount: bool) -> None:
        """Fit the strokes that there are; then split and merge them until their number holds."""
        for _ in range(MAX_ROUNDS):
            before = self.error
            self.apply(POLISH, self.penalty() / 4)
            if self.error > 0.98 * before:
                break
        if not recount:
            return
        self.apply(SPLIT)
        for done in range(MAX_ROUNDS):
            changes = self.apply(SPLIT) + self.apply(MERGE)
            self.apply(POLISH, self.penalty() / 4)
            if changes <= SETTLED * self.count * done:
                break

    def reach(self, target_snr: float) -> None:
        """Lower the penalty until SNR_v is on target, or no further stroke helps."""
        penalty = 6 * LARGEST_SHARE * self.trial.energy
        while self.snr_v() < target_snr + 0.05 and penalty > 1e-7 * self.trial.energy:
            penalty *= 0.7
            if self.apply(SPLIT, penalty):
                self.apply(POLISH, penalty)

    def snr_v(self) -> float:
        """Against the recording as it came. With a memory of 1 a whitened path is a velocity."""
        into = self.trial.axes[: self.model.dim, : self.model.dim].T / self.trial.scale
        seen = [np.diff(track.path, axis=0) @ into for track in self.tracks]
        model = self.model._replace(memory=1.0)
        errors = [
            steps - k.whitened_path(params, model, len(steps) + 1).reshape(-1, model.dim)[1:]
            for params, steps in zip(self.by_run(), seen, strict=True)
        ]
        return decibels(np.concatenate(seen), np.concatenate(errors))
