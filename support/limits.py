"""The most that nmc reads. docs/reference/limits.md states each."""

MAX_NEURONS = 2**30
MAX_ELEMENTS = 2**31
MAX_AXES = 32
MAX_DELAY = 2**16
MAX_LANES = 2**12
MAX_SPIKES = 2**24
MAX_UNIFORM_SYNAPSES = 2**29
MAX_CORES_PER_CHIP = 2**20

MAX_OPS = 2**17
MAX_PRINTED_OPS = 2**20
"""Lowering makes many ops of one."""
MAX_EXPRESSION_DEPTH = 2**13
MAX_NESTING = 64
MAX_ALIAS_COPIES = 2**22
MAX_SPLAT_ELEMENTS = 2**27
MAX_INLINED_NODES = 2**20
MAX_UNROLLED_STEPS = 2**12

MAX_WRITTEN_BYTES = 2**24
"""Of what people write by hand, whose parsers take seconds for a megabyte."""
MAX_TABLE_BYTES = 2**28
MAX_MODEL_BYTES = 2**31
"""Of a model that is read in one piece."""
MAX_EXPANDED_BYTES = 2**31
MAX_EXPANSION = 500
"""A compressed file may pass either of these two, but not both."""

MAX_BINS = 10**6
MAX_COUNTS = 2**32
