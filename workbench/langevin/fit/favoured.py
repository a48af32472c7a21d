"""What the mover favours, with which a fit's summary opens. It needs no fit, only the data."""

from dataclasses import dataclass
from functools import cached_property

import xarray as xr

from workbench._support.arguments import Refusal
from workbench.preferences import preference


@dataclass(frozen=True, eq=False)
class Favoured:
    """The findings of `preference`, worked out when they are first read, or as they were stored."""

    ds: xr.Dataset | None = None
    by: str | None = None
    formula: str | None = None
    stored: tuple[str, ...] = ()

    @cached_property
    def findings(self) -> list[str]:
        """The findings of `preference` on the data or, without the data, the stored ones."""
        if self.ds is None:
            return list(self.stored)
        try:
            return preference(self.ds, self.by, formula=self.formula).findings
        except Refusal:  # there is no feature to favour
            return []
