"""The time near a kind of feature over the time that chance gives, and the two tests of that ratio.

Nearly any place differs from the average, for every mover alike. So a claim needs two things: the
units agree (a t test of the ratio's logarithm), and the real layout stands out among its placebos
(a Monte Carlo test). The p value is the larger of the two.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints
from workbench._support.wording import SIGNIFICANT
from workbench.preferences.nearness import Habits, Nearness
from workbench.preferences.spells import units_of
from workbench.stats import mean_test, t_test

# The Monte Carlo test spends this share of its level on the upper tail. A favoured place can top
# all others, while a shunned one can at best tie with the many that are empty anyway.
UPPER_TAIL = 0.8
_BAND = (SIGNIFICANT * (1 - UPPER_TAIL), 1 - SIGNIFICANT * UPPER_TAIL)


class Ratios(NamedTuple):
    """One kind's results for one division of the spells into levels."""

    table: pd.DataFrame  # a row for each level
    curve: pd.DataFrame  # a row for each level and radius
    values: Floats  # for each spell, a value whose mean in its level is that level's ratio


@dataclass(frozen=True)
class Evidence:
    """One kind's shares of time, and those of chance."""

    nearness: Nearness
    spells: pd.DataFrame  # the spells of the trials that have the kind
    share: Floats  # (spell, radius)
    chance: Floats  # (spell, radius)
    sizes: Floats  # (layout, radius): each zone's area over the real one's
    edge: Floats  # (radius): the real zone's edge for its area, over that of the placebos' zones

    @classmethod
    def of(cls, nearness: Nearness, stimulus: Ints) -> "Evidence":
        """Where a feature never moves, chance is the share of the arena that its zone takes."""
        table = nearness.spells.table
        share = nearness.shares()
        if nearness.placebos.way == "places":
            areas = nearness.areas(stimulus)
            chance = np.broadcast_to(areas[0], share.shape)
            sizes = _quotient(areas, areas[0], 1.0)
            # Chance enters a zone in proportion to its edge within the arena. Half an arena has one
            # such edge, and more once it is moved.
            edges = np.gradient(areas, axis=1)
            edge = _quotient(
                edges[0] * areas[1:].sum(axis=0), areas[0] * edges[1:].sum(axis=0), 1.0
            )
        else:
            chance = nearness.placebo_shares()
            sizes = np.ones((len(nearness.placebos) + 1, 1))
            edge = np.ones(len(nearness.radii))
        spells = table[nearness.placebos.present[table.trial]]
        return cls(nearness, spells, share, chance, sizes, edge)

    def clearest(self, tried: Ints, least_avoided: float) -> Ints:
        """For the real layout and each placebo, the radius among `tried` where it stands out most.

        Within radii under `least_avoided`, only an excess of time counts as standing out.
        The choice is blind to the levels, so it cannot make a difference between them.
        """
        everybody = np.zeros(len(self.share), np.int64)
        scores = self._scores(self._layout_ratios(everybody))[:, 0]
        clarity = np.where(self.nearness.radii < least_avoided, scores, abs(scores))
        tried = tried[::-1]  # of equally clear ones, the widest says the most
        return tried[clarity[:, tried].argmax(axis=1)]

    def ratios(self, level: Ints, choice: Ints) -> Ratios:
        """The results for spells with these numbers of a `level`.

        `choice` has the number of each layout's radius, and the real layout's comes first.
        """
        nearness = self.nearness
        ring = choice[0]
        weights = self._weights(level)
        layout_ratios = self._layout_ratios(level)
        scores = self._scores(layout_ratios)[np.arange(len(choice)), :, choice]
        habits = nearness.habits(ring)
        placebo_habits = nearness.placebo_habits(ring)
        placebo_habits = placebo_habits._replace(entries=placebo_habits.entries * self.edge[ring])
        values = np.full(len(level), np.nan)
        rows = []
        curves = []
        for number, spells in self.spells.groupby(level[self.spells.index]):
            chosen = spells.index.to_numpy()
            weight = np.where(level == number, weights, 0.0)
            share = weight @ self.share
            chance = weight @ self.chance
            # Rounded, so that a zone which holds everything has a ratio of exactly 1.
            ratio = np.where(share > 0, _quotient(share, chance, np.nan), 0.0).round(12)
            # The delta method: a ratio of means varies as the mean of these values does.
            residual = self.share[chosen, ring] - ratio[ring] * self.chance[chosen, ring]
            values[chosen] = ratio[ring] + _quotient(residual, chance[ring], np.nan)
            errors = (
                pd.Series(weight * (values - ratio[ring]))[chosen].groupby(units_of(spells)).sum()
            )
            entry_rate = _quotient(placebo_habits.entries @ weight, placebo_habits.time @ weight, 0)
            chance_visits = entry_rate * chance[ring] * spells.seconds.sum()
            rows.append(
                {
                    "level": number,
                    "radius": nearness.radii[ring],
                    "share": share[ring],
                    "chance": chance[ring],
                    "ratio": ratio[ring],
                    **_among_units(ratio[ring], errors.to_numpy(), chance_visits),
                    "p_placebos": _among_placebos(ratio[ring], scores[:, number]),
                    **_split(ratio[ring], weight, habits, placebo_habits),
                }
            )
            low, high = np.quantile(layout_ratios[1:, number], _BAND, axis=0)
            curve = {"level": number, "distance": nearness.radii, "ratio": ratio}
            curves.append(pd.DataFrame({**curve, "chance_low": low, "chance_high": high}))
        return Ratios(pd.DataFrame(rows), pd.concat(curves), values)

    def _weights(self, level: Ints) -> Floats:
        """Each spell's weight in the mean of its level; 0 if it lacks the kind."""
        spells = self.spells.assign(level=level[self.spells.index])
        people = spells.groupby("level").person.transform("nunique")
        trials = spells.groupby(["level", "person"]).trial.transform("nunique")
        blocks = spells.groupby("trial").trial.transform("size")
        weights = np.zeros(len(level))
        weights[spells.index] = 1 / (people * trials * blocks)
        return weights

    def _layout_ratios(self, level: Ints) -> Floats:
        """(layout, level, radius): the ratio of the real layout, and then of each placebo."""
        weights = self._weights(level)
        chance = np.zeros((level.max() + 1, self.chance.shape[1]))
        np.add.at(chance, level, weights[:, None] * self.chance)
        shares = self.nearness.layout_shares(level, weights)
        return _quotient(shares, chance * self.sizes[:, None], 0.0)

    def _scores(self, ratios: Floats) -> Floats:
        """How far each layout stands out among all: its rank from the middle, and then its z score.

        Ranks put every radius on one scale (Westfall and Young's min-p), and z breaks their ties.
        A ratio's spread falls with the root of its zone's area, so an excess counts for less in a
        placebo that is mostly outside the arena. Empty zones tie, whatever their size.
        """
        excess = np.sqrt(ratios) - 1
        excess = np.where(excess > 0, excess * np.sqrt(self.sizes[:, None]), excess)
        excess = excess.round(9)  # the last bit would break exact ties differently in other units
        rank = pd.DataFrame(excess.reshape(len(excess), -1)).rank().to_numpy().reshape(excess.shape)
        z = _quotient(excess - excess.mean(axis=0), excess.std(axis=0).round(9), 0.0)
        return rank - rank.mean(axis=0) + z / len(excess)


