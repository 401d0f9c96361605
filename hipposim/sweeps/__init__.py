"""Many runs of one experiment, over values and seeds. A Dask scheduler imports this too."""
