"""Local search for tours and vehicle routes, compiled by Numba."""
