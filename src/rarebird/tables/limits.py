"""Sizes past which a table is refused. docs/limits.md lists them."""

from rarebird.core.errors import InputError

COLUMNS = 100_000
CELL_BYTES = 1_000_000
RECORD_BYTES = 32 * 1024**2
WORKBOOK_UNPACKED_BYTES = 1024**3
# Workbooks and sparse ARFF files are spread into full grids, however few cells they fill.
GRID_CELLS = 100_000_000
# A sparse matrix is made dense.
DENSE_CELLS = 500_000_000


def check_width(name: str, n_columns: int) -> None:
    if n_columns > COLUMNS:
        raise InputError(
            f"{name} has {n_columns:,} columns, and the limit is {COLUMNS:,}. "
            "Check that it has one row per line, or keep fewer columns."
        )


def check_grid(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a grid that would not fit in memory."""
    if n_rows * n_columns > GRID_CELLS:
        raise InputError(
            f"{name} spans {n_rows:,} rows by {n_columns:,} columns, and the limit is "
            f"{GRID_CELLS:,} cells. Remove what is not needed, or save it as CSV."
        )
