"""The time near a kind of feature over the time that chance gives, and the two tests of that ratio.

Nearly any place differs from the average, for every mover alike. So a claim needs two things: the
units agree (a t test of the ratio's logarithm), and the real layout stands out among its placebos
(a Monte Carlo test). The p value is the larger of the two. `analysis` calls this for each kind.

A *spell* is a trial or a block of one, and a *level* a group of spells that gets its own ratio. The
*units* are what counts as independent: people or, of too few, trials or blocks. A *layout* is the
real one, which always comes first, or a placebo. Its *zone* is the area within a radius of it.

`Nearness` has the measurements. It measures the real layout at every sample, and the placebos only
at the *moments*, which are some thousands of samples evenly spread in time. A *ring* is an index
into its ascending `radii`. A table of spells has each one's ``trial``, ``person``, ``level`` (a
number) and ``seconds``.

The order of use is `Evidence.of`, `ranking`, `clearest` to choose a radius, and `ratios`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from workbench._support.arrays import Floats, Ints
from workbench._support.wording import SIGNIFICANT
from workbench.preferences.nearness import Nearness
from workbench.preferences.spells import units_of
from workbench.stats import mean_test, t_test

# The Monte Carlo test's 5% of false alarms are split unevenly: 4% above and 1% below. A favoured
# place can top all others, while a shunned one can at best tie with the many that are empty anyway.
UPPER_TAIL = 0.8
LOWER_TAIL = 0.2
_BAND = (SIGNIFICANT * LOWER_TAIL, 1 - SIGNIFICANT * UPPER_TAIL)  # the quantiles that it accepts


class Ranking(NamedTuple):
    """The real layout among its placebos, for one division of the spells into levels."""

    spells: pd.DataFrame  # `Spells.table`, with whether the kind is ``present``, and a ``weight``
    average: csr_array  # (level, spell): a product with it gives each level's weighted mean
    ratios: Floats  # (layout, level, radius), measured at the moments alone
    scores: Floats  # (layout, level, radius): how far each ratio stands out among the layouts'


class Ratios(NamedTuple):
    """One kind's results for one division of the spells into levels."""

    table: pd.DataFrame  # a row for each level that has the kind
    curve: pd.DataFrame  # a row for each such level and each radius
    values: pd.Series  # by trial, a value whose mean in its level is that level's ratio


