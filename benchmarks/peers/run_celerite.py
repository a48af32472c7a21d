"""A damped oscillator with tracker noise, by celerite2 under L-BFGS. Prints CPU seconds and b/m."""

import sys
import time

import numpy as np
from celerite2 import GaussianProcess, terms
from scipy.optimize import minimize

study = np.load(sys.argv[1])
times, series = study["time"], study["position"].T.copy()


def deviance(x: np.ndarray) -> float:
    mass, spring, noise, tracker = np.exp(x)
    frequency, spread = np.sqrt(spring / mass), np.sqrt(noise / spring / 2)
    process = GaussianProcess(terms.SHOTerm(sigma=spread, w0=frequency, Q=frequency * mass))
    process.compute(times, yerr=tracker)
    return -sum(process.log_likelihood(axis) for axis in series)


start = time.process_time()
best = minimize(deviance, np.log([0.1, 1.0, 1.0, 0.01]), method="L-BFGS-B")
print(time.process_time() - start, np.exp(-best.x[0]))
