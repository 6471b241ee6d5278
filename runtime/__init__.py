"""The native engine, streams, and the cost of a run."""
