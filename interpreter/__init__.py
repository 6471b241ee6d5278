"""The meaning of every shared op, in numpy. It shares no lowering with the native engine."""
