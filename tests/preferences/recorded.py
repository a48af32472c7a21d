"""Real recordings whose preference is known."""

import workbench as wb


def larvae(folder, phase=None):
    study = wb.read(folder / "larvae/samples.csv.gz", features=folder / "larvae/features.csv")
    return wb.select(study, phase=phase) if phase else study


def bead(folder):
    return wb.with_features(wb.read(folder / "bead.csv.gz"), [{"kind": "trap", "x": 0}])
