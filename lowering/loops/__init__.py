"""From a network to event-driven loops over `scf`, `arith`, `vector` and `memref`."""
