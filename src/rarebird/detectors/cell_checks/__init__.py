"""Checks of single cells: spelling, format, placeholders and dates. See docs/cell-checks.md."""

from rarebird.detectors.cell_checks.checks import CellChecks

__all__ = ["CellChecks"]
