"""A recording, made ready for a Langevin fit.

`samples` chooses the samples that a fit takes. `summary` makes a first pass over a whole study,
and `soundness` has the checks by which that pass refuses a study or leaves out a trial.
"""
