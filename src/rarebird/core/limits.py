"""Limits that more than one package obeys. docs/limits.md lists every limit."""

# A detection job fits on all rows up to this many, and on a seeded sample of this size beyond.
FIT_ROWS = 300_000

MODEL_UNPACKED_BYTES = 2 * 1024**3
