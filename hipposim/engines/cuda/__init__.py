"""The compiled engine on an NVIDIA GPU: the same statements, wiring and state."""
