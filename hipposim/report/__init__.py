"""The claims of both papers, each beside our measurement, as one HTML page."""
