"""The result of `fit_langevin`.

`LangevinFit` inherits its estimates and tables from `Results`, and from `Summarised` the printing
of its `summary`. A *level* is a value of the label `by`. `judge` returns the verdict on some checks
twice: as a word, and as a sentence. The private fields are:

    _treatment     which samples were fitted, and whether they were cleaned
    _trials        a row for each trial, with its ``participant`` and its fitted steps, ``rows``
    _step_length   the root mean square of the distances that the fitted steps cover
    _surfaces      each level's strengths with their covariance; ``table`` tests weighted sums
    _cautions      the sentences of `notes`
    _favoured      the findings of `preference` on the same data, worked out when first read
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels
from workbench._support.arrays import Floats
from workbench._support.display import Summarised, Summary
from workbench._support.wording import count, sampling_rate
from workbench.langevin.fit import findings, stored
from workbench.langevin.fit.corrected.likelihood import Likelihood
from workbench.langevin.fit.favoured import Favoured
from workbench.langevin.fit.methods import methods_paragraph
from workbench.langevin.fit.recording.samples import Treatment
from workbench.langevin.fit.tables import Results
from workbench.langevin.fit.verdict import Check, Verdict, judge
from workbench.langevin.model import given_labels
from workbench.langevin.terms import Intercept, Place, Polynomial, Potential, Spring


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LangevinFit(Results, Summarised):
    """A fitted Langevin equation. Forces are in the data's units, with friction 1.

    Attributes:
        model: The fitted equation, to change or to simulate.
        mass: In seconds, averaged over the levels of `by`. It is 0 without momentum, and NaN where
            the data support none. ``mass_interval`` is its 95% interval.
        influence: For each kind of feature and each level, its ``depth`` (the surface makes the
            mover exp(depth) times as likely there) and the ``speed`` there, as a ratio to that
            elsewhere; and the mean ``drift`` along each axis.
        coefficients: The strengths; for the paper's method, the regression's (Table II).
        feature_strengths: Each feature term's strength for each level, by either method.
        comparisons: Level b minus level a for those, each feature term, the mass, the noise and
            the time at rest, and a test of the general surface.
            ``p_adjusted`` has Holm's correction.
        effects: The same for each term of the formula. For a speed, the mass and the noise,
            ``estimate`` is the change of the logarithm, as ``unit`` says.
        dynamics: The mass, noise, diffusion, tracker noise and share of time at rest of each level,
            with intervals.
        noise: The random force's covariance over one second, with intervals.
        tracker_noise: Each axis's standard deviation of position error.
        variation: Standard deviations between people; for the mass and noise, of the logarithm.
        sizes: The radii and widths that were estimated, with their intervals.
        shams: The z score of each feature term at sham places, and at its ``real`` one.
        log_likelihood: By maximum likelihood, also where the coefficients are by REML. It is of so
            many ``steps``, of ``step`` seconds on average, and has ``n_parameters``.
        converged: Whether the search for the likeliest values ended.
        method: This, ``momentum``, ``reml`` and ``formula`` are as they were given.
        checks: The checks behind the `verdict`: the quick ones, or all after `check_fit`.
        set_aside: What was done to the samples, in a sentence.
        left_out: With ``strict=False``, a sentence on each thing that the data could not support.
    """

    method: str
    reml: bool
    momentum: bool
    _treatment: Treatment
    _trials: pd.DataFrame
    step: float  # the mean of those fitted, in seconds
    _step_length: float
    sizes: pd.DataFrame
    formula: str | None = None
    shams: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["term", "z_score", "real"])
    )
    _likelihood: Likelihood | None = None  # the corrected method's, to score other data
    checks: tuple[Check, ...] = ()
    set_aside: str = ""
    left_out: tuple[str, ...] = ()
    _favoured: Favoured = field(default_factory=Favoured)

    @property
    def terms(self) -> Potential:
        """The potential, with any estimated radius or width filled in.

        It lacks the intercept and the spring, which the paper's method adds to the user's terms.
        """
        return self.model.terms.without(Intercept, Spring)

    @property
    def by(self) -> str | None:
        """The label whose levels each have an equation."""
        return self.model.by

    @property
    def rate(self) -> float:
        """The rate of the recording, in samples a second."""
        return self.model.rate

    @property
    def bic(self) -> float:
        """Lower is better. Each axis of each step counts as an observation, as in lme4."""
        observations = self.steps * self.model.dims
        return float(self.n_parameters * np.log(observations) - 2 * self.log_likelihood)

    @property
    def verdict(self) -> Verdict:
        """``"holds"``, ``"doubtful"`` or ``"fails"``, by its `checks`."""
        return judge(self.converged, self.checks)[0]

    @property
    def preference_findings(self) -> list[str]:
        """The findings of `preference` on the fitted data. They hold whatever the verdict."""
        return self._favoured.findings

    @property
    def findings(self) -> list[str]:
        """What the fit shows, in sentences, the most important first; none if it fails."""
        return [] if self.verdict == "fails" else findings.findings(self, self.formula is not None)

    @property
    def notes(self) -> list[str]:
        """Reasons to be careful with this fit, in words."""
        if len(self.sizes):
            known = "The strengths' intervals take each estimated radius or width as known."
            return [*self._cautions, known]
        return list(self._cautions)

    @property
    def methods(self) -> str:
        """How the fit was made, for a paper's methods section."""
        return methods_paragraph(self)

    def refit(self, ds: xr.Dataset, **changes: Any) -> "LangevinFit":
        """The same model fitted to `ds`, with any of `fit_langevin`'s arguments changed."""
        import workbench  # the one place where a result calls back on the function that made it

        same = {"potential": self.terms, "by": self.by, "method": self.method, "reml": self.reml}
        same |= {"momentum": self.momentum, "formula": self.formula, "clean": self._treatment.clean}
        return workbench.fit_langevin(ds, **same | changes)  # type: ignore[arg-type]

    def force(self, points: ArrayLike, /, **labels: Any) -> Floats:
        """The force at (n, d) points, on a ``stimulus=`` and for a level of `by`."""
        return self.model.force(points, **labels)

    def potential(self, points: ArrayLike, /, **labels: Any) -> Floats:
        """The surface's height at (n, d) points, up to a constant."""
        return self.model.potential(points, **labels)

    def potential_interval(
        self, points: ArrayLike, /, *, time: float = 0.0, labels: Labels | None = None, **named: Any
    ) -> pd.DataFrame:
        """The height above its mean over the visited positions, with pointwise 95% intervals."""
        place, level = self.model.place(points, time, given_labels(labels, named))
        terms = self.model.terms
        visited = Place(np.asarray(self.model.visited), place.features, time)
        # A `Place` is points among a stimulus's features. `heights` is (point, strength), with each
        # strength at 1, so a point's height is the sum of the strengths with those weights.
        heights = terms.heights(place) - terms.heights(visited).mean(axis=0)
        return self._surfaces[level].table(heights).drop(columns="p")

    def support(self, points: ArrayLike) -> Floats:
        """How well data surround each of (n, d) points: 1 among them, and 0 far from them."""
        return self.model._support(points)

    def summary(self) -> Summary:
        """What the fit prints: the answer, how sure it is, how it comes about, and the tables."""
        fine = "passes", "does not apply"
        sentences = [
            *self.preference_findings,
            judge(self.converged, self.checks)[1],
            *(check.sentence for check in self.checks if check.grade not in fine),
            *self.findings,
            self._description(),
            self.set_aside,
            *(f"Note: {note}" for note in self.notes),
            *(f"Note: Left out: {what}" for what in self.left_out),
        ]
        title, *rest = filter(None, sentences)
        return Summary(title, rest, {} if self.verdict == "fails" else self._tables())

    def _description(self) -> str:
        """What was fitted, and to how much."""
        trials = self._trials[self._trials.rows > 0]
        model = f"{self.method} method" if self.momentum else f"{self.method} method, no momentum"
        model += f": {self.terms}"
        if design := self.formula or self.by:
            model += f", by {design}"
        data = f"{count(self.steps, 'step')} at {sampling_rate(1 / self.step)}"
        data += f" in {count(len(trials), 'trial')}"
        if (people := trials.participant.nunique()) > 1:
            data += f" of {people} participants"
        scores = f"log-likelihood {self.log_likelihood:,.1f}, BIC {self.bic:,.1f}"
        return f"Langevin fit, {model}. {data}; {scores}."

    def _tables(self) -> dict[str, pd.DataFrame]:
        """The polynomial's coefficients mean nothing alone, so only the paper's table has them."""
        coefficients = self.coefficients
        if self.method == "paper":
            caption = "Coefficients on the regression's scale, with 95% intervals"
        else:
            caption = "Strengths, with 95% intervals; fit.coefficients has the polynomial's too"
            dims = self.model.dims
            powers = set(self.terms.names(dims)) - set(self.terms.without(Polynomial).names(dims))
            # A row is named as "x^2" or, where it differs between levels, as "x^2 [level]".
            coefficients = coefficients[
                ~coefficients.index.str.split(" [", regex=False).str[0].isin(powers)
            ]
        tables = {
            "Depth (log of times as likely), speed (times as fast) and drift": self.influence,
            f"Differences by {self.by}: level b minus level a": self.comparisons,
            "Effects of the formula's terms": self.effects if self.formula else pd.DataFrame(),
            caption: coefficients,
            "Estimated radii and widths": self.sizes,
            "Dynamics, in seconds and the data's units": self.dynamics,
        }
        if self.by is None:
            tables = {
                name: table.drop(columns="level", errors="ignore") for name, table in tables.items()
            }
        return {name: table for name, table in tables.items() if len(table)}

    def to_dataset(self) -> xr.Dataset:
        """The fit as `wb.save` stores it."""
        return stored.packed(self)

    @classmethod
    def from_dataset(cls, packed: xr.Dataset, *, terms: Any = None) -> "LangevinFit":
        """A stored fit. `terms` gives back any of the user's own, which cannot be stored."""
        return cls(**stored.fields_of(packed, terms))
