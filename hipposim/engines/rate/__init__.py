"""The rate engine: each cell's expected rate, derived from the same model as its spikes."""
