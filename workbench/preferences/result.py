"""The result of `preference`: its tables, how it shows itself, and how `wb.save` stores it.

A *placebo layout* has a kind of feature moved elsewhere, and shows what chance alone would give.
"""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack

TABLE_COLUMNS = [
    *("kind", "level", "radius", "share", "chance", "ratio", "ci_low", "ci_high", "p"),
    *("visits", "stay", "speed", "p_adjusted"),
]
COMPARISON_COLUMNS = [
    *("kind", "level_a", "level_b", "estimate", "ci_low", "ci_high", "p", "p_adjusted", "effect")
]
_STORED = (  # the keys in a saved file, which must stay as they are
    *("table", "overall", "comparisons", "curve", "findings", "left_out"),
    *("by", "formula", "units", "placebos"),
)
_CHANCE = {  # each way of making placebos, in the words of a methods paragraph
    "places": "put at places all over the arena",
    "layouts": "placed as in other trials",
    "times": "shifted in time along its track",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Preference(Summarised):
    """How much time the mover spends near each kind of feature, against chance.

    Attributes:
        table: A row for each kind and level. ``share`` is the share of time within ``radius``,
            ``chance`` the same for placebo layouts, and ``ratio`` their quotient, with a 95%
            interval. ``p`` is the larger of the test among units and that among placebos.
            ``visits``, ``stay`` and ``speed`` are ratios to chance too. The findings go by
            ``p_adjusted``, which allows for the number of rows.
        overall: The same for all levels together.
        comparisons: The ratio of level b minus that of level a, for each pair of levels of `by`,
            and each ``effect`` of the formula. ``p_adjusted`` has Holm's correction.
        curve: The ratio within each ``distance``, and the range that 95% of placebos keep to.
        findings: All that in sentences, the most important first.
        left_out: A sentence on each comparison that the data could not support.
        units: Those of a radius.
        placebos: For each kind, how it was put elsewhere: "places", "layouts" or "times".
    """

    table: pd.DataFrame
    overall: pd.DataFrame
    comparisons: pd.DataFrame
    curve: pd.DataFrame
    findings: list[str]
    left_out: list[str]
    by: str | None
    formula: str | None
    units: str
    placebos: dict[str, str]

    @property
    def methods(self) -> str:
        """What chance means here, and what the intervals rest on."""
        ways = dict.fromkeys(_CHANCE[way] for way in self.placebos.values())
        return (
            f"Chance is the same paths with the feature {', or '.join(ways)}. A preference is "
            "claimed if the real layout stands out among those, and the participants agree on it "
            "(of fewer than five, their trials or parts of those)."
        )

    def summary(self) -> Summary:
        table = self.table if self.by else self.overall
        tables = {"Time near each kind of feature, with 95% intervals of the ratio": table}
        if len(self.comparisons):
            tables["Differences in the ratio: level b minus level a"] = self.comparisons
        left_out = [f"Left out: {sentence}" for sentence in self.left_out]
        return Summary(self.findings[0], [*self.findings[1:], *left_out, self.methods], tables)

    def to_dataset(self) -> xr.Dataset:
        """The result as `wb.save` writes it."""
        return pack("Preference", **{key: getattr(self, key) for key in _STORED})

    @classmethod
    def from_dataset(cls, packed: xr.Dataset) -> "Preference":
        """The inverse of `to_dataset`."""
        parts = unpack(packed)
        return cls(**{key: parts[key] for key in _STORED})
