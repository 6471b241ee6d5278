"""Running a whole model on any engine: its inputs, its stages and its results."""
