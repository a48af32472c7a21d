"""The linear mixed model that both methods of `fit_langevin` come down to.

In the order of the work: `structure` says which coefficients there are, and `crossproducts` holds
the data. `elimination` integrates out the random coefficients, and `model` finds the fixed ones and
the variances. `information` says how well the variances are known, and `inference` makes the tests.
"""
