"""From Brian2 statements to expression graphs, which engines turn into kernels."""
