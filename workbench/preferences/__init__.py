"""Does the mover favour a feature? Its time there, against the same paths among placebo layouts.

`analysis` leads: it cuts the time into `spells`, measures their `nearness` to each kind of feature,
turns that into `ratios` with their tests, and puts those into `findings`. The method is described
in ``docs/preference.md``.
"""

from workbench.preferences.analysis import preference
from workbench.preferences.result import Preference

__all__ = ["Preference", "preference"]
