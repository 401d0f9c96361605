"""Building blocks for code that Numba compiles."""
