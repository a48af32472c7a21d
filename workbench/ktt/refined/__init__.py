"""The refined method. Importing a module from here loads Numba."""
