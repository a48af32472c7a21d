"""The refined method. Importing a module from here loads Numba.

From the top down:

- `fit` fits a trial: it sets the penalty for a stroke, and decides which sweeps to make.
- `parameters` makes the first guess, and converts between the table and the fit's arrays.
- `uncertainty` gives the standard errors.
- `search` sweeps along a run, and splits, merges or refits its strokes.
- `solver` is Levenberg-Marquardt for a few neighbouring strokes.
- `linearisation` gives that its normal equations.
- `drawing` computes the strokes' path.
- `model` lays out the arrays that all of these share.

The last five are compiled. None uses fastmath: with it, freshly compiled and cached code round
differently. They copy rows by loops, since Numba is slow to compile assignments between slices.
"""
