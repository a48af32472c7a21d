"""What a stroke is made of: a speed profile and a curve."""

from workbench.ktt.primitives.bells import PROFILES, as_profile
from workbench.ktt.primitives.curves import CURVES, Curve, as_curve
from workbench.ktt.primitives.profiles import Profile

__all__ = ["CURVES", "PROFILES", "Curve", "Profile", "as_curve", "as_profile"]
