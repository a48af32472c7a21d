"""The corrected method: a state-space likelihood with random coefficients."""