@dataclass(frozen=True)
class Evidence:
    """The shares of time in one kind's zones, and the shares that chance would give."""

    nearness: Nearness
    share: Floats  # (spell, radius)
    chance: Floats  # (spell, radius)
    sizes: Floats  # (layout, radius): each zone's area over the real one's
    edge: Floats  # (radius,): the real zone's perimeter / area, over that of the placebos' zones

    @classmethod
    def of(cls, nearness: Nearness) -> "Evidence":
        """Chance is the placebos' mean share or, for fixed features, their zone's share of area.

        Placebos that are shifted in time, or dealt from other trials, are the study's own zones,
        so `sizes` and `edge` are 1. Fixed features are moved to "places" all over the arena, where
        a zone may be cut off by the arena's edge, and both are measured.
        """
        share = nearness.shares()
        if nearness.placebos.way != "places":
            ones = np.ones_like(nearness.radii)
            return cls(nearness, share, nearness.placebo_shares(), ones[None], ones)
        areas = nearness.areas()
        real = areas[0]
        moved = areas[1:].sum(axis=0)
        # A mover with no preference enters a zone in proportion to its perimeter within the arena.
        # That is dA/dr, for the area A within the radius r. A zone that is half of a square arena
        # can be entered along one side only, but along more once it is moved, so entries must be
        # corrected by (dA / A of the real zone) / (dA / A of the moved ones). The dr cancels.
        edge = _quotient(np.gradient(real) * moved, real * np.gradient(moved), 1.0)
        chance = np.broadcast_to(real, share.shape)
        return cls(nearness, share, chance, _quotient(areas, real, 1.0), edge)

    def ranking(self, spells: pd.DataFrame) -> Ranking:
        """Rank the layouts within each ``level`` of a `Spells.table`.

        In a level's mean each person counts alike, and so does each of a person's trials and each
        of a trial's blocks. A trial that lacks the kind does not count.
        """
        spells = spells.assign(present=self.nearness.placebos.present[spells.trial])
        people = spells.groupby(["present", "level"]).person.transform("nunique")
        trials = spells.groupby(["present", "level", "person"]).trial.transform("nunique")
        blocks = spells.groupby("trial").trial.transform("size")
        weight = (spells.present / (people * trials * blocks)).to_numpy()
        level = spells.level.to_numpy()
        average = csr_array((weight, (level, spells.index)))
        shares = self.nearness.layout_shares(level, weight)  # (layout, level, radius)
        chances = average @ self.chance * self.sizes[:, None]  # in proportion to each zone's area
        ratios = _quotient(shares, chances, otherwise=0.0)
        return Ranking(spells.assign(weight=weight), average, ratios, self._scores(ratios))

    def clearest(self, pooled: Ranking, tried: Ints, least_avoided: float) -> Ints:
        """For each layout, the number of the radius among those `tried` where it stands out most.

        Every placebo makes the same choice as the real layout, so that choosing flatters no test.
        Within radii under `least_avoided`, only an excess of time counts as standing out, since a
        body cannot bring its centre right up to a wall or an object. The `pooled` ranking has a
        single level, so the choice cannot make a difference between levels.
        """
        scores = pooled.scores[:, 0]
        clarity = np.where(self.nearness.radii < least_avoided, scores, abs(scores))
        tried = tried[::-1]  # of equally clear ones, the widest says the most
        return tried[clarity[:, tried].argmax(axis=1)]

    def ratios(self, ranking: Ranking, choice: Ints) -> Ratios:
        """Each level's ratio with its tests. `choice` has the number of each layout's radius."""
        radii = self.nearness.radii
        ring = choice[0]  # the real layout's
        shares = ranking.average @ self.share  # (level, radius), as are the next two
        chances = ranking.average @ self.chance
        # Rounded, so that a zone which holds everything has a ratio of exactly 1.
        by_radius = np.where(shares > 0, _quotient(shares, chances, np.nan), 0.0).round(12)
        share, chance, ratio = (each[:, ring] for each in (shares, chances, by_radius))

        # The delta method: for spells with shares s and chances c, R = mean(s) / mean(c) varies as
        # the mean of the errors (s - R c) / mean(c) does. R + error is a spell's ``value``.
        level = ranking.spells.level
        level_ratio = ratio[level]
        residual = self.share[:, ring] - level_ratio * self.chance[:, ring]
        error = _quotient(residual, chance[level], np.nan)
        spells = ranking.spells.assign(value=level_ratio + error, error=error)
        spells = spells[spells.present]

        habits, entry_rate = self._habits(ranking, ring, ratio)
        # (layout, level): each layout's score at the radius that it chose.
        scores = ranking.scores[np.arange(len(choice)), :, choice]
        table = pd.DataFrame(
            {"radius": radii[ring], "share": share, "chance": chance, "ratio": ratio, **habits}
        ).assign(p_placebos=_among_placebos(ratio, scores))
        # Entries for each second in the zone, times the share of time there, are visits a second.
        tests = {
            number: _among_units(of_level, ratio[number], (entry_rate * chance)[number])
            for number, of_level in spells.groupby("level")
        }
        table = pd.DataFrame(tests).T.join(table).reset_index(names="level")

        low, high = np.quantile(ranking.ratios[1:], _BAND, axis=0)
        columns = {"ratio": by_radius, "chance_low": low, "chance_high": high}
        curve = pd.DataFrame(
            {name: values[table.level].ravel() for name, values in columns.items()},
            pd.MultiIndex.from_product([table.level, radii], names=["level", "distance"]),
        )
        return Ratios(table, curve.reset_index(), spells.groupby("trial").value.mean().dropna())

    def _habits(
        self, ranking: Ranking, ring: int, ratio: Floats
    ) -> tuple[dict[str, Floats], Floats]:
        """How each level's `ratio` comes about: by more visits, or by longer ones.

        The time in a zone is the number of visits times their mean length, the *stay*. So
        ratio = visits * stay, where each is a multiple of what the placebos get.

        Returns:
            The columns ``visits``, ``stay`` and ``speed``; and the entries into the placebos' zones
            for each second spent in them. All have a value for each level.
        """
        real = self.nearness.habits(ring)
        placebo = self.nearness.placebo_habits(ring)
        placebo = placebo._replace(entries=placebo.entries * self.edge[ring])
        # Habits are three arrays over the spells: the time in the zone, the entries and the path
        # there. The placebos' are sums over all of them, a factor that cancels in each result.
        by_chance = np.array(placebo) @ ranking.average.T  # (habit, level)
        time, entries, path = _quotient(np.array(real) @ ranking.average.T, by_chance, np.nan)
        stay = _quotient(time, entries, np.nan)
        columns = {
            "visits": np.where(ratio == 0, 0.0, _quotient(ratio, stay, np.nan)),
            "stay": stay,
            "speed": _quotient(path, time, np.nan),
        }
        chance_time, chance_entries, _ = by_chance
        return columns, _quotient(chance_entries, chance_time, 0.0)

    def _scores(self, ratios: Floats) -> Floats:
        """How far each layout stands out among all: its rank from the middle, and then its z score.

        `ratios` and the result are (layout, level, radius), and ranks are among the layouts. They
        put every radius on one scale (Westfall and Young's min-p). z is divided by the number of
        layouts, which leaves it too small to overturn a rank, so that it only decides between radii
        at which a layout has the same rank.

        A ratio's spread falls with the root of its zone's area, so an excess counts for less in a
        placebo that is mostly outside the arena. Empty zones tie, whatever their size.
        """
        excess = np.sqrt(ratios) - 1  # the root evens out the variance, as for a count
        excess = np.where(excess > 0, excess * np.sqrt(self.sizes[:, None]), excess)
        excess = excess.round(9)  # the last bit would break exact ties differently in other units
        rank = pd.DataFrame(excess.reshape(len(excess), -1)).rank().to_numpy().reshape(excess.shape)
        z = _quotient(excess - excess.mean(axis=0), excess.std(axis=0).round(9), 0.0)
        return rank - rank.mean(axis=0) + z / len(excess)


