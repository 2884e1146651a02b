"""What a sheet means beyond the values of its cells: merges, formats, errors and formulas."""
