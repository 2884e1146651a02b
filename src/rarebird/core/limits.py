"""Limits that more than one package obeys. docs/limits.md lists every limit."""

# A detection job fits on all of a table up to this size, and on a seeded sample of it beyond.
FIT_ROWS = 300_000
FIT_CELLS = 12_000_000

# Larger files are read a chunk at a time. Parquet and gzip unpack to several times their size.
STREAM_BYTES = 200_000_000
STREAM_PACKED_BYTES = 50_000_000

# A result lists the suspect cells that are likeliest to be wrong, up to this many.
MAX_SUSPECT_CELLS = 200_000

# `apply` judges a classifier by up to this many probabilities, and by a sample of rows beyond.
JUDGED_CELLS = 10_000_000

# Findings of rows together: the rows compared at once, the rows that match others, and the findings
# that are listed one by one.
COMPARED_ROWS = 3_000_000
MAX_MATCHES = 500_000
MAX_FINDINGS_OF_A_KIND = 5_000

MAX_HORIZON = 52

MODEL_UNPACKED_BYTES = 2 * 1024**3
