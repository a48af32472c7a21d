"""The refined method: all of a run's parameters fitted jointly, and a search for their number.

`extraction` calls `extract`. This module decides what to try, and the compiled `search` tries it.

- *Params* have a row for each virtual target point. Row j > 0 also holds the stroke that leads to
  its point, in the columns that `model` names. Time is counted in samples.
- A *lobe* lasts from one minimum of the speed to the next. The trial's *width* is that of its usual
  lobe, and its *energy* the sum of squared speeds in its mean lobe.
- The *error* is the sum of squares of e[i] - memory e[i-1], for the errors of position e. With a
  *memory* of 0 that fits the positions, and otherwise it is a *whitened* fit, for AR(1) errors.
- A *sweep* goes along each run with one *move*: it refits (polishes), splits or merges strokes.
- A stroke is kept if it takes more than a *penalty* off the error.
- A trial's `tracks` are its runs, interpolated at even steps. `prepare` lays them end to end as a
  `Prepared` trial, with a `path` (sample, axis), a smoothed `speed` for each sample, the `noise`,
  and an `index` whose `offsets` are the runs' first samples.
- A set of lobes is an array (lobe, 2) of their first and last samples. `index.lobes(cuts)` gives
  those that result from cutting the runs at some samples. `narrow_lobes` are the trial's own with
  the wide ones halved, and `fixed_lobes` has a given number in each run, or one for each peak.
- `index.before` is the sample before each one (at a run's start, itself), `index.steps` takes
  differences within runs, and `index.counts` has each run's number of samples.
- The module `model` is imported as `k`. The columns that it names are, in order: ROLL, CENTRE,
  LOG_WIDTH, TURN, BEND, two shapes, TARGET (3), NORMAL (3), SPLIT_GAIN and MERGE_LOSS.

In the manual's symbols, the width is w, the energy E, the memory rho and the penalty lambda.

The constants that set the penalty were chosen on the signatures and simulated words of
``benchmarks/strokes.py``, for the true count on simulated words at the least loss of SNR on real
ones. Those that say when to stop are conventions, which only limit the work.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from workbench._support.arrays import offsets_of
from workbench._support.parallel import one_blas_thread, stop_if_cancelled
from workbench.ktt._types import Array, Columns, Found
from workbench.ktt.marks import BRIEF
from workbench.ktt.quality import decibels
from workbench.ktt.recording.lobes import lobe_samples
from workbench.ktt.recording.preparation import Prepared, prepare
from workbench.ktt.recording.sampling import Tracks
from workbench.ktt.recording.segmentation import fixed_lobes, narrow_lobes
from workbench.ktt.refined import model as k
from workbench.ktt.refined import parameters
from workbench.ktt.refined.drawing import whitened_path
from workbench.ktt.refined.search import MERGE, POLISH, SPLIT, sweep_runs
from workbench.ktt.refined.uncertainty import covariances
from workbench.ktt.settings import FitSettings

EVIDENCE = 14
"""The penalty, in units of the error's variance times the usual width, over which errors are alike.

