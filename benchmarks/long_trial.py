"""`decompose` on one unbroken trial: ``python -m benchmarks.long_trial [HOURS]``, by default 8."""

import io
import os
import resource
import signal
import sys
import threading
import time
from contextlib import redirect_stderr

import numpy as np
import xarray as xr

import workbench as wb
from benchmarks.strokes import simulated_words
from workbench._support.parallel import local_cores

STROKES_AN_HOUR = 3600 / 0.14
TICK = 0.05


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def in_full(ds: xr.Dataset, strokes: int) -> float:
    """Signals arrive all the while. The longest that one waits is the longest that Ctrl-C would."""
    before, cpu, heard = peak_gigabytes(), time.process_time(), [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, TICK, TICK)
    with redirect_stderr(io.StringIO()) as shown:
        quality = wb.decompose(ds).quality.iloc[0]
    signal.setitimer(signal.ITIMER_REAL, 0)
    seconds, cpu = time.perf_counter() - heard[0], time.process_time() - cpu
    print(f"  {quality.strokes:,} strokes for a true {strokes:,}, at {quality.snr_v:.1f} dB")
    print(f"  {seconds:.1f} s, using {cpu / seconds / local_cores():.0%} of {local_cores()} cores")
    print(f"  the process peaks at {peak_gigabytes():.2f} GB, and did at {before:.2f} GB before")
    print(f"  the bar was drawn {shown.getvalue().count('%|')} times")
    print(f"  a signal waits at most {np.diff(heard).max():.2f} s")
    return seconds


def interrupted(ds: xr.Dataset, after: float) -> None:
    """Ctrl-C while the strokes are fitted, when the jobs under way have to end too."""
    sent = time.perf_counter() + after
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with redirect_stderr(io.StringIO()):
            wb.decompose(ds)
    except KeyboardInterrupt:
        print(f"  Ctrl-C stops it in {time.perf_counter() - sent:.2f} s")


def main(hours: float = 8) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    wb.decompose(simulated_words(1)[0])  # compiles
    strokes = round(hours * STROKES_AN_HOUR)
    ds = simulated_words(1, strokes)[0]
    print(f"One simulated trial of {hours:g} h at 100 Hz ({ds.sizes['sample']:,} samples)")
    interrupted(ds, after=in_full(ds, strokes) / 8)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
