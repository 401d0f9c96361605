"""Recordings and results as labelled arrays, and their files."""
