"""Prints the seconds that mixedlm takes to fit a formula to a CSV file, and the log-likelihood."""

import sys
import time

import mixedlm
import pandas as pd

rows = pd.read_csv(sys.argv[1])
start = time.perf_counter()
fit = mixedlm.lmer(sys.argv[2], rows, REML=False)
print(time.perf_counter() - start, float(fit.logLik()))