That is BIC's charge for about seven unknowns.
"""
LARGEST_SHARE = 0.0105
LEAST_SHARE = 0.0004
"""The penalty's bounds, as shares of the mean lobe's energy: a visible ripple, and next to none."""
COARSE = 3.8
"""In samples. Below this width the samples miss a part of what a further stroke would explain."""
COARSE_POWER = 1.5
"""Below `COARSE`, the penalty's upper bound falls with this power of the width."""
WHITENED_EVIDENCE = 30
POSITION_EVIDENCE = 40
"""The least penalty in variances of white noise, for a whitened fit and for a fit of positions."""
GRID_EVIDENCE = 24
"""The least penalty in variances of rounding. For a unit q that is 24 q^2 / 12 = 2 q^2."""
STROKE_WIDTHS = 8
"""A stroke explains the samples of at most this many widths. Others belong to pauses."""
USUAL_SHAPES = 16
"""In a trial's mean shape, the middle of the range counts as this many strokes."""
PRIOR_SHARE = 0.07
"""One SD of the prior costs the error's variance, but at most this share of a stroke's penalty."""
NEAR_NOISE = 1.5
ONLY_NOISE = 1.2
"""In units of the sensor's noise: the error at which a fit of positions is tried, and is kept."""
FEW = 8
"""A lone run of up to this many strokes is also fitted from `fresh_starts`."""
REACH_POWER = 0.4
"""A fresh start cuts a run at the shares (j / n) to this power: for two strokes, at 76% of the way.

The first stroke of a reach covers most of the way, and each correction less.
"""
MAX_ROUNDS = 8
POLISHED = 0.98
"""Polishing ends when a sweep leaves more than this share of the error."""
SETTLED = 0.1
"""Round r, from 0, ends the search if it adds and removes at most r times this share of strokes."""
# With `target_snr`, the penalty falls by a factor from a first share of the energy to a last.
FIRST_SHARE = 6 * LARGEST_SHARE
PENALTY_FALL = 0.7  # slowly, so that the target is not overshot by many strokes
LAST_SHARE = 1e-7
SNR_MARGIN = 0.05
"""In dB. `target_snr` is overshot by this, since the fit cuts off the bells' tails.

The reported SNR is computed from the table, with whole bells, and differs by up to this much.
"""

Starts = Iterator[Columns | None]
"""For each run in turn, the rows of a stroke table to start from, if there are any."""


@one_blas_thread
def extract(trials: Sequence[Tracks], settings: FitSettings, starts: Starts) -> Found:
    """The number of strokes in each run, and their columns.

    `starts` gives, for each run in turn, the rows to start from if there are any. With
    `settings.scores_only`, the standard errors are left out.
    """
    fits = [fit_trial(tracks, settings, starts) for tracks in trials]
    runs = [params for fit in fits for params in fit.in_data_units()]
    covariance = (
        None if settings.scores_only else np.concatenate([fit.covariance() for fit in fits])
    )
    dim = fits[0].model.dim
    columns = parameters.to_columns(runs, covariance, dim, settings.profile, settings.curve)
    columns["mark"] = np.where(np.concatenate([fit.at_bound() for fit in fits]), "bound", "")
    return [len(params) - 1 for params in runs], columns


def fit_trial(tracks: Tracks, settings: FitSettings, starts: Starts) -> "TrialFit":
    """One trial's finished fit, with its number of strokes chosen as the settings say."""
    if settings.target_snr is not None:
        fit = TrialFit(tracks, settings, prepare(tracks).lobes, starts)
        fit.add_strokes_until(settings.target_snr)
        return fit
    # `strokes` is "auto" (search for the number), "keep" (as many as `starts` has), "peaks" (one
    # for each peak of the speed) or a number for each run.
    searching = settings.strokes in ("auto", "keep")
    lobes = narrow_lobes(tracks) if searching else fixed_lobes(tracks, settings.strokes)
    fit = TrialFit(tracks, settings, lobes, starts)
    fit.finish(recount=settings.strokes == "auto")
    if len(tracks) == 1 and fit.count <= FEW:
        return min([fit, *fresh_starts(fit, settings)], key=TrialFit.rank)
    return fit


