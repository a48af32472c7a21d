"""Run every benchmark, or those named: ``python -m benchmarks [NAME]...``."""

import subprocess
import sys
import time

NAMES = (
    *("everything", "reading", "preparation", "pacf", "langevin", "langevin_truth"),
    *("langevin_claims", "checks", "preference", "features", "release"),
    *("states", "effects", "strokes", "long_trial", "plots", "reports", "widgets", "scaling"),
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark is called {min(unknown)}. They are: {', '.join(NAMES)}.")
failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    start = time.monotonic()
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
    print(f"({time.monotonic() - start:.0f} s)", flush=True)
sys.exit(f"These did not finish: {', '.join(failed)}." if failed else 0)
