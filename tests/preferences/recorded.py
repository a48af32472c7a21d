"""Real recordings whose preference is known."""

import workbench as wb


def larvae(folder, phase):
    study = wb.read(folder / "larvae/samples.csv.gz", features=folder / "larvae/features.csv")
    return wb.select(study, phase=phase)


def bead(folder):
    return wb.with_features(wb.read(folder / "bead.csv.gz"), [{"kind": "trap", "x": 0}])