def fresh_starts(fit: "TrialFit", settings: FitSettings) -> Iterator["TrialFit"]:
    """Other fits of a short run, such as a reach, where overlapping strokes can trap the search.

    If a number of strokes was asked for, the fits have that number. With "auto" they have fewer
    than `fit`. Every smaller number is tried if `fit` left only noise, which shows in a memory of
    0. Otherwise only as many strokes are given up as are *brief*: under `BRIEF` usual widths wide.

    Each number starts twice: from the run's own lobes, halved or joined to make that number, and
    from cuts at the shares of its way that `REACH_POWER` gives.
    """
    trial = fit.trial
    numbers: Sequence[int] = [settings.strokes] if isinstance(settings.strokes, int) else []
    if settings.strokes == "auto":
        not_brief = sum(fit.widths >= BRIEF * trial.width)
        fewest = max(not_brief, 1) if fit.model.memory else 1
        numbers = range(fewest, fit.count)
    whole_run = trial.index.lobes(trial.index.offsets[:1])  # one lobe, cut only at its start
    for number in numbers:
        shares = np.linspace(0, 1, number, endpoint=False) ** REACH_POWER
        (cuts,) = lobe_samples(trial.speed, whole_run, shares).astype(int)
        for lobes in (fixed_lobes(fit.tracks, number), trial.index.lobes(cuts)):
            other = TrialFit(fit.tracks, settings, lobes, iter([]))
            other.finish(recount=False)
            if other.count == number:
                yield other


def noise_penalty(trial: Prepared, memory: float, width: float) -> Array:
    """At each sample, the most that a stroke of this width could gain by fitting only noise.

    It is the larger of the manual's lambda_noise and lambda_grid. `trial.noise` has three
    variances: the `sensor`'s and the rounding's (`grid`) in position, and the `clock`'s in time.
    """
    noise = trial.noise
    speed = ndimage.maximum_filter1d(trial.speed, 2 * round(width) + 1)
    # The variance of the sensor, or that of the clock's errors at the highest speed nearby.
    white = np.maximum(noise.sensor, noise.clock * speed**2)
    # Whitening multiplies the power at the frequency f by about (1 - memory)^2 + memory f^2.
    # A stroke follows frequencies up to about 3 / width, and over all of them f^2 counts as 2.
    at_rest = (1 - memory) ** 2
    share = at_rest + memory * min(2, (3 / width) ** 2)
    evidence = WHITENED_EVIDENCE if memory else POSITION_EVIDENCE
    # While the pen creeps, its rounding error lasts: by convention, for a quarter of a width.
    rounding = GRID_EVIDENCE * noise.grid * (1 + at_rest * width / 4)
    return np.maximum(evidence * share * white, rounding)


