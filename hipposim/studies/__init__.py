"""Studies that put several runs together: the comparison with the ANN, and the demo."""
