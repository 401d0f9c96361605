"""The default engine: Numba kernels generated from a circuit's equations."""
