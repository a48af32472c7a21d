"""The paper's six speed profiles (Eqs. 6 to 11) with their moments (Table 2), and minimum jerk.

Each one names its columns of the stroke table in `parameters`, and overrides up to three methods
of `Profile`:

- `_law(t0, *values)` turns the values of those columns into SciPy's arguments.
- `_values(t0, *law)` turns SciPy's arguments back into the columns' values.
- `_match(wanted)` gives the columns' values for a bell with `wanted.mean` and `wanted.variance`,
  which starts at `wanted.t0` and, if it is bounded, ends at `wanted.end`.

Every value is an array with an element for each stroke. Where a method is not overridden, the
columns are SciPy's own: the shapes, `loc` less t0, and `scale`.

SciPy's arguments are the distribution's shapes, then `loc` and `scale`. In the table, times are in
seconds, `t0` is a stroke's onset and `te` its end. A wanted mean counts from `t0`.
"""

from typing import Any

import numpy as np
from scipy import special, stats

from workbench.ktt._types import Array, Columns, Law
from workbench.ktt.primitives.profiles import BellMoments, Profile


class _BuiltIn(Profile):
    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the name, so that a worker process uses its own built-in profile.

        That one then tabulates its CDFs (`Profile.lookup`) once, and not for each job.
        """
        return as_profile, (self.name,)


class _Gaussian(_BuiltIn):
    """A normal distribution whose mean lies `mu` after t0."""

    parameters = ("mu", "sigma")


class _Lognormal(_BuiltIn):
    """log(t - t0) is normal, with the mean `mu` and the SD `sigma`."""

    parameters = ("mu", "sigma")

    def _law(self, t0: Array, *values: Array) -> Law:
        mu, sigma = values
        return sigma, t0, np.exp(mu)

    def _values(self, t0: Array, *law: Array) -> Law:
        sigma, _, scale = law
        return np.log(scale), sigma

    def _match(self, wanted: BellMoments) -> Law:
        squared_sigma = np.log1p(wanted.variance / wanted.mean**2)
        return np.log(wanted.mean) - squared_sigma / 2, np.sqrt(squared_sigma)


class _Gamma(_BuiltIn):
    """t - t0 has a gamma distribution, of mean alpha beta and variance alpha beta^2."""

    parameters = ("alpha", "beta")  # beta is a scale, as in Eq. 7

    def _law(self, t0: Array, *values: Array) -> Law:
        alpha, beta = values
        return alpha, t0, beta

    def _values(self, t0: Array, *law: Array) -> Law:
        alpha, _, beta = law
        return alpha, beta

    def _match(self, wanted: BellMoments) -> Law:
        return wanted.mean**2 / wanted.variance, wanted.variance / wanted.mean


class _Beta(_BuiltIn):
    """(t - t0) / (te - t0) has a beta distribution."""

    parameters = ("alpha", "beta", "te")

    def _law(self, t0: Array, *values: Array) -> Law:
        alpha, beta, te = values
        return alpha, beta, t0, te - t0

    def _values(self, t0: Array, *law: Array) -> Law:
        alpha, beta, _, span = law
        return alpha, beta, t0 + span

    def _match(self, wanted: BellMoments) -> Law:
        """On (0, 1), a beta of mean m has the variance m (1 - m) / (alpha + beta + 1)."""
        span = wanted.end - wanted.t0
        unit_mean = wanted.mean / span
        alpha_plus_beta = unit_mean * (1 - unit_mean) * span**2 / wanted.variance - 1
        return alpha_plus_beta * unit_mean, alpha_plus_beta * (1 - unit_mean), wanted.end


class _MinimumJerk(_BuiltIn):
    """Flash and Hogan's reach, 10 u^3 - 15 u^4 + 6 u^5, which is the CDF of beta(3, 3)."""

    parameters = ("te",)

    def _law(self, t0: Array, *values: Array) -> Law:
        (te,) = values
        three = np.full_like(t0, 3)
        return three, three, t0, te - t0

    def _values(self, t0: Array, *law: Array) -> Law:
        *_, span = law
        return (t0 + span,)

    def from_moments(self, t0: Array, mean: Array, variance: Array, *_: Any) -> Columns:
        """Its two moments fix its start too, so t0 cannot be held."""
        # beta(3, 3) has the variance 1/28, so half the duration is sqrt(28 variance) / 2.
        half = np.sqrt(7 * variance)
        middle = t0 + mean
        return {"t0": middle - half, "te": middle + half}


class _DoubleBounded(_BuiltIn):
    """The double-bounded lognormal: log((t - t0) / (te - t)) is normal. It is Johnson's SB."""

    parameters = ("mu", "sigma", "te")

    def _law(self, t0: Array, *values: Array) -> Law:
        mu, sigma, te = values
        return -mu / sigma, 1 / sigma, t0, te - t0

    def _values(self, t0: Array, *law: Array) -> Law:
        a, b, _, span = law
        return -a / b, 1 / b, t0 + span

    def _match(self, wanted: BellMoments) -> Law:
        """By the delta method, since the moments have no closed form.

        `mu` is log((t - t0) / (te - t)) at the mean time. Its slope there is
        1 / (mean (1 - share)), and `sigma` is the SD of the time multiplied by that slope.
        """
        share = wanted.mean / (wanted.end - wanted.t0)
        sigma = np.sqrt(wanted.variance) / (wanted.mean * (1 - share))
        return special.logit(share), sigma, wanted.end


class _ExtremeValue(_BuiltIn):
    """The generalised extreme value distribution. SciPy's shape c is minus the usual `xi`."""

    parameters = ("xi", "mu", "sigma")

    def _law(self, t0: Array, *values: Array) -> Law:
        xi, mu, sigma = values
        return -xi, t0 + mu, sigma

    def _values(self, t0: Array, *law: Array) -> Law:
        c, loc, sigma = law
        return -c, loc - t0, sigma

    def _match(self, wanted: BellMoments) -> Law:
        c, mu, sigma = super()._match(wanted)
        return -c, mu, sigma


# A pair is the range that the fit allows a shape, under SciPy's name for it; a number fixes it.
PROFILES: dict[str, Profile] = {
    profile.name: profile
    for profile in (
        _Gaussian("gaussian", stats.norm),
        _Lognormal("lognormal", stats.lognorm, s=(0.08, 0.7)),
        _Gamma("gamma", stats.gamma, a=(2.5, 150)),
        _Beta("beta", stats.beta, a=(2.2, 16), b=(2.2, 40)),
        _DoubleBounded("dbl", stats.johnsonsb, a=(-1.5, 3), b=(0.9, 4)),
        _ExtremeValue("gev", stats.genextreme, c=(-0.15, 0.5)),
        _MinimumJerk("minimum_jerk", stats.beta, a=3, b=3),
    )
}


def as_profile(profile: str | Profile) -> Profile:
    """A built-in profile by its name, or the user's own as it is."""
    if isinstance(profile, Profile):
        if profile.name.lower() in PROFILES and type(profile) is Profile:
            raise ValueError(f"{profile.name!r} is a built-in profile. Give yours another name.")
        return profile
    name = str(profile).lower()
    if name not in PROFILES:
        raise ValueError(
            f"There is no profile {profile!r}. Choose one of {', '.join(PROFILES)}, "
            "or pass your own wb.Profile as profile=."
        )
    return PROFILES[name]
