"""The compiled loops of the refined method. Importing a module from here loads Numba."""
