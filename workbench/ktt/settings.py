"""What a decomposition was asked for, as both methods and the comparison pass it around."""

from dataclasses import dataclass

from workbench.ktt.primitives import Curve, Profile


@dataclass(frozen=True)
class FitSettings:
    """The arguments of `decompose`, checked."""

    profile: Profile
    curve: Curve
    method: str
    strokes: str | int = "auto"  # or "peaks", a number, or "keep" for as many as there are
    target_snr: float | None = None
    scores_only: bool = False  # spares the strokes' standard errors and marks
