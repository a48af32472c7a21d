"""Does the mover favour a feature? Its time there, against the same paths among placebo layouts."""

from workbench.preferences.analysis import preference, preference_of_runs
from workbench.preferences.result import Preference

__all__ = ["Preference", "preference", "preference_of_runs"]
