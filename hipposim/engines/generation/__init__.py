"""From expression graphs to compiled kernels, for every engine that generates code."""
