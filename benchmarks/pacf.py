"""The pACF of 5,000 trials, beside a loop over statsmodels."""

from functools import partial

import numpy as np
from statsmodels.tsa.stattools import pacf

import workbench as wb
from benchmarks.preparation import simulated_study
from benchmarks.timing import cpu_seconds


def loop(trials: list[np.ndarray], method: str) -> list[np.ndarray]:
    return [pacf(x, 10, method=method) for trial in trials if len(trial) > 20 for x in trial.T]


def main(trials: int = 5_000) -> None:
    for samples in (200 * trials, 2_000 * trials):
        ds = simulated_study(samples, trials)
        series = np.split(np.nan_to_num(ds.position.values), ds.first_sample.values[1:])
        for ours, theirs in (("burg", "burg"), ("yule-walker", "ywm")):
            own = cpu_seconds(partial(wb.pacf, ds, method=ours))
            peer = cpu_seconds(partial(loop, series, theirs), repeats=1)
            print(
                f"{samples:>10,} samples, {ours:12}{own:6.3f} s, "
                f"statsmodels {peer:6.2f} s: {peer / own:.0f} times faster"
            )


if __name__ == "__main__":
    main()
