"""PsychoPy's trial tables, with a mouse's samples as lists in cells. Its y runs up."""

import numpy as np

from workbench.io.recording import Recording, advice
from workbench.io.table.file import File
from workbench.io.table.samples import find_samples, recording

_SLOWEST_FRAME = 0.1  # seconds
_EVERY_FRAME = (
    'In PsychoPy, save the mouse state "every frame". To take the clicks as a path all the same, '
    f"pass {advice(format='table', time_unit='s')}."
)


def recognises(file: File) -> bool:
    return any(f"{name[:-2]}.time" in file.names for name in file.names if name.endswith(".x"))


def read(file: File) -> Recording:
    """A trial for each row that has samples, unless only its clicks were saved."""
    samples = find_samples(file.table, file.options)
    frame = samples.frame
    loops = [name for name in frame.columns if name.split(".")[-1] == "thisN"]
    if samples.from_lists:
        samples.usual_unit = "s"
    elif loops and not frame.loc[frame["x"].notna(), loops].duplicated().any():
        raise ValueError(f"It has one position for each trial. {_EVERY_FRAME}")
    found = recording(samples, file.options, y_down=False)
    buttons = frame.filter(regex="(left|mid|right)Button$").select_dtypes("number")
    pressed = buttons.any(axis=1).all()
    steps = np.diff(found.trials.time)
    if pressed and np.any(steps > 0) and np.median(steps[steps > 0]) > _SLOWEST_FRAME:
        raise ValueError(f"It has a position only for each click. {_EVERY_FRAME}")
    return found