def _among_units(spells: pd.DataFrame, ratio: float, visit_rate: float) -> dict[str, Any]:
    """A level's interval of its ratio, and the test that it is 1, from its spells' errors.

    If nobody came near, the errors have no spread. The p value is then Poisson's chance of no visit
    at all, where chance makes `visit_rate` visits a second.
    """
    if ratio == 0:
        p = np.exp(-visit_rate * spells.seconds.sum())
        return {"ci_low": np.nan, "ci_high": np.nan, "p_units": p}
    # Each unit's part in the ratio's error. Their sum is the mean of n times each, for n units, so
    # `mean.se` is the ratio's standard error, and that over the ratio is its logarithm's.
    errors = (spells.weight * spells.error).groupby(units_of(spells)).sum().to_numpy()
    mean = mean_test(errors * len(errors))
    test = t_test(np.log(ratio), mean.se / ratio, mean.df)
    return {"ci_low": np.exp(test.ci_low), "ci_high": np.exp(test.ci_high), "p_units": test.p[()]}


def _among_placebos(ratio: Floats, scores: Floats) -> Floats:
    """Each level's Monte Carlo p value, from the (layout, level) `scores`.

    It is the share of all layouts that go as far as the real one, over its tail's share, just as a
    two-sided test with equal tails divides by 1/2. The highest of 200 gets 1 / 200 / 0.8 = 0.006.
    """
    real = scores[0]
    above = np.mean(scores >= real, axis=0) / UPPER_TAIL
    below = np.mean(scores <= real, axis=0) / LOWER_TAIL
    return np.where(ratio > 1, above, below).clip(max=1.0)


def _quotient(top: Floats, bottom: Floats, otherwise: float) -> Floats:
    """`top` over `bottom` where that is above zero, and `otherwise` elsewhere."""
    is_positive = bottom > 0
    return np.where(is_positive, top / np.where(is_positive, bottom, 1.0), otherwise)
