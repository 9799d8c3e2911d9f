"""Compiling and caching the numba kernels, and the data structures that they share."""
