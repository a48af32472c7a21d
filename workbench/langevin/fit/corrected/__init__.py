"""The corrected method: maximum likelihood for a Langevin equation that a tracker observes.

A fit passes through these modules in this order:

- `pilot` and `thinning` fit a simple model, which chooses the samples and gives starting values.
- `expected_path` and `rows` work out the force of each term along each step.
- `likelihood` runs the Kalman filter of `_filter` over those rows, and `scoring` differentiates it.
- `study` sums that over all the samples, and `estimation` repeats such passes until they converge.
- `choice` drops the tracker noise or the force's memory if the data do not need them.
- `inference`, with `shams`, `depths` and `comparisons`, tests the estimates.
- `lower_rate` checks the mass on sparser samples, and `tables` makes what the user sees.

Their common terms:

- A *stretch* is a series of samples of one trial that the mover passed through without a break. A
  sample's *age* is the number of samples before it in its stretch.
- A *unit* is an independent individual: a participant or, with only one, a trial. A *group* is the
  trials that have the same covariates, and a *cell* is one unit's trials in one group.
- A *strength* is the coefficient of a term of the potential. A *mover* is one set of parameters.
- A mover's *values* are its parameters as the optimiser sees them, and each has its *column*.
"""
