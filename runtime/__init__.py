"""The native engine, and streams."""