def _among_units(ratio: float, errors: Floats, chance_visits: float) -> dict[str, Any]:
    """The ratio's interval, and the test that it is 1, from each unit's part of its error.

    If nobody came near, they have no spread. The test is then Poisson's chance of no visit at all.
    """
    if ratio == 0:
        return {"ci_low": np.nan, "ci_high": np.nan, "p_units": np.exp(-chance_visits)}
    mean = mean_test(errors * len(errors))
    test = t_test(np.log(ratio), mean.se / ratio, mean.df)
    return {"ci_low": np.exp(test.ci_low), "ci_high": np.exp(test.ci_high), "p_units": test.p[()]}


def _among_placebos(ratio: float, scores: Floats) -> float:
    """The p value of the first layout's score: the share of all that go as far in its direction."""
    if ratio > 1:
        return min(float(np.mean(scores >= scores[0])) / UPPER_TAIL, 1.0)
    return min(float(np.mean(scores <= scores[0])) / (1 - UPPER_TAIL), 1.0)


def _split(ratio: float, weight: Floats, real: Habits, placebo: Habits) -> dict[str, float]:
    """The ratio as visits times stay, and the speed there, each over that of chance."""
    time, entries, path = _quotient(np.array(real) @ weight, np.array(placebo) @ weight, np.nan)
    stay = float(_quotient(time, entries, np.nan))
    speed = float(_quotient(path, time, np.nan))
    return {"visits": ratio / stay if ratio else 0.0, "stay": stay, "speed": speed}


def _quotient(top: Floats, bottom: Floats, otherwise: float) -> Floats:
    """`top` over `bottom`, where that is above zero."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1.0), otherwise)