class TrialFit:
    """The params of a trial's runs, which share one noise level and one penalty for a stroke.

    It starts with a stroke for each of the `lobes`, but from a table's rows in each run for which
    `starts` gives some.

    Attributes:
        trial: the recording in the fit's units, with its noise and its scales.
        frames: for each run, the map between those units and the data's.
        model: what the compiled code holds fixed: the primitive, the bounds, the prior, the memory,
            the number of axes (`dim`) and the indices of the fitted columns (`free`).
        params: those of all runs end to end, at the `offsets`.
        goal: the whitened recording, as (sample, axis).
        error: as the last sweep left it.
        floor: at each sample, the `noise_penalty`.
    """

    def __init__(
        self,
        tracks: Tracks,
        settings: FitSettings,
        lobes: Array,
        starts: Starts,
    ) -> None:
        self.tracks = tracks
        self.trial = prepare(tracks)
        self.frames = [parameters.Frame.of(track, self.trial) for track in tracks]
        self.model = parameters.model(self.trial, settings.profile, settings.curve)
        runs = parameters.from_lobes(self.trial, lobes)
        for run, frame in enumerate(self.frames):
            if rows := next(starts, None):
                runs[run] = frame.to_fit(
                    parameters.from_rows(rows, settings.profile, settings.curve)
                )
        self.params = np.concatenate(runs)
        self.offsets = offsets_of(np.array([len(params) for params in runs]))
        self.params[:, k.TURN] *= settings.curve.turns  # False for a line, which must not turn
        self.whiten(memory=np.exp(-1 / self.trial.width))  # errors are alike over a lobe's width
        self.apply(POLISH)

    @property
    def strokes(self) -> Array:
        """The params without each run's first row, which is only a point."""
        return np.delete(self.params, self.offsets[:-1], axis=0)

    @property
    def widths(self) -> Array:
        """Those of the strokes' bells, in samples."""
        return np.exp(self.strokes[:, k.LOG_WIDTH])

    @property
    def count(self) -> int:
        """The number of strokes."""
        return len(self.params) - len(self.tracks)

    @property
    def coordinates(self) -> float:
        """How many coordinates the strokes explain. Those of long pauses do not count."""
        return min(len(self.goal), STROKE_WIDTHS * self.trial.width * self.count) * self.model.dim

    @property
    def variance(self) -> float:
        """The residual variance: the error over the coordinates less the unknowns.

        The divisor is at least a quarter of the coordinates, however many unknowns there are.
        """
        unknowns = self.count * len(self.model.free)
        coordinates = self.coordinates
        return self.error / max(coordinates - unknowns, coordinates / 4)

    def whiten(self, memory: float) -> None:
        """From now on, fit r[i] - memory r[i-1]: the positions at 0, the velocities at 1."""
        self.model = self.model._replace(memory=memory)
        path = self.trial.path
        self.goal = np.ascontiguousarray(path - memory * path[self.trial.index.before])
        self.error = np.inf
        self.floor = noise_penalty(self.trial, memory, self.trial.width)
        self.least_penalty = max(self.floor.min(), LEAST_SHARE * self.trial.energy)
        # The search notes what each failed split gained and each failed merge lost, so as not to
        # repeat them. Under a new error those notes are void, and these values mean "not tried".
        self.params[:, k.SPLIT_GAIN] = np.inf
        self.params[:, k.MERGE_LOSS] = 0

    def penalty(self) -> float:
        """What a stroke must take off the squared error to be kept.

        As in BIC, it must be worth a fixed multiple of the errors' variance.
        But it is always kept if it explains `LARGEST_SHARE` of a lobe, and never if it explains
        next to nothing or if the sensor's noise alone could have paid for it.
        """
        trial = self.trial
        most = LARGEST_SHARE * trial.energy * min(trial.width / COARSE, 1) ** COARSE_POWER
        asked = min(EVIDENCE * trial.width * self.variance, most) if self.model.memory else 0
        return max(asked, self.least_penalty)

    def apply(self, move: int, penalty: float | None = None) -> int:
        """Sweep each run with a move. Returns how many strokes were added or removed.

        Without a `penalty`, each sample gets the larger of `self.penalty()` and its `floor`. A
        given penalty holds at all samples as it is.
        """
        stop_if_cancelled()
        before = self.count
        floor = 0 if penalty else self.floor
        penalty = penalty or self.penalty()
        # The manual's alpha: the weight of the prior against the squared error.
        prior = min(PRIOR_SHARE * penalty, self.error / self.coordinates)
        self.model = self.model._replace(prior_weight=prior)
        self.params, self.offsets, self.error = sweep_runs(
            self.params,
            self.offsets,
            self.model,
            self.goal,
            self.trial.index.offsets,
            move,
            np.full(len(self.goal), np.maximum(penalty, floor)),
        )
        # The prior draws shapes to the trial's mean, which is shrunk to the middle of their range.
        # A run's first row has no stroke. Its shapes are 0.5, so it adds nothing to the sum.
        departures = (self.params[:, parameters.SHAPES] - 0.5).sum(axis=0)
        self.model.mean[parameters.SHAPES] = 0.5 + departures / (self.count + USUAL_SHAPES)
        return abs(self.count - before)

    def finish(self, recount: bool) -> None:
        """The fit with the present number of strokes, or with the number that pays.

        Under white noise plain least squares is the best fit. So where little else is left the
        positions are fitted alone, and that fit is kept if it does leave nothing but the noise.
        """
        self.fit(recount)
        if self.error < NEAR_NOISE * self.error_of_noise():
            whitened = (self.params.copy(), self.offsets, self.model, self.error)
            self.whiten(0.0)
            self.fit(recount)
            if self.error > ONLY_NOISE * self.error_of_noise():
                self.params, self.offsets, self.model, self.error = whitened

    def fit(self, recount: bool) -> None:
        """Fit the strokes that there are; then split and merge them until their number holds."""
        for _ in range(MAX_ROUNDS):
            before = self.error
            self.polish()
            if self.error > POLISHED * before:
                break
        if not recount:
            return
        self.apply(SPLIT)
        for done in range(MAX_ROUNDS):
            changes = self.apply(SPLIT) + self.apply(MERGE)
            self.polish()
            if changes <= SETTLED * self.count * done:
                break

    def polish(self) -> None:
        """Refit all strokes, more finely than after a split or a merge.

        The solver's tolerance is a share of the penalty, so a quarter of the penalty tightens it.
        """
        self.apply(POLISH, self.penalty() / 4)

    def add_strokes_until(self, target_snr: float) -> None:
        """Lower the penalty until SNR_v is on target, or no further stroke helps."""
        penalty = FIRST_SHARE * self.trial.energy
        while self.snr_v() < target_snr + SNR_MARGIN and penalty > LAST_SHARE * self.trial.energy:
            penalty *= PENALTY_FALL
            if self.apply(SPLIT, penalty):
                self.apply(POLISH, penalty)

    def snr_v(self) -> float:
        """The signal-to-noise ratio of the velocity, in dB."""
        index = self.trial.index
        model = self.model._replace(memory=0.0)
        paths = [whitened_path(params, model, samples) for params, samples in self._runs()]
        error = self.trial.path - np.concatenate(paths)
        return decibels(index.steps(self.trial.path), index.steps(error))

    def rank(self) -> tuple[float, float]:
        """What `fresh_starts` are compared by; the least is the best.

        A fit of positions, which leaves only noise, beats any whitened one. Then the error counts,
        plus each stroke's `noise_penalty`, averaged over the samples by their squared speed.
        """
        memory = self.model.memory
        widths = np.minimum(self.widths, self.trial.width)
        floors = [noise_penalty(self.trial, memory, width) for width in widths]
        return memory, self.error + np.average(floors, axis=1, weights=self.trial.speed**2).sum()

    def error_of_noise(self) -> float:
        """The squared error that the sensor's white noise alone would leave.

        For independent e, e[i] - memory e[i-1] has 1 + memory^2 times the variance of e.
        """
        return self.trial.noise.sensor * (1 + self.model.memory**2) * self.goal.size

    def in_data_units(self) -> list[Array]:
        """Each run's params, in the data's coordinates and seconds."""
        runs = zip(self.frames, self._runs(), strict=True)
        return [frame.to_data(params) for frame, (params, _) in runs]

    def covariance(self) -> Array:
        """Each stroke's covariance in the data's units, at the variance of the errors left."""
        runs = [covariances(params, self.model, samples) for params, samples in self._runs()]
        # Of the columns that get a standard error, only the centre changes its unit, from samples
        # to seconds. All runs share that step, so the first one's frame serves.
        units = self.frames[0].matrix.diagonal()[: k.NORMAL]
        return self.variance * np.outer(units, units) * np.concatenate(runs)

    def at_bound(self) -> Array:
        """Which strokes have a width, a turn, a bend or a shape that only its bound holds."""
        fitted = self.strokes[:, : k.NORMAL]  # the columns that `model` has bounds for
        held = (fitted <= self.model.low) | (fitted >= self.model.high)
        # The columns after CENTRE are those four kinds, and the point, whose bounds are infinite.
        checked = self.model.free[self.model.free > k.CENTRE]
        return np.logical_or.reduce(held.T[checked])

    def _runs(self) -> Iterator[tuple[Array, int]]:
        """Each run's params, and its number of samples."""
        runs = np.split(self.params, self.offsets[1:-1])
        return zip(runs, self.trial.index.counts, strict=True)
