"""Reading, sampling and writing tables."""
