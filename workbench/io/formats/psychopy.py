"""PsychoPy's trial tables, with a mouse's samples as lists in cells. Its y runs up."""

from workbench.io.recording import Recording, advice
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording
from workbench.io.table.time import median_step

_SLOWEST_FRAME = 0.1  # seconds; a screen is redrawn several times as often
_EVERY_FRAME = (
    'In PsychoPy, save the mouse state "every frame". To take the clicks as a path all the same, '
    f"pass {advice(format='table', time_unit='s')}."
)


def recognises(file: File) -> bool:
    """PsychoPy names a mouse's columns like ``mouse.x`` and ``mouse.time``."""
    return any(f"{name[:-2]}.time" in file.names for name in file.names if name.endswith(".x"))


def read(file: File) -> Recording:
    """A trial for each row that has samples.

    PsychoPy can also save only the mouse's final position, or only its clicks, and neither is a
    path. The first shows as cells without lists, in rows that are each another trial. The second
    shows as a button that is down in every sample, with steps too slow for a screen's frames.
    """
    samples = find_samples(file.table, file.options)
    frame = samples.frame
    loops = frame.filter(regex=r"(^|\.)thisN$")  # each loop's count of its trials
    if samples.from_lists:
        samples.usual_unit = "s"
    elif not loops.empty and not loops[frame.x.notna()].duplicated().any():
        raise ValueError(f"It has one position for each trial. {_EVERY_FRAME}")
    found = recording(samples, file.options, y_down=False)
    buttons = frame.filter(regex="(left|mid|right)Button$").select_dtypes("number")
    always_pressed = buttons.any(axis=1).all()
    if always_pressed and median_step(found.trials.time) > _SLOWEST_FRAME:
        raise ValueError(f"It has a position only for each click. {_EVERY_FRAME}")
    return found
