"""Rows that are the sums of other rows: subtotals, grand totals and strata of totals."""
